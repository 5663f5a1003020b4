/*-------------------------------------------------------------------------
 *
 * order.c
 *	  Hand rows on in the order of the first input's scan.
 *
 * While that input drives, its rows come in order.  Whatever the eddy finds under
 * another driver involves only rows that it has yet to reach.  Those results are
 * sorted, and merged in when it drives again or when the join ends.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/tuplesort.h"

#include "eddy/eddy.h"
#include "node/node.h"

/*
 * The state for sorting the rows that come out of order, and merging them with the
 * others.  Only this file writes it.  It lives as long as the node, and a rescan empties
 * it.
 */
typedef struct AjMerger
{
	/*
	 * A row to be sorted is the output's columns, the sort keys and a serial number.  The
	 * number breaks ties, which a sort would otherwise break by its LIMIT and OFFSET.
	 */
	TupleTableSlot *row;
	List *keys;
	AttrNumber *attributes;
	Oid *operators;
	Oid *collations;
	bool *nulls_first;
	SortSupport orders;

	/*
	 * The sort is NULL until a row comes out of order.  It takes rows while "collecting".
	 */
	Tuplesortstate *sort;
	bool collecting;

	/* The sort may still be asked for this many rows. */
	int64 unread;

	/* This has the least sorted row that is left, or is empty until that is fetched. */
	TupleTableSlot *head;

	/* The eddy has no more rows. */
	bool ended;

	/* EXPLAIN shows this count, which is for all scans together. */
	double rows_sorted;
} AjMerger;

void
aj_order_begin(AjNode *node)
{
	const int nkeys = node->plan->nsort_keys + 1;
	PlanState *state = &node->scan.ss.ps;
	TupleDesc desc = CreateTemplateTupleDesc(node->nattributes + nkeys);
	AjMerger *merger = palloc0(sizeof(AjMerger));
	const AjPlanSortKey serial = {
		(Expr *) makeNullConst(INT8OID, -1, InvalidOid), Int8LessOperator};

	for (int i = 0; i < node->nattributes; i++)
		TupleDescCopyEntry(desc, (AttrNumber) (i + 1),
						   node->slot->tts_tupleDescriptor,
						   (AttrNumber) (node->attributes[i] + 1));
	merger->attributes = palloc(sizeof(AttrNumber) * nkeys);
	merger->operators = palloc(sizeof(Oid) * nkeys);
	merger->collations = palloc(sizeof(Oid) * nkeys);
	merger->nulls_first = palloc(sizeof(bool) * nkeys);
	merger->orders = palloc0(sizeof(SortSupportData) * nkeys);
	for (int i = 0; i < nkeys; i++)
	{
		const AjPlanSortKey *key =
			i < nkeys - 1 ? &node->plan->sort_keys[i] : &serial;

		merger->attributes[i] = (AttrNumber) (node->nattributes + i + 1);
		merger->operators[i] = key->op;
		merger->collations[i] = key->collation;
		merger->nulls_first[i] = key->nulls_first;
		merger->keys = lappend(merger->keys, ExecInitExpr(key->expr, state));
		TupleDescInitEntry(desc, merger->attributes[i], NULL,
						   exprType((Node *) key->expr), -1, 0);
	}
	merger->row = ExecInitExtraTupleSlot(state->state, desc, &TTSOpsVirtual);
	merger->head =
		ExecInitExtraTupleSlot(state->state, desc, &TTSOpsMinimalTuple);
	node->merger = merger;
}

void
aj_order_reset(AjNode *node)
{
	AjMerger *merger = node->merger;

	ExecClearTuple(merger->head);
	if (merger->sort)
		tuplesort_end(merger->sort);
	merger->sort = NULL;
	merger->unread = 0;
	merger->collecting = merger->ended = false;
}

double
aj_order_rows_sorted(const AjNode *node)
{
	return node->merger->rows_sorted;
}

/* Puts one of the eddy's rows into the scan slot, and with its keys into "row". */
static void
load_with_keys(AjNode *node, uint32 number)
{
	ExprContext *econtext = node->scan.ss.ps.ps_ExprContext;
	TupleTableSlot *row = ExecClearTuple(node->merger->row);
	ListCell *cell;

	ResetExprContext(econtext);
	aj_node_load_row(node, number);
	for (int i = 0; i < node->nattributes; i++)
	{
		row->tts_values[i] = node->slot->tts_values[node->attributes[i]];
		row->tts_isnull[i] = node->slot->tts_isnull[node->attributes[i]];
	}
	foreach(cell, node->merger->keys)
	{
		int i = node->nattributes + foreach_current_index(cell);

		row->tts_values[i] = ExecEvalExprSwitchContext(lfirst(cell), econtext,
													   &row->tts_isnull[i]);
	}
	ExecStoreVirtualTuple(row);
}

/* Makes "head" the least sorted row that is left.  Returns false if there is none. */
static bool
find_head(AjMerger *merger)
{
	if (merger->collecting)
		tuplesort_performsort(merger->sort);
	merger->collecting = false;
	if (TTS_EMPTY(merger->head) && merger->unread > 0)
	{
		merger->unread--;
		if (!tuplesort_gettupleslot(merger->sort, true, false, merger->head,
									NULL))
			merger->unread = 0;
	}
	return !TTS_EMPTY(merger->head);
}

/*
 * Begins a new sort, and moves the rows that are left of the old one to it.  A sort takes
 * no more rows once it has given one.
 */
static void
begin_collecting(AjNode *node)
{
	AjMerger *merger = node->merger;
	const int64 limit = node->plan->limit;
	MemoryContext caller = MemoryContextSwitchTo(node->eddy->budget.context);
	Tuplesortstate *sort = tuplesort_begin_heap(
		merger->row->tts_tupleDescriptor, list_length(merger->keys),
		merger->attributes, merger->operators, merger->collations,
		merger->nulls_first, work_mem, NULL,
		limit > 0 ? TUPLESORT_ALLOWBOUNDED : TUPLESORT_NONE);

	MemoryContextSwitchTo(caller);
	if (limit > 0)
		tuplesort_set_bound(sort, limit);
	for (; find_head(merger); ExecClearTuple(merger->head))
		tuplesort_puttupleslot(sort, merger->head);
	aj_order_reset(node);
	merger->sort = sort;
	merger->collecting = true;
	merger->unread = limit > 0 ? limit : PG_INT64_MAX;
}

static void
collect_rows(AjNode *node)
{
	TupleTableSlot *row = node->merger->row;

	if (!node->merger->collecting)
		begin_collecting(node);

	while (node->next_row < node->nrows)
	{
		load_with_keys(node, node->next_row++);
		row->tts_values[row->tts_nvalid - 1] =
			Int64GetDatum((int64) node->merger->rows_sorted++);
		row->tts_isnull[row->tts_nvalid - 1] = false;
		tuplesort_puttupleslot(node->merger->sort, row);
	}
}

static bool
head_comes_first(AjNode *node)
{
	AjMerger *merger = node->merger;

	load_with_keys(node, node->next_row);
	slot_getallattrs(merger->head);
	for (int i = 0; i < node->plan->nsort_keys; i++)
	{
		SortSupport order = &merger->orders[i];
		int column = merger->attributes[i] - 1;
		int outcome;

		if (order->comparator == NULL)
		{
			order->ssup_cxt = node->eddy->budget.context;
			order->ssup_collation = merger->collations[i];
			order->ssup_nulls_first = merger->nulls_first[i];
			PrepareSortSupportFromOrderingOp(merger->operators[i], order);
		}
		outcome = ApplySortComparator(merger->head->tts_values[column],
									  merger->head->tts_isnull[column],
									  merger->row->tts_values[column],
									  merger->row->tts_isnull[column], order);
		if (outcome != 0)
			return outcome < 0;
	}
	return true;
}

/*
 * Moves "head" to the scan slot.  Its values last until the sort is asked for another
 * row.
 */
static void
take_head(AjNode *node)
{
	TupleTableSlot *head = node->merger->head;

	slot_getallattrs(head);
	for (int i = 0; i < node->nattributes; i++)
	{
		node->slot->tts_values[node->attributes[i]] = head->tts_values[i];
		node->slot->tts_isnull[node->attributes[i]] = head->tts_isnull[i];
	}
	ExecClearTuple(head);
}

/* Puts the next row into the scan slot.  Returns false at the end. */
static bool
load_next(AjNode *node)
{
	AjMerger *merger = node->merger;

	CHECK_FOR_INTERRUPTS();
	while (node->next_row == node->nrows && !merger->ended)
	{
		if (!aj_node_refill(node))
			merger->ended = true;
		else if (!node->eddy->sink->is_in_order)
			collect_rows(node);
	}
	if (find_head(merger) && (merger->ended || head_comes_first(node)))
		take_head(node);
	else if (merger->ended)
		return false;
	else
		aj_node_load_row(node, node->next_row++);
	return true;
}

TupleTableSlot *
aj_order_next(PlanState *state)
{
	while (load_next((AjNode *) state))
	{
		if (ExecQualAndReset(state->qual, state->ps_ExprContext))
			return aj_node_project((AjNode *) state);
		InstrCountFiltered1(state, 1);
	}
	return ExecClearTuple(state->ps_ResultTupleSlot);
}
