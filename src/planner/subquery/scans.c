/*-------------------------------------------------------------------------
 *
 * scans.c
 *	  Put a keyed node above a scan whose filter compares its rows with outer values.
 *
 * The scan keeps all of its filters, and returns plain columns.  The node computes the scan's
 * former output from those, and has copies of the filters for the rows that it finds otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"

#include "planner/subquery/subquery.h"
#include "settings.h"

/*
 * The node takes as long to start as testing a few hundred rows does.  So all calls must be
 * expected to test this many, and a smaller table than the second is as quickly scanned as probed.
 */
#define AJ_LEAST_WORK 2000
#define AJ_LEAST_TUPLES 16

/* What is known of a scan.  It lasts until its node is made. */
typedef struct AjCorrelatedScan
{
	const AjCalls *calls;
	Scan *scan;

	/* These parameters change only the verdicts of its filters, and not its rows. */
	Bitmapset *varying;

	/* Its rows change from call to call, so they cannot be hashed. */
	bool has_new_rows;

	/* Its filters, divided before the first that reads a varying parameter. */
	List *filters;
	List *tests;

	/* These AjCallKeys come from the tests. */
	List *keys;
} AjCorrelatedScan;

/* Returns the parameters that decide which rows the scan tests. */
static Bitmapset *
source_parameters(const PlannedStmt *statement, const Plan *plan)
{
	bool is_all;
	Bitmapset *found =
		aj_parameters_in(statement, llast(aj_plan_exprs(plan, &is_all)));

	if (IsA(plan, SubqueryScan))
		return ((const SubqueryScan *) plan)->subplan->extParam;
	if (IsA(plan, CteScan))
		return aj_plan_of(statement, ((const CteScan *) plan)->ctePlanId)
			->extParam;
	return found;
}

static bool
reads_varying(const AjCorrelatedScan *scan, void *expr)
{
	return bms_overlap(aj_parameters_in(scan->calls->statement, expr),
					   scan->varying);
}

/*
 * Stock's plan evaluates both sides of the first test for every row that passes the filters.
 * A later one may be guarded by the tests before it.
 */
static AjCallKey *
find_key(const AjCorrelatedScan *scan, const OpExpr *test)
{
	const Bitmapset *passed = scan->calls->passed;
	AjCallKey *key;

	if (!IsA(test, OpExpr) || list_length(test->args) != 2 ||
		contain_subplans((Node *) test))
		return NULL;
	key = aj_make_call_key(test->opno, test->inputcollid, test->args,
						   contain_var_clause(linitial(test->args)));
	if (key == NULL || !contain_var_clause((Node *) key->own) ||
		contain_var_clause((Node *) key->wanted) ||
		reads_varying(scan, key->own) || !reads_varying(scan, key->wanted))
		return NULL;
	return test == linitial(scan->tests) ||
				   (aj_risk_in_call(passed, key->own) == AJ_RISK_NONE &&
					aj_risk_in_call(passed, key->wanted) != AJ_RISK_UNKNOWN) ?
			   key :
			   NULL;
}

static void
divide_filters(AjCorrelatedScan *scan)
{
	ListCell *cell;

	foreach(cell, scan->scan->plan.qual)
	{
		AjCallKey *key;

		if (scan->tests == NIL && !reads_varying(scan, lfirst(cell)))
		{
			scan->filters = lappend(scan->filters, lfirst(cell));
			continue;
		}
		scan->tests = lappend(scan->tests, lfirst(cell));
		key = find_key(scan, lfirst(cell));
		if (key != NULL && list_length(scan->keys) < AJ_MOST_KEYED_KEYS)
			scan->keys = lappend(scan->keys, key);
	}
}

/* Of two copies of a hashed subplan, only one would learn that its parameters have changed. */
static bool
can_copy_filters(const AjCorrelatedScan *scan)
{
	ListCell *cell;

	foreach(cell, aj_subplans_in(scan->scan->plan.qual))
	{
		const SubPlan *subplan = lfirst(cell);

		if (subplan->useHashTable &&
			!bms_is_empty(
				aj_plan_of(scan->calls->statement, subplan->plan_id)->extParam))
			return false;
	}
	return true;
}

/* The scan's output is computed for the same rows as before, so it may have effects. */
static bool
has_effects(const AjCorrelatedScan *scan)
{
	const Plan *plan = &scan->scan->plan;
	bool is_all;

	return aj_exprs_have_effects(
			   scan->calls, list_delete_first(aj_plan_exprs(plan, &is_all))) ||
		   (IsA(plan, SubqueryScan) &&
			aj_plan_has_effects(scan->calls,
								((const SubqueryScan *) plan)->subplan));
}

/* Returns the rows of a table, by its present size, or 0 for another source. */
static double
count_tuples(const RangeTblEntry *entry)
{
	Relation table;
	BlockNumber pages;
	double tuples;
	double all_visible;

	if (entry->rtekind != RTE_RELATION)
		return 0;
	table = table_open(entry->relid, NoLock);
	estimate_rel_size(table, NULL, &pages, &tuples, &all_visible);
	table_close(table, NoLock);
	return Max(tuples, 1);
}

static const char *
find_obstacle(const AjCorrelatedScan *scan, double tuples)
{
	if (scan->keys == NIL && !aj_has_or_with_subquery(&scan->scan->plan))
		return "no hashable equality compares it with an outer value";
	if (aj_enabled != AJ_ENABLED_FORCE && tuples > 0 &&
		(tuples < AJ_LEAST_TUPLES ||
		 tuples * scan->calls->count < AJ_LEAST_WORK))
		return "its table is small";
	if (has_effects(scan))
		return "it has side effects";
	if (!can_copy_filters(scan))
		return "its filter hashes a subquery of outer values";
	return NULL;
}

/* Makes an expression read the scan's columns from its output, and adds those that it lacks. */
static Node *
in_node_terms(Node *node, List **columns)
{
	Var *var;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (!IsA(node, Var))
		return expression_tree_mutator(node, in_node_terms, columns);
	*columns = list_append_unique(*columns, node);
	var = copyObject((Var *) node);
	var->varno = OUTER_VAR;
	foreach(cell, *columns)
	{
		if (equal(lfirst(cell), node))
			var->varattno = (AttrNumber) (foreach_current_index(cell) + 1);
	}
	return (Node *) var;
}

/* Core gives a scan all of its table's columns where that spares it a projection. */
static List *
without_unused(List *targets, const Bitmapset *used)
{
	ListCell *cell;

	targets = copyObject(targets);
	foreach(cell, targets)
	{
		TargetEntry *target = lfirst(cell);
		const Var *var = (Var *) target->expr;

		if (IsA(var, Var) && !bms_is_member(target->resno, used))
			target->expr = (Expr *) makeNullConst(var->vartype, var->vartypmod,
												  var->varcollid);
	}
	return targets;
}

static Plan *
make_node(const AjCorrelatedScan *scan, const Bitmapset *used, double tuples)
{
	Plan *source = &scan->scan->plan;
	List *keys = scan->has_new_rows ? NIL : scan->keys;
	AjSearch search = {NIL, scan->filters};
	List *targets = (List *) in_node_terms(
		(Node *) (used ? without_unused(source->targetlist, used) :
						 source->targetlist),
		&search.columns);
	Node *tests = in_node_terms((Node *) scan->tests, &search.columns);
	Plan *index = aj_plan_search(scan->calls, scan->scan, scan->keys, &search);
	CustomScan *node;
	ListCell *cell;

	if (index == NULL && keys == NIL)
		return source;
	foreach(cell, keys)
	{
		AjCallKey *key = lfirst(cell);

		key->own = (Expr *) in_node_terms((Node *) key->own, &search.columns);
	}
	node = aj_make_keyed_node(source, &aj_keyed_scan_methods, keys,
							  scan->varying, scan->calls->sharers, tuples);
	node->custom_private = lappend(node->custom_private, search.order);
	node->custom_exprs =
		list_concat(node->custom_exprs,
					list_make3(tests,
							   index ? in_node_terms((Node *) search.filters,
													 &search.columns) :
									   NULL,
							   keys != NIL ? copyObject(scan->filters) : NIL));
	node->scan.plan.targetlist = targets;
	node->scan.plan.initPlan = source->initPlan;
	innerPlan(node) = index;
	source->initPlan = NIL;
	source->targetlist = aj_targets_of(search.columns);
	return &node->scan.plan;
}

/*
 * aj_key_scan
 *		Returns a keyed node above the plan if that is a scan which one can serve, or else the plan.
 *
 * Its parent reads only the "used" columns, unless that is NULL.
 */
Plan *
aj_key_scan(const AjCalls *calls, Plan *plan, const Bitmapset *used)
{
	AjCorrelatedScan scan = {calls, (Scan *) plan};
	const RangeTblEntry *entry;
	const Bitmapset *sources;
	const char *obstacle;
	double tuples;

	if (plan->qual == NIL || plan->parallel_aware ||
		!(IsA(plan, SeqScan) || IsA(plan, IndexScan) ||
		  IsA(plan, IndexOnlyScan) || IsA(plan, BitmapHeapScan) ||
		  IsA(plan, SubqueryScan) || IsA(plan, CteScan) ||
		  IsA(plan, FunctionScan) || IsA(plan, ValuesScan) ||
		  IsA(plan, NamedTuplestoreScan)))
		return plan;
	sources = source_parameters(calls->statement, plan);
	scan.has_new_rows = bms_overlap(sources, calls->innermost);
	scan.varying = bms_difference(calls->changing, sources);
	divide_filters(&scan);
	if (scan.keys == NIL && (scan.tests == NIL || scan.has_new_rows) &&
		!aj_has_or_with_subquery(plan))
		return plan;
	entry = rt_fetch(scan.scan->scanrelid, calls->statement->rtable);
	tuples = count_tuples(entry);
	obstacle = find_obstacle(&scan, tuples);
	if (obstacle == NULL)
		return make_node(&scan, used, tuples);
	aj_report_subquery(
		psprintf("scan of %s", quote_identifier(entry->eref->aliasname)),
		obstacle);
	return plan;
}
