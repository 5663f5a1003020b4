/*-------------------------------------------------------------------------
 *
 * grouping.c
 *	  Offer paths on which eddies compute the aggregate or the DISTINCT above them.
 *
 * A serial eddy that runs the whole join returns finished groups.  Parallel eddies, and those
 * of a partitionwise join, are partial: a node above their Gather or Append combines them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "port/pg_bitutils.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "planner/guards.h"
#include "settings.h"

/* Sorting its groups afterwards may make a path cost this many times as much. */
#define AJ_SORT_MARGIN 2

/* Beyond this many groups for each row, a sort is as good as hashing.  It is sooner so under a LIMIT. */
#define AJ_MANY_GROUPS 0.4
#define AJ_MANY_UNWANTED_GROUPS 0.1

typedef struct AjGrouping
{
	PlannerInfo *root;
	RelOptInfo *input;
	RelOptInfo *output;
	const Path *stock;

	/* The spec's results are the expressions of "target", and then those of "having". */
	AjGroupSpec spec;
	PathTarget *target;
	List *having;
	PathTarget *parcels;

	/* If the spec has outputs, this is the target as the nodes above know it. */
	PathTarget *stock_target;

	const char *obstacle;
	Cost join_cost; /* the least for which eddies run the join alone */
} AjGrouping;

/* Could a route from some input fold a branch? */
static bool
factorises(const AjPlan *plan)
{
	aj_set_foreach(driver, plan->inner)
	{
		for (int i = 0; i < plan->ninputs; i++)
		{
			if (i != driver &&
				!aj_set_is_empty(aj_plan_branch(plan, aj_set_of(driver), i)))
				return true;
		}
	}
	return false;
}

/* A join that factorises costs about its inputs, however large its output. */
static Cost
cost_of_join(const AjPlan *plan, const Path *join)
{
	Cost inputs = 0;

	for (int i = 0; i < plan->ninputs; i++)
		inputs += plan->inputs[i].scan_cost +
				  plan->inputs[i].rows * (cpu_tuple_cost + cpu_operator_cost);
	if (join->parallel_aware)
		inputs /= aj_parallel_divisor(join->parallel_workers);
	return inputs < join->total_cost && factorises(plan) ? inputs :
														   join->total_cost;
}

/* By now, a UNION ALL is a subquery with children. */
static bool
is_set_operation(const Query *query)
{
	const RangeTblEntry *first =
		query->rtable != NIL ? linitial(query->rtable) : NULL;

	return query->setOperations != NULL ||
		   (first != NULL && first->rtekind == RTE_SUBQUERY && first->inh);
}

/* A set operation that is planned by itself offers no order, so an ORDER BY above sorts all of it. */
static bool
is_sorted_whole(const PlannerInfo *root)
{
	bool is_unordered = false;

	while ((root = root->parent_root) != NULL)
	{
		if (is_unordered && root->parse->sortClause != NIL)
			return true;
		if (root->tuple_fraction > 0 || root->parse->limitCount != NULL)
			break;
		is_unordered |= is_set_operation(root->parse);
	}
	return false;
}

/* A subquery is planned as if all of its rows were wanted, but they may not be. */
static bool
stock_streams_groups(const AjGrouping *grouping, const AjPlan *plan,
					 const Path *join)
{
	return grouping->root->parent_root != NULL && !plan->streams_groups &&
		   grouping->spec.order != NIL && aj_starts_early(grouping->stock) &&
		   !is_sorted_whole(grouping->root) &&
		   cost_of_join(plan, join) > AJ_EARLY_START * join->total_cost;
}

/*
 * Might stock's plan compute its groups in order?  It does not if hashing them all costs much less
 * than the sorted rows that it needs for its first group.
 */
static bool
stock_may_sort(const AjGrouping *grouping)
{
	const PlannerInfo *root = grouping->root;
	List *wanted = root->window_pathkeys != NIL ? root->window_pathkeys :
												  root->sort_pathkeys;
	ListCell *cell;

	foreach(cell,
			grouping->spec.order != NIL ? grouping->output->pathlist : NIL)
	{
		const Path *path = lfirst(cell);

		if (path->pathkeys != NIL &&
			pathkeys_contained_in(wanted, path->pathkeys) &&
			(!enable_sort ||
			 aj_start_of(path) <= grouping->stock->total_cost * AJ_SORT_MARGIN))
			return true;
	}
	return false;
}

/* Are the groups so many, or so costly, that hashing them would only add to a sort? */
static bool
sorting_is_enough(const AjGrouping *grouping, const AjPlan *plan)
{
	const double share = grouping->stock->rows / grouping->input->rows;

	/* Sets with more groups than rows would spill, where a sorted plan makes only those that are read. */
	if (grouping->root->parse->groupingSets != NIL && share > 1 &&
		grouping->stock->rows * grouping->target->width >
			(double) get_hash_memory_limit() &&
		aj_may_be_cut_short(grouping->root))
		return true;
	if (plan->ninputs > 1 || plan->streams_groups)
		return false;
	if (grouping->root->tuple_fraction <= 0)
		return share > AJ_MANY_GROUPS &&
			   (grouping->root->sort_pathkeys != NIL ||
				grouping->stock->pathkeys != NIL);
	for (int a = 0; a < plan->naggregates; a++)
	{
		if (plan->aggregates[a].way != AJ_BY_KERNEL &&
			grouping->stock->rows > 2 * grouping->root->tuple_fraction)
			return true;
	}
	return share > AJ_MANY_UNWANTED_GROUPS;
}

/* Returns why the groups are better computed in order, and only as they are asked for; or NULL. */
static const char *
reason_to_sort(const AjGrouping *grouping, const AjPlan *plan)
{
	if (!stock_may_sort(grouping))
		return NULL;
	if (aj_may_be_cut_short(grouping->root) &&
		aj_groups_may_fail(
			aj_computed_ahead(&grouping->spec, plan->streams_groups), false))
		return "a group may raise an error, and PostgreSQL's plan may stop before it";
	if (aj_enabled != AJ_ENABLED_FORCE && sorting_is_enough(grouping, plan))
		return "PostgreSQL's plan sorts the rows, and most of the groups are small or unwanted";
	return NULL;
}

/* EXPLAIN names only the tables that some node's rel has. */
static RelOptInfo *
rel_for(const AjGrouping *grouping, Relids relids, PathTarget *target)
{
	RelOptInfo *rel = aj_copy_struct(grouping->output, sizeof(RelOptInfo));

	rel->relids = relids;
	rel->reltarget = target;
	return rel;
}

/* The planner has to know the parcels by some expression, which nothing may evaluate. */
static PathTarget *
parcel_target(void)
{
	PathTarget *target = create_empty_pathtarget();
	Aggref *parcel = makeNode(Aggref);

	parcel->aggfnoid = F_COUNT_;
	parcel->aggtype = parcel->aggtranstype = BYTEAOID;
	parcel->aggstar = true;
	parcel->aggkind = AGGKIND_NORMAL;
	parcel->aggsplit = AGGSPLIT_INITIAL_SERIAL;
	parcel->aggno = parcel->aggtransno = parcel->location = -1;
	add_column_to_pathtarget(target, (Expr *) parcel, 0);
	return target;
}

static void
cost_groups(Path *path, Cost work, double groups)
{
	path->rows = groups;
	path->startup_cost = work;
	path->total_cost = work + AJ_EDDY_COST_SHARE * groups * cpu_tuple_cost;
}

/* A copy of a join's eddy that aggregates, or NULL. */
static Path *
aggregate_in(AjGrouping *grouping, const CustomPath *join, bool is_partial)
{
	PlannerInfo *root = grouping->root;
	CustomPath *eddy = aj_copy_eddy_path(join);
	AjIsland *island = aj_island_of(eddy);
	Path *path = &eddy->path;
	AjGroupSpec spec = grouping->spec;

	spec.targets = aj_for_partition(root, spec.targets, island->rel);
	spec.results = aj_for_partition(root, spec.results, island->rel);
	spec.outputs = aj_for_partition(root, spec.outputs, island->rel);
	island->plan->is_partial = is_partial;
	island->qual = is_partial ? NIL : grouping->having;
	island->parcel = is_partial ? linitial(grouping->parcels->exprs) : NULL;
	grouping->obstacle = aj_plan_aggregation(island, &spec);
	if (grouping->obstacle == NULL && aj_enabled != AJ_ENABLED_FORCE &&
		stock_streams_groups(grouping, island->plan, &join->path))
		grouping->obstacle =
			"PostgreSQL's plan gives its first groups early to a query that may want no more";
	if (grouping->obstacle == NULL)
		grouping->obstacle = reason_to_sort(grouping, island->plan);
	if (grouping->obstacle != NULL)
		return NULL;
	path->pathtarget = is_partial ? grouping->parcels : grouping->target;
	path->parent = rel_for(grouping, island->rel->relids, path->pathtarget);
	path->parallel_safe &= grouping->output->consider_parallel;
	cost_groups(path, cost_of_join(island->plan, &join->path),
				is_partial ? Min(grouping->stock->rows, join->path.rows) :
							 grouping->stock->rows);
	if (island->plan->streams_groups)
		path->startup_cost = join->path.startup_cost;
	return path;
}

/* Adds the eddies that run a rel's join between them; false if it has other parts. */
static bool
collect_eddies(RelOptInfo *rel, bool parallel, List **eddies)
{
	const CustomPath *eddy;

	if (IS_PARTITIONED_REL(rel))
	{
		for (int i = 0; i < rel->nparts; i++)
		{
			RelOptInfo *part = rel->part_rels[i];

			if (part != NULL && !IS_DUMMY_REL(part) &&
				!collect_eddies(part, parallel, eddies))
				return false;
		}
		return *eddies != NIL;
	}
	eddy = aj_find_eddy_path(parallel ? rel->partial_pathlist : rel->pathlist);
	*eddies = lappend(*eddies, (void *) eddy);
	return eddy != NULL;
}

/* Gathers and appends partial eddies. */
static Path *
collect_parcels(const AjGrouping *grouping, List *eddies, bool parallel)
{
	RelOptInfo *rel =
		rel_for(grouping, grouping->input->relids, grouping->parcels);
	const bool spreads = parallel && enable_parallel_append;
	Path *path = linitial(eddies);
	int workers = 0;
	double rows;
	Cost setup;
	ListCell *cell;

	foreach(cell, eddies)
		workers = Max(workers, ((Path *) lfirst(cell))->parallel_workers);

	/* As core does, use more workers for more partitions. */
	if (spreads)
		workers =
			Min(Max(workers, pg_leftmost_one_pos32(list_length(eddies)) + 1),
				max_parallel_workers_per_gather);
	if (list_length(eddies) > 1)
		path = (Path *) create_append_path(NULL, rel, spreads ? NIL : eddies,
										   spreads ? eddies : NIL, NIL, NULL,
										   workers, spreads, -1);
	if (!parallel)
		return path;
	rows = path->rows * aj_parallel_divisor(workers);
	setup = path->total_cost + parallel_setup_cost;
	path = (Path *) create_gather_path(grouping->root, rel, path,
									   grouping->parcels, NULL, &rows);

	/* Groups travel in bulk, so they do not cost what rows would. */
	path->startup_cost = setup;
	path->total_cost = setup + rows * cpu_operator_cost;
	return path;
}

static Path *
combine(const AjGrouping *grouping, Path *parcels)
{
	AjIsland *island = palloc0(sizeof(AjIsland));
	AjPlan *plan = palloc0(sizeof(AjPlan));
	List *exprs = list_concat(
		get_sortgrouplist_exprs(
			list_concat_copy(grouping->spec.clauses, grouping->spec.ranks),
			grouping->spec.targets),
		grouping->spec.results);
	Path *path;

	*island = (AjIsland){
		.root = grouping->root,
		.plan = plan,
		.qual = grouping->having,
		.children = list_make1(parcels),
		.columns = list_concat_unique(
			NIL, pull_var_clause((Node *) exprs, PVC_RECURSE_AGGREGATES |
													 PVC_INCLUDE_PLACEHOLDERS)),
		.target = create_empty_pathtarget()};

	/* Its columns are never read, and only say what the groups are made of. */
	plan->is_partial = true;
	plan->ninputs = 1;
	plan->inputs = palloc(sizeof(AjPlanInput));
	*plan->inputs =
		(AjPlanInput){.name = "", .ncolumns = list_length(island->columns)};
	aj_plan_aggregation(island, &grouping->spec);

	path = &aj_create_island_path(island)->path;
	path->pathtarget = grouping->target;
	path->parent = rel_for(grouping, grouping->input->relids, path->pathtarget);
	path->parallel_safe = parcels->parallel_safe;
	aj_copy_disabled_nodes(path, parcels);
	cost_groups(path, parcels->total_cost, grouping->stock->rows);
	return path;
}

/* Adds to "paths" one that aggregates in the input's serial or parallel eddies. */
static List *
offer_eddies(AjGrouping *grouping, List *paths, bool parallel)
{
	List *eddies = NIL;
	Cost join_cost = 0;
	bool is_partial;
	Path *path;
	ListCell *cell;

	if ((parallel && !grouping->output->consider_parallel) ||
		!collect_eddies(grouping->input, parallel, &eddies))
		return paths;
	is_partial = parallel || IS_PARTITIONED_REL(grouping->input);
	foreach(cell, eddies)
	{
		join_cost += ((Path *) lfirst(cell))->total_cost;
		lfirst(cell) = aggregate_in(grouping, lfirst(cell), is_partial);
		if (lfirst(cell) == NULL)
			return paths;
	}
	grouping->join_cost = Min(grouping->join_cost, join_cost);
	if (is_partial)
		path = combine(grouping, collect_parcels(grouping, eddies, parallel));
	else if (grouping->spec.outputs == NIL)
		path = aj_with_grouping_incumbent(linitial(eddies), grouping->stock);
	else
		path = linitial(eddies);
	return lappend(paths, grouping->spec.outputs != NIL ?
							  aj_rename_columns(path, grouping->stock_target) :
							  path);
}

/*
 * The paths that do not wait as long as for the whole join.  If few rows are expected,
 * the others cost nearly as little as an eddy that aggregates, and one that sorts would
 * win by its order.  But it takes every row, however many there turn out to be.
 */
static List *
paths_sooner_than(List *paths, Cost join)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		if (aj_start_of(lfirst(cell)) >= join)
			paths = foreach_delete_current(paths, cell);
	}
	return paths;
}

static const char *
describe_sets(AjGrouping *grouping)
{
	const CustomPath *eddy = aj_find_eddy_path(grouping->input->pathlist);

	if (eddy != NULL && aj_island_of(eddy)->incumbent != NULL)
		return "it has grouping sets, and its join is small";
	return aj_describe_sets(grouping->root, &grouping->spec);
}

/* Makes the target and HAVING those of the spec's results, which may read its outputs by now. */
static void
adopt_results(AjGrouping *grouping)
{
	const int ncolumns = list_length(grouping->target->exprs);

	grouping->stock_target = grouping->target;
	grouping->target = copy_pathtarget(grouping->target);
	grouping->target->exprs =
		list_truncate(list_copy(grouping->spec.results), ncolumns);
	grouping->having = list_copy_tail(grouping->spec.results, ncolumns);
}

/* Offers eddies that group, if they run the whole join beneath, or if there is only one input. */
static void
add_grouping(AjGrouping *grouping)
{
	PlannerInfo *root = grouping->root;
	RelOptInfo *output = grouping->output;
	AjGroupSpec *spec = &grouping->spec;
	List *paths = NIL;

	grouping->stock = linitial(output->pathlist);
	grouping->join_cost = INFINITY;
	spec->results = list_concat_copy(grouping->target->exprs, grouping->having);
	if (!IS_JOIN_REL(grouping->input))
		grouping->input = aj_single_input(root, grouping->input, output, spec);
	if (grouping->input == NULL || aj_enabled == AJ_ENABLED_OFF ||
		!aj_aggregate_pushdown ||
		!(collect_eddies(grouping->input, false, &(List *){NIL}) ||
		  collect_eddies(grouping->input, true, &(List *){NIL})))
		return;
	if (root->parse->groupingSets != NIL)
		grouping->obstacle = describe_sets(grouping);
	else if (IS_JOIN_REL(grouping->input) ||
			 ((Path *) linitial(grouping->input->pathlist))->pathkeys == NIL)
	{
		spec->clauses =
			aj_without_determined_keys(root, spec->clauses, spec->targets);
		if (!IS_JOIN_REL(grouping->input) && spec->ranks == NIL)
			aj_reuse_keys(spec);
	}
	if (spec->outputs != NIL)
		adopt_results(grouping);
	grouping->parcels = parcel_target();
	if (grouping->obstacle == NULL)
		paths =
			offer_eddies(grouping, offer_eddies(grouping, NIL, false), true);
	if (paths == NIL && grouping->obstacle != NULL)
		ereport(
			DEBUG1,
			(errmsg_internal(
				"adaptive_join leaves the aggregate over %s to PostgreSQL: %s",
				aj_rel_names(root, grouping->input->relids),
				grouping->obstacle)));
	if (paths == NIL)
		return;
	if (aj_enabled != AJ_ENABLED_FORCE)
		paths = list_concat(
			paths, paths_sooner_than(output->pathlist, grouping->join_cost));
	list_sort(paths, aj_compare_path_costs);
	output->pathlist = paths;
}

void
aj_add_aggregation(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
				   const GroupPathExtraData *extra)
{
	add_grouping(&(AjGrouping){
		.root = root,
		.input = input,
		.output = grouped,
		.spec = {.clauses = aj_group_clause(root),
				 .targets = extra->targetList,
				 .order = aj_group_order(root),
				 .is_grouped = root->parse->groupClause != NIL},
		.target = grouped->reltarget,
		.having = aj_in_stock_order(root, (List *) extra->havingQual),
	});
}

/* DISTINCT is a GROUP BY without aggregates.  DISTINCT ON keeps each group's first row in order. */
void
aj_add_distinct(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct)
{
	const Query *query = root->parse;
	AjGroupSpec spec = {.clauses = aj_distinct_clause(root),
						.targets = root->processed_tlist,
						.order = root->distinct_pathkeys,
						.is_grouped = true};
	ListCell *cell;

	if (IS_UPPER_REL(input) || query->hasTargetSRFs ||
		!aj_is_repeatable(root, input->reltarget->exprs))
		return;
	foreach(cell, query->sortClause)
	{
		if (get_sortgroupref_clause_noerr(
				lfirst_node(SortGroupClause, cell)->tleSortGroupRef,
				query->distinctClause) == NULL)
			spec.ranks = lappend(spec.ranks, lfirst(cell));
	}
	add_grouping(&(AjGrouping){root, input, distinct, .spec = spec,
							   .target = input->reltarget});
}
