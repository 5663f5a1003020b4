/*-------------------------------------------------------------------------
 *
 * sinks.h
 *	  The kinds of sink.  core/sink.h has their interface.
 *
 * "places" are those of the scan list that the node reads from the output.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_SINK_SINKS_H
#define AJ_EDDY_SINK_SINKS_H

#include "eddy/core/sink.h"

/* rows.c */
extern AjSink *aj_row_sink_create(const AjPlan *plan, AjEvaluator *evaluator,
								  const Bitmapset *places,
								  const AjBudget *budget, int batch_size);

/* groups.c */
extern AjSink *aj_group_sink_create(const AjPlan *plan, AjEvaluator *evaluator,
									const Bitmapset *places, AjBudget *budget,
									int batch_size);
extern AjAggregator *aj_group_sink_keep(AjSink *sink, int *outputs);

#endif
