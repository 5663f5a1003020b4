/*-------------------------------------------------------------------------
 *
 * async.h
 *	  Read foreign scans without waiting for them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SERVER_ASYNC_H
#define AJ_SOURCE_SERVER_ASYNC_H

#include "nodes/execnodes.h"

#define AJ_WAIT_FOREVER (-1L)

/* All of these must be called in the query's memory context. */
extern AppendState *aj_async_requestor(PlanState *state);
extern bool aj_async_is_ready(AppendState *append);
extern TupleTableSlot *aj_async_next(AppendState *append);
extern bool aj_async_poll(AppendState *append);
extern void aj_async_wait(AppendState *append, List *others, long timeout);
extern void aj_async_settle(AppendState *append);
extern void aj_async_abandon(AppendState *append);

static inline bool
aj_async_has_ended(const AppendState *append)
{
	return append->as_begun && append->as_syncdone &&
		   append->as_nasyncremain == 0;
}

#endif
