/*-------------------------------------------------------------------------
 *
 * async.c
 *	  Read foreign scans without waiting for them.
 *
 * Core and the wrappers answer asynchronous requests only from an AppendState, and
 * ExecAppend() returns only with a row.  So this file makes the requests in an
 * AppendState's name, and keeps its fields as ExecAppend() would.  That is a child's
 * own Append, or for a lone foreign scan one that is no part of the plan.
 *
 * A connection carries one request at a time.  Whichever scan wants it next first
 * takes in the reply, so a request may advance during a call to any other node.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/execAsync.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "source/server/async.h"

/* Besides sockets, a wait is for the latch and for the postmaster's death. */
#define AJ_OTHER_EVENTS 2

/* One wait reports at most this many events, and leaves any others to the next. */
#define AJ_MAX_EVENTS 16

static AppendState *
create_requestor(PlanState *scan)
{
	AppendState *append = makeNode(AppendState);

	append->as_nasyncplans = 1;
	append->as_asyncplans = bms_make_singleton(0);
	append->as_valid_asyncplans = bms_make_singleton(0);
	append->as_asyncresults = palloc0(sizeof(TupleTableSlot *));
	append->as_asyncrequests = palloc(sizeof(AsyncRequest *));
	append->as_asyncrequests[0] = palloc0(sizeof(AsyncRequest));
	append->as_asyncrequests[0]->requestor = &append->ps;
	append->as_asyncrequests[0]->requestee = scan;
	return append;
}

/*
 * aj_async_requestor
 *		Return the Append to read the node through, or NULL if ExecProcNode() must do.
 *
 * An Append that prunes while it runs has to choose its subplans itself.
 */
AppendState *
aj_async_requestor(PlanState *state)
{
	AppendState *append = (AppendState *) state;

	if (state->async_capable)
		return create_requestor(state);
	if (!IsA(state, AppendState) || append->as_nasyncplans == 0 ||
		(append->as_prune_state && append->as_prune_state->do_exec_prune))
		return NULL;
	return append;
}

static void
request_rows(AppendState *append, const Bitmapset *subplans)
{
	for (int i = -1; (i = bms_next_member(subplans, i)) >= 0;)
		ExecAsyncRequest(append->as_asyncrequests[i]);
}

static void
begin(AppendState *append)
{
	append->as_begun = true;
	append->as_syncdone = bms_is_empty(append->as_valid_subplans);
	append->as_nasyncremain = bms_num_members(append->as_valid_asyncplans);
	request_rows(append, append->as_valid_asyncplans);
	if (!append->as_syncdone)
		append->choose_next_subplan(append);
}

/*
 * aj_async_is_ready
 *		Send whatever requests are due, and return true unless only a reply can help.
 *
 * The row that was last returned is no longer good after this.
 */
bool
aj_async_is_ready(AppendState *append)
{
	if (append->ps.chgParam != NULL)
		ExecReScan(&append->ps);
	if (!append->as_begun)
		begin(append);
	if (append->as_nasyncresults == 0 && append->as_needrequest != NULL)
	{
		Bitmapset *subplans = append->as_needrequest;

		append->as_needrequest = NULL;
		request_rows(append, subplans);
		bms_free(subplans);
	}
	return append->as_nasyncresults > 0 || !append->as_syncdone ||
		   append->as_nasyncremain == 0;
}

static TupleTableSlot *
next_row(AppendState *append)
{
	while (aj_async_is_ready(append) && !aj_async_has_ended(append))
	{
		TupleTableSlot *slot;

		if (append->as_nasyncresults > 0)
			return append->as_asyncresults[--append->as_nasyncresults];
		slot = ExecProcNode(append->appendplans[append->as_whichplan]);
		if (!TupIsNull(slot))
			return slot;
		append->choose_next_subplan(append);
	}
	return NULL;
}

/* Returns the next row.  Returns NULL at the end, and while a reply is awaited. */
TupleTableSlot *
aj_async_next(AppendState *append)
{
	TupleTableSlot *slot;

	if (append->ps.instrument == NULL)
		return next_row(append);

	/* A rescan ends a loop of the instrumentation, which must not be running. */
	if (append->ps.chgParam != NULL)
		ExecReScan(&append->ps);
	InstrStartNode(append->ps.instrument);
	slot = next_row(append);
	InstrStopNode(append->ps.instrument, slot != NULL);
	return slot;
}

/* Adds the sockets that the requests wait on, and returns how many there are. */
static int
add_sockets(AppendState *append, WaitEventSet *set)
{
	const int before = GetNumRegisteredWaitEvents(set);

	append->as_eventset = set;
	for (int i = -1; (i = bms_next_member(append->as_asyncplans, i)) >= 0;)
	{
		if (append->as_asyncrequests[i]->callback_pending)
			ExecAsyncConfigureWait(append->as_asyncrequests[i]);
	}
	append->as_eventset = NULL;
	return GetNumRegisteredWaitEvents(set) - before;
}

static void
add_latch(WaitEventSet *set)
{
	AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
}

static void
deliver(const WaitEvent *event)
{
	AsyncRequest *request = event->user_data;

	if (event->events & WL_LATCH_SET)
		ResetLatch(MyLatch);
	else if (request->callback_pending)
	{
		request->callback_pending = false;
		ExecAsyncNotify(request);
	}
}

/*
 * Takes in the replies that come within the timeout.  Returns false at once if the
 * first requestor has no request on its way.
 *
 * If a request's connection is busy with another node's, postgres_fdw waits for
 * that, unless the set has more than one event.  So the latch goes in first, unless
 * the caller "insists".
 */
static bool
receive(AppendState *append, List *others, long timeout, bool insists)
{
	WaitEvent events[AJ_MAX_EVENTS];
	int size = AJ_OTHER_EVENTS + append->as_nasyncplans;
	const int nresults = append->as_nasyncresults;
	volatile int nevents = -1;
	WaitEventSet *set;
	ListCell *cell;

	foreach(cell, others)
		size += ((AppendState *) lfirst(cell))->as_nasyncplans;
	set = aj_create_wait_event_set(size);
	PG_TRY();
	{
		AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL,
						  NULL);
		if (!insists)
			add_latch(set);
		if (add_sockets(append, set) > 0)
		{
			if (insists)
				add_latch(set);
			foreach(cell, others)
				add_sockets(lfirst(cell), set);
			nevents = WaitEventSetWait(
				set, append->as_nasyncresults > nresults ? 0 : timeout, events,
				Min(size, AJ_MAX_EVENTS), WAIT_EVENT_APPEND_READY);
		}
	}
	PG_FINALLY();
	{
		FreeWaitEventSet(set);
	}
	PG_END_TRY();

	for (int i = 0; i < nevents; i++)
		deliver(&events[i]);
	CHECK_FOR_INTERRUPTS();
	return nevents >= 0;
}

/* Takes in the replies that have come, and then answers as aj_async_is_ready() does. */
bool
aj_async_poll(AppendState *append)
{
	if (aj_async_is_ready(append) &&
		(append->as_nasyncresults > 0 || append->as_nasyncremain == 0))
		return true;
	receive(append, NIL, 0, false);
	return aj_async_is_ready(append);
}

/*
 * aj_async_wait
 *		Wait up to "timeout" milliseconds for a reply to any of the requestors.
 *
 * "append" must not be ready.  If other nodes hold all of its connections, this
 * waits for one of them, however long that takes.
 */
void
aj_async_wait(AppendState *append, List *others, long timeout)
{
	if (!receive(append, others, timeout, false) && !aj_async_is_ready(append))
		receive(append, NIL, 0, true);
}

static bool
has_pending_request(const AppendState *append)
{
	for (int i = -1; (i = bms_next_member(append->as_asyncplans, i)) >= 0;)
	{
		if (append->as_asyncrequests[i]->callback_pending)
			return true;
	}
	return false;
}

/*
 * aj_async_settle
 *		Wait for the replies to all requests, and keep them.
 *
 * postgres_fdw does not wait for a busy connection while a subplan is due for a new
 * request, so those are hidden from it meanwhile.
 */
void
aj_async_settle(AppendState *append)
{
	Bitmapset *answered = NULL;

	while (has_pending_request(append))
	{
		answered = bms_join(answered, append->as_needrequest);
		append->as_needrequest = NULL;
		receive(append, NIL, AJ_WAIT_FOREVER, true);
	}
	append->as_needrequest = bms_join(answered, append->as_needrequest);
}

/*
 * aj_async_abandon
 *		Wait for all replies and discard them, ahead of a rescan.
 *
 * A request cannot be withdrawn.  In some releases an Append's rescan forgets one
 * that its connection still carries, which the connection's next user trips over.
 */
void
aj_async_abandon(AppendState *append)
{
	aj_async_settle(append);
	append->as_nasyncresults = 0;
	bms_free(append->as_needrequest);
	append->as_needrequest = NULL;
	append->as_begun = false;
}
