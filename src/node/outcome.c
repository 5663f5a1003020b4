/*-------------------------------------------------------------------------
 *
 * outcome.c
 *	  Sum up an eddy's counts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "node/outcome.h"

AjActualRows
aj_actual_rows(const AjEddy *eddy, const AjInput *input)
{
	const AjInputCounts *counts = &input->counts;
	const bool has_ended = input->scan->exhausted || counts->ends > 0;
	const double passed = has_ended ?
							  counts->scan_passed :
							  Max(counts->scan_passed, counts->lookup_passed);
	const double scans =
		eddy->parallel ? Max(eddy->history.scans, 1) : counts->restarts + 1;

	return (AjActualRows){passed / scans, has_ended && counts->unfiltered == 0};
}

/* Returns the rows of the join, before any aggregate, in all scans together. */
double
aj_result_rows(const AjEddy *eddy)
{
	return aj_sink_explain(eddy->sink).tuples;
}

/* Returns the largest ratio of actual to estimated rows, of the join or of any input. */
static double
worst_row_ratio(const AjEddy *eddy)
{
	double worst = aj_result_rows(eddy) / Max(eddy->history.scans, 1) /
				   Max(eddy->plan->rows, 1);

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		const AjInput *input = &eddy->inputs[i];
		const double ratio =
			aj_actual_rows(eddy, input).count / Max(input->plan->rows, 1);

		worst = Max(worst, ratio);
	}
	return worst;
}

AjStatsCounts
aj_outcome_counts(const AjEddy *eddy)
{
	const AjHistory *history = &eddy->history;

	return (AjStatsCounts){
		.time = history->time / 1e6,
		.route_changes = history->switches_by_kind[AJ_SWITCH_ROUTE],
		.driver_changes = history->switches_by_kind[AJ_SWITCH_DRIVER],
		.access_changes = history->switches_by_kind[AJ_SWITCH_TO_HASH],
		.migrations = (int64) (history->promotions + history->demotions),
		.bytes_spilled = (int64) eddy->budget.disk_written,
		.worst_row_ratio = worst_row_ratio(eddy),
	};
}
