/*-------------------------------------------------------------------------
 *
 * collect.c
 *	  Add up the eddies of one statement, as it ends or is cancelled.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"

#include "compat.h"
#include "stats/table.h"
#include "stats/view.h"
#include "stats/watch.h"

typedef struct AjStatement
{
	const EState *estate;
	bool has_eddy;
	int64 query_id;
	AjStatsCounts counts;
} AjStatement;

static ExecutorRun_hook_type previous_run;
static ExecutorFinish_hook_type previous_finish;
static ExecutorEnd_hook_type previous_end;

/* In a parallel worker, this is its part of the leader's plan while that runs. */
static const QueryDesc *running_part;

/* The one that is ending.  After an error it is stale, but is then never recorded. */
static AjStatement ending;

/* Not so for the copy of a plan that rechecks a row. */
bool
aj_stats_is_collecting(const EState *estate)
{
	return estate == ending.estate &&
		   !(estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY);
}

void
aj_stats_collect(int64 query_id, AjStatsCounts counts)
{
	ending.has_eddy = true;
	ending.query_id = query_id;
	aj_stats_add(&ending.counts, &counts);
}

/*
 * Is this a worker's part of a plan, and so no execution of its own?  A process that is
 * exiting has forgotten its query string.
 */
static bool
is_part(const QueryDesc *query)
{
	return query == running_part ||
		   (IsParallelWorker() && query->sourceText == debug_query_string);
}

/* Adds what has been collected of the ending statement to the table. */
static void
record(const QueryDesc *query, Oid user, bool is_cancelled)
{
	if (!ending.has_eddy)
		return;
	ending.counts.executions = !is_part(query);
	ending.counts.cancelled = is_cancelled && !is_part(query);
	ending.counts.max_time = ending.counts.time;
	aj_stats_table_add((AjStatsKey){user, MyDatabaseId, ending.query_id},
					   &ending.counts);
}

/* Ending one statement can end others, such as those of its SQL functions. */
static void
end_executor(QueryDesc *query)
{
	const AjStatement outer = ending;

	ending = (AjStatement){.estate = query->estate};
	(previous_end ? previous_end : standard_ExecutorEnd)(query);
	record(query, GetUserId(), false);
	ending = outer;
}

/*
 * Takes the place of the end for a query that has failed, whose memory is still whole.
 * "user" is the one who ran it: the error may have come from a function that runs as another.
 */
static void
fail(const QueryDesc *query, Oid user, bool is_cancelled)
{
	const AjStatement outer = ending;
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);

	if (is_cancelled)
		aj_progress_note_cancel();
	ending = (AjStatement){.estate = query->estate};
	aj_watches_fail(query->estate, is_cancelled);
	record(query, user, is_cancelled);
	ending = outer;
	if (query == running_part)
		running_part = NULL;
	MemoryContextSwitchTo(caller);
}

/* The workers of a cancelled query are terminated, which no PG_CATCH sees. */
static void
exit_worker(int code, Datum user)
{
	if (running_part != NULL && aj_progress_leader_is_cancelled())
		fail(running_part, DatumGetObjectId(user), true);
}

static void
run_executor(AJ_RUN_PARAMETERS)
{
	const Oid user = GetUserId();

	if (is_part(query))
	{
		running_part = query;
		before_shmem_exit(exit_worker, ObjectIdGetDatum(user));
	}
	PG_TRY();
	{
		(previous_run ? previous_run : standard_ExecutorRun)(AJ_RUN_ARGUMENTS);
	}
	PG_CATCH();
	{
		fail(query, user, geterrcode() == ERRCODE_QUERY_CANCELED);
		PG_RE_THROW();
	}
	PG_END_TRY();
	if (query == running_part)
		running_part = NULL;
}

/* A WITH that writes may run its join only now, and its triggers come after that. */
static void
finish_executor(QueryDesc *query)
{
	const Oid user = GetUserId();

	PG_TRY();
	{
		(previous_finish ? previous_finish : standard_ExecutorFinish)(query);
	}
	PG_CATCH();
	{
		fail(query, user, geterrcode() == ERRCODE_QUERY_CANCELED);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

/* Only while the postmaster loads its libraries. */
void
aj_stats_install(void)
{
	EnableQueryId();
	aj_stats_table_request();
	aj_progress_request();
	aj_watches_install();
	aj_stats_publish_view();
	previous_run = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
	previous_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_executor;
	previous_end = ExecutorEnd_hook;
	ExecutorEnd_hook = end_executor;
}
