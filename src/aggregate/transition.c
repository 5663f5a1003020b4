/*-------------------------------------------------------------------------
 *
 * transition.c
 *	  Any aggregate, through its own transition and final functions.
 *
 * A state is live while it is in its table.  To leave that it is frozen into the state's value,
 * and the aggregate's combine function takes it in again.  The planner sees to it that one without
 * such a function has only one group, which never leaves.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "executor/execExpr.h"
#include "executor/nodeAgg.h"
#include "parser/parse_agg.h"
#include "utils/expandeddatum.h"
#include "utils/syscache.h"

#include "aggregate/function.h"

typedef enum AjLiveColumn
{
	AJ_LIVE_DATUM,
	AJ_LIVE_STAGE,
	AJ_LIVE_FROZEN
} AjLiveColumn;

typedef enum AjLiveStage
{
	AJ_LIVE_NEW,

	/* It has no initial value, so a strict function's first argument is to become its value. */
	AJ_LIVE_EMPTY,
	AJ_LIVE_NULL,
	AJ_LIVE_VALUE
} AjLiveStage;

typedef struct AjTransition
{
	/* This node never runs.  The functions take it for their caller. */
	AggState *node;
	AggStatePerTrans trans;

	/* Each is NULL if the aggregate lacks it. */
	FunctionCallInfo combine;
	FunctionCallInfo serialise;
	FunctionCallInfo deserialise;
} AjTransition;

static FunctionCallInfo
prepare_call(const AjTransition *self, Oid function, int nargs)
{
	FunctionCallInfo call;
	FmgrInfo *info;

	if (!OidIsValid(function))
		return NULL;
	info = palloc(sizeof(FmgrInfo));
	call = palloc0(SizeForFunctionCallInfo(nargs));
	fmgr_info(function, info);
	InitFunctionCallInfoData(*call, info, nargs, self->trans->aggCollation,
							 (Node *) self->node, NULL);
	return call;
}

static void
transition_init(AjFunction *function)
{
	AjTransition *self = function->data = palloc(sizeof(AjTransition));
	const Aggref *call = function->call;
	Oid type = call->aggtranstype;
	HeapTuple tuple;
	Form_pg_aggregate form;

	self->node = aj_function_start_node(function);
	self->trans = self->node->pertrans;
	tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	self->combine = prepare_call(self, form->aggcombinefn, 2);
	self->serialise = prepare_call(self, form->aggserialfn, 1);
	self->deserialise = prepare_call(self, form->aggdeserialfn, 2);
	if (self->combine != NULL)
		build_aggregate_transfn_expr(
			&type, 1, 0, false, type, call->inputcollid, form->aggcombinefn,
			InvalidOid, (Expr **) &self->combine->flinfo->fn_expr, NULL);
	ReleaseSysCache(tuple);
	function->type = type == INTERNALOID ?
						 (AjColumnType){-1, false} :
						 (AjColumnType){self->trans->transtypeLen,
										self->trans->transtypeByVal};
}

/* Makes the node seem to be at work on the function's present table. */
static AjTransition *
enter(const AjFunction *function)
{
	AjTransition *self = function->data;

	self->node->curaggcontext = function->owner;
	self->node->curpertrans = self->trans;
	ResetExprContext(self->node->tmpcontext);
	return self;
}

static void
set_value(const AjTransition *self, const AjColumn *state, uint32 group,
		  Datum value)
{
	MemoryContext caller =
		MemoryContextSwitchTo(self->node->curaggcontext->ecxt_per_tuple_memory);

	state[AJ_LIVE_DATUM].values[group] = datumCopy(
		value, self->trans->transtypeByVal, self->trans->transtypeLen);
	state[AJ_LIVE_STAGE].values[group] = AJ_LIVE_VALUE;
	MemoryContextSwitchTo(caller);
}

static inline NullableDatum
get_value(const AjTransition *self, const AjColumn *state, uint32 group)
{
	Datum *stage = &state[AJ_LIVE_STAGE].values[group];

	if (*stage == AJ_LIVE_NEW && self->trans->initValueIsNull)
		*stage = AJ_LIVE_EMPTY;
	else if (*stage == AJ_LIVE_NEW)
		set_value(self, state, group, self->trans->initValue);
	return (NullableDatum){state[AJ_LIVE_DATUM].values[group],
						   *stage != AJ_LIVE_VALUE};
}

/* Calls the transition or combine function, which has its other arguments, by core's rules. */
static void
advance(const AjTransition *self, FunctionCallInfo call, const AjColumn *state,
		uint32 group)
{
	const NullableDatum old = get_value(self, state, group);
	MemoryContext caller;
	Datum value;

	for (int a = 1; a < call->nargs && call->flinfo->fn_strict; a++)
	{
		if (call->args[a].isnull)
			return;
	}
	if (call->flinfo->fn_strict && old.isnull)
	{
		if (state[AJ_LIVE_STAGE].values[group] == AJ_LIVE_EMPTY)
			set_value(self, state, group, call->args[1].value);
		return;
	}
	caller =
		MemoryContextSwitchTo(self->node->tmpcontext->ecxt_per_tuple_memory);
	call->args[0] = old;
	call->isnull = false;
	value = FunctionCallInvoke(call);
	if (!self->trans->transtypeByVal && value != old.value)
		value =
			aj_replace_transition_value(self->node, self->trans, value,
										call->isnull, old.value, old.isnull);
	state[AJ_LIVE_DATUM].values[group] = value;
	state[AJ_LIVE_STAGE].values[group] =
		call->isnull ? AJ_LIVE_NULL : AJ_LIVE_VALUE;
	MemoryContextSwitchTo(caller);
}

static void
transition_add(AjFunction *function, AjColumn *state, const AjUpdate *update,
			   const AjValues *args)
{
	const AjTransition *self = enter(function);
	FunctionCallInfo call = self->trans->transfn_fcinfo;

	for (int i = 0; i < update->size; i++)
	{
		for (uint64 left = update->weights[i]; left > 0; left--)
		{
			CHECK_FOR_INTERRUPTS();
			for (int a = 0; a < call->nargs - 1; a++)
				call->args[a + 1] = (NullableDatum){
					args[a].column.values[args[a].ids[i]],
					aj_column_is_null(&args[a].column, args[a].ids[i])};
			advance(self, call, state, update->groups[i]);
			ResetExprContext(self->node->tmpcontext);
		}
	}
}

/* Calls a function of one value, unless there is none.  The result is in temporary memory. */
static NullableDatum
convert(const AjTransition *self, FunctionCallInfo call, NullableDatum value)
{
	MemoryContext caller;

	if (call == NULL || (value.isnull && call->flinfo->fn_strict))
		return value;
	caller =
		MemoryContextSwitchTo(self->node->tmpcontext->ecxt_per_tuple_memory);
	call->args[0] = value;
	call->isnull = false;
	value.value = FunctionCallInvoke(call);
	value.isnull = call->isnull;
	MemoryContextSwitchTo(caller);
	return value;
}

static void
transition_freeze(AjFunction *function, AjColumn *state, uint32 first,
				  uint32 end)
{
	for (uint32 group = first; group < end; group++)
	{
		const AjTransition *self = enter(function);
		const NullableDatum value =
			convert(self, self->serialise, get_value(self, state, group));

		state[AJ_LIVE_FROZEN].nulls[group] = value.isnull;
		if (!value.isnull)
			state[AJ_LIVE_FROZEN].values[group] =
				aj_keep_value(value.value, function->type, function->scratch);
	}
}

/* No weight is above one, since only kernels are folded. */
static void
transition_combine(AjFunction *function, AjColumn *state,
				   const AjUpdate *update, const AjColumn *other)
{
	const AjColumn *frozen = &other[AJ_LIVE_FROZEN];

	for (int i = 0; i < update->size; i++)
	{
		const AjTransition *self = enter(function);
		NullableDatum value = {frozen->values[update->rows[i]],
							   aj_column_is_null(frozen, update->rows[i])};

		CHECK_FOR_INTERRUPTS();
		Assert(update->weights[i] == 1 && self->combine != NULL);
		self->combine->args[1] = convert(self, self->deserialise, value);
		advance(self, self->combine, state, update->groups[i]);
	}
}

static NullableDatum
transition_finish(const AjFunction *function, const AjColumn *state,
				  uint32 group)
{
	const AjTransition *self = enter(function);
	AggStatePerAgg aggregate = self->node->peragg;
	NullableDatum result = get_value(self, state, group);
	LOCAL_FCINFO(call, FUNC_MAX_ARGS);

	result.value = MakeExpandedObjectReadOnly(result.value, result.isnull,
											  self->trans->transtypeLen);
	if (OidIsValid(aggregate->finalfn_oid))
	{
		InitFunctionCallInfoData(
			*call, &aggregate->finalfn, aggregate->numFinalArgs,
			self->trans->aggCollation, (Node *) self->node, NULL);
		for (int a = 1; a < call->nargs; a++)
			call->args[a] = AJ_NULL_RESULT;
		result = convert(self, call, result);
	}
	if (!result.isnull)
		result.value = aj_keep_value(result.value,
									 (AjColumnType){aggregate->resulttypeLen,
													aggregate->resulttypeByVal},
									 CurrentMemoryContext);
	return result;
}

const AjFunctionMethods aj_transition_function = {
	.nwords = AJ_LIVE_FROZEN,
	.has_value = true,
	.init = transition_init,
	.add_tuples = transition_add,
	.freeze = transition_freeze,
	.combine = transition_combine,
	.finish = transition_finish,
};
