/*-------------------------------------------------------------------------
 *
 * parallel.c
 *	  Connect a parallel eddy to the board in its Gather's shared memory.
 *
 * None of these callbacks need ever run: an eddy without a board does the whole join.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/eddy.h"
#include "node/node.h"
#include "parallel/board.h"

typedef struct AjSharedNode
{
	dsm_handle segment;
	AjSharedBoard board;
} AjSharedNode;

static AjEddy *
eddy_of(CustomScanState *scan)
{
	return ((AjNode *) scan)->eddy;
}

Size
aj_parallel_estimate(CustomScanState *scan, ParallelContext *context)
{
	return sizeof(AjSharedNode);
}

void
aj_parallel_initialize(CustomScanState *scan, ParallelContext *context,
					   void *shared)
{
	AjSharedNode *node = shared;

	if (context->seg == NULL)
		return;
	node->segment = dsm_segment_handle(context->seg);
	aj_eddy_open_board(eddy_of(scan), &node->board, context->seg,
					   &context->nworkers_launched);
}

void
aj_parallel_reinitialize(CustomScanState *scan, ParallelContext *context,
						 void *shared)
{
	aj_eddy_reset_board(eddy_of(scan));
}

void
aj_parallel_attach(CustomScanState *scan, shm_toc *toc, void *shared)
{
	AjSharedNode *node = shared;

	aj_eddy_attach_board(eddy_of(scan), &node->board,
						 dsm_find_mapping(node->segment));
}

/* Core also calls this between fetches, but only of a plan that runs without workers. */
void
aj_parallel_shut_down(CustomScanState *scan)
{
	aj_eddy_leave_board(eddy_of(scan));
}
