/*-------------------------------------------------------------------------
 *
 * routes.c
 *	  The ready sets of joins, and where each choice leads.
 *
 * A tuple looks an input up by every key that the two have in common.  If an
 * expansion then gives it another such key, the input's match lists are out of
 * date, and it is looked up again.  So by the time an input is expanded it
 * agrees with the tuple on all keys, whatever the shape of the join graph, and
 * no equality is left to be checked.
 *
 * A condition is applied as soon as all of its inputs are expanded.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/eddy.h"

static AjSet
remaining_inputs(const AjPlan *plan, AjSet expanded)
{
	return aj_set_minus(aj_set_first(plan->ninputs), expanded);
}

static void
add_choices(AjEddy *eddy, AjStop *stop)
{
	const AjPlan *plan = eddy->plan;
	AjModel *model = &eddy->policy.model;
	AjFork *fork = &stop->fork;
	AjSet remaining = remaining_inputs(plan, fork->done);
	AjSet known = aj_plan_known_keys(plan, fork->done);
	bool any_keyed = false;

	if (model->refreshes == 0)
		aj_model_refresh(model);
	aj_stop_allocate(eddy, stop, aj_set_count(remaining));
	aj_set_foreach(input, remaining) any_keyed |=
		aj_set_overlap(known, plan->inputs[input].keys);

	aj_set_foreach(input, remaining)
	{
		AjProbeModel *probe = aj_model_probe(
			model, input, aj_set_intersect(known, plan->inputs[input].keys));
		bool pending = aj_set_has(stop->pending, input);

		fork->choices[fork->nchoices++] = (AjChoice){
			.kind = pending ? AJ_CHOICE_EXPAND : AJ_CHOICE_LOOKUP,
			.target = input,
			.probe = probe,
			.needless = any_keyed && aj_set_is_empty(probe->keys),
			.rate = aj_rate_guess(aj_model_fanout(model, probe),
								  pending ? AJ_COST_MATCH :
											aj_probe_row_cost(probe)),
		};
	}
}

static AjStop *
find_stop(AjEddy *eddy, AjSet expanded, AjSet pending)
{
	bool is_new;
	AjStop *stop =
		aj_stop_find(eddy, aj_eddy_driver(eddy), expanded, pending, &is_new);

	if (is_new)
		add_choices(eddy, stop);
	return stop;
}

/* Where the driver's rows begin, once they have passed its filters. */
AjStop *
aj_route_start(AjEddy *eddy)
{
	return find_stop(eddy, aj_set_of(aj_eddy_driver(eddy)->number),
					 AJ_EMPTY_SET);
}

/* The stop that differs in that these inputs are not pending. */
AjStop *
aj_route_without(AjEddy *eddy, const AjStop *stop, AjSet inputs)
{
	return find_stop(eddy, stop->fork.done,
					 aj_set_minus(stop->pending, inputs));
}

/* The choice that expands a pending input. */
int
aj_route_expansion_of(const AjStop *stop, int input)
{
	int choice = 0;

	while (stop->fork.choices[choice].target != input)
		choice++;
	return choice;
}

static void
plan_lookup(AjEddy *eddy, const AjStop *stop, const AjChoice *choice,
			AjStep *step)
{
	/* A driving row comes only once, so its being dead would be no news. */
	step->probe = aj_probe_create(&eddy->prober, stop->fork.done,
								  aj_eddy_driver(eddy)->number, choice->target,
								  choice->probe->keys);
	step->next = find_stop(eddy, stop->fork.done,
						   aj_set_with(stop->pending, choice->target));
}

static void
plan_expansion(AjEddy *eddy, const AjStop *stop, int input, AjStep *step)
{
	const AjPlan *plan = eddy->plan;
	AjSet expanded = aj_set_with(stop->fork.done, input);
	AjSet remaining = remaining_inputs(plan, expanded);
	AjSet new_keys = aj_set_minus(aj_plan_known_keys(plan, expanded),
								  aj_plan_known_keys(plan, stop->fork.done));
	AjSet open_keys = AJ_EMPTY_SET;
	AjSet pending = AJ_EMPTY_SET;
	AjSet ready = AJ_EMPTY_SET;
	AjSet needed = eddy->output_inputs;

	aj_set_foreach(other, remaining)
	{
		open_keys = aj_set_union(open_keys, plan->inputs[other].keys);
		if (aj_set_has(stop->pending, other) &&
			!aj_set_overlap(new_keys, plan->inputs[other].keys))
			aj_set_add(&pending, other);
	}
	aj_set_foreach(other, expanded)
	{
		if (aj_set_overlap(open_keys, plan->inputs[other].keys))
			aj_set_add(&needed, other);
	}
	for (int c = 0; c < plan->nconditions; c++)
	{
		if (aj_set_within(plan->conditions[c].inputs, stop->fork.done))
			continue;
		needed = aj_set_union(needed, plan->conditions[c].inputs);
		if (aj_set_within(plan->conditions[c].inputs, expanded))
			aj_set_add(&ready, c);
	}

	step->carried = aj_set_union(aj_set_intersect(needed, expanded), pending);
	step->conditions =
		aj_set_is_empty(ready) ? NULL : aj_sieve_for_conditions(eddy, ready);
	step->next = find_stop(eddy, expanded, pending);
}

AjStep *
aj_route_step(AjEddy *eddy, AjStop *stop, int number)
{
	const AjChoice *choice = &stop->fork.choices[number];
	AjStep *step = &stop->steps[number];

	if (step->next == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(eddy->routes);

		if (choice->kind == AJ_CHOICE_LOOKUP)
			plan_lookup(eddy, stop, choice, step);
		else
			plan_expansion(eddy, stop, choice->target, step);
		MemoryContextSwitchTo(caller);
	}
	return step;
}
