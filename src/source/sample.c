/*-------------------------------------------------------------------------
 *
 * sample.c
 *	  A method of TABLESAMPLE that reads the pages of the present round.
 *
 * So the sampled table is an input like any other, with its partitions, privileges and
 * row-level security.  An eddy reads those pages itself, and stock's plans by this method.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tsmapi.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"

#include "compat.h"
#include "source/sample.h"

/* After so many tries, a stretch is taken to have no page left. */
#define AJ_STRETCH_TRIES 32

AJ_SQL_FUNCTION(aj_sample_handler);
AJ_SQL_FUNCTION(aj_page_of);

typedef struct AjSampleScan
{
	const AjSampledTable *table;
	int next;
	OffsetNumber offset;
} AjSampleScan;

static AjSample *in_use;

/* Makes the sample that of all statements, until this is called with NULL. */
void
aj_sample_use(AjSample *sample)
{
	if (sample != NULL && in_use != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot estimate a query that makes an estimate")));
	in_use = sample;
}

/*
 * Draws from one of so many equal stretches of the pages, so that no long run of unusual rows
 * is missed.  That makes an estimate no worse than its bounds take it to be.
 */
static int
draw_page(AjSample *sample, int stretch, int nstretches)
{
	for (int tries = 0;; tries++)
	{
		const double place = pg_prng_double(&sample->random);
		const int page =
			(int) ((tries < AJ_STRETCH_TRIES ? (stretch + place) / nstretches :
											   place) *
				   sample->npages);

		if (page < sample->npages && !bms_is_member(page, sample->drawn))
			return page;
	}
}

/* Draws the next round's pages from those that are left, which must be most of them. */
void
aj_sample_draw(AjSample *sample, int count)
{
	Bitmapset *round = NULL;
	MemoryContext caller = MemoryContextSwitchTo(sample->context);
	BlockNumber *blocks = palloc(sizeof(BlockNumber) * count);
	int page;
	ListCell *cell;

	Assert(sample->ndrawn + count <= sample->npages / 2);
	for (sample->nround = 0; sample->nround < count; sample->nround++)
	{
		page = draw_page(sample, sample->nround, count);
		sample->drawn = bms_add_member(sample->drawn, page);
		round = bms_add_member(round, page);
	}
	sample->ndrawn += count;
	page = bms_next_member(round, -1);
	foreach(cell, sample->tables)
	{
		AjSampledTable *table = lfirst(cell);

		table->blocks = blocks;
		for (; page >= 0 && page < table->first + table->npages;
			 page = bms_next_member(round, page))
			*blocks++ = page - table->first;
		table->nblocks = (int) (blocks - table->blocks);
	}
	bms_free(round);
	MemoryContextSwitchTo(caller);
}

/* A table that is not in the sample has no pages, and InvalidOid. */
const AjSampledTable *
aj_sample_of(Oid table)
{
	static const AjSampledTable none;
	ListCell *cell;

	if (in_use == NULL)
		elog(ERROR, "no estimate is under way");
	foreach(cell, in_use->tables)
	{
		if (((AjSampledTable *) lfirst(cell))->id == table)
			return lfirst(cell);
	}
	return &none;
}

/* Pages that come later have no row that the snapshot sees, and the lock keeps VACUUM from cutting any off. */
static void
add_table(AjSample *sample, Oid id)
{
	MemoryContext caller = MemoryContextSwitchTo(sample->context);
	AjSampledTable *table = palloc(sizeof(AjSampledTable));
	Relation relation = table_open(id, NoLock);
	const BlockNumber npages = RelationGetNumberOfBlocks(relation);

	table_close(relation, NoLock);
	if (npages > (BlockNumber) (PG_INT32_MAX - sample->npages))
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("a table of more than %d pages cannot be sampled",
						PG_INT32_MAX)));
	*table = (AjSampledTable){id, sample->npages, (int) npages};
	sample->tables = lappend(sample->tables, table);
	sample->npages += table->npages;
	MemoryContextSwitchTo(caller);
}

static void
estimate_size(PlannerInfo *root, RelOptInfo *rel, List *arguments,
			  BlockNumber *pages, double *tuples)
{
	const Oid id = planner_rt_fetch(rel->relid, root)->relid;
	double share;

	if (!OidIsValid(aj_sample_of(id)->id) && in_use->ndrawn == 0)
		add_table(in_use, id);
	share = Min((double) in_use->nround / Max(in_use->npages, 1), 1);
	*pages = (BlockNumber) clamp_row_est(rel->pages * share);
	*tuples = clamp_row_est(rel->tuples * share);

	/* An index would find rows outside the sample. */
	rel->indexlist = NIL;
}

static void
prepare_scan(SampleScanState *node, int flags)
{
	node->tsm_state = palloc(sizeof(AjSampleScan));
}

static void
begin_scan(SampleScanState *node, Datum *arguments, int narguments, uint32 seed)
{
	*(AjSampleScan *) node->tsm_state = (AjSampleScan){
		aj_sample_of(RelationGetRelid(node->ss.ss_currentRelation))};
	node->use_bulkread = false;
	node->use_pagemode = true;
}

static BlockNumber
next_page(SampleScanState *node, BlockNumber npages)
{
	AjSampleScan *scan = node->tsm_state;

	scan->offset = InvalidOffsetNumber;
	return scan->next < scan->table->nblocks ?
			   scan->table->blocks[scan->next++] :
			   InvalidBlockNumber;
}

static OffsetNumber
next_tuple(SampleScanState *node, BlockNumber page, OffsetNumber last)
{
	AjSampleScan *scan = node->tsm_state;

	return scan->offset < last ? ++scan->offset : InvalidOffsetNumber;
}

bool
aj_is_sampled(const RangeTblEntry *entry)
{
	return entry->tablesample != NULL &&
		   GetTsmRoutine(entry->tablesample->tsmhandler)->NextSampleBlock ==
			   next_page;
}

Datum
aj_sample_handler(PG_FUNCTION_ARGS)
{
	TsmRoutine *method = makeNode(TsmRoutine);

	method->repeatable_across_scans = true;
	method->SampleScanGetSampleSize = estimate_size;
	method->InitSampleScan = prepare_scan;
	method->BeginSampleScan = begin_scan;
	method->NextSampleBlock = next_page;
	method->NextSampleTuple = next_tuple;
	PG_RETURN_POINTER(method);
}

/* Takes a row's tableoid and ctid. */
Datum
aj_page_of(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) ((uint64) PG_GETARG_OID(0) << 32 |
							 ItemPointerGetBlockNumberNoCheck(
								 (ItemPointer) PG_GETARG_POINTER(1))));
}
