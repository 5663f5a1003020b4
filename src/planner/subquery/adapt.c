/*-------------------------------------------------------------------------
 *
 * adapt.c
 *	  Find what a finished plan runs again for each outer row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "planner/statement.h"
#include "planner/subquery/subquery.h"

/* A keyed node takes about as long as this many of stock's calls, however many there are. */
#define AJ_CALLS_UNTIL_HASHED 10

/* The walk over one statement's plan. */
typedef struct AjWalk
{
	PlannedStmt *statement;
	Bitmapset *subplans_seen;

	/* A cursor may go back in a scan that runs only once, or ask which row that is at. */
	bool is_cursor;

	/* So many keyed nodes have been added. */
	int nkeyed;
} AjWalk;

static void adapt(AjWalk *walk, const AjCalls *outer, Plan **place,
				  const Plan *parent);

/* Returns the calls of a plan that gets these parameters, "count" times for each of "outer". */
static AjCalls
calls_within(const AjCalls *outer, Bitmapset *parameters, double count)
{
	return (AjCalls){.statement = outer->statement,
					 .may_change_settings = outer->may_change_settings,
					 .count = outer->count * Max(count, 1),
					 .changing = bms_union(outer->changing, parameters),
					 .innermost = parameters,
					 .passed = bms_union(outer->passed, parameters),
					 .sharers = 1};
}

/* Most of a statement's cost may be for repeating what is now hashed. */
static void
note_saving(const AjWalk *walk, double calls, Cost cost_per_call)
{
	if (calls * cost_per_call >
		AJ_MOST_OF_COST * walk->statement->planTree->total_cost)
		aj_jit_note_growth(calls / AJ_CALLS_UNTIL_HASHED);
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
			calls_within(outer, aj_set_of_parameters(subplan->parParam),
						 count) :
			*outer;
	const int nkeyed = walk->nkeyed;

	if (*place == NULL || bms_is_member(subplan->plan_id, walk->subplans_seen))
		return;
	walk->subplans_seen = bms_add_member(walk->subplans_seen, subplan->plan_id);
	adapt(walk, &calls, place, NULL);
	if (subplan->parParam == NIL)
		return;
	if (walk->nkeyed > nkeyed)
		note_saving(walk, calls.count, subplan->per_call_cost);
	if (is_read_through(subplan))
		*place = aj_cache_results(&calls, *place, subplan->parParam,
								  subplan->args, walk->nkeyed > nkeyed,
								  subplan->subLinkType == EXISTS_SUBLINK);
}

static void
adapt_subplans(AjWalk *walk, const AjCalls *calls, Plan *plan, List *exprs)
{
	List *subplans = aj_subplans_in(exprs);
	Cost own_cost = plan->total_cost;
	Cost row_cost = 0;
	double count;
	ListCell *cell;

	/* Only the node's cost tells for how many rows its filter is evaluated. */
	foreach(cell, IsA(plan, CustomScan) ? NIL : aj_plan_children(plan))
		own_cost -= (*(Plan **) lfirst(cell))->total_cost;
	foreach(cell, subplans)
		row_cost += lfirst_node(SubPlan, cell)->per_call_cost;
	count = row_cost > 0 ? own_cost / row_cost : plan->plan_rows;
	foreach(cell, subplans)
	{
		SubPlan *subplan = lfirst(cell);

		adapt_subquery(walk, calls, subplan, count);

		/* The output of a ModifyTable is a copy that is never evaluated. */
		if (IsA(plan, ModifyTable) ||
			(subplan->subLinkType != ANY_SUBLINK &&
			 subplan->subLinkType != ALL_SUBLINK) ||
			subplan->parParam != NIL)
			continue;
		aj_key_membership(calls, subplan, calls->count * plan->plan_rows);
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
			calls->changing = bms_union(
				calls->changing, aj_set_of_parameters(subplan->setParam));
		if (subquery != NULL &&
			bms_overlap(subquery->extParam, calls->innermost))
			calls->innermost = bms_union(
				calls->innermost, aj_set_of_parameters(subplan->setParam));
	}
}

/* Adapts the inner side of a nested loop that passes it values. */
static void
adapt_lateral(AjWalk *walk, const AjCalls *outer, NestLoop *loop)
{
	Plan **place = &innerPlan(loop);
	const int nkeyed = walk->nkeyed;
	List *parameters = NIL;
	List *args = NIL;
	AjCalls calls;
	ListCell *cell;

	foreach(cell, loop->nestParams)
	{
		parameters =
			lappend_int(parameters, lfirst_node(NestLoopParam, cell)->paramno);
		args = lappend(args, lfirst_node(NestLoopParam, cell)->paramval);
	}
	calls = calls_within(outer, aj_set_of_parameters(parameters),
						 outerPlan(loop)->plan_rows);
	adapt(walk, &calls, place, &loop->join.plan);
	if (walk->nkeyed > nkeyed)
		note_saving(walk, calls.count, (*place)->total_cost);

	/* Only a subquery's result is much less than what it reads, and only a whole one is kept. */
	if ((IsA(*place, Agg) || IsA(*place, Limit) || IsA(*place, SubqueryScan)) &&
		!loop->join.inner_unique &&
		(loop->join.jointype == JOIN_INNER || loop->join.jointype == JOIN_LEFT))
		*place = aj_cache_results(&calls, *place, parameters, args,
								  walk->nkeyed > nkeyed, false);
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
	adapt_subplans(walk, &calls, plan, exprs);
	if (IsA(plan, Append) || IsA(plan, MergeAppend))
		calls.sharers *= list_length(aj_plan_children(plan));
	foreach(cell, aj_plan_children(plan))
	{
		if (IsA(plan, NestLoop) && ((NestLoop *) plan)->nestParams != NIL &&
			lfirst(cell) == &innerPlan(plan))
			adapt_lateral(walk, &calls, (NestLoop *) plan);
		else
			adapt(walk, &calls, lfirst(cell), plan);
	}
	if (plan->qual != NIL && (calls.changing != NULL || !walk->is_cursor))
		*place = aj_key_scan(&calls, plan, used_columns(parent, plan));
	walk->nkeyed += *place != plan;
}

void
aj_adapt_subqueries(PlannedStmt *statement, bool is_cursor)
{
	adapt(&(AjWalk){statement, NULL, is_cursor},
		  &(AjCalls){.statement = statement,
					 .may_change_settings =
						 is_cursor || aj_may_change_settings(statement),
					 .count = 1,
					 .sharers = 1},
		  &statement->planTree, NULL);
	aj_number_new_nodes(statement);
}
