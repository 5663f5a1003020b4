/*-------------------------------------------------------------------------
 *
 * shared.c
 *	  Copies of stores and hash indexes in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "parallel/shared.h"

/*
 * In the next three structs, a Size is an offset from the start of the copy, and 0 stands
 * for an array that is absent.
 */
typedef struct AjSharedColumn
{
	Size values;
	Size nulls;
} AjSharedColumn;

/* A copy of a store begins with this header. */
typedef struct AjSharedStore
{
	uint32 nrows;
	AjSharedColumn columns[FLEXIBLE_ARRAY_MEMBER];
} AjSharedStore;

/* A copy of a hash index begins with this header. */
typedef struct AjSharedIndex
{
	uint32 nentries;
	uint32 ngroups;
	int slot_bits;
	int64 dense_min;
	uint64 dense_size;
	uint32 order_size;

	/* The process that made the copy has the store's rows mapped at this address. */
	uintptr_t store_base;

	/* These locate the arrays of the same names in the key table and the index. */
	Size slots;
	Size entries;
	Size dense;
	Size lists;
	Size order;
} AjSharedIndex;

/* A copy is laid out twice: without a base to learn its size, and then to fill it. */
typedef struct AjLayoutPass
{
	char *base;
	Size size;
} AjLayoutPass;

/* Reserves aligned room, copies "from" there if it can, and returns the offset. */
static Size
place(AjLayoutPass *pass, const void *from, Size size)
{
	const Size offset = MAXALIGN(pass->size);

	CHECK_FOR_INTERRUPTS();
	pass->size = offset + size;
	if (pass->base && from)
		memcpy(pass->base + offset, from, size);
	return offset;
}

static Size
place_array(AjLayoutPass *pass, const void *from, Size size)
{
	return from ? place(pass, from, size) : 0;
}

static dsa_pointer
allocate(AjLayoutPass *pass, dsa_area *area, Size *bytes)
{
	dsa_pointer pointer =
		dsa_allocate_extended(area, pass->size, DSA_ALLOC_HUGE);

	*bytes = pass->size;
	*pass = (AjLayoutPass){dsa_get_address(area, pointer), 0};
	return pointer;
}

Size
aj_store_bytes(const AjStore *store)
{
	Size bytes = store->block_bytes;

	for (int c = 0; c < store->layout->ncolumns; c++)
		bytes += store->layout->stored[c] ? sizeof(Datum) * store->nrows : 0;
	return bytes;
}

/* Puts the bytes of a column's values after whatever has been placed. */
static void
place_references(AjLayoutPass *pass, AjColumn column, int16 length, uint32 n,
				 Size offsets)
{
	for (uint32 i = 0; i < n; i++)
	{
		const char *from = DatumGetPointer(column.values[i]);
		Size offset = 0;

		if (aj_column_is_null(&column, i))
			;
		else if (length == -1 && VARATT_IS_1B(from))
		{
			offset = pass->size;
			pass->size += VARSIZE_ANY(from);
			if (pass->base)
				memcpy(pass->base + offset, from, VARSIZE_ANY(from));
		}
		else
			offset = place(pass, from,
						   datumGetSize(column.values[i], false, length));
		if (pass->base)
			((Datum *) (pass->base + offsets))[i] = offset;
	}
}

static AjSharedColumn
place_column(AjLayoutPass *pass, AjColumn column, AjColumnType type, uint32 n,
			 bool with_null_row)
{
	AjSharedColumn shared = {place(pass, NULL, sizeof(Datum) * ((Size) n + 1)),
							 0};

	if (column.nulls || with_null_row)
		shared.nulls = place(pass, NULL, (Size) n + 1);
	if (!type.by_value)
		place_references(pass, column, type.length, n, shared.values);
	if (pass->base == NULL)
		return shared;
	if (type.by_value && n > 0)
		memcpy(pass->base + shared.values, column.values, sizeof(Datum) * n);
	((Datum *) (pass->base + shared.values))[n] = 0;
	if (column.nulls)
		memcpy(pass->base + shared.nulls, column.nulls, n);
	else if (with_null_row)
		memset(pass->base + shared.nulls, false, n);
	if (shared.nulls != 0)
		pass->base[shared.nulls + n] = true;
	return shared;
}

static void
place_store(AjLayoutPass *pass, const AjStore *store, uint32 first, uint32 n,
			bool with_null_row)
{
	const AjLayout *layout = store->layout;
	AjSharedStore *shared = (AjSharedStore *) pass->base;

	place(pass, NULL,
		  offsetof(AjSharedStore, columns) +
			  sizeof(AjSharedColumn) * layout->ncolumns);
	for (int c = 0; c < layout->ncolumns; c++)
	{
		const AjColumn *from = &store->rows.columns[c];
		AjColumn column = {NULL, NULL};
		AjSharedColumn placed;

		if (!layout->stored[c])
			continue;
		if (n > 0)
			column = (AjColumn){from->values + first,
								from->nulls ? from->nulls + first : NULL};
		placed = place_column(pass, column, layout->types[c], n, with_null_row);
		if (shared)
			shared->columns[c] = placed;
	}
	if (shared)
		shared->nrows = n;
}

/*
 * Copies n rows to shared memory, and sets "bytes" to the copy's size.  A borrower can
 * ask for a row of nulls only if "with_null_row" was set.
 */
dsa_pointer
aj_store_export(const AjStore *store, uint32 first, uint32 n,
				bool with_null_row, dsa_area *area, Size *bytes)
{
	AjLayoutPass pass = {NULL, 0};
	dsa_pointer pointer;

	place_store(&pass, store, first, n, with_null_row);
	pointer = allocate(&pass, area, bytes);
	place_store(&pass, store, first, n, with_null_row);
	return pointer;
}

/* Frees a store's own arrays and values, and leaves it empty. */
void
aj_store_release(AjStore *store)
{
	for (int c = 0; c < store->layout->ncolumns; c++)
	{
		AjColumn *column = &store->rows.columns[c];

		if (column->values &&
			!(store->base && store->layout->types[c].by_value))
			pfree(column->values);
		if (column->nulls && !store->base)
			pfree(column->nulls);
		*column = (AjColumn){NULL, NULL};
	}
	aj_store_clear(store);
	store->base = NULL;
	store->capacity = 0;
}

/* Replaces a store's rows by some of a copy's.  It cannot grow after that. */
void
aj_store_borrow(AjStore *store, dsa_area *area, dsa_pointer pointer,
				uint32 first, uint32 most_rows)
{
	char *base = dsa_get_address(area, pointer);
	const AjSharedStore *shared = (const AjSharedStore *) base;

	aj_store_release(store);
	store->base = base;
	store->nrows = Min(shared->nrows - first, most_rows);
	store->capacity = store->nrows + 1;
	for (int c = 0; c < store->layout->ncolumns; c++)
	{
		AjColumn *column = &store->rows.columns[c];
		Datum *values;

		if (!store->layout->stored[c])
			continue;
		CHECK_FOR_INTERRUPTS();
		column->values = values =
			(Datum *) (base + shared->columns[c].values) + first;
		if (shared->columns[c].nulls != 0)
			column->nulls = (bool *) base + shared->columns[c].nulls + first;
		if (store->layout->types[c].by_value)
			continue;
		column->values = MemoryContextAllocHuge(
			store->context, sizeof(Datum) * store->capacity);
		for (uint32 i = 0; i < store->capacity; i++)
			column->values[i] = PointerGetDatum(base + values[i]);
	}
}

static AjSharedIndex
place_index(AjLayoutPass *pass, const AjHashIndex *index, const AjKeys *keys)
{
	const AjKeyTable *table = &index->table;
	const Size ngroups = table->ngroups;
	AjSharedIndex shared = {index->nentries,   table->ngroups,
							table->slot_bits,  table->dense_min,
							table->dense_size, index->order_size};

	place(pass, NULL, sizeof(AjSharedIndex));
	shared.slots =
		place_array(pass, table->slots, sizeof(uint64) << table->slot_bits);
	shared.entries =
		place_array(pass, table->entries,
					sizeof(Datum) * aj_key_entry_width(keys) * ngroups);
	shared.dense = place_array(pass, table->dense,
							   sizeof(uint32) * (table->dense_size + 1));
	shared.lists =
		place_array(pass, index->lists, sizeof(AjMatchList) * ngroups);
	shared.order =
		place_array(pass, index->order, sizeof(uint32) * index->order_size);
	return shared;
}

/*
 * aj_hash_index_export
 *		Copy the index of a complete store, as it was before any sweep.
 *
 * "keys" describes its parts.  Returns an invalid pointer if its entries point into private
 * rows, which no other process could read.
 */
dsa_pointer
aj_hash_index_export(const AjHashIndex *index, const AjStore *store,
					 const AjKeys *keys, dsa_area *area, Size *bytes)
{
	AjLayoutPass pass = {NULL, 0};
	AjSharedIndex shared;
	dsa_pointer pointer;

	*bytes = 0;
	for (int p = 0; p < keys->nparts; p++)
	{
		if (!keys->parts[p].type->column.by_value && store->base == NULL)
			return InvalidDsaPointer;
	}
	place_index(&pass, index, keys);
	pointer = allocate(&pass, area, bytes);
	shared = place_index(&pass, index, keys);
	shared.store_base = (uintptr_t) store->base;
	*(AjSharedIndex *) pass.base = shared;
	for (uint32 i = 0; i < index->nswept; i++)
		((AjMatchList *) (pass.base + shared.lists))[index->swept[i]].count++;
	return pointer;
}

/* Frees a private array, and returns the shared one that takes its place. */
static void *
replace_array(void *own, char *base, Size offset)
{
	if (own)
		pfree(own);
	return offset != 0 ? base + offset : NULL;
}

/*
 * Makes an index use a copy's arrays.  The index must be empty, or the one that was
 * copied.  If it has swept its lists, they stay private.
 */
void
aj_hash_index_borrow(AjHashIndex *index, const AjStore *store,
					 const AjKeys *keys, dsa_area *area, dsa_pointer pointer)
{
	char *base = dsa_get_address(area, pointer);
	const AjSharedIndex *shared = (const AjSharedIndex *) base;
	AjKeyTable *table = &index->table;

	table->ngroups = index->listed_groups = shared->ngroups;
	table->slot_bits = shared->slot_bits;
	table->slots = replace_array(table->slots, base, shared->slots);
	table->entries = replace_array(table->entries, base, shared->entries);
	table->dense = replace_array(table->dense, base, shared->dense);
	table->dense_min = shared->dense_min;
	table->dense_size = shared->dense_size;
	table->shifts =
		MemoryContextAllocZero(table->context, sizeof(Datum) * keys->nparts);
	for (int p = 0; p < keys->nparts; p++)
	{
		if (!keys->parts[p].type->column.by_value)
			table->shifts[p] = (uintptr_t) store->base - shared->store_base;
	}
	index->nentries = shared->nentries;
	if (index->nswept > 0)
		return;
	index->lists = replace_array(index->lists, base, shared->lists);
	index->order = replace_array(index->order, base, shared->order);
	index->order_size = shared->order_size;
	index->borrows_lists = true;
}
