/*-------------------------------------------------------------------------
 *
 * condition_index.c
 *	  What all kinds of condition index share.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "expr/deferral.h"
#include "operator/condition_index.h"

/* The size of computed values is checked after this many rows. */
#define AJ_COMPUTED_SLICE 64

AjConditionIndex *
aj_condition_index_create(const AjPlanInput *input, AjIndexSpec spec,
						  AjEvaluator *evaluator, int batch_size)
{
	const AjPlanIndexable *first = &input->indexables[spec.first];
	AjConditionIndex *cond_index =
		aj_indexable_is_or(first) ?
			aj_or_index_create(first, evaluator, batch_size) :
			aj_range_index_create(input, spec, evaluator, batch_size);

	cond_index->spec = spec;
	cond_index->batch_size = batch_size;
	cond_index->sequence = palloc(sizeof(uint32) * batch_size);
	aj_fill_sequence(cond_index->sequence, 0, batch_size);
	cond_index->values = AllocSetContextCreate(
		CurrentMemoryContext, "eddy indexed values", ALLOCSET_SMALL_SIZES);
	cond_index->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "eddy indexed comparisons", ALLOCSET_SMALL_SIZES);
	return cond_index;
}

/* These are the arguments of aj_expr_compute(), packed for aj_attempt(). */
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
 * Computes one side of a term.  Stock may never compute it for a row that makes it fail,
 * since that row may not get past other clauses.  So an error only makes the condition
 * index fail, and not the query.
 */
static void
compute(AjConditionIndex *cond_index, const AjPlanTerm *term, AjComputation job)
{
	if (term->is_deferrable)
		cond_index->failed |= !aj_attempt(run_computation, &job);
	else
		run_computation(&job);
	if ((double) MemoryContextMemAllocated(job.context, false) >
		cond_index->room)
		cond_index->failed = true;
}

/* Returns a term's own value for each row of the SteM.  A plain column is not copied. */
AjColumn
aj_condition_index_read_rows(AjConditionIndex *cond_index,
							 const AjPlanTerm *term, AjSource *own)
{
	AjStore *store = &cond_index->stem->store;
	const int input = cond_index->stem->schema->input;
	const int slice = Min(cond_index->batch_size, AJ_COMPUTED_SLICE);
	AjColumn column;
	AjBatch batch;

	if (own->expr == NULL)
		return store->rows.columns[own->ref.column];
	column = (AjColumn){aj_huge_array(sizeof(Datum), store->nrows),
						aj_huge_array(sizeof(bool), store->nrows)};
	aj_batch_init(&batch, input + 1, slice, NULL);
	for (uint32 first = 0; first < store->nrows && !cond_index->failed;
		 first += slice)
	{
		aj_batch_load(&batch, input, &store->rows, first,
					  (int) Min(store->nrows - first, slice));
		compute(cond_index, term,
				(AjComputation){own->expr, &batch, batch.ids[input], &column,
								CurrentMemoryContext});
	}
	return column;
}

/* Returns a term's other value for each tuple. */
AjValues
aj_condition_index_read_tuples(AjConditionIndex *cond_index,
							   const AjPlanTerm *term, AjSource *other,
							   const AjBatch *batch)
{
	if (other->expr == NULL)
		return aj_source_read(other, batch, NULL, NULL);
	compute(cond_index, term,
			(AjComputation){other->expr, batch, cond_index->sequence,
							&other->buffer, cond_index->values});
	return (AjValues){other->type, other->buffer, cond_index->sequence};
}

/*
 * Builds the index and leaves it with the SteM, unless that fails.  It has the dead rows
 * too, since a rescan may bring them back.
 */
static void *
build_index(AjConditionIndex *cond_index, AjSet keys, AjHashIndex *within)
{
	AjStem *stem = cond_index->stem;
	MemoryContext context = AllocSetContextCreate(
		stem->context, "eddy condition index", ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	uint32 *groups = aj_stem_groups(stem, keys, within, cond_index->scratch);
	void *index =
		cond_index->methods->build(cond_index, groups, within->table.ngroups);

	pfree(groups);
	MemoryContextSwitchTo(stem->context);
	if (cond_index->failed)
		MemoryContextDelete(context);
	else
		aj_stem_add_extra(stem, cond_index, within, index);
	MemoryContextSwitchTo(caller);
	return index;
}

/*
 * aj_condition_index_begin
 *		Start to find the rows for a batch's tuples.
 *
 * "groups" are those that the tuples have in the SteM's index on the keys.  Returns false
 * if the condition index has failed; the caller then reads the lists through.
 */
bool
aj_condition_index_begin(AjConditionIndex *cond_index, AjStem *stem, AjSet keys,
						 AjHashIndex *index, const AjBatch *batch,
						 const uint32 *groups)
{
	cond_index->stem = stem;
	cond_index->index = aj_stem_find_extra(stem, cond_index, index);
	if (cond_index->index == NULL)
		cond_index->index = build_index(cond_index, keys, index);
	MemoryContextReset(cond_index->values);
	if (!cond_index->failed)
		cond_index->methods->begin(cond_index, batch, groups);
	return !cond_index->failed;
}

/*
 * Lists up to "limit" further matches as aj_hash_index_expand() does, and returns how
 * many.  With "marks_misses", a tuple that ends without a further row counts as one
 * match, with AJ_NO_GROUP for its row.
 */
int
aj_condition_index_expand(AjConditionIndex *cond_index, AjExpansion *expansion,
						  int ntuples, int limit, bool marks_misses,
						  uint32 *tuples, uint32 *rows)
{
	int n = 0;

	while (expansion->tuple < ntuples && n < limit)
	{
		const int tuple = expansion->tuple;
		int count =
			cond_index->methods->take(cond_index, tuple, limit - n, rows + n);

		expansion->tuple += count < limit - n;
		if (count == 0 && marks_misses)
			rows[n + count++] = AJ_NO_GROUP;
		while (count-- > 0)
			tuples[n++] = tuple;
	}
	return n;
}
