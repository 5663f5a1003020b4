/*-------------------------------------------------------------------------
 *
 * frame.h
 *	  Batches in flight.
 *
 * They form a stack of frames.  A lookup or a filter shrinks the top batch in place.  An
 * expansion fills a new frame with the next matches, and goes on when that frame is done.
 * So fan-out takes no memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_FRAME_H
#define AJ_EDDY_CORE_FRAME_H

#include "eddy/core/route.h"
#include "operator/intersect.h"

/*
 * What a frame is in the middle of.  aj_frame_step() has the one switch on it.
 *
 * Every step begins in the first state.  A lookup or a fold that ends leads back there,
 * with the same tuples at a later route state.  The others last until the frame is popped.
 */
typedef enum AjFrameState
{
	/* No step is under way, so "choice" means nothing. */
	AJ_FRAME_CHOOSING,

	/* It has chosen to look an input up, and may have to wait for its SteM. */
	AJ_FRAME_LOOKING_UP,

	/* It reads the match lists through. */
	AJ_FRAME_EXPANDING,

	/* It takes only some rows of each list, from a range index or an OR index. */
	AJ_FRAME_USING_INDEX,

	/* It has no lists, and asks a B-tree or a parameterised scan tuple by tuple. */
	AJ_FRAME_LOOPING,

	/* It intersects the lists that several inputs have. */
	AJ_FRAME_INTERSECTING,

	/* It sends each tuple on to expand the input in which its list is shortest. */
	AJ_FRAME_DIVIDING,

	/* It joins its tuples with those in a STAIR. */
	AJ_FRAME_CROSSING,

	/* It waits while the frames above add up a branch for its new keys. */
	AJ_FRAME_FOLDING
} AjFrameState;

/* A batch on its way through the shelves of a STAIR.  flow/stairs.c writes it. */
typedef struct AjCrossing
{
	AjStair *stair;
	const AjRouteState *from;

	/* This is told of the matches, unless it is NULL. */
	AjProbeModel *model;

	/* The step and the cursor are for the shelf before this one. */
	int next_shelf;
	const AjStep *step;
	AjShelfCursor cursor;
} AjCrossing;

/*
 * A batch in flight, and how far its present step has come.
 *
 * Whoever pushes a frame fills it, and from then on the step layer writes it.  The eddy
 * keeps each depth's frame, with its arrays, for the next batch to come there.
 */
typedef struct AjFrame
{
	/* For a pending input, the batch's ids are groups of a hash index and not rows. */
	AjBatch batch;
	AjRouteState *route_state;
	AjFrameState state;

	/* This is the step under way, as a place in the route state's ready set. */
	int choice;

	/* This input is to be joined next whatever the policy says, unless it is AJ_NONE. */
	int forced;

	/* A division has found this input's lists to be the shortest, unless it is AJ_NONE. */
	int settled;

	/* A later frame has looked these pending inputs up again, which spoils their lists. */
	AjSet outdated;

	/* While the frame enumerates matches, this says which comes next. */
	AjExpansion expansion;

	/* The tuple that the expansion has reached has had a match already. */
	bool has_match;

	/* While it uses an index: that index, and the mean length of the whole lists. */
	AjConditionIndex *cond_index;
	double list_length;

	/* While it intersects: the step that adds all those inputs, and their lists. */
	const AjStep *intersection;
	AjOperandList *operands;

	/* While it divides: the choices that have yet to get their tuples, and each tuple's. */
	AjSet divided;
	uint32 *picks;

	/* While it crosses: its place in the STAIR, and the matches and the cost so far. */
	AjCrossing crossing;
	double matches;
	double cost;

	/* While it folds, this describes the branch. */
	const struct AjFolding *folding;

	/* For EXPLAIN: the tuples' way so far, and the driving rows that they stand for. */
	AjTrail *trail;
	double weight;

	/* The tuples last left this station; see AjFlows. */
	int station;
} AjFrame;

extern void aj_frames_init(AjEddy *eddy);
extern AjFrame *aj_frame_next(AjEddy *eddy);
extern AjFrame *aj_frame_push_some(AjEddy *eddy, AjRouteState *route_state,
								   AjSet inputs, const uint32 *positions,
								   int n);
extern void aj_frame_pop(AjEddy *eddy);

/* Puts the frame that aj_frame_next() has returned on the stack. */
static inline void
aj_frame_push(AjEddy *eddy)
{
	Assert(eddy->frames[eddy->depth]->state == AJ_FRAME_CHOOSING);
	Assert(eddy->frames[eddy->depth]->batch.size <= eddy->batch_size);
	eddy->depth++;
}

/* Forgets all batches in flight. */
static inline void
aj_frames_clear(AjEddy *eddy)
{
	eddy->depth = 0;
}

/* Returns NULL if no batch is in flight. */
static inline AjFrame *
aj_frame_top(const AjEddy *eddy)
{
	return eddy->depth > 0 ? eddy->frames[eddy->depth - 1] : NULL;
}

static inline bool
aj_frame_is_top(const AjEddy *eddy, const AjFrame *frame)
{
	return eddy->depth > 0 && frame == eddy->frames[eddy->depth - 1];
}

static inline const AjChoice *
aj_frame_choice(const AjFrame *frame)
{
	Assert(frame->choice >= 0 &&
		   frame->choice < frame->route_state->ready_set.nchoices);
	return &frame->route_state->ready_set.choices[frame->choice];
}

/* Returns the step for the frame's choice. */
static inline AjStep *
aj_frame_chosen_step(AjEddy *eddy, const AjFrame *frame)
{
	return aj_route_step(eddy, frame->route_state, frame->choice);
}

/* The frame must have made its choice, and have no other step under way. */
static inline void
aj_frame_begin_step(AjFrame *frame, AjFrameState state)
{
	Assert(frame->state == AJ_FRAME_CHOOSING && state != AJ_FRAME_CHOOSING);
	Assert(aj_frame_choice(frame)->kind ==
		   (state == AJ_FRAME_LOOKING_UP ? AJ_CHOICE_LOOKUP :
			state == AJ_FRAME_CROSSING	 ? AJ_CHOICE_STAIR :
										   AJ_CHOICE_EXPAND));
	frame->state = state;
}

/*
 * Lets the frame choose again, at this route state.  That is wrong once some of its tuples
 * have gone on in other frames, for they would do so twice.
 */
static inline void
aj_frame_end_step(AjFrame *frame, AjRouteState *route_state)
{
	Assert(frame->state == AJ_FRAME_CHOOSING ||
		   frame->state == AJ_FRAME_LOOKING_UP ||
		   frame->state == AJ_FRAME_FOLDING);
	frame->route_state = route_state;
	frame->state = AJ_FRAME_CHOOSING;
	frame->choice = AJ_NONE;
}

/* Takes back a choice that has not begun, in favour of the one for an input. */
static inline void
aj_frame_redirect(AjFrame *frame, int input)
{
	aj_frame_end_step(frame, frame->route_state);
	frame->forced = input;
}

/* Does it enumerate its tuples' matches in order, and keep nothing for later tuples? */
static inline bool
aj_frame_can_be_cut(const AjFrame *frame)
{
	return frame->state == AJ_FRAME_EXPANDING ||
		   frame->state == AJ_FRAME_USING_INDEX ||
		   frame->state == AJ_FRAME_LOOPING;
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
