/*-------------------------------------------------------------------------
 *
 * jit.c
 *	  Keep the estimate of a join that an eddy runs from turning JIT compilation on.
 *
 * Core compiles a statement whose cost passes a threshold.  A few wrong selectivities can make
 * that cost absurd, and compiling then takes far longer than the eddy does.  So the cost counts
 * only as far as it would if no join returned more rows than it reads.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "jit/jit.h"
#include "optimizer/planner.h"

#include "planner/planner.h"

static planner_hook_type previous_planner;

/* Some join of the statement being planned is expected to multiply its rows by this. */
static double most_growth = 1;

void
aj_jit_note_join(const AjPlan *plan)
{
	double rows = 0;

	for (int i = 0; i < plan->ninputs; i++)
		rows += plan->inputs[i].rows;
	most_growth = Max(most_growth, plan->rows / Max(rows, 1));
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int options,
			   ParamListInfo parameters)
{
	const double outer = most_growth;
	PlannedStmt *statement;
	Cost cost;

	most_growth = 1;
	statement = (previous_planner ? previous_planner : standard_planner)(
		query, text, options, parameters);
	cost = statement->planTree->total_cost / most_growth;
	if (most_growth > 1 && cost <= jit_optimize_above_cost)
		statement->jitFlags &= ~PGJIT_OPT3;
	if (most_growth > 1 && cost <= jit_inline_above_cost)
		statement->jitFlags &= ~PGJIT_INLINE;
	if (most_growth > 1 && cost <= jit_above_cost)
		statement->jitFlags = PGJIT_NONE;
	most_growth = outer;
	return statement;
}

void
aj_jit_install(void)
{
	previous_planner = planner_hook;
	planner_hook = plan_statement;
}
