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

#include "eddy/crew.h"
#include "node/node.h"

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

/* The leader's es_query_dsa is set only while core runs these callbacks. */
static AjBoard *
attach(AjEddy *eddy, AjSharedNode *shared)
{
	eddy->crew->board = (AjBoard){&shared->board, eddy->estate->es_query_dsa};
	return &eddy->crew->board;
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
	AjEddy *eddy = eddy_of(scan);

	if (context->seg == NULL)
		return;
	((AjSharedNode *) shared)->segment = dsm_segment_handle(context->seg);
	aj_board_init(attach(eddy, shared), context->seg);
	eddy->crew->launched = &context->nworkers_launched;
	aj_crew_admit_leader(eddy);
}

/* The leader's own rescan may come before this or after it. */
void
aj_parallel_reinitialize(CustomScanState *scan, ParallelContext *context,
						 void *shared)
{
	AjEddy *eddy = eddy_of(scan);

	if (eddy->crew->board.shared == NULL)
		return;
	if (eddy->crew->has_joined)
		aj_spill_end(eddy);
	aj_report_collect(eddy);
	aj_board_reset(&eddy->crew->board);
	aj_crew_admit_leader(eddy);
}

void
aj_parallel_attach(CustomScanState *scan, shm_toc *toc, void *shared)
{
	AjSharedNode *node = shared;

	SharedFileSetAttach(&attach(eddy_of(scan), node)->shared->files,
						dsm_find_mapping(node->segment));
}

/* Core also calls this between fetches, but only of a plan that runs without workers. */
void
aj_parallel_shut_down(CustomScanState *scan)
{
	AjEddy *eddy = eddy_of(scan);

	if (eddy->crew == NULL || eddy->crew->board.shared == NULL)
		return;
	if (eddy->crew->is_leader)
		aj_report_collect(eddy);
	else
		aj_report_send(eddy);
	aj_crew_leave(eddy);
}
