/*-------------------------------------------------------------------------
 *
 * sql.h
 *	  Run the statements that a refresh generates, and hold the rows that pass between them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_CONTINUOUS_SQL_H
#define AJ_CONTINUOUS_SQL_H

#include "executor/tuptable.h"
#include "nodes/pg_list.h"
#include "utils/guc.h"
#include "utils/queryenvironment.h"
#include "utils/snapshot.h"
#include "utils/tuplesort.h"
#include "utils/tuplestore.h"

/* The extension as it is installed in this database. */
typedef struct AjInstallation
{
	Oid extension;
	Oid schema;

	/* This role owns the logs and the other helper tables, so that no user can read them. */
	Oid keeper;
	Oid capture_function;
	Oid guard_function;
	Oid hash_function;

	/* The table that has a row for each query that has been refreshed. */
	Oid status;
} AjInstallation;

/*
 * What a series of statements share.  In their text, $1 and so on stand for expressions,
 * whose Vars are fields: see tree.h.  So no text of a user's is ever parsed again.
 */
typedef struct AjScript
{
	const AjInstallation *home;
	MemoryContext context;

	/* Each statement has this snapshot, and sees the writes of those before. */
	Snapshot snapshot;
	List *expressions;

	/* These tables are used with the keeper's rights. */
	List *helpers;

	/* The statements can read each of the AjRows by its name. */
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
 * Rows in memory or a temporary file, until aj_rows_free() or the end of their script.
 *
 * The last column of signed rows is an int8 weight, which says how many such rows came or
 * went.  Netted ones are sorted by a hash as they are added.  Finishing them adds up the
 * weights of rows that have the same bytes, and drops those that come to nothing.
 */
typedef struct AjRows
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
} AjRows;

/* sql.c */
extern AjScript *aj_script_begin(const AjInstallation *home, Snapshot snapshot);
extern void aj_script_end(AjScript *script);
extern void aj_script_give_up(void);
extern char *aj_sql_expression(AjScript *script, void *expression);
extern char *aj_sql_constant(AjScript *script, Oid type, Datum value);
extern char *aj_sql_list(const List *texts, const char *separator);
extern char *aj_sql_select(const List *targets, const List *from,
						   const List *conditions);
extern char *aj_sql_table(Oid table);
extern char *aj_sql_helper(AjScript *script, Oid table);
extern char *aj_sql_type(Oid type, int32 typmod, Oid collation);
extern int64 aj_sql_run(AjScript *script, AjPlanning planning, const char *sql);
extern void aj_sql_add(AjScript *script, AjPlanning planning, AjRows *into,
					   const char *sql);
extern AjRows *aj_sql_rows(AjScript *script, AjPlanning planning,
						   const char *sql);
extern Datum aj_sql_value(AjScript *script, AjPlanning planning,
						  const char *sql);

/* rows.c */
extern AjRows *aj_rows_create(AjScript *script, TupleDesc columns,
							  bool is_netted);
extern void aj_rows_put(AjRows *rows, TupleTableSlot *slot);
extern AjRows *aj_rows_finish(AjScript *script, AjRows *rows);
extern bool aj_rows_next(AjRows *rows);
extern void aj_rows_free(AjScript *script, AjRows *rows);

/* Changes a setting until the current nest level ends. */
static inline void
aj_set_for_now(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
}

/* A value of the row that aj_rows_next() has found, counting from 0. */
static inline Datum
aj_rows_value(const AjRows *rows, int column)
{
	return rows->slot->tts_values[column];
}

static inline const char *
aj_rows_weight(const AjRows *rows)
{
	return NameStr(
		TupleDescAttr(rows->columns, rows->columns->natts - 1)->attname);
}

#endif
