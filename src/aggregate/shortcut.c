/*-------------------------------------------------------------------------
 *
 * shortcut.c
 *	  Find groups by the numbers of stored rows, in place of their long keys.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "aggregate/shortcut.h"
#include "rest.h"

/* After this many tuples, it rests if more than a share of them were unknown. */
#define AJ_SHORTCUT_TRIAL 65536
#define AJ_MOST_UNKNOWN 0.6

/* It starts afresh once it takes this share of the budget, or misses the processor's cache. */
#define AJ_SHORTCUT_SHARE 0.0625
#define AJ_SHORTCUT_BYTES (8.0 * 1024 * 1024)

/* Smaller batches do not repay it. */
#define AJ_LEAST_SHORTCUT_BATCH 16

struct AjShortcut
{
	const AjGroups *groups;

	/* The parts of an entry are a row of each of these inputs, and then these keys. */
	AjSet inputs;
	AjSet integers;
	AjKeyPart *parts;
	Datum *codes;

	/* The entries are for this generation of the groups, and these editions of the inputs. */
	MemoryContext context;
	uint64 generation;
	uint64 *editions;
	AjGrouper entries;
	uint32 *targets;
	uint32 capacity;

	/* The batch at hand has this many tuples. */
	int size;
	double tried;
	double unknown;
	AjRest rest;
};

/* "inputs" has those that each key reads.  Returns NULL if all keys are integers. */
AjShortcut *
aj_shortcut_create(const AjGroups *groups, const AjSet *inputs)
{
	AjShortcut shortcut = {groups, .rest.length = AJ_SHORTCUT_TRIAL};
	int nrows;

	for (int k = 0; k < groups->nkeys; k++)
	{
		if (groups->keys[k].type.kind != AJ_VALUE_INT)
			shortcut.inputs = aj_set_union(shortcut.inputs, inputs[k]);
	}
	for (int k = 0; k < groups->nkeys; k++)
	{
		if (!aj_set_within(inputs[k], shortcut.inputs))
			aj_set_add(&shortcut.integers, k);
	}
	nrows = aj_set_count(shortcut.inputs);
	if (nrows == 0 || nrows > groups->nkeys - aj_set_count(shortcut.integers))
		return NULL;
	shortcut.parts = palloc(sizeof(AjKeyPart) * groups->nkeys);
	shortcut.editions = palloc0(sizeof(uint64) * nrows);
	return memcpy(palloc(sizeof(AjShortcut)), &shortcut, sizeof(AjShortcut));
}

/* Forgets the entries if they no longer hold.  Returns false if some input's rows are not stored. */
static bool
prepare(AjShortcut *shortcut, const AjBatch *batch)
{
	const AjTables *tables = shortcut->groups->tables;
	bool is_stale = shortcut->generation != shortcut->groups->generation;
	uint64 *edition = shortcut->editions;

	aj_set_foreach(input, shortcut->inputs)
	{
		if (batch->rows[input]->edition == 0)
			return false;
	}
	aj_set_foreach(input, shortcut->inputs)
	{
		is_stale |= *edition != batch->rows[input]->edition;
		*edition++ = batch->rows[input]->edition;
	}
	if (shortcut->context == NULL)
	{
		shortcut->context =
			AllocSetContextCreate(GetMemoryChunkContext(shortcut),
								  "eddy groups by row", ALLOCSET_SMALL_SIZES);
		shortcut->codes =
			MemoryContextAlloc(GetMemoryChunkContext(shortcut),
							   sizeof(Datum) * tables->batch_size *
								   aj_set_count(shortcut->inputs));
	}
	else if (!is_stale &&
			 (double) MemoryContextMemAllocated(shortcut->context, false) <
				 Min(Max(AJ_SHORTCUT_SHARE * tables->budget->limit,
						 AJ_LEAST_ROOM),
					 AJ_SHORTCUT_BYTES))
		return true;
	MemoryContextReset(shortcut->context);
	aj_grouper_init(&shortcut->entries, shortcut->context);
	shortcut->generation = shortcut->groups->generation;
	shortcut->targets = NULL;
	shortcut->capacity = 0;
	return true;
}

/*
 * aj_shortcut_find
 *		List a tuple for each combination that is not known, or return AJ_NONE if it cannot help.
 *
 * "sources" are those of the groups' fixed columns.  aj_shortcut_note() must follow, with the
 * same "numbers".
 */
int
aj_shortcut_find(AjShortcut *shortcut, const AjBatch *batch, AjSource *sources,
				 MemoryContext scratch, uint32 *numbers, uint32 *unknown)
{
	const AjGroups *groups = shortcut->groups;
	AjKeys keys = {batch->size, 0, shortcut->parts};
	AjValues integers[AJ_MAX_GROUPER_PARTS];
	int nunknown;

	if (batch->size < AJ_LEAST_SHORTCUT_BATCH ||
		aj_rest_skips(&shortcut->rest, batch->size) ||
		!prepare(shortcut, batch))
		return AJ_NONE;
	aj_set_foreach(input, shortcut->inputs)
	{
		Datum *codes =
			shortcut->codes + (Size) groups->tables->batch_size * keys.nparts;

		for (int i = 0; i < batch->size; i++)
			codes[i] = batch->ids[input][i];
		keys.parts[keys.nparts++] =
			aj_integer_part(codes, groups->tables->sequence);
	}
	aj_set_foreach(k, shortcut->integers)
	{
		AjValues *values = &integers[keys.nparts];

		*values = aj_source_read(&sources[groups->keys[k].values], batch,
								 groups->tables->sequence, scratch);
		keys.parts[keys.nparts++] =
			(AjKeyPart){&groups->keys[k].type, values->column.values,
						&values->column, values->ids};
	}
	nunknown = aj_grouper_insert(&shortcut->entries, &keys, numbers, unknown);
	shortcut->size = batch->size;
	shortcut->tried += batch->size;
	shortcut->unknown += nunknown;
	if (shortcut->tried >= AJ_SHORTCUT_TRIAL)
	{
		if (shortcut->unknown > AJ_MOST_UNKNOWN * shortcut->tried)
			aj_rest_begin(&shortcut->rest);
		shortcut->tried = shortcut->unknown = 0;
	}
	return nunknown;
}

/* Takes the groups of the n tuples that were listed, and gives all tuples theirs. */
void
aj_shortcut_note(AjShortcut *shortcut, const uint32 *found, int n,
				 uint32 *numbers)
{
	const uint32 nentries = shortcut->entries.ngroups;

	Assert(shortcut->generation == shortcut->groups->generation);
	shortcut->targets =
		aj_reserve(shortcut->context, shortcut->targets, &shortcut->capacity,
				   nentries, sizeof(uint32));
	memcpy(shortcut->targets + nentries - n, found, sizeof(uint32) * n);
	aj_gather_ids(numbers, shortcut->targets, numbers, shortcut->size);
}
