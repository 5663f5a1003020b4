/*-------------------------------------------------------------------------
 *
 * partition.c
 *	  Divide rows and tuples among temporary files by their keys.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/sizes.h"
#include "eddy/input/partition.h"

/* Partitions of about this size are probed within the processor's cache. */
#define AJ_PARTITION_BYTES (1024.0 * 1024)

/* Too few partitions must be divided again; too many get tiny segments of a batch. */
#define AJ_MIN_PARTITION_BITS 3
#define AJ_MAX_PARTITION_BITS 8

/*
 * A partition is planned to take at most this fraction of a share of the budget, so that
 * it still fits if it comes out much larger.
 */
#define AJ_PARTITION_SHARE 0.25

/* Returns the eddy's spiller, and creates it on first use. */
AjSpiller *
aj_spiller(AjEddy *eddy)
{
	MemoryContext context;
	MemoryContext caller;
	int ncolumns = 0;

	if (eddy->spiller != NULL)
		return eddy->spiller;
	context = AllocSetContextCreate(eddy->budget.context, "eddy spilling",
									ALLOCSET_START_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	for (int i = 0; i < eddy->plan->ninputs; i++)
		ncolumns += eddy->inputs[i].schema->layout.ncolumns;
	eddy->spiller = palloc(sizeof(AjSpiller));
	*eddy->spiller = (AjSpiller){
		.context = context,
		.deck = aj_tape_deck_create(&eddy->budget, eddy->batch_size),
		.columns = palloc(sizeof(AjValues) * ncolumns),
	};
	MemoryContextSwitchTo(caller);
	aj_status_set_spilling(eddy->status, AJ_SPILLING_FILES);
	return eddy->spiller;
}

/* Frees the spiller.  All files must have been closed. */
void
aj_spiller_end(AjEddy *eddy)
{
	MemoryContextDelete(eddy->spiller->context);
	eddy->spiller = NULL;
	aj_status_set_spilling(eddy->status, AJ_SPILLING_NONE);
}

/* Returns how many bits of a hash are to divide rows that would take this much memory. */
int
aj_partition_bits(const AjEddy *eddy, double bytes)
{
	double most = AJ_BUFFER_SHARE * eddy->budget.share / BLCKSZ;
	double size =
		Min(AJ_PARTITION_BYTES, AJ_PARTITION_SHARE * eddy->budget.share);
	int bits = AJ_MIN_PARTITION_BITS;

	while (bits < AJ_MAX_PARTITION_BITS && (2 << bits) <= most &&
		   size * (1 << bits) < bytes)
		bits++;
	return bits;
}

void
aj_partitions_init(AjEddy *eddy, AjPartitions *partitions, int level, int bits)
{
	*partitions =
		(AjPartitions){level, bits,
					   MemoryContextAllocZero(aj_spiller(eddy)->context,
											  sizeof(AjPartition) << bits)};
}

void
aj_partitions_close(AjEddy *eddy, AjPartitions *partitions)
{
	if (partitions->parts == NULL)
		return;
	for (int p = 0; p < aj_partition_count(partitions); p++)
	{
		aj_tape_close(eddy->spiller->deck, &partitions->parts[p].rows);
		aj_tape_close(eddy->spiller->deck, &partitions->parts[p].tuples);
	}
	pfree(partitions->parts);
	partitions->parts = NULL;
}

static int
list_columns(AjEddy *eddy, const AjBatch *batch, AjSet inputs)
{
	int n = 0;

	aj_set_foreach(input, inputs)
	{
		const AjLayout *layout = &eddy->inputs[input].schema->layout;

		for (int c = 0; c < layout->ncolumns; c++)
		{
			if (layout->stored[c])
				eddy->spiller->columns[n++] = (AjValues){
					layout->types[c], *aj_rows_column(batch->rows[input], c),
					batch->ids[input]};
		}
	}
	return n;
}

/*
 * Writes each member of a batch to the partition for its keys.  "shape" is that of
 * deferred tuples, or AJ_NONE for an input's own rows.
 */
static void
distribute(AjEddy *eddy, AjPartitions *partitions, int shape,
		   const AjKeys *keys, const AjBatch *batch, AjSet inputs)
{
	AjSpiller *spiller = eddy->spiller;
	int ncolumns = list_columns(eddy, batch, inputs);
	int ends[1 << AJ_MAX_PARTITION_BITS];
	int start = 0;

	aj_tape_deal(spiller->deck, keys, partitions->level, partitions->bits,
				 ends);
	for (int p = 0; p < aj_partition_count(partitions); start = ends[p++])
		aj_tape_write(spiller->deck,
					  shape == AJ_NONE ? &partitions->parts[p].rows :
										 &partitions->parts[p].tuples,
					  shape, spiller->columns, ncolumns,
					  spiller->deck->order + start, ends[p] - start);
	aj_eddy_lap(eddy, batch->size * AJ_COST_TAPE_ROW);
}

void
aj_partition_rows(AjEddy *eddy, AjPartitions *partitions, const AjInput *input,
				  AjSet keys, const AjBatch *batch)
{
	AjKeys values;

	if (batch->size == 0)
		return;
	values = aj_input_keys(eddy, input, keys, batch);
	distribute(eddy, partitions, AJ_NONE, &values, batch,
			   aj_set_of(input->number));
	pfree(values.parts);
}

void
aj_partition_tuples(AjEddy *eddy, AjPartitions *partitions, int shape,
					const AjBatch *batch)
{
	const AjShape *form = list_nth(eddy->spiller->shapes, shape);

	distribute(eddy, partitions, shape, aj_probe_keys(form->probe, batch),
			   batch, form->carried);
}

void
aj_write_tuples(AjEddy *eddy, AjTape *tape, int shape, const AjBatch *batch)
{
	AjSpiller *spiller = eddy->spiller;
	const AjShape *form = list_nth(spiller->shapes, shape);

	aj_tape_write(spiller->deck, tape, shape, spiller->columns,
				  list_columns(eddy, batch, form->carried), spiller->deck->ids,
				  batch->size);
}

/* Writes the rows that a batch has of an input at n positions. */
void
aj_write_rows(AjEddy *eddy, AjTape *tape, const AjInput *input,
			  const AjBatch *batch, const uint32 *positions, int n)
{
	AjSpiller *spiller = aj_spiller(eddy);

	aj_tape_write(spiller->deck, tape, AJ_NONE, spiller->columns,
				  list_columns(eddy, batch, aj_set_of(input->number)),
				  positions, n);
	aj_eddy_lap(eddy, n * AJ_COST_TAPE_ROW);
}

/* Writes rows from a spilled input's scan chunk to its partitions. */
void
aj_spill_rows(AjEddy *eddy, AjInput *input, AjBatch *batch)
{
	aj_drop_null_keys(input->schema, batch, eddy->positions);
	aj_partition_rows(eddy, &input->spill->top, input, input->spill->keys,
					  batch);
}
