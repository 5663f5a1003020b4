/*-------------------------------------------------------------------------
 *
 * heap.h
 *	  Read heap tables a page at a time.
 *
 * An input's pages are numbered through all of its parts.  A scan reads a range of them
 * in order, so the rows of a single table come in TID order.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_HEAP_H
#define AJ_SOURCE_HEAP_H

#include "source/scan.h"

typedef struct AjPageRange
{
	uint64 first;
	uint64 end;
} AjPageRange;

#define AJ_NO_PAUSE PG_UINT64_MAX

extern AjScan *aj_heap_scan_create(const AjSchema *schema, EState *estate,
								   int eflags);
extern void aj_heap_scan_prune(AjScan *scan, const Bitmapset *parts);

/* For dividing a scan among processes. */
extern const BlockNumber *aj_heap_scan_sizes(AjScan *scan);
extern AjPageRange aj_heap_scan_unread(AjScan *scan);
extern void aj_heap_scan_limit(AjScan *scan, uint64 pause, uint64 end);
extern void aj_heap_scan_seek(AjScan *scan, const BlockNumber *sizes,
							  AjPageRange range, uint64 last_tid);

static inline int
aj_heap_table_count(const AjPlanInput *input)
{
	return Max(input->nparts, 1);
}

#endif
