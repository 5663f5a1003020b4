/*-------------------------------------------------------------------------
 *
 * search.c
 *	  Plan a search by a scan's keys, in a B-tree that stock's plan does not use.
 *
 * Core passes such an index over if it expects a match among the first rows of another scan,
 * which then reads the whole table for each key that has none.  The rows are put into that
 * scan's order, so a LIMIT takes the same ones.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "planner/subquery/subquery.h"

/* Can a column of the index be searched by an operator that has "own" on its left? */
bool
aj_can_search(Relation index, int column, Expr *own, Oid op, Oid collation)
{
	const Var *var = (Var *) aj_without_relabel((Node *) own);

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		(index->rd_index->indcheckxmin &&
		 !TransactionIdPrecedes(
			 HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
			 TransactionXmin)))
		return false;

	/* The index applies the operator to rows that a policy hides, and before any filter. */
	return IsA(var, Var) && var->varattno > 0 &&
		   var->varattno == index->rd_index->indkey.values[column] &&
		   op_in_opfamily(op, index->rd_opfamily[column]) &&
		   (!OidIsValid(index->rd_indcollation[column]) ||
			index->rd_indcollation[column] == collation) &&
		   get_func_leakproof(get_opcode(op)) &&
		   RelationGetIndexPredicate(index) == NIL;
}

/* Returns a clause by which one of the index's columns can be searched for a key, or NULL. */
static Expr *
clause_for_column(const AjCalls *calls, Relation index, int column, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const AjCallKey *key = lfirst(cell);

		if (aj_can_search(index, column, key->own, key->op, key->collation) &&
			aj_risk_in_call(calls->passed, key->wanted) == AJ_RISK_NONE)
			return make_opclause(key->op, BOOLOID, false, copyObject(key->own),
								 copyObject(key->wanted), InvalidOid,
								 key->collation);
	}
	return NULL;
}

/* Returns clauses for as many of the index's first columns as have a key. */
static List *
clauses_for_index(const AjCalls *calls, Relation index, List *keys)
{
	List *found = NIL;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index);
		 column++)
	{
		Expr *clause = clause_for_column(calls, index, column, keys);

		if (clause == NULL)
			break;
		found = lappend(found, clause);
	}
	return found;
}

/* The clauses are for the index's first columns, and have those on their left. */
IndexScan *
aj_make_search(const Scan *scan, Oid index, List *clauses)
{
	IndexScan *search = makeNode(IndexScan);
	Plan *plan = &search->scan.plan;
	ListCell *cell;

	plan->plan_node_id = AJ_NONE;
	plan->plan_width = scan->plan.plan_width;
	plan->parallel_safe = scan->plan.parallel_safe;
	plan->extParam = bms_copy(scan->plan.allParam);
	plan->allParam = bms_copy(scan->plan.allParam);
	search->scan.scanrelid = scan->scanrelid;
	search->indexid = index;
	search->indexorderdir = ForwardScanDirection;
	fix_opfuncids((Node *) clauses);
	search->indexqualorig = clauses;
	search->indexqual = copyObject(clauses);
	foreach(cell, search->indexqual)
	{
		Var *column = linitial(pull_var_clause(lfirst(cell), 0));

		column->varno = INDEX_VAR;
		column->varattno = (AttrNumber) (foreach_current_index(cell) + 1);
	}
	return search;
}

/* Lists the search of the index with the most keys.  "is_whole" tells if that has no other column. */
static List *
search_keys(const AjCalls *calls, const Scan *scan, Relation table, List *keys,
			bool *is_whole)
{
	Oid best = InvalidOid;
	List *best_clauses = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(
			lfirst_oid(cell),
			rt_fetch(scan->scanrelid, calls->statement->rtable)->rellockmode);
		List *found = clauses_for_index(calls, index, keys);
		const bool has_all =
			list_length(found) == IndexRelationGetNumberOfKeyAttributes(index);

		if (list_length(found) > list_length(best_clauses) ||
			(list_length(found) == list_length(best_clauses) && has_all))
		{
			best = lfirst_oid(cell);
			best_clauses = found;
			*is_whole = has_all;
		}
		index_close(index, NoLock);
	}
	return best_clauses != NIL ?
			   list_make1(aj_make_search(scan, best, best_clauses)) :
			   NIL;
}

static void
add_sort_column(Sort *sort, List **columns, Var *column, Oid op, Oid collation,
				bool nulls_first)
{
	*columns = lappend(*columns, column);
	sort->sortColIdx[sort->numCols] = (AttrNumber) list_length(*columns);
	sort->sortOperators[sort->numCols] = op;
	sort->collations[sort->numCols] = collation;
	sort->nullsFirst[sort->numCols++] = nulls_first;
}

/* Describes the scan's order, and adds its columns.  "order" is that scan's index, or NULL. */
static Sort *
order_of_scan(const Scan *scan, List **columns, Relation table, Relation order)
{
	const int relid = (int) scan->scanrelid;
	const bool is_backward =
		order &&
		ScanDirectionIsBackward(((const IndexScan *) scan)->indexorderdir);
	const int ncolumns =
		order ? IndexRelationGetNumberOfKeyAttributes(order) : 0;
	Sort *sort = makeNode(Sort);

	sort->sortColIdx = palloc(sizeof(AttrNumber) * (ncolumns + 1));
	sort->sortOperators = palloc(sizeof(Oid) * (ncolumns + 1));
	sort->collations = palloc(sizeof(Oid) * (ncolumns + 1));
	sort->nullsFirst = palloc(sizeof(bool) * (ncolumns + 1));
	for (int i = 0; i < ncolumns; i++)
	{
		Form_pg_attribute column = TupleDescAttr(
			RelationGetDescr(table), order->rd_index->indkey.values[i] - 1);
		const bool descends = (order->rd_indoption[i] & INDOPTION_DESC) != 0;
		const bool nulls_first =
			(order->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0;

		add_sort_column(sort, columns,
						makeVar(relid, column->attnum, column->atttypid,
								column->atttypmod, column->attcollation, 0),
						get_opfamily_member(
							order->rd_opfamily[i], order->rd_opcintype[i],
							order->rd_opcintype[i],
							descends != is_backward ? BTGreaterStrategyNumber :
													  BTLessStrategyNumber),
						order->rd_indcollation[i], nulls_first != is_backward);
	}
	add_sort_column(sort, columns,
					makeVar(relid, SelfItemPointerAttributeNumber, TIDOID, -1,
							InvalidOid, 0),
					is_backward ? get_commutator(TIDLessOperator) :
								  TIDLessOperator,
					InvalidOid, false);
	return sort;
}

/* Is it an index scan that walks a B-tree of plain columns, and does not look a key up? */
static bool
walks_in_order(const AjCalls *calls, const IndexScan *scan, Relation index)
{
	ListCell *cell;

	if (index->rd_rel->relam != BTREE_AM_OID ||
		RelationGetIndexExpressions(index) != NIL)
		return false;
	foreach(cell, scan->indexqualorig)
	{
		const OpExpr *clause = lfirst(cell);

		if (bms_overlap(aj_parameters_in(calls->statement, lfirst(cell)),
						calls->changing) &&
			!(IsA(clause, OpExpr) &&
			  get_mergejoin_opfamilies(clause->opno) == NIL))
			return false;
	}
	return aj_subplans_in(scan->indexqualorig) == NIL;
}

/* Returns one plan for the rows of some searches. */
Plan *
aj_append_searches(List *searches, List *columns)
{
	Append *append = makeNode(Append);
	ListCell *cell;

	foreach(cell, searches)
		((Plan *) lfirst(cell))->targetlist = aj_targets_of(columns);
	if (list_length(searches) == 1)
		return linitial(searches);
	aj_put_above(&append->plan, linitial(searches));
	outerPlan(append) = NULL;
	append->appendplans = searches;
	append->first_partial_plan = list_length(searches);
	aj_prune_nothing(append);
	return &append->plan;
}

/*
 * aj_plan_search
 *		Returns a plan that finds the rows with a call's keys, or NULL.
 *
 * If there are no keys, it finds those of an OR's arms.  "search" comes with the node's own
 * columns and filters, and gets what an index scan's conditions need.
 */
Plan *
aj_plan_search(const AjCalls *calls, const Scan *scan, List *keys,
			   AjSearch *search)
{
	const IndexScan *walk =
		IsA(scan, IndexScan) ? (const IndexScan *) scan : NULL;
	Relation table;
	Relation order;
	List *searches = NIL;
	List *columns = NIL;
	bool is_whole = false;

	/* An extension may have made up the scan's index, for EXPLAIN. */
	if (!enable_indexscan ||
		(walk ? !SearchSysCacheExists1(INDEXRELID,
									   ObjectIdGetDatum(walk->indexid)) :
				!IsA(scan, SeqScan)))
		return NULL;
	table = table_open(
		rt_fetch(scan->scanrelid, calls->statement->rtable)->relid, NoLock);
	order = walk ? index_open(walk->indexid, NoLock) : NULL;
	if (table->rd_tableam == GetHeapamTableAmRoutine() &&
		(walk == NULL || walks_in_order(calls, walk, order)))
		searches = keys != NIL ?
					   search_keys(calls, scan, table, keys, &is_whole) :
					   aj_search_arms(calls, scan, table);
	if (searches != NIL && walk != NULL)
	{
		List *predicate = RelationGetIndexPredicate(order);

		ChangeVarNodes((Node *) predicate, 1, (int) scan->scanrelid, 0);
		search->filters = list_concat(
			list_concat(predicate, walk->indexqualorig), search->filters);
	}
	if (searches != NIL)
	{
		search->columns = list_concat_unique(
			search->columns, pull_var_clause((Node *) search->filters, 0));
		columns = list_copy(search->columns);
		search->order = order_of_scan(scan, &columns, table, order);
	}

	/* A B-tree has equal entries in the table's order. */
	if (walk == NULL && is_whole)
		search->order = NULL;
	if (order != NULL)
		index_close(order, NoLock);
	table_close(table, NoLock);
	return searches != NIL ? aj_append_searches(searches, columns) : NULL;
}
