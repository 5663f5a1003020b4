/*-------------------------------------------------------------------------
 *
 * symmetric.c
 *	  Decide whether to run in the symmetric way, what to read, and where to send it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "policy/policy.h"

/*
 * Unless first rows are what counts, the input with the most left to read gets
 * this share of a turn.  Whichever input ends last is no longer stored.
 */
#define AJ_LARGEST_INPUT_SHARE 0.25

/* This share of the tuples at a ready set try another edge than the best. */
#define AJ_OTHER_EDGE_SHARE 0.01

/* A scan of fewer nanoseconds than this delays the first row too little to matter. */
#define AJ_NOTICEABLE_WAIT 500000.0

/*
 * aj_symmetric_choose_streams
 *		Returns the inputs that are to be read in turn, or none for the driven way.
 *
 * A single slow input can simply drive.  With several, the driven way would
 * have to wait for all but one to end before it had a first row.  It would also
 * have to wait for a large input without an index, where stock's nested loop does not.
 * A foreign table that can be looked up need not be waited for, nor what stock's plan probes.
 */
AjSet
aj_symmetric_choose_streams(const AjPlan *plan, AjState state, AjTurns turns)
{
	AjSet slow = AJ_EMPTY_SET;

	if (state == AJ_STATE_SHJ || state == AJ_STATE_STAIR ||
		turns == AJ_TURNS_ON)
		return plan->inner;
	if (turns != AJ_TURNS_AUTO || !plan->first_rows || plan->nsort_keys > 0)
		return AJ_EMPTY_SET;
	aj_set_foreach(i, plan->inner)
	{
		const AjPlanInput *input = &plan->inputs[i];

		/* A cursor would begin its partitions' queries later than stock does. */
		if (input->is_remote && input->nparts > 0 && i > 0 &&
			plan->wanted_rows == 0)
			continue;
		if (input->may_be_slow &&
			!(i > 0 && input->nparam_scans > 0 &&
			  (input->is_remote || input->stock_access == AJ_STOCK_PROBES)))
			aj_set_add(&slow, i);
		if (input->read_lazily && input->nlookups + input->nparam_scans == 0 &&
			input->scan_cost * AJ_COST_PLANNER_UNIT > AJ_NOTICEABLE_WAIT)
			slow = aj_set_with(aj_set_with(slow, 0), i);
	}
	return aj_set_count(slow) > 1 ? slow : AJ_EMPTY_SET;
}

/*
 * aj_symmetric_choose_stream
 *		Returns the stream to read next, among those that have not ended.
 *
 * The output grows with the product of the shares read, which rises fastest
 * when each input gets equal time.  So a slow one holds no other up for long.
 */
int
aj_symmetric_choose_stream(AjPolicy *policy, AjSet open)
{
	AjModel *model = &policy->model;
	int largest = AJ_NONE;
	int best = AJ_NONE;
	double least = INFINITY;

	if (!model->plan->first_rows)
	{
		aj_set_foreach(input, open)
		{
			aj_model_refresh_input(model, input);
			if (largest == AJ_NONE || model->inputs[input].build_bytes >
										  model->inputs[largest].build_bytes)
				largest = input;
		}
	}
	aj_set_foreach(input, open)
	{
		double turns = model->inputs[input].reading_cost /
					   (input == largest ? AJ_LARGEST_INPUT_SHARE : 1);

		if (turns < least)
		{
			least = turns;
			best = input;
		}
	}
	return best;
}

/*
 * Estimates a choice's matches for each tuple.  A SteM yields those that it has now, but
 * a tuple put into a STAIR will also meet all that are still to come.
 */
static double
expected_matches(AjModel *model, const AjChoice *choice)
{
	int input = choice->target;

	if (!aj_set_has(model->facts->streams, input))
		return aj_model_fanout(model, choice->probe);
	return aj_model_pair_selectivity(model, choice->probe) *
		   (choice->kind == AJ_CHOICE_STAIR ?
				aj_model_all_rows(model, input) :
				aj_model_arrived_rows(model, input));
}

/*
 * Chooses a join for "routing = cost".  The driver changes with every batch, so this
 * decides one step at a time and follows no route.
 */
int
aj_symmetric_choose_join(AjPolicy *policy, AjReadySet *ready_set, int tuples)
{
	AjSet challengers = AJ_EMPTY_SET;
	double least = INFINITY;
	int best = 0;

	for (int i = 0; i < ready_set->nchoices; i++)
	{
		const AjChoice *choice = &ready_set->choices[i];
		double matches;

		if (choice->needless)
			continue;
		matches = expected_matches(&policy->model, choice);
		if (matches < least)
		{
			least = matches;
			best = i;
		}
		if (choice->kind != AJ_CHOICE_EXPAND &&
			aj_set_has(policy->model.facts->streams, choice->target) &&
			!aj_set_is_empty(choice->probe->keys))
			aj_set_add(&challengers, i);
	}

	aj_set_remove(&challengers, best);
	ready_set->credit += AJ_OTHER_EDGE_SHARE * tuples;
	if (ready_set->credit < tuples || aj_set_is_empty(challengers))
		return best;
	ready_set->credit = 0;
	return aj_ready_set_draw(ready_set, challengers, &policy->random);
}
