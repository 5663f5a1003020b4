/*-------------------------------------------------------------------------
 *
 * parallel.h
 *	  One process's part in a parallel eddy.
 *
 * What a process has left to do is always the join of each input's remaining rows.  To share
 * that, it offers part of its driver, and describes the remaining rows of every other input.
 * Whoever takes a task makes its own eddy hold just those rows, and runs it as usual.  So it
 * adapts within the task, and can offer part of the task in turn.  For the offerer, the rows
 * that were taken are retired.
 *
 * The pages of an input that is being hashed can be offered too.  Their rows come back in
 * parcels, to the offerer's SteM, which goes to shared memory once it is complete.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_PARALLEL_PARALLEL_H
#define AJ_EDDY_PARALLEL_PARALLEL_H

#include "eddy/core/hooks.h"
#include "parallel/work_queue.h"

/*
 * What one process knows of the work that it shares.  Only this folder writes it.  It lives
 * as long as the eddy, and aj_parallel_reset() clears what belongs to one scan.
 */
typedef struct AjParallel
{
	AjWorkQueue queue;
	bool is_leader;

	/* The process is a member of the queue in this scan. */
	bool has_joined;

	/* It has been a member, so nothing that it holds can outlast the scan. */
	bool has_shared;

	/* In the leader, core puts the number of workers here once it has launched them. */
	const int *launched;

	/* A head start began at this time on the wall clock.  It is 0 outside of one. */
	int64 alone_since;

	/* Workers are taken to need this long to start. */
	double launch_time;

	/* The process has begun the join alone, and so must be the first member. */
	bool has_head_start;

	/* Tuples have waited for this input's SteM since the last poll, unless it is AJ_NONE. */
	int awaited;

	/* This is the process's own offer, as it was posted. */
	AjOffer offer;

	/* An offer of rows begins at this row of the driver's SteM. */
	uint32 first_row;

	/* This describes the inputs' remaining rows as they are now, unless it is invalid. */
	dsa_pointer remaining;

	/* This is the process's latest task, and the time at which it began. */
	AjOffer task;
	int64 task_began;

	/* A further task that comes with this description needs no new start. */
	dsa_pointer task_remaining;

	/* Such a task is to have this many pages or rows. */
	uint64 task_size;

	/* These hold a task's table sizes, or its rows, from its claim until it begins. */
	BlockNumber *sizes;
	AjStem *rows;
} AjParallel;

/* membership.c; attach.h declares the functions that the node calls. */
extern void aj_parallel_create(AjEddy *eddy);
extern void aj_parallel_begin_head_start(AjEddy *eddy, double launch_time);
extern void aj_parallel_end_head_start(AjEddy *eddy, bool goes_on);
extern void aj_parallel_enter(AjEddy *eddy);
extern bool aj_parallel_poll(AjEddy *eddy);
extern void aj_parallel_exit(AjEddy *eddy);
extern bool aj_parallel_reset(AjEddy *eddy);

/* hooks.c */
extern const AjParallelHooks aj_parallel_hooks;

/* report.c */
extern void aj_report_send(AjEddy *eddy);
extern void aj_report_collect(AjEddy *eddy);

/* offer.c */
extern void aj_offer_consider(AjEddy *eddy, int awaited);
extern void aj_offer_reserve_pages(AjEddy *eddy, AjInput *input, int wanted);
extern int aj_offer_reserve_rows(AjEddy *eddy, int wanted);
extern bool aj_offer_take_parcel(AjEddy *eddy, bool wait);
extern void aj_offer_close(AjEddy *eddy);
extern void aj_offer_close_driver(AjEddy *eddy);

/* task.c */
extern bool aj_task_extend(AjEddy *eddy);
extern bool aj_task_await(AjEddy *eddy, bool was_busy);

/* transfer.c */
extern double aj_transfer_bytes(AjEddy *eddy, int offered, bool to_drive);
extern double aj_transfer_repeated_cost(AjEddy *eddy, int offered);
extern dsa_pointer aj_transfer_export(AjEddy *eddy, int offered, bool to_drive);
extern AjSet aj_transfer_held(AjEddy *eddy, dsa_pointer pointer);
extern void aj_transfer_import(AjEddy *eddy, dsa_pointer pointer,
							   bool to_drive);
extern void aj_transfer_move_stem(AjEddy *eddy, AjInput *input);

/* Can other processes come to have some of this scan's work? */
static inline bool
aj_has_queue(const AjEddy *eddy)
{
	return eddy->parallel != NULL && eddy->parallel->has_joined;
}

static inline bool
aj_is_offering(const AjEddy *eddy, const AjInput *input, AjOfferKind kind)
{
	return eddy->parallel != NULL && eddy->parallel->offer.kind == kind &&
		   eddy->parallel->offer.input == input->number;
}

/* Makes the routing loop look to the other processes before its next step. */
static inline void
aj_parallel_poll_soon(AjEddy *eddy)
{
	eddy->next_poll = 0;
}

#endif
