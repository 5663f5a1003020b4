/*-------------------------------------------------------------------------
 *
 * eddy.c
 *	  The routing loop.
 *
 * Batches in flight form a stack of frames.  A lookup or a test shrinks the top
 * batch in place.  An expansion fills a new frame with the next matches, and
 * goes on when that frame is done.  So fan-out takes no memory, and the loop can
 * return to its caller between any two steps.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "eddy/eddy.h"

/* Held-back output is released when it reaches either. */
#define AJ_MAX_HELD_ROWS 2048
#define AJ_MAX_HELD_BYTES ((Size) 256 * 1024)

static AjFrame *
next_frame(AjEddy *eddy)
{
	AjFrame **frame = &eddy->frames[eddy->depth];

	if (*frame == NULL)
	{
		*frame = palloc(sizeof(AjFrame));
		aj_batch_init(&(*frame)->batch, eddy->plan->ninputs, eddy->batch_size,
					  eddy->rows);
	}
	(*frame)->choice = AJ_NONE;
	(*frame)->outdated = AJ_EMPTY_SET;
	return *frame;
}

static void
pop_frame(AjEddy *eddy)
{
	AjFrame *frame = eddy->frames[--eddy->depth];

	aj_trail_end(frame->trail, frame->weight);
}

static void
begin_batch(AjEddy *eddy)
{
	AjFrame *frame = next_frame(eddy);

	aj_stops_trim(eddy);
	if (!aj_drive_begin(eddy, &frame->batch))
		eddy->phase = AJ_PHASE_DONE;
	else if (frame->batch.size > 0)
	{
		frame->stop = aj_route_start(eddy);
		frame->trail =
			aj_trail_step(eddy->history.routes, aj_eddy_driver(eddy)->number);
		frame->weight = frame->batch.size;
		eddy->depth++;
	}
}

/* The frame's tuples now have rows of one more input. */
static void
arrive(AjEddy *eddy, AjFrame *frame, const AjStep *step, int input)
{
	/* The first frame keeps the driver, to decode its rows and to retire them. */
	frame->batch.live =
		frame == eddy->frames[0] ?
			aj_set_with(step->carried, aj_eddy_driver(eddy)->number) :
			step->carried;
	frame->stop = step->next;
	frame->trail = aj_trail_step(frame->trail, input);
	if (step->conditions)
		aj_sieve_run(eddy, step->conditions, &frame->batch, false);
}

/* The input's complete SteM, or NULL after building one more slice of it. */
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
	if (input->scan->exhausted)
		return input->stem;
	aj_input_build(eddy, input);
	return NULL;
}

/* Makes the input ready for this batch's keys, which it returns; or NULL if not yet. */
static const AjKeys *
prepare_lookup(AjEddy *eddy, AjFrame *frame, const AjChoice *choice,
			   AjStep *step)
{
	AjInput *input = &eddy->inputs[choice->target];
	bool hashed =
		aj_policy_prefers_hash(&eddy->policy, choice->probe, frame->batch.size);
	const AjKeys *keys = NULL;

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
	input->index = aj_stem_index(input->probed, choice->probe->keys, hashed,
								 eddy->prober.scratch);
	if (hashed && !choice->probe->hashed)
	{
		choice->probe->hashed = true;
		aj_budget_measure(&eddy->budget);
		eddy->drive.preparation += aj_eddy_lap(
			eddy, input->index->nrows * aj_probe_row_cost(choice->probe));
	}
	return keys ? keys : aj_probe_keys(step->probe, &frame->batch);
}

/* A stored row whose own keys have no match is in no result. */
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
	nkept = aj_stem_lookup(input->probed, input->index, keys, groups,
						   eddy->positions, &matches);
	if (nkept < given && owner != AJ_NONE &&
		owner != aj_eddy_driver(eddy)->number)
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

static void
expand(AjEddy *eddy, AjFrame *frame, const AjChoice *choice, const AjStep *step)
{
	const AjBatch *from = &frame->batch;
	const int input = choice->target;
	const int started = frame->expansion.tuple;
	AjSet others = aj_set_minus(step->carried, aj_set_of(input));
	AjFrame *child;
	int finished;
	int n;

	if (started == from->size)
	{
		pop_frame(eddy);
		return;
	}
	child = next_frame(eddy);
	n = aj_stem_expand(&frame->expansion, from->ids[input], from->size,
					   eddy->expansion_size, eddy->positions,
					   aj_batch_add_input(&child->batch, input));
	aj_set_foreach(other, others)
		aj_gather_ids(aj_batch_add_input(&child->batch, other),
					  from->ids[other], eddy->positions, n);
	child->batch.size = n;
	eddy->expansion_size = Min(2 * eddy->expansion_size, eddy->batch_size);

	finished = frame->expansion.tuple - started;
	aj_fork_observe(&frame->stop->fork, frame->choice, finished, n,
					aj_eddy_lap(eddy, n * AJ_COST_MATCH));
	child->trail = frame->trail;
	child->weight = frame->weight * finished / (from->size - started);
	frame->weight -= child->weight;
	eddy->depth++;
	arrive(eddy, child, step, input);
	if (aj_set_overlap(frame->outdated, child->stop->pending))
		child->stop = aj_route_without(eddy, child->stop, frame->outdated);
}

/* Takes, or goes on with, the next step of a batch that has inputs to join. */
static void
route(AjEddy *eddy, AjFrame *frame)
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
	else
	{
		const AjInput *input = &eddy->inputs[choice->target];

		if (fresh)
			frame->expansion =
				(AjExpansion){.stem = input->probed, .index = input->index};
		expand(eddy, frame, choice, step);
	}
}

/* Adds a finished batch to the output; true if the output is to leave now. */
static bool
emit(AjEddy *eddy, AjFrame *frame)
{
	AjStore *output = &eddy->output;
	const AjBatch *batch = &frame->batch;
	bool hold = eddy->depth > 1 && aj_drive_holds_output(eddy);
	uint32 first = aj_store_grow(output, batch->size);

	for (int i = 0; i < eddy->output_layout.ncolumns; i++)
	{
		AjColumnRef ref = eddy->evaluator->refs[eddy->output_places[i]];

		aj_store_fill(output, i, first, aj_batch_column(batch, ref),
					  batch->ids[ref.input], batch->size, hold);
	}
	aj_eddy_lap(eddy, batch->size * eddy->output_layout.ncolumns);
	pop_frame(eddy);
	eddy->drive.released = !hold || output->nrows >= AJ_MAX_HELD_ROWS ||
						   output->block_bytes >= AJ_MAX_HELD_BYTES;
	return eddy->drive.released;
}

static void
review(AjEddy *eddy, bool may_switch)
{
	double started = aj_eddy_now(eddy);
	AjVerdict verdict = eddy->policy.methods->review(&eddy->policy, may_switch);
	bool switches = verdict.driver != aj_eddy_driver(eddy)->number;
	AjFrame *top = eddy->depth > 0 ? eddy->frames[eddy->depth - 1] : NULL;

	eddy->drive.preparation += aj_eddy_now(eddy) - started;
	if (top && (switches || verdict.restart))
		aj_drive_drop(eddy, &eddy->frames[0]->batch);
	else if (top && top->choice != AJ_NONE &&
			 top->stop->fork.choices[top->choice].kind == AJ_CHOICE_LOOKUP)
		top->choice = AJ_NONE; /* it was waiting for a build */
	if (switches)
		aj_drive_switch(eddy, verdict.driver);
}

/* Gives the policy its turn if that is due; true if it took one. */
static inline bool
adapt(AjEddy *eddy)
{
	AjPolicy *policy = &eddy->policy;
	double now = aj_eddy_now(eddy);

	if (now >= policy->next_full_review &&
		(!eddy->drive.active || aj_drive_can_drop(eddy)))
		review(eddy, true);
	else if (now >= policy->next_review)
		review(eddy, false);
	else if (now >= policy->next_scout)
	{
		int input = policy->methods->choose_scout(policy);

		if (input != AJ_NONE)
		{
			aj_input_build(eddy, &eddy->inputs[input]);
			aj_review_scouted(policy, aj_eddy_now(eddy) - now);
		}
	}
	else
		return false;
	return true;
}

static void
start(AjEddy *eddy)
{
	ListCell *cell;

	eddy->phase = AJ_PHASE_RUN;
	foreach(cell, eddy->gates)
	{
		NullableDatum open = aj_expr_constant(lfirst(cell));

		if (open.isnull || !DatumGetBool(open.value))
		{
			eddy->phase = AJ_PHASE_DONE;
			return;
		}
	}

	/* Some SteMs may have outlasted a rescan. */
	for (int key = 0; key < eddy->plan->nkeys; key++)
		eddy->filter_sources[key] = AJ_NONE;
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (eddy->inputs[i].scan->exhausted)
			aj_input_publish(eddy, &eddy->inputs[i]);
	}
}

static bool
run(AjEddy *eddy)
{
	if (eddy->phase == AJ_PHASE_START)
		start(eddy);
	while (eddy->phase == AJ_PHASE_RUN)
	{
		AjFrame *top = eddy->depth > 0 ? eddy->frames[eddy->depth - 1] : NULL;

		CHECK_FOR_INTERRUPTS();
		if (top == NULL && eddy->drive.active)
		{
			aj_drive_finish(eddy, &eddy->frames[0]->batch);
			if (eddy->output.nrows > 0)
				return true;
		}
		else if (top && top->batch.size == 0)
			pop_frame(eddy);
		else if (top && top->stop->fork.nchoices == 0)
		{
			if (emit(eddy, top))
				return true;
		}
		else if (adapt(eddy))
			continue;
		else if (top)
			route(eddy, top);
		else
			begin_batch(eddy);
	}
	return false;
}

/*
 * aj_eddy_run
 *		Replace the rows in eddy->output by the next ones; false at the end.
 *
 * The values in the output are good until the next call.
 */
bool
aj_eddy_run(AjEddy *eddy)
{
	MemoryContext caller = MemoryContextSwitchTo(eddy->budget.context);
	bool found;

	aj_store_clear(&eddy->output);
	aj_clock_resume(&eddy->policy.model.clock);
	found = run(eddy);
	MemoryContextSwitchTo(caller);
	return found;
}
