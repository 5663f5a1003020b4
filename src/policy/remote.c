/*-------------------------------------------------------------------------
 *
 * remote.c
 *	  Decide what to ask a server first: for keys, or for its table.
 *
 * A local table is simply tried both ways.  But a request to a server cannot be
 * withdrawn, a lookup there may take as long as the whole table, and the eddy can do
 * nothing else during one.  So what can be learnt locally is learnt first.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/remote.h"

/* A remote scan may be put off for this share of its cost, to prune it. */
#define AJ_PRUNING_DELAY 0.1

/* Could the input be looked up on a server, which has had no request yet? */
static bool
is_untouched(const AjModel *model, int number)
{
	const AjInputModel *input = &model->inputs[number];

	return input->plan->is_remote && input->plan->nparam_scans > 0 &&
		   aj_model_has_lookups(model, number) && !input->exhausted &&
		   input->lookup_cost == 0;
}

/* Does the present route hash the input, rather than look it up? */
bool
aj_remote_route_hashes(AjPolicy *policy, int input)
{
	const AjModel *model = &policy->model;
	const AjProbeModel *probe;

	if (!aj_model_has_lookups(model, input))
		return true;
	if (policy->version == 0)
		aj_review_evaluate_route(policy);
	probe = policy->route.probes[input];
	return probe != NULL &&
		   (!aj_model_can_look_up(model, probe) ||
			aj_model_hashing_cost(model, probe) <
				aj_model_lookup_cost(model, probe,
									 policy->route.tuples[input]));
}

/* Will all of the driver's rows come to the input, whatever the data? */
static bool
meets_all_rows(const AjPolicy *policy, int input)
{
	const AjModel *model = &policy->model;

	if (aj_model_wants_first_rows(model) ||
		!aj_set_is_empty(model->facts->streams) ||
		policy->route.order[0] != model->facts->driver ||
		input == model->facts->driver)
		return false;
	for (int i = 1; i < model->plan->ninputs && policy->route.order[i] != input;
		 i++)
	{
		const AjInputModel *earlier = &model->inputs[policy->route.order[i]];

		if (!aj_role_keeps_all(earlier->plan->role) ||
			earlier->conditions != NIL)
			return false;
	}
	return true;
}

/* Are so many tuples sure to come that lookups are not worth a trial? */
bool
aj_remote_has_many_keys(const AjPolicy *policy, const AjProbeModel *probe)
{
	const AjModel *model = &policy->model;
	const AjInputModel *driver = &model->inputs[model->facts->driver];
	const double keys = driver->stored + driver->unstored;

	return is_untouched(model, probe->input) &&
		   meets_all_rows(policy, probe->input) &&
		   aj_model_lookup_cost(model, probe, keys) >=
			   aj_model_hashing_cost(model, probe) +
				   aj_model_spilling_cost(model, probe, keys);
}

/*
 * Should the driver's next rows be stored, to confirm that they are too many for
 * lookups?
 */
bool
aj_remote_counts_keys(AjPolicy *policy)
{
	if (policy->model.driven > 0)
		return false;
	for (int i = 0; i < policy->model.plan->ninputs; i++)
	{
		if (is_untouched(&policy->model, i) && meets_all_rows(policy, i) &&
			aj_remote_route_hashes(policy, i) &&
			!aj_remote_has_many_keys(policy, policy->route.probes[i]))
			return true;
	}
	return false;
}

/*
 * Brings on a review before a remote driver's scan begins, and returns true if it has,
 * which happens at most once.  The planner may have chosen that driver only because stock
 * had no way to look it up.
 */
bool
aj_remote_reviews_first(AjPolicy *policy)
{
	if (policy->version > 0 ||
		!is_untouched(&policy->model, policy->model.facts->driver))
		return false;
	aj_review_evaluate_route(policy);
	aj_review_now(policy);
	return true;
}

/*
 * aj_remote_choose_pruner
 *		Returns a local input to store before a remote driver's scan begins, or AJ_NONE.
 *
 * That scan asks all servers at once, also those whose partitions the input's keys
 * would rule out.
 */
int
aj_remote_choose_pruner(AjPolicy *policy)
{
	AjModel *model = &policy->model;
	const AjInputModel *driver = &model->inputs[model->facts->driver];
	double allowed;

	if (driver->read > 0 || aj_model_wants_first_rows(model))
		return AJ_NONE;
	allowed =
		AJ_PRUNING_DELAY * driver->plan->scan_cost * AJ_COST_PLANNER_UNIT -
		(model->clock.total - policy->scan_started);
	aj_set_foreach(i, model->plan->drivers)
	{
		const AjInputModel *input = &model->inputs[i];

		if (input->plan->is_remote || input->exhausted ||
			!aj_set_overlap(input->plan->keys, driver->plan->pruning_keys))
			continue;
		aj_model_refresh_input(model, i);
		if (input->build_cost < allowed)
			return i;
	}
	return AJ_NONE;
}
