/*-------------------------------------------------------------------------
 *
 * stem.h
 *	  A SteM: rows of one input, with hash indexes built on demand.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_STEM_H
#define AJ_OPERATOR_STEM_H

#include "utils/dsa.h"

#include "source/schema.h"
#include "store/keyfilter.h"

/* This is one of a SteM's hash indexes, with the keys that it is on. */
typedef struct AjStemIndex
{
	AjSet keys;
	AjHashIndex *index;

	/* This is the index's copy in shared memory, if it has one. */
	dsa_pointer copy;
} AjStemIndex;

/*
 * Stored rows of one input, and all that has been built on them.
 *
 * Each input has one for the rows of its scan, and caches, index loops and parallel tasks
 * have their own.  Rows are only appended, so a row's number holds until aj_stem_clear().
 * stem.c writes it, apart from what concerns shared memory.
 */
typedef struct AjStem
{
	const AjSchema *schema;

	/*
	 * This context holds all that the fields below point at in the process's own memory.
	 */
	MemoryContext context;
	AjStore store;

	/* "indexes" lists AjStemIndexes.  Other operators' "extras" each lie within one. */
	List *indexes;
	List *extras;

	/* This has the key filters that have been made, by key. */
	AjKeyFilter **filters;

	/*
	 * A dead row is in no result still to come, since it has retired or has no matches.
	 * "dead" has a flag for each row, and is NULL until the first dies.  "dead_rows"
	 * lists their numbers.
	 */
	bool *dead;
	uint32 *dead_rows;
	uint32 ndead;
	uint32 dead_capacity;

	/* So many rows were removed because they have retired, or are another process's. */
	uint32 nremoved;

	/* eddy/parallel/transfer.c sets these once the complete SteM is in shared memory. */
	dsa_pointer copy;
	Size copy_bytes;

	/* It uses so many bytes there instead of its own, indexes included. */
	double borrowed_bytes;
} AjStem;

extern AjStem *aj_stem_create(const AjSchema *schema);
extern void aj_stem_clear(AjStem *stem);
extern void aj_drop_null_keys(const AjSchema *schema, AjBatch *batch,
							  uint32 *positions);
extern void aj_stem_append(AjStem *stem, AjRows *rows, const uint32 *ids,
						   int n);
extern void aj_stem_add(AjStem *stem, AjBatch *batch, uint32 *positions);
extern int aj_stem_read(AjStem *stem, uint32 first, int limit, AjBatch *batch,
						uint32 *positions);

extern AjStemIndex *aj_stem_add_index(AjStem *stem, AjSet keys);
extern AjHashIndex *aj_stem_find_index(const AjStem *stem, AjSet keys);
extern AjHashIndex *aj_stem_index(AjStem *stem, AjSet key_set, bool complete,
								  MemoryContext scratch);
extern uint32 *aj_stem_groups(AjStem *stem, AjSet key_set, AjHashIndex *index,
							  MemoryContext scratch);
extern void *aj_stem_find_extra(const AjStem *stem, const void *owner,
								const AjHashIndex *within);
extern void aj_stem_add_extra(AjStem *stem, const void *owner,
							  const AjHashIndex *within, void *index);
extern AjKeyFilter *aj_stem_key_filter(AjStem *stem, int key, int nkeys);

extern void aj_stem_kill(AjStem *stem, uint32 row);
extern void aj_stem_remove(AjStem *stem, uint32 row);
extern void aj_stem_revive(AjStem *stem);

/* Returns the flags of dead rows as hash indexes take them: NULL if no row is dead. */
static inline const bool *
aj_stem_dead_rows(const AjStem *stem)
{
	return stem->ndead > 0 ? stem->dead : NULL;
}

#endif
