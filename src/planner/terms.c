/*-------------------------------------------------------------------------
 *
 * terms.c
 *	  Find an input's indexable conditions, which a range index or an OR index can serve.
 *
 * They are made of terms: comparisons in which one side reads only that input, and the
 * other only other inputs.  Each side is then computed for a row or a tuple, and not for
 * a pair.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "planner/guards.h"

/* An OR with more arms is not indexed, since a tuple probes one hash index for each. */
#define AJ_MAX_ARMS 16

/* Does it read an executor parameter?  An index may outlast a rescan that changes one. */
static bool
has_executor_parameter(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN;
	return expression_tree_walker(node, has_executor_parameter, context);
}

/* Whether two values of a container type can be compared depends on what they hold. */
static bool
is_container(Oid type)
{
	return type == RECORDOID || (IsPolymorphicType(type) && type != ANYENUMOID);
}

/*
 * Makes a term of a comparison, with the input's side on the right.  Its sides are
 * computed for rows that stock may never reach, so they must be able to fail harmlessly.
 */
static bool
split_comparison(const AjIsland *island, int input, Node *clause,
				 AjPlanTerm *term)
{
	const OpExpr *op = (const OpExpr *) clause;
	const AjGuard *guard = aj_guard_of(island, (Expr *) clause);
	AjSet others;
	Oid types[2];
	bool turned;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2)
		return false;
	turned =
		aj_set_has(aj_island_inputs_read(island, linitial(op->args)), input);
	*term = (AjPlanTerm){
		.other = list_nth(op->args, turned),
		.own = list_nth(op->args, !turned),
		.op = turned ? get_commutator(op->opno) : op->opno,
		.collation = op->inputcollid,
	};
	others = aj_island_inputs_read(island, term->other);
	if (aj_set_is_empty(others) || aj_set_has(others, input) ||
		!aj_set_equal(aj_island_inputs_read(island, term->own),
					  aj_set_of(input)) ||
		!OidIsValid(term->op))
		return false;
	op_input_types(term->op, &types[0], &types[1]);
	term->is_deferrable = aj_risk_of(island, op->args) != AJ_RISK_UNKNOWN;

	/* Local times change their order where the clocks are put forward. */
	if (types[0] == TIMESTAMPTZOID && types[1] == TIMESTAMPOID)
		return false;
	return op_strict(op->opno) && op_strict(term->op) &&
		   !is_container(types[1]) && !contain_subplans(clause) &&
		   !has_executor_parameter((Node *) term->own, NULL) &&
		   (term->is_deferrable || (guard != NULL && guard->is_unconditional));
}

/* Does a B-tree family have the operator as an inequality?  If so, notes its order. */
static bool
find_order(AjPlanTerm *term)
{
	CatCList *entries =
		SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(term->op));

	for (int i = 0; i < entries->n_members && !OidIsValid(term->own_op); i++)
	{
		Form_pg_amop entry =
			(Form_pg_amop) GETSTRUCT(&entries->members[i]->tuple);

		if (entry->amopmethod != BTREE_AM_OID ||
			entry->amopstrategy == BTEqualStrategyNumber)
			continue;
		term->family = entry->amopfamily;
		term->is_upper = entry->amopstrategy > BTEqualStrategyNumber;
		term->own_op =
			get_opfamily_member(entry->amopfamily, entry->amoprighttype,
								entry->amoprighttype, BTLessStrategyNumber);
	}
	ReleaseSysCacheList(entries);
	return OidIsValid(term->own_op);
}

/* Finds a hashable equality without which one arm of an OR cannot be true. */
static bool
find_equality(const AjIsland *island, int input, Expr *arm, AjPlanTerm *term)
{
	ListCell *cell;

	foreach(cell, make_ands_implicit(arm))
	{
		if (split_comparison(island, input, lfirst(cell), term) &&
			op_hashjoinable(term->op, exprType((Node *) term->other)) &&
			get_compatible_hash_operators(term->op, NULL, &term->own_op))
			return true;
	}
	return false;
}

static void
add_indexable(const AjIsland *island, int number, Node *clause, int position,
			  AjSet inputs)
{
	AjPlanInput *input = &island->plan->inputs[number];
	List *arms = is_orclause(clause) ? ((BoolExpr *) clause)->args : NIL;
	AjPlanIndexable indexable = {
		.clause = position,
		.after = aj_set_minus(inputs, aj_set_of(number)),
		.terms = palloc(sizeof(AjPlanTerm) * Max(list_length(arms), 1)),
	};
	ListCell *cell;

	if (list_length(arms) > AJ_MAX_ARMS)
		return;
	foreach(cell, arms)
	{
		if (!find_equality(island, number, lfirst(cell),
						   &indexable.terms[indexable.nterms++]))
			return;
	}
	if (arms == NIL &&
		!(split_comparison(island, number, clause,
						   &indexable.terms[indexable.nterms++]) &&
		  find_order(indexable.terms)))
		return;

	indexable.order = input->nindexables;
	for (int i = input->nindexables; arms == NIL && i-- > 0;)
	{
		const AjPlanTerm *earlier = input->indexables[i].terms;

		if (earlier->family == indexable.terms->family &&
			earlier->own_op == indexable.terms->own_op &&
			earlier->collation == indexable.terms->collation &&
			equal(earlier->own, indexable.terms->own))
			indexable.order = i;
	}
	input->indexables[input->nindexables++] = indexable;
}

/* Lists the input's indexable conditions.  All inputs must have their columns. */
void
aj_plan_indexables(AjIsland *island, int number)
{
	const AjPlan *plan = island->plan;
	AjPlanInput *input = &plan->inputs[number];
	ListCell *cell;

	input->indexables =
		palloc(sizeof(AjPlanIndexable) *
			   (plan->nconditions + list_length(input->match_conditions)));
	foreach(cell, input->match_conditions)
		add_indexable(island, number, lfirst(cell), foreach_current_index(cell),
					  input->after);
	for (int c = 0; c < plan->nconditions && aj_role_is_plain(input->role); c++)
	{
		if (plan->conditions[c].kind != AJ_CONDITION_RETEST &&
			aj_set_has(plan->conditions[c].inputs, number))
			add_indexable(island, number, (Node *) plan->conditions[c].expr, c,
						  plan->conditions[c].inputs);
	}
}
