/*-------------------------------------------------------------------------
 *
 * collect.c
 *	  Any aggregate, by keeping each group's arguments until the group is finished.
 *
 * This serves those that sort their arguments, or whose states cannot be combined.  One of core's
 * nodes then computes the aggregate, a group at a time.
 *
 * A state's value is a string of bytes, so it goes to disk with its table like any other, and two are
 * combined by joining them.  One that grows large moves its tuples to a file, and then begins with
 * the places of those extents.  No other process can read them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/buffile.h"

#include "aggregate/function.h"

/* One group's tuples may take this share of the budget, and at most so many bytes. */
#define AJ_GROUP_SHARE 0.125
#define AJ_MOST_GROUP_BYTES (64.0 * 1024 * 1024)

typedef enum AjCollectedColumn
{
	AJ_COLLECTED_CAPACITY,
	AJ_COLLECTED_EXTENTS,
	AJ_COLLECTED_BYTES
} AjCollectedColumn;

typedef struct AjExtent
{
	int file;
	off_t offset;
	Size bytes;
} AjExtent;

typedef struct AjCollector
{
	/* This stands in for the node's child, and returns one group's tuples. */
	ResultState feeder;
	AggState *node;
	int nargs;

	/* The file is NULL until it is needed, and is written at "end". */
	BufFile *file;
	AjExtent end;

	/* The group has these extents left, and then the tuples from "last" to "last_end". */
	const char *extents;
	uint64 nextents;
	char *last;
	char *last_end;

	/* These tuples are being returned, of which the present one comes so many more times. */
	char *next;
	char *next_end;
	uint64 repeats;
	StringInfoData loaded;
} AjCollector;

/* Moves on to the group's next tuples.  Returns false if it has none. */
static bool
load_tuples(AjCollector *self)
{
	AjExtent extent;

	if (self->nextents == 0)
	{
		self->next = self->last;
		self->last = self->next_end = self->last_end;
		return self->next < self->next_end;
	}
	memcpy(&extent, self->extents, sizeof(extent));
	self->extents += sizeof(extent);
	self->nextents--;
	enlargeStringInfo(&self->loaded, (int) extent.bytes);
	if (BufFileSeek(self->file, extent.file, extent.offset, SEEK_SET) != 0 ||
		BufFileRead(self->file, self->loaded.data, extent.bytes) !=
			extent.bytes)
		ereport(ERROR,
				(errcode_for_file_access(),
				 errmsg("could not read from an eddy's temporary file")));
	self->next = self->loaded.data;
	self->next_end = self->next + extent.bytes;
	return true;
}

/* A tuple is the number of its repeats, which is null for none, and then its arguments. */
static TupleTableSlot *
feed(PlanState *state)
{
	AjCollector *self = (AjCollector *) state;
	TupleTableSlot *slot = ExecClearTuple(state->ps_ResultTupleSlot);
	MemoryContext caller;
	bool is_single;

	CHECK_FOR_INTERRUPTS();
	if (self->repeats > 0)
	{
		self->repeats--;
		return ExecStoreVirtualTuple(slot);
	}
	if (self->next == self->next_end && !load_tuples(self))
		return slot;
	ResetExprContext(state->ps_ExprContext);
	caller =
		MemoryContextSwitchTo(state->ps_ExprContext->ecxt_per_tuple_memory);
	self->repeats = datumRestore(&self->next, &is_single);
	for (int a = 0; a < self->nargs; a++)
		slot->tts_values[a] = datumRestore(&self->next, &slot->tts_isnull[a]);
	MemoryContextSwitchTo(caller);
	return ExecStoreVirtualTuple(slot);
}

static void
collect_init(AjFunction *function)
{
	AjCollector *self = function->data = palloc0(sizeof(AjCollector));

	self->node = aj_function_start_node(function);
	self->feeder = *castNode(ResultState, outerPlanState(self->node));
	self->feeder.ps.ExecProcNode = feed;
	outerPlanState(self->node) = &self->feeder.ps;
	self->nargs = list_length(function->plan->args);
	initStringInfo(&self->loaded);
	function->type = (AjColumnType){-1, false};
}

/* Lengthens a group's bytes, and returns the place of the new ones. */
static inline char *
claim(AjColumn *state, uint32 group, Size size, MemoryContext context)
{
	AjColumn *column = &state[AJ_COLLECTED_BYTES];
	Datum *capacity = &state[AJ_COLLECTED_CAPACITY].values[group];
	char *bytes =
		column->nulls[group] ? NULL : DatumGetPointer(column->values[group]);
	const Size used = bytes ? VARSIZE(bytes) : VARHDRSZ;

	if (bytes == NULL || used + size > *capacity)
	{
		*capacity = Max(used + size, 2 * used);
		bytes = aj_resize(context, bytes, *capacity);
		column->values[group] = PointerGetDatum(bytes);
		column->nulls[group] = false;
	}
	SET_VARSIZE(bytes, used + size);
	return bytes + used;
}

/* Returns the tuples that a state has in memory.  They follow its extents. */
static AjBytes
tuples_of(const AjColumn *state, uint32 group)
{
	const Size skipped =
		sizeof(AjExtent) * state[AJ_COLLECTED_EXTENTS].values[group];
	AjBytes bytes = {NULL, 0};

	if (aj_column_is_null(&state[AJ_COLLECTED_BYTES], group))
		return bytes;
	bytes =
		aj_value_bytes(state[AJ_COLLECTED_BYTES].values[group], AJ_VALUE_BYTES);
	return (AjBytes){bytes.data + skipped, bytes.length - skipped};
}

/* Makes an extent of the group's tuples, if they take more than "most" bytes. */
static void
write_tuples(AjFunction *function, AjColumn *state, uint32 group, double most,
			 MemoryContext context)
{
	AjCollector *self = function->data;
	AjBudget *budget = function->budget;
	const AjBytes tuples = tuples_of(state, group);
	const AjExtent extent = {self->end.file, self->end.offset, tuples.length};
	char *bytes;

	if (tuples.length <= most)
		return;
	if (self->file == NULL)
		self->file = BufFileCreateTemp(false);
	if (BufFileSeek(self->file, extent.file, extent.offset, SEEK_SET) != 0)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not seek in an eddy's temporary file")));
	BufFileWrite(self->file, unconstify(char *, tuples.data), tuples.length);
	BufFileTell(self->file, &self->end.file, &self->end.offset);
	self->end.bytes += tuples.length;
	budget->disk_used += tuples.length;
	budget->disk_written += tuples.length;
	budget->disk_peak = Max(budget->disk_peak, budget->disk_used);

	bytes = DatumGetPointer(state[AJ_COLLECTED_BYTES].values[group]);
	SET_VARSIZE(bytes, tuples.data - bytes);
	memcpy(claim(state, group, sizeof(extent), context), &extent,
		   sizeof(extent));
	state[AJ_COLLECTED_EXTENTS].values[group]++;
}

static double
most_bytes(const AjFunction *function)
{
	return Min(Max(AJ_GROUP_SHARE * function->budget->limit, BLCKSZ),
			   AJ_MOST_GROUP_BYTES);
}

static void
collect_add(AjFunction *function, AjColumn *state, const AjUpdate *update,
			const AjValues *args)
{
	const int nargs = list_length(function->plan->args);
	const double most = most_bytes(function);

	for (int i = 0; i < update->size; i++)
	{
		const uint32 group = update->groups[i];
		const Datum repeats =
			function->call->aggdistinct ? 0 : update->weights[i] - 1;
		Size size =
			datumEstimateSpace(repeats, repeats == 0, true, sizeof(Datum));
		char *to;

		for (int a = 0; a < nargs; a++)
			size += datumEstimateSpace(
				args[a].column.values[args[a].ids[i]],
				aj_column_is_null(&args[a].column, args[a].ids[i]),
				args[a].type.by_value, args[a].type.length);
		to = claim(state, group, size, update->context);
		datumSerialize(repeats, repeats == 0, true, sizeof(Datum), &to);
		for (int a = 0; a < nargs; a++)
			datumSerialize(args[a].column.values[args[a].ids[i]],
						   aj_column_is_null(&args[a].column, args[a].ids[i]),
						   args[a].type.by_value, args[a].type.length, &to);
		if ((double) state[AJ_COLLECTED_CAPACITY].values[group] > most)
			write_tuples(function, state, group, most, update->context);
	}
}

/* The other state's tuples come after the group's own.  No weight is above one. */
static void
collect_combine(AjFunction *function, AjColumn *state, const AjUpdate *update,
				const AjColumn *other)
{
	for (int i = 0; i < update->size; i++)
	{
		const uint32 group = update->groups[i];
		const uint64 nextents =
			other[AJ_COLLECTED_EXTENTS].values[update->rows[i]];
		AjBytes bytes;

		Assert(update->weights[i] == 1);
		if (aj_column_is_null(&other[AJ_COLLECTED_BYTES], update->rows[i]))
			continue;
		bytes = aj_value_bytes(
			other[AJ_COLLECTED_BYTES].values[update->rows[i]], AJ_VALUE_BYTES);
		if (nextents > 0)
			write_tuples(function, state, group, 0, update->context);
		memcpy(claim(state, group, bytes.length, update->context), bytes.data,
			   bytes.length);
		state[AJ_COLLECTED_EXTENTS].values[group] += nextents;
		write_tuples(function, state, group, most_bytes(function),
					 update->context);
	}
}

static NullableDatum
collect_finish(const AjFunction *function, const AjColumn *state, uint32 group)
{
	AjCollector *self = function->data;
	PlanState *node = &self->node->ss.ps;
	const AjBytes tuples = tuples_of(state, group);
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	TupleTableSlot *slot;
	NullableDatum result;

	self->nextents = state[AJ_COLLECTED_EXTENTS].values[group];
	self->last = self->last_end = self->next = self->next_end =
		unconstify(char *, tuples.data);
	if (tuples.data != NULL)
	{
		self->extents = tuples.data - sizeof(AjExtent) * self->nextents;
		self->last_end += tuples.length;
	}
	slot = ExecProcNode(node);
	result.value = slot_getattr(slot, 1, &result.isnull);
	if (!result.isnull)
		result.value = aj_keep_value(
			result.value,
			(AjColumnType){
				TupleDescAttr(slot->tts_tupleDescriptor, 0)->attlen,
				TupleDescAttr(slot->tts_tupleDescriptor, 0)->attbyval},
			caller);
	ExecReScan(node);
	MemoryContextSwitchTo(caller);
	return result;
}

static void
collect_reset(AjFunction *function)
{
	AjCollector *self = function->data;

	if (self->file != NULL)
		BufFileClose(self->file);
	function->budget->disk_used -= (double) self->end.bytes;
	self->file = NULL;
	self->end = (AjExtent){0};
}

const AjFunctionMethods aj_collected_function = {
	.nwords = AJ_COLLECTED_BYTES,
	.has_value = true,
	.init = collect_init,
	.add_tuples = collect_add,
	.combine = collect_combine,
	.reset = collect_reset,
	.finish = collect_finish,
};
