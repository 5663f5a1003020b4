/*-------------------------------------------------------------------------
 *
 * results.c
 *	  Put core's Memoize above a subquery that is called with outer values.
 *
 * It compares their bytes, since the result for 1.0 may not do for 1.00.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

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

static bool
is_worth_caching(const AjCalls *calls, Plan *plan)
{
	const double rows = rows_read(plan);

	return aj_enabled == AJ_ENABLED_FORCE ||
		   (rows >= AJ_LEAST_CALL_ROWS &&
			rows * calls->count >= AJ_LEAST_TOTAL_ROWS);
}

/*
 * aj_cache_results
 *		Returns a cache above the plan, or else the plan.
 *
 * A call passes the "args" in the "parameters".  If "is_keyed", the plan has a keyed node.
 */
Plan *
aj_cache_results(const AjCalls *calls, Plan *plan, List *parameters, List *args,
				 bool is_keyed, bool wants_one_row)
{
	Memoize *cache;

	if (!enable_memoize || !(is_keyed || is_worth_caching(calls, plan)) ||
		aj_plan_has_effects(calls, plan))
		return plan;
	cache = makeNode(Memoize);
	cache->numKeys = list_length(args);
	cache->hashOperators = palloc(sizeof(Oid) * cache->numKeys);
	cache->collations = palloc(sizeof(Oid) * cache->numKeys);
	for (int i = 0; i < cache->numKeys; i++)
	{
		const Node *arg = list_nth(args, i);
		const TypeCacheEntry *type = lookup_type_cache(
			exprType(arg), TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC);

		if (!is_short_type(type->type_id) || !OidIsValid(type->hash_proc) ||
			!OidIsValid(type->eq_opr))
			return plan;
		cache->collations[i] = exprCollation(arg);
		cache->hashOperators[i] = type->eq_opr;
		cache->param_exprs =
			lappend(cache->param_exprs,
					aj_parameter_for(arg, list_nth_int(parameters, i)));
	}
	cache->singlerow = wants_one_row;
	cache->binary_mode = true;
	cache->est_entries = AJ_FIRST_RESULTS;
	cache->keyparamids = aj_set_of_parameters(parameters);
	aj_put_above(&cache->plan, plan);
	return &cache->plan;
}
