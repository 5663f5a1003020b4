/*-------------------------------------------------------------------------
 *
 * heading.h
 *	  The first line of the extension's nodes in a text plan.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_HEADING_H
#define AJ_HEADING_H

#include "nodes/extensible.h"

#include "compat.h"

extern bool aj_explain_is_flat(const ExplainState *es);
extern void aj_explain_heading(CustomScanState *scan, List *ancestors,
							   ExplainState *es);

#endif
