/*-------------------------------------------------------------------------
 *
 * hook.c
 *	  Put eddies into the plan that stock's join search has chosen.
 *
 * Collapse limits split a query level's search into several.  Nothing is done
 * until the last of them, whose best path covers all the others.  That path is
 * then copied from the top down, with an eddy in place of each island, so the
 * lower rels' own paths are never touched.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/geqo.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"

#include "compat.h"
#include "planner/cache.h"
#include "planner/guards.h"
#include "planner/shards.h"
#include "planner/statement.h"
#include "planner/twin/twin.h"
#include "settings.h"
#include "stats/exclusions.h"

static join_search_hook_type previous_join_search;
static create_upper_paths_hook_type previous_upper_paths;

static Path *rewrite(PlannerInfo *root, Path *path);

/* The copy may get other children, and so claims no order. */
static void *
copy_path(const Path *path, Size size)
{
	Path *copy = aj_copy_struct(path, size);

	copy->pathkeys = NIL;
	return copy;
}

static void
replace_child(Path *parent, Path **child, Path *replacement)
{
	Cost saving = (*child)->total_cost - replacement->total_cost;

	parent->total_cost = Max(parent->total_cost - saving,
							 AJ_EDDY_COST_SHARE * parent->total_cost);
	parent->startup_cost = Min(parent->startup_cost, parent->total_cost);
	parent->parallel_safe &= replacement->parallel_safe;
	*child = replacement;
}

/*
 * A merge join may rely on its child's order, which only "force" pays to
 * restore.  A sort reads all of the child, which the merge may not.
 */
static Path *
rewrite_join_child(PlannerInfo *root, const Path *join, Path *child)
{
	Path *replacement;

	if (!IsA(join, MergePath) || child->pathkeys == NIL)
		return rewrite(root, child);
	if (aj_enabled != AJ_ENABLED_FORCE || !aj_can_sort(root, child) ||
		aj_joins_can_fail(root, child) ||
		aj_rel_has_effects(root, child->parent))
		return child;
	replacement = rewrite(root, child);
	return replacement == child ?
			   child :
			   (Path *) create_sort_path(root, child->parent, replacement,
										 child->pathkeys, -1);
}

static Path *
rewrite_beneath_join(PlannerInfo *root, JoinPath *join)
{
	/* Under a LIMIT, the outer side's order decides how far the inner one is read. */
	Path *outer =
		aj_rel_has_effects(root, join->innerjoinpath->parent) &&
				!IsA(join, HashPath) ?
			join->outerjoinpath :
			rewrite_join_child(root, &join->path, join->outerjoinpath);
	Path *inner = rewrite_join_child(root, &join->path, join->innerjoinpath);

	if (outer != join->outerjoinpath || inner != join->innerjoinpath)
	{
		join = aj_copy_join_path(join);
		join->path.pathkeys = NIL;
		replace_child(&join->path, &join->outerjoinpath, outer);
		replace_child(&join->path, &join->innerjoinpath, inner);
	}
	return &join->path;
}

/* For a path of the given size, with its only child at the given offset. */
static Path *
rewrite_beneath(PlannerInfo *root, Path *path, Size size, Size offset)
{
	Path *child = *(Path **) ((char *) path + offset);
	Path *replacement = rewrite(root, child);

	if (replacement != child)
	{
		path = copy_path(path, size);
		replace_child(path, (Path **) ((char *) path + offset), replacement);
	}
	return path;
}

/* For the joins of a partitionwise join. */
static Path *
rewrite_beneath_append(PlannerInfo *root, AppendPath *append)
{
	AppendPath *copy = copy_path(&append->path, sizeof(AppendPath));
	bool has_changed = false;
	ListCell *cell;

	copy->subpaths = list_copy(append->subpaths);
	foreach(cell, copy->subpaths)
	{
		Path *replacement = rewrite(root, lfirst(cell));

		has_changed |= replacement != lfirst(cell);
		replace_child(&copy->path, (Path **) &lfirst(cell), replacement);
	}
	return has_changed ? &copy->path : &append->path;
}

/* Each partition identifies the rows to be locked or changed in its own way. */
static bool
can_join_partitions(const PlannerInfo *root)
{
	return root->parse->commandType == CMD_SELECT && root->rowMarks == NIL;
}

static void
report_decline(PlannerInfo *root, Relids relids, const char *reason)
{
	ereport(DEBUG1, (errmsg_internal(
						"adaptive_join leaves the join of %s to PostgreSQL: %s",
						aj_rel_names(root, relids), reason)));
}

/* An eddy's path for the island, or NULL. */
static Path *
replace_island(AjIsland *island, bool ordered)
{
	const char *reason = aj_island_describe(island);
	ListCell *cell;

	if (island->needs_pacing)
	{
		island = aj_island_find(island->root, island->stock);
		island->is_paced = true;
		if (ordered)
			(void) aj_island_keep_order(island);
		reason = aj_island_describe(island);
	}
	if (reason == NULL && aj_enabled != AJ_ENABLED_FORCE)
		reason = aj_island_would_lose(island);
	if (reason != NULL)
	{
		report_decline(island->root, island->rel->relids, reason);
		return NULL;
	}
	foreach(cell, island->children)
	{
		bool keeps_order = ordered && foreach_current_index(cell) ==
										  island->plan->inputs[0].child;

		if (!keeps_order && !aj_is_param_scan_path(lfirst(cell)))
			lfirst(cell) = aj_scan_branches(
				island->root, rewrite(island->root, lfirst(cell)));
	}
	return aj_with_incumbent(island, aj_create_eddy_path(island));
}

/* The island at the top of a path, or NULL; "is_safe" if it needs no eddy. */
static AjIsland *
find_island(PlannerInfo *root, Path *path, bool ordered, bool *is_safe)
{
	AjIsland *island = aj_island_find(root, path);
	const char *reason = NULL;

	if (aj_wrapper_can_join(path->parent))
		reason = "a foreign data wrapper can run it";
	else if (island && aj_enabled != AJ_ENABLED_FORCE)
		reason = aj_island_is_safe(
			island, aj_is_top_rel(root, path->parent) &&
						(ordered ? root->limit_tuples > 0 :
								   aj_parent_may_stop_early(root)));
	*is_safe = reason != NULL;
	if (reason == NULL && island == NULL && aj_is_join_path(path))
		reason = "it has a lateral reference";
	if (reason == NULL)
		return island;
	report_decline(root, path->parent->relids, reason);
	return NULL;
}

/*
 * A path with the same rows in any order; the path itself if it gets no eddy.
 */
static Path *
rewrite(PlannerInfo *root, Path *path)
{
	AjIsland *island;
	Path *eddy;
	bool is_safe;

	check_stack_depth();
	if (path->param_info != NULL)
		return path;
	if (IsA(path, MaterialPath))
		return rewrite_beneath(root, path, sizeof(MaterialPath),
							   offsetof(MaterialPath, subpath));
	if (IsA(path, UniquePath))
		return rewrite_beneath(root, path, sizeof(UniquePath),
							   offsetof(UniquePath, subpath));

	if (IsA(path, AppendPath) && IS_JOIN_REL(path->parent) &&
		can_join_partitions(root))
		return rewrite_beneath_append(root, (AppendPath *) path);

	island = find_island(root, path, false, &is_safe);
	if (is_safe)
		return path;
	eddy = island ? replace_island(island, false) : NULL;
	if (eddy)
		return eddy;
	return aj_is_join_path(path) ?
			   rewrite_beneath_join(root, (JoinPath *) path) :
			   path;
}

/* Why nothing in the statement gets an eddy, or NULL. */
const char *
aj_statement_obstacle(const PlannerInfo *root)
{
	if (aj_is_excluded((int64) aj_statement_of(root)->queryId))
		return "adaptive_join_exclude() has excluded its statement";
	return aj_statement_has_hints() ? "another extension steers its plan" :
									  NULL;
}

/* Why no join at this query level gets an eddy, or NULL. */
static const char *
level_obstacle(PlannerInfo *root, RelOptInfo *rel, int nitems)
{
	const char *reason = aj_statement_obstacle(root);

	if (reason != NULL)
		return reason;
	if (IS_PARTITIONED_REL(rel) && !can_join_partitions(root))
		return "it locks or changes rows, and is joined partition by partition";
	if (aj_enabled != AJ_ENABLED_FORCE &&
		(join_collapse_limit == 1 || from_collapse_limit == 1) &&
		nitems < bms_num_members(root->all_baserels))
		return "a collapse limit of 1 fixes its order";
	return NULL;
}

/* An eddy's lower cost might make its path beat one that would read such an input otherwise. */
static bool
effects_depend_on_choice(PlannerInfo *root, const Path *stock)
{
	if (aj_contending_paths(root, stock) == NIL ||
		!aj_rel_has_effects(root, stock->parent))
		return false;
	report_decline(
		root, stock->parent->relids,
		"an input has side effects, and PostgreSQL has yet to choose how to read it");
	return true;
}

/* An eddy that gives a page in order by looking a view up, where stock sorts all rows; or NULL. */
static Path *
find_page_path(PlannerInfo *root, RelOptInfo *rel)
{
	AjIsland *island = aj_find_page_island(root, rel);
	bool has_twin = false;
	Path *path;

	if (island == NULL || aj_island_describe(island) != NULL ||
		island->needs_pacing)
		return NULL;
	for (int i = 1; i < island->plan->ninputs; i++)
	{
		const AjPlanInput *input = &island->plan->inputs[i];

		if (input->nlookups + input->nparam_scans == 0 ||
			!aj_can_probe_like_stock(island, i))
			return NULL;
		has_twin |= aj_input_has_twin(input);
	}
	if (!has_twin)
		return NULL;
	path = aj_create_eddy_path(island);
	path->startup_cost = aj_island_leaf(island, 0)->path->startup_cost;
	return path;
}

/* A path with eddies that is to compete with the rel's own, or NULL. */
static Path *
find_replacement(PlannerInfo *root, RelOptInfo *rel)
{
	Path *stock = aj_find_ordered_path(root, rel);
	Path *path = stock == NULL ? find_page_path(root, rel) : NULL;

	if (path != NULL)
		return path;
	if (stock != NULL && effects_depend_on_choice(root, stock))
		return NULL;
	if (stock != NULL)
	{
		bool is_safe;
		AjIsland *island = find_island(root, stock, true, &is_safe);
		const bool lacks_order = island && !aj_island_keep_order(island);

		path = island && !lacks_order ? replace_island(island, true) : NULL;

		/* An eddy without the order would lose the early exit, unless stock's plan sorts too. */
		if (path != NULL || (!lacks_order && aj_enabled != AJ_ENABLED_FORCE))
			return path;

		/* It would also read rows that stock does not. */
		if (!aj_sort_is_cheaper(root, stock) &&
			(aj_joins_can_fail(root, stock) || aj_rel_has_effects(root, rel)))
		{
			if (lacks_order)
				report_decline(
					root, rel->relids,
					"it may fail for rows beyond the LIMIT, in an order that no input has");
			return NULL;
		}
	}
	stock = aj_parent_may_stop_early(root) ?
				get_cheapest_fractional_path(rel, root->tuple_fraction) :
				rel->cheapest_total_path;
	if (effects_depend_on_choice(root, stock))
		return NULL;
	path = rewrite(root, stock);
	if (path == stock)
		return NULL;

	/* Such a path keeps some of stock's joins, and now costs less than its rivals. */
	if (aj_find_eddy_path(list_make1(path)) == NULL &&
		aj_has_weaker_guards(root, stock))
	{
		report_decline(root, rel->relids, AJ_UNCERTAIN_GUARD);
		return NULL;
	}
	return path;
}

/* add_path() would free the paths that this one beats, and it may hold one. */
static List *
with_path(List *paths, Path *path)
{
	if (aj_enabled == AJ_ENABLED_FORCE)
		paths = NIL;
	if (path != NULL)
		paths = lcons(path, paths);
	list_sort(paths, aj_compare_path_costs);
	return paths;
}

/* Core discards the paths of a partitionwise join, and appends its partitions' anew. */
static void
add_eddies(PlannerInfo *root, RelOptInfo *rel)
{
	const CustomPath *eddy;
	Path *path;

	if (IS_PARTITIONED_REL(rel))
	{
		for (int i = 0; i < rel->nparts; i++)
		{
			if (rel->part_rels[i] != NULL && !IS_DUMMY_REL(rel->part_rels[i]))
				add_eddies(root, rel->part_rels[i]);
		}
		return;
	}
	path = aj_plan_arms(root, rel);
	if (path == NULL)
		path = find_replacement(root, rel);
	if (path == NULL)
		return;
	if (aj_displaces_remote_join(rel, path))
	{
		report_decline(root, rel->relids,
					   "another plan runs part of it on a foreign server");
		return;
	}
	if (aj_enabled != AJ_ENABLED_FORCE &&
		(rel->partial_pathlist != NIL ||
		 (root->query_pathkeys != NIL && path->pathkeys == NIL)))
		ereport(
			DEBUG2,
			(errmsg_internal(
				"adaptive_join leaves the join of %s to PostgreSQL if a parallel or presorted plan costs less than its eddy",
				aj_rel_names(root, rel->relids))));
	eddy = aj_find_eddy_path(list_make1(path));
	rel->partial_pathlist = with_path(
		rel->partial_pathlist, eddy ? aj_create_parallel_path(eddy) : NULL);
	rel->pathlist = with_path(rel->pathlist, path);
	set_cheapest(rel);
}

static RelOptInfo *
search_joins(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	RelOptInfo *rel;
	const char *obstacle;

	if (previous_join_search)
		rel = previous_join_search(root, levels_needed, initial_rels);
	else if (enable_geqo && levels_needed >= geqo_threshold)
		rel = geqo(root, levels_needed, initial_rels);
	else
		rel = standard_join_search(root, levels_needed, initial_rels);

	if (!aj_is_top_rel(root, rel))
		return rel;
	aj_cache_tag_plan(&root->glob->invalItems);
	if (aj_enabled == AJ_ENABLED_OFF || aj_is_metered_twin(root))
		return rel;
	obstacle = level_obstacle(root, rel, levels_needed);
	if (obstacle != NULL)
		report_decline(root, rel->relids, obstacle);
	else
		add_eddies(root, rel);
	return rel;
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
				RelOptInfo *output, void *extra)
{
	if (previous_upper_paths)
		previous_upper_paths(root, stage, input, output, extra);
	if (stage == UPPERREL_GROUP_AGG && aj_enabled != AJ_ENABLED_OFF)
		aj_group_index_ends(root, input, output);
	if (stage == UPPERREL_GROUP_AGG)
		aj_add_aggregation(root, input, output, extra);
	else if (stage == UPPERREL_DISTINCT)
		aj_add_distinct(root, input, output);
	else if (stage == UPPERREL_ORDERED)
		aj_add_sorted_scan(root, input, output);
	else if (stage == UPPERREL_FINAL)
		aj_add_filtered_scan(root, input, output);
}

void
aj_planner_install(void)
{
	previous_join_search = join_search_hook;
	join_search_hook = search_joins;
	if (previous_join_search != NULL)
		aj_hints_install();
	aj_statement_install();
	previous_upper_paths = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
}
