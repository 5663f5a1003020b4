/*-------------------------------------------------------------------------
 *
 * sizes.c
 *	  Estimate how many rows an input has left, and the cost of reading them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "policy/model.h"

/*
 * The planner's selectivity weighs as much as this share of a table's rows, or
 * as this many.  A scan's first rows are no random sample.
 */
#define AJ_PRIOR_SHARE 0.02
#define AJ_PRIOR_ROWS 256.0

/* The planner's cost of a scan weighs as much as this many pages, or rows of a child. */
#define AJ_PRIOR_PAGES 8.0
#define AJ_PRIOR_CHILD_ROWS 64.0

/*
 * A child that is slower than planned is taken to stay so for this multiple of the rows seen.  One
 * slow stretch would otherwise keep it from ever being read, and so from showing its real pace.
 */
#define AJ_PACE_FORESIGHT 256

/* A stored row takes this many bytes beyond its values, for codes, slots and lists. */
#define AJ_ROW_OVERHEAD 40.0

/* Until a child ends, at least this share of what it has returned is to come. */
#define AJ_LEAST_UNREAD_SHARE 0.25

/* Returns the rows that a scan of heap pages has yet to keep, and sets "scan_cost". */
static double
estimate_pages(AjInputModel *input, double pace, bool is_stream)
{
	const AjPlanInput *plan = input->plan;
	double tuples = Max(plan->tuples, 1);
	double pages = Max(input->pages - input->pages_read, 0);
	double density =
		(input->read + tuples / Max(plan->pages, 1)) / (input->pages_read + 1);
	double planned = Min(plan->rows / tuples, 1);
	double weight = Max(AJ_PRIOR_ROWS, AJ_PRIOR_SHARE * tuples);
	double page_cost =
		pace * (input->page_cost +
				density * (AJ_COST_HEAP_ROW + aj_filtering_cost(plan)));

	input->scan_cost = pages * (input->scan.cost + AJ_PRIOR_PAGES * page_cost) /
					   (input->scan.in + AJ_PRIOR_PAGES);
	if (input->read == 0)
		input->scan_cost += input->startup_cost;
	/* A stream's near future matters most, and is more like its recent past. */
	if (is_stream)
		return pages * density * (input->recent.out + AJ_PRIOR_ROWS * planned) /
			   (input->recent.in + AJ_PRIOR_ROWS);
	return pages * density * (input->kept + weight * planned) /
		   (input->read + weight);
}

/*
 * Returns the rows that a scan of a child has yet to keep, and sets "scan_cost".  A child
 * that has overrun its estimate is taken to be half way through.
 */
static double
estimate_child(AjInputModel *input)
{
	const AjPlanInput *plan = input->plan;
	double unread = input->read >= input->expected ?
						input->read :
						Max(input->expected - input->read,
							AJ_LEAST_UNREAD_SHARE * input->read);
	double planned =
		Max(plan->child_cost - input->startup_cost, 0) / plan->rows;

	/* The planner's cost is a poor guide to rows that it did not expect. */
	double weight = Min(plan->rows, AJ_PRIOR_CHILD_ROWS);
	double observed =
		(input->scan.cost + weight * planned) / (input->scan.in + weight);
	double near =
		plan->is_remote ?
			unread :
			Min(unread, AJ_PACE_FORESIGHT * (input->scan.in + weight));

	input->scan_cost =
		near * observed + (unread - near) * Min(observed, planned);
	if (input->read == 0)
		input->scan_cost += input->startup_cost;
	return unread * (input->kept + AJ_PRIOR_ROWS) /
		   (input->read + AJ_PRIOR_ROWS);
}

void
aj_model_refresh_input(AjModel *model, int number)
{
	AjInputModel *input = &model->inputs[number];
	double unstored;

	input->scan_cost = input->unread = 0;
	if (!input->exhausted)
		input->unread =
			input->plan->child == AJ_NONE ?
				estimate_pages(input,
							   aj_pace(&model->clock, model->scanning, 1),
							   aj_set_has(model->facts->streams, number)) :
				estimate_child(input);

	input->unread = Max(input->unread, !input->exhausted);
	unstored = input->unstored + input->unread;
	input->rows = input->to_drive = input->stored + unstored;

	/* A threshold lets about as many rows pass each time that the rows read are multiplied by e. */
	if (model->plan->ranked_input == number)
		input->to_drive +=
			(input->kept + AJ_PRIOR_ROWS) *
				log1p(input->unread / (input->kept + AJ_PRIOR_ROWS)) -
			input->unread;
	input->build_cost =
		input->scan_cost + unstored * aj_store_row_cost(input->plan) *
							   aj_pace(&model->clock, model->storing, 1);
	input->build_bytes = unstored * (input->plan->width + AJ_ROW_OVERHEAD);
}

void
aj_model_refresh(AjModel *model)
{
	for (int i = 0; i < model->plan->ninputs; i++)
		aj_model_refresh_input(model, i);
	model->refreshes++;
}
