/*-------------------------------------------------------------------------
 *
 * cost.c
 *	  The routing policy of least expected work.
 *
 * Predicates are ranked in each ready set.  Joins follow the route of the last review.
 * A small share of the time goes to other choices, drawn by lottery, so that
 * their statistics stay fresh.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/policy.h"

/*
 * Challengers get this share of a ready set's time for predicates, and of the eddy's time
 * for joins.  It is all lost if the first choice was right.
 */
#define AJ_EXPLORING_SHARE 0.03

/* A probe's statistics are old once the clock has run on by this factor. */
#define AJ_STALE_AFTER 1.25

/* A step that multiplies tuples by no more than this is not worth a route search. */
#define AJ_HARMLESS_FANOUT 2.0

/* A lookup is brought forward if that gives it at most this multiple of its tuples. */
#define AJ_EARLY_LOOKUP_TUPLES 2

/* A predicate whose rank grows by this factor has met different data. */
#define AJ_DRIFT_FACTOR 2.0

/*
 * A predicate is taken to drop this share more than it does, so that its rank settles,
 * and this much of a tuple, so that a few tuples that all pass do not condemn it.
 */
#define AJ_LEAST_DROPPED 0.001
#define AJ_PRIOR_DROPPED 0.1

/* Returns a predicate's rank, which is its cost for each tuple that it drops. */
static double
predicate_rank(const AjRate *rate)
{
	return rate->cost / (rate->in - rate->out + AJ_PRIOR_DROPPED +
						 AJ_LEAST_DROPPED * rate->in);
}

static int
best_predicate(const AjReadySet *ready_set)
{
	int best = 0;

	for (int i = 1; i < ready_set->nchoices; i++)
	{
		if (predicate_rank(&ready_set->choices[i].rate) <
			predicate_rank(&ready_set->choices[best].rate))
			best = i;
	}
	return best;
}

/*
 * If the best predicate has got much worse, what is known of the others is out of date
 * too, so their pass rates become guesses again.  A rank that rests on few tuples is no
 * sign of drift, or each guess would undo the one before.
 */
static void
notice_drift(AjReadySet *ready_set, int best)
{
	double rank = predicate_rank(&ready_set->choices[best].rate);

	if (ready_set->choices[best].rate.in < AJ_TUPLES_PER_DECISION)
		return;
	if (rank > AJ_DRIFT_FACTOR * ready_set->best_rank)
	{
		for (int i = 0; i < ready_set->nchoices; i++)
		{
			AjRate *rate = &ready_set->choices[i].rate;

			if (i != best)
				*rate =
					aj_rate_guess(AJ_HOPEFUL_PASS_RATE, rate->cost / rate->in);
		}
		ready_set->best_rank = rank;
	}
	ready_set->best_rank = Min(ready_set->best_rank, rank);
}

static int
choose_predicate(AjPolicy *policy, AjReadySet *ready_set, int tuples)
{
	const AjRate *rate;
	int best;

	if (aj_ready_set_repeats(ready_set, tuples))
		return ready_set->last_choice;
	best = best_predicate(ready_set);
	notice_drift(ready_set, best);
	rate = &ready_set->choices[best].rate;
	ready_set->credit += AJ_EXPLORING_SHARE * tuples * rate->cost / rate->in;

	if (ready_set->challenger == AJ_NONE || ready_set->challenger == best)
		ready_set->challenger = aj_ready_set_draw(
			ready_set,
			aj_set_minus(aj_set_first(ready_set->nchoices), aj_set_of(best)),
			&policy->random);

	/* At worst the challenger drops nothing, and all of its cost is lost. */
	rate = &ready_set->choices[ready_set->challenger].rate;
	if (ready_set->credit >= tuples * rate->cost / rate->in)
	{
		ready_set->credit = 0;
		best = ready_set->challenger;
		ready_set->challenger = AJ_NONE;
	}
	return aj_ready_set_decide(ready_set, best, tuples);
}

/* Returns the choice for an input, or AJ_NONE if that input is not ready. */
static int
choice_for(const AjReadySet *ready_set, int input)
{
	for (int i = 0; i < ready_set->nchoices; i++)
	{
		if (ready_set->choices[i].target == input)
			return i;
	}
	return AJ_NONE;
}

/*
 * Returns the choice for the route's next input.  Before its lists are expanded, later
 * lookups are brought forward if they have all their keys and would not get far fewer
 * tuples by waiting.
 */
static int
follow_route(const AjPolicy *policy, const AjRoute *route,
			 const AjReadySet *ready_set)
{
	int next = AJ_NONE;

	for (int i = 0; i < policy->model.plan->ninputs; i++)
	{
		int input = route->order[i];
		int number = choice_for(ready_set, input);
		const AjChoice *choice;

		if (number == AJ_NONE)
			continue;
		choice = &ready_set->choices[number];
		if (next == AJ_NONE)
			next = input;
		if (choice->kind != AJ_CHOICE_LOOKUP)
			continue;
		if (input == next)
			break;
		if (choice->probe == route->probes[input] && !choice->needless &&
			aj_probe_is_light(&policy->model, choice->probe) &&
			route->tuples[input] * AJ_EARLY_LOOKUP_TUPLES >=
				route->tuples[next])
			return number;
	}
	return choice_for(ready_set, next);
}

/* Have the tuples joined an input that the route has after this one? */
static bool
is_off_route(const AjPolicy *policy, const AjReadySet *ready_set, int input)
{
	for (int i = policy->model.plan->ninputs - 1;
		 policy->route.order[i] != input; i--)
	{
		if (aj_set_has(ready_set->done, policy->route.order[i]))
			return true;
	}
	return false;
}

/*
 * Returns the choice that follows the route.  But that may multiply tuples many times
 * over if they set out on an earlier route, or on a trial, so those get a route of their
 * own.
 */
static int
plan_join(AjPolicy *policy, const AjReadySet *ready_set)
{
	const int planned = follow_route(policy, &policy->route, ready_set);
	const AjChoice *choice = &ready_set->choices[planned];
	AjSearch search = {
		.model = &policy->model, .share = 1, .first = ready_set->done};

	if (ready_set->nchoices < 2 || choice->probe == NULL ||
		!is_off_route(policy, ready_set, choice->target) ||
		aj_model_fanout(&policy->model, choice->probe) <= AJ_HARMLESS_FANOUT)
		return planned;
	aj_route_search(&search, policy->model.facts->driver, &policy->trial);
	return follow_route(policy, &policy->trial, ready_set);
}

static double
cost_to_try(const AjModel *model, const AjProbeModel *probe, int tuples)
{
	double access = aj_model_hashing_cost(model, probe);

	if (aj_model_can_look_up(model, probe))
		access = Min(access, aj_model_lookup_cost(model, probe, tuples));
	return access + tuples * (aj_probe_row_cost(probe) +
							  aj_model_matching_cost(model, probe));
}

/*
 * Draws a lookup whose statistics are old, or returns AJ_NONE.  A lookup reveals its
 * fan-out without enumerating it, so trying one is safe.
 */
static int
draw_challenger(AjPolicy *policy, const AjReadySet *ready_set)
{
	AjSet entrants = AJ_EMPTY_SET;

	for (int i = 0; i < ready_set->nchoices; i++)
	{
		const AjChoice *choice = &ready_set->choices[i];

		if (i != ready_set->planned && choice->kind == AJ_CHOICE_LOOKUP &&
			!aj_set_is_empty(choice->probe->keys) &&
			aj_probe_is_light(&policy->model, choice->probe) &&
			!aj_set_has(policy->model.idle, choice->target) &&
			choice->probe->observed_at * AJ_STALE_AFTER <
				policy->model.clock.total)
			aj_set_add(&entrants, i);
	}
	return aj_ready_set_draw(ready_set, entrants, &policy->random);
}

/* Returns the start-up that a choice would have to wait for, which cannot be sliced. */
static double
startup_of(const AjModel *model, const AjChoice *choice)
{
	const AjInputModel *input = &model->inputs[choice->target];

	return choice->kind == AJ_CHOICE_LOOKUP && input->read == 0 &&
				   !input->exhausted &&
				   !aj_model_can_look_up(model, choice->probe) ?
			   input->startup_cost :
			   0;
}

/*
 * Returns the planned choice, or a cheap one to take before its slow start.  The tuples may
 * all end there, and stock's plan would then not have started the slow input either.
 */
static int
put_off_slow_start(const AjModel *model, const AjReadySet *ready_set,
				   int tuples)
{
	int best = ready_set->planned;
	double least =
		AJ_PUTTING_OFF_SHARE * startup_of(model, &ready_set->choices[best]) -
		model->clock.total;

	for (int i = 0; i < ready_set->nchoices && least > 0; i++)
	{
		const AjChoice *choice = &ready_set->choices[i];
		double cost;

		if (i == ready_set->planned || choice->needless ||
			aj_set_has(model->idle, choice->target))
			continue;
		cost = choice->kind == AJ_CHOICE_LOOKUP ?
				   cost_to_try(model, choice->probe, tuples) :
				   0;
		if (cost < least)
		{
			best = i;
			least = cost;
		}
	}
	return best;
}

static int
choose_join(AjPolicy *policy, AjReadySet *ready_set, int tuples)
{
	const AjModel *model = &policy->model;

	if (!aj_set_is_empty(model->facts->streams))
		return aj_symmetric_choose_join(policy, ready_set, tuples);
	if (policy->version == 0)
		aj_review_evaluate_route(policy);
	if (ready_set->version != policy->version)
	{
		ready_set->version = policy->version;
		ready_set->planned = plan_join(policy, ready_set);
		ready_set->challenger = draw_challenger(policy, ready_set);
	}
	if (ready_set->challenger != AJ_NONE)
	{
		int challenger = ready_set->challenger;
		double cost =
			cost_to_try(model, ready_set->choices[challenger].probe, tuples);

		if (policy->explored + cost <= AJ_EXPLORING_SHARE * model->clock.total)
		{
			policy->explored += cost;
			ready_set->challenger = AJ_NONE;
			return challenger;
		}
	}
	return put_off_slow_start(model, ready_set, tuples);
}

const AjRouting aj_cost_routing = {
	.name = "cost",
	.choose_predicate = choose_predicate,
	.choose_join = choose_join,
	.follows_route = true,
};
