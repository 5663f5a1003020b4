/*-------------------------------------------------------------------------
 *
 * range_index.c
 *	  Find the rows that satisfy one or two inequalities.
 *
 * Each group's rows are sorted by the value that the first inequality reads, when the
 * group is first probed.  Bounds on that value leave a run of rows.  For a bound on
 * another value, as with intervals, the group is also a binary tree whose root is its
 * middle row, and each row knows the most promising value beneath it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "operator/condition_index.h"

/* One inequality, prepared for comparing a tuple's "other" value with a row's "own". */
typedef struct AjBound
{
	const AjPlanTerm *term;
	AjSource own;
	AjSource other;

	/*
	 * For integers, bits 0, 1 and 2 say whether the inequality holds if "other" is less
	 * than, equal to or greater than "own".  For other types this is 0, and the next two
	 * fields serve.
	 */
	int outcomes;
	FmgrInfo test;
	SortSupportData order;
} AjBound;

/*
 * The index that the SteM keeps.  Group g has the places from starts[g] to starts[g + 1]
 * - 1 in "rows", which are in order once is_sorted[g] is set.  Rows with a null value are
 * left out.
 */
typedef struct AjSortedRange
{
	uint32 *starts;
	bool *is_sorted;
	AjSortedRow *rows;

	/*
	 * With a bound on a second value, "seconds" has that value by row number.  For each
	 * place in "rows", "best" has the most promising one in the subtree with that root.
	 */
	Datum *seconds;
	Datum *best;
} AjSortedRange;

/* One tuple's remaining rows are among the places from "next" to "end" - 1. */
typedef struct AjRangeCursor
{
	uint32 next;
	uint32 end;
	uint32 group;

	/* With a tree, this is the tuple's bound on the second value. */
	Datum bound;
} AjRangeCursor;

/*
 * A condition index for inequalities, with a cursor for each tuple of the present batch.
 */
typedef struct AjRangeIndex
{
	AjConditionIndex cond_index;
	int nbounds;
	AjBound bounds[2];

	/* The second bound is on another value than the first, or in another order. */
	bool has_tree;

	AjRangeCursor *cursors;
} AjRangeIndex;

static int
compare_own(const AjBound *bound, Datum a, Datum b)
{
	if (bound->outcomes != 0)
		return ((int64) a > (int64) b) - ((int64) a < (int64) b);
	CHECK_FOR_INTERRUPTS();
	return ApplySortComparator(a, false, b, false, (SortSupport) &bound->order);
}

static int
compare_rows(const void *a, const void *b, void *bound)
{
	return compare_own(bound, ((const AjSortedRow *) a)->value,
					   ((const AjSortedRow *) b)->value);
}

static pg_noinline bool
call_operator(AjRangeIndex *range, AjBound *bound, Datum other, Datum own)
{
	MemoryContext caller = MemoryContextSwitchTo(range->cond_index.scratch);
	bool result = DatumGetBool(
		FunctionCall2Coll(&bound->test, bound->term->collation, other, own));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(range->cond_index.scratch);
	CHECK_FOR_INTERRUPTS();
	return result;
}

static inline bool
passes(AjRangeIndex *range, AjBound *bound, Datum other, Datum own)
{
	if (bound->outcomes == 0)
		return call_operator(range, bound, other, own);
	return bound->outcomes & (1 << (1 + ((int64) other > (int64) own) -
									((int64) other < (int64) own)));
}

static void *
build(AjConditionIndex *cond_index, const uint32 *groups, uint32 ngroups)
{
	AjRangeIndex *range = (AjRangeIndex *) cond_index;
	const uint32 nrows = cond_index->stem->store.nrows;
	AjSortedRange *index = palloc0(sizeof(AjSortedRange));
	AjColumn first = aj_condition_index_read_rows(
		cond_index, range->bounds[0].term, &range->bounds[0].own);
	AjColumn second =
		range->has_tree ?
			aj_condition_index_read_rows(cond_index, range->bounds[1].term,
										 &range->bounds[1].own) :
			first;
	uint32 *kept = aj_huge_array(sizeof(uint32), nrows);
	AjBuckets buckets;

	if (cond_index->failed)
		return NULL;
	for (uint32 row = 0; row < nrows; row++)
		kept[row] =
			aj_column_is_null(&first, row) || aj_column_is_null(&second, row) ?
				AJ_NO_GROUP :
				groups[row];
	buckets = aj_buckets_create(kept, nrows, ngroups);
	pfree(kept);
	index->starts = buckets.starts;
	index->is_sorted = memset(aj_huge_array(sizeof(bool), ngroups), 0, ngroups);
	index->rows = aj_huge_array(sizeof(AjSortedRow), nrows);
	for (uint32 i = 0; i < buckets.starts[ngroups]; i++)
		index->rows[i] =
			(AjSortedRow){first.values[buckets.rows[i]], buckets.rows[i]};
	pfree(buckets.rows);
	if (range->has_tree)
	{
		/* The store's own array moves when it gets a row of nulls. */
		index->seconds = memcpy(aj_huge_array(sizeof(Datum), nrows),
								second.values, sizeof(Datum) * nrows);
		index->best = aj_huge_array(sizeof(Datum), nrows);
	}
	return index;
}

/* Fills in "best" for a subtree, which must not be empty, and returns its root's entry. */
static Datum
build_tree(const AjBound *bound, AjSortedRange *index, uint32 low, uint32 high)
{
	const uint32 middle = low + (high - low) / 2;
	const uint32 sides[2][2] = {{low, middle}, {middle + 1, high}};
	Datum best = index->seconds[index->rows[middle].row];

	for (int i = 0; i < lengthof(sides); i++)
	{
		Datum value;

		if (sides[i][0] == sides[i][1])
			continue;
		value = build_tree(bound, index, sides[i][0], sides[i][1]);
		if ((compare_own(bound, value, best) < 0) == bound->term->is_upper)
			best = value;
	}
	return index->best[middle] = best;
}

static void
sort_group(AjRangeIndex *range, AjSortedRange *index, uint32 group)
{
	const uint32 start = index->starts[group];
	const uint32 n = index->starts[group + 1] - start;
	MemoryContext caller = MemoryContextSwitchTo(range->cond_index.scratch);

	if (range->bounds[0].outcomes != 0)
		aj_sort_integer_rows(index->rows + start, n);
	else
		qsort_arg(index->rows + start, n, sizeof(AjSortedRow), compare_rows,
				  &range->bounds[0]);
	if (range->has_tree && n > 0)
		build_tree(&range->bounds[1], index, start, start + n);
	index->is_sorted[group] = true;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(range->cond_index.scratch);
}

/* Cuts off the end of the cursor's run that fails the bound. */
static void
apply_bound(AjRangeIndex *range, AjBound *bound, Datum other,
			AjRangeCursor *cursor)
{
	const AjSortedRow *rows = ((AjSortedRange *) range->cond_index.index)->rows;
	const bool is_upper = bound->term->is_upper;
	uint32 low = cursor->next;

	for (uint32 n = cursor->end - low; n > 0;)
	{
		const uint32 half = n / 2;
		const bool goes_right =
			passes(range, bound, other, rows[low + half].value) == is_upper;

		low += goes_right ? half + 1 : 0;
		n = goes_right ? n - half - 1 : half;
	}
	*(is_upper ? &cursor->end : &cursor->next) = low;
}

static void
begin(AjConditionIndex *cond_index, const AjBatch *batch, const uint32 *groups)
{
	AjRangeIndex *range = (AjRangeIndex *) cond_index;
	AjSortedRange *index = cond_index->index;

	for (int i = 0; i < batch->size; i++)
	{
		const uint32 group = groups[i];

		range->cursors[i] = (AjRangeCursor){0};
		if (group == AJ_NO_GROUP)
			continue;
		if (!index->is_sorted[group])
			sort_group(range, index, group);
		range->cursors[i] = (AjRangeCursor){index->starts[group],
											index->starts[group + 1], group};
	}
	for (int b = 0; b < range->nbounds; b++)
	{
		AjBound *bound = &range->bounds[b];
		AjValues others = aj_condition_index_read_tuples(
			cond_index, bound->term, &bound->other, batch);

		for (int i = 0; !cond_index->failed && i < batch->size; i++)
		{
			AjRangeCursor *cursor = &range->cursors[i];

			cursor->bound = others.column.values[others.ids[i]];
			if (aj_column_is_null(&others.column, others.ids[i]))
				cursor->end = cursor->next;
			else if (b == 0 || !range->has_tree)
				apply_bound(range, bound, cursor->bound, cursor);
		}
	}
}

/* Adds the cursor's rows in one subtree to the n in "rows", and returns the new count. */
static int
search_tree(AjRangeIndex *range, AjRangeCursor *cursor, uint32 low, uint32 high,
			int limit, uint32 *rows, int n)
{
	const AjSortedRange *index = range->cond_index.index;
	const bool *dead = aj_stem_dead_rows(range->cond_index.stem);
	AjBound *bound = &range->bounds[1];

	while (low < high && high > cursor->next && low < cursor->end)
	{
		const uint32 middle = low + (high - low) / 2;
		const uint32 row = index->rows[middle].row;

		if (!passes(range, bound, cursor->bound, index->best[middle]))
			break;
		n = search_tree(range, cursor, low, middle, limit, rows, n);
		if (n == limit || middle >= cursor->end)
			break;
		if (middle >= cursor->next && !(dead && dead[row]) &&
			passes(range, bound, cursor->bound, index->seconds[row]))
		{
			rows[n++] = row;
			cursor->next = middle + 1;
			if (n == limit)
				break;
		}
		low = middle + 1;
	}
	return n;
}

static int
take(AjConditionIndex *cond_index, int tuple, int limit, uint32 *rows)
{
	AjRangeIndex *range = (AjRangeIndex *) cond_index;
	AjRangeCursor *cursor = &range->cursors[tuple];
	const AjSortedRange *index = cond_index->index;
	const bool *dead = aj_stem_dead_rows(cond_index->stem);
	uint32 next = cursor->next;
	int n = 0;

	if (range->has_tree && next < cursor->end)
		return search_tree(range, cursor, index->starts[cursor->group],
						   index->starts[cursor->group + 1], limit, rows, 0);
	for (const uint32 end = cursor->end; next < end && n < limit; next++)
	{
		rows[n] = index->rows[next].row;
		n += !(dead && dead[rows[n]]);
	}
	cursor->next = next;
	return n;
}

/*
 * Returns how many rows a tuple has left, counting dead ones.  All bounds must be on one
 * value.
 */
uint32
aj_range_index_count(const AjConditionIndex *cond_index, int tuple)
{
	const AjRangeCursor *cursor =
		&((const AjRangeIndex *) cond_index)->cursors[tuple];

	return cursor->end - cursor->next;
}

static void
add_bound(AjRangeIndex *range, const AjPlanTerm *term, AjEvaluator *evaluator,
		  int batch_size)
{
	AjBound *bound = &range->bounds[range->nbounds++];

	bound->term = term;
	bound->own = aj_source_create(evaluator, term->own, 0);
	bound->other = aj_source_create(evaluator, term->other, batch_size);
	if (aj_operator_kind(term->op, term->collation, &bound->outcomes) ==
		AJ_VALUE_INT)
		return;
	bound->outcomes = 0;
	fmgr_info(get_opcode(term->op), &bound->test);
	bound->order.ssup_cxt = CurrentMemoryContext;
	bound->order.ssup_collation = term->collation;
	PrepareSortSupportFromOrderingOp(term->own_op, &bound->order);
}

AjConditionIndex *
aj_range_index_create(const AjPlanInput *input, AjIndexSpec spec,
					  AjEvaluator *evaluator, int batch_size)
{
	static const AjConditionIndexMethods methods = {build, begin, take};
	const AjPlanIndexable *first = &input->indexables[spec.first];
	AjRangeIndex *range = palloc0(sizeof(AjRangeIndex));

	range->cond_index.methods = &methods;
	range->cursors = palloc(sizeof(AjRangeCursor) * batch_size);
	add_bound(range, first->terms, evaluator, batch_size);
	if (spec.second != AJ_NONE)
	{
		const AjPlanIndexable *second = &input->indexables[spec.second];

		add_bound(range, second->terms, evaluator, batch_size);
		range->has_tree = second->order != first->order;
	}
	return &range->cond_index;
}
