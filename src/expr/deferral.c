/*-------------------------------------------------------------------------
 *
 * deferral.c
 *	  Evaluate expressions on rows that stock may never reach, without raising their errors.
 *
 * A *trial* applies a clause early, and passes the tuples for which it fails.  The error is
 * not kept.  If such a tuple gets as far as stock's plan would take it, the clause is tested
 * again, and fails again.  A filter notes its verdicts in the rows' marks, so that it is
 * evaluated to the end only once for each row, however many tuples that is part of.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "expr/deferral.h"
#include "expr/kernel.h"
#include "expr/selection.h"

/*
 * An error costs as much as joining some tens of tuples.  So a trial passes the rest of a
 * batch unseen once it has failed for a few tuples, and for one in this many.
 */
#define AJ_FEW_FAILURES 4
#define AJ_TUPLES_PER_FAILURE 8

typedef struct AjDeferral
{
	AjKernel kernel;
	AjSelection *selection; /* for a trial */
	AjExpr *expr;
	AjColumnRef mark; /* its input is AJ_NONE for a join condition */
} AjDeferral;

/* One batch on its way through a trial. */
typedef struct AjTrial
{
	const AjDeferral *deferral;
	const AjBatch *batch;
	Datum *marks;
	uint32 *kept;
	int nkept;
	int next; /* tuple */
} AjTrial;

/* Is it the values that the error is about, and not the session, the server or the user? */
static bool
is_about_values(int code)
{
	const int category = ERRCODE_TO_CATEGORY(code);

	return category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_FEATURE_NOT_SUPPORTED ||
		   category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   (category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
			code != ERRCODE_INSUFFICIENT_PRIVILEGE);
}

/*
 * aj_attempt
 *		Do some work; false if a value has made it fail.
 *
 * There is no subtransaction, so the work must hold nothing but memory when it fails in that
 * way.  The planner sees to that; see planner/risk.c.
 */
bool
aj_attempt(void (*work)(void *context), void *context)
{
	MemoryContext caller = CurrentMemoryContext;
	const uint32 holdoffs = InterruptHoldoffCount;
	const uint32 cancel_holdoffs = QueryCancelHoldoffCount;
	volatile bool succeeded = true;

	PG_TRY();
	{
		work(context);
	}
	PG_CATCH();
	{
		if (!is_about_values(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		InterruptHoldoffCount = holdoffs;
		QueryCancelHoldoffCount = cancel_holdoffs;
		succeeded = false;
	}
	PG_END_TRY();
	return succeeded;
}

static inline void
note_passed(const AjTrial *trial, uint32 tuple)
{
	if (trial->marks != NULL)
		trial->marks[trial->batch->ids[trial->deferral->mark.input][tuple]] =
			AJ_MARK_PASSED;
}

static void
try_batch(void *context)
{
	AjTrial *trial = context;

	trial->nkept = aj_selection_apply(trial->deferral->selection, trial->batch,
									  trial->kept);
	for (int i = 0; i < trial->nkept; i++)
		note_passed(trial, trial->kept[i]);
}

/* After an error, "next" is the tuple that has caused it. */
static void
try_tuples(void *context)
{
	AjTrial *trial = context;

	for (; trial->next < trial->batch->size; trial->next++)
	{
		if (!aj_expr_holds(trial->deferral->expr, trial->batch, trial->next))
			continue;
		note_passed(trial, trial->next);
		trial->kept[trial->nkept++] = trial->next;
	}
}

static int
select_by_trial(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	const AjDeferral *deferral = (const AjDeferral *) kernel;
	AjTrial trial = {deferral, batch, NULL, kept};

	if (deferral->mark.input != AJ_NONE)
		trial.marks = aj_batch_column(batch, deferral->mark)->values;
	aj_expr_decode(deferral->expr, batch);
	if (aj_attempt(try_batch, &trial))
		return trial.nkept;
	for (int failures = 0;
		 failures < AJ_FEW_FAILURES + trial.next / AJ_TUPLES_PER_FAILURE &&
		 !aj_attempt(try_tuples, &trial);
		 failures++)
		kept[trial.nkept++] = trial.next++;
	while (trial.next < batch->size)
		kept[trial.nkept++] = trial.next++;
	return trial.nkept;
}

/* Processes may share a row, but they would write the same mark. */
static int
select_by_mark(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	const AjDeferral *deferral = (const AjDeferral *) kernel;
	Datum *marks = aj_batch_column(batch, deferral->mark)->values;
	const uint32 *rows = batch->ids[deferral->mark.input];
	int nkept = 0;

	aj_expr_decode(deferral->expr, batch);
	for (int i = 0; i < batch->size; i++)
	{
		if (marks[rows[i]] == AJ_MARK_OPEN)
			marks[rows[i]] = aj_expr_holds(deferral->expr, batch, i) ?
								 AJ_MARK_PASSED :
								 AJ_MARK_FAILED;
		kept[nkept] = i;
		nkept += marks[rows[i]] == AJ_MARK_PASSED;
	}
	return nkept;
}

AjKernel *
aj_trial_kernel(AjExpr *clause, AjSelection *selection, AjColumnRef mark)
{
	const AjDeferral deferral = {{select_by_trial}, selection, clause, mark};

	return aj_kernel_copy(&deferral.kernel, sizeof(deferral));
}

AjKernel *
aj_mark_kernel(AjExpr *clause, AjColumnRef mark)
{
	const AjDeferral deferral = {{select_by_mark}, NULL, clause, mark};

	return aj_kernel_copy(&deferral.kernel, sizeof(deferral));
}
