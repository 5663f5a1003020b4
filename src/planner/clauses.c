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

#include "planner/guards.h"

/* As in core, a leakproof clause that costs less than this many operators may run first. */
#define AJ_CHEAP_CLAUSE_OPERATORS 10

typedef struct AjRankedClause
{
	Node *clause;
	Index security_level;
	int rank; /* its guard's, or 0 */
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
	if (a->rank != b->rank)
		return a->rank - b->rank;
	if (a->cost != b->cost)
		return a->cost < b->cost ? -1 : 1;
	return a->position - b->position;
}

/* "island" is NULL if guards do not count. */
static List *
sort_clauses(PlannerInfo *root, const AjIsland *island, List *clauses)
{
	List *ranked = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *rinfo = lfirst(cell);
		AjRankedClause *item = palloc(sizeof(AjRankedClause));
		const AjGuard *guard =
			island ? aj_guard_of(island, rinfo->clause) : NULL;
		QualCost cost;
		bool harmless;

		cost_qual_eval_node(&cost, (Node *) rinfo, root);
		harmless =
			!IsA(rinfo, RestrictInfo) ||
			(rinfo->leakproof &&
			 cost.per_tuple < AJ_CHEAP_CLAUSE_OPERATORS * cpu_operator_cost);
		*item = (AjRankedClause){
			lfirst(cell), harmless ? 0 : rinfo->security_level,
			guard ? guard->rank : 0, cost.per_tuple, list_length(ranked)};
		ranked = lappend(ranked, item);
	}
	list_sort(ranked, compare_clauses);
	foreach(cell, ranked)
		lfirst(cell) = ((AjRankedClause *) lfirst(cell))->clause;
	return ranked;
}

/*
 * Stock's order of evaluation within one node: by security level, then by cost, then as
 * written.  The clauses may be RestrictInfos or bare.
 */
List *
aj_in_stock_order(PlannerInfo *root, List *clauses)
{
	return sort_clauses(root, NULL, clauses);
}

/* The same for those that cannot fail.  The others follow, as stock's whole plan meets them. */
List *
aj_in_guard_order(const AjIsland *island, List *rinfos)
{
	return sort_clauses(island->root, island, rinfos);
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
	if (!has_keys || leaf->guarded != NIL || leaf->is_held ||
		leaf->is_reordered || (input == 0 && island->is_paced))
		return;

	/* Another path may join in another order. */
	if (leaf->has_inner_guards && !IsA(leaf->path, UniquePath) &&
		leaf->path != leaf->rel->cheapest_total_path)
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

	if (!aj_role_is_plain(leaf->role) || !IsA(leaf->stock, UniquePath))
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
	plan->drivers = plan->inner;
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

/* The number of a guarded filter among the leaf's, which is its mark; or AJ_NONE. */
int
aj_mark_of(const AjLeaf *leaf, const RestrictInfo *rinfo)
{
	for (int mark = 0; mark < list_length(leaf->guarded); mark++)
	{
		if (list_nth(leaf->guarded, mark) == rinfo)
			return mark;
	}
	return AJ_NONE;
}

/* A filter that has been tried drops few tuples more. */
static bool
is_tried_filter(const AjIsland *island, const AjLeaf *leaf,
				const RestrictInfo *rinfo)
{
	return list_member_ptr(leaf->guarded, rinfo) &&
		   aj_guard_of(island, rinfo->clause)->risk == AJ_RISK_DEFERRABLE;
}

static const char *
plan_match(AjIsland *island, int number)
{
	AjPlanInput *input = &island->plan->inputs[number];
	const AjLeaf *leaf = aj_island_leaf(island, number);
	List *clauses = aj_in_guard_order(
		island, list_concat_copy(leaf->guarded, leaf->clauses));
	List *conditions = aj_plan_keys(island, clauses, number);
	ListCell *cell;

	foreach(cell, clauses)
	{
		const RestrictInfo *rinfo = lfirst(cell);
		const AjGuard *guard = aj_guard_of(island, rinfo->clause);

		input->after = aj_set_union(
			input->after,
			aj_island_inputs_of(island, guard && !guard->is_unconditional ?
											guard->relids :
											rinfo->clause_relids));
	}
	aj_set_remove(&input->after, number);
	if (!aj_role_has_last_pass(input->role))
		offer_key_filters(island->plan, input);
	else if (aj_set_is_empty(input->keys))
		return "it is a full join without an equality that the eddy can hash";
	input->match_conditions = aj_bare_clauses(conditions);
	foreach(cell, conditions)
	{
		const AjGuard *guard =
			aj_guard_of(island, lfirst_node(RestrictInfo, cell)->clause);

		input->match_marks =
			lappend_int(input->match_marks, aj_mark_of(leaf, lfirst(cell)));
		island->needs_pacing |= guard != NULL && guard->is_lazy;
		if (is_tried_filter(island, leaf, lfirst(cell)))
			conditions = foreach_delete_current(conditions, cell);
	}
	input->match_selectivity =
		clauselist_selectivity(island->root, conditions, 0, JOIN_INNER, NULL);
	if (!aj_set_within(input->after, aj_set_first(number)))
		return "an expression can fail, and the joins that guard it are too bushy";
	return list_length(input->match_conditions) > AJ_SET_SIZE ?
			   "it has too many conditions" :
			   NULL;
}

/* The clause as a condition that runs as soon as it can. */
static AjPlanCondition
draft_condition(const AjIsland *island, RestrictInfo *rinfo)
{
	const AjPlan *plan = island->plan;
	AjPlanCondition condition = {
		.expr = rinfo->clause,
		.inputs = aj_island_inputs_of(island, rinfo->clause_relids),
		.selectivity = clause_selectivity(island->root, (Node *) rinfo, 0,
										  JOIN_INNER, NULL),
		.key = AJ_NONE,
		.input = AJ_NONE,
		.mark = AJ_NONE,
	};

	/* A full join may yet put nulls in place of either side. */
	if (aj_island_is_full(island))
		condition.inputs = aj_set_first(plan->ninputs);

	/* One that reads a dependent input waits for that join in any case. */
	if (aj_set_within(condition.inputs, plan->inner))
		condition.inputs =
			aj_set_union(condition.inputs,
						 aj_island_inputs_of(island, rinfo->required_relids));
	for (int i = 0; i < plan->ninputs && condition.mark == AJ_NONE; i++)
	{
		condition.mark = aj_mark_of(aj_island_leaf(island, i), rinfo);
		condition.input = condition.mark != AJ_NONE ? i : AJ_NONE;
	}
	return condition;
}

/* The spanning key that an inner join's clause has made, or AJ_NONE. */
static int
spanning_key_of(const AjIsland *island, const RestrictInfo *rinfo)
{
	int key = -1;
	ListCell *cell;

	foreach(cell, island->spanning)
	{
		key = aj_set_next(&island->plan->spanning_keys, key);
		if (lfirst(cell) == rinfo)
			return key;
	}
	return AJ_NONE;
}

/* Makes a condition that can fail wait for its guard, and adds a trial if that is of use. */
static void
add_guarded(AjIsland *island, AjPlanCondition condition, const AjGuard *guard,
			int key)
{
	AjPlan *plan = island->plan;
	const bool is_key = key != AJ_NONE;
	const bool is_filter = condition.mark != AJ_NONE;
	const AjSet all = aj_set_first(plan->ninputs);
	const AjSet inputs = aj_set_union(
		condition.inputs,
		island->tests_last ? all : aj_island_inputs_of(island, guard->relids));
	const bool tests_output =
		is_filter ? aj_island_leaf(island, condition.input)->tests_output :
					guard->is_lazy && !is_key;
	const bool is_tried =
		guard->risk == AJ_RISK_DEFERRABLE && !is_key &&
		(tests_output || !aj_set_equal(inputs, condition.inputs));

	if (is_tried && !is_filter)
	{
		plan->conditions[plan->nconditions] = condition;
		plan->conditions[plan->nconditions++].kind = AJ_CONDITION_TRIAL;
	}
	if (tests_output)
	{
		island->qual = lappend(island->qual, condition.expr);
		island->needs_pacing |= !is_tried && !is_filter;
		return;
	}
	condition.inputs = inputs;
	condition.key = key;
	if (is_tried)
		condition.kind = AJ_CONDITION_RETEST;
	if (is_tried || is_key)
		condition.selectivity = 1;
	plan->conditions[plan->nconditions++] = condition;
}

static const char *
plan_conditions(AjIsland *island, List *rinfos)
{
	AjPlan *plan = island->plan;
	ListCell *cell;

	plan->conditions =
		palloc(2 * sizeof(AjPlanCondition) * list_length(rinfos));
	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst(cell);
		const AjGuard *guard = aj_guard_of(island, rinfo->clause);
		const AjPlanCondition condition = draft_condition(island, rinfo);

		/* A driving row takes no step at which it could be tested. */
		if (aj_set_count(condition.inputs) < 2 && condition.mark == AJ_NONE &&
			aj_set_within(condition.inputs, plan->inner))
			return "a join condition reads only one input";
		if (guard != NULL)
			add_guarded(island, condition, guard,
						spanning_key_of(island, rinfo));
		else
			plan->conditions[plan->nconditions++] = condition;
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
	const char *obstacle = NULL;
	ListCell *cell;

	assign_roles(island);
	plan->keys = palloc(sizeof(AjPlanKey) * list_length(all));
	aj_set_foreach(i, plan->inner)
		clauses = list_concat(clauses, aj_island_leaf(island, i)->guarded);
	all = aj_in_guard_order(island, list_concat(clauses, island->clauses));
	clauses = NIL;
	foreach(cell, all)
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (rinfo->pseudoconstant)
			plan->gates = lappend(plan->gates, rinfo->clause);
		else
			clauses = lappend(clauses, rinfo);
	}
	if (!aj_island_is_full(island))
		clauses = aj_plan_keys(island, clauses, AJ_NONE);
	for (int i = 0; i < plan->ninputs && obstacle == NULL; i++)
	{
		if (!aj_set_has(plan->inner, i))
			obstacle = plan_match(island, i);
	}
	if (obstacle != NULL)
		return obstacle;
	return plan_conditions(island, clauses);
}
