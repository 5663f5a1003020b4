/*-------------------------------------------------------------------------
 *
 * scan.c
 *	  Make an eddy for one table or subquery, if that is large.
 *
 * This is done as the query's upper stages are planned, since only then have all other extensions
 * had their say about the table.  By that time core has given the rel the stage's expressions as
 * its target, and a projection to each of its paths.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"

#include "planner/cache.h"
#include "planner/guards.h"
#include "planner/shards.h"
#include "planner/single/scan.h"
#include "planner/statement.h"
#include "planner/twin/twin.h"
#include "compat.h"
#include "settings.h"

void
aj_single_decline(PlannerInfo *root, const RelOptInfo *rel, const char *reason)
{
	ereport(DEBUG1, (errmsg_internal(
						"adaptive_join leaves the scan of %s to PostgreSQL: %s",
						aj_rel_names(root, rel->relids), reason)));
}

Path *
aj_scan_in(Path *path)
{
	return aj_without_projection(
		aj_unwrap_path(aj_without_projection(aj_unwrap_path(path))));
}

/* Returns the path of an upper rel that core will choose. */
Path *
aj_choice_of(PlannerInfo *root, RelOptInfo *rel)
{
	set_cheapest(rel);
	return get_cheapest_fractional_path(rel, root->tuple_fraction);
}

/* Returns the rel's path beneath an upper one, or NULL if that has another shape. */
Path *
aj_scan_beneath(Path *path, const RelOptInfo *rel)
{
	for (path = aj_scan_in(path); path->parent != rel;
		 path = aj_scan_in(linitial(aj_subpaths_of(path))))
	{
		if (list_length(aj_subpaths_of(path)) != 1)
			return NULL;
	}
	return path;
}

/* "force" takes any table that is aggregated or ranked, and with a budget of 0 anything at all. */
bool
aj_single_is_forced(const Path *scan, bool is_reduced)
{
	return aj_enabled == AJ_ENABLED_FORCE &&
		   (aj_stock_budget == 0 ||
			(is_reduced && scan->parent->rtekind == RTE_RELATION));
}

bool
aj_single_is_large(const Path *scan, bool is_reduced)
{
	return aj_single_is_forced(scan, is_reduced) ||
		   aj_work_of_path(scan) > AJ_SMALL_JOIN;
}

/* Is the rel all that its level reads, and is it worth a look?  This must cost a small one nothing. */
bool
aj_single_is_candidate(PlannerInfo *root, const RelOptInfo *rel,
					   const RelOptInfo *upper, bool is_reduced)
{
	const Path *scan;

	if (rel->reloptkind != RELOPT_BASEREL ||
		root->parse->commandType != CMD_SELECT ||
		!(rel->rtekind == RTE_RELATION || rel->rtekind == RTE_SUBQUERY ||
		  rel->rtekind == RTE_CTE))
		return false;
	scan = aj_scan_beneath(linitial(upper->pathlist), rel);
	if (scan == NULL || !aj_single_is_large(scan, is_reduced) ||
		IS_DUMMY_APPEND(scan))
		return false;
	aj_cache_tag_plan(&root->glob->invalItems);
	return aj_enabled != AJ_ENABLED_OFF && root->rowMarks == NIL &&
		   !root->parse->hasTargetSRFs && !aj_is_metered_twin(root);
}

static const char *
find_obstacle(PlannerInfo *root, RelOptInfo *rel, const Path *scan)
{
	const char *reason = aj_statement_obstacle(root);

	if (reason != NULL)
		return reason;
	if (aj_has_extension_paths(root, rel) || aj_has_foreign_scan(scan))
		return "another extension or a foreign data wrapper reads it";
	if (aj_has_outer_key(root, rel) ||
		contain_subplans((Node *) aj_bare_clauses(rel->baserestrictinfo)))
		return "its filter has a subquery, or a key from an outer query";
	if (aj_rel_has_effects(root, rel))
		return "it has side effects";
	return NULL;
}

static bool
is_partial(const Path *path, const void *context)
{
	return path->parent == context && path->parallel_aware;
}

/* Can the path be the eddy's child?  It must return all rows, and nothing that is computed. */
bool
aj_single_can_be_child(const Path *scan)
{
	return !aj_path_contains(scan, is_partial, scan->parent) &&
		   scan->parallel_workers == 0 &&
		   equal(aj_columns_of(scan->pathtarget->exprs),
				 scan->pathtarget->exprs);
}

/* Describes the island as if the rel's target were still its columns, which is what eddies take. */
static const char *
describe(AjIsland *island)
{
	RelOptInfo *rel = island->rel;
	PathTarget *target = rel->reltarget;
	const char *reason;

	rel->reltarget = island->target = create_empty_pathtarget();
	add_new_columns_to_pathtarget(island->target, aj_columns_of(target->exprs));
	rel->reltarget->width = target->width;
	reason = aj_island_describe(island);
	rel->reltarget = target;
	return reason;
}

/* Returns an eddy that has the rel's target, and reads what the scan does; or NULL. */
CustomPath *
aj_single_create_eddy(PlannerInfo *root, Path *scan, bool is_ordered,
					  bool allows_child)
{
	RelOptInfo *rel = scan->parent;
	const char *reason = find_obstacle(root, rel, scan);
	AjIsland *island = aj_island_around(root, scan);
	CustomPath *eddy;
	Path *path;

	aj_island_leaf(island, 0)->is_ordered = is_ordered;
	if (reason == NULL)
		reason = describe(island);
	if (reason == NULL && (island->needs_pacing || island->plan->first_rows))
		reason = "only its first rows may be wanted";
	if (reason == NULL && island->plan->inputs->child != AJ_NONE &&
		!(allows_child && aj_single_can_be_child(scan)))
		reason = "the eddy would not read its pages";
	if (reason != NULL)
	{
		aj_single_decline(root, rel, reason);
		return NULL;
	}

	/* A scan that is partial cannot stand in for the eddy's own under SERIALIZABLE. */
	if (island->plan->inputs->stock_child != AJ_NONE &&
		!aj_single_can_be_child(scan))
	{
		island->plan->inputs->stock_child = AJ_NONE;
		island->children = NIL;
	}
	if (island->plan->inputs->child != AJ_NONE)
		linitial(island->children) = aj_scan_branches(root, scan);
	eddy = aj_create_island_path(island);
	path = &eddy->path;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->parallel_safe = rel->consider_parallel && scan->parallel_safe;
	path->rows = rel->rows;
	path->startup_cost = scan->startup_cost;
	path->total_cost =
		scan->total_cost *
		(island->plan->inputs->child == AJ_NONE ? AJ_EDDY_COST_SHARE : 1);
	aj_copy_disabled_nodes(path, scan);
	return eddy;
}

/* A parallel scan is costed for one process, so the eddy takes the place of a serial one. */
Path *
aj_scan_as_serial(PlannerInfo *root, Path *scan)
{
	Path *serial;

	if (scan->parallel_workers == 0)
		return scan;
	if (scan->pathtype == T_SeqScan)
	{
		serial = create_seqscan_path(root, scan->parent, NULL, 0);
		serial->pathtarget = scan->pathtarget;
		return serial;
	}
	if (IsA(scan, AppendPath))
	{
		List *paths = NIL;
		ListCell *cell;

		foreach(cell, ((AppendPath *) scan)->subpaths)
			paths = lappend(
				paths, ((Path *) lfirst(cell))->parent->cheapest_total_path);
		serial = (Path *) aj_create_append(scan->parent, paths);
		serial->pathtarget = scan->pathtarget;
		return serial;
	}
	for (int i = 0; i < list_length(scan->parent->pathlist); i++)
	{
		serial = aj_scan_in(list_nth(scan->parent->pathlist, i));
		if (serial->parallel_workers == 0 &&
			serial->pathtype == scan->pathtype &&
			(!IsA(scan, IndexPath) || ((IndexPath *) serial)->indexinfo ==
										  ((IndexPath *) scan)->indexinfo))
			return serial;
	}
	return scan;
}

Path *
aj_single_in_parallel(const CustomPath *eddy)
{
	const AjPlan *plan = aj_island_of(eddy)->plan;

	return plan->inputs->child == AJ_NONE && !plan->streams_groups ?
			   aj_create_parallel_path(eddy) :
			   NULL;
}

/* Returns an eddy's child path, with eddies for the large tables that a UNION ALL has as branches. */
Path *
aj_scan_branches(PlannerInfo *root, Path *path)
{
	AppendPath *append;
	ListCell *cell;

	if (!IsA(path, AppendPath) || path->parent->rtekind != RTE_SUBQUERY ||
		path->pathkeys != NIL || path->param_info != NULL ||
		root->rowMarks != NIL)
		return path;
	append = aj_copy_struct(path, sizeof(AppendPath));
	append->subpaths = list_copy(append->subpaths);
	foreach(cell, append->subpaths)
	{
		Path *scan = lfirst(cell);
		CustomPath *eddy = scan->pathtype == T_SeqScan &&
								   scan->parallel_workers == 0 &&
								   aj_single_is_large(scan, false) ?
							   aj_single_create_eddy(root, scan, false, false) :
							   NULL;

		if (eddy != NULL)
			lfirst(cell) = eddy;
	}
	return &append->path;
}
