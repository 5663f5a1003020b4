/*-------------------------------------------------------------------------
 *
 * rows.c
 *	  Hand the rows of a node's output to its parent.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "expr/selection.h"
#include "node/node.h"

static int
output_column(const AjNode *node, int place)
{
	int column = 0;

	while (node->places[column] != place)
		column++;
	return column;
}

static bool
tests_rows(const AjNode *node)
{
	return node->scan.ss.ps.qual != NULL && node->having == NULL;
}

/* Makes a selection of HAVING, if testing groups that may never be asked for can do no harm. */
static void
prepare_having(AjNode *node, int batch_size)
{
	Expr *qual = make_ands_explicit(node->scan.ss.ps.plan->qual);
	AjEvaluator *evaluator;

	if (node->scan.ss.ps.qual == NULL || !node->plan->is_grouped ||
		aj_clause_may_raise(qual) || contain_volatile_functions((Node *) qual))
		return;
	evaluator = aj_evaluator_create(&node->scan.ss, node->plan);
	for (int i = 0; i < node->output->layout->ncolumns; i++)
		evaluator->refs[node->places[i]] = (AjColumnRef){0, i};
	node->having = aj_selection_create(evaluator, qual);
	node->sequence = palloc(sizeof(uint32) * batch_size);
	node->kept = palloc(sizeof(uint32) * batch_size);
	aj_fill_sequence(node->sequence, 0, batch_size);
}

static void
map_supplies(AjNode *node)
{
	List *targets = node->scan.ss.ps.plan->targetlist;
	int *supplies = palloc(sizeof(int) * list_length(targets));
	ListCell *cell;

	foreach(cell, targets)
	{
		const Var *var = (Var *) lfirst_node(TargetEntry, cell)->expr;

		if (!IsA(var, Var) && !IsA(var, Const))
			return;
		supplies[foreach_current_index(cell)] =
			IsA(var, Var) ? output_column(node, var->varattno - 1) : AJ_NONE;
	}
	if (!tests_rows(node) && node->plan->nsort_keys == 0 &&
		!node->plan->is_paced)
		node->supplies = supplies;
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

	node->projects = node->plan->nsort_keys > 0 || tests_rows(node);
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

/* Leaves the groups that pass HAVING in the output. */
static void
apply_having(AjNode *node)
{
	AjStore *output = node->output;
	AjRows *rows = &output->rows;
	const AjBatch batch = {(int) output->nrows, (int) output->nrows,
						   aj_set_of(0), &node->sequence, &rows};

	output->nrows = aj_selection_apply(node->having, &batch, node->kept);
	InstrCountFiltered1(&node->scan.ss.ps, batch.size - output->nrows);
	for (int i = 0; i < output->layout->ncolumns; i++)
		aj_store_fill(output, i, 0, &rows->columns[i], node->kept,
					  (int) output->nrows, false);
}

/* Gets the next rows into the output.  Returns false at the end. */
bool
aj_node_refill(AjNode *node)
{
	node->next_row = node->nrows = 0;
	while (node->nrows == 0 && node->refill(node))
	{
		if (node->having != NULL)
			apply_having(node);
		node->nrows = node->output->nrows;
	}
	return node->nrows > 0;
}

/* See AjSupplierMethods. */
int
aj_node_supply(PlanState *state, int wanted, AjColumn *columns)
{
	AjNode *node = (AjNode *) state;
	int n;

	if (node->supplies == NULL)
		return AJ_NONE;
	if (node->next_row == node->nrows && !aj_node_refill(node))
		return 0;
	for (int i = 0; i < list_length(state->plan->targetlist); i++)
	{
		const AjColumn *from =
			node->supplies[i] != AJ_NONE ?
				&node->output->rows.columns[node->supplies[i]] :
				NULL;

		if (from != NULL)
			columns[i] =
				(AjColumn){from->values + node->next_row,
						   from->nulls ? from->nulls + node->next_row : NULL};
	}
	n = Min(wanted, (int) (node->nrows - node->next_row));
	node->next_row += n;
	return n;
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
aj_node_begin_rows(AjNode *node, int batch_size)
{
	PlanState *state = &node->scan.ss.ps;

	prepare_having(node, batch_size);
	map_output(node);
	map_supplies(node);

	/* Core makes no projection if the scan list is all that is returned. */
	if (node->projects && state->ps_ProjInfo == NULL)
		ExecAssignProjectionInfo(state, node->slot->tts_tupleDescriptor);
	node->next = tests_rows(node) ? exec_filtered : exec_node;
}

TupleTableSlot *
aj_node_exec(CustomScanState *scan)
{
	return ((AjNode *) scan)->next(&scan->ss.ps);
}
