/*-------------------------------------------------------------------------
 *
 * remaining.h
 *	  Which rows of an input have yet to be joined.
 *
 * What is left to do is always the join of the inputs' remaining rows.  A row stops
 * remaining when it retires: when all of its results have been found, or when another
 * process has taken it over.  No scan, SteM or lookup may then return it to a probe.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_REMAINING_H
#define AJ_EDDY_CORE_REMAINING_H

#include "eddy/core/state.h"

/*
 * The remaining rows of one input.  They are the rows that its scan has yet to return,
 * and those in its SteM from "next_row" on that have not been removed.  The scan and the
 * SteM never return a retired row again, but an index would, so lookups ask "retired"
 * and "values".  Where those would grow too large, the input serves no more lookups.
 *
 * Only remaining.c writes this.  It lives as long as the eddy, and each scan resets it.
 */
typedef struct AjRemaining
{
	/* This row of the SteM drives next, and all before it have driven. */
	uint32 next_row;

	/* So many of those have been removed from the SteM's match lists. */
	uint32 hidden_rows;

	/* Rows that have TIDs retire here. */
	AjRetired retired;

	/* Rows without TIDs retire here; it is NULL until the first does. */
	struct AjRetiredValues *values;

	/* Some row has retired in this scan. */
	bool has_retired;

	/* The SteM's rows may not be in the order of their TIDs. */
	bool is_shuffled;
} AjRemaining;

/* remaining.c */
extern void aj_remaining_create(AjEddy *eddy, AjInput *input);
extern void aj_remaining_reset(AjEddy *eddy, AjInput *input, bool keeps_stem);
extern void aj_remaining_rewind(AjEddy *eddy, AjInput *input);
extern void aj_remaining_advance(AjEddy *eddy, AjInput *input,
								 const AjBatch *batch, int rows,
								 bool from_store);
extern void aj_remaining_skip_removed(AjInput *input);
extern void aj_remaining_retire(AjEddy *eddy, AjInput *input, uint32 first,
								uint32 end);
extern void aj_remaining_hide_retired(AjInput *input);
extern void aj_remaining_clear_stem(AjInput *input);
extern void aj_remaining_restrict(AjEddy *eddy, AjInput *input,
								  uint64 end_page);
extern void aj_remaining_adopt_pages(AjEddy *eddy, AjInput *input,
									 const BlockNumber *sizes,
									 AjPageRange range, uint64 last_tid);
extern void aj_remaining_adopt_stored(AjEddy *eddy, AjInput *input,
									  bool has_retired);
extern void aj_remaining_shuffle(AjInput *input);
extern void aj_remaining_end_lookups(AjEddy *eddy, AjInput *input);

/* Has the input's SteM any rows that have not driven? */
static inline bool
aj_has_rows_to_drive(const AjInput *input)
{
	return input->remaining->next_row < input->stem->store.nrows;
}

/* Would lookups in the input return only remaining rows? */
static inline bool
aj_input_can_look_up(const AjEddy *eddy, const AjInput *input)
{
	return aj_set_has(eddy->status->facts.can_look_up, input->number);
}

#endif
