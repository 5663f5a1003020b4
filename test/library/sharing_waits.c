/*-------------------------------------------------------------------------
 *
 * sharing_waits.c
 *	  A library that makes parallel eddies share even tiny joins.
 *
 * Such a join is over before a worker has started.  So under "routing = random" the first
 * process waits for a second, and each offer waits to be noticed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "compat.h"
#include "parallel/work_queue.h"

PG_MODULE_MAGIC;

/* These are in milliseconds.  A worker cannot tell whether another process will come. */
#define LEADER_WAIT 200
#define WORKER_WAIT 10
#define OFFER_WAIT 2

/* Nothing signals that a process has become idle, so the queue is polled this often. */
#define POLL_MICROSECONDS 50

extern PGDLLEXPORT void _PG_init(void);

/* Waits for a while for there to be idle processes, or none. */
static void
linger(const AjWorkQueue *queue, bool for_idle, int64 milliseconds)
{
	const int64 deadline = aj_nanoseconds() + milliseconds * 1000000;

	if (strcmp(GetConfigOption("adaptive_join.routing", false, false),
			   "random") != 0)
		return;
	while (aj_queue_has_idle(queue) != for_idle && aj_nanoseconds() < deadline)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(POLL_MICROSECONDS);
	}
}

static void
joined_first(const AjWorkQueue *queue, const int *launched)
{
	if (launched == NULL || *launched > 0)
		linger(queue, true, launched ? LEADER_WAIT : WORKER_WAIT);
}

static void
posted(const AjWorkQueue *queue)
{
	linger(queue, false, OFFER_WAIT);
}

void
_PG_init(void)
{
	static AjQueuePlugin plugin = {joined_first, posted};

	*find_rendezvous_variable(AJ_QUEUE_PLUGIN) = &plugin;
}
