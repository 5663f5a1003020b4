/*-------------------------------------------------------------------------
 *
 * keys.c
 *	  Gather an island's hashable equalities into keys.
 *
 * Clauses from one equivalence class that share an expression become one key,
 * so that any two of its inputs can be joined directly.  That adds only
 * equalities which the clauses imply.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/htup_details.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "planner/guards.h"
#include "store/value.h"

typedef struct AjMemberDraft
{
	AjPlanMember member;
	const AjGuard *guard;
} AjMemberDraft;

/* A member that a hash join computes only if earlier keys are not null. */
typedef struct AjNullGuard
{
	AjPlanMember *member;
	List *keys;
} AjNullGuard;

typedef struct AjKeyDraft
{
	EquivalenceClass *origin; /* NULL if it may not be merged */
	Oid family;
	Oid collation;
	List *members; /* each is the start of an AjMemberDraft */
} AjKeyDraft;

static Oid
hash_family_of(Oid op)
{
	CatCList *entries = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(op));
	Oid family = InvalidOid;

	for (int i = 0; i < entries->n_members && !OidIsValid(family); i++)
	{
		Form_pg_amop entry =
			(Form_pg_amop) GETSTRUCT(&entries->members[i]->tuple);

		if (entry->amopmethod == HASH_AM_OID)
			family = entry->amopfamily;
	}
	ReleaseSysCacheList(entries);
	return family;
}

static Oid
equality_of(Oid family, const AjPlanMember *left, const AjPlanMember *right)
{
	return get_opfamily_member(family, left->type, right->type,
							   HTEqualStrategyNumber);
}

/* Can every member be hashed, and compared with itself and with every other? */
static bool
family_covers(Oid family, List *members)
{
	List *types = NIL;
	ListCell *left;
	ListCell *right;

	foreach(left, members)
		types = list_append_unique_oid(types,
									   ((AjPlanMember *) lfirst(left))->type);
	foreach(left, types)
	{
		if (!OidIsValid(get_opfamily_proc(family, lfirst_oid(left),
										  lfirst_oid(left), HASHSTANDARD_PROC)))
			return false;
		foreach(right, types)
		{
			Oid op =
				get_opfamily_member(family, lfirst_oid(left), lfirst_oid(right),
									HTEqualStrategyNumber);

			if (!OidIsValid(op) || !op_strict(op))
				return false;
		}
	}
	return true;
}

/*
 * "dependent" is the input that the member's clause finds matches in, if any.  A member
 * that can fail is computed only for tuples that have passed its guard, and so may span.
 */
static AjPlanMember *
make_member(const AjIsland *island, const Expr *clause, Expr *expr,
			Relids relids, Oid type, int dependent)
{
	AjMemberDraft *draft = palloc0(sizeof(AjMemberDraft));
	AjPlanMember *member = &draft->member;
	const AjGuard *guard = aj_guard_of_side(island, clause, expr);
	int input;

	draft->guard = guard;
	member->expr = expr;
	member->type = type;
	member->inputs =
		aj_island_inputs_of(island, guard ? guard->relids : relids);
	member->input = AJ_NONE;
	if (aj_set_count(member->inputs) != 1)
		return member;
	input = aj_set_next(&member->inputs, -1);
	if (dependent == AJ_NONE ?
			!aj_role_is_dependent(aj_island_leaf(island, input)->role) :
			input == dependent)
		member->input = input;
	return member;
}

/* The key that a clause would make by itself, or NULL. */
static AjKeyDraft *
draft_key(const AjIsland *island, RestrictInfo *rinfo, int dependent)
{
	OpExpr *op = (OpExpr *) rinfo->clause;
	AjKeyDraft *key;
	AjPlanMember *left;
	AjPlanMember *right;
	Oid left_type;
	Oid right_type;

	if (!OidIsValid(rinfo->hashjoinoperator) ||
		bms_is_empty(rinfo->left_relids) || bms_is_empty(rinfo->right_relids))
		return NULL;
	op_input_types(op->opno, &left_type, &right_type);

	/* Not every version checks that a container's elements can be hashed. */
	if (IsPolymorphicType(left_type) &&
		!OidIsValid(lookup_type_cache(getBaseType(exprType(linitial(op->args))),
									  TYPECACHE_HASH_PROC)
						->hash_proc))
		return NULL;
	left = make_member(island, rinfo->clause, linitial(op->args),
					   rinfo->left_relids, left_type, dependent);
	right = make_member(island, rinfo->clause, lsecond(op->args),
						rinfo->right_relids, right_type, dependent);
	if (aj_set_is_empty(left->inputs) || aj_set_is_empty(right->inputs) ||
		aj_set_overlap(left->inputs, right->inputs) ||
		(left->input == AJ_NONE && right->input == AJ_NONE))
		return NULL;

	key = palloc(sizeof(AjKeyDraft));
	*key = (AjKeyDraft){rinfo->parent_ec, hash_family_of(op->opno),
						op->inputcollid, list_make2(left, right)};
	if (left->input == AJ_NONE || right->input == AJ_NONE)
	{
		/*
		 * It may be a condition as well, and a subplan must not be run from two
		 * places.
		 */
		if (dependent == AJ_NONE && contain_subplans((Node *) op))
			return NULL;
		key->origin = NULL;
	}
	return OidIsValid(key->family) && family_covers(key->family, key->members) ?
			   key :
			   NULL;
}

/* Is the clause sure to become a key with a member on that input? */
bool
aj_is_key_of(const AjIsland *island, RestrictInfo *rinfo, int input)
{
	return !contain_subplans((Node *) rinfo->clause) &&
		   draft_key(island, rinfo, input) != NULL;
}

/* Adds the members of one key to another, if the two are the same key. */
static bool
merge_key(AjKeyDraft *into, const AjKeyDraft *from)
{
	List *members;
	bool shares = false;
	ListCell *cell;

	if (into->origin == NULL || into->origin != from->origin ||
		into->family != from->family || into->collation != from->collation)
		return false;
	members = list_copy(into->members);
	foreach(cell, from->members)
	{
		AjPlanMember *member = lfirst(cell);
		const AjPlanMember *rival = NULL;
		ListCell *other;

		foreach(other, into->members)
		{
			if (((AjPlanMember *) lfirst(other))->input == member->input)
				rival = lfirst(other);
		}
		if (rival == NULL)
			members = lappend(members, member);
		else if (rival->type == member->type &&
				 equal(rival->expr, member->expr))
			shares = true;
		else
			return false;
	}
	if (!shares || !family_covers(into->family, members))
		return false;
	into->members = members;
	return true;
}

static List *
add_key(List *keys, AjKeyDraft *key)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		if (merge_key(key, lfirst(cell)))
			keys = foreach_delete_current(keys, cell);
	}
	return lappend(keys, key);
}

static void
estimate_member(PlannerInfo *root, AjPlanMember *member)
{
	VariableStatData stats;
	bool is_default;

	examine_variable(root, (Node *) member->expr, 0, &stats);
	member->distinct = Max(get_variable_numdistinct(&stats, &is_default), 1);
	if (HeapTupleIsValid(stats.statsTuple))
		member->null_fraction =
			((Form_pg_statistic) GETSTRUCT(stats.statsTuple))->stanullfrac;
	ReleaseVariableStats(stats);
}

/*
 * Kernels stand in for a key's functions only if they can for all its members.
 */
static AjValueKind
key_kind(const AjKeyDraft *draft)
{
	const AjPlanMember *first = linitial(draft->members);
	AjValueKind kind = AJ_VALUE_OTHER;
	ListCell *cell;

	foreach(cell, draft->members)
	{
		int outcomes;

		/* Floats are equal where their bits are not. */
		kind = aj_operator_kind(equality_of(draft->family, first, lfirst(cell)),
								draft->collation, &outcomes);
		if (kind == AJ_VALUE_OTHER || kind == AJ_VALUE_FLOAT ||
			outcomes != AJ_EQUAL)
			return AJ_VALUE_OTHER;
	}
	return kind;
}

static void
finish_key(AjIsland *island, const AjKeyDraft *draft)
{
	AjPlan *plan = island->plan;
	int number = plan->nkeys++;
	AjPlanKey *key = &plan->keys[number];
	ListCell *cell;

	*key =
		(AjPlanKey){key_kind(draft), draft->family, draft->collation, 0,
					palloc(sizeof(AjPlanMember) * list_length(draft->members))};
	foreach(cell, draft->members)
	{
		AjPlanMember *member = lfirst(cell);
		const AjGuard *guard = ((AjMemberDraft *) member)->guard;

		if (guard != NULL && guard->not_null != NIL)
			island->null_guards = lappend(
				island->null_guards,
				aj_copy_struct(&(AjNullGuard){&key->members[key->nmembers],
											  guard->not_null},
							   sizeof(AjNullGuard)));
		plan->has_guarded_keys |=
			guard != NULL && member->input == AJ_NONE &&
			!aj_set_equal(
				member->inputs,
				aj_island_inputs_of(
					island, pull_varnos(island->root, (Node *) member->expr)));
		island->needs_pacing |= guard != NULL && guard->is_lazy;
		estimate_member(island->root, member);
		key->members[key->nmembers++] = *member;
		key->inputs = aj_set_union(key->inputs, member->inputs);
		aj_set_add(member->input == AJ_NONE ? &plan->spanning_keys :
											  &plan->inputs[member->input].keys,
				   number);
	}
}

static bool
spans_inputs(const AjKeyDraft *key)
{
	return ((AjPlanMember *) linitial(key->members))->input == AJ_NONE ||
		   ((AjPlanMember *) lsecond(key->members))->input == AJ_NONE;
}

/*
 * Adds keys to the plan for the inner joins' clauses, or for those of one
 * dependent input.  Returns the clauses that the keys do not enforce.
 */
List *
aj_plan_keys(AjIsland *island, List *clauses, int dependent)
{
	AjPlan *plan = island->plan;
	List **equalities = dependent == AJ_NONE ?
							&plan->equalities :
							&plan->inputs[dependent].match_equalities;
	List *keys = NIL;
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *rinfo = lfirst(cell);
		AjKeyDraft *key = plan->nkeys + list_length(keys) < AJ_SET_SIZE ?
							  draft_key(island, rinfo, dependent) :
							  NULL;
		const AjGuard *guard = aj_guard_of(island, rinfo->clause);

		if (key != NULL && dependent == AJ_NONE && spans_inputs(key))
			island->spanning = lappend(island->spanning, rinfo);
		if (key == NULL || (dependent == AJ_NONE && spans_inputs(key)))
			conditions = lappend(conditions, rinfo);
		else
			*equalities = lappend(*equalities, rinfo->clause);
		if (key != NULL)
			keys = add_key(keys, key);
		else if (rinfo->can_join && (guard == NULL || guard->is_searched_by) &&
				 (rinfo->mergeopfamilies != NIL ||
				  OidIsValid(rinfo->hashjoinoperator)) &&
				 !aj_set_overlap(
					 aj_island_inputs_of(island, rinfo->left_relids),
					 aj_island_inputs_of(island, rinfo->right_relids)))
			island->has_unhashed_equality = true;
	}

	foreach(cell, keys)
		finish_key(island, lfirst(cell));
	return conditions;
}

static Expr *
unless_null(Expr *expr, Expr *tested)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);
	NullTest *test = makeNode(NullTest);

	test->arg = tested;
	test->nulltesttype = IS_NOT_NULL;
	when->expr = (Expr *) test;
	when->result = expr;
	choice->casetype = exprType((Node *) expr);
	choice->casecollid = exprCollation((Node *) expr);
	choice->args = list_make1(when);
	choice->defresult =
		(Expr *) makeNullConst(choice->casetype, -1, choice->casecollid);
	choice->location = when->location = test->location = -1;
	return (Expr *) choice;
}

/*
 * aj_guard_keys_by_nulls
 *		Keep members that can fail from the rows that a hash join drops for a null key.
 *
 * Such a row joins nothing, so the member may as well be null.  No index would be recognised
 * as having the new expression, so this comes last.
 */
void
aj_guard_keys_by_nulls(AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->null_guards)
	{
		const AjNullGuard *guard = lfirst(cell);

		for (int k = list_length(guard->keys); k-- > 0;)
			guard->member->expr =
				unless_null(guard->member->expr, list_nth(guard->keys, k));
	}
}
