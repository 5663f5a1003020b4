/*-------------------------------------------------------------------------
 *
 * child.c
 *	  Read an input through a child plan.
 *
 * The node ends its children; this file initialises, runs and restarts them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"

#include "source/scan.h"

typedef struct AjChildScan
{
	AjScan scan;
	AjChild *child;
} AjChildScan;

PlanState *
aj_child_state(AjChild *child)
{
	if (child->state == NULL)
	{
		EState *estate = child->parent->ss.ps.state;
		MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

		child->state = ExecInitNode(child->plan, estate, child->eflags);
		child->parent->custom_ps =
			lappend(child->parent->custom_ps, child->state);
		MemoryContextSwitchTo(caller);
	}
	return child->state;
}

/*
 * Adds the child's next rows to the window, until that is full with "limit"
 * rows.  True if they have ended.
 */
bool
aj_child_fetch(AjChild *child, AjWindow *window, int limit)
{
	PlanState *state = aj_child_state(child);
	const int ncolumns = list_length(child->plan->targetlist);
	const int tid_column = window->schema->plan->tid_column;
	MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);
	bool ended = false;

	while (!aj_window_is_full(window, limit))
	{
		TupleTableSlot *slot = ExecProcNode(state);

		ended = TupIsNull(slot);
		if (ended)
			break;
		slot_getsomeattrs(slot, ncolumns);
		for (int column = 0; column < ncolumns; column++)
		{
			Datum value = slot->tts_values[column];

			if (column == tid_column)
				value = aj_tid_number_of((ItemPointer) DatumGetPointer(value));
			aj_window_put(window, column, value, slot->tts_isnull[column]);
		}
		window->nrows++;
	}
	MemoryContextSwitchTo(caller);
	return ended;
}

static void
child_read(AjScan *scan, int wanted)
{
	scan->exhausted =
		aj_child_fetch(((AjChildScan *) scan)->child, scan->window, wanted);
}

static void
child_restart(AjScan *scan)
{
	PlanState *state = ((AjChildScan *) scan)->child->state;

	/* With changed parameters, it restarts itself when next called. */
	if (state != NULL && state->chgParam == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(state->state->es_query_cxt);

		ExecReScan(state);
		MemoryContextSwitchTo(caller);
	}
}

/* The window has copies of the child's values, so nothing else is held. */
static void
child_release(AjScan *scan)
{
}

static const AjScanMethods child_methods = {child_read, child_release,
											child_restart, child_release};

AjScan *
aj_child_scan_create(const AjSchema *schema, AjChild *child)
{
	AjChildScan *scan = palloc0(sizeof(AjChildScan));

	scan->scan.methods = &child_methods;
	scan->scan.schema = schema;
	scan->child = child;
	return &scan->scan;
}
