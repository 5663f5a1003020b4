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

#include "eddy/flow/flow.h"
#include "eddy/input/unmatched.h"
#include "eddy/step/step.h"

/*
 * Takes the frame's tuples past a step, which has given them rows of more inputs, reached
 * through "input".  Applies the conditions that have become ready.
 */
void
aj_frame_arrive(AjEddy *eddy, AjFrame *frame, const AjStep *step, int input)
{
	/* A row has had its match, even if a condition above the join drops the tuple. */
	if (eddy->inputs[input].unmatched)
		aj_unmatched_strike(&eddy->inputs[input], &frame->batch);

	/* The first frame keeps the driver, to decode its rows and to retire them. */
	frame->batch.live =
		frame == eddy->frames[0] && !aj_is_draining(eddy) ?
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
 * Pushes "child", which has the matches for "finished" of the "left" tuples that the
 * frame had yet to expand.  The child takes that share of the frame's weight.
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
	aj_frame_push(eddy);
	aj_frame_arrive(eddy, child, step, aj_frame_choice(frame)->target);
	if (aj_set_overlap(frame->outdated, child->route_state->pending))
		child->route_state =
			aj_route_without(eddy, child->route_state, frame->outdated);
}

/*
 * Turns the rows that the lists have given into a dependent input's results.  The frame's
 * tuples from "started" on had not been finished, and "enforced" need not be tested.
 */
static void
match_rows(AjEddy *eddy, AjFrame *frame, int started, AjSet enforced,
		   AjCandidates *results)
{
	const AjChoice *choice = aj_frame_choice(frame);
	const AjInput *input = &eddy->inputs[choice->target];
	const int finished = frame->expansion.tuple - started;
	const double cost = results->size * input->model->match_cost;

	aj_match_test(input->matcher, &frame->batch, results, enforced);
	aj_match_settle(input->matcher, results, started, frame->expansion.tuple,
					&frame->has_match,
					aj_store_null_row(&input->probed->store));
	if (input->plan->match_conditions == NIL)
		return;
	aj_rate_add(&choice->probe->matching, finished, 0, aj_eddy_lap(eddy, cost),
				AJ_JOIN_MEMORY);
	aj_model_observe_probe(&eddy->policy.model, choice->probe, finished,
						   results->size);
}

/* This AjEnumerator reads the match lists through. */
const AjStep *
aj_lists_next(AjEddy *eddy, AjFrame *frame, AjBatch *batch,
			  AjCandidates *results)
{
	const AjChoice *choice = aj_frame_choice(frame);
	const AjInput *input = &eddy->inputs[choice->target];
	const int started = frame->expansion.tuple;

	results->size = aj_hash_index_expand(
		input->index, aj_stem_dead_rows(input->probed), &frame->expansion,
		frame->batch.ids[input->number], frame->batch.size,
		eddy->expansion_size, results->tuples, results->rows);
	choice->probe->enumerated += results->size;
	if (aj_role_keeps_all(input->plan->role))
		match_rows(eddy, frame, started, AJ_EMPTY_SET, results);
	return aj_frame_chosen_step(eddy, frame);
}

/* Tells the model that the rows which an index has skipped failed its conditions. */
static void
observe_index(AjEddy *eddy, const AjFrame *frame, const AjPlanInput *input,
			  int finished, int found)
{
	const AjIndexSpec spec = frame->cond_index->spec;
	const double pairs = frame->list_length * finished;

	/* The rows of an OR are counted when they are tested. */
	const int passed =
		aj_indexable_is_or(&input->indexables[spec.first]) ? 0 : found;

	aj_model_observe_skipped(&eddy->policy.model,
							 aj_index_spec_clauses(input, spec),
							 Max(pairs - found, 0) + passed, passed);
}

/* This AjEnumerator takes the rows that a range index or an OR index finds in the lists. */
const AjStep *
aj_indexed_next(AjEddy *eddy, AjFrame *frame, AjBatch *batch,
				AjCandidates *results)
{
	const AjChoice *choice = aj_frame_choice(frame);
	const AjPlanInput *input = &eddy->plan->inputs[choice->target];
	const AjIndexSpec spec = frame->cond_index->spec;
	const int started = frame->expansion.tuple;

	results->size = aj_condition_index_expand(
		frame->cond_index, &frame->expansion, frame->batch.size,
		eddy->expansion_size, !aj_role_is_plain(input->role), results->tuples,
		results->rows);
	choice->probe->enumerated += results->size;
	if (aj_role_is_plain(input->role))
		observe_index(eddy, frame, input, frame->expansion.tuple - started,
					  results->size);
	else if (aj_role_keeps_all(input->role))
		match_rows(eddy, frame, started, aj_index_spec_enforced(input, spec),
				   results);
	return aj_route_indexed_step(eddy, frame->route_state, frame->choice, spec);
}

/* Pushes a frame with the next matches, or pops this one if it has no more. */
void
aj_frame_expand(AjEddy *eddy, AjFrame *frame, AjEnumerator enumerate)
{
	const AjBatch *from = &frame->batch;
	const int started = frame->expansion.tuple;
	AjCandidates results = {.tuples = eddy->tuples};
	const AjStep *step;
	AjFrame *child;
	AjSet others;
	int finished;

	if (started == from->size)
	{
		aj_frame_pop(eddy);
		return;
	}
	child = aj_frame_next(eddy);
	results.rows =
		aj_batch_add_input(&child->batch, aj_frame_choice(frame)->target);
	step = enumerate(eddy, frame, &child->batch, &results);
	others = aj_set_minus(step->carried, step->added);
	Assert(aj_set_within(others, from->live));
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
 * Begins the expansion that the frame has chosen, unless something takes its place.
 * "may_wait" says that the lists will still be there after other steps.
 */
void
aj_frame_begin_expansion(AjEddy *eddy, AjFrame *frame, bool may_wait)
{
	const AjChoice *choice = aj_frame_choice(frame);
	double matches;

	Assert(aj_set_has(frame->route_state->pending, choice->target));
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
	if (frame->cond_index == NULL)
		aj_frame_begin_step(frame, AJ_FRAME_EXPANDING);
	else if (!aj_fold_ranges(eddy, frame))
		aj_frame_begin_step(frame, AJ_FRAME_USING_INDEX);
}
