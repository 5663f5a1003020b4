/*-------------------------------------------------------------------------
 *
 * arms.c
 *	  Plan a search for each arm of a scan's OR, where an arm is an IN or EXISTS.
 *
 * Core can use no index for "owner = 1 OR id IN (SELECT ...)".  It hashes the subquery and tests
 * every row.  That arm's search is for an array of the subquery's values.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "planner/subquery/subquery.h"
#include "settings.h"

/* A search runs the subquery twice more, so that may cost only this share of the scan. */
#define AJ_MOST_SUBQUERY_SHARE 0.1

/* Each arm's index is opened when the executor starts. */
#define AJ_MOST_SEARCHES 8

static bool
is_or_with_subquery(Node *clause)
{
	return is_orclause(clause) &&
		   list_length(((BoolExpr *) clause)->args) <= AJ_MOST_SEARCHES &&
		   aj_subplans_in(clause) != NIL;
}

bool
aj_has_or_with_subquery(const Plan *scan)
{
	ListCell *cell;

	foreach(cell, scan->qual)
	{
		if (is_or_with_subquery(lfirst(cell)))
			return true;
	}
	return false;
}

/* Returns "column = ANY (ARRAY(subquery))" for a hashed SubPlan, or NULL. */
static Expr *
compare_with_array(const AjCalls *calls, const Scan *scan,
				   const SubPlan *hashed)
{
	const OpExpr *test = (OpExpr *) hashed->testexpr;
	const Cost cost = aj_plan_of(calls->statement, hashed->plan_id)->total_cost;
	ScalarArrayOpExpr *clause = makeNode(ScalarArrayOpExpr);
	SubPlan *array;

	if (!hashed->useHashTable || !IsA(test, OpExpr) ||
		!IsA(aj_without_relabel(lsecond(test->args)), Param) ||
		!OidIsValid(get_array_type(hashed->firstColType)) ||
		(cost > AJ_MOST_SUBQUERY_SHARE * scan->plan.total_cost &&
		 aj_enabled != AJ_ENABLED_FORCE))
		return NULL;
	array = aj_copy_struct(hashed, sizeof(SubPlan));
	array->subLinkType = ARRAY_SUBLINK;
	array->testexpr = NULL;
	array->paramIds = NIL;
	array->useHashTable = false;
	clause->opno = test->opno;
	clause->useOr = true;
	clause->inputcollid = test->inputcollid;
	clause->args = list_make2(copyObject(linitial(test->args)), array);
	clause->location = -1;
	return (Expr *) clause;
}

static bool
is_fixed(const AjCalls *calls, Node *value)
{
	return !contain_var_clause(value) && aj_subplans_in(value) == NIL &&
		   bms_is_subset(aj_parameters_in(NULL, value), calls->passed) &&
		   !aj_clause_may_fail(NULL, value);
}

/* Returns a clause that compares its left side with fixed values, if the conjunct implies one. */
static Expr *
as_comparison(const AjCalls *calls, const Scan *scan, Expr *conjunct)
{
	const OpExpr *clause = (OpExpr *) conjunct;
	const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *) conjunct;

	if (IsA(conjunct, SubPlan))
		return compare_with_array(calls, scan, (SubPlan *) conjunct);
	if (IsA(list, ScalarArrayOpExpr))
		return list->useOr && is_fixed(calls, lsecond(list->args)) ?
				   copyObject(conjunct) :
				   NULL;
	if (!IsA(clause, OpExpr) || list_length(clause->args) != 2)
		return NULL;
	if (is_fixed(calls, lsecond(clause->args)))
		return copyObject(conjunct);
	return is_fixed(calls, linitial(clause->args)) &&
				   OidIsValid(get_commutator(clause->opno)) ?
			   make_opclause(get_commutator(clause->opno), BOOLOID, false,
							 copyObject(lsecond(clause->args)),
							 copyObject(linitial(clause->args)), InvalidOid,
							 clause->inputcollid) :
			   NULL;
}

static bool
suits(Relation index, Expr *comparison)
{
	const OpExpr *clause = (OpExpr *) comparison;
	const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *) comparison;

	return IsA(clause, OpExpr) ?
			   aj_can_search(index, 0, linitial(clause->args), clause->opno,
							 clause->inputcollid) :
			   aj_can_search(index, 0, linitial(list->args), list->opno,
							 list->inputcollid);
}

static IndexScan *
search_arm(const AjCalls *calls, const Scan *scan, Relation table, Expr *arm)
{
	ListCell *conjunct;
	ListCell *cell;

	foreach(conjunct, make_ands_implicit(arm))
	{
		Expr *comparison = as_comparison(calls, scan, lfirst(conjunct));

		foreach(cell, comparison ? RelationGetIndexList(table) : NIL)
		{
			Relation index =
				index_open(lfirst_oid(cell),
						   rt_fetch(scan->scanrelid, calls->statement->rtable)
							   ->rellockmode);
			const bool is_suitable = suits(index, comparison);

			index_close(index, NoLock);
			if (is_suitable)
				return aj_make_search(scan, lfirst_oid(cell),
									  list_make1(comparison));
		}
	}
	return NULL;
}

/* Returns searches that together find all rows that pass one of the scan's ORs, or NIL. */
List *
aj_search_arms(const AjCalls *calls, const Scan *scan, Relation table)
{
	ListCell *cell;
	ListCell *arm;

	foreach(cell, scan->plan.qual)
	{
		List *searches = NIL;

		foreach(arm, is_or_with_subquery(lfirst(cell)) ?
						 lfirst_node(BoolExpr, cell)->args :
						 NIL)
			searches =
				lappend(searches, search_arm(calls, scan, table, lfirst(arm)));
		if (searches != NIL && !list_member_ptr(searches, NULL))
			return searches;
	}
	return NIL;
}
