/*-------------------------------------------------------------------------
 *
 * guards.c
 *	  Recognise expressions that only stock's join order keeps from failing.
 *
 * Queries such as "kind.name = 'number' AND item.id = value::int" work because
 * the plan happens to join before it casts.  PostgreSQL promises no such order,
 * but an eddy would really leave it, and a query that worked would then fail.
 * Nearly any function can fail somewhere, so this looks only for the kinds that
 * people guard in that way: casts, parsing and division.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "planner/planner.h"

typedef struct AjGuardSearch
{
	PlannerInfo *root;
	Relids relids;
} AjGuardSearch;

static bool
divides_by_variable(const OpExpr *op)
{
	const char *name = get_opname(op->opno);

	return (strcmp(name, "/") == 0 || strcmp(name, "%") == 0) &&
		   !IsA(llast(op->args), Const);
}

/* A cast that was written out, or a function like to_date() or to_number(). */
static bool
converts(const FuncExpr *call)
{
	bool makes_string = get_typcollation(call->funcresulttype) != InvalidOid;

	if (makes_string || get_func_leakproof(call->funcid))
		return false;
	return call->funcformat == COERCE_EXPLICIT_CAST ||
		   strncmp(get_func_name(call->funcid), "to_", strlen("to_")) == 0;
}

static bool
needs_guard(Node *node)
{
	switch (nodeTag(node))
	{
		case T_CoerceViaIO:
			return !OidIsValid(exprCollation(node));
		case T_CoerceToDomain:
		case T_ArrayCoerceExpr:
			return true;
		case T_FuncExpr:
			return converts((FuncExpr *) node);
		case T_OpExpr:
			return divides_by_variable((OpExpr *) node);
		default:
			return false;
	}
}

static bool
find_unguarded(Node *node, AjGuardSearch *search)
{
	/* CASE is the guard that PostgreSQL does promise. */
	if (node == NULL || IsA(node, CaseExpr))
		return false;
	if (needs_guard(node))
		search->relids =
			bms_add_members(search->relids, pull_varnos(search->root, node));
	return expression_tree_walker(node, find_unguarded, search);
}

/* The rels whose values such expressions in the clause read. */
static Relids
unguarded_relids(PlannerInfo *root, const RestrictInfo *rinfo)
{
	AjGuardSearch search = {root, NULL};

	find_unguarded((Node *) rinfo->clause, &search);
	return search.relids;
}

bool
aj_needs_guard(PlannerInfo *root, Node *expr)
{
	AjGuardSearch search = {root, NULL};

	find_unguarded(expr, &search);
	return search.relids != NULL;
}

/*
 * Does stock evaluate one of this step's clauses on only some of a leaf's rows?
 */
static bool
step_guards(const AjIsland *island, const AjJoinStep *step)
{
	ListCell *cell;

	foreach(cell, step->clauses)
	{
		const RestrictInfo *rinfo = lfirst(cell);
		Relids relids = unguarded_relids(island->root, rinfo);
		Relids sides[] = {step->path->outerjoinpath->parent->relids,
						  step->path->innerjoinpath->parent->relids};

		if (bms_is_empty(relids))
			continue;
		for (int i = 0; i < lengthof(sides); i++)
		{
			if (bms_overlap(relids, sides[i]) &&
				aj_set_count(aj_island_inputs_of(island, sides[i])) > 1)
				return true;
		}

		/*
		 * The eddy would compute this key for every row, as only a hash join
		 * does.
		 */
		if (OidIsValid(rinfo->hashjoinoperator) && !IsA(step->path, HashPath) &&
			list_length(step->clauses) > 1)
			return true;
	}
	return false;
}

bool
aj_island_relies_on_order(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->steps)
	{
		if (step_guards(island, lfirst(cell)))
			return true;
	}

	/*
	 * A table that stock probes has its filters run on the matching rows alone.
	 */
	foreach(cell, island->leaves)
	{
		const AjLeaf *leaf = lfirst(cell);
		ListCell *filter;

		if (leaf->stock->param_info == NULL)
			continue;
		foreach(filter, leaf->rel->baserestrictinfo)
		{
			if (!bms_is_empty(unguarded_relids(island->root, lfirst(filter))))
				return true;
		}
	}
	return false;
}
