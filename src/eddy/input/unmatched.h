/*-------------------------------------------------------------------------
 *
 * unmatched.h
 *	  Know which rows of a full join's stored side have had no match.
 *
 * Each row gets a serial number as it is stored, which stays with it on disk.  One bit for
 * each number says whether the row has had a match.  So the bits hold however the rows are
 * partitioned, and however often a partition is loaded.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_INPUT_UNMATCHED_H
#define AJ_EDDY_INPUT_UNMATCHED_H

#include "eddy/input/partition.h"

#define AJ_MATCH_BITS_PER_WORD 64

/*
 * What an input with a last pass has besides its SteM and its partitions.
 *
 * Only unmatched.c writes it, except that the last pass reads the tape.  It lives as long
 * as the eddy, and is emptied along with the SteM.
 */
typedef struct AjUnmatched
{
	/* This context holds all that the fields below point at. */
	MemoryContext context;

	/* The rows are numbered from 1 to "nrows".  The row of nulls counts as 0. */
	uint64 nrows;

	/* These words have the bit for each number. */
	uint64 *matched;
	uint32 capacity;

	/*
	 * No SteM or partition takes a row with a null key.  Those are kept here instead, and on
	 * the tape once memory is short.
	 */
	AjStore keyless;
	AjTape keyless_tape;
} AjUnmatched;

extern void aj_unmatched_init(AjInput *input);
extern void aj_unmatched_add(AjEddy *eddy, AjInput *input,
							 const AjBatch *batch);
extern void aj_unmatched_strike(AjInput *input, const AjBatch *batch);
extern void aj_unmatched_select(const AjInput *input, AjBatch *batch,
								uint32 *positions);
extern void aj_unmatched_restart(AjInput *input, bool is_stale);
extern void aj_unmatched_close(AjEddy *eddy, AjInput *input);

#endif
