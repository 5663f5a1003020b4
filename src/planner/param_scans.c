/*-------------------------------------------------------------------------
 *
 * param_scans.c
 *	  Choose parameterised paths to look rows up where B-tree lookups cannot.
 *
 * They reach other kinds of index, range conditions, partitions, foreign tables and
 * whole joins.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "planner/twin/twin.h"
#include "policy/clock.h"

/* An input gets few parameterised scans, since each is planned in full even if unused. */
#define AJ_MAX_PARAM_SCANS 3

/*
 * Returns the conditions, or a dependent input's match conditions, that the path applies.
 */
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

/*
 * Estimates one run of the path.  Core's cost ignores the partitions that a key will
 * prune.
 */
static double
cost_of_one_run(const AjIsland *island, int number, const Path *path)
{
	const AjPlan *plan = island->plan;

	/* Counted work leaves a subquery's grouping and sorting out, which may be what a key spares. */
	if (IsA(path, SubqueryScanPath) && plan->inputs[number].scan_cost > 0)
		return Min(aj_nominal_cost(path),
				   AJ_COST_DESCENT + plan->inputs[number].child_cost *
										 path->total_cost /
										 plan->inputs[number].scan_cost);
	if (!IsA(path, AppendPath) || path->parent->part_scheme == NULL)
		return aj_nominal_cost(path);
	aj_set_foreach(key, plan->inputs[number].keys)
	{
		if (list_member(path->parent->partexprs[0],
						aj_plan_member(plan, key, number)->expr))
			return aj_nominal_cost(path) /
				   Max(list_length(((const AppendPath *) path)->subpaths), 1);
	}
	return aj_nominal_cost(path);
}

static bool
has_param_scan_after(const AjPlanInput *input, AjSet after)
{
	for (int i = 0; i < input->nparam_scans; i++)
	{
		if (aj_set_equal(input->param_scans[i].after, after))
			return true;
	}
	return false;
}

static bool
is_gather(const Path *path, const void *context)
{
	return aj_is_gather_path(path);
}

static bool
follows_filters(PlannerInfo *root, const AjLeaf *leaf, RestrictInfo *rinfo)
{
	return llast(aj_in_stock_order(
			   root, lappend(list_copy(leaf->filters), rinfo))) == rinfo;
}

/*
 * Might a path for the leaf evaluate something that can fail before its guard?  Then only
 * stock's own will do, for the tuples that stock gives it.
 */
bool
aj_is_guarded(const AjIsland *island, const AjLeaf *leaf)
{
	ListCell *cell;

	if (leaf->guarded != NIL || leaf->is_held || leaf->awaited ||
		leaf->is_reordered || leaf->has_inner_guards)
		return true;
	foreach(cell, island->guards != NIL ? aj_island_all_clauses(island) : NIL)
	{
		RestrictInfo *rinfo = lfirst(cell);
		const AjGuard *guard = aj_guard_of(island, rinfo->clause);

		if (guard != NULL &&
			bms_overlap(rinfo->clause_relids, leaf->rel->relids) &&
			!(guard->is_unconditional &&
			  follows_filters(island->root, leaf, rinfo)))
			return true;
	}
	return false;
}

/* Returns the inputs that a tuple must have to be looked up through the path. */
static AjSet
inputs_before(const AjIsland *island, const AjLeaf *leaf, const Path *path)
{
	return aj_island_inputs_of(
		island, aj_is_guarded(island, leaf) ?
					bms_union(PATH_REQ_OUTER(path), leaf->after) :
					PATH_REQ_OUTER(path));
}

/*
 * Can the eddy probe the input as stock's plan does?  Its lookups and parameterised scans
 * must have been planned.
 */
bool
aj_can_probe_like_stock(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	const AjPlanInput *input = &island->plan->inputs[number];

	return (!leaf->is_held && aj_lookups_replace(input, leaf->stock)) ||
		   has_param_scan_after(input,
								inputs_before(island, leaf, leaf->stock));
}

/* Can the eddy feed the path, and would it be a new way to look the input up? */
static bool
is_worth_a_param_scan(const AjIsland *island, int number, const Path *path)
{
	const AjPlanInput *input = &island->plan->inputs[number];
	const AjLeaf *leaf = aj_island_leaf(island, number);
	AjSet after;

	if (!leaf->is_held && aj_lookups_replace(input, path))
		return false;

	/* A Gather would launch workers for each tuple. */
	if (path != leaf->stock && aj_path_contains(path, is_gather, NULL))
		return false;
	if (!bms_is_subset(
			PATH_REQ_OUTER(path),
			bms_union(island->rel->relids, aj_whole_relids(island->rel))))
		return false;
	after = inputs_before(island, leaf, path);
	return !aj_set_is_empty(after) && !has_param_scan_after(input, after) &&
		   (!aj_role_is_dependent(input->role) ||
			aj_set_within(after, input->after));
}

static void
add_param_scan(AjIsland *island, int number, Path *path, AjScanFinds finds)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	AjPlanInput *input = &island->plan->inputs[number];
	const AjSet after = inputs_before(island, leaf, path);
	Path *inner = path == leaf->stock && leaf->memoized ? leaf->memoized : path;

	if (input->nparam_scans == 0)
		input->param_scans =
			palloc(sizeof(AjPlanParamScan) * AJ_MAX_PARAM_SCANS);
	input->param_scans[input->nparam_scans++] = (AjPlanParamScan){
		.child = aj_island_add_child(
			island, aj_create_param_scan_path(island, after, inner)),
		.finds = finds,
		.after = after,
		.enforced = enforced_by(island->plan, input, path),
		.cost = cost_of_one_run(island, number, path),
		.is_lazy = IS_JOIN_REL(leaf->rel) || aj_is_guarded(island, leaf),
		.is_opaque = input->is_remote || finds == AJ_FINDS_COMPUTED_ROWS ||
					 aj_path_contains(path, aj_path_hides_its_work, NULL),
		.may_stall = aj_path_contains(path, aj_path_may_stall, NULL),
	};
}

/*
 * Returns the paths that may become parameterised scans.  A guarded input gets at most
 * stock's own.  So does a remote one in a statement that may write, since a remote query
 * sees what its transaction has written before it began.
 */
static List *
allowed_paths(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);

	if (island->tests_last && aj_is_guarded(island, leaf))
		return NIL;
	if (aj_is_guarded(island, leaf) ||
		(island->plan->inputs[number].is_remote &&
		 aj_statement_has_effects(island->root)))
		return leaf->stock->param_info != NULL ? list_make1(leaf->stock) : NIL;
	return aj_candidate_paths(island, number);
}

/* Adds a parameterised scan for each of the paths that is worth one, while there is room. */
void
aj_add_param_scans(AjIsland *island, int number, List *paths, AjScanFinds finds)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		if (island->plan->inputs[number].nparam_scans < AJ_MAX_PARAM_SCANS &&
			is_worth_a_param_scan(island, number, lfirst(cell)))
			add_param_scan(island, number, lfirst(cell), finds);
	}
}

/* Chooses the input's parameterised scans.  Its B-tree lookups must be known. */
void
aj_plan_param_scans(AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	const AjPlanInput *input = &island->plan->inputs[number];
	ListCell *cell;

	/*
	 * No parameterised path would give the rows that this scan does, or all their
	 * columns.
	 */
	if (IsA(leaf->path, UniquePath) || IsA(leaf->path, TidPath) ||
		leaf->tests_output)
		return;
	aj_add_param_scans(island, number, aj_paths_by_key(island, number),
					   AJ_FINDS_COMPUTED_ROWS);
	foreach(cell, allowed_paths(island, number))
	{
		if (!is_worth_a_param_scan(island, number, lfirst(cell)))
			continue;
		if (input->nparam_scans == 0 &&
			!aj_can_plan_twice(island->root, leaf->rel->relids))
			return;
		add_param_scan(island, number, lfirst(cell), AJ_FINDS_ROWS);
		if (input->nparam_scans == AJ_MAX_PARAM_SCANS)
			return;
	}
}
