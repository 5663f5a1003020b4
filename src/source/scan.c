/*-------------------------------------------------------------------------
 *
 * scan.c
 *	  Choose the kind of scan that reads an input.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "source/child.h"
#include "source/heap.h"

/* "child" is the plan that supplies the rows, or NULL if the table's pages are read. */
AjScan *
aj_scan_create(const AjSchema *schema, AjChild *child, const PlanState *node,
			   int eflags)
{
	Assert((child == NULL) == (schema->plan->child == AJ_NONE));
	return child ? aj_child_scan_create(schema, child) :
				   aj_heap_scan_create(schema, node, eflags);
}
