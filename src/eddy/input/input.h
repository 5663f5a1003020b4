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

/*
 * A cache of lookups: a SteM with all the rows that a B-tree has for each key fetched
 * from it.
 *
 * lookup.c creates one for each way in which a B-tree is probed.  It lives as long as the
 * eddy, but is emptied when memory is short or its rows are out of date.
 */
typedef struct AjCache
{
	/* It serves this lookup of the input's plan, by these keys. */
	int lookup;
	AjSet keys;

	/* The values that probe it have these types. */
	Oid *types;

	AjBtree *btree;
	AjStem *stem;

	/* These values of the keys have been fetched, whether or not they had rows. */
	AjKeyTable fetched;

	/* Some of a batch's keys are yet to be fetched, until the cache has this many bytes. */
	bool is_unfinished;
	double most_bytes;

	/* So many of that batch's tuples have had their keys fetched. */
	int served;

	/* For a distinct input, this has the values of all keys of the cached rows. */
	AjKeyTable seen;

	/* This is work space for the parts of a probe's keys that the B-tree knows. */
	AjKeys probing;
} AjCache;

/* build.c */
extern void aj_input_read_for_parcel(AjEddy *eddy, AjInput *input,
									 AjBatch *batch);
extern void aj_input_read(AjEddy *eddy, AjInput *input, AjBatch *batch,
						  int wanted, bool to_store);
extern void aj_input_store(AjEddy *eddy, AjInput *input, AjBatch *batch);
extern double aj_child_cost(const AjScanChunk *chunk, double least,
							bool is_first);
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
extern double aj_lookup_cost(const AjInput *input, const AjScanChunk *chunk,
							 int keys);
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
