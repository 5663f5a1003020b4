/*-------------------------------------------------------------------------
 *
 * joins.c
 *	  Compute how a left, semi, anti or mark join changes.
 *
 * Changes of the left input are joined with the present right one.  Changes of the right input
 * then matter for the former left rows that they match, and most of all for those that they
 * give their first match or take their last from.  No count of matches is stored: the present
 * one less the change is the former.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "continuous/refresh.h"

typedef struct AjJoinChange
{
	AjRefresh *refresh;
	const AjPart *join;
	const AjPart *left;
	AjSpool *left_changes;
	AjSpool *right_changes;
	List *conditions;
	AjSpool *sum;
} AjJoinChange;

/* Adds a query over the former left rows, whose last column is their weight times a factor. */
static void
add_from_former_left(const AjJoinChange *change, AjSpool *into,
					 const List *targets, const char *factor, List *others,
					 List *conditions)
{
	AjScript *script = change->refresh->script;

	aj_sql_add(
		script, AJ_PLAN_SERIAL, into,
		aj_sql_select(lappend(list_copy(targets), (char *) factor),
					  lappend(list_copy(others),
							  aj_part_sql(change->refresh, change->left)),
					  conditions));
	if (change->left_changes != NULL)
		aj_sql_add(script, AJ_PLAN_SERIAL, into,
				   aj_sql_select(
					   lappend(list_copy(targets),
							   psprintf("-%s * %s",
										aj_spool_weight(change->left_changes),
										factor)),
					   lappend(list_copy(others), change->left_changes->name),
					   conditions));
}

/* Returns the former left rows whose matches have changed in number, by "gain", with their "copies". */
static AjSpool *
count_gains(const AjJoinChange *change)
{
	AjRefresh *refresh = change->refresh;
	List *fields = aj_tree_fields(refresh->tree, change->left->returns);
	List *names = aj_field_names(fields, NULL);
	char *matches = change->right_changes->name;
	AjSpool *touched = aj_spool_create(
		refresh->script, aj_field_columns(fields, "copies"), true);
	TupleDesc columns = CreateTemplateTupleDesc(touched->columns->natts + 1);
	AjSpool *gains;

	add_from_former_left(
		change, touched, names, "1::int8", NIL,
		list_make1(
			psprintf("EXISTS (%s)", aj_sql_select(NIL, list_make1(matches),
												  change->conditions))));
	aj_spool_finish(refresh->script, touched);
	for (int number = 1; number < columns->natts; number++)
		TupleDescCopyEntry(columns, (AttrNumber) number, touched->columns,
						   (AttrNumber) number);
	TupleDescInitEntry(columns, (AttrNumber) columns->natts, "gain", INT8OID,
					   -1, 0);
	gains = aj_spool_create(refresh->script, columns, true);
	names = lappend(lappend(names, "copies"),
					(char *) aj_spool_weight(change->right_changes));
	aj_sql_add(refresh->script, AJ_PLAN_SERIAL, gains,
			   aj_sql_select(names, list_make2(touched->name, matches),
							 change->conditions));
	aj_spool_free(refresh->script, touched);
	return aj_spool_finish(refresh->script, gains);
}

/* Adds the rows that the join has for a left row with or without a match, as that changes. */
static void
add_flips(const AjJoinChange *change, const AjSpool *flips, bool is_matched)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, aj_tree_fields(change->refresh->tree, change->join->returns))
	{
		const AjField *field = lfirst(cell);

		if (field == change->join->mark)
			targets = lappend(targets, is_matched ? "true" : "false");
		else if (bms_is_member(field->number, change->left->returns))
			targets = lappend(targets, aj_field_name(field));
		else
			targets =
				lappend(targets, psprintf("NULL::%s",
										  aj_sql_type(getBaseType(field->type),
													  -1, InvalidOid)));
	}
	targets = lappend(
		targets, psprintf("CASE WHEN gain %s 0 THEN copies ELSE -copies END",
						  is_matched ? ">" : "<"));
	aj_sql_add(change->refresh->script, AJ_PLAN_SERIAL, change->sum,
			   aj_sql_select(targets, list_make1(flips->name), NIL));
}

static void
add_right_changes(const AjJoinChange *change)
{
	AjRefresh *refresh = change->refresh;
	const AjPartKind kind = change->join->kind;
	AjSpool *gains = count_gains(change);
	const char *matches = aj_sql_select(
		NIL, list_make1(aj_part_sql(refresh, lsecond(change->join->inputs))),
		change->conditions);

	/* A row had no match if all that it has are gained, and has lost its last if it has none. */
	AjSpool *flips = aj_sql_rows(
		refresh->script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT * FROM %s WHERE (SELECT count(*) FROM (%s LIMIT greatest(gain, 0) + 1) m) = greatest(gain, 0)",
			gains->name, matches));

	if (kind == AJ_PART_LEFT)
		add_from_former_left(
			change, change->sum, aj_part_names(refresh, change->join),
			aj_spool_weight(change->right_changes),
			list_make1(change->right_changes->name), change->conditions);
	if (kind != AJ_PART_SEMI)
		add_flips(change, flips, false);
	if (kind == AJ_PART_SEMI || kind == AJ_PART_MARK)
		add_flips(change, flips, true);
	aj_spool_free(refresh->script, gains);
	aj_spool_free(refresh->script, flips);
}

/* An input that has no changes is NULL. */
AjSpool *
aj_join_changes(AjRefresh *refresh, const AjPart *join, AjSpool *left,
				AjSpool *right)
{
	const AjJoinChange change = {refresh,
								 join,
								 linitial(join->inputs),
								 left,
								 right,
								 aj_conditions_at(refresh, join, refresh->now),
								 aj_part_rows(refresh, join)};

	if (left != NULL)
		aj_sql_add(
			refresh->script, AJ_PLAN_SERIAL, change.sum,
			aj_join_sql(refresh, join, left->name, aj_spool_weight(left)));
	if (right != NULL)
		add_right_changes(&change);
	return aj_spool_finish(refresh->script, change.sum);
}
