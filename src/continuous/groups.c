/*-------------------------------------------------------------------------
 *
 * groups.c
 *	  Keep the state of GROUP BY and DISTINCT, and compute how their rows change.
 *
 * Counts and exact sums take changes in either direction.  A group is recomputed from its
 * input if it may have lost an extreme, a float or a number that is not finite.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/typcache.h"

#include "continuous/refresh.h"

/* The select lists of the statement that merges changes into the state. */
typedef struct AjMerge
{
	const char *weight;

	/* The rows of the state and the changes get the same columns, and are then aggregated. */
	List *state;
	List *changes;
	List *merged;

	/* If one of these holds, the merged row is not to be trusted. */
	List *losses;
} AjMerge;

static List *
all_keys(const AjGroups *groups)
{
	return list_concat_copy(groups->keys, groups->subkeys);
}

static char *
key_list(const List *keys)
{
	return aj_sql_list(aj_field_names(keys, NULL), ", ");
}

static char *
group_by(const List *keys)
{
	return keys != NIL ? psprintf(" GROUP BY %s", key_list(keys)) : "";
}

static List *
stored_totals(const AjGroups *groups)
{
	List *totals = NIL;
	ListCell *cell;

	foreach(cell, groups->totals)
	{
		if (((AjTotal *) lfirst(cell))->kind != AJ_TOTAL_DISTINCT)
			totals = lappend(totals, lfirst(cell));
	}
	return totals;
}

/* The columns of the state, but for the hash of its keys. */
static List *
stored_fields(const AjGroups *groups)
{
	List *fields = all_keys(groups);
	ListCell *cell;

	foreach(cell, stored_totals(groups))
		fields = lappend(fields, ((AjTotal *) lfirst(cell))->result);
	return fields;
}

Oid
aj_groups_create_table(const AjTree *tree, const AjPart *part, const char *name)
{
	return aj_create_helper(
		tree->home, name,
		psprintf("%s, hash int8",
				 aj_field_definitions(stored_fields(part->groups))),
		"hash");
}

static char *
function_of(const AjTotal *total)
{
	return quote_qualified_identifier(
		get_namespace_name(get_func_namespace(total->function)),
		get_func_name(total->function));
}

static char *
type_of(const AjTotal *total)
{
	return aj_sql_type(total->result->type, -1, InvalidOid);
}

/* Equal keys have equal hashes.  The alias may be NULL. */
static char *
hash_of_keys(const AjRefresh *refresh, const AjGroups *groups,
			 const char *alias)
{
	List *values = list_make1("0");
	ListCell *cell;

	foreach(cell, groups->keys)
	{
		const AjField *key = lfirst(cell);
		char *name =
			linitial(aj_field_names(list_make1((AjField *) key), alias));

		if (aj_equals_are_identical(aj_field_var(key)))
			values = lappend(values, name);
		else if (OidIsValid(lookup_type_cache(key->type, TYPECACHE_HASH_PROC)
								->hash_proc))
			values = lappend(values, psprintf("hash_record(ROW(%s))", name));
	}
	return aj_hash_sql(refresh->script, values);
}

static char *
operator_sql(const char *left, Oid operator, const char * right, Oid type)
{
	const Oid base = getBaseType(type);
	const char *cast =
		base != type ? psprintf("::%s", aj_sql_type(base, -1, InvalidOid)) : "";
	StringInfoData sql;

	initStringInfo(&sql);
	generate_operator_clause(&sql, psprintf("%s%s", left, cast), base, operator,
							 psprintf("%s%s", right, cast), base);
	return sql.data;
}

/* Conditions that the row with the alias is of the group d.  Only without nulls can indexes of the input serve. */
static List *
same_keys(const AjGroups *groups, const char *alias, bool with_nulls)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, groups->keys)
	{
		const AjField *key = lfirst(cell);
		const char *left = psprintf("%s.%s", alias, aj_field_name(key));
		const char *right = psprintf("d.%s", aj_field_name(key));
		char *equal = operator_sql(
			left, lookup_type_cache(key->type, TYPECACHE_EQ_OPR)->eq_opr, right,
			key->type);

		conditions =
			lappend(conditions, with_nulls ?
									psprintf("(%s OR num_nonnulls(%s, %s) = 0)",
											 equal, left, right) :
									equal);
	}
	return conditions;
}

/* Lets all rows of a group spell its keys alike, and as the same row does each time. */
static char *
with_one_spelling(const AjGroups *groups, const char *state)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, stored_fields(groups))
	{
		char *name = aj_field_name(lfirst(cell));

		if (list_member_ptr(groups->keys, lfirst(cell)) &&
			!aj_equals_are_identical(aj_field_var(lfirst(cell))))
			name = psprintf(
				"first_value(%1$s) OVER (PARTITION BY %2$s ORDER BY %3$s) AS %1$s",
				name, key_list(groups->keys), key_list(groups->subkeys));
		targets = lappend(targets, name);
	}
	return psprintf("(%s) s",
					aj_sql_select(targets, list_make1((char *) state), NIL));
}

/* Returns a query for the part's rows, from some groups' state.  The same state gives the same bytes. */
char *
aj_groups_sql(AjRefresh *refresh, const AjPart *part, const char *state)
{
	const AjGroups *groups = part->groups;
	const char *order =
		groups->subkeys != NIL ?
			psprintf(" ORDER BY %s", key_list(groups->subkeys)) :
			"";
	List *targets = aj_field_names(groups->keys, NULL);
	ListCell *cell;

	if (groups->subkeys == NIL && groups->keys != NIL)
		return aj_sql_select(aj_part_names(refresh, part),
							 list_make1((char *) state), NIL);
	foreach(cell, groups->totals)
	{
		const AjTotal *total = lfirst(cell);
		const char *name = aj_field_name(total->result);
		const char *value;

		if (total->kind == AJ_TOTAL_COUNT)
			value = psprintf("coalesce(sum(%s), 0)", name);
		else if (total->kind == AJ_TOTAL_DISTINCT)
			value = psprintf("%s(DISTINCT %s)", function_of(total),
							 aj_field_name(total->argument));
		else
			value = psprintf(
				"%s(%s%s)",
				total->kind == AJ_TOTAL_EXTREME ? function_of(total) : "sum",
				name, order);
		targets = lappend(
			targets, psprintf("%s::%s AS %s", value, type_of(total), name));
	}
	return aj_sql_select(
		aj_part_names(refresh, part),
		list_make1(psprintf(
			"(%s%s) g",
			aj_sql_select(targets,
						  list_make1(groups->subkeys != NIL ?
										 with_one_spelling(groups, state) :
										 (char *) state),
						  NIL),
			group_by(groups->keys))),
		NIL);
}

/* Adds the state for the input's present rows that meet the conditions. */
static void
compute(AjRefresh *refresh, const AjPart *part, List *conditions, AjSpool *into)
{
	const List *keys = all_keys(part->groups);
	List *targets = aj_field_names(keys, NULL);
	ListCell *cell;

	foreach(cell, stored_totals(part->groups))
	{
		const AjTotal *total = lfirst(cell);

		targets = lappend(targets, psprintf("%s(%s)", function_of(total),
											total->argument != NULL ?
												aj_field_name(total->argument) :
												"*"));
	}
	aj_sql_add(refresh->script, AJ_PLAN_PARALLEL, into,
			   psprintf("%s%s",
						aj_sql_select(targets,
									  list_make1(aj_part_sql(
										  refresh, linitial(part->inputs))),
									  conditions),
						keys != NIL ? group_by(keys) : " HAVING count(*) > 0"));
}

static AjSpool *
begin_state(AjRefresh *refresh, const AjGroups *groups)
{
	return aj_spool_create(
		refresh->script, aj_field_columns(stored_fields(groups), NULL), false);
}

static void
store(AjRefresh *refresh, const AjGroups *groups, AjSpool *state)
{
	aj_spool_finish(refresh->script, state);
	aj_sql_run(refresh->script, AJ_PLAN_SERIAL,
			   psprintf("INSERT INTO %s SELECT *, %s FROM %s",
						aj_sql_helper(refresh->script, groups->table),
						hash_of_keys(refresh, groups, NULL), state->name));
}

void
aj_groups_recompute(AjRefresh *refresh, const AjPart *part)
{
	AjSpool *state = begin_state(refresh, part->groups);

	compute(refresh, part, NIL, state);
	aj_empty_helper(refresh->script, part->groups->table);
	store(refresh, part->groups, state);
	aj_spool_free(refresh->script, state);
}

/* Removes and returns the state of the groups that the changes touch. */
static AjSpool *
take_state(AjRefresh *refresh, const AjGroups *groups, const AjSpool *changes)
{
	AjScript *script = refresh->script;
	const char *table = aj_sql_helper(script, groups->table);
	List *conditions =
		lappend(same_keys(groups, "t", true),
				psprintf("t.hash = %s", hash_of_keys(refresh, groups, "d")));
	const char *touched = groups->keys != NIL ?
							  psprintf("SELECT DISTINCT %s FROM %s",
									   key_list(groups->keys), changes->name) :
							  "SELECT";
	AjSpool *state = aj_sql_rows(
		script, AJ_PLAN_BY_INDEX,
		psprintf(
			"SELECT t.* FROM (%s) d, LATERAL (SELECT t.*, t.ctid AS tid FROM %s t WHERE %s OFFSET 0) t",
			touched, table, aj_sql_list(conditions, " AND ")));

	aj_sql_run(script, AJ_PLAN_BY_INDEX,
			   psprintf("DELETE FROM %s t USING %s d WHERE t.ctid = d.tid",
						table, state->name));
	return state;
}

static void
add_column(AjMerge *merge, const char *name, const char *in_state,
		   const char *in_changes)
{
	merge->state = lappend(merge->state, psprintf("%s AS %s", in_state, name));
	merge->changes = lappend(merge->changes, (char *) in_changes);
}

static char *
merge_sum(AjMerge *merge, const AjTotal *total, const char *name,
		  const char *argument)
{
	const char *gone = psprintf("%s_gone", name);

	add_column(merge, name, name,
			   psprintf("(%1$s::%2$s * %3$s)::%2$s", argument, type_of(total),
						merge->weight));
	if (total->kind == AJ_TOTAL_FLOAT_SUM || total->result->type == NUMERICOID)
	{
		add_column(
			merge, gone, "false",
			psprintf("%s < 0 AND %s IS NOT NULL", merge->weight, argument));
		merge->losses = lappend(
			merge->losses,
			total->kind == AJ_TOTAL_FLOAT_SUM ?
				psprintf("bool_or(%s)", gone) :
				psprintf("scale(sum(%s)) IS NULL AND bool_or(%s)", name, gone));
	}
	return psprintf("CASE WHEN sum(%s) > 0 THEN sum(%s) END",
					aj_field_name(total->count->result), name);
}

/* The extreme stands if it beats all values that went, or if an equal one has come. */
static char *
merge_extreme(AjMerge *merge, const AjTotal *total, const char *name,
			  const char *argument)
{
	const Oid type = total->result->type;
	const AjField *field = total->argument;
	char *best = psprintf("%s(%s)", function_of(total), name);
	const char *gone = psprintf("%s(%s_gone)", function_of(total), name);
	char *loss = psprintf("num_nonnulls(%s) = 1 AND NOT %s", gone,
						  operator_sql(best, total->order, gone, type));

	add_column(
		merge, name, name,
		psprintf("CASE WHEN %s > 0 THEN %s END", merge->weight, argument));
	add_column(
		merge, psprintf("%s_gone", name), "NULL",
		psprintf("CASE WHEN %s < 0 THEN %s END", merge->weight, argument));
	Assert(field != NULL);
	if (aj_equals_are_identical(field->expression != NULL ?
									field->expression :
									aj_field_var(field)))
		loss = psprintf(
			"%s AND (%s) IS NOT FALSE", loss,
			operator_sql(gone, total->order,
						 psprintf("%s FILTER (WHERE is_change)", best), type));
	merge->losses = lappend(merge->losses, loss);
	return best;
}

static void
merge_total(AjMerge *merge, const AjTotal *total)
{
	const char *name = aj_field_name(total->result);
	const char *argument =
		total->argument != NULL ? aj_field_name(total->argument) : NULL;
	const char *value = psprintf("sum(%s)", name);

	if (total->kind == AJ_TOTAL_COUNT)
		add_column(merge, name, name,
				   argument != NULL ? psprintf("num_nonnulls(%s) * %s",
											   argument, merge->weight) :
									  merge->weight);
	else
		value = (total->kind == AJ_TOTAL_EXTREME ? merge_extreme : merge_sum)(
			merge, total, name, argument);
	merge->merged = lappend(
		merge->merged, psprintf("%s::%s AS %s", value, type_of(total), name));
}

/* Returns the state with the changes added, and for each row whether its group "is_lost". */
static AjSpool *
merge_changes(AjRefresh *refresh, const AjGroups *groups, const AjSpool *state,
			  const AjSpool *changes)
{
	const List *keys = aj_field_names(all_keys(groups), NULL);
	AjMerge merge = {aj_spool_weight(changes), list_copy(keys), list_copy(keys),
					 list_copy(keys), list_make1("false")};
	const char *is_lost;
	ListCell *cell;

	add_column(&merge, "is_change", "false", "true");
	foreach(cell, stored_totals(groups))
		merge_total(&merge, lfirst(cell));
	is_lost = aj_sql_list(merge.losses, " OR ");
	if (groups->subkeys != NIL)
		is_lost = psprintf("bool_or(%s) OVER (%s%s)", is_lost,
						   groups->keys != NIL ? "PARTITION BY " : "",
						   key_list(groups->keys));
	return aj_sql_rows(
		refresh->script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT %s, %s AS is_lost FROM (%s UNION ALL %s) r%s HAVING sum(%s) <> 0",
			aj_sql_list(merge.merged, ", "), is_lost,
			aj_sql_select(merge.state, list_make1(state->name), NIL),
			aj_sql_select(merge.changes, list_make1(changes->name), NIL),
			group_by(all_keys(groups)),
			aj_field_name(((AjTotal *) linitial(groups->totals))->result)));
}

/* Adds the state of the lost groups that have a null among their keys, or of those that have none. */
static void
recompute_lost(AjRefresh *refresh, const AjPart *part, const AjSpool *merged,
			   bool with_nulls, AjSpool *into)
{
	const AjGroups *groups = part->groups;
	const char *input =
		psprintf("p%d", ((AjPart *) linitial(part->inputs))->number);
	List *matches = same_keys(groups, input, with_nulls);
	List *nulls = list_make1("false");
	List *keyless = list_make1("false");
	AjSpool *lost;
	ListCell *cell;

	foreach(cell, aj_field_names(groups->keys, NULL))
	{
		nulls = lappend(nulls, psprintf("%s IS NULL", (char *) lfirst(cell)));
		keyless = lappend(keyless,
						  psprintf("num_nulls(%s) = 1", (char *) lfirst(cell)));
	}
	lost = aj_sql_rows(
		refresh->script, AJ_PLAN_SERIAL,
		psprintf("SELECT %s FROM %s WHERE is_lost AND (%s) IS %s",
				 key_list(groups->keys), merged->name,
				 aj_sql_list(keyless, " OR "), with_nulls ? "TRUE" : "FALSE"));
	if (with_nulls)
		matches = lappend(
			matches, psprintf("%s = %s", hash_of_keys(refresh, groups, input),
							  hash_of_keys(refresh, groups, "d")));
	if (lost->count > 0)
		compute(refresh, part,
				list_make2(
					psprintf("EXISTS (%s)",
							 aj_sql_select(
								 NIL, list_make1(psprintf("%s d", lost->name)),
								 matches)),
					with_nulls ? psprintf("(%s)", aj_sql_list(nulls, " OR ")) :
								 "true"),
				into);
	aj_spool_free(refresh->script, lost);
}

/* Brings the state up to date.  The input's changes must be netted, so that each is a real row. */
AjSpool *
aj_groups_changes(AjRefresh *refresh, const AjPart *part, const AjSpool *input)
{
	AjScript *script = refresh->script;
	const AjGroups *groups = part->groups;
	AjSpool *former = take_state(refresh, groups, input);
	AjSpool *merged = merge_changes(refresh, groups, former, input);
	AjSpool *present = begin_state(refresh, groups);
	AjSpool *changes = aj_part_rows(refresh, part);

	aj_sql_add(script, AJ_PLAN_SERIAL, present,
			   psprintf("SELECT %s FROM %s WHERE NOT is_lost",
						key_list(stored_fields(groups)), merged->name));
	if (tuplestore_tuple_count(present->store) < merged->count)
	{
		recompute_lost(refresh, part, merged, false, present);
		recompute_lost(refresh, part, merged, true, present);
	}
	store(refresh, groups, present);
	aj_sql_add(
		script, AJ_PLAN_SERIAL, changes,
		psprintf(
			"SELECT *, 1::int8 FROM (%s) r UNION ALL SELECT *, -1::int8 FROM (%s) r",
			aj_groups_sql(refresh, part, present->name),
			aj_groups_sql(refresh, part, former->name)));
	aj_spool_free(script, former);
	aj_spool_free(script, merged);
	aj_spool_free(script, present);
	return aj_spool_finish(script, changes);
}
