/*-------------------------------------------------------------------------
 *
 * question.c
 *	  Check that a query can be estimated, and make its exact form and its form by pages.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_clause.h"
#include "parser/parse_coerce.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "compat.h"
#include "estimate/estimate.h"

/* Rounding to more digits than this changes no float. */
#define AJ_MOST_DIGITS 30

static void
refuse_if(bool is_used, const char *construct)
{
	if (is_used)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot estimate %s", construct)));
}

static void
check_query(const Query *query)
{
	refuse_if(query->setOperations != NULL, "UNION, INTERSECT or EXCEPT");
	refuse_if(query->havingQual != NULL, "a query with HAVING");
	refuse_if(query->distinctClause != NIL, "a query with DISTINCT");
	refuse_if(query->groupingSets != NIL, "GROUPING SETS, ROLLUP or CUBE");
	refuse_if(query->limitCount != NULL || query->limitOffset != NULL,
			  "a query with LIMIT or OFFSET");
	refuse_if(query->hasWindowFuncs, "window functions");
	refuse_if(query->hasTargetSRFs,
			  "a select list with set-returning functions");
}

/* Money has no cast to float8, but one to numeric. */
static Node *
cast(Node *value, Oid type)
{
	/* The casts from floats to numeric drop digits, which their texts have. */
	if (type == NUMERICOID &&
		(exprType(value) == FLOAT4OID || exprType(value) == FLOAT8OID))
		value = cast(value, TEXTOID);
	if (type == FLOAT8OID && getBaseType(exprType(value)) == MONEYOID)
		value = cast(value, NUMERICOID);
	return coerce_to_target_type(NULL, value, exprType(value), type, -1,
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

/* Returns what a call rounds, or casts to another kind of number, and notes the digits; or NULL. */
static Node *
unwrap(const FuncExpr *call, AjMeasure *measure)
{
	const Const *second =
		list_length(call->args) == 2 ?
			(Const *) eval_const_expressions(NULL, lsecond(call->args)) :
			NULL;
	const bool is_cast = call->funcformat == COERCE_EXPLICIT_CAST ||
						 call->funcformat == COERCE_IMPLICIT_CAST;
	const Oid type = call->funcresulttype;
	int digits = 0;

	if (call->funcid >= FirstGenbkiObjectId ||
		(second != NULL && (!IsA(second, Const) || second->constisnull)))
		return NULL;
	if (is_cast && second == NULL &&
		(type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID))
		return linitial(call->args);
	if (call->funcid == F_ROUND_NUMERIC_INT4 && second != NULL)
		digits = DatumGetInt32(second->constvalue);
	else if (call->funcid == F_NUMERIC_NUMERIC_INT4 && second != NULL)
		digits = DatumGetInt32(DirectFunctionCall1(
			numeric_scale,
			DirectFunctionCall2(numeric, NumericGetDatum(int64_to_numeric(0)),
								second->constvalue)));
	else if (call->funcid != F_ROUND_NUMERIC &&
			 call->funcid != F_ROUND_FLOAT8 &&
			 !(is_cast &&
			   (type == INT2OID || type == INT4OID || type == INT8OID)))
		return NULL;
	if ((measure->rounding != 0 && measure->rounding != pow(10, digits)) ||
		measure->factor != 1 || abs(digits) > AJ_MOST_DIGITS)
		return NULL;
	measure->rounding = pow(10, digits);
	return linitial(call->args);
}

/* Returns what is multiplied or divided by a positive constant, and notes that; or NULL. */
static Node *
unscale(const OpExpr *operation, AjMeasure *measure)
{
	const Oid function = get_opcode(operation->opno);
	const bool multiplies = function == F_NUMERIC_MUL ||
							function == F_FLOAT8MUL || function == F_INT84MUL ||
							function == F_INT48MUL;
	const int side =
		multiplies && !contain_aggs_of_level(linitial(operation->args), 0) ? 1 :
																			 0;
	const Const *constant;
	double factor;

	if (!multiplies && function != F_NUMERIC_DIV && function != F_FLOAT8DIV)
		return NULL;
	constant = (Const *) eval_const_expressions(
		NULL, cast(list_nth(operation->args, 1 - side), FLOAT8OID));
	if (!IsA(constant, Const) || constant->constisnull ||
		!((factor = DatumGetFloat8(constant->constvalue)) > 0))
		return NULL;
	measure->factor *= multiplies ? factor : 1 / factor;
	return list_nth(operation->args, side);
}

static const Aggref *
find_aggregate(Node *column, AjMeasure *measure)
{
	const Aggref *aggregate;
	const char *name;

	/* An aggregate that has bounds is not null, so they hold for COALESCE of it too. */
	while (column != NULL && !IsA(column, Aggref))
		column =
			IsA(column, FuncExpr) ? unwrap((FuncExpr *) column, measure) :
			IsA(column, OpExpr)	  ? unscale((OpExpr *) column, measure) :
			IsA(column, CoalesceExpr) ?
								  linitial(((CoalesceExpr *) column)->args) :
								  NULL;
	refuse_if(column == NULL,
			  psprintf("column \"%s\", which is an expression over aggregates",
					   measure->name));
	aggregate = (Aggref *) column;
	name = get_func_name(aggregate->aggfnoid);
	measure->kind = strcmp(name, "count") == 0 ? AJ_MEASURE_COUNT :
					strcmp(name, "sum") == 0   ? AJ_MEASURE_SUM :
												 AJ_MEASURE_AVERAGE;
	refuse_if(
		aggregate->aggfnoid >= FirstGenbkiObjectId ||
			(measure->kind == AJ_MEASURE_AVERAGE && strcmp(name, "avg") != 0),
		psprintf("%s(), only count, sum and avg", name));
	refuse_if(aggregate->aggdistinct != NIL, psprintf("%s(DISTINCT)", name));
	refuse_if(aggregate->aggtype == INTERVALOID,
			  psprintf("%s() of intervals, which is no number", name));
	return aggregate;
}

/* Returns the aggregate with another function, over the same rows. */
static Node *
instead(const Aggref *original, Oid function)
{
	Aggref *aggregate = copyObject((Aggref *) original);
	Node *value = (Node *) linitial_node(TargetEntry, aggregate->args)->expr;

	aggregate->aggfnoid = function;
	aggregate->aggtype = get_func_rettype(function);
	aggregate->aggorder = NIL;
	aggregate->args = list_make1(makeTargetEntry(
		(Expr *) (function == F_SUM_FLOAT8 ? cast(value, FLOAT8OID) : value), 1,
		NULL, false));
	aggregate->aggargtypes = list_make1_oid(
		exprType((Node *) linitial_node(TargetEntry, aggregate->args)->expr));
	return (Node *) aggregate;
}

static TargetEntry *
add_column(Query *query, Node *value, char *name)
{
	TargetEntry *column = makeTargetEntry(
		(Expr *) value, (AttrNumber) (list_length(query->targetList) + 1), name,
		false);

	query->targetList = lappend(query->targetList, column);
	return column;
}

static bool
is_taken(const List *names, const char *name)
{
	return list_member(names, makeString((char *) name));
}

/* A key that is only in GROUP BY is named after its column, if it is one. */
static void
add_key(AjQuestion *question, const Query *query, const TargetEntry *key)
{
	const Var *column =
		(Var *) aj_without_group_vars((Query *) query, (Node *) key->expr);
	const char *written =
		key->resname != NULL ?
			key->resname :
		IsA(column, Var) && column->varattno != 0 ?
			get_rte_attribute_name(rt_fetch(column->varno, query->rtable),
								   column->varattno) :
			"key";
	Node *value = (Node *) key->expr;
	char *name = pstrdup(written);
	char *label = psprintf("k%d", list_length(question->key_names));

	for (int number = 2; is_taken(question->key_names, name); number++)
		name = psprintf("%s_%d", written, number);
	question->key_names = lappend(question->key_names, makeString(name));

	/* Another column depends on the keys, and may have no equality by which to merge rounds. */
	if (get_sortgroupref_clause_noerr(key->ressortgroupref,
									  query->groupClause) == NULL)
	{
		refuse_if(contain_volatile_functions(value),
				  psprintf("column \"%s\", which is volatile", name));
		value =
			(Node *) makeFuncExpr(F_TO_JSONB, JSONBOID, list_make1(value),
								  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	}
	add_column(question->exact, value, label)->ressortgroupref =
		key->ressortgroupref;
	add_column(question->by_page, value, label)->ressortgroupref =
		key->ressortgroupref;
}

static void
add_measure(AjQuestion *question, const TargetEntry *column)
{
	AjMeasure *measure = palloc(sizeof(AjMeasure));
	const int number = list_length(question->measures);
	const Aggref *aggregate;

	*measure = (AjMeasure){.name = column->resname, .factor = 1};
	aggregate = find_aggregate((Node *) column->expr, measure);
	question->measures = lappend(question->measures, measure);
	add_column(question->exact, cast((Node *) column->expr, NUMERICOID),
			   psprintf("y%d", number));
	add_column(question->by_page,
			   measure->kind == AJ_MEASURE_COUNT ?
				   (Node *) aggregate :
				   instead(aggregate, F_SUM_FLOAT8),
			   psprintf("y%d", number));
	if (measure->kind == AJ_MEASURE_AVERAGE)
		add_column(question->by_page, instead(aggregate, F_COUNT_ANY),
				   psprintf("x%d", number));
}

static void
group_by_page(Query *query, Node *page)
{
	SortGroupClause *clause = makeNode(SortGroupClause);

	clause->tleSortGroupRef =
		assignSortGroupRef(add_column(query, page, "page"), query->targetList);
	get_sort_group_operators(INT8OID, true, true, false, &clause->sortop,
							 &clause->eqop, NULL, &clause->hashable);
	query->groupClause = lappend(query->groupClause, clause);
}

static Query *
without_columns(const Query *query)
{
	Query *copy = copyObject((Query *) query);

	copy->targetList = copy->sortClause = NIL;
	return copy;
}

/* "schema" is the extension's. */
AjQuestion *
aj_pose(const char *text, Oid schema)
{
	AjQuestion *question = palloc(sizeof(AjQuestion));
	Query *query = aj_parse_select(text, "an estimate", NULL);
	Node *page;
	ListCell *cell;

	refuse_if(query == NULL, "any statement but a read-only SELECT");
	check_query(query);
	query = linitial(pg_rewrite_query(query));
	*question = (AjQuestion){.text = text,
							 .exact = without_columns(query),
							 .by_page = without_columns(query)};
	foreach(cell, query->targetList)
	{
		const TargetEntry *column = lfirst(cell);

		if (column->resjunk ?
				get_sortgroupref_clause_noerr(column->ressortgroupref,
											  query->groupClause) != NULL :
				!contain_aggs_of_level((Node *) column->expr, 0))
			add_key(question, query, column);
	}
	foreach(cell, query->targetList)
	{
		if (!lfirst_node(TargetEntry, cell)->resjunk &&
			contain_aggs_of_level((Node *) lfirst_node(TargetEntry, cell)->expr,
								  0))
			add_measure(question, lfirst(cell));
	}
	refuse_if(question->measures == NIL,
			  "a query that has no count, sum or avg in its own select list");
	if ((page = aj_sample_a_table(question->by_page, schema)) == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot estimate a query that has no table to sample"),
			 errdetail(
				 "That takes a local table in FROM without TABLESAMPLE. It cannot be in a full join, on the nullable side of another, or in a subquery that groups, limits or has a set operation.")));
	group_by_page(question->by_page, page);
	return question;
}
