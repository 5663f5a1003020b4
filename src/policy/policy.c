/*-------------------------------------------------------------------------
 *
 * policy.c
 *	  The table of routing policies, and what they all keep track of.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "policy/migration.h"

/* Batches in a lottery's window: enough that a close rival is likely drawn. */
#define AJ_WINDOW_BATCHES 4

/* The least tickets of a choice, for each tuple of the window. */
#define AJ_TICKET_FLOOR 0.02

/* A test that takes this multiple of its usual time may have been disturbed. */
#define AJ_COST_JUMP 4.0

/*
 * A batch should take about this long, in nanoseconds.  Once it has output the
 * eddy is committed to it, so a longer one would delay a change of driver.
 */
#define AJ_BATCH_TIME 2000000.0

static int
size_by_cost(AjPolicy *policy, int size, double cost)
{
	double enough =
		ceil(aj_model_work_to_limit(&policy->model) * policy->model.driven);

	if (cost < AJ_BATCH_TIME)
		return enough > 0 ? (int) Min(enough, 2 * size) : 2 * size;
	return cost > 4 * AJ_BATCH_TIME ? size / 2 : size;
}

/* Choices stand in the planner's order, and each input is expanded in turn. */
static int
choose_first(AjPolicy *policy, AjFork *fork, int tuples)
{
	int choice = 0;

	/*
	 * Only a route that begins where the planner's did may need its cross
	 * products.
	 */
	while (policy->model.driver != 0 && fork->choices[choice].needless)
		choice++;
	return choice;
}

static const AjPolicyMethods cost_policy = {
	.choose_test = aj_cost_choose_test,
	.choose_join = aj_cost_choose_join,
	.prefers_hash = aj_cost_prefers_hash,
	.next_size = size_by_cost,
	.choose_source = aj_symmetric_choose_source,
	.review = aj_review,
	.choose_scout = aj_review_choose_scout,
	.scouts_driver = aj_review_scouts_driver,
};

static const AjPolicyMethods lottery_policy = {
	.choose_test = aj_lottery_choose,
	.choose_join = aj_lottery_choose,
	.prefers_hash = aj_cost_prefers_hash,
	.next_size = size_by_cost,
	.choose_source = aj_symmetric_choose_source,
	.review = aj_review,
	.choose_scout = aj_review_choose_scout,
	.scouts_driver = aj_review_scouts_driver,
};

static const AjPolicyMethods static_policy = {
	.choose_test = choose_first,
	.choose_join = choose_first,
	.prefers_hash = aj_cost_prefers_hash,
	.next_size = size_by_cost,
	.choose_source = aj_symmetric_choose_source,
};

static const AjPolicyMethods *const policies[] = {
	[AJ_ROUTING_COST] = &cost_policy,
	[AJ_ROUTING_LOTTERY] = &lottery_policy,
	[AJ_ROUTING_STATIC] = &static_policy,
	[AJ_ROUTING_RANDOM] = &aj_random_policy,
};

static bool
uses_migration(const AjPolicy *policy)
{
	if (aj_migration == AJ_MIGRATION_OFF ||
		aj_set_count(policy->model.plan->inner) < 3)
		return false;
	return aj_state == AJ_STATE_STAIR ||
		   (aj_state == AJ_STATE_AUTO && policy->switches_driver);
}

/* Sets a zeroed policy up by the current settings. */
void
aj_policy_init(AjPolicy *policy, const AjPlan *plan, const AjBudget *budget)
{
	AjSet streams =
		aj_symmetric_choose_streams(plan, aj_state, aj_read_in_turn);

	policy->methods = policies[aj_routing];
	policy->migration = aj_migration;
	policy->switches_driver =
		policy->methods->review != NULL && aj_set_is_empty(streams);
	aj_model_init(&policy->model, plan, budget, streams);
	policy->model.clock.timed = aj_seed == 0;
	pg_prng_seed(&policy->random, aj_seed != 0 ?
									  (uint64) aj_seed :
									  pg_prng_uint64(&pg_global_prng_state));
	aj_route_init(&policy->route, plan->ninputs);
	aj_route_init(&policy->best, plan->ninputs);
	aj_route_init(&policy->trial, plan->ninputs);

	if (!policy->switches_driver)
		policy->next_review = policy->next_full_review =
			policy->earliest_review = policy->next_scout = INFINITY;
	else if (policy->methods->review == aj_review)
		aj_review_schedule_first(policy);

	policy->migrates = uses_migration(policy);
	if (policy->migrates)
		aj_migration_schedule(policy, 0);
	else
		policy->next_migration = INFINITY;
}

/* What was learnt still holds, but the next scan must again try for its order. */
void
aj_policy_rescan(AjPolicy *policy)
{
	AjModel *model = &policy->model;

	if (policy->committed)
	{
		policy->committed = false;
		policy->switches_driver =
			policy->methods->review != NULL && aj_set_is_empty(model->streams);
		if (policy->switches_driver)
			policy->next_full_review = policy->next_scout = policy->next_review;
		if (policy->migrates)
			aj_migration_schedule(policy, 0);
	}
	if (model->plan->nsort_keys > 0 && model->driver != 0)
	{
		model->driver = 0;
		for (int i = 0; i < model->plan->ninputs; i++)
			policy->route.order[i] = i;
	}
	model->emitted = 0;
	aj_sharing_forget(&policy->sharing);
	aj_model_set_driver(model, model->driver);
	policy->scan_started = policy->reviewed_at = model->clock.total;
	policy->ordered_time = policy->unordered_time = 0;
}

static void
commit(AjPolicy *policy)
{
	policy->committed = true;
	policy->switches_driver = false;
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
	model->can_look_up = false;
}

/* From now on one input drives, by the best route that is known. */
void
aj_policy_end_streams(AjPolicy *policy, int driver)
{
	AjSearch search = {.model = &policy->model, .share = 1};

	commit(policy);
	policy->model.streams = AJ_EMPTY_SET;
	aj_model_set_driver(&policy->model, driver);
	aj_model_refresh(&policy->model);
	aj_route_search(&search, driver, &policy->route);
	policy->version++;
}

/*
 * A function's first call, a page fault or another process can make a test look so
 * slow that it is never tried again.  So a jump in its cost counts only if it repeats.
 */
static double
believable_cost(AjChoice *test, double in, double cost)
{
	double expected = in * test->rate.cost / test->rate.in;

	test->doubted = !test->doubted && cost > AJ_COST_JUMP * expected;
	return test->doubted ? expected : cost;
}

/* Records what a choice did with one batch. */
void
aj_fork_observe(AjFork *fork, int number, double in, double out, double cost)
{
	AjChoice *choice = &fork->choices[number];

	/* A choice that has met only small batches must not look slow for that. */
	cost = Max(cost - AJ_COST_STEP, 1);
	if (choice->kind == AJ_CHOICE_TEST)
		aj_rate_add(&choice->rate, in, out, believable_cost(choice, in, cost),
					AJ_FILTER_MEMORY);
	else
		aj_rate_add(&choice->rate, in, out, cost, AJ_JOIN_MEMORY);
	choice->earned += in - out;
	fork->window_tuples += in;
	if (++fork->window_batches < AJ_WINDOW_BATCHES ||
		fork->window_tuples < AJ_WINDOW_BATCHES * fork->span)
		return;

	for (int i = 0; i < fork->nchoices; i++)
	{
		fork->choices[i].tickets = fork->choices[i].earned;
		fork->choices[i].earned = 0;
	}
	fork->least_tickets = fork->window_tuples * AJ_TICKET_FLOOR;
	fork->window_batches = 0;
	fork->window_tuples = 0;
}
