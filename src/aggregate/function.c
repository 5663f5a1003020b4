/*-------------------------------------------------------------------------
 *
 * function.c
 *	  What all aggregate functions share.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "aggregate/function.h"

/* The end of a shorter run is mispredicted too often. */
#define AJ_LONG_RUN 16

int64
aj_finish_bigint(int128 value)
{
	if (value != (int64) value)
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("bigint out of range")));
	return (int64) value;
}

/* Are the tuples' groups in runs that are worth adding up in a register? */
bool
aj_has_long_runs(const uint32 *groups, int n)
{
	int changes = 0;

	for (int i = 1; i < n; i++)
		changes += groups[i] != groups[i - 1];
	return changes * AJ_LONG_RUN <= n;
}

void
aj_add_counts(Datum *counts, const uint32 *groups, const uint64 *weights, int n)
{
	const bool has_runs = aj_has_long_runs(groups, n);

	for (int i = 0; i < n && !has_runs; i++)
		counts[groups[i]] = aj_count_add(counts[groups[i]], weights[i]);
	for (int i = 0; i < n && has_runs;)
	{
		const uint32 group = groups[i];
		uint128 count = counts[group];

		do
			count += weights[i];
		while (++i < n && groups[i] == group);
		counts[group] = (uint64) Min(count, AJ_TOO_MANY);
	}
}

/* Replaces a state's value by a copy of another. */
void
aj_state_set_value(AjColumn *column, uint32 row, Datum value, AjColumnType type,
				   MemoryContext context)
{
	if (!type.by_value)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		value = datumCopy(value, false, type.length);
		MemoryContextSwitchTo(caller);
		if (!column->nulls[row])
			pfree(DatumGetPointer(column->values[row]));
	}
	column->values[row] = value;
	column->nulls[row] = false;
}

/* Adds the columns of a state to a layout, and returns the first. */
int
aj_function_add_state(const AjFunction *function, AjLayout *layout)
{
	const int first = layout->ncolumns;

	for (int i = 0; i < function->methods->nwords; i++)
		aj_layout_add(layout, AJ_WORD_TYPE);
	if (function->methods->has_value)
		aj_layout_add(layout, function->type);
	return first;
}

/* Starts the states at a column of a store, from a row to the last. */
void
aj_function_start(const AjFunction *function, AjStore *store, int column,
				  uint32 first)
{
	const uint32 n = store->nrows - first;
	AjColumn *state = &store->rows.columns[column];

	for (int i = 0; i < function->methods->nwords; i++, state++)
		memset(state->values + first, 0, sizeof(Datum) * n);
	if (!function->methods->has_value)
		return;
	if (state->nulls == NULL)
		state->nulls = MemoryContextAllocHuge(store->context, store->capacity);
	memset(state->values + first, 0, sizeof(Datum) * n);
	memset(state->nulls + first, true, n);
}

/*
 * aj_function_start_node
 *		Return one of core's nodes that has just this aggregate, over a Result for its arguments.
 *
 * That checks the user's rights, and resolves all types.  It holds nothing but memory after a
 * rescan, and so is never ended.
 */
AggState *
aj_function_start_node(const AjFunction *function)
{
	EState *estate = function->node->state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	const int jit_flags = estate->es_jit_flags;
	Aggref *call = (Aggref *) copyObject(function->call);
	Result *rows = makeNode(Result);
	Agg *plan = makeNode(Agg);
	PlanState *state;
	ListCell *cell;

	foreach(cell, call->args)
	{
		TargetEntry *arg = lfirst(cell);
		const Node *expr = (Node *) arg->expr;

		rows->plan.targetlist =
			lappend(rows->plan.targetlist,
					makeTargetEntry((Expr *) makeNullConst(exprType(expr),
														   exprTypmod(expr),
														   exprCollation(expr)),
									arg->resno, NULL, false));
		arg->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, arg);
	}
	call->aggfilter = NULL;
	call->aggno = call->aggtransno = 0;
	aj_note_unsorted(call);
	plan->plan.targetlist =
		list_make1(makeTargetEntry((Expr *) call, 1, NULL, false));
	plan->plan.lefttree = &rows->plan;
	plan->aggstrategy = AGG_PLAIN;
	plan->aggsplit = AGGSPLIT_SIMPLE;
	estate->es_jit_flags = PGJIT_NONE;
	state = ExecInitNode(&plan->plan, estate, 0);
	estate->es_jit_flags = jit_flags;
	MemoryContextSwitchTo(caller);
	return (AggState *) state;
}
