/*-------------------------------------------------------------------------
 *
 * progress.h
 *	  The shared rows of pg_stat_progress_adaptive_join.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STATS_PROGRESS_H
#define AJ_STATS_PROGRESS_H

#include <time.h>

#include "nodes/pg_list.h"

/*
 * A row is shown once it is this many milliseconds old, and is rewritten as often.  That
 * is faster than anyone watches, and makes the writing a millionth of a join's time.
 */
#define AJ_PROGRESS_INTERVAL 100

/* How far one eddy has come in one process. */
typedef struct AjProgress
{
	/* progress.c sets these.  The row is free if "pid" is 0, and "leader_pid" is 0 in a leader. */
	int pid;
	int leader_pid;
	Oid user;
	Oid database;

	/* The watch sets these.  The eddy began at this time on the progress clock. */
	int64 query_id;
	int64 began;

	/* The node sets the rest.  Memory and disk are the bytes in use. */
	char driver[NAMEDATALEN];
	double fraction_done;
	int64 rows_out;
	int64 memory;
	int64 disk;
} AjProgress;

extern void aj_progress_request(void);
extern AjProgress *aj_progress_write(AjProgress *row,
									 const AjProgress *progress);
extern void aj_progress_remove(AjProgress *row);
extern List *aj_progress_copy(void);
extern void aj_progress_note_cancel(void);
extern bool aj_progress_leader_is_cancelled(void);

/*
 * Returns milliseconds on a clock that all processes share.  The routing loop reads it in
 * every turn, and a coarse clock costs no more than a call and a few loads.
 */
static inline int64
aj_progress_clock(void)
{
	struct timespec now;

#ifdef CLOCK_MONOTONIC_COARSE
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
	clock_gettime(CLOCK_MONOTONIC, &now);
#endif
	return (int64) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif
