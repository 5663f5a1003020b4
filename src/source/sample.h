/*-------------------------------------------------------------------------
 *
 * sample.h
 *	  Draw pages of a table at random, in rounds, for the scans of an estimate.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SAMPLE_H
#define AJ_SOURCE_SAMPLE_H

#include "common/pg_prng.h"
#include "nodes/parsenodes.h"
#include "storage/block.h"

/* The pages of a table and its partitions, numbered through.  sample.c writes it. */
typedef struct AjSample
{
	MemoryContext context;
	pg_prng_state random;
	List *tables;

	/* Planning adds the tables that it does not prune, until the first pages are drawn. */
	int npages;
	int ndrawn;
	Bitmapset *drawn;

	/* So many pages are read now, or before the first draw, planned for. */
	int nround;
} AjSample;

/* One table's pages.  Scans read the blocks of the present round, which are sorted. */
typedef struct AjSampledTable
{
	Oid id;
	int first;
	int npages;
	BlockNumber *blocks;
	int nblocks;
} AjSampledTable;

extern void aj_sample_use(AjSample *sample);
extern void aj_sample_draw(AjSample *sample, int count);
extern const AjSampledTable *aj_sample_of(Oid table);
extern bool aj_is_sampled(const RangeTblEntry *entry);

#endif
