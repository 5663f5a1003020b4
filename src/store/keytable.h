/*-------------------------------------------------------------------------
 *
 * keytable.h
 *	  A hash table that numbers distinct keys.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_KEYTABLE_H
#define AJ_STORE_KEYTABLE_H

#include "store/value.h"

#define AJ_NO_GROUP PG_UINT32_MAX

/* A table makes room for this many keys beyond those that it has. */
#define AJ_KEY_TABLE_SLACK 128

/* One column of the keys of a batch: key i is in row ids[i]. */
typedef struct AjKeyPart
{
	const AjKeyType *type;
	const Datum *codes;
	const AjColumn *column;
	const uint32 *ids;
	FmgrInfo *equal; /* for AJ_VALUE_OTHER: these values with the table's */
} AjKeyPart;

typedef struct AjKeys
{
	int size;
	int nparts;
	AjKeyPart *parts;
	MemoryContext scratch; /* for what the equality functions allocate */
} AjKeys;

/* Groups are numbered from 0, in the order in which their keys first came. */
typedef struct AjKeyTable
{
	MemoryContext context;
	bool copies_values; /* otherwise they must outlive the table */
	uint32 ngroups;

	/* Open addressing.  A slot is 32 bits of hash, then a group plus one. */
	uint64 *slots;
	int slot_bits;

	/* For each group, its codes and then the values that confirm them. */
	Datum *entries;
	uint32 entry_capacity;

	/* If another process made the entries: what to add to each part's values. */
	Datum *shifts;

	/* Instead of both, for integers in a narrow range: the group of each. */
	uint32 *dense;
	uint64 dense_min;
	uint64 dense_size;
} AjKeyTable;

extern void aj_key_table_init(AjKeyTable *table, MemoryContext context,
							  bool copies_values);
extern void aj_key_table_set_range(AjKeyTable *table, int64 min, uint64 size);
extern void aj_key_table_insert(AjKeyTable *table, const AjKeys *keys,
								uint32 *groups);
extern int aj_key_table_insert_new(AjKeyTable *table, const AjKeys *keys,
								   uint32 *positions);
extern void aj_key_table_find(AjKeyTable *table, const AjKeys *keys,
							  uint32 *groups);

extern bool aj_keys_alike(const AjKeys *a, int i, const AjKeys *b, int j);

/* A part whose values are integers, none of them null. */
static inline AjKeyPart
aj_integer_part(const Datum *values, const uint32 *ids)
{
	static const AjKeyType type = {.kind = AJ_VALUE_INT};
	static const AjColumn no_nulls = {NULL, NULL};

	return (AjKeyPart){&type, values, &no_nulls, ids, NULL};
}

/* The Datums in one entry of a table of these keys. */
static inline int
aj_key_entry_width(const AjKeys *keys)
{
	int width = keys->nparts;

	for (int p = 0; p < keys->nparts; p++)
		width += keys->parts[p].type->kind != AJ_VALUE_INT;
	return width;
}

static inline bool
aj_key_is_null(const AjKeys *keys, int i)
{
	for (int p = 0; p < keys->nparts; p++)
	{
		if (aj_column_is_null(keys->parts[p].column, keys->parts[p].ids[i]))
			return true;
	}
	return false;
}

static inline bool
aj_keys_equal(const AjKeys *a, int i, const AjKeys *b, int j)
{
	return aj_keys_alike(a, i, b, j) && !aj_key_is_null(a, i);
}

#endif
