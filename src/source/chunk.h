/*-------------------------------------------------------------------------
 *
 * chunk.h
 *	  The rows that were last read from a source.
 *
 * A chunk holds either heap tuples or values.  Whatever it lacks is decoded
 * or computed when first asked for, and only for the rows that are still in
 * its batch.  That batch may shrink, but must keep the chunk's input live.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_CHUNK_H
#define AJ_SOURCE_CHUNK_H

#include "access/htup.h"

#include "source/schema.h"

/*
 * Up to a batch of one input's rows, as a source has just delivered them.
 *
 * A scan, a B-tree or an index loop owns the chunk, and resets it before each read.  So
 * its values are good only until the next read, unless a SteM has copied them.
 */
typedef struct AjScanChunk
{
	/* This must come first, since the decode callback casts it to the chunk. */
	AjRows rows;

	const AjSchema *schema;
	AjBatch *batch;
	int nrows;

	/* Each column is decoded to its buffer, whose arrays are made on first use. */
	AjColumn *buffers;

	/*
	 * This context holds copied and computed values, and is reset with the chunk.  The
	 * source has put roughly "value_bytes" into it.
	 */
	MemoryContext values;
	Size value_bytes;

	/* A B-tree has turned to so many heap pages, or a child has accessed so many buffers. */
	int64 pages;

	/* A B-tree has found so many keys just after the one before. */
	int neighbours;

	/* Another eddy has supplied the columns, which are its own. */
	bool is_supplied;

	/* A child has applied all filters, and has left out the columns that only they read. */
	bool is_filtered;

	/* Both are NULL in a chunk that holds values instead of heap tuples. */
	HeapTupleHeader *tuples;
	struct AjDeformer *deformer;

	/* A scan of pages notes the table that they are of. */
	Oid table;
} AjScanChunk;

extern AjScanChunk *aj_chunk_create(const AjSchema *schema, bool holds_tuples);
extern void aj_chunk_reset(AjScanChunk *chunk);
extern AjColumn *aj_chunk_buffer(AjScanChunk *chunk, int column);
extern void aj_chunk_put(AjScanChunk *chunk, int column, Datum value,
						 bool isnull);
extern void aj_chunk_fill(AjScanChunk *chunk, int column, Datum value,
						  bool isnull);
extern void aj_chunk_number(AjScanChunk *chunk, uint64 first);
extern bool aj_chunk_is_full(const AjScanChunk *chunk, int wanted);
extern void aj_chunk_publish(AjScanChunk *chunk, AjBatch *batch);

#endif
