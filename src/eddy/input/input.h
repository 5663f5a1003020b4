/*-------------------------------------------------------------------------
 *
 * input.h
 *	  Get an input's rows, through its scan or through lookups.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_INPUT_INPUT_H
#define AJ_EDDY_INPUT_INPUT_H

#include "eddy/core/route.h"
#include "source/btree.h"

/* A SteM with all the rows that a B-tree has for each key fetched from it. */
typedef struct AjCache
{
	int lookup;
	AjSet keys;
	Oid *types; /* of the values that probe it */
	AjBtree *btree;
	AjStem *stem;
	AjKeyTable fetched;
	AjKeyTable seen; /* for a distinct input: all keys of the rows */
	AjKeys probing;	 /* the parts of a probe that the B-tree knows */
} AjCache;

/* build.c */
extern void aj_input_scan(AjEddy *eddy, AjInput *input, AjBatch *batch);
extern void aj_input_read(AjEddy *eddy, AjInput *input, AjBatch *batch,
						  int wanted, bool to_store);
extern void aj_input_store(AjEddy *eddy, AjInput *input, AjBatch *batch);
extern void aj_input_build(AjEddy *eddy, AjInput *input);
extern void aj_inputs_publish(AjEddy *eddy);
extern void aj_input_restart(AjEddy *eddy, AjInput *input, bool is_stale);

/* lookup.c */
extern AjStem *aj_lookup_fetch(AjEddy *eddy, AjInput *input, AjStep *step,
							   AjProbeModel *model, const AjKeys *keys);
extern AjCache *aj_lookup_cache(AjEddy *eddy, AjInput *input, AjStep *step,
								const AjProbeModel *model);
extern const AjKeys *aj_cache_keys(AjCache *cache, const AjProbe *probe,
								   const AjKeys *keys);
extern double aj_lookup_row_cost(const AjScanChunk *chunk);
extern void aj_lookup_forget(AjInput *input);
extern void aj_lookup_revive(AjInput *input);
extern void aj_lookup_close(AjInput *input);

/* prune.c */
extern void aj_prune(AjEddy *eddy, AjInput *input, bool to_store);
extern void aj_prune_forget(AjInput *input);

/* distinct.c */
extern void aj_distinct_init(AjEddy *eddy, AjInput *input);
extern void aj_distinct_filter(AjEddy *eddy, AjInput *input, AjBatch *batch);
extern bool aj_distinct_is_rereading(const AjInput *input);
extern void aj_distinct_forget(AjInput *input);
extern void aj_distinct_close(AjEddy *eddy, AjInput *input);
extern void aj_drop_duplicates(AjEddy *eddy, AjInput *input, AjKeyTable *seen,
							   AjBatch *batch);

/* memory.c */
extern double aj_memory_for_partition(AjEddy *eddy, const AjInput *input);
extern bool aj_memory_can_build(AjEddy *eddy, AjInput *input, AjSet keys);

static inline void
aj_count_lookups(AjInput *input, int keys)
{
	input->counts.lookups += keys;
	input->keys_fetched += keys;
}

#endif
