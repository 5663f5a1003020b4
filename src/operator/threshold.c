/*-------------------------------------------------------------------------
 *
 * threshold.c
 *	  The worst of the best tuples so far, for a parent that sorts and wants only the first.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/binaryheap.h"
#include "nodes/nodeFuncs.h"

#include "expr/decimal.h"
#include "expr/formula.h"
#include "operator/threshold.h"
#include "rest.h"

/* The keys of one tuple take about so many bytes each. */
#define AJ_KEY_BYTES 48

/* The heap rests if it has admitted half of so many tuples, or of four times those wanted. */
#define AJ_HEAP_TRIAL 4096

struct AjThreshold
{
	AjRanking *ranking;
	List *bounds;
	const AjBudget *budget;

	/* This computes the first key if that is a numeric, and is NULL otherwise. */
	AjFormula *formula;

	/* The parent wants so many tuples.  That is 0 until it is known, and -1 if it is too many. */
	int64 wanted;
	int64 admitted;

	/* Since the heap was last judged, it has been offered and has taken so many tuples. */
	int64 offered;
	int64 taken;
	AjRest rest;

	/* The heap has the rows of "best", with the worst on top.  Both are in the context. */
	MemoryContext context;
	binaryheap *heap;
	AjColumn *best;

	/* These are the keys of the batch at hand, and work space. */
	MemoryContext scratch;
	AjValues *values;
	uint32 *sequence;
	AjBatch candidates;
};

AjThreshold *
aj_threshold_create(AjEvaluator *evaluator, const AjPlan *plan,
					const AjBudget *budget, int batch_size)
{
	AjThreshold *threshold = palloc(sizeof(AjThreshold));
	const AjPlanSortKey *first = plan->rank_keys;
	ListCell *cell;

	*threshold = (AjThreshold){
		.ranking = aj_ranking_create(evaluator, plan, batch_size),
		.budget = budget,
		.context = AllocSetContextCreate(CurrentMemoryContext, "eddy best keys",
										 ALLOCSET_SMALL_SIZES),
		.scratch = AllocSetContextCreate(CurrentMemoryContext, "eddy sort keys",
										 ALLOCSET_DEFAULT_SIZES),
		.values = palloc(sizeof(AjValues) * plan->nrank_keys),
		.sequence = palloc(sizeof(uint32) * batch_size),
	};
	aj_fill_sequence(threshold->sequence, 0, batch_size);
	aj_batch_init(&threshold->candidates, plan->ninputs, batch_size, NULL);
	foreach(cell, plan->bounds)
		threshold->bounds = lappend(threshold->bounds,
									aj_expr_compile(evaluator, lfirst(cell)));
	if (exprType((Node *) first->expr) == NUMERICOID &&
		aj_comparison_outcomes(first->op) != 0)
		threshold->formula = aj_formula_create(evaluator, first->expr, NULL);
	return threshold;
}

void
aj_threshold_reset(AjThreshold *threshold)
{
	MemoryContextReset(threshold->context);
	threshold->heap = NULL;
	threshold->wanted = threshold->admitted = threshold->offered =
		threshold->taken = 0;
}

/* May tuples be dropped yet?  See aj_threshold_admit(). */
bool
aj_threshold_is_set(const AjThreshold *threshold)
{
	return threshold->wanted > 0 && threshold->admitted > 2 * threshold->wanted;
}

static inline bool
is_full(const AjThreshold *threshold)
{
	return threshold->heap->bh_size == threshold->wanted;
}

static int
compare_best(Datum a, Datum b, void *context)
{
	AjThreshold *threshold = context;
	int outcome = 0;

	for (int k = 0; k < threshold->ranking->nkeys && outcome == 0; k++)
		outcome = aj_rank_values(&threshold->ranking->keys[k],
								 &threshold->best[k], DatumGetUInt32(a),
								 &threshold->best[k], DatumGetUInt32(b));
	return outcome;
}

static double
room_of(const AjThreshold *threshold)
{
	return Min(
		Max(AJ_AGGREGATE_SHARE * threshold->budget->limit, AJ_LEAST_ROOM),
		MaxAllocSize);
}

/* The first bound is the LIMIT, which sets none if it is null.  The parent refuses negative ones. */
static void
begin(AjThreshold *threshold)
{
	const int nkeys = threshold->ranking->nkeys;
	MemoryContext caller;
	double wanted = 0;
	ListCell *cell;

	threshold->wanted = -1;
	foreach(cell, threshold->bounds)
	{
		const NullableDatum bound = aj_expr_constant(lfirst(cell));

		if (bound.isnull && foreach_current_index(cell) == 0)
			return;
		wanted += bound.isnull ? 0 : (double) DatumGetInt64(bound.value);
	}
	if (wanted < 1 || wanted * nkeys * AJ_KEY_BYTES > room_of(threshold))
		return;
	caller = MemoryContextSwitchTo(threshold->context);
	threshold->wanted = (int64) wanted;
	threshold->rest = (AjRest){.length = 4 * Max(AJ_HEAP_TRIAL, 4 * wanted)};
	threshold->heap =
		binaryheap_allocate((int) wanted, compare_best, threshold);
	threshold->best = palloc(sizeof(AjColumn) * nkeys);
	for (int k = 0; k < nkeys; k++)
		threshold->best[k] = (AjColumn){
			palloc(sizeof(Datum) * threshold->wanted),
			memset(palloc(threshold->wanted), true, threshold->wanted)};
	MemoryContextSwitchTo(caller);
}

/* Returns -1 unless the first key and its threshold are small decimals of one scale. */
static int
filter_decimals(AjThreshold *threshold, const AjBatch *batch, uint32 worst,
				uint32 *kept)
{
	const SortSupportData *order = &threshold->ranking->keys->order;
	const AjVector *vector = aj_formula_run(threshold->formula, batch);
	const int64 direction = order->ssup_reverse ? -1 : 1;
	int64 limit;
	uint8 scale;
	int nkept = 0;

	if (vector == NULL ||
		!aj_decimals_read(&(AjValues){.column = *threshold->best, &worst}, 1,
						  &limit, &scale) ||
		scale != vector->scale)
		return -1;
	for (int i = 0; i < batch->size; i++)
	{
		kept[nkept] = i;
		nkept += vector->nulls[i] ?
					 order->ssup_nulls_first :
					 direction * vector->units[i] <= direction * limit;
	}
	return nkept;
}

/* Lists the tuples whose first key does not rule them out.  The threshold must be set. */
int
aj_threshold_filter(AjThreshold *threshold, const AjBatch *batch, uint32 *kept)
{
	AjRankKey *key = threshold->ranking->keys;
	const uint32 worst = DatumGetUInt32(binaryheap_first(threshold->heap));
	int nkept = threshold->formula && !threshold->best->nulls[worst] ?
					filter_decimals(threshold, batch, worst, kept) :
					-1;
	MemoryContext caller;
	AjValues values;

	if (nkept >= 0)
		return nkept;
	MemoryContextReset(threshold->scratch);
	values = aj_source_read(&key->source, batch, threshold->sequence,
							threshold->scratch);
	caller = MemoryContextSwitchTo(threshold->scratch);
	nkept = 0;
	for (int i = 0; i < batch->size; i++)
	{
		kept[nkept] = i;
		nkept += aj_rank_values(key, &values.column, values.ids[i],
								threshold->best, worst) <= 0;
	}
	MemoryContextSwitchTo(caller);
	return nkept;
}

static int
compare_with_worst(AjThreshold *threshold, int tuple)
{
	return is_full(threshold) ?
			   aj_rank_tuple(
				   threshold->ranking, threshold->values, tuple,
				   threshold->best,
				   DatumGetUInt32(binaryheap_first(threshold->heap))) :
			   -1;
}

/* Makes a tuple one of the best, if it is.  Returns false otherwise. */
static bool
offer(AjThreshold *threshold, int tuple)
{
	binaryheap *heap = threshold->heap;
	const bool replaces = is_full(threshold);
	const uint32 row =
		replaces ? DatumGetUInt32(binaryheap_first(heap)) : heap->bh_size;

	CHECK_FOR_INTERRUPTS();
	if (compare_with_worst(threshold, tuple) >= 0)
		return false;
	for (int k = 0; k < threshold->ranking->nkeys; k++)
	{
		const AjValues *from = &threshold->values[k];
		AjColumn *to = &threshold->best[k];

		if (!from->type.by_value && !to->nulls[row])
			pfree(DatumGetPointer(to->values[row]));
		to->nulls[row] = aj_column_is_null(&from->column, from->ids[tuple]);
		if (!to->nulls[row])
			to->values[row] =
				aj_keep_value(from->column.values[from->ids[tuple]], from->type,
							  threshold->context);
	}
	if (replaces)
		binaryheap_replace_first(heap, UInt32GetDatum(row));
	else
		binaryheap_add(heap, UInt32GetDatum(row));
	return true;
}

/* Does the batch seem to get better throughout, as when the newest rows of a log are wanted? */
static bool
improves(AjThreshold *threshold, int n)
{
	const AjValues *first = threshold->values;
	const int step = n / 8;

	if (n < 2 * threshold->wanted || step < 8)
		return false;
	for (int i = step; i < n; i += step)
	{
		if (aj_rank_values(threshold->ranking->keys, &first->column,
						   first->ids[i], &first->column,
						   first->ids[i - step]) >= 0)
			return false;
	}
	return true;
}

/* Narrows the n tuples at some positions down to those that are admitted. */
static int
admit_candidates(AjThreshold *threshold, uint32 *kept, int n)
{
	int nkept = 0;

	/* From the front, each tuple would be admitted only to make way for the next. */
	if (improves(threshold, n))
	{
		for (int i = n; i-- > 0;)
			(void) offer(threshold, i);
		for (int i = 0; i < n; i++)
		{
			kept[nkept] = kept[i];
			nkept += compare_with_worst(threshold, i) <= 0;
		}
		return nkept;
	}
	for (int i = 0; i < n; i++)
	{
		kept[nkept] = kept[i];
		nkept += offer(threshold, i);
	}
	return nkept;
}

/* Where the tuples come from the worst to the best, the heap only repeats the sort's work. */
static void
judge_heap(AjThreshold *threshold, int offered, int taken)
{
	threshold->offered += offered;
	threshold->taken += taken;
	if (threshold->offered < Max(AJ_HEAP_TRIAL, 4 * threshold->wanted))
		return;
	if (2 * threshold->taken > threshold->offered)
		aj_rest_begin(&threshold->rest);
	threshold->offered = threshold->taken = 0;
}

/*
 * aj_threshold_admit
 *		List the finished tuples that the parent may want.  All of those must be returned.
 *
 * Core's sort keeps all tuples until it has over twice as many as it wants, and breaks ties in
 * another way if there are no more.  So that many are always admitted.
 */
int
aj_threshold_admit(AjThreshold *threshold, const AjBatch *batch, uint32 *kept)
{
	AjBatch *candidates = &threshold->candidates;
	const bool takes_all = !aj_threshold_is_set(threshold);
	MemoryContext caller;
	int n = batch->size;

	if (threshold->wanted == 0)
		begin(threshold);
	aj_fill_sequence(kept, 0, n);
	if (threshold->wanted < 0)
		return n;
	if (!takes_all)
		n = aj_threshold_filter(threshold, batch, kept);
	if (n == 0 || aj_rest_skips(&threshold->rest, batch->size))
		return n;
	candidates->size = n;
	candidates->rows = batch->rows;
	aj_set_foreach(input, batch->live)
		aj_gather_ids(aj_batch_add_input(candidates, input), batch->ids[input],
					  kept, n);
	MemoryContextReset(threshold->scratch);
	for (int k = 0; k < threshold->ranking->nkeys; k++)
		threshold->values[k] =
			aj_source_read(&threshold->ranking->keys[k].source, candidates,
						   threshold->sequence, threshold->scratch);
	caller = MemoryContextSwitchTo(threshold->scratch);
	n = admit_candidates(threshold, kept, n);
	MemoryContextSwitchTo(caller);
	if (takes_all)
		aj_fill_sequence(kept, 0, n = batch->size);
	else
		judge_heap(threshold, batch->size, n);
	threshold->admitted += n;
	if ((double) MemoryContextMemAllocated(threshold->context, false) >
		2 * room_of(threshold))
	{
		aj_threshold_reset(threshold);
		threshold->wanted = -1;
	}
	return n;
}
