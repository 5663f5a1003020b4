/*-------------------------------------------------------------------------
 *
 * rounds.c
 *	  Run the rounds of an estimate, and decide how large the next is, or that it is the last.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "estimate/rounds.h"
#include "settings.h"

/* Twice the pages that a bound needs.  Under a time limit a round before it finds the pace. */
#define AJ_FIRST_PAGES 64
#define AJ_PACING_PAGES 1

/* However narrow the bounds, so many pages are drawn, or this share of a small table's. */
#define AJ_FEWEST_PAGES 256
#define AJ_FEWEST_SHARE 0.2

/* The sample grows by at most these factors.  Fewer looks at the bounds leave each more of the risk. */
#define AJ_WATCHED_GROWTH 2
#define AJ_GROWTH 8

/* A round that is cut to the forecast aims this much beyond it, and so many such rounds are allowed for. */
#define AJ_FORECAST_MARGIN 1.15
#define AJ_SHORT_ROUNDS 2

/*
 * A sampled page takes two or three times as long as one in the query itself.  So the sample ends at
 * the first share of the pages, unless it is forecast to be enough by the second.
 */
#define AJ_CHEAP_SHARE 0.0625
#define AJ_LARGEST_SHARE 0.3

/* Under a time limit, a round is planned to take this share of the time that is left. */
#define AJ_TIME_SHARE 0.7

/* In milliseconds.  The first round gets at least this long, so that there is some answer. */
#define AJ_LEAST_TIME 1000

/* What a round's subtransaction is given. */
typedef struct AjRound
{
	AjEstimation *estimation;
	bool is_exact;
	AjSpool *found;
	AjSpool *result;
	TimestampTz deadline;
} AjRound;

static volatile sig_atomic_t time_is_up;

/* A cancel that is pending already is someone else's, and must end the statement. */
static void
interrupt_round(void)
{
	time_is_up = !QueryCancelPending;
	QueryCancelPending = InterruptPending = true;
	SetLatch(MyLatch);
}

static TimeoutId
timer(void)
{
	static TimeoutId id = MAX_TIMEOUTS;

	if (id == MAX_TIMEOUTS)
		id = RegisterTimeout(USER_TIMEOUT, interrupt_round);
	return id;
}

static List *
key_columns(const AjQuestion *question)
{
	List *keys = NIL;

	for (int i = 0; i < list_length(question->key_names); i++)
		keys = lappend(keys, psprintf("k%d", i));
	return keys;
}

static char *
key_object(AjScript *script, const AjQuestion *question)
{
	List *members = list_make1("'{}'::jsonb");
	ListCell *cell;

	foreach(cell, question->key_names)
		members = lappend(
			members,
			psprintf("jsonb_build_object(%s, k%d)",
					 aj_sql_constant(script, TEXTOID,
									 CStringGetTextDatum(strVal(lfirst(cell)))),
					 foreach_current_index(cell)));
	return aj_sql_list(members, " || ");
}

/* Lists each AjMoment of a measure for one page.  A page without a value has nulls. */
static List *
page_moments(const AjMeasure *measure, int number)
{
	char *y = psprintf(
		measure->kind == AJ_MEASURE_COUNT ? "nullif(y%d, 0)::float8" : "y%d",
		number);
	char *x = measure->kind == AJ_MEASURE_AVERAGE ?
				  psprintf("x%d::float8", number) :
				  "0::float8";

	return list_concat(
		list_make4(psprintf("num_nonnulls(%s)::float8", y), y,
				   psprintf("%1$s * %1$s", y),
				   psprintf("%1$s * %1$s * %1$s", y)),
		list_make3(x, psprintf("%1$s * %1$s", x), psprintf("%s * %s", x, y)));
}

/* Adds a round's pages to the moments of the rounds before. */
static char *
moments_sql(const AjEstimation *estimation, const AjSpool *pages)
{
	const AjQuestion *question = estimation->question;
	const List *keys = key_columns(question);
	List *ofpage = NIL;
	List *names = NIL;
	List *sums = NIL;
	ListCell *cell;

	foreach(cell, question->measures)
		ofpage = list_concat(
			ofpage, page_moments(lfirst(cell), foreach_current_index(cell)));
	for (int i = 0; i < list_length(ofpage); i++)
	{
		names = lappend(names, psprintf("m%d", i));
		sums = lappend(sums, psprintf("coalesce(sum(m%d), 0)", i));
	}
	names = list_concat(names, keys);
	return psprintf(
		"SELECT %s, %s FROM (%s%s%s) r (%s) %s%s ORDER BY 1",
		key_object(estimation->script, question),
		aj_sql_list(list_concat(sums, keys), ", "),
		aj_sql_select(list_concat(ofpage, keys), list_make1(pages->name), NIL),
		estimation->rows != NULL ? " UNION ALL " : "",
		estimation->rows != NULL ?
			aj_sql_select(names, list_make1(estimation->rows->name), NIL) :
			"",
		aj_sql_list(names, ", "), keys != NIL ? "GROUP BY " : "",
		aj_sql_list(keys, ", "));
}

static char *
exact_sql(const AjEstimation *estimation, const AjSpool *groups)
{
	List *columns =
		list_make1(key_object(estimation->script, estimation->question));

	for (int i = 0; i < list_length(estimation->question->measures); i++)
		columns = lappend(columns, psprintf("y%d", i));
	return psprintf(
		"%s ORDER BY 1",
		aj_sql_select(list_concat(columns, key_columns(estimation->question)),
					  list_make1(groups->name), NIL));
}

/* The keys as jsonb come first, then the moments or the exact values, and then the keys. */
static TupleDesc
result_columns(const AjQuestion *question, TupleDesc found, bool is_exact)
{
	const int nvalues =
		list_length(question->measures) * (is_exact ? 1 : AJ_MOMENTS);
	TupleDesc columns =
		CreateTemplateTupleDesc(1 + nvalues + list_length(question->key_names));

	TupleDescInitEntry(columns, 1, "key", JSONBOID, -1, 0);
	for (int i = 0; i < nvalues; i++)
		TupleDescInitEntry(columns, (AttrNumber) (i + 2), psprintf("m%d", i),
						   is_exact ? NUMERICOID : FLOAT8OID, -1, 0);
	for (int i = 1; i <= list_length(question->key_names); i++)
		TupleDescCopyEntry(columns, (AttrNumber) (1 + nvalues + i), found,
						   (AttrNumber) i);
	return columns;
}

static void
work_on_round(void *argument)
{
	const AjRound *round = argument;
	AjEstimation *estimation = round->estimation;
	const AjQuestion *question = estimation->question;
	AjScript *script = estimation->script;

	script->expressions = NIL;

	/* Settings last until the subtransaction is undone.  The plans are too short-lived to compile. */
	NewGUCNestLevel();
	if (!round->is_exact)
	{
		aj_set_for_now("jit", "off");
		aj_set_for_now("adaptive_join.stock_budget", "0");
	}
	if (round->deadline != 0)
		enable_timeout_at(timer(), round->deadline);
	aj_query_add(script, round->is_exact ? AJ_PLAN_PARALLEL : AJ_PLAN_SERIAL,
				 round->found,
				 round->is_exact ? question->exact : question->by_page,
				 question->text);
	aj_spool_finish(script, round->found);

	aj_set_for_now("jit", "off");
	aj_sql_add(script, AJ_PLAN_SERIAL, round->result,
			   round->is_exact ? exact_sql(estimation, round->found) :
								 moments_sql(estimation, round->found));

	if (round->deadline != 0)
		disable_timeout(timer(), false);
	CHECK_FOR_INTERRUPTS();
}

/* Returns the error that has ended the round, or NULL if its rows are now the estimation's. */
static ErrorData *
run_round(AjEstimation *estimation, bool is_exact, TimestampTz deadline)
{
	const Query *query =
		is_exact ? estimation->question->exact : estimation->question->by_page;
	AjScript *script = estimation->script;
	AjRound round = {
		estimation, is_exact,
		aj_spool_create(script, ExecTypeFromTL(query->targetList), false), NULL,
		deadline};
	const bool had_timeout = get_timeout_active(STATEMENT_TIMEOUT);
	ErrorData *error;

	round.result = aj_spool_create(
		script,
		result_columns(estimation->question, round.found->columns, is_exact),
		false);
	if (round.deadline != 0 && estimation->rows == NULL)
		round.deadline = Max(
			round.deadline,
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), AJ_LEAST_TIME));
	time_is_up = false;
	aj_sample_use(&estimation->sample);
	error = aj_try_read_only(work_on_round, &round);
	aj_sample_use(NULL);
	if (round.deadline != 0)
		disable_timeout(timer(), false);
	if (had_timeout && !get_timeout_active(STATEMENT_TIMEOUT))
		time_is_up = false;
	if (time_is_up)
		QueryCancelPending = false;
	aj_spool_free(script, round.found);
	aj_spool_free(script, error != NULL ? round.result : estimation->rows);
	if (error == NULL)
	{
		estimation->rows = aj_spool_finish(script, round.result);
		estimation->is_exact = is_exact;
		estimation->round++;
	}
	return error;
}

/* The moments of one measure, in the row that has been read last. */
void
aj_read_moments(const AjSpool *rows, int measure, double *moments)
{
	for (int i = 0; i < AJ_MOMENTS; i++)
		moments[i] =
			DatumGetFloat8(aj_spool_value(rows, 1 + measure * AJ_MOMENTS + i));
}

/* Returns 0 if all bounds are narrow enough. */
static double
pages_needed(const AjEstimation *estimation)
{
	const double drawn = estimation->sample.ndrawn;
	const double fewest =
		Min(AJ_FEWEST_PAGES, AJ_FEWEST_SHARE * estimation->sample.npages);
	double needed = estimation->rows->count == 0 ? drawn * AJ_GROWTH :
					drawn < fewest				 ? fewest :
												   0;
	double moments[AJ_MOMENTS];
	ListCell *cell;

	while (aj_spool_next(estimation->rows))
	{
		CHECK_FOR_INTERRUPTS();
		foreach(cell, estimation->question->measures)
		{
			aj_read_moments(estimation->rows, foreach_current_index(cell),
							moments);
			needed =
				Max(needed, aj_pages_needed(aj_bounds(lfirst(cell), moments,
													  &estimation->sample,
													  estimation->risk),
											moments, &estimation->sample,
											estimation->max_error));
		}
	}
	aj_spool_rewind(estimation->rows);
	return needed;
}

/* Returns the sample's size after the next round, or 0 if that is to be the query itself. */
static double
next_size(const AjEstimation *estimation)
{
	const AjSample *sample = &estimation->sample;
	const double drawn = sample->ndrawn;
	const double grown = Max(drawn * estimation->growth, AJ_FIRST_PAGES);
	const double aim = estimation->needed * AJ_FORECAST_MARGIN;
	const double size =
		drawn == 0 ?
			grown :
			Min(grown,
				Max(aim,
					estimation->short_rounds < AJ_SHORT_ROUNDS ? 0 : grown));
	const double pages = sample->npages;
	const bool is_cheap =
		size <= Max(AJ_CHEAP_SHARE * pages, Min(2 * AJ_FIRST_PAGES, pages / 2));

	/* The planner's unit is a page's reading.  So the query may be cheaper than any sample, by an index. */
	if (size * seq_page_cost >= estimation->exact_cost)
		return 0;
	if (is_cheap && estimation->is_progressive)
		return size;

	/* A small sample's bounds are widened, so its forecast gets the benefit of the doubt. */
	return estimation->max_error > 0 && Max(is_cheap ? aim / 2 : aim, size) <=
											AJ_LARGEST_SHARE * pages ?
			   size :
			   0;
}

/* As next_size(), but under the time limit.  Returns -1 if no round fits. */
static double
next_size_in_time(const AjEstimation *estimation)
{
	const AjSample *sample = &estimation->sample;
	const double pages =
		AJ_TIME_SHARE *
		(double) (estimation->deadline - GetCurrentTimestamp()) /
		estimation->pace;
	double size = next_size(estimation);

	if (sample->ndrawn == 0)
		return sample->npages < 2 * AJ_PACING_PAGES ||
					   AJ_FIRST_PAGES * seq_page_cost >=
						   estimation->exact_cost ?
				   0 :
				   AJ_PACING_PAGES;
	if (pages < 1)
		return -1;
	if (size == 0 && pages < sample->npages)
		size = (double) sample->ndrawn * estimation->growth;
	size = Min(size, sample->ndrawn + pages);
	return size <= sample->npages / 2.0 ? size : 0;
}

/* Raises a round's error, unless that is the end of its time. */
static bool
has_finished(ErrorData *error)
{
	if (error != NULL &&
		!(time_is_up && error->sqlerrcode == ERRCODE_QUERY_CANCELED))
		ReThrowError(error);
	return error == NULL;
}

/* The sample's pace says nothing of a query that reads fewer pages, by an index.  So that gets half of the time. */
static bool
try_exact(AjEstimation *estimation)
{
	const TimestampTz now = GetCurrentTimestamp();

	if (estimation->deadline <= now || estimation->rows == NULL ||
		estimation->has_tried_exact ||
		estimation->exact_cost >= estimation->sample.npages * seq_page_cost)
		return false;
	estimation->has_tried_exact = true;
	return has_finished(
		run_round(estimation, true, now + (estimation->deadline - now) / 2));
}

/* Runs one more round.  Returns false if the time was up first, so that the last one stands. */
static bool
try_round(AjEstimation *estimation)
{
	AjSample *sample = &estimation->sample;
	const int drawn = sample->ndrawn;
	const int size =
		(int) (estimation->deadline != 0 ? next_size_in_time(estimation) :
										   next_size(estimation));
	const TimestampTz start = GetCurrentTimestamp();
	ErrorData *error;

	if (size < 0)
		return false;
	if (size > 0)
		aj_sample_draw(sample, Max(size - drawn, 1));
	estimation->short_rounds += size < (double) drawn * estimation->growth;
	error = run_round(estimation, size == 0, estimation->deadline);

	/* The values may be too large or small for their powers to be floats. */
	if (error != NULL && size > 0 &&
		error->sqlerrcode == ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE)
		error = run_round(estimation, true, estimation->deadline);
	if (!has_finished(error))
		sample->ndrawn = drawn;
	estimation->pace =
		(double) (GetCurrentTimestamp() - start + 1) / Max(sample->nround, 1);
	return error == NULL;
}

/* Returns true if there is a new round's answer in the rows. */
bool
aj_estimation_advance(AjEstimation *estimation)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "estimate's round", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const bool has_advanced = try_exact(estimation) || try_round(estimation);

	if (has_advanced && !estimation->is_exact)
		estimation->needed = pages_needed(estimation);
	estimation->is_done =
		!has_advanced || estimation->is_exact || estimation->needed == 0;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return has_advanced;
}

/* An open relation cannot be truncated, altered or dropped between a cursor's fetches. */
static Cost
plan_and_open(AjEstimation *estimation, const Query *query)
{
	const PlannedStmt *plan = pg_plan_query(
		copyObject((Query *) query), estimation->question->text, 0, NULL);
	ListCell *cell;

	foreach(cell, plan->relationOids)
		estimation->relations =
			lappend(estimation->relations,
					relation_open(lfirst_oid(cell), AccessShareLock));
	return plan->planTree->total_cost;
}

/* Planning finds the pages of the partitions that the query does not rule out. */
static void
plan_both(AjEstimation *estimation)
{
	const int level = NewGUCNestLevel();

	aj_sample_use(&estimation->sample);
	PG_TRY();
	{
		aj_set_for_now("adaptive_join.enabled", "off");
		plan_and_open(estimation, estimation->question->by_page);
		estimation->exact_cost =
			plan_and_open(estimation, estimation->question->exact);
	}
	PG_FINALLY();
	{
		aj_sample_use(NULL);
	}
	PG_END_TRY();
	AtEOXact_GUC(true, level);
}

/* After an error, the resource owner does this. */
void
aj_estimation_end(const AjEstimation *estimation)
{
	ListCell *cell;

	foreach(cell, estimation->relations)
		relation_close(lfirst(cell), NoLock);
	aj_script_end(estimation->script);
}

/* The caller has set the fields that come from the function's arguments. */
void
aj_estimation_begin(AjEstimation *estimation, double confidence)
{
	AjSample *sample = &estimation->sample;
	double looks;

	estimation->script = aj_script_begin(InvalidOid, GetActiveSnapshot());
	estimation->script->is_frozen = true;
	sample->context = CurrentMemoryContext;
	sample->nround = AJ_FIRST_PAGES;
	pg_prng_seed(&sample->random, aj_seed != 0 ?
									  (uint64) aj_seed :
									  pg_prng_uint64(&pg_global_prng_state));
	plan_both(estimation);
	estimation->growth =
		estimation->is_progressive ? AJ_WATCHED_GROWTH : AJ_GROWTH;
	estimation->pace = 1;

	/* Stopping at the first bounds that look narrow favours those that are too narrow, so the looks share the risk. */
	looks =
		1 + AJ_SHORT_ROUNDS +
		floor(log(Max(AJ_LARGEST_SHARE * sample->npages / AJ_FIRST_PAGES, 1)) /
			  log(estimation->growth));
	estimation->risk = (1 - confidence) / looks;
}
