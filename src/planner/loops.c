/*-------------------------------------------------------------------------
 *
 * loops.c
 *	  Find parameterised paths that can look rows up where B-tree lookups cannot.
 *
 * They reach other kinds of index, range conditions, partitions, foreign tables and
 * whole joins.  Core gives a path its parameters only beneath a nested loop, so
 * each gets one, whose outer side is a node that the eddy feeds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_am.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "planner/shards.h"
#include "source/loop.h"

/* Each is planned in full, whether or not it comes to be used. */
#define AJ_MAX_LOOPS 3

/* The parameterised paths that one index would have if it had no rivals. */
static List *
paths_of_index(PlannerInfo *root, RelOptInfo *rel, IndexOptInfo *index)
{
	List *indexes = rel->indexlist;
	List *paths = rel->pathlist;
	List *partial_paths = rel->partial_pathlist;
	List *found = NIL;
	ListCell *cell;

	rel->indexlist = list_make1(index);
	rel->pathlist = rel->partial_pathlist = NIL;
	create_index_paths(root, rel);
	foreach(cell, rel->pathlist)
	{
		if (((Path *) lfirst(cell))->param_info != NULL)
			found = lappend(found, lfirst(cell));
	}
	rel->indexlist = indexes;
	rel->pathlist = paths;
	rel->partial_pathlist = partial_paths;
	return found;
}

static bool
has_any_column(const IndexOptInfo *index, const Bitmapset *columns)
{
	for (int i = 0; i < index->nkeycolumns && columns != NULL; i++)
	{
		if (index->indexkeys[i] == 0 ||
			bms_is_member(index->indexkeys[i] -
							  FirstLowInvalidHeapAttributeNumber,
						  columns))
			return true;
	}
	return false;
}

/*
 * Core discards a parameterised path if the filters seem to leave as few rows
 * without it.  That is just the estimate that may be wrong.
 */
static List *
discarded_paths(PlannerInfo *root, RelOptInfo *rel,
				const Bitmapset *btree_columns)
{
	List *paths = NIL;
	ListCell *cell;

	if (rel->fdwroutine != NULL)
		return aj_remote_lookup_paths(root, rel);

	/* A partitioned table lists its indexes, but they cannot be scanned. */
	if (rel->indexlist == NIL || planner_rt_fetch(rel->relid, root)->inh)
		return NIL;
	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (!index->hypothetical && (index->relam != BTREE_AM_OID ||
									 rel->reloptkind != RELOPT_BASEREL ||
									 has_any_column(index, btree_columns)))
			paths = list_concat(paths, paths_of_index(root, rel, index));
	}
	return paths;
}

static Path *
cheapest_with(List *paths, Relids required)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		if (bms_equal(PATH_REQ_OUTER(path), required) &&
			(best == NULL || path->total_cost < best->total_cost))
			best = path;
	}
	return best;
}

static List *
parameterised_paths(const RelOptInfo *rel)
{
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		if (((Path *) lfirst(cell))->param_info != NULL)
			paths = lappend(paths, lfirst(cell));
	}
	return paths;
}

/* The same for a partitioned table, where every partition has such a path. */
static List *
discarded_append_paths(PlannerInfo *root, const AppendPath *append)
{
	List *by_partition = NIL;
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, append->subpaths)
	{
		RelOptInfo *partition = ((Path *) lfirst(cell))->parent;
		List *own = discarded_paths(root, partition, NULL);

		if (own == NIL)
			return NIL;
		by_partition = lappend(
			by_partition, list_concat(own, parameterised_paths(partition)));
	}
	foreach(cell, by_partition != NIL ? linitial(by_partition) : NIL)
	{
		Relids required = PATH_REQ_OUTER((Path *) lfirst(cell));
		List *subpaths = NIL;
		ListCell *partition;

		if (cheapest_with(paths, required) != NULL)
			continue;
		foreach(partition, by_partition)
			subpaths =
				lappend(subpaths, cheapest_with(lfirst(partition), required));
		if (!list_member_ptr(subpaths, NULL))
			paths = lappend(paths, create_append_path(root, append->path.parent,
													  subpaths, NIL, NIL,
													  required, 0, false, -1));
	}
	return paths;
}

/* The input's columns in those clauses that its B-tree lookups cannot serve. */
static Bitmapset *
columns_without_lookups(const AjIsland *island, int number)
{
	const AjPlan *plan = island->plan;
	List *clauses = list_copy(plan->inputs[number].match_conditions);
	Bitmapset *columns = NULL;

	for (int c = 0; c < plan->nconditions; c++)
	{
		if (aj_set_has(plan->conditions[c].inputs, number))
			clauses = lappend(clauses, plan->conditions[c].expr);
	}
	aj_set_foreach(key, plan->inputs[number].keys)
	{
		if (plan->inputs[number].nlookups == 0)
			clauses = lappend(clauses, aj_plan_member(plan, key, number)->expr);
	}
	pull_varattnos((Node *) clauses, aj_island_leaf(island, number)->rel->relid,
				   &columns);
	return columns;
}

/* For list_sort(). */
int
aj_compare_path_costs(const ListCell *a, const ListCell *b)
{
	return compare_path_costs(lfirst(a), lfirst(b), TOTAL_COST);
}

/* It would read all entries of the filters' index for each tuple, however many. */
static bool
intersects_indexes(const Path *path)
{
	return IsA(path, BitmapHeapPath) &&
		   IsA(((const BitmapHeapPath *) path)->bitmapqual, BitmapAndPath);
}

/* Their costs are guesses, so they come after any that the wrapper has offered. */
static List *
remote_paths(PlannerInfo *root, const AjLeaf *leaf)
{
	List *paths =
		IsA(leaf->path, AppendPath) ?
			discarded_append_paths(root, (const AppendPath *) leaf->path) :
			aj_remote_lookup_paths(root, leaf->rel);

	list_sort(paths, aj_compare_path_costs);
	return paths;
}

/* Stock's own comes first, and then the cheapest; but intersections come last. */
static List *
candidate_paths(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	List *paths = parameterised_paths(leaf->rel);
	List *intersections = NIL;
	ListCell *cell;

	list_sort(paths, aj_compare_path_costs);
	if (island->plan->inputs[number].is_remote && IS_SIMPLE_REL(leaf->rel))
		paths = list_concat(paths, remote_paths(island->root, leaf));
	else if (leaf->rel->baserestrictinfo != NIL)
	{
		if (!IsA(leaf->path, AppendPath))
			paths = list_concat(paths, discarded_paths(island->root, leaf->rel,
													   columns_without_lookups(
														   island, number)));
		else if (paths == NIL)
			paths =
				discarded_append_paths(island->root, (AppendPath *) leaf->path);
		list_sort(paths, aj_compare_path_costs);
	}
	if (leaf->stock->param_info != NULL)
		paths = lcons(leaf->stock, paths);
	foreach(cell, paths)
	{
		if (intersects_indexes(lfirst(cell)))
		{
			intersections = lappend(intersections, lfirst(cell));
			paths = foreach_delete_current(paths, cell);
		}
	}
	return list_concat(paths, intersections);
}

/*
 * Can these rels be in two plans, which will find the same rows?  Core cannot
 * finish a subquery's plan twice, and a subplan keeps state between its calls.
 * Planning a join of partitions changes their paths in place.
 */
static bool
can_plan_twice(PlannerInfo *root, Relids relids)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];
		const RangeTblEntry *rte = root->simple_rte_array[relid];
		List *exprs;

		if (rel == NULL || !(bms_is_member(relid, relids) ||
							 bms_overlap(rel->top_parent_relids, relids)))
			continue;
		exprs = list_concat(aj_bare_clauses(list_concat_copy(
								rel->baserestrictinfo, rel->joininfo)),
							rel->reltarget->exprs);
		if (!(rte->rtekind == RTE_RELATION || rte->inh) || rte->tablesample ||
			(rel->consider_partitionwise_join &&
			 bms_membership(relids) == BMS_MULTIPLE) ||
			contain_subplans((Node *) exprs) ||
			contain_volatile_functions((Node *) exprs))
			return false;
	}
	return true;
}

static Plan *
create_feeder_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path,
				   List *targets, List *clauses, List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->methods = &aj_feeder_methods;
	scan->flags = path->flags;
	return &scan->scan.plan;
}

static const CustomPathMethods feeder_path_methods = {
	.CustomName = "Lookup Keys",
	.PlanCustomPath = create_feeder_plan,
};

/* Core asks little of a join's rel when it makes the plan. */
static RelOptInfo *
bare_rel(Relids relids)
{
	RelOptInfo *rel = makeNode(RelOptInfo);

	rel->reloptkind = RELOPT_JOINREL;
	rel->relids = relids;
	rel->reltarget = makeNode(PathTarget);
	return rel;
}

static Path *
create_loop_path(const AjIsland *island, AjSet after, Path *inner)
{
	CustomPath *feeder = makeNode(CustomPath);
	NestPath *loop = makeNode(NestPath);
	Path *path = &loop->jpath.path;
	Relids outer = bms_copy(PATH_REQ_OUTER(inner));

	aj_set_foreach(input, after)
		outer =
			bms_add_members(outer, aj_island_leaf(island, input)->rel->relids);
	feeder->path.pathtype = T_CustomScan;
	feeder->path.parent = bare_rel(outer);
	feeder->path.pathtarget = feeder->path.parent->reltarget;
	feeder->path.rows = 1;
	feeder->path.parallel_safe = true;
	feeder->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	feeder->methods = &feeder_path_methods;

	path->pathtype = T_NestLoop;
	path->parent = bare_rel(bms_union(outer, inner->parent->relids));
	path->pathtarget = inner->pathtarget;
	path->parallel_safe = inner->parallel_safe;
	path->rows = inner->rows;
	path->startup_cost = inner->startup_cost;
	path->total_cost = inner->total_cost;
	aj_copy_disabled_nodes(path, inner);
	loop->jpath.jointype = JOIN_INNER;
	loop->jpath.inner_unique =
		IsA(inner, MemoizePath) && ((MemoizePath *) inner)->singlerow;
	loop->jpath.outerjoinpath = &feeder->path;
	loop->jpath.innerjoinpath = inner;
	return path;
}

bool
aj_is_loop_path(const Path *path)
{
	const CustomPath *outer;

	if (!IsA(path, NestPath))
		return false;
	outer = (const CustomPath *) ((const JoinPath *) path)->outerjoinpath;
	return IsA(outer, CustomPath) && outer->methods == &feeder_path_methods;
}

static AjSet
enforced_by(const AjPlan *plan, const AjPlanInput *input, const Path *path)
{
	List *clauses = NIL;
	AjSet enforced = AJ_EMPTY_SET;
	bool dependent = aj_role_is_dependent(input->role);
	int n =
		dependent ? list_length(input->match_conditions) : plan->nconditions;
	ListCell *cell;

	/* A partition may lack an equality that its parent has. */
	foreach(cell, path->param_info->ppi_clauses)
	{
		if (lfirst_node(RestrictInfo, cell)->mergeopfamilies == NIL)
			clauses = lappend(clauses, lfirst_node(RestrictInfo, cell)->clause);
	}
	for (int c = 0; c < n; c++)
	{
		if (list_member(clauses, dependent ?
									 list_nth(input->match_conditions, c) :
									 plan->conditions[c].expr))
			aj_set_add(&enforced, c);
	}
	return enforced;
}

/* Core's cost takes no account of the partitions that a key will prune. */
static double
cost_of_one_run(const AjIsland *island, int number, const Path *path)
{
	const AjPlan *plan = island->plan;

	if (!IsA(path, AppendPath) || path->parent->part_scheme == NULL)
		return path->total_cost;
	aj_set_foreach(key, plan->inputs[number].keys)
	{
		if (list_member(path->parent->partexprs[0],
						aj_plan_member(plan, key, number)->expr))
			return path->total_cost /
				   Max(list_length(((const AppendPath *) path)->subpaths), 1);
	}
	return path->total_cost;
}

bool
aj_has_loop_after(const AjPlanInput *input, AjSet after)
{
	for (int i = 0; i < input->nloops; i++)
	{
		if (aj_set_equal(input->loops[i].after, after))
			return true;
	}
	return false;
}

/* It would launch workers for each tuple. */
static bool
is_gather(const Path *path, const void *context)
{
	return IsA(path, GatherPath) || IsA(path, GatherMergePath);
}

/* The input's B-tree lookups must be known. */
void
aj_plan_loops(AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	AjPlanInput *input = &island->plan->inputs[number];
	ListCell *cell;

	/* Neither would give the rows that the scan does. */
	if (IsA(leaf->path, UniquePath) || IsA(leaf->path, TidPath))
		return;
	foreach(cell, candidate_paths(island, number))
	{
		Path *path = lfirst(cell);
		AjSet after;

		if (input->nloops == AJ_MAX_LOOPS || aj_lookups_replace(input, path) ||
			(path != leaf->stock && aj_path_contains(path, is_gather, NULL)))
			continue;
		after = aj_island_inputs_of(island, PATH_REQ_OUTER(path));
		if (!bms_is_subset(
				PATH_REQ_OUTER(path),
				bms_union(island->rel->relids, aj_whole_relids(island->rel))) ||
			aj_set_is_empty(after) || aj_has_loop_after(input, after) ||
			(aj_role_is_dependent(input->role) &&
			 !aj_set_within(after, input->after)))
			continue;
		if (input->nloops == 0 &&
			!can_plan_twice(island->root, leaf->rel->relids))
			return;
		if (input->nloops == 0)
			input->loops = palloc(sizeof(AjPlanLoop) * AJ_MAX_LOOPS);
		input->loops[input->nloops++] = (AjPlanLoop){
			.child = list_length(island->children),
			.after = after,
			.enforced = enforced_by(island->plan, input, path),
			.cost = cost_of_one_run(island, number, path),
		};
		if (path == leaf->stock && leaf->memoized)
			path = leaf->memoized;
		island->children =
			lappend(island->children, create_loop_path(island, after, path));
	}
}

/*
 * Only the finished plan tells which columns its parameters come from.  In a join of
 * partitions they may still be those of the whole tables.
 */
void
aj_finish_loop(PlannerInfo *root, RelOptInfo *rel, AjPlanLoop *loop,
			   NestLoop *plan)
{
	CustomScan *feeder = castNode(CustomScan, outerPlan(plan));
	List *targets = NIL;
	ListCell *cell;

	loop->args = NIL;
	foreach(cell, plan->nestParams)
	{
		Expr *column = (Expr *) lfirst_node(NestLoopParam, cell)->paramval;

		loop->args = lappend(loop->args,
							 aj_for_partition(root, copyObject(column), rel));
		targets = lappend(targets,
						  makeTargetEntry(copyObject(column),
										  (AttrNumber) list_length(loop->args),
										  NULL, false));
	}
	feeder->scan.plan.targetlist = targets;
	feeder->custom_scan_tlist = copyObject(targets);
}
