/*-------------------------------------------------------------------------
 *
 * keyfilter.c
 *	  A summary of the values that one input has for a key.
 *
 * A filter may pass a row without a partner but never rejects one that has a
 * partner, so it can be left out for any batch.  Integers in a narrow range get
 * an exact bitmap.  Other keys get a Bloom filter with all of a key's bits in
 * one word; the server's own would hash the bytes again and miss the cache
 * once for each bit.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "store/keyfilter.h"

/* With three bits set for each key, about one stranger in a hundred passes. */
#define AJ_BLOOM_BITS_PER_ROW 16

/* A bitmap may take as much as a column of the rows, or else this. */
#define AJ_SMALL_BITMAP_BYTES 16384

struct AjKeyFilter
{
	bool exact;
	int64 min;	 /* of a bitmap */
	uint64 size; /* a bitmap's bits, or a Bloom filter's words */
	uint64 *words;
};

Size
aj_key_filter_max_bytes(uint32 nrows)
{
	return Max(nrows * sizeof(Datum), AJ_SMALL_BITMAP_BYTES);
}

static inline uint64 *
bloom_word(const AjKeyFilter *filter, uint64 hash)
{
	return &filter->words[((hash >> 32) * filter->size) >> 32];
}

static inline uint64
bloom_bits(uint64 hash)
{
	return UINT64CONST(1) << (hash >> 26 & 63) |
		   UINT64CONST(1) << (hash >> 20 & 63) |
		   UINT64CONST(1) << (hash >> 14 & 63);
}

AjKeyFilter *
aj_key_filter_create(const Datum *codes, uint32 nrows, AjValueKind kind,
					 MemoryContext context)
{
	AjKeyFilter *filter = MemoryContextAlloc(context, sizeof(AjKeyFilter));
	Size nwords;

	filter->exact =
		kind == AJ_VALUE_INT &&
		aj_column_range(codes, nrows,
						aj_key_filter_max_bytes(nrows) * BITS_PER_BYTE,
						&filter->min, &filter->size);

	/* A bitmap has a spare bit, never set, for all keys outside its range. */
	if (filter->exact)
		nwords = filter->size / 64 + 1;
	else
		nwords = filter->size = (uint64) nrows * AJ_BLOOM_BITS_PER_ROW / 64 + 1;
	filter->words = MemoryContextAllocExtended(
		context, sizeof(uint64) * nwords, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	for (uint32 i = 0; i < nrows; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (filter->exact)
		{
			uint64 bit = codes[i] - filter->min;

			filter->words[bit / 64] |= UINT64CONST(1) << (bit % 64);
		}
		else
		{
			uint64 hash = aj_hash_word(0, codes[i]);

			*bloom_word(filter, hash) |= bloom_bits(hash);
		}
	}
	return filter;
}

/* Callers pass literal exact, so that branch folds away. */
static pg_attribute_always_inline int
select_rows(AjKeyFilter filter, AjColumn codes, const uint32 *ids, int n,
			uint32 *kept, const bool exact)
{
	int nkept = 0;

	for (int i = 0; i < n; i++)
	{
		uint64 code = codes.values[ids[i]];
		bool keep;

		if (exact)
		{
			uint64 bit = Min(code - filter.min, filter.size);

			keep = (filter.words[bit / 64] >> (bit % 64)) & 1;
		}
		else
		{
			uint64 hash = aj_hash_word(0, code);

			keep = (bloom_bits(hash) & ~*bloom_word(&filter, hash)) == 0;
		}
		if (codes.nulls)
			keep &= !codes.nulls[ids[i]];
		kept[nkept] = i;
		nkept += keep;
	}
	return nkept;
}

/* Lists the positions in "ids" of the rows that may have a partner. */
int
aj_key_filter_select(const AjKeyFilter *filter, const AjColumn *codes,
					 const uint32 *ids, int n, uint32 *kept)
{
	if (filter->exact)
		return select_rows(*filter, *codes, ids, n, kept, true);
	return select_rows(*filter, *codes, ids, n, kept, false);
}
