/*-------------------------------------------------------------------------
 *
 * budget.h
 *	  Account for an eddy's memory.
 *
 * Everything that the node allocates lies under one memory context, so nothing
 * can escape the count.  Shared memory counts for each process that uses it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_BUDGET_H
#define AJ_STORE_BUDGET_H

#include "miscadmin.h"
#include "utils/memutils.h"

/* Small budgets are exceeded rather than hold less than this in one table. */
#define AJ_LEAST_ROOM 32768.0

/* The share of the budget that builds leave for an aggregate's tables. */
#define AJ_AGGREGATE_SHARE 0.125

typedef struct AjBudget
{
	MemoryContext context;
	double limit;  /* all in bytes */
	double used;   /* when last measured */
	double peak;   /* of what is private */
	double shared; /* what it uses of other processes' too */
	double share;  /* what one of stock's hash joins may take */
	double disk_used;
	double disk_peak;
	double disk_written;
} AjBudget;

/* What so many of stock's hash joins may take. */
static inline double
aj_budget_limit(int hash_tables)
{
	return (double) get_hash_memory_limit() * hash_tables;
}

static inline void
aj_budget_measure(AjBudget *budget)
{
	budget->used = (double) MemoryContextMemAllocated(budget->context, true);
	budget->peak = Max(budget->peak, budget->used);
	budget->used += budget->shared;
}

static inline double
aj_budget_left(const AjBudget *budget)
{
	return budget->limit - budget->used;
}

/* Must one of an aggregate's n tables be emptied, rather than grow by that much? */
static inline bool
aj_budget_evicts(AjBudget *budget, int ntables, double bytes, double growth)
{
	if (bytes <= AJ_LEAST_ROOM ||
		bytes + growth <= AJ_AGGREGATE_SHARE * budget->limit / ntables)
		return false;
	aj_budget_measure(budget);
	return growth > aj_budget_left(budget);
}

#endif
