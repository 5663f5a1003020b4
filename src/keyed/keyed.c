/*-------------------------------------------------------------------------
 *
 * keyed.c
 *	  Hash a keyed node's source, when the work that stock's plan wastes has paid for that.
 *
 * Each row that stock's plan would test earns *credit*, and each row that is stored spends some.
 * So hashing adds only a fixed share to stock's work, however soon the calls end.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/ruleutils.h"

#include "expr/deferral.h"
#include "flat_explain.h"
#include "keyed/keyed.h"

/* Setting a table up costs as much as testing this many rows. */
#define AJ_TABLE_WORK 500

/* A stored row takes about this many bytes besides its values. */
#define AJ_ROW_OVERHEAD 48

/* Rows that will not fit in memory cost this many times as much. */
#define AJ_DISK_PRICE 2

/* However many nodes share the memory, each gets this many bytes. */
#define AJ_LEAST_MEMORY 65536

static void
begin_side(AjKeyed *node, AjKeySide *side, List *exprs, List *functions)
{
	side->exprs = palloc(sizeof(ExprState *) * node->nkeys);
	side->functions = palloc(sizeof(FmgrInfo) * node->nkeys);
	side->hashes = palloc(sizeof(uint32) * node->nkeys);
	for (int i = 0; i < node->nkeys; i++)
	{
		side->exprs[i] = ExecInitExpr(list_nth(exprs, i), &node->scan.ss.ps);
		fmgr_info(list_nth_oid(functions, i), &side->functions[i]);
	}
}

void
aj_keyed_begin(AjKeyed *node, int eflags)
{
	PlanState *state = &node->scan.ss.ps;
	ListCell *cell;

	Assert(!(eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));

	/* Rows come from the source, the table or an index, and so in any kind of slot. */
	state->outeropsset = true;
	state->outeropsfixed = false;
	if (state->ps_ProjInfo == NULL)
		ExecAssignProjectionInfo(state, NULL);

	/* A Material keeps its rows only if it is told that it will be read again. */
	outerPlanState(state) = ExecInitNode(
		outerPlan(state->plan), state->state,
		eflags |
			(IsA(outerPlan(state->plan), Material) ? EXEC_FLAG_REWIND : 0));
	innerPlanState(state) = ExecInitNode(innerPlan(state->plan), state->state,
										 eflags & ~EXEC_FLAG_REWIND);
	node->slot = ExecInitExtraTupleSlot(
		state->state, ExecGetResultType(outerPlanState(state)),
		&TTSOpsMinimalTuple);
	node->tuples = floatVal(aj_keyed_item(node, AJ_KEYED_TUPLES));
	node->nkeys = list_length(aj_keyed_exprs(node, AJ_KEYED_OWN));
	begin_side(node, &node->own, aj_keyed_exprs(node, AJ_KEYED_OWN),
			   aj_keyed_item(node, AJ_KEYED_OWN_HASHES));
	begin_side(node, &node->wanted, aj_keyed_exprs(node, AJ_KEYED_WANTED),
			   aj_keyed_item(node, AJ_KEYED_WANTED_HASHES));
	foreach(cell, (List *) aj_keyed_item(node, AJ_KEYED_PARAMETERS))
		node->parameters = bms_add_member(node->parameters, lfirst_int(cell));
}

static void
hash_keys(AjKeyed *node, AjKeySide *side, int first, int end)
{
	ExprContext *context = node->scan.ss.ps.ps_ExprContext;
	MemoryContext caller =
		MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

	for (int i = first; i < end; i++)
	{
		bool is_null;
		const Datum value = ExecEvalExpr(side->exprs[i], context, &is_null);

		if (is_null)
			continue;
		side->present |= 1U << i;
		side->hashes[i] = DatumGetUInt32(FunctionCall1Coll(
			&side->functions[i],
			list_nth_oid(aj_keyed_item(node, AJ_KEYED_COLLATIONS), i), value));
	}
	MemoryContextSwitchTo(caller);
}

/* Returns one hash for some of a side's keys, none of which may be null. */
uint32
aj_keyed_hash(const AjKeySide *side, uint32 keys)
{
	uint32 hash = keys;

	Assert((keys & ~side->present) == 0);
	for (int i = 0; keys != 0; i++, keys >>= 1)
	{
		if (keys & 1)
			hash = murmurhash32(hash_combine(hash, side->hashes[i]));
	}
	return hash;
}

void
aj_keyed_hash_row(AjKeyed *node, TupleTableSlot *row)
{
	aj_keyed_context(node, row);
	node->own.present = 0;
	hash_keys(node, &node->own, 0, node->nkeys);
}

static void
hash_later_keys(void *context)
{
	AjKeyed *node = context;

	hash_keys(node, &node->wanted, 1, node->nkeys);
}

/*
 * aj_keyed_hash_call
 *		Hashes the keys that a call wants, or returns false if stock's plan must answer it.
 *
 * The source must have had a row, so that stock's plan would compute the first key too.  It
 * might not get to the others, so their errors are left for it to raise.
 */
bool
aj_keyed_hash_call(AjKeyed *node)
{
	node->wanted.present = 0;
	hash_keys(node, &node->wanted, 0, 1);
	return node->nkeys == 1 || aj_attempt(hash_later_keys, node);
}

/* The table is of no use unless the source stands where that ends. */
void
aj_keyed_drop_table(AjKeyed *node)
{
	if (node->table == NULL)
		return;
	ExecClearTuple(node->slot);
	aj_row_table_destroy(node->table);
	node->table = NULL;
	node->is_complete = false;
}

/* Takes the source back to its first row, and credits the work that it has done. */
void
aj_keyed_restart_source(AjKeyed *node)
{
	PlanState *source = outerPlanState(node);

	aj_keyed_drop_table(node);
	node->longest = Max(node->longest, node->work);
	node->credit += node->work;
	node->work = 0;
	if (source->chgParam == NULL)
		ExecReScan(source);
}

static Size
memory_limit(const AjKeyed *node)
{
	return Max(get_hash_memory_limit() /
				   intVal(aj_keyed_item(node, AJ_KEYED_SHARERS)),
			   AJ_LEAST_MEMORY);
}

/*
 * Is the next call to be answered by hashing?  If so, there is a table.  "price" is the credit
 * that storing a row in memory takes.
 */
bool
aj_keyed_may_hash(AjKeyed *node, int price)
{
	const int budget = intVal(aj_keyed_item(node, AJ_KEYED_BUDGET));
	const int width = outerPlanState(node)->plan->plan_width + AJ_ROW_OVERHEAD;

	if (node->table != NULL)
		return true;

	/* A recheck of one row has its scans return just that row. */
	if (node->nkeys == 0 || node->is_too_large ||
		node->scan.ss.ps.state->es_epq_active != NULL)
		return false;
	if (node->longest * width > (int64) memory_limit(node))
		price *= AJ_DISK_PRICE;
	node->price = budget >= 0 ? 0 : price;
	if (node->credit <
		(budget >= 0 ? budget : AJ_TABLE_WORK + price * node->longest))
		return false;
	node->table = aj_row_table_create(memory_limit(node), &node->usage);
	return true;
}

/* Stores a row of the source.  If there is no credit or no room for that, it drops the table instead. */
bool
aj_keyed_store(AjKeyed *node, uint32 hash, TupleTableSlot *row)
{
	MemoryContext caller;
	MinimalTuple tuple;
	bool is_copy;

	if (node->credit < node->price)
	{
		aj_keyed_drop_table(node);
		return false;
	}
	node->credit -= node->price;
	node->rows_hashed++;
	caller = MemoryContextSwitchTo(
		node->scan.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	tuple = ExecFetchSlotMinimalTuple(row, &is_copy);
	MemoryContextSwitchTo(caller);
	node->is_too_large = !aj_row_table_add(node->table, hash, tuple);
	if (node->is_too_large)
		aj_keyed_drop_table(node);
	return !node->is_too_large;
}

/* Returns the next row of the table's present probe, or NULL. */
TupleTableSlot *
aj_keyed_next_stored(AjKeyed *node)
{
	MinimalTuple row = aj_row_table_next(node->table);

	CHECK_FOR_INTERRUPTS();
	return row ? ExecStoreMinimalTuple(row, node->slot, false) : NULL;
}

/* Ends a call.  While there is a table, the source stays where it is. */
void
aj_keyed_rescan(AjKeyed *node)
{
	PlanState *source = outerPlanState(node);

	if (!bms_is_subset(node->scan.ss.ps.chgParam, node->parameters))
	{
		aj_keyed_restart_source(node);
		node->credit = node->longest = 0;
	}
	else if (node->table == NULL)
		aj_keyed_restart_source(node);
	else
	{
		bms_free(source->chgParam);
		source->chgParam = NULL;
	}
}

/* Returns the node's output for a row of its source, which may be none. */
TupleTableSlot *
aj_keyed_project(AjKeyed *node, TupleTableSlot *row)
{
	if (TupIsNull(row))
		return NULL;
	aj_keyed_context(node, row);
	return ExecProject(node->scan.ss.ps.ps_ProjInfo);
}

void
aj_keyed_end(CustomScanState *scan)
{
	aj_keyed_drop_table((AjKeyed *) scan);
	ExecEndNode(outerPlanState(scan));
	ExecEndNode(innerPlanState(scan));
}

void
aj_keyed_explain(CustomScanState *scan, List *ancestors, ExplainState *es)
{
	static const char *const labels[AJ_KEYED_WAYS] = {
		"Calls by Scan", "Calls by Index", "Calls by Hash"};
	const AjKeyed *node = (AjKeyed *) scan;
	const bool shows_all = es->format != EXPLAIN_FORMAT_TEXT;
	List *context =
		set_deparse_context_plan(es->deparse_cxt, scan->ss.ps.plan, ancestors);
	List *keys = NIL;
	ListCell *cell;

	aj_flatten_node_name(scan, ancestors, es);
	foreach(cell, aj_keyed_exprs(node, AJ_KEYED_OWN))
		keys = lappend(keys,
					   deparse_expression(lfirst(cell), context, true, false));
	if (keys != NIL)
		ExplainPropertyList("Hashed By", keys, es);
	if (!es->analyze)
		return;
	for (int way = 0; way < AJ_KEYED_WAYS; way++)
	{
		if (shows_all || node->calls[way] > 0)
			ExplainPropertyInteger(labels[way], NULL, node->calls[way], es);
	}
	if (shows_all || node->rows_hashed > 0)
	{
		ExplainPropertyInteger("Rows Hashed", NULL, node->rows_hashed, es);
		ExplainPropertyInteger("Hash Memory", "kB",
							   (node->usage.memory + 1023) / 1024, es);
	}
	if (shows_all || node->usage.disk > 0)
		ExplainPropertyInteger("Hash Disk", "kB",
							   (node->usage.disk + 1023) / 1024, es);
}
