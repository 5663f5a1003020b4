/*-------------------------------------------------------------------------
 *
 * totals.c
 *	  Translate grouping and aggregates into keys, subkeys and totals that rows can be taken out of.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "continuous/tree.h"

typedef struct AjGrouper
{
	AjTree *tree;
	AjPart *input;
	AjPart *part;

	/* The expressions of the part's keys. */
	List *keys;

	/* These groups are also by the one argument of DISTINCT aggregates, and others will combine them. */
	bool is_partial;
} AjGrouper;

static Node *
call(Oid function, List *arguments)
{
	return (Node *) makeFuncExpr(function, get_func_rettype(function),
								 arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static Node *
cast(Node *value, Oid type)
{
	return coerce_to_target_type(NULL, value, exprType(value), type, -1,
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

/* Do all values of a numeric expression have as many digits after the point? */
static bool
has_fixed_scale(Node *value)
{
	const List *arguments;
	ListCell *cell;

	if (exprTypmod(value) >= 0 || IsA(value, Const))
		return true;
	if (IsA(value, FuncExpr))
	{
		const Oid function = ((FuncExpr *) value)->funcid;

		return function == F_NUMERIC_INT2 || function == F_NUMERIC_INT4 ||
			   function == F_NUMERIC_INT8 ||
			   (function == F_ROUND_NUMERIC_INT4 &&
				IsA(lsecond(((FuncExpr *) value)->args), Const));
	}
	if (!IsA(value, OpExpr))
		return false;
	switch (get_opcode(((OpExpr *) value)->opno))
	{
		case F_NUMERIC_ADD:
		case F_NUMERIC_SUB:
		case F_NUMERIC_MUL:
		case F_NUMERIC_UMINUS:
			arguments = ((OpExpr *) value)->args;
			break;
		default:
			return false;
	}
	foreach(cell, arguments)
	{
		if (!has_fixed_scale(lfirst(cell)))
			return false;
	}
	return true;
}

/* Do equal values of the expression have the same bytes? */
bool
aj_equals_are_identical(Node *expression)
{
	const Oid type = getBaseType(exprType(expression));
	const TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	Oid test;

	if (type == NUMERICOID)
		return has_fixed_scale(expression);
	if ((type == BPCHAROID && exprTypmod(expression) < 0) ||
		type == INTERVALOID)
		return false;
	test = get_opfamily_proc(entry->btree_opf, entry->btree_opintype,
							 entry->btree_opintype, BTEQUALIMAGE_PROC);
	return OidIsValid(test) &&
		   (!type_is_collatable(type) ||
			OidIsValid(exprCollation(expression))) &&
		   DatumGetBool(
			   OidFunctionCall1Coll(test, exprCollation(expression),
									ObjectIdGetDatum(entry->btree_opintype)));
}

static bool
has_order(Node *value)
{
	return get_typtype(exprType(value)) != TYPTYPE_PSEUDO &&
		   OidIsValid(
			   lookup_type_cache(exprType(value), TYPECACHE_LT_OPR)->lt_opr);
}

static Node *
through_text(Node *value, Oid type, Oid collation)
{
	CoerceViaIO *coercion = makeNode(CoerceViaIO);

	coercion->arg = (Expr *) value;
	coercion->resulttype = type;
	coercion->resultcollid = collation;
	coercion->coerceformat = COERCE_EXPLICIT_CAST;
	coercion->location = -1;
	return (Node *) coercion;
}

static void
add_subkey(AjGrouper *grouper, Node *value)
{
	AjGroups *groups = grouper->part->groups;
	AjField *field = aj_tree_compute(grouper->tree, grouper->input, value);

	if (!list_member_ptr(groups->keys, field))
		groups->subkeys = list_append_unique_ptr(groups->subkeys, field);
}

/* When the last row with 1.0 leaves a group, its key must become the 1.00 of another. */
static void
tell_spellings_apart(AjGrouper *grouper, Node *value)
{
	if (!has_order(value))
		aj_refuse(psprintf("a value of type %s in GROUP BY or DISTINCT",
						   format_type_be(exprType(value))));
	if (!aj_equals_are_identical(value))
		add_subkey(grouper,
				   call(grouper->tree->home->hash_function, list_make1(value)));
}

static Node *
add_key(AjGrouper *grouper, Node *value)
{
	AjGroups *groups = grouper->part->groups;
	AjField *field = aj_tree_compute(grouper->tree, grouper->input, value);

	groups->keys = list_append_unique_ptr(groups->keys, field);
	groups->subkeys = list_delete_ptr(groups->subkeys, field);
	grouper->part->offers =
		bms_add_member(grouper->part->offers, field->number);
	grouper->keys = lappend(grouper->keys, value);
	tell_spellings_apart(grouper, value);
	return aj_field_var(field);
}

/* The argument may be NULL. */
static AjTotal *
add_total(AjGrouper *grouper, AjTotalKind kind, Oid function, Node *argument,
		  Oid type, Oid collation)
{
	AjGroups *groups = grouper->part->groups;
	AjField *field =
		argument != NULL ?
			aj_tree_compute(grouper->tree, grouper->input, argument) :
			NULL;
	AjTotal *total;
	ListCell *cell;

	foreach(cell, groups->totals)
	{
		total = lfirst(cell);
		if (total->kind == kind && total->function == function &&
			total->argument == field)
			return total;
	}
	total = palloc(sizeof(AjTotal));
	*total = (AjTotal){
		kind, function, field,
		aj_tree_add_field(grouper->tree, grouper->part, type, -1, collation)};
	groups->totals = lappend(groups->totals, total);
	return total;
}

static AjTotal *
add_count(AjGrouper *grouper, Node *argument)
{
	return add_total(grouper, AJ_TOTAL_COUNT,
					 argument != NULL ? F_COUNT_ANY : F_COUNT_, argument,
					 INT8OID, InvalidOid);
}

/* Returns the value for the rows that pass an aggregate's FILTER, and null for the others. */
static Node *
filtered(Node *value, const Aggref *aggregate)
{
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	if (aggregate->aggfilter == NULL)
		return value;
	when->expr = aggregate->aggfilter;
	when->result = (Expr *) value;
	choice->casetype = exprType(value);
	choice->casecollid = exprCollation(value);
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeNullConst(
		exprType(value), exprTypmod(value), exprCollation(value));
	when->location = choice->location = -1;
	return (Node *) choice;
}

static Oid
sum_function(Oid type)
{
	static const Oid sums[][2] = {
		{INT2OID, F_SUM_INT2},	   {INT4OID, F_SUM_INT4},
		{INT8OID, F_SUM_INT8},	   {FLOAT4OID, F_SUM_FLOAT4},
		{FLOAT8OID, F_SUM_FLOAT8}, {NUMERICOID, F_SUM_NUMERIC},
		{MONEYOID, F_SUM_MONEY},   {INTERVALOID, F_SUM_INTERVAL}};

	for (size_t i = 0; i < lengthof(sums); i++)
	{
		if (sums[i][0] == type)
			return sums[i][1];
	}
	elog(ERROR, "type %u has no sum", type);
}

/* A sum has the largest scale of its values, which must fall again when those leave. */
static AjTotal *
add_sum(AjGrouper *grouper, Node *value, const Aggref *aggregate)
{
	const Oid type = getBaseType(exprType(value));
	const Oid function = sum_function(type);
	Node *argument = filtered(value, aggregate);
	const AjTotal *count = add_count(grouper, argument);
	AjTotal *sum =
		add_total(grouper,
				  type == FLOAT4OID || type == FLOAT8OID ? AJ_TOTAL_FLOAT_SUM :
														   AJ_TOTAL_SUM,
				  function, argument, get_func_rettype(function), InvalidOid);

	sum->count = count;
	if (type == NUMERICOID && !has_fixed_scale(value))
		add_subkey(grouper, call(F_SCALE, list_make1(argument)));
	return sum;
}

static Node *
aggregate_of(Oid function, Node *value, Oid type)
{
	Aggref *aggregate = makeNode(Aggref);

	aggregate->aggfnoid = function;
	aggregate->aggtype = type;
	aggregate->aggcollid =
		type_is_collatable(type) ? exprCollation(value) : InvalidOid;
	aggregate->args =
		list_make1(makeTargetEntry((Expr *) value, 1, NULL, false));
	return (Node *) aggregate;
}

/* Returns a total's field, or for partial groups the aggregate that combines it. */
static Node *
value_of(const AjGrouper *grouper, const AjTotal *total)
{
	const Oid type = total->result->type;
	Node *value = aj_field_var(total->result);
	CoalesceExpr *count;

	if (!grouper->is_partial)
		return value;
	if (total->kind == AJ_TOTAL_EXTREME)
		return aggregate_of(total->function, value, type);
	value = cast(aggregate_of(sum_function(type), value,
							  get_func_rettype(sum_function(type))),
				 type);
	if (total->kind != AJ_TOTAL_COUNT)
		return value;
	count = makeNode(CoalesceExpr);
	count->coalescetype = INT8OID;
	count->args =
		list_make2(value, makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
									Int64GetDatum(0), false, FLOAT8PASSBYVAL));
	count->location = -1;
	return (Node *) count;
}

/* This divides as the server's own averages do. */
static Node *
add_average(AjGrouper *grouper, Node *value, const Aggref *aggregate)
{
	const Oid type = aggregate->aggtype;
	const AjTotal *sum = add_sum(
		grouper, type == FLOAT8OID ? cast(value, FLOAT8OID) : value, aggregate);

	return call(type == NUMERICOID ? F_NUMERIC_DIV :
				type == FLOAT8OID  ? F_FLOAT8DIV :
									 F_INTERVAL_DIV,
				list_make2(cast(value_of(grouper, sum), type),
						   cast(value_of(grouper, sum->count),
								type == NUMERICOID ? type : FLOAT8OID)));
}

/* Returns InvalidOid unless the aggregate is like min or max. */
static Oid
order_of(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	const Oid order = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;

	ReleaseSysCache(tuple);
	return order;
}

static Node *
translate_aggregate(AjGrouper *grouper, const Aggref *aggregate)
{
	const Oid function = aggregate->aggfnoid;
	const char *name = get_func_name(function);
	const Oid order = order_of(function);
	Node *value =
		aggregate->args != NIL ?
			(Node *) linitial_node(TargetEntry, aggregate->args)->expr :
			makeBoolConst(true, false);
	AjTotal *total;

	if (!OidIsValid(order) &&
		(function >= FirstNormalObjectId ||
		 (strcmp(name, "count") != 0 && strcmp(name, "sum") != 0 &&
		  strcmp(name, "avg") != 0)))
		aj_refuse(psprintf("aggregate %s()", name));
	if (exprType(value) == UNKNOWNOID)
		value = cast(value, TEXTOID);
	if (OidIsValid(order))
	{
		total = add_total(grouper, AJ_TOTAL_EXTREME, function,
						  filtered(value, aggregate), aggregate->aggtype,
						  aggregate->aggcollid);
		total->order = order;
	}
	else if (aggregate->aggdistinct != NIL && grouper->is_partial)
		return aggregate_of(function,
							add_key(grouper, filtered(value, aggregate)),
							aggregate->aggtype);
	else if (aggregate->aggdistinct != NIL)
	{
		value = filtered(value, aggregate);
		add_subkey(grouper, value);
		tell_spellings_apart(grouper, value);
		total = add_total(grouper, AJ_TOTAL_DISTINCT, function, value,
						  aggregate->aggtype, InvalidOid);
	}
	else if (strcmp(name, "count") == 0)
		total = add_count(grouper,
						  aggregate->aggstar && aggregate->aggfilter == NULL ?
							  NULL :
							  filtered(value, aggregate));
	else if (strcmp(name, "sum") == 0)
		total = add_sum(grouper, value, aggregate);
	else
		return add_average(grouper, value, aggregate);
	return value_of(grouper, total);
}

/* A column that is neither grouped nor aggregated depends on a primary key, so it can be a key too, if need be as text. */
static Node *
over_groups(Node *node, AjGrouper *grouper)
{
	if (node == NULL || IsA(node, Const))
		return node;
	if (IsA(node, Aggref))
		return translate_aggregate(grouper, (Aggref *) node);
	if (IsA(node, Var) && !has_order(node) &&
		get_typtype(exprType(node)) != TYPTYPE_PSEUDO)
		return (Node *) makeRelabelType(
			(Expr *) through_text(
				add_key(grouper, through_text(node, TEXTOID, C_COLLATION_OID)),
				getBaseType(exprType(node)), exprCollation(node)),
			exprType(node), exprTypmod(node), exprCollation(node),
			COERCE_IMPLICIT_CAST);
	if (IsA(node, Var) || list_member(grouper->keys, node))
		return add_key(grouper, node);
	return expression_tree_mutator(node, over_groups, grouper);
}

static bool
find_distinct_values(Node *node, List **values)
{
	const Aggref *aggregate = (Aggref *) node;

	if (node != NULL && IsA(node, Aggref) && aggregate->aggdistinct != NIL &&
		!OidIsValid(order_of(aggregate->aggfnoid)))
		*values = list_append_unique(
			*values,
			filtered((Node *) linitial_node(TargetEntry, aggregate->args)->expr,
					 aggregate));
	return expression_tree_walker(node, find_distinct_values, values);
}

/*
 * Replaces the pile by its groups, and returns the expressions as computed from those.  If the
 * DISTINCT aggregates have one argument, there are two levels of groups, so that a change need
 * not read its group's other values.
 */
List *
aj_translate_groups(AjTree *tree, AjPile *pile, List *keys, List *expressions)
{
	AjGrouper grouper = {tree, aj_tree_collapse(tree, pile)};
	List *values = NIL;
	List *fields = NIL;
	ListCell *cell;

	if (pile->conditions != NIL)
		aj_refuse("an aggregate or DISTINCT in a correlated subquery");
	find_distinct_values((Node *) expressions, &values);
	grouper.is_partial = list_length(values) == 1;
	grouper.part =
		aj_tree_add_part(tree, AJ_PART_GROUPS, list_make1(grouper.input), NIL);
	grouper.part->groups = palloc0(sizeof(AjGroups));
	pile->inputs = list_make1(grouper.part);
	add_count(&grouper, NULL);
	foreach(cell, keys)
		fields = lappend(fields, add_key(&grouper, lfirst(cell)));
	expressions = (List *) over_groups((Node *) expressions, &grouper);
	return grouper.is_partial ?
			   aj_translate_groups(tree, pile, fields, expressions) :
			   expressions;
}
