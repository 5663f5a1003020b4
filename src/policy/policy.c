/*-------------------------------------------------------------------------
 *
 * policy.c
 *	  Set an eddy's policy up, and tell it of rescans and spills.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "policy/migration.h"

/* With fewer than three inputs there are no intermediate results to move. */
static bool
uses_migration(const AjPolicy *policy)
{
	if (aj_migration == AJ_MIGRATION_OFF ||
		aj_set_count(policy->model.plan->inner) < 3)
		return false;
	return aj_state == AJ_STATE_STAIR ||
		   (aj_state == AJ_STATE_AUTO && policy->model.facts->switches_driver);
}

static AjTiming
choose_timing(const AjPlan *plan)
{
	if (aj_seed != 0)
		return AJ_TIMING_NEVER;
	for (int i = 0; i < plan->ninputs; i++)
	{
		if (plan->inputs[i].is_remote)
			return AJ_TIMING_ALWAYS;
	}
	return plan->order_matters ? AJ_TIMING_NEVER : AJ_TIMING_GROSS;
}

/* Sets a policy up by the current settings.  All of it but its routing must be zeroed. */
void
aj_policy_init(AjPolicy *policy, const AjPlan *plan, const AjFacts *facts,
			   const AjBudget *budget)
{
	policy->migration = aj_migration;
	policy->bet = AJ_NO_BET;
	aj_model_init(&policy->model, plan, facts, budget);
	policy->model.clock.timing = choose_timing(plan);
	pg_prng_seed(&policy->random, (uint64) aj_seed);
	aj_route_init(&policy->route, plan->ninputs);
	aj_route_init(&policy->best, plan->ninputs);
	aj_route_init(&policy->trial, plan->ninputs);

	if (!policy->model.facts->switches_driver)
		policy->next_review = policy->next_full_review =
			policy->earliest_review = policy->next_scout = INFINITY;
	else if (policy->routing.review == aj_review)
		aj_review_schedule_first(policy);

	policy->migrates = uses_migration(policy);
	if (policy->migrates)
		aj_migration_schedule(policy, 0);
	else
		policy->next_migration = INFINITY;
}

/*
 * Prepares for a rescan.  What was learnt still holds, but the new scan must again try
 * for its order.
 */
void
aj_policy_rescan(AjPolicy *policy)
{
	AjModel *model = &policy->model;

	if (policy->committed)
	{
		policy->committed = false;
		if (policy->model.facts->switches_driver)
			policy->next_full_review = policy->next_scout = policy->next_review;
		if (policy->migrates)
			aj_migration_schedule(policy, 0);
	}
	if (model->plan->nsort_keys > 0 && policy->route.order[0] != 0)
	{
		for (int i = 0; i < model->plan->ninputs; i++)
			policy->route.order[i] = i;
	}
	model->emitted = 0;
	policy->bet = AJ_NO_BET;
	aj_sharing_forget(&policy->sharing);
	aj_model_forget_driver(model);
	policy->scan_started = policy->reviewed_at = model->clock.total;
	policy->ordered_time = policy->unordered_time = 0;
}

/* Keeps the driver and ends migration for this scan, so that no time goes to judging them. */
static void
commit(AjPolicy *policy)
{
	policy->committed = true;

	policy->next_full_review = policy->next_scout = policy->next_migration =
		INFINITY;
}

void
aj_policy_spilled(AjPolicy *policy, int input, AjSet keys)
{
	AjInputModel *model = &policy->model.inputs[input];

	commit(policy);
	model->spilled = true;
	model->spill_keys = keys;
}

/* Notes that one input drives from now on, and finds the best route for it. */
void
aj_policy_end_streams(AjPolicy *policy)
{
	AjSearch search = {.model = &policy->model, .share = 1};

	commit(policy);
	aj_model_forget_driver(&policy->model);
	aj_model_refresh(&policy->model);
	aj_route_search(&search, policy->model.facts->driver, &policy->route);
	policy->version++;
}
