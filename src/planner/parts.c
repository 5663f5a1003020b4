/*-------------------------------------------------------------------------
 *
 * parts.c
 *	  List the tables that a partitioned or inherited input consists of.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "planner/planner.h"

static bool
has_children(PlannerInfo *root, const RelOptInfo *rel)
{
	return IS_SIMPLE_REL(rel) && rel->rtekind == RTE_RELATION &&
		   planner_rt_fetch(rel->relid, root)->inh;
}

/* Without those that the planner has pruned. */
static List *
children_of(PlannerInfo *root, const RelOptInfo *rel)
{
	List *children = NIL;
	ListCell *cell;

	foreach(cell, root->append_rel_list)
	{
		const AppendRelInfo *info = lfirst(cell);
		RelOptInfo *child = root->simple_rel_array[info->child_relid];

		if (info->parent_relid == rel->relid && child && !IS_DUMMY_REL(child))
			children = lappend(children, child);
	}
	return children;
}

/* The rels of the tables that hold a rel's rows, depth first. */
List *
aj_parts_of(PlannerInfo *root, RelOptInfo *rel)
{
	List *parts = NIL;
	ListCell *cell;

	if (!has_children(root, rel))
		return list_make1(rel);
	foreach(cell, children_of(root, rel))
		parts = list_concat(parts, aj_parts_of(root, lfirst(cell)));
	return parts;
}

bool
aj_has_parameter(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, Param) || IsA(node, SubPlan) ||
			expression_tree_walker(node, aj_has_parameter, context));
}

/* Might an Append leave partitions out by values that are not known yet? */
bool
aj_prunes_at_run_time(PlannerInfo *root, const RelOptInfo *rel)
{
	Bitmapset *keys = NULL;
	ListCell *cell;

	if (rel->part_scheme == NULL)
		return false;
	for (int i = 0; i < rel->part_scheme->partnatts; i++)
		pull_varattnos((Node *) rel->partexprs[i], rel->relid, &keys);
	foreach(cell, aj_bare_clauses(rel->baserestrictinfo))
	{
		Bitmapset *columns = NULL;

		pull_varattnos(lfirst(cell), rel->relid, &columns);
		if (bms_overlap(columns, keys) &&
			(aj_has_parameter(lfirst(cell), NULL) ||
			 contain_mutable_functions(lfirst(cell))))
			return true;
	}
	foreach(cell, children_of(root, rel))
	{
		if (aj_prunes_at_run_time(root, lfirst(cell)))
			return true;
	}
	return false;
}

/* The key that a rel is partitioned by, or AJ_NONE.  "exprs" has one for each key. */
static int
partitioning_key(const RelOptInfo *rel, AjSet keys, List *exprs)
{
	int position = 0;

	if (rel->part_scheme == NULL || rel->part_scheme->partnatts != 1)
		return AJ_NONE;
	aj_set_foreach(key, keys)
	{
		Node *expr = aj_without_relabel(list_nth(exprs, position++));
		Node *own = aj_without_relabel(linitial(rel->partexprs[0]));

		if (aj_same_column(expr, own) || equal(expr, own))
			return key;
	}
	return AJ_NONE;
}

static void
add_part(PlannerInfo *root, AjPlanInput *input, const RelOptInfo *top,
		 const RelOptInfo *rel, List *columns)
{
	AjPlanPart *part = &input->parts[input->nparts++];
	ListCell *cell;

	*part = (AjPlanPart){
		.table = planner_rt_fetch(rel->relid, root)->relid,
		.range_offset = (int) rel->relid - (int) top->relid,
		.attributes = palloc(sizeof(AttrNumber) * list_length(columns)),
	};
	foreach(cell, columns)
		part->attributes[part->nattributes++] =
			lfirst_node(Var, cell)->varattno;
}

/* "exprs" has the rel's forms of the input's keys, and then a list of its columns. */
static void
add_parts(PlannerInfo *root, AjPlanInput *input, const RelOptInfo *top,
		  const RelOptInfo *rel, List *exprs)
{
	AjPlanLevel level = {planner_rt_fetch(rel->relid, root)->relid,
						 partitioning_key(rel, input->keys, exprs)};
	List *children;
	ListCell *cell;

	if (!has_children(root, rel))
	{
		add_part(root, input, top, rel, llast(exprs));
		return;
	}
	children = children_of(root, rel);
	level.partitions = palloc(sizeof(AjPlanPartition) * list_length(children));
	foreach(cell, children)
	{
		const RelOptInfo *child = lfirst(cell);
		const int first = input->nparts;

		add_parts(root, input, top, child,
				  (List *) adjust_appendrel_attrs(
					  root, (Node *) exprs, 1,
					  &root->append_rel_array[child->relid]));
		level.partitions[level.npartitions++] =
			(AjPlanPartition){planner_rt_fetch(child->relid, root)->relid,
							  first, input->nparts - first};
	}

	/* With a single partition there is nothing to choose from. */
	if (level.key != AJ_NONE && level.npartitions > 1)
	{
		input->levels[input->nlevels++] = level;
		aj_set_add(&input->pruning_keys, level.key);
	}
}

/* The input must have its keys, its columns and its child, if any. */
void
aj_plan_parts(AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	AjPlanInput *input = &island->plan->inputs[number];
	List *exprs = NIL;
	int nparts;

	if (!has_children(island->root, leaf->rel) || IS_DUMMY_REL(leaf->rel))
		return;
	aj_set_foreach(key, input->keys)
		exprs = lappend(exprs, aj_plan_member(island->plan, key, number)->expr);
	nparts = list_length(aj_parts_of(island->root, leaf->rel));
	input->parts = palloc(sizeof(AjPlanPart) * nparts);
	input->levels =
		palloc(sizeof(AjPlanLevel) * island->root->simple_rel_array_size);
	add_parts(island->root, input, leaf->rel, leaf->rel,
			  lappend(exprs, input->child == AJ_NONE ? leaf->columns : NIL));
}
