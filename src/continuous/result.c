/*-------------------------------------------------------------------------
 *
 * result.c
 *	  Bring a continuous query's table up to date, from its logs or by recomputing it.
 *
 * Applying changes is a bet, since one changed row can join with all the others.  Its stake
 * is a share of the time that recomputing last took.  It is also lost on an error about values,
 * which may come from a pair of rows that never existed together.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "storage/bufmgr.h"

#include "continuous/refresh.h"
#include "settings.h"

/* A change takes about this many nanoseconds to read, net, join and add up. */
#define AJ_CHANGE_TIME 3000.0

/* It takes this many times as long if it is sought among ranges. */
#define AJ_RANGE_SEARCH_FACTOR 5

/* The stake is the largest of: this share of recomputing, this multiple of the forecast, and this time. */
#define AJ_RECOMPUTING_SHARE 0.2
#define AJ_FORECAST_MARGIN 2
#define AJ_LEAST_STAKE 20000000.0

static AjTarget *
target_of(const AjRefresh *refresh)
{
	AjTarget *target = palloc(sizeof(AjTarget));

	*target = (AjTarget){aj_sql_table(refresh->definition->table),
						 refresh->definition->columns,
						 refresh->tree->outputs,
						 refresh->definition->table,
						 refresh->tree->has_totals,
						 refresh->tree->identity};
	return target;
}

/* Makes the index by which rows that have gone are found, unless the table has it. */
static void
require_index(const AjRefresh *refresh)
{
	const AjInstallation *home = refresh->tree->home;
	Relation table = table_open(refresh->definition->table, NoLock);
	const List *indexes = RelationGetIndexList(table);
	ListCell *cell;

	table_close(table, NoLock);
	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		const List *expressions = RelationGetIndexExpressions(index);

		index_close(index, AccessShareLock);
		if (expressions != NIL && IsA(linitial(expressions), FuncExpr) &&
			linitial_node(FuncExpr, expressions)->funcid == home->hash_function)
			return;
	}
	aj_index_by_hash(home, refresh->definition->table,
					 refresh->definition->types);
}

/* Can the part's rows have changed? */
static bool
is_touched(const AjRefresh *refresh, const AjPart *part)
{
	ListCell *cell;

	foreach(cell, part->inputs)
	{
		if (is_touched(refresh, lfirst(cell)))
			return true;
	}
	return part->source != NULL ? part->source->pending > 0 :
								  aj_clock_has_moved(refresh, part->conditions);
}

/* Returns the part's netted changes, or NULL if there are none. */
static AjSpool *
changes_of(AjRefresh *refresh, const AjPart *part)
{
	AjSpool **inputs = palloc(sizeof(AjSpool *) * list_length(part->inputs));
	AjSpool *changes = NULL;
	ListCell *cell;

	if (!is_touched(refresh, part))
		return NULL;
	if (part->is_correlated || (part->kind != AJ_PART_BLOCK &&
								aj_clock_has_moved(refresh, part->conditions)))
		aj_script_give_up();
	foreach(cell, part->inputs)
		inputs[foreach_current_index(cell)] = changes_of(refresh, lfirst(cell));
	if (part->kind == AJ_PART_TABLE)
		changes = aj_log_changes(refresh, part);
	else if (part->kind == AJ_PART_BLOCK)
		changes = aj_block_changes(refresh, part, inputs);
	else if (part->kind != AJ_PART_GROUPS)
		changes = aj_join_changes(refresh, part, inputs[0], inputs[1]);
	else if (inputs[0] != NULL)
	{
		/* What is left is no more than recomputing would have to do. */
		refresh->script->deadline = 0;
		changes = aj_groups_changes(refresh, part, inputs[0]);
	}
	for (int i = 0; i < list_length(part->inputs); i++)
		aj_spool_free(refresh->script, inputs[i]);
	return changes != NULL && changes->count > 0 ? changes : NULL;
}

/* These errors are not about the data, so recomputing would be no cure. */
static bool
is_about_the_run(int code)
{
	const int category = ERRCODE_TO_CATEGORY(code);

	return category == ERRCODE_OPERATOR_INTERVENTION ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_TRANSACTION_ROLLBACK ||
		   category == ERRCODE_SYSTEM_ERROR ||
		   category == ERRCODE_INTERNAL_ERROR ||
		   category == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
		   category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION;
}

/* Returns the number of rows written, or -1 if the bet is lost and all is as it was. */
static int64
try_changes(const AjRefresh *refresh, int64 deadline)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(
		caller, "refresh from changes", ALLOCSET_DEFAULT_SIZES);
	ResourceOwner owner = CurrentResourceOwner;
	volatile bool is_writing = false;
	volatile int64 count = -1;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		AjRefresh attempt = *refresh;
		const AjSpool *changes;

		attempt.script =
			aj_begin_at_home(refresh->tree->home, refresh->script->snapshot);
		attempt.script->expressions = list_copy(refresh->script->expressions);
		attempt.script->deadline = deadline;
		changes = changes_of(&attempt, llast(refresh->tree->parts));
		attempt.script->deadline = 0;
		is_writing = true;
		count = changes != NULL ?
					aj_apply(attempt.script, target_of(refresh), changes) :
					0;
		aj_script_end(attempt.script);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData *error = aj_undo_subtransaction(caller, owner);

		if (is_writing || is_about_the_run(error->sqlerrcode))
			ReThrowError(error);
		ereport(DEBUG1, (errmsg_internal(
							"adaptive_join recomputes a continuous query: %s",
							error->message)));
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	MemoryContextDelete(context);
	return count;
}

static bool
searches_ranges(const AjTree *tree, const AjSource *source)
{
	ListCell *part;
	ListCell *ranges;

	foreach(part, tree->parts)
	{
		foreach(ranges, ((AjPart *) lfirst(part))->ranges)
		{
			if (((AjRanges *) lfirst(ranges))->values->source == source)
				return true;
		}
	}
	return false;
}

/* Counts each trusted source's pending changes, if only in part when they are too many.  Returns their time. */
double
aj_forecast_changes(AjRefresh *refresh, double recomputing)
{
	const int64 limit =
		(int64) (Max(recomputing, AJ_LEAST_STAKE) / AJ_CHANGE_TIME) + 1;
	double forecast = 0;
	ListCell *cell;

	foreach(cell, refresh->tree->sources)
	{
		AjSource *source = lfirst(cell);

		if (source->is_trusted)
			source->pending = aj_log_count(refresh->script, &refresh->position,
										   source->logs, limit);
		forecast +=
			(double) source->pending * AJ_CHANGE_TIME *
			(searches_ranges(refresh->tree, source) ? AJ_RANGE_SEARCH_FACTOR :
													  1);
	}
	return forecast;
}

/* Returns the number of rows written, or -1 if the query must be recomputed.  Times are in nanoseconds. */
int64
aj_apply_changes(AjRefresh *refresh, double forecast, double recomputing)
{
	const double stake = Max(
		Max(AJ_RECOMPUTING_SHARE * recomputing, AJ_FORECAST_MARGIN * forecast),
		AJ_LEAST_STAKE);

	if (!is_touched(refresh, llast(refresh->tree->parts)))
		return 0;
	require_index(refresh);
	if (aj_enabled == AJ_ENABLED_FORCE)
		return try_changes(refresh, 0);
	return forecast <= Max(recomputing, AJ_LEAST_STAKE) ?
			   try_changes(refresh, aj_nanoseconds() + (int64) stake) :
			   -1;
}

/* Returns the number of rows written, and the nanoseconds that it took to find them. */
int64
aj_recompute(AjRefresh *refresh, double *time)
{
	const int64 start = aj_nanoseconds();
	AjScript *script = refresh->script;
	const AjTarget *target = target_of(refresh);
	Relation table = table_open(target->guarded, NoLock);
	const bool is_empty = RelationGetNumberOfBlocks(table) == 0;
	AjSpool *changes;
	int64 count;
	ListCell *cell;

	table_close(table, NoLock);
	foreach(cell, refresh->tree->parts)
	{
		if (((AjPart *) lfirst(cell))->kind == AJ_PART_GROUPS)
			aj_groups_recompute(refresh, lfirst(cell));
	}
	changes = aj_spool_create(
		script, aj_field_columns(target->fields, "weight"), !is_empty);
	aj_sql_add(script, AJ_PLAN_PARALLEL, changes,
			   psprintf("SELECT *, 1::int8 FROM %s",
						aj_part_sql(refresh, llast(refresh->tree->parts))));
	aj_sql_add(script, AJ_PLAN_SERIAL, changes,
			   psprintf("SELECT %s, -1::int8 FROM ONLY %s",
						aj_sql_list(target->columns, ", "), target->name));
	aj_spool_finish(script, changes);
	*time = (double) (aj_nanoseconds() - start);

	/* An index is built much sooner than it is filled. */
	if (!is_empty)
		require_index(refresh);
	if ((count = aj_apply(script, target, changes)) < 0)
		elog(ERROR, "could not find the rows to delete from %s", target->name);
	require_index(refresh);
	return count;
}
