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

#include "expr/deferral.h"
#include "operator/finder.h"

/* Rows whose values are computed between two looks at their size. */
#define AJ_COMPUTED_SLICE 64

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

typedef struct AjComputation
{
	AjExpr *expr;
	const AjBatch *batch;
	const uint32 *rows;
	AjColumn *result;
	MemoryContext context;
} AjComputation;

static void
run_computation(void *context)
{
	const AjComputation *job = context;

	aj_expr_compute(job->expr, job->batch, job->rows, job->result,
					job->context);
}

/*
 * Stock may never compute a term's side for a row that makes it fail, since that row
 * may not get past other tests.  So the error ends the search, and not the query.
 */
static void
compute(AjFinder *finder, const AjPlanTerm *term, AjComputation job)
{
	if (term->is_deferrable)
		finder->failed |= !aj_attempt(run_computation, &job);
	else
		run_computation(&job);
	if ((double) MemoryContextMemAllocated(job.context, false) > finder->room)
		finder->failed = true;
}

/* A term's own value for each row of the SteM.  A column of it is not copied. */
AjColumn
aj_finder_read_rows(AjFinder *finder, const AjPlanTerm *term, AjSource *own)
{
	AjStore *store = &finder->stem->store;
	const int input = finder->stem->schema->input;
	const int slice = Min(finder->batch_size, AJ_COMPUTED_SLICE);
	AjColumn column;
	AjBatch batch;

	if (own->expr == NULL)
		return store->rows.columns[own->ref.column];
	column = (AjColumn){aj_huge_array(sizeof(Datum), store->nrows),
						aj_huge_array(sizeof(bool), store->nrows)};
	aj_batch_init(&batch, input + 1, slice, NULL);
	for (uint32 first = 0; first < store->nrows && !finder->failed;
		 first += slice)
	{
		aj_batch_load(&batch, input, &store->rows, first,
					  (int) Min(store->nrows - first, slice));
		compute(finder, term,
				(AjComputation){own->expr, &batch, batch.ids[input], &column,
								CurrentMemoryContext});
	}
	return column;
}

/* A term's other value for each tuple. */
AjValues
aj_finder_read_tuples(AjFinder *finder, const AjPlanTerm *term, AjSource *other,
					  const AjBatch *batch)
{
	if (other->expr == NULL)
		return aj_source_read(other, batch, NULL, NULL);
	compute(finder, term,
			(AjComputation){other->expr, batch, finder->sequence,
							&other->buffer, finder->values});
	return (AjValues){other->type, other->buffer, finder->sequence};
}

/* It has the dead rows too, which a rescan may bring back. */
static void *
build_index(AjFinder *finder, AjSet keys, AjHashIndex *within)
{
	AjStem *stem = finder->stem;
	MemoryContext context = AllocSetContextCreate(
		stem->context, "eddy search index", ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	uint32 *groups = aj_stem_groups(stem, keys, within, finder->scratch);
	void *index = finder->methods->build(finder, groups, within->table.ngroups);

	pfree(groups);
	MemoryContextSwitchTo(stem->context);
	if (finder->failed)
		MemoryContextDelete(context);
	else
		aj_stem_add_extra(stem, finder, within, index);
	MemoryContextSwitchTo(caller);
	return index;
}

/*
 * aj_finder_begin
 *		Start to search for a batch's tuples; false if the finder has failed.
 *
 * "groups" are those that they have in the SteM's index on the keys.
 */
bool
aj_finder_begin(AjFinder *finder, AjStem *stem, AjSet keys, AjHashIndex *index,
				const AjBatch *batch, const uint32 *groups)
{
	finder->stem = stem;
	finder->index = aj_stem_find_extra(stem, finder, index);
	if (finder->index == NULL)
		finder->index = build_index(finder, keys, index);
	MemoryContextReset(finder->values);
	if (!finder->failed)
		finder->methods->begin(finder, batch, groups);
	return !finder->failed;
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
