/*-------------------------------------------------------------------------
 *
 * condition_index.h
 *	  Find the rows of a complete SteM that satisfy inequalities, or an OR.
 *
 * A condition index takes just those rows from the match lists that a batch has in a hash
 * index.  There are two kinds: the range index and the OR index.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_CONDITION_INDEX_H
#define AJ_OPERATOR_CONDITION_INDEX_H

#include "operator/stem.h"
#include "store/buckets.h"

typedef struct AjConditionIndex AjConditionIndex;

/* Each kind of condition index provides these methods. */
typedef struct AjConditionIndexMethods
{
	/* Makes the index, in the current context.  "groups" has each row's group. */
	void *(*build)(AjConditionIndex *cond_index, const uint32 *groups,
				   uint32 ngroups);

	/* Starts to find each tuple's rows, within its group. */
	void (*begin)(AjConditionIndex *cond_index, const AjBatch *batch,
				  const uint32 *groups);

	/* Lists a tuple's next live rows, which are fewer than "limit" only at the end. */
	int (*take)(AjConditionIndex *cond_index, int tuple, int limit,
				uint32 *rows);
} AjConditionIndexMethods;

/*
 * The part that both kinds of condition index embed as their first field.
 *
 * eddy/step/indexed.c creates one for each index spec that an input uses, and it lives as
 * long as the eddy.  The index itself is built on first use and kept by the SteM, so it
 * is freed with the SteM's rows.
 */
struct AjConditionIndex
{
	const AjConditionIndexMethods *methods;
	AjIndexSpec spec;
	int batch_size;

	/* This has the numbers from 0 to batch_size - 1. */
	uint32 *sequence;

	/* "values" is reset for each batch, and "scratch" holds what comparisons allocate. */
	MemoryContext values;
	MemoryContext scratch;

	/* The caller allows computed values to take this many bytes. */
	double room;

	/* Computing them has raised an error or needed more room.  This is never reset. */
	bool failed;

	/* The present batch probes this SteM, through this result of the build method. */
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

/* The two kinds call these, and must not use the results once "failed" is set. */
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
