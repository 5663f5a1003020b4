/*-------------------------------------------------------------------------
 *
 * lookups.c
 *	  Find the B-trees in which a table's rows can be looked up by key.
 *
 * They come from the table's list of indexes, not from its paths: core discards
 * a useful parameterised path just when its estimates are wrong.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "planner/planner.h"

typedef struct AjIndexMatch
{
	AjIsland *island;
	int input;
	IndexOptInfo *index;
	AjPlanLookup lookup;
	List *filters; /* those that became quals */
	bool bounds;   /* every column so far has an equality */
} AjIndexMatch;

static bool
collation_fits(const IndexOptInfo *index, int column, Oid collation)
{
	return !OidIsValid(index->indexcollations[column]) ||
		   index->indexcollations[column] == collation;
}

static void
add_qual(AjIndexMatch *match, int column, int key, Expr *value, Oid op)
{
	match->lookup.quals[match->lookup.nquals++] =
		(AjPlanIndexQual){column, key, value, op, match->bounds};
}

/* Row security on a partition is listed only with the table that the query names. */
static bool
hides_rows(const PlannerInfo *root, Index relid)
{
	const AppendRelInfo *link =
		root->append_rel_array ? root->append_rel_array[relid] : NULL;

	return planner_rt_fetch(relid, root)->securityQuals != NIL ||
		   (link != NULL && hides_rows(root, link->parent_relid));
}

/* Does the index's equality mean the same as the key's, for every prober? */
static bool
key_fits(const AjIndexMatch *match, int column, int number)
{
	const AjPlan *plan = match->island->plan;
	const AjPlanKey *key = &plan->keys[number];
	const AjPlanMember *own = aj_plan_member(plan, number, match->input);
	IndexOptInfo *index = match->index;
	const bool is_secured = hides_rows(match->island->root, index->rel->relid);

	if (!match_index_to_operand((Node *) own->expr, column, index) ||
		!collation_fits(index, column, key->collation))
		return false;
	for (int i = 0; i < key->nmembers; i++)
	{
		Oid type = key->members[i].type;
		Oid op = get_opfamily_member(index->opfamily[column],
									 index->opcintype[column], type,
									 BTEqualStrategyNumber);

		if (&key->members[i] == own)
			continue;
		if (op != get_opfamily_member(key->family, own->type, type,
									  HTEqualStrategyNumber))
			return false;
		if (is_secured && !get_func_leakproof(get_opcode(op)))
			return false;
	}
	return true;
}

static bool
match_key(AjIndexMatch *match, int column)
{
	AjSet keys = aj_set_minus(match->island->plan->inputs[match->input].keys,
							  match->lookup.keys);

	aj_set_foreach(key, keys)
	{
		if (!key_fits(match, column, key))
			continue;
		if (aj_set_is_empty(match->lookup.keys))
			match->lookup.first_key = match->bounds ? key : AJ_NONE;
		aj_set_add(&match->lookup.keys, key);
		add_qual(match, column, key, NULL, InvalidOid);
		return true;
	}
	return false;
}

/*
 * Uses a filter that compares the column with a fixed value; true for an
 * equality.
 */
static bool
match_filter(AjIndexMatch *match, int column, RestrictInfo *rinfo)
{
	IndexOptInfo *index = match->index;
	OpExpr *clause = (OpExpr *) rinfo->clause;
	bool commuted;
	Node *value;
	Oid op;
	int strategy;

	if (!IsA(clause, OpExpr) || list_length(clause->args) != 2 ||
		rinfo->pseudoconstant || list_member_ptr(match->filters, rinfo) ||
		list_member_ptr(aj_island_leaf(match->island, match->input)->guarded,
						rinfo))
		return false;
	commuted = !match_index_to_operand(linitial(clause->args), column, index);
	if (commuted &&
		!match_index_to_operand(lsecond(clause->args), column, index))
		return false;
	value = list_nth(clause->args, commuted ? 0 : 1);
	op = commuted ? get_commutator(clause->opno) : clause->opno;
	strategy = get_op_opfamily_strategy(op, index->opfamily[column]);
	if (strategy == InvalidStrategy ||
		!collation_fits(index, column, clause->inputcollid) ||
		contain_var_clause(value) || contain_subplans(value) ||
		!restriction_is_securely_promotable(rinfo, index->rel))
		return false;

	add_qual(match, column, AJ_NONE, (Expr *) value, op);
	match->filters = lappend(match->filters, rinfo);
	return strategy == BTEqualStrategyNumber;
}

static bool
match_index(AjIndexMatch *match)
{
	IndexOptInfo *index = match->index;
	AjPlanLookup *lookup = &match->lookup;

	if (index->relam != BTREE_AM_OID || index->hypothetical ||
		(index->indpred != NIL && !index->predOK))
		return false;
	lookup->index = index->indexoid;
	lookup->first_key = AJ_NONE;
	lookup->quals =
		palloc(sizeof(AjPlanIndexQual) *
			   (index->nkeycolumns + list_length(index->indrestrictinfo)));
	match->bounds = true;
	for (int column = 0; column < index->nkeycolumns &&
						 (match->bounds || lookup->first_key != AJ_NONE);
		 column++)
	{
		bool has_equality = match_key(match, column);
		ListCell *cell;

		foreach(cell, index->indrestrictinfo)
			has_equality |= match_filter(match, column, lfirst(cell));
		match->bounds &= has_equality;
	}
	if (lookup->first_key == AJ_NONE)
		return false;

	lookup->unique = index->unique && index->immediate && match->bounds;
	lookup->rows =
		index->tuples *
		clauselist_selectivity(match->island->root, match->filters,
							   (int) index->rel->relid, JOIN_INNER, NULL);
	return true;
}

void
aj_plan_lookups(AjIsland *island, int number)
{
	AjPlanInput *input = &island->plan->inputs[number];
	List *indexes = aj_island_leaf(island, number)->rel->indexlist;
	ListCell *cell;

	if (!enable_indexscan)
		return;
	input->lookups = palloc(sizeof(AjPlanLookup) * list_length(indexes));
	foreach(cell, indexes)
	{
		AjIndexMatch match = {
			.island = island, .input = number, .index = lfirst(cell)};

		if (match_index(&match))
			input->lookups[input->nlookups++] = match.lookup;
	}
}

/* An index stores a "name" as a C string, which the eddy does not convert. */
static bool
index_returns(const IndexOptInfo *index, const Var *var)
{
	bool found = false;

	for (int i = 0; i < index->ncolumns; i++)
	{
		if (index->indexkeys[i] != var->varattno)
			continue;
		if (!index->canreturn[i] ||
			(i < index->nkeycolumns && index->opcintype[i] == NAMEOID))
			return false;
		found = true;
	}
	return found;
}

/* Marks the lookups whose index has all of the input's columns but the ctid. */
void
aj_plan_index_only(AjIsland *island, int number)
{
	List *columns = aj_island_leaf(island, number)->columns;
	AjPlanInput *input = &island->plan->inputs[number];
	ListCell *cell;

	foreach(cell, aj_island_leaf(island, number)->rel->indexlist)
	{
		const IndexOptInfo *index = lfirst(cell);

		for (int i = 0; i < input->nlookups; i++)
		{
			AjPlanLookup *lookup = &input->lookups[i];

			if (lookup->index != index->indexoid)
				continue;
			lookup->index_only = enable_indexonlyscan;
			for (int column = 0; column < list_length(columns); column++)
				lookup->index_only &=
					column == input->tid_column ||
					index_returns(index, list_nth(columns, column));
		}
	}
}

static bool
depends_on_outer_row(const IndexPath *scan)
{
	ListCell *cell;

	foreach(cell, scan->indexclauses)
	{
		if (!bms_is_subset(lfirst_node(IndexClause, cell)->rinfo->clause_relids,
						   scan->path.parent->relids))
			return true;
	}
	return false;
}

static bool
has_lookup_like(const AjPlanInput *input, const IndexPath *scan)
{
	for (int i = 0; i < input->nlookups; i++)
	{
		if (input->lookups[i].index == scan->indexinfo->indexoid)
			return input->lookups[i].nquals >= list_length(scan->indexclauses);
	}
	return false;
}

/* Do the lookups cover each index that this path probes for each outer row? */
bool
aj_lookups_replace(const AjPlanInput *input, const Path *path)
{
	ListCell *cell;

	if (path->param_info == NULL)
		return true;
	switch (nodeTag(path))
	{
		case T_IndexPath:
			return !depends_on_outer_row((const IndexPath *) path) ||
				   has_lookup_like(input, (const IndexPath *) path);
		case T_BitmapHeapPath:
			return aj_lookups_replace(
				input, ((const BitmapHeapPath *) path)->bitmapqual);
		case T_BitmapAndPath:
			foreach(cell, ((const BitmapAndPath *) path)->bitmapquals)
			{
				if (!aj_lookups_replace(input, lfirst(cell)))
					return false;
			}
			return true;
		default:
			return false;
	}
}
