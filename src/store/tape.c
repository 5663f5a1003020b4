/*-------------------------------------------------------------------------
 *
 * tape.c
 *	  Columns of rows in a temporary file, to be read in the order of writing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>

#include "store/tape.h"

AjTapeDeck *
aj_tape_deck_create(AjBudget *budget, int batch_size)
{
	AjTapeDeck *deck = palloc(sizeof(AjTapeDeck));

	deck->budget = budget;
	deck->batch_size = batch_size;
	initStringInfo(&deck->buffer);
	deck->column = (AjColumn){palloc(sizeof(Datum) * batch_size), NULL};
	deck->ids = palloc(sizeof(uint32) * batch_size);
	deck->numbers = palloc(sizeof(uint32) * batch_size);
	deck->order = palloc(sizeof(uint32) * batch_size);
	aj_fill_sequence(deck->ids, 0, batch_size);
	return deck;
}

/* Makes the deck's buffer a segment of the first rows at some positions; returns how many. */
int
aj_tape_pack(AjTapeDeck *deck, int tag, const AjValues *columns, int ncolumns,
			 const uint32 *positions, int n)
{
	return aj_segment_pack(&deck->buffer, tag, columns, ncolumns, positions, n);
}

/* Takes a segment that came by other means than a file, for aj_tape_unpack(). */
AjSegment
aj_tape_accept(AjTapeDeck *deck, const char *packed)
{
	AjSegment segment;

	memcpy(&segment, packed, sizeof(segment));
	memcpy(aj_segment_prepare(&deck->buffer, segment), packed + sizeof(segment),
		   segment.bytes);
	return segment;
}

static BufFile *
open_shared_file(const AjTape *tape)
{
	char name[NAMEDATALEN];

	snprintf(name, sizeof(name), "%u", tape->name);
	return tape->borrowed ?
			   BufFileOpenFileSet(tape->files, name, O_RDONLY, false) :
			   BufFileCreateFileSet(tape->files, name);
}

/* Opens a tape that has the name and the counts of one that another process exported. */
void
aj_tape_borrow(AjTape *tape)
{
	tape->borrowed = true;
	if (tape->rows > 0)
		tape->file = open_shared_file(tape);
}

/* Lets other processes read a tape that is complete. */
void
aj_tape_export(AjTape *tape)
{
	if (tape->file != NULL && !tape->borrowed && !tape->exported)
		BufFileExportFileSet(tape->file);
	tape->exported = true;
}

/* Adds the rows at some positions.  The tape must not have been rewound. */
void
aj_tape_write(AjTapeDeck *deck, AjTape *tape, int tag, const AjValues *columns,
			  int ncolumns, const uint32 *positions, int n)
{
	StringInfo buffer = &deck->buffer;
	AjBudget *budget = deck->budget;

	while (n > 0)
	{
		int nrows = aj_tape_pack(deck, tag, columns, ncolumns, positions, n);

		CHECK_FOR_INTERRUPTS();
		if (tape->file == NULL)
			tape->file =
				tape->files ? open_shared_file(tape) : BufFileCreateTemp(false);
		BufFileWrite(tape->file, buffer->data, buffer->len);

		tape->rows += nrows;
		tape->bytes += buffer->len;
		budget->disk_used += buffer->len;
		budget->disk_written += buffer->len;
		positions += nrows;
		n -= nrows;
	}
	budget->disk_peak = Max(budget->disk_peak, budget->disk_used);
}

/*
 * aj_tape_deal
 *		Sort the keys' positions into deck->order by partition.
 *
 * "ends" gets where each partition's positions end.  Each level has a hash function
 * of its own.
 */
void
aj_tape_deal(AjTapeDeck *deck, const AjKeys *keys, int level, int bits,
			 int *ends)
{
	/* Never zero, which is where a key table's own hash begins. */
	const uint64 seed = aj_hash_word(0, 2 * level + 1);
	const int nparts = 1 << bits;
	int start = 0;

	memset(ends, 0, sizeof(int) * nparts);
	for (int i = 0; i < keys->size; i++)
	{
		uint64 hash = seed;

		for (int p = 0; p < keys->nparts; p++)
		{
			const AjKeyPart *part = &keys->parts[p];

			hash = aj_hash_word(hash,
								aj_column_is_null(part->column, part->ids[i]) ?
									seed :
									part->codes[part->ids[i]]);
		}
		deck->numbers[i] = hash >> (64 - bits);
		ends[deck->numbers[i]]++;
	}
	for (int p = 0; p < nparts; p++)
	{
		int count = ends[p];

		ends[p] = start;
		start += count;
	}
	for (int i = 0; i < keys->size; i++)
		deck->order[ends[deck->numbers[i]]++] = i;
}

void
aj_tape_rewind(AjTape *tape)
{
	if (tape->file != NULL && BufFileSeek(tape->file, 0, 0, SEEK_SET) != 0)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not rewind an eddy's temporary file")));
	tape->unread = tape->rows;
	tape->next.nrows = 0;
}

static void
read_bytes(AjTape *tape, void *to, Size size)
{
	if (BufFileRead(tape->file, to, size) != size)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("an eddy's temporary file ends too soon")));
}

/* The segment that would be loaded next, or NULL at the end. */
const AjSegment *
aj_tape_peek(AjTape *tape)
{
	if (tape->unread == 0)
		return NULL;
	if (tape->next.nrows == 0)
		read_bytes(tape, &tape->next, sizeof(AjSegment));
	return &tape->next;
}

/* Reads the next segment, for aj_tape_unpack(), and returns its number of rows. */
int
aj_tape_load(AjTapeDeck *deck, AjTape *tape)
{
	AjSegment segment = *aj_tape_peek(tape);

	CHECK_FOR_INTERRUPTS();
	read_bytes(tape, aj_segment_prepare(&deck->buffer, segment), segment.bytes);
	tape->unread -= segment.nrows;
	tape->next.nrows = 0;
	return segment.nrows;
}

/* Appends the segment's next columns, one for each that the store keeps. */
void
aj_tape_unpack(AjTapeDeck *deck, AjStore *store, int n)
{
	uint32 first = aj_store_grow(store, n);

	for (int c = 0; c < store->layout->ncolumns; c++)
	{
		if (!store->layout->stored[c])
			continue;
		aj_segment_unpack_column(&deck->buffer, store->layout->types[c], n,
								 &deck->column);
		aj_store_fill(store, c, first, &deck->column, deck->ids, n, true);
	}
}

/* Replaces a store's rows by the tape's next batch of them; false at its end. */
bool
aj_tape_read(AjTapeDeck *deck, AjTape *tape, AjStore *store)
{
	const AjSegment *next;

	aj_store_clear(store);
	while ((next = aj_tape_peek(tape)) != NULL &&
		   store->nrows + next->nrows <= deck->batch_size &&
		   (double) store->block_bytes < AJ_LEAST_ROOM)
		aj_tape_unpack(deck, store, aj_tape_load(deck, tape));
	return store->nrows > 0;
}

void
aj_tape_close(AjTapeDeck *deck, AjTape *tape)
{
	if (tape->file != NULL)
		BufFileClose(tape->file);
	if (!tape->borrowed)
		deck->budget->disk_used -= tape->bytes;
	memset(tape, 0, sizeof(AjTape));
}
