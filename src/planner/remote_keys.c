/*-------------------------------------------------------------------------
 *
 * remote_keys.c
 *	  Make paths that look a foreign table up by key.
 *
 * postgres_fdw offers parameterised paths only under use_remote_estimate, for want
 * of a cost, and core discards them if the table seems to have few rows.  But it
 * makes a plan of any such path, and an eddy measures what a lookup costs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"

#include "planner/shards.h"

static bool
uses_remote_estimate(const PlannerInfo *root, const RelOptInfo *rel)
{
	List *options = list_concat_copy(
		GetForeignServer(rel->serverid)->options,
		GetForeignTable(planner_rt_fetch(rel->relid, root)->relid)->options);
	bool result = false;
	ListCell *cell;

	foreach(cell, options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname,
				   "use_remote_estimate") == 0)
			result = defGetBoolean(lfirst(cell));
	}
	return result;
}

/* Is any part of an operand more than built-in arithmetic on columns? */
static bool
may_stay_local(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, List))
		return expression_tree_walker(node, may_stay_local, context);
	if (!IsA(node, Var) && !IsA(node, Const) && !IsA(node, RelabelType) &&
		!(IsA(node, OpExpr) && ((OpExpr *) node)->opno < FirstGenbkiObjectId) &&
		!(IsA(node, FuncExpr) &&
		  ((FuncExpr *) node)->funcid < FirstGenbkiObjectId))
		return true;
	return exprType(node) >= FirstGenbkiObjectId ||
		   OidIsValid(exprInputCollation(node)) ||
		   expression_tree_walker(node, may_stay_local, context);
}

/*
 * Is it an equality with one of the table's columns, which the wrapper will send?
 * A column that is declared as a string often has another type on the server, so
 * strings are compared there only if stock might do that too.
 */
static bool
is_remote_key(const PlannerInfo *root, const RelOptInfo *rel,
			  const RestrictInfo *rinfo)
{
	const OpExpr *clause = (const OpExpr *) rinfo->clause;
	Node *column;

	if (rinfo->mergeopfamilies == NIL || !rinfo->can_join ||
		clause->opno >= FirstGenbkiObjectId ||
		may_stay_local((Node *) clause->args, NULL) ||
		contain_mutable_functions((Node *) clause))
		return false;
	column = aj_without_relabel(bms_equal(rinfo->left_relids, rel->relids) ?
									linitial(clause->args) :
									lsecond(clause->args));
	return IsA(column, Var) && ((Var *) column)->varno == (int) rel->relid &&
		   ((Var *) column)->varattno > 0 &&
		   (!OidIsValid(clause->inputcollid) ||
			(clause->inputcollid == ((Var *) column)->varcollid &&
			 uses_remote_estimate(root, rel)));
}

static bool
is_column(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class,
		  EquivalenceMember *member, void *column)
{
	const Node *own = aj_without_relabel((Node *) member->em_expr);

	return IsA(own, Var) &&
		   ((const Var *) own)->varattno == ((const Var *) column)->varattno;
}

/* The join clauses that a scan of the table could apply. */
static List *
movable_clauses(PlannerInfo *root, RelOptInfo *rel)
{
	List *clauses = list_copy(rel->joininfo);
	ListCell *cell;

	foreach(cell, rel->reltarget->exprs)
	{
		if (rel->has_eclass_joins && IsA(lfirst(cell), Var))
			clauses =
				list_concat(clauses, generate_implied_equalities_for_column(
										 root, rel, is_column, lfirst(cell),
										 rel->lateral_referencers));
	}
	foreach(cell, clauses)
	{
		if (!join_clause_is_movable_to(lfirst(cell), rel))
			clauses = foreach_delete_current(clauses, cell);
	}
	return clauses;
}

/* Costed as if the server had an index.  The eddy will notice if it has none. */
static Path *
parameterise(PlannerInfo *root, const Path *scan, Relids required)
{
	ForeignPath *lookup = aj_copy_struct(scan, sizeof(ForeignPath));
	Path *path = &lookup->path;

	path->param_info = get_baserel_parampathinfo(root, scan->parent, required);
	path->rows = Min(path->param_info->ppi_rows, scan->rows);
	path->total_cost =
		scan->startup_cost + (scan->total_cost - scan->startup_cost) *
								 path->rows / Max(scan->rows, 1);
	return path;
}

/* The wrapper's cheapest path for the whole table, or NULL. */
static const Path *
whole_scan(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		const Path *path = lfirst(cell);

		if (IsA(path, ForeignPath) && path->param_info == NULL)
			return path;
	}
	return NULL;
}

/* For a table of postgres_fdw, a path for each set of rels that has a key for it. */
List *
aj_remote_lookup_paths(PlannerInfo *root, RelOptInfo *rel)
{
	const Path *scan;
	List *paths = NIL;
	List *seen = NIL;
	List *clauses;
	ListCell *cell;

	if (!enable_nestloop || !IS_SIMPLE_REL(rel) || !aj_is_postgres_fdw(rel) ||
		(scan = whole_scan(rel)) == NULL)
		return NIL;
	clauses = movable_clauses(root, rel);
	foreach(cell, clauses)
	{
		const RestrictInfo *rinfo = lfirst(cell);
		Path *path;

		if (!is_remote_key(root, rel, rinfo))
			continue;
		path = parameterise(root, scan,
							bms_difference(rinfo->clause_relids, rel->relids));
		if (!list_member_ptr(seen, path->param_info))
			paths = lappend(paths, path);
		seen = lappend(seen, path->param_info);
	}
	return paths;
}
