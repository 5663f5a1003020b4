/*-------------------------------------------------------------------------
 *
 * groups.c
 *	  The sinks that aggregate finished tuples.
 *
 * They differ in what becomes of the groups.  One finishes them as rows.  Another packs
 * them, unfinished, for a node that combines groups.  The third leaves them where they are,
 * for that node to add the other processes' groups to.  The fourth gets its tuples in the
 * order of the keys, and finishes each group as soon as the next has begun.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/sink/sinks.h"
#include "policy/clock.h"

static AjIntake
consume(AjSink *sink, AjBatch *batch, const List *factors, bool may_hold)
{
	aj_aggregator_add(sink->aggregator, NULL, NULL, batch, factors);
	return AJ_INTAKE_ABSORBED;
}

static void
add_some(AjSink *sink, const AjBatch *batch, int first, int end)
{
	uint32 *ids[1];
	const AjBatch slice = aj_batch_slice(batch, first, end - first, ids);

	if (first < end)
		aj_aggregator_add(sink->aggregator, NULL, NULL, &slice, NIL);
}

/* Only the batch's last group may go on, so at most a batch of groups ends here. */
static AjIntake
consume_in_order(AjSink *sink, AjBatch *batch, const List *factors,
				 bool may_hold)
{
	AjAggregator *aggregator = sink->aggregator;
	const int last = aj_aggregator_last_group(aggregator, batch);

	Assert(aggregator->plan->ninputs == 1 && factors == NIL);
	if (last != AJ_NONE)
	{
		add_some(sink, batch, 0, last);
		aj_aggregator_finish(aggregator);
		(void) aj_aggregator_next(aggregator, &sink->output);
		aj_aggregator_reset(aggregator);
	}
	add_some(sink, batch, Max(last, 0), batch->size);
	return sink->output.nrows > 0 ? AJ_INTAKE_READY : AJ_INTAKE_ABSORBED;
}

static void
finish(AjSink *sink)
{
	aj_aggregator_finish(sink->aggregator);
}

static bool
next_groups(AjSink *sink)
{
	return aj_aggregator_next(sink->aggregator, &sink->output);
}

/* Makes one row, whose only column is a parcel of unfinished groups. */
static bool
next_parcel(AjSink *sink)
{
	Datum parcel = PointerGetDatum(aj_aggregator_pack(sink->aggregator));
	const uint32 row = 0;

	if (DatumGetPointer(parcel) == NULL)
		return false;
	aj_store_grow(&sink->output, 1);
	aj_store_fill(&sink->output, 0, 0, &(AjColumn){&parcel}, &row, 1, false);
	return true;
}

static bool
rewind_groups(AjSink *sink)
{
	return aj_aggregator_rewind(sink->aggregator);
}

static void
reset(AjSink *sink)
{
	aj_aggregator_reset(sink->aggregator);
}

static AjResultCounts
explain(const AjSink *sink)
{
	AjResultCounts counts = aj_aggregator_counts(sink->aggregator);

	aj_result_counts_add(&counts, sink->workers);
	return counts;
}

/* Leaves out the workers' count of groups, since those were added to the kept ones. */
static AjResultCounts
explain_kept(const AjSink *sink)
{
	AjResultCounts counts = explain(sink);

	counts.groups -= sink->workers.groups;
	return counts;
}

static const AjSinkMethods group_methods = {
	.consume = consume,
	.finish = finish,
	.next = next_groups,
	.rewind = rewind_groups,
	.reset = reset,
	.explain = explain,
};

static const AjSinkMethods ordered_methods = {
	.consume = consume_in_order,
	.finish = finish,
	.next = next_groups,
	.reset = reset,
	.explain = explain,
};

static const AjSinkMethods partial_methods = {
	.consume = consume,
	.next = next_parcel,
	.reset = reset,
	.explain = explain,
};

static const AjSinkMethods kept_methods = {
	.consume = consume,
	.reset = reset,
	.explain = explain_kept,
};

/* Creates a sink that finishes its groups, or packs them if the plan is partial. */
AjSink *
aj_group_sink_create(const AjPlan *plan, AjEvaluator *evaluator,
					 const Bitmapset *places, AjBudget *budget, int batch_size)
{
	AjSink *sink = palloc0(sizeof(AjSink));

	Assert(plan->has_aggregation && (places == NULL || !plan->is_partial));
	sink->methods = plan->is_partial	 ? &partial_methods :
					plan->streams_groups ? &ordered_methods :
										   &group_methods;
	sink->places = aj_evaluator_layout(evaluator, places, &sink->layout);
	sink->aggregator =
		aj_aggregator_create(plan, evaluator, budget, batch_size, sink->places,
							 sink->layout.ncolumns);
	sink->inputs = plan->group_inputs;
	for (int i = 0; i < sink->layout.ncolumns; i++)
	{
		if (sink->places[i] < aj_plan_column_count(plan))
			aj_set_add(&sink->inputs, evaluator->refs[sink->places[i]].input);
	}
	for (int a = 0; a < plan->naggregates; a++)
		sink->inputs = aj_set_union(sink->inputs, plan->aggregates[a].inputs);
	sink->tuple_cost = AJ_COST_MATCH * (plan->naggregates + plan->ngroup_keys);
	if (plan->is_partial)
		aj_layout_add(&sink->layout, (AjColumnType){-1, false});
	aj_store_init(&sink->output, &sink->layout, CurrentMemoryContext);
	return sink;
}

/*
 * aj_group_sink_keep
 *		Make a partial sink keep its groups, for the caller to add others to and finish.
 *
 * "outputs" replaces that field of the aggregator, which is returned.
 */
AjAggregator *
aj_group_sink_keep(AjSink *sink, int *outputs)
{
	Assert(sink->methods == &partial_methods);
	sink->methods = &kept_methods;
	sink->aggregator->outputs = outputs;
	return sink->aggregator;
}
