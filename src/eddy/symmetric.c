/*-------------------------------------------------------------------------
 *
 * symmetric.c
 *	  Read inputs in turn, so that results flow before any has ended.
 *
 * Each arrival is stored in its SteM and then drives, against whatever the
 * other streams have delivered so far.  Its batch ends before anything else is
 * read, so a probe sees only rows older than the prober, and the output is
 * always the join of the prefixes that have been read.  Inputs that are not
 * streams are probed whole, as in the driven way.
 *
 * Once a single stream is left, nothing can probe it, and it drives unstored.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/eddy.h"

AjSet
aj_streams_open(const AjEddy *eddy)
{
	AjSet open = AJ_EMPTY_SET;

	aj_set_foreach(input, eddy->policy.model.streams)
	{
		if (!eddy->inputs[input].scan->exhausted)
			aj_set_add(&open, input);
	}
	return open;
}

/*
 * Makes the next stream the driver; true if others remain, and its next rows
 * are stored.
 */
bool
aj_streams_take_turn(AjEddy *eddy)
{
	AjPolicy *policy = &eddy->policy;
	AjSet open = aj_streams_open(eddy);
	AjInput *input;
	double started;

	if (aj_set_is_empty(open))
		return false;
	policy->model.driver = policy->methods->choose_source(policy, open);
	input = aj_eddy_driver(eddy);
	if (aj_set_count(open) == 1)
	{
		if (input->turn_size > 0)
			eddy->drive.size = input->turn_size;
		input->turn_size = 0;
		return false;
	}

	started = aj_eddy_now(eddy);
	aj_set_add(&eddy->consumed, input->number);
	aj_input_read(eddy, input, &eddy->reading, input->turn_size, true);
	aj_input_store(eddy, input, &eddy->reading);
	input->model->reading_cost += aj_eddy_now(eddy) - started;
	input->turn_size =
		aj_eddy_next_size(eddy, input->turn_size, aj_eddy_now(eddy) - started);
	aj_model_refresh_input(&policy->model, input->number);
	return true;
}
