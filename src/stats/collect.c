/*-------------------------------------------------------------------------
 *
 * collect.c
 *	  Add up the eddies of one statement, as it ends.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"

#include "compat.h"
#include "stats/table.h"
#include "stats/view.h"

typedef struct AjStatement
{
	const EState *estate;
	bool has_eddy;
	int64 query_id;
	AjStatsCounts counts;
} AjStatement;

static ExecutorEnd_hook_type previous_end;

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

/* Ending one statement can end others, such as those of its SQL functions. */
static void
end_executor(QueryDesc *query)
{
	const AjStatement outer = ending;

	/* A worker's part of a plan is no execution of its own. */
	const bool is_part =
		IsParallelWorker() && query->sourceText == debug_query_string;

	ending = (AjStatement){.estate = query->estate};
	(previous_end ? previous_end : standard_ExecutorEnd)(query);
	if (ending.has_eddy)
	{
		ending.counts.executions = !is_part;
		aj_stats_table_add(
			(AjStatsKey){GetUserId(), MyDatabaseId, ending.query_id},
			&ending.counts);
	}
	ending = outer;
}

/* Only while the postmaster loads its libraries. */
void
aj_stats_install(void)
{
	EnableQueryId();
	aj_stats_table_request();
	aj_stats_publish_view();
	previous_end = ExecutorEnd_hook;
	ExecutorEnd_hook = end_executor;
}
