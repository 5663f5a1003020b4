/*-------------------------------------------------------------------------
 *
 * effects.c
 *	  Recognise what locks rows, writes, or calls a volatile function.
 *
 * Core's own test for volatility sees neither locks nor the subqueries that have been planned.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/prep.h"
#include "utils/lsyscache.h"

#include "planner/guards.h"

typedef struct AjEffectSearch
{
	PlannerInfo *root; /* the level whose expressions these are */
	List *ctes;		   /* that have been searched */
} AjEffectSearch;

static bool find_effect(Node *node, AjEffectSearch *search);

/* The subquery that is run when the parameter is first read, or NULL. */
const SubPlan *
aj_subquery_behind(const PlannerInfo *root, const Param *param)
{
	for (; root && param->paramkind == PARAM_EXEC; root = root->parent_root)
	{
		ListCell *cell;

		foreach(cell, root->init_plans)
		{
			if (list_member_int(lfirst_node(SubPlan, cell)->setParam,
								param->paramid))
				return lfirst(cell);
		}
	}
	return NULL;
}

static bool
level_has_effect(PlannerInfo *level, AjEffectSearch *search)
{
	PlannerInfo *outer = search->root;
	bool found;

	search->root = level;
	found = find_effect((Node *) level->parse, search);
	search->root = outer;
	return found;
}

static bool
subplan_has_effect(const SubPlan *subplan, AjEffectSearch *search)
{
	PlannerInfo *level =
		subplan ? list_nth(search->root->glob->subroots, subplan->plan_id - 1) :
				  NULL;

	return level != NULL && level_has_effect(level, search);
}

/* Any of that name will do, also if another hides it. */
static bool
cte_has_effect(const char *name, AjEffectSearch *search)
{
	for (const PlannerInfo *root = search->root; root; root = root->parent_root)
	{
		ListCell *cell;

		foreach(cell, root->parse->cteList)
		{
			CommonTableExpr *cte = lfirst(cell);

			if (strcmp(cte->ctename, name) != 0 ||
				list_member_ptr(search->ctes, cte))
				continue;
			search->ctes = lappend(search->ctes, cte);
			if (find_effect(cte->ctequery, search))
				return true;
		}
	}
	return false;
}

static bool
is_volatile(Oid function, void *context)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE;
}

static bool
find_effect(Node *node, AjEffectSearch *search)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Query:
			return ((Query *) node)->commandType != CMD_SELECT ||
				   ((Query *) node)->rowMarks != NIL ||
				   query_tree_walker((Query *) node, find_effect, search,
									 QTW_EXAMINE_RTES_BEFORE |
										 QTW_IGNORE_JOINALIASES);
		case T_RangeTblEntry:
			return ((RangeTblEntry *) node)->rtekind == RTE_CTE &&
				   cte_has_effect(((RangeTblEntry *) node)->ctename, search);
		case T_NextValueExpr:
			return true;
		case T_Param:
			return subplan_has_effect(
				aj_subquery_behind(search->root, (Param *) node), search);
		case T_SubPlan:
			if (subplan_has_effect((SubPlan *) node, search))
				return true;
			break;
		default:
			break;
	}
	return check_functions_in_node(node, is_volatile, NULL) ||
		   expression_tree_walker(node, find_effect, search);
}

/* For an expression, or a list of them. */
bool
aj_has_effects(PlannerInfo *root, void *exprs)
{
	return find_effect(exprs, &(AjEffectSearch){root});
}

bool
aj_statement_has_effects(PlannerInfo *root)
{
	while (root->parent_root != NULL)
		root = root->parent_root;
	return aj_has_effects(root, root->parse);
}

static bool
base_rel_has_effects(PlannerInfo *root, const RelOptInfo *rel)
{
	AjEffectSearch search = {root};
	RangeTblEntry *rte = root->simple_rte_array[rel->relid];
	const PlanRowMark *mark = get_plan_rowmark(root->rowMarks, rel->relid);

	/* A wrapper locks rows as it fetches them, and not above the joins. */
	if (rel->fdwroutine != NULL && mark != NULL && mark->strength != LCS_NONE)
		return true;
	if (rel->subroot != NULL)
		return level_has_effect(rel->subroot, &search);
	return rte->rtekind != RTE_RELATION &&
		   range_table_entry_walker(rte, find_effect, &search,
									QTW_EXAMINE_RTES_BEFORE);
}

/* Does it matter how far the rel is read? */
bool
aj_rel_has_effects(PlannerInfo *root, const RelOptInfo *whole)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];
		List *clauses;

		if (rel == NULL ||
			!(bms_is_member(relid, whole->relids) ||
			  bms_overlap(rel->top_parent_relids, whole->relids)))
			continue;
		clauses = IS_JOIN_REL(whole) ?
					  list_concat_copy(rel->baserestrictinfo, rel->joininfo) :
					  rel->baserestrictinfo;
		if (base_rel_has_effects(root, rel) ||
			aj_has_effects(root, aj_bare_clauses(clauses)) ||
			aj_has_effects(root, rel->reltarget->exprs))
			return true;
	}
	return false;
}

static bool
has_only_nested_loops(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->steps)
	{
		if (!IsA(((AjJoinStep *) lfirst(cell))->path, NestPath))
			return false;
	}
	return true;
}

/*
 * aj_plan_effects
 *		See to it that an input with side effects is read exactly as far as stock reads it.
 *
 * A nested loop reads one more outer row whenever it has finished with the last, and a
 * paced eddy does the same.  How far any other input is read depends on the method of
 * joining, so those are left to stock.
 */
const char *
aj_plan_effects(AjIsland *island)
{
	if (aj_has_effects(island->root,
					   aj_bare_clauses(aj_island_all_clauses(island))))
		return "a join condition is volatile";
	for (int i = 0; i < list_length(island->leaves); i++)
	{
		const AjLeaf *leaf = aj_island_leaf(island, i);

		if (!aj_rel_has_effects(island->root, leaf->rel))
			continue;
		if (aj_has_effects(island->root,
						   aj_bare_clauses(leaf->rel->baserestrictinfo)))
			return "a filter is volatile";
		if (i > 0 || !has_only_nested_loops(island) ||
			!aj_leaf_can_run_stock(leaf))
			return "an input has side effects, and is not the outermost of nested loops";
		island->has_effects = island->is_paced = true;
	}
	return NULL;
}
