/*-------------------------------------------------------------------------
 *
 * selection.c
 *	  A filter on one input, or a condition on several.
 *
 * A clause goes through the server's evaluator, unless one of the kernels knows it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/kernel.h"
#include "expr/selection.h"

/*
 * Nearly all functions in C declare the cost of one operator, whatever they do.  So a
 * value that is passed by reference adds some, and a function that is not built in many.
 */
#define AJ_REFERENCE_OPERATORS 2
#define AJ_ADDED_FUNCTION_OPERATORS 50

struct AjSelection
{
	AjExpr *expr;
	AjKernel *kernel;
	bool is_quick; /* it mostly does without the server's evaluator */
	Expr *clause;  /* NULL if it mostly just reads a mark */
};

static AjKernel *(*const kinds[])(AjEvaluator *, Expr *) = {
	aj_comparison_kernel, aj_nullness_kernel, aj_junction_kernel,
	aj_membership_kernel, aj_pattern_kernel,  aj_arithmetic_kernel};

AjSelection *
aj_selection_create(AjEvaluator *evaluator, Expr *clause)
{
	AjSelection *selection = palloc(sizeof(AjSelection));

	*selection =
		(AjSelection){aj_expr_compile(evaluator, clause), .clause = clause};
	for (int i = 0; i < lengthof(kinds) && selection->kernel == NULL; i++)
		selection->kernel = kinds[i](evaluator, clause);
	selection->is_quick = selection->kernel != NULL;
	return selection;
}

static AjColumnRef
mark_of(const AjPlan *plan, int input, int mark)
{
	return (AjColumnRef){input, aj_mark_column(&plan->inputs[input], mark)};
}

static AjSelection *
create_trial(AjEvaluator *evaluator, Expr *clause, AjColumnRef mark)
{
	AjSelection *exact = aj_selection_create(evaluator, clause);
	AjSelection *trial = palloc(sizeof(AjSelection));

	*trial =
		(AjSelection){exact->expr, aj_trial_kernel(exact->expr, exact, mark),
					  exact->is_quick, clause};
	return trial;
}

/* After a trial, nearly all rows have their marks already. */
static AjSelection *
create_guarded(AjEvaluator *evaluator, Expr *clause, AjColumnRef mark,
			   bool was_tried)
{
	AjExpr *expr = aj_expr_compile(evaluator, clause);
	AjSelection *selection = palloc(sizeof(AjSelection));

	*selection = (AjSelection){expr, aj_mark_kernel(expr, mark), was_tried,
							   was_tried ? NULL : clause};
	return selection;
}

AjSelection *
aj_selection_for_filter(AjEvaluator *evaluator, const AjPlan *plan, int input,
						int number)
{
	Expr *clause = list_nth(plan->inputs[input].filters, number);
	const int mark = list_nth_int(plan->inputs[input].filter_marks, number);

	return mark == AJ_NONE ?
			   aj_selection_create(evaluator, clause) :
			   create_trial(evaluator, clause, mark_of(plan, input, mark));
}

AjSelection *
aj_selection_for_match(AjEvaluator *evaluator, const AjPlan *plan, int input,
					   int number)
{
	Expr *clause = list_nth(plan->inputs[input].match_conditions, number);
	const int mark = list_nth_int(plan->inputs[input].match_marks, number);

	return mark == AJ_NONE ? aj_selection_create(evaluator, clause) :
							 create_guarded(evaluator, clause,
											mark_of(plan, input, mark), false);
}

AjSelection *
aj_selection_for_condition(AjEvaluator *evaluator, const AjPlan *plan,
						   int number)
{
	const AjPlanCondition *condition = &plan->conditions[number];

	if (condition->kind == AJ_CONDITION_TRIAL)
		return create_trial(evaluator, condition->expr, (AjColumnRef){AJ_NONE});
	if (condition->mark == AJ_NONE)
		return aj_selection_create(evaluator, condition->expr);
	return create_guarded(evaluator, condition->expr,
						  mark_of(plan, condition->input, condition->mark),
						  condition->kind == AJ_CONDITION_RETEST);
}

bool
aj_selection_has_kernel(const AjSelection *selection)
{
	return selection->is_quick;
}

static bool
is_added(Oid function, void *context)
{
	return function >= FirstNormalObjectId;
}

static bool
add_undeclared_work(Node *node, double *operators)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) && !get_typbyval(((Var *) node)->vartype))
		*operators += AJ_REFERENCE_OPERATORS;
	if (check_functions_in_node(node, is_added, NULL))
		*operators += AJ_ADDED_FUNCTION_OPERATORS;
	return expression_tree_walker(node, add_undeclared_work, operators);
}

/* Returns how many comparisons of integers a clause is worth, which is at least one. */
double
aj_clause_operators(Expr *clause)
{
	QualCost declared;
	double operators = 0;

	cost_qual_eval_node(&declared, (Node *) clause, NULL);
	add_undeclared_work((Node *) clause, &operators);
	if (cpu_operator_cost > 0)
		operators += declared.per_tuple / cpu_operator_cost;
	return Max(operators, 1);
}

double
aj_selection_operators(const AjSelection *selection)
{
	return aj_clause_operators(selection->clause);
}

/* Lists the positions of the tuples that pass.  The batch must not be empty. */
int
aj_selection_apply(AjSelection *selection, const AjBatch *batch, uint32 *kept)
{
	const int nkept =
		selection->kernel ?
			selection->kernel->select(selection->kernel, batch, kept) :
			AJ_GIVEN_UP;

	return nkept != AJ_GIVEN_UP ? nkept :
								  aj_expr_select(selection->expr, batch, kept);
}

static bool
function_can_fail(Oid function, void *context)
{
	return !get_func_leakproof(function);
}

/* These are not marked leakproof, but fail only for want of memory. */
static bool
may_raise(Oid function, void *context)
{
	switch (function)
	{
		case F_NUMERIC_EQ:
		case F_NUMERIC_GE:
		case F_NUMERIC_GT:
		case F_NUMERIC_LE:
		case F_NUMERIC_LT:
		case F_NUMERIC_NE:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
			return false;
		default:
			return function_can_fail(function, context);
	}
}

/* The context points at the test for a function. */
static bool
node_can_fail(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Param:
			/* It may stand for a subquery that has not been run yet. */
			return ((Param *) node)->paramkind != PARAM_EXTERN;
		case T_Var:
		case T_Const:
		case T_List:
		case T_RelabelType:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_CoalesceExpr:
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_ScalarArrayOpExpr:
			return check_functions_in_node(
					   node, *(check_function_callback *) context, NULL) ||
				   expression_tree_walker(node, node_can_fail, context);
		default:
			return true;
	}
}

/*
 * Might the clause raise an error or reveal a value?  Leakproof code does
 * neither.
 */
bool
aj_clause_can_fail(Expr *clause)
{
	return node_can_fail((Node *) clause,
						 &(check_function_callback){function_can_fail});
}

/* Might it raise an error?  This is for rows that the user may see. */
bool
aj_clause_may_raise(Expr *clause)
{
	return node_can_fail((Node *) clause,
						 &(check_function_callback){may_raise});
}
