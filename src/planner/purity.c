/*-------------------------------------------------------------------------
 *
 * purity.c
 *	  Recognise expressions whose errors can be caught without a subtransaction.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "planner/planner.h"

/* Built-in functions that have taken nothing but memory when they fail. */
static bool
is_pure_function(Oid function, const char *name)
{
	static const char *const names[] = {
		"+",		  "-",	  "*",		   "/",			  "%",	   "||",
		"->",		  "->>",  "abs",	   "lower",		  "upper", "btrim",
		"substr",	  "left", "right",	   "int4",		  "int8",  "numeric",
		"float8",	  "date", "timestamp", "timestamptz", "text",  "date_trunc",
		"split_part", "round"};
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool is_plain;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	is_plain =
		function < FirstGenbkiObjectId && form->prolang == INTERNALlanguageId;
	for (int i = 0; i < form->pronargs; i++)
		is_plain &= get_typtype(form->proargtypes.values[i]) != TYPTYPE_PSEUDO;
	ReleaseSysCache(tuple);
	for (int i = 0; i < lengthof(names); i++)
	{
		if (strcmp(name, names[i]) == 0)
			return is_plain;
	}
	return false;
}

/* Such a subquery is run when its result is first read. */
static bool
is_subquery_result(const PlannerInfo *root, const Param *param)
{
	for (; root && param->paramkind == PARAM_EXEC; root = root->parent_root)
	{
		ListCell *cell;

		foreach(cell, root->init_plans)
		{
			if (list_member_int(lfirst_node(SubPlan, cell)->setParam,
								param->paramid))
				return true;
		}
	}
	return false;
}

static bool
is_impure(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
		case T_PlaceHolderVar:
		case T_Const:
			return false;
		case T_Param:
			return is_subquery_result(root, (Param *) node);
		case T_OpExpr:
			set_opfuncid((OpExpr *) node);
			if (!is_pure_function(((OpExpr *) node)->opfuncid,
								  get_opname(((OpExpr *) node)->opno)))
				return true;
			break;
		case T_FuncExpr:
			if (!is_pure_function(((FuncExpr *) node)->funcid,
								  get_func_name(((FuncExpr *) node)->funcid)))
				return true;
			break;
		case T_List:
		case T_RelabelType:
		case T_CoalesceExpr:
			break;
		default:
			return true;
	}
	return expression_tree_walker(node, is_impure, root);
}

bool
aj_is_pure(PlannerInfo *root, Node *expr)
{
	return !is_impure(expr, root);
}
