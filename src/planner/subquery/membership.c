/*-------------------------------------------------------------------------
 *
 * membership.c
 *	  Put a keyed node above the subquery of an IN or NOT IN that core cannot hash well.
 *
 * The SubPlan is made to pass the columns of its left side as parameters, so the node can
 * compute that side when core would.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "planner/subquery/subquery.h"
#include "settings.h"

/* Calls are few if there is less than one for this many rows, also if that is ten times too low. */
#define AJ_ROWS_PER_FEW_CALLS 300

/* A search through this many rows costs far more than a call of the node does. */
#define AJ_LONG_SEARCH 500

/* The state of putting a SubPlan's comparison into the node's terms. */
typedef struct AjTranslation
{
	const SubPlan *subplan;

	/* The n-th of these values is to be passed in the n-th parameter from this one. */
	List *args;
	int first_parameter;
} AjTranslation;

static Node *
pass_as_parameter(Node *value, AjTranslation *translation)
{
	translation->args = lappend(translation->args, copyObject(value));
	return (Node *) aj_parameter_for(value, translation->first_parameter +
												list_length(translation->args) -
												1);
}

static Node *
translate(Node *node, AjTranslation *translation)
{
	const Param *param = (Param *) node;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		IsA(node, GroupingFunc))
		return pass_as_parameter(node, translation);
	foreach(cell, IsA(node, Param) && param->paramkind == PARAM_EXEC ?
					  translation->subplan->paramIds :
					  NIL)
	{
		if (lfirst_int(cell) == param->paramid)
			return (Node *) makeVar(
				OUTER_VAR, (AttrNumber) (foreach_current_index(cell) + 1),
				param->paramtype, param->paramtypmod, param->paramcollid, 0);
	}
	return expression_tree_mutator(node, translate, translation);
}

/* Returns the equalities that the comparison consists of, or that it denies; or NIL. */
static List *
find_equalities(AjTranslation *translation)
{
	const bool is_any = translation->subplan->subLinkType == ANY_SUBLINK;
	Node *test = translate(translation->subplan->testexpr, translation);
	List *tests = (is_any ? is_andclause(test) : is_orclause(test)) ?
					  ((BoolExpr *) test)->args :
					  list_make1(test);
	ListCell *cell;

	foreach(cell, tests)
	{
		OpExpr *clause = lfirst(cell);

		if (!IsA(clause, OpExpr) || list_length(clause->args) != 2)
			return NIL;
		if (!is_any)
		{
			clause->opno = get_negator(clause->opno);
			clause->opfuncid = get_opcode(clause->opno);
		}
	}

	/* The node tells by a changed parameter that a call has passed its left side. */
	if (translation->args == NIL)
		pass_as_parameter(makeBoolConst(true, false), translation);
	return tests;
}

/* Core goes on to a later column only if the earlier ones do not differ. */
static List *
find_keys(List *tests, const Bitmapset *passed)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, list_length(tests) <= AJ_MOST_KEYED_KEYS ? tests : NIL)
	{
		const OpExpr *clause = lfirst(cell);
		AjCallKey *key = aj_make_call_key(clause->opno, clause->inputcollid,
										  clause->args, false);

		if (key == NULL || contain_var_clause((Node *) key->wanted) ||
			aj_parameters_in(NULL, key->own) != NULL ||
			(keys != NIL &&
			 (aj_risk_in_call(passed, key->own) != AJ_RISK_NONE ||
			  aj_risk_in_call(passed, key->wanted) == AJ_RISK_UNKNOWN)))
			return NIL;
		keys = lappend(keys, key);
	}
	return keys;
}

/* Core would read all of the CTE to hash it, and the node might not, whatever effects that has. */
static bool
reads_cte(Plan *plan)
{
	ListCell *cell;

	foreach(cell, aj_plan_children(plan))
	{
		if (reads_cte(*(Plan **) lfirst(cell)))
			return true;
	}
	return IsA(plan, CteScan);
}

/* Core reads a subquery that it hashes only once, but the node goes back to its start for each pattern of nulls. */
static Plan *
materialize(Plan *subquery)
{
	Material *material = makeNode(Material);

	aj_put_above(&material->plan, subquery);
	return &material->plan;
}

/*
 * Puts a node above the subquery, or returns the reason why not.  If "needs_index", that is
 * all that the node would gain by.
 */
static const char *
add_node(const AjCalls *calls, AjTranslation *translation, bool needs_index)
{
	PlannedStmt *statement = calls->statement;
	const SubPlan *subplan = translation->subplan;
	Plan *source = aj_plan_of(statement, subplan->plan_id);
	List *tests;
	List *keys;
	Bitmapset *passed;
	Plan *probe;
	CustomScan *node;
	ListCell *cell;

	if (aj_exprs_have_effects(calls, subplan->testexpr) ||
		aj_plan_has_effects(calls, source) ||
		(subplan->useHashTable && reads_cte(source)))
		return "it has side effects";
	if (contain_subplans(subplan->testexpr))
		return "its left side has a subquery";
	tests = find_equalities(translation);
	passed = bms_add_range(NULL, translation->first_parameter,
						   translation->first_parameter +
							   list_length(translation->args) - 1);
	keys = find_keys(tests, passed);
	if (keys == NIL)
		return "it compares by other than hashable equalities, or by later ones that can fail";
	probe = list_length(keys) == 1 ?
				aj_plan_probe(calls, source, linitial(keys), passed) :
				NULL;
	if (probe == NULL && needs_index)
		return "PostgreSQL hashes it, and no index finds its rows";
	node = aj_make_keyed_node(
		subplan->useHashTable && list_length(keys) > 1 ? materialize(source) :
														 source,
		&aj_membership_methods, keys, passed, 1, source->plan_rows);
	if (subplan->useHashTable && aj_stock_budget < 0)
		lfirst(list_nth_cell(node->custom_private, AJ_KEYED_BUDGET)) =
			makeInteger(0);
	node->custom_exprs = lappend(node->custom_exprs, tests);
	innerPlan(node) = probe;
	lfirst(list_nth_cell(statement->subplans, subplan->plan_id - 1)) = node;
	foreach(cell, translation->args)
		statement->paramExecTypes =
			lappend_oid(statement->paramExecTypes, exprType(lfirst(cell)));
	return NULL;
}

/* Does the node that another copy of the SubPlan has made suit this one too? */
static bool
suits_node(const CustomScan *node, AjTranslation *translation)
{
	translation->first_parameter =
		linitial_int(list_nth(node->custom_private, AJ_KEYED_PARAMETERS));
	return equal(find_equalities(translation),
				 list_nth(node->custom_exprs, AJ_KEYED_TESTS));
}

/* Returns the statistics of the table's column that an expression reads first, or zeros. */
static FormData_pg_statistic
statistics_of(const PlannedStmt *statement, Node *expr)
{
	List *vars =
		pull_var_clause(expr, PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS);
	const Var *var = vars != NIL ? linitial(vars) : NULL;
	const RangeTblEntry *entry =
		var && var->varnosyn >= 1 &&
				var->varnosyn <= (Index) list_length(statement->rtable) ?
			rt_fetch(var->varnosyn, statement->rtable) :
			NULL;
	FormData_pg_statistic found = {0};
	HeapTuple tuple;

	if (entry == NULL || entry->rtekind != RTE_RELATION)
		return found;
	tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(entry->relid),
							Int16GetDatum(var->varattnosyn),
							BoolGetDatum(entry->inh));
	if (HeapTupleIsValid(tuple))
	{
		found = *(Form_pg_statistic) GETSTRUCT(tuple);
		ReleaseSysCache(tuple);
	}
	return found;
}

/*
 * Core's hash table is the faster, unless it has to be read through for rows with nulls.  Such
 * a search ends at the first row that agrees in the other columns.
 */
static bool
searches_for_nulls(const PlannedStmt *statement, const SubPlan *subplan,
				   double calls)
{
	const Plan *source = aj_plan_of(statement, subplan->plan_id);
	Bitmapset *nullable = NULL;
	Bitmapset *selective = NULL;
	ListCell *cell;

	if (subplan->unknownEqFalse || !is_andclause(subplan->testexpr))
		return false;
	foreach(cell, ((BoolExpr *) subplan->testexpr)->args)
	{
		const int column = foreach_current_index(cell);
		const FormData_pg_statistic left =
			statistics_of(statement, lfirst(cell));
		const FormData_pg_statistic right =
			statistics_of(statement, list_nth(source->targetlist, column));

		if (Max(left.stanullfrac, right.stanullfrac) *
				Min(source->plan_rows, calls) >=
			AJ_LONG_SEARCH)
			nullable = bms_add_member(nullable, column);
		if (right.stadistinct < 0 || right.stadistinct >= AJ_LONG_SEARCH)
			selective = bms_add_member(selective, column);
	}
	return aj_enabled == AJ_ENABLED_FORCE ||
		   (nullable != NULL && selective != NULL &&
			bms_num_members(bms_union(nullable, selective)) > 1);
}

/* The SubPlan must be an ANY or ALL that has no parameters, and is to be called "count" times. */
void
aj_key_membership(const AjCalls *calls, SubPlan *subplan, double count)
{
	const PlannedStmt *statement = calls->statement;
	const CustomScan *node =
		(CustomScan *) aj_plan_of(statement, subplan->plan_id);
	AjTranslation translation = {subplan, NIL,
								 list_length(statement->paramExecTypes)};
	const char *obstacle;

	if (IsA(node, CustomScan) && node->methods == &aj_membership_methods)
		obstacle =
			suits_node(node, &translation) ? NULL : "it has several left sides";
	else if (!subplan->useHashTable ||
			 searches_for_nulls(statement, subplan, count))
		obstacle = add_node(calls, &translation, false);
	else if (!subplan->unknownEqFalse &&
			 count * AJ_ROWS_PER_FEW_CALLS < node->scan.plan.plan_rows)
		obstacle = add_node(calls, &translation, true);
	else
		return;
	if (obstacle != NULL)
	{
		aj_report_subquery(
			psprintf("comparison in SubPlan %d", subplan->plan_id), obstacle);
		return;
	}
	subplan->useHashTable = false;
	subplan->args = translation.args;
	for (int i = 0; i < list_length(translation.args); i++)
		subplan->parParam =
			lappend_int(subplan->parParam, translation.first_parameter + i);
}
