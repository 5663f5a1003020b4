/*-------------------------------------------------------------------------
 *
 * sampler.c
 *	  A method of TABLESAMPLE that reads the pages of the present round.
 *
 * So the sampled table is an input like any other, with its partitions, privileges and
 * row-level security, and the eddy above it chooses how to reach the other tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tsmapi.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"

#include "compat.h"
#include "estimate/estimate.h"

AJ_SQL_FUNCTION(aj_sample_handler);
AJ_SQL_FUNCTION(aj_page_of);

typedef struct AjSampledTable
{
	Oid id;
	int first;
	int npages;
} AjSampledTable;

typedef struct AjSampleScan
{
	const AjSample *sample;
	const AjSampledTable *table;
	int page;
	OffsetNumber offset;
} AjSampleScan;

static AjSample *in_use;

/* Makes the sample that of all statements, and returns the one before.  Either may be NULL. */
AjSample *
aj_sample_use(AjSample *sample)
{
	AjSample *former = in_use;

	in_use = sample;
	return former;
}

/* Draws the next round's pages from those that are left, which must be most of them. */
void
aj_sample_draw(AjSample *sample, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(sample->context);

	Assert(sample->ndrawn + count <= sample->npages / 2);
	bms_free(sample->round);
	sample->round = NULL;
	for (sample->nround = 0; sample->nround < count;)
	{
		const int page =
			(int) pg_prng_uint64_range(&sample->random, 0, sample->npages - 1);

		if (bms_is_member(page, sample->drawn))
			continue;
		sample->drawn = bms_add_member(sample->drawn, page);
		sample->round = bms_add_member(sample->round, page);
		sample->nround++;
	}
	sample->ndrawn += count;
	MemoryContextSwitchTo(caller);
}

static const AjSampledTable *
find_table(Oid id)
{
	ListCell *cell;

	if (in_use == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "only adaptive_join_estimate() can use this sampling method")));
	foreach(cell, in_use->tables)
	{
		if (((AjSampledTable *) lfirst(cell))->id == id)
			return lfirst(cell);
	}
	return NULL;
}

/* Pages that come later have no row that the snapshot sees. */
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

	if (find_table(id) == NULL && in_use->ndrawn == 0)
		add_table(in_use, id);
	share = Min((double) in_use->nround / Max(in_use->npages, 1), 1);
	*pages = (BlockNumber) clamp_row_est(rel->pages * share);
	*tuples = clamp_row_est(rel->tuples * share);
}

static void
prepare_scan(SampleScanState *node, int flags)
{
	node->tsm_state = palloc(sizeof(AjSampleScan));
}

static void
begin_scan(SampleScanState *node, Datum *arguments, int narguments, uint32 seed)
{
	const AjSampledTable *table =
		find_table(RelationGetRelid(node->ss.ss_currentRelation));

	*(AjSampleScan *) node->tsm_state =
		(AjSampleScan){in_use, table, table != NULL ? table->first - 1 : 0};
	node->use_bulkread = false;
	node->use_pagemode = true;
}

static BlockNumber
next_page(SampleScanState *node, BlockNumber npages)
{
	AjSampleScan *scan = node->tsm_state;

	if (scan->table == NULL)
		return InvalidBlockNumber;
	scan->page = bms_next_member(scan->sample->round, scan->page);
	scan->offset = InvalidOffsetNumber;

	/* VACUUM may have cut off empty pages since they were counted. */
	if (scan->page >= 0 && scan->page - scan->table->first <
							   Min((int64) npages, scan->table->npages))
		return scan->page - scan->table->first;
	scan->table = NULL;
	return InvalidBlockNumber;
}

static OffsetNumber
next_tuple(SampleScanState *node, BlockNumber page, OffsetNumber last)
{
	AjSampleScan *scan = node->tsm_state;

	return scan->offset < last ? ++scan->offset : InvalidOffsetNumber;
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
