/*-------------------------------------------------------------------------
 *
 * watch.h
 *	  Keep track of this process's eddies while they run.
 *
 * The statistics are a layer beneath the eddy, so they know one only through its watch.
 * Nothing passes the other way: a watch changes nothing that the eddy decides by.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STATS_WATCH_H
#define AJ_STATS_WATCH_H

#include "lib/ilist.h"
#include "nodes/execnodes.h"

#include "stats/progress.h"

/* The node provides these, and each is given the watch's subject. */
typedef struct AjWatchMethods
{
	/* Fills in the driver and the figures.  It may be called between any two steps. */
	void (*describe)(const void *subject, AjProgress *progress);

	/* Gives the counts of a run that was cut short to aj_stats_collect(). */
	void (*count_cancelled)(void *subject);
} AjWatchMethods;

/*
 * What the statistics know of one eddy.  It lives as long as the query's memory, and only
 * watch.c writes it.
 */
typedef struct AjWatch
{
	const AjWatchMethods *methods;
	void *subject;
	const EState *estate;
	int64 query_id;

	/* These are on the progress clock, and are 0 until progress is first published. */
	int64 began;
	int64 next_update;

	/* The eddy has this row of the progress view, or NULL. */
	AjProgress *published;

	/* It is in the process's list of watches until this callback takes it out. */
	dlist_node link;
	MemoryContextCallback on_free;
} AjWatch;

extern void aj_watches_install(void);
extern AjWatch *aj_watch_create(const AjWatchMethods *methods, void *subject,
								const EState *estate, int64 query_id);
extern void aj_watch_publish(AjWatch *watch);
extern void aj_watch_withdraw(AjWatch *watch);
extern void aj_watches_fail(const EState *estate, bool is_cancelled);

/* Publishes the eddy's progress if that is due.  The watch may be NULL. */
static inline void
aj_watch_tick(AjWatch *watch)
{
	if (watch != NULL && unlikely(aj_progress_clock() >= watch->next_update))
		aj_watch_publish(watch);
}

#endif
