/*-------------------------------------------------------------------------
 *
 * plans.c
 *	  Walk, search and extend finished plans, which core has no functions for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "node/node.h"
#include "planner/subquery/subquery.h"
#include "source/param_scan.h"

/* Returns the addresses of a node's children, without its subplans. */
List *
aj_plan_children(Plan *plan)
{
	List *children = NIL;
	List *more = NIL;
	ListCell *cell;

	check_stack_depth();
	if (plan->lefttree != NULL)
		children = lappend(children, &plan->lefttree);
	if (plan->righttree != NULL)
		children = lappend(children, &plan->righttree);
	if (IsA(plan, SubqueryScan))
		children = lappend(children, &((SubqueryScan *) plan)->subplan);
	else if (IsA(plan, Append))
		more = ((Append *) plan)->appendplans;
	else if (IsA(plan, MergeAppend))
		more = ((MergeAppend *) plan)->mergeplans;
	else if (IsA(plan, BitmapAnd))
		more = ((BitmapAnd *) plan)->bitmapplans;
	else if (IsA(plan, BitmapOr))
		more = ((BitmapOr *) plan)->bitmapplans;
	else if (IsA(plan, CustomScan))
		more = ((CustomScan *) plan)->custom_plans;
	foreach(cell, more)
		children = lappend(children, &lfirst(cell));
	return children;
}

static List *
join_exprs(const Join *join)
{
	List *exprs = list_make1(join->joinqual);
	ListCell *cell;

	if (IsA(join, MergeJoin))
		return lappend(exprs, ((const MergeJoin *) join)->mergeclauses);
	if (IsA(join, HashJoin))
		return lappend(lappend(exprs, ((const HashJoin *) join)->hashclauses),
					   ((const HashJoin *) join)->hashkeys);
	foreach(cell, ((const NestLoop *) join)->nestParams)
		exprs = lappend(exprs, lfirst_node(NestLoopParam, cell)->paramval);
	return exprs;
}

static bool
is_ours(const CustomScan *scan)
{
	return scan->methods == &aj_scan_methods ||
		   scan->methods == &aj_combiner_methods ||
		   scan->methods == &aj_incumbent_methods ||
		   scan->methods == &aj_feeder_methods ||
		   scan->methods == &aj_keyed_scan_methods ||
		   scan->methods == &aj_membership_methods;
}

/* Returns a node's expressions other than its output and qual. */
static List *
special_exprs(const Plan *plan, bool *is_all)
{
	switch (nodeTag(plan))
	{
		case T_Agg:
		case T_Append:
		case T_BitmapAnd:
		case T_BitmapIndexScan:
		case T_BitmapOr:
		case T_CteScan:
		case T_Gather:
		case T_GatherMerge:
		case T_Group:
		case T_IncrementalSort:
		case T_Material:
		case T_Memoize:
		case T_MergeAppend:
		case T_NamedTuplestoreScan:
		case T_ProjectSet:
		case T_RecursiveUnion:
		case T_SeqScan:
		case T_SetOp:
		case T_Sort:
		case T_SubqueryScan:
		case T_Unique:
		case T_WorkTableScan:
			return NIL;
		case T_HashJoin:
		case T_MergeJoin:
		case T_NestLoop:
			return join_exprs((const Join *) plan);
		case T_BitmapHeapScan:
			return ((const BitmapHeapScan *) plan)->bitmapqualorig;
		case T_CustomScan:
			*is_all = is_ours((const CustomScan *) plan);
			return *is_all ? ((const CustomScan *) plan)->custom_exprs : NIL;
		case T_FunctionScan:
			return ((const FunctionScan *) plan)->functions;
		case T_Hash:
			return ((const Hash *) plan)->hashkeys;
		case T_IndexOnlyScan:
			return list_make2(((const IndexOnlyScan *) plan)->indexqual,
							  ((const IndexOnlyScan *) plan)->indexorderby);
		case T_IndexScan:
			return list_make2(((const IndexScan *) plan)->indexqual,
							  ((const IndexScan *) plan)->indexorderby);
		case T_Limit:
			return list_make2(((const Limit *) plan)->limitCount,
							  ((const Limit *) plan)->limitOffset);
		case T_Result:
			return list_make1(((const Result *) plan)->resconstantqual);
		case T_ValuesScan:
			return ((const ValuesScan *) plan)->values_lists;
		case T_WindowAgg:
			return list_make2(((const WindowAgg *) plan)->startOffset,
							  ((const WindowAgg *) plan)->endOffset);
		default:
			*is_all = false;
			return NIL;
	}
}

/*
 * Returns a node's expressions, in lists that may have NULLs.  "is_all" tells whether the node
 * is of a kind that does nothing but read rows and evaluate those.
 */
List *
aj_plan_exprs(const Plan *plan, bool *is_all)
{
	*is_all = true;
	return list_make3(plan->targetlist, plan->qual,
					  special_exprs(plan, is_all));
}

static bool
list_subplans(Node *node, List **subplans)
{
	if (node == NULL)
		return false;
	expression_tree_walker(node, list_subplans, subplans);
	if (IsA(node, SubPlan))
		*subplans = lappend(*subplans, node);
	return false;
}

/* Returns the SubPlans among some expressions, those in another's arguments first. */
List *
aj_subplans_in(void *exprs)
{
	List *subplans = NIL;

	list_subplans(exprs, &subplans);
	return subplans;
}

static bool
find_parameters(Node *node, Bitmapset **found)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*found = bms_add_member(*found, ((Param *) node)->paramid);
	return expression_tree_walker(node, find_parameters, found);
}

/* Returns the executor's parameters that some expressions read, also through subplans. */
Bitmapset *
aj_parameters_in(const PlannedStmt *statement, void *exprs)
{
	Bitmapset *found = NULL;
	ListCell *cell;

	find_parameters(exprs, &found);
	foreach(cell, aj_subplans_in(exprs))
		found = bms_add_members(
			found, aj_plan_of(statement, lfirst_node(SubPlan, cell)->plan_id)
					   ->extParam);
	return found;
}

static bool
is_volatile(Oid function)
{
	return OidIsValid(function) &&
		   func_volatile(function) == PROVOLATILE_VOLATILE;
}

/* An aggregate counts as immutable, whatever its own functions are. */
static bool
has_volatile_aggregate(Node *node, void *context)
{
	const Oid function = node == NULL	   ? InvalidOid :
						 IsA(node, Aggref) ? ((Aggref *) node)->aggfnoid :
						 IsA(node, WindowFunc) ?
											 ((WindowFunc *) node)->winfnoid :
											 InvalidOid;

	if (function >= FirstGenbkiObjectId &&
		(is_volatile(GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtransfn,
									 ObjectIdGetDatum(function))) ||
		 is_volatile(GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggfinalfn,
									 ObjectIdGetDatum(function)))))
		return true;
	return expression_tree_walker(node, has_volatile_aggregate, context);
}

/* Does it matter how often, or when, the expressions are evaluated? */
bool
aj_exprs_have_effects(const AjCalls *calls, void *exprs)
{
	ListCell *cell;

	foreach(cell, aj_subplans_in(exprs))
	{
		if (aj_plan_has_effects(
				calls, aj_plan_of(calls->statement,
								  lfirst_node(SubPlan, cell)->plan_id)))
			return true;
	}
	return has_volatile_aggregate(exprs, NULL) ||
		   (calls->may_change_settings ? contain_mutable_functions(exprs) :
										 contain_volatile_functions(exprs));
}

/* Does it matter how often the plan runs?  It may for a sample, or on another server. */
bool
aj_plan_has_effects(const AjCalls *calls, Plan *plan)
{
	bool is_all;
	List *exprs;
	ListCell *cell;

	/* Core has dropped a subplan that is not used. */
	if (plan == NULL)
		return false;
	exprs = lappend(aj_plan_exprs(plan, &is_all), plan->initPlan);
	if (!is_all || aj_exprs_have_effects(calls, exprs))
		return true;
	foreach(cell, aj_plan_children(plan))
	{
		if (aj_plan_has_effects(calls, *(Plan **) lfirst(cell)))
			return true;
	}
	return false;
}

/* Returns all nodes of the statement's plan and subplans. */
static List *
all_nodes(const PlannedStmt *statement)
{
	List *nodes = lappend(list_copy(statement->subplans), statement->planTree);
	ListCell *cell;
	ListCell *child;

	foreach(cell, nodes)
	{
		if (lfirst(cell) == NULL)
			nodes = foreach_delete_current(nodes, cell);
		else
		{
			foreach(child, aj_plan_children(lfirst(cell)))
				nodes = lappend(nodes, *(Plan **) lfirst(child));
		}
	}
	return nodes;
}

static bool
is_setter(Oid function, void *context)
{
	return function == F_SET_CONFIG ||
		   (function >= FirstGenbkiObjectId && is_volatile(function));
}

static bool
calls_setter(Node *node, void *context)
{
	return node != NULL &&
		   (check_functions_in_node(node, is_setter, NULL) ||
			expression_tree_walker(node, calls_setter, context));
}

static bool
fires_between_rows(const RangeTblEntry *target)
{
	Relation table = table_open(target->relid, NoLock);
	const TriggerDesc *triggers = table->trigdesc;
	const bool fires = triggers != NULL && (triggers->trig_insert_before_row ||
											triggers->trig_update_before_row ||
											triggers->trig_delete_before_row ||
											triggers->trig_insert_instead_row ||
											triggers->trig_update_instead_row ||
											triggers->trig_delete_instead_row);

	table_close(table, NoLock);
	return fires;
}

/* May the statement change a setting while it runs, and with that what a stable function returns? */
bool
aj_may_change_settings(const PlannedStmt *statement)
{
	ListCell *cell;
	bool is_all;

	foreach(cell, statement->resultRelations)
	{
		if (fires_between_rows(rt_fetch(lfirst_int(cell), statement->rtable)))
			return true;
	}
	foreach(cell, all_nodes(statement))
	{
		if (calls_setter((Node *) aj_plan_exprs(lfirst(cell), &is_all), NULL))
			return true;
	}
	return false;
}

/* Gives numbers to the new nodes, which have AJ_NONE.  Workers report on nodes by those. */
void
aj_number_new_nodes(PlannedStmt *statement)
{
	List *nodes = all_nodes(statement);
	int last = 0;
	ListCell *cell;

	foreach(cell, nodes)
		last = Max(last, ((Plan *) lfirst(cell))->plan_node_id);
	foreach(cell, nodes)
	{
		if (((Plan *) lfirst(cell))->plan_node_id == AJ_NONE)
			((Plan *) lfirst(cell))->plan_node_id = ++last;
	}
}

/* Makes a new node pass on its child's rows, with that child's estimates and parameters. */
void
aj_put_above(Plan *plan, Plan *child)
{
	const NodeTag type = plan->type;
	ListCell *cell;

	*plan = *child;
	plan->type = type;
	plan->plan_node_id = AJ_NONE;
	plan->parallel_aware = plan->async_capable = false;
	plan->targetlist = plan->qual = plan->initPlan = NIL;
	plan->lefttree = child;
	plan->righttree = NULL;
	plan->extParam = bms_copy(child->extParam);
	plan->allParam = bms_copy(child->allParam);
	foreach(cell, child->targetlist)
	{
		TargetEntry *target = flatCopyTargetEntry(lfirst(cell));
		Var *var = makeVarFromTargetEntry(OUTER_VAR, target);

		var->varnosyn = 0;
		var->varattnosyn = 0;
		target->expr = (Expr *) var;
		plan->targetlist = lappend(plan->targetlist, target);
	}
}

/* Returns a target list for some expressions. */
List *
aj_targets_of(List *exprs)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		targets = lappend(
			targets,
			makeTargetEntry(copyObject(lfirst(cell)),
							(AttrNumber) (foreach_current_index(cell) + 1),
							NULL, false));
	return targets;
}

Bitmapset *
aj_set_of_parameters(List *numbers)
{
	Bitmapset *set = NULL;
	ListCell *cell;

	foreach(cell, numbers)
		set = bms_add_member(set, lfirst_int(cell));
	return set;
}

/* Returns an executor's parameter of this number, to hold such a value. */
Param *
aj_parameter_for(const Node *value, int number)
{
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXEC;
	param->paramid = number;
	param->paramtype = exprType(value);
	param->paramtypmod = exprTypmod(value);
	param->paramcollid = exprCollation(value);
	param->location = -1;
	return param;
}
