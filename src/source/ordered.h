/*-------------------------------------------------------------------------
 *
 * ordered.h
 *	  Read a table in the order of a B-tree.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_ORDERED_H
#define AJ_SOURCE_ORDERED_H

#include "source/scan.h"

extern AjScan *aj_ordered_scan_create(const AjSchema *schema, EState *estate,
									  int eflags);

#endif
