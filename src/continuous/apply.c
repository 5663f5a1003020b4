/*-------------------------------------------------------------------------
 *
 * apply.c
 *	  Write signed rows to a table, touching only the rows that change.
 *
 * These are ordinary statements, so the table's triggers, constraints and publications apply.
 * Deletions come first and insertions last, which suits the user's unique indexes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "continuous/refresh.h"

char *
aj_hash_sql(AjScript *script, const List *values)
{
	return aj_sql_call(script, script->home->hash_function,
					   list_truncate(list_copy(values), FUNC_MAX_ARGS));
}

static int64
write_rows(AjScript *script, const AjTarget *target, const char *sql)
{
	int64 count;

	*aj_guard_pass() = &target->guarded;
	PG_TRY();
	{
		count = aj_sql_run(script, AJ_PLAN_BY_INDEX, sql);
	}
	PG_FINALLY();
	{
		*aj_guard_pass() = NULL;
	}
	PG_END_TRY();
	return count;
}

/* The nth row that goes with some identity is paired with the nth that comes with it. */
static char *
pairing_sql(AjScript *script, const AjTarget *target)
{
	return psprintf(
		"%1$s AS identity, row_number() OVER (PARTITION BY %1$s) AS nth",
		aj_hash_sql(script, lcons("0", aj_field_names(target->identity, "d"))));
}

/* Finds as many of the table's rows as have gone, by their "tid". */
static AjSpool *
find_removed(AjScript *script, const AjTarget *target, const AjSpool *changes,
			 bool is_paired)
{
	const List *fields = aj_field_names(target->fields, "d");
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, target->columns)
		columns = lappend(columns, psprintf("t.%s", (char *) lfirst(cell)));
	return aj_sql_rows(
		script, AJ_PLAN_BY_INDEX,
		psprintf(
			"SELECT t.tid, %1$s FROM %2$s d, LATERAL (SELECT t.ctid AS tid FROM ONLY %3$s t WHERE %4$s = %5$s AND record_image_eq(ROW(%6$s), ROW(%7$s)) "
			"LIMIT greatest(-d.%8$s, 0)) t WHERE d.%8$s < 0",
			is_paired ? pairing_sql(script, target) : "0", changes->name,
			target->name, aj_hash_sql(script, columns),
			aj_hash_sql(script, fields), aj_sql_list(columns, ", "),
			aj_sql_list(fields, ", "), aj_spool_weight(changes)));
}

static int64
delete_rows(AjScript *script, const AjTarget *target, const char *from)
{
	return write_rows(
		script, target,
		psprintf("DELETE FROM ONLY %s t USING %s d WHERE t.ctid = d.tid",
				 target->name, from));
}

static int64
insert_rows(AjScript *script, const AjTarget *target, const char *from)
{
	return write_rows(
		script, target,
		psprintf("INSERT INTO %s (%s) SELECT %s FROM %s d", target->name,
				 aj_sql_list(target->columns, ", "),
				 aj_sql_list(aj_field_names(target->fields, NULL), ", "),
				 from));
}

static int64
write_pairs(AjScript *script, const AjTarget *target, const AjSpool *removed,
			const char *added, int64 nadded)
{
	AjSpool *pairs = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT r.tid, d.* FROM %s r FULL JOIN (SELECT *, %s FROM %s d) d USING (identity, nth)",
			removed->name, pairing_sql(script, target), added));
	const int64 updates = removed->count + nadded - pairs->count;
	int64 count = 0;

	if (updates < removed->count)
		count += delete_rows(
			script, target,
			psprintf("(SELECT tid FROM %s WHERE nth IS NULL)", pairs->name));
	if (updates > 0)
		count += write_rows(
			script, target,
			psprintf(
				"UPDATE ONLY %s t SET (%s) = ROW(%s) FROM %s d WHERE t.ctid = d.tid AND d.nth IS NOT NULL",
				target->name, aj_sql_list(target->columns, ", "),
				aj_sql_list(aj_field_names(target->fields, "d"), ", "),
				pairs->name));
	if (updates < nadded)
		count += insert_rows(
			script, target,
			psprintf("(SELECT * FROM %s WHERE tid IS NULL)", pairs->name));
	aj_spool_free(script, pairs);
	return count;
}

/*
 * Returns the number of rows written.  If the table lacks a row that has gone, it writes
 * nothing and returns -1.
 */
int64
aj_apply(AjScript *script, const AjTarget *target, const AjSpool *changes)
{
	const bool is_paired = target->has_updates && changes->added > 0;
	const char *added = psprintf("(SELECT *, generate_series(1, %s) FROM %s)",
								 aj_spool_weight(changes), changes->name);
	AjSpool *removed;
	int64 count;

	if (changes->removed == 0)
		return changes->count > 0 ? insert_rows(script, target, added) : 0;
	removed = find_removed(script, target, changes, is_paired);
	if (removed->count != changes->removed)
		count = -1;
	else if (is_paired)
		count = write_pairs(script, target, removed, added, changes->added);
	else
	{
		count = delete_rows(script, target, removed->name);
		if (changes->added > 0)
			count += insert_rows(script, target, added);
	}
	aj_spool_free(script, removed);
	return count;
}
