/*-------------------------------------------------------------------------
 *
 * batch.c
 *	  Columns, and batches of tuples that refer to them by row number.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "store/batch.h"

/*
 * Makes an empty batch.  Batches that are in flight together share the array "rows"; if
 * that is NULL, the batch gets a new one.
 */
void
aj_batch_init(AjBatch *batch, int ninputs, int capacity, AjRows **rows)
{
	batch->size = 0;
	batch->capacity = capacity;
	batch->live = AJ_EMPTY_SET;
	batch->ids = palloc0(sizeof(uint32 *) * ninputs);
	batch->rows = rows ? rows : palloc0(sizeof(AjRows *) * ninputs);
}

/* Makes an input live, and returns its row numbers for the caller to fill. */
uint32 *
aj_batch_add_input(AjBatch *batch, int input)
{
	if (batch->ids[input] == NULL)
		batch->ids[input] =
			MemoryContextAlloc(GetMemoryChunkContext(batch->ids),
							   sizeof(uint32) * batch->capacity);
	aj_set_add(&batch->live, input);
	return batch->ids[input];
}

/* Makes the batch a run of one input's rows. */
void
aj_batch_load(AjBatch *batch, int input, AjRows *rows, uint32 first, int n)
{
	Assert(n <= batch->capacity);
	batch->live = AJ_EMPTY_SET;
	batch->rows[input] = rows;
	batch->size = n;
	aj_fill_sequence(aj_batch_add_input(batch, input), first, n);
}

/* Drops all tuples but those at the given ascending positions. */
void
aj_batch_keep(AjBatch *batch, const uint32 *positions, int n)
{
	Assert(n <= batch->size);
	if (n == batch->size)
		return;
	aj_set_foreach(input, batch->live)
		aj_gather_ids(batch->ids[input], batch->ids[input], positions, n);
	batch->size = n;
}

/*
 * Copies n values to a new column.  Its ids are "sequence", which must be 0, 1, 2 and so
 * on.
 */
AjValues
aj_values_gather(const AjValues *values, int n, const uint32 *sequence)
{
	const AjColumn *from = &values->column;
	AjColumn to = {palloc(sizeof(Datum) * n), from->nulls ? palloc(n) : NULL};

	for (int i = 0; i < n; i++)
		to.values[i] = from->values[values->ids[i]];
	for (int i = 0; to.nulls && i < n; i++)
		to.nulls[i] = from->nulls[values->ids[i]];
	return (AjValues){values->type, to, sequence};
}

/* Lists the positions in "ids" of the rows that are null, or that are not. */
int
aj_select_by_nullness(const AjColumn *column, const uint32 *ids, int n,
					  bool null, uint32 *kept)
{
	const bool *nulls = column->nulls;
	int nkept = 0;

	if (nulls == NULL)
	{
		aj_fill_sequence(kept, 0, n);
		return null ? 0 : n;
	}
	for (int i = 0; i < n; i++)
	{
		kept[nkept] = i;
		nkept += nulls[ids[i]] == null;
	}
	return nkept;
}

/*
 * Finds the range of some integers.  Returns false if there are none, or if the range has
 * more than "limit" values.
 */
bool
aj_column_range(const Datum *values, uint32 nrows, uint64 limit, int64 *min,
				uint64 *size)
{
	int64 low = PG_INT64_MAX;
	int64 high = PG_INT64_MIN;

	for (uint32 i = 0; i < nrows; i++)
	{
		low = Min(low, (int64) values[i]);
		high = Max(high, (int64) values[i]);
	}
	*min = low;
	*size = (uint64) high - (uint64) low + 1;
	return nrows > 0 && (uint64) high - (uint64) low < limit;
}
