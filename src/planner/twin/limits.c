/*-------------------------------------------------------------------------
 *
 * limits.c
 *	  Remove a LIMIT that a unique index makes needless from a lateral subquery.
 *
 * Generated SQL has many of these.  Core flattens no subquery with a LIMIT, so the outer side
 * would have to drive, however few rows pass the subquery's own filters.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/twin/twin.h"
#include "stats/exclusions.h"

/* Returns the value of a LIMIT or OFFSET, or -1 if that is not known.  "root" has the parameters. */
static int64
count_of(PlannerInfo *root, Node *expr)
{
	const Const *count = (Const *) eval_const_expressions(root, expr);

	return IsA(count, Const) && !count->constisnull ?
			   DatumGetInt64(count->constvalue) :
			   -1;
}

/* Does it only filter one table, and take at least one row from the start of that? */
static bool
limits_one_table(PlannerInfo *root, const Query *query)
{
	const RangeTblEntry *entry =
		list_length(query->rtable) == 1 ? linitial(query->rtable) : NULL;

	if (query->limitCount == NULL || entry == NULL ||
		entry->rtekind != RTE_RELATION || query->hasAggs ||
		query->hasWindowFuncs || query->hasTargetSRFs || query->hasSubLinks ||
		query->groupClause != NIL || query->groupingSets != NIL ||
		query->havingQual != NULL || query->distinctClause != NIL ||
		query->rowMarks != NIL || query->cteList != NIL)
		return false;
	return count_of(root, query->limitCount) >= 1 &&
		   (query->limitOffset == NULL ||
			count_of(root, query->limitOffset) == 0);
}

static List *
conjuncts_of(Node *clause)
{
	List *conjuncts = NIL;
	ListCell *cell;

	if (!is_andclause(clause))
		return clause ? list_make1(clause) : NIL;
	foreach(cell, ((BoolExpr *) clause)->args)
		conjuncts = list_concat(conjuncts, conjuncts_of(lfirst(cell)));
	return conjuncts;
}

/* Does a clause allow only one value in a column of the index? */
static bool
fixes_column(List *clauses, Relation index, int column)
{
	const Oid collation = index->rd_indcollation[column];
	ListCell *cell;

	foreach(cell, clauses)
	{
		const OpExpr *clause = lfirst(cell);

		for (int side = 0;
			 side < 2 && IsA(clause, OpExpr) && list_length(clause->args) == 2;
			 side++)
		{
			const Var *var =
				(Var *) aj_without_relabel(list_nth(clause->args, side));

			if (IsA(var, Var) && var->varlevelsup == 0 && var->varattno > 0 &&
				var->varattno == index->rd_index->indkey.values[column] &&
				!contain_var_clause(list_nth(clause->args, !side)) &&
				list_member_oid(get_mergejoin_opfamilies(clause->opno),
								index->rd_opfamily[column]) &&
				(!OidIsValid(collation) || collation == clause->inputcollid))
				return true;
		}
	}
	return false;
}

/* Returns the number of columns of a unique index that the clauses all fix, or 0. */
static int
unique_columns(const RangeTblEntry *entry, List *clauses)
{
	Relation table = table_open(entry->relid, NoLock);
	const bool has_heirs = entry->inh && table->rd_rel->relhassubclass &&
						   entry->relkind != RELKIND_PARTITIONED_TABLE;
	int found = 0;
	ListCell *cell;

	foreach(cell, has_heirs ? NIL : RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), entry->rellockmode);
		const int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
		bool is_fixed =
			index->rd_index->indisunique && index->rd_index->indimmediate &&
			index->rd_index->indisvalid && !index->rd_index->indcheckxmin &&
			RelationGetIndexPredicate(index) == NIL;

		for (int column = 0; column < ncolumns && is_fixed; column++)
			is_fixed = fixes_column(clauses, index, column);
		found = is_fixed ? ncolumns : found;
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	return found;
}

/* Is the LIMIT needless, and is there a filter by which the subquery's table could drive? */
static bool
is_fence(PlannerInfo *root, Query *parent, int number, const Query *query)
{
	List *clauses = conjuncts_of(query->jointree->quals);
	const int ncolumns = limits_one_table(root, query) ?
							 unique_columns(linitial(query->rtable), clauses) :
							 0;

	return ncolumns > 0 &&
		   (list_length(clauses) > ncolumns ||
			bms_is_member(number, pull_varnos(NULL, parent->jointree->quals)));
}

/* Returns the subqueries that have such a LIMIT, among those in FROM at any depth. */
static List *
find_fences(PlannerInfo *root, Query *query)
{
	List *fences = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, query->cteList)
		fences = list_concat(
			fences,
			find_fences(
				root,
				castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery)));
	foreach(cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind != RTE_SUBQUERY)
			continue;
		if (entry->lateral &&
			is_fence(root, query, foreach_current_index(cell) + 1,
					 entry->subquery))
			fences = lappend(fences, entry->subquery);
		else
			fences = list_concat(fences, find_fences(root, entry->subquery));
	}
	return fences;
}

/* This comes before planning.  The joins may then take any order, so nothing may depend on that. */
void
aj_remove_needless_limits(Query *statement, ParamListInfo parameters)
{
	PlannerGlobal global = {.type = T_PlannerGlobal, .boundParams = parameters};
	List *fences = find_fences(
		&(PlannerInfo){.type = T_PlannerInfo, .glob = &global}, statement);
	ListCell *cell;

	if (fences == NIL || IsolationIsSerializable() ||
		aj_query_may_fail(statement, NULL) || aj_has_effects(NULL, statement) ||
		aj_is_excluded((int64) statement->queryId))
		return;
	foreach(cell, fences)
	{
		Query *query = lfirst(cell);

		query->limitCount = query->limitOffset = NULL;

		query->sortClause = NIL;
	}
}
