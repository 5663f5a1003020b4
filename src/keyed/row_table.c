/*-------------------------------------------------------------------------
 *
 * row_table.c
 *	  A hash table of whole rows that can grow past its memory while it is probed.
 *
 * A probe finds the rows with one hash, in the order in which they were added.  Whenever memory
 * is full, its rows go to a run on disk.  A probe searches each run, so they are merged once
 * that has cost as much as merging.  A tuplesort would do only if all rows came first.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "keyed/row_table.h"
#include "keyed/run.h"

/* Rows are packed into blocks of this many bytes. */
#define AJ_BLOCK_BYTES 4096

/* A list takes this much of the hash table at worst, which is while that doubles. */
#define AJ_BYTES_PER_LIST 56

/* The runs' buffers and marks get one part in this many of the memory. */
#define AJ_PARTS_PER_RUNS 4

/* The runs get one part in this many of temp_file_limit.  A merge needs as much again. */
#define AJ_PARTS_PER_FILES 8

/* There are at most so many runs, and at least so many bytes between two marks. */
#define AJ_MOST_RUNS 24
#define AJ_LEAST_STRIDE 256

/* One search of a run costs as much as merging this many rows. */
#define AJ_ROWS_PER_SEARCH 16

/* A row in memory.  Its MinimalTuple follows. */
typedef struct AjListedRow
{
	struct AjListedRow *next;
} AjListedRow;

/* The rows with one hash form a ring, in which the first follows the last. */
typedef struct AjRowList
{
	AjListedRow *last;
	uint32 hash;
	char status;
} AjRowList;

#define SH_PREFIX lists
#define SH_ELEMENT_TYPE AjRowList
#define SH_KEY_TYPE uint32
#define SH_KEY hash
#define SH_HASH_KEY(table, key) (key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define ST_SORT sort_lists
#define ST_ELEMENT_TYPE AjRowList
#define ST_COMPARE(a, b) (((a)->hash > (b)->hash) - ((a)->hash < (b)->hash))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* This and its runs lie in "context".  Only this file writes it. */
struct AjRowTable
{
	MemoryContext context;
	Size limit;
	AjRowTableUsage *usage;

	/* The newest rows are in this child context, and take so many bytes. */
	MemoryContext recent;
	lists_hash *lists;
	Size bytes;
	char *block;
	Size block_left;

	/* The older ones are in these runs, oldest first, which have so much in all. */
	AjRun *runs[AJ_MOST_RUNS];
	int nruns;
	int64 disk_rows;
	int64 disk_bytes;

	/* So many searches would have been spared if the runs had been merged. */
	int64 extra_searches;

	/* A probe for this hash is at this run, or else at this row of this list. */
	uint32 hash;
	int run;
	bool is_in_run;
	const AjListedRow *row;
	const AjListedRow *last;
};

static inline MinimalTuple
tuple_of(const AjListedRow *row)
{
	return (MinimalTuple) ((const char *) row + MAXALIGN(sizeof(AjListedRow)));
}

static void
empty_memory(AjRowTable *table)
{
	MemoryContextReset(table->recent);
	table->lists = lists_create(table->recent, 0, NULL);
	table->bytes = table->block_left = 0;
}

/* Makes a table that stays within "limit" bytes of memory, and notes what it uses. */
AjRowTable *
aj_row_table_create(Size limit, AjRowTableUsage *usage)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "keyed rows", ALLOCSET_SMALL_SIZES);
	AjRowTable *table = MemoryContextAllocZero(context, sizeof(AjRowTable));

	table->context = context;
	table->limit = limit;
	table->usage = usage;
	table->recent = GenerationContextCreate(
		context, "keyed rows in memory", 0, ALLOCSET_DEFAULT_INITSIZE,
		Max(MAXALIGN_DOWN(Min(limit / 32, ALLOCSET_DEFAULT_MAXSIZE)),
			ALLOCSET_DEFAULT_INITSIZE));
	empty_memory(table);
	return table;
}

/* Returns a distance between marks at which those of all rows take half of the runs' memory. */
static int64
stride_of(const AjRowTable *table)
{
	const int64 marks =
		(int64) (table->limit / AJ_PARTS_PER_RUNS / 2 / sizeof(AjRunMark));

	return Max(table->disk_bytes / Max(marks, 1), AJ_LEAST_STRIDE);
}

static void
merge_runs(AjRowTable *table, int first)
{
	MemoryContext caller = MemoryContextSwitchTo(table->context);
	AjRun *merged = aj_run_merge(&table->runs[first], table->nruns - first,
								 stride_of(table));

	table->usage->disk =
		Max(table->usage->disk, table->disk_bytes + merged->bytes);
	table->runs[first] = merged;
	table->nruns = first + 1;
	table->extra_searches = 0;
	MemoryContextSwitchTo(caller);
}

/* Merges the later runs, and leaves those that are each larger than all after them. */
static void
merge_small_runs(AjRowTable *table)
{
	int64 later = table->disk_rows - table->runs[0]->rows;
	int first = 0;

	while (first < table->nruns - 2 && table->runs[first]->rows > later)
		later -= table->runs[++first]->rows;
	merge_runs(table, first);
}

static void
write_run(AjRowTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(table->context);
	AjRun *run = aj_run_create((int64) table->bytes, stride_of(table));
	AjRowList *lists = table->lists->data;
	Size nlists = 0;

	for (uint64 i = 0; i < table->lists->size; i++)
	{
		if (lists[i].status == lists_SH_IN_USE)
			lists[nlists++] = lists[i];
	}
	sort_lists(lists, nlists);
	for (Size i = 0; i < nlists; i++)
	{
		const AjListedRow *row = lists[i].last;

		do
		{
			row = row->next;
			aj_run_write(run, lists[i].hash, tuple_of(row));
		} while (row != lists[i].last);
	}
	table->runs[table->nruns++] = run;
	table->disk_rows += run->rows;
	table->disk_bytes += run->bytes;
	table->usage->disk = Max(table->usage->disk, table->disk_bytes);
	MemoryContextSwitchTo(caller);
	empty_memory(table);
	if (table->nruns == AJ_MOST_RUNS)
		merge_small_runs(table);
}

/* Stock's plan needs no file here, so this one must stay well within the user's limit. */
static bool
may_write_run(const AjRowTable *table)
{
	return temp_file_limit < 0 ||
		   table->disk_bytes + (int64) table->bytes <=
			   (int64) temp_file_limit * 1024 / AJ_PARTS_PER_FILES;
}

/* Adds a copy of the row, or returns false if there is no room.  That ends any probe. */
bool
aj_row_table_add(AjRowTable *table, uint32 hash, MinimalTuple row)
{
	const Size size = MAXALIGN(sizeof(AjListedRow)) + MAXALIGN(row->t_len);
	AjListedRow *copy;
	AjRowList *list;
	bool found;

	if (table->bytes > table->limit - table->limit / AJ_PARTS_PER_RUNS)
	{
		if (!may_write_run(table))
			return false;
		write_run(table);
	}
	if (size > table->block_left)
	{
		table->block_left =
			size + (size < AJ_BLOCK_BYTES / 4 ? AJ_BLOCK_BYTES : 0);
		table->block = MemoryContextAlloc(table->recent, table->block_left);
		table->bytes += table->block_left;
	}
	table->block_left -= size;
	copy = (AjListedRow *) (table->block + table->block_left);
	memcpy(tuple_of(copy), row, row->t_len);

	list = lists_insert(table->lists, hash, &found);
	copy->next = found ? list->last->next : copy;
	if (found)
		list->last->next = copy;
	else
		table->bytes += AJ_BYTES_PER_LIST;
	list->last = copy;
	table->usage->memory = Max(table->usage->memory, (int64) table->bytes);
	return true;
}

/* Begins a probe. */
void
aj_row_table_seek(AjRowTable *table, uint32 hash)
{
	const AjRowList *list = lists_lookup(table->lists, hash);

	if (table->nruns > 1)
	{
		table->extra_searches += table->nruns - 1;
		if (table->extra_searches * AJ_ROWS_PER_SEARCH > table->disk_rows)
			merge_runs(table, 0);
	}
	table->hash = hash;
	table->run = 0;
	table->is_in_run = false;
	table->last = list ? list->last : NULL;
	table->row = list ? list->last->next : NULL;
}

/* Returns the probe's next row, or NULL.  It lasts until the table is next used. */
MinimalTuple
aj_row_table_next(AjRowTable *table)
{
	const AjListedRow *row = table->row;

	for (; table->run < table->nruns; table->run++)
	{
		AjRun *run = table->runs[table->run];

		if (table->is_in_run)
			aj_run_advance(run);
		else
			aj_run_seek(run, table->hash);
		table->is_in_run = !run->has_ended && run->hash == table->hash;
		if (table->is_in_run)
			return run->row;
	}
	if (row == NULL)
		return NULL;
	table->row = row == table->last ? NULL : row->next;
	return tuple_of(row);
}

void
aj_row_table_destroy(AjRowTable *table)
{
	for (int i = 0; i < table->nruns; i++)
		aj_run_destroy(table->runs[i]);
	MemoryContextDelete(table->context);
}
