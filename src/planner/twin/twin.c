/*-------------------------------------------------------------------------
 *
 * twin.c
 *	  Make the path by which a query level reads a twin.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "planner/twin/twin.h"

/* Core gives only whole statements an id, so a twin is marked by one of these. */
#define AJ_TWIN_ID 1
#define AJ_METERED_TWIN_ID 2

/* Marks a query as a twin.  One that "is_metered" gets no eddy, whose work no meter counts. */
void
aj_mark_as_twin(Query *query, bool is_metered)
{
	query->queryId = is_metered ? AJ_METERED_TWIN_ID : AJ_TWIN_ID;
}

bool
aj_is_metered_twin(const PlannerInfo *root)
{
	return root->parent_root != NULL &&
		   root->parse->queryId == AJ_METERED_TWIN_ID;
}

/*
 * Twins within twins would take exponential time to plan.  Two scans of a recursive query's
 * work table would take each other's rows.  Under SERIALIZABLE, other scans would take other
 * predicate locks.
 */
bool
aj_may_have_twins(const PlannerInfo *root)
{
	for (; root->parent_root != NULL; root = root->parent_root)
	{
		if (root->parse->queryId == AJ_TWIN_ID || aj_is_metered_twin(root) ||
			root->hasRecursion)
			return false;
	}
	return !IsolationIsSerializable();
}

/*
 * Returns a twin's target list.  It has one more column than is read, which keeps core from
 * dropping the scan that names the twin in EXPLAIN.
 */
List *
aj_twin_targets(List *exprs)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, lappend(copyObject(exprs), makeBoolConst(true, false)))
		targets =
			lappend(targets,
					makeTargetEntry(
						lfirst(cell), (AttrNumber) (list_length(targets) + 1),
						psprintf("column%d", list_length(targets) + 1), false));
	return targets;
}

static RelOptInfo *
add_twin_rel(PlannerInfo *root, PlannerInfo *twin, const char *name)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	List *names = NIL;
	RelOptInfo *rel;
	ListCell *cell;

	foreach(cell, twin->parse->targetList)
		names =
			lappend(names, makeString(lfirst_node(TargetEntry, cell)->resname));
	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = twin->parse;
	entry->eref = entry->alias = makeAlias(name, names);
	root->parse->rtable = lappend(root->parse->rtable, entry);
	expand_planner_arrays(root, 1);
	root->simple_rte_array[list_length(root->parse->rtable)] = entry;
	rel = build_simple_rel(root, list_length(root->parse->rtable), NULL);
	rel->subroot = twin;

	/* This keeps core from giving the scan all of the twin's columns. */
	rel->attr_needed[-rel->min_attr] = bms_make_singleton(0);
	rel->subplan_params = root->plan_params;
	root->plan_params = NIL;
	foreach(cell, twin->parse->targetList)
	{
		if (lnext(twin->parse->targetList, cell) != NULL)
			rel->reltarget->exprs =
				lappend(rel->reltarget->exprs,
						makeVarFromTargetEntry((int) rel->relid, lfirst(cell)));
	}
	return rel;
}

/* The twin must just have been planned.  It reads columns of the "required" rels. */
Path *
aj_create_twin_path(PlannerInfo *root, PlannerInfo *twin, Path *path,
					const char *name, Relids required)
{
	SubqueryScanPath *scan = makeNode(SubqueryScanPath);

	scan->subpath = path;
	scan->path.pathtype = T_SubqueryScan;
	scan->path.parent = add_twin_rel(root, twin, name);
	scan->path.pathtarget = scan->path.parent->reltarget;
	scan->path.pathtarget->width = path->pathtarget->width;
	scan->path.parallel_safe = path->parallel_safe;
	scan->path.rows = path->rows;
	scan->path.startup_cost = path->startup_cost;
	scan->path.total_cost = path->total_cost;
	aj_copy_disabled_nodes(&scan->path, path);
	if (required != NULL)
	{
		planner_rt_fetch(scan->path.parent->relid, root)->lateral = true;
		scan->path.param_info = makeNode(ParamPathInfo);
		scan->path.param_info->ppi_req_outer = required;
		scan->path.param_info->ppi_rows = path->rows;
	}
	return &scan->path;
}
