/*-------------------------------------------------------------------------
 *
 * columns.c
 *	  Make an eddy's scan list, which has every column that it reads or returns.
 *
 * From PostgreSQL 16 a column is marked with the outer joins that may have set it
 * to null, and one column has different marks in different clauses.  The scan list
 * has each once, so all of them take the marks that the output has.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "planner/planner.h"

List *
aj_columns_of(void *exprs)
{
	return pull_var_clause(exprs, PVC_INCLUDE_PLACEHOLDERS);
}

/* Whatever their marks. */
bool
aj_same_column(const Node *a, const Node *b)
{
	if (IsA(a, Var) && IsA(b, Var))
		return ((const Var *) a)->varno == ((const Var *) b)->varno &&
			   ((const Var *) a)->varattno == ((const Var *) b)->varattno;
	return IsA(a, PlaceHolderVar) && IsA(b, PlaceHolderVar) &&
		   ((const PlaceHolderVar *) a)->phid ==
			   ((const PlaceHolderVar *) b)->phid;
}

static Node *
find_column(List *columns, const Node *column)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (aj_same_column(lfirst(cell), column))
			return lfirst(cell);
	}
	return NULL;
}

/* The inputs whose columns some expressions read. */
AjSet
aj_island_inputs_read(const AjIsland *island, void *exprs)
{
	AjSet inputs = AJ_EMPTY_SET;
	ListCell *cell;

	foreach(cell, aj_columns_of(exprs))
	{
		for (int i = 0; i < list_length(island->leaves); i++)
		{
			if (find_column(aj_island_leaf(island, i)->columns, lfirst(cell)))
				aj_set_add(&inputs, i);
		}
	}
	return inputs;
}

static bool
is_row_identity(const Node *node)
{
	return IsA(node, Var) && ((const Var *) node)->varno == ROWID_VAR;
}

/*
 * aj_scan_target
 *		The target as a scan may have it; the target itself if that is no change.
 *
 * What identifies a row of a partitioned table that is being changed is no
 * table's column, so the parent table's ctid and tableoid stand in for it.
 */
PathTarget *
aj_scan_target(PlannerInfo *root, PathTarget *target)
{
	PathTarget *result = target;
	ListCell *cell;

	foreach(cell, target->exprs)
	{
		const Var *var = lfirst(cell);
		Var *stand_in;

		if (!is_row_identity(lfirst(cell)))
			continue;
		stand_in =
			copyObject(list_nth_node(RowIdentityVarInfo,
									 root->row_identity_vars, var->varattno - 1)
						   ->rowidvar);
		stand_in->varno = root->parse->resultRelation;
		if (result == target)
			result = copy_pathtarget(target);
		lfirst(list_nth_cell(result->exprs, foreach_current_index(cell))) =
			stand_in;
	}
	return result;
}

/* Only a foreign partition's rows are identified by more than system columns. */
static bool
has_foreign_row_identity(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->root->row_identity_vars)
	{
		const Var *var = lfirst_node(RowIdentityVarInfo, cell)->rowidvar;

		if (!IsA(var, Var) || var->varattno >= 0)
			return true;
	}
	return false;
}

/*
 * Core leaves some marks out of a MERGE's target list, which it then accepts only
 * from its own outer joins.
 */
static bool
lacks_marks(const AjIsland *island)
{
	const PlannerInfo *root = island->root;
	ListCell *cell;

	if (root->parse->commandType != CMD_MERGE ||
		!aj_is_top_rel(root, island->rel))
		return false;
	foreach(cell, aj_columns_of(root->processed_tlist))
	{
		const Node *marked = find_column(island->target->exprs, lfirst(cell));

		if (marked && !equal(marked, lfirst(cell)) &&
			!(IsA(marked, Var) && ((const Var *) marked)->varattno <= 0))
			return true;
	}
	return false;
}

const char *
aj_check_columns(const AjIsland *island)
{
	List *used;
	ListCell *cell;

	if (has_foreign_row_identity(island))
		return "it changes a foreign partition";
	if (lacks_marks(island))
		return "it merges into a view";
	used = list_concat_copy(aj_scan_target(island->root, island->target)->exprs,
							aj_bare_clauses(aj_island_all_clauses(island)));
	foreach(cell, aj_columns_of(used))
	{
		if (find_column(island->columns, lfirst(cell)) == NULL)
			return "it computes a value of several tables for an outer join above";
	}

	/*
	 * EXPLAIN cannot name the fields of an anonymous record through this node,
	 * unless that is a whole row.
	 */
	foreach(cell, list_concat(pull_var_clause((Node *) island->columns,
											  PVC_RECURSE_PLACEHOLDERS),
							  island->columns))
	{
		const Var *var = lfirst(cell);

		if (exprType(lfirst(cell)) == RECORDOID &&
			!(IsA(var, Var) && var->varattno == InvalidAttrNumber))
			return "it passes up an anonymous record";
	}
	return list_length(island->columns) > MaxTupleAttributeNumber ?
			   "it uses too many columns" :
			   NULL;
}

/* Replaces each column by the form that it has in the list, if any. */
static Node *
take_marks(Node *node, List *columns)
{
	Node *marked;

	if (node == NULL)
		return NULL;
	if (!IsA(node, Var) && !IsA(node, PlaceHolderVar))
		return expression_tree_mutator(node, take_marks, columns);
	marked = find_column(columns, node);
	return copyObject(marked ? marked : node);
}

/* The scan must have its expressions. */
void
aj_make_scan_list(const AjIsland *island, CustomScan *scan)
{
	PathTarget *output = aj_scan_target(island->root, island->target);
	List *columns = (List *) take_marks((Node *) island->columns,
										aj_columns_of(output->exprs));
	ListCell *cell;

	foreach(cell,
			list_concat(list_concat_copy(columns, island->calls),
						island->parcel ? list_make1(island->parcel) : NIL))
		scan->custom_scan_tlist = lappend(
			scan->custom_scan_tlist,
			makeTargetEntry(lfirst(cell),
							(AttrNumber) (foreach_current_index(cell) + 1),
							NULL, false));
	scan->custom_exprs =
		(List *) take_marks((Node *) scan->custom_exprs, columns);
	if (!island->plan->has_aggregation)
		scan->scan.plan.qual =
			(List *) take_marks((Node *) scan->scan.plan.qual, columns);
}
