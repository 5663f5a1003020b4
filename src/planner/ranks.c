/*-------------------------------------------------------------------------
 *
 * ranks.c
 *	  Plan the keys by which an eddy ranks its tuples: for DISTINCT ON, or for a top-N.
 *
 * Under ORDER BY and LIMIT, core's sort stays above the eddy, which only leaves out rows that the sort
 * would drop.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "planner/guards.h"
#include "compat.h"
#include "expr/selection.h"
#include "settings.h"

/* Keys that are worth more comparisons than this are not computed a second time. */
#define AJ_MOST_KEY_OPERATORS 40

void
aj_plan_ranks(AjIsland *island, List *clauses, List *targets)
{
	AjPlan *plan = island->plan;
	ListCell *cell;

	plan->nrank_keys = 0;
	plan->rank_keys = palloc(sizeof(AjPlanSortKey) * list_length(clauses));
	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expr = get_sortgroupclause_expr(clause, targets);

		plan->rank_keys[plan->nrank_keys++] =
			(AjPlanSortKey){(Expr *) expr, clause->sortop, exprCollation(expr),
							clause->nulls_first};
	}
}

/* Do the level's rows go straight to a sort, of which a LIMIT takes the first? */
static bool
sorts_for_limit(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return query->limitCount != NULL &&
		   query->limitOption == LIMIT_OPTION_COUNT &&
		   root->sort_pathkeys != NIL && query->rowMarks == NIL &&
		   !query->hasAggs && query->groupClause == NIL &&
		   query->groupingSets == NIL && !root->hasHavingQual &&
		   !query->hasWindowFuncs && query->distinctClause == NIL &&
		   !query->hasTargetSRFs;
}

/* Is it the same in each row, and known without running anything? */
static bool
is_given(Node *bound)
{
	if (IsA(bound, FuncExpr) &&
		((FuncExpr *) bound)->funcformat == COERCE_IMPLICIT_CAST &&
		((FuncExpr *) bound)->funcid < FirstGenbkiObjectId)
		bound = linitial(((FuncExpr *) bound)->args);
	return IsA(bound, Const) ||
		   (IsA(bound, Param) && ((Param *) bound)->paramkind == PARAM_EXTERN);
}

/* May a key be computed more than once?  A function of a string takes as long as that is. */
static bool
are_cheap(List *keys)
{
	ListCell *key;
	ListCell *cell;

	foreach(key, keys)
	{
		foreach(cell, aj_clause_operators(lfirst(key)) > 0 ?
						  aj_columns_of(list_make1(lfirst(key))) :
						  NIL)
		{
			if (exprType(lfirst(cell)) != NUMERICOID &&
				get_typlen(exprType(lfirst(cell))) < 0)
				return false;
		}
	}
	return aj_clause_operators((Expr *) keys) <= AJ_MOST_KEY_OPERATORS;
}

/* Returns the input whose rows the first key can be tested on before any join, or AJ_NONE. */
static int
find_ranked_input(const AjIsland *island)
{
	const AjPlanSortKey *first = island->plan->rank_keys;
	const AjSet inputs = aj_island_inputs_read(island, first->expr);

	if (aj_set_count(inputs) != 1 || first->op >= FirstGenbkiObjectId ||
		aj_risk_of(island, first->expr) != AJ_RISK_NONE)
		return AJ_NONE;
	aj_set_foreach(input, inputs)
	{
		if (aj_role_is_plain(island->plan->inputs[input].role) &&
			!aj_island_is_full(island))
			return input;
	}
	return AJ_NONE;
}

/* Has the eddy keep a threshold, if its rows are sorted for a LIMIT. */
void
aj_plan_top(AjIsland *island)
{
	PlannerInfo *root = island->root;
	const Query *query = root->parse;
	List *targets;
	List *keys;

	island->plan->ranked_input = AJ_NONE;
	if (!sorts_for_limit(root) || !aj_is_top_rel(root, island->rel) ||
		island->rel->reloptkind == RELOPT_OTHER_MEMBER_REL ||
		island->pathkeys != NIL || island->qual != NIL || island->is_paced ||
		!is_given(query->limitCount) ||
		(query->limitOffset != NULL && !is_given(query->limitOffset)))
		return;
	targets = aj_for_partition(root, root->processed_tlist, island->rel);
	keys = get_sortgrouplist_exprs(query->sortClause, targets);
	if (!aj_is_repeatable(root, keys) ||
		(aj_enabled != AJ_ENABLED_FORCE && !are_cheap(keys)))
		return;
	aj_plan_ranks(island, query->sortClause, targets);
	island->plan->bounds = list_make1(query->limitCount);
	if (query->limitOffset != NULL)
		island->plan->bounds =
			lappend(island->plan->bounds, query->limitOffset);
	island->plan->ranked_input = find_ranked_input(island);
}
