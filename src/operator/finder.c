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

/* It has the dead rows too, which a rescan may bring back. */
static void *
build_index(AjFinder *finder, AjSet keys, AjHashIndex *within)
{
	AjStem *stem = finder->stem;
	MemoryContext caller = MemoryContextSwitchTo(stem->context);
	uint32 *groups = aj_stem_groups(stem, keys, within, finder->scratch);
	void *index = finder->methods->build(finder, groups, within->table.ngroups);

	aj_stem_add_extra(stem, finder, within, index);
	pfree(groups);
	MemoryContextSwitchTo(caller);
	return index;
}

/* "groups" are those that the tuples have in the SteM's index on the keys. */
void
aj_finder_begin(AjFinder *finder, AjStem *stem, AjSet keys, AjHashIndex *index,
				const AjBatch *batch, const uint32 *groups)
{
	finder->stem = stem;
	finder->index = aj_stem_find_extra(stem, finder, index);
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
