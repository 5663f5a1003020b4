/*-------------------------------------------------------------------------
 *
 * random.c
 *	  The routing policy that takes every decision at random, for tests.
 *
 * The odds only have to let each path be met often.  Reviews and scouting thin
 * out as the clock runs, so that a long join ends.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/policy.h"

static int
below(AjPolicy *policy, int limit)
{
	return (int) pg_prng_uint64_range(&policy->random, 0, limit - 1);
}

static int
choose(AjPolicy *policy, AjReadySet *ready_set, int tuples)
{
	for (;;)
	{
		int choice = below(policy, ready_set->nchoices);

		if (!ready_set->choices[choice].needless)
			return choice;
	}
}

/* Builds come in slices, so this mixes lookups with SteMs that are partly built. */
static bool
prefers_hash(AjPolicy *policy, AjProbeModel *probe, int tuples)
{
	return below(policy, tuples > 0 ? 3 : 16) == 0;
}

static bool
takes_shortcut(AjPolicy *policy, bool pays)
{
	return below(policy, 4) > 0;
}

static int
next_size(AjPolicy *policy, int size, double cost)
{
	return 1 + below(policy, 4 * size);
}

static int
choose_input(AjPolicy *policy, AjSet inputs)
{
	int input = aj_set_next(&inputs, -1);

	for (int skipped = below(policy, aj_set_count(inputs)); skipped > 0;
		 skipped--)
		input = aj_set_next(&inputs, input);
	return input;
}

static double
some_time_later(AjPolicy *policy)
{
	double now = policy->model.clock.total;

	return now + pg_prng_double(&policy->random) * (now / 2 + 4 * AJ_COST_STEP);
}

static AjVerdict
review(AjPolicy *policy, bool may_switch)
{
	AjVerdict verdict = {policy->model.facts->driver, false};

	policy->next_review = some_time_later(policy);
	if (may_switch)
	{
		policy->next_full_review = policy->earliest_review =
			policy->next_review;
		verdict.driver = choose_input(policy, policy->model.plan->drivers);
		verdict.restart = below(policy, 2) == 0;
	}
	return verdict;
}

static int
choose_scout(AjPolicy *policy)
{
	int input = below(policy, policy->model.plan->ninputs);

	policy->next_scout = some_time_later(policy);
	return input == policy->model.facts->driver ||
				   policy->model.inputs[input].exhausted ||
				   aj_set_has(policy->model.plan->held, input) ?
			   AJ_NONE :
			   input;
}

static bool
scouts_driver(AjPolicy *policy)
{
	return below(policy, 16) == 0;
}

const AjRouting aj_random_routing = {
	.name = "random",
	.choose_predicate = choose,
	.choose_join = choose,
	.is_random = true,
	.prefers_hash = prefers_hash,
	.takes_shortcut = takes_shortcut,
	.next_size = next_size,
	.choose_stream = choose_input,
	.review = review,
	.choose_scout = choose_scout,
	.scouts_driver = scouts_driver,
};
