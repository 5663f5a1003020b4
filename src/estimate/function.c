/*-------------------------------------------------------------------------
 *
 * function.c
 *	  Return the rounds of an estimate one row at a time, so that a cursor sees each when it is reached.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "estimate/rounds.h"

/* In microseconds.  A limit beyond this century is none. */
#define AJ_LONGEST_LIMIT 3e15

AJ_SQL_FUNCTION(aj_estimate_rows);

typedef enum AjArgument
{
	AJ_ARGUMENT_QUERY,
	AJ_ARGUMENT_MAX_ERROR,
	AJ_ARGUMENT_CONFIDENCE,
	AJ_ARGUMENT_TIME_LIMIT,
	AJ_ARGUMENT_PROGRESSIVE
} AjArgument;

typedef enum AjOutput
{
	AJ_OUTPUT_ROUND,
	AJ_OUTPUT_KEY,
	AJ_OUTPUT_NAME,
	AJ_OUTPUT_ESTIMATE,
	AJ_OUTPUT_LOW,
	AJ_OUTPUT_HIGH,
	AJ_OUTPUT_FRACTION,
	AJ_OUTPUTS
} AjOutput;

typedef struct AjAnswer
{
	AjEstimation estimation;

	/* The rows of the present round are being returned, and this measure of the present group is next. */
	bool is_returning;
	int measure;
} AjAnswer;

static void
require(bool holds, const char *complaint)
{
	if (!holds)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg_internal("%s", complaint)));
}

static double
number(FunctionCallInfo fcinfo, AjArgument argument)
{
	return PG_ARGISNULL(argument) ? NAN : PG_GETARG_FLOAT8(argument);
}

static void
end_answer(Datum answer)
{
	aj_estimation_end(&((AjAnswer *) DatumGetPointer(answer))->estimation);
}

static AjAnswer *
begin_answer(FunctionCallInfo fcinfo)
{
	const double max_error = number(fcinfo, AJ_ARGUMENT_MAX_ERROR);
	const double confidence = number(fcinfo, AJ_ARGUMENT_CONFIDENCE);
	const double limit =
		PG_ARGISNULL(AJ_ARGUMENT_TIME_LIMIT) ?
			INFINITY :
			aj_microseconds(PG_GETARG_INTERVAL_P(AJ_ARGUMENT_TIME_LIMIT));
	AjAnswer *answer = palloc0(sizeof(AjAnswer));

	require(!PG_ARGISNULL(AJ_ARGUMENT_QUERY), "query cannot be null");
	require(max_error >= 0 && max_error < 1,
			"max_error must be at least 0 and below 1");
	require(confidence > 0 && confidence < 1,
			"confidence must be above 0 and below 1");
	require(limit > 0, "time_limit must be positive");
	require(!PG_ARGISNULL(AJ_ARGUMENT_PROGRESSIVE),
			"progressive cannot be null");
	answer->estimation.deadline =
		limit < AJ_LONGEST_LIMIT ? GetCurrentTimestamp() + (int64) limit : 0;
	answer->estimation.max_error = max_error;
	answer->estimation.is_progressive = PG_GETARG_BOOL(AJ_ARGUMENT_PROGRESSIVE);
	answer->estimation.question =
		aj_pose(text_to_cstring(PG_GETARG_TEXT_PP(AJ_ARGUMENT_QUERY)),
				get_func_namespace(fcinfo->flinfo->fn_oid));
	aj_estimation_begin(&answer->estimation, confidence);

	/* This runs also if the caller wants no more rows. */
	RegisterExprContextCallback(
		((ReturnSetInfo *) fcinfo->resultinfo)->econtext, end_answer,
		PointerGetDatum(answer));
	return answer;
}

/* Moves to the next measure of some group, and returns false if there is none. */
static bool
find_row(AjAnswer *answer)
{
	AjEstimation *estimation = &answer->estimation;

	if (answer->is_returning &&
		++answer->measure < list_length(estimation->question->measures))
		return true;
	answer->measure = 0;
	while (!answer->is_returning || !aj_spool_next(estimation->rows))
	{
		bool is_new;

		if (estimation->is_done)
			return false;
		is_new = aj_estimation_advance(estimation);
		if (estimation->rows == NULL)
			ereport(
				ERROR,
				(errcode(ERRCODE_QUERY_CANCELED),
				 errmsg(
					 "time_limit was reached before the first pages had been read"),
				 errhint(
					 "Allow more time, or index the columns by which the largest table is joined to the others.")));
		answer->is_returning =
			estimation->is_progressive ? is_new : estimation->is_done;
	}
	return true;
}

static void
set_number(Datum *values, bool *nulls, AjOutput output, double value)
{
	nulls[output] = isnan(value);
	if (!nulls[output])
		values[output] =
			DirectFunctionCall1(float8_numeric, Float8GetDatum(value));
}

static HeapTuple
form_row(const AjAnswer *answer, TupleDesc columns)
{
	const AjEstimation *estimation = &answer->estimation;
	const AjMeasure *measure =
		list_nth(estimation->question->measures, answer->measure);
	const AjSample *sample = &estimation->sample;
	Datum values[AJ_OUTPUTS] = {Int32GetDatum(estimation->round),
								aj_spool_value(estimation->rows, 0),
								CStringGetTextDatum(measure->name)};
	bool nulls[AJ_OUTPUTS] = {false};

	values[AJ_OUTPUT_FRACTION] = Float8GetDatum(
		estimation->is_exact ? 1 : (double) sample->ndrawn / sample->npages);
	for (int output = AJ_OUTPUT_ESTIMATE;
		 output <= AJ_OUTPUT_HIGH && estimation->is_exact; output++)
	{
		values[output] = aj_spool_value(estimation->rows, 1 + answer->measure);
		nulls[output] = estimation->rows->slot->tts_isnull[1 + answer->measure];
	}
	if (!estimation->is_exact)
	{
		double moments[AJ_MOMENTS];
		AjBounds bounds;

		aj_read_moments(estimation->rows, answer->measure, moments);
		bounds = aj_bounds(measure, moments, sample, estimation->risk);
		set_number(values, nulls, AJ_OUTPUT_ESTIMATE, bounds.estimate);
		set_number(values, nulls, AJ_OUTPUT_LOW, bounds.low);
		set_number(values, nulls, AJ_OUTPUT_HIGH, bounds.high);
	}
	return heap_form_tuple(columns, values, nulls);
}

Datum
aj_estimate_rows(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext caller;

		call = SRF_FIRSTCALL_INIT();
		caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
		get_call_result_type(fcinfo, NULL, &call->tuple_desc);
		BlessTupleDesc(call->tuple_desc);
		call->user_fctx = begin_answer(fcinfo);
		MemoryContextSwitchTo(caller);
	}
	call = SRF_PERCALL_SETUP();
	if (find_row(call->user_fctx))
		SRF_RETURN_NEXT(call, HeapTupleGetDatum(
								  form_row(call->user_fctx, call->tuple_desc)));
	UnregisterExprContextCallback(
		((ReturnSetInfo *) fcinfo->resultinfo)->econtext, end_answer,
		PointerGetDatum(call->user_fctx));
	end_answer(PointerGetDatum(call->user_fctx));
	SRF_RETURN_DONE(call);
}
