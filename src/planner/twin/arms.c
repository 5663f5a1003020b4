/*-------------------------------------------------------------------------
 *
 * arms.c
 *	  Plan a join once for each arm of an OR that spans several of its tables.
 *
 * Such an OR can be tested only after the join.  One arm alone restricts one table, whose index
 * can then drive.  Each later arm leaves out the rows for which an earlier one is true, so the
 * arms' results only have to be appended.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/subselect.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "planner/shards.h"
#include "planner/twin/twin.h"
#include "settings.h"

/* Each arm repeats the join, which is the loss if they all turn out to be wide. */
#define AJ_MOST_ARMS 8

/* The arms must be expected to keep no more than this share of the rows, and of the cost. */
#define AJ_MOST_ARM_SHARE 0.25

/* Returns the cells of the clauses that all rows of the join must pass. */
static List *
find_conjuncts(Node *node)
{
	const JoinExpr *join = (JoinExpr *) node;
	List *cells = NIL;
	Node *quals = NULL;
	ListCell *cell;

	if (IsA(node, FromExpr))
	{
		quals = ((FromExpr *) node)->quals;
		foreach(cell, ((FromExpr *) node)->fromlist)
			cells = list_concat(cells, find_conjuncts(lfirst(cell)));
	}
	else if (IsA(node, JoinExpr) && join->jointype != JOIN_FULL)
	{
		cells = find_conjuncts(join->larg);
		if (join->jointype == JOIN_INNER)
		{
			quals = join->quals;
			cells = list_concat(cells, find_conjuncts(join->rarg));
		}
	}
	foreach(cell, (List *) quals)
		cells = lappend(cells, cell);
	return cells;
}

static Relids
tables_in(PlannerInfo *root, void *clause)
{
	return bms_intersect(pull_varnos(root, clause), root->all_baserels);
}

/* Does one of the arm's conjuncts read one table, or several? */
static bool
has_conjunct(PlannerInfo *root, Expr *arm, BMS_Membership tables)
{
	ListCell *cell;

	foreach(cell, make_ands_implicit(arm))
	{
		if (bms_membership(tables_in(root, lfirst(cell))) == tables)
			return true;
	}
	return false;
}

/*
 * Returns the arms of a clause, or NIL unless each restricts a table.  Those that read the
 * same one table stay together, since core can serve that OR by its indexes.
 */
static List *
find_arms(PlannerInfo *root, Node *clause)
{
	List *arms = NIL;
	bool all_join = true;
	ListCell *cell;

	if (!is_orclause(clause) ||
		bms_membership(tables_in(root, clause)) != BMS_MULTIPLE)
		return NIL;
	foreach(cell, ((BoolExpr *) clause)->args)
	{
		const Relids tables = tables_in(root, lfirst(cell));
		int i = bms_membership(tables) == BMS_SINGLETON ? 0 : list_length(arms);

		if (!has_conjunct(root, lfirst(cell), BMS_SINGLETON))
			return NIL;
		all_join &= has_conjunct(root, lfirst(cell), BMS_MULTIPLE);
		while (i < list_length(arms) &&
			   !bms_equal(tables_in(root, list_nth(arms, i)), tables))
			i++;
		if (i == list_length(arms))
			arms = lappend(arms, NIL);
		lfirst(list_nth_cell(arms, i)) =
			lappend(list_nth(arms, i), lfirst(cell));
		if (list_length(arms) > AJ_MOST_ARMS)
			return NIL;
	}
	foreach(cell, arms)
		lfirst(cell) = list_length(lfirst(cell)) > 1 ?
						   make_orclause(lfirst(cell)) :
						   linitial(lfirst(cell));

	/* An eddy has an index of its own for an OR of join conditions. */
	return all_join ? NIL : arms;
}

/* Returns an arm's clauses.  If "is_disjoint", they are for rows that pass no earlier arm. */
static List *
clauses_of_arm(List *arms, int number, bool is_disjoint)
{
	List *clauses = make_ands_implicit(copyObject(list_nth(arms, number)));

	for (int i = 0; i < number && is_disjoint; i++)
	{
		BooleanTest *test = makeNode(BooleanTest);

		test->arg = copyObject(list_nth(arms, i));
		test->booltesttype = IS_NOT_TRUE;
		test->location = -1;
		clauses = lappend(clauses, test);
	}
	return clauses;
}

/* Later arms test the earlier ones, and so join their tables.  Those of the output are joined anyway. */
static List *
output_tables_first(PlannerInfo *root, const RelOptInfo *rel, List *arms)
{
	List *first = NIL;
	ListCell *cell;

	foreach(cell, arms)
	{
		if (bms_is_subset(tables_in(root, lfirst(cell)),
						  tables_in(root, rel->reltarget->exprs)))
			first = lappend(first, lfirst(cell));
	}
	return list_concat(first, list_difference_ptr(arms, first));
}

/* A left join to a table that nothing reads only repeats rows. */
static void
drop_unread_joins(PlannerInfo *twin, Node **place)
{
	JoinExpr *join = (JoinExpr *) *place;
	ListCell *cell;

	foreach(cell, IsA(*place, FromExpr) ? ((FromExpr *) *place)->fromlist : NIL)
		drop_unread_joins(twin, (Node **) &lfirst(cell));
	if (!IsA(join, JoinExpr))
		return;
	if (join->jointype == JOIN_LEFT && IsA(join->rarg, RangeTblRef))
	{
		*place = join->larg;
		if (!bms_is_member(((RangeTblRef *) join->rarg)->rtindex,
						   pull_varnos(twin, (Node *) list_make2(
												 twin->parse->jointree,
												 twin->parse->targetList))))
		{
			drop_unread_joins(twin, place);
			return;
		}
		*place = (Node *) join;
	}
	drop_unread_joins(twin, &join->larg);
	drop_unread_joins(twin, &join->rarg);
}

static bool
has_outer_join(Node *node, void *context)
{
	return node != NULL &&
		   ((IsA(node, JoinExpr) &&
			 IS_OUTER_JOIN(((JoinExpr *) node)->jointype)) ||
			expression_tree_walker(node, has_outer_join, context));
}

/* Core lists the parts of partitioned tables while it plans, and will do so again. */
static List *
branches_of_unions(const PlannerInfo *root)
{
	List *branches = NIL;
	ListCell *cell;

	foreach(cell, root->append_rel_list)
	{
		if (!OidIsValid(lfirst_node(AppendRelInfo, cell)->parent_reloid))
			branches = lappend(branches, copyObject(lfirst(cell)));
	}
	return branches;
}

/* Returns the range table as it was before core added those parts, and we the first arms. */
static List *
original_range_table(const PlannerInfo *root, int narms)
{
	int length = list_length(root->parse->rtable) - narms;
	ListCell *cell;

	foreach(cell, root->append_rel_list)
	{
		const AppendRelInfo *part = lfirst(cell);

		if (OidIsValid(part->parent_reloid))
			length = Min(length, (int) part->child_relid - 1);
	}
	return list_truncate(list_copy(root->parse->rtable), length);
}

/* Copies the level's join as it was before its planning began, to return the rel's columns. */
static PlannerInfo *
copy_level(PlannerInfo *root, const RelOptInfo *rel, int narms)
{
	PlannerInfo *twin = makeNode(PlannerInfo);
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;

	query->rtable = copyObject(original_range_table(root, narms));
	query->jointree = copyObject(root->parse->jointree);
	query->targetList = aj_twin_targets(rel->reltarget->exprs);
	IncrementVarSublevelsUp((Node *) query, 1, 1);

	twin->parse = query;
	twin->glob = root->glob;
	twin->query_level = root->query_level + 1;
	twin->parent_root = root;
	twin->planner_cxt = root->planner_cxt;

	twin->append_rel_list = branches_of_unions(root);
	twin->qual_security_level = root->qual_security_level;
	twin->hasJoinRTEs = root->hasJoinRTEs;
	twin->hasLateralRTEs = root->hasLateralRTEs;
	twin->limit_tuples = -1;
	twin->wt_param_id = -1;
	aj_finish_level_copy(twin, root);
	return twin;
}

static void
want_no_order(PlannerInfo *root, void *extra)
{
}

/* Plans the join with an arm's clauses in place of the OR, which is its "place"-th conjunct. */
static Path *
plan_arm(PlannerInfo *root, const RelOptInfo *rel, int place, List *clauses,
		 int number, bool races)
{
	PlannerInfo *twin = copy_level(root, rel, number);
	FromExpr *tree = twin->parse->jointree;
	const bool may_have_workers = root->glob->parallelModeOK;
	RelOptInfo *result;
	Path *path;

	aj_mark_as_twin(twin->parse, races);
	lfirst((ListCell *) list_nth(find_conjuncts((Node *) tree), place)) =
		linitial(clauses);
	tree->quals =
		(Node *) list_concat((List *) tree->quals, list_delete_first(clauses));
	if (!root->hasLateralRTEs && aj_ignores_duplicates(root))
		drop_unread_joins(twin, (Node **) &tree);
	if (has_outer_join((Node *) tree, NULL))
		reduce_outer_joins(twin);
	twin->processed_tlist = twin->parse->targetList;
	root->glob->parallelModeOK &= !races;
	result = query_planner(twin, want_no_order, NULL);
	root->glob->parallelModeOK = may_have_workers;
	SS_identify_outer_params(twin);
	path = (Path *) create_projection_path(
		twin, result, result->cheapest_total_path,
		create_pathtarget(twin, twin->processed_tlist));
	return aj_create_twin_path(root, twin, path, psprintf("arm %d", number + 1),
							   NULL);
}

static bool
forget_left_joined(Node *node, Relids *relids)
{
	const JoinExpr *join = (JoinExpr *) node;

	if (node != NULL && IsA(node, JoinExpr) && join->jointype == JOIN_LEFT &&
		IsA(join->rarg, RangeTblRef))
		*relids =
			bms_del_member(*relids, ((RangeTblRef *) join->rarg)->rtindex);
	return expression_tree_walker(node, forget_left_joined, relids);
}

/* Core removes a self-join by changing the query in a way that cannot be planned again. */
static bool
may_have_lost_self_join(const PlannerInfo *root)
{
	Relids listed = aj_possible_self_joins(root);

	forget_left_joined((Node *) root->parse->jointree, &listed);

	for (int removed = -1; (removed = bms_next_member(listed, removed)) >= 0;)
	{
		for (int kept = -1;
			 !bms_is_member(removed, root->all_baserels) &&
			 (kept = bms_next_member(root->all_baserels, kept)) >= 0;)
		{
			if (rt_fetch(kept, root->parse->rtable)->relid ==
				rt_fetch(removed, root->parse->rtable)->relid)
				return true;
		}
	}
	return false;
}

/* Besides the join tree, policies and the branches of a UNION ALL have conditions. */
static bool
has_fallible_condition(PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, branches_of_unions(root))
	{
		if (aj_clause_may_fail(
				root, lfirst_node(AppendRelInfo, cell)->translated_vars))
			return true;
	}

	foreach(cell, root->parse->rtable)
	{
		if (aj_clause_may_fail(root,
							   lfirst_node(RangeTblEntry, cell)->securityQuals))
			return true;
	}
	return aj_clause_may_fail(root, root->parse->jointree);
}

/* An arm might read a CTE further than stock's plan does, with whatever effects and errors. */
static bool
reads_cte(const PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, root->parse->rtable)
	{
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_CTE)
			return true;
	}
	return false;
}

static const char *
find_obstacle(PlannerInfo *root, RelOptInfo *rel)
{
	if (root->rowMarks != NIL || (root->parse->commandType != CMD_SELECT &&
								  root->parse->commandType != CMD_INSERT))
		return "its statement locks or changes rows";
	if (has_fallible_condition(root))
		return "one of its conditions can fail";
	if (root->placeholder_list != NIL || reads_cte(root) ||
		!aj_can_plan_twice(root, rel->relids) ||
		aj_has_foreign_scan(rel->cheapest_total_path) ||
		may_have_lost_self_join(root))
		return "its join has an input or a computed value that cannot be planned twice";
	return NULL;
}

/* Returns the arms of the OR that is expected to keep the fewest rows, and gives its place. */
static List *
choose_or(PlannerInfo *root, int *place)
{
	Selectivity least = aj_enabled == AJ_ENABLED_FORCE ? 2 : AJ_MOST_ARM_SHARE;
	List *best = NIL;
	ListCell *cell;

	foreach(cell, find_conjuncts((Node *) root->parse->jointree))
	{
		Node *clause = lfirst((ListCell *) lfirst(cell));
		List *arms = find_arms(root, clause);
		const Selectivity share =
			arms ? clause_selectivity(root, clause, 0, JOIN_INNER, NULL) :
				   least;

		if (share < least)
		{
			least = share;
			best = arms;
			*place = foreach_current_index(cell);
		}
	}
	return best;
}

/* Estimates stock's time, in nanoseconds.  "early" is its path if that may stop early. */
static double
expected_time(PlannerInfo *root, const RelOptInfo *rel, const Path *early)
{
	if (early == NULL || early->total_cost <= 0)
		return aj_nominal_cost(rel->cheapest_total_path);
	return aj_nominal_cost(early) * aj_cost_of_wanted_rows(root, early) /
		   early->total_cost;
}

/*
 * Returns a path for a level's whole join that splits an OR, or NULL.  If stock's plan may
 * stop early, no estimate can tell which is better, so the two race.
 */
Path *
aj_plan_arms(PlannerInfo *root, RelOptInfo *rel)
{
	int place = 0;
	List *arms = IS_OTHER_REL(rel) ? NIL : choose_or(root, &place);
	const bool is_forced = aj_enabled == AJ_ENABLED_FORCE;
	bool is_disjoint;
	const char *obstacle;
	List *paths = NIL;
	Path *early;
	Path *path = NULL;

	if (arms == NIL || !aj_may_have_twins(root))
		return NULL;
	early = aj_parent_may_stop_early(root) ?
				get_cheapest_fractional_path(rel, root->tuple_fraction) :
				aj_find_ordered_path(root, rel);
	if (!is_forced && expected_time(root, rel, early) <
						  AJ_PLANNING_SHARE * AJ_PLANNING_COST *
							  list_length(arms) *
							  bms_num_members(root->all_baserels))
		return NULL;
	obstacle = find_obstacle(root, rel);
	if (obstacle == NULL)
		arms = output_tables_first(root, rel, arms);

	/* A race strikes off the rows that stock's plan has returned, so the arms may not have more. */
	is_disjoint = early != NULL || !aj_ignores_duplicates(root);
	for (int i = 0; obstacle == NULL && i < list_length(arms); i++)
		paths = lappend(paths, plan_arm(root, rel, place,
										clauses_of_arm(arms, i, is_disjoint), i,
										early != NULL));
	if (obstacle == NULL)
		path = &aj_create_append(rel, paths)->path;
	if (path != NULL && !is_forced &&
		path->total_cost >
			AJ_MOST_ARM_SHARE * rel->cheapest_total_path->total_cost)
		obstacle =
			"its arms would not cost much less, as when one has no index";
	else if (path != NULL && early != NULL &&
			 (path = aj_with_race(root, early, path)) == NULL)
		obstacle =
			"PostgreSQL's plan may stop early, and its work cannot be counted";
	if (obstacle == NULL)
		return path;
	ereport(DEBUG1,
			(errmsg_internal("adaptive_join does not split the OR over %s: %s",
							 aj_rel_names(root, rel->relids), obstacle)));
	return NULL;
}
