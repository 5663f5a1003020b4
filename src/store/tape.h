/*-------------------------------------------------------------------------
 *
 * tape.h
 *	  Columns of rows in a temporary file, to be read in the order of writing.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_TAPE_H
#define AJ_STORE_TAPE_H

#include "storage/buffile.h"
#include "storage/fileset.h"

#include "store/budget.h"
#include "store/keytable.h"
#include "store/segment.h"
#include "store/store.h"

/* A zeroed tape is empty, and has no file. */
typedef struct AjTape
{
	BufFile *file;
	double rows;
	double bytes;
	double unread;	/* rows */
	AjSegment next; /* has no rows unless it has been peeked at */

	/* If other processes can open its file. */
	FileSet *files;
	uint32 name;
	bool exported;
	bool borrowed; /* another has written it */
} AjTape;

/* What all tapes of one eddy share. */
typedef struct AjTapeDeck
{
	AjBudget *budget;
	int batch_size;
	StringInfoData buffer;
	AjColumn column;
	uint32 *ids;
	uint32 *numbers;
	uint32 *order;
} AjTapeDeck;

extern AjTapeDeck *aj_tape_deck_create(AjBudget *budget, int batch_size);
extern int aj_tape_pack(AjTapeDeck *deck, int tag, const AjValues *columns,
						int ncolumns, const uint32 *positions, int n);
extern AjSegment aj_tape_accept(AjTapeDeck *deck, const char *packed);
extern void aj_tape_export(AjTape *tape);
extern void aj_tape_borrow(AjTape *tape);
extern void aj_tape_write(AjTapeDeck *deck, AjTape *tape, int tag,
						  const AjValues *columns, int ncolumns,
						  const uint32 *positions, int n);
extern void aj_tape_deal(AjTapeDeck *deck, const AjKeys *keys, int level,
						 int bits, int *ends);
extern void aj_tape_rewind(AjTape *tape);
extern const AjSegment *aj_tape_peek(AjTape *tape);
extern int aj_tape_load(AjTapeDeck *deck, AjTape *tape);
extern void aj_tape_unpack(AjTapeDeck *deck, AjStore *store, int n);
extern bool aj_tape_read(AjTapeDeck *deck, AjTape *tape, AjStore *store);
extern void aj_tape_close(AjTapeDeck *deck, AjTape *tape);

#endif
