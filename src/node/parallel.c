/*-------------------------------------------------------------------------
 *
 * parallel.c
 *	  Connect a parallel eddy to the work queue in its Gather's shared memory.
 *
 * None of these callbacks need ever run: an eddy without a queue does the whole join.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/eddy.h"
#include "node/node.h"
#include "parallel/work_queue.h"

/*
 * This is the node's part of the shared memory.  A worker needs the segment's handle to
 * attach to the queue's files.
 */
typedef struct AjSharedNode
{
	dsm_handle segment;
	AjSharedWorkQueue queue;
} AjSharedNode;

static AjEddy *
eddy_of(CustomScanState *scan)
{
	return ((AjNode *) scan)->eddy;
}

Size
aj_node_estimate_shared(CustomScanState *scan, ParallelContext *context)
{
	return sizeof(AjSharedNode);
}

void
aj_node_initialize_shared(CustomScanState *scan, ParallelContext *context,
						  void *shared)
{
	AjSharedNode *node = shared;

	if (context->seg == NULL)
		return;
	node->segment = dsm_segment_handle(context->seg);
	aj_eddy_open_queue(eddy_of(scan), &node->queue, context->seg,
					   &context->nworkers_launched);
}

void
aj_node_reinitialize_shared(CustomScanState *scan, ParallelContext *context,
							void *shared)
{
	aj_eddy_reset_queue(eddy_of(scan));
}

void
aj_node_attach_shared(CustomScanState *scan, shm_toc *toc, void *shared)
{
	AjSharedNode *node = shared;

	aj_eddy_attach_queue(eddy_of(scan), &node->queue,
						 dsm_find_mapping(node->segment));
}

/*
 * Leaves the queue.  Core also calls this between fetches, but only for a plan that runs
 * without workers.
 */
void
aj_node_shut_down(CustomScanState *scan)
{
	aj_eddy_leave_queue(eddy_of(scan));
}
