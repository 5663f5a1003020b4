/*-------------------------------------------------------------------------
 *
 * script.h
 *	  Run the statements that the extension generates, and hold the rows that pass between them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SCRIPT_SCRIPT_H
#define AJ_SCRIPT_SCRIPT_H

#include "datatype/timestamp.h"
#include "executor/tuptable.h"
#include "nodes/parsenodes.h"
#include "utils/guc.h"
#include "utils/queryenvironment.h"
#include "utils/resowner.h"
#include "utils/snapshot.h"
#include "utils/tuplesort.h"
#include "utils/tuplestore.h"

/*
 * What a series of statements share.  In their text, $1 and so on stand for expressions,
 * whose Vars are fields: see continuous/tree.h.  So no text of a user's is ever parsed again.
 */
typedef struct AjScript
{
	/* This is the caller's, for the functions that it passes the script to. */
	const struct AjInstallation *home;
	MemoryContext context;

	/* Each statement has this snapshot, and sees the writes of those before. */
	Snapshot snapshot;

	/* If this is set, they do not see what the transaction writes after the snapshot. */
	bool is_frozen;
	List *expressions;

	/* These tables are used with the keeper's rights. */
	List *helpers;
	Oid keeper;

	/* The statements can read each of the AjSpool by its name. */
	List *rows;
	QueryEnvironment *environment;

	/* Past this time, by aj_nanoseconds(), the script gives up.  0 means never. */
	int64 deadline;
} AjScript;

typedef enum AjPlanning
{
	AJ_PLAN_SERIAL,
	AJ_PLAN_PARALLEL,

	/* Tables have no statistics that would show that an index or a TID is the way. */
	AJ_PLAN_BY_INDEX
} AjPlanning;

/*
 * Rows in memory or a temporary file, until aj_spool_free() or the end of their script.
 *
 * The last column of signed rows is an int8 weight, which says how many such rows came or
 * went.  Netted ones are sorted by a hash as they are added.  Finishing them adds up the
 * weights of rows that have the same bytes, and drops those that come to nothing.
 */
typedef struct AjSpool
{
	char *name;
	TupleDesc columns;
	Tuplestorestate *store;
	TupleTableSlot *slot;
	Tuplesortstate *sort;
	TupleTableSlot *hashed;

	/* These are set by finishing.  The last two are for netted rows. */
	int64 count;
	int64 added;
	int64 removed;
} AjSpool;

/* statements.c */
extern AjScript *aj_script_begin(Oid keeper, Snapshot snapshot);
extern void aj_script_end(AjScript *script);
extern void aj_script_give_up(void);
extern char *aj_sql_expression(AjScript *script, void *expression);
extern char *aj_sql_constant(AjScript *script, Oid type, Datum value);
extern char *aj_sql_call(AjScript *script, Oid function, const List *arguments);
extern char *aj_sql_list(const List *texts, const char *separator);
extern char *aj_sql_select(const List *targets, const List *from,
						   const List *conditions);
extern char *aj_sql_table(Oid table);
extern char *aj_sql_helper(AjScript *script, Oid table);
extern char *aj_sql_type(Oid type, int32 typmod, Oid collation);
extern int64 aj_sql_run(AjScript *script, AjPlanning planning, const char *sql);
extern void aj_sql_add(AjScript *script, AjPlanning planning, AjSpool *into,
					   const char *sql);
extern AjSpool *aj_sql_rows(AjScript *script, AjPlanning planning,
							const char *sql);
extern Datum aj_sql_value(AjScript *script, AjPlanning planning,
						  const char *sql);

extern void aj_query_add(AjScript *script, AjPlanning planning, AjSpool *into,
						 Query *query, const char *text);

/* users.c */
extern Query *aj_parse_select(const char *text, const char *product,
							  RawStmt **raw);

extern void aj_point_into_query(void *text);
extern ErrorData *aj_try_read_only(void (*work)(void *), void *argument);
extern ErrorData *aj_undo_subtransaction(MemoryContext caller,
										 ResourceOwner owner);

/* spool.c */
extern AjSpool *aj_spool_create(AjScript *script, TupleDesc columns,
								bool is_netted);
extern void aj_spool_put(AjSpool *rows, TupleTableSlot *slot);
extern AjSpool *aj_spool_finish(AjScript *script, AjSpool *rows);
extern bool aj_spool_next(AjSpool *rows);
extern void aj_spool_rewind(AjSpool *rows);
extern void aj_spool_free(AjScript *script, AjSpool *rows);

/* Changes a setting until the current nest level ends. */
static inline void
aj_set_for_now(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
}

/*
 * A user's function or trigger may have set the search path since it was last made safe.
 * Returns the nest level to end.
 */
static inline int
aj_use_safe_path(void)
{
	const int level = NewGUCNestLevel();

	aj_set_for_now("search_path", "pg_catalog, pg_temp");
	return level;
}

static inline double
aj_microseconds(const Interval *interval)
{
	return (double) interval->time +
		   (interval->day + (double) interval->month * DAYS_PER_MONTH) *
			   USECS_PER_DAY;
}

/* A value of the row that aj_spool_next() has found, counting from 0. */
static inline Datum
aj_spool_value(const AjSpool *rows, int column)
{
	return rows->slot->tts_values[column];
}

static inline const char *
aj_spool_weight(const AjSpool *rows)
{
	return NameStr(
		TupleDescAttr(rows->columns, rows->columns->natts - 1)->attname);
}

#endif
