/*-------------------------------------------------------------------------
 *
 * frame.h
 *	  Batches in flight.
 *
 * They form a stack of frames.  A lookup or a test shrinks the top batch in place.  An
 * expansion fills a new frame with the next matches, and goes on when that frame is done.
 * So fan-out takes no memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_ROUTE_FRAME_H
#define AJ_EDDY_ROUTE_FRAME_H

#include "eddy/route/route.h"
#include "operator/intersect.h"

/* A batch on its way through the shelves of a STAIR. */
typedef struct AjCrossing
{
	AjStair *stair;
	const AjRouteState *from;
	AjProbeModel *model; /* to tell of the matches, if any */
	int next_shelf;
	const AjStep *step; /* for the current shelf */
	AjShelfCursor cursor;
} AjCrossing;

/* A batch in flight.  For a pending input, its ids are groups and not rows. */
typedef struct AjFrame
{
	AjBatch batch;
	AjRouteState *route_state;
	int choice; /* under way, or AJ_NONE */
	int forced; /* the input to be joined next whatever the policy, or AJ_NONE */
	const struct AjFolding *folding; /* that waits for the frames above */

	/* See shortcut/rivals.c. */
	int settled; /* the input whose lists are the shortest, or AJ_NONE */
	bool dividing;
	AjSet divided; /* the choices that have yet to get their tuples */
	uint32 *picks; /* each tuple's choice */
	const AjStep *intersection; /* instead */
	AjOperandList *operands;

	AjExpansion expansion;
	AjConditionIndex *cond_index; /* that searches the lists, if any */
	double list_length;			  /* on average */
	bool walking;	/* the expansion has no lists, and asks an index */
	bool has_match; /* the tuple that it has reached */
	AjCrossing crossing;
	double matches; /* of the crossing so far */
	double cost;
	AjSet outdated; /* pending inputs that a later frame has looked up again */

	AjTrail *trail;
	double weight; /* driving rows that the batch still stands for */
	int station;   /* that its tuples last left; see AjFlows */
} AjFrame;

extern AjFrame *aj_frame_next(AjEddy *eddy);
extern AjFrame *aj_frame_push_some(AjEddy *eddy, AjRouteState *route_state,
								   AjSet inputs, const uint32 *positions,
								   int n);
extern void aj_frame_pop(AjEddy *eddy);

/* NULL if no batch is in flight. */
static inline AjFrame *
aj_frame_top(const AjEddy *eddy)
{
	return eddy->depth > 0 ? eddy->frames[eddy->depth - 1] : NULL;
}

/* The frame must have one under way. */
static inline const AjChoice *
aj_frame_choice(const AjFrame *frame)
{
	return &frame->route_state->ready_set.choices[frame->choice];
}

/* Takes the frame's choice back, in favour of the one for an input. */
static inline void
aj_frame_redirect(AjFrame *frame, int input)
{
	frame->choice = AJ_NONE;
	frame->forced = input;
}

/* Notes that this many of the frame's tuples have come to a station. */
static inline void
aj_frame_visit(AjEddy *eddy, AjFrame *frame, int station, int tuples)
{
	if (eddy->history.flows)
		*aj_flow(eddy->history.flows, frame->station, station) += tuples;
	frame->station = station;
}

#endif
