/*-------------------------------------------------------------------------
 *
 * progress.c
 *	  The shared rows of pg_stat_progress_adaptive_join.
 *
 * Core's progress reporting will not do: it has no command for an extension, and only one
 * row for a process, which a COPY around the join may be using.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "stats/progress.h"

#define AJ_PROGRESS_NAME "adaptive_join progress"

/* Only nested eddies and those of open cursors run at once, so few rows are enough. */
#define AJ_ROWS_PER_PROCESS 8

/*
 * One process's part of the shared memory.  Only that process writes it, so it needs the
 * spinlock only for writing, and others need it for reading.
 */
typedef struct AjProcessProgress
{
	slock_t mutex;

	/* A query of this process was last cancelled at this time. */
	TimestampTz cancelled_at;
	AjProgress rows[AJ_ROWS_PER_PROCESS];
} AjProcessProgress;

static shmem_request_hook_type previous_request;
static shmem_startup_hook_type previous_startup;

/* This has an element for each PGPROC that can run queries. */
static AjProcessProgress *processes;

/* This is NULL until the process first writes, and again once it is exiting. */
static AjProcessProgress *mine;

static Size
memory_size(void)
{
	return mul_size(MaxBackends, sizeof(AjProcessProgress));
}

static void
request_memory(void)
{
	if (previous_request)
		previous_request();
	RequestAddinShmemSpace(memory_size());
}

static void
attach_memory(void)
{
	bool exists;

	if (previous_startup)
		previous_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	processes = ShmemInitStruct(AJ_PROGRESS_NAME, memory_size(), &exists);
	if (!exists)
	{
		memset(processes, 0, memory_size());
		for (int i = 0; i < MaxBackends; i++)
			SpinLockInit(&processes[i].mutex);
	}
	LWLockRelease(AddinShmemInitLock);
}

/* Only while the postmaster loads its libraries. */
void
aj_progress_request(void)
{
	previous_request = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

static AjProcessProgress *
part_of(const PGPROC *process)
{
	Assert(process - ProcGlobal->allProcs < MaxBackends);
	return &processes[process - ProcGlobal->allProcs];
}

/* A process that is terminated does not free its queries' memory. */
static void
remove_all(int code, Datum arg)
{
	for (int i = 0; i < AJ_ROWS_PER_PROCESS; i++)
		aj_progress_remove(&mine->rows[i]);
	mine = NULL;
}

static AjProgress *
find_free_row(void)
{
	if (mine == NULL)
	{
		on_shmem_exit(remove_all, (Datum) 0);
		mine = part_of(MyProc);
	}
	for (int i = 0; i < AJ_ROWS_PER_PROCESS; i++)
	{
		if (mine->rows[i].pid == 0)
			return &mine->rows[i];
	}
	return NULL;
}

/* Overwrites a row, or takes a free one if "row" is NULL.  Returns it, or NULL if none is free. */
AjProgress *
aj_progress_write(AjProgress *row, const AjProgress *progress)
{
	AjProgress whole = *progress;

	if (row == NULL && (row = find_free_row()) == NULL)
		return NULL;
	whole.pid = MyProcPid;
	whole.leader_pid = IsParallelWorker() ? MyProc->lockGroupLeader->pid : 0;
	whole.user = GetSessionUserId();
	whole.database = MyDatabaseId;
	SpinLockAcquire(&mine->mutex);
	*row = whole;
	SpinLockRelease(&mine->mutex);
	return row;
}

void
aj_progress_remove(AjProgress *row)
{
	if (mine == NULL)
		return;
	SpinLockAcquire(&mine->mutex);
	row->pid = 0;
	SpinLockRelease(&mine->mutex);
}

/* Returns copies of all processes' rows that are old enough to be shown. */
List *
aj_progress_copy(void)
{
	const int64 latest = aj_progress_clock() - AJ_PROGRESS_INTERVAL;
	List *copies = NIL;

	for (int p = 0; p < MaxBackends; p++)
	{
		AjProgress rows[AJ_ROWS_PER_PROCESS];

		SpinLockAcquire(&processes[p].mutex);
		memcpy(rows, processes[p].rows, sizeof(rows));
		SpinLockRelease(&processes[p].mutex);
		for (int i = 0; i < AJ_ROWS_PER_PROCESS; i++)
		{
			if (rows[i].pid != 0 && rows[i].began <= latest)
				copies = lappend(copies, memcpy(palloc(sizeof(AjProgress)),
												&rows[i], sizeof(AjProgress)));
		}
	}
	return copies;
}

/* Leaves word for the process's workers, which core is about to terminate without a reason. */
void
aj_progress_note_cancel(void)
{
	const TimestampTz now = GetCurrentTimestamp();
	AjProcessProgress *leader = part_of(MyProc);

	SpinLockAcquire(&leader->mutex);
	leader->cancelled_at = now;
	SpinLockRelease(&leader->mutex);
}

/* Has this worker's leader been cancelled since the worker started? */
bool
aj_progress_leader_is_cancelled(void)
{
	AjProcessProgress *leader = part_of(MyProc->lockGroupLeader);
	TimestampTz cancelled_at;

	SpinLockAcquire(&leader->mutex);
	cancelled_at = leader->cancelled_at;
	SpinLockRelease(&leader->mutex);
	return cancelled_at >= MyStartTimestamp;
}
