/*-------------------------------------------------------------------------
 *
 * retired.c
 *	  The TIDs of an input's retired rows.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "source/retired.h"
#include "store/value.h"

/* An entry has one bit for each of 64 neighbouring TIDs. */
typedef struct AjTidWord
{
	uint64 word;
	uint64 bits;
	char status;
} AjTidWord;

#define SH_PREFIX aj_tids
#define SH_ELEMENT_TYPE AjTidWord
#define SH_KEY_TYPE uint64
#define SH_KEY word
#define SH_HASH_KEY(table, key) ((uint32) (aj_hash_word(0, key) >> 32))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

void
aj_retired_add(AjRetired *retired, const Datum *tids, const uint32 *ids, int n)
{
	if (n == 0)
		return;
	if (retired->in_order)
	{
		Assert((uint64) tids[ids[0]] > retired->last);
		retired->last = tids[ids[n - 1]];
		return;
	}
	if (retired->tids == NULL)
		retired->tids = aj_tids_create(CurrentMemoryContext, n, NULL);
	for (int i = 0; i < n; i++)
	{
		uint64 tid = tids[ids[i]];
		bool found;
		AjTidWord *entry = aj_tids_insert(retired->tids, tid / 64, &found);

		entry->bits = (found ? entry->bits : 0) | UINT64CONST(1) << (tid % 64);
	}
}

bool
aj_retired_has(const AjRetired *retired, uint64 tid)
{
	AjTidWord *entry;

	if (tid <= retired->last || (retired->end != 0 && tid >= retired->end))
		return true;
	if (retired->tids == NULL)
		return false;
	entry = aj_tids_lookup(retired->tids, tid / 64);
	return entry != NULL && ((entry->bits >> (tid % 64)) & 1);
}

double
aj_retired_bytes(const AjRetired *retired)
{
	return retired->tids ? (double) retired->tids->size * sizeof(AjTidWord) : 0;
}

void
aj_retired_clear(AjRetired *retired)
{
	if (retired->tids)
		aj_tids_destroy(retired->tids);
	retired->tids = NULL;
	retired->last = retired->end = 0;
}
