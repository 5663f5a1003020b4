/*-------------------------------------------------------------------------
 *
 * ranking.h
 *	  Compare tuples by some sort keys.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_RANKING_H
#define AJ_EXPR_RANKING_H

#include "utils/sortsupport.h"

#include "expr/expr.h"

typedef struct AjRankKey
{
	AjSource source;
	SortSupportData order;

	/* For integers this is 1 if they ascend and -1 if they descend.  Otherwise it is 0. */
	int direction;
} AjRankKey;

typedef struct AjRanking
{
	int nkeys;
	AjRankKey keys[FLEXIBLE_ARRAY_MEMBER];
} AjRanking;

extern AjRanking *aj_ranking_create(AjEvaluator *evaluator, const AjPlan *plan,
									int batch_size);

static inline int
aj_rank_values(AjRankKey *key, const AjColumn *a, uint32 x, const AjColumn *b,
			   uint32 y)
{
	const bool is_x_null = aj_column_is_null(a, x);
	const bool is_y_null = aj_column_is_null(b, y);

	if (key->direction == 0 || is_x_null || is_y_null)
		return ApplySortComparator(a->values[x], is_x_null, b->values[y],
								   is_y_null, &key->order);
	return key->direction * (((int64) a->values[x] > (int64) b->values[y]) -
							 ((int64) a->values[x] < (int64) b->values[y]));
}

/* Compares tuple i of a batch, which has some values for each key, with a row of some columns. */
static inline int
aj_rank_tuple(AjRanking *ranking, const AjValues *values, int i,
			  const AjColumn *columns, uint32 row)
{
	int outcome = 0;

	for (int k = 0; k < ranking->nkeys && outcome == 0; k++)
		outcome = aj_rank_values(&ranking->keys[k], &values[k].column,
								 values[k].ids[i], &columns[k], row);
	return outcome;
}

#endif
