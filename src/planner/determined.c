/*-------------------------------------------------------------------------
 *
 * determined.c
 *	  Find the group keys that the others determine.
 *
 * If the other keys fix a row of some table through a unique index, directly or along equalities,
 * whatever reads only such rows is the same throughout a group, and need not be hashed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/planner.h"

typedef struct AjClosure
{
	PlannerInfo *root;

	/* These keys are given, and all tuples of a group have the same rows of these tables. */
	List *clauses;
	List *targets;
	Relids fixed;

	/* No outer join can have nulled one side of an equality. */
	bool trusts_equalities;
} AjClosure;

/* Is the expression the same throughout a group, by the equality of an index's column? */
static bool
is_fixed(const AjClosure *closure, Node *expr, const IndexOptInfo *index,
		 int column)
{
	ListCell *cell;

	expr = aj_without_relabel(expr);
	if (IsA(expr, Var) && bms_is_member(((Var *) expr)->varno, closure->fixed))
		return true;
	foreach(cell, closure->clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *key = get_sortgroupclause_expr(clause, closure->targets);

		if (aj_same_column(aj_without_relabel(key), expr) &&
			op_in_opfamily(clause->eqop, index->opfamily[column]) &&
			exprCollation(key) == index->indexcollations[column])
			return true;
	}
	return false;
}

static bool
equals_fixed_value(const AjClosure *closure, Node *var,
				   const IndexOptInfo *index, int column)
{
	ListCell *cell;
	ListCell *member;

	foreach(cell, closure->trusts_equalities ? closure->root->eq_classes : NIL)
	{
		const EquivalenceClass *class = lfirst(cell);
		bool has_column = false;
		bool has_fixed = false;

		if (list_length(class->ec_members) < 2 || class->ec_broken ||
			!list_member_oid(class->ec_opfamilies, index->opfamily[column]) ||
			class->ec_collation != index->indexcollations[column])
			continue;
		foreach(member, class->ec_members)
		{
			Node *expr =
				(Node *) ((EquivalenceMember *) lfirst(member))->em_expr;

			has_column |= aj_same_column(aj_without_relabel(expr), var);
			has_fixed |= is_fixed(closure, expr, index, column);
		}
		if (has_column && (has_fixed || class->ec_has_const))
			return true;
	}
	return false;
}

/* An index may have many rows with a null, but none of those passes an equality. */
static bool
fixes_row(const AjClosure *closure, const IndexOptInfo *index)
{
	if (!index->unique || !index->immediate || index->indpred != NIL ||
		index->indexprs != NIL || index->hypothetical)
		return false;
	for (int c = 0; c < index->nkeycolumns; c++)
	{
		const AttrNumber number = (AttrNumber) index->indexkeys[c];
		Node *var = (Node *) makeVar((int) index->rel->relid, number,
									 InvalidOid, -1, InvalidOid, 0);

		if (!(is_fixed(closure, var, index, c) &&
			  aj_column_is_not_null(closure->root, index->rel, number)) &&
			!equals_fixed_value(closure, var, index, c))
			return false;
	}
	return true;
}

/* Adds the tables whose rows are fixed by what is fixed so far.  Returns false if there are none. */
static bool
extend(AjClosure *closure)
{
	const int before = bms_num_members(closure->fixed);
	ListCell *cell;

	for (int relid = -1;
		 (relid = bms_next_member(closure->root->all_baserels, relid)) >= 0;)
	{
		foreach(cell, closure->root->simple_rel_array[relid]->indexlist)
		{
			if (!bms_is_member(relid, closure->fixed) &&
				fixes_row(closure, lfirst(cell)))
				closure->fixed = bms_add_member(closure->fixed, relid);
		}
	}
	return bms_num_members(closure->fixed) > before;
}

static bool
is_determined(AjClosure *closure, Node *key)
{
	Relids read = NULL;
	ListCell *cell;

	foreach(cell, aj_columns_of(key))
	{
		if (!IsA(lfirst(cell), Var))
			return false;
		read = bms_add_member(read, lfirst_node(Var, cell)->varno);
	}
	for (closure->fixed = NULL; !bms_is_subset(read, closure->fixed);)
	{
		if (!extend(closure))
			return false;
	}
	return aj_is_repeatable(closure->root, key);
}

/* Returns the SortGroupClauses without those that are needless. */
List *
aj_without_determined_keys(PlannerInfo *root, List *clauses, List *targets)
{
	AjClosure closure = {root, .targets = targets, .trusts_equalities = true};
	ListCell *cell;

	foreach(cell, root->join_info_list)
		closure.trusts_equalities &=
			lfirst_node(SpecialJoinInfo, cell)->jointype == JOIN_SEMI;
	for (int i = list_length(clauses) - 1; i >= 0 && list_length(clauses) > 1;
		 i--)
	{
		closure.clauses = list_delete_nth_cell(list_copy(clauses), i);
		if (is_determined(&closure, get_sortgroupclause_expr(
										list_nth(clauses, i), targets)))
			clauses = closure.clauses;
	}
	return clauses;
}
