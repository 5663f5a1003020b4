/*-------------------------------------------------------------------------
 *
 * key_index.c
 *	  Plan a search by a correlated scan's keys, in a B-tree that stock's plan does not use.
 *
 * Core passes such an index over if it expects a match among the first rows of another scan,
 * which then reads the whole table for each key that has none.  The search gives its rows in
 * that scan's order, so a LIMIT takes the same ones.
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

#include "planner/subquery/subquery.h"

/* Returns a key by which one of the index's columns can be searched, or NULL. */
static const AjCallKey *
key_for_column(const AjCalls *calls, Relation index, int column, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const AjCallKey *key = lfirst(cell);
		const Var *own = (Var *) aj_without_relabel((Node *) key->own);
		const Oid collation = index->rd_indcollation[column];

		/* The index applies the operator to rows that a policy hides, and before any filter. */
		if (IsA(own, Var) && own->varattno > 0 &&
			own->varattno == index->rd_index->indkey.values[column] &&
			get_op_opfamily_strategy(key->op, index->rd_opfamily[column]) ==
				BTEqualStrategyNumber &&
			(!OidIsValid(collation) || collation == key->collation) &&
			get_func_leakproof(get_opcode(key->op)) &&
			aj_risk_in_call(calls->passed, key->wanted) == AJ_RISK_NONE)
			return key;
	}
	return NULL;
}

/* Returns the keys for as many of the index's first columns as have one. */
static List *
keys_of_index(const AjCalls *calls, Relation index, List *keys)
{
	List *found = NIL;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		(index->rd_index->indcheckxmin &&
		 !TransactionIdPrecedes(
			 HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
			 TransactionXmin)) ||
		RelationGetIndexPredicate(index) != NIL)
		return NIL;
	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index);
		 column++)
	{
		const AjCallKey *key = key_for_column(calls, index, column, keys);

		if (key == NULL)
			break;
		found = lappend(found, unconstify(AjCallKey *, key));
	}
	return found;
}

static Expr *
compare(const AjCallKey *key, Expr *left)
{
	Expr *clause =
		make_opclause(key->op, BOOLOID, false, left, copyObject(key->wanted),
					  InvalidOid, key->collation);

	set_opfuncid((OpExpr *) clause);
	return clause;
}

static IndexScan *
make_search(const Scan *scan, Oid index, List *keys)
{
	IndexScan *search = makeNode(IndexScan);
	Plan *plan = &search->scan.plan;
	ListCell *cell;

	plan->plan_node_id = AJ_NONE;
	plan->plan_rows = scan->plan.plan_rows;
	plan->plan_width = scan->plan.plan_width;
	plan->parallel_safe = scan->plan.parallel_safe;
	plan->extParam = bms_copy(scan->plan.allParam);
	plan->allParam = bms_copy(scan->plan.allParam);
	search->scan.scanrelid = scan->scanrelid;
	search->indexid = index;
	search->indexorderdir = ForwardScanDirection;
	foreach(cell, keys)
	{
		const AjCallKey *key = lfirst(cell);
		Var *column = copyObject((Var *) aj_without_relabel((Node *) key->own));

		column->varno = INDEX_VAR;
		column->varattno = (AttrNumber) (foreach_current_index(cell) + 1);
		search->indexqual =
			lappend(search->indexqual, compare(key, (Expr *) column));
		search->indexqualorig =
			lappend(search->indexqualorig, compare(key, copyObject(key->own)));
	}
	return search;
}

/* Plans the search of the index with the most keys.  "is_whole" tells if that has no other column. */
static IndexScan *
plan_search(const AjCalls *calls, const Scan *scan, Relation table, List *keys,
			bool *is_whole)
{
	Oid best = InvalidOid;
	List *best_keys = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(
			lfirst_oid(cell),
			rt_fetch(scan->scanrelid, calls->statement->rtable)->rellockmode);
		List *found = keys_of_index(calls, index, keys);
		const bool has_all =
			list_length(found) == IndexRelationGetNumberOfKeyAttributes(index);

		if (list_length(found) > list_length(best_keys) ||
			(list_length(found) == list_length(best_keys) && has_all))
		{
			best = lfirst_oid(cell);
			best_keys = found;
			*is_whole = has_all;
		}
		index_close(index, NoLock);
	}
	return best_keys != NIL ? make_search(scan, best, best_keys) : NULL;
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

/* Sorts the search's rows as the scan gives them.  "order" is that scan's index, or NULL. */
static Plan *
sort_like_scan(IndexScan *search, List *columns, Relation table, Relation order,
			   bool is_backward)
{
	const int relid = (int) search->scan.scanrelid;
	const int ncolumns =
		order ? IndexRelationGetNumberOfKeyAttributes(order) : 0;
	Sort *sort = makeNode(Sort);

	columns = list_copy(columns);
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

		add_sort_column(sort, &columns,
						makeVar(relid, column->attnum, column->atttypid,
								column->atttypmod, column->attcollation, 0),
						get_opfamily_member(
							order->rd_opfamily[i], order->rd_opcintype[i],
							order->rd_opcintype[i],
							descends != is_backward ? BTGreaterStrategyNumber :
													  BTLessStrategyNumber),
						order->rd_indcollation[i], nulls_first != is_backward);
	}
	add_sort_column(sort, &columns,
					makeVar(relid, SelfItemPointerAttributeNumber, TIDOID, -1,
							InvalidOid, 0),
					is_backward ? get_commutator(TIDLessOperator) :
								  TIDLessOperator,
					InvalidOid, false);
	search->scan.plan.targetlist = aj_targets_of(columns);
	aj_put_above(&sort->plan, &search->scan.plan);
	return &sort->plan;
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

/*
 * aj_plan_key_index
 *		Returns a plan that finds the rows with a call's keys, or NULL.
 *
 * Its rows begin with the "columns", and must then pass the "filters".  Both lists get what
 * an index scan's own conditions need.
 */
Plan *
aj_plan_key_index(const AjCalls *calls, const Scan *scan, List *keys,
				  List **columns, List **filters)
{
	const IndexScan *walk =
		IsA(scan, IndexScan) ? (const IndexScan *) scan : NULL;
	Relation table;
	Relation order;
	IndexScan *search = NULL;
	Plan *plan;
	bool is_whole = false;

	if (!enable_indexscan || (walk == NULL && !IsA(scan, SeqScan)))
		return NULL;
	table = table_open(
		rt_fetch(scan->scanrelid, calls->statement->rtable)->relid, NoLock);
	order = walk ? index_open(walk->indexid, NoLock) : NULL;
	if (table->rd_tableam == GetHeapamTableAmRoutine() &&
		(walk == NULL || walks_in_order(calls, walk, order)))
		search = plan_search(calls, scan, table, keys, &is_whole);
	plan = (Plan *) search;
	if (search != NULL && walk != NULL)
	{
		List *predicate = RelationGetIndexPredicate(order);

		ChangeVarNodes((Node *) predicate, 1, (int) scan->scanrelid, 0);
		*filters =
			list_concat(list_concat(predicate, walk->indexqualorig), *filters);
	}
	if (search != NULL)
	{
		*columns =
			list_concat_unique(*columns, pull_var_clause((Node *) *filters, 0));
		search->scan.plan.targetlist = aj_targets_of(*columns);

		/* A B-tree has equal entries in the table's order. */
		if (walk != NULL || !is_whole)
			plan = sort_like_scan(
				search, *columns, table, order,
				walk && ScanDirectionIsBackward(walk->indexorderdir));
	}
	if (order != NULL)
		index_close(order, NoLock);
	table_close(table, NoLock);
	return plan;
}
