/*-------------------------------------------------------------------------
 *
 * sets.c
 *	  Describe grouping sets, and keys as outputs.
 *
 * A key is null in the groups of a set that lacks it, so as an output it must not be taken for the
 * expression that computes it.  It is wrapped in a cast to its own type, which core never leaves in a
 * query and EXPLAIN does not show.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "planner/planner.h"

/* Each set has a table, and in the worst case its own files. */
#define AJ_MOST_SETS 64

typedef struct AjSubstitution
{
	AjGroupSpec *spec;
	List *keys;
	bool has_other_column;
} AjSubstitution;

static Node *
substitute(Node *node, AjSubstitution *substitution)
{
	AjGroupSpec *spec = substitution->spec;
	ListCell *cell;

	if (node == NULL || IsA(node, Aggref))
		return node;
	if (IsA(node, GroupingFunc))
	{
		spec->outputs = list_append_unique(spec->outputs, node);
		return node;
	}
	foreach(cell, substitution->keys)
	{
		if (equal(node, lfirst(cell)))
			return copyObject(
				list_nth(spec->outputs, foreach_current_index(cell)));
	}
	substitution->has_other_column |=
		IsA(node, Var) || IsA(node, PlaceHolderVar);
	return expression_tree_mutator(node, substitute, substitution);
}

static int
compare_lengths(const ListCell *a, const ListCell *b)
{
	return list_length(lfirst(b)) - list_length(lfirst(a));
}

/* A set's value has a bit for each argument that the set lacks. */
static List *
values_of_grouping(const GroupingFunc *call, List *sets)
{
	List *values = NIL;
	ListCell *set;
	ListCell *cell;

	foreach(set, sets)
	{
		int value = 0;

		foreach(cell, call->refs)
			value =
				value << 1 | !list_member_int(lfirst(set), lfirst_int(cell));
		values = lappend_int(values, value);
	}
	return values;
}

/* Gives the spec an output for each key, and makes its results read those.  False if they need more. */
static bool
read_outputs(AjGroupSpec *spec, List *keys)
{
	AjSubstitution substitution = {spec, keys};
	ListCell *cell;

	foreach(cell, keys)
	{
		Node *key = lfirst(cell);

		spec->outputs = lappend(
			spec->outputs,
			makeRelabelType((Expr *) key, exprType(key), exprTypmod(key),
							exprCollation(key), COERCE_IMPLICIT_CAST));
	}
	spec->results = (List *) substitute((Node *) spec->results, &substitution);
	return !substitution.has_other_column;
}

/* Spares the results of a spec without sets from computing its keys again, if any is an expression. */
void
aj_reuse_keys(AjGroupSpec *spec)
{
	List *keys = get_sortgrouplist_exprs(spec->clauses, spec->targets);
	AjGroupSpec reusing = *spec;
	bool is_computed = false;
	ListCell *cell;

	foreach(cell, keys)
	{
		if (!contain_var_clause(lfirst(cell)))
			return;
		is_computed |= !IsA(lfirst(cell), Var);
	}
	if (is_computed && read_outputs(&reusing, keys) &&
		list_length(reusing.outputs) == list_length(keys))
		*spec = reusing;
}

/* Fills in what the spec has for grouping sets, and makes its results read their outputs. */
const char *
aj_describe_sets(PlannerInfo *root, AjGroupSpec *spec)
{
	List *sets = list_copy(root->parse->groupingSets);
	List *keys = NIL;
	ListCell *set;
	ListCell *cell;

	if (list_length(sets) > AJ_MOST_SETS)
		return "it has too many grouping sets";
	spec->targets = aj_without_set_marks(root, spec->targets);
	foreach(cell, get_sortgrouplist_exprs(spec->clauses, spec->targets))
	{
		Node *key = lfirst(cell);

		if (IsA(key, PlaceHolderVar) ?
				!contain_var_clause((Node *) ((PlaceHolderVar *) key)->phexpr) :
				!contain_var_clause(key))
			return "a grouping set has a constant, or its keys are not all different";
		keys = list_append_unique(keys, key);
	}
	if (list_length(keys) < list_length(spec->clauses))
		return "a grouping set has a constant, or its keys are not all different";
	spec->results = (List *) aj_without_set_marks(root, spec->results);
	if (!read_outputs(spec, keys))
		return "it has grouping sets, and returns a column that is no key";

	list_sort(sets, compare_lengths);
	foreach(set, sets)
	{
		List *places = NIL;

		foreach(cell, spec->clauses)
		{
			if (list_member_int(
					lfirst(set),
					(int) lfirst_node(SortGroupClause, cell)->tleSortGroupRef))
				places = lappend_int(places, foreach_current_index(cell));
		}
		spec->sets = lappend(spec->sets, places);
	}
	for_each_from(cell, spec->outputs, list_length(spec->clauses))
		spec->groupings =
			lappend(spec->groupings, values_of_grouping(lfirst(cell), sets));
	return NULL;
}
