/*-------------------------------------------------------------------------
 *
 * chunk.c
 *	  The rows that were last read from a source.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "utils/memutils.h"

#include "expr/deferral.h"
#include "source/deform.h"
#include "source/chunk.h"

/* Wide rows end a chunk early if it has to copy them. */
#define AJ_MAX_CHUNK_BYTES ((Size) 256 * 1024)

/* Returns the arrays, of batch_size elements, that a column is decoded to. */
AjColumn *
aj_chunk_buffer(AjScanChunk *chunk, int column)
{
	AjColumn *buffer = &chunk->buffers[column];

	if (buffer->values == NULL)
	{
		MemoryContext context = GetMemoryChunkContext(chunk);

		buffer->values = MemoryContextAlloc(
			context, sizeof(Datum) * chunk->schema->batch_size);
		buffer->nulls = MemoryContextAlloc(context, chunk->schema->batch_size);
	}
	return buffer;
}

static void
decode_ctids(AjScanChunk *chunk, const uint32 *ids, int n, Datum *values)
{
	const Datum *tids =
		chunk->rows.columns[chunk->schema->plan->tid_column].values;
	ItemPointer pointers =
		MemoryContextAlloc(chunk->values, sizeof(ItemPointerData) * n);

	for (int i = 0; i < n; i++)
	{
		ItemPointerSet(&pointers[i], aj_tid_block(tids[ids[i]]),
					   (OffsetNumber) tids[ids[i]]);
		values[ids[i]] = PointerGetDatum(&pointers[i]);
	}
}

/* Gives all rows the same value. */
void
aj_chunk_fill(AjScanChunk *chunk, int column, Datum value, bool isnull)
{
	const AjColumn *buffer = aj_chunk_buffer(chunk, column);

	for (int i = 0; i < chunk->nrows; i++)
		buffer->values[i] = value;
	if (isnull)
		memset(buffer->nulls, true, chunk->nrows);
	chunk->rows.columns[column] =
		(AjColumn){buffer->values, isnull ? buffer->nulls : NULL};
}

static void
decode_column(AjRows *rows, int column)
{
	AjScanChunk *chunk = (AjScanChunk *) rows;
	const AjColumnDef *def = &chunk->schema->columns[column];
	const uint32 *ids = chunk->batch->ids[chunk->schema->input];
	AjColumn *buffer = aj_chunk_buffer(chunk, column);

	if (def->origin == AJ_FROM_EXPR)
	{
		aj_expr_compute(def->expr, chunk->batch, ids, buffer, chunk->values);
		rows->columns[column] = *buffer;
	}
	else if (def->origin == AJ_FROM_KEY)
	{
		AjColumn *values = aj_rows_column(rows, def->key->values);
		MemoryContext caller = MemoryContextSwitchTo(chunk->values);

		aj_key_encode(&def->key->type, values, ids, chunk->batch->size,
					  buffer->values);
		MemoryContextSwitchTo(caller);
		rows->columns[column] = (AjColumn){buffer->values, values->nulls};
	}
	else if (def->origin == AJ_FROM_NEWNESS)
		aj_chunk_fill(chunk, column, BoolGetDatum(chunk->schema->rows_are_new),
					  false);
	else if (def->origin == AJ_FROM_MARK)
		aj_chunk_fill(chunk, column,
					  chunk->is_filtered ? AJ_MARK_PASSED : AJ_MARK_OPEN,
					  false);
	else if (def->attribute == SelfItemPointerAttributeNumber &&
			 chunk->deformer)
	{
		decode_ctids(chunk, ids, chunk->batch->size, buffer->values);
		rows->columns[column] = (AjColumn){buffer->values, NULL};
	}
	else if (def->attribute == TableOidAttributeNumber && chunk->deformer)
		aj_chunk_fill(chunk, column, ObjectIdGetDatum(chunk->table), false);
	else if (def->origin == AJ_FROM_SOURCE && chunk->deformer)
		aj_deform_column(chunk->deformer, column, ids, chunk->batch->size);
	else if (def->origin == AJ_FROM_SOURCE && chunk->is_filtered &&
			 chunk->schema->plan->nmarks > 0)
		aj_chunk_fill(chunk, column, (Datum) 0, true);
	else
		elog(ERROR, "the source of input %d did not supply column %d",
			 chunk->schema->input, column);
}

AjScanChunk *
aj_chunk_create(const AjSchema *schema, bool holds_tuples)
{
	AjScanChunk *chunk = palloc0(sizeof(AjScanChunk));

	chunk->schema = schema;
	chunk->rows.columns = palloc0(sizeof(AjColumn) * schema->layout.ncolumns);
	chunk->rows.decode = decode_column;
	chunk->buffers = palloc0(sizeof(AjColumn) * schema->layout.ncolumns);
	chunk->values = AllocSetContextCreate(
		CurrentMemoryContext, "eddy scan chunk", ALLOCSET_DEFAULT_SIZES);
	if (holds_tuples)
	{
		chunk->tuples = palloc(sizeof(HeapTupleHeader) * schema->batch_size);
		chunk->deformer = aj_deformer_create(chunk);
	}
	return chunk;
}

void
aj_chunk_reset(AjScanChunk *chunk)
{
	memset(chunk->rows.columns, 0,
		   sizeof(AjColumn) * chunk->schema->layout.ncolumns);
	MemoryContextReset(chunk->values);
	chunk->value_bytes = 0;
	chunk->pages = 0;
	chunk->neighbours = 0;
	chunk->nrows = 0;
	if (chunk->deformer)
		aj_deformer_reset(chunk->deformer);
}

/* Copies in one value of the next row; the caller then counts that row. */
void
aj_chunk_put(AjScanChunk *chunk, int column, Datum value, bool isnull)
{
	AjColumn *to = &chunk->rows.columns[column];
	AjColumnType type = chunk->schema->layout.types[column];

	if (chunk->nrows == 0)
		to->values = aj_chunk_buffer(chunk, column)->values;
	chunk->buffers[column].nulls[chunk->nrows] = isnull;
	if (isnull)
	{
		to->nulls = chunk->buffers[column].nulls;
		value = (Datum) 0;
	}
	else if (type.by_value)
		value = aj_sign_extend(value, type.length);
	else
	{
		value = aj_keep_value(value, type, chunk->values);
		chunk->value_bytes += aj_value_size(value, type.length);
	}
	to->values[chunk->nrows] = value;
}

/* Fills the serial column of the rows that are left in the batch, counting from "first". */
void
aj_chunk_number(AjScanChunk *chunk, uint64 first)
{
	const int column = chunk->schema->serial_column;
	const uint32 *ids = chunk->batch->ids[chunk->schema->input];
	Datum *values = aj_chunk_buffer(chunk, column)->values;

	Assert(chunk->schema->columns[column].origin == AJ_FROM_SERIAL);
	for (int i = 0; i < chunk->batch->size; i++)
		values[ids[i]] = first + i;
	chunk->rows.columns[column] = (AjColumn){values, NULL};
}

bool
aj_chunk_is_full(const AjScanChunk *chunk, int wanted)
{
	return chunk->nrows >= wanted || chunk->value_bytes >= AJ_MAX_CHUNK_BYTES;
}

/* Makes the chunk's rows the contents of a batch. */
void
aj_chunk_publish(AjScanChunk *chunk, AjBatch *batch)
{
	chunk->batch = batch;
	aj_batch_load(batch, chunk->schema->input, &chunk->rows, 0, chunk->nrows);
}
