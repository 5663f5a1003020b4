/*-------------------------------------------------------------------------
 *
 * match.h
 *	  Decide which rows match a tuple in a left, semi or anti join.
 *
 * A candidate is a tuple's position in its batch, and a row that has its keys.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_MATCH_H
#define AJ_OPERATOR_MATCH_H

#include "operator/condition_index.h"
#include "expr/selection.h"
#include "store/hashindex.h"

typedef struct AjCandidates
{
	int size;
	uint32 *tuples; /* ascending */
	uint32 *rows;
} AjCandidates;

typedef struct AjMatcher
{
	int input;
	const AjPlanInput *plan;
	AjSelection **conditions;
	double tested; /* candidates */
	double removed;

	/* Work space, made on first use. */
	AjBatch batch;
	AjCandidates spare;
	uint32 *kept;
	uint32 *open;
	uint32 *groups;
} AjMatcher;

extern AjMatcher *aj_matcher_create(const AjPlan *plan, int input,
									AjEvaluator *evaluator, int batch_size,
									AjRows **rows);
extern void aj_match_test(AjMatcher *matcher, const AjBatch *batch,
						  AjCandidates *candidates, AjSet known_true);
extern int aj_match_first(AjMatcher *matcher, const AjBatch *batch,
						  const AjHashIndex *index, uint32 *groups,
						  uint32 *matched);
extern int aj_match_first_found(AjMatcher *matcher, const AjBatch *batch,
								AjConditionIndex *cond_index, uint32 *groups,
								uint32 *matched);
extern void aj_match_settle(AjMatcher *matcher, AjCandidates *matches,
							int first, int end, bool *has_match,
							uint32 null_row);

#endif
