/*-------------------------------------------------------------------------
 *
 * hashindex.c
 *	  The rows of a store, grouped by key.
 *
 * The rows of one key lie side by side, so the length of a match list is known
 * without walking it, and enumerating it is a copy.  No stored key is null.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "store/hashindex.h"

/* Rows handled between two checks for interrupts. */
#define AJ_INDEX_SLICE 1024

/* A hashed key takes 24 to 40 bytes, and an element of a dense table four. */
#define AJ_DENSE_SPREAD 8

void
aj_key_part_init(AjKeyPart *part, AjKeyColumn *column, AjRows *rows,
				 const uint32 *ids)
{
	part->type = &column->type;
	part->codes = aj_rows_column(rows, column->codes)->values;
	part->column = aj_rows_column(rows, column->values);
	part->ids = ids;
	part->equal = &column->equal;
}

/* Finds the range of some integers, unless it has more than "limit" values. */
bool
aj_column_range(const Datum *values, uint32 nrows, uint64 limit, int64 *min,
				uint64 *size)
{
	int64 low = PG_INT64_MAX;
	int64 high = PG_INT64_MIN;

	for (uint32 i = 0; i < nrows; i++)
	{
		low = Min(low, (int64) values[i]);
		high = Max(high, (int64) values[i]);
	}
	*min = low;
	*size = (uint64) high - (uint64) low + 1;
	return nrows > 0 && (uint64) high - (uint64) low < limit;
}

/* An empty index.  "complete" promises that the store will get no more rows. */
AjHashIndex *
aj_hash_index_create(AjStore *store, AjKeyColumn **parts, int nparts,
					 bool complete)
{
	AjHashIndex *index =
		MemoryContextAllocZero(store->context, sizeof(AjHashIndex));
	int64 min;
	uint64 size;

	index->store = store;
	index->parts = parts;
	index->nparts = nparts;
	aj_key_table_init(&index->table, store->context, false);
	if (complete && nparts == 1 && parts[0]->type.kind == AJ_VALUE_INT &&
		aj_column_range(store->rows.columns[parts[0]->codes].values,
						store->nrows, (uint64) store->nrows * AJ_DENSE_SPREAD,
						&min, &size))
		aj_key_table_set_range(&index->table, min, size);
	return index;
}

/* Gives the group of each of the n rows after the indexed ones. */
static void
group_new_rows(AjHashIndex *index, uint32 n, uint32 *groups,
			   MemoryContext scratch)
{
	uint32 ids[AJ_INDEX_SLICE];
	AjKeys keys = {.nparts = index->nparts,
				   .parts = palloc(sizeof(AjKeyPart) * index->nparts),
				   .scratch = scratch};

	for (int p = 0; p < index->nparts; p++)
		aj_key_part_init(&keys.parts[p], index->parts[p], &index->store->rows,
						 ids);
	for (uint32 done = 0; done < n; done += keys.size)
	{
		CHECK_FOR_INTERRUPTS();
		keys.size = (int) Min(n - done, AJ_INDEX_SLICE);
		aj_fill_sequence(ids, index->nrows + done, keys.size);
		aj_key_table_insert(&index->table, &keys, groups + done);
	}
	pfree(keys.parts);
}

/* A counting sort of the new rows, whose groups begin at first_group. */
static void
list_new_rows(AjHashIndex *index, uint32 n, const uint32 *groups,
			  uint32 first_group)
{
	MemoryContext context = index->store->context;
	uint32 ngroups = index->table.ngroups;
	bool was_unique = index->lists == NULL;
	AjMatchList *lists;
	uint32 end = index->nrows;

	lists = index->lists =
		aj_reserve(context, index->lists, &index->list_capacity, ngroups,
				   sizeof(AjMatchList));
	index->order = aj_reserve(context, index->order, &index->order_capacity,
							  index->nrows + n, sizeof(uint32));
	for (uint32 row = 0; was_unique && row < index->nrows; row++)
	{
		lists[row] = (AjMatchList){row, 1};
		index->order[row] = row;
	}

	memset(lists + first_group, 0,
		   sizeof(AjMatchList) * (ngroups - first_group));
	for (uint32 i = 0; i < n; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (unlikely(groups[i] < first_group))
			elog(ERROR,
				 "rows with one key were added to a hash index separately");
		lists[groups[i]].count++;
	}
	for (uint32 group = first_group; group < ngroups; group++)
	{
		end += lists[group].count;
		lists[group].start = end;
	}
	for (uint32 i = n; i-- > 0;)
	{
		CHECK_FOR_INTERRUPTS();
		index->order[--lists[groups[i]].start] = index->nrows + i;
	}
}

/* Indexes the store's new rows, none of which may share a key with an old one. */
void
aj_hash_index_extend(AjHashIndex *index, MemoryContext scratch)
{
	uint32 n = index->store->nrows - index->nrows;
	uint32 first_group = index->table.ngroups;
	uint32 *groups;

	if (n == 0)
		return;
	groups = MemoryContextAllocHuge(index->store->context, sizeof(uint32) * n);
	group_new_rows(index, n, groups, scratch);
	if (index->lists || index->table.ngroups < index->store->nrows)
		list_new_rows(index, n, groups, first_group);
	index->nrows += n;
	pfree(groups);
}

/* Moves a list's dead rows beyond its end. */
void
aj_hash_index_sweep(AjHashIndex *index, uint32 group, const bool *dead)
{
	AjMatchList *list = &index->lists[group];
	uint32 *rows = index->order + list->start;

	for (uint32 i = list->count; i-- > 0;)
	{
		uint32 row = rows[i];

		if (likely(!dead[row]))
			continue;
		rows[i] = rows[--list->count];
		rows[list->count] = row;
		index->swept = aj_reserve(index->store->context, index->swept,
								  &index->swept_capacity, index->nswept + 1,
								  sizeof(uint32));
		index->swept[index->nswept++] = group;
	}
}

/* Takes back every sweep. */
void
aj_hash_index_restore(AjHashIndex *index)
{
	while (index->nswept > 0)
		index->lists[index->swept[--index->nswept]].count++;
}
