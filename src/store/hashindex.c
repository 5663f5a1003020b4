/*-------------------------------------------------------------------------
 *
 * hashindex.c
 *	  Numbered entries, grouped by key.
 *
 * The entries of one key lie side by side, so the length of a match list is
 * known without walking it, and enumerating it is a copy.  A probe has two
 * halves.  Lookup finds each tuple's list and drops the tuples that have none.
 * Expansion, which may come several steps later, enumerates the lists.
 *
 * A dead entry leaves its list when that is next expanded.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "store/hashindex.h"

#define RESERVE(index, array, capacity, needed) \
	((index)->array = \
		 aj_reserve((index)->table.context, (index)->array, \
					&(index)->capacity, needed, sizeof(*(index)->array)))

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

AjHashIndex *
aj_hash_index_create(MemoryContext context)
{
	AjHashIndex *index = MemoryContextAllocZero(context, sizeof(AjHashIndex));

	aj_key_table_init(&index->table, context, false);
	return index;
}

/*
 * Promises an empty index that each key is one of the values now in that
 * column.
 */
void
aj_hash_index_limit_keys(AjHashIndex *index, const AjStore *store,
						 const AjKeyColumn *column)
{
	int64 min;
	uint64 size;

	if (column->type.kind == AJ_VALUE_INT &&
		aj_column_range(store->rows.columns[column->codes].values, store->nrows,
						(uint64) store->nrows * AJ_DENSE_SPREAD, &min, &size))
		aj_key_table_set_range(&index->table, min, size);
}

/* Adds an entry for each key.  They must be listed before the next lookup. */
void
aj_hash_index_add(AjHashIndex *index, const AjKeys *keys)
{
	CHECK_FOR_INTERRUPTS();
	RESERVE(index, unlisted, unlisted_capacity,
			(uint64) index->nunlisted + keys->size);
	aj_key_table_insert(&index->table, keys,
						index->unlisted + index->nunlisted);
	index->nunlisted += keys->size;
}

/* The first entries are counted and sorted, which leaves no room unused. */
static void
list_first_entries(AjHashIndex *index)
{
	const uint32 *groups = index->unlisted;
	AjMatchList *lists =
		RESERVE(index, lists, list_capacity, index->table.ngroups);
	uint32 *order = RESERVE(index, order, order_capacity, index->nunlisted);

	memset(lists, 0, sizeof(AjMatchList) * index->table.ngroups);
	for (uint32 i = 0; i < index->nunlisted; i++)
	{
		CHECK_FOR_INTERRUPTS();
		lists[groups[i]].count++;
	}
	for (uint32 group = 0; group < index->table.ngroups; group++)
	{
		index->order_size += lists[group].count;
		lists[group].start = index->order_size;
	}
	for (uint32 i = index->nunlisted; i-- > 0;)
	{
		CHECK_FOR_INTERRUPTS();
		order[--lists[groups[i]].start] = i;
	}
}

/* Gives the first ngroups groups explicit lists, and notes their room. */
static void
prepare_to_grow(AjHashIndex *index, uint32 ngroups)
{
	bool was_unique = index->lists == NULL;
	bool has_rooms = index->room_ends != NULL;

	RESERVE(index, lists, list_capacity, index->table.ngroups);
	RESERVE(index, room_ends, room_capacity, index->table.ngroups);
	if (was_unique)
	{
		aj_fill_sequence(RESERVE(index, order, order_capacity, ngroups), 0,
						 (int) ngroups);
		index->order_size = ngroups;
	}
	for (uint32 group = 0; !has_rooms && group < ngroups; group++)
	{
		if (was_unique)
			index->lists[group] = (AjMatchList){group, 1};
		index->room_ends[group] =
			index->lists[group].start + index->lists[group].count;
	}
}

/*
 * The last list grows where it is; any other moves to the end, with twice the
 * room.
 */
static void
make_room(AjHashIndex *index, uint32 group)
{
	AjMatchList *list = &index->lists[group];
	bool is_last = index->room_ends[group] == index->order_size;
	uint64 end = (uint64) index->order_size +
				 (is_last ? 0 : 2 * (uint64) list->count) + 1;

	if (end > index->order_capacity)
		RESERVE(index, order, order_capacity, end);
	if (!is_last)
	{
		memcpy(index->order + index->order_size, index->order + list->start,
			   sizeof(uint32) * list->count);
		list->start = index->order_size;
	}
	index->room_ends[group] = index->order_size = (uint32) end;
}

static void
list_later_entries(AjHashIndex *index, uint32 ngroups)
{
	prepare_to_grow(index, ngroups);
	for (uint32 i = 0; i < index->nunlisted; i++)
	{
		uint32 group = index->unlisted[i];
		AjMatchList *list = &index->lists[group];

		CHECK_FOR_INTERRUPTS();
		if (group == ngroups)
		{
			*list = (AjMatchList){index->order_size, 0};
			index->room_ends[ngroups++] = index->order_size;
		}
		if (list->start + list->count == index->room_ends[group])
			make_room(index, group);
		index->order[list->start + list->count++] = index->nentries + i;
	}
}

/* Puts the entries that have been added into their lists. */
void
aj_hash_index_list(AjHashIndex *index)
{
	if (index->nunlisted == 0)
		return;
	if (index->table.ngroups < index->nentries + index->nunlisted)
	{
		if (index->nentries == 0)
			list_first_entries(index);
		else
			list_later_entries(index, index->listed_groups);
	}
	index->nentries += index->nunlisted;
	index->listed_groups = index->table.ngroups;
	pfree(index->unlisted);
	index->unlisted = NULL;
	index->nunlisted = 0;
}

static pg_noinline void
copy_borrowed_lists(AjHashIndex *index)
{
	const Size list_bytes = sizeof(AjMatchList) * index->listed_groups;
	const Size order_bytes = sizeof(uint32) * index->order_size;
	MemoryContext context = index->table.context;

	index->lists = memcpy(MemoryContextAllocHuge(context, list_bytes),
						  index->lists, list_bytes);
	index->order = memcpy(MemoryContextAllocHuge(context, order_bytes),
						  index->order, order_bytes);
	index->borrows_lists = false;
}

/* Moves a list's dead entries beyond its end.  The index's arrays may move. */
static void
sweep(AjHashIndex *index, uint32 group, const bool *dead)
{
	AjMatchList *list = &index->lists[group];
	uint32 *entries = index->order + list->start;

	for (uint32 i = list->count; i-- > 0;)
	{
		uint32 entry = entries[i];

		if (likely(!dead[entry]))
			continue;
		if (unlikely(index->borrows_lists))
		{
			copy_borrowed_lists(index);
			list = &index->lists[group];
			entries = index->order + list->start;
		}
		entries[i] = entries[--list->count];
		entries[list->count] = entry;
		RESERVE(index, swept, swept_capacity, index->nswept + 1);
		index->swept[index->nswept++] = group;
	}
}

/* Sweeps all lists, unless that was done for this "version" of the dead, or a later. */
void
aj_hash_index_sweep(AjHashIndex *index, const bool *dead, uint32 version)
{
	if (index->swept_version >= version)
		return;
	for (uint32 group = 0; group < index->listed_groups; group++)
	{
		CHECK_FOR_INTERRUPTS();
		sweep(index, group, dead);
	}
	index->swept_version = version;
}

/* Takes back every sweep.  No list may have grown since it was swept. */
void
aj_hash_index_restore(AjHashIndex *index)
{
	index->swept_version = 0;
	while (index->nswept > 0)
		index->lists[index->swept[--index->nswept]].count++;
}

/*
 * aj_hash_index_lookup
 *		Find each key's group, and list the positions of the keys with matches.
 *
 * Keys without are left with AJ_NO_GROUP.  "matches" is the lists' total
 * length, including dead entries that have not been swept.
 */
int
aj_hash_index_lookup(AjHashIndex *index, const bool *dead, const AjKeys *keys,
					 uint32 *groups, uint32 *kept, double *matches)
{
	const AjMatchList *lists = index->lists;
	const int n = keys->size;
	uint64 total = 0;
	int nkept = 0;
	int nfound = 0;

	aj_key_table_find(&index->table, keys, groups);
	for (int i = 0; i < n; i++)
	{
		kept[nfound] = i;
		nfound += groups[i] != AJ_NO_GROUP;
	}
	if (lists == NULL && dead == NULL)
	{
		*matches = nfound;
		return nfound;
	}

	for (int i = 0; i < nfound; i++)
	{
		uint32 position = kept[i];
		uint32 group = groups[position];
		uint32 count = lists ? lists[group].count : !dead[group];

		groups[position] = count > 0 ? group : AJ_NO_GROUP;
		kept[nkept] = position;
		nkept += count > 0;
		total += count;
	}
	*matches = (double) total;
	return nkept;
}

/*
 * aj_hash_index_expand
 *		Continue a walk through the lists of "groups", for up to "limit" matches.
 *
 * Each match is a position in "groups" and an entry.  A position without a group
 * counts as one match, with AJ_NO_GROUP for its entry.
 */
int
aj_hash_index_expand(AjHashIndex *index, const bool *dead,
					 AjExpansion *expansion, const uint32 *groups, int ntuples,
					 int limit, uint32 *tuples, uint32 *entries)
{
	int tuple = expansion->tuple;
	uint32 match = expansion->match;
	int n = 0;

	if (index->lists == NULL)
	{
		n = Min(ntuples - tuple, limit);
		aj_fill_sequence(tuples, tuple, n);
		memcpy(entries, groups + tuple, sizeof(uint32) * n);
		expansion->tuple += n;
		return n;
	}
	while (tuple < ntuples && n < limit)
	{
		const AjMatchList *list;
		const uint32 *matches;
		int count;

		if (unlikely(groups[tuple] == AJ_NO_GROUP))
		{
			tuples[n] = tuple++;
			entries[n++] = AJ_NO_GROUP;
			continue;
		}
		if (dead && match == 0)
			sweep(index, groups[tuple], dead);
		list = &index->lists[groups[tuple]];
		matches = index->order + list->start + match;
		count = (int) Min(list->count - match, (uint32) (limit - n));
		for (int i = 0; i < count; i++)
		{
			tuples[n + i] = tuple;
			entries[n + i] = matches[i];
		}
		n += count;
		match += count;
		if (match == list->count)
		{
			tuple++;
			match = 0;
		}
	}
	*expansion = (AjExpansion){tuple, match};
	return n;
}
