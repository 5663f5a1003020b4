/*-------------------------------------------------------------------------
 *
 * returned.c
 *	  Remember the rows that a node has returned, to recognise them again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "node/returned.h"

/* A longer value may be toasted, so a quick hash has only its length. */
#define AJ_MOST_QUICK_BYTES 256

/* If more rows than this have one quick hash, they are listed by their full hashes. */
#define AJ_MOST_ALIKE 4

/* Few values have to be detoasted, so their full size counts this many times less. */
#define AJ_DETOASTING_DISCOUNT 8

typedef struct AjRowsWithHash
{
	uint32 hash;
	List *rows;

	/* So many rows have this as their quick hash. */
	int nalike;
} AjRowsWithHash;

/* Adds a copy of the row, and returns a measure in bytes of what it costs to recognise. */
Size
aj_returned_add(AjReturned *returned, TupleTableSlot *row)
{
	MinimalTuple copy = ExecCopySlotMinimalTuple(row);
	Size bytes = copy->t_len;

	Assert(returned->by_hash == NULL);
	returned->rows = lappend(returned->rows, copy);
	returned->left++;
	for (int i = 0;
		 (copy->t_infomask & HEAP_HASVARWIDTH) && i < row->tts_nvalid; i++)
	{
		if (TupleDescAttr(row->tts_tupleDescriptor, i)->attlen == -1 &&
			!row->tts_isnull[i])
			bytes += toast_raw_datum_size(row->tts_values[i]) /
					 AJ_DETOASTING_DISCOUNT;
	}
	return bytes;
}

/* Hashes the row.  Of a value with more than "most_bytes" it takes only the length. */
static uint32
hash_row(const AjReturned *returned, TupleTableSlot *row, Size most_bytes)
{
	uint32 hash = 0;

	slot_getallattrs(row);
	for (int i = 0; i < row->tts_nvalid; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);
		const Datum value = row->tts_values[i];

		if (row->tts_isnull[i] || list_member_int(returned->ignored, i))
			continue;
		hash = hash_combine(
			hash,
			column->attlen == -1 && toast_raw_datum_size(value) > most_bytes ?
				(uint32) toast_raw_datum_size(value) :
				datum_image_hash(value, column->attbyval, column->attlen));
	}
	return hash;
}

static AjRowsWithHash *
find_entry(const AjReturned *returned, TupleTableSlot *row, Size most_bytes,
		   HASHACTION action)
{
	const uint32 hash = hash_row(returned, row, most_bytes);
	bool found;
	AjRowsWithHash *entry =
		hash_search(returned->by_hash, &hash, action, &found);

	if (entry != NULL && !found)
		*entry = (AjRowsWithHash){hash};
	return entry;
}

/* Returns the entry that lists the rows which may be equal to this one, or NULL. */
static AjRowsWithHash *
find_rows(const AjReturned *returned, TupleTableSlot *row, HASHACTION action)
{
	AjRowsWithHash *entry =
		find_entry(returned, row, AJ_MOST_QUICK_BYTES, HASH_FIND);

	return entry != NULL && entry->nalike > AJ_MOST_ALIKE ?
			   find_entry(returned, row, MaxAllocSize, action) :
			   entry;
}

/* Values are detoasted only if they are not stored alike. */
static bool
are_same(const AjReturned *returned, TupleTableSlot *a, TupleTableSlot *b)
{
	slot_getallattrs(b);
	for (int i = 0; i < a->tts_nvalid; i++)
	{
		Form_pg_attribute column = TupleDescAttr(a->tts_tupleDescriptor, i);

		if (list_member_int(returned->ignored, i))
			continue;
		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] &&
			 !datumIsEqual(a->tts_values[i], b->tts_values[i], column->attbyval,
						   column->attlen) &&
			 !datum_image_eq(a->tts_values[i], b->tts_values[i],
							 column->attbyval, column->attlen)))
			return false;
	}
	return true;
}

static void
hash_rows(AjReturned *returned, TupleDesc desc)
{
	HASHCTL options = {.keysize = sizeof(uint32),
					   .entrysize = sizeof(AjRowsWithHash),
					   .hcxt = CurrentMemoryContext};
	ListCell *cell;

	returned->by_hash = hash_create("returned rows", returned->left, &options,
									HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	returned->slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	foreach(cell, returned->rows)
	{
		ExecStoreMinimalTuple(lfirst(cell), returned->slot, false);
		find_entry(returned, returned->slot, AJ_MOST_QUICK_BYTES, HASH_ENTER)
			->nalike++;
	}
	foreach(cell, returned->rows)
	{
		AjRowsWithHash *entry = find_rows(
			returned,
			ExecStoreMinimalTuple(lfirst(cell), returned->slot, false),
			HASH_ENTER);

		entry->rows = lappend(entry->rows, lfirst(cell));
	}
}

/*
 * Strikes off one row that is equal to this one, and returns false if none is left.  The
 * caller resets "scratch".
 */
bool
aj_returned_strike_off(AjReturned *returned, TupleTableSlot *row,
					   MemoryContext scratch)
{
	const int before = returned->left;
	MemoryContext caller;
	AjRowsWithHash *entry;

	Assert(before > 0);
	if (returned->by_hash == NULL)
		hash_rows(returned, row->tts_tupleDescriptor);
	caller = MemoryContextSwitchTo(scratch);
	entry = find_rows(returned, row, HASH_FIND);
	for (int i = entry ? list_length(entry->rows) : 0;
		 i-- > 0 && returned->left == before;)
	{
		if (are_same(returned, row,
					 ExecStoreMinimalTuple(list_nth(entry->rows, i),
										   returned->slot, false)))
		{
			entry->rows = list_delete_nth_cell(entry->rows, i);
			returned->left--;
		}
	}
	MemoryContextSwitchTo(caller);
	return returned->left < before;
}

void
aj_returned_clear(AjReturned *returned)
{
	if (returned->by_hash != NULL)
	{
		hash_destroy(returned->by_hash);
		ExecDropSingleTupleTableSlot(returned->slot);
	}
	list_free_deep(returned->rows);
	*returned = (AjReturned){.ignored = returned->ignored};
}
