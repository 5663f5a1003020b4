/*-------------------------------------------------------------------------
 *
 * stem.h
 *	  A SteM: rows of one input, with hash indexes built on demand.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_STEM_H
#define AJ_OPERATOR_STEM_H

#include "source/schema.h"
#include "store/keyfilter.h"

typedef struct AjStem
{
	const AjSchema *schema;
	MemoryContext context; /* holds everything below */
	AjStore store;
	List *indexes;
	AjKeyFilter **filters; /* by key */

	/* Rows that are in no result still to come: retired, or without partners. */
	bool *dead; /* by row; NULL until the first */
	uint32 *dead_rows;
	uint32 ndead;
	uint32 dead_capacity;
} AjStem;

/* A walk through the match lists of a batch's tuples. */
typedef struct AjExpansion
{
	AjStem *stem;
	AjHashIndex *index;
	int tuple;
	uint32 match;
} AjExpansion;

extern AjStem *aj_stem_create(const AjSchema *schema);
extern void aj_stem_clear(AjStem *stem);
extern void aj_stem_add(AjStem *stem, AjBatch *batch, uint32 *positions);
extern bool aj_stem_has_index(const AjStem *stem, AjSet keys);
extern AjHashIndex *aj_stem_index(AjStem *stem, AjSet keys, bool complete,
								  MemoryContext scratch);
extern AjKeyFilter *aj_stem_key_filter(AjStem *stem, int key, int nkeys);

extern void aj_stem_kill(AjStem *stem, uint32 row);
extern void aj_stem_revive(AjStem *stem);

extern int aj_stem_lookup(AjStem *stem, AjHashIndex *index, const AjKeys *keys,
						  uint32 *groups, uint32 *kept, double *matches);
extern int aj_stem_expand(AjExpansion *expansion, const uint32 *groups,
						  int ntuples, int limit, uint32 *tuples, uint32 *rows);

static inline bool
aj_stem_is_dead(const AjStem *stem, uint32 row)
{
	return stem->ndead > 0 && stem->dead[row];
}

#endif
