/*-------------------------------------------------------------------------
 *
 * membership.c
 *	  Give an IN or NOT IN only those of its subquery's rows that decide it.
 *
 * Core compares the left side with each row that this node returns.  The result is true if one
 * is equal, and otherwise null if one is equal but for nulls on either side.  So one row of
 * either kind is enough.  To find the second kind, a row is hashed by the keys that are null
 * neither in it nor in the call: once for each *pattern* of nulls that enough calls have had.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/makefuncs.h"

#include "keyed/keyed.h"
#include "source/child.h"

/* Core takes about as long to compare a row as it takes to store one. */
#define AJ_MEMBERSHIP_PRICE 3

/* An index's access to a buffer costs as much as comparing this many rows. */
#define AJ_ROWS_PER_BUFFER 4

/* The node's state, which lives as long as the query.  Only this file writes it. */
typedef struct AjMembership
{
	AjKeyed keyed;

	/* This yields true, false or null, as core's comparison does. */
	ExprState *test;

	/* These list the sets of keys that are not null: in the calls that the table serves, and in its rows. */
	List *call_patterns;
	List *row_patterns;

	/* Calls with other patterns have compared this many rows, and not spent that. */
	int64 compared;

	/* Searching the index has cost this many rows' worth. */
	int64 searched;

	/* A search has found no row that is null, so later ones need not look. */
	bool has_no_nulls;

	/* The call has passed its left side; see planner/subquery/membership.c. */
	bool has_keys;

	/* It has been asked for a row; has gone on to the source's; and needs no more. */
	bool has_begun;
	bool has_read;
	bool has_ended;
} AjMembership;

/* Rows with different patterns may have the same keys in common with a call. */
static uint32
hash_for(const AjKeySide *side, uint32 call_pattern, uint32 row_pattern)
{
	return aj_keyed_hash(side, call_pattern & row_pattern) + call_pattern;
}

/* Compares a row with the left side, and returns true unless they differ. */
static bool
agrees(AjMembership *node, TupleTableSlot *row, bool must_be_equal)
{
	bool is_null;
	const Datum is_equal = ExecEvalExprSwitchContext(
		node->test, aj_keyed_context(&node->keyed, row), &is_null);

	return is_null ? !must_be_equal : DatumGetBool(is_equal);
}

/* Returns the stored row that decides the call as far as any can, or NULL. */
static TupleTableSlot *
probe(AjMembership *node)
{
	AjKeyed *keyed = &node->keyed;
	const uint32 call = keyed->wanted.present;
	ListCell *cell;

	keyed->calls[AJ_BY_HASH]++;
	foreach(cell, node->row_patterns)
	{
		const uint32 pattern = lfirst_int(cell);
		TupleTableSlot *row;

		aj_row_table_seek(keyed->table,
						  hash_for(&keyed->wanted, call, pattern));
		while ((row = aj_keyed_next_stored(keyed)) != NULL)
		{
			if (agrees(node, row, (call & pattern) == aj_keyed_all(keyed)))
				return row;
		}
	}
	return NULL;
}

/* Stores a row for calls without nulls, and for those with only nulls. */
static void
store_row(AjMembership *node, TupleTableSlot *row)
{
	AjKeyed *keyed = &node->keyed;
	const uint32 all = aj_keyed_all(keyed);
	uint32 pattern;
	bool is_new;

	aj_keyed_hash_row(keyed, row);
	pattern = keyed->own.present;
	is_new = !list_member_int(node->row_patterns, (int) pattern);

	/* Rows without nulls are sought first, since only they can be equal. */
	if (is_new)
		node->row_patterns = pattern == all ?
								 lcons_int((int) pattern, node->row_patterns) :
								 lappend_int(node->row_patterns, (int) pattern);

	/* Where there is no key to compare, any one row will do. */
	if (is_new &&
		!aj_keyed_store(keyed, hash_for(&keyed->own, 0, pattern), row))
		return;
	if (is_new || pattern != 0)
		aj_keyed_store(keyed, hash_for(&keyed->own, all, pattern), row);
}

/* Reads the source's next row, and stores it if there is a table. */
static TupleTableSlot *
read_on(AjMembership *node)
{
	AjKeyed *keyed = &node->keyed;
	TupleTableSlot *row =
		keyed->is_complete ? NULL : ExecProcNode(outerPlanState(node));

	if (TupIsNull(row))
	{
		keyed->is_complete = keyed->table != NULL;
		return NULL;
	}
	keyed->work++;
	if (keyed->table != NULL)
		store_row(node, row);
	return row;
}

/* Stores all rows once more, for the present call's pattern.  Returns false if there is no room. */
static bool
add_pattern(AjMembership *node)
{
	AjKeyed *keyed = &node->keyed;
	const uint32 call = keyed->wanted.present;

	node->compared -= AJ_MEMBERSHIP_PRICE * keyed->work;
	keyed->credit += keyed->price * keyed->work;
	ExecReScan(outerPlanState(node));
	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(node));

		if (TupIsNull(row))
			break;
		aj_keyed_hash_row(keyed, row);
		if (!aj_keyed_store(
				keyed, hash_for(&keyed->own, call, keyed->own.present), row))
			return false;
	}
	node->call_patterns = lappend_int(node->call_patterns, (int) call);
	return true;
}

/*
 * Answers a call whose pattern the table does not serve, by reading the source from its start.
 * Once such calls have paid for it, one of them reads to the end and adds its pattern.
 */
static TupleTableSlot *
search_source(AjMembership *node)
{
	AjKeyed *keyed = &node->keyed;
	PlanState *source = outerPlanState(node);
	TupleTableSlot *row;

	/* Core reads all rows for such a call.  A table that has them needs the source's place no more. */
	keyed->credit += keyed->longest;
	while (keyed->table != NULL && read_on(node) != NULL)
		;
	if (keyed->table != NULL &&
		node->compared >= AJ_MEMBERSHIP_PRICE * keyed->work &&
		add_pattern(node))
		return probe(node);

	keyed->calls[AJ_BY_SCAN]++;
	ExecReScan(source);
	do
	{
		row = ExecProcNode(source);
		node->compared++;
	} while (!TupIsNull(row) && !agrees(node, row, false));
	node->has_ended = true;
	return TupIsNull(row) ? NULL : row;
}

/*
 * The index serves until it has cost as much as hashing, or as one reading if core would have
 * hashed at once.  It takes other predicate locks.
 */
static bool
prefers_index(const AjMembership *node)
{
	const int readings =
		intVal(aj_keyed_item(&node->keyed, AJ_KEYED_BUDGET)) == 0 ?
			1 :
			AJ_MEMBERSHIP_PRICE;

	return innerPlanState(node) != NULL && node->has_keys &&
		   !IsolationIsSerializable() &&
		   (double) node->searched < readings * node->keyed.tuples;
}

/* Returns the row that decides the call.  If the left side is null, any one will do. */
static TupleTableSlot *
search_index(AjMembership *node)
{
	AjKeyed *keyed = &node->keyed;
	const int64 buffers = aj_buffers_accessed();
	const bool has_key =
		aj_keyed_hash_call(keyed) && keyed->wanted.present != 0;
	PlanState *plan = has_key ? innerPlanState(node) : outerPlanState(node);
	TupleTableSlot *row;
	int64 work;

	if (has_key && node->has_no_nulls)
		plan = castNode(AppendState, plan)->appendplans[0];
	ExecReScan(plan);
	row = ExecProcNode(plan);
	work = (aj_buffers_accessed() - buffers + 1) * AJ_ROWS_PER_BUFFER;
	node->searched += work;
	keyed->credit += work * AJ_MEMBERSHIP_PRICE;
	keyed->calls[AJ_BY_INDEX]++;
	node->has_no_nulls |= TupIsNull(row);
	node->has_ended = true;
	return TupIsNull(row) ? NULL : row;
}

/* Returns the call's first row, or NULL if that is to be the source's next one. */
static TupleTableSlot *
begin_call(AjMembership *node)
{
	AjKeyed *keyed = &node->keyed;

	if (prefers_index(node))
		return search_index(node);

	/* Core computes the left side only if the subquery has a row.  With an index, it cannot fail. */
	if (!node->has_keys ||
		(keyed->longest == 0 && innerPlanState(node) == NULL) ||
		!aj_keyed_may_hash(keyed, AJ_MEMBERSHIP_PRICE) ||
		!aj_keyed_hash_call(keyed))
	{
		keyed->calls[AJ_BY_SCAN]++;
		if (keyed->table != NULL)
			aj_keyed_restart_source(keyed);
		return NULL;
	}
	if (keyed->work == 0)
	{
		list_free(node->row_patterns);
		list_free(node->call_patterns);
		node->row_patterns = NIL;
		node->call_patterns = list_make2_int((int) aj_keyed_all(keyed), 0);
	}
	return list_member_int(node->call_patterns, (int) keyed->wanted.present) ?
			   probe(node) :
			   search_source(node);
}

/* Each row that is read is returned too, so core sees all that the table has not had. */
static TupleTableSlot *
exec_membership(CustomScanState *scan)
{
	AjMembership *node = (AjMembership *) scan;
	AjKeyed *keyed = &node->keyed;
	TupleTableSlot *row = node->has_begun ? NULL : begin_call(node);

	node->has_begun = true;
	if (row != NULL || node->has_ended)
		return aj_keyed_project(keyed, row);
	if (keyed->table != NULL && !node->has_read)
		keyed->credit += keyed->work;
	node->has_read = true;
	return aj_keyed_project(keyed, read_on(node));
}

static void
begin_membership(CustomScanState *scan, EState *estate, int eflags)
{
	AjMembership *node = (AjMembership *) scan;

	aj_keyed_begin(&node->keyed, eflags);
	node->test = ExecInitExpr(
		make_ands_explicit(aj_keyed_exprs(&node->keyed, AJ_KEYED_TESTS)),
		&scan->ss.ps);
}

static void
rescan_membership(CustomScanState *scan)
{
	AjMembership *node = (AjMembership *) scan;

	node->has_keys = bms_overlap(scan->ss.ps.chgParam, node->keyed.parameters);
	node->has_no_nulls &=
		bms_is_subset(scan->ss.ps.chgParam, node->keyed.parameters);
	node->has_begun = node->has_read = node->has_ended = false;
	aj_keyed_rescan(&node->keyed);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Keyed Membership",
	.BeginCustomScan = begin_membership,
	.ExecCustomScan = exec_membership,
	.EndCustomScan = aj_keyed_end,
	.ReScanCustomScan = rescan_membership,
	.ExplainCustomScan = aj_keyed_explain,
};

static Node *
create_state(CustomScan *plan)
{
	AjKeyed *node =
		(AjKeyed *) newNode(sizeof(AjMembership), T_CustomScanState);

	node->scan.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods aj_membership_methods = {
	.CustomName = "Keyed Membership",
	.CreateCustomScanState = create_state,
};
