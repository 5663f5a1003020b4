/*-------------------------------------------------------------------------
 *
 * ranking.c
 *	  Compare tuples by some sort keys.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "expr/ranking.h"
#include "store/value.h"

/* Makes a ranking by the plan's rank keys. */
AjRanking *
aj_ranking_create(AjEvaluator *evaluator, const AjPlan *plan, int batch_size)
{
	AjRanking *ranking = palloc0(offsetof(AjRanking, keys) +
								 sizeof(AjRankKey) * plan->nrank_keys);

	for (; ranking->nkeys < plan->nrank_keys; ranking->nkeys++)
	{
		const AjPlanSortKey *planned = &plan->rank_keys[ranking->nkeys];
		AjRankKey *key = &ranking->keys[ranking->nkeys];
		int outcomes;

		key->source = aj_source_create(evaluator, planned->expr, batch_size);
		key->order.ssup_cxt = CurrentMemoryContext;
		key->order.ssup_collation = planned->collation;
		key->order.ssup_nulls_first = planned->nulls_first;
		PrepareSortSupportFromOrderingOp(planned->op, &key->order);
		if (aj_operator_kind(planned->op, planned->collation, &outcomes) ==
			AJ_VALUE_INT)
			key->direction = key->order.ssup_reverse ? -1 : 1;
	}
	return ranking;
}
