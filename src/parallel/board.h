/*-------------------------------------------------------------------------
 *
 * board.h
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
#ifndef AJ_PARALLEL_BOARD_H
#define AJ_PARALLEL_BOARD_H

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
	dsa_pointer views; /* of the other inputs */
	dsa_pointer data;  /* the sizes of the tables, or the rows */
	uint64 front;
	uint64 back;
} AjOffer;

typedef struct AjSharedBoard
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
} AjSharedBoard;

typedef struct AjBoard
{
	AjSharedBoard *shared; /* NULL while the process is on its own */
	dsa_area *area;
} AjBoard;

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

extern void aj_board_init(AjBoard *board, dsm_segment *segment);
extern void aj_board_reset(AjBoard *board);
extern bool aj_board_join(AjBoard *board);
extern void aj_board_stop(AjBoard *board);
extern void aj_board_keep(AjBoard *board, dsa_pointer pointer, Size bytes);
extern Size aj_board_kept_bytes(AjBoard *board);

extern bool aj_board_is_free(AjBoard *board);
extern bool aj_board_post(AjBoard *board, const AjOffer *offer,
						  Size parcel_room);
extern AjOffer aj_board_reserve(AjBoard *board, uint64 front);
extern void aj_board_withdraw(AjBoard *board);
extern dsa_pointer aj_board_take_parcel(AjBoard *board, bool wait);

extern bool aj_board_claim(AjBoard *board, AjClaim *claim);
extern bool aj_board_await(AjBoard *board, AjClaim *claim, bool was_busy,
						   bool patient);
extern void aj_board_deliver(AjBoard *board, dsa_pointer parcel, Size bytes);
extern void aj_board_linger(AjBoard *board, bool for_idle, long milliseconds);

extern bool aj_board_report(AjBoard *board, const char *data, Size bytes);
extern char *aj_board_take_report(AjBoard *board);

static inline int
aj_board_members(const AjBoard *board)
{
	return (int) pg_atomic_read_u32(&board->shared->members);
}

static inline bool
aj_board_has_idle(const AjBoard *board)
{
	return pg_atomic_read_u32(&board->shared->idle) > 0;
}

static inline void
aj_board_enter(AjBoard *board)
{
	pg_atomic_fetch_add_u32(&board->shared->entries, 1);
	pg_atomic_fetch_add_u32(&board->shared->running, 1);
}

static inline void
aj_board_exit(AjBoard *board)
{
	pg_atomic_fetch_sub_u32(&board->shared->running, 1);
}

#endif
