/*-------------------------------------------------------------------------
 *
 * risk.c
 *	  Judge whether an expression can fail, and whether its error could be caught.
 *
 * No list of the functions that fail is ever complete.  So whatever is not known to be
 * harmless counts as fallible.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "planner/guards.h"

typedef struct AjRiskSearch
{
	const AjIsland *island;
	AjRisk risk; /* the greatest so far */
} AjRiskSearch;

static bool
is_integer_from(const Node *node, int64 least)
{
	const Const *constant = (const Const *) node;

	if (!IsA(node, Const) || constant->constisnull)
		return false;
	return (constant->consttype == INT8OID ?
				DatumGetInt64(constant->constvalue) :
			constant->consttype == INT4OID ?
				DatumGetInt32(constant->constvalue) :
				DatumGetInt16(constant->constvalue)) >= least;
}

/* Only an escape character at its end makes a pattern invalid. */
static bool
is_valid_pattern(const Node *node)
{
	const Const *constant = (const Const *) node;

	return IsA(node, Const) && !constant->constisnull &&
		   !pg_str_endswith(TextDatumGetCString(constant->constvalue), "\\");
}

/* Besides leakproof ones, these fail only for want of memory. */
static bool
never_fails(Oid function, List *args)
{
	switch (function)
	{
		case F_BTRIM_TEXT:
		case F_BTRIM_TEXT_TEXT:
		case F_CARDINALITY:
		case F_CHAR_LENGTH_TEXT:
		case F_DATE_TIMESTAMP:
		case F_DATE_TIMESTAMPTZ:
		case F_JSONB_ARRAY_ELEMENT:
		case F_JSONB_ARRAY_ELEMENT_TEXT:
		case F_JSONB_EXTRACT_PATH:
		case F_JSONB_EXTRACT_PATH_TEXT:
		case F_JSONB_OBJECT_FIELD:
		case F_JSONB_OBJECT_FIELD_TEXT:
		case F_JSONB_TYPEOF:
		case F_LEFT:
		case F_LENGTH_TEXT:
		case F_LOWER_TEXT:
		case F_LTRIM_TEXT:
		case F_MD5_TEXT:
		case F_NOW:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_RIGHT:
		case F_RTRIM_TEXT:
		case F_SUBSTRING_TEXT_INT4:
		case F_SUBSTR_TEXT_INT4:
		case F_TEXTCAT:
		case F_TEXT_BPCHAR:
		case F_UPPER_TEXT:
			return true;
		case F_INT24DIV:
		case F_INT2DIV:
		case F_INT2MOD:
		case F_INT4DIV:
		case F_INT4MOD:
		case F_INT84DIV:
		case F_INT8DIV:
		case F_INT8MOD:
		case F_SPLIT_PART:
		case F_SUBSTRING_TEXT_INT4_INT4:
		case F_SUBSTR_TEXT_INT4_INT4:
			return args != NIL && is_integer_from(llast(args), 1);
		case F_BPCHARICLIKE:
		case F_BPCHARLIKE:
		case F_BPCHARNLIKE:
		case F_NAMELIKE:
		case F_TEXTICLIKE:
		case F_TEXTICNLIKE:
		case F_TEXTLIKE:
		case F_TEXTNLIKE:
			return args != NIL && is_valid_pattern(llast(args));
		default:
			return get_func_leakproof(function);
	}
}

/* Distances can overflow, and a path can call methods. */
static bool
has_fallible_operators(Oid type)
{
	char category;
	bool is_preferred;

	get_type_category_preferred(type, &category, &is_preferred);
	return category == TYPCATEGORY_GEOMETRIC || type == JSONPATHOID;
}

/*
 * An index applies its operators to whatever rows it meets, so they must take all values.
 * That is certain of any B-tree or hash family, and of most built-in ones.
 */
static bool
belongs_to_index(Oid op)
{
	CatCList *entries = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(op));
	bool found = false;

	for (int i = 0; i < entries->n_members; i++)
	{
		Form_pg_amop entry =
			(Form_pg_amop) GETSTRUCT(&entries->members[i]->tuple);

		found |=
			entry->amopmethod == BTREE_AM_OID ||
			entry->amopmethod == HASH_AM_OID ||
			(entry->amopfamily < FirstGenbkiObjectId &&
			 op < FirstGenbkiObjectId && entry->amoppurpose == AMOP_SEARCH &&
			 !has_fallible_operators(entry->amoprighttype));
	}
	ReleaseSysCacheList(entries);
	return found;
}

static bool
is_total_operator(Oid op)
{
	return belongs_to_index(op) || belongs_to_index(get_commutator(op)) ||
		   belongs_to_index(get_negator(op));
}

/* Do its values need neither a user's functions, nor a descriptor or a dictionary? */
static bool
is_plain_type(Oid type)
{
	type = getBaseType(type);
	if (OidIsValid(get_element_type(type)))
		return is_plain_type(get_element_type(type));
	return type_is_enum(type) ||
		   (type < FirstGenbkiObjectId && !type_is_rowtype(type) &&
			type != XMLOID && type != REGCONFIGOID && type != REGDICTIONARYOID);
}

static bool
is_time_type(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID ||
		   type == TIMEOID || type == TIMETZOID || type == INTERVALOID;
}

/*
 * Might the function hold more than memory when it fails?  Built-in immutable ones do not.
 * Nor do those on times, which are stable only because they read settings.
 */
static bool
may_hold_resources(Oid function, void *context)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool is_on_times;
	bool is_plain;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	is_on_times = is_time_type(form->prorettype);
	for (int i = 0; i < form->pronargs; i++)
		is_on_times |= is_time_type(form->proargtypes.values[i]);
	is_plain = function < FirstGenbkiObjectId &&
			   form->prolang == INTERNALlanguageId &&
			   (form->provolatile == PROVOLATILE_IMMUTABLE ||
				(form->provolatile == PROVOLATILE_STABLE && is_on_times));
	ReleaseSysCache(tuple);
	return !is_plain;
}

static AjRisk
risk_of_call(Node *call, List *args)
{
	ListCell *cell;

	foreach(cell, args)
	{
		if (!is_plain_type(exprType(lfirst(cell))))
			return AJ_RISK_UNKNOWN;
	}
	return check_functions_in_node(call, may_hold_resources, NULL) ||
				   !is_plain_type(exprType(call)) ?
			   AJ_RISK_UNKNOWN :
			   AJ_RISK_DEFERRABLE;
}

/* Every value of a plain type can be written as text. */
static AjRisk
risk_of_conversion(CoerceViaIO *cast)
{
	const AjRisk risk = risk_of_call((Node *) cast, list_make1(cast->arg));

	return risk == AJ_RISK_DEFERRABLE && cast->resulttype == TEXTOID ?
			   AJ_RISK_NONE :
			   risk;
}

/* Of the node itself, whatever its arguments do. */
static AjRisk
risk_of_node(PlannerInfo *root, Node *node)
{
	switch (nodeTag(node))
	{
		case T_ArrayCoerceExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_Const:
		case T_FieldSelect:
		case T_List:
		case T_MinMaxExpr:
		case T_NullTest:
		case T_RelabelType:
		case T_RowCompareExpr:
		case T_RowExpr:
		case T_SQLValueFunction:
		case T_Var:
			return AJ_RISK_NONE;
		case T_Param:
			return aj_subquery_behind(root, (Param *) node) ? AJ_RISK_UNKNOWN :
															  AJ_RISK_NONE;
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_OpExpr:
			set_opfuncid((OpExpr *) node);
			return never_fails(((OpExpr *) node)->opfuncid,
							   ((OpExpr *) node)->args) ||
						   is_total_operator(((OpExpr *) node)->opno) ?
					   AJ_RISK_NONE :
					   risk_of_call(node, ((OpExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return never_fails(get_opcode(((ScalarArrayOpExpr *) node)->opno),
							   NIL) ||
						   is_total_operator(
							   ((ScalarArrayOpExpr *) node)->opno) ?
					   AJ_RISK_NONE :
					   risk_of_call(node, ((ScalarArrayOpExpr *) node)->args);
		case T_FuncExpr:
			return never_fails(((FuncExpr *) node)->funcid,
							   ((FuncExpr *) node)->args) ?
					   AJ_RISK_NONE :
					   risk_of_call(node, ((FuncExpr *) node)->args);
		case T_CoerceViaIO:
			return risk_of_conversion((CoerceViaIO *) node);
		case T_ArrayExpr:
			return ((ArrayExpr *) node)->multidims ? AJ_RISK_DEFERRABLE :
													 AJ_RISK_NONE;
		case T_SubscriptingRef:
			return risk_of_call(
				node, list_make1(((SubscriptingRef *) node)->refexpr));
		default:
			return AJ_RISK_UNKNOWN;
	}
}

static bool
find_risk(Node *node, AjRiskSearch *search)
{
	/* An input computes a placeholder, and an index has computed its own for all rows. */
	if (node == NULL || IsA(node, PlaceHolderVar) ||
		list_member(search->island->indexed, node))
		return false;
	search->risk = Max(search->risk, risk_of_node(search->island->root, node));
	return search->risk == AJ_RISK_UNKNOWN ||
		   expression_tree_walker(node, find_risk, search);
}

AjRisk
aj_risk_of(const AjIsland *island, void *expr)
{
	AjRiskSearch search = {island, AJ_RISK_NONE};

	find_risk(expr, &search);
	return search.risk;
}

/* Might the operator or function at the top fail, even if its arguments do not? */
bool
aj_top_can_fail(const AjIsland *island, Expr *expr)
{
	return risk_of_node(island->root, (Node *) expr) != AJ_RISK_NONE;
}

static bool
is_correlated(const PlannerInfo *root)
{
	while ((root = root->parent_root) != NULL)
	{
		if (root->plan_params != NIL)
			return true;
	}
	return false;
}

static bool
may_change_by_rescan(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN &&
			   (is_correlated(root) ||
				!aj_subquery_behind(root, (Param *) node));
	return expression_tree_walker(node, may_change_by_rescan, root);
}

/* Does one of the rel's filters equate a column with a value of an outer query's row? */
bool
aj_has_outer_key(PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, is_correlated(root) ? rel->baserestrictinfo : NIL)
	{
		const RestrictInfo *rinfo = lfirst(cell);

		if (rinfo->mergeopfamilies != NIL &&
			may_change_by_rescan((Node *) rinfo->clause, root))
			return true;
	}
	return false;
}

/* Is it a comparison that fails for all rows or for none, because only a fixed operand can? */
bool
aj_fails_for_all_or_none(const AjIsland *island, Expr *clause)
{
	List *args = IsA(clause, OpExpr) ? ((OpExpr *) clause)->args :
				 IsA(clause, ScalarArrayOpExpr) ?
									   ((ScalarArrayOpExpr *) clause)->args :
									   NIL;
	ListCell *cell;

	foreach(cell, args)
	{
		Node *arg = lfirst(cell);

		if (aj_risk_of(island, arg) != AJ_RISK_NONE &&
			(contain_var_clause(arg) || contain_subplans(arg) ||
			 may_change_by_rescan(arg, island->root)))
			return false;
	}
	return args != NIL && !aj_top_can_fail(island, clause);
}
