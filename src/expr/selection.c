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

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "expr/kernel.h"
#include "expr/selection.h"

struct AjSelection
{
	AjExpr *expr;
	AjKernel *kernel;
	bool is_quick; /* it mostly does without the server's evaluator */
};

static AjKernel *(*const kinds[])(AjEvaluator *, Expr *) = {
	aj_comparison_kernel, aj_nullness_kernel, aj_junction_kernel,
	aj_membership_kernel, aj_pattern_kernel,  aj_arithmetic_kernel};

AjSelection *
aj_selection_create(AjEvaluator *evaluator, Expr *clause)
{
	AjSelection *selection = palloc(sizeof(AjSelection));

	*selection = (AjSelection){aj_expr_compile(evaluator, clause), NULL};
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
					  exact->is_quick};
	return trial;
}

/* After a trial, nearly all rows have their marks already. */
static AjSelection *
create_guarded(AjEvaluator *evaluator, Expr *clause, AjColumnRef mark,
			   bool was_tried)
{
	AjExpr *expr = aj_expr_compile(evaluator, clause);
	AjSelection *selection = palloc(sizeof(AjSelection));

	*selection = (AjSelection){expr, aj_mark_kernel(expr, mark), was_tried};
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
			return check_functions_in_node(node, function_can_fail, NULL) ||
				   expression_tree_walker(node, node_can_fail, NULL);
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
	return node_can_fail((Node *) clause, NULL);
}
