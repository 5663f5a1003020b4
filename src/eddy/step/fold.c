/*-------------------------------------------------------------------------
 *
 * fold.c
 *	  Sum a branch of the join up for each key, instead of enumerating it.
 *
 * Under an aggregate, the inputs that a tuple still lacks may fall into branches that
 * depend on it only through keys.  Folding one takes the place of an expansion.  One
 * tuple for each key that the branch's memo lacks goes on in a frame whose scope is the
 * branch, and whatever gets through is added to the key's entry.  The other tuples
 * only refer to the entries.  A branch of one input that nothing reads needs no memo: its
 * match lists are just counted.
 *
 * A folded tuple keeps the rows that it would need to join the branch.  So it can be
 * deferred as if it had never been folded.
 *
 * A memo holds for as long as no row of its branch retires, which is while the driver
 * stays.  Dead rows do no harm: an entry that would differ with them is in no result.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/verdicts.h"
#include "eddy/step/step.h"

/* A memo is judged after this many tuples. */
#define AJ_FOLD_TRIAL_TUPLES 4096

/* A memo may add this share to the work in its branch, on the chance of later use. */
#define AJ_FOLD_STAKE 0.1

/*
 * With fewer new entries than this for each tuple, a memo pays whatever the branch costs.
 */
#define AJ_FOLD_FEW_ENTRIES 0.5

/*
 * The plan for folding an input's branch at one route state.  This file makes it when the
 * choice is first considered, and it lives as long as the route state.
 */
typedef struct AjFolding
{
	/* This is NULL if the input has no branch that can be folded here. */
	AjFold *fold;

	/* The folded tuples go on from this route state. */
	AjRouteState *after;

	/*
	 * These are set only if the fold has a memo.  The probe computes the memo's keys.
	 * Tuples with new keys join the branch from "inside", with their rows of "carried".
	 */
	AjProbe *probe;
	AjRouteState *inside;
	AjSet carried;
} AjFolding;

static void
plan_folding(AjEddy *eddy, const AjRouteState *route_state, int input,
			 AjFolding *folding)
{
	const AjPlan *plan = eddy->plan;
	const AjSet done = route_state->ready_set.done;
	AjSet branch = aj_plan_branch(plan, done, input);
	AjSet keys = aj_set_intersect(aj_plan_known_keys(plan, done),
								  aj_plan_own_keys(plan, branch));

	if (aj_set_is_empty(branch) || aj_set_count(keys) >= AJ_MAX_GROUPER_PARTS ||
		(route_state->scope &&
		 aj_set_equal(route_state->scope->factor.inputs, branch)))
		return;
	folding->fold =
		aj_fold_find(eddy, branch, aj_plan_only_counts(plan, done, input));
	folding->after = aj_route_folded(eddy, route_state, folding->fold);
	if (folding->fold->factor.memo == NULL)
		return;
	folding->probe =
		aj_probe_create(&eddy->prober, done, AJ_NONE, branch, keys);

	/*
	 * The memo holds the tuples' values and not the branch's, so it compares them as
	 * such.
	 */
	for (int p = 0; p < folding->probe->keys.nparts; p++)
		folding->probe->parts[p].equal = folding->probe->parts[p].column->equal;
	folding->inside = aj_route_inside(eddy, route_state, folding->fold);
	folding->carried = aj_set_union(aj_route_carried(eddy, folding->fold, done),
									folding->inside->pending);
}

/* Returns the plan for folding a choice's branch, or NULL if it has none. */
static const AjFolding *
folding_for(AjEddy *eddy, AjRouteState *route_state, int choice)
{
	AjStep *step = &route_state->steps[choice];

	if (step->folding == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(eddy->routes);

		step->folding = palloc0(sizeof(AjFolding));
		plan_folding(eddy, route_state,
					 route_state->ready_set.choices[choice].target,
					 step->folding);
		MemoryContextSwitchTo(caller);
	}
	return step->folding->fold ? step->folding : NULL;
}

/*
 * Ends a fold, once the frame's tuples have their ids for the factor.  Drops the tuples
 * whose count is zero, since they have no match in the branch.
 */
static void
finish_folding(AjEddy *eddy, AjFrame *frame, const AjFactor *factor,
			   AjRouteState *after)
{
	const Datum *counts = factor->memo ? aj_memo_counts(factor->memo) : NULL;
	const uint32 *ids = frame->batch.ids[factor->place];
	const int given = frame->batch.size;
	int nkept = 0;

	for (int i = 0; i < given; i++)
	{
		eddy->positions[nkept] = i;
		nkept += (counts ? counts[ids[i]] : ids[i]) > 0;
	}
	aj_batch_keep(&frame->batch, eddy->positions, nkept);
	aj_ready_set_observe(&frame->route_state->ready_set, frame->choice, given,
						 nkept, aj_eddy_lap(eddy, given * AJ_COST_MATCH));
	if (frame->trail)
	{
		const int *order = aj_ask_order(eddy);

		for (int i = 0; i < eddy->plan->ninputs; i++)
		{
			if (aj_set_has(factor->inputs, order[i]))
				frame->trail = aj_trail_extend(frame->trail, order[i]);
		}
	}
	aj_frame_end_step(frame, after);
}

/* Folds a branch without a memo, by replacing each tuple's match list by its length. */
static void
count_lists(AjEddy *eddy, AjFrame *frame, const AjFolding *folding)
{
	AjInput *input = &eddy->inputs[folding->fold->factor.place];
	const uint32 unmatched = aj_role_keeps_unmatched(input->plan->role);
	uint32 *ids = frame->batch.ids[input->number];

	if (input->probed == input->stem && input->stem->nremoved > 0)
		aj_hash_index_sweep(input->index, input->stem->dead,
							input->stem->nremoved);
	for (int i = 0; i < frame->batch.size; i++)
		ids[i] = ids[i] == AJ_NO_GROUP ? unmatched :
										 aj_group_size(input->index, ids[i]);
	input->counts.lists_counted += frame->batch.size;
	finish_folding(eddy, frame, &folding->fold->factor, folding->after);
}

/* Sends the top frame's tuples at some positions into the branch, for their new entries. */
static void
push_askers(AjEddy *eddy, const AjFolding *folding, const uint32 *entries,
			const uint32 *positions, int n)
{
	AjFrame *child = aj_frame_push_some(eddy, folding->inside, folding->carried,
										positions, n);

	aj_gather_ids(aj_batch_add_input(&child->batch, aj_entry_place(eddy)),
				  entries, positions, n);
	child->trail = NULL;
	child->weight = 0;
}

/*
 * Gives each tuple its entry in the memo.  The frame then waits while one tuple for each
 * new entry joins the branch.
 */
static void
consult_memo(AjEddy *eddy, AjFrame *frame, const AjFolding *folding)
{
	AjFold *fold = folding->fold;
	AjInputCounts *counts =
		&eddy->inputs[aj_frame_choice(frame)->target].counts;
	const Size types_size = sizeof(Oid) * folding->probe->keys.nparts;
	const int n = frame->batch.size;
	int nnew;

	/* A memo holds only while no row of its branch retires. */
	Assert(!aj_set_has(fold->factor.inputs, aj_eddy_driver(eddy)->number));

	/* The memo can be emptied here, since no tuple in flight has folded this branch. */
	if (fold->types &&
		(memcmp(fold->types, folding->probe->types, types_size) != 0 ||
		 aj_memo_is_full(fold->factor.memo, true)))
		aj_fold_clear(fold);
	fold->began_empty = fold->types == NULL;
	if (fold->began_empty)
		fold->types =
			memcpy(palloc(types_size), folding->probe->types, types_size);
	nnew = aj_memo_find(fold->factor.memo,
						aj_probe_keys(folding->probe, &frame->batch),
						eddy->tuples, eddy->positions);
	if (nnew > 0)
		push_askers(eddy, folding, eddy->tuples, eddy->positions, nnew);
	memcpy(aj_batch_add_input(&frame->batch, fold->factor.place), eddy->tuples,
		   sizeof(uint32) * n);
	frame->folding = folding;
	aj_frame_begin_step(frame, AJ_FRAME_FOLDING);

	counts->partials += nnew;
	counts->partials_reused += n - nnew;
	fold->tuples += n;
	fold->entries += nnew;
	aj_eddy_lap(eddy, n * AJ_COST_MEMO_PROBE + nnew * AJ_COST_MEMO_ENTRY);
	fold->work -= aj_eddy_now(eddy) - eddy->drive.preparation;
}

/*
 * Ends the top frame's fold, whose new entries are now complete.  From time to time it
 * also judges the memo, which rests if it has not paid.
 */
void
aj_fold_resume(AjEddy *eddy, AjFrame *frame)
{
	const AjFolding *folding = frame->folding;
	AjFold *fold = folding->fold;

	fold->work += aj_eddy_now(eddy) - eddy->drive.preparation;
	if (fold->tuples >= AJ_FOLD_TRIAL_TUPLES)
	{
		double saved =
			fold->work * (fold->tuples - fold->entries) / Max(fold->entries, 1);
		double price = fold->tuples * AJ_COST_MEMO_PROBE +
					   fold->entries * AJ_COST_MEMO_ENTRY;

		/* If other inputs remain, folding also turns a product of work into a sum. */
		if (folding->after->ready_set.nchoices > 0 ||
			fold->entries < AJ_FOLD_FEW_ENTRIES * fold->tuples ||
			saved + AJ_FOLD_STAKE * fold->work > price)
			fold->rest.length = AJ_FOLD_REST_TUPLES;
		else
			aj_rest_begin(&fold->rest);
		fold->tuples = fold->entries = fold->work = 0;
	}
	finish_folding(eddy, frame, &folding->fold->factor, folding->after);
}

/* Gives up the innermost fold.  Its frame then has yet to look the branch up. */
void
aj_fold_abandon(AjEddy *eddy)
{
	AjFrame *frame;
	AjFold *fold;

	while ((frame = eddy->frames[eddy->depth - 1])->state != AJ_FRAME_FOLDING)
		aj_frame_pop(eddy);
	fold = frame->folding->fold;
	aj_fold_clear(fold);
	fold->tuples = fold->entries = fold->work = 0;
	aj_frame_end_step(
		frame, aj_route_without(eddy, frame->route_state, fold->factor.inputs));
}

/* Adds the top frame's tuples, which have joined all of their branch, to its memo. */
void
aj_fold_deposit(AjEddy *eddy, AjFrame *frame)
{
	AjFold *scope = frame->route_state->scope;
	AjMemo *memo = scope->factor.memo;

	Assert(aj_eddy_allows(eddy, AJ_FEATURE_FOLDING) && scope->types != NULL);
	aj_frame_visit(eddy, frame, AJ_TO_PARTIAL_RESULTS(eddy->plan->ninputs),
				   frame->batch.size);
	aj_aggregator_add(eddy->sink->aggregator, memo,
					  frame->batch.ids[aj_entry_place(eddy)], &frame->batch,
					  frame->route_state->factors);
	aj_eddy_lap(eddy, frame->batch.size * eddy->sink->tuple_cost);
	aj_frame_pop(eddy);
	if (memo->has_lists && aj_memo_is_full(memo, false))
	{
		if (scope->began_empty)
			aj_rest_begin(&scope->rest);
		aj_fold_abandon(eddy);
	}
}

static bool
has_spilled_input(const AjEddy *eddy, AjSet inputs)
{
	aj_set_foreach(input, inputs)
	{
		if (eddy->inputs[input].spill)
			return true;
	}
	return false;
}

/*
 * Is each tuple sure to get through the inputs that it lacks beside the branch?  Until
 * then an argument that can fail might meet rows that are in no result.
 */
static bool
is_sure_of_result(const AjEddy *eddy, const AjRouteState *after)
{
	AjSet others = aj_route_remaining(eddy, after);

	for (int c = 0; c < eddy->plan->nconditions; c++)
	{
		if (aj_set_overlap(eddy->plan->conditions[c].inputs, others))
			return false;
	}
	aj_set_foreach(input, others)
	{
		const AjPlanInput *plan = &eddy->plan->inputs[input];

		if (!(aj_role_keeps_all(plan->role) ||
			  (aj_set_has(after->pending, input) &&
			   aj_set_within(
				   plan->keys,
				   aj_plan_known_keys(eddy->plan, after->ready_set.done)))))
			return false;
	}
	return true;
}

/*
 * Makes the frame take a step outside the branch that expands nothing.  Returns false if
 * there is no such step.
 */
static bool
step_aside(AjEddy *eddy, AjFrame *frame, const AjFold *fold)
{
	const AjReadySet *ready_set = &frame->route_state->ready_set;

	for (int i = 0; i < ready_set->nchoices; i++)
	{
		const AjChoice *choice = &ready_set->choices[i];
		const AjFolding *other;

		if (aj_set_has(fold->factor.inputs, choice->target) || choice->needless)
			continue;
		other = choice->kind == AJ_CHOICE_EXPAND ?
					folding_for(eddy, frame->route_state, i) :
					NULL;
		if (choice->kind == AJ_CHOICE_LOOKUP ||
			(other && !other->fold->can_fail))
		{
			aj_frame_redirect(frame, choice->target);
			return true;
		}
	}
	return false;
}

static bool
can_fold(const AjEddy *eddy)
{
	return eddy->sink->aggregator != NULL &&
		   aj_eddy_allows(eddy, AJ_FEATURE_FOLDING);
}

/*
 * Folds a branch in place of the expansion that the frame has chosen, or redirects the
 * frame to a step that must come first.  Returns false if it is to expand after all.
 */
bool
aj_fold(AjEddy *eddy, AjFrame *frame)
{
	const AjFolding *folding =
		can_fold(eddy) ? folding_for(eddy, frame->route_state, frame->choice) :
						 NULL;
	AjFold *fold = folding ? folding->fold : NULL;

	if (fold == NULL)
		return false;

	/* A loaded partition is gone before a tuple could come back to it. */
	if (eddy->spiller && has_spilled_input(eddy, fold->factor.inputs) &&
		(fold->factor.memo || folding->after->ready_set.nchoices > 0))
		return false;
	if (aj_rest_skips(&fold->rest, frame->batch.size) ||
		!aj_ask_shortcut(eddy, true))
		return false;
	if (fold->can_fail && !is_sure_of_result(eddy, folding->after))
		return step_aside(eddy, frame, fold);
	if (fold->factor.memo)
		consult_memo(eddy, frame, folding);
	else
		count_lists(eddy, frame, folding);
	return true;
}

/*
 * Counts the run of rows that the frame's range index has found for each tuple, in place
 * of enumerating it.  Returns false if the rows must be enumerated.
 */
bool
aj_fold_ranges(AjEddy *eddy, AjFrame *frame)
{
	AjInput *input = &eddy->inputs[aj_frame_choice(frame)->target];
	const AjConditionIndex *cond_index = frame->cond_index;
	AjSet enforced = aj_index_spec_enforced(input->plan, cond_index->spec);
	AjFolding *folding;
	double matches = 0;

	if (!can_fold(eddy) || input->stem->nremoved > 0 ||
		!aj_plan_counts_ranges(eddy->plan, frame->route_state->ready_set.done,
							   input->number))
		return false;

	/* The conditions leave the input no branch, so aj_fold() makes no use of this plan. */
	folding = frame->route_state->steps[frame->choice].folding;
	if (folding->after == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(eddy->routes);

		folding->after =
			aj_route_folded(eddy, frame->route_state,
							aj_fold_find(eddy, aj_set_of(input->number), true));
		MemoryContextSwitchTo(caller);
	}
	if (input->spill && folding->after->ready_set.nchoices > 0)
		return false;
	for (int i = 0; i < frame->batch.size; i++)
		matches += frame->batch.ids[input->number][i] =
			aj_range_index_count(cond_index, i);
	aj_model_observe_skipped(&eddy->policy.model, enforced,
							 frame->list_length * frame->batch.size, matches);
	input->counts.lists_counted += frame->batch.size;
	finish_folding(eddy, frame,
				   &(AjFactor){aj_set_of(input->number), input->number},
				   folding->after);
	return true;
}
