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

typedef struct AjRetired
{
	/* While rows retire in TID order, the last one stands for all before it. */
	bool in_order;
	uint64 last;			   /* 0 is no TID */
	struct aj_tids_hash *tids; /* the others */
	uint64 end; /* unless 0: the rows from here on are other processes' */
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
