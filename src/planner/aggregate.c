/*-------------------------------------------------------------------------
 *
 * aggregate.c
 *	  Describe the aggregate that an eddy is to take over.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "planner/guards.h"
#include "aggregate/catalog.h"
#include "compat.h"
#include "expr/selection.h"
#include "settings.h"
#include "store/grouper.h"

/* Each aggregate that collects its arguments has its own copy of them. */
#define AJ_MOST_COLLECTED 6

/* May it be evaluated fewer times than stock would, and in another order? */
bool
aj_is_repeatable(PlannerInfo *root, void *expr)
{
	return !aj_has_effects(root, expr) && !contain_subplans(expr);
}

/* The aggregate itself always claims to be immutable. */
static bool
has_volatile_parts(Oid aggregate)
{
	const Oid final = GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggfinalfn,
									  ObjectIdGetDatum(aggregate));

	return func_volatile(GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtransfn,
										 ObjectIdGetDatum(aggregate))) ==
			   PROVOLATILE_VOLATILE ||
		   (OidIsValid(final) && func_volatile(final) == PROVOLATILE_VOLATILE);
}

/* An initial value would count once for each part of a group, where a serial plan has it once. */
static bool
starts_empty(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	const bool is_null =
		heap_attisnull(tuple, Anum_pg_aggregate_agginitval, NULL);

	ReleaseSysCache(tuple);
	return is_null;
}

static bool
reads_query(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, Var) || IsA(node, PlaceHolderVar) ||
			(IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
			expression_tree_walker(node, reads_query, context));
}

/* Can core's functions send the states of the level's aggregates elsewhere, and combine them? */
static bool
can_combine(const PlannerInfo *root, const Aggref *call)
{
	return !root->hasNonPartialAggs && !root->hasNonSerialAggs &&
		   func_parallel(call->aggfnoid) == PROPARALLEL_SAFE;
}

/*
 * A live state must be able to leave its table, unless that has only one.  An added aggregate's
 * arrays would each have a memory context, and measuring a table visits them all.
 */
static AjAggregateWay
choose_way(const AjIsland *island, const Aggref *call)
{
	const AjPlan *plan = island->plan;

	if (call->aggorder != NIL || call->aggdistinct != NIL)
		return AJ_BY_COLLECTING;
	if (plan->streams_groups || (plan->ngroup_keys == 0 && !plan->is_partial))
		return AJ_BY_TRANSITION;
	return can_combine(island->root, call) &&
				   (call->aggfnoid < FirstGenbkiObjectId ||
					(get_typlen(call->aggtranstype) > 0 &&
					 (plan->is_partial || starts_empty(call->aggfnoid)))) ?
			   AJ_BY_TRANSITION :
			   AJ_BY_COLLECTING;
}

/* Stock sorts once for aggregates that share a state.  It copies rows once for all, or not at all. */
static bool
is_better_sorted_by_stock(const AjIsland *island, const Aggref *call)
{
	const AjPlan *plan = island->plan;
	int ncollected = 1;
	ListCell *cell;

	foreach(cell, island->calls)
	{
		if (lfirst_node(Aggref, cell)->aggtransno == call->aggtransno)
			return true;
		ncollected += plan->aggregates[foreach_current_index(cell)].way ==
					  AJ_BY_COLLECTING;
	}
	return ncollected > AJ_MOST_COLLECTED ||
		   (plan->ninputs == 1 && plan->ngroup_keys == 0);
}

static const char *
plan_aggregate(AjIsland *island, const Aggref *call)
{
	AjPlan *plan = island->plan;
	AjPlanAggregate *aggregate = &plan->aggregates[plan->naggregates++];
	List *exprs;

	*aggregate = (AjPlanAggregate){
		.function = call->aggfnoid,
		.type = call->aggtype,
		.collation = call->inputcollid,
		.args = get_tlist_exprs(call->args, true),
		.filter = call->aggfilter,
	};
	exprs = lappend(list_copy(aggregate->args), aggregate->filter);
	if (!aj_is_repeatable(island->root, exprs) ||
		!aj_is_repeatable(island->root, call->aggdirectargs))
		return "an argument is volatile or has a subquery";
	aggregate->inputs = aj_island_inputs_read(island, exprs);
	aggregate->can_fail = aj_clause_can_fail((Expr *) exprs);

	/* Groups that stream have no hash table, in which to find them again for their pairs. */
	if (aj_catalog_recognise(aggregate, call) &&
		!(aggregate->is_distinct && plan->streams_groups))
		return NULL;
	aggregate->is_distinct = false;
	aggregate->way = choose_way(island, call);
	plan->group_inputs = aj_set_union(plan->group_inputs, aggregate->inputs);
	if (has_volatile_parts(call->aggfnoid))
		return "one of its aggregates is made of volatile functions";
	if (reads_query((Node *) call->aggdirectargs, NULL))
		return "a direct argument of an ordered-set aggregate is not constant";
	if (aggregate->way == AJ_BY_COLLECTING && aj_enabled != AJ_ENABLED_FORCE &&
		is_better_sorted_by_stock(island, call))
		return "its aggregates have less to sort in PostgreSQL's plan";
	return plan->is_partial && aggregate->way == AJ_BY_COLLECTING ?
			   "the parts of one of its aggregates cannot be combined" :
			   NULL;
}

static const char *
plan_group_keys(AjIsland *island, const AjGroupSpec *spec)
{
	AjPlan *plan = island->plan;
	List *ranks = get_sortgrouplist_exprs(spec->ranks, spec->targets);
	ListCell *cell;

	/* Counting distinct values takes one more key, and nulls another. */
	if (list_length(spec->clauses) + 2 > AJ_MAX_GROUPER_PARTS)
		return "it groups by too many columns";
	plan->is_grouped = spec->is_grouped;
	plan->group_keys =
		palloc(sizeof(AjPlanGroupKey) * list_length(spec->clauses));
	foreach(cell, spec->clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expr = get_sortgroupclause_expr(clause, spec->targets);

		if (!clause->hashable || !aj_is_repeatable(island->root, expr))
			return "it groups by a value that cannot be hashed, is volatile or has a subquery";
		plan->group_keys[plan->ngroup_keys++] =
			(AjPlanGroupKey){(Expr *) expr, clause->eqop, exprCollation(expr)};
		plan->group_inputs = aj_set_union(plan->group_inputs,
										  aj_island_inputs_read(island, expr));
	}
	aj_plan_ranks(island, spec->ranks, spec->targets);
	plan->group_inputs =
		aj_set_union(plan->group_inputs, aj_island_inputs_read(island, ranks));
	return NULL;
}

static void
plan_sets(AjIsland *island, const AjGroupSpec *spec)
{
	AjPlan *plan = island->plan;
	ListCell *set;
	ListCell *cell;

	plan->nsets = list_length(spec->sets);
	plan->sets = palloc0(sizeof(AjSet) * plan->nsets);
	foreach(set, spec->sets)
	{
		foreach(cell, (List *) lfirst(set))
			aj_set_add(&plan->sets[foreach_current_index(set)],
					   lfirst_int(cell));
	}
	plan->groupings = spec->groupings;
	island->calls = list_concat(island->calls, spec->outputs);
}

static void
plan_links(AjIsland *island)
{
	AjPlan *plan = island->plan;

	plan->links = palloc(sizeof(AjSet) * (plan->nconditions + plan->ninputs +
										  plan->naggregates));
	for (int c = 0; c < plan->nconditions; c++)
		plan->links[plan->nlinks++] = plan->conditions[c].inputs;
	for (int i = 0; i < plan->ninputs; i++)
	{
		/* A fold would not tell which rows have had a match. */
		if (aj_role_has_last_pass(plan->inputs[i].role))
			plan->links[plan->nlinks++] = aj_set_first(plan->ninputs);
		else if (plan->inputs[i].match_conditions != NIL)
			plan->links[plan->nlinks++] = aj_set_with(
				aj_island_inputs_read(island, plan->inputs[i].match_conditions),
				i);
	}
	for (int a = 0; a < plan->naggregates; a++)
		plan->links[plan->nlinks++] = plan->aggregates[a].inputs;
}

static void
add_group_column(AjIsland *island, Node *column)
{
	AjPlan *plan = island->plan;

	plan->group_inputs =
		aj_set_union(plan->group_inputs, aj_island_inputs_read(island, column));
	if (plan->is_partial)
		plan->group_columns = list_append_unique(plan->group_columns, column);
}

/* Has the island's eddy return the spec's groups. */
const char *
aj_plan_aggregation(AjIsland *island, const AjGroupSpec *spec)
{
	AjPlan *plan = island->plan;
	List *parts =
		pull_var_clause((Node *) spec->results,
						PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
	const char *obstacle = plan_group_keys(island, spec);
	ListCell *cell;

	if (plan->first_rows)
		return "only its first groups may be wanted";
	if (plan->is_paced)
		return "an input has side effects";
	plan->has_aggregation = true;
	plan->groups_may_fail = aj_groups_may_fail(spec->results, true);
	plan->aggregates = palloc(sizeof(AjPlanAggregate) * list_length(parts));
	foreach(cell, parts)
	{
		Node *part = lfirst(cell);

		if (obstacle != NULL || list_member(island->calls, part) ||
			(spec->outputs != NIL && !IsA(part, Aggref)))
			continue;
		if (IsA(part, GroupingFunc))
			obstacle = "it calls GROUPING without grouping sets";
		else if (!IsA(part, Aggref))
			add_group_column(island, part);
		else
		{
			obstacle = plan_aggregate(island, (Aggref *) part);
			island->calls = lappend(island->calls, part);
		}
	}
	plan_sets(island, spec);
	if (plan->ninputs == AJ_SET_SIZE ||
		list_length(island->columns) + list_length(island->calls) >=
			MaxTupleAttributeNumber)
		return "it has too many inputs or columns";
	if (obstacle == NULL)
		plan_links(island);
	return obstacle;
}

/* Returns what is computed for groups that nobody has asked for yet. */
List *
aj_computed_ahead(const AjGroupSpec *spec, bool streams)
{
	if (!streams)
		return spec->results;
	return list_concat(
		get_sortgrouplist_exprs(spec->ranks, spec->targets),
		pull_var_clause((Node *) spec->results,
						PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS));
}
