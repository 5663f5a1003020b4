/*-------------------------------------------------------------------------
 *
 * report.c
 *	  Add what the workers did to the leader's counts.
 *
 * Another extension may instrument a worker and not the leader, which then has no place
 * for the report's trails and flows.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/parallel/parallel.h"

/* A report has these figures besides the history, the inputs' counts and the trails. */
typedef struct AjTotals
{
	double memory;
	double disk;
	double disk_written;
	AjResultCounts results;
} AjTotals;

#define PUT(report, value) \
	appendBinaryStringInfo(report, (const char *) &(value), sizeof(value))
#define GET(cursor, value) \
	(memcpy(&(value), *(cursor), sizeof(value)), *(cursor) += sizeof(value))

static void
put_trail(StringInfo report, const AjTrail *trail)
{
	List *routes = trail ? aj_trail_routes(trail) : NIL;
	const int nroutes = list_length(routes);
	ListCell *cell;

	PUT(report, nroutes);
	foreach(cell, routes)
	{
		const AjTrailRoute *route = lfirst(cell);
		const int nsteps = list_length(route->steps);

		PUT(report, nsteps);
		for (int i = 0; i < nsteps; i++)
			PUT(report, lfirst_int(list_nth_cell(route->steps, i)));
		PUT(report, route->tuples);
	}
}

static void
add_trail(const char **cursor, AjTrail *root)
{
	int nroutes;

	for (GET(cursor, nroutes); nroutes > 0; nroutes--)
	{
		AjTrail *trail;
		int nsteps;
		int step;
		double tuples;

		GET(cursor, nsteps);
		for (trail = nsteps > 0 || root == NULL ? root : root->others;
			 nsteps > 0; nsteps--)
		{
			GET(cursor, step);
			trail = aj_trail_step(trail, step);
		}
		GET(cursor, tuples);
		aj_trail_end(trail, tuples);
	}
}

static void
put_flows(StringInfo report, const AjFlows *flows)
{
	const int count = flows ? flows->count : 0;

	PUT(report, count);
	for (int i = 0; i < count; i++)
		PUT(report, flows->tuples[i]);
}

/* Leaves a finished worker's counts for the leader.  add_report() reads this format. */
void
aj_report_send(AjEddy *eddy)
{
	StringInfoData report;
	AjTotals totals;

	aj_budget_measure(&eddy->budget);
	totals = (AjTotals){eddy->budget.peak, eddy->budget.disk_peak,
						eddy->budget.disk_written, aj_sink_explain(eddy->sink)};
	initStringInfo(&report);
	PUT(&report, totals);
	PUT(&report, eddy->history);
	put_trail(&report, eddy->history.routes);
	put_flows(&report, eddy->history.flows);
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		AjInput *input = &eddy->inputs[i];
		const double mismatches = input->matcher ? input->matcher->removed : 0;

		input->counts.ends = input->scan->exhausted && !input->is_recounted;
		PUT(&report, input->counts);
		PUT(&report, mismatches);
		put_trail(&report, input->filter_orders);
	}
	eddy->history.is_reported =
		aj_queue_report(&eddy->parallel->queue, report.data, report.len);
}

static void
add_history(AjHistory *history, const AjHistory *other)
{
	for (int i = 0;
		 i < other->nswitches && history->nswitches + i < AJ_MAX_SWITCHES; i++)
		history->switches[history->nswitches + i] = other->switches[i];
	history->nswitches += other->nswitches;
	for (int kind = 0; kind < AJ_SWITCH_KINDS; kind++)
		history->switches_by_kind[kind] += other->switches_by_kind[kind];
	history->time += other->time;
	history->dropped_batches += other->dropped_batches;
	history->tasks += other->tasks;
	history->scans += other->scans;
	history->removed += other->removed;
	history->intermediates += other->intermediates;
	history->intermediates_stored += other->intermediates_stored;
	history->promotions += other->promotions;
	history->demotions += other->demotions;
}

static void
add_counts(const char **cursor, double *counts, int n)
{
	for (int i = 0; i < n; i++)
	{
		double count;

		GET(cursor, count);
		counts[i] += count;
	}
}

static void
add_flows(const char **cursor, AjFlows *flows)
{
	int count;

	GET(cursor, count);
	if (flows)
		add_counts(cursor, flows->tuples, count);
	else
		*cursor += sizeof(double) * count;
}

static void
add_input(const char **cursor, AjInput *input)
{
	double mismatches;

	add_counts(cursor, (double *) &input->counts,
			   sizeof(AjInputCounts) / sizeof(double));
	GET(cursor, mismatches);
	if (input->matcher)
		input->matcher->removed += mismatches;
	add_trail(cursor, input->filter_orders);
}

static AjTotals
add_report(AjEddy *eddy, const char *cursor)
{
	AjTotals totals;
	AjHistory history;

	GET(&cursor, totals);
	GET(&cursor, history);
	add_history(&eddy->history, &history);
	add_trail(&cursor, eddy->history.routes);
	add_flows(&cursor, eddy->history.flows);
	eddy->budget.disk_written += totals.disk_written;
	for (int i = 0; i < eddy->plan->ninputs; i++)
		add_input(&cursor, &eddy->inputs[i]);
	aj_result_counts_add(&eddy->sink->workers, totals.results);
	return totals;
}

/*
 * Adds the workers' reports to the leader's counts, after each scan.  A worker that is
 * still running is left out.
 */
void
aj_report_collect(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;
	AjHistory *history = &eddy->history;
	double memory = 0;
	double disk = 0;
	int nworkers = 0;

	for (char *report;
		 (report = aj_queue_take_report(&parallel->queue)) != NULL; nworkers++)
	{
		const AjTotals totals = add_report(eddy, report);

		memory += totals.memory;
		disk += totals.disk;
		pfree(report);
	}
	history->most_workers = Max(history->most_workers, nworkers);
	history->workers_memory =
		Max(history->workers_memory,
			memory + (double) aj_queue_kept_bytes(&parallel->queue));
	history->workers_disk = Max(history->workers_disk, disk);
}
