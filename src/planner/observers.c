/*-------------------------------------------------------------------------
 *
 * observers.c
 *	  Recognise statements that can observe the order of a join's rows, or their duplicates.
 *
 * SQL promises no order, but stock's plans give the same one in every run, and applications
 * rely on that: for pages of results, for the order of locks, and for sums of floats.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "planner/guards.h"

/* Returns the operator by which an aggregate takes an extreme, or InvalidOid if it does not. */
Oid
aj_extreme_operator(Oid aggregate)
{
	return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop,
						   ObjectIdGetDatum(aggregate));
}

/* Is it an extreme, or a built-in aggregate that counts or adds up exactly? */
static bool
ignores_order(Oid aggregate)
{
	const Oid type = get_func_rettype(aggregate);

	if (OidIsValid(aj_extreme_operator(aggregate)))
		return true;
	return aggregate < FirstGenbkiObjectId &&
		   (type == INT8OID || type == NUMERICOID || type == INTERVALOID ||
			type == MONEYOID);
}

static bool
collects_in_order(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Aggref) && !ignores_order(((Aggref *) node)->aggfnoid))
		return true;
	if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == ARRAY_SUBLINK)
		return true;
	return expression_tree_walker(node, collects_in_order, context);
}

/* Does the query return one row, or groups that it sorts by all of their keys? */
static bool
has_total_order(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->groupClause)
	{
		if (get_sortgroupref_clause_noerr(
				lfirst_node(SortGroupClause, cell)->tleSortGroupRef,
				query->sortClause) == NULL)
			return false;
	}
	return query->groupingSets == NIL &&
		   (query->hasAggs || query->groupClause != NIL);
}

static bool
observes_order(const Query *query)
{
	if (query->commandType != CMD_SELECT || query->rowMarks != NIL ||
		query->hasWindowFuncs || query->hasDistinctOn)
		return true;
	if ((query->limitCount != NULL || query->limitOffset != NULL) &&
		!has_total_order(query))
		return true;
	if ((query->hasAggs || query->hasSubLinks) &&
		collects_in_order((Node *) list_make3(query->targetList,
											  query->havingQual,
											  query->jointree),
						  NULL))
		return true;
	return contain_volatile_functions((Node *) query->targetList);
}

/* May this query level, or one around it, observe the order of the level's join? */
bool
aj_order_matters(const PlannerInfo *root)
{
	for (; root != NULL; root = root->parent_root)
	{
		if (observes_order(root->parse))
			return true;
	}
	return false;
}

/*
 * Returns the number of rows that are wanted of a query level, or 0 if that is not known.
 * It leaves OFFSET out, since all pages of a result must come from the same decisions.
 */
double
aj_page_size(PlannerInfo *root)
{
	const Const *count;

	if (root->parse->limitOffset == NULL)
		return root->tuple_fraction >= 1 ? root->tuple_fraction : 0;
	count = (Const *) estimate_expression_value(root, root->parse->limitCount);
	return count != NULL && IsA(count, Const) && !count->constisnull ?
			   (double) Max(DatumGetInt64(count->constvalue), 1) :
			   0;
}

static bool
counts_duplicates(Node *node, void *context)
{
	if (node != NULL && IsA(node, Aggref))
		return ((Aggref *) node)->aggdistinct == NIL &&
			   !OidIsValid(aj_extreme_operator(((Aggref *) node)->aggfnoid));
	return node != NULL &&
		   expression_tree_walker(node, counts_duplicates, context);
}

/* Is the level's result the same however often each row of its join comes? */
bool
aj_ignores_duplicates(PlannerInfo *root)
{
	const Query *query = root->parse;
	List *output = list_make2(root->processed_tlist, query->havingQual);

	return (query->hasAggs || query->groupClause != NIL ||
			(query->distinctClause != NIL && !query->hasWindowFuncs)) &&
		   !counts_duplicates((Node *) output, NULL) &&
		   !aj_has_effects(root, output);
}

/* Must all rows of the level's join be read before it returns any? */
static bool
reads_all_rows(const Query *query)
{
	if (query->groupClause == NIL)
		return query->hasAggs;
	return query->sortClause != NIL &&
		   contain_agg_clause(get_sortgroupclause_expr(
			   linitial(query->sortClause), query->targetList));
}

/* Might a LIMIT, a cursor or an EXISTS, at this level or around it, want only some of its rows? */
bool
aj_may_be_cut_short(const PlannerInfo *root)
{
	for (; root != NULL && !reads_all_rows(root->parse);
		 root = root->parent_root)
	{
		if (root->tuple_fraction > 0 || root->parse->limitCount != NULL)
			return true;
	}
	return false;
}
