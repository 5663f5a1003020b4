/*-------------------------------------------------------------------------
 *
 * budget.h
 *	  Account for an eddy's memory.
 *
 * Everything that the node allocates lies under one memory context, so nothing
 * can escape the count.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_BUDGET_H
#define AJ_STORE_BUDGET_H

#include "miscadmin.h"
#include "utils/memutils.h"

typedef struct AjBudget
{
	MemoryContext context;
	double limit; /* all in bytes */
	double used;  /* when last measured */
	double peak;
	double share; /* what one of stock's hash joins may take */
	double disk_used;
	double disk_peak;
} AjBudget;

/* What stock's hash joins of as many inputs may take. */
static inline double
aj_budget_limit(int ninputs)
{
	return (double) get_hash_memory_limit() * (ninputs - 1);
}

static inline void
aj_budget_measure(AjBudget *budget)
{
	budget->used = (double) MemoryContextMemAllocated(budget->context, true);
	budget->peak = Max(budget->peak, budget->used);
}

static inline double
aj_budget_left(const AjBudget *budget)
{
	return budget->limit - budget->used;
}

#endif
