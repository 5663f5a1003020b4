/*-------------------------------------------------------------------------
 *
 * keytable.c
 *	  A hash table that numbers distinct keys.
 *
 * Keys are handled a chunk at a time: first all are hashed and their slots
 * prefetched, then all are compared, so that the cache misses overlap.  A key
 * with a null part belongs to no group.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "store/array.h"
#include "store/keytable.h"

/* Enough misses to overlap, while the prefetched lines stay in the first cache. */
#define AJ_CHUNK_SIZE AJ_KEY_TABLE_SLACK

#define AJ_MIN_SLOT_BITS 4

/* So many slots stay in the cache.  Up to there they are kept a quarter full, not half. */
#define AJ_SMALL_SLOT_BITS 12

/* The shapes of key that have a loop of their own. */
typedef enum AjKeyShape
{
	AJ_SHAPE_ONE_INT,
	AJ_SHAPE_TWO_INTS,
	AJ_SHAPE_ONE_PART,
	AJ_SHAPE_ANY
} AjKeyShape;

void
aj_key_table_init(AjKeyTable *table, MemoryContext context, bool copies_values)
{
	memset(table, 0, sizeof(AjKeyTable));
	table->context = context;
	table->copies_values = copies_values;
}

/*
 * Promises an empty table that every key put in is one integer in this range.
 */
void
aj_key_table_set_range(AjKeyTable *table, int64 min, uint64 size)
{
	table->dense_min = min;
	table->dense_size = size;

	/* The extra element answers for all keys outside the range. */
	table->dense =
		MemoryContextAllocHuge(table->context, sizeof(uint32) * (size + 1));
	memset(table->dense, 0xFF, sizeof(uint32) * (size + 1));
}

static pg_attribute_always_inline void
probe_dense(AjKeyTable *table, const AjKeys *keys, uint32 *groups,
			const bool insert)
{
	const AjKeyPart *part = &keys->parts[0];
	const bool *nulls = part->column->nulls;
	const Datum *codes = part->codes;
	const uint32 *ids = part->ids;
	const uint64 min = table->dense_min;
	const uint64 size = table->dense_size;
	uint32 *dense = table->dense;
	const int n = keys->size;

	for (int i = 0; i < n; i++)
	{
		uint64 place = Min(codes[ids[i]] - min, size);

		if (nulls)
			place = nulls[ids[i]] ? size : place;
		if (insert && dense[place] == AJ_NO_GROUP && place < size)
			dense[place] = table->ngroups++;
		groups[i] = dense[place];
	}
}

/* A slot's place comes from the top of its hash, so moving needs no keys. */
static void
reserve_slots(AjKeyTable *table, uint64 ngroups)
{
	uint64 *old = table->slots;
	uint64 nold = old ? UINT64CONST(1) << table->slot_bits : 0;
	const uint64 needed =
		Max(ngroups * 2, Min(ngroups * 4, 1 << AJ_SMALL_SLOT_BITS));
	uint64 mask;

	if (needed <= nold)
		return;
	table->slot_bits = Max(pg_ceil_log2_64(needed), AJ_MIN_SLOT_BITS);
	mask = (UINT64CONST(1) << table->slot_bits) - 1;
	table->slots =
		MemoryContextAllocExtended(table->context, sizeof(uint64) * (mask + 1),
								   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	for (uint64 i = 0; i < nold; i++)
	{
		uint64 place = old[i] >> (64 - table->slot_bits);

		CHECK_FOR_INTERRUPTS();
		if (old[i] == 0)
			continue;
		while (table->slots[place] != 0)
			place = (place + 1) & mask;
		table->slots[place] = old[i];
	}
	if (old)
		pfree(old);
}

/* For values that only their operator can compare, or that are toasted. */
static pg_noinline bool
equal_slowly(const AjKeys *keys, const AjKeyPart *part, Datum a, Datum b)
{
	MemoryContext caller = MemoryContextSwitchTo(keys->scratch);
	AjValueKind kind = part->type->kind;
	bool equal;

	if (kind == AJ_VALUE_OTHER)
		equal = DatumGetBool(
			FunctionCall2Coll(part->equal, part->type->collation, a, b));
	else
		equal = aj_bytes_equal(
			aj_value_bytes(PointerGetDatum(PG_DETOAST_DATUM_PACKED(a)), kind),
			aj_value_bytes(PointerGetDatum(PG_DETOAST_DATUM_PACKED(b)), kind));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(keys->scratch);
	CHECK_FOR_INTERRUPTS();
	return equal;
}

static pg_attribute_always_inline bool
values_equal(const AjKeys *keys, const AjKeyPart *part, Datum a, Datum b)
{
	AjValueKind kind = part->type->kind;

	if (kind == AJ_VALUE_OTHER ||
		(kind != AJ_VALUE_UUID &&
		 unlikely(aj_is_toasted(a) || aj_is_toasted(b))))
		return equal_slowly(keys, part, a, b);
	return aj_bytes_equal(aj_value_bytes(a, kind), aj_value_bytes(b, kind));
}

static pg_attribute_always_inline bool
entry_matches(const AjKeyTable *table, const AjKeys *keys, int i,
			  const Datum *entry, const int nparts, const bool all_ints)
{
	const Datum *stored = entry + nparts;

	for (int p = 0; p < nparts; p++)
	{
		const AjKeyPart *part = &keys->parts[p];
		AjValueKind kind = all_ints ? AJ_VALUE_INT : part->type->kind;
		uint32 row = part->ids[i];

		if (part->codes[row] != entry[p])
			return false;
		if (kind == AJ_VALUE_INT)
			continue;
		if ((entry[p] & AJ_CODE_IS_HASH) &&
			!values_equal(keys, part, part->column->values[row],
						  *stored + (table->shifts ? table->shifts[p] : 0)))
			return false;
		stored++;
	}
	return true;
}

static pg_attribute_always_inline void
fill_entry(AjKeyTable *table, const AjKeys *keys, int i, Datum *entry,
		   const int nparts, const bool all_ints)
{
	Datum *stored = entry + nparts;

	for (int p = 0; p < nparts; p++)
	{
		const AjKeyPart *part = &keys->parts[p];
		uint32 row = part->ids[i];

		entry[p] = part->codes[row];
		if (all_ints || part->type->kind == AJ_VALUE_INT)
			continue;
		*stored = part->column->values[row];
		if (table->copies_values && (entry[p] & AJ_CODE_IS_HASH))
		{
			MemoryContext caller = MemoryContextSwitchTo(table->context);

			*stored = datumCopy(*stored, part->type->column.by_value,
								part->type->column.length);
			MemoryContextSwitchTo(caller);
		}
		stored++;
	}
}

/* Hashes n keys from "first" on.  Zero stands for a key with a null part. */
static void
hash_chunk(const AjKeys *keys, int first, int n, uint64 *hashes)
{
	memset(hashes, 0, sizeof(uint64) * n);
	for (int p = 0; p < keys->nparts; p++)
	{
		const Datum *codes = keys->parts[p].codes;
		const uint32 *ids = keys->parts[p].ids + first;

		for (int i = 0; i < n; i++)
			hashes[i] = aj_hash_word(hashes[i], codes[ids[i]]) | 1;
	}
	for (int p = 0; p < keys->nparts; p++)
	{
		const bool *nulls = keys->parts[p].column->nulls;
		const uint32 *ids = keys->parts[p].ids + first;

		for (int i = 0; nulls && i < n; i++)
			hashes[i] = nulls[ids[i]] ? 0 : hashes[i];
	}
}

/*
 * Settles, without a branch that depends on them, the keys that their first slot has or
 * rules out.  Lists the positions of the others, and returns their number.
 */
static pg_attribute_always_inline int
try_first_slots(const AjKeyTable *table, const AjKeys *keys, int first, int n,
				int width, const uint64 *hashes, uint32 *groups, uint8 *open,
				const int nparts, const bool all_ints, const bool insert)
{
	const int shift = 64 - table->slot_bits;
	const uint64 *slots = table->slots;
	const Datum *entries = table->entries;
	uint8 candidates[AJ_CHUNK_SIZE];
	bool is_open[AJ_CHUNK_SIZE];
	int ncandidates = 0;
	int nopen = 0;

	for (int i = 0; i < n; i++)
	{
		const uint64 slot = slots[hashes[i] >> shift];
		const bool has_key = hashes[i] != 0;
		const bool has_tag =
			((slot ^ hashes[i]) >> 32 == 0) & (slot != 0) & has_key;
		const uint32 found = (uint32) slot & -(uint32) has_tag;

		groups[first + i] = found - 1;
		is_open[i] = !has_tag & has_key & (insert | (slot != 0));
		candidates[ncandidates] = (uint8) i;
		ncandidates += has_tag;
		aj_prefetch(entries + (Size) (found - has_tag) * width);
	}
	for (int c = 0; c < ncandidates; c++)
	{
		const int i = first + candidates[c];

		if (unlikely(!entry_matches(table, keys, i,
									entries + (Size) groups[i] * width, nparts,
									all_ints)))
			is_open[candidates[c]] = true;
	}
	for (int i = 0; i < n; i++)
	{
		open[nopen] = (uint8) i;
		nopen += is_open[i];
	}
	return nopen;
}

/* Callers pass literal shape and insert, so those branches fold away. */
static pg_attribute_always_inline void
probe_chunk(AjKeyTable *table, const AjKeys *keys, int first, int n, int width,
			uint32 *groups, const AjKeyShape shape, const bool insert)
{
	const int nparts = shape == AJ_SHAPE_ANY	  ? keys->nparts :
					   shape == AJ_SHAPE_TWO_INTS ? 2 :
													1;
	const bool all_ints = shape <= AJ_SHAPE_TWO_INTS;
	const int shift = 64 - table->slot_bits;
	const uint64 mask = (UINT64CONST(1) << table->slot_bits) - 1;
	uint64 *slots = table->slots;
	Datum *entries = table->entries;
	uint64 hashes[AJ_CHUNK_SIZE];
	uint8 open[AJ_CHUNK_SIZE];
	int nopen;

	hash_chunk(keys, first, n, hashes);
	for (int i = 0; i < n && table->slot_bits > AJ_SMALL_SLOT_BITS; i++)
		aj_prefetch(&slots[hashes[i] >> shift]);
	nopen = try_first_slots(table, keys, first, n, width, hashes, groups, open,
							nparts, all_ints, insert);

	for (int o = 0; o < nopen; o++)
	{
		const int i = open[o];
		uint64 tag = hashes[i] >> 32;
		uint64 place = hashes[i] >> shift;
		uint32 group = AJ_NO_GROUP;

		for (;; place = (place + 1) & mask)
		{
			uint64 slot = slots[place];

			if (slot == 0)
			{
				if (insert)
				{
					group = table->ngroups++;
					slots[place] = tag << 32 | (group + 1);
					fill_entry(table, keys, first + i,
							   entries + (Size) group * width, nparts,
							   all_ints);
				}
				break;
			}
			if (slot >> 32 == tag &&
				entry_matches(table, keys, first + i,
							  entries + (Size) ((uint32) slot - 1) * width,
							  nparts, all_ints))
			{
				group = (uint32) slot - 1;
				break;
			}
		}
		groups[first + i] = group;
	}
}

static pg_attribute_always_inline void
probe(AjKeyTable *table, const AjKeys *keys, uint32 *groups, const bool insert)
{
	const int width = aj_key_entry_width(keys);

	if (table->dense)
	{
		probe_dense(table, keys, groups, insert);
		return;
	}

	for (int first = 0; first < keys->size; first += AJ_CHUNK_SIZE)
	{
		int n = Min(keys->size - first, AJ_CHUNK_SIZE);

		if (insert)
		{
			uint64 most = (uint64) table->ngroups + n;

			table->entries =
				aj_reserve(table->context, table->entries,
						   &table->entry_capacity, most, sizeof(Datum) * width);
			reserve_slots(table, most);
		}
		if (width == 1)
			probe_chunk(table, keys, first, n, 1, groups, AJ_SHAPE_ONE_INT,
						insert);
		else if (width == 2 && keys->nparts == 2)
			probe_chunk(table, keys, first, n, 2, groups, AJ_SHAPE_TWO_INTS,
						insert);
		else if (keys->nparts == 1)
			probe_chunk(table, keys, first, n, 2, groups, AJ_SHAPE_ONE_PART,
						insert);
		else
			probe_chunk(table, keys, first, n, width, groups, AJ_SHAPE_ANY,
						insert);
	}
}

/* Gives each key's group, adding those that are new. */
void
aj_key_table_insert(AjKeyTable *table, const AjKeys *keys, uint32 *groups)
{
	/* Keys of no parts are all equal. */
	if (keys->nparts == 0)
	{
		table->ngroups = 1;
		memset(groups, 0, sizeof(uint32) * keys->size);
	}
	else
		probe(table, keys, groups, true);
}

/* Adds the keys, and lists the first position of each that was new. */
int
aj_key_table_insert_new(AjKeyTable *table, const AjKeys *keys,
						uint32 *positions)
{
	uint32 next_group = table->ngroups;
	int nnew = 0;

	aj_key_table_insert(table, keys, positions);
	for (int i = 0; i < keys->size && next_group < table->ngroups; i++)
	{
		if (positions[i] == next_group)
		{
			positions[nnew++] = i;
			next_group++;
		}
	}
	return nnew;
}

/* Gives each key's group, or AJ_NO_GROUP. */
void
aj_key_table_find(AjKeyTable *table, const AjKeys *keys, uint32 *groups)
{
	if (table->ngroups == 0)
		memset(groups, 0xFF, sizeof(uint32) * keys->size);
	else if (keys->nparts == 0)
		memset(groups, 0, sizeof(uint32) * keys->size);
	else
		probe(table, keys, groups, false);
}

/* Compares key i of "a" with key j of "b", by the operators of "a".  Nulls are alike. */
bool
aj_keys_alike(const AjKeys *a, int i, const AjKeys *b, int j)
{
	for (int p = 0; p < a->nparts; p++)
	{
		const AjKeyPart *left = &a->parts[p];
		const AjKeyPart *right = &b->parts[p];
		uint32 x = left->ids[i];
		uint32 y = right->ids[j];

		if (aj_column_is_null(left->column, x) !=
			aj_column_is_null(right->column, y))
			return false;
		if (aj_column_is_null(left->column, x))
			continue;
		if (left->codes[x] != right->codes[y])
			return false;
		if (left->type->kind != AJ_VALUE_INT &&
			(left->codes[x] & AJ_CODE_IS_HASH) &&
			!values_equal(a, left, left->column->values[x],
						  right->column->values[y]))
			return false;
	}
	return true;
}
