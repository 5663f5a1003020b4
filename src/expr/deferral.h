/*-------------------------------------------------------------------------
 *
 * deferral.h
 *	  Evaluate expressions on rows that stock may never reach, without raising their errors.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_DEFERRAL_H
#define AJ_EXPR_DEFERRAL_H

#include "expr/expr.h"

/* What is known of a guarded filter for one row. */
typedef enum AjMark
{
	AJ_MARK_OPEN,
	AJ_MARK_PASSED,
	AJ_MARK_FAILED
} AjMark;

extern bool aj_attempt(void (*work)(void *context), void *context);

#endif
