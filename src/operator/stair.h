/*-------------------------------------------------------------------------
 *
 * stair.h
 *	  A STAIR: one side of a symmetric hash join, holding whole tuples.
 *
 * All of its tuples have a row of its own input, but they may have been joined
 * with different others before they came.  Tuples over the same inputs share a
 * shelf.  A tuple is only its row numbers; the rows are in the inputs' SteMs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_STAIR_H
#define AJ_OPERATOR_STAIR_H

#include "operator/probe.h"

typedef struct AjShelf
{
	MemoryContext context; /* holds everything of the shelf's */
	AjBatch tuples;		   /* "live" says over which inputs */
	List *indexes;
	bool *dead; /* NULL until a tuple has been removed */
	int ndead;
} AjShelf;

typedef struct AjStair
{
	const AjProber *prober;
	AjRows **rows;		   /* of each input */
	MemoryContext context; /* parent of the shelves' */
	List *shelves;
	double *stored; /* counts the tuples over several inputs that are put in */
} AjStair;

/* A walk through the matches that a batch has on one shelf. */
typedef struct AjShelfCursor
{
	AjShelf *shelf;
	AjHashIndex *index;
	int nmatched;
	uint32 *matched; /* positions in the batch */
	uint32 *groups;
	uint32 *entries;
	AjExpansion expansion;
} AjShelfCursor;

extern void aj_stair_append(AjStair *stair, const AjBatch *batch, AjSet inputs);
extern void aj_stair_insert(AjStair *stair, const AjBatch *batch, AjSet inputs,
							int newcomer);
extern void aj_stair_detach(AjStair *stair, AjShelf *shelf);
extern void aj_stair_clear(AjStair *stair);

extern int aj_shelf_read(const AjShelf *shelf, int first, AjBatch *batch);
extern void aj_shelf_free(AjShelf *shelf);
extern AjHashIndex *aj_shelf_index(const AjStair *stair, AjShelf *shelf,
								   AjSet keys, AjStore *const *complete);

extern void aj_cursor_init(AjShelfCursor *cursor, int size);
extern double aj_cursor_open(AjShelfCursor *cursor, AjShelf *shelf,
							 AjHashIndex *index, const AjKeys *keys);
extern void aj_cursor_next(AjShelfCursor *cursor, const AjBatch *from,
						   AjSet carried, int limit, uint32 *positions,
						   AjBatch *to);

static inline int
aj_shelf_size(const AjShelf *shelf)
{
	return shelf->tuples.size - shelf->ndead;
}

static inline bool
aj_cursor_is_done(const AjShelfCursor *cursor)
{
	return cursor->expansion.tuple == cursor->nmatched;
}

#endif
