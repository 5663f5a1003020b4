/*-------------------------------------------------------------------------
 *
 * lookup.c
 *	  Serve probes from a B-tree, through a cache.
 *
 * A cache is a SteM that holds all the rows of each key that has been fetched.
 * The B-tree may know only some of a probe's keys; the SteM's own hash index
 * applies them all.
 *
 * Looking an input up outdates whatever tuples in flight knew of it, so at that
 * moment its caches can be dropped.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "eddy/core/retired_values.h"
#include "eddy/core/verdicts.h"
#include "eddy/input/input.h"
#include "source/server/leaves.h"

/* After this many keys, a fetch asks whether hashing would be better. */
#define AJ_KEYS_PER_FLUSH 64

/* A slice of lookups may always cost this much, in nanoseconds, before the next review. */
#define AJ_LEAST_SLICE 2000000.0

/*
 * Where one match is enough, a key with this many rows calls for an index loop.  Other
 * probes have AJ_LONG_KEY_ROWS for that.
 */
#define AJ_LONG_KEY_ROWS_FOR_ONE 16

/*
 * A cache may start a batch with one part of its input's share of the budget, and grow
 * by another.  The third is for its indexes, which are made afterwards.
 */
#define AJ_CACHE_PARTS 3

/* One batch of keys on its way through the B-tree. */
typedef struct AjFetch
{
	AjEddy *eddy;
	AjInput *input;
	AjCache *cache;
	AjProbeModel *model;
	AjScanChunk *chunk;

	/* This many keys have been looked up since the last flush. */
	int keys;

	/* This row of the chunk was the last to pass the filters in that flush, or it is -1. */
	int last_passed;

	/* One row that passes the filters is enough for a key. */
	bool first_only;

	/* The fetch gives up at this many rows of one key. */
	int most_rows;
} AjFetch;

static void
clear_cache(AjCache *cache)
{
	cache->is_unfinished = false;
	aj_stem_clear(cache->stem);
	aj_key_table_init(&cache->fetched, cache->stem->context, true);
	aj_key_table_init(&cache->seen, cache->stem->context, true);
}

/* Empties the input's caches. */
void
aj_lookup_forget(AjInput *input)
{
	ListCell *cell;

	foreach(cell, input->caches)
		clear_cache(lfirst(cell));
}

/* Brings the dead rows in the input's caches back, for a new scan. */
void
aj_lookup_revive(AjInput *input)
{
	ListCell *cell;

	foreach(cell, input->caches)
		aj_stem_revive(((AjCache *) lfirst(cell))->stem);
}

void
aj_lookup_close(AjInput *input)
{
	ListCell *cell;

	foreach(cell, input->caches)
		aj_btree_close(((AjCache *) lfirst(cell))->btree);
	for (int i = 0; input->indexes && i < input->plan->nlookups; i++)
		index_close(input->indexes[i], NoLock);
}

static AjCache *
find_cache(AjEddy *eddy, AjInput *input, const AjProbe *probe, int number)
{
	const AjPlanLookup *lookup = &input->plan->lookups[number];
	AjSet keys = aj_set_intersect(probe->key_set, lookup->keys);
	Oid *types = palloc(sizeof(Oid) * probe->keys.nparts);
	int nparts = 0;
	int part = 0;
	AjCache *cache;
	ListCell *cell;

	aj_set_foreach(key, probe->key_set)
	{
		if (aj_set_has(keys, key))
			types[nparts++] = probe->types[part];
		part++;
	}
	foreach(cell, input->caches)
	{
		cache = lfirst(cell);
		if (cache->lookup == number && aj_set_equal(cache->keys, keys) &&
			memcmp(cache->types, types, sizeof(Oid) * nparts) == 0)
		{
			pfree(types);
			return cache;
		}
	}

	cache = palloc(sizeof(AjCache));
	*cache = (AjCache){
		.lookup = number,
		.keys = keys,
		.types = types,
		.btree = aj_btree_open(input->schema, lookup, input->indexes[number],
							   input->lookup_values[number], keys, types,
							   eddy->estate),
		.stem = aj_stem_create(input->schema),
		.probing = {.nparts = nparts,
					.parts = palloc(sizeof(AjKeyPart) * nparts),
					.scratch = eddy->prober.scratch},
	};
	clear_cache(cache);
	input->caches = lappend(input->caches, cache);
	if (input->lookup_filters == NULL)
		input->lookup_filters = aj_filter_set_for_input(eddy, input, false);
	/* Opening the index says nothing about the pace of lookups. */
	input->model->lookup_cost += aj_eddy_lap(eddy, AJ_COST_INDEX_OPEN);
	return cache;
}

AjCache *
aj_lookup_cache(AjEddy *eddy, AjInput *input, AjStep *step,
				const AjProbeModel *model)
{
	if (step->cache == NULL)
		step->cache = find_cache(eddy, input, step->probe, model->lookup);
	return step->cache;
}

/* Returns the parts of a probe's keys that the cache's B-tree knows. */
const AjKeys *
aj_cache_keys(AjCache *cache, const AjProbe *probe, const AjKeys *keys)
{
	int nparts = 0;
	int part = 0;

	aj_set_foreach(key, probe->key_set)
	{
		if (aj_set_has(cache->keys, key))
		{
			cache->probing.parts[nparts] = keys->parts[part];
			cache->probing.parts[nparts++].equal =
				&probe->parts[part].column->equal;
		}
		part++;
	}
	cache->probing.size = keys->size;
	return &cache->probing;
}

/*
 * Returns the nominal cost of the lookups of so many keys that have filled the chunk.  Keys that
 * come in the order of the index and the table stay on their pages, and so are merged with those.
 */
double
aj_lookup_cost(const AjInput *input, const AjScanChunk *chunk, int keys)
{
	const double neighbours = Min(chunk->neighbours, keys);

	return (keys - neighbours) * AJ_COST_DESCENT +
		   neighbours * AJ_COST_NEIGHBOUR +
		   chunk->nrows *
			   (AJ_COST_INDEX_ENTRY + AJ_COST_HEAP_FETCH - AJ_COST_HEAP_TURN) +
		   (double) chunk->pages *
			   (AJ_COST_HEAP_TURN + input->model->miss_cost);
}

/* Moves the fetched rows that pass the filters to the cache. */
static void
flush(AjFetch *fetch)
{
	AjEddy *eddy = fetch->eddy;
	AjInput *input = fetch->input;
	AjBatch *batch = &eddy->reading;
	AjModel *model = &eddy->policy.model;
	AjClock started = model->clock;

	aj_chunk_publish(fetch->chunk, batch);
	input->counts.fetched += batch->size;
	aj_eddy_lap(eddy, aj_lookup_cost(input, fetch->chunk, fetch->keys));
	input->counts.lookup_passed +=
		aj_filter_set_run(eddy, input->lookup_filters, batch, true);

	fetch->last_passed =
		batch->size > 0 ? (int) batch->ids[input->number][batch->size - 1] : -1;
	aj_retired_values_drop(input->remaining->values, eddy, input, batch, NULL);
	aj_drop_duplicates(eddy, input, &fetch->cache->seen, batch);
	aj_stem_add(fetch->cache->stem, batch, eddy->positions);
	aj_chunk_reset(fetch->chunk);
	aj_eddy_lap(eddy, batch->size * aj_store_row_cost(input->plan));

	aj_model_observe_fetch(model, fetch->model, fetch->keys, started);
	aj_count_lookups(input, fetch->keys);
	fetch->keys = 0;
}

static double
cache_bytes(const AjCache *cache)
{
	return (double) MemoryContextMemAllocated(cache->stem->context, false);
}

/*
 * Flushes the chunk, and returns false if the fetch is to be given up.  One key can have
 * any number of rows, so that may happen in the middle of a key.
 */
static bool
flush_and_go_on(AjFetch *fetch)
{
	const AjPlanInput *plan = fetch->input->plan;

	flush(fetch);
	if (cache_bytes(fetch->cache) <= fetch->cache->most_bytes)
		return !aj_ask_hash(fetch->eddy, fetch->model, 0);
	if (aj_input_allows_index_loop(plan, fetch->model->keys))
		fetch->model->uses_index_loop = true;
	else
		aj_remaining_end_lookups(fetch->eddy, fetch->input);
	return false;
}

/* Fetches the rows of the key that the B-tree is at; false if it gives up. */
static bool
fetch_key(AjFetch *fetch)
{
	const int capacity = fetch->eddy->batch_size;
	const bool filtered = fetch->input->plan->filters != NIL;

	for (int64 taken = 0;;)
	{
		const int first = fetch->chunk->nrows;
		int64 wanted =
			fetch->first_only ? taken + 1 + filtered : fetch->most_rows - taken;

		if (aj_btree_fetch(fetch->cache->btree,
						   (int) Min(first + wanted, capacity)))
			return true;
		taken += fetch->chunk->nrows - first;
		if (fetch->first_only && !filtered && taken > 0)
			return true;
		if (taken >= fetch->most_rows)
		{
			flush(fetch);
			fetch->model->uses_index_loop = true;
			return false;
		}
		if (!flush_and_go_on(fetch))
			return false;
		if (fetch->first_only && fetch->last_passed >= first)
			return true;
	}
}

static bool
fetch_keys(AjFetch *fetch, int n)
{
	for (int i = 0; i < n; i++)
	{
		if (fetch->keys == AJ_KEYS_PER_FLUSH && !flush_and_go_on(fetch))
			return false;
		aj_btree_seek_next(fetch->cache->btree);
		fetch->keys++;
		if (!fetch_key(fetch))
			return false;
	}
	flush(fetch);
	return true;
}

/* Decides how many of a key's rows are worth fetching ahead. */
static void
limit_keys(AjFetch *fetch)
{
	const AjPlanInput *plan = fetch->input->plan;
	bool one_match = aj_input_needs_one_match(plan, fetch->model->keys);

	fetch->first_only = one_match && plan->match_conditions == NIL &&
						aj_set_equal(fetch->cache->keys, plan->keys);
	fetch->most_rows = PG_INT32_MAX;
	if (one_match && !fetch->first_only)
		fetch->most_rows = AJ_LONG_KEY_ROWS_FOR_ONE;
	else if (!one_match && !aj_role_is_distinct(plan->role) &&
			 aj_model_wants_first_rows(&fetch->eddy->policy.model))
		fetch->most_rows = AJ_LONG_KEY_ROWS;
}

/* Empties a cache that has outgrown its part of a share, or the memory that is left. */
static void
trim_cache(AjEddy *eddy, AjInput *input, AjCache *cache)
{
	double bytes = cache_bytes(cache);

	if (bytes > AJ_LEAST_ROOM && (bytes > eddy->budget.share / AJ_CACHE_PARTS ||
								  bytes > aj_budget_left(&eddy->budget)))
	{
		clear_cache(cache);
		aj_budget_measure(&eddy->budget);
		input->counts.cache_drops++;
	}
}

/*
 * Returns how many of the keys, from the first, are to be fetched before the policy has its
 * next turn.  What a key costs is a guess at first, so slices start small and double.
 */
static int
slice_of(AjFetch *fetch, const AjKeys *keys)
{
	AjEddy *eddy = fetch->eddy;
	const AjProbeModel *model = fetch->model;
	double allowed =
		Max(eddy->policy.next_review - aj_eddy_now(eddy), AJ_LEAST_SLICE) /
		aj_model_key_cost(&eddy->policy.model, model);
	int n = 0;

	if (!model->unique)
		allowed = Min(allowed, model->fetches.out);
	if (allowed >= keys->size || isinf(eddy->policy.next_review))
		return keys->size;
	aj_key_table_find(&fetch->cache->fetched, keys, eddy->missing);
	for (; n < keys->size && allowed >= 0; n++)
		allowed -= eddy->missing[n] == AJ_NO_GROUP && !aj_key_is_null(keys, n);
	return n;
}

static void
begin_batch(AjFetch *fetch, int tuples)
{
	const AjBudget *budget = &fetch->eddy->budget;

	trim_cache(fetch->eddy, fetch->input, fetch->cache);
	fetch->model->opened = true;
	fetch->input->model->arrivals += tuples;
	fetch->cache->served = 0;
	fetch->cache->most_bytes =
		cache_bytes(fetch->cache) +
		Max(budget->share / AJ_CACHE_PARTS, AJ_LEAST_ROOM);
}

/*
 * aj_lookup_fetch
 *		Return a SteM that has all of the input's rows for these keys.
 *
 * Returns NULL if it has fetched only a slice of them, and is to be called again.  It does
 * so too if the policy would now rather hash the input, or the probe has become an index loop.
 */
AjStem *
aj_lookup_fetch(AjEddy *eddy, AjInput *input, AjStep *step, AjProbeModel *model,
				const AjKeys *keys)
{
	AjCache *cache = aj_lookup_cache(eddy, input, step, model);
	AjFetch fetch = {
		.eddy = eddy, .input = input, .cache = cache, .model = model};
	int nmissing;

	Assert(aj_input_can_look_up(eddy, input) && model->lookup != AJ_NONE);
	if (!cache->is_unfinished)
		begin_batch(&fetch, keys->size);
	cache->probing.size =
		slice_of(&fetch, aj_cache_keys(cache, step->probe, keys));
	cache->is_unfinished = cache->probing.size < keys->size;

	/* Tuples that wait for a later slice must not seem to have been found in the cache. */
	aj_rate_add(&model->fetches, Max(cache->probing.size - cache->served, 0), 0,
				0, AJ_FILTER_MEMORY);
	cache->served = cache->probing.size;
	nmissing = aj_key_table_insert_new(&cache->fetched, &cache->probing,
									   eddy->missing);
	if (nmissing > 0)
	{
		bool finished;

		limit_keys(&fetch);
		aj_retired_values_begin_fetch(input->remaining->values);
		fetch.chunk = aj_btree_begin(cache->btree, &input->remaining->retired);
		aj_btree_expect(cache->btree, &cache->probing, eddy->missing, nmissing,
						fetch.first_only ||
							fetch.most_rows <= AJ_LEAVES_SAMPLE);
		finished = fetch_keys(&fetch, nmissing);
		aj_btree_finish(cache->btree);
		aj_budget_measure(&eddy->budget);
		if (!finished)
		{
			clear_cache(cache);
			return NULL;
		}
	}
	return cache->is_unfinished ? NULL : cache->stem;
}
