/*-------------------------------------------------------------------------
 *
 * progress.c
 *	  Describe a running eddy for pg_stat_progress_adaptive_join.
 *
 * Everything here only reads.  Even aj_budget_measure() would change what the eddy decides.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "eddy/input/partition.h"
#include "node/outcome.h"

/* A child that has not ended is taken to have at least this share of its rows to come. */
#define AJ_LEAST_SHARE_TO_COME 0.1

/* A tuple that waits on disk has been written, and is yet to be read and joined. */
#define AJ_DEFERRED_SHARE_LEFT 0.5

/* Estimates the share of its rows that the input's scan has read. */
static double
share_read(const AjInput *input)
{
	const AjScan *scan = input->scan;

	if (scan->exhausted)
		return 1;
	if (aj_scan_has_pages(scan))
		return Min(scan->pages_read / Max(scan->pages, 1), 1);
	return Min(input->model->read / Max(input->model->expected, 1),
			   1 - AJ_LEAST_SHARE_TO_COME);
}

/* Estimates the share of the input's rows that have driven. */
static double
share_driven(const AjEddy *eddy, const AjInput *input)
{
	const AjInputModel *model = input->model;
	const double kept = model->retired + model->stored + model->unstored;

	/* A driver whose filters have dropped every row is done with what it has read. */
	if (kept == 0)
		return input == aj_eddy_driver(eddy) ? share_read(input) : 0;
	return share_read(input) * model->retired / kept;
}

/*
 * Counts the deferred tuples whose partitions have yet to be drained.  The spiller's own
 * count falls only when a whole input has been.
 */
static double
tuples_on_disk(const AjEddy *eddy)
{
	double tuples = 0;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		const AjSpill *spill = eddy->inputs[i].spill;

		if (spill == NULL || spill->waiting == 0)
			continue;
		tuples += spill->strays.rows;
		for (int part = 0; part < aj_partition_count(&spill->top); part++)
			tuples += spill->top.parts[part].tuples.rows;
	}
	return tuples;
}

/*
 * What is left to do is the join of the rows that have not driven, so the work of former
 * drivers counts.  Streams are the other way round: what is done is the join of the rows
 * that have.
 */
static double
fraction_done(const AjEddy *eddy)
{
	double left = 1;
	double done = 1;

	if (aj_has_streams(eddy))
	{
		aj_set_foreach(number, eddy->status->facts.streams)
			done *= share_driven(eddy, &eddy->inputs[number]);
		return done;
	}
	for (int i = 0; i < eddy->plan->ninputs; i++)
		left *= 1 - share_driven(eddy, &eddy->inputs[i]);
	done = 1 - left;
	if (eddy->spiller != NULL)
		done *= 1 - AJ_DEFERRED_SHARE_LEFT *
						Min(tuples_on_disk(eddy) /
								Max(aj_eddy_driver(eddy)->model->retired, 1),
							1);
	return done;
}

/* This is the "describe" method of an eddy's watch.  The progress must begin as zeros. */
void
aj_describe_progress(const void *subject, AjProgress *progress)
{
	const AjEddy *eddy = subject;
	const char *driver = aj_eddy_driver(eddy)->plan->name;
	const double rows = aj_result_rows(eddy);

	memcpy(progress->driver, driver,
		   pg_mbcliplen(driver, (int) strlen(driver), NAMEDATALEN - 1));
	progress->fraction_done = fraction_done(eddy);
	progress->rows_out =
		FLOAT8_FITS_IN_INT64(rows) ? (int64) rows : PG_INT64_MAX;
	progress->memory =
		(int64) MemoryContextMemAllocated(eddy->budget.context, true) +
		(int64) eddy->budget.shared;
	progress->disk = (int64) eddy->budget.disk_used;
}
