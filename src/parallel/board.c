/*-------------------------------------------------------------------------
 *
 * board.c
 *	  Where the processes of one parallel eddy offer each other work.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "parallel/board.h"

/* An idle process leaves if nobody else has been in the node for this many milliseconds. */
#define AJ_PATIENCE 100

/* Between two looks at the board.  Only tests linger, so nothing signals the change. */
#define AJ_LINGER_MICROSECONDS 50

/* An element of a list of blocks. */
typedef struct AjLink
{
	dsa_pointer next;
	dsa_pointer contents;
	Size bytes;
} AjLink;

static inline AjSharedBoard *
lock(AjBoard *board)
{
	LWLockAcquire(&board->shared->lock, LW_EXCLUSIVE);
	return board->shared;
}

static inline void
unlock(AjBoard *board)
{
	LWLockRelease(&board->shared->lock);
}

static void
unlock_and_tell(AjBoard *board)
{
	unlock(board);
	ConditionVariableBroadcast(&board->shared->changed);
}

/* Returns with the board locked. */
static void
push_and_lock(AjBoard *board, dsa_pointer *list, dsa_pointer contents,
			  Size bytes)
{
	dsa_pointer pointer = dsa_allocate(board->area, sizeof(AjLink));
	AjLink *link = dsa_get_address(board->area, pointer);

	lock(board);
	*link = (AjLink){*list, contents, bytes};
	*list = pointer;
}

static void
push(AjBoard *board, dsa_pointer *list, Size *total, dsa_pointer contents,
	 Size bytes)
{
	push_and_lock(board, list, contents, bytes);
	*total += bytes;
	unlock(board);
}

/* The board must be locked.  The contents are invalid if the list is empty. */
static AjLink
pop(AjBoard *board, dsa_pointer *list)
{
	const dsa_pointer pointer = *list;
	AjLink link = {InvalidDsaPointer, InvalidDsaPointer, 0};

	if (DsaPointerIsValid(pointer))
	{
		link = *(AjLink *) dsa_get_address(board->area, pointer);
		*list = link.next;
		dsa_free(board->area, pointer);
	}
	return link;
}

static void
free_list(AjBoard *board, dsa_pointer *list)
{
	while (DsaPointerIsValid(*list))
		dsa_free(board->area, pop(board, list).contents);
}

void
aj_board_init(AjBoard *board, dsm_segment *segment)
{
	AjSharedBoard *shared = memset(board->shared, 0, sizeof(AjSharedBoard));

	LWLockInitialize(&shared->lock, LWTRANCHE_PARALLEL_HASH_JOIN);
	ConditionVariableInit(&shared->changed);
	SharedFileSetInit(&shared->files, segment);
	pg_atomic_init_u32(&shared->next_file, 0);
	pg_atomic_init_u32(&shared->members, 0);
	pg_atomic_init_u32(&shared->idle, 0);
	pg_atomic_init_u32(&shared->running, 0);
	pg_atomic_init_u32(&shared->entries, 0);
}

/* For another scan, once all workers have gone. */
void
aj_board_reset(AjBoard *board)
{
	AjSharedBoard *shared = board->shared;

	if (shared->offer.kind != AJ_OFFER_NONE)
		aj_board_withdraw(board);
	free_list(board, &shared->parcels);
	free_list(board, &shared->kept);
	SharedFileSetDeleteAll(&shared->files);
	shared->begun = shared->stopped = shared->refuses_reports = false;
	shared->busy = shared->building = 0;
	shared->parcel_bytes = shared->kept_bytes = 0;
	pg_atomic_write_u32(&shared->members, 0);
}

/* True for the first process, which now has the whole join. */
bool
aj_board_join(AjBoard *board)
{
	AjSharedBoard *shared = lock(board);
	const bool is_first = !shared->begun;

	shared->begun = true;
	shared->busy += is_first;
	pg_atomic_fetch_add_u32(&shared->members, 1);
	unlock(board);
	return is_first;
}

void
aj_board_stop(AjBoard *board)
{
	lock(board)->stopped = true;
	unlock_and_tell(board);
}

/* Takes over a block of shared memory. */
void
aj_board_keep(AjBoard *board, dsa_pointer pointer, Size bytes)
{
	push(board, &board->shared->kept, &board->shared->kept_bytes, pointer,
		 bytes);
}

Size
aj_board_kept_bytes(AjBoard *board)
{
	const Size bytes = lock(board)->kept_bytes;

	unlock(board);
	return bytes;
}

static bool
is_free(const AjSharedBoard *shared)
{
	return shared->offer.kind == AJ_OFFER_NONE && !shared->stopped;
}

bool
aj_board_is_free(AjBoard *board)
{
	const bool result = is_free(lock(board));

	unlock(board);
	return result;
}

/* Takes over the offer's data; false if another offer is up. */
bool
aj_board_post(AjBoard *board, const AjOffer *offer, Size parcel_room)
{
	AjSharedBoard *shared = lock(board);

	if (!is_free(shared))
	{
		unlock(board);
		dsa_free(board->area, offer->data);
		return false;
	}
	shared->offer = *offer;
	shared->parcel_room = parcel_room;
	unlock_and_tell(board);
	return true;
}

/* Moves the front of the process's own offer on, as far as it can go. */
AjOffer
aj_board_reserve(AjBoard *board, uint64 front)
{
	AjOffer *offer = &lock(board)->offer;
	AjOffer result;

	offer->front = Max(offer->front, Min(front, offer->back));
	result = *offer;
	unlock(board);
	return result;
}

/* Takes the process's own offer down.  It must have reserved what is left of it. */
void
aj_board_withdraw(AjBoard *board)
{
	AjSharedBoard *shared = lock(board);
	const AjOffer offer = shared->offer;

	shared->offer.kind = AJ_OFFER_NONE;
	unlock(board);
	dsa_free(board->area, offer.data);
}

/* The caller frees it.  With "wait", there is none only when none can come. */
dsa_pointer
aj_board_take_parcel(AjBoard *board, bool wait)
{
	for (;;)
	{
		AjSharedBoard *shared = lock(board);
		const AjLink parcel = pop(board, &shared->parcels);
		const bool was_full = shared->parcel_bytes > shared->parcel_room;
		const bool more_to_come = shared->building > 0;

		shared->parcel_bytes -= parcel.bytes;
		unlock(board);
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

/* The board must be locked. */
static bool
claim_task(AjSharedBoard *shared, AjClaim *claim)
{
	AjOffer *offer = &shared->offer;
	uint64 size;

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

/* For a process that stays busy in any case. */
bool
aj_board_claim(AjBoard *board, AjClaim *claim)
{
	const bool found = claim_task(lock(board), claim);

	unlock(board);
	return found;
}

/* False if everyone who has work seems to be held up outside of the node. */
static bool
idle(AjBoard *board)
{
	AjSharedBoard *shared = board->shared;
	const uint32 entries = pg_atomic_read_u32(&shared->entries);
	bool timed_out;

	aj_board_exit(board);
	pg_atomic_fetch_add_u32(&shared->idle, 1);
	timed_out = ConditionVariableTimedSleep(&shared->changed, AJ_PATIENCE,
											PG_WAIT_EXTENSION);
	pg_atomic_fetch_sub_u32(&shared->idle, 1);
	return pg_atomic_fetch_add_u32(&shared->running, 1) > 0 || !timed_out ||
		   pg_atomic_read_u32(&shared->entries) != entries;
}

/* Finds a task for a process that has no work; false if it is to leave. */
bool
aj_board_await(AjBoard *board, AjClaim *claim, bool was_busy, bool patient)
{
	AjSharedBoard *shared = lock(board);
	bool found;
	bool is_over;

	shared->busy -= was_busy;
	for (;; lock(board))
	{
		found = claim_task(shared, claim);
		shared->busy += found;
		is_over = shared->busy == 0 || shared->stopped;
		unlock(board);
		if (found || is_over || !patient || !idle(board))
			break;
	}
	ConditionVariableCancelSleep();
	if (is_over)
		ConditionVariableBroadcast(&shared->changed);
	return found;
}

/* Ends a task of building, with the rows that it found, if any. */
void
aj_board_deliver(AjBoard *board, dsa_pointer parcel, Size bytes)
{
	AjSharedBoard *shared = board->shared;

	if (DsaPointerIsValid(parcel))
		push(board, &shared->parcels, &shared->parcel_bytes, parcel, bytes);
	lock(board)->building--;
	unlock_and_tell(board);
}

/* Waits for a while for there to be idle processes, or none. */
void
aj_board_linger(AjBoard *board, bool for_idle, long milliseconds)
{
	const int64 deadline = aj_nanoseconds() + milliseconds * 1000000;

	while (aj_board_has_idle(board) != for_idle && aj_nanoseconds() < deadline)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(AJ_LINGER_MICROSECONDS);
	}
}

/* Leaves some bytes for the leader; false if it will not read them. */
bool
aj_board_report(AjBoard *board, const char *data, Size bytes)
{
	dsa_pointer pointer = dsa_allocate(board->area, bytes);
	bool is_in_time;

	memcpy(dsa_get_address(board->area, pointer), data, bytes);
	push_and_lock(board, &board->shared->reports, pointer, bytes);
	is_in_time = !board->shared->refuses_reports;
	unlock(board);
	return is_in_time;
}

/* A copy of one report.  After a NULL, no more are read in this scan. */
char *
aj_board_take_report(AjBoard *board)
{
	const AjLink report = pop(board, &lock(board)->reports);
	char *data;

	board->shared->refuses_reports = !DsaPointerIsValid(report.contents);
	unlock(board);
	if (!DsaPointerIsValid(report.contents))
		return NULL;
	data = memcpy(palloc(report.bytes),
				  dsa_get_address(board->area, report.contents), report.bytes);
	dsa_free(board->area, report.contents);
	return data;
}
