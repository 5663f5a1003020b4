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

/* Candidate i pairs tuples[i] with rows[i].  The tuples are in ascending order. */
typedef struct AjCandidates
{
	int size;
	uint32 *tuples;
	uint32 *rows;
} AjCandidates;

/*
 * The compiled match conditions of one input whose role is not plain.  It is made when
 * the executor starts and lives as long as the eddy.  Only its counts carry over from one
 * call to the next.
 */
typedef struct AjMatcher
{
	int input;
	const AjPlanInput *plan;
	AjSelection **conditions;

	/* So many candidates have been tested, and so many have failed a condition. */
	double tested;
	double removed;

	/* These are work space.  The arrays are made on first use. */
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
extern int aj_match_first_indexed(AjMatcher *matcher, const AjBatch *batch,
								  AjConditionIndex *cond_index, uint32 *groups,
								  uint32 *matched);
extern void aj_match_settle(AjMatcher *matcher, AjCandidates *matches,
							int first, int end, bool *has_match,
							uint32 null_row);

#endif
