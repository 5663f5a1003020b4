/*-------------------------------------------------------------------------
 *
 * chunk.h
 *	  The rows that were last read from a source.
 *
 * A window holds either heap tuples or values.  Whatever it lacks is decoded
 * or computed when first asked for, and only for the rows that are still in
 * its batch.  That batch may shrink, but must keep the window's input live.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_CHUNK_H
#define AJ_SOURCE_CHUNK_H

#include "access/htup.h"

#include "source/schema.h"

typedef struct AjScanChunk
{
	AjRows rows; /* must be first */
	const AjSchema *schema;
	AjBatch *batch;
	int nrows;
	AjColumn *buffers;	  /* where each column is decoded to */
	MemoryContext values; /* reset with the window */
	Size value_bytes;	  /* roughly how much sources put there */

	/* A child has applied all filters, and has left out the columns that only they read. */
	bool is_filtered;

	HeapTupleHeader *tuples;
	struct AjDeformer *deformer; /* NULL while the window holds values */
} AjScanChunk;

extern AjScanChunk *aj_chunk_create(const AjSchema *schema, bool holds_tuples);
extern void aj_chunk_reset(AjScanChunk *chunk);
extern AjColumn *aj_chunk_buffer(AjScanChunk *chunk, int column);
extern void aj_chunk_put(AjScanChunk *chunk, int column, Datum value,
						 bool isnull);
extern bool aj_chunk_is_full(const AjScanChunk *chunk, int wanted);
extern void aj_chunk_publish(AjScanChunk *chunk, AjBatch *batch);

#endif
