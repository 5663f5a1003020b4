/*-------------------------------------------------------------------------
 *
 * child.c
 *	  Read an input through a child plan.
 *
 * The node initialises and ends its children; this file runs and restarts them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"

#include "source/scan.h"

typedef struct AjChildScan
{
	AjScan scan;
	PlanState *child;
} AjChildScan;

static void
child_read(AjScan *scan, int wanted)
{
	PlanState *child = ((AjChildScan *) scan)->child;
	const AjPlanInput *plan = scan->schema->plan;
	AjWindow *window = scan->window;
	MemoryContext caller = MemoryContextSwitchTo(child->state->es_query_cxt);

	while (!aj_window_is_full(window, wanted))
	{
		TupleTableSlot *slot = ExecProcNode(child);

		if (TupIsNull(slot))
		{
			scan->exhausted = true;
			break;
		}
		slot_getsomeattrs(slot, plan->child_columns);
		for (int column = 0; column < plan->child_columns; column++)
		{
			Datum value = slot->tts_values[column];

			if (column == plan->tid_column)
				value = aj_tid_number_of((ItemPointer) DatumGetPointer(value));
			aj_window_put(window, column, value, slot->tts_isnull[column]);
		}
		window->nrows++;
	}
	MemoryContextSwitchTo(caller);
}

static void
child_restart(AjScan *scan)
{
	PlanState *child = ((AjChildScan *) scan)->child;
	MemoryContext caller = MemoryContextSwitchTo(child->state->es_query_cxt);

	/* With changed parameters, it restarts itself when next called. */
	if (child->chgParam == NULL)
		ExecReScan(child);
	MemoryContextSwitchTo(caller);
}

/* The window has copies of the child's values, so nothing else is held. */
static void
child_release(AjScan *scan)
{
}

static const AjScanMethods child_methods = {child_read, child_release,
											child_restart, child_release};

AjScan *
aj_child_scan_create(const AjSchema *schema, PlanState *child)
{
	AjChildScan *scan = palloc0(sizeof(AjChildScan));

	scan->scan.methods = &child_methods;
	scan->scan.schema = schema;
	scan->child = child;
	return &scan->scan;
}
