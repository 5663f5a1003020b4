/*-------------------------------------------------------------------------
 *
 * scan.c
 *	  Answer the calls of a scan by scanning, from an index, or by hashing.
 *
 * The outer plan is stock's scan.  The inner one, if there is one, searches indexes that stock's
 * plan does not use: for a call's key, or for each arm of an OR.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"

#include "keyed/keyed.h"
#include "keyed/search.h"
#include "source/server/meter.h"

/*
 * Storing a row costs up to twice as much as testing it.  At this price, the one call that
 * builds the table adds about a quarter to stock's work so far.
 */
#define AJ_SCAN_PRICE 6

/* A scan that needs more than this work for each row looks at the index. */
#define AJ_PATIENCE 128

/* If the index's rows must be sorted, one is collected for this much of the scan's work. */
#define AJ_WORK_PER_COLLECTED_ROW 32

typedef enum AjKeyedPhase
{
	/* The call has not been asked for a row yet. */
	AJ_KEYED_NEW,

	/* The source applies all of its filters, as in stock. */
	AJ_KEYED_SCANNING,

	AJ_KEYED_SEARCHING,

	/* The rows come from the table, and after those from the source, which adds to it. */
	AJ_KEYED_PROBING,
	AJ_KEYED_STORING,

	AJ_KEYED_ENDED
} AjKeyedPhase;

/* The node's state, which lives as long as the query.  Only this file writes it. */
typedef struct AjKeyedScan
{
	AjKeyed keyed;
	AjKeyedPhase phase;

	/* This takes the place of the source's qual, and evaluates one of the next two. */
	ExprState shell;
	ExprState *stock_qual;
	ExprState *scan_filters;
	int work_per_row;

	ExprState *filters;
	ExprState *tests;

	/* The table has been filled from a row, if only from one with a null key. */
	bool has_had_row;

	/* The source passes whatever row it has when its work gets to this, to hand control back. */
	int64 pause_at;
	bool is_paused;

	AjKeyedSearch search;

	/* A call first pauses after this much work.  That doubles whenever pausing has been in vain. */
	int64 patience;
	bool has_searched;

	/* The index needs no sort, and has been better than the scan. */
	bool prefers_index;
} AjKeyedScan;

static Datum
test_source_row(ExprState *shell, ExprContext *context, bool *is_null)
{
	AjKeyedScan *node =
		(AjKeyedScan *) ((char *) shell - offsetof(AjKeyedScan, shell));
	ExprState *qual =
		node->phase == AJ_KEYED_STORING ? node->scan_filters : node->stock_qual;

	node->keyed.work += node->work_per_row;
	*is_null = false;
	if (qual == NULL || DatumGetBool(ExecEvalExpr(qual, context, is_null)))
		return BoolGetDatum(true);
	node->is_paused = node->keyed.work >= node->pause_at;
	return BoolGetDatum(node->is_paused);
}

static void
enter(AjKeyedScan *node, AjKeyedPhase phase)
{
	node->phase = phase;
	node->pause_at = PG_INT64_MAX;
}

/* A scan of another index may take fewer predicate locks than this one would. */
static bool
may_use_index(const AjKeyedScan *node)
{
	return innerPlanState(node) != NULL &&
		   node->keyed.scan.ss.ps.state->es_epq_active == NULL &&
		   (IsA(outerPlanState(node), SeqScanState) ||
			!IsolationIsSerializable());
}

static void
begin_scanning(AjKeyedScan *node)
{
	const int budget = intVal(aj_keyed_item(&node->keyed, AJ_KEYED_BUDGET));

	enter(node, AJ_KEYED_SCANNING);
	node->keyed.calls[AJ_BY_SCAN]++;

	if (may_use_index(node))
		node->pause_at = budget >= 0 ? Max(budget, 1) : node->patience;
}

static void
begin_searching(AjKeyedScan *node)
{
	AjKeyed *keyed = &node->keyed;

	enter(node, AJ_KEYED_SEARCHING);
	keyed->calls[AJ_BY_INDEX]++;
	node->has_searched = true;
	aj_search_begin(&node->search);

	/* Hashing would read as far as the scan has not. */
	keyed->longest =
		Max(keyed->longest, (int64) keyed->tuples * node->work_per_row);
}

/*
 * The search of an OR runs its subqueries again, and descends once for each of their rows.  So
 * it waits until the scan has hashed them, and has done as much work.
 */
static bool
has_paid_for_subqueries(const AjKeyedScan *node)
{
	int64 work = 0;
	ListCell *cell;

	foreach(cell, IsA(node->search.plan, AppendState) ?
					  outerPlanState(node)->subPlan :
					  NIL)
	{
		const SubPlanState *subplan = lfirst(cell);

		if (subplan->subplan->useHashTable && subplan->hashtable == NULL)
			return false;
		if (subplan->subplan->useHashTable)
			work +=
				(int64) subplan->hashtable->hashtab->members * AJ_METER_DESCENT;
	}
	return work <= node->keyed.work;
}

/*
 * Is the index better for the rest of this call?  A sort needs all of its rows, which may be far
 * more than the scan has yet to read.  So those are collected beside the scan.
 */
static bool
index_has_won(AjKeyedScan *node)
{
	if (node->search.order != NULL)
		return has_paid_for_subqueries(node) &&
			   aj_search_collect(&node->search,
								 node->keyed.work / AJ_WORK_PER_COLLECTED_ROW +
									 1);
	node->prefers_index =
		(int64) node->search.nreturned * AJ_PATIENCE < node->keyed.work;
	return node->prefers_index;
}

static TupleTableSlot *
next_by_scan(AjKeyedScan *node)
{
	PlanState *source = outerPlanState(node);
	TupleTableSlot *row = ExecProcNode(source);

	if (!node->is_paused)
	{
		if (TupIsNull(row))
			enter(node, AJ_KEYED_ENDED);
		else if (node->pause_at != PG_INT64_MAX &&
				 !aj_search_leave_out(
					 &node->search,
					 &((ScanState *) source)->ss_ScanTupleSlot->tts_tid))
			node->pause_at = PG_INT64_MAX;
		return row;
	}
	node->is_paused = false;
	if (source->instrument != NULL)
		InstrUpdateTupleCount(source->instrument, -1);
	node->pause_at = node->keyed.work * 2;
	if (index_has_won(node))
	{
		/* This releases its page, since it may never be read again. */
		ExecReScan(source);
		node->keyed.calls[AJ_BY_SCAN]--;
		begin_searching(node);
	}
	return NULL;
}

static TupleTableSlot *
if_passes(AjKeyedScan *node, ExprState *qual, TupleTableSlot *row)
{
	return row && ExecQual(qual, aj_keyed_context(&node->keyed, row)) ? row :
																		NULL;
}

static TupleTableSlot *
next_by_index(AjKeyedScan *node)
{
	TupleTableSlot *row = aj_search_next(&node->search);

	if (row == NULL)
	{
		enter(node, AJ_KEYED_ENDED);
		return NULL;
	}
	node->keyed.credit += AJ_METER_INDEX_ROW;
	return if_passes(node, node->tests, if_passes(node, node->filters, row));
}

/* Hashes the call's keys, and returns false if the call has gone into another phase. */
static bool
hash_call(AjKeyedScan *node)
{
	AjKeyed *keyed = &node->keyed;

	if (!aj_keyed_hash_call(keyed))
	{
		keyed->calls[AJ_BY_HASH]--;
		aj_keyed_restart_source(keyed);
		begin_scanning(node);
		return false;
	}
	return true;
}

static void
begin_call(AjKeyedScan *node)
{
	AjKeyed *keyed = &node->keyed;

	node->has_had_row &= keyed->table != NULL;

	/* A fixed budget is for the index, if there is one. */
	if ((may_use_index(node) &&
		 intVal(aj_keyed_item(keyed, AJ_KEYED_BUDGET)) >= 0) ||
		!aj_keyed_may_hash(keyed, AJ_SCAN_PRICE))
	{
		(node->prefers_index ? begin_searching : begin_scanning)(node);
		return;
	}
	keyed->calls[AJ_BY_HASH]++;
	enter(node, AJ_KEYED_STORING);
	if (!node->has_had_row || !hash_call(node))
		return;
	if (keyed->wanted.present != aj_keyed_all(keyed))
	{
		enter(node, AJ_KEYED_ENDED);
		return;
	}
	aj_row_table_seek(keyed->table,
					  aj_keyed_hash(&keyed->wanted, keyed->wanted.present));
	enter(node, AJ_KEYED_PROBING);
}

static TupleTableSlot *
next_stored(AjKeyedScan *node)
{
	TupleTableSlot *row = aj_keyed_next_stored(&node->keyed);

	if (row == NULL)
	{
		node->keyed.credit += node->keyed.work;
		enter(node, AJ_KEYED_STORING);
	}
	return if_passes(node, node->tests, row);
}

/* Adds the source's next row to the table, and returns it if the call wants it. */
static TupleTableSlot *
store_next(AjKeyedScan *node)
{
	AjKeyed *keyed = &node->keyed;
	const uint32 all = aj_keyed_all(keyed);
	TupleTableSlot *row =
		keyed->is_complete ? NULL : ExecProcNode(outerPlanState(node));
	uint32 hash;

	if (TupIsNull(row))
	{
		keyed->is_complete = true;
		enter(node, AJ_KEYED_ENDED);
		return NULL;
	}
	if (!node->has_had_row && !hash_call(node))
		return NULL;
	node->has_had_row = true;
	aj_keyed_hash_row(keyed, row);
	if (keyed->own.present != all)
		return NULL;
	hash = aj_keyed_hash(&keyed->own, all);
	if (!aj_keyed_store(keyed, hash, row))
		enter(node, AJ_KEYED_SCANNING);
	return keyed->wanted.present == all &&
				   hash == aj_keyed_hash(&keyed->wanted, all) ?
			   if_passes(node, node->tests, row) :
			   NULL;
}

static TupleTableSlot *
exec_scan(CustomScanState *scan)
{
	AjKeyedScan *node = (AjKeyedScan *) scan;
	TupleTableSlot *row = NULL;

	while (TupIsNull(row))
	{
		switch (node->phase)
		{
			case AJ_KEYED_NEW:
				begin_call(node);
				break;
			case AJ_KEYED_SCANNING:
				row = next_by_scan(node);
				break;
			case AJ_KEYED_SEARCHING:
				row = next_by_index(node);
				break;
			case AJ_KEYED_PROBING:
				row = next_stored(node);
				break;
			case AJ_KEYED_STORING:
				row = store_next(node);
				break;
			case AJ_KEYED_ENDED:
				return NULL;
		}
	}
	return aj_keyed_project(&node->keyed, row);
}

static void
begin_scan(CustomScanState *scan, EState *estate, int eflags)
{
	AjKeyedScan *node = (AjKeyedScan *) scan;
	const AjKeyed *keyed = &node->keyed;
	PlanState *source;

	aj_keyed_begin(&node->keyed, eflags);
	source = outerPlanState(node);
	node->tests =
		ExecInitQual(aj_keyed_exprs(keyed, AJ_KEYED_TESTS), &scan->ss.ps);
	node->filters =
		ExecInitQual(aj_keyed_exprs(keyed, AJ_KEYED_FILTERS), &scan->ss.ps);
	node->scan_filters =
		ExecInitQual(aj_keyed_exprs(keyed, AJ_KEYED_SCAN_FILTERS), source);
	node->patience = AJ_PATIENCE;
	node->work_per_row = IsA(source, IndexScanState) ? AJ_METER_INDEX_ROW : 1;
	aj_search_init(&node->search, innerPlanState(node),
				   aj_keyed_item(keyed, AJ_KEYED_ORDER));
	node->stock_qual = source->qual;
	node->shell = (ExprState){.type = T_ExprState,
							  .flags = EEO_FLAG_IS_QUAL,
							  .evalfunc = test_source_row};
	source->qual = &node->shell;
}

static void
rescan_scan(CustomScanState *scan)
{
	AjKeyedScan *node = (AjKeyedScan *) scan;

	if (node->search.sort != NULL)
		node->patience = node->has_searched ?
							 Max(node->patience / 2, AJ_PATIENCE) :
							 node->patience * 2;
	node->has_searched = false;
	aj_search_end(&node->search);
	aj_keyed_rescan(&node->keyed);
	enter(node, AJ_KEYED_NEW);
}

static void
end_scan(CustomScanState *scan)
{
	aj_search_end(&((AjKeyedScan *) scan)->search);
	aj_keyed_end(scan);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Keyed Scan",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = exec_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan_scan,
	.ExplainCustomScan = aj_keyed_explain,
};

static Node *
create_state(CustomScan *plan)
{
	AjKeyed *node = (AjKeyed *) newNode(sizeof(AjKeyedScan), T_CustomScanState);

	node->scan.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods aj_keyed_scan_methods = {
	.CustomName = "Keyed Scan",
	.CreateCustomScanState = create_state,
};
