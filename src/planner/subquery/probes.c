/*-------------------------------------------------------------------------
 *
 * probes.c
 *	  Plan the search of an index for the rows of an IN's subquery that decide one call.
 *
 * Those are the rows that equal the left side, and then the rows that are null.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

#include "planner/subquery/subquery.h"

static Node *
in_table_terms(Node *node, IndexOnlyScan *scan)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varno == INDEX_VAR)
		return (Node *) copyObject(list_nth_node(TargetEntry, scan->indextlist,
												 ((Var *) node)->varattno - 1)
									   ->expr);
	return expression_tree_mutator(node, in_table_terms, scan);
}

static bool
has_all_rows(Oid index)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	const bool has_all = HeapTupleIsValid(tuple) &&
						 heap_attisnull(tuple, Anum_pg_index_indpred, NULL);

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return has_all;
}

/* Returns a table scan's output and then its conditions, in the table's terms; or NIL. */
static List *
describe_scan(Plan *plan)
{
	List *conditions = NIL;

	if (IsA(plan, BitmapHeapScan))
		conditions = ((BitmapHeapScan *) plan)->bitmapqualorig;
	else if (IsA(plan, IndexScan) &&
			 has_all_rows(((IndexScan *) plan)->indexid))
		conditions = ((IndexScan *) plan)->indexqualorig;
	else if (IsA(plan, IndexOnlyScan) &&
			 has_all_rows(((IndexOnlyScan *) plan)->indexid))
		conditions = ((IndexOnlyScan *) plan)->recheckqual;
	else if (!IsA(plan, SeqScan))
		return NIL;
	return (List *) in_table_terms(
		(Node *) list_make2(plan->targetlist,
							list_concat_copy(conditions, plan->qual)),
		(IndexOnlyScan *) plan);
}

static Plan *
search_for(Scan *scan, Oid index, Expr *clause, List *description,
		   const Bitmapset *passed)
{
	Plan *plan = (Plan *) aj_make_search(scan, index, list_make1(clause));

	plan->qual = copyObject(lsecond(description));
	plan->allParam = bms_add_members(plan->allParam, passed);
	plan->extParam = bms_add_members(plan->extParam, passed);
	return plan;
}

/*
 * Returns that plan, or NULL unless the subquery only filters a table that has an index on its
 * one column.  The key is in the node's terms, and reads the "passed" parameters.
 */
Plan *
aj_plan_probe(const AjCalls *calls, Plan *subquery, const AjCallKey *key,
			  const Bitmapset *passed)
{
	Scan *scan =
		(Scan *) (IsA(subquery, Material) ? outerPlan(subquery) : subquery);
	List *description = describe_scan(&scan->plan);
	const RangeTblEntry *entry;
	Relation table;
	Expr *column;
	NullTest *test;
	Plan *plan = NULL;
	ListCell *cell;

	/* The index meets the rows in another order, and computes the left side even if there are none. */
	if (!enable_indexscan || description == NIL ||
		list_length(scan->plan.targetlist) != 1 ||
		!IsA(aj_without_relabel((Node *) key->own), Var) ||
		scan->plan.initPlan != NIL || subquery->initPlan != NIL ||
		aj_subplans_in(description) != NIL ||
		aj_clause_may_fail(NULL, lsecond(description)) ||
		!bms_is_subset(aj_parameters_in(NULL, description), calls->passed) ||
		aj_risk_in_call(passed, key->wanted) != AJ_RISK_NONE)
		return NULL;
	column = linitial_node(TargetEntry, linitial(description))->expr;
	test = makeNode(NullTest);
	test->arg = copyObject(column);
	test->nulltesttype = IS_NULL;
	entry = rt_fetch(scan->scanrelid, calls->statement->rtable);
	table = table_open(entry->relid, NoLock);
	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), entry->rellockmode);

		if (plan == NULL &&
			aj_can_search(index, 0, column, key->op, key->collation))
			plan = aj_append_searches(
				list_make2(search_for(scan, lfirst_oid(cell),
									  make_opclause(key->op, BOOLOID, false,
													copyObject(column),
													copyObject(key->wanted),
													InvalidOid, key->collation),
									  description, passed),
						   search_for(scan, lfirst_oid(cell), (Expr *) test,
									  description, passed)),
				list_make1(column));
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	return plan;
}
