/*-------------------------------------------------------------------------
 *
 * sink.h
 *	  What becomes of the tuples that have joined all inputs.
 *
 * The routing loop gives each finished batch to the eddy's sink, and the node takes its
 * rows from the sink's output.  The kinds of sink are in eddy/sink/.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_SINK_H
#define AJ_EDDY_CORE_SINK_H

#include "aggregate/aggregator.h"
#include "operator/threshold.h"

typedef struct AjSink AjSink;

/* What a sink did with a batch. */
typedef enum AjIntake
{
	/* It holds the rows back, and can still discard them. */
	AJ_INTAKE_HELD,

	/* Its output has rows that are to leave now. */
	AJ_INTAKE_READY,

	/* It has no rows to show for the batch yet, but cannot take the batch back. */
	AJ_INTAKE_ABSORBED
} AjIntake;

/* A sink may leave out those of the methods that it has no use for, except where noted. */
typedef struct AjSinkMethods
{
	/*
	 * Takes a batch, whose tuples may stand for folded branches, the "factors".  The
	 * batch's rows last until the eddy goes on.  With "may_hold" the caller would like
	 * to be able to discard them.  It may narrow the batch.  Every sink has this method.
	 */
	AjIntake (*consume)(AjSink *sink, AjBatch *batch, const List *factors,
						bool may_hold);

	/* Forgets the rows that are held back, since their driving batch was dropped. */
	void (*discard)(AjSink *sink);

	/*
	 * Does the output have rows that the node is to see now?  The routing loop asks this
	 * after each driving batch, before the join has ended.
	 */
	bool (*peek)(AjSink *sink);

	/* The eddy calls this once in each scan, when no more tuples will come. */
	void (*finish)(AjSink *sink);

	/* After "finish", fills the empty output with the next rows; false at the end. */
	bool (*next)(AjSink *sink);

	/* Makes "next" return the same rows again; false if it no longer has them. */
	bool (*rewind)(AjSink *sink);

	/* Forgets all tuples and closes any files, for a rescan or at the end. */
	void (*reset)(AjSink *sink);

	/* Returns what EXPLAIN shows of it, with the workers' counts.  Every sink has this. */
	AjResultCounts (*explain)(const AjSink *sink);
} AjSinkMethods;

/*
 * What all sinks have; each kind embeds this as its first field.  It lives as long as the
 * eddy, and its methods write it, except where noted.
 */
struct AjSink
{
	const AjSinkMethods *methods;

	/* The node returns these rows.  Column i is for places[i] of the scan list. */
	AjStore output;
	AjLayout layout;
	int *places;

	/* A finished tuple must still have the rows of these inputs. */
	AjSet inputs;

	/* This is the nominal cost of consuming one tuple. */
	double tuple_cost;

	/* Branches can be folded only for a sink that has an aggregator. */
	AjAggregator *aggregator;

	/* A sink for a top-N has this.  It may filter the rows that drive, too. */
	AjThreshold *threshold;

	/* The routing loop notes here that the output follows the first input's scan. */
	bool is_in_order;

	/* In the leader, parallel/report.c adds up here what the workers' sinks counted. */
	AjResultCounts workers;
};

static inline void
aj_sink_discard(AjSink *sink)
{
	if (sink->methods->discard)
		sink->methods->discard(sink);
}

static inline bool
aj_sink_peek(AjSink *sink)
{
	return sink->methods->peek && sink->methods->peek(sink);
}

static inline void
aj_sink_finish(AjSink *sink)
{
	if (sink->methods->finish)
		sink->methods->finish(sink);
}

static inline bool
aj_sink_next(AjSink *sink)
{
	Assert(sink->output.nrows == 0);
	return sink->methods->next && sink->methods->next(sink);
}

static inline bool
aj_sink_rewind(AjSink *sink)
{
	return sink->methods->rewind && sink->methods->rewind(sink);
}

static inline void
aj_sink_reset(AjSink *sink)
{
	if (sink->methods->reset)
		sink->methods->reset(sink);
}

static inline AjResultCounts
aj_sink_explain(const AjSink *sink)
{
	return sink->methods->explain(sink);
}

#endif
