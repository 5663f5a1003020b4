/*-------------------------------------------------------------------------
 *
 * nullness.c
 *	  A kernel for IS NULL and IS NOT NULL on a column.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "expr/kernel.h"

typedef struct AjNullTest
{
	AjKernel kernel;
	AjColumnRef column;
	bool wants_null;
} AjNullTest;

static int
select_by_nullness(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	const AjNullTest *test = (const AjNullTest *) kernel;

	return aj_select_by_nullness(aj_batch_column(batch, test->column),
								 batch->ids[test->column.input], batch->size,
								 test->wants_null, kept);
}

AjKernel *
aj_nullness_kernel(AjEvaluator *evaluator, Expr *clause)
{
	const NullTest *source = (const NullTest *) clause;
	AjNullTest test = {{select_by_nullness}};

	if (!IsA(source, NullTest) || source->argisrow ||
		!aj_evaluator_find_column(evaluator, source->arg, &test.column))
		return NULL;
	test.wants_null = source->nulltesttype == IS_NULL;
	return aj_kernel_copy(&test.kernel, sizeof(test));
}
