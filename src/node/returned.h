/*-------------------------------------------------------------------------
 *
 * returned.h
 *	  Remember the rows that a node has returned, to recognise them again.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_NODE_RETURNED_H
#define AJ_NODE_RETURNED_H

#include "executor/tuptable.h"
#include "utils/hsearch.h"

/*
 * A multiset of rows, which are equal if their values have the same bytes.  Its owner
 * embeds it, zeroed but for "ignored".  All rows are added before any is struck off.
 */
typedef struct AjReturned
{
	/* Rows are equal whatever they have in these columns, which are counted from 0. */
	List *ignored;

	/* These MinimalTuples are in the order in which they were added. */
	List *rows;

	/* So many of them have not been struck off. */
	int left;

	/* These are made when the first row is to be struck off. */
	HTAB *by_hash;
	TupleTableSlot *slot;
} AjReturned;

extern Size aj_returned_add(AjReturned *returned, TupleTableSlot *row);
extern bool aj_returned_strike_off(AjReturned *returned, TupleTableSlot *row,
								   MemoryContext scratch);
extern void aj_returned_clear(AjReturned *returned);

#endif
