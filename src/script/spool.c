/*-------------------------------------------------------------------------
 *
 * spool.c
 *	  Hold the rows of generated statements, and net those that cancel out.
 *
 * Rows are the same only if their bytes are: 1.0 and 1.00 are equal, but a result must not
 * keep the one when its table has the other.  That also serves types that have no equality.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"

#include "script/image.h"
#include "script/script.h"

/* Several sets of rows are held at once, so each gets only this share of work_mem. */
#define AJ_ROWS_SHARE 4

/* A row that awaits others with the same hash. */
typedef struct AjNetRow
{
	HeapTuple tuple;
	int64 weight;
} AjNetRow;

static void
begin_sort(AjSpool *rows)
{
	const int ncolumns = rows->columns->natts;
	TupleDesc hashed = CreateTemplateTupleDesc(ncolumns + 1);
	AttrNumber key = 1;
	Oid less = Int8LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;

	TupleDescInitEntry(hashed, 1, NULL, INT8OID, -1, 0);
	for (AttrNumber number = 1; number <= ncolumns; number++)
		TupleDescCopyEntry(hashed, (AttrNumber) (number + 1), rows->columns,
						   number);
	rows->hashed = MakeSingleTupleTableSlot(hashed, &TTSOpsMinimalTuple);
	rows->sort =
		tuplesort_begin_heap(hashed, 1, &key, &less, &collation, &nulls_first,
							 work_mem, NULL, TUPLESORT_NONE);
}

AjSpool *
aj_spool_create(AjScript *script, TupleDesc columns, bool is_netted)
{
	MemoryContext caller = MemoryContextSwitchTo(script->context);
	AjSpool *rows = palloc0(sizeof(AjSpool));

	rows->name = psprintf("rows%d", list_length(script->rows));
	rows->columns = CreateTupleDescCopy(columns);
	rows->store = tuplestore_begin_heap(false, false, work_mem / AJ_ROWS_SHARE);
	rows->slot = MakeSingleTupleTableSlot(rows->columns, &TTSOpsMinimalTuple);
	if (is_netted)
		begin_sort(rows);
	script->rows = lappend(script->rows, rows);
	MemoryContextSwitchTo(caller);
	return rows;
}

void
aj_spool_put(AjSpool *rows, TupleTableSlot *slot)
{
	const int ncolumns = rows->columns->natts;
	TupleTableSlot *hashed = rows->hashed;
	uint64 hash = 0;

	if (rows->sort == NULL)
	{
		tuplestore_puttupleslot(rows->store, slot);
		return;
	}
	slot_getallattrs(slot);
	for (int i = 0; i < ncolumns - 1; i++)
		hash = aj_hash_image(hash, slot->tts_values[i], slot->tts_isnull[i],
							 TupleDescAttr(rows->columns, i)->attbyval,
							 TupleDescAttr(rows->columns, i)->attlen);
	ExecClearTuple(hashed);
	hashed->tts_values[0] = Int64GetDatum((int64) hash);
	hashed->tts_isnull[0] = false;
	memcpy(hashed->tts_values + 1, slot->tts_values, sizeof(Datum) * ncolumns);
	memcpy(hashed->tts_isnull + 1, slot->tts_isnull, sizeof(bool) * ncolumns);
	tuplesort_puttupleslot(rows->sort, ExecStoreVirtualTuple(hashed));
}

static bool
is_same_row(TupleDesc columns, HeapTuple tuple, const Datum *values,
			const bool *nulls)
{
	for (int i = 0; i < columns->natts - 1; i++)
	{
		bool is_null;
		const Datum value = heap_getattr(tuple, i + 1, columns, &is_null);

		if (is_null != nulls[i] ||
			(!is_null && !datum_image_eq(value, values[i],
										 TupleDescAttr(columns, i)->attbyval,
										 TupleDescAttr(columns, i)->attlen)))
			return false;
	}
	return true;
}

/* Adds the sort's current row to a list of different rows that have its hash. */
static List *
add_to_run(const AjSpool *rows, List *run)
{
	Datum *values = rows->hashed->tts_values + 1;
	bool *nulls = rows->hashed->tts_isnull + 1;
	const int64 weight = DatumGetInt64(values[rows->columns->natts - 1]);
	AjNetRow *row;
	ListCell *cell;

	foreach(cell, run)
	{
		row = lfirst(cell);
		if (is_same_row(rows->columns, row->tuple, values, nulls))
		{
			row->weight += weight;
			return run;
		}
	}
	row = palloc(sizeof(AjNetRow));
	*row = (AjNetRow){heap_form_tuple(rows->columns, values, nulls), weight};
	return lappend(run, row);
}

static void
store_run(AjSpool *rows, const List *run)
{
	Datum *values = rows->slot->tts_values;
	bool *nulls = rows->slot->tts_isnull;
	ListCell *cell;

	foreach(cell, run)
	{
		const AjNetRow *row = lfirst(cell);

		if (row->weight == 0)
			continue;
		heap_deform_tuple(row->tuple, rows->columns, values, nulls);
		values[rows->columns->natts - 1] = Int64GetDatum(row->weight);
		tuplestore_putvalues(rows->store, rows->columns, values, nulls);
		rows->added += Max(row->weight, 0);
		rows->removed += Max(-row->weight, 0);
	}
}

static void
net(AjSpool *rows)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "netted rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *run = NIL;
	int64 hash = 0;

	tuplesort_performsort(rows->sort);
	while (tuplesort_gettupleslot(rows->sort, true, false, rows->hashed, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(rows->hashed);
		if (DatumGetInt64(rows->hashed->tts_values[0]) != hash)
		{
			store_run(rows, run);
			MemoryContextReset(scratch);
			run = NIL;
			hash = DatumGetInt64(rows->hashed->tts_values[0]);
		}
		run = add_to_run(rows, run);
	}
	store_run(rows, run);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	tuplesort_end(rows->sort);
	rows->sort = NULL;
}

/* Ends the adding of rows, and lets statements and aj_spool_next() read them. */
AjSpool *
aj_spool_finish(AjScript *script, AjSpool *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(script->context);
	EphemeralNamedRelation relation =
		palloc0(sizeof(EphemeralNamedRelationData));

	if (rows->sort != NULL)
		net(rows);
	rows->count = tuplestore_tuple_count(rows->store);
	relation->md.name = rows->name;
	relation->md.tupdesc = rows->columns;
	relation->md.enrtype = ENR_NAMED_TUPLESTORE;
	relation->md.enrtuples = (double) rows->count;
	relation->reldata = rows->store;
	register_ENR(script->environment, relation);
	MemoryContextSwitchTo(caller);
	return rows;
}

/* The row lasts until the next, whatever becomes of the caller's memory. */
bool
aj_spool_next(AjSpool *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->slot->tts_mcxt);
	bool found;

	tuplestore_select_read_pointer(rows->store, 0);
	if ((found = tuplestore_gettupleslot(rows->store, true, true, rows->slot)))
		slot_getallattrs(rows->slot);
	MemoryContextSwitchTo(caller);
	return found;
}

void
aj_spool_rewind(AjSpool *rows)
{
	tuplestore_select_read_pointer(rows->store, 0);
	tuplestore_rescan(rows->store);
}

/* The rows may be NULL, or freed already.  The last one that was read stays valid. */
void
aj_spool_free(AjScript *script, AjSpool *rows)
{
	if (rows == NULL || rows->store == NULL)
		return;
	unregister_ENR(script->environment, rows->name);
	tuplestore_end(rows->store);
	rows->store = NULL;
}
