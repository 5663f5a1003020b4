/*-------------------------------------------------------------------------
 *
 * describe.c
 *	  Turn an island into a plan: how each input is read, and its columns.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"

#include "planner/shards.h"

/*
 * An index-only scan has no TIDs, and a one-time filter above a scan hides
 * them.
 */
static bool
can_supply_tids(const AjLeaf *leaf)
{
	ListCell *cell;

	foreach(cell, leaf->rel->baserestrictinfo)
	{
		if (((RestrictInfo *) lfirst(cell))->pseudoconstant)
			return false;
	}
	return leaf->path->pathtype == T_IndexScan ||
		   leaf->path->pathtype == T_BitmapHeapScan;
}

/*
 * For a table that the eddy opens, to scan it or to look rows up; returns its
 * columns.
 */
static List *
describe_table(AjIsland *island, AjPlanInput *input, const AjLeaf *leaf,
			   bool reads_pages)
{
	PlannerInfo *root = island->root;
	Var *tid = makeVar((int) leaf->rel->relid, SelfItemPointerAttributeNumber,
					   TIDOID, -1, InvalidOid, 0);
	List *columns = list_copy(leaf->rel->reltarget->exprs);
	ListCell *cell;

	input->tid_column = list_length(columns);
	columns = lappend(columns, tid);
	input->has_tids = input->role == AJ_ROLE_INNER && input->nlookups > 0 &&
					  input->nloops == 0 &&
					  (reads_pages || can_supply_tids(leaf));
	if (!reads_pages && input->has_tids)
	{
		PathTarget *target = copy_pathtarget(leaf->path->pathtarget);

		add_column_to_pathtarget(target, (Expr *) tid, 0);
		input->child = aj_island_add_child(
			island, (Path *) create_projection_path(root, leaf->rel, leaf->path,
													target));
	}
	else if (!reads_pages)
		input->child = aj_island_add_child(island, leaf->path);

	foreach(cell, aj_in_stock_order(root, leaf->rel->baserestrictinfo))
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (rinfo->pseudoconstant && !aj_role_keeps_unmatched(input->role))
			island->plan->gates = lappend(island->plan->gates, rinfo->clause);
		else
			input->filters = lappend(input->filters, rinfo->clause);
	}
	return list_concat_unique(columns, aj_columns_of(input->filters));
}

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

static void
estimate_input(PlannerInfo *root, AjPlanInput *input, const AjLeaf *leaf,
			   List *tables)
{
	ListCell *cell;

	input->name = aj_rel_names(root, leaf->rel->relids);
	if (IS_JOIN_REL(leaf->rel))
		input->name = psprintf("(%s)", input->name);
	input->rows = Max(leaf->path->rows, 1);
	foreach(cell, tables != NIL ? tables : list_make1(leaf->rel))
	{
		input->tuples += ((const RelOptInfo *) lfirst(cell))->tuples;
		input->pages += ((const RelOptInfo *) lfirst(cell))->pages;
	}
	input->tuples = Max(input->tuples, input->rows);
	input->scan_cost = leaf->path->total_cost;
	input->filter_cost =
		AJ_PAGE_READER_CPU_SHARE * leaf->rel->baserestrictcost.per_tuple;
	input->width = leaf->rel->reltarget->width;
	input->is_remote = aj_has_foreign_scan(leaf->path);
	input->may_be_slow = input->is_remote || may_be_slow(leaf->rel);
	input->is_probed =
		leaf->stock->pathtype != T_SeqScan &&
		(!IsA(leaf->stock, AppendPath) || leaf->stock->param_info != NULL);
	input->read_lazily =
		leaf->read_lazily && leaf->stock->param_info == NULL &&
		leaf->path->startup_cost < AJ_MOST_OF_COST * leaf->path->total_cost;
}

static const char *
describe_input(AjIsland *island, int number)
{
	PlannerInfo *root = island->root;
	AjLeaf *leaf = aj_island_leaf(island, number);
	AjPlanInput *input = &island->plan->inputs[number];
	List *filters = aj_bare_clauses(leaf->rel->baserestrictinfo);
	List *tables;
	bool reads_pages;

	/* Under a LIMIT, stock may have chosen a path for how soon it starts. */
	if (island->plan->first_rows && island->pathkeys == NIL &&
		(number == 0 || leaf->read_lazily) && leaf->role != AJ_ROLE_DISTINCT &&
		leaf->stock->param_info == NULL &&
		list_member_ptr(leaf->rel->pathlist, leaf->stock))
		leaf->path = leaf->stock;
	if (leaf->path == NULL || leaf->path->param_info != NULL)
		return "an input can only be read for one row at a time";
	if (contain_volatile_functions((Node *) filters))
		return "a filter is volatile";
	tables = aj_tables_to_open(root, leaf);
	reads_pages = !(number == 0 && island->pathkeys != NIL) &&
				  aj_prefers_pages(root, leaf, tables);
	estimate_input(root, input, leaf, tables);
	input->child = input->tid_column = AJ_NONE;

	/* Lookups beside a child would share its subplans, which keep state. */
	if (list_member_ptr(tables, leaf->rel) &&
		(reads_pages || !contain_subplans((Node *) filters)))
		aj_plan_lookups(island, number);
	aj_plan_loops(island, number);
	if (reads_pages || input->nlookups > 0)
		leaf->columns = describe_table(island, input, leaf, reads_pages);
	else
	{
		input->child = aj_island_add_child(island, leaf->path);
		leaf->columns = aj_scan_target(root, leaf->path->pathtarget)->exprs;
	}
	aj_plan_index_only(island, number);
	aj_plan_parts(island, number);

	input->first_column = list_length(island->columns);
	input->ncolumns = list_length(leaf->columns);
	island->columns = list_concat(island->columns, leaf->columns);
	return list_length(input->filters) + aj_set_count(input->keys) >
				   AJ_SET_SIZE ?
			   "a table has too many filters and keys" :
			   NULL;
}

static void
add_recheck_children(AjIsland *island)
{
	for (int i = 0; i < island->plan->ninputs; i++)
	{
		AjPlanInput *input = &island->plan->inputs[i];

		input->recheck_child = input->child;
		if (input->child == AJ_NONE)
			input->recheck_child = aj_island_add_child(
				island,
				create_seqscan_path(island->root,
									aj_island_leaf(island, i)->rel, NULL, 0));
	}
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
	if (plan->first_rows && island->root->tuple_fraction >= 1 &&
		aj_is_top_rel(island->root, island->rel))
		plan->wanted_rows = island->root->tuple_fraction;
	plan->has_rechecks = island->root->rowMarks != NIL;
	plan->rows = island->rel->rows;
	plan->query_id = (int64) aj_statement_of(island->root)->queryId;

	obstacle = aj_plan_clauses(island);
	for (int i = 0; i < plan->ninputs && obstacle == NULL; i++)
		obstacle = describe_input(island, i);
	if (obstacle == NULL)
		obstacle = aj_check_remote_writes(island);
	if (obstacle == NULL)
		obstacle = aj_check_citus(island);
	if (obstacle != NULL)
		return obstacle;
	for (int i = 0; i < plan->ninputs; i++)
		aj_plan_searches(island, i);
	if (plan->has_rechecks)
		add_recheck_children(island);
	aj_plan_order(island);
	return aj_check_columns(island);
}
