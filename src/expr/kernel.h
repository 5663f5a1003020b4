/*-------------------------------------------------------------------------
 *
 * kernel.h
 *	  Loops that stand in for the server's evaluation of a clause.
 *
 * To add a kind, write a function that recognises its clauses, and list it in selection.c.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_KERNEL_H
#define AJ_EXPR_KERNEL_H

#include "expr/expr.h"

/* The server is to evaluate the batch, which has some value that is out of the ordinary. */
#define AJ_GIVEN_UP (-1)

/* The first field of each kind of kernel. */
typedef struct AjKernel
{
	/* Lists the positions of the tuples that pass, and returns their number. */
	int (*select)(struct AjKernel *kernel, const AjBatch *batch, uint32 *kept);
} AjKernel;

/* Each returns NULL for a clause that is not of its kind. */
extern AjKernel *aj_comparison_kernel(AjEvaluator *evaluator, Expr *clause);
extern AjKernel *aj_arithmetic_kernel(AjEvaluator *evaluator, Expr *clause);
extern AjKernel *aj_membership_kernel(AjEvaluator *evaluator, Expr *clause);
extern AjKernel *aj_pattern_kernel(AjEvaluator *evaluator, Expr *clause);
extern AjKernel *aj_nullness_kernel(AjEvaluator *evaluator, Expr *clause);
extern AjKernel *aj_junction_kernel(AjEvaluator *evaluator, Expr *clause);

/* These serve any clause that may fail; see deferral.c. */
struct AjSelection;
extern AjKernel *aj_trial_kernel(AjExpr *clause, struct AjSelection *selection,
								 AjColumnRef mark);
extern AjKernel *aj_mark_kernel(AjExpr *clause, AjColumnRef mark);

/* A kernel is put together on the stack, while its clause may yet be declined. */
static inline AjKernel *
aj_kernel_copy(const AjKernel *kernel, Size size)
{
	return memcpy(palloc(size), kernel, size);
}

/* AJ_LESS, AJ_EQUAL or AJ_GREATER, without a branch. */
static inline int
aj_outcome_of(bool less, bool greater)
{
	return 1 << (1 + greater - less);
}

#endif
