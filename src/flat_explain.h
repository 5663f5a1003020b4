/*-------------------------------------------------------------------------
 *
 * flat_explain.h
 *	  Edit the first line of the extension's nodes in a text plan.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_FLAT_EXPLAIN_H
#define AJ_FLAT_EXPLAIN_H

#include "nodes/extensible.h"

#include "compat.h"

extern bool aj_explain_is_flat(const ExplainState *es);
extern void aj_flatten_node_name(CustomScanState *scan, List *ancestors,
								 ExplainState *es);

#endif
