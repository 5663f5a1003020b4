/*-------------------------------------------------------------------------
 *
 * output.c
 *	  Copy finished tuples to the rows that the node returns.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/drive/drive.h"
#include "eddy/loop.h"
#include "eddy/route/frame.h"
#include "eddy/spill/spill.h"

/* Held-back output is released at either: a batch that yields so much is worth ending. */
#define AJ_MAX_HELD_ROWS 2048
#define AJ_MAX_HELD_BYTES ((Size) 256 * 1024)

void
aj_output_init(AjEddy *eddy, CustomScanState *node)
{
	const Plan *scan = node->ss.ps.plan;
	Bitmapset *places =
		eddy->plan->is_partial ?
			NULL :
			aj_expr_places((Node *) list_make2(scan->targetlist, scan->qual));
	AjLayout *layout = &eddy->output_layout;

	for (int i = 0; i < eddy->plan->nsort_keys; i++)
		places = bms_join(
			places, aj_expr_places((Node *) eddy->plan->sort_keys[i].expr));
	eddy->output_places = aj_evaluator_layout(eddy->evaluator, places, layout);
	for (int i = 0; i < layout->ncolumns; i++)
	{
		if (eddy->output_places[i] < aj_plan_column_count(eddy->plan))
			aj_set_add(&eddy->output_inputs,
					   eddy->evaluator->refs[eddy->output_places[i]].input);
	}
	eddy->output_inputs =
		aj_set_union(eddy->output_inputs, eddy->plan->group_inputs);
	for (int a = 0; a < eddy->plan->naggregates; a++)
		eddy->output_inputs =
			aj_set_union(eddy->output_inputs, eddy->plan->aggregates[a].inputs);
	aj_store_init(&eddy->output, layout, CurrentMemoryContext);
}

/* Adds a finished batch to the output; true if the output is to leave now. */
bool
aj_output_add(AjEddy *eddy, AjFrame *frame)
{
	AjStore *output = &eddy->output;
	const AjBatch *batch = &frame->batch;
	bool hold = eddy->depth > 1 && aj_drive_holds_output(eddy);
	uint32 first = aj_store_grow(output, batch->size);

	for (int i = 0; i < eddy->output_layout.ncolumns; i++)
	{
		AjColumnRef ref = eddy->evaluator->refs[eddy->output_places[i]];

		aj_store_fill(output, i, first, aj_batch_column(batch, ref),
					  batch->ids[ref.input], batch->size, hold);
	}
	aj_eddy_lap(eddy, batch->size * eddy->output_layout.ncolumns);
	eddy->policy.model.emitted += batch->size;
	eddy->history.results += batch->size;
	aj_frame_visit(eddy, frame, AJ_TO_RESULT(eddy->plan->ninputs), batch->size);
	eddy->output_in_order =
		aj_eddy_driver(eddy)->number == 0 && !aj_has_streams(eddy) &&
		aj_set_is_empty(eddy->former_streams) &&
		(eddy->spiller == NULL || eddy->spiller->waiting == 0 ||
		 eddy->plan->is_paced);
	aj_frame_pop(eddy);
	eddy->drive.released = !hold || output->nrows >= AJ_MAX_HELD_ROWS ||
						   output->block_bytes >= AJ_MAX_HELD_BYTES;
	return eddy->drive.released;
}
