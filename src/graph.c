/*-------------------------------------------------------------------------
 *
 * graph.c
 *	  Answer questions about a plan's join graph.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "plan.h"

/* Returns the key's member on an input, or its spanning one for AJ_NONE.  It must exist. */
const AjPlanMember *
aj_plan_member(const AjPlan *plan, int key, int input)
{
	for (int i = 0; i < plan->keys[key].nmembers; i++)
	{
		if (plan->keys[key].members[i].input == input)
			return &plan->keys[key].members[i];
	}
	elog(ERROR, "key %d has no member on input %d", key, input);
}

/* Returns the dependent and held inputs that a tuple over "joined" still lacks. */
static AjSet
waiting_inputs(const AjPlan *plan, AjSet joined)
{
	return aj_set_minus(
		aj_set_union(aj_set_minus(aj_set_first(plan->ninputs), plan->inner),
					 plan->held),
		joined);
}

/* Returns the inputs that a tuple over "joined" may join next. */
AjSet
aj_plan_ready_inputs(const AjPlan *plan, AjSet joined)
{
	AjSet ready = aj_set_minus(aj_set_first(plan->ninputs), joined);
	AjSet waiting = waiting_inputs(plan, joined);

	aj_set_foreach(input, waiting)
	{
		if (!aj_set_within(plan->inputs[input].after, joined))
			aj_set_remove(&ready, input);
	}
	return ready;
}

/* Returns the inputs whose columns a probe of this one may need, apart from its keys. */
AjSet
aj_plan_inputs_to_probe(const AjPlan *plan, int input)
{
	AjSet inputs = plan->inputs[input].after;

	for (int i = 0; i < plan->inputs[input].nparam_scans; i++)
		inputs = aj_set_union(inputs, plan->inputs[input].param_scans[i].after);
	return inputs;
}

/* Returns the keys whose spanning member reads only these inputs. */
AjSet
aj_plan_spanned_keys(const AjPlan *plan, AjSet inputs)
{
	AjSet keys = AJ_EMPTY_SET;

	aj_set_foreach(key, plan->spanning_keys)
	{
		if (aj_set_within(aj_plan_member(plan, key, AJ_NONE)->inputs, inputs))
			aj_set_add(&keys, key);
	}
	return keys;
}

/* Returns the keys that have a member on any one of these inputs. */
AjSet
aj_plan_own_keys(const AjPlan *plan, AjSet inputs)
{
	AjSet keys = AJ_EMPTY_SET;

	aj_set_foreach(input, inputs)
		keys = aj_set_union(keys, plan->inputs[input].keys);
	return keys;
}

/* Returns the keys whose values a tuple over these inputs knows. */
AjSet
aj_plan_known_keys(const AjPlan *plan, AjSet inputs)
{
	return aj_set_union(aj_plan_own_keys(plan, inputs),
						aj_plan_spanned_keys(plan, inputs));
}

static AjSet
unknown_keys(const AjPlan *plan, AjSet inputs)
{
	return aj_set_minus(aj_set_first(plan->nkeys),
						aj_plan_known_keys(plan, inputs));
}

/*
 * aj_plan_branch
 *		Returns the fewest inputs, this one among them, that depend on a tuple over
 *		"joined" and on all other inputs only through keys that the tuple knows.
 *
 * The result is empty if there are no such inputs, or if their rows decide the tuple's
 * group.
 */
AjSet
aj_plan_branch(const AjPlan *plan, AjSet joined, int input)
{
	const AjSet barred = aj_set_union(joined, plan->group_inputs);
	const AjSet open_keys = unknown_keys(plan, joined);
	const AjSet waiting = waiting_inputs(plan, joined);
	AjSet branch = aj_set_of(input);

	while (!aj_set_overlap(branch, barred))
	{
		const AjSet before = branch;

		aj_set_foreach(key, open_keys)
		{
			if (aj_set_overlap(plan->keys[key].inputs, branch))
				branch = aj_set_union(branch, plan->keys[key].inputs);
		}
		for (int i = 0; i < plan->nlinks; i++)
		{
			if (aj_set_overlap(plan->links[i], branch))
				branch = aj_set_union(branch, plan->links[i]);
		}
		aj_set_foreach(other, waiting)
		{
			const AjSet link = aj_set_with(
				aj_set_minus(plan->inputs[other].after, joined), other);

			if (aj_set_overlap(link, branch))
				branch = aj_set_union(branch, link);
		}
		if (aj_set_equal(branch, before))
			return branch;
	}
	return AJ_EMPTY_SET;
}

/*
 * Returns the best index spec that a tuple over "joined" can use in an input.  Two bounds
 * on one value are best, then an OR, then bounds on two values, then one bound.
 */
AjIndexSpec
aj_plan_index_spec(const AjPlanInput *input, AjSet joined)
{
	AjIndexSpec best = {AJ_NONE, AJ_NONE};
	int alternatives = AJ_NONE;

	for (int i = 0; i < input->nindexables; i++)
	{
		const AjPlanIndexable *indexable = &input->indexables[i];

		if (!aj_set_within(indexable->after, joined))
			continue;
		if (aj_indexable_is_or(indexable))
		{
			alternatives = alternatives == AJ_NONE ? i : alternatives;
			continue;
		}
		for (int j = indexable->order; j < i; j++)
		{
			const AjPlanIndexable *earlier = &input->indexables[j];

			if (earlier->order == indexable->order &&
				earlier->terms->is_upper != indexable->terms->is_upper &&
				aj_set_within(earlier->after, joined))
				return (AjIndexSpec){j, i};
		}
		if (best.first == AJ_NONE)
			best.first = i;
		else if (best.second == AJ_NONE)
			best.second = i;
	}
	return alternatives != AJ_NONE ? (AjIndexSpec){alternatives, AJ_NONE} :
									 best;
}

/* Returns the conditions, or match conditions, that an index spec is made from. */
AjSet
aj_index_spec_clauses(const AjPlanInput *input, AjIndexSpec spec)
{
	AjSet clauses = AJ_EMPTY_SET;

	if (spec.first != AJ_NONE)
		aj_set_add(&clauses, input->indexables[spec.first].clause);
	if (spec.second != AJ_NONE)
		aj_set_add(&clauses, input->indexables[spec.second].clause);
	return clauses;
}

/*
 * Returns the conditions that all rows from the index satisfy.  An OR is not among them,
 * because an arm may ask for more than its equality.
 */
AjSet
aj_index_spec_enforced(const AjPlanInput *input, AjIndexSpec spec)
{
	return aj_indexable_is_or(&input->indexables[spec.first]) ?
			   AJ_EMPTY_SET :
			   aj_index_spec_clauses(input, spec);
}

/* Does nothing read the input's rows but known keys and these conditions? */
static bool
only_counts(const AjPlan *plan, AjSet joined, int input, AjSet enforced)
{
	const AjSet open_keys = unknown_keys(plan, joined);
	const AjSet waiting = waiting_inputs(plan, joined);

	aj_set_foreach(other, waiting)
	{
		if (aj_set_has(plan->inputs[other].after, input))
			return false;
	}
	aj_set_foreach(key, open_keys)
	{
		if (aj_set_has(plan->keys[key].inputs, input))
			return false;
	}
	for (int i = 0; i < plan->nlinks; i++)
	{
		if (aj_set_has(plan->links[i], input) &&
			!(i < plan->nconditions && aj_set_has(enforced, i)))
			return false;
	}
	return !aj_set_has(plan->group_inputs, input);
}

/* Do only the lengths of a tuple's match lists in the input matter? */
bool
aj_plan_only_counts(const AjPlan *plan, AjSet joined, int input)
{
	return only_counts(plan, joined, input, AJ_EMPTY_SET);
}

/* Does only the length of a run matter, which bounds on one value cut out of each list? */
bool
aj_plan_counts_ranges(const AjPlan *plan, AjSet joined, int number)
{
	const AjPlanInput *input = &plan->inputs[number];
	const AjIndexSpec spec = aj_plan_index_spec(input, joined);

	return aj_role_is_plain(input->role) && spec.first != AJ_NONE &&
		   (spec.second == AJ_NONE ||
			input->indexables[spec.second].order ==
				input->indexables[spec.first].order) &&
		   only_counts(plan, joined, number,
					   aj_index_spec_enforced(input, spec));
}
