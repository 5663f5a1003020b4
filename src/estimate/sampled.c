/*-------------------------------------------------------------------------
 *
 * sampled.c
 *	  Choose the table to sample, and let the query tell from which of its pages a row comes.
 *
 * Each row of the join must come from exactly one row of that table, and not depend on its
 * other rows.  That rules out the nullable side of an outer join, subqueries in conditions,
 * and those in FROM that group or limit.  Of a self-join, only one alias is sampled.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "parser/parse_func.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "estimate/estimate.h"

/* The largest table so far, and the indexes in the range tables that lead to it. */
typedef struct AjCandidate
{
	double pages;
	List *path;
} AjCandidate;

typedef struct AjRowSearch
{
	int index;
	Index depth;
} AjRowSearch;

/* Returns -1 if the table or one of its partitions has no pages of its own. */
static double
count_pages(const RangeTblEntry *entry)
{
	double pages = 0;
	ListCell *cell;

	foreach(cell, entry->inh ?
					  find_all_inheritors(entry->relid, AccessShareLock, NULL) :
					  list_make1_oid(entry->relid))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		const char kind = table->rd_rel->relkind;

		if (RELKIND_HAS_TABLE_AM(kind) && !RELATION_IS_OTHER_TEMP(table))
			pages += RelationGetNumberOfBlocks(table);
		table_close(table, NoLock);
		if (!RELKIND_HAS_TABLE_AM(kind) && kind != RELKIND_PARTITIONED_TABLE)
			return -1;
	}
	return pages;
}

/* A whole-row reference would show the column that a subquery gains. */
static bool
reads_whole_row(Node *node, AjRowSearch *search)
{
	if (node != NULL && IsA(node, Var))
		return ((Var *) node)->varattno == 0 &&
			   ((Var *) node)->varno == search->index &&
			   ((Var *) node)->varlevelsup == search->depth;
	if (node != NULL && IsA(node, Query))
		return query_tree_walker(
			(Query *) node, reads_whole_row,
			(&(AjRowSearch){search->index, search->depth + 1}), 0);
	return expression_tree_walker(node, reads_whole_row, search);
}

static bool
keeps_rows_apart(const Query *query)
{
	return !query->hasAggs && !query->hasWindowFuncs &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   query->havingQual == NULL && query->distinctClause == NIL &&
		   query->setOperations == NULL && query->limitCount == NULL &&
		   query->limitOffset == NULL;
}

/* Makes a WITH query a subquery, if nothing else reads it, as the planner would. */
static void
inline_cte(const Query *query, RangeTblEntry *entry)
{
	ListCell *cell;

	foreach(cell, entry->rtekind == RTE_CTE && entry->ctelevelsup == 0 ?
					  query->cteList :
					  NIL)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) != 0 || cte->cterecursive ||
			cte->cterefcount != 1 ||
			cte->ctematerialized == CTEMaterializeAlways)
			continue;
		cte->cterefcount = 0;
		*entry =
			(RangeTblEntry){.type = T_RangeTblEntry,
							.rtekind = RTE_SUBQUERY,
							.subquery = copyObject((Query *) cte->ctequery),
							.alias = entry->alias,
							.eref = entry->eref,
							.inFromCl = true};
		return;
	}
}

static void
search(Query *query, Node *item, const List *path, AjCandidate *best)
{
	const JoinExpr *join = (JoinExpr *) item;
	ListCell *cell;

	check_stack_depth();
	if (IsA(item, FromExpr))
	{
		foreach(cell, ((FromExpr *) item)->fromlist)
			search(query, lfirst(cell), path, best);
	}
	else if (IsA(item, JoinExpr))
	{
		if (join->jointype == JOIN_INNER || join->jointype == JOIN_LEFT)
			search(query, join->larg, path, best);
		if (join->jointype == JOIN_INNER || join->jointype == JOIN_RIGHT)
			search(query, join->rarg, path, best);
	}
	else
	{
		const int index = castNode(RangeTblRef, item)->rtindex;
		RangeTblEntry *entry = rt_fetch(index, query->rtable);
		const double pages =
			entry->rtekind == RTE_RELATION && entry->tablesample == NULL ?
				count_pages(entry) :
				-1;
		List *longer = lappend_int(list_copy(path), index);

		inline_cte(query, entry);
		if (pages > best->pages)
			*best = (AjCandidate){pages, longer};

		if (entry->rtekind == RTE_SUBQUERY &&
			keeps_rows_apart(entry->subquery) &&
			!query_tree_walker(query, reads_whole_row,
							   (&(AjRowSearch){index, 0}), 0))
			search(entry->subquery, (Node *) entry->subquery->jointree, longer,
				   best);
	}
}

static Oid
own_function(Oid schema, char *name, int narguments, const Oid *types)
{
	return LookupFuncName(
		list_make2(makeString(get_namespace_name(schema)), makeString(name)),
		narguments, types, false);
}

/* Returns an expression of the query for the page of the table at the end of the path. */
static Node *
sample(Query *query, const List *path, Oid schema)
{
	const int index = linitial_int(path);
	RangeTblEntry *entry = rt_fetch(index, query->rtable);
	List *columns;
	int number;

	if (entry->rtekind == RTE_RELATION)
	{
		entry->tablesample = makeNode(TableSampleClause);
		entry->tablesample->tsmhandler = own_function(
			schema, "adaptive_join_sample", 1, (Oid[]){INTERNALOID});
		return (Node *) makeFuncExpr(
			own_function(schema, "adaptive_join_page", 2,
						 (Oid[]){OIDOID, TIDOID}),
			INT8OID,
			list_make2(makeVar(index, TableOidAttributeNumber, OIDOID, -1,
							   InvalidOid, 0),
					   makeVar(index, SelfItemPointerAttributeNumber, TIDOID,
							   -1, InvalidOid, 0)),
			InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	}

	/* The new column goes before those that are only for ORDER BY. */
	number = count_nonjunk_tlist_entries(entry->subquery->targetList);
	columns = list_insert_nth(
		entry->subquery->targetList, number,
		makeTargetEntry(
			(Expr *) sample(entry->subquery, list_copy_tail(path, 1), schema),
			0, "page", false));
	for (int i = 0; i < list_length(columns); i++)
		list_nth_node(TargetEntry, columns, i)->resno = (AttrNumber) (i + 1);
	entry->subquery->targetList = columns;
	while (list_length(entry->eref->colnames) <= number)
		entry->eref->colnames =
			lappend(entry->eref->colnames, makeString("page"));
	return (Node *) makeVar(index, (AttrNumber) (number + 1), INT8OID, -1,
							InvalidOid, 0);
}

/* Makes the query sample its largest table that can be.  Returns the expression for a row's page, or NULL. */
Node *
aj_sample_a_table(Query *query, Oid schema)
{
	AjCandidate best = {.pages = -1};

	search(query, (Node *) query->jointree, NIL, &best);
	return best.path != NIL ? sample(query, best.path, schema) : NULL;
}
