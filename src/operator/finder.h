/*-------------------------------------------------------------------------
 *
 * finder.h
 *	  Search a complete SteM for the rows that satisfy inequalities, or an OR.
 *
 * A finder narrows the match lists that a batch has from a hash index.  It builds an
 * index of its own on first use, which goes with the SteM's rows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_FINDER_H
#define AJ_OPERATOR_FINDER_H

#include "operator/stem.h"
#include "store/buckets.h"

typedef struct AjFinder AjFinder;

typedef struct AjFinderMethods
{
	/* Makes the index, in the current context.  "groups" are those of the rows. */
	void *(*build)(AjFinder *finder, const uint32 *groups, uint32 ngroups);

	/* Starts a search for each tuple, within its group. */
	void (*begin)(AjFinder *finder, const AjBatch *batch, const uint32 *groups);

	/* Lists a tuple's next live rows, which are fewer than "limit" only at the end. */
	int (*take)(AjFinder *finder, int tuple, int limit, uint32 *rows);
} AjFinderMethods;

struct AjFinder
{
	const AjFinderMethods *methods;
	AjNarrowing narrowing;
	int batch_size;
	uint32 *sequence;
	MemoryContext values;  /* of the batch */
	MemoryContext scratch; /* for one comparison */

	double room; /* for computed values, in bytes */
	bool failed; /* for good, to compute them or to keep within that */
	AjStem *stem;
	void *index;
};

/* finder.c */
extern AjFinder *aj_finder_create(const AjPlanInput *input,
								  AjNarrowing narrowing, AjEvaluator *evaluator,
								  int batch_size);
extern bool aj_finder_begin(AjFinder *finder, AjStem *stem, AjSet keys,
							AjHashIndex *index, const AjBatch *batch,
							const uint32 *groups);
extern int aj_finder_expand(AjFinder *finder, AjExpansion *expansion,
							int ntuples, int limit, bool marks_misses,
							uint32 *tuples, uint32 *rows);

/* For the kinds of finder, which must not use the results if it has failed. */
extern AjColumn aj_finder_read_rows(AjFinder *finder, const AjPlanTerm *term,
									AjSource *own);
extern AjValues aj_finder_read_tuples(AjFinder *finder, const AjPlanTerm *term,
									  AjSource *other, const AjBatch *batch);

/* range.c */
extern AjFinder *aj_range_finder(const AjPlanInput *input,
								 AjNarrowing narrowing, AjEvaluator *evaluator,
								 int batch_size);

extern uint32 aj_range_count(const AjFinder *finder, int tuple);

/* arms.c */
extern AjFinder *aj_arms_finder(const AjPlanSearch *search,
								AjEvaluator *evaluator, int batch_size);

#endif
