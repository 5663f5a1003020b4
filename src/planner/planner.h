/*-------------------------------------------------------------------------
 *
 * planner.h
 *	  Find the joins that an eddy can run, and describe them.
 *
 * The planner works on stock's finished plan for a query level.  An island is a
 * subtree of inner, left, semi and anti joins in it; whatever lies beneath are
 * the island's leaves.  A full join is an island by itself, whose leaves are its two sides.
 *
 * hook.c takes each island through these stages, any of which may decline it:
 *
 *	island.c	takes stock's joins apart
 *	exposure.c	asks whether stock's plan is safe as it is
 *	describe.c	fills in an AjPlan, with the help of most other files
 *	decide.c	asks whether an eddy would lose
 *	path.c		makes the path, and later the plan node
 *	incumbent.c	puts stock's own path in front of it, if the join is small
 *
 * single/ makes an island of one table or subquery.  parallel.c and grouping.c derive further
 * paths from an island's.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_PLANNER_H
#define AJ_PLANNER_PLANNER_H

#include "nodes/pathnodes.h"

#define AJ_WRITES_PLAN
#include "plan.h"

/*
 * An eddy costs this share of the joins that it replaces.  It is meant to win against
 * those, but not against a plan of a much better shape.
 */
#define AJ_EDDY_COST_SHARE 0.5

/* The page reader's work on a row is this share of a sequential scan's. */
#define AJ_PAGE_READER_CPU_SHARE 0.25

/*
 * A join or a scan is small if it is expected to do no more work than this, which takes about
 * half a millisecond.  A longer one hardly notices an eddy's start.
 */
#define AJ_SMALL_JOIN 10000

/* A hash join counts this many bytes for a tuple's header and its bucket. */
#define AJ_HASHED_ROW_OVERHEAD 40

/*
 * These are shares of a path's total cost.  A path that starts within the first returns
 * rows as it goes.  A part that takes more than the second leaves little else to save.
 */
#define AJ_EARLY_START 0.25
#define AJ_MOST_OF_COST 0.5

/*
 * What the planner knows of one input: a subtree of stock's plan beneath the island's
 * joins.  island.c creates it, the later stages add to it, and it lasts until planning
 * ends.
 */
typedef struct AjLeaf
{
	RelOptInfo *rel;
	AjRole role;

	/* If the leaf is dependent, these RestrictInfos decide what is a match. */
	List *clauses;

	/* Stock would run this path, perhaps once for each outer row. */
	Path *stock;

	/* This is stock's Memoize above that path, or NULL if it has none. */
	Path *memoized;

	/* This path reads the leaf once through. */
	Path *path;

	/* Stock expects to join the leaf to this many rows. */
	double probers;

	/* Stock does not hash the leaf before its first result. */
	bool read_lazily;

	/* If stock probes the leaf, it has joined these rels by then. */
	Relids after;

	/* These rels are the other side of a merge that may not read all of the leaf. */
	Relids merged_with;

	/*
	 * filters.c writes the fields from here to "has_inner_guards".  The filters are
	 * RestrictInfos, in the order in which they may run.
	 */
	List *filters;

	/* These filters are guarded, and are taken away from the scan. */
	List *guarded;

	/* A hold on the leaf ends once this filter has been applied, unless it is NULL. */
	RestrictInfo *awaited;

	/* A path other than stock's would run the filters in another order. */
	bool is_reordered;

	/* The node applies the guarded filters to the rows that it returns. */
	bool tests_output;

	/* The leaf is held for good, so it is read only by stock's own lookups. */
	bool is_held;

	/* The rows must come in the order of "path". */
	bool is_ordered;

	/* Joins within stock's path may guard something that can fail. */
	bool has_inner_guards;

	/* These expressions are the leaf's part of the scan list. */
	List *columns;
} AjLeaf;

/* This is one of stock's joins, with the RestrictInfos that it applies. */
typedef struct AjJoinStep
{
	JoinPath *path;
	List *clauses;
} AjJoinStep;

/*
 * A subtree of stock's joins, and the eddy that is being planned in its place.
 *
 * island.c creates it, and each stage listed above adds to it.  The eddy's path carries
 * it until the plan node is made.  Of all this, the executor sees only what goes into
 * that node, such as the AjPlan.
 */
typedef struct AjIsland
{
	PlannerInfo *root;
	Path *stock;

	/* These are the rel and the target of stock's path, and both outlast that path. */
	RelOptInfo *rel;
	PathTarget *target;

	/* The leaves are in stock's order of joining, and each join has an AjJoinStep. */
	List *leaves;
	List *steps;

	/* These are the clauses of all steps, apart from those that make a match. */
	List *clauses;

	/* These clauses are conditions and spanning keys alike. */
	List *spanning;

	/* These are the first leaf's, if the eddy is to keep that order. */
	List *pathkeys;

	/* Stock could hash or merge by some equality that the eddy has no key for. */
	bool has_unhashed_equality;

	/* An index has these expressions, so they cannot fail. */
	List *indexed;

	/* This lists AjGuards; see guards.h. */
	List *guards;

	/* aj_guard_keys_by_nulls() has these key members to rewrite. */
	List *null_guards;

	/* Whatever can fail waits for all joins. */
	bool tests_last;

	/* The first leaf has side effects. */
	bool has_effects;

	/* The eddy is to read its first leaf one row at a time, and keep it as the driver. */
	bool is_paced;

	/* Describing the island has shown that it must be paced, and so be described again. */
	bool needs_pacing;

	/* Describing yields the plan, the scan list's expressions and the children's paths. */
	AjPlan *plan;
	List *columns;
	List *children;

	/* The node applies these clauses to its rows or groups. */
	List *qual;

	/* Stock's join runs first, by this path, unless it is NULL. */
	Path *incumbent;

	/* If the eddy aggregates, these are its Aggrefs, and then any outputs of its spec. */
	List *calls;

	/* If it does so only partially, this expression stands for its output. */
	Expr *parcel;
} AjIsland;

/* What a query level groups by, for GROUP BY or DISTINCT, and what it computes for each group. */
typedef struct AjGroupSpec
{
	/* These SortGroupClauses refer to the targets.  The ranks choose the row for DISTINCT ON. */
	List *clauses;
	List *ranks;
	List *targets;

	/* A scan with these pathkeys has each group's tuples together. */
	List *order;

	/* No tuples make no group. */
	bool is_grouped;
	List *results;

	/*
	 * Each grouping set is a list of places in "clauses".  If there are outputs, the results read
	 * the keys and GROUPING only through those, and "groupings" is as in the plan.
	 */
	List *sets;
	List *outputs;
	List *groupings;
} AjGroupSpec;

/*
 * Functions that return a string give a reason to leave the join to stock, or
 * NULL if they have none.
 */

/* hook.c */
extern void aj_planner_install(void);
extern const char *aj_statement_obstacle(const PlannerInfo *root);

/* hints.c */
extern void aj_hints_install(void);
extern bool aj_statement_has_hints(void);

/* island.c */
extern Path *aj_unwrap_path(Path *path);
extern AjLeaf *aj_island_leaf_of(const AjIsland *island, const Path *path);
extern AjIsland *aj_island_find(PlannerInfo *root, Path *path);
extern AjIsland *aj_island_around(PlannerInfo *root, Path *path);
extern AjSet aj_island_inputs_of(const AjIsland *island, Relids relids);
extern List *aj_island_all_clauses(const AjIsland *island);

/* describe.c */
extern const char *aj_island_describe(AjIsland *island);
extern char *aj_rel_names(PlannerInfo *root, Relids relids);

/* clauses.c */
extern List *aj_in_stock_order(PlannerInfo *root, List *clauses);
extern List *aj_in_guard_order(const AjIsland *island, List *rinfos);
extern List *aj_bare_clauses(List *rinfos);
extern int aj_mark_of(const AjLeaf *leaf, const RestrictInfo *rinfo);
extern const char *aj_plan_clauses(AjIsland *island);

/* keys.c */
extern bool aj_is_key_of(const AjIsland *island, RestrictInfo *rinfo,
						 int input);
extern void aj_guard_keys_by_nulls(AjIsland *island);
extern List *aj_plan_keys(AjIsland *island, List *clauses, int dependent);

/* tables.c */
extern bool aj_has_extension_paths(PlannerInfo *root, RelOptInfo *rel);
extern List *aj_tables_to_open(PlannerInfo *root, const AjLeaf *leaf);
extern double aj_correlation_of(PlannerInfo *root, Expr *expr);
extern bool aj_is_clustered(PlannerInfo *root, const Path *path);
extern bool aj_prefers_pages(PlannerInfo *root, const AjLeaf *leaf,
							 List *tables);

/* access.c */
extern const char *aj_plan_access(AjIsland *island, int number);
extern void aj_add_spare_children(AjIsland *island);

/* lookups.c */
extern void aj_plan_lookups(AjIsland *island, int number);
extern void aj_plan_index_only(AjIsland *island, int number);
extern bool aj_lookups_replace(const AjPlanInput *input, const Path *path);

/* param_scans.c */
extern void aj_add_param_scans(AjIsland *island, int number, List *paths,
							   AjScanFinds finds);
extern void aj_plan_param_scans(AjIsland *island, int number);
extern bool aj_is_guarded(const AjIsland *island, const AjLeaf *leaf);
extern bool aj_can_probe_like_stock(const AjIsland *island, int number);

/* candidates.c */
extern List *aj_paths_of_index(PlannerInfo *root, RelOptInfo *rel,
							   IndexOptInfo *index, bool is_parameterised);
extern List *aj_candidate_paths(const AjIsland *island, int number);

/* index_ends.c */
extern List *aj_paths_to_index_ends(const AjIsland *island, int number);
extern void aj_group_index_ends(PlannerInfo *root, RelOptInfo *input,
								RelOptInfo *grouped);

/* feeder.c */
extern Path *aj_create_param_scan_path(const AjIsland *island, AjSet after,
									   Path *inner);
extern bool aj_is_param_scan_path(const Path *path);
extern void aj_finish_param_scan(PlannerInfo *root, RelOptInfo *rel,
								 AjPlanParamScan *param_scan, NestLoop *plan);

/* parts.c */
extern List *aj_parts_of(PlannerInfo *root, RelOptInfo *rel);
extern bool aj_has_parameter(Node *node, void *context);
extern bool aj_prunes_at_run_time(PlannerInfo *root, const RelOptInfo *rel);
extern void aj_plan_parts(AjIsland *island, int number);

/* terms.c */
extern void aj_plan_indexables(AjIsland *island, int number);

/* order.c */
extern List *aj_useful_order(const PlannerInfo *root, const Path *path);
extern Cost aj_cost_of_wanted_rows(PlannerInfo *root, const Path *path);
extern Path *aj_find_ordered_path(PlannerInfo *root, RelOptInfo *rel);
extern bool aj_sort_is_cheaper(PlannerInfo *root, Path *ordered);
extern List *aj_contending_paths(PlannerInfo *root, const Path *chosen);
extern bool aj_island_keep_order(AjIsland *island);
extern AjIsland *aj_find_page_island(PlannerInfo *root, RelOptInfo *rel);
extern void aj_plan_order(AjIsland *island);

/* ranks.c */
extern void aj_plan_ranks(AjIsland *island, List *clauses, List *targets);
extern void aj_plan_top(AjIsland *island);

/* single/ */
extern RelOptInfo *aj_single_input(PlannerInfo *root, RelOptInfo *input,
								   RelOptInfo *grouped,
								   const AjGroupSpec *spec);
extern void aj_add_sorted_scan(PlannerInfo *root, RelOptInfo *input,
							   RelOptInfo *ordered);
extern void aj_add_filtered_scan(PlannerInfo *root, RelOptInfo *input,
								 RelOptInfo *final);
extern Path *aj_scan_branches(PlannerInfo *root, Path *path);

/* sets.c */
extern void aj_reuse_keys(AjGroupSpec *spec);
extern const char *aj_describe_sets(PlannerInfo *root, AjGroupSpec *spec);

/* determined.c */
extern List *aj_without_determined_keys(PlannerInfo *root, List *clauses,
										List *targets);

/* columns.c */
extern List *aj_columns_of(void *exprs);
extern bool aj_same_column(const Node *a, const Node *b);
extern AjSet aj_island_inputs_read(const AjIsland *island, void *exprs);
extern const char *aj_check_columns(const AjIsland *island);
extern PathTarget *aj_scan_target(PlannerInfo *root, PathTarget *target);
extern void aj_make_scan_list(const AjIsland *island, CustomScan *scan);

/* aggregate.c */
extern List *aj_computed_ahead(const AjGroupSpec *spec, bool streams);
extern const char *aj_plan_aggregation(AjIsland *island,
									   const AjGroupSpec *spec);
extern bool aj_is_repeatable(PlannerInfo *root, void *expr);

/* grouping.c */
extern void aj_add_aggregation(PlannerInfo *root, RelOptInfo *input,
							   RelOptInfo *grouped,
							   const GroupPathExtraData *extra);
extern void aj_add_distinct(PlannerInfo *root, RelOptInfo *input,
							RelOptInfo *distinct);

/* path.c */
extern const CustomPath *aj_find_eddy_path(List *paths);
extern CustomPath *aj_create_island_path(AjIsland *island);
extern CustomPath *aj_copy_eddy_path(const CustomPath *eddy);
extern Path *aj_rename_columns(Path *child, PathTarget *target);
extern Path *aj_create_eddy_path(AjIsland *island);

/* incumbent.c */
extern Path *aj_with_incumbent(AjIsland *island, Path *eddy);
extern Path *aj_with_grouping_incumbent(Path *eddy, const Path *grouping);
extern Path *aj_with_race(PlannerInfo *root, Path *stock, Path *arms);
extern List *aj_incumbent_children(const Path *path);

/* jit.c */

extern void aj_jit_note_join(const AjPlan *plan);

/* parallel.c */
extern Path *aj_create_parallel_path(const CustomPath *serial);
extern double aj_parallel_divisor(int workers);

/* exposure.c */
extern const char *aj_island_is_safe(const AjIsland *island, bool stops_early);

/* observers.c */
extern Oid aj_extreme_operator(Oid aggregate);
extern bool aj_ignores_duplicates(PlannerInfo *root);
extern bool aj_order_matters(const PlannerInfo *root);
extern bool aj_may_be_cut_short(const PlannerInfo *root);
extern double aj_page_size(PlannerInfo *root);

/* decide.c */
extern const char *aj_island_would_lose(const AjIsland *island);

/* subpaths.c */
typedef bool (*AjPathTest)(const Path *path, const void *context);
extern List *aj_subpaths_of(const Path *path);
extern Cost aj_start_of(const Path *path);
extern double aj_work_of_path(const Path *path);
extern double aj_nominal_cost(const Path *path);
extern JoinPath *aj_copy_join_path(const JoinPath *join);
extern bool aj_can_plan_twice(PlannerInfo *root, Relids relids);
extern bool aj_path_contains(const Path *path, AjPathTest test,
							 const void *context);
extern bool aj_path_hides_its_work(const Path *path, const void *context);
extern bool aj_path_may_stall(const Path *path, const void *context);
extern bool aj_can_sort(PlannerInfo *root, const Path *path);
extern AppendPath *aj_create_append(RelOptInfo *rel, List *paths);
extern int aj_compare_path_costs(const ListCell *a, const ListCell *b);

static inline void *
aj_copy_struct(const void *from, Size size)
{
	return memcpy(palloc(size), from, size);
}

static inline AjIsland *
aj_island_of(const CustomPath *eddy)
{
	return linitial(eddy->custom_private);
}

static inline AjLeaf *
aj_island_leaf(const AjIsland *island, int input)
{
	return list_nth(island->leaves, input);
}

/* Is the island a full join?  Its first leaf then drives, and its second is stored. */
static inline bool
aj_island_is_full(const AjIsland *island)
{
	return aj_role_has_last_pass(
		((const AjLeaf *) llast(island->leaves))->role);
}

/* Adds a child path, and returns its place among the children. */
static inline int
aj_island_add_child(AjIsland *island, Path *path)
{
	island->children = lappend(island->children, path);
	return list_length(island->children) - 1;
}

/* Returns the cost of a share of a path's rows, or of all of them if the share is 0. */
static inline Cost
aj_cost_of_rows(const Path *path, double share)
{
	return share > 0 && share < 1 ?
			   path->startup_cost +
				   share * (path->total_cost - path->startup_cost) :
			   path->total_cost;
}

static inline bool
aj_starts_early(const Path *path)
{
	return aj_start_of(path) < AJ_EARLY_START * path->total_cost;
}

/* Returns the outermost query around a query level. */
static inline const Query *
aj_statement_of(const PlannerInfo *root)
{
	while (root->parent_root != NULL)
		root = root->parent_root;
	return root->parse;
}

/*
 * Is there a LIMIT or a cursor, with no sort or aggregate that needs all rows?
 */
static inline bool
aj_parent_may_stop_early(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->tuple_fraction > 0 && !query->hasAggs &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   root->query_pathkeys == NIL;
}

/* Returns the rel's relids, or for a partition or a join of them, the whole tables'. */
static inline Relids
aj_whole_relids(const RelOptInfo *rel)
{
	return IS_OTHER_REL(rel) ? rel->top_parent_relids : rel->relids;
}

/* Does the rel have all tables of its query level? */
static inline bool
aj_is_top_rel(const PlannerInfo *root, const RelOptInfo *rel)
{
	return bms_is_subset(root->all_baserels, aj_whole_relids(rel));
}

static inline bool
aj_is_join_path(const Path *path)
{
	return IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath);
}

static inline bool
aj_is_gather_path(const Path *path)
{
	return IsA(path, GatherPath) || IsA(path, GatherMergePath);
}

static inline Path *
aj_without_projection(Path *path)
{
	return IsA(path, ProjectionPath) ? ((ProjectionPath *) path)->subpath :
									   path;
}

static inline Node *
aj_without_relabel(Node *expr)
{
	while (IsA(expr, RelabelType))
		expr = (Node *) ((RelabelType *) expr)->arg;
	return expr;
}

#endif
