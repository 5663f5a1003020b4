/*-------------------------------------------------------------------------
 *
 * restrictions.c
 *	  Narrow the ways in which a plan may be run.
 *
 * A cached plan does not know how it will be used: at which isolation level, for a recheck,
 * or by a cursor.  So each run restricts its own copy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#define AJ_WRITES_PLAN
#include "plan.h"

/* Holds an input.  A tuple that has its "stock_after" must be able to look it up. */
void
aj_plan_hold(AjPlan *plan, int number, AjHold hold)
{
	AjPlanInput *input = &plan->inputs[number];

	input->hold = hold;
	input->after = aj_set_union(input->after, input->stock_after);
	aj_set_add(&plan->held, number);
	aj_set_remove(&plan->drivers, number);
}

/* Ends the hold on an input.  The caller must forget any route states made before. */
void
aj_plan_release(AjPlan *plan, int number)
{
	AjPlanInput *input = &plan->inputs[number];

	input->hold = AJ_HOLD_NONE;
	aj_set_remove(&plan->held, number);
	if (aj_set_has(plan->inner, number))
	{
		input->after = AJ_EMPTY_SET;
		aj_set_add(&plan->drivers, number);
	}
}

static void
read_only_through(AjPlanInput *input, int child)
{
	input->child = child;
	input->nlookups = input->nparam_scans = 0;
	input->has_tids = false;
}

/*
 * After a concurrent update, core runs a copy of the plan in which each table's
 * scan node returns just one row.  So all inputs must then come from such nodes, as
 * those that the planner has held for good already do.
 */
void
aj_plan_for_recheck(AjPlan *plan)
{
	for (int i = 0; i < plan->ninputs; i++)
	{
		if (plan->inputs[i].hold == AJ_HOLD_ALWAYS)
			continue;
		read_only_through(&plan->inputs[i], plan->inputs[i].recheck_child);
		aj_plan_release(plan, i);
	}
}

/*
 * Under SERIALIZABLE a scan locks its whole table, and so do a few dozen lookups.  That
 * makes other transactions fail.  So what stock's plan does not scan is read as stock
 * reads it.
 */
void
aj_plan_for_serializable(AjPlan *plan)
{
	for (int i = 0; i < plan->ninputs; i++)
	{
		AjPlanInput *input = &plan->inputs[i];

		if (input->stock_access == AJ_STOCK_SCANS)
			continue;
		if (input->stock_access != AJ_STOCK_READS_INDEX &&
			input->nlookups + input->nparam_scans > 0 &&
			!aj_set_is_empty(input->stock_after))
			aj_plan_hold(plan, i, AJ_HOLD_ALWAYS);
		else if (input->stock_access != AJ_STOCK_PROBES)
		{
			read_only_through(input, input->stock_child != AJ_NONE ?
										 input->stock_child :
										 input->child);
			plan->keeps_driver |= i == 0 && plan->first_rows;
		}
	}
}

/*
 * A remote query sees all that its transaction has written before it began, and does not
 * outlast a rollback to an earlier savepoint.  So if other statements may come between the
 * eddy's rows, it begins none later than stock's plan would: for a lookup, or for one
 * partition after another of a new driver.
 */
void
aj_plan_for_interruptions(AjPlan *plan)
{
	for (int i = 0; i < plan->ninputs; i++)
	{
		AjPlanInput *input = &plan->inputs[i];

		if (!input->is_remote)
			continue;

		/*
		 * Only stock's own parameterised scan may stay, which is the first if there is
		 * one.
		 */
		input->nparam_scans =
			Min(input->nparam_scans, input->stock_access == AJ_STOCK_PROBES);
		if (i > 0 && input->nparts > 0)
			aj_set_remove(&plan->drivers, i);
	}
}
