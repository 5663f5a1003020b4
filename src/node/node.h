/*-------------------------------------------------------------------------
 *
 * node.h
 *	  The eddy as a plan node.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_NODE_NODE_H
#define AJ_NODE_NODE_H

#include "nodes/extensible.h"

#include "compat.h"

typedef struct AjNode
{
	CustomScanState scan;
	struct AjEddy *eddy;

	/*
	 * The slot that rows are handed on in, and each attribute's output column.
	 */
	TupleTableSlot *slot;
	int nattributes;
	int *attributes;
	int *columns;
	bool projects;

	uint32 next_row;
	uint32 nrows;
} AjNode;

extern const CustomScanMethods aj_scan_methods;

extern void aj_explain(CustomScanState *scan, List *ancestors,
					   ExplainState *es);

#endif
