/*-------------------------------------------------------------------------
 *
 * crew.c
 *	  Join and leave the other processes of a parallel eddy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/parallel.h"

#include "eddy/crew/crew.h"
#include "eddy/eddy.h"
#include "eddy/spill/spill.h"

/* On the eddy's clock, in nanoseconds: a thousand steps, and far less than a launch. */
#define AJ_POLL_INTERVAL 100000.0

/* In multiples of a launch's time: the work that repays one, and the longest head start. */
#define AJ_LEAST_SHARED_WORK 2
#define AJ_MOST_HEAD_START 3

/*
 * Under "routing = random" the first process waits for a second, so that tests share even
 * tiny joins.  A worker cannot tell whether one will come.  Both are in milliseconds.
 */
#define AJ_TEST_LEADER_WAIT 200
#define AJ_TEST_WORKER_WAIT 10

void
aj_crew_create(AjEddy *eddy)
{
	eddy->crew = MemoryContextAllocZero(eddy->budget.context, sizeof(AjCrew));
	eddy->crew->is_leader = !IsParallelWorker();
	eddy->crew->awaited = AJ_NONE;
}

/* The board is new, and no worker has been launched. */
static void
admit_leader(AjEddy *eddy)
{
	AjCrew *crew = eddy->crew;

	if (crew->has_head_start)
		crew->has_joined = crew->has_shared = aj_board_join(&crew->board);
	crew->has_head_start = false;
}

/* The leader's es_query_dsa is set only while core sets shared memory up. */
static AjBoard *
attach(AjEddy *eddy, AjSharedBoard *shared)
{
	eddy->crew->board = (AjBoard){shared, eddy->estate->es_query_dsa};
	return &eddy->crew->board;
}

/* In the leader.  "launched" is where core will put the number of workers. */
void
aj_eddy_open_board(AjEddy *eddy, AjSharedBoard *shared, dsm_segment *segment,
				   const int *launched)
{
	aj_board_init(attach(eddy, shared), segment);
	eddy->crew->launched = launched;
	admit_leader(eddy);
}

/* In a worker. */
void
aj_eddy_attach_board(AjEddy *eddy, AjSharedBoard *shared, dsm_segment *segment)
{
	SharedFileSetAttach(&attach(eddy, shared)->shared->files, segment);
}

/* In the leader, whose own rescan may come before this or after it. */
void
aj_eddy_reset_board(AjEddy *eddy)
{
	AjCrew *crew = eddy->crew;

	if (crew->board.shared == NULL)
		return;
	if (crew->has_joined)
		aj_spill_end(eddy);
	aj_report_collect(eddy);
	aj_board_reset(&crew->board);
	admit_leader(eddy);
}

/* Whenever the eddy is to run.  All but the first process begin without work. */
void
aj_crew_enter(AjEddy *eddy)
{
	AjCrew *crew = eddy->crew;

	eddy->next_poll = 0;
	if (crew->board.shared == NULL || crew->alone_since != 0)
		return;
	aj_board_enter(&crew->board);
	if (crew->has_joined)
		return;
	crew->has_joined = crew->has_shared = true;
	if (!aj_board_join(&crew->board))
		eddy->phase = AJ_PHASE_IDLE;
	else if (eddy->policy.routing.is_random &&
			 (crew->launched == NULL || *crew->launched > 0))
		aj_board_linger(&crew->board, true,
						crew->launched ? AJ_TEST_LEADER_WAIT :
										 AJ_TEST_WORKER_WAIT);
}

void
aj_crew_exit(AjEddy *eddy)
{
	if (aj_has_board(eddy))
		aj_board_exit(&eddy->crew->board);
}

/* A SteM that is about to spill must know first whether its files are to be shared. */
static bool
needs_workers(AjEddy *eddy, int awaited)
{
	const AjCrew *crew = eddy->crew;
	double left = aj_sharing_work_left(&eddy->policy, AJ_NONE);

	if (awaited != AJ_NONE)
		left += aj_sharing_work_left(&eddy->policy, awaited);
	return (awaited != AJ_NONE && eddy->inputs[awaited].may_spill) ||
		   left > AJ_LEAST_SHARED_WORK * crew->launch_time ||
		   (double) (aj_nanoseconds() - crew->alone_since) >
			   AJ_MOST_HEAD_START * crew->launch_time;
}

/* Looks to the other processes, between two steps.  True if a head start is to end. */
bool
aj_crew_poll(AjEddy *eddy)
{
	AjCrew *crew = eddy->crew;
	int awaited = crew->awaited;

	if (crew->alone_since == 0 && !crew->has_joined)
	{
		eddy->next_poll = INFINITY;
		return false;
	}
	if (awaited != AJ_NONE && eddy->inputs[awaited].scan->exhausted)
		awaited = AJ_NONE;
	crew->awaited = AJ_NONE;
	eddy->next_poll =
		aj_eddy_now(eddy) +
		(eddy->policy.routing.is_random ? AJ_COST_STEP : AJ_POLL_INTERVAL);
	aj_sharing_observe(&eddy->policy,
					   eddy->drive.earlier_preparation +
						   eddy->drive.preparation,
					   eddy->drive.active ? eddy->drive.rows : 0);
	if (crew->alone_since != 0)
		return needs_workers(eddy, awaited);
	aj_offer_consider(eddy, awaited);
	return false;
}

/* For a new scan.  The workers of the last one have gone. */
void
aj_crew_reset(AjEddy *eddy)
{
	AjCrew *crew = eddy->crew;

	crew->has_joined = crew->has_shared = crew->has_head_start = false;
	crew->offer.kind = crew->task.kind = AJ_OFFER_NONE;
	crew->views = crew->task_views = InvalidDsaPointer;
	crew->awaited = AJ_NONE;
	if (!aj_set_is_empty(crew->suspended_streams))
		eddy->former_streams = crew->suspended_streams;
	crew->suspended_streams = AJ_EMPTY_SET;
}

/*
 * The shared memory is about to go, and nothing more is wanted of the eddy.  If that is
 * so of a process that has work left, the other processes' rows are of no use either.
 */
void
aj_eddy_leave_board(AjEddy *eddy)
{
	AjCrew *crew = eddy->crew;

	if (crew == NULL || crew->board.shared == NULL)
		return;
	if (crew->is_leader)
		aj_report_collect(eddy);
	else
		aj_report_send(eddy);
	if (crew->is_leader || (crew->has_joined && eddy->phase != AJ_PHASE_END))
		aj_board_stop(&crew->board);
	aj_spill_end(eddy);
	crew->board.shared = NULL;
	crew->has_joined = false;
	crew->offer.kind = AJ_OFFER_NONE;
}
