/*-------------------------------------------------------------------------
 *
 * rows.c
 *	  Hand the rows of a node's output to its parent.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"

#include "node/node.h"

static int
output_column(const AjNode *node, int place)
{
	int column = 0;

	while (node->places[column] != place)
		column++;
	return column;
}

/*
 * Decides which slot the output is loaded into, and how.  A target list of plain columns
 * is written straight into the result slot.
 */
static void
map_output(AjNode *node)
{
	List *targets = node->scan.ss.ps.plan->targetlist;
	ListCell *cell;

	node->projects =
		node->plan->nsort_keys > 0 || node->scan.ss.ps.qual != NULL;
	foreach(cell, targets)
		node->projects |= !IsA(lfirst_node(TargetEntry, cell)->expr, Var);
	node->slot = node->projects ? node->scan.ss.ss_ScanTupleSlot :
								  node->scan.ss.ps.ps_ResultTupleSlot;
	node->nattributes =
		node->projects ? node->output->layout->ncolumns : list_length(targets);
	node->attributes = palloc(sizeof(int) * node->nattributes);
	node->columns = palloc(sizeof(int) * node->nattributes);
	for (int i = 0; i < node->nattributes; i++)
	{
		node->attributes[i] = node->projects ? node->places[i] : i;
		node->columns[i] =
			node->projects ?
				i :
				output_column(
					node, ((Var *) list_nth_node(TargetEntry, targets, i)->expr)
								  ->varattno -
							  1);
	}
}

static inline void
load_row(AjNode *node, uint32 row)
{
	TupleTableSlot *slot = node->slot;

	for (int i = 0; i < node->nattributes; i++)
	{
		const AjColumn *column = &node->output->rows.columns[node->columns[i]];

		slot->tts_values[node->attributes[i]] = column->values[row];
		slot->tts_isnull[node->attributes[i]] = aj_column_is_null(column, row);
	}
}

/* Puts one of the eddy's rows into the scan slot of a node that projects. */
void
aj_node_load_row(AjNode *node, uint32 row)
{
	load_row(node, row);
}

/* Returns the node's result for the row in the scan slot. */
TupleTableSlot *
aj_node_project(AjNode *node)
{
	PlanState *state = &node->scan.ss.ps;

	ResetExprContext(state->ps_ExprContext);
	return ExecProject(state->ps_ProjInfo);
}

static inline TupleTableSlot *
return_row(AjNode *node)
{
	TupleTableSlot *slot = node->slot;

	/* The parent may have had the last row copied into the slot's own memory. */
	if (unlikely(TTS_SHOULDFREE(slot)))
		ExecClearTuple(slot);
	load_row(node, node->next_row++);
	if (node->projects)
		return aj_node_project(node);
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
	slot->tts_nvalid = (AttrNumber) node->nattributes;
	return slot;
}

/* Gets the next rows into the output.  Returns false at the end. */
bool
aj_node_refill(AjNode *node)
{
	bool found = node->refill(node);

	node->next_row = 0;
	node->nrows = found ? node->output->nrows : 0;
	return found;
}

static pg_noinline TupleTableSlot *
refill_and_return(AjNode *node)
{
	return aj_node_refill(node) ?
			   return_row(node) :
			   ExecClearTuple(node->scan.ss.ps.ps_ResultTupleSlot);
}

static TupleTableSlot *
exec_node(PlanState *state)
{
	AjNode *node = (AjNode *) state;

	CHECK_FOR_INTERRUPTS();
	return likely(node->next_row < node->nrows) ? return_row(node) :
												  refill_and_return(node);
}

/* Returns the groups that pass HAVING, or the rows that pass their last tests. */
static TupleTableSlot *
exec_filtered(PlanState *state)
{
	AjNode *node = (AjNode *) state;

	while (node->next_row < node->nrows || aj_node_refill(node))
	{
		CHECK_FOR_INTERRUPTS();
		load_row(node, node->next_row++);
		if (ExecQualAndReset(state->qual, state->ps_ExprContext))
			return aj_node_project(node);
		InstrCountFiltered1(state, 1);
	}
	return ExecClearTuple(state->ps_ResultTupleSlot);
}

/* Prepares the node to hand rows on.  Its output and places must have been set. */
void
aj_node_begin_rows(AjNode *node)
{
	PlanState *state = &node->scan.ss.ps;

	map_output(node);

	/* Core makes no projection if the scan list is all that is returned. */
	if (node->projects && state->ps_ProjInfo == NULL)
		ExecAssignProjectionInfo(state, node->slot->tts_tupleDescriptor);
	node->next = state->qual ? exec_filtered : exec_node;
}

TupleTableSlot *
aj_node_exec(CustomScanState *scan)
{
	return ((AjNode *) scan)->next(&scan->ss.ps);
}
