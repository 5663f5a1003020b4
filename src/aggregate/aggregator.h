/*-------------------------------------------------------------------------
 *
 * aggregator.h
 *	  Aggregate batches of tuples, parts of which may have been folded.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_AGGREGATE_AGGREGATOR_H
#define AJ_AGGREGATE_AGGREGATOR_H

#include "aggregate/memo.h"
#include "expr/selection.h"

/*
 * A branch of the join that tuples stand for without having its rows.  In the place
 * of one of its inputs, their ids are entries of a memo, or else numbers of rows.
 */
typedef struct AjFactor
{
	AjSet inputs;
	int place;
	AjMemo *memo;
} AjFactor;

typedef struct AjAggregate
{
	AjSource arg;
	AjSelection *filter;

	/* For count(DISTINCT): a group for each pair of a group and a value. */
	AjGroups *pairs;
} AjAggregate;

/* What became of a join's tuples, in all scans so far. */
typedef struct AjResultCounts
{
	/* A tuple with folded branches counts as all the tuples that it stands for. */
	double tuples;
	double groups;
	double group_spills;
} AjResultCounts;

/* How far the groups have been packed; see partial.c. */
typedef struct AjShipment
{
	AjTapeDeck *deck;
	int table; /* 0 for the groups, and then one for each aggregate's pairs */
	uint32 next_row;
	int nrows; /* from there on, that have been read */
} AjShipment;

typedef struct AjAggregator
{
	const AjPlan *plan;
	AjTables tables;
	AjFunction *functions;
	AjAggregate *aggregates;
	AjGroups *groups;
	AjSource *sources; /* by fixed column; zeroed for those of codes */
	int nkey_columns;  /* the first of those, which are all that pairs have */
	bool finishing;
	double earlier_spills; /* before this scan */
	double ngroups;		   /* that have been finished */
	double ntuples;		   /* of the join, folded or not */

	AjShipment shipment;

	/* By output column: a fixed column, or a function after those. */
	int *outputs;

	/* For the batch at hand. */
	int slice_size; /* 0 if batches are taken whole */
	uint32 **slice_ids;
	MemoryContext values;
	AjValues *fixed; /* with room for a value and its code */
	uint32 *numbers;

	/* Work space. */
	AjBatch selected;
	uint64 *weights;
	uint64 *other_weights;
	uint32 *positions;
	uint32 *rows;
	uint32 *targets;
	uint32 *unseen;
} AjAggregator;

/* aggregator.c */
extern AjAggregator *aj_aggregator_create(const AjPlan *plan,
										  AjEvaluator *evaluator,
										  AjBudget *budget, int batch_size,
										  const int *places, int nplaces);
extern void aj_aggregator_finish(AjAggregator *aggregator);
extern bool aj_aggregator_next(AjAggregator *aggregator, AjStore *output);
extern bool aj_aggregator_rewind(AjAggregator *aggregator);
extern void aj_aggregator_reset(AjAggregator *aggregator);

/* partial.c */
extern bytea *aj_aggregator_pack(AjAggregator *aggregator);
extern void aj_aggregator_absorb(AjAggregator *aggregator, const bytea *parcel);

/* accumulate.c */
extern void aj_aggregator_add(AjAggregator *aggregator, AjMemo *memo,
							  const uint32 *entries, const AjBatch *batch,
							  const List *factors);

static inline AjResultCounts
aj_aggregator_counts(const AjAggregator *aggregator)
{
	return (AjResultCounts){aggregator->ntuples, aggregator->ngroups,
							aggregator->tables.spills};
}

static inline void
aj_result_counts_add(AjResultCounts *sum, AjResultCounts counts)
{
	sum->tuples += counts.tuples;
	sum->groups += counts.groups;
	sum->group_spills += counts.group_spills;
}

#endif
