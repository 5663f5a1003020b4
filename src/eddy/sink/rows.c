/*-------------------------------------------------------------------------
 *
 * rows.c
 *	  The sinks that copy finished tuples to the rows that the node returns: all, or the best.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/sink/sinks.h"

/*
 * Held rows are released at either limit, since a batch that yields so much is worth
 * ending.
 */
#define AJ_MAX_HELD_ROWS 2048
#define AJ_MAX_HELD_BYTES ((Size) 256 * 1024)

/* A sink whose output has a row for each finished tuple. */
typedef struct AjRowSink
{
	AjSink sink;

	/* By place in the scan list, this says which input and column supply it. */
	const AjColumnRef *refs;

	/* So many rows have been consumed and not discarded, in all scans. */
	double rows;

	/* Under a threshold, these are the positions of the tuples admitted. */
	uint32 *positions;
} AjRowSink;

/* Rows that are held back outlast their batch's pages, so their values are copied. */
static AjIntake
consume(AjSink *sink, AjBatch *batch, const List *factors, bool may_hold)
{
	AjRowSink *self = (AjRowSink *) sink;
	AjStore *output = &sink->output;
	const uint32 first = aj_store_grow(output, batch->size);

	Assert(factors == NIL);
	for (int i = 0; i < sink->layout.ncolumns; i++)
	{
		const AjColumnRef ref = self->refs[sink->places[i]];

		aj_store_fill(output, i, first, aj_batch_column(batch, ref),
					  batch->ids[ref.input], batch->size, may_hold);
	}
	self->rows += batch->size;
	return may_hold && output->nrows < AJ_MAX_HELD_ROWS &&
				   output->block_bytes < AJ_MAX_HELD_BYTES ?
			   AJ_INTAKE_HELD :
			   AJ_INTAKE_READY;
}

/*
 * The threshold must not count rows that may yet be discarded, so those are all taken.  A chunk
 * decodes only the rows that are left in its batch.
 */
static AjIntake
consume_best(AjSink *sink, AjBatch *batch, const List *factors, bool may_hold)
{
	AjRowSink *self = (AjRowSink *) sink;
	const int offered = batch->size;

	if (may_hold)
		return consume(sink, batch, factors, true);
	aj_batch_keep(batch, self->positions,
				  aj_threshold_admit(sink->threshold, batch, self->positions));
	self->rows += offered - batch->size;
	if (batch->size > 0)
		consume(sink, batch, factors, false);
	return sink->output.nrows > 0 ? AJ_INTAKE_READY : AJ_INTAKE_ABSORBED;
}

static void
reset_threshold(AjSink *sink)
{
	aj_threshold_reset(sink->threshold);
}

static void
discard(AjSink *sink)
{
	((AjRowSink *) sink)->rows -= sink->output.nrows;
	aj_store_clear(&sink->output);
}

static bool
peek(AjSink *sink)
{
	return sink->output.nrows > 0;
}

static AjResultCounts
explain(const AjSink *sink)
{
	return (AjResultCounts){.tuples = ((const AjRowSink *) sink)->rows +
									  sink->workers.tuples};
}

static const AjSinkMethods row_methods = {
	.consume = consume,
	.discard = discard,
	.peek = peek,
	.explain = explain,
};

static const AjSinkMethods best_methods = {
	.consume = consume_best,
	.discard = discard,
	.peek = peek,
	.reset = reset_threshold,
	.explain = explain,
};

AjSink *
aj_row_sink_create(const AjPlan *plan, AjEvaluator *evaluator,
				   const Bitmapset *places, const AjBudget *budget,
				   int batch_size)
{
	AjRowSink *self = palloc0(sizeof(AjRowSink));
	AjSink *sink = &self->sink;

	self->refs = evaluator->refs;
	sink->methods = &row_methods;
	sink->places = aj_evaluator_layout(evaluator, places, &sink->layout);
	for (int i = 0; i < sink->layout.ncolumns; i++)
		aj_set_add(&sink->inputs, self->refs[sink->places[i]].input);
	sink->tuple_cost = sink->layout.ncolumns;
	aj_store_init(&sink->output, &sink->layout, CurrentMemoryContext);
	if (plan->nrank_keys == 0)
		return sink;
	sink->methods = &best_methods;
	sink->threshold = aj_threshold_create(evaluator, plan, budget, batch_size);
	self->positions = palloc(sizeof(uint32) * batch_size);
	for (int k = 0; k < plan->nrank_keys; k++)
		sink->inputs = aj_set_union(
			sink->inputs, aj_expr_inputs(evaluator, plan->rank_keys[k].expr));
	return sink;
}
