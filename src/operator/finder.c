/*-------------------------------------------------------------------------
 *
 * finder.c
 *	  What all kinds of finder share.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "operator/finder.h"

typedef struct AjFinderIndex
{
	const AjFinder *finder;
	const AjHashIndex *within;
	void *index;
} AjFinderIndex;

AjFinder *
aj_finder_create(const AjPlanInput *input, AjNarrowing narrowing,
				 AjEvaluator *evaluator, int batch_size)
{
	const AjPlanSearch *first = &input->searches[narrowing.first];
	AjFinder *finder =
		aj_search_is_or(first) ?
			aj_arms_finder(first, evaluator, batch_size) :
			aj_range_finder(input, narrowing, evaluator, batch_size);

	finder->narrowing = narrowing;
	finder->batch_size = batch_size;
	finder->sequence = palloc(sizeof(uint32) * batch_size);
	aj_fill_sequence(finder->sequence, 0, batch_size);
	finder->values = AllocSetContextCreate(
		CurrentMemoryContext, "eddy search values", ALLOCSET_SMALL_SIZES);
	finder->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "eddy search comparisons", ALLOCSET_SMALL_SIZES);
	return finder;
}

/* A source's value for each row of the SteM.  A column of it is not copied. */
AjColumn
aj_finder_read_rows(AjFinder *finder, AjSource *source)
{
	AjStore *store = &finder->stem->store;
	const int input = finder->stem->schema->input;
	AjColumn column;
	AjBatch batch;

	if (source->expr == NULL)
		return store->rows.columns[source->ref.column];
	column = (AjColumn){aj_huge_array(sizeof(Datum), store->nrows),
						aj_huge_array(sizeof(bool), store->nrows)};
	aj_batch_init(&batch, input + 1, finder->batch_size, NULL);
	for (uint32 first = 0; first < store->nrows; first += batch.size)
	{
		aj_batch_load(&batch, input, &store->rows, first,
					  (int) Min(store->nrows - first, finder->batch_size));
		aj_expr_compute(source->expr, &batch, batch.ids[input], &column,
						CurrentMemoryContext);
	}
	return column;
}

/* Rows without a group are left out. */
AjBuckets
aj_buckets_create(const uint32 *groups, uint32 nrows, uint32 ngroups)
{
	AjBuckets buckets = {aj_huge_array(sizeof(uint32), ngroups + 1),
						 aj_huge_array(sizeof(uint32), nrows)};

	memset(buckets.starts, 0, sizeof(uint32) * (ngroups + 1));
	for (uint32 row = 0; row < nrows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if (groups[row] != AJ_NO_GROUP)
			buckets.starts[groups[row]]++;
	}
	for (uint32 group = 0; group < ngroups; group++)
		buckets.starts[group + 1] += buckets.starts[group];
	for (uint32 row = nrows; row-- > 0;)
	{
		CHECK_FOR_INTERRUPTS();
		if (groups[row] != AJ_NO_GROUP)
			buckets.rows[--buckets.starts[groups[row]]] = row;
	}
	return buckets;
}

static void *
find_index(const AjFinder *finder, const AjStem *stem,
		   const AjHashIndex *within)
{
	ListCell *cell;

	foreach(cell, stem->finder_indexes)
	{
		const AjFinderIndex *entry = lfirst(cell);

		if (entry->finder == finder && entry->within == within)
			return entry->index;
	}
	return NULL;
}

bool
aj_finder_is_built(const AjFinder *finder, const AjStem *stem,
				   const AjHashIndex *index)
{
	return find_index(finder, stem, index) != NULL;
}

/* It has the dead rows too, which a rescan may bring back. */
static void *
build_index(AjFinder *finder, AjSet key_set, AjHashIndex *within)
{
	AjStem *stem = finder->stem;
	MemoryContext caller = MemoryContextSwitchTo(stem->context);
	AjFinderIndex *entry = palloc(sizeof(AjFinderIndex));
	uint32 *groups = aj_huge_array(sizeof(uint32), stem->store.nrows);
	uint32 *ids = palloc(sizeof(uint32) * finder->batch_size);
	AjKeys keys = aj_schema_keys(stem->schema, key_set, &stem->store.rows, ids,
								 0, finder->scratch);

	for (uint32 first = 0; first < stem->store.nrows; first += keys.size)
	{
		CHECK_FOR_INTERRUPTS();
		keys.size = (int) Min(stem->store.nrows - first, finder->batch_size);
		aj_fill_sequence(ids, first, keys.size);
		aj_key_table_find(&within->table, &keys, groups + first);
	}
	*entry = (AjFinderIndex){
		finder, within,
		finder->methods->build(finder, groups, within->table.ngroups)};
	stem->finder_indexes = lappend(stem->finder_indexes, entry);
	pfree(groups);
	pfree(ids);
	MemoryContextSwitchTo(caller);
	return entry->index;
}

/* "groups" are those that the tuples have in the SteM's index on the keys. */
void
aj_finder_begin(AjFinder *finder, AjStem *stem, AjSet keys, AjHashIndex *index,
				const AjBatch *batch, const uint32 *groups)
{
	finder->stem = stem;
	finder->index = find_index(finder, stem, index);
	if (finder->index == NULL)
		finder->index = build_index(finder, keys, index);
	MemoryContextReset(finder->values);
	finder->methods->begin(finder, batch, groups);
}

/*
 * As aj_hash_index_expand().  With "marks_misses", a tuple that ends without a further
 * row counts as one match, with AJ_NO_GROUP for its row.
 */
int
aj_finder_expand(AjFinder *finder, AjExpansion *expansion, int ntuples,
				 int limit, bool marks_misses, uint32 *tuples, uint32 *rows)
{
	int n = 0;

	while (expansion->tuple < ntuples && n < limit)
	{
		const int tuple = expansion->tuple;
		int count = finder->methods->take(finder, tuple, limit - n, rows + n);

		expansion->tuple += count < limit - n;
		if (count == 0 && marks_misses)
			rows[n + count++] = AJ_NO_GROUP;
		while (count-- > 0)
			tuples[n++] = tuple;
	}
	return n;
}
