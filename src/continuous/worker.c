/*-------------------------------------------------------------------------
 *
 * worker.c
 *	  The background worker that refreshes a database's continuous queries when they are due.
 *
 * It runs only while the database has a query with an interval.  Whoever makes one starts it,
 * and when the server starts, a launcher starts one in each database to look.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "catalog/pg_type.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "continuous/continuous.h"
#include "continuous/refresh.h"

/* In milliseconds.  New queries are seen this soon, and DROP DATABASE waits five times as long. */
#define AJ_LONGEST_NAP 1000

/* The launcher gives a worker this many short naps to find nothing and free its slot. */
#define AJ_SHORT_NAP 10
#define AJ_LOOKING_NAPS 50

#define AJ_RESTART_SECONDS 2

/* A query whose table is locked for longer than this does not hold up the others. */
#define AJ_WORKER_LOCK_TIMEOUT "2s"

PGDLLEXPORT void aj_launcher_main(Datum argument);
PGDLLEXPORT void aj_worker_main(Datum argument);

typedef struct AjAppointment
{
	Oid table;
	int64 interval;
	TimestampTz due;
} AjAppointment;

static bool is_preloaded;
static bool has_connected;
static ProcessUtility_hook_type previous_utility;

static BackgroundWorker
describe(const char *function, const char *kind, Oid database)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS |
								   BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = AJ_RESTART_SECONDS,
							   .bgw_library_name = "adaptive_join",
							   .bgw_main_arg = ObjectIdGetDatum(database)};

	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	strlcpy(worker.bgw_name, kind, BGW_MAXLEN);
	strlcpy(worker.bgw_type, kind, BGW_MAXLEN);
	return worker;
}

/* Returns NULL if no slot is free. */
static BackgroundWorkerHandle *
start_worker(Oid database)
{
	BackgroundWorker worker =
		describe("aj_worker_main", "adaptive_join refresher", database);
	BackgroundWorkerHandle *handle;

	return RegisterDynamicBackgroundWorker(&worker, &handle) ? handle : NULL;
}

static void
complain_of_slots(int level)
{
	ereport(
		level,
		(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
		 errmsg("could not start a background worker for continuous queries"),
		 errhint("Raise \"max_worker_processes\".")));
}

/* Sees to it that this database has a worker when the transaction ends, or reports why not. */
void
aj_worker_require(int level)
{
	static TransactionId provided_for;

	if (!is_preloaded)
	{
		ereport(
			level,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "refresh_every needs adaptive_join in \"shared_preload_libraries\""),
			 errhint(
				 "Add it there and restart the server, or call adaptive_join_refresh() yourself.")));
		return;
	}

	/* A worker does not end while this is held. */
	aj_lock(AJ_LOCK_SCHEDULE, InvalidOid, ShareLock);
	if (provided_for == GetCurrentTransactionId() ||
		!aj_try_lock(AJ_LOCK_WORKER, InvalidOid, ShareLock))
		return;
	aj_unlock(AJ_LOCK_WORKER, InvalidOid, ShareLock);
	if (start_worker(MyDatabaseId) != NULL)
		provided_for = GetCurrentTransactionId();
	else
		complain_of_slots(level);
}

static void
nap(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/* Returns NULL if the database lacks the extension. */
static AjInstallation *
begin_transaction(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	return aj_find_installation();
}

static void
commit_transaction(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
}

/* Returns the AjAppointments of the database's queries, in the caller's context. */
static List *
read_schedule(const AjInstallation *home, MemoryContext context)
{
	List *schedule = NIL;
	AjScript *script;
	AjSpool *rows;

	if (home == NULL)
		return NIL;
	script = aj_begin_at_home(home, GetLatestSnapshot());
	rows = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT name, microseconds, coalesce(attempted, '1000-01-01') FROM (%s) d LEFT JOIN %s USING (name) WHERE microseconds > 0 ORDER BY 1",
			aj_definitions_sql(home), aj_sql_helper(script, home->status)));
	while (aj_spool_next(rows))
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		AjAppointment *appointment = palloc(sizeof(AjAppointment));

		appointment->table = DatumGetObjectId(aj_spool_value(rows, 0));
		appointment->interval = DatumGetInt64(aj_spool_value(rows, 1));
		appointment->due = DatumGetTimestampTz(aj_spool_value(rows, 2)) +
						   appointment->interval;
		schedule = lappend(schedule, appointment);
		MemoryContextSwitchTo(caller);
	}
	aj_script_end(script);
	return schedule;
}

/* Ends the process if nothing is scheduled, nor about to be, or if DDL is waiting for the database. */
static List *
plan_round(MemoryContext context)
{
	List *schedule = read_schedule(begin_transaction(), context);
	LOCKTAG database;

	SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId,
					   0);
	if (LockAcquire(&database, RowExclusiveLock, false, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		proc_exit(1);
	if (schedule == NIL &&
		aj_try_lock(AJ_LOCK_SCHEDULE, InvalidOid, ExclusiveLock))
	{
		AcceptInvalidationMessages();
		if ((schedule = read_schedule(aj_find_installation(), context)) == NIL)
		{
			LockRelease(aj_lock_tag(AJ_LOCK_WORKER, InvalidOid), ExclusiveLock,
						true);
			proc_exit(0);
		}
	}
	commit_transaction();
	return schedule;
}

/* A query that someone else is refreshing, or has just dropped, is passed over. */
static AjInstallation *
begin_work_on(Oid table)
{
	AjInstallation *home = begin_transaction();

	return home != NULL && aj_try_lock(AJ_LOCK_REFRESH, table, ExclusiveLock) &&
				   SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)) ?
			   home :
			   NULL;
}

static void
record_error(Oid table, const char *message)
{
	const AjInstallation *home = begin_work_on(table);

	if (home != NULL)
	{
		AjScript *script = aj_begin_at_home(home, GetLatestSnapshot());

		aj_sql_run(
			script, AJ_PLAN_SERIAL,
			psprintf(
				"INSERT INTO %s (name, attempted, error) VALUES (%u, now(), %s) ON CONFLICT (name) DO UPDATE SET attempted = now(), error = excluded.error",
				aj_sql_helper(script, home->status), table,
				aj_sql_constant(script, TEXTOID,
								CStringGetTextDatum(message))));
		aj_script_end(script);
	}
	commit_transaction();
}

static void
refresh_one(Oid table, MemoryContext context)
{
	PG_TRY();
	{
		const AjInstallation *home = begin_work_on(table);

		if (home != NULL)
		{
			pgstat_report_activity(
				STATE_RUNNING, psprintf("refreshing %s", aj_sql_table(table)));
			aj_refresh(home, table, true);
		}
		commit_transaction();
	}
	PG_CATCH();
	{
		const ErrorData *error;

		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		record_error(table, error->message);
	}
	PG_END_TRY();
	pgstat_report_activity(STATE_IDLE, NULL);
}

/* Refreshes each query that is due, and returns the time of the next round. */
static TimestampTz
do_round(MemoryContext context)
{
	TimestampTz next =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), AJ_LONGEST_NAP);
	const List *schedule = plan_round(context);
	ListCell *cell;

	foreach(cell, schedule)
	{
		const AjAppointment *appointment = lfirst(cell);
		const TimestampTz now = GetCurrentTimestamp();

		if (appointment->due <= now)
			refresh_one(appointment->table, context);
		next = Min(next, appointment->due <= now ? now + appointment->interval :
												   appointment->due);
	}
	pgstat_report_stat(false);

	/* With nothing scheduled, a transaction is about to make the first query. */
	return schedule != NIL ? next :
							 TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
														 AJ_LONGEST_NAP / 10);
}

/* The postmaster restarts a worker after any other exit code, even if its database is gone. */
static void
stay_down_without_database(int code, Datum argument)
{
	if (!has_connected && code != 0)
		proc_exit(0);
}

static void
connect_to(Oid database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	on_proc_exit(stay_down_without_database, 0);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	has_connected = true;
	SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_SUSET,
					PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_SUSET,
					PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", AJ_WORKER_LOCK_TIMEOUT, PGC_SUSET,
					PGC_S_OVERRIDE);
}

void
aj_worker_main(Datum argument)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "refresher's round", ALLOCSET_DEFAULT_SIZES);

	connect_to(DatumGetObjectId(argument));

	/* Others take this lock for a moment, to see whether a worker has it. */
	for (int naps = 0;
		 LockAcquire(aj_lock_tag(AJ_LOCK_WORKER, InvalidOid), ExclusiveLock,
					 true, true) == LOCKACQUIRE_NOT_AVAIL;
		 naps++)
	{
		if (naps == AJ_LOOKING_NAPS)
			return;
		nap(AJ_SHORT_NAP);
	}
	for (;;)
	{
		const TimestampTz next = do_round(context);

		MemoryContextSwitchTo(TopMemoryContext);
		MemoryContextReset(context);
		nap(Max(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), next),
				1));
	}
}

static List *
list_databases(void)
{
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		const FormData_pg_database *database =
			(Form_pg_database) GETSTRUCT(tuple);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		if (database->datallowconn && !database->datistemplate)
			databases = lappend_oid(databases, database->oid);
		MemoryContextSwitchTo(caller);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	return databases;
}

void
aj_launcher_main(Datum argument)
{
	ListCell *cell;

	connect_to(InvalidOid);
	foreach(cell, list_databases())
	{
		BackgroundWorkerHandle *handle = start_worker(lfirst_oid(cell));
		pid_t pid;

		if (handle == NULL)
			complain_of_slots(LOG);
		for (; handle == NULL; handle = start_worker(lfirst_oid(cell)))
			nap(AJ_LONGEST_NAP);
		for (int naps = 0; naps < AJ_LOOKING_NAPS &&
						   GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED;
			 naps++)
			nap(AJ_SHORT_NAP);
	}
}

/* A restore makes a query by making its guard. */
static void
process_utility(PlannedStmt *statement, const char *text, bool is_read_only,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver,
				QueryCompletion *completion)
{
	const CreateTrigStmt *trigger = (CreateTrigStmt *) statement->utilityStmt;
	const bool schedules = IsA(trigger, CreateTrigStmt) &&
						   strcmp(trigger->trigname, AJ_GUARD_NAME) == 0 &&
						   trigger->args != NIL &&
						   strcmp(strVal(linitial(trigger->args)), "0") != 0;

	(previous_utility ? previous_utility : standard_ProcessUtility)(
		statement, text, is_read_only, context, parameters, environment,
		receiver, completion);
	if (schedules)
		aj_worker_require(WARNING);
}

void
aj_workers_install(void)
{
	BackgroundWorker launcher =
		describe("aj_launcher_main", "adaptive_join launcher", InvalidOid);

	/* Nothing may change a database while pg_upgrade has it. */
	if (IsBinaryUpgrade)
		return;
	is_preloaded = true;
	if (max_worker_processes > 1)
		RegisterBackgroundWorker(&launcher);
	previous_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
