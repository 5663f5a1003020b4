/*-------------------------------------------------------------------------
 *
 * work_queue.c
 *	  Where the processes of one parallel eddy offer each other work.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/wait_event.h"

#include "parallel/work_queue.h"

/* An idle process leaves if nobody else has been in the node for this many milliseconds. */
#define AJ_PATIENCE 100

/* This is an element of a list of blocks in shared memory. */
typedef struct AjLink
{
	dsa_pointer next;
	dsa_pointer contents;
	Size bytes;
} AjLink;

static inline AjSharedWorkQueue *
lock(AjWorkQueue *queue)
{
	LWLockAcquire(&queue->shared->lock, LW_EXCLUSIVE);
	return queue->shared;
}

static inline void
unlock(AjWorkQueue *queue)
{
	LWLockRelease(&queue->shared->lock);
}

static void
unlock_and_tell(AjWorkQueue *queue)
{
	unlock(queue);
	ConditionVariableBroadcast(&queue->shared->changed);
}

/* Adds a block to a list, and returns with the queue locked. */
static void
push_and_lock(AjWorkQueue *queue, dsa_pointer *list, dsa_pointer contents,
			  Size bytes)
{
	dsa_pointer pointer = dsa_allocate(queue->area, sizeof(AjLink));
	AjLink *link = dsa_get_address(queue->area, pointer);

	lock(queue);
	*link = (AjLink){*list, contents, bytes};
	*list = pointer;
}

static void
push(AjWorkQueue *queue, dsa_pointer *list, Size *total, dsa_pointer contents,
	 Size bytes)
{
	push_and_lock(queue, list, contents, bytes);
	*total += bytes;
	unlock(queue);
}

/*
 * Takes the first element off a list.  Its contents are invalid if the list was empty.
 * The queue must be locked.
 */
static AjLink
pop(AjWorkQueue *queue, dsa_pointer *list)
{
	const dsa_pointer pointer = *list;
	AjLink link = {InvalidDsaPointer, InvalidDsaPointer, 0};

	if (DsaPointerIsValid(pointer))
	{
		link = *(AjLink *) dsa_get_address(queue->area, pointer);
		*list = link.next;
		dsa_free(queue->area, pointer);
	}
	return link;
}

static void
free_list(AjWorkQueue *queue, dsa_pointer *list)
{
	while (DsaPointerIsValid(*list))
		dsa_free(queue->area, pop(queue, list).contents);
}

void
aj_queue_init(AjWorkQueue *queue, dsm_segment *segment)
{
	AjSharedWorkQueue *shared =
		memset(queue->shared, 0, sizeof(AjSharedWorkQueue));

	LWLockInitialize(&shared->lock, LWTRANCHE_PARALLEL_HASH_JOIN);
	ConditionVariableInit(&shared->changed);
	SharedFileSetInit(&shared->files, segment);
	pg_atomic_init_u32(&shared->next_file, 0);
	pg_atomic_init_u32(&shared->members, 0);
	pg_atomic_init_u32(&shared->idle, 0);
	pg_atomic_init_u32(&shared->running, 0);
	pg_atomic_init_u32(&shared->entries, 0);
}

/* Empties the queue for another scan.  All workers must have gone. */
void
aj_queue_reset(AjWorkQueue *queue)
{
	AjSharedWorkQueue *shared = queue->shared;

	if (shared->offer.kind != AJ_OFFER_NONE)
		aj_queue_withdraw(queue);
	free_list(queue, &shared->parcels);
	free_list(queue, &shared->kept);
	SharedFileSetDeleteAll(&shared->files);
	shared->begun = shared->stopped = shared->refuses_reports = false;
	shared->busy = shared->building = 0;
	shared->parcel_bytes = shared->kept_bytes = 0;
	pg_atomic_write_u32(&shared->members, 0);
}

/* Makes the process a member.  Returns true for the first, which has the whole join. */
bool
aj_queue_join(AjWorkQueue *queue)
{
	AjSharedWorkQueue *shared = lock(queue);
	const bool is_first = !shared->begun;

	shared->begun = true;
	shared->busy += is_first;
	pg_atomic_fetch_add_u32(&shared->members, 1);
	unlock(queue);
	return is_first;
}

/* Refuses all further offers and claims, and lets the idle processes leave. */
void
aj_queue_stop(AjWorkQueue *queue)
{
	lock(queue)->stopped = true;
	unlock_and_tell(queue);
}

/* Takes over a block of shared memory, and keeps it until the scan ends. */
void
aj_queue_keep(AjWorkQueue *queue, dsa_pointer pointer, Size bytes)
{
	push(queue, &queue->shared->kept, &queue->shared->kept_bytes, pointer,
		 bytes);
}

Size
aj_queue_kept_bytes(AjWorkQueue *queue)
{
	const Size bytes = lock(queue)->kept_bytes;

	unlock(queue);
	return bytes;
}

static bool
is_free(const AjSharedWorkQueue *shared)
{
	return shared->offer.kind == AJ_OFFER_NONE && !shared->stopped;
}

bool
aj_queue_is_free(AjWorkQueue *queue)
{
	const bool result = is_free(lock(queue));

	unlock(queue);
	return result;
}

/*
 * Posts an offer, and takes over its data in any case.  Returns false if another offer is
 * up, or the queue has been stopped.
 */
bool
aj_queue_post(AjWorkQueue *queue, const AjOffer *offer, Size parcel_room)
{
	AjSharedWorkQueue *shared = lock(queue);

	if (!is_free(shared))
	{
		unlock(queue);
		dsa_free(queue->area, offer->data);
		return false;
	}
	shared->offer = *offer;
	shared->parcel_room = parcel_room;
	unlock_and_tell(queue);
	return true;
}

/*
 * Moves the front of the process's own offer on to "front", or as far as it can go, so
 * that nobody takes what lies before.  Returns the offer as it then is.
 */
AjOffer
aj_queue_reserve(AjWorkQueue *queue, uint64 front)
{
	AjOffer *offer = &lock(queue)->offer;
	AjOffer result;

	offer->front = Max(offer->front, Min(front, offer->back));
	result = *offer;
	unlock(queue);
	return result;
}

/* Takes the process's own offer down.  It must have reserved what is left of it. */
void
aj_queue_withdraw(AjWorkQueue *queue)
{
	AjSharedWorkQueue *shared = lock(queue);
	const AjOffer offer = shared->offer;

	Assert(offer.kind != AJ_OFFER_NONE);
	shared->offer.kind = AJ_OFFER_NONE;
	unlock(queue);
	dsa_free(queue->area, offer.data);
}

/*
 * Returns a parcel, which the caller frees, or an invalid pointer if there is none.  With
 * "wait", it sleeps for as long as one may still come.
 */
dsa_pointer
aj_queue_take_parcel(AjWorkQueue *queue, bool wait)
{
	for (;;)
	{
		AjSharedWorkQueue *shared = lock(queue);
		const AjLink parcel = pop(queue, &shared->parcels);
		const bool was_full = shared->parcel_bytes > shared->parcel_room;
		const bool more_to_come = shared->building > 0;

		shared->parcel_bytes -= parcel.bytes;
		unlock(queue);
		if (DsaPointerIsValid(parcel.contents) || !wait || !more_to_come)
		{
			ConditionVariableCancelSleep();
			if (was_full)
				ConditionVariableBroadcast(&shared->changed);
			return parcel.contents;
		}
		ConditionVariableSleep(&shared->changed, PG_WAIT_EXTENSION);
	}
}

/* Takes a task from the back of the offer, if it can.  The queue must be locked. */
static bool
claim_task(AjSharedWorkQueue *shared, AjClaim *claim)
{
	AjOffer *offer = &shared->offer;
	uint64 size;

	Assert(LWLockHeldByMe(&shared->lock));
	if (offer->kind == AJ_OFFER_NONE || offer->front == offer->back ||
		shared->stopped || shared->parcel_bytes > shared->parcel_room)
		return false;
	size = claim->appetite(claim->context, offer);
	if (size == 0)
		return false;
	claim->task = *offer;
	claim->task.front = offer->back -= Min(size, offer->back - offer->front);
	shared->building += offer->kind == AJ_OFFER_BUILD;
	claim->take(claim->context, &claim->task);
	return true;
}

/* Claims a task without waiting, for a process that counts as busy in any case. */
bool
aj_queue_claim(AjWorkQueue *queue, AjClaim *claim)
{
	const bool found = claim_task(lock(queue), claim);

	unlock(queue);
	return found;
}

/*
 * Sleeps until the queue changes, or for AJ_PATIENCE.  Returns false if everyone who has
 * work seems to be held up outside of the node.
 */
static bool
idle(AjWorkQueue *queue)
{
	AjSharedWorkQueue *shared = queue->shared;
	const uint32 entries = pg_atomic_read_u32(&shared->entries);
	bool timed_out;

	aj_queue_exit(queue);
	pg_atomic_fetch_add_u32(&shared->idle, 1);
	timed_out = ConditionVariableTimedSleep(&shared->changed, AJ_PATIENCE,
											PG_WAIT_EXTENSION);
	pg_atomic_fetch_sub_u32(&shared->idle, 1);
	return pg_atomic_fetch_add_u32(&shared->running, 1) > 0 || !timed_out ||
		   pg_atomic_read_u32(&shared->entries) != entries;
}

/*
 * Finds a task for a process that has no work, or returns false if it is to leave.
 * "was_busy" says that it has counted as busy until now.  Only a "patient" process waits
 * for an offer.
 */
bool
aj_queue_await(AjWorkQueue *queue, AjClaim *claim, bool was_busy, bool patient)
{
	AjSharedWorkQueue *shared = lock(queue);
	bool found;
	bool is_over;

	Assert(shared->busy >= was_busy);
	shared->busy -= was_busy;
	for (;; lock(queue))
	{
		found = claim_task(shared, claim);
		shared->busy += found;
		is_over = shared->busy == 0 || shared->stopped;
		unlock(queue);
		if (found || is_over || !patient || !idle(queue))
			break;
	}
	ConditionVariableCancelSleep();
	if (is_over)
		ConditionVariableBroadcast(&shared->changed);
	return found;
}

/* Ends a task of building, with the rows that it found, if any. */
void
aj_queue_deliver(AjWorkQueue *queue, dsa_pointer parcel, Size bytes)
{
	AjSharedWorkQueue *shared = queue->shared;

	if (DsaPointerIsValid(parcel))
		push(queue, &shared->parcels, &shared->parcel_bytes, parcel, bytes);
	lock(queue)->building--;
	unlock_and_tell(queue);
}

/* Returns NULL unless a library of the tests has been loaded. */
const AjQueuePlugin *
aj_queue_plugin(void)
{
	return *find_rendezvous_variable(AJ_QUEUE_PLUGIN);
}

/* Leaves a report for the leader.  Returns false if the leader will not read it. */
bool
aj_queue_report(AjWorkQueue *queue, const char *data, Size bytes)
{
	dsa_pointer pointer = dsa_allocate(queue->area, bytes);
	bool is_in_time;

	memcpy(dsa_get_address(queue->area, pointer), data, bytes);
	push_and_lock(queue, &queue->shared->reports, pointer, bytes);
	is_in_time = !queue->shared->refuses_reports;
	unlock(queue);
	return is_in_time;
}

/*
 * Returns a private copy of one report, or NULL if there is none.  After a NULL, no more
 * are read in this scan.
 */
char *
aj_queue_take_report(AjWorkQueue *queue)
{
	const AjLink report = pop(queue, &lock(queue)->reports);
	char *data;

	queue->shared->refuses_reports = !DsaPointerIsValid(report.contents);
	unlock(queue);
	if (!DsaPointerIsValid(report.contents))
		return NULL;
	data = memcpy(palloc(report.bytes),
				  dsa_get_address(queue->area, report.contents), report.bytes);
	dsa_free(queue->area, report.contents);
	return data;
}
