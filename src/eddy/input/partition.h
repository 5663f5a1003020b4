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

/* Either writing a row or reading it back. */
#define AJ_COST_TAPE_ROW (AJ_COST_SPILL_ROW / 2)

typedef struct AjPartition
{
	AjTape rows;
	AjTape tuples; /* each segment's tag is the number of a shape */
} AjPartition;

/* Partitions by one of a series of independent hash functions. */
typedef struct AjPartitions
{
	int level;
	int bits;
	AjPartition *parts;
} AjPartitions;

typedef struct AjSpill
{
	AjSet keys;
	AjPartitions top;
	AjTape strays;	/* tuples that lack some keys, and meet all partitions */
	double waiting; /* tuples */
} AjSpill;

/* What some deferred tuples have in common. */
typedef struct AjShape
{
	AjSet done;
	AjSet carried;
	AjProbe *probe; /* by the keys of the partitions, or NULL for strays */
	int input;		/* that they wait for */
	AjTrail *trail;
	int station;
} AjShape;

/* What all spilling of one scan shares. */
typedef struct AjSpiller
{
	MemoryContext context;
	AjTapeDeck *deck;
	List *shapes;
	double waiting;
	double due; /* on the clock: the next drain, if first rows are wanted */
	struct AjDrain *drain;
	AjValues *columns; /* work space */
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
extern void aj_spill_rows(AjEddy *eddy, AjInput *input, AjBatch *batch);

static inline int
aj_partition_count(const AjPartitions *partitions)
{
	return 1 << partitions->bits;
}

#endif
