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

typedef struct AjStemIndex
{
	AjSet keys;
	AjHashIndex *index;
	dsa_pointer copy; /* in shared memory, if it has one */
} AjStemIndex;

typedef struct AjStem
{
	const AjSchema *schema;
	MemoryContext context; /* holds everything below */
	AjStore store;
	List *indexes;
	List *extras; /* other operators' indexes, each within one of those */
	AjKeyFilter **filters; /* by key */

	/*
	 * Rows that are in no result still to come: retired, or without partners.
	 */
	bool *dead; /* by row; NULL until the first */
	uint32 *dead_rows;
	uint32 ndead;
	uint32 dead_capacity;
	uint32 nremoved; /* those that are retired, or another process's */

	/* Once it is complete and in shared memory. */
	dsa_pointer copy;
	Size copy_bytes;
	double borrowed_bytes; /* used instead of its own, indexes included */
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

/* For the store's hash indexes. */
static inline const bool *
aj_stem_dead_rows(const AjStem *stem)
{
	return stem->ndead > 0 ? stem->dead : NULL;
}

#endif
