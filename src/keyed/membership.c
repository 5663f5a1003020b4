/*-------------------------------------------------------------------------
 *
 * membership.c
 *	  Give an IN or NOT IN only those of its subquery's rows that decide it.
 *
 * Core compares the left side with each row that this node returns.  The result is true if one
 * is equal, and otherwise null if one is equal but for nulls on either side.  So one row of
 * either kind is enough.  To find the second kind, a row is hashed by the keys that are null
 * neither in it nor in the call: once for each *pattern* of nulls that calls have had.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "keyed/keyed.h"

/* Core takes about as long to compare a row as it takes to store one. */
#define AJ_MEMBERSHIP_PRICE 3

/* Each pattern multiplies the table, so calls with further ones are left to stock's plan. */
#define AJ_MOST_PATTERNS 32

/* The node's state, which lives as long as the query.  Only this file writes it. */
typedef struct AjMembership
{
	AjKeyed keyed;

	/* This yields true, false or null, as core's comparison does. */
	ExprState *test;

	/* These list the sets of keys that are not null, in calls and in the stored rows. */
	List *call_patterns;
	List *row_patterns;

	/* The call has passed its left side; see planner/subquery/membership.c. */
	bool has_keys;

	/* It has been asked for a row, and has gone on to the source's. */
	bool has_begun;
	bool has_read;
} AjMembership;

/* Rows with different patterns may have the same keys in common with a call. */
static uint32
hash_for(const AjKeySide *side, uint32 call_pattern, uint32 row_pattern)
{
	return aj_keyed_hash(side, call_pattern & row_pattern) + call_pattern;
}

/* Returns a stored row with this pattern that is equal to the left side but for nulls, or NULL. */
static TupleTableSlot *
find_row(AjMembership *node, uint32 pattern)
{
	AjKeyed *keyed = &node->keyed;
	const uint32 call = keyed->wanted.present;
	const bool must_be_equal = (call & pattern) == aj_keyed_all(keyed);
	TupleTableSlot *row;

	aj_row_table_seek(keyed->table, hash_for(&keyed->wanted, call, pattern));
	while ((row = aj_keyed_next_stored(keyed)) != NULL)
	{
		bool is_null;
		const Datum is_equal = ExecEvalExprSwitchContext(
			node->test, aj_keyed_context(keyed, row), &is_null);

		if (is_null ? !must_be_equal : DatumGetBool(is_equal))
			return row;
	}
	return NULL;
}

/* Is the call to use the table?  A new pattern needs a new one. */
static bool
may_probe(AjMembership *node)
{
	AjKeyed *keyed = &node->keyed;
	int pattern;

	/* Core computes the left side only if the subquery has a row. */
	if (!node->has_keys || keyed->longest == 0 ||
		!aj_keyed_may_hash(keyed, AJ_MEMBERSHIP_PRICE) ||
		!aj_keyed_hash_call(keyed))
		return false;
	pattern = (int) keyed->wanted.present;
	if (list_member_int(node->call_patterns, pattern))
		return true;
	if (list_length(node->call_patterns) == AJ_MOST_PATTERNS)
		return false;
	node->call_patterns = lappend_int(node->call_patterns, pattern);
	aj_keyed_restart_source(keyed);
	return aj_keyed_may_hash(keyed, AJ_MEMBERSHIP_PRICE);
}

/* Returns the stored row that decides the call as far as any can, or NULL. */
static TupleTableSlot *
begin_call(AjMembership *node)
{
	AjKeyed *keyed = &node->keyed;
	ListCell *cell;

	node->has_begun = true;
	if (!may_probe(node))
	{
		keyed->calls[AJ_BY_SCAN]++;
		if (keyed->table != NULL)
			aj_keyed_restart_source(keyed);
		return NULL;
	}
	keyed->calls[AJ_BY_HASH]++;
	if (keyed->work == 0)
	{
		list_free(node->row_patterns);
		node->row_patterns = NIL;
	}
	foreach(cell, node->row_patterns)
	{
		TupleTableSlot *row = find_row(node, lfirst_int(cell));

		if (row != NULL)
			return row;
	}
	return NULL;
}

static void
store_row(AjMembership *node, TupleTableSlot *row)
{
	AjKeyed *keyed = &node->keyed;
	uint32 pattern;
	bool is_new;
	ListCell *cell;

	aj_keyed_hash_row(keyed, row);
	pattern = keyed->own.present;
	is_new = !list_member_int(node->row_patterns, (int) pattern);

	/* Rows without nulls are sought first, since only they can be equal. */
	if (is_new)
		node->row_patterns = pattern == aj_keyed_all(keyed) ?
								 lcons_int((int) pattern, node->row_patterns) :
								 lappend_int(node->row_patterns, (int) pattern);
	foreach(cell, node->call_patterns)
	{
		const uint32 call = lfirst_int(cell);

		/* Where there is no key to compare, any one row will do. */
		if ((is_new || (call & pattern) != 0) &&
			!aj_keyed_store(keyed, hash_for(&keyed->own, call, pattern), row))
			return;
	}
}

/* Each row that is read is returned too, so core sees all that the table has not had. */
static TupleTableSlot *
exec_membership(CustomScanState *scan)
{
	AjMembership *node = (AjMembership *) scan;
	AjKeyed *keyed = &node->keyed;
	TupleTableSlot *row = node->has_begun ? NULL : begin_call(node);

	if (row != NULL)
		return aj_keyed_project(keyed, row);
	if (keyed->table != NULL && !node->has_read)
		keyed->credit += keyed->work;
	node->has_read = true;
	row = keyed->is_complete ? NULL : ExecProcNode(outerPlanState(node));
	if (TupIsNull(row))
	{
		keyed->is_complete = keyed->table != NULL;
		return NULL;
	}
	keyed->work++;
	if (keyed->table != NULL)
		store_row(node, row);
	return aj_keyed_project(keyed, row);
}

static void
begin_membership(CustomScanState *scan, EState *estate, int eflags)
{
	AjMembership *node = (AjMembership *) scan;

	aj_keyed_begin(&node->keyed, eflags);
	node->test = ExecInitExpr(
		make_ands_explicit(aj_keyed_exprs(&node->keyed, AJ_KEYED_TESTS)),
		&scan->ss.ps);
	node->call_patterns = list_make2_int((int) aj_keyed_all(&node->keyed), 0);
}

static void
rescan_membership(CustomScanState *scan)
{
	AjMembership *node = (AjMembership *) scan;

	node->has_keys = bms_overlap(scan->ss.ps.chgParam, node->keyed.parameters);
	node->has_begun = node->has_read = false;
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
