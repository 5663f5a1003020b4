/*-------------------------------------------------------------------------
 *
 * retired_values.c
 *	  Keep lookups from returning a retired row that has no TID.
 *
 * Such rows retire by value.  Rows that agree in all stored columns are interchangeable,
 * so a lookup leaves out as many of them as have retired.  A distinct input retires its
 * keys instead.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/datum.h"

#include "eddy/core/retired_values.h"

/*
 * Lookups into an input that has driven are a mere chance, so they are given up if the
 * values need more than these bytes or this fraction of the whole budget, or if one row
 * needs more than the last figure.
 */
#define AJ_MAX_RETIRED_BYTES ((Size) 2 * 1024 * 1024)
#define AJ_RETIRED_VALUES_SHARE 0.5
#define AJ_MAX_IMAGE_BYTES 2048

/* How many rows with one value have retired, and how many a lookup has left out so far. */
typedef struct AjTally
{
	uint32 retired;

	/* This many have been left out of the rows that were fetched for tuple "asker". */
	uint32 left_out;
	uint64 asker;
} AjTally;

/*
 * The retired rows of one input, counted by value.  Only this file writes it, and the
 * input's AjRemaining holds it until the scan or its lookups end.
 */
struct AjRetiredValues
{
	MemoryContext context;

	/* The table has a group for each value, and the array has a tally for each group. */
	AjKeyTable table;
	AjTally *tallies;
	uint32 capacity;

	/*
	 * The tuples of the current fetch are numbered from here, to tell them from earlier
	 * ones.
	 */
	uint64 first_asker;

	/* These hold the images of a batch's rows.  An image is a whole row as one string. */
	MemoryContext scratch;
	AjKeyColumn image;
	AjColumn columns[2];
	AjRows rows;
};

AjRetiredValues *
aj_retired_values_create(int batch_size)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "eddy retired rows", ALLOCSET_DEFAULT_SIZES);
	AjRetiredValues *values =
		MemoryContextAllocZero(context, sizeof(AjRetiredValues));

	values->context = context;
	aj_key_table_init(&values->table, context, true);
	values->scratch = AllocSetContextCreate(context, "eddy row images",
											ALLOCSET_DEFAULT_SIZES);
	values->image =
		(AjKeyColumn){.type = {AJ_VALUE_BYTES, {-1, false}}, .codes = 1};
	values->columns[0].values =
		MemoryContextAlloc(context, sizeof(Datum) * batch_size);
	values->columns[0].nulls = MemoryContextAlloc(context, batch_size);
	values->columns[1].values =
		MemoryContextAlloc(context, sizeof(Datum) * batch_size);
	values->rows.columns = values->columns;
	return values;
}

/* Adds a value to an image.  Returns false if the row is too large to retire by value. */
static bool
append_value(StringInfo image, Datum value, AjColumnType type)
{
	AjBytes bytes = {(const char *) &value, sizeof(Datum)};

	if (type.length == -1)
	{
		if (image->len + toast_raw_datum_size(value) > AJ_MAX_IMAGE_BYTES)
			return false;
		bytes = aj_value_bytes(PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)),
							   AJ_VALUE_BYTES);
	}
	else if (!type.by_value)
		bytes = (AjBytes){DatumGetPointer(value),
						  datumGetSize(value, false, type.length)};
	if (type.length < 0)
		appendBinaryStringInfo(image, (const char *) &bytes.length,
							   sizeof(bytes.length));
	appendBinaryStringInfo(image, bytes.data, (int) bytes.length);
	return image->len <= AJ_MAX_IMAGE_BYTES;
}

static bool
make_image(StringInfo image, const AjSchema *schema, const AjRows *rows,
		   uint32 row)
{
	resetStringInfo(image);
	appendStringInfoSpaces(image, VARHDRSZ);
	for (int i = 0; i < schema->layout.ncolumns; i++)
	{
		bool isnull;

		if (!schema->layout.stored[i] ||
			schema->columns[i].origin == AJ_FROM_KEY)
			continue;
		isnull = aj_column_is_null(&rows->columns[i], row);
		appendStringInfoCharMacro(image, (char) isnull);
		if (!isnull && !append_value(image, rows->columns[i].values[row],
									 schema->layout.types[i]))
			return false;
	}
	SET_VARSIZE(image->data, image->len);
	return true;
}

/* Returns the images of the batch's rows as keys.  That of too large a row is null. */
static AjKeys
images_of(AjRetiredValues *values, AjEddy *eddy, const AjInput *input,
		  const AjBatch *batch)
{
	const AjSchema *schema = input->schema;
	AjRows *rows = batch->rows[input->number];
	AjKeys keys = {batch->size, 1, palloc(sizeof(AjKeyPart)),
				   eddy->prober.scratch};
	StringInfoData image;
	MemoryContext caller;
	uint32 *ids;

	for (int i = 0; i < schema->layout.ncolumns; i++)
	{
		if (schema->layout.stored[i])
			aj_rows_column(rows, i);
	}
	MemoryContextReset(values->scratch);
	caller = MemoryContextSwitchTo(values->scratch);
	initStringInfo(&image);
	ids = palloc(sizeof(uint32) * batch->size);
	aj_fill_sequence(ids, 0, batch->size);
	for (int i = 0; i < batch->size; i++)
	{
		bool fits =
			make_image(&image, schema, rows, batch->ids[input->number][i]);

		values->columns[0].nulls[i] = !fits;
		values->columns[0].values[i] =
			fits ? datumCopy(PointerGetDatum(image.data), false, -1) :
				   (Datum) 0;
	}
	aj_key_encode(&values->image.type, &values->columns[0], ids, batch->size,
				  values->columns[1].values);
	MemoryContextSwitchTo(caller);
	aj_key_part_init(keys.parts, &values->image, &values->rows, ids);
	return keys;
}

static AjKeys
identities_of(AjRetiredValues *values, AjEddy *eddy, const AjInput *input,
			  const AjBatch *batch)
{
	return aj_role_is_distinct(input->plan->role) ?
			   aj_input_keys(eddy, input, input->plan->keys, batch) :
			   images_of(values, eddy, input, batch);
}

/* Retires the batch's rows.  Returns false if they are too large, and lookups must end. */
bool
aj_retired_values_add(AjRetiredValues *values, AjEddy *eddy,
					  const AjInput *input, const AjBatch *batch)
{
	uint32 *groups = eddy->positions;
	uint32 ngroups = values->table.ngroups;
	AjKeys keys = identities_of(values, eddy, input, batch);

	aj_key_table_insert(&values->table, &keys, groups);
	pfree(keys.parts);
	values->tallies =
		aj_reserve(values->context, values->tallies, &values->capacity,
				   values->table.ngroups, sizeof(AjTally));
	memset(values->tallies + ngroups, 0,
		   sizeof(AjTally) * (values->table.ngroups - ngroups));
	for (int i = 0; i < batch->size; i++)
	{
		if (groups[i] == AJ_NO_GROUP)
			return false;
		values->tallies[groups[i]].retired++;
	}
	MemoryContextReset(values->scratch);
	aj_eddy_lap(eddy, batch->size * aj_store_row_cost(input->plan));
	return MemoryContextMemAllocated(values->context, true) <=
		   Min(AJ_MAX_RETIRED_BYTES,
			   AJ_RETIRED_VALUES_SHARE * eddy->budget.limit);
}

void
aj_retired_values_free(AjRetiredValues *values)
{
	MemoryContextDelete(values->context);
}

/* Notes that the rows that are fetched from now on are for another batch. */
void
aj_retired_values_begin_fetch(AjRetiredValues *values)
{
	if (values)
		values->first_asker += AJ_MAX_BATCH_SIZE;
}

/*
 * aj_retired_values_drop
 *		Drop the rows that were retired by value from some that were looked up.
 *
 * "askers" tells for which tuple each row was fetched, or is NULL if no row is
 * fetched twice for a batch.
 */
void
aj_retired_values_drop(AjRetiredValues *values, AjEddy *eddy,
					   const AjInput *input, AjBatch *batch,
					   const uint32 *askers)
{
	uint32 *groups = eddy->positions;
	AjKeys keys;
	int nkept = 0;

	if (values == NULL || batch->size == 0)
		return;
	keys = identities_of(values, eddy, input, batch);
	aj_key_table_find(&values->table, &keys, groups);
	pfree(keys.parts);
	for (int i = 0; i < batch->size; i++)
	{
		AjTally *tally =
			groups[i] != AJ_NO_GROUP ? &values->tallies[groups[i]] : NULL;
		uint64 asker = values->first_asker +
					   (askers ? askers[batch->ids[input->number][i]] : 0);

		if (tally && tally->asker != asker)
			*tally = (AjTally){tally->retired, 0, asker};
		if (tally == NULL || (!aj_role_is_distinct(input->plan->role) &&
							  tally->left_out++ >= tally->retired))
			eddy->positions[nkept++] = i;
	}
	aj_batch_keep(batch, eddy->positions, nkept);
}
