/*-------------------------------------------------------------------------
 *
 * window.c
 *	  The rows that were last read from a source.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "utils/memutils.h"

#include "expr/deferral.h"
#include "source/deform.h"
#include "source/window.h"

/* Wide rows end a window early, since it must copy them. */
#define AJ_MAX_WINDOW_BYTES ((Size) 256 * 1024)

/* The arrays, of batch_size elements, that a column is decoded to. */
AjColumn *
aj_window_buffer(AjWindow *window, int column)
{
	AjColumn *buffer = &window->buffers[column];

	if (buffer->values == NULL)
	{
		MemoryContext context = GetMemoryChunkContext(window);

		buffer->values = MemoryContextAlloc(
			context, sizeof(Datum) * window->schema->batch_size);
		buffer->nulls = MemoryContextAlloc(context, window->schema->batch_size);
	}
	return buffer;
}

static void
decode_ctids(AjWindow *window, const uint32 *ids, int n, Datum *values)
{
	const Datum *tids =
		window->rows.columns[window->schema->plan->tid_column].values;
	ItemPointer pointers =
		MemoryContextAlloc(window->values, sizeof(ItemPointerData) * n);

	for (int i = 0; i < n; i++)
	{
		ItemPointerSet(&pointers[i], aj_tid_block(tids[ids[i]]),
					   (OffsetNumber) tids[ids[i]]);
		values[ids[i]] = PointerGetDatum(&pointers[i]);
	}
}

/* Gives all rows the same value. */
static void
fill_column(AjWindow *window, int column, Datum value, bool isnull)
{
	const AjColumn *buffer = aj_window_buffer(window, column);

	for (int i = 0; i < window->nrows; i++)
		buffer->values[i] = value;
	if (isnull)
		memset(buffer->nulls, true, window->nrows);
	window->rows.columns[column] =
		(AjColumn){buffer->values, isnull ? buffer->nulls : NULL};
}

static void
decode_column(AjRows *rows, int column)
{
	AjWindow *window = (AjWindow *) rows;
	const AjColumnDef *def = &window->schema->columns[column];
	const uint32 *ids = window->batch->ids[window->schema->input];
	AjColumn *buffer = aj_window_buffer(window, column);

	if (def->origin == AJ_FROM_EXPR)
	{
		aj_expr_compute(def->expr, window->batch, ids, buffer, window->values);
		rows->columns[column] = *buffer;
	}
	else if (def->origin == AJ_FROM_KEY)
	{
		AjColumn *values = aj_rows_column(rows, def->key->values);
		MemoryContext caller = MemoryContextSwitchTo(window->values);

		aj_key_encode(&def->key->type, values, ids, window->batch->size,
					  buffer->values);
		MemoryContextSwitchTo(caller);
		rows->columns[column] = (AjColumn){buffer->values, values->nulls};
	}
	else if (def->origin == AJ_FROM_NEWNESS)
		fill_column(window, column, BoolGetDatum(window->schema->rows_are_new),
					false);
	else if (def->origin == AJ_FROM_MARK)
		fill_column(window, column,
					window->is_filtered ? AJ_MARK_PASSED : AJ_MARK_OPEN, false);
	else if (def->attribute == SelfItemPointerAttributeNumber &&
			 window->deformer)
	{
		decode_ctids(window, ids, window->batch->size, buffer->values);
		rows->columns[column] = (AjColumn){buffer->values, NULL};
	}
	else if (def->origin == AJ_FROM_SOURCE && window->deformer)
		aj_deform_column(window->deformer, column, ids, window->batch->size);
	else if (def->origin == AJ_FROM_SOURCE && window->is_filtered &&
			 window->schema->plan->nmarks > 0)
		fill_column(window, column, (Datum) 0, true);
	else
		elog(ERROR, "the source of input %d did not supply column %d",
			 window->schema->input, column);
}

AjWindow *
aj_window_create(const AjSchema *schema, bool holds_tuples)
{
	AjWindow *window = palloc0(sizeof(AjWindow));

	window->schema = schema;
	window->rows.columns = palloc0(sizeof(AjColumn) * schema->layout.ncolumns);
	window->rows.decode = decode_column;
	window->buffers = palloc0(sizeof(AjColumn) * schema->layout.ncolumns);
	window->values = AllocSetContextCreate(CurrentMemoryContext, "eddy window",
										   ALLOCSET_DEFAULT_SIZES);
	if (holds_tuples)
	{
		window->tuples = palloc(sizeof(HeapTupleHeader) * schema->batch_size);
		window->deformer = aj_deformer_create(window);
	}
	return window;
}

void
aj_window_reset(AjWindow *window)
{
	memset(window->rows.columns, 0,
		   sizeof(AjColumn) * window->schema->layout.ncolumns);
	MemoryContextReset(window->values);
	window->value_bytes = 0;
	window->nrows = 0;
	if (window->deformer)
		aj_deformer_reset(window->deformer);
}

/* Copies in one value of the next row; the caller then counts that row. */
void
aj_window_put(AjWindow *window, int column, Datum value, bool isnull)
{
	AjColumn *to = &window->rows.columns[column];
	AjColumnType type = window->schema->layout.types[column];

	if (window->nrows == 0)
		to->values = aj_window_buffer(window, column)->values;
	window->buffers[column].nulls[window->nrows] = isnull;
	if (isnull)
	{
		to->nulls = window->buffers[column].nulls;
		value = (Datum) 0;
	}
	else if (type.by_value)
		value = aj_sign_extend(value, type.length);
	else
	{
		value = aj_keep_value(value, type, window->values);
		window->value_bytes += aj_value_size(value, type.length);
	}
	to->values[window->nrows] = value;
}

bool
aj_window_is_full(const AjWindow *window, int wanted)
{
	return window->nrows >= wanted ||
		   window->value_bytes >= AJ_MAX_WINDOW_BYTES;
}

/* Makes the window's rows the contents of a batch. */
void
aj_window_publish(AjWindow *window, AjBatch *batch)
{
	window->batch = batch;
	aj_batch_load(batch, window->schema->input, &window->rows, 0,
				  window->nrows);
}
