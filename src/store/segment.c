/*-------------------------------------------------------------------------
 *
 * segment.c
 *	  Some rows as a string of bytes, for a file or another process.
 *
 * In a segment each column has a word that says whether null flags follow, and then
 * its values.  Everything starts on a multiple of four bytes.  A TOAST pointer is
 * written as it is, since the query's snapshot keeps its value alive.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/segment.h"
#include "store/value.h"

/* A segment ends with the row that takes its long values past this. */
#define AJ_SEGMENT_BYTES 16384

static inline void *
claim(StringInfo buffer, Size size)
{
	const int padded = (int) INTALIGN(size);
	char *start;

	if (unlikely(padded >= buffer->maxlen - buffer->len))
		enlargeStringInfo(buffer, padded);
	start = buffer->data + buffer->len;
	if (padded > 0)
		*(int32 *) (start + padded - sizeof(int32)) = 0;
	buffer->len += padded;
	return start;
}

static inline const void *
take(StringInfo buffer, Size size)
{
	const char *start = buffer->data + buffer->cursor;

	buffer->cursor += (int) INTALIGN(size);
	return start;
}

static void
pack_column(StringInfo buffer, const AjValues *from, const uint32 *positions,
			int n)
{
	const Datum *values = from->column.values;
	const bool *nulls = from->column.nulls;
	const uint32 *ids = from->ids;

	*(int32 *) claim(buffer, sizeof(int32)) = nulls != NULL;
	if (nulls)
	{
		bool *to = claim(buffer, n);

		for (int i = 0; i < n; i++)
			to[i] = nulls[ids[positions[i]]];
	}
	if (from->type.by_value && from->type.length <= sizeof(int32))
	{
		int32 *to = claim(buffer, sizeof(int32) * n);

		for (int i = 0; i < n; i++)
			to[i] = (int32) values[ids[positions[i]]];
	}
	else if (from->type.by_value)
	{
		char *to = claim(buffer, sizeof(Datum) * n);

		for (int i = 0; i < n; i++)
			memcpy(to + sizeof(Datum) * i, &values[ids[positions[i]]],
				   sizeof(Datum));
	}
	else
	{
		for (int i = 0; i < n; i++)
		{
			uint32 row = ids[positions[i]];
			Size size;

			if (nulls && nulls[row])
				continue;
			size = aj_value_size(values[row], from->type.length);
			memcpy(claim(buffer, size), DatumGetPointer(values[row]), size);
		}
	}
}

static int
segment_rows(const AjValues *columns, int ncolumns, const uint32 *positions,
			 int n)
{
	Size bytes = 0;
	bool any_long = false;

	for (int c = 0; c < ncolumns; c++)
		any_long |= !columns[c].type.by_value;
	for (int i = 0; any_long && i < n; i++)
	{
		for (int c = 0; c < ncolumns; c++)
		{
			uint32 row = columns[c].ids[positions[i]];

			if (!columns[c].type.by_value &&
				!aj_column_is_null(&columns[c].column, row))
				bytes += aj_value_size(columns[c].column.values[row],
									   columns[c].type.length);
		}
		if (bytes > AJ_SEGMENT_BYTES)
			return i + 1;
	}
	return n;
}

/* Makes the buffer a segment of the first rows at some positions; returns how many. */
int
aj_segment_pack(StringInfo buffer, int tag, const AjValues *columns,
				int ncolumns, const uint32 *positions, int n)
{
	const int nrows = segment_rows(columns, ncolumns, positions, n);

	buffer->len = sizeof(AjSegment);
	for (int c = 0; c < ncolumns; c++)
		pack_column(buffer, &columns[c], positions, nrows);
	*(AjSegment *) buffer->data =
		(AjSegment){tag, nrows, buffer->len - (int) sizeof(AjSegment)};
	return nrows;
}

/* Empties the buffer, and returns the place for the bytes that follow a segment's header. */
void *
aj_segment_prepare(StringInfo buffer, AjSegment segment)
{
	resetStringInfo(buffer);
	return claim(buffer, segment.bytes);
}

/* The next column of those bytes.  Its nulls and long values stay in the buffer. */
void
aj_segment_unpack_column(StringInfo buffer, AjColumnType type, int n,
						 AjColumn *to)
{
	bool has_nulls = *(const int32 *) take(buffer, sizeof(int32));

	to->nulls = has_nulls ? (bool *) take(buffer, n) : NULL;
	if (type.by_value && type.length <= sizeof(int32))
	{
		const int32 *from = take(buffer, sizeof(int32) * n);

		for (int i = 0; i < n; i++)
			to->values[i] = (Datum) (int64) from[i];
	}
	else if (type.by_value)
		memcpy(to->values, take(buffer, sizeof(Datum) * n), sizeof(Datum) * n);
	else
	{
		for (int i = 0; i < n; i++)
		{
			to->values[i] = (Datum) 0;
			if (aj_column_is_null(to, i))
				continue;
			to->values[i] = PointerGetDatum(buffer->data + buffer->cursor);
			take(buffer, aj_value_size(to->values[i], type.length));
		}
	}
}
