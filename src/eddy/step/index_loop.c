/*-------------------------------------------------------------------------
 *
 * index_loop.c
 *	  Look a batch's tuples up one by one, and pass their rows on as they come.
 *
 * An index loop is both halves of a probe at once, and caches nothing.  A parameterised
 * scan is always read this way.  So is a B-tree whose keys have many rows, if only the
 * first few may be wanted.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/remaining.h"
#include "eddy/core/retired_values.h"
#include "eddy/input/input.h"
#include "eddy/step/step.h"

/*
 * Where one match is enough, a tuple's rows from a B-tree are first tested after this many.
 * A parameterised scan has tested them itself, and may have far to go for a second.
 */
#define AJ_FIRST_STRETCH 2

/* No more tuples than this are sent to a remote server whose speed is not known. */
#define AJ_UNTRIED_LOOKUPS 2

/*
 * The state of an input's index loop.  Only this file writes it.  It is created on first
 * use and lives as long as the eddy, and aj_index_loop_begin() sets it up for each batch.
 */
typedef struct AjIndexLoop
{
	AjStep *step;
	AjProbeModel *model;

	/* The rows come from this parameterised scan, or from a B-tree if it is NULL. */
	AjParamScan *param_scan;

	/* A row beyond a tuple's first match may be costly or fail, so rows come singly. */
	bool is_lazy;

	/* Rows are fetched into "chunk", which is the B-tree's or else "param_scan_chunk". */
	AjScanChunk *chunk;
	AjScanChunk *param_scan_chunk;

	/* This holds the rows that were last passed on, for the tuples in flight. */
	AjStem *stem;

	/* The chunk's rows are filtered as this batch. */
	AjBatch rows;

	/* For each of the chunk's rows, this is the tuple that asked for it. */
	uint32 *askers;
} AjIndexLoop;

static AjIndexLoop *
create_index_loop(AjEddy *eddy, AjInput *input)
{
	AjIndexLoop *index_loop = palloc0(sizeof(AjIndexLoop));

	index_loop->stem = aj_stem_create(input->schema);
	index_loop->askers = palloc(sizeof(uint32) * eddy->batch_size);
	aj_batch_init(&index_loop->rows, eddy->plan->ninputs, eddy->batch_size,
				  NULL);
	if (input->plan->nparam_scans > 0)
	{
		index_loop->param_scan_chunk = aj_chunk_create(input->schema, false);
		index_loop->param_scan_chunk->is_filtered = true;
	}
	return index_loop;
}

/* Returns the nominal cost of the "seeks" lookups that have filled the chunk. */
static double
fetching_cost(const AjInput *input, int seeks)
{
	const AjIndexLoop *index_loop = input->index_loop;
	const AjScanChunk *chunk = index_loop->chunk;

	if (index_loop->param_scan == NULL)
		return aj_lookup_cost(input, chunk, seeks);
	return aj_child_cost(chunk,
						 seeks * (index_loop->param_scan->plan->is_opaque ?
									  index_loop->model->key_cost :
									  AJ_COST_DESCENT) +
							 chunk->nrows *
								 (AJ_COST_HEAP_FETCH + input->model->miss_cost),
						 index_loop->model->fetches.out == 0);
}

/*
 * Times one lookup in a remote input, and discards its rows.  An index loop cannot be
 * left half way, and a server without an index reads its whole table for each tuple, so
 * the cost must be known first.  Returns false if no tuple has a key.
 */
static bool
try_lookup(AjEddy *eddy, AjInput *input, const AjBatch *batch,
		   const AjKeys *keys)
{
	AjIndexLoop *index_loop = input->index_loop;
	const AjClock since = eddy->policy.model.clock;
	int tuple = 0;

	while (aj_key_is_null(keys, tuple))
	{
		if (++tuple == batch->size)
			return false;
	}
	aj_chunk_reset(index_loop->chunk);
	aj_param_scan_seek(index_loop->param_scan, batch, tuple);
	aj_child_fetch(index_loop->param_scan->child, index_loop->chunk,
				   eddy->batch_size);
	aj_eddy_lap(eddy, fetching_cost(input, 1));
	aj_rate_add(&index_loop->model->fetches, 1, 0, 0, AJ_FILTER_MEMORY);
	aj_model_observe_fetch(&eddy->policy.model, index_loop->model, 1, since);
	aj_count_lookups(input, 1);
	return true;
}

/*
 * Sets the input's index loop up for a batch.  Returns false if it has only timed a
 * lookup, so that the policy can choose again now that it knows the cost.
 */
bool
aj_index_loop_begin(AjEddy *eddy, AjInput *input, AjStep *step,
					AjProbeModel *model, const AjBatch *batch)
{
	AjIndexLoop *index_loop =
		input->index_loop ? input->index_loop : create_index_loop(eddy, input);
	const AjKeys *keys;

	Assert(aj_input_can_look_up(eddy, input));
	Assert(aj_input_allows_index_loop(input->plan, model->keys));
	input->index_loop = index_loop;
	index_loop->step = step;
	index_loop->model = model;
	index_loop->is_lazy = model->param_scan != AJ_NONE &&
						  input->plan->param_scans[model->param_scan].is_lazy;
	if (model->param_scan != AJ_NONE)
	{
		index_loop->param_scan = &input->param_scans[model->param_scan];
		index_loop->chunk = index_loop->param_scan_chunk;
		if (!model->opened)
			input->model->lookup_cost += aj_eddy_lap(eddy, AJ_COST_INDEX_OPEN);
	}
	else
	{
		index_loop->param_scan = NULL;
		index_loop->chunk =
			aj_btree_begin(aj_lookup_cache(eddy, input, step, model)->btree,
						   &input->remaining->retired);
	}
	model->opened = true;
	keys = aj_probe_keys(step->probe, batch);
	if (input->plan->is_remote && model->fetches.out == 0 &&
		batch->size > AJ_UNTRIED_LOOKUPS &&
		try_lookup(eddy, input, batch, keys))
		return false;
	input->model->arrivals += batch->size;
	input->probed = index_loop->stem;
	aj_retired_values_begin_fetch(input->remaining->values);
	return true;
}

static void
seek(AjIndexLoop *index_loop, const AjBatch *batch, const AjKeys *keys,
	 int tuple)
{
	AjCache *cache = index_loop->step->cache;

	if (index_loop->param_scan)
		aj_param_scan_seek(index_loop->param_scan, batch, tuple);
	else
		aj_btree_seek(cache->btree,
					  aj_cache_keys(cache, index_loop->step->probe, keys),
					  tuple);
}

/*
 * Fills the chunk, keeping room for a row of nulls for each tuple that has no other.  The
 * expansion's "match" counts the rows of the tuple that it is at.  Returns the number of
 * tuples that were looked up.
 */
static int
fetch_rows(AjIndexLoop *index_loop, AjFrame *frame, const AjKeys *keys,
		   int room, bool one_match)
{
	AjExpansion *at = &frame->expansion;
	AjScanChunk *chunk = index_loop->chunk;
	int seeks = 0;

	aj_chunk_reset(chunk);
	while (at->tuple < frame->batch.size && !aj_chunk_is_full(chunk, room))
	{
		const int before = chunk->nrows;
		const int64 stretch =
			index_loop->is_lazy ?
				1 :
				(index_loop->param_scan ? 1 : AJ_FIRST_STRETCH) + at->match;
		int limit = one_match ? (int) Min(room, before + stretch) : room;
		bool ended = aj_key_is_null(keys, at->tuple);

		if (!ended && at->match == 0)
		{
			seek(index_loop, &frame->batch, keys, at->tuple);
			seeks++;
		}
		if (!ended)
			ended = index_loop->param_scan ?
						aj_child_fetch(index_loop->param_scan->child, chunk,
									   limit) :
						aj_btree_fetch(index_loop->step->cache->btree, limit);
		for (int row = before; row < chunk->nrows; row++)
			index_loop->askers[row] = at->tuple;
		if (!ended)
		{
			at->match =
				Min(at->match + chunk->nrows - before, AJ_MAX_BATCH_SIZE);
			break;
		}
		room -= chunk->nrows == before;
		*at = (AjExpansion){at->tuple + 1, 0};
	}
	return seeks;
}

/*
 * Drops the fetched rows whose keys differ from their tuple's.  The index may know only
 * some of the keys, or answer for more than was asked.
 */
static void
check_keys(AjEddy *eddy, AjInput *input, AjIndexLoop *index_loop,
		   const AjKeys *keys)
{
	AjBatch *batch = &index_loop->rows;
	const uint32 *rows = batch->ids[input->number];
	AjKeys own = aj_schema_keys(input->schema, index_loop->model->keys,
								&index_loop->chunk->rows, rows, batch->size,
								keys->scratch);
	int nkept = 0;

	for (int i = 0; i < batch->size; i++)
	{
		eddy->positions[nkept] = i;
		nkept +=
			aj_keys_equal(keys, (int) index_loop->askers[rows[i]], &own, i);
	}
	aj_batch_keep(batch, eddy->positions, nkept);
	pfree(own.parts);
}

/*
 * Moves the chunk's rows that belong to the input, and have their tuple's keys, to the
 * loop's SteM.  "candidates" gets each such row with its tuple.
 */
static void
take_candidates(AjEddy *eddy, AjInput *input, AjIndexLoop *index_loop,
				const AjKeys *keys, AjCandidates *candidates)
{
	AjBatch *batch = &index_loop->rows;

	aj_chunk_publish(index_loop->chunk, batch);
	input->counts.fetched += batch->size;
	input->counts.lookup_passed +=
		index_loop->param_scan ?
			batch->size :
			aj_filter_set_run(eddy, input->lookup_filters, batch, false);
	if (batch->size > 0)
		check_keys(eddy, input, index_loop, keys);
	aj_retired_values_drop(input->remaining->values, eddy, input, batch,
						   index_loop->askers);

	aj_stem_clear(index_loop->stem);
	eddy->rows[input->number] = &index_loop->stem->store.rows;
	if (batch->size > 0)
		aj_store_append(&index_loop->stem->store, &index_loop->chunk->rows,
						batch->ids[input->number], batch->size);
	candidates->size = batch->size;
	aj_gather_ids(candidates->tuples, index_loop->askers,
				  batch->ids[input->number], batch->size);
	aj_fill_sequence(candidates->rows, 0, batch->size);
}

/*
 * Turns the candidates into what the input's role returns, and skips a tuple's further
 * rows if its first match is enough.
 */
static void
settle(AjInput *input, AjFrame *frame, int started, AjCandidates *results)
{
	AjIndexLoop *index_loop = input->index_loop;
	AjSet enforced =
		index_loop->param_scan ?
			input->plan->param_scans[index_loop->model->param_scan].enforced :
			AJ_EMPTY_SET;

	aj_match_test(input->matcher, &frame->batch, results, enforced);
	aj_match_settle(input->matcher, results, started, frame->expansion.tuple,
					&frame->has_match,
					aj_store_null_row(&index_loop->stem->store));
	if (frame->has_match && !aj_role_keeps_all(input->plan->role))
	{
		frame->expansion = (AjExpansion){frame->expansion.tuple + 1, 0};
		frame->has_match = false;
	}
}

/* This AjEnumerator fetches the next rows of the index loop. */
const AjStep *
aj_index_loop_next(AjEddy *eddy, AjFrame *frame, AjBatch *batch,
				   AjCandidates *results)
{
	AjInput *input = &eddy->inputs[aj_frame_choice(frame)->target];
	AjIndexLoop *index_loop = input->index_loop;
	AjModel *model = &eddy->policy.model;
	const AjKeys *keys =
		aj_probe_same_keys(index_loop->step->probe, &frame->batch);
	const int started = frame->expansion.tuple;
	const AjClock since = model->clock;
	int seeks = fetch_rows(
		index_loop, frame, keys, eddy->expansion_size,
		aj_input_needs_one_match(input->plan, index_loop->model->keys));

	aj_eddy_lap(eddy, fetching_cost(input, seeks));
	take_candidates(eddy, input, index_loop, keys, results);
	if (input->matcher)
		settle(input, frame, started, results);
	aj_eddy_lap(eddy, results->size * aj_store_row_cost(input->plan));

	aj_model_observe_index_loop(model, index_loop->model,
								frame->expansion.tuple - started, results->size,
								since);
	aj_count_lookups(input, seeks);
	return aj_route_index_loop(eddy, index_loop->step, index_loop->model);
}
