/*-------------------------------------------------------------------------
 *
 * store.c
 *	  A growing table of rows, held by column.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "store/store.h"
#include "store/value.h"

/* Blocks double between these sizes, so that little of the last one is idle. */
#define AJ_MIN_BLOCK_BYTES ((Size) 512)
#define AJ_MAX_BLOCK_BYTES ((Size) 256 * 1024)

/* This process has given out so many editions. */
static uint64 editions;

/* Adds a stored column to a layout, which may be zeroed; returns its number. */
int
aj_layout_add(AjLayout *layout, AjColumnType type)
{
	const int column = layout->ncolumns++;

	layout->types = aj_resize(CurrentMemoryContext, layout->types,
							  sizeof(AjColumnType) * layout->ncolumns);
	layout->stored =
		aj_resize(CurrentMemoryContext, layout->stored, layout->ncolumns);
	layout->types[column] = type;
	layout->stored[column] = true;
	return column;
}

void
aj_store_init(AjStore *store, const AjLayout *layout, MemoryContext context)
{
	memset(store, 0, sizeof(AjStore));
	store->layout = layout;
	store->context = context;
	store->rows.edition = ++editions;
	store->rows.columns =
		MemoryContextAllocZero(context, sizeof(AjColumn) * layout->ncolumns);
}

/* Forgets the rows, but keeps the columns' arrays. */
void
aj_store_clear(AjStore *store)
{
	list_free_deep(store->blocks);
	store->blocks = NIL;
	store->free_bytes = 0;
	store->block_bytes = 0;
	store->has_null_row = false;
	store->nrows = 0;
	store->rows.edition = ++editions;
}

/* Adds n rows for the caller to fill, and returns the number of the first. */
uint32
aj_store_grow(AjStore *store, int n)
{
	uint32 first = store->nrows;

	if (store->has_null_row)
		store->rows.edition = ++editions;
	store->has_null_row = false;
	if ((uint64) first + n > store->capacity)
	{
		store->capacity = aj_capacity_for((uint64) first + n);
		for (int i = 0; i < store->layout->ncolumns; i++)
		{
			AjColumn *column = &store->rows.columns[i];

			if (!store->layout->stored[i])
				continue;
			column->values = aj_resize(store->context, column->values,
									   sizeof(Datum) * store->capacity);
			if (column->nulls)
				column->nulls = repalloc_huge(column->nulls, store->capacity);
		}
	}
	store->nrows += n;
	return first;
}

static pg_noinline void
add_block(AjStore *store, Size needed)
{
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	Size size =
		Max(Min(store->block_bytes, AJ_MAX_BLOCK_BYTES), AJ_MIN_BLOCK_BYTES);

	store->free_bytes = MAXALIGN(Max(size, needed));
	store->free_start =
		MemoryContextAllocHuge(store->context, store->free_bytes);
	store->blocks = lappend(store->blocks, store->free_start);
	store->block_bytes += store->free_bytes;
	MemoryContextSwitchTo(caller);
}

/* No value here is expanded: scan chunks flatten those as they take them in. */
static inline Datum
copy_value(AjStore *store, Datum value, int16 length)
{
	const char *from = DatumGetPointer(value);
	bool unaligned = length == -1 && VARATT_IS_1B(from);
	Size size = aj_value_size(value, length);

	/* A block ends on an aligned address. */
	Size padding = unaligned ? 0 : store->free_bytes % MAXIMUM_ALIGNOF;
	char *to;

	if (unlikely(size + padding > store->free_bytes))
	{
		add_block(store, size);
		padding = 0;
	}
	to = store->free_start + padding;
	memcpy(to, from, size);
	store->free_start = to + size;
	store->free_bytes -= size + padding;
	return PointerGetDatum(to);
}

/*
 * aj_store_fill
 *		Set one column of n rows from the given rows of another.
 *
 * Without "copy", values passed by reference stay where they are, and the
 * caller must not use them for longer than their owner keeps them.
 */
void
aj_store_fill(AjStore *store, int column, uint32 first, const AjColumn *from,
			  const uint32 *ids, int n, bool copy)
{
	AjColumn *to = &store->rows.columns[column];
	AjColumnType type = store->layout->types[column];
	Datum *values = to->values + first;

	for (int i = 0; i < n; i++)
		values[i] = from->values[ids[i]];

	if (from->nulls)
	{
		if (to->nulls == NULL)
		{
			to->nulls = MemoryContextAllocHuge(store->context, store->capacity);
			memset(to->nulls, 0, first);
		}
		for (int i = 0; i < n; i++)
			to->nulls[first + i] = from->nulls[ids[i]];
	}
	else if (to->nulls)
		memset(to->nulls + first, 0, n);

	if (!copy || type.by_value)
		return;
	for (int i = 0; i < n; i++)
	{
		if (!aj_column_is_null(to, first + i))
			values[i] = copy_value(store, values[i], type.length);
	}
}

/* Sets one value to a copy of another.  The old one's space is used again if that will do. */
void
aj_store_replace(AjStore *store, int column, uint32 row, const AjColumn *from,
				 uint32 id)
{
	AjColumn *to = &store->rows.columns[column];
	const AjColumnType type = store->layout->types[column];
	const Datum value = from->values[id];

	if (from->nulls != NULL && to->nulls == NULL)
		to->nulls = MemoryContextAllocExtended(
			store->context, store->capacity, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	if (!type.by_value && !aj_column_is_null(from, id) &&
		!aj_column_is_null(to, row) &&
		(type.length != -1 || VARATT_IS_1B(DatumGetPointer(value))) &&
		aj_value_size(value, type.length) <=
			aj_value_size(to->values[row], type.length))
		memcpy(DatumGetPointer(to->values[row]), DatumGetPointer(value),
			   aj_value_size(value, type.length));
	else
		aj_store_fill(store, column, row, from, &id, 1, true);
}

/* Copies in the stored columns of some rows of the same layout. */
void
aj_store_append(AjStore *store, AjRows *from, const uint32 *ids, int n)
{
	uint32 first = aj_store_grow(store, n);

	for (int i = 0; i < store->layout->ncolumns; i++)
	{
		if (store->layout->stored[i])
			aj_store_fill(store, i, first, aj_rows_column(from, i), ids, n,
						  true);
	}
}

/* A row of nulls just beyond the others, which lasts until the store grows. */
uint32
aj_store_null_row(AjStore *store)
{
	Datum value = (Datum) 0;
	bool isnull = true;
	uint32 id = 0;
	uint32 row;

	if (store->base || store->has_null_row)
		return store->nrows;
	row = aj_store_grow(store, 1);

	for (int i = 0; i < store->layout->ncolumns; i++)
	{
		if (store->layout->stored[i])
			aj_store_fill(store, i, row, &(AjColumn){&value, &isnull}, &id, 1,
						  false);
	}
	store->nrows--;
	store->has_null_row = true;
	return row;
}
