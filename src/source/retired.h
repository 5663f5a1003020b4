/*-------------------------------------------------------------------------
 *
 * retired.h
 *	  The TIDs of an input's retired rows.
 *
 * A scan returns no row twice, so only lookups need to ask.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_RETIRED_H
#define AJ_SOURCE_RETIRED_H

#include "store/batch.h"

/*
 * The set of TIDs that lookups in one input must leave out, as aj_tid_number() gives
 * them.  It is part of the input's AjRemaining, so eddy/core/remaining.c writes it, and
 * each scan of the eddy starts with it empty.
 */
typedef struct AjRetired
{
	/*
	 * While rows retire in TID order, "last" stands for itself and all TIDs before it.
	 * It is 0, which is no TID, until the first row retires.
	 */
	bool in_order;
	uint64 last;

	/* This has the rows that have retired out of order, or is NULL. */
	struct aj_tids_hash *tids;

	/* Unless this is 0, the rows from this TID on belong to other processes. */
	uint64 end;
} AjRetired;

extern void aj_retired_add(AjRetired *retired, const Datum *tids,
						   const uint32 *ids, int n);
extern bool aj_retired_has(const AjRetired *retired, uint64 tid);
extern double aj_retired_bytes(const AjRetired *retired);
extern void aj_retired_clear(AjRetired *retired);

static inline bool
aj_retired_any(const AjRetired *retired)
{
	return retired->last != 0 || retired->tids != NULL || retired->end != 0;
}

#endif
