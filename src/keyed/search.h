/*-------------------------------------------------------------------------
 *
 * search.h
 *	  Find a scan's remaining rows through an index, and in the scan's order.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_KEYED_SEARCH_H
#define AJ_KEYED_SEARCH_H

#include "nodes/execnodes.h"
#include "utils/tuplesort.h"

/* A keyed scan embeds this.  Only search.c writes it, and it is about one call at a time. */
typedef struct AjKeyedSearch
{
	/* This plan's rows end with their TID.  It is NULL if the scan has no index. */
	PlanState *plan;

	/* If they have to be sorted, this says how, and so many have gone into the sort. */
	const Sort *order;
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	int64 nsorted;

	/* The scan has returned these rows already. */
	ItemPointerData *returned;
	uint32 nreturned;
	uint32 capacity;

	/* This is the row that the search has returned last, which another arm may find again. */
	ItemPointerData last;
} AjKeyedSearch;

extern void aj_search_init(AjKeyedSearch *search, PlanState *plan,
						   const Sort *order);
extern bool aj_search_leave_out(AjKeyedSearch *search, ItemPointer tid);
extern bool aj_search_collect(AjKeyedSearch *search, int64 nrows);
extern void aj_search_begin(AjKeyedSearch *search);
extern TupleTableSlot *aj_search_next(AjKeyedSearch *search);
extern void aj_search_end(AjKeyedSearch *search);

#endif
