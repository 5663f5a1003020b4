/*-------------------------------------------------------------------------
 *
 * search.c
 *	  Find a scan's remaining rows through an index, and in the scan's order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "keyed/search.h"
#include "store/array.h"

/* A scan that has returned this many rows is left to finish. */
#define AJ_MOST_RETURNED 16384

void
aj_search_init(AjKeyedSearch *search, PlanState *plan, const Sort *order)
{
	*search = (AjKeyedSearch){plan, order};
	if (order != NULL)
		search->slot = ExecInitExtraTupleSlot(
			plan->state, ExecGetResultType(plan), &TTSOpsMinimalTuple);
}

/* Notes a row that the scan has returned.  Returns false if the search can no longer take over. */
bool
aj_search_leave_out(AjKeyedSearch *search, ItemPointer tid)
{
	search->returned = aj_reserve(
		search->plan->state->es_query_cxt, search->returned, &search->capacity,
		search->nreturned + 1, sizeof(ItemPointerData));
	search->returned[search->nreturned++] = *tid;
	return search->nreturned < AJ_MOST_RETURNED;
}

/* Puts rows into the sort until that has so many.  Returns true if there are no more. */
bool
aj_search_collect(AjKeyedSearch *search, int64 nrows)
{
	const Sort *order = search->order;

	if (search->sort == NULL)
	{
		search->sort = tuplesort_begin_heap(
			ExecGetResultType(search->plan), order->numCols, order->sortColIdx,
			order->sortOperators, order->collations, order->nullsFirst,
			work_mem, NULL, TUPLESORT_NONE);
		ExecReScan(search->plan);
	}
	for (; search->nsorted < nrows; search->nsorted++)
	{
		TupleTableSlot *row = ExecProcNode(search->plan);

		if (TupIsNull(row))
			return true;
		tuplesort_puttupleslot(search->sort, row);
	}
	return false;
}

static int
compare_tids(const void *a, const void *b)
{
	return ItemPointerCompare((ItemPointer) a, (ItemPointer) b);
}

/* Takes over from the scan.  Rows that need sorting must all have been collected. */
void
aj_search_begin(AjKeyedSearch *search)
{
	if (search->order != NULL)
		tuplesort_performsort(search->sort);
	else
		ExecReScan(search->plan);
	if (search->nreturned > 1)
		qsort(search->returned, search->nreturned, sizeof(ItemPointerData),
			  compare_tids);
	ItemPointerSetInvalid(&search->last);
}

/* Returns the next row that neither the scan nor the search has had, or NULL. */
TupleTableSlot *
aj_search_next(AjKeyedSearch *search)
{
	for (;;)
	{
		TupleTableSlot *row = search->slot;
		ItemPointer tid;
		bool is_null;

		CHECK_FOR_INTERRUPTS();
		if (search->order != NULL)
			tuplesort_gettupleslot(search->sort, true, false, row, NULL);
		else
			row = ExecProcNode(search->plan);
		if (TupIsNull(row))
			return NULL;
		tid = (ItemPointer) DatumGetPointer(
			slot_getattr(row, row->tts_tupleDescriptor->natts, &is_null));
		if (compare_tids(tid, &search->last) == 0)
			continue;
		search->last = *tid;
		if (search->nreturned == 0 ||
			bsearch(tid, search->returned, search->nreturned,
					sizeof(ItemPointerData), compare_tids) == NULL)
			return row;
	}
}

/* Ends a call. */
void
aj_search_end(AjKeyedSearch *search)
{
	if (search->sort != NULL)
	{
		ExecClearTuple(search->slot);
		tuplesort_end(search->sort);
	}
	search->sort = NULL;
	search->nsorted = search->nreturned = 0;
}
