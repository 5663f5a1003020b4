/*-------------------------------------------------------------------------
 *
 * expand.c
 *	  Enumerate the match lists that a batch's tuples have.
 *
 * This is the second half of a probe.  Each call makes one batch of matches.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/route/frame.h"
#include "eddy/shortcut/shortcut.h"
#include "eddy/step/step.h"
#include "eddy/symmetric/symmetric.h"

/* The frame's tuples now have rows of more inputs, reached through this one. */
void
aj_frame_arrive(AjEddy *eddy, AjFrame *frame, const AjStep *step, int input)
{
	/*
	 * The first frame keeps the driver, to decode its rows and to retire them.
	 */
	frame->batch.live =
		frame == eddy->frames[0] && !eddy->draining ?
			aj_set_with(step->carried, aj_eddy_driver(eddy)->number) :
			step->carried;
	frame->route_state = step->next;
	if (frame->trail)
	{
		frame->trail = aj_trail_extend(frame->trail, input);
		aj_set_foreach(other, step->added)
			frame->trail = other == input ?
							   frame->trail :
							   aj_trail_extend(frame->trail, other);
	}
	if (step->next->ready_set.nchoices > 0)
		eddy->history.intermediates += frame->batch.size;
	if (step->drops_old)
		aj_streams_drop_old(eddy, &frame->batch);
	if (step->conditions)
		aj_filter_set_run(eddy, step->conditions, &frame->batch, false);
}

/*
 * Pushes the matches of that many of the frame's tuples, of those that were
 * left.
 */
void
aj_frame_push_matches(AjEddy *eddy, AjFrame *frame, AjFrame *child,
					  const AjStep *step, int finished, int left)
{
	if (!eddy->plan->is_paced)
		eddy->expansion_size = Min(2 * eddy->expansion_size, eddy->batch_size);
	child->trail = frame->trail;
	child->weight = frame->weight * finished / left;
	frame->weight -= child->weight;
	eddy->depth++;
	aj_frame_arrive(eddy, child, step, aj_frame_choice(frame)->target);
	if (aj_set_overlap(frame->outdated, child->route_state->pending))
		child->route_state =
			aj_route_without(eddy, child->route_state, frame->outdated);
}

static void
expand_by_index(AjEddy *eddy, AjFrame *frame, const AjInput *input,
				AjCandidates *results)
{
	const AjIndexSpec spec = frame->cond_index->spec;
	const bool is_inner = aj_role_is_plain(input->plan->role);
	const int started = frame->expansion.tuple;
	double pairs;
	int passed;

	results->size = aj_condition_index_expand(
		frame->cond_index, &frame->expansion, frame->batch.size,
		eddy->expansion_size, !is_inner, results->tuples, results->rows);
	if (!is_inner)
		return;

	/* The rows of an OR are counted when they are tested. */
	pairs = frame->list_length * (frame->expansion.tuple - started);
	passed = aj_indexable_is_or(&input->plan->indexables[spec.first]) ?
				 0 :
				 results->size;
	aj_model_observe_skipped(&eddy->policy.model,
							 aj_index_spec_clauses(input->plan, spec),
							 Max(pairs - results->size, 0) + passed, passed);
}

/* The next results from the match lists that the frame's tuples have. */
static void
enumerate(AjEddy *eddy, AjFrame *frame, const AjChoice *choice,
		  AjCandidates *results)
{
	AjInput *input = &eddy->inputs[choice->target];
	const int started = frame->expansion.tuple;
	double cost;

	if (frame->cond_index)
		expand_by_index(eddy, frame, input, results);
	else
		results->size = aj_hash_index_expand(
			input->index, aj_stem_dead_rows(input->probed), &frame->expansion,
			frame->batch.ids[input->number], frame->batch.size,
			eddy->expansion_size, results->tuples, results->rows);
	choice->probe->enumerated += results->size;
	if (!aj_role_keeps_all(input->plan->role))
		return;

	cost = results->size * list_length(input->plan->match_conditions) *
		   AJ_COST_EXPR;
	aj_match_test(
		input->matcher, &frame->batch, results,
		frame->cond_index ?
			aj_index_spec_enforced(input->plan, frame->cond_index->spec) :
			AJ_EMPTY_SET);
	aj_match_settle(input->matcher, results, started, frame->expansion.tuple,
					&frame->has_match,
					aj_store_null_row(&input->probed->store));
	if (input->plan->match_conditions != NIL)
	{
		int finished = frame->expansion.tuple - started;

		aj_rate_add(&choice->probe->matching, finished, 0,
					aj_eddy_lap(eddy, cost), AJ_JOIN_MEMORY);
		aj_model_observe_probe(&eddy->policy.model, choice->probe, finished,
							   results->size);
	}
}

/* Pushes a frame with the next matches, or pops this one if it has no more. */
void
aj_frame_expand(AjEddy *eddy, AjFrame *frame, const AjChoice *choice,
				const AjStep *step)
{
	const AjBatch *from = &frame->batch;
	const int started = frame->expansion.tuple;
	AjCandidates results = {.tuples = eddy->tuples};
	AjFrame *child;
	AjSet others;
	int finished;

	if (started == from->size)
	{
		aj_frame_pop(eddy);
		return;
	}
	child = aj_frame_next(eddy);
	results.rows = aj_batch_add_input(&child->batch, choice->target);
	if (frame->intersection)
	{
		step = frame->intersection;
		results.size =
			aj_intersection_next(eddy, frame, &child->batch, results.tuples);
	}
	else if (frame->walking)
		step = aj_index_loop_next(eddy, &eddy->inputs[choice->target], frame,
								  &results);
	else
		enumerate(eddy, frame, choice, &results);
	if (frame->cond_index)
		step = aj_route_indexed_step(eddy, frame->route_state, frame->choice,
									 frame->cond_index->spec);
	others = aj_set_minus(step->carried, step->added);
	aj_set_foreach(other, others)
		aj_gather_ids(aj_batch_add_input(&child->batch, other),
					  from->ids[other], results.tuples, results.size);
	child->batch.size = results.size;

	finished = frame->expansion.tuple - started;
	aj_ready_set_observe(&frame->route_state->ready_set, frame->choice,
						 finished, results.size,
						 aj_eddy_lap(eddy, results.size * AJ_COST_MATCH));
	aj_frame_push_matches(eddy, frame, child, step, finished,
						  from->size - started);
}

static double
total_length(const AjHashIndex *index, const uint32 *groups, int n)
{
	uint64 total = 0;

	for (int i = 0; i < n; i++)
		total += groups[i] == AJ_NO_GROUP ? 0 : aj_group_size(index, groups[i]);
	return (double) total;
}

/*
 * Begins the expansion that the frame has chosen, unless there is a way round it.
 * "may_wait": the lists will still be there after other steps.
 */
void
aj_frame_begin_expansion(AjEddy *eddy, AjFrame *frame, bool may_wait)
{
	const AjChoice *choice = aj_frame_choice(frame);
	double matches;

	if (aj_fold(eddy, frame))
		return;
	matches = total_length(eddy->inputs[choice->target].index,
						   frame->batch.ids[choice->target], frame->batch.size);
	frame->expansion = (AjExpansion){0, 0};
	if (may_wait && frame->route_state->ready_set.nchoices > 1 &&
		aj_multiway_begin(eddy, frame, matches))
		return;
	frame->has_match = false;
	frame->list_length = matches / frame->batch.size;
	frame->cond_index = aj_frame_use_index(eddy, frame, choice->probe, matches);
	if (frame->cond_index && aj_fold_ranges(eddy, frame))
		frame->cond_index = NULL;
}
