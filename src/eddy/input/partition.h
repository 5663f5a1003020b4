/*-------------------------------------------------------------------------
 *
 * partition.h
 *	  Joins that do not fit in memory.
 *
 * An input whose SteM outgrows the budget is *spilled*: its rows go to partitions
 * on disk, by the keys of the probe that was waiting for it.  A tuple that comes
 * to probe it is *deferred* to the partition for its own keys, with its done set.
 * Later the partitions are *drained*: each is loaded into the SteM in turn, and its
 * tuples go on from where they stopped, perhaps to be deferred at another input.
 *
 * A deferred tuple's driving row is retired before its results are out.  So the
 * driver does not change once an input has been spilled.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_INPUT_PARTITION_H
#define AJ_EDDY_INPUT_PARTITION_H

#include "eddy/core/state.h"
#include "store/tape.h"

/* This is the nominal cost of either writing a row or reading it back. */
#define AJ_COST_TAPE_ROW (AJ_COST_SPILL_ROW / 2)

/* The rows and the deferred tuples whose keys hash alike. */
typedef struct AjPartition
{
	/* These are the input's rows. */
	AjTape rows;

	/* These tuples wait for those rows.  Each segment's tag is the number of a shape. */
	AjTape tuples;
} AjPartition;

/*
 * A set of 2^bits partitions.  "level" picks one of a series of independent hash
 * functions, so that a partition can be divided again.
 */
typedef struct AjPartitions
{
	int level;
	int bits;
	AjPartition *parts;
} AjPartitions;

/*
 * An input that is on disk, with the tuples that wait for it.
 *
 * flow/spill.c creates it and adds tuples, and flow/drain.c takes them out.  It lives as
 * long as the spiller.
 */
typedef struct AjSpill
{
	/* The rows are divided by these keys, and "top" is their first division. */
	AjSet keys;
	AjPartitions top;

	/* These tuples lack some of the keys, so they must meet all partitions. */
	AjTape strays;

	/* This many tuples wait for the input. */
	double waiting;
} AjSpill;

/* What some deferred tuples have in common. */
typedef struct AjShape
{
	/* They have joined the inputs in "done", and keep the rows of those in "carried". */
	AjSet done;
	AjSet carried;

	/* This computes their values of the partitions' keys.  It is NULL for strays. */
	AjProbe *probe;

	/* They wait for this input. */
	int input;

	/* For EXPLAIN, these say how far the first of them had come; see AjFrame. */
	AjTrail *trail;
	int station;
} AjShape;

/*
 * What all spilling of one scan shares.
 *
 * aj_spiller() creates it with the first temporary file, and aj_spill_end() frees it when
 * the scan is stopped.  partition.c, flow/spill.c and flow/drain.c write it.
 */
typedef struct AjSpiller
{
	MemoryContext context;
	AjTapeDeck *deck;

	/* The list has each AjShape of deferred tuples, whose number is its place here. */
	List *shapes;

	/* This many tuples wait on disk, for all inputs together. */
	double waiting;

	/* If first rows are wanted, the next drain is due at this time on the clock. */
	double due;

	/* flow/drain.c creates this for the first drain. */
	struct AjDrain *drain;

	/* This is work space for listing the columns that are to be written. */
	AjValues *columns;
} AjSpiller;

extern AjSpiller *aj_spiller(AjEddy *eddy);
extern void aj_spiller_end(AjEddy *eddy);
extern int aj_partition_bits(const AjEddy *eddy, double bytes);
extern void aj_partitions_init(AjEddy *eddy, AjPartitions *partitions,
							   int level, int bits);
extern void aj_partitions_close(AjEddy *eddy, AjPartitions *partitions);
extern void aj_partition_rows(AjEddy *eddy, AjPartitions *partitions,
							  const AjInput *input, AjSet keys,
							  const AjBatch *batch);
extern void aj_partition_tuples(AjEddy *eddy, AjPartitions *partitions,
								int shape, const AjBatch *batch);
extern void aj_write_tuples(AjEddy *eddy, AjTape *tape, int shape,
							const AjBatch *batch);
extern void aj_write_rows(AjEddy *eddy, AjTape *tape, const AjInput *input,
						  const AjBatch *batch, const uint32 *positions, int n);
extern void aj_spill_rows(AjEddy *eddy, AjInput *input, AjBatch *batch);

static inline int
aj_partition_count(const AjPartitions *partitions)
{
	return 1 << partitions->bits;
}

#endif
