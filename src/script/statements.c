/*-------------------------------------------------------------------------
 *
 * statements.c
 *	  Run the statements that the extension generates.
 *
 * SPI can neither send rows to a tuplestore under a given snapshot, nor let a statement of a
 * query's owner read tables that the owner may not.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "script/script.h"

/* The clock is read once for so many rows. */
#define AJ_DEADLINE_ROWS 256

typedef struct AjParsing
{
	const AjScript *script;

	/* The expression for each Param, with the statement's columns in place of its fields. */
	List *bound;
} AjParsing;

typedef struct AjReceiver
{
	DestReceiver methods;
	AjScript *script;

	/* If this is NULL at the start, rows with the statement's own columns are made. */
	AjSpool *rows;
	int64 count;
} AjReceiver;

AjScript *
aj_script_begin(Oid keeper, Snapshot snapshot)
{
	AjScript *script = palloc(sizeof(AjScript));

	*script = (AjScript){.keeper = keeper,
						 .context = CurrentMemoryContext,
						 .snapshot = RegisterSnapshot(snapshot),
						 .environment = create_queryEnv()};
	return script;
}

/* After an error, the resource owner does this. */
void
aj_script_end(AjScript *script)
{
	ListCell *cell;

	foreach(cell, script->rows)
		aj_spool_free(script, lfirst(cell));
	UnregisterSnapshot(script->snapshot);
}

/* Raises an error of the kind that makes a refresh recompute its query. */
void
aj_script_give_up(void)
{
	ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("the changes cannot be applied one by one")));
}

static void
check_deadline(const AjScript *script)
{
	if (script->deadline != 0 && aj_nanoseconds() > script->deadline)
		aj_script_give_up();
}

char *
aj_sql_expression(AjScript *script, void *expression)
{
	script->expressions = lappend(script->expressions, expression);
	return psprintf("$%d", list_length(script->expressions));
}

char *
aj_sql_constant(AjScript *script, Oid type, Datum value)
{
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	return aj_sql_expression(script, makeConst(type, -1, get_typcollation(type),
											   length, value, false, by_value));
}

/* Calls a function by its OID, since another of the same name could fit the arguments' texts better. */
char *
aj_sql_call(AjScript *script, Oid function, const List *arguments)
{
	return aj_sql_expression(
		script, list_make2(list_make1_oid(function),
						   makeString(aj_sql_select(arguments, NIL, NIL))));
}

char *
aj_sql_list(const List *texts, const char *separator)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, texts)
		appendStringInfo(&list, "%s%s",
						 foreach_current_index(cell) > 0 ? separator : "",
						 (char *) lfirst(cell));
	return list.data;
}

char *
aj_sql_select(const List *targets, const List *from, const List *conditions)
{
	return psprintf("SELECT %s%s%s%s%s", aj_sql_list(targets, ", "),
					from != NIL ? " FROM " : "", aj_sql_list(from, ", "),
					conditions != NIL ? " WHERE " : "",
					aj_sql_list(conditions, " AND "));
}

char *
aj_sql_table(Oid table)
{
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(table)), get_rel_name(table));
}

char *
aj_sql_helper(AjScript *script, Oid table)
{
	script->helpers = list_append_unique_oid(script->helpers, table);
	return aj_sql_table(table);
}

/* As in the definition of a column. */
char *
aj_sql_type(Oid type, int32 typmod, Oid collation)
{
	char *name = format_type_extended(
		type, typmod, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);

	return OidIsValid(collation) ?
			   psprintf("%s COLLATE %s", name,
						generate_collation_name(collation)) :
			   name;
}

/* Replaces each field by the column of its name that the statement has in this place. */
static Node *
bind_fields(Node *node, ParseState *parser)
{
	Node *column;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, bind_fields, parser);
	column = colNameToVar(parser, psprintf("c%d", ((Var *) node)->varattno),
						  false, -1);
	if (column == NULL || exprType(column) != exprType(node))
		elog(ERROR, "field %d is missing from a statement",
			 ((Var *) node)->varattno);
	return column;
}

static Node *
resolve_call(ParseState *parser, const List *call)
{
	const Oid function = linitial_oid(linitial(call));
	const SelectStmt *text = (SelectStmt *) linitial_node(
								 RawStmt, pg_parse_query(strVal(lsecond(call))))
								 ->stmt;
	List *arguments = NIL;
	ListCell *cell;

	foreach(cell, text->targetList)
		arguments = lappend(
			arguments, transformExpr(parser, lfirst_node(ResTarget, cell)->val,
									 parser->p_expr_kind));
	return (Node *) makeFuncExpr(function, get_func_rettype(function),
								 arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/* The parser would choose an expression's collations anew, so it sees only a Param in its place. */
static Node *
resolve_parameter(ParseState *parser, ParamRef *parameter)
{
	AjParsing *parsing = parser->p_ref_hook_state;
	Node *expression =
		list_nth(parsing->script->expressions, parameter->number - 1);
	Param *place = makeNode(Param);

	if (IsA(expression, List))
		return resolve_call(parser, (List *) expression);
	parsing->bound = lappend(parsing->bound, bind_fields(expression, parser));
	place->paramkind = PARAM_EXTERN;
	place->paramid = list_length(parsing->bound);
	place->paramtype = exprType(expression);
	place->paramtypmod = exprTypmod(expression);
	place->paramcollid = exprCollation(expression);
	place->location = -1;
	return (Node *) place;
}

static Node *
fill_places(Node *node, AjParsing *parsing)
{
	if (node != NULL && IsA(node, Param) &&
		((Param *) node)->paramkind == PARAM_EXTERN)
		return copyObject(
			(Node *) list_nth(parsing->bound, ((Param *) node)->paramid - 1));
	if (node != NULL && IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, fill_places, parsing,
										   0);
	return expression_tree_mutator(node, fill_places, parsing);
}

static void
set_up_parser(ParseState *parser, void *parsing)
{
	parser->p_paramref_hook = resolve_parameter;
	parser->p_ref_hook_state = parsing;
}

/* This comes before rewriting, so users' rules and policies gain no rights by it. */
static bool
lend_rights(Node *node, AjScript *script)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, lend_rights, script);
	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			list_member_oid(script->helpers, entry->relid))
			aj_check_as_user(query, entry, script->keeper);
	}
	return query_tree_walker(query, lend_rights, script, 0);
}

static void
start_receiving(DestReceiver *self, int operation, TupleDesc columns)
{
	AjReceiver *receiver = (AjReceiver *) self;

	if (receiver->rows == NULL)
		receiver->rows = aj_spool_create(receiver->script, columns, false);
	Assert(columns->natts == receiver->rows->columns->natts);
	for (int i = 0; i < columns->natts; i++)
	{
		if (getBaseType(TupleDescAttr(columns, i)->atttypid) !=
			getBaseType(TupleDescAttr(receiver->rows->columns, i)->atttypid))
			elog(ERROR, "column %d of a statement has the wrong type", i + 1);
	}
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	AjReceiver *receiver = (AjReceiver *) self;

	aj_spool_put(receiver->rows, slot);
	if (++receiver->count % AJ_DEADLINE_ROWS == 0)
		check_deadline(receiver->script);
	return true;
}

static void
stop_receiving(DestReceiver *self)
{
}

static PlannedStmt *
plan(Query *query, AjPlanning planning, const char *sql)
{
	const int level = NewGUCNestLevel();
	PlannedStmt *statement;

	if (planning == AJ_PLAN_BY_INDEX)
	{
		aj_set_for_now("enable_seqscan", "off");
		aj_set_for_now("enable_bitmapscan", "off");
		aj_set_for_now("enable_indexscan", "on");
		aj_set_for_now("enable_tidscan", "on");
		aj_set_for_now("enable_nestloop", "on");
	}
	statement = pg_plan_query(
		query, sql, planning == AJ_PLAN_PARALLEL ? CURSOR_OPT_PARALLEL_OK : 0,
		NULL);
	AtEOXact_GUC(true, level);
	return statement;
}

/* Runs a rewritten query, and returns the number of rows that it has returned or changed. */
static int64
run_query(const AjScript *script, AjPlanning planning, Query *query,
		  const char *sql, DestReceiver *receiver)
{
	QueryDesc *run;
	int64 count;

	PushCopiedSnapshot(script->snapshot);
	if (!script->is_frozen)
	{
		CommandCounterIncrement();
		UpdateActiveSnapshotCommandId();
	}
	run = CreateQueryDesc(plan(query, planning, sql), sql, GetActiveSnapshot(),
						  InvalidSnapshot, receiver, NULL, script->environment,
						  0);
	ExecutorStart(run, 0);
	aj_run_to_end(run);
	count = (int64) run->estate->es_processed;
	ExecutorFinish(run);
	ExecutorEnd(run);
	FreeQueryDesc(run);
	PopActiveSnapshot();
	return count;
}

static int64
execute(AjScript *script, AjPlanning planning, const char *sql,
		DestReceiver *receiver)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "generated statement", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const int level = aj_use_safe_path();
	AjParsing parsing = {script};
	Query *query =
		parse_analyze_withcb(linitial(pg_parse_query(sql)), sql, set_up_parser,
							 &parsing, script->environment);
	int64 count = 0;
	ListCell *cell;

	ereport(DEBUG2, (errmsg_internal("adaptive_join runs: %s", sql)));
	check_deadline(script);
	query = (Query *) fill_places((Node *) query, &parsing);
	lend_rights((Node *) query, script);
	foreach(cell, pg_rewrite_query(query))
	{
		if (lfirst_node(Query, cell)->canSetTag)
			count = run_query(script, planning, lfirst(cell), sql, receiver);
		else
			run_query(script, planning, lfirst(cell), sql, None_Receiver);
	}
	AtEOXact_GUC(false, level);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return count;
}

static AjReceiver
receiver_for(AjScript *script, AjSpool *into)
{
	return (AjReceiver){.methods = {receive_row, start_receiving,
									stop_receiving, stop_receiving,
									DestTuplestore},
						.script = script,
						.rows = into};
}

/* The query must have been rewritten, and is left as it is. */
void
aj_query_add(AjScript *script, AjPlanning planning, AjSpool *into, Query *query,
			 const char *text)
{
	AjReceiver receiver = receiver_for(script, into);

	run_query(script, planning, copyObject(query), text, &receiver.methods);
}

static AjSpool *
receive(AjScript *script, AjPlanning planning, AjSpool *into, const char *sql)
{
	AjReceiver receiver = receiver_for(script, into);

	execute(script, planning, sql, &receiver.methods);
	return receiver.rows;
}

/* Returns the number of rows changed. */
int64
aj_sql_run(AjScript *script, AjPlanning planning, const char *sql)
{
	return execute(script, planning, sql, None_Receiver);
}

void
aj_sql_add(AjScript *script, AjPlanning planning, AjSpool *into,
		   const char *sql)
{
	receive(script, planning, into, sql);
}

AjSpool *
aj_sql_rows(AjScript *script, AjPlanning planning, const char *sql)
{
	return aj_spool_finish(script, receive(script, planning, NULL, sql));
}

/* The statement must return one value, which is not null. */
Datum
aj_sql_value(AjScript *script, AjPlanning planning, const char *sql)
{
	AjSpool *rows = aj_sql_rows(script, planning, sql);

	if (!aj_spool_next(rows) || rows->slot->tts_isnull[0])
		elog(ERROR, "a statement has returned no value");
	aj_spool_free(script, rows);
	return aj_spool_value(rows, 0);
}
