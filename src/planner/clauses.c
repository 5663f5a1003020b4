/*-------------------------------------------------------------------------
 *
 * clauses.c
 *	  Sort an island's join clauses into keys, conditions and gates.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "planner/planner.h"

/* As in core, a leakproof clause that costs less than this many operators may run first. */
#define AJ_CHEAP_CLAUSE_OPERATORS 10

typedef struct AjRankedClause
{
	Node *clause;
	Index security_level;
	Cost cost;
	int position;
} AjRankedClause;

static int
compare_clauses(const ListCell *a_cell, const ListCell *b_cell)
{
	const AjRankedClause *a = lfirst(a_cell);
	const AjRankedClause *b = lfirst(b_cell);

	if (a->security_level != b->security_level)
		return a->security_level < b->security_level ? -1 : 1;
	if (a->cost != b->cost)
		return a->cost < b->cost ? -1 : 1;
	return a->position - b->position;
}

/*
 * Stock's order of evaluation: by security level, then by cost, then as
 * written.  The clauses may be RestrictInfos or bare.
 */
List *
aj_in_stock_order(PlannerInfo *root, List *clauses)
{
	List *ranked = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *rinfo = lfirst(cell);
		AjRankedClause *item = palloc(sizeof(AjRankedClause));
		QualCost cost;
		bool harmless;

		cost_qual_eval_node(&cost, (Node *) rinfo, root);
		harmless =
			!IsA(rinfo, RestrictInfo) ||
			(rinfo->leakproof &&
			 cost.per_tuple < AJ_CHEAP_CLAUSE_OPERATORS * cpu_operator_cost);
		*item =
			(AjRankedClause){lfirst(cell), harmless ? 0 : rinfo->security_level,
							 cost.per_tuple, list_length(ranked)};
		ranked = lappend(ranked, item);
	}
	list_sort(ranked, compare_clauses);
	foreach(cell, ranked)
		lfirst(cell) = ((AjRankedClause *) lfirst(cell))->clause;
	return ranked;
}

List *
aj_bare_clauses(List *rinfos)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, rinfos)
		clauses = lappend(clauses, ((RestrictInfo *) lfirst(cell))->clause);
	return clauses;
}

/*
 * A semi-join is an inner join with one row for each value of the keys, if only
 * keys read that leaf.  It can then be joined from any side, and can drive.
 */
static void
make_distinct(AjIsland *island, int input)
{
	AjLeaf *leaf = aj_island_leaf(island, input);
	bool has_keys = false;
	ListCell *cell;

	foreach(cell, list_concat_copy(leaf->clauses, island->clauses))
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (foreach_current_index(cell) >= list_length(leaf->clauses) &&
			!bms_overlap(rinfo->required_relids, leaf->rel->relids))
			continue;
		if (!aj_is_key_of(island, rinfo, input))
			return;
		has_keys = true;
	}
	if (!has_keys)
		return;
	leaf->role = AJ_ROLE_DISTINCT;
	leaf->path = leaf->rel->cheapest_total_path;
	island->clauses = list_concat(island->clauses, leaf->clauses);
	leaf->clauses = NIL;
}

/* Has stock made the leaf unique for a semi-join that lies wholly in the island? */
static bool
is_unique_for_island(const AjIsland *island, const AjLeaf *leaf)
{
	ListCell *cell;

	if (leaf->role != AJ_ROLE_INNER || !IsA(leaf->stock, UniquePath))
		return false;
	foreach(cell, island->root->join_info_list)
	{
		const SpecialJoinInfo *sjinfo = lfirst(cell);

		if (sjinfo->jointype == JOIN_SEMI &&
			bms_equal(sjinfo->syn_righthand, aj_whole_relids(leaf->rel)))
			return bms_is_subset(sjinfo->min_lefthand,
								 aj_whole_relids(island->rel));
	}
	return false;
}

static void
assign_roles(AjIsland *island)
{
	AjPlan *plan = island->plan;

	/* Each clause makes at most one key, and none of these may be turned away. */
	bool keys_fit = list_length(aj_island_all_clauses(island)) < AJ_SET_SIZE;

	for (int i = 0; i < plan->ninputs; i++)
	{
		const AjLeaf *leaf = aj_island_leaf(island, i);

		if (keys_fit &&
			(leaf->role == AJ_ROLE_SEMI || is_unique_for_island(island, leaf)))
			make_distinct(island, i);
		plan->inputs[i].role = leaf->role;
		if (!aj_role_is_dependent(leaf->role))
			aj_set_add(&plan->inner, i);
	}
}

/* A row whose key no preserved row has can match nothing. */
static void
offer_key_filters(AjPlan *plan, const AjPlanInput *dependent)
{
	aj_set_foreach(key, dependent->keys)
	{
		const AjPlanMember *member = aj_plan_member(plan, key, AJ_NONE);
		const Node *expr = aj_without_relabel((Node *) member->expr);

		if (IsA(expr, Var) && aj_set_count(member->inputs) == 1 &&
			aj_set_within(member->inputs, plan->inner))
			aj_set_add(
				&plan->inputs[aj_set_next(&member->inputs, -1)].filter_keys,
				key);
	}
}

static void
plan_match(AjIsland *island, int number)
{
	AjPlanInput *input = &island->plan->inputs[number];
	List *clauses = aj_in_stock_order(island->root,
									  aj_island_leaf(island, number)->clauses);
	List *conditions = aj_plan_keys(island, clauses, number);
	ListCell *cell;

	foreach(cell, clauses)
		input->after = aj_set_union(
			input->after,
			aj_island_inputs_of(
				island, lfirst_node(RestrictInfo, cell)->clause_relids));
	aj_set_remove(&input->after, number);
	offer_key_filters(island->plan, input);
	input->match_conditions = aj_bare_clauses(conditions);
	input->match_selectivity =
		clauselist_selectivity(island->root, conditions, 0, JOIN_INNER, NULL);
}

static const char *
plan_conditions(AjIsland *island, List *rinfos)
{
	AjPlan *plan = island->plan;
	ListCell *cell;

	plan->conditions = palloc(sizeof(AjPlanCondition) * list_length(rinfos));
	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst(cell);
		AjSet inputs = aj_island_inputs_of(island, rinfo->clause_relids);

		/* One that reads a dependent input waits for that join in any case. */
		if (aj_set_within(inputs, plan->inner))
			inputs = aj_set_union(
				inputs, aj_island_inputs_of(island, rinfo->required_relids));

		/* A driving row takes no step at which it could be tested. */
		if (aj_set_count(inputs) < 2 && aj_set_within(inputs, plan->inner))
			return "a join condition reads only one input";
		plan->conditions[plan->nconditions++] =
			(AjPlanCondition){rinfo->clause, inputs,
							  clause_selectivity(island->root, (Node *) rinfo,
												 0, JOIN_INNER, NULL)};
	}
	return plan->nconditions > AJ_SET_SIZE ? "it has too many conditions" :
											 NULL;
}

const char *
aj_plan_clauses(AjIsland *island)
{
	AjPlan *plan = island->plan;
	List *all = aj_island_all_clauses(island);
	List *clauses = NIL;
	ListCell *cell;

	if (contain_volatile_functions((Node *) aj_bare_clauses(all)))
		return "a join condition is volatile";
	assign_roles(island);
	plan->keys = palloc(sizeof(AjPlanKey) * list_length(all));
	foreach(cell, aj_in_stock_order(island->root, island->clauses))
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (rinfo->pseudoconstant)
			plan->gates = lappend(plan->gates, rinfo->clause);
		else
			clauses = lappend(clauses, rinfo);
	}
	clauses = aj_plan_keys(island, clauses, AJ_NONE);
	for (int i = 0; i < plan->ninputs; i++)
	{
		if (!aj_set_has(plan->inner, i))
			plan_match(island, i);
		if (list_length(plan->inputs[i].match_conditions) > AJ_SET_SIZE)
			return "it has too many conditions";
	}
	return plan_conditions(island, clauses);
}
