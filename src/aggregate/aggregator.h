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
#include "aggregate/shortcut.h"
#include "expr/formula.h"
#include "expr/selection.h"

/*
 * A factor is a branch of the join that tuples stand for without having its rows.  Their
 * ids at "place", which is one of its inputs, are entries of the memo.  If the memo is
 * NULL, they are counts of rows.
 */
typedef struct AjFactor
{
	AjSet inputs;
	int place;
	AjMemo *memo;
} AjFactor;

/* This has what one aggregate reads from the tuples. */
typedef struct AjAggregate
{
	AjSource *args;
	AjSelection *filter;

	/* These compute the argument for a function that takes vectors.  Either may be NULL. */
	AjFormula *formula;
	AjFormula *divisor;
} AjAggregate;

/* The groups of one grouping set.  An aggregation without sets has one, of all its keys. */
typedef struct AjGroupSet
{
	AjGroups *groups;

	/* Only a count(DISTINCT) has a table here, with a row for each pair of a group and a value. */
	AjGroups **pairs;

	/* Each fixed column of the groups is this one of the aggregator's. */
	int *columns;

	/* So many of the first fixed columns are for the keys.  Pairs have only those. */
	int nkey_columns;

	/* It is made from the groups of this earlier set, or from the tuples if that is AJ_NONE. */
	int parent;
} AjGroupSet;

/* These count what became of a join's tuples, in all scans so far. */
typedef struct AjResultCounts
{
	/* A tuple with folded branches counts as all the tuples that it stands for. */
	double tuples;
	double groups;
	double group_spills;
} AjResultCounts;

/* This says how far the groups have been packed into parcels; see partial.c. */
typedef struct AjShipment
{
	AjTapeDeck *deck;

	/* This table is being packed.  Each set has its groups, and then the pairs of each aggregate. */
	int table;

	/* From this row on, "nrows" rows have been read from the table and not yet packed. */
	uint32 next_row;
	int nrows;
} AjShipment;

/*
 * One aggregation, with its groups.  A sink or a combining node creates it, and it lives
 * as long as the query; a rescan empties it.  The files of this folder write it, except
 * that aj_group_sink_keep() replaces "outputs".
 */
typedef struct AjAggregator
{
	const AjPlan *plan;
	AjTables tables;
	AjFunction *functions;
	AjAggregate *aggregates;
	AjFormulaPool formulas;
	int nsets;
	AjGroupSet *sets;

	/* Each fixed column has its source here, zeroed for a column of codes.  The keys come first. */
	AjLayout layout;
	AjSource *sources;
	AjKeyColumn *keys;

	/* Unless it is NULL, this serves the first set, which has all keys and alone takes tuples. */
	AjShortcut *shortcut;

	/* All tuples are in, so groups may be asked for.  They come from this set next. */
	bool finishing;
	int next_set;

	/* The tables had spilled this often before the present scan. */
	double earlier_spills;

	/* So many groups have been finished or packed, in all scans. */
	double ngroups;

	/* So many tuples of the join have been added, folded or not. */
	double ntuples;

	AjShipment shipment;

	/* Each output column is this fixed column.  Beyond those come the functions, and GROUPING. */
	int *outputs;

	/* A batch is added in slices of this size, with these ids, or whole if it is 0. */
	int slice_size;
	uint32 **slice_ids;

	/* This holds the values of the batch at hand, or the last results or parcel. */
	MemoryContext values;

	/* So many groups were last finished at once, if some aggregate has no kernel. */
	int nfinished;

	/* These are the batch's fixed columns, and those of a set or its pairs. */
	AjValues *fixed;
	AjValues *picked;

	/* These are the arguments of one aggregate, with room for their codes. */
	AjValues *args;

	/* This is the number of each tuple's group. */
	uint32 *numbers;

	/* These are work space of the batch size. */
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

/* finish.c */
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
extern int aj_aggregator_last_group(AjAggregator *aggregator,
									const AjBatch *batch);

/* Returns the fixed column of a set that is one of the aggregator's, or AJ_NONE. */
static inline int
aj_set_column(const AjGroupSet *set, int column)
{
	for (int c = 0; c < set->groups->nfixed; c++)
	{
		if (set->columns[c] == column)
			return c;
	}
	return AJ_NONE;
}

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
