/*-------------------------------------------------------------------------
 *
 * aggregate.c
 *	  Describe the aggregate that an eddy is to take over.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"

#include "planner/guards.h"
#include "aggregate/catalog.h"
#include "compat.h"
#include "expr/selection.h"
#include "store/grouper.h"

/* May it be evaluated fewer times than stock would, and in another order? */
static bool
is_repeatable(const AjIsland *island, void *expr)
{
	return !aj_has_effects(island->root, expr) && !contain_subplans(expr);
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
		.arg = call->args ? linitial_node(TargetEntry, call->args)->expr : NULL,
		.filter = call->aggfilter,
	};
	exprs = list_make2(aggregate->arg, aggregate->filter);
	if (!aj_catalog_recognise(aggregate, call))
		return "the eddy lacks one of its functions";
	if (!is_repeatable(island, exprs))
		return "an argument is volatile or has a subquery";
	aggregate->inputs = aj_island_inputs_read(island, exprs);
	aggregate->can_fail = aj_clause_can_fail((Expr *) exprs);
	return NULL;
}

static const char *
plan_group_keys(AjIsland *island, List *targets)
{
	AjPlan *plan = island->plan;
	List *clauses = aj_group_clause(island->root);
	ListCell *cell;

	/* Counting distinct values takes one more key, and nulls another. */
	if (list_length(clauses) + 2 > AJ_MAX_GROUPER_PARTS)
		return "it groups by too many columns";
	plan->is_grouped = island->root->parse->groupClause != NIL;
	plan->group_keys = palloc(sizeof(AjPlanGroupKey) * list_length(clauses));
	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expr = get_sortgroupclause_expr(clause, targets);

		if (!clause->hashable || !is_repeatable(island, expr))
			return "it groups by a value that cannot be hashed, is volatile or has a subquery";
		plan->group_keys[plan->ngroup_keys++] =
			(AjPlanGroupKey){(Expr *) expr, clause->eqop, exprCollation(expr)};
		plan->group_inputs = aj_set_union(plan->group_inputs,
										  aj_island_inputs_read(island, expr));
	}
	return NULL;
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

/*
 * "results" has the expressions that are computed for each group, and "targets" is
 * the target list that GROUP BY refers to.
 */
const char *
aj_plan_aggregation(AjIsland *island, List *targets, List *results)
{
	AjPlan *plan = island->plan;
	List *parts = pull_var_clause(
		(Node *) results, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
	const char *obstacle = plan_group_keys(island, targets);
	ListCell *cell;

	if (island->root->parse->groupingSets != NIL)
		return "it has grouping sets";
	if (plan->first_rows)
		return "only its first groups may be wanted";
	if (plan->is_paced)
		return "an input has side effects";
	plan->has_aggregation = true;
	plan->aggregates = palloc(sizeof(AjPlanAggregate) * list_length(parts));
	foreach(cell, parts)
	{
		Node *part = lfirst(cell);

		if (obstacle != NULL || list_member(island->calls, part))
			continue;
		if (IsA(part, GroupingFunc))
			obstacle = "it calls GROUPING";
		else if (!IsA(part, Aggref))
			add_group_column(island, part);
		else
		{
			obstacle = plan_aggregate(island, (Aggref *) part);
			island->calls = lappend(island->calls, part);
		}
	}
	if (plan->ninputs == AJ_SET_SIZE ||
		list_length(island->columns) + plan->naggregates >=
			MaxTupleAttributeNumber)
		return "it has too many inputs or columns";
	if (obstacle == NULL)
		plan_links(island);
	return obstacle;
}
