/*-------------------------------------------------------------------------
 *
 * describe.c
 *	  Turn an island into a plan: how each input is read, and its columns.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"

#include "planner/guards.h"
#include "planner/shards.h"

/* The aliases of some rels, separated by commas. */
char *
aj_rel_names(PlannerInfo *root, Relids relids)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		const RangeTblEntry *rte = planner_rt_fetch(relid, root);

		if (rte->rtekind != RTE_JOIN)
			appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
							 quote_identifier(rte->eref->aliasname));
	}
	return names.data;
}

static bool
may_be_slow(const RelOptInfo *rel)
{
	return rel->rtekind == RTE_SUBQUERY || rel->rtekind == RTE_FUNCTION ||
		   rel->rtekind == RTE_TABLEFUNC || rel->rtekind == RTE_CTE;
}

/* The leaf's rows before those guarded filters that cannot be tried. */
static double
estimate_rows(const AjIsland *island, const AjLeaf *leaf)
{
	List *early = NIL;
	ListCell *cell;

	foreach(cell, leaf->filters)
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (!list_member_ptr(leaf->guarded, rinfo) ||
			aj_guard_of(island, rinfo->clause)->risk == AJ_RISK_DEFERRABLE)
			early = lappend(early, rinfo);
	}
	if (list_length(early) == list_length(leaf->filters))
		return leaf->path->rows;
	return leaf->rel->tuples *
		   clauselist_selectivity(island->root, early, 0, JOIN_INNER, NULL);
}

static void
estimate_input(const AjIsland *island, AjPlanInput *input, const AjLeaf *leaf)
{
	PlannerInfo *root = island->root;
	List *tables = aj_tables_to_open(root, leaf);
	ListCell *cell;

	input->name = aj_rel_names(root, leaf->rel->relids);
	if (IS_JOIN_REL(leaf->rel))
		input->name = psprintf("(%s)", input->name);
	input->rows = Max(estimate_rows(island, leaf), 1);
	foreach(cell, tables != NIL ? tables : list_make1(leaf->rel))
	{
		input->tuples += ((const RelOptInfo *) lfirst(cell))->tuples;
		input->pages += ((const RelOptInfo *) lfirst(cell))->pages;
	}
	input->tuples = Max(input->tuples, input->rows);
	input->scan_cost = leaf->path->total_cost;
	input->child_cost = aj_nominal_cost(leaf->path);
	input->filter_cost =
		AJ_PAGE_READER_CPU_SHARE * leaf->rel->baserestrictcost.per_tuple;
	input->width = leaf->rel->reltarget->width;
	input->is_remote = aj_has_foreign_scan(leaf->path);
	input->may_be_slow = input->is_remote || may_be_slow(leaf->rel);
	input->read_lazily =
		leaf->read_lazily && leaf->stock->param_info == NULL &&
		leaf->path->startup_cost < AJ_MOST_OF_COST * leaf->path->total_cost;
}

/*
 * An input with a last pass must be read whole.  Lookups, parameterised scans and pruning all
 * go by its keys or by the inputs that it waits for, so it is planned as if it had neither.
 */
static const char *
plan_whole_scan(AjIsland *island, int number)
{
	AjPlanInput *input = &island->plan->inputs[number];
	const AjSet keys = input->keys;
	const AjSet after = input->after;
	const char *obstacle;

	input->keys = input->after = AJ_EMPTY_SET;
	obstacle = aj_plan_access(island, number);
	Assert(input->nlookups + input->nparam_scans + input->nlevels == 0);
	input->keys = keys;
	input->after = after;
	return obstacle;
}

static const char *
describe_input(AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	AjPlanInput *input = &island->plan->inputs[number];
	const char *obstacle;

	estimate_input(island, input, leaf);
	obstacle = aj_role_has_last_pass(input->role) ?
				   plan_whole_scan(island, number) :
				   aj_plan_access(island, number);
	if (obstacle != NULL)
		return obstacle;
	input->first_column = list_length(island->columns);
	input->ncolumns = list_length(leaf->columns);
	island->columns = list_concat(island->columns, leaf->columns);
	return list_length(input->filters) + aj_set_count(input->keys) >
				   AJ_SET_SIZE ?
			   "a table has too many filters and keys" :
			   NULL;
}

static bool
stock_hashes(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->steps)
	{
		if (IsA(((AjJoinStep *) lfirst(cell))->path, HashPath))
			return true;
	}
	return false;
}

/* Fills in the plan, columns and children. */
const char *
aj_island_describe(AjIsland *island)
{
	AjPlan *plan = palloc0(sizeof(AjPlan));
	const char *obstacle;

	island->plan = plan;
	plan->ninputs = list_length(island->leaves);
	if (plan->ninputs > AJ_SET_SIZE)
		return "it has too many inputs";
	plan->inputs = palloc0(sizeof(AjPlanInput) * plan->ninputs);
	plan->first_rows =
		island->pathkeys != NIL || aj_parent_may_stop_early(island->root);
	if (plan->first_rows && aj_is_top_rel(island->root, island->rel))
		plan->wanted_rows = aj_page_size(island->root);
	plan->order_matters = aj_order_matters(island->root);
	plan->hash_tables = stock_hashes(island) ? plan->ninputs - 1 : 1;
	plan->has_rechecks = island->root->rowMarks != NIL;
	plan->rows = island->rel->rows;
	plan->query_id = (int64) aj_statement_of(island->root)->queryId;

	/* A recheck of one side's row cannot tell whether another row would have matched. */
	if (aj_island_is_full(island) && plan->has_rechecks)
		return "it is a full join, in a statement that locks or changes rows";

	obstacle = aj_plan_effects(island);
	plan->is_paced = island->is_paced;
	plan->keeps_driver =
		island->is_paced || aj_island_is_full(island) || plan->ninputs == 1;
	if (obstacle != NULL)
		return obstacle;
	aj_find_guards(island);
	obstacle = aj_separate_filters(island);
	if (obstacle == NULL)
		obstacle = aj_plan_clauses(island);
	for (int i = 0; i < plan->ninputs && obstacle == NULL; i++)
		obstacle = describe_input(island, i);
	if (obstacle == NULL)
		obstacle = aj_check_remote_writes(island);
	if (obstacle == NULL)
		obstacle = aj_check_extensions(island);
	if (obstacle == NULL && island->has_effects && plan->gates != NIL)
		obstacle =
			"an input has side effects, and a one-time filter may keep it from being read";
	if (obstacle != NULL)
		return obstacle;
	for (int i = 0; i < plan->ninputs; i++)
		aj_plan_indexables(island, i);
	aj_guard_keys_by_nulls(island);
	aj_add_spare_children(island);
	aj_plan_order(island);
	aj_plan_top(island);
	return aj_check_columns(island);
}
