/*-------------------------------------------------------------------------
 *
 * definition.c
 *	  Create a continuous query's table, and read its definition back.
 *
 * All that must last is attached to the table, so it is renamed, dumped and dropped with it.
 * A disabled rule holds the query, and makes DDL treat its tables as it does a view's.  The
 * rule's condition lists the result's columns.  The guard's arguments are the interval and
 * the settings.  Everything else is made again by a refresh that finds it missing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "optimizer/tlist.h"
#include "parser/analyze.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteDefine.h"
#include "rewrite/rewriteSupport.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/regproc.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "continuous/refresh.h"

/* In microseconds.  It has as many digits as aj_definitions_sql() accepts. */
#define AJ_LONGEST_INTERVAL 9e15

AJ_SQL_FUNCTION(aj_create_continuous);

/* These can change what the allowed functions return, so a query keeps its creator's. */
static const char *const kept_settings[] = {
	"TimeZone",			  "DateStyle",	  "IntervalStyle",
	"extra_float_digits", "bytea_output", "lc_monetary",
	"lc_numeric",		  "lc_time",	  "default_text_search_config"};

/* Returns a query for the table of each guard, as "name", and its "microseconds". */
char *
aj_definitions_sql(const AjInstallation *home)
{
	return psprintf(
		"SELECT t.tgrelid AS name, coalesce(substring(encode(t.tgargs, 'escape') FROM '^[0-9]{1,16}')::int8, 0) AS microseconds "
		"FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid "
		"WHERE d.classid = 'pg_trigger'::regclass AND d.refclassid = 'pg_proc'::regclass AND d.refobjid = %u::oid",
		home->guard_function);
}

/* The owner can replace the rule by any other. */
static bool
read_rule(AjDefinition *definition, const RewriteRule *rule)
{
	const NullTest *test = (NullTest *) rule->qual;
	const Query *action =
		list_length(rule->actions) == 1 ? linitial(rule->actions) : NULL;
	const RangeTblEntry *entry = action != NULL &&
										 action->commandType == CMD_SELECT &&
										 action->rtable != NIL ?
									 llast(action->rtable) :
									 NULL;
	ListCell *cell;

	if (entry == NULL || entry->rtekind != RTE_SUBQUERY ||
		entry->subquery->commandType != CMD_SELECT ||
		contain_vars_of_level((Node *) entry->subquery, 1) || test == NULL ||
		!IsA(test, NullTest) || !IsA(test->arg, RowExpr))
		return false;
	definition->query = copyObject(entry->subquery);
	foreach(cell, ((RowExpr *) test->arg)->args)
	{
		const Var *column = lfirst(cell);

		if (!IsA(column, Var) || column->varattno <= 0)
			return false;
		definition->types =
			lappend(definition->types,
					makeVar(1, column->varattno, column->vartype,
							column->vartypmod, column->varcollid, 0));
		definition->columns =
			lappend(definition->columns,
					(char *) quote_identifier(get_attname(
						definition->table, column->varattno, false)));
	}
	return definition->columns != NIL &&
		   list_length(definition->columns) ==
			   count_nonjunk_tlist_entries(definition->query->targetList);
}

/* Returns NULL if the table is no continuous query, or is one that is still being restored. */
AjDefinition *
aj_read_definition(const AjInstallation *home, Relation table)
{
	AjDefinition *definition = palloc0(sizeof(AjDefinition));
	const Trigger *guard = NULL;

	definition->table = RelationGetRelid(table);
	definition->owner = table->rd_rel->relowner;
	definition->rule = get_rewrite_oid(definition->table, AJ_RULE_NAME, true);
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers;
		 i++)
	{
		if (table->trigdesc->triggers[i].tgfoid == home->guard_function)
			guard = &table->trigdesc->triggers[i];
	}
	if (guard == NULL || guard->tgnargs == 0 ||
		table->rd_rel->relkind != RELKIND_RELATION)
		return NULL;
	definition->interval = strtoi64(guard->tgargs[0], NULL, 10);
	for (int i = 1; i < guard->tgnargs; i++)
		definition->settings =
			lappend(definition->settings, pstrdup(guard->tgargs[i]));
	for (int i = 0; table->rd_rules != NULL && i < table->rd_rules->numLocks;
		 i++)
	{
		if (table->rd_rules->rules[i]->ruleId == definition->rule)
			return read_rule(definition, table->rd_rules->rules[i]) ?
					   definition :
					   NULL;
	}
	return NULL;
}

/* Returns the query's columns.  What is refused is so before anything has been made. */
static List *
analyse(const AjInstallation *home, const char *text, RawStmt **statement)
{
	Query *query = aj_parse_select(text, "a continuous query", statement);
	const List *outputs;

	if (query == NULL)
		aj_refuse("any statement but a read-only SELECT");
	outputs = aj_translate(home, query)->outputs;

	/* A domain's constraint could reject an outer join's null when a dump is restored. */
	for (int i = 0; i < list_length(outputs); i++)
	{
		const AjField *output = list_nth(outputs, i);
		int32 typmod = -1;
		const Oid base = getBaseTypeAndTypmod(output->type, &typmod);

		if (output->is_padded && base != output->type &&
			DomainHasConstraints(output->type))
			list_nth_node(TargetEntry, query->targetList, i)->expr =
				(Expr *) makeNullConst(base, typmod, output->collation);
	}
	if (count_nonjunk_tlist_entries(query->targetList) == 0)
		aj_refuse("an empty select list");
	return list_truncate(list_copy(query->targetList),
						 count_nonjunk_tlist_entries(query->targetList));
}

static Oid
create_table(text *name, const List *columns)
{
	const RangeVar *written =
		makeRangeVarFromNameList(textToQualifiedNameList(name));
	const Oid schema = RangeVarGetCreationNamespace(written);
	List *definitions = NIL;
	ListCell *cell;

	if (isAnyTempNamespace(schema))
		aj_refuse("a temporary table for its result");
	foreach(cell, columns)
	{
		const TargetEntry *column = lfirst(cell);
		const Node *value = (Node *) column->expr;

		definitions =
			lappend(definitions,
					psprintf("%s %s", quote_identifier(column->resname),
							 aj_sql_type(exprType(value), exprTypmod(value),
										 exprCollation(value))));
	}
	aj_execute(psprintf("CREATE TABLE %s (%s)",
						quote_qualified_identifier(get_namespace_name(schema),
												   written->relname),
						aj_sql_list(definitions, ", ")));
	return get_relname_relid(written->relname, schema);
}

static void
create_rule(Oid table, const List *columns, const RawStmt *statement,
			const char *text)
{
	List *names = NIL;
	RuleStmt *rule;
	ListCell *cell;

	foreach(cell, columns)
		names = lappend(
			names,
			psprintf("new.%s", quote_identifier(
								   lfirst_node(TargetEntry, cell)->resname)));
	rule =
		(RuleStmt *) linitial_node(
			RawStmt,
			pg_parse_query(psprintf(
				"CREATE RULE " AJ_RULE_NAME
				" AS ON INSERT TO %s WHERE ROW(%s) IS NULL DO SELECT FROM (SELECT) query",
				aj_sql_table(table), aj_sql_list(names, ", "))))
			->stmt;
	linitial_node(RangeSubselect,
				  linitial_node(SelectStmt, rule->actions)->fromClause)
		->subquery = statement->stmt;
	DefineRule(rule, text);
	CommandCounterIncrement();

	/* A publication of the table could not send its deletions without a replica identity. */
	aj_execute(psprintf("ALTER TABLE %s DISABLE RULE " AJ_RULE_NAME
						", REPLICA IDENTITY FULL",
						aj_sql_table(table)));
}

static void
create_guard(const AjInstallation *home, Oid table, int64 interval)
{
	List *arguments = list_make1(psprintf("'" INT64_FORMAT "'", interval));

	for (size_t i = 0; i < lengthof(kept_settings); i++)
		arguments = lappend(
			arguments, quote_literal_cstr(psprintf(
						   "%s=%s", kept_settings[i],
						   GetConfigOption(kept_settings[i], false, false))));
	aj_execute(psprintf(
		"CREATE TRIGGER " AJ_GUARD_NAME
		" BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s EXECUTE FUNCTION %s(%s)",
		aj_sql_table(table), aj_own_name(home, "adaptive_join_guard"),
		aj_sql_list(arguments, ", ")));
	aj_execute(psprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER " AJ_GUARD_NAME,
						aj_sql_table(table)));
}

static int64
microseconds_in(const Interval *interval)
{
	const double length = aj_microseconds(interval);

	if (length <= 0 || length > AJ_LONGEST_INTERVAL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("refresh_every must be positive, and below 280 years")));
	return (int64) length;
}

Datum
aj_create_continuous(PG_FUNCTION_ARGS)
{
	const AjInstallation *home = aj_find_installation();
	const char *query;
	const int64 interval =
		PG_ARGISNULL(2) ? 0 : microseconds_in(PG_GETARG_INTERVAL_P(2));
	RawStmt *statement;
	const List *columns;
	Oid table;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				 errmsg("a continuous query's name and text cannot be null")));
	PreventCommandIfReadOnly("adaptive_join_create_continuous()");
	query = text_to_cstring(PG_GETARG_TEXT_PP(1));
	columns = analyse(home, query, &statement);
	if (interval > 0)
		aj_worker_require(ERROR);
	table = create_table(PG_GETARG_TEXT_PP(0), columns);
	create_rule(table, columns, statement, query);
	create_guard(home, table, interval);
	PG_RETURN_INT64(aj_refresh(home, table, false));
}
