/*-------------------------------------------------------------------------
 *
 * run.c
 *	  Rows in a temporary file, in the order of their hashes.
 *
 * A record is a hash and a MinimalTuple.  Rows with one hash keep the order of their writing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"

#include "keyed/run.h"

/* A record begins with this.  The length is the tuple's own first field. */
typedef struct AjRecordHead
{
	uint32 hash;
	uint32 length;
} AjRecordHead;

/* Makes an empty run in the current memory context, for at most so many bytes of records. */
AjRun *
aj_run_create(int64 most_bytes, int64 stride)
{
	AjRun *run = palloc0(sizeof(AjRun));

	run->file = BufFileCreateTemp(false);
	run->stride = stride;
	run->marks = palloc_extended(sizeof(AjRunMark) * (most_bytes / stride + 1),
								 MCXT_ALLOC_HUGE);
	run->row_capacity = SizeofMinimalTupleHeader;
	run->row = palloc(run->row_capacity);
	return run;
}

void
aj_run_write(AjRun *run, uint32 hash, MinimalTuple row)
{
	if (run->bytes >= run->nmarks * run->stride)
	{
		AjRunMark *mark = &run->marks[run->nmarks++];

		mark->hash = hash;
		BufFileTell(run->file, &mark->segment, &mark->offset);
	}
	BufFileWrite(run->file, &hash, sizeof(hash));
	BufFileWrite(run->file, row, row->t_len);
	run->bytes += (int64) sizeof(hash) + row->t_len;
	run->rows++;
}

static void
report_damage(void)
{
	ereport(ERROR, (errcode(ERRCODE_IO_ERROR),
					errmsg("could not read rows from a temporary file")));
}

/* Reads the next record. */
void
aj_run_advance(AjRun *run)
{
	AjRecordHead head;
	const size_t found = BufFileRead(run->file, &head, sizeof(head));
	size_t rest;

	CHECK_FOR_INTERRUPTS();
	run->has_ended = found == 0;
	if (run->has_ended)
		return;
	if (found != sizeof(head))
		report_damage();
	if (head.length > run->row_capacity)
	{
		run->row_capacity = head.length;
		run->row = repalloc(run->row, run->row_capacity);
	}
	run->hash = head.hash;
	run->row->t_len = head.length;
	rest = head.length - sizeof(head.length);
	if (BufFileRead(run->file, (char *) run->row + sizeof(head.length), rest) !=
		rest)
		report_damage();
}

/* Reads the first record whose hash is not below this one.  The run must have a row. */
void
aj_run_seek(AjRun *run, uint32 hash)
{
	int low = 0;
	int high = run->nmarks;

	Assert(run->nmarks > 0);
	while (high - low > 1)
	{
		const int middle = low + (high - low) / 2;

		if (run->marks[middle].hash < hash)
			low = middle;
		else
			high = middle;
	}
	if (BufFileSeek(run->file, run->marks[low].segment, run->marks[low].offset,
					SEEK_SET) != 0)
		report_damage();
	do
		aj_run_advance(run);
	while (!run->has_ended && run->hash < hash);
}

/* Makes one run of several, which it destroys.  An earlier run's rows come first. */
AjRun *
aj_run_merge(AjRun **runs, int nruns, int64 stride)
{
	int64 bytes = 0;
	AjRun *merged;

	for (int i = 0; i < nruns; i++)
	{
		bytes += runs[i]->bytes;
		aj_run_seek(runs[i], 0);
	}
	merged = aj_run_create(bytes, stride);
	for (;;)
	{
		AjRun *least = NULL;

		for (int i = 0; i < nruns; i++)
		{
			if (!runs[i]->has_ended &&
				(least == NULL || runs[i]->hash < least->hash))
				least = runs[i];
		}
		if (least == NULL)
			break;
		aj_run_write(merged, least->hash, least->row);
		aj_run_advance(least);
	}
	for (int i = 0; i < nruns; i++)
		aj_run_destroy(runs[i]);
	return merged;
}

void
aj_run_destroy(AjRun *run)
{
	BufFileClose(run->file);
	pfree(run->marks);
	pfree(run->row);
	pfree(run);
}
