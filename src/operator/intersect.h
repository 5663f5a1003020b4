/*-------------------------------------------------------------------------
 *
 * intersect.h
 *	  Intersect the match lists that tuples have in several inputs, on an integer key.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_INTERSECT_H
#define AJ_OPERATOR_INTERSECT_H

#include "operator/stem.h"

/* For each row, while the lists are sorted. */
#define AJ_SORTED_LIST_BYTES 40

/* The lists of a complete SteM's hash index, each in the order of one more key. */
typedef struct AjSortedLists
{
	MemoryContext context;
	uint32 *starts; /* by group, with one more for the end */
	int64 *values;
	uint32 *rows;
	bool has_repeats; /* within a list, which rules intersections out */

	/*
	 * A hash table of one list, whose places are stored from "base" on.  Whatever
	 * else a slot holds is from an earlier list, and means that it is free.
	 */
	uint32 *marks;
	int mark_bits;
	int most_mark_bits;
	uint32 marked_group;
	uint32 base;
	uint32 next_base;

	/* The list that was last searched without it, and for how many values. */
	uint32 searched_group;
	uint32 searches;

	uint32 *places; /* work space: where each candidate is in the list */
} AjSortedLists;

/* One input's part in an intersection. */
typedef struct AjOperandList
{
	AjSortedLists *lists;
	const uint32 *groups; /* by tuple */
	const bool *dead;	  /* may be NULL */
	uint32 *rows;		  /* for the results; NULL if they are not wanted */
} AjOperandList;

extern AjSortedLists *aj_sorted_lists_find(const AjStem *stem,
										   const AjHashIndex *index, int key);
extern AjSortedLists *aj_sorted_lists_create(AjStem *stem, AjSet keys,
											 AjHashIndex *index, int key,
											 MemoryContext scratch);
extern int aj_intersect(const AjOperandList *operands, int noperands,
						AjExpansion *at, int ntuples, int limit, uint32 *tuples,
						double *candidates);

#endif
