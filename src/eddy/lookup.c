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

#include "eddy/eddy.h"
#include "source/btree.h"

/* Keys fetched between two questions whether to go on. */
#define AJ_KEYS_PER_SLICE 64

typedef struct AjCache
{
	int lookup;
	AjSet keys;
	Oid *types; /* of the values that probe it */
	AjBtree *btree;
	AjStem *stem;
	AjKeyTable fetched;
	AjKeys probing; /* the parts of a probe that the B-tree knows */
} AjCache;

/* One batch of keys on its way through the B-tree. */
typedef struct AjFetch
{
	AjEddy *eddy;
	AjInput *input;
	AjCache *cache;
	AjProbeModel *model;
	AjWindow *window;
	int keys; /* since the last flush */
} AjFetch;

static void
clear_cache(AjCache *cache)
{
	aj_stem_clear(cache->stem);
	aj_key_table_init(&cache->fetched, cache->stem->context, true);
}

void
aj_lookup_forget(AjInput *input)
{
	ListCell *cell;

	foreach(cell, input->caches)
		clear_cache(lfirst(cell));
}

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
		.btree =
			aj_btree_open(input->schema, lookup, input->lookup_values[number],
						  keys, types, eddy->estate),
		.stem = aj_stem_create(input->schema),
		.probing = {.nparts = nparts,
					.parts = palloc(sizeof(AjKeyPart) * nparts),
					.scratch = eddy->prober.scratch},
	};
	clear_cache(cache);
	input->caches = lappend(input->caches, cache);
	if (input->lookup_sieve == NULL)
		input->lookup_sieve = aj_sieve_for_input(eddy, input, true);
	/* Opening the index says nothing about the pace of lookups. */
	input->model->lookup_cost += aj_eddy_lap(eddy, AJ_COST_INDEX_OPEN);
	return cache;
}

/*
 * Lists one position for each key that is not in the cache, and notes it there.
 */
static int
find_missing_keys(AjCache *cache, const AjProbe *probe, const AjKeys *keys,
				  uint32 *missing)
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
	return aj_key_table_insert_new(&cache->fetched, &cache->probing, missing);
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
	double row_cost =
		AJ_COST_INDEX_ENTRY +
		(fetch->window->deformer ? AJ_COST_HEAP_FETCH : AJ_COST_INDEX_ENTRY);
	double cost;

	aj_window_publish(fetch->window, batch);
	input->counts.fetched += batch->size;
	aj_eddy_lap(eddy, fetch->keys * AJ_COST_DESCENT + batch->size * row_cost);
	input->counts.lookup_passed +=
		aj_sieve_run(eddy, input->lookup_sieve, batch, true);

	aj_stem_add(fetch->cache->stem, batch, eddy->positions);
	aj_window_reset(fetch->window);
	aj_eddy_lap(eddy, batch->size * aj_store_row_cost(input->plan));

	cost = aj_pace_add(&model->fetching, &model->clock, started);
	aj_rate_add(&fetch->model->fetches, 0, fetch->keys, cost, AJ_FILTER_MEMORY);
	input->model->lookup_cost += cost;
	input->counts.lookups += fetch->keys;
	input->keys_fetched += fetch->keys;
	fetch->keys = 0;
}

/* One key can have any number of rows, so even a single one can be given up. */
static bool
flush_and_go_on(AjFetch *fetch)
{
	flush(fetch);
	return !aj_policy_prefers_hash(&fetch->eddy->policy, fetch->model, 0);
}

static bool
fetch_keys(AjFetch *fetch, const uint32 *positions, int n)
{
	AjBtree *btree = fetch->cache->btree;

	for (int i = 0; i < n; i++)
	{
		if (fetch->keys == AJ_KEYS_PER_SLICE && !flush_and_go_on(fetch))
			return false;
		aj_btree_seek(btree, &fetch->cache->probing, (int) positions[i]);
		fetch->keys++;
		while (!aj_btree_fetch(btree))
		{
			if (!flush_and_go_on(fetch))
				return false;
		}
	}
	flush(fetch);
	return true;
}

/*
 * Over the budget, a cache that takes more than its input's share is dropped.
 */
static void
trim_cache(AjEddy *eddy, AjInput *input, AjCache *cache)
{
	if (aj_budget_left(&eddy->budget) < 0 &&
		(double) MemoryContextMemAllocated(cache->stem->context, false) >
			eddy->budget.limit / (2 * eddy->plan->ninputs))
	{
		clear_cache(cache);
		aj_budget_measure(&eddy->budget);
		input->counts.cache_drops++;
	}
}

/*
 * aj_lookup_fetch
 *		Return a SteM that has all of the input's rows for these keys.
 *
 * Returns NULL if, part of the way, the policy would rather hash the input.
 */
AjStem *
aj_lookup_fetch(AjEddy *eddy, AjInput *input, AjStep *step, AjProbeModel *model,
				const AjKeys *keys)
{
	AjFetch fetch = {.eddy = eddy, .input = input, .model = model};
	int nmissing;
	bool finished;

	if (step->cache == NULL)
		step->cache = find_cache(eddy, input, step->probe, model->lookup);
	fetch.cache = step->cache;
	trim_cache(eddy, input, fetch.cache);
	model->opened = true;
	input->model->arrivals += keys->size;
	aj_rate_add(&model->fetches, keys->size, 0, 0, AJ_FILTER_MEMORY);

	nmissing = find_missing_keys(fetch.cache, step->probe, keys, eddy->missing);
	if (nmissing == 0)
		return fetch.cache->stem;

	fetch.window = aj_btree_begin(fetch.cache->btree, &input->retired);
	aj_btree_sort(fetch.cache->btree, &fetch.cache->probing, eddy->missing,
				  nmissing);
	finished = fetch_keys(&fetch, eddy->missing, nmissing);
	aj_btree_finish(fetch.cache->btree);
	aj_budget_measure(&eddy->budget);
	if (finished)
		return fetch.cache->stem;
	clear_cache(fetch.cache);
	return NULL;
}
