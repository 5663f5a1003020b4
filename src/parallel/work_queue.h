/*-------------------------------------------------------------------------
 *
 * work_queue.h
 *	  Where the processes of one parallel eddy offer each other work.
 *
 * The first process to come has the whole join.  Whoever has work can post an offer, if
 * none is up.  It then works from the offer's front, while idle processes take tasks from
 * its back.  Taking is voluntary: what nobody takes stays with the one that offered it.
 *
 * So no process depends on one that may be blocked.  An offerer waits only for tasks that
 * return no rows, and an idle process leaves when all who have work are held up outside.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PARALLEL_WORK_QUEUE_H
#define AJ_PARALLEL_WORK_QUEUE_H

#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/lwlock.h"
#include "storage/sharedfileset.h"
#include "utils/dsa.h"

typedef enum AjOfferKind
{
	AJ_OFFER_NONE,
	AJ_OFFER_PAGES, /* to drive with */
	AJ_OFFER_ROWS,	/* the same, from a SteM */
	AJ_OFFER_BUILD	/* pages whose rows are to come back in parcels */
} AjOfferKind;

/* A task is an offer with a narrower range. */
typedef struct AjOffer
{
	AjOfferKind kind;
	int input;
	dsa_pointer remaining; /* of the other inputs */
	dsa_pointer data;	   /* the sizes of the tables, or the rows */
	uint64 front;
	uint64 back;
} AjOffer;

typedef struct AjSharedWorkQueue
{
	LWLock lock; /* for everything that is not atomic */
	ConditionVariable changed;
	SharedFileSet files;
	pg_atomic_uint32 next_file;

	bool begun;
	bool stopped; /* no more rows are wanted */
	int busy;	  /* processes that have work */
	pg_atomic_uint32 members;
	pg_atomic_uint32 idle;
	pg_atomic_uint32 running; /* are within the node, and not idle */
	pg_atomic_uint32 entries; /* into the node, by anyone */

	AjOffer offer;
	int building; /* tasks whose parcels are not in yet */
	dsa_pointer parcels;
	Size parcel_bytes;
	Size parcel_room;

	dsa_pointer kept; /* until the scan ends */
	Size kept_bytes;
	dsa_pointer reports;
	bool refuses_reports; /* the leader has taken its last */
} AjSharedWorkQueue;

typedef struct AjWorkQueue
{
	AjSharedWorkQueue *shared; /* NULL while the process is on its own */
	dsa_area *area;
} AjWorkQueue;

/* Says how much of an offer to take, or 0; is called with the board locked. */
typedef uint64 (*AjAppetite)(void *context, const AjOffer *offer);

/* Copies a task's data, which may be gone once the board is unlocked. */
typedef void (*AjTaker)(void *context, const AjOffer *task);

typedef struct AjClaim
{
	AjAppetite appetite;
	AjTaker take;
	void *context;
	AjOffer task;
} AjClaim;

/*
 * A library of the tests can watch the queue, by pointing the rendezvous variable of this
 * name at such a struct.  It may delay a process, so that even a tiny join is shared.
 */
#define AJ_QUEUE_PLUGIN "adaptive_join queue plugin"

typedef struct AjQueuePlugin
{
	/* This process has the whole join.  "launched" counts the workers; it is NULL in one. */
	void (*joined_first)(const AjWorkQueue *queue, const int *launched);

	/* This process has posted an offer. */
	void (*posted)(const AjWorkQueue *queue);
} AjQueuePlugin;

extern void aj_queue_init(AjWorkQueue *queue, dsm_segment *segment);
extern void aj_queue_reset(AjWorkQueue *queue);
extern bool aj_queue_join(AjWorkQueue *queue);
extern void aj_queue_stop(AjWorkQueue *queue);
extern void aj_queue_keep(AjWorkQueue *queue, dsa_pointer pointer, Size bytes);
extern Size aj_queue_kept_bytes(AjWorkQueue *queue);

extern bool aj_queue_is_free(AjWorkQueue *queue);
extern bool aj_queue_post(AjWorkQueue *queue, const AjOffer *offer,
						  Size parcel_room);
extern AjOffer aj_queue_reserve(AjWorkQueue *queue, uint64 front);
extern void aj_queue_withdraw(AjWorkQueue *queue);
extern dsa_pointer aj_queue_take_parcel(AjWorkQueue *queue, bool wait);

extern bool aj_queue_claim(AjWorkQueue *queue, AjClaim *claim);
extern bool aj_queue_await(AjWorkQueue *queue, AjClaim *claim, bool was_busy,
						   bool patient);
extern void aj_queue_deliver(AjWorkQueue *queue, dsa_pointer parcel,
							 Size bytes);
extern const AjQueuePlugin *aj_queue_plugin(void);

extern bool aj_queue_report(AjWorkQueue *queue, const char *data, Size bytes);
extern char *aj_queue_take_report(AjWorkQueue *queue);

static inline int
aj_queue_members(const AjWorkQueue *queue)
{
	return (int) pg_atomic_read_u32(&queue->shared->members);
}

static inline bool
aj_queue_has_idle(const AjWorkQueue *queue)
{
	return pg_atomic_read_u32(&queue->shared->idle) > 0;
}

static inline void
aj_queue_enter(AjWorkQueue *queue)
{
	pg_atomic_fetch_add_u32(&queue->shared->entries, 1);
	pg_atomic_fetch_add_u32(&queue->shared->running, 1);
}

static inline void
aj_queue_exit(AjWorkQueue *queue)
{
	pg_atomic_fetch_sub_u32(&queue->shared->running, 1);
}

#endif
