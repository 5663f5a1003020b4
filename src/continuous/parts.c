/*-------------------------------------------------------------------------
 *
 * parts.c
 *	  Write the SQL for the present rows of each part of a continuous query.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "continuous/refresh.h"

static Node *
set_clock(Node *node, TimestampTz *clock)
{
	if (node != NULL && IsA(node, Param))
		return (Node *) makeConst(
			TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
			TimestampTzGetDatum(*clock), false, FLOAT8PASSBYVAL);
	return expression_tree_mutator(node, set_clock, clock);
}

char *
aj_expression_at(AjRefresh *refresh, void *expression, TimestampTz clock)
{
	return aj_sql_expression(refresh->script, set_clock(expression, &clock));
}

/* Can the conditions hold for other rows than at the last refresh?  One on CURRENT_DATE mostly cannot. */
bool
aj_clock_has_moved(const AjRefresh *refresh, void *conditions)
{
	PlannerInfo root = {.type = T_PlannerInfo, .glob = makeNode(PlannerGlobal)};
	TimestampTz before = refresh->before;
	TimestampTz now = refresh->now;

	return now != before && aj_reads_clock(conditions) &&
		   !equal(
			   estimate_expression_value(&root, set_clock(conditions, &before)),
			   estimate_expression_value(&root, set_clock(conditions, &now)));
}

List *
aj_conditions_at(AjRefresh *refresh, const AjPart *part, TimestampTz clock)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, part->conditions)
		conditions =
			lappend(conditions, aj_expression_at(refresh, lfirst(cell), clock));
	return conditions;
}

List *
aj_part_names(const AjRefresh *refresh, const AjPart *part)
{
	return aj_field_names(aj_tree_fields(refresh->tree, part->returns), NULL);
}

static char *
match_sql(AjRefresh *refresh, const AjPart *join)
{
	return psprintf(
		"EXISTS (%s)",
		aj_sql_select(NIL,
					  list_make1(aj_part_sql(refresh, lsecond(join->inputs))),
					  aj_conditions_at(refresh, join, refresh->now)));
}

/* The select list that computes the part's fields from those of its inputs. */
List *
aj_part_targets(AjRefresh *refresh, const AjPart *part)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, aj_tree_fields(refresh->tree, part->returns))
	{
		const AjField *field = lfirst(cell);
		const char *value = aj_field_name(field);

		if (part->kind == AJ_PART_TABLE)
			value = quote_identifier(
				get_attname(part->source->table, field->attribute, false));
		else if (field == part->mark)
			value = match_sql(refresh, part);
		else if (field->home == part)
			value = aj_sql_expression(refresh->script, field->expression);
		targets =
			lappend(targets, psprintf("%s AS %s", value, aj_field_name(field)));
	}
	return targets;
}

/* Joins some rows of the left input with the present right one.  The weight may be NULL. */
char *
aj_join_sql(AjRefresh *refresh, const AjPart *join, const char *left,
			const char *weight)
{
	List *targets = aj_part_targets(refresh, join);
	List *conditions = NIL;

	if (join->kind == AJ_PART_LEFT)
		left = psprintf(
			"%s LEFT JOIN %s ON %s", left,
			aj_part_sql(refresh, lsecond(join->inputs)),
			aj_sql_list(
				lappend(aj_conditions_at(refresh, join, refresh->now), "true"),
				" AND "));
	else if (join->kind != AJ_PART_MARK)
		conditions = list_make1(
			psprintf("%s%s", join->kind == AJ_PART_ANTI ? "NOT " : "",
					 match_sql(refresh, join)));
	return aj_sql_select(weight != NULL ? lappend(targets, (char *) weight) :
										  targets,
						 list_make1((char *) left), conditions);
}

static char *
query_of(AjRefresh *refresh, const AjPart *part)
{
	List *from = NIL;
	ListCell *cell;

	switch (part->kind)
	{
		case AJ_PART_TABLE:
			from = list_make1(psprintf("%s%s",
									   get_rel_relkind(part->source->table) ==
											   RELKIND_RELATION ?
										   "ONLY " :
										   "",
									   aj_sql_table(part->source->table)));
			break;
		case AJ_PART_BLOCK:
			foreach(cell, part->inputs)
				from = lappend(from, aj_part_sql(refresh, lfirst(cell)));
			break;
		case AJ_PART_GROUPS:
			return aj_groups_sql(
				refresh, part,
				aj_sql_helper(refresh->script, part->groups->table));
		default:
			return aj_join_sql(refresh, part,
							   aj_part_sql(refresh, linitial(part->inputs)),
							   NULL);
	}
	return aj_sql_select(aj_part_targets(refresh, part), from,
						 aj_conditions_at(refresh, part, refresh->now));
}

/* Returns an item for FROM.  Groups are read from their state, which must be up to date. */
char *
aj_part_sql(AjRefresh *refresh, const AjPart *part)
{
	check_stack_depth();
	return psprintf("(%s) p%d", query_of(refresh, part), part->number);
}

/* Begins netted rows for the part's changes. */
AjSpool *
aj_part_rows(AjRefresh *refresh, const AjPart *part)
{
	return aj_spool_create(
		refresh->script,
		aj_field_columns(aj_tree_fields(refresh->tree, part->returns),
						 psprintf("w%d", part->number)),
		true);
}
