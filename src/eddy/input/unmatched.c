/*-------------------------------------------------------------------------
 *
 * unmatched.c
 *	  Know which rows of a full join's stored side have had no match.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/sizes.h"
#include "eddy/input/unmatched.h"

static uint64
words_in_use(const AjUnmatched *unmatched)
{
	return unmatched->nrows / AJ_MATCH_BITS_PER_WORD + 1;
}

static inline uint64
bit_of(uint64 serial)
{
	return UINT64CONST(1) << (serial % AJ_MATCH_BITS_PER_WORD);
}

/* Gives out n more serial numbers, whose bits are clear, and returns the first. */
static uint64
add_serials(AjUnmatched *unmatched, int n)
{
	const uint64 had = unmatched->matched ? words_in_use(unmatched) : 0;

	unmatched->nrows += n;
	unmatched->matched =
		aj_reserve(unmatched->context, unmatched->matched, &unmatched->capacity,
				   words_in_use(unmatched), sizeof(uint64));
	memset(unmatched->matched + had, 0,
		   sizeof(uint64) * (words_in_use(unmatched) - had));
	return unmatched->nrows - n + 1;
}

static void
forget_rows(AjInput *input)
{
	AjUnmatched *unmatched = input->unmatched;

	MemoryContextReset(unmatched->context);
	*unmatched = (AjUnmatched){.context = unmatched->context};
	aj_store_init(&unmatched->keyless, &input->schema->layout,
				  unmatched->context);
	(void) add_serials(unmatched, 0);
}

void
aj_unmatched_init(AjInput *input)
{
	input->unmatched = palloc0(sizeof(AjUnmatched));
	input->unmatched->context = AllocSetContextCreate(
		CurrentMemoryContext, "eddy unmatched rows", ALLOCSET_SMALL_SIZES);
	forget_rows(input);
}

/* Keeps the batch's rows at the first n of eddy->positions, which have a null key. */
static void
keep_keyless(AjEddy *eddy, AjInput *input, const AjBatch *batch, int n)
{
	AjUnmatched *unmatched = input->unmatched;
	uint32 *positions = eddy->positions;

	if (aj_memory_is_half_used(eddy) &&
		(double) MemoryContextMemAllocated(unmatched->context, false) >
			AJ_LEAST_ROOM)
	{
		/* The tape is closed with the scan, so a rescan must read the rows again. */
		aj_input_note_consumed(eddy, input);
		aj_write_rows(eddy, &unmatched->keyless_tape, input, batch, positions,
					  n);
		return;
	}
	aj_gather_ids(positions, batch->ids[input->number], positions, n);
	aj_store_append(&unmatched->keyless, batch->rows[input->number], positions,
					n);
}

/*
 * Numbers the scan's latest rows, and keeps those with a null key.  The caller then stores
 * the others.
 */
void
aj_unmatched_add(AjEddy *eddy, AjInput *input, const AjBatch *batch)
{
	AjKeys keys;
	int nkeyless = 0;

	if (batch->size == 0)
		return;
	aj_chunk_number(input->scan->chunk,
					add_serials(input->unmatched, batch->size));
	keys = aj_input_keys(eddy, input, input->plan->keys, batch);
	for (int i = 0; i < batch->size; i++)
	{
		eddy->positions[nkeyless] = i;
		nkeyless += aj_key_is_null(&keys, i);
	}
	pfree(keys.parts);
	if (nkeyless > 0)
		keep_keyless(eddy, input, batch, nkeyless);
}

static const Datum *
serials_of(const AjInput *input, const AjBatch *batch)
{
	return aj_rows_column(batch->rows[input->number],
						  input->schema->serial_column)
		->values;
}

/* Notes that the rows which the batch has of the input have had a match. */
void
aj_unmatched_strike(AjInput *input, const AjBatch *batch)
{
	const Datum *serials = serials_of(input, batch);
	const uint32 *ids = batch->ids[input->number];
	uint64 *matched = input->unmatched->matched;

	for (int i = 0; i < batch->size; i++)
	{
		const uint64 serial = serials[ids[i]];

		Assert(serial <= input->unmatched->nrows);
		matched[serial / AJ_MATCH_BITS_PER_WORD] |= bit_of(serial);
	}
}

/* Drops the batch's rows that have had a match.  "positions" is work space. */
void
aj_unmatched_select(const AjInput *input, AjBatch *batch, uint32 *positions)
{
	const Datum *serials = serials_of(input, batch);
	const uint32 *ids = batch->ids[input->number];
	const uint64 *matched = input->unmatched->matched;
	int nkept = 0;

	for (int i = 0; i < batch->size; i++)
	{
		const uint64 serial = serials[ids[i]];

		positions[nkept] = i;
		nkept += !(matched[serial / AJ_MATCH_BITS_PER_WORD] & bit_of(serial));
	}
	aj_batch_keep(batch, positions, nkept);
}

/* Forgets all matches for a new scan, and the rows too if the SteM "is_stale". */
void
aj_unmatched_restart(AjInput *input, bool is_stale)
{
	AjUnmatched *unmatched = input->unmatched;

	Assert(unmatched->keyless_tape.file == NULL);
	if (is_stale)
		forget_rows(input);
	else
		memset(unmatched->matched, 0, sizeof(uint64) * words_in_use(unmatched));
}

/* Closes the input's tape, if it has a last pass.  The eddy must have a spiller. */
void
aj_unmatched_close(AjEddy *eddy, AjInput *input)
{
	if (input->unmatched != NULL)
		aj_tape_close(eddy->spiller->deck, &input->unmatched->keyless_tape);
}
