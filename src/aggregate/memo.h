/*-------------------------------------------------------------------------
 *
 * memo.h
 *	  The partial results of one branch of the join, for each value of its keys.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_AGGREGATE_MEMO_H
#define AJ_AGGREGATE_MEMO_H

#include "aggregate/groups.h"

/* The state of a count(DISTINCT) in a memo is the head of a list of these. */
typedef enum AjListColumn
{
	AJ_LIST_VALUE,
	AJ_LIST_CODE,
	AJ_LIST_NEXT, /* a row plus one, or zero at the end */
	AJ_LIST_COLUMNS
} AjListColumn;

typedef struct AjValueLists
{
	AjLayout layout;
	AjStore store;
	AjKeyTable listed; /* pairs of an entry and a value */
} AjValueLists;

/* An entry has the number of the branch's tuples, and the states of its aggregates. */
typedef struct AjMemo
{
	AjTables *tables;
	AjLayout layout;
	int nfunctions;
	const AjFunction *functions;
	int *states;		 /* by function: its first column, or AJ_NONE */
	AjValueLists *lists; /* by function */
	bool has_lists;

	MemoryContext context;
	AjGrouper grouper;
	AjStore store;
	uint64 generation;

	/* Pairs of an entry and a group of the target that has had its lists. */
	AjKeyTable passed_on;
	const void *target;
	uint64 target_generation;
} AjMemo;

extern AjMemo *aj_memo_create(AjTables *tables, const AjFunction *functions,
							  int nfunctions, AjSet branch);
extern void aj_memo_clear(AjMemo *memo);
extern bool aj_memo_is_full(const AjMemo *memo, bool may_double);
extern int aj_memo_find(AjMemo *memo, const AjKeys *keys, uint32 *entries,
						uint32 *firsts);
extern void aj_memo_list_values(AjMemo *memo, int function,
								const uint32 *entries, const AjKeyPart *values,
								int n);
extern int aj_memo_pass_on(AjMemo *memo, const uint32 *entries,
						   const void *target, uint64 generation,
						   const uint32 *groups, int n, uint32 *positions);

static inline Datum *
aj_memo_counts(const AjMemo *memo)
{
	return memo->store.rows.columns[0].values;
}

static inline AjColumn *
aj_memo_state(const AjMemo *memo, int function)
{
	return &memo->store.rows.columns[memo->states[function]];
}

#endif
