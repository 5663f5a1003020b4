/*-------------------------------------------------------------------------
 *
 * describe.c
 *	  Turn an island into a plan: its inputs, columns and conditions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"

#include "planner/planner.h"

/* The page reader's work on a row, as a share of a sequential scan's. */
#define AJ_PAGE_READER_CPU_SHARE 0.25

/* A leakproof clause that costs less than this many operators may run first. */
#define AJ_CHEAP_CLAUSE_OPERATORS 10

typedef struct AjRankedClause
{
	RestrictInfo *rinfo;
	Index security_level;
	Cost cost;
	int position;
} AjRankedClause;

static int
compare_clauses(const ListCell *a_cell, const ListCell *b_cell)
{
	const AjRankedClause *a = lfirst(a_cell);
	const AjRankedClause *b = lfirst(b_cell);

	if (a->security_level != b->security_level)
		return a->security_level < b->security_level ? -1 : 1;
	if (a->cost != b->cost)
		return a->cost < b->cost ? -1 : 1;
	return a->position - b->position;
}

/*
 * Stock's order of evaluation: by security level, then by cost, then as
 * written.
 */
static List *
in_stock_order(PlannerInfo *root, List *rinfos)
{
	List *ranked = NIL;
	ListCell *cell;

	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst(cell);
		AjRankedClause *item = palloc(sizeof(AjRankedClause));
		QualCost cost;
		bool harmless;

		cost_qual_eval_node(&cost, (Node *) rinfo, root);
		harmless =
			rinfo->leakproof &&
			cost.per_tuple < AJ_CHEAP_CLAUSE_OPERATORS * cpu_operator_cost;
		*item = (AjRankedClause){rinfo, harmless ? 0 : rinfo->security_level,
								 cost.per_tuple, list_length(ranked)};
		ranked = lappend(ranked, item);
	}
	list_sort(ranked, compare_clauses);
	foreach(cell, ranked)
		lfirst(cell) = ((AjRankedClause *) lfirst(cell))->rinfo;
	return ranked;
}

static List *
columns_of(void *exprs)
{
	return pull_var_clause(exprs, PVC_INCLUDE_PLACEHOLDERS);
}

static List *
bare_clauses(List *rinfos)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, rinfos)
		clauses = lappend(clauses, ((RestrictInfo *) lfirst(cell))->clause);
	return clauses;
}

/* Is it a heap table, of which only ordinary columns are wanted? */
static bool
can_open(PlannerInfo *root, const AjLeaf *leaf)
{
	const RelOptInfo *rel = leaf->rel;
	const RangeTblEntry *rte;
	Relation table;
	bool is_heap;
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || rel->rtekind != RTE_RELATION ||
		IsA(leaf->path, UniquePath))
		return false;
	rte = planner_rt_fetch(rel->relid, root);
	if (rte->inh || rte->tablesample ||
		(rte->relkind != RELKIND_RELATION && rte->relkind != RELKIND_MATVIEW))
		return false;
	foreach(cell,
			list_concat_copy(rel->reltarget->exprs,
							 columns_of(bare_clauses(rel->baserestrictinfo))))
	{
		const Var *var = lfirst(cell);

		if (!IsA(var, Var) || var->varattno <= 0)
			return false;
	}

	table = table_open(rte->relid, NoLock);
	is_heap = table->rd_tableam == GetHeapamTableAmRoutine();
	table_close(table, NoLock);
	return is_heap;
}

/*
 * Does reading all pages beat the planner's best access for the table's
 * filters?
 */
static bool
prefers_pages(PlannerInfo *root, const AjLeaf *leaf)
{
	Cost page_cost = seq_page_cost * leaf->rel->pages;
	Cost scan_cost;

	if (leaf->path->pathtype == T_SeqScan || leaf->path->pathtype == T_Gather)
		return true;
	if (!enable_seqscan)
		return false;
	scan_cost = create_seqscan_path(root, leaf->rel, NULL, 0)->total_cost;
	return page_cost + AJ_PAGE_READER_CPU_SHARE * (scan_cost - page_cost) <
		   leaf->path->total_cost;
}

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

static void
add_child(AjIsland *island, AjPlanInput *input, Path *path)
{
	input->child = list_length(island->children);
	input->child_columns = list_length(path->pathtarget->exprs);
	island->children = lappend(island->children, path);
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
	List *columns = list_copy(
		(reads_pages ? leaf->rel->reltarget : leaf->path->pathtarget)->exprs);
	ListCell *cell;

	input->tid_column = list_length(columns);
	columns = lappend(columns, tid);
	if (!reads_pages && can_supply_tids(leaf))
	{
		PathTarget *target = copy_pathtarget(leaf->path->pathtarget);

		add_column_to_pathtarget(target, (Expr *) tid, 0);
		add_child(island, input,
				  (Path *) create_projection_path(root, leaf->rel, leaf->path,
												  target));
	}
	else if (!reads_pages)
		add_child(island, input, leaf->path);

	foreach(cell, in_stock_order(root, leaf->rel->baserestrictinfo))
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (rinfo->pseudoconstant)
			island->plan->gates = lappend(island->plan->gates, rinfo->clause);
		else
			input->filters = lappend(input->filters, rinfo->clause);
	}
	return list_concat_unique(columns, columns_of(input->filters));
}

static char *
leaf_name(PlannerInfo *root, const AjLeaf *leaf)
{
	StringInfoData name;
	int count = 0;

	initStringInfo(&name);
	for (int relid = -1;
		 (relid = bms_next_member(leaf->rel->relids, relid)) >= 0;)
	{
		const RangeTblEntry *rte = planner_rt_fetch(relid, root);

		if (rte->rtekind != RTE_JOIN)
			appendStringInfo(&name, "%s%s", count++ > 0 ? ", " : "",
							 quote_identifier(rte->eref->aliasname));
	}
	return count > 1 ? psprintf("(%s)", name.data) : name.data;
}

static bool
may_be_slow(const RelOptInfo *rel)
{
	return rel->fdwroutine != NULL || rel->rtekind == RTE_SUBQUERY ||
		   rel->rtekind == RTE_FUNCTION || rel->rtekind == RTE_TABLEFUNC ||
		   rel->rtekind == RTE_CTE;
}

static bool
describe_input(AjIsland *island, int number)
{
	PlannerInfo *root = island->root;
	const AjLeaf *leaf = aj_island_leaf(island, number);
	AjPlanInput *input = &island->plan->inputs[number];
	List *filters = bare_clauses(leaf->rel->baserestrictinfo);
	bool opens;
	bool reads_pages;
	List *columns;

	if (leaf->path == NULL || leaf->path->param_info != NULL ||
		contain_volatile_functions((Node *) filters))
		return false;
	opens = can_open(root, leaf);
	reads_pages = opens && prefers_pages(root, leaf);

	input->name = leaf_name(root, leaf);
	input->child = input->tid_column = AJ_NONE;
	input->rows = Max(leaf->path->rows, 1);
	input->tuples = Max(leaf->rel->tuples, input->rows);
	input->pages = leaf->rel->pages;
	input->scan_cost = leaf->path->total_cost;
	input->width = leaf->rel->reltarget->width;
	input->may_be_slow = may_be_slow(leaf->rel);

	/* Lookups beside a child would share its subplans, which keep state. */
	if (reads_pages || (opens && !contain_subplans((Node *) filters)))
		aj_plan_lookups(island, number);
	if (reads_pages || input->nlookups > 0)
		columns = describe_table(island, input, leaf, reads_pages);
	else
	{
		add_child(island, input, leaf->path);
		columns = leaf->path->pathtarget->exprs;
	}
	aj_plan_index_only(island, number, columns);

	input->first_column = list_length(island->columns);
	input->ncolumns = list_length(columns);
	island->columns = list_concat(island->columns, columns);
	return list_length(input->filters) + aj_set_count(input->keys) <=
		   AJ_SET_SIZE;
}

static bool
describe_conditions(AjIsland *island, List *rinfos)
{
	AjPlan *plan = island->plan;
	ListCell *cell;

	plan->conditions = palloc(sizeof(AjPlanCondition) * list_length(rinfos));
	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst(cell);
		AjSet inputs = aj_island_inputs_of(
			island, bms_union(rinfo->required_relids, rinfo->clause_relids));

		if (aj_set_count(inputs) < 2)
			return false;
		plan->conditions[plan->nconditions++] =
			(AjPlanCondition){rinfo->clause, inputs,
							  clause_selectivity(island->root, (Node *) rinfo,
												 0, JOIN_INNER, NULL)};
	}
	return plan->nconditions <= AJ_SET_SIZE;
}

/*
 * Does some input supply each column that the clauses and the output use?  None
 * supplies a placeholder that is computed over several.
 */
static bool
has_all_columns(const AjIsland *island)
{
	List *used = list_concat_copy(island->stock->pathtarget->exprs,
								  bare_clauses(island->clauses));
	ListCell *cell;

	foreach(cell, columns_of(used))
	{
		if (!list_member(island->columns, lfirst(cell)))
			return false;
	}

	/*
	 * EXPLAIN cannot name the fields of an anonymous record through this node.
	 */
	foreach(cell, list_concat(pull_var_clause((Node *) island->columns,
											  PVC_RECURSE_PLACEHOLDERS),
							  island->columns))
	{
		if (exprType(lfirst(cell)) == RECORDOID)
			return false;
	}
	return list_length(island->columns) <= MaxTupleAttributeNumber;
}

/*
 * Fills in the plan, columns and children; false if no eddy can run the island.
 */
bool
aj_island_describe(AjIsland *island)
{
	AjPlan *plan = palloc0(sizeof(AjPlan));
	List *clauses = NIL;
	ListCell *cell;

	island->plan = plan;
	plan->ninputs = list_length(island->leaves);
	if (plan->ninputs > AJ_SET_SIZE ||
		contain_volatile_functions((Node *) bare_clauses(island->clauses)))
		return false;
	plan->inputs = palloc0(sizeof(AjPlanInput) * plan->ninputs);
	plan->first_rows = aj_parent_may_stop_early(island->root);

	foreach(cell, in_stock_order(island->root, island->clauses))
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (rinfo->pseudoconstant)
			plan->gates = lappend(plan->gates, rinfo->clause);
		else
			clauses = lappend(clauses, rinfo);
	}
	if (!describe_conditions(island, aj_plan_keys(island, clauses)))
		return false;
	for (int i = 0; i < plan->ninputs; i++)
	{
		if (!describe_input(island, i))
			return false;
	}
	return has_all_columns(island);
}
