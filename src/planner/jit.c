/*-------------------------------------------------------------------------
 *
 * jit.c
 *	  Keep the estimate of a join that an eddy runs from turning JIT compilation on.
 *
 * Core compiles a statement whose cost passes a threshold.  A few wrong selectivities can make
 * that cost absurd, and compiling then takes far longer than the eddy does.  So the cost counts
 * only as far as it would if no join returned more rows than it reads, and no subquery read
 * its rows again once they are hashed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "jit/jit.h"

#include "planner/planner.h"
#include "planner/statement.h"

/* The statement being planned is taken to cost this many times less than its estimate. */
static double most_growth = 1;

void
aj_jit_note_growth(double growth)
{
	most_growth = Max(most_growth, growth);
}

void
aj_jit_note_join(const AjPlan *plan)
{
	double rows = 0;

	for (int i = 0; i < plan->ninputs; i++)
		rows += plan->inputs[i].rows;
	aj_jit_note_growth(plan->rows / Max(rows, 1));
}

/* Begins a statement.  The result is for aj_jit_finish(), since planning can nest. */
double
aj_jit_begin(void)
{
	const double outer = most_growth;

	most_growth = 1;
	return outer;
}

void
aj_jit_finish(PlannedStmt *statement, double outer)
{
	const Cost cost = statement->planTree->total_cost / most_growth;

	if (most_growth > 1 && cost <= jit_optimize_above_cost)
		statement->jitFlags &= ~PGJIT_OPT3;
	if (most_growth > 1 && cost <= jit_inline_above_cost)
		statement->jitFlags &= ~PGJIT_INLINE;
	if (most_growth > 1 && cost <= jit_above_cost)
		statement->jitFlags = PGJIT_NONE;
	most_growth = outer;
}
