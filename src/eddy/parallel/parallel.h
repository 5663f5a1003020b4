/*-------------------------------------------------------------------------
 *
 * parallel.h
 *	  One process's part in a parallel eddy.
 *
 * What a process has left to do is always the join of some rows of each input.  To share
 * that, it offers part of its driver, with a *view* of every other input: the rows of it
 * that are left.  Whoever takes a task makes its own eddy hold just those rows, and runs it
 * as usual.  So it adapts within the task, and can offer part of the task in turn.  For the
 * offerer, the rows that were taken are retired.
 *
 * The pages of an input that is being hashed can be offered too.  Their rows come back in
 * parcels, to the offerer's SteM, which goes to shared memory once it is complete.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_PARALLEL_PARALLEL_H
#define AJ_EDDY_PARALLEL_PARALLEL_H

#include "eddy/state.h"
#include "parallel/work_queue.h"

typedef struct AjParallel
{
	AjWorkQueue queue;
	bool is_leader;
	bool has_joined;	 /* in this scan */
	bool has_shared;	 /* so nothing that it holds can outlast the scan */
	const int *launched; /* in the leader: how many workers there are */
	int64 alone_since;	 /* on the wall clock, in a head start; or else 0 */
	double launch_time;	 /* that workers are taken to need */
	bool has_head_start; /* and so must be the first to join */
	int awaited; /* the input that tuples have waited for since the last poll */

	/* Its own offer, as it was posted. */
	AjOffer offer;
	uint32 first_row;	   /* in the SteM, of an offer of rows */
	dsa_pointer remaining; /* that describe its inputs as they are, if any */

	/* Its task. */
	AjOffer task;
	dsa_pointer task_remaining; /* under which it needs no new start */
	uint64 task_size;
	int64 task_began;
	BlockNumber *sizes;
	AjStem *rows; /* until the task begins */
	AjSet suspended_streams;
} AjParallel;

/* crew.c; what the node calls is in eddy/eddy.h */
extern void aj_parallel_create(AjEddy *eddy);
extern void aj_parallel_enter(AjEddy *eddy);
extern bool aj_parallel_poll(AjEddy *eddy);
extern void aj_parallel_exit(AjEddy *eddy);
extern void aj_parallel_reset(AjEddy *eddy);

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
extern void aj_transfer_import(AjEddy *eddy, dsa_pointer pointer);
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

#endif
