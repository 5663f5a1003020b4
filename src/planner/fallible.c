/*-------------------------------------------------------------------------
 *
 * fallible.c
 *	  Judge whether a query could fail under one plan and not under another.
 *
 * A twin's plan is chosen afresh, so it keeps none of the guards in stock's.  Only what meets
 * the same values under every plan may be fallible: fixed values, and what follows the joins.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/guards.h"

static bool
may_vary(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, PlaceHolderVar) ||
		IsA(node, CaseTestExpr) || IsA(node, SubLink) || IsA(node, SubPlan) ||
		IsA(node, AlternativeSubPlan) || IsA(node, Param))
		return true;
	if (IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc))
		return false;
	return expression_tree_walker(node, may_vary, context);
}

static bool
may_fail(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Aggref:
		case T_GroupingFunc:
		case T_WindowFunc:
			return false;
		case T_Query:
			return aj_query_may_fail(
				(Query *) node,
				bms_add_range(
					NULL, 1,
					Max(list_length(((Query *) node)->targetList), 1)));
		case T_SubLink:
			if (((SubLink *) node)->subLinkType != EXISTS_SUBLINK &&
				((SubLink *) node)->subLinkType != ANY_SUBLINK &&
				((SubLink *) node)->subLinkType != ALL_SUBLINK)
				return true;
			break;
		case T_CollateExpr:
		case T_CommonTableExpr:
		case T_FromExpr:
		case T_JoinExpr:
		case T_RangeTblFunction:
		case T_RangeTblRef:
			break;
		default:
			/* Core's own estimates evaluate a fixed value, whether or not a row needs it. */
			if (aj_top_can_fail(&(AjIsland){root}, (Expr *) node))
				return may_vary(node, NULL) || contain_volatile_functions(node);
	}
	return expression_tree_walker(node, may_fail, root);
}

/* "root" is the clause's query level if that has been preprocessed, or else NULL. */
bool
aj_clause_may_fail(PlannerInfo *root, void *clause)
{
	return may_fail(clause, root);
}

/* The query must not have been planned.  Conditions elsewhere may read the listed columns. */
bool
aj_query_may_fail(Query *query, const Bitmapset *columns)
{
	List *parts = list_make3(query->jointree, query->cteList,
							 aj_without_group_vars(query, query->havingQual));
	ListCell *cell;

	check_stack_depth();
	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);

		if (bms_is_member(target->resno, columns))
			parts = lappend(
				parts, aj_without_group_vars(query, (Node *) target->expr));
	}
	foreach(cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		parts = list_concat(parts, list_make5(entry->subquery, entry->functions,
											  entry->values_lists,
											  entry->joinaliasvars,
											  entry->securityQuals));
		if (entry->tablefunc != NULL || entry->tablesample != NULL)
			return true;
	}
	return may_fail((Node *) parts, NULL);
}

/* Is the divisor zero for all groups or for none? */
static bool
is_never_zero(Node *divisor)
{
	const Const *constant;

	divisor = eval_const_expressions(NULL, divisor);
	while (IsA(divisor, FuncExpr) &&
		   ((FuncExpr *) divisor)->funcformat == COERCE_IMPLICIT_CAST)
		divisor = linitial(((FuncExpr *) divisor)->args);
	if (IsA(divisor, Aggref))
		return ((Aggref *) divisor)->aggfnoid == F_COUNT_ &&
			   ((Aggref *) divisor)->aggfilter == NULL;
	constant = (Const *) (IsA(divisor, NullIfExpr) ?
							  lsecond(((NullIfExpr *) divisor)->args) :
							  divisor);
	return IsA(constant, Const) &&
		   (IsA(divisor, Const) ||
			(constant->constbyval ?
				 constant->constvalue == 0 :
				 constant->consttype == NUMERICOID && !constant->constisnull &&
					 DatumGetFloat8(DirectFunctionCall1(
						 numeric_float8_no_overflow, constant->constvalue)) ==
						 0));
}

/* Does it fail for all groups or none, or like a sum only beyond hundreds of digits? */
static bool
is_usual_arithmetic(Node *node)
{
	switch (IsA(node, OpExpr)	? get_opcode(((OpExpr *) node)->opno) :
			IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid :
								  InvalidOid)
	{
		case F_FLOAT8_NUMERIC:
		case F_NUMERIC_ADD:
		case F_NUMERIC_MUL:
		case F_NUMERIC_SUB:
		case F_ROUND_NUMERIC:
		case F_ROUND_NUMERIC_INT4:
			return true;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			return IsA(linitial(((FuncExpr *) node)->args), Const);
		case F_INT84DIV:
		case F_INT8DIV:
		case F_NUMERIC_DIV:
			return IsA(node, OpExpr) &&
				   is_never_zero(lsecond(((OpExpr *) node)->args));
		default:
			return false;
	}
}

/* Most built-in aggregates take any value, and fail only by an overflow. */
static bool
rejects_some_values(const Aggref *call)
{
	return call->aggfnoid >= FirstGenbkiObjectId ||
		   call->aggfnoid == F_ARRAY_AGG_ANYARRAY ||
		   ((call->aggtype == JSONOID || call->aggtype == JSONBOID) &&
			list_length(call->aggargtypes) > 1);
}

/* Is it a sum, a difference or a product of numbers or times? */
static bool
only_overflows(const Node *node)
{
	const OpExpr *call = (const OpExpr *) node;

	return IsA(node, OpExpr) && call->opno < FirstGenbkiObjectId &&
		   strchr("NDT", TypeCategory(call->opresulttype)) != NULL &&
		   (strcmp(get_opname(call->opno), "+") == 0 ||
			strcmp(get_opname(call->opno), "-") == 0 ||
			strcmp(get_opname(call->opno), "*") == 0);
}

static bool
fails_for_some_group(Node *node, bool *counts_overflows)
{
	if (node == NULL || IsA(node, GroupingFunc))
		return false;
	if (IsA(node, Aggref) && rejects_some_values((Aggref *) node))
		return true;
	if (IsA(node, TargetEntry) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		is_usual_arithmetic(node) ||
		(!*counts_overflows && only_overflows(node)) ||
		!aj_top_can_fail(&(AjIsland){0}, (Expr *) node))
		return expression_tree_walker(node, fails_for_some_group,
									  counts_overflows);
	return contain_aggs_of_level(node, 0) || contain_windowfuncs(node) ||
		   may_fail(node, NULL);
}

/* Could a subquery that has not been planned fail for rows beyond those that are read of it? */
bool
aj_later_rows_may_fail(Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		Query *subquery = lfirst_node(RangeTblEntry, cell)->subquery;

		if (subquery != NULL && aj_later_rows_may_fail(subquery))
			return true;
	}
	return aj_query_may_fail(query, NULL) ||
		   fails_for_some_group(
			   aj_without_group_vars(
				   query,
				   (Node *) list_make2(query->targetList, query->havingQual)),
			   &(bool){true});
}

/* Might what is computed for a group, or for its tuples, fail?  An aggregate's overflow never counts. */
bool
aj_groups_may_fail(List *exprs, bool counts_overflows)
{
	return contain_subplans((Node *) exprs) ||
		   fails_for_some_group((Node *) exprs, &counts_overflows);
}
