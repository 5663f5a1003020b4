/*-------------------------------------------------------------------------
 *
 * watch.c
 *	  Keep track of this process's eddies while they run.
 *
 * An error skips a node's end, so the list of watches is how a failed query's eddies are found.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat.h"
#include "stats/watch.h"

static bool is_installed;

/* An eddy comes after those that it may call, since the executor sets them up first. */
static dlist_head watches = DLIST_STATIC_INIT(watches);

/* Only while the postmaster loads its libraries. */
void
aj_watches_install(void)
{
	is_installed = true;
}

static void
forget_watch(void *arg)
{
	AjWatch *watch = arg;

	aj_watch_withdraw(watch);
	dlist_delete(&watch->link);
}

/*
 * aj_watch_create
 *		Begin to watch an eddy, whose child plans must have been set up.
 *
 * Returns NULL if the server keeps no statistics, or if the eddy is only to be explained
 * or to recheck a row.
 */
AjWatch *
aj_watch_create(const AjWatchMethods *methods, void *subject,
				const EState *estate, int64 query_id)
{
	AjWatch *watch;

	if (!is_installed || estate->es_epq_active != NULL ||
		(estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY))
		return NULL;
	watch = MemoryContextAlloc(estate->es_query_cxt, sizeof(AjWatch));
	*watch = (AjWatch){.methods = methods,
					   .subject = subject,
					   .estate = estate,
					   .query_id = query_id,
					   .on_free = {.func = forget_watch, .arg = watch}};
	MemoryContextRegisterResetCallback(estate->es_query_cxt, &watch->on_free);
	dlist_push_tail(&watches, &watch->link);
	return watch;
}

/*
 * Writes the eddy's row of the progress view.  The first time is at its very start, since
 * its first read of a child plan may take most of the query's time.
 */
void
aj_watch_publish(AjWatch *watch)
{
	const int64 now = aj_progress_clock();
	AjProgress progress;

	if (watch->began == 0)
		watch->began = now;
	watch->next_update = now + AJ_PROGRESS_INTERVAL;
	if (!pgstat_track_activities)
		return;
	progress = (AjProgress){.query_id = watch->query_id, .began = watch->began};
	watch->methods->describe(watch->subject, &progress);
	watch->published = aj_progress_write(watch->published, &progress);
}

/* Removes the eddy's row until it next runs.  The watch may be NULL. */
void
aj_watch_withdraw(AjWatch *watch)
{
	if (watch == NULL || watch->published == NULL)
		return;
	aj_progress_remove(watch->published);
	watch->published = NULL;
	watch->next_update = 0;
}

/*
 * Removes the rows of a query that has failed, since a cursor's memory may outlast that.
 * If it was cancelled, its eddies are also counted, from the innermost outwards.
 */
void
aj_watches_fail(const EState *estate, bool is_cancelled)
{
	dlist_iter iter;

	dlist_foreach(iter, &watches)
	{
		AjWatch *watch = dlist_container(AjWatch, link, iter.cur);

		if (watch->estate != estate)
			continue;
		aj_watch_withdraw(watch);
		if (is_cancelled)
			watch->methods->count_cancelled(watch->subject);
	}
}
