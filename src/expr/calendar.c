/*-------------------------------------------------------------------------
 *
 * calendar.c
 *	  Remember an expression's value for each day or hour.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "expr/calendar.h"
#include "store/value.h"

/* This covers eleven years of days. */
#define AJ_CALENDAR_ENTRIES 4096

/* So many tuples are evaluated without a calendar, since making one costs as much. */
#define AJ_CALENDAR_TRIAL 256

/* A calendar starts afresh once it takes this much. */
#define AJ_CALENDAR_BYTES ((Size) 512 * 1024)

#define AJ_NO_PERIOD PG_INT64_MIN

/* Times this far from the year 2000 have no period, so that nothing overflows. */
#define AJ_MOST_TIME (INT64CONST(2000000) * USECS_PER_DAY)

/* What an expression needs to know of a time.  AJ_GRAIN_HOUR tells all of the others. */
typedef enum AjGrain
{
	AJ_GRAIN_DAY = 1,
	AJ_GRAIN_HOUR_OF_DAY = 2,
	AJ_GRAIN_HOUR = AJ_GRAIN_DAY | AJ_GRAIN_HOUR_OF_DAY
} AjGrain;

typedef struct AjCalendarEntry
{
	int64 period;
	NullableDatum result;
} AjCalendarEntry;

/* The time zone's offset throughout a day of UTC, or AJ_NO_PERIOD if it changes. */
typedef struct AjZoneDay
{
	int64 day;
	int64 offset;
} AjZoneDay;

struct AjCalendar
{
	const Var *column;
	int grain;
	int64 tuples;

	/* The rest is for one generation of the evaluator, in one time zone. */
	uint64 generation;
	const pg_tz *zone;
	MemoryContext context;
	AjCalendarEntry *entries;
	AjZoneDay *days;

	/* The last search did not find this period. */
	int64 missing;
};

/* Returns 0 if the call's result depends on more than the hour. */
static int
grain_of_call(const FuncExpr *call)
{
	const bool truncates = call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMP ||
						   call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ;
	const Const *name;
	char *lower;
	int unit;

	if (call->funcid == F_DATE_TIMESTAMP || call->funcid == F_DATE_TIMESTAMPTZ)
		return AJ_GRAIN_DAY;
	if (!truncates && call->funcid != F_EXTRACT_TEXT_TIMESTAMP &&
		call->funcid != F_EXTRACT_TEXT_TIMESTAMPTZ &&
		call->funcid != F_DATE_PART_TEXT_TIMESTAMP &&
		call->funcid != F_DATE_PART_TEXT_TIMESTAMPTZ)
		return 0;
	name = linitial(call->args);
	if (!IsA(name, Const) || name->constisnull)
		return 0;
	lower = TextDatumGetCString(name->constvalue);
	lower = downcase_truncate_identifier(lower, (int) strlen(lower), false);
	if (DecodeUnits(0, lower, &unit) != UNITS &&
		DecodeSpecial(0, lower, &unit) != UNITS)
		return 0;
	switch (unit)
	{
		case DTK_HOUR:
			return truncates ? AJ_GRAIN_HOUR : AJ_GRAIN_HOUR_OF_DAY;
		case DTK_DAY:
		case DTK_DOW:
		case DTK_DOY:
		case DTK_ISODOW:
		case DTK_ISOYEAR:
		case DTK_WEEK:
		case DTK_MONTH:
		case DTK_QUARTER:
		case DTK_YEAR:
		case DTK_DECADE:
			return AJ_GRAIN_DAY;
		default:
			return 0;
	}
}

static bool
is_added_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

/* Finds the column and the grain.  Returns true if the expression depends on anything else. */
static bool
reads_more(Node *node, AjCalendar *calendar)
{
	int grain = 0;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) &&
		(grain = grain_of_call((FuncExpr *) node)) != 0 &&
		IsA(llast(((FuncExpr *) node)->args), Var))
		node = llast(((FuncExpr *) node)->args);
	if (!IsA(node, Var))
		return IsA(node, SubPlan) || IsA(node, CoerceToDomain) ||
			   check_functions_in_node(node, is_added_function, NULL) ||
			   expression_tree_walker(node, reads_more, calendar);
	if (calendar->column != NULL && !equal(calendar->column, node))
		return true;
	calendar->column = (Var *) node;
	calendar->grain |= grain;
	return grain == 0 && calendar->column->vartype != DATEOID;
}

/* Does the expression read only a date, or the day or hour of a timestamp? */
bool
aj_calendar_serves(Expr *expr)
{
	AjCalendar calendar = {0};

	return !reads_more((Node *) expr, &calendar) && calendar.column != NULL;
}

/* Returns NULL unless a calendar serves the expression. */
AjCalendar *
aj_calendar_create(Expr *expr)
{
	AjCalendar *calendar;

	if (!aj_calendar_serves(expr))
		return NULL;
	calendar = palloc0(sizeof(AjCalendar));
	(void) reads_more((Node *) expr, calendar);
	return calendar;
}

/* Prepares for a batch.  Returns false if that is to do without the calendar. */
bool
aj_calendar_begin(AjCalendar *calendar, uint64 generation, int tuples)
{
	if (calendar->generation != generation ||
		calendar->zone != session_timezone ||
		(calendar->entries != NULL &&
		 MemoryContextMemAllocated(calendar->context, false) >
			 AJ_CALENDAR_BYTES))
	{
		calendar->generation = generation;
		calendar->zone = session_timezone;
		calendar->entries = NULL;
		calendar->tuples = 0;
	}
	calendar->tuples += tuples;
	if (calendar->entries != NULL || calendar->tuples <= AJ_CALENDAR_TRIAL)
		return calendar->entries != NULL;
	if (calendar->context == NULL)
		calendar->context =
			AllocSetContextCreate(GetMemoryChunkContext(calendar),
								  "eddy calendar", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(calendar->context);
	calendar->entries = MemoryContextAlloc(
		calendar->context, sizeof(AjCalendarEntry) * AJ_CALENDAR_ENTRIES);
	for (int i = 0; i < AJ_CALENDAR_ENTRIES; i++)
		calendar->entries[i].period = AJ_NO_PERIOD;
	if (calendar->column->vartype != TIMESTAMPTZOID)
		return true;
	calendar->days = MemoryContextAlloc(
		calendar->context, sizeof(AjZoneDay) * AJ_CALENDAR_ENTRIES);
	for (int i = 0; i < AJ_CALENDAR_ENTRIES; i++)
		calendar->days[i].day = AJ_NO_PERIOD;
	return true;
}

/* Returns the last multiple of a unit that is not after the time, in such units. */
static inline int64
whole_units(int64 time, int64 unit)
{
	return time / unit - (time % unit < 0);
}

static int64
offset_throughout(const pg_tz *zone, int64 day)
{
	const pg_time_t start =
		(day + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY;
	pg_time_t boundary;
	long before;
	long after;
	int was_summer;
	int is_summer;
	const int found = pg_next_dst_boundary(&start, &before, &was_summer,
										   &boundary, &after, &is_summer, zone);

	return found == 0 || (found == 1 && boundary >= start + SECS_PER_DAY) ?
			   before * USECS_PER_SEC :
			   AJ_NO_PERIOD;
}

/* Two times have the same period only if the expression has the same value for them. */
static inline int64
period_of(AjCalendar *calendar, int64 time)
{
	int64 offset = 0;

	if (calendar->column->vartype == DATEOID)
		return time;
	if (time < -AJ_MOST_TIME || time > AJ_MOST_TIME)
		return AJ_NO_PERIOD;
	if (calendar->days != NULL)
	{
		const int64 day = whole_units(time, USECS_PER_DAY);
		AjZoneDay *known = &calendar->days[(uint64) day % AJ_CALENDAR_ENTRIES];

		if (known->day != day)
			*known = (AjZoneDay){day, offset_throughout(calendar->zone, day)};
		offset = known->offset;
	}
	if (offset == AJ_NO_PERIOD)
		return AJ_NO_PERIOD;
	if (calendar->grain == AJ_GRAIN_DAY)
		return whole_units(time + offset, USECS_PER_DAY);

	/* A local hour may come twice, with different offsets, which go into the upper half. */
	time = whole_units(time + offset, USECS_PER_HOUR);
	return calendar->grain == AJ_GRAIN_HOUR ?
			   time + offset / USECS_PER_SEC * (INT64CONST(1) << 32) :
			   time - whole_units(time, HOURS_PER_DAY) * HOURS_PER_DAY;
}

/* Returns the value for a time that is not null, or NULL if the caller must compute it. */
const NullableDatum *
aj_calendar_find(AjCalendar *calendar, Datum time)
{
	const int64 period = period_of(calendar, (int64) time);
	const AjCalendarEntry *entry =
		&calendar->entries[(uint64) period % AJ_CALENDAR_ENTRIES];

	calendar->missing = period;
	return entry->period == period && period != AJ_NO_PERIOD ? &entry->result :
															   NULL;
}

/* Remembers the value that the last search did not find. */
void
aj_calendar_note(AjCalendar *calendar, NullableDatum result, AjColumnType type)
{
	if (calendar->missing == AJ_NO_PERIOD)
		return;
	if (!result.isnull)
		result.value = aj_keep_value(result.value, type, calendar->context);
	calendar->entries[(uint64) calendar->missing % AJ_CALENDAR_ENTRIES] =
		(AjCalendarEntry){calendar->missing, result};
}
