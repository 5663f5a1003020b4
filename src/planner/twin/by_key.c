/*-------------------------------------------------------------------------
 *
 * by_key.c
 *	  Plan a subquery in FROM once more, for the keys of one tuple.
 *
 * The twin is "SELECT ... FROM subquery WHERE filters AND column = key".  Core pushes those
 * conditions as far in as is safe: through grouping, DISTINCT, windows and set operations.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "planner/twin/twin.h"
#include "settings.h"

/* A subquery gets a twin for at most this many other inputs. */
#define AJ_MOST_TWINS 2

/* A key that leaves more than this share of the cost has hardly gone in. */
#define AJ_MOST_COST_BY_KEY 0.5

/* The hash table of a subquery that may never run starts with room for at most this many groups. */
#define AJ_FIRST_GROUPS 4096

/* A group takes about this many bytes besides its values. */
#define AJ_GROUP_OVERHEAD 100

/* Where a rel lies in part of the join tree. */
typedef enum AjPlace
{
	AJ_ELSEWHERE,
	AJ_WITHIN,
	AJ_BENEATH_OUTER_JOIN
} AjPlace;

/* The search for a subquery's filters. */
typedef struct AjFilterSearch
{
	PlannerInfo *root;
	RelOptInfo *rel;
	List *filters;
} AjFilterSearch;

static void
note_filters(AjFilterSearch *search, List *clauses)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		if (bms_equal(pull_varnos(search->root, lfirst(cell)),
					  search->rel->relids))
			search->filters = list_append_unique(search->filters, lfirst(cell));
	}
}

static AjPlace
search_join_tree(AjFilterSearch *search, Node *node)
{
	const JoinExpr *join = (JoinExpr *) node;
	AjPlace place = AJ_ELSEWHERE;
	ListCell *cell;

	if (IsA(node, RangeTblRef))
		return ((RangeTblRef *) node)->rtindex == (int) search->rel->relid ?
				   AJ_WITHIN :
				   AJ_ELSEWHERE;
	foreach(cell, IsA(node, FromExpr) ? ((FromExpr *) node)->fromlist :
										list_make2(join->larg, join->rarg))
	{
		const bool is_outer =
			IsA(node, JoinExpr) && IS_OUTER_JOIN(join->jointype);

		place = search_join_tree(search, lfirst(cell));
		if (place == AJ_ELSEWHERE)
			continue;
		if (is_outer && join->jointype == JOIN_FULL)
			return AJ_BENEATH_OUTER_JOIN;
		if (place == AJ_WITHIN && (!is_outer || lfirst(cell) == join->rarg))
			note_filters(search, (List *) (IsA(node, FromExpr) ?
											   ((FromExpr *) node)->quals :
											   join->quals));
		return is_outer && lfirst(cell) == join->rarg ? AJ_BENEATH_OUTER_JOIN :
														place;
	}
	return place;
}

/*
 * Lists the clauses that restrict the rel alone.  Core forgets those that it has pushed into
 * the subquery, and keeps no note at all of an equality that it derives between two columns.
 */
static bool
find_filters(AjFilterSearch *search)
{
	ListCell *cell;
	ListCell *member;

	search->filters = aj_bare_clauses(search->rel->baserestrictinfo);
	search_join_tree(search, (Node *) search->root->parse->jointree);
	foreach(cell, search->root->eq_classes)
	{
		const EquivalenceClass *class = lfirst(cell);
		int own = 0;

		foreach(member, class->ec_members)
			own += bms_equal(((EquivalenceMember *) lfirst(member))->em_relids,
							 search->rel->relids);
		if (own > 1 && !class->ec_has_const)
			return false;
		if (own > 0)
			note_filters(search,
						 aj_bare_clauses(list_concat_copy(
							 class->ec_sources, aj_derived_clauses(class))));
	}
	return true;
}

/* Returns the leaf's column in an equality that selects whole groups of that, or NULL. */
static const Var *
key_column(const AjLeaf *leaf, const RestrictInfo *rinfo)
{
	const OpExpr *clause = (OpExpr *) rinfo->clause;
	const bool is_left = bms_equal(rinfo->left_relids, leaf->rel->relids);
	const Var *column;

	if (rinfo->mergeopfamilies == NIL || !rinfo->can_join ||
		!(is_left || bms_equal(rinfo->right_relids, leaf->rel->relids)))
		return NULL;
	column = (Var *) aj_without_relabel(list_nth(clause->args, !is_left));
	return IsA(column, Var) && column->varattno > 0 &&
				   column->varcollid == clause->inputcollid &&
				   equality_ops_are_compatible(
					   clause->opno,
					   lookup_type_cache(column->vartype, TYPECACHE_EQ_OPR)
						   ->eq_opr) ?
			   column :
			   NULL;
}

/* Makes the subquery's columns the twin's own, and those of other rels outer references. */
static Node *
in_twin_terms(Node *node, const RelOptInfo *rel)
{
	Var *var;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, in_twin_terms,
									   unconstify(RelOptInfo *, rel));
	var = (Var *) node;
	if (var->varno == (int) rel->relid)
		return (Node *) makeVar(1, var->varattno, var->vartype, var->vartypmod,
								var->varcollid, 0);
	var = copyObject(var);
	var->varlevelsup++;
	return (Node *) var;
}

static bool
has_only_columns(List *exprs)
{
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) exprs, PVC_INCLUDE_PLACEHOLDERS))
	{
		if (!IsA(lfirst(cell), Var) || ((Var *) lfirst(cell))->varattno <= 0)
			return false;
	}
	return !contain_subplans((Node *) exprs);
}

static Query *
make_query(const AjIsland *island, const AjLeaf *leaf, List *clauses)
{
	const RangeTblEntry *original =
		planner_rt_fetch(leaf->rel->relid, island->root);
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	RangeTblRef *reference = makeNode(RangeTblRef);
	Query *query = makeNode(Query);

	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = copyObject(original->subquery);
	entry->security_barrier = original->security_barrier;
	entry->eref = copyObject(original->eref);
	IncrementVarSublevelsUp((Node *) entry->subquery, 1, 1);
	reference->rtindex = 1;
	query->commandType = CMD_SELECT;
	query->rtable = list_make1(entry);
	query->jointree =
		makeFromExpr(list_make1(reference),
					 (Node *) make_ands_explicit(
						 (List *) in_twin_terms((Node *) clauses, leaf->rel)));
	query->targetList = aj_twin_targets((List *) in_twin_terms(
		(Node *) leaf->rel->reltarget->exprs, leaf->rel));
	aj_mark_as_twin(query, false);
	return query;
}

/* Plans the subquery under some clauses, or returns the reason why that will not do. */
static const char *
plan_twin(const AjIsland *island, const AjLeaf *leaf, List *clauses,
		  Relids required, List **paths)
{
	PlannerInfo *root = island->root;
	const RangeTblEntry *entry = planner_rt_fetch(leaf->rel->relid, root);
	const int nsubplans = list_length(root->glob->subplans);
	Bitmapset *columns = NULL;
	PlannerInfo *twin;
	Path *path;
	ListCell *cell;

	if (!has_only_columns(
			list_concat_copy(clauses, leaf->rel->reltarget->exprs)))
		return "its conditions or columns have a subquery, a whole row or a computed value";
	foreach(cell, pull_var_clause((Node *) clauses, 0))
	{
		if (lfirst_node(Var, cell)->varno == (int) leaf->rel->relid)
			columns = bms_add_member(columns, lfirst_node(Var, cell)->varattno);
	}
	if (aj_clause_may_fail(root, clauses) ||
		aj_query_may_fail(entry->subquery, columns))
		return "a condition in it can fail";
	twin = aj_plan_subquery(root, make_query(island, leaf, clauses));
	path = aj_create_twin_path(
		root, twin,
		fetch_upper_rel(twin, UPPERREL_FINAL, NULL)->cheapest_total_path,
		psprintf("%s by key", entry->eref->aliasname), required);

	/* Its parameters are set in the process that reads them, but its subplans stay with the leader. */
	path->parallel_safe = leaf->path->parallel_safe &&
						  list_length(root->glob->subplans) == nsubplans;
	if (path->total_cost > AJ_MOST_COST_BY_KEY * leaf->path->total_cost &&
		aj_enabled != AJ_ENABLED_FORCE)
		return "a key would spare it little";
	*paths = lappend(*paths, path);
	return NULL;
}

/* Returns the equalities between the leaf's columns and one other input. */
static List *
keys_from(const AjIsland *island, int number, int other)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	const AjLeaf *giver = aj_island_leaf(island, other);
	const Relids both = bms_union(leaf->rel->relids, giver->rel->relids);
	List *clauses = leaf->clauses;
	List *keys = NIL;
	ListCell *cell;

	if (aj_role_is_plain(island->plan->inputs[number].role))
		clauses = aj_role_is_distinct(island->plan->inputs[other].role) ?
					  giver->clauses :
					  island->clauses;
	foreach(cell, clauses)
	{
		const RestrictInfo *rinfo = lfirst(cell);

		if (bms_is_subset(
				bms_intersect(rinfo->clause_relids, island->root->all_baserels),
				both) &&
			key_column(leaf, rinfo) != NULL)
			keys = lappend(keys, rinfo->clause);
	}
	return keys;
}

/*
 * What can fail inside the subquery is judged by its query, and not by stock's plan for it.
 * But core derives a filter from an OR of the join, which the twin lacks.
 */
static bool
has_outer_guards(const AjIsland *island, const AjLeaf *leaf)
{
	AjLeaf outside = *leaf;
	ListCell *cell;

	foreach(cell, leaf->rel->joininfo)
	{
		if (is_orclause(lfirst_node(RestrictInfo, cell)->clause) &&
			aj_later_rows_may_fail(
				planner_rt_fetch(leaf->rel->relid, island->root)->subquery))
			return true;
	}
	outside.has_inner_guards = false;
	return aj_is_guarded(island, &outside);
}

/* Core itself can probe a UNION ALL whose branches are all plain tables. */
static bool
needs_twin(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		if (((Path *) lfirst(cell))->param_info != NULL)
			return false;
	}
	return rel->reloptkind == RELOPT_BASEREL && rel->rtekind == RTE_SUBQUERY &&
		   !IS_DUMMY_REL(unconstify(RelOptInfo *, rel));
}

static bool
is_worth_planning(const AjIsland *island, const AjLeaf *leaf)
{
	const Path *stock = island->stock;
	double cost = aj_nominal_cost(leaf->path);

	if (island->plan->wanted_rows > 0 && stock->total_cost > 0)
		cost *=
			aj_cost_of_rows(stock, island->plan->wanted_rows / stock->rows) /
			stock->total_cost;
	return aj_enabled == AJ_ENABLED_FORCE ||
		   cost >
			   AJ_PLANNING_SHARE * AJ_PLANNING_COST *
				   list_length(planner_rt_fetch(leaf->rel->relid, island->root)
								   ->subquery->rtable);
}

/*
 * Core makes a hash table as large as its estimate when the executor starts, which takes far
 * longer than a few keys do.  A table that will spill needs the estimate to choose its partitions.
 */
static bool
start_small(const Path *path, const void *context)
{
	AggPath *grouping = (AggPath *) path;

	if (IsA(path, AggPath) && grouping->aggstrategy == AGG_HASHED &&
		grouping->numGroups * (path->pathtarget->width + AJ_GROUP_OVERHEAD) <
			(double) get_hash_memory_limit())
		grouping->numGroups = Min(grouping->numGroups, AJ_FIRST_GROUPS);
	return false;
}

/* Returns parameterised paths for an input that is a subquery.  They have its columns in order. */
List *
aj_paths_by_key(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	AjFilterSearch search = {island->root, leaf->rel};
	const char *obstacle = NULL;
	List *paths = NIL;
	int ntwins = 0;

	if (!needs_twin(leaf->rel) || !aj_may_have_twins(island->root) ||
		!is_worth_planning(island, leaf))
		return NIL;
	if (island->plan->inputs[number].is_remote ||
		island->root->rowMarks != NIL ||
		aj_rel_has_effects(island->root, leaf->rel))
		obstacle =
			"it has side effects or a foreign table, or its statement locks or changes rows";
	else if (has_outer_guards(island, leaf))
		obstacle = "a condition in it can fail";
	else if (!find_filters(&search))
		obstacle = "two of its columns are joined to one key";
	for (int other = 0; obstacle == NULL && other < island->plan->ninputs &&
						ntwins < AJ_MOST_TWINS;
		 other++)
	{
		List *keys = other != number ? keys_from(island, number, other) : NIL;

		if (keys == NIL)
			continue;
		ntwins++;
		obstacle =
			plan_twin(island, leaf, list_concat(keys, search.filters),
					  aj_island_leaf(island, other)->rel->relids, &paths);
	}
	if (paths != NIL)
		aj_path_contains(leaf->path, start_small, NULL);
	if (obstacle != NULL)
		ereport(DEBUG1,
				(errmsg_internal("adaptive_join passes no keys into %s: %s",
								 island->plan->inputs[number].name, obstacle)));
	return paths;
}
