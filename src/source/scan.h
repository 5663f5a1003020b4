/*-------------------------------------------------------------------------
 *
 * scan.h
 *	  Read an input once through, a chunk at a time.
 *
 * This is all that an eddy knows of heap scans and child plans.  A new source of
 * rows needs only to provide these methods.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SCAN_H
#define AJ_SOURCE_SCAN_H

#include "source/chunk.h"

typedef struct AjScan AjScan;

/* Pages are numbered through all of an input's tables.  "end" is not in the range. */
typedef struct AjPageRange
{
	uint64 first;
	uint64 end;
} AjPageRange;

#define AJ_NO_PAUSE PG_UINT64_MAX

/* Each kind of scan provides these methods. */
typedef struct AjScanMethods
{
	/* Adds up to "wanted" rows to the empty chunk, and may set "exhausted". */
	void (*read)(AjScan *scan, int wanted);

	/* Lets go of whatever the chunk's rows point into, such as pinned pages. */
	void (*release)(AjScan *scan);

	/* Goes back to the first row, and undoes any pruning. */
	void (*restart)(AjScan *scan);

	void (*end)(AjScan *scan);

	/* May leave out whatever has yet to be read of these parts of the input. */
	void (*prune)(AjScan *scan, const Bitmapset *parts);

	/*
	 * The other methods divide a scan among processes.  They are NULL in a scan
	 * without pages.
	 */

	/* Returns the size of each table, which fixes the numbering of the pages. */
	const BlockNumber *(*sizes)(AjScan *scan);

	/* Returns the pages of which no row has been read. */
	AjPageRange (*unread)(AjScan *scan);

	/*
	 * Makes the scan wait before page "pause", and end before page "end".  No row
	 * of either page may have been read.
	 */
	void (*limit)(AjScan *scan, uint64 pause, uint64 end);

	/*
	 * Goes on with some pages of a scan that had these sizes.  Rows up to
	 * "last_tid" are left out, unless that is 0.
	 */
	void (*seek)(AjScan *scan, const BlockNumber *sizes, AjPageRange range,
				 uint64 last_tid);
} AjScanMethods;

/*
 * The cursor of one input.  Each kind of scan embeds this as its first field.  It lives
 * as long as the eddy.  Its methods write it, except that the eddy declares it exhausted
 * when another process has supplied the rows.
 */
struct AjScan
{
	const AjScanMethods *methods;
	const AjSchema *schema;

	/* The chunk holds the rows that were read last.  The first read creates it. */
	AjScanChunk *chunk;
	bool exhausted;

	/* It began in the middle of a table, so its rows are not in the order of their TIDs. */
	bool is_rotated;

	/* These are 0 in a scan without pages. */
	int ntables;
	double pages;
	double pages_read;
};

struct AjChild;

extern AjScan *aj_scan_create(const AjSchema *schema, struct AjChild *child,
							  const PlanState *node, int eflags);

static inline bool
aj_scan_has_pages(const AjScan *scan)
{
	return scan->methods->seek != NULL;
}

static inline void
aj_scan_release(AjScan *scan)
{
	scan->methods->release(scan);
}

/* Makes the next rows the contents of a batch. */
static inline void
aj_scan_read(AjScan *scan, AjBatch *batch, int wanted)
{
	Assert(!scan->exhausted && wanted > 0);
	if (scan->chunk == NULL)
		scan->chunk =
			aj_chunk_create(scan->schema, scan->schema->plan->child == AJ_NONE);
	aj_scan_release(scan);
	aj_chunk_reset(scan->chunk);
	scan->methods->read(scan, wanted);
	aj_chunk_publish(scan->chunk, batch);
}

static inline void
aj_scan_restart(AjScan *scan)
{
	aj_scan_release(scan);
	scan->methods->restart(scan);
	scan->exhausted = scan->is_rotated = false;
	scan->pages_read = 0;
}

#endif
