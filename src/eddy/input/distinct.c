/*-------------------------------------------------------------------------
 *
 * distinct.c
 *	  Let a distinct input's scan return each value of its keys once.
 *
 * The keys that have been seen are kept in a table.  Once that is full, rows with
 * other keys go to partitions, which are read in the same way after the scan ends.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/sizes.h"
#include "eddy/input/input.h"
#include "eddy/input/partition.h"

/*
 * The table of seen keys is full at this fraction of a share of the budget.  It is small
 * because the table may double before it is seen to be full.
 */
#define AJ_SEEN_SHARE 0.25

/*
 * What a distinct input needs to drop the duplicates among its scan's rows.
 *
 * Only this file writes it.  It lives as long as the eddy, but its files last for at most
 * one scan.
 */
typedef struct AjDistinct
{
	/*
	 * This scan reads the partitions, and replaces the input's own meanwhile.  It must be
	 * the first field, since its methods cast it to the whole.
	 */
	AjScan scan;
	AjScan *own_scan;
	AjEddy *eddy;

	/* These keys have been seen in the input's own scan, or in the current partition. */
	AjKeyTable seen;

	/* Once "seen" is full, rows with other keys go here.  Until then it has no parts. */
	AjPartitions overflow;

	/* The list has an AjWaitingRows for each partition that has yet to be read. */
	List *waiting;

	/* This partition is being read, at this level, and "rows" has its latest rows. */
	AjPartition current;
	int level;
	AjStore rows;
} AjDistinct;

/* A partition that has yet to be read, and how many times its rows have been divided. */
typedef struct AjWaitingRows
{
	AjTape tape;
	int level;
} AjWaitingRows;

/* Leaves the rows whose keys are not null and have not been seen. */
void
aj_drop_duplicates(AjEddy *eddy, AjInput *input, AjKeyTable *seen,
				   AjBatch *batch)
{
	AjKeys keys;

	if (!aj_role_is_distinct(input->plan->role) || batch->size == 0)
		return;
	keys = aj_input_keys(eddy, input, input->plan->keys, batch);
	aj_batch_keep(batch, eddy->positions,
				  aj_key_table_insert_new(seen, &keys, eddy->positions));
	aj_eddy_lap(eddy, keys.size * AJ_INSERT_PROBES * AJ_COST_HASH_ROW);
	pfree(keys.parts);
}

static void
read_partition(AjScan *scan, int wanted)
{
	AjDistinct *distinct = (AjDistinct *) scan;

	aj_tape_read(distinct->eddy->spiller->deck, &distinct->current.rows,
				 &distinct->rows);
	memcpy(scan->chunk->rows.columns, distinct->rows.rows.columns,
		   sizeof(AjColumn) * scan->schema->layout.ncolumns);
	/* The rows have not been joined, however long ago they were read. */
	for (int c = 0; c < scan->schema->layout.ncolumns; c++)
	{
		if (scan->schema->columns[c].origin == AJ_FROM_NEWNESS)
			scan->chunk->rows.columns[c].values = NULL;
	}
	scan->chunk->nrows = (int) distinct->rows.nrows;
	scan->exhausted = distinct->current.rows.unread == 0;
}

/*
 * Releases the input's own scan, which may hold pages for its last rows.  The scan of the
 * partitions needs no further methods, since it is taken away before the input is
 * restarted or ended.
 */
static void
release_partition(AjScan *scan)
{
	AjScan *own = ((AjDistinct *) scan)->own_scan;

	aj_scan_release(own);
}

static const AjScanMethods partition_methods = {.read = read_partition,
												.release = release_partition};

void
aj_distinct_init(AjEddy *eddy, AjInput *input)
{
	AjDistinct *distinct = palloc0(sizeof(AjDistinct));

	distinct->scan =
		(AjScan){.methods = &partition_methods, .schema = input->schema};
	distinct->own_scan = input->scan;
	distinct->eddy = eddy;
	aj_key_table_init(&distinct->seen,
					  AllocSetContextCreate(CurrentMemoryContext,
											"eddy distinct keys",
											ALLOCSET_SMALL_SIZES),
					  true);
	aj_store_init(&distinct->rows, &input->schema->layout,
				  CurrentMemoryContext);
	input->distinct = distinct;
}

void
aj_distinct_forget(AjInput *input)
{
	AjKeyTable *seen = &input->distinct->seen;

	MemoryContextReset(seen->context);
	aj_key_table_init(seen, seen->context, true);
}

/* Closes a distinct input's files, if any, after which the input must be read again. */
void
aj_distinct_close(AjEddy *eddy, AjInput *input)
{
	AjDistinct *distinct = input->distinct;
	ListCell *cell;

	if (distinct == NULL)
		return;
	aj_partitions_close(eddy, &distinct->overflow);
	aj_tape_close(eddy->spiller->deck, &distinct->current.rows);
	foreach(cell, distinct->waiting)
		aj_tape_close(eddy->spiller->deck,
					  &((AjWaitingRows *) lfirst(cell))->tape);
	list_free_deep(distinct->waiting);
	distinct->waiting = NIL;
	distinct->level = 0;
	input->scan = distinct->own_scan;
}

/* Empties the batch, and writes the rows whose keys have not been seen to partitions. */
static void
set_unseen_aside(AjEddy *eddy, AjInput *input, AjBatch *batch)
{
	AjKeys keys;
	int n = 0;

	aj_drop_null_keys(input->schema, batch, eddy->positions);
	if (batch->size == 0)
		return;
	keys = aj_input_keys(eddy, input, input->plan->keys, batch);
	aj_key_table_find(&input->distinct->seen, &keys, eddy->positions);
	pfree(keys.parts);
	for (int i = 0; i < batch->size; i++)
	{
		if (eddy->positions[i] == AJ_NO_GROUP)
			eddy->positions[n++] = i;
	}
	aj_batch_keep(batch, eddy->positions, n);
	aj_partition_rows(eddy, &input->distinct->overflow, input,
					  input->plan->keys, batch);
	batch->size = 0;
}

/*
 * Lets the next partition, if any, take the place of the scan or partition that has
 * ended.
 */
static void
go_on(AjEddy *eddy, AjInput *input)
{
	AjDistinct *distinct = input->distinct;
	AjPartitions *overflow = &distinct->overflow;
	AjWaitingRows *next;

	aj_distinct_forget(input);
	for (int p = 0; overflow->parts && p < aj_partition_count(overflow); p++)
	{
		if (overflow->parts[p].rows.rows == 0)
			continue;
		next = palloc(sizeof(AjWaitingRows));
		*next = (AjWaitingRows){overflow->parts[p].rows, distinct->level + 1};
		overflow->parts[p].rows = (AjTape){0};
		distinct->waiting = lappend(distinct->waiting, next);
	}
	aj_partitions_close(eddy, overflow);
	if (eddy->spiller)
		aj_tape_close(eddy->spiller->deck, &distinct->current.rows);
	if (distinct->waiting == NIL)
		return;

	next = llast(distinct->waiting);
	distinct->waiting = list_delete_last(distinct->waiting);
	distinct->current.rows = next->tape;
	distinct->level = next->level;
	pfree(next);
	aj_tape_rewind(&distinct->current.rows);
	distinct->scan.exhausted = false;
	distinct->scan.pages = distinct->scan.pages_read =
		distinct->own_scan->pages;
	input->scan = &distinct->scan;
}

/*
 * Drops the duplicates from the rows that have just been read, or sets rows aside if the
 * table is full.  This may change the input's scan.
 */
void
aj_distinct_filter(AjEddy *eddy, AjInput *input, AjBatch *batch)
{
	AjDistinct *distinct = input->distinct;

	if (distinct->overflow.parts != NULL)
		set_unseen_aside(eddy, input, batch);
	else
		aj_drop_duplicates(eddy, input, &distinct->seen, batch);

	if (input->scan->exhausted)
		go_on(eddy, input);
	else if (distinct->overflow.parts == NULL &&
			 (double) MemoryContextMemAllocated(distinct->seen.context, false) >
				 Max(AJ_SEEN_SHARE * eddy->budget.share, AJ_LEAST_ROOM))
	{
		/* Levels below zero keep these hash functions apart from a spilled SteM's. */
		aj_partitions_init(
			eddy, &distinct->overflow, -1 - distinct->level,
			aj_partition_bits(
				eddy, aj_memory_to_hash(input, input->plan->keys,
										distinct->level == 0 ?
											input->model->rows :
											distinct->current.rows.unread,
										0)));
		aj_input_note_consumed(eddy, input);
	}
}

/* Is the input reading rows that it had set aside?  Those have passed its filters. */
bool
aj_distinct_is_rereading(const AjInput *input)
{
	return input->distinct != NULL && input->scan != input->distinct->own_scan;
}
