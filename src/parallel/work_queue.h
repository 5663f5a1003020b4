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

	/* The taker is to drive with pages of the driver. */
	AJ_OFFER_PAGES,

	/* The taker is to drive with rows from the driver's SteM. */
	AJ_OFFER_ROWS,

	/* The taker is to read pages of an input, and send their rows back in parcels. */
	AJ_OFFER_BUILD
} AjOfferKind;

/*
 * A range of one input's pages or rows that other processes may take.  A task is an offer
 * with a narrower range.
 */
typedef struct AjOffer
{
	AjOfferKind kind;
	int input;

	/* This describes the other inputs' remaining rows; see eddy/parallel/transfer.c. */
	dsa_pointer remaining;

	/* This has the sizes of the input's tables, or the rows if those are on offer. */
	dsa_pointer data;

	/* The pages or rows from "front" up to, but not including, "back" are on offer. */
	uint64 front;
	uint64 back;
} AjOffer;

/*
 * The queue itself, which is in the Gather's shared memory and lasts as long as that.
 * The leader sets it up and resets it for each scan, and all processes write it.
 */
typedef struct AjSharedWorkQueue
{
	/* The lock protects every field that is not atomic. */
	LWLock lock;
	ConditionVariable changed;

	/* Spilled inputs are shared through these files, which are named by number. */
	SharedFileSet files;
	pg_atomic_uint32 next_file;

	/* Some process has joined, and so has taken the whole join. */
	bool begun;

	/* No more rows are wanted. */
	bool stopped;

	/* So many processes have work. */
	int busy;

	/* So many processes have joined in this scan, and so many are asleep without work. */
	pg_atomic_uint32 members;
	pg_atomic_uint32 idle;

	/* So many processes are within the node, and not idle. */
	pg_atomic_uint32 running;

	/* This counts the times that any process has entered the node. */
	pg_atomic_uint32 entries;

	AjOffer offer;

	/* So many tasks of building have yet to deliver their parcels. */
	int building;

	/*
	 * These parcels wait for the offerer.  No task is given out while they exceed the
	 * room.
	 */
	dsa_pointer parcels;
	Size parcel_bytes;
	Size parcel_room;

	/* These blocks are kept until the scan ends. */
	dsa_pointer kept;
	Size kept_bytes;

	/* These are the workers' reports.  Once the leader has found none, it refuses more. */
	dsa_pointer reports;
	bool refuses_reports;
} AjSharedWorkQueue;

/* This is one process's handle on the queue. */
typedef struct AjWorkQueue
{
	/* This is NULL while the process is on its own. */
	AjSharedWorkQueue *shared;
	dsa_area *area;
} AjWorkQueue;

/* Returns how much of an offer to take, or 0.  It is called with the queue locked. */
typedef uint64 (*AjAppetite)(void *context, const AjOffer *offer);

/* Copies a task's data, which may be gone once the queue is unlocked. */
typedef void (*AjTaker)(void *context, const AjOffer *task);

/*
 * A process asks for a task with this.  Both callbacks get "context", and "task" is the
 * result.
 */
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
	/*
	 * This process has the whole join.  "launched" points to the number of workers, or is
	 * NULL in a worker.
	 */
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

/* Notes that the process is within the node, so that idle ones go on waiting for it. */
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
