/*-------------------------------------------------------------------------
 *
 * membership.c
 *	  Join and leave the other processes of a parallel eddy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/parallel.h"

#include "eddy/flow/flow.h"
#include "eddy/parallel/attach.h"
#include "eddy/parallel/parallel.h"

/*
 * Polls are this many nanoseconds apart on the eddy's clock.  That is a thousand steps,
 * and far less than launching workers takes.
 */
#define AJ_POLL_INTERVAL 100000.0

/*
 * Work repays a launch if it takes this many times as long.  A worker saves half of it at
 * best, and loses about half of that to mapping the shared pages that it touches.
 */
#define AJ_LEAST_SHARED_WORK 4

/* After a head start of this many launches, one that is wasted adds at most a tenth. */
#define AJ_MOST_HEAD_START 10

void
aj_parallel_create(AjEddy *eddy)
{
	eddy->parallel =
		MemoryContextAllocZero(eddy->budget.context, sizeof(AjParallel));
	eddy->parallel->is_leader = !IsParallelWorker();
	eddy->parallel->awaited = AJ_NONE;
	eddy->hooks = &aj_parallel_hooks;
}

/*
 * Begins a head start, during which the leader runs without the queue and watches for
 * enough work to be worth launching workers.
 */
void
aj_parallel_begin_head_start(AjEddy *eddy, double launch_time)
{
	Assert(eddy->parallel->is_leader && !eddy->parallel->has_joined);
	eddy->parallel->alone_since = aj_nanoseconds();
	eddy->parallel->launch_time = launch_time;
}

/* Ends a head start.  "goes_on" says that it has not finished the join. */
void
aj_parallel_end_head_start(AjEddy *eddy, bool goes_on)
{
	eddy->parallel->alone_since = 0;
	eddy->parallel->has_head_start = goes_on;
}

/*
 * Makes a leader that has had a head start the first member, since it has the whole join.
 * The queue must be new, and no worker may have been launched.
 */
static void
admit_leader(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;

	if (parallel->has_head_start)
		parallel->has_joined = parallel->has_shared =
			aj_queue_join(&parallel->queue);
	parallel->has_head_start = false;
}

/*
 * Notes the queue and its area.  The area is kept because the leader's es_query_dsa is
 * set only while core sets shared memory up.
 */
static AjWorkQueue *
attach(AjEddy *eddy, AjSharedWorkQueue *shared)
{
	eddy->parallel->queue = (AjWorkQueue){shared, eddy->estate->es_query_dsa};
	return &eddy->parallel->queue;
}

/* Sets the queue up, in the leader.  Core will put the number of workers in "launched". */
void
aj_eddy_open_queue(AjEddy *eddy, AjSharedWorkQueue *shared,
				   dsm_segment *segment, const int *launched)
{
	aj_queue_init(attach(eddy, shared), segment);
	eddy->parallel->launched = launched;
	admit_leader(eddy);
}

/* Connects a worker to the queue that the leader has set up. */
void
aj_eddy_attach_queue(AjEddy *eddy, AjSharedWorkQueue *shared,
					 dsm_segment *segment)
{
	SharedFileSetAttach(&attach(eddy, shared)->shared->files, segment);
}

/* Empties the queue for a new scan.  The leader's own rescan may come before or after. */
void
aj_eddy_reset_queue(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;

	if (parallel->queue.shared == NULL)
		return;
	if (parallel->has_joined)
		aj_spill_end(eddy);
	aj_report_collect(eddy);
	aj_queue_reset(&parallel->queue);
	admit_leader(eddy);
}

/*
 * Tells the queue that the eddy is about to run, and joins it the first time in a scan.
 * All but the first process begin without work.
 */
void
aj_parallel_enter(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;

	aj_parallel_poll_soon(eddy);
	if (parallel->queue.shared == NULL || parallel->alone_since != 0)
		return;
	aj_queue_enter(&parallel->queue);
	if (parallel->has_joined)
		return;
	parallel->has_joined = parallel->has_shared = true;
	if (!aj_queue_join(&parallel->queue))
		aj_status_set_phase(eddy->status, AJ_PHASE_IDLE);
	else if (aj_queue_plugin())
		aj_queue_plugin()->joined_first(&parallel->queue, parallel->launched);
}

void
aj_parallel_exit(AjEddy *eddy)
{
	if (aj_has_queue(eddy))
		aj_queue_exit(&eddy->parallel->queue);
}

/*
 * Should the head start end?  It must if a SteM is about to spill, since that has to know
 * first whether its files are to be shared.
 */
static bool
needs_workers(AjEddy *eddy, int awaited)
{
	const AjParallel *parallel = eddy->parallel;
	const double launches =
		(double) (aj_nanoseconds() - parallel->alone_since) /
		parallel->launch_time;
	double left;

	if (awaited != AJ_NONE && eddy->inputs[awaited].model->lacks_room)
		return true;

	/* The first batches are small and cold, so their pace overstates the work. */
	if (launches < 1)
		return false;
	left = aj_sharing_work_left(&eddy->policy, AJ_NONE);
	if (awaited != AJ_NONE)
		left += aj_sharing_work_left(&eddy->policy, awaited);
	return left > AJ_LEAST_SHARED_WORK * parallel->launch_time ||
		   launches > AJ_MOST_HEAD_START;
}

/* Looks to the other processes, between two steps.  Returns true to end a head start. */
bool
aj_parallel_poll(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;
	int awaited = parallel->awaited;

	if (parallel->alone_since == 0 && !parallel->has_joined)
	{
		eddy->next_poll = INFINITY;
		return false;
	}

	/* Since tuples waited for the input, it may have been completed or made the driver. */
	if (awaited != AJ_NONE && (eddy->inputs[awaited].scan->exhausted ||
							   awaited == aj_eddy_driver(eddy)->number))
		awaited = AJ_NONE;
	parallel->awaited = AJ_NONE;
	eddy->next_poll =
		aj_eddy_now(eddy) +
		(eddy->policy.routing.is_random ? AJ_COST_STEP : AJ_POLL_INTERVAL);
	aj_sharing_observe(&eddy->policy,
					   eddy->drive.earlier_preparation +
						   eddy->drive.preparation,
					   eddy->drive.active ? eddy->drive.rows : 0);
	if (parallel->alone_since != 0)
		return needs_workers(eddy, awaited);
	aj_offer_consider(eddy, awaited);
	return false;
}

/*
 * Prepares for a new scan, once the workers of the last one have gone.  Returns true if
 * that scan was shared, so that none of the eddy's SteMs can be kept.
 */
bool
aj_parallel_reset(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;
	const bool has_shared = parallel->has_shared;

	parallel->has_joined = parallel->has_shared = parallel->has_head_start =
		false;
	parallel->offer.kind = parallel->task.kind = AJ_OFFER_NONE;
	parallel->remaining = parallel->task_remaining = InvalidDsaPointer;
	parallel->awaited = AJ_NONE;
	return has_shared;
}

/*
 * Leaves the queue, because the shared memory is about to go and nothing more is wanted
 * of the eddy.  If this is the leader, or a process that has work left, then the other
 * processes' rows are of no use either, so the queue is stopped.
 */
void
aj_eddy_leave_queue(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;

	if (parallel == NULL || parallel->queue.shared == NULL)
		return;
	if (parallel->is_leader)
		aj_report_collect(eddy);
	else
		aj_report_send(eddy);
	if (parallel->is_leader ||
		(parallel->has_joined && eddy->status->phase != AJ_PHASE_END))
		aj_queue_stop(&parallel->queue);
	aj_spill_end(eddy);
	parallel->queue.shared = NULL;
	parallel->has_joined = false;
	parallel->offer.kind = AJ_OFFER_NONE;
}
