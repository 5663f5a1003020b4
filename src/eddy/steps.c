/*-------------------------------------------------------------------------
 *
 * steps.c
 *	  Take a batch one join step further.
 *
 * Batches in flight form a stack of frames.  A lookup or a test shrinks the top
 * batch in place.  An expansion fills a new frame with the next matches, and
 * goes on when that frame is done.  So fan-out takes no memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/eddy.h"

/* The frame above the top one, for the caller to fill and push. */
AjFrame *
aj_frame_next(AjEddy *eddy)
{
	AjFrame **frame = &eddy->frames[eddy->depth];

	if (*frame == NULL)
	{
		*frame = palloc0(sizeof(AjFrame));
		aj_batch_init(&(*frame)->batch, eddy->plan->ninputs, eddy->batch_size,
					  eddy->rows);
	}
	(*frame)->choice = AJ_NONE;
	(*frame)->outdated = AJ_EMPTY_SET;
	return *frame;
}

void
aj_frame_pop(AjEddy *eddy)
{
	AjFrame *frame = eddy->frames[--eddy->depth];

	aj_trail_end(frame->trail, frame->weight);
}

/* The frame's tuples now have rows of more inputs, reached through this one. */
static void
arrive(AjEddy *eddy, AjFrame *frame, const AjStep *step, int input)
{
	/*
	 * The first frame keeps the driver, to decode its rows and to retire them.
	 */
	frame->batch.live =
		frame == eddy->frames[0] ?
			aj_set_with(step->carried, aj_eddy_driver(eddy)->number) :
			step->carried;
	frame->stop = step->next;
	if (frame->trail)
	{
		frame->trail = aj_trail_extend(frame->trail, input);
		aj_set_foreach(other, step->added) frame->trail =
			other == input ? frame->trail :
							 aj_trail_extend(frame->trail, other);
	}
	if (step->next->fork.nchoices > 0)
		eddy->history.intermediates += frame->batch.size;
	if (step->conditions)
		aj_sieve_run(eddy, step->conditions, &frame->batch, false);
}

/*
 * The input's SteM, complete unless it is a stream's; or NULL after building
 * one more slice of it.
 */
static AjStem *
hash_input(AjEddy *eddy, AjInput *input)
{
	if (input->keys_fetched > 0)
	{
		aj_history_switch(&eddy->history,
						  (AjSwitch){AJ_SWITCH_TO_HASH, input->number,
									 input->number, input->keys_fetched});
		input->keys_fetched = 0;
		aj_lookup_forget(input);
	}
	if (input->scan->exhausted ||
		aj_set_has(eddy->policy.model.streams, input->number))
		return input->stem;
	aj_input_build(eddy, input);
	return NULL;
}

/*
 * Makes the input ready for this batch's keys, which it returns; or NULL if not
 * yet.
 */
static const AjKeys *
prepare_lookup(AjEddy *eddy, AjFrame *frame, const AjChoice *choice,
			   AjStep *step)
{
	AjInput *input = &eddy->inputs[choice->target];
	bool hashed =
		aj_policy_prefers_hash(&eddy->policy, choice->probe, frame->batch.size);
	const AjKeys *keys = NULL;
	bool complete;

	/* An input has one set of match lists in use at a time. */
	for (int depth = 0; depth < eddy->depth - 1; depth++)
		aj_set_add(&eddy->frames[depth]->outdated, input->number);

	if (!hashed)
		keys = aj_probe_keys(step->probe, &frame->batch);
	input->probed = hashed ?
						hash_input(eddy, input) :
						aj_lookup_fetch(eddy, input, step, choice->probe, keys);
	if (input->probed == NULL)
		return NULL;

	eddy->rows[input->number] = &input->probed->store.rows;
	complete = hashed && input->scan->exhausted;
	input->index = aj_stem_index(input->probed, choice->probe->keys, complete,
								 eddy->prober.scratch);
	if (complete && !choice->probe->hashed)
	{
		choice->probe->hashed = true;
		choice->probe->distinct = input->index->lists == NULL;
		aj_budget_measure(&eddy->budget);
		eddy->drive.preparation +=
			aj_eddy_lap(eddy, input->index->nentries * AJ_INSERT_PROBES *
								  aj_probe_row_cost(choice->probe));
	}
	return keys ? keys : aj_probe_keys(step->probe, &frame->batch);
}

/*
 * A stored row whose own keys have no match, and never will, is in no result.
 */
static void
kill_unmatched(AjInput *owner, const AjBatch *batch, const uint32 *groups)
{
	const uint32 *rows = batch->ids[owner->number];
	uint32 before = owner->probed->ndead;

	for (int i = 0; i < batch->size; i++)
	{
		if (groups[i] == AJ_NO_GROUP)
			aj_stem_kill(owner->probed, rows[i]);
	}
	owner->counts.dead += owner->probed->ndead - before;
}

static void
look_up(AjEddy *eddy, AjFrame *frame, const AjChoice *choice, AjStep *step)
{
	AjInput *input = &eddy->inputs[choice->target];
	AjBatch *batch = &frame->batch;
	const AjKeys *keys = prepare_lookup(eddy, frame, choice, step);
	const int owner = step->probe->owner;
	const int given = batch->size;
	uint32 *groups;
	double matches;
	int nkept;

	if (keys == NULL)
		return;
	groups = aj_batch_add_input(batch, input->number);
	nkept = aj_hash_index_lookup(input->index, aj_stem_dead_rows(input->probed),
								 keys, groups, eddy->positions, &matches);
	if (nkept < given && owner != AJ_NONE &&
		owner != aj_eddy_driver(eddy)->number &&
		!aj_set_has(aj_streams_open(eddy), input->number))
		kill_unmatched(&eddy->inputs[owner], batch, groups);
	aj_batch_keep(batch, eddy->positions, nkept);

	aj_fork_observe(
		&frame->stop->fork, frame->choice, given, matches,
		aj_eddy_lap(eddy, given * aj_probe_row_cost(choice->probe)));
	aj_model_observe_probe(&eddy->policy.model, choice->probe, given, matches);
	frame->stop = step->next;
	frame->choice = AJ_NONE;

	/* Where no two rows share a key, the groups are the rows already. */
	if (input->index->lists == NULL)
		arrive(eddy, frame,
			   aj_route_step(eddy, frame->stop,
							 aj_route_expansion_of(frame->stop, input->number)),
			   input->number);
}

/*
 * Pushes the matches of that many of the frame's tuples, of those that were
 * left.
 */
static void
push_matches(AjEddy *eddy, AjFrame *frame, AjFrame *child, const AjStep *step,
			 int finished, int left)
{
	eddy->expansion_size = Min(2 * eddy->expansion_size, eddy->batch_size);
	child->trail = frame->trail;
	child->weight = frame->weight * finished / left;
	frame->weight -= child->weight;
	eddy->depth++;
	arrive(eddy, child, step, frame->stop->fork.choices[frame->choice].target);
	if (aj_set_overlap(frame->outdated, child->stop->pending))
		child->stop = aj_route_without(eddy, child->stop, frame->outdated);
}

static void
expand(AjEddy *eddy, AjFrame *frame, const AjInput *input, const AjStep *step)
{
	const AjBatch *from = &frame->batch;
	const int started = frame->expansion.tuple;
	AjSet others = aj_set_minus(step->carried, step->added);
	AjFrame *child;
	int finished;
	int n;

	if (started == from->size)
	{
		aj_frame_pop(eddy);
		return;
	}
	child = aj_frame_next(eddy);
	n = aj_hash_index_expand(input->index, aj_stem_dead_rows(input->probed),
							 &frame->expansion, from->ids[input->number],
							 from->size, eddy->expansion_size, eddy->positions,
							 aj_batch_add_input(&child->batch, input->number));
	aj_set_foreach(other, others)
		aj_gather_ids(aj_batch_add_input(&child->batch, other),
					  from->ids[other], eddy->positions, n);
	child->batch.size = n;

	finished = frame->expansion.tuple - started;
	aj_fork_observe(&frame->stop->fork, frame->choice, finished, n,
					aj_eddy_lap(eddy, n * AJ_COST_MATCH));
	push_matches(eddy, frame, child, step, finished, from->size - started);
}

static void
begin_crossing(AjEddy *eddy, AjFrame *frame, const AjChoice *choice,
			   const AjStep *step)
{
	if (step->end != AJ_NONE)
		aj_stairs_store(eddy, step->end, &frame->batch, frame->stop->fork.done,
						aj_eddy_driver(eddy)->number);
	aj_crossing_begin(eddy, &frame->crossing, step->stair, frame->stop,
					  eddy->on_tree ? choice->probe : NULL);
	frame->matches = 0;
	frame->cost =
		aj_eddy_lap(eddy, frame->batch.size * aj_probe_row_cost(choice->probe));
}

static void
cross(AjEddy *eddy, AjFrame *frame)
{
	const AjShelfCursor *cursor = &frame->crossing.cursor;
	const int started = aj_cursor_is_done(cursor) ? 0 : cursor->expansion.tuple;
	AjFrame *child = aj_frame_next(eddy);
	const AjStep *step = aj_crossing_next(eddy, &frame->crossing, &frame->batch,
										  eddy->expansion_size, &child->batch);

	if (step == NULL)
	{
		aj_fork_observe(&frame->stop->fork, frame->choice, frame->batch.size,
						frame->matches, frame->cost + aj_eddy_lap(eddy, 0));
		aj_frame_pop(eddy);
		return;
	}
	frame->matches += child->batch.size;
	frame->cost += aj_eddy_lap(eddy, child->batch.size * AJ_COST_MATCH);
	push_matches(eddy, frame, child, step, cursor->expansion.tuple - started,
				 cursor->nmatched - started);
}

/* Takes, or goes on with, the next step of a batch that has inputs to join. */
void
aj_frame_step(AjEddy *eddy, AjFrame *frame)
{
	bool fresh = frame->choice == AJ_NONE;
	const AjChoice *choice;
	AjStep *step;

	if (fresh)
		frame->choice = aj_policy_choose(&eddy->policy, &frame->stop->fork,
										 frame->batch.size);
	choice = &frame->stop->fork.choices[frame->choice];
	step = aj_route_step(eddy, frame->stop, frame->choice);

	if (choice->kind == AJ_CHOICE_LOOKUP)
		look_up(eddy, frame, choice, step);
	else if (choice->kind == AJ_CHOICE_EXPAND)
	{
		if (fresh)
			frame->expansion = (AjExpansion){0, 0};
		expand(eddy, frame, &eddy->inputs[choice->target], step);
	}
	else
	{
		if (fresh)
			begin_crossing(eddy, frame, choice, step);
		cross(eddy, frame);
	}
}
