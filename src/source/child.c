/*-------------------------------------------------------------------------
 *
 * child.c
 *	  Read an input through a child plan.
 *
 * The node ends its children; this file initialises, runs and restarts them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"

#include "source/child.h"
#include "source/server/append.h"
#include "source/server/async.h"

/* This kind of scan reads a child plan once through. */
typedef struct AjChildScan
{
	AjScan scan;
	AjChild *child;
	AjAppendPruning pruning;
} AjChildScan;

/* Initialises one of the node's custom plans. */
AjChild *
aj_child_create(CustomScanState *node, int number, int eflags)
{
	EState *estate = node->ss.ps.state;
	AjChild *child = palloc0(sizeof(AjChild));
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	child->state = ExecInitNode(
		list_nth(((CustomScan *) node->ss.ps.plan)->custom_plans, number),
		estate, eflags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK));
	node->custom_ps = lappend(node->custom_ps, child->state);
	child->requestor = aj_async_requestor(child->state);
	MemoryContextSwitchTo(caller);
	return child;
}

/* Can the child be read without waiting for a server?  Asking starts it. */
bool
aj_child_poll(AjChild *child)
{
	const PlanState *state = child->state;
	MemoryContext caller;
	bool ready;

	if (child->requestor == NULL)
		return true;
	caller = MemoryContextSwitchTo(state->state->es_query_cxt);
	ready = aj_async_poll(child->requestor);
	MemoryContextSwitchTo(caller);
	return ready;
}

/*
 * Waits up to "timeout" milliseconds for a reply to an asynchronous child, or to any of
 * the others.  Returns true if that child is then ready.
 */
bool
aj_child_wait(AjChild *child, List *others, long timeout)
{
	MemoryContext caller =
		MemoryContextSwitchTo(child->state->state->es_query_cxt);
	List *requestors = NIL;
	ListCell *cell;
	bool ready;

	foreach(cell, others)
	{
		if (lfirst(cell) != child)
			requestors =
				lappend(requestors, ((AjChild *) lfirst(cell))->requestor);
	}
	if (!aj_async_is_ready(child->requestor))
		aj_async_wait(child->requestor, requestors, timeout);
	ready = aj_async_is_ready(child->requestor);
	list_free(requestors);
	MemoryContextSwitchTo(caller);
	return ready;
}

/* Returns the node that makes the child's asynchronous requests, or NULL. */
static AppendState *
find_requestor(const AjChild *child)
{
	PlanState *state = child->state;

	if (child->requestor != NULL)
		return child->requestor;
	if (IsA(state, NestLoopState))
		state = innerPlanState(state);
	if (IsA(state, MemoizeState))
		state = outerPlanState(state);
	return IsA(state, AppendState) &&
				   ((AppendState *) state)->as_nasyncplans > 0 ?
			   (AppendState *) state :
			   NULL;
}

/* Waits until none of the child's requests is on its way.  The replies are kept. */
void
aj_child_settle(AjChild *child)
{
	AppendState *requestor = find_requestor(child);
	MemoryContext caller;

	if (requestor == NULL)
		return;
	caller = MemoryContextSwitchTo(child->state->state->es_query_cxt);
	aj_async_settle(requestor);
	MemoryContextSwitchTo(caller);
}

/*
 * Waits for the replies to the child's requests, and discards them.  This must precede a
 * rescan, and be called in the query's memory context.
 */
void
aj_child_abandon(AjChild *child)
{
	AppendState *requestor = find_requestor(child);

	if (requestor != NULL)
		aj_async_abandon(requestor);
}

int64
aj_buffers_accessed(void)
{
	return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
		   pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

/*
 * Adds the child's next rows to the chunk, until that is full with "limit" rows.  Returns
 * true if the child has no more.  An asynchronous child stops short rather than wait a
 * second time.
 */
bool
aj_child_fetch(AjChild *child, AjScanChunk *chunk, int limit)
{
	PlanState *state = child->state;
	AppendState *requestor = child->requestor;
	const int ncolumns = list_length(state->plan->targetlist);
	const int tid_column = chunk->schema->plan->tid_column;
	MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);
	const int64 buffers = aj_buffers_accessed();
	bool ended = false;

	while (requestor && !aj_async_is_ready(requestor))
		aj_async_wait(requestor, NIL, AJ_WAIT_FOREVER);
	while (!aj_chunk_is_full(chunk, limit))
	{
		TupleTableSlot *slot =
			requestor ? aj_async_next(requestor) : ExecProcNode(state);

		if (TupIsNull(slot))
		{
			ended = requestor == NULL || aj_async_has_ended(requestor);
			break;
		}
		slot_getsomeattrs(slot, ncolumns);
		for (int column = 0; column < ncolumns; column++)
		{
			Datum value = slot->tts_values[column];

			if (column == tid_column)
				value = aj_tid_number_of((ItemPointer) DatumGetPointer(value));
			aj_chunk_put(chunk, column, value, slot->tts_isnull[column]);
		}
		chunk->nrows++;
	}
	chunk->pages += aj_buffers_accessed() - buffers;
	MemoryContextSwitchTo(caller);
	return ended;
}

static void
child_read(AjScan *scan, int wanted)
{
	AjChild *child = ((AjChildScan *) scan)->child;
	const int64 buffers = aj_buffers_accessed();
	MemoryContext caller;

	scan->chunk->is_filtered = scan->schema->plan->nmarks == 0;
	if (child->branches == NULL)
	{
		scan->exhausted = aj_child_fetch(child, scan->chunk, wanted);
		return;
	}
	caller = MemoryContextSwitchTo(child->state->state->es_query_cxt);
	scan->exhausted = aj_branches_fetch(child->branches, scan->chunk, wanted);
	scan->chunk->pages += aj_buffers_accessed() - buffers;
	MemoryContextSwitchTo(caller);
}

static void
child_restart(AjScan *scan)
{
	AjChild *child = ((AjChildScan *) scan)->child;
	PlanState *state = child->state;
	MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);

	aj_append_restore(&((AjChildScan *) scan)->pruning);
	aj_child_abandon(child);
	if (child->branches != NULL)
		aj_branches_rewind(child->branches);

	/* A child whose parameters have changed restarts itself when it is next called. */
	if (state->chgParam == NULL)
		ExecReScan(state);
	MemoryContextSwitchTo(caller);
}

/* The chunk's values are copies or the child's own, so there is nothing to release. */
static void
child_release(AjScan *scan)
{
}

static void
child_prune(AjScan *scan, const Bitmapset *parts)
{
	AjChildScan *self = (AjChildScan *) scan;

	aj_append_prune(&self->pruning, self->child->state, scan->schema->plan,
					parts);
}

static const AjScanMethods child_methods = {
	.read = child_read,
	.release = child_release,
	.restart = child_restart,
	.end = child_release,
	.prune = child_prune,
};

AjScan *
aj_child_scan_create(const AjSchema *schema, AjChild *child)
{
	AjChildScan *scan = palloc0(sizeof(AjChildScan));

	scan->scan.methods = &child_methods;
	scan->scan.schema = schema;
	scan->child = child;
	if (schema->plan->nparts == 0 && schema->plan->tid_column == AJ_NONE &&
		child->requestor == NULL)
		child->branches = aj_branches_find(child->state);
	return &scan->scan;
}
