/*-------------------------------------------------------------------------
 *
 * adapt.c
 *	  Find what a finished plan runs for each outer row, and cache the results of subqueries.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "planner/statement.h"
#include "planner/subquery/subquery.h"
#include "settings.h"

/*
 * A result that is never asked for again costs as much to cache as reading a few rows does.
 * So a call must be expected to read this many, and all calls together this many.
 */
#define AJ_LEAST_CALL_ROWS 50
#define AJ_LEAST_TOTAL_ROWS 500

/* A cache starts with room for this many results. */
#define AJ_FIRST_RESULTS 16

/* A keyed node takes about as long as this many of stock's calls, however many there are. */
#define AJ_CALLS_UNTIL_HASHED 10

/* The walk over one statement's plan. */
typedef struct AjWalk
{
	PlannedStmt *statement;
	Bitmapset *subplans_seen;

	/* So many keyed nodes have been added. */
	int nkeyed;
} AjWalk;

static void adapt(AjWalk *walk, const AjCalls *calls, Plan **place,
				  const Plan *parent);

/* Returns the calls of a plan that gets these parameters, "count" times for each of "outer". */
static AjCalls
calls_within(const AjCalls *outer, Bitmapset *parameters, double count)
{
	return (AjCalls){.statement = outer->statement,
					 .count = outer->count * Max(count, 1),
					 .changing = bms_union(outer->changing, parameters),
					 .innermost = parameters,
					 .passed = bms_union(outer->passed, parameters),
					 .sharers = 1};
}

static Bitmapset *
set_of(List *numbers)
{
	Bitmapset *set = NULL;
	ListCell *cell;

	foreach(cell, numbers)
		set = bms_add_member(set, lfirst_int(cell));
	return set;
}

/* Most of a statement's cost may be for repeating what is now hashed. */
static void
note_saving(const AjWalk *walk, double calls, Cost cost_per_call)
{
	if (calls * cost_per_call >
		AJ_MOST_OF_COST * walk->statement->planTree->total_cost)
		aj_jit_note_growth(calls / AJ_CALLS_UNTIL_HASHED);
}

/* Estimates the rows that one run of the plan reads. */
static double
rows_read(Plan *plan)
{
	double rows = 0;
	ListCell *cell;

	foreach(cell, aj_plan_children(plan))
		rows += rows_read(*(Plan **) lfirst(cell));
	if (IsA(plan, Limit) && outerPlan(plan)->total_cost > 0)
		return rows * plan->total_cost / outerPlan(plan)->total_cost;
	if (IsA(plan, SeqScan) && cpu_tuple_cost > 0)
		return plan->total_cost / cpu_tuple_cost / 2;
	return Max(rows, plan->plan_rows);
}

/* Other values may be so long that hashing them costs more than the subquery. */
static bool
is_short_type(Oid type)
{
	type = getBaseType(type);
	return get_typlen(type) > 0 || type == TEXTOID || type == VARCHAROID ||
		   type == BPCHAROID || type == NUMERICOID;
}

/* Puts core's Memoize above a subquery.  It compares bytes, since 1.0 may not do for 1.00. */
static void
cache_results(PlannedStmt *statement, const SubPlan *subplan)
{
	Memoize *cache = makeNode(Memoize);
	Plan *plan = aj_plan_of(statement, subplan->plan_id);

	cache->numKeys = list_length(subplan->args);
	cache->hashOperators = palloc(sizeof(Oid) * cache->numKeys);
	cache->collations = palloc(sizeof(Oid) * cache->numKeys);
	for (int i = 0; i < cache->numKeys; i++)
	{
		const Node *arg = list_nth(subplan->args, i);
		Param *key = makeNode(Param);
		const TypeCacheEntry *type = lookup_type_cache(
			exprType(arg), TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC);

		if (!is_short_type(type->type_id) || !OidIsValid(type->hash_proc) ||
			!OidIsValid(type->eq_opr))
			return;
		key->paramkind = PARAM_EXEC;
		key->paramid = list_nth_int(subplan->parParam, i);
		key->paramtype = type->type_id;
		key->paramtypmod = -1;
		key->paramcollid = cache->collations[i] = exprCollation(arg);
		key->location = -1;
		cache->hashOperators[i] = type->eq_opr;
		cache->param_exprs = lappend(cache->param_exprs, key);
	}
	cache->singlerow = subplan->subLinkType == EXISTS_SUBLINK;
	cache->binary_mode = true;
	cache->est_entries = AJ_FIRST_RESULTS;
	cache->keyparamids = set_of(subplan->parParam);
	aj_put_above(&cache->plan, plan);
	lfirst(list_nth_cell(statement->subplans, subplan->plan_id - 1)) = cache;
}

/* The cache keeps only complete results, and other kinds of subquery may stop half way. */
static bool
is_read_through(const SubPlan *subplan)
{
	return subplan->subLinkType == EXPR_SUBLINK ||
		   subplan->subLinkType == EXISTS_SUBLINK ||
		   subplan->subLinkType == ARRAY_SUBLINK ||
		   subplan->subLinkType == ROWCOMPARE_SUBLINK ||
		   subplan->subLinkType == MULTIEXPR_SUBLINK;
}

/* Adapts a subquery's plan, once for all copies of its SubPlan. */
static void
adapt_subquery(AjWalk *walk, const AjCalls *outer, const SubPlan *subplan,
			   double count)
{
	Plan **place = (Plan **) &lfirst(
		list_nth_cell(walk->statement->subplans, subplan->plan_id - 1));
	const AjCalls calls =
		subplan->parParam != NIL ?
			calls_within(outer, set_of(subplan->parParam), count) :
			*outer;
	const int nkeyed = walk->nkeyed;
	double rows;

	if (*place == NULL || bms_is_member(subplan->plan_id, walk->subplans_seen))
		return;
	walk->subplans_seen = bms_add_member(walk->subplans_seen, subplan->plan_id);
	adapt(walk, &calls, place, NULL);
	if (subplan->parParam == NIL)
		return;
	if (walk->nkeyed > nkeyed)
		note_saving(walk, calls.count, subplan->per_call_cost);
	rows = rows_read(*place);
	if (is_read_through(subplan) &&
		(aj_enabled == AJ_ENABLED_FORCE || walk->nkeyed > nkeyed ||
		 (rows >= AJ_LEAST_CALL_ROWS &&
		  rows * calls.count >= AJ_LEAST_TOTAL_ROWS)) &&
		!aj_plan_has_effects(walk->statement, *place))
		cache_results(walk->statement, subplan);
}

static void
adapt_subplans(AjWalk *walk, const AjCalls *calls, Plan *plan, List *exprs)
{
	Cost own_cost = plan->total_cost;
	ListCell *cell;

	foreach(cell, IsA(plan, CustomScan) ? NIL : aj_plan_children(plan))
		own_cost -= (*(Plan **) lfirst(cell))->total_cost;
	foreach(cell, aj_subplans_in(exprs))
	{
		SubPlan *subplan = lfirst(cell);
		const double count = subplan->per_call_cost > 0 ?
								 own_cost / subplan->per_call_cost :
								 plan->plan_rows;

		adapt_subquery(walk, calls, subplan, count);
		if ((subplan->subLinkType != ANY_SUBLINK &&
			 subplan->subLinkType != ALL_SUBLINK) ||
			subplan->useHashTable || subplan->parParam != NIL)
			continue;
		aj_key_membership(walk->statement, subplan);
		if (subplan->parParam != NIL)
			note_saving(walk, calls->count * count, subplan->per_call_cost);
	}
}

/* The results of an InitPlan change whenever its own parameters do. */
static void
adapt_init_plans(AjWalk *walk, AjCalls *calls, const Plan *plan)
{
	ListCell *cell;

	foreach(cell, plan->initPlan)
	{
		const SubPlan *subplan = lfirst(cell);
		const Plan *subquery = aj_plan_of(walk->statement, subplan->plan_id);

		adapt_subquery(walk, calls, subplan, 1);
		if (subquery != NULL &&
			bms_overlap(subquery->extParam, calls->changing))
			calls->changing =
				bms_union(calls->changing, set_of(subplan->setParam));
		if (subquery != NULL &&
			bms_overlap(subquery->extParam, calls->innermost))
			calls->innermost =
				bms_union(calls->innermost, set_of(subplan->setParam));
	}
}

static AjCalls
calls_of_child(const AjCalls *calls, const Plan *plan, const Plan *child)
{
	AjCalls result = *calls;
	Bitmapset *parameters = NULL;
	ListCell *cell;

	if (IsA(plan, Append))
		result.sharers *= list_length(((const Append *) plan)->appendplans);
	if (IsA(plan, MergeAppend))
		result.sharers *= list_length(((const MergeAppend *) plan)->mergeplans);
	foreach(cell, IsA(plan, NestLoop) && child == innerPlan(plan) ?
					  ((const NestLoop *) plan)->nestParams :
					  NIL)
		parameters = bms_add_member(parameters,
									lfirst_node(NestLoopParam, cell)->paramno);
	return parameters ?
			   calls_within(calls, parameters, outerPlan(plan)->plan_rows) :
			   result;
}

typedef struct AjUse
{
	int side;
	Bitmapset *columns;
} AjUse;

static bool
find_used(Node *node, AjUse *use)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varno == use->side)
		use->columns = bms_add_member(use->columns, ((Var *) node)->varattno);
	return node != NULL && expression_tree_walker(node, find_used, use);
}

/* Returns 0 and the child's columns that its parent reads, or NULL if that may read any. */
static Bitmapset *
used_columns(const Plan *parent, const Plan *child)
{
	const Agg *agg = parent && IsA(parent, Agg) ? (const Agg *) parent : NULL;
	AjUse use;
	bool is_all;

	if (parent == NULL || !((agg && agg->groupingSets == NIL) ||
							IsA(parent, NestLoop) || IsA(parent, HashJoin) ||
							IsA(parent, MergeJoin) || IsA(parent, Result)))
		return NULL;
	use = (AjUse){child == outerPlan(parent) ? OUTER_VAR : INNER_VAR,
				  bms_make_singleton(0)};
	for (int i = 0; agg && i < agg->numCols; i++)
		use.columns = bms_add_member(use.columns, agg->grpColIdx[i]);
	find_used((Node *) aj_plan_exprs(parent, &is_all), &use);
	return use.columns;
}

/* Does the parent go back among the child's rows?  A Result passes such a request on. */
static bool
goes_back(const Plan *parent, const Plan *child)
{
	return parent != NULL && IsA(parent, MergeJoin) &&
		   child == innerPlan(parent) &&
		   (IsA(child, IndexScan) || IsA(child, IndexOnlyScan) ||
			IsA(child, Result));
}

static void
adapt(AjWalk *walk, const AjCalls *outer, Plan **place, const Plan *parent)
{
	Plan *plan = *place;
	AjCalls calls = *outer;
	bool is_all;
	List *exprs = aj_plan_exprs(plan, &is_all);
	ListCell *cell;

	/* Another extension's node may rely on what its children are. */
	if ((IsA(plan, CustomScan) && !is_all) || IsA(plan, ForeignScan) ||
		goes_back(parent, plan))
		return;
	adapt_init_plans(walk, &calls, plan);
	if (walk->statement->subplans != NIL)
		adapt_subplans(walk, &calls, plan, exprs);
	foreach(cell, aj_plan_children(plan))
	{
		Plan **child = lfirst(cell);
		const AjCalls child_calls = calls_of_child(&calls, plan, *child);
		const int nkeyed = walk->nkeyed;

		adapt(walk, &child_calls, child, plan);
		if (walk->nkeyed > nkeyed && child_calls.count > calls.count)
			note_saving(walk, child_calls.count, (*child)->total_cost);
	}
	if (calls.changing != NULL && plan->qual != NIL)
		*place = aj_key_scan(&calls, plan, used_columns(parent, plan));
	walk->nkeyed += *place != plan;
}

void
aj_adapt_subqueries(PlannedStmt *statement)
{
	adapt(&(AjWalk){statement},
		  &(AjCalls){.statement = statement, .count = 1, .sharers = 1},
		  &statement->planTree, NULL);
	aj_number_new_nodes(statement);
}
