/*-------------------------------------------------------------------------
 *
 * users.c
 *	  Parse a query that a user has passed as text, and run it without lasting effects.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"

#include "script/script.h"

/* For an error's context.  Its position is one in the query, and not in the statement around it. */
void
aj_point_into_query(void *text)
{
	const int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(text);
}

/*
 * Returns the analysed query, or NULL if it is no read-only SELECT.  "product" names what it
 * is for.  "raw" gets its parse tree, unless it is NULL.
 */
Query *
aj_parse_select(const char *text, const char *product, RawStmt **raw)
{
	ErrorContextCallback callback = {error_context_stack, aj_point_into_query,
									 unconstify(char *, text)};
	const List *statements;
	Query *query = NULL;

	error_context_stack = &callback;
	statements = pg_parse_query(text);
	if (list_length(statements) != 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s needs exactly one statement, but the text has %d",
						product, list_length(statements))));
	if (raw != NULL)
		*raw = copyObject(linitial_node(RawStmt, statements));
	if (IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt))
		query = parse_analyze_fixedparams(linitial(statements), text, NULL, 0,
										  NULL);
	error_context_stack = callback.previous;
	return query != NULL && query->commandType == CMD_SELECT &&
				   !query->hasModifyingCTE ?
			   query :
			   NULL;
}

/* For PG_CATCH.  Returns the error, in the caller's context. */
ErrorData *
aj_undo_subtransaction(MemoryContext caller, ResourceOwner owner)
{
	ErrorData *error;

	MemoryContextSwitchTo(caller);
	error = CopyErrorData();
	FlushErrorState();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}

/*
 * A query's functions might write, so this does the work in a read-only subtransaction.
 * Rolling that back also undoes what is allowed there, such as changing a temporary table.
 * Returns the error that has ended the work, or NULL.
 */
ErrorData *
aj_try_read_only(void (*work)(void *), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		XactReadOnly = true;
		work(argument);
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(caller);
		CurrentResourceOwner = owner;
	}
	PG_CATCH();
	{
		error = aj_undo_subtransaction(caller, owner);
	}
	PG_END_TRY();
	return error;
}
