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

#include "eddy/core/route.h"

/* How a probe relates to the tuple, from worst to best. */
typedef enum AjConnection
{
	/* Nothing connects the two, so the probe makes a cross product. */
	AJ_PRODUCT,

	/* It makes a cross product, but a condition will then filter that. */
	AJ_FILTERED_PRODUCT,

	/* It has keys or a parameterised scan, or its input is dependent. */
	AJ_JOINED
} AjConnection;

static AjSet
remaining_inputs(const AjPlan *plan, const AjFold *scope, AjSet expanded)
{
	return aj_set_minus(
		scope ? scope->factor.inputs : aj_set_first(plan->ninputs), expanded);
}

/* Returns the inputs that the tuples at a route state have yet to join. */
AjSet
aj_route_remaining(const AjEddy *eddy, const AjRouteState *route_state)
{
	return aj_set_minus(remaining_inputs(eddy->plan, route_state->scope,
										 route_state->ready_set.done),
						route_state->folded);
}

/* Does the input head a chain, none of whose inputs the tuples have met? */
static bool
chain_is_ready(const AjEddy *eddy, const AjRouteState *route_state, int input)
{
	const AjShelf *chain;

	if (eddy->stairs.all[input].shelves == NIL)
		return false;
	chain = linitial(eddy->stairs.all[input].shelves);
	return aj_set_within(chain->tuples.live,
						 aj_set_minus(aj_route_remaining(eddy, route_state),
									  route_state->pending));
}

static void
add_choice(AjEddy *eddy, AjRouteState *route_state, AjChoiceKind kind,
		   AjProbeModel *probe)
{
	double cost =
		kind == AJ_CHOICE_EXPAND ? AJ_COST_MATCH : aj_probe_row_cost(probe);

	aj_route_state_add_choice(
		route_state, (AjChoice){
						 .kind = kind,
						 .target = probe->input,
						 .probe = probe,
						 .rate = aj_rate_guess(
							 aj_model_fanout(&eddy->policy.model, probe), cost),
					 });
}

/* Adds the choice for an input that is not met through an edge of a tree. */
static void
add_input_choice(AjEddy *eddy, AjRouteState *route_state, int input,
				 AjSet known_keys)
{
	AjChoiceKind kind = AJ_CHOICE_LOOKUP;

	if (aj_set_has(route_state->pending, input))
		kind = AJ_CHOICE_EXPAND;
	else if (!aj_is_on_tree(eddy) && chain_is_ready(eddy, route_state, input))
		kind = AJ_CHOICE_STAIR;
	add_choice(eddy, route_state, kind,
			   aj_model_probe_from(&eddy->policy.model, input,
								   route_state->ready_set.done, known_keys));
}

static AjConnection
connection(const AjEddy *eddy, AjSet done, const AjProbeModel *probe)
{
	const AjModel *model = &eddy->policy.model;
	ListCell *cell;

	if (!aj_probe_is_cross_product(model, probe))
		return AJ_JOINED;
	foreach(cell, model->inputs[probe->input].conditions)
	{
		if (aj_set_within(eddy->plan->conditions[lfirst_int(cell)].inputs,
						  aj_set_with(done, probe->input)))
			return AJ_FILTERED_PRODUCT;
	}
	return AJ_PRODUCT;
}

/*
 * Adds a choice for each input that is ready.  On a tree, the choices are at first only
 * the edges that leave the tuple.  Dependent inputs come after all inner ones, since a
 * STAIR holds only inner inputs.
 */
static void
add_choices(AjEddy *eddy, AjRouteState *route_state, AjSet done)
{
	const AjPlan *plan = eddy->plan;
	AjModel *model = &eddy->policy.model;
	AjReadySet *ready_set = &route_state->ready_set;
	AjSet ready = aj_set_intersect(
		aj_plan_ready_inputs(plan, done),
		aj_set_minus(remaining_inputs(plan, route_state->scope, done),
					 route_state->folded));
	AjSet known = aj_plan_known_keys(plan, done);
	bool in_tree = aj_is_on_tree(eddy) && aj_set_overlap(ready, plan->inner);
	AjConnection best = AJ_PRODUCT;

	if (model->refreshes == 0)
		aj_model_refresh(model);
	aj_route_state_allocate(eddy, route_state, done, aj_set_count(ready));
	aj_set_foreach(input, ready)
	{
		int end = in_tree ? aj_tree_find_end(eddy->stairs.tree, ready_set->done,
											 input) :
							AJ_NONE;

		if (!in_tree)
			add_input_choice(eddy, route_state, input, known);
		else if (end != AJ_NONE)
			add_choice(eddy, route_state, AJ_CHOICE_STAIR,
					   aj_end_probe(model, &eddy->stairs.tree->ends[end]));
	}

	for (int i = 0; i < ready_set->nchoices; i++)
		best = Max(best, connection(eddy, ready_set->done,
									ready_set->choices[i].probe));
	for (int i = 0; i < ready_set->nchoices; i++)
		ready_set->choices[i].needless =
			connection(eddy, ready_set->done, ready_set->choices[i].probe) <
			best;
}

/*
 * Returns the route state for these inputs that has the scope and factors of "like". A
 * branch stays the same whatever else is joined, so the folded inputs determine the
 * factors.  In the cache's key, those inputs count as both done and pending.
 */
static AjRouteState *
find_route_state(AjEddy *eddy, const AjRouteState *like, AjSet expanded,
				 AjSet pending)
{
	/* On a tree it makes no difference which input a tuple began with. */
	const void *owner = like->scope			? (void *) like->scope :
						aj_is_on_tree(eddy) ? NULL :
											  aj_eddy_driver(eddy);
	bool is_new;
	AjRouteState *route_state =
		aj_route_state_find(eddy, owner, aj_set_union(expanded, like->folded),
							aj_set_union(pending, like->folded), &is_new);

	if (!is_new)
		return route_state;
	Assert(!aj_set_overlap(expanded, pending));
	route_state->pending = pending;
	route_state->scope = like->scope;
	route_state->factors = like->factors;
	route_state->folded = like->folded;
	add_choices(eddy, route_state, expanded);
	return route_state;
}

/* Returns the route state at which stored tuples begin when they are promoted. */
AjRouteState *
aj_route_migrating(AjEddy *eddy, AjSet inputs)
{
	bool is_new;
	AjRouteState *route_state =
		aj_route_state_find(eddy, &eddy->stairs, inputs, AJ_EMPTY_SET, &is_new);

	if (is_new)
		aj_route_state_allocate(eddy, route_state, inputs, 0);
	route_state->migrating = true;
	return route_state;
}

/* Returns the route state at which the driver's rows begin, after its filters. */
AjRouteState *
aj_route_start(AjEddy *eddy)
{
	return aj_route_resume(eddy, aj_set_of(aj_eddy_driver(eddy)->number));
}

/* Returns the route state from which deferred tuples with this done set go on. */
AjRouteState *
aj_route_resume(AjEddy *eddy, AjSet done)
{
	static const AjRouteState nothing_folded = {0};

	return find_route_state(eddy, &nothing_folded, done, AJ_EMPTY_SET);
}

/* Returns the route state from which tuples go on once they have folded a branch. */
AjRouteState *
aj_route_folded(AjEddy *eddy, const AjRouteState *route_state, AjFold *fold)
{
	AjRouteState like = {
		.scope = route_state->scope,
		.factors = lappend(list_copy(route_state->factors), &fold->factor),
		.folded = aj_set_union(route_state->folded, fold->factor.inputs)};

	return find_route_state(
		eddy, &like, route_state->ready_set.done,
		aj_set_minus(route_state->pending, fold->factor.inputs));
}

/* Returns the route state at which tuples begin to join only a branch. */
AjRouteState *
aj_route_inside(AjEddy *eddy, const AjRouteState *route_state, AjFold *fold)
{
	return find_route_state(
		eddy, &(AjRouteState){.scope = fold}, route_state->ready_set.done,
		aj_set_intersect(route_state->pending, fold->factor.inputs));
}

/* Returns the route state that differs from this one in that "inputs" are not pending. */
AjRouteState *
aj_route_without(AjEddy *eddy, const AjRouteState *route_state, AjSet inputs)
{
	return find_route_state(eddy, route_state, route_state->ready_set.done,
							aj_set_minus(route_state->pending, inputs));
}

/*
 * Returns the choice for an input that is ready, which is its expansion if it is pending.
 */
int
aj_route_choice_for(const AjRouteState *route_state, int input)
{
	int choice = 0;

	while (route_state->ready_set.choices[choice].target != input)
	{
		choice++;
		Assert(choice < route_state->ready_set.nchoices);
	}
	return choice;
}

static void
plan_lookup(AjEddy *eddy, const AjRouteState *route_state,
			const AjChoice *choice, AjStep *step)
{
	/* A driving row comes only once, so its being dead would be no news. */
	step->probe =
		aj_probe_create(&eddy->prober, route_state->ready_set.done,
						aj_eddy_driver(eddy)->number, aj_set_of(choice->target),
						choice->probe->keys);
	step->next =
		find_route_state(eddy, route_state, route_state->ready_set.done,
						 aj_set_with(route_state->pending, choice->target));
}

/* Returns those of a tuple's inputs that its later steps or the sink will read. */
AjSet
aj_route_carried(const AjEddy *eddy, const AjFold *scope, AjSet done)
{
	const AjPlan *plan = eddy->plan;
	AjSet remaining = remaining_inputs(plan, scope, done);
	AjSet open_keys = aj_plan_own_keys(plan, remaining);
	AjSet needed = scope ? scope->read : eddy->sink->inputs;

	/* A tuple that may be stored must keep all of its rows. */
	if (aj_is_on_tree(eddy) && aj_set_overlap(remaining, plan->inner))
		return done;
	if (aj_set_overlap(remaining, eddy->status->former_streams))
		needed = aj_set_union(needed, eddy->status->former_streams);
	aj_set_foreach(input, remaining)
		needed = aj_set_union(needed, aj_plan_inputs_to_probe(plan, input));
	aj_set_foreach(input, done)
	{
		if (aj_set_overlap(open_keys, plan->inputs[input].keys))
			aj_set_add(&needed, input);
	}
	for (int c = 0; c < plan->nconditions; c++)
	{
		if (aj_set_overlap(plan->conditions[c].inputs, remaining))
			needed = aj_set_union(needed, plan->conditions[c].inputs);
	}
	return aj_set_intersect(needed, done);
}

/*
 * Fills in the step that adds some inputs to the tuples.  "enforced" has the conditions
 * that the added rows are known to satisfy.
 */
static void
plan_expansion(AjEddy *eddy, const AjRouteState *route_state, AjSet added,
			   AjSet enforced, AjStep *step)
{
	const AjPlan *plan = eddy->plan;
	AjSet done = route_state->ready_set.done;
	AjSet expanded = aj_set_union(done, added);
	AjSet still_pending = aj_set_minus(route_state->pending, added);
	AjSet new_keys = aj_set_minus(aj_plan_known_keys(plan, expanded),
								  aj_plan_known_keys(plan, done));
	AjSet probed_by = aj_set_intersect(aj_plan_spanned_keys(plan, done),
									   aj_plan_own_keys(plan, added));
	AjSet pending = AJ_EMPTY_SET;
	AjSet ready = AJ_EMPTY_SET;
	AjSet needed = route_state->migrating ?
					   expanded :
					   aj_route_carried(eddy, route_state->scope, expanded);
	ListCell *cell;

	aj_set_foreach(other, still_pending)
	{
		if (!aj_set_overlap(new_keys, plan->inputs[other].keys))
			aj_set_add(&pending, other);
	}
	for (int c = 0; c < plan->nconditions; c++)
	{
		AjSet inputs = plan->conditions[c].inputs;
		const int key = plan->conditions[c].key;

		if (!aj_set_within(inputs, expanded) || aj_set_within(inputs, done) ||
			aj_set_has(enforced, c) ||
			(key != AJ_NONE && aj_set_has(probed_by, key)))
			continue;
		needed = aj_set_union(needed, inputs);
		aj_set_add(&ready, c);
	}
	step->drops_old = aj_set_within(eddy->status->former_streams, expanded) &&
					  !aj_set_within(eddy->status->former_streams, done);
	if (step->drops_old)
		needed = aj_set_union(needed, eddy->status->former_streams);

	foreach(cell, route_state->factors)
		aj_set_add(&needed, ((AjFactor *) lfirst(cell))->place);
	if (route_state->scope)
		aj_set_add(&needed, aj_entry_place(eddy));

	Assert(!aj_set_overlap(done, added));
	step->added = added;
	step->carried = aj_set_union(needed, pending);
	step->conditions = aj_set_is_empty(ready) ?
						   NULL :
						   aj_filter_set_for_conditions(eddy, ready);
	step->next = route_state->migrating ?
					 NULL :
					 find_route_state(eddy, route_state, expanded, pending);
}

static void
plan_crossing(AjEddy *eddy, const AjRouteState *route_state, int input,
			  AjStep *step)
{
	step->end = aj_is_on_tree(eddy) ?
					aj_tree_find_end(eddy->stairs.tree,
									 route_state->ready_set.done, input) :
					AJ_NONE;
	step->stair =
		&eddy->stairs
			 .all[aj_is_on_tree(eddy) ? aj_opposite_end(step->end) : input];
}

/* Returns the conditions that read only these inputs; a STAIR's tuples have passed them. */
static AjSet
conditions_within(const AjPlan *plan, AjSet inputs)
{
	AjSet conditions = AJ_EMPTY_SET;

	for (int c = 0; c < plan->nconditions; c++)
	{
		if (aj_set_within(plan->conditions[c].inputs, inputs))
			aj_set_add(&conditions, c);
	}
	return conditions;
}

/* Returns the step that joins tuples with those on a shelf, by all keys that they share. */
AjStep *
aj_route_shelf_step(AjEddy *eddy, const AjRouteState *from, AjSet shelf)
{
	bool is_new;
	AjRouteState *holder =
		aj_route_state_find(eddy, from, shelf, AJ_EMPTY_SET, &is_new);

	if (is_new)
	{
		MemoryContext caller = MemoryContextSwitchTo(eddy->routes);
		AjSet keys = aj_set_intersect(
			aj_plan_known_keys(eddy->plan, from->ready_set.done),
			aj_plan_own_keys(eddy->plan, shelf));

		aj_route_state_allocate(eddy, holder, shelf, 1);
		holder->steps->probe = aj_probe_create(
			&eddy->prober, from->ready_set.done, AJ_NONE, shelf, keys);
		plan_expansion(eddy, from, shelf, conditions_within(eddy->plan, shelf),
					   holder->steps);
		MemoryContextSwitchTo(caller);
	}
	return holder->steps;
}

/* Returns the step for one of a route state's choices, and plans it on first use. */
AjStep *
aj_route_step(AjEddy *eddy, AjRouteState *route_state, int number)
{
	const AjChoice *choice = &route_state->ready_set.choices[number];
	AjStep *step = &route_state->steps[number];

	if (step->next == NULL && step->stair == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(eddy->routes);

		if (choice->kind == AJ_CHOICE_LOOKUP)
			plan_lookup(eddy, route_state, choice, step);
		else if (choice->kind == AJ_CHOICE_EXPAND)
			plan_expansion(eddy, route_state, aj_set_of(choice->target),
						   AJ_EMPTY_SET, step);
		else
			plan_crossing(eddy, route_state, choice->target, step);
		MemoryContextSwitchTo(caller);
	}
	return step;
}

/* Creates an expansion that takes the place of the plain one for a route state's choice. */
static AjStep *
create_variant(AjEddy *eddy, const AjRouteState *route_state, AjSet added,
			   AjSet enforced)
{
	MemoryContext caller = MemoryContextSwitchTo(eddy->routes);
	AjStep *step = palloc0(sizeof(AjStep));

	plan_expansion(eddy, route_state, added, enforced, step);
	MemoryContextSwitchTo(caller);
	return step;
}

/* Returns the expansion that a lookup includes if it runs as an index loop. */
AjStep *
aj_route_index_loop(AjEddy *eddy, AjStep *lookup, const AjProbeModel *probe)
{
	if (lookup->looped == NULL)
		lookup->looped = create_variant(
			eddy, lookup->next, aj_set_of(probe->input),
			aj_probe_enforced_conditions(&eddy->policy.model, probe));
	return lookup->looped;
}

/*
 * Returns the step that expands a choice's input through a condition index.  The spec is
 * always the same for one choice at one route state, so the step is planned only once.
 */
AjStep *
aj_route_indexed_step(AjEddy *eddy, AjRouteState *route_state, int number,
					  AjIndexSpec spec)
{
	const int target = route_state->ready_set.choices[number].target;
	const AjPlanInput *input = &eddy->plan->inputs[target];
	AjStep *step = &route_state->steps[number];

	if (step->indexed == NULL)
		step->indexed = create_variant(eddy, route_state, aj_set_of(target),
									   aj_role_is_plain(input->role) ?
										   aj_index_spec_enforced(input, spec) :
										   AJ_EMPTY_SET);
	return step->indexed;
}

/* Returns the step that expands an input together with its partners in a multiway join. */
AjStep *
aj_route_intersection(AjEddy *eddy, AjRouteState *route_state, int number,
					  AjSet inputs)
{
	AjStep *step = &route_state->steps[number];

	if (step->intersected == NULL ||
		!aj_set_equal(step->intersected->added, inputs))
		step->intersected =
			create_variant(eddy, route_state, inputs, AJ_EMPTY_SET);
	return step->intersected;
}
