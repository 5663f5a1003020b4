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
#include "source/ordered.h"

/* "child" is the plan that supplies the rows, or NULL if the table's pages are read. */
AjScan *
aj_scan_create(const AjSchema *schema, AjChild *child, const PlanState *node,
			   int eflags)
{
	Assert((child == NULL) == (schema->plan->child == AJ_NONE));
	if (child != NULL)
		return aj_child_scan_create(schema, child);
	return OidIsValid(schema->plan->order_index) ?
			   aj_ordered_scan_create(schema, node->state, eflags) :
			   aj_heap_scan_create(schema, node, eflags);
}
