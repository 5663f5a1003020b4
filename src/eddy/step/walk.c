/*-------------------------------------------------------------------------
 *
 * walk.c
 *	  Look a batch's tuples up one by one, and pass their rows on as they come.
 *
 * A walk is both halves of a probe at once, and caches nothing.  Nested loops are
 * always walked.  So is a B-tree whose keys have many rows, if only the first few
 * may be wanted.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/drive/drive.h"
#include "eddy/input/input.h"
#include "eddy/route/frame.h"
#include "eddy/step/step.h"

/* Where one match is enough, a tuple's rows are tested after this many. */
#define AJ_FIRST_STRETCH 2

/* No more tuples than this are sent to a server whose speed is not known. */
#define AJ_UNTRIED_LOOKUPS 2

typedef struct AjWalk
{
	AjStep *step;
	AjProbeModel *model;
	AjLoop *loop; /* NULL for a B-tree */
	bool is_lazy; /* that loop is */
	AjWindow *window;
	AjWindow *loop_window;
	AjStem *stem; /* the rows that were last passed on */
	AjBatch rows;
	uint32 *askers; /* for each of the window's rows, its tuple */
} AjWalk;

static AjWalk *
create_walk(AjEddy *eddy, AjInput *input)
{
	AjWalk *walk = palloc0(sizeof(AjWalk));

	walk->stem = aj_stem_create(input->schema);
	walk->askers = palloc(sizeof(uint32) * eddy->batch_size);
	aj_batch_init(&walk->rows, eddy->plan->ninputs, eddy->batch_size, NULL);
	if (input->plan->nloops > 0)
	{
		walk->loop_window = aj_window_create(input->schema, false);
		walk->loop_window->is_filtered = true;
	}
	return walk;
}

/* The nominal cost of that many lookups, which have filled the window. */
static double
fetching_cost(const AjInput *input, int seeks)
{
	const AjWalk *walk = input->walk;

	if (walk->loop == NULL)
		return seeks * AJ_COST_DESCENT +
			   walk->window->nrows * aj_lookup_row_cost(walk->window);
	return seeks * (input->plan->is_remote ? walk->model->key_cost :
											 AJ_COST_DESCENT) +
		   walk->window->nrows * (AJ_COST_HEAP_FETCH + AJ_COST_CHILD_ROW);
}

/*
 * A walk cannot be left half way, and a server without an index reads its whole table
 * for each tuple.  So one lookup is timed first, and its rows are discarded.  False
 * if no tuple has a key.
 */
static bool
try_lookup(AjEddy *eddy, AjInput *input, const AjBatch *batch,
		   const AjKeys *keys)
{
	AjWalk *walk = input->walk;
	const AjClock since = eddy->policy.model.clock;
	int tuple = 0;

	while (aj_key_is_null(keys, tuple))
	{
		if (++tuple == batch->size)
			return false;
	}
	aj_window_reset(walk->window);
	aj_loop_seek(walk->loop, batch, tuple);
	aj_child_fetch(walk->loop->child, walk->window, eddy->batch_size);
	aj_eddy_lap(eddy, fetching_cost(input, 1));
	aj_rate_add(&walk->model->fetches, 1, 0, 0, AJ_FILTER_MEMORY);
	aj_model_observe_fetch(&eddy->policy.model, walk->model, 1, since);
	aj_count_lookups(input, 1);
	return true;
}

/* False if the policy is to choose again, now that it knows a lookup's cost. */
bool
aj_walk_begin(AjEddy *eddy, AjInput *input, AjStep *step, AjProbeModel *model,
			  const AjBatch *batch)
{
	AjWalk *walk = input->walk ? input->walk : create_walk(eddy, input);
	const AjKeys *keys;

	input->walk = walk;
	walk->step = step;
	walk->model = model;
	walk->is_lazy =
		model->loop != AJ_NONE && input->plan->loops[model->loop].is_lazy;
	if (model->loop != AJ_NONE)
	{
		walk->loop = &input->loops[model->loop];
		walk->window = walk->loop_window;
		if (!model->opened)
			input->model->lookup_cost += aj_eddy_lap(eddy, AJ_COST_INDEX_OPEN);
	}
	else
	{
		walk->loop = NULL;
		walk->window = aj_btree_begin(
			aj_lookup_cache(eddy, input, step, model)->btree, &input->retired);
	}
	model->opened = true;
	keys = aj_probe_keys(step->probe, batch);
	if (input->plan->is_remote && model->fetches.out == 0 &&
		batch->size > AJ_UNTRIED_LOOKUPS &&
		try_lookup(eddy, input, batch, keys))
		return false;
	input->model->arrivals += batch->size;
	input->probed = walk->stem;
	aj_retire_begin_fetch(input);
	return true;
}

static void
seek(AjWalk *walk, const AjBatch *batch, const AjKeys *keys, int tuple)
{
	AjCache *cache = walk->step->cache;

	if (walk->loop)
		aj_loop_seek(walk->loop, batch, tuple);
	else
		aj_btree_seek(cache->btree,
					  aj_cache_keys(cache, walk->step->probe, keys), tuple);
}

/*
 * Fills the window, keeping room for a row of nulls for each tuple that has no
 * other.  The expansion's "match" counts the rows of the tuple that it is at.
 * Returns the number of tuples that were looked up.
 */
static int
fetch_rows(AjWalk *walk, AjFrame *frame, const AjKeys *keys, int room,
		   bool one_match)
{
	AjExpansion *at = &frame->expansion;
	AjWindow *window = walk->window;
	int seeks = 0;

	aj_window_reset(window);
	while (at->tuple < frame->batch.size && !aj_window_is_full(window, room))
	{
		const int before = window->nrows;
		const int64 stretch = walk->is_lazy ? 1 : AJ_FIRST_STRETCH + at->match;
		int limit = one_match ? (int) Min(room, before + stretch) : room;
		bool ended = aj_key_is_null(keys, at->tuple);

		if (!ended && at->match == 0)
		{
			seek(walk, &frame->batch, keys, at->tuple);
			seeks++;
		}
		if (!ended)
			ended = walk->loop ?
						aj_child_fetch(walk->loop->child, window, limit) :
						aj_btree_fetch(walk->step->cache->btree, limit);
		for (int row = before; row < window->nrows; row++)
			walk->askers[row] = at->tuple;
		if (!ended)
		{
			at->match =
				Min(at->match + window->nrows - before, AJ_MAX_BATCH_SIZE);
			break;
		}
		room -= window->nrows == before;
		*at = (AjExpansion){at->tuple + 1, 0};
	}
	return seeks;
}

/* The index may know only some of the keys, or answer for more than was asked. */
static void
check_keys(AjEddy *eddy, AjInput *input, AjWalk *walk, const AjKeys *keys)
{
	AjBatch *batch = &walk->rows;
	const uint32 *rows = batch->ids[input->number];
	AjKeys own =
		aj_schema_keys(input->schema, walk->model->keys, &walk->window->rows,
					   rows, batch->size, keys->scratch);
	int nkept = 0;

	for (int i = 0; i < batch->size; i++)
	{
		eddy->positions[nkept] = i;
		nkept += aj_keys_equal(keys, (int) walk->askers[rows[i]], &own, i);
	}
	aj_batch_keep(batch, eddy->positions, nkept);
	pfree(own.parts);
}

/* Moves the window's rows that belong to the input, and have the keys, to the SteM. */
static void
take_candidates(AjEddy *eddy, AjInput *input, AjWalk *walk, const AjKeys *keys,
				AjCandidates *candidates)
{
	AjBatch *batch = &walk->rows;

	aj_window_publish(walk->window, batch);
	input->counts.fetched += batch->size;
	input->counts.lookup_passed +=
		walk->loop ? batch->size :
					 aj_sieve_run(eddy, input->lookup_sieve, batch, false);
	if (batch->size > 0)
		check_keys(eddy, input, walk, keys);
	aj_drop_retired(eddy, input, batch, walk->askers);

	aj_stem_clear(walk->stem);
	eddy->rows[input->number] = &walk->stem->store.rows;
	if (batch->size > 0)
		aj_store_append(&walk->stem->store, &walk->window->rows,
						batch->ids[input->number], batch->size);
	candidates->size = batch->size;
	aj_gather_ids(candidates->tuples, walk->askers, batch->ids[input->number],
				  batch->size);
	aj_fill_sequence(candidates->rows, 0, batch->size);
}

static void
settle(AjInput *input, AjFrame *frame, int started, AjCandidates *results)
{
	AjWalk *walk = input->walk;
	AjSet enforced = walk->loop ?
						 input->plan->loops[walk->model->loop].enforced :
						 AJ_EMPTY_SET;

	aj_match_test(input->matcher, &frame->batch, results, enforced);
	aj_match_settle(input->matcher, results, started, frame->expansion.tuple,
					&frame->has_match, aj_store_null_row(&walk->stem->store));
	if (frame->has_match && input->plan->role != AJ_ROLE_LEFT)
	{
		frame->expansion = (AjExpansion){frame->expansion.tuple + 1, 0};
		frame->has_match = false;
	}
}

/* Finds the frame's next results, and returns the step that they have taken. */
const AjStep *
aj_walk_next(AjEddy *eddy, AjInput *input, AjFrame *frame,
			 AjCandidates *results)
{
	AjWalk *walk = input->walk;
	AjModel *model = &eddy->policy.model;
	const AjKeys *keys = aj_probe_same_keys(walk->step->probe, &frame->batch);
	const int started = frame->expansion.tuple;
	const AjClock since = model->clock;
	int seeks =
		fetch_rows(walk, frame, keys, eddy->expansion_size,
				   aj_input_needs_one_match(input->plan, walk->model->keys));

	aj_eddy_lap(eddy, fetching_cost(input, seeks));
	take_candidates(eddy, input, walk, keys, results);
	if (input->matcher)
		settle(input, frame, started, results);
	aj_eddy_lap(eddy, results->size * aj_store_row_cost(input->plan));

	aj_model_observe_walk(model, walk->model, frame->expansion.tuple - started,
						  results->size, since);
	aj_count_lookups(input, seeks);
	return aj_route_walk(eddy, walk->step, walk->model);
}
