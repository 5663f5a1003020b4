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

/*
 * A chunk pins at most half the ring of buffers in which the server reads a large table.
 */
#define AJ_MAX_PINS 16

extern int aj_most_pins(Relation table);
extern AjScan *aj_heap_scan_create(const AjSchema *schema,
								   const PlanState *node, int eflags);

#endif
