/*-------------------------------------------------------------------------
 *
 * scan.h
 *	  Read an input once through, a window at a time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SCAN_H
#define AJ_SOURCE_SCAN_H

#include "source/chunk.h"

typedef struct AjScan AjScan;

typedef struct AjScanMethods
{
	/* Adds up to "wanted" rows to the empty window; may set "exhausted". */
	void (*read)(AjScan *scan, int wanted);

	/* Lets go of whatever the window's rows point into. */
	void (*release)(AjScan *scan);
	void (*restart)(AjScan *scan);
	void (*end)(AjScan *scan);
} AjScanMethods;

struct AjScan
{
	const AjScanMethods *methods;
	const AjSchema *schema;
	AjScanChunk *chunk; /* made by the first read */
	bool exhausted;

	/* Known for heap pages only. */
	double pages;
	double pages_read;
};

/* Makes the next rows the contents of a batch. */
static inline void
aj_scan_read(AjScan *scan, AjBatch *batch, int wanted)
{
	if (scan->chunk == NULL)
		scan->chunk =
			aj_chunk_create(scan->schema, scan->schema->plan->child == AJ_NONE);
	scan->methods->release(scan);
	aj_chunk_reset(scan->chunk);
	scan->methods->read(scan, wanted);
	aj_chunk_publish(scan->chunk, batch);
}

static inline void
aj_scan_restart(AjScan *scan)
{
	scan->methods->release(scan);
	scan->methods->restart(scan);
	scan->exhausted = false;
	scan->pages_read = 0;
}

#endif
