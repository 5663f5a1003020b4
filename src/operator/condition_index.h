/*-------------------------------------------------------------------------
 *
 * condition_index.h
 *	  Search a complete SteM for the rows that satisfy inequalities, or an OR.
 *
 * A finder narrows the match lists that a batch has from a hash index.  It builds an
 * index of its own on first use, which goes with the SteM's rows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_CONDITION_INDEX_H
#define AJ_OPERATOR_CONDITION_INDEX_H

#include "operator/stem.h"
#include "store/buckets.h"

typedef struct AjConditionIndex AjConditionIndex;

typedef struct AjConditionIndexMethods
{
	/* Makes the index, in the current context.  "groups" are those of the rows. */
	void *(*build)(AjConditionIndex *cond_index, const uint32 *groups,
				   uint32 ngroups);

	/* Starts a search for each tuple, within its group. */
	void (*begin)(AjConditionIndex *cond_index, const AjBatch *batch,
				  const uint32 *groups);

	/* Lists a tuple's next live rows, which are fewer than "limit" only at the end. */
	int (*take)(AjConditionIndex *cond_index, int tuple, int limit,
				uint32 *rows);
} AjConditionIndexMethods;

struct AjConditionIndex
{
	const AjConditionIndexMethods *methods;
	AjIndexSpec spec;
	int batch_size;
	uint32 *sequence;
	MemoryContext values;  /* of the batch */
	MemoryContext scratch; /* for one comparison */

	double room; /* for computed values, in bytes */
	bool failed; /* for good, to compute them or to keep within that */
	AjStem *stem;
	void *index;
};

/* condition_index.c */
extern AjConditionIndex *aj_condition_index_create(const AjPlanInput *input,
												   AjIndexSpec spec,
												   AjEvaluator *evaluator,
												   int batch_size);
extern bool aj_condition_index_begin(AjConditionIndex *cond_index, AjStem *stem,
									 AjSet keys, AjHashIndex *index,
									 const AjBatch *batch,
									 const uint32 *groups);
extern int aj_condition_index_expand(AjConditionIndex *cond_index,
									 AjExpansion *expansion, int ntuples,
									 int limit, bool marks_misses,
									 uint32 *tuples, uint32 *rows);

/* For the kinds of finder, which must not use the results if it has failed. */
extern AjColumn aj_condition_index_read_rows(AjConditionIndex *cond_index,
											 const AjPlanTerm *term,
											 AjSource *own);
extern AjValues aj_condition_index_read_tuples(AjConditionIndex *cond_index,
											   const AjPlanTerm *term,
											   AjSource *other,
											   const AjBatch *batch);

/* range_index.c */
extern AjConditionIndex *aj_range_index_create(const AjPlanInput *input,
											   AjIndexSpec spec,
											   AjEvaluator *evaluator,
											   int batch_size);

extern uint32 aj_range_index_count(const AjConditionIndex *cond_index,
								   int tuple);

/* or_index.c */
extern AjConditionIndex *aj_or_index_create(const AjPlanIndexable *indexable,
											AjEvaluator *evaluator,
											int batch_size);

#endif
