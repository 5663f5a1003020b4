/*-------------------------------------------------------------------------
 *
 * tree.c
 *	  The spanning tree of a join graph on whose edges STAIRs stand.
 *
 * The tree takes the edges that multiply tuples least.  The equalities of the
 * others are checked as soon as both of their inputs are in a tuple.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/tree.h"

/* This weight makes a cross product the last resort, however small its inputs. */
#define AJ_CROSS_PRODUCT_WEIGHT 1e30

/* Allocates a tree, whose ends the caller must fill in. */
AjTree *
aj_tree_create(const AjPlan *plan)
{
	const int nends = 2 * (aj_set_count(plan->inner) - 1);
	AjTree *tree = palloc(offsetof(AjTree, ends) + sizeof(AjEnd) * nends);

	tree->nends = nends;
	return tree;
}

/* Returns the probe by which a tuple at this end finds its matches at the other. */
AjProbeModel *
aj_end_probe(AjModel *model, const AjEnd *end)
{
	const AjPlanInput *inputs = model->plan->inputs;

	return aj_model_probe(
		model, end->partner,
		aj_set_intersect(inputs[end->input].keys, inputs[end->partner].keys));
}

/* Estimates the matches that a tuple at this end will have had when all inputs have ended. */
double
aj_end_fanout(AjModel *model, const AjEnd *end)
{
	return aj_model_pair_selectivity(model, aj_end_probe(model, end)) *
		   aj_model_all_rows(model, end->partner);
}

static double
edge_weight(AjPolicy *policy, int a, int b, bool at_random)
{
	AjModel *model = &policy->model;
	double smaller =
		Min(aj_model_all_rows(model, a), aj_model_all_rows(model, b));

	if (!aj_set_overlap(model->plan->inputs[a].keys,
						model->plan->inputs[b].keys))
		return AJ_CROSS_PRODUCT_WEIGHT * (1 + smaller);
	if (at_random)
		return pg_prng_double(&policy->random);
	return smaller *
		   aj_model_pair_selectivity(
			   model, aj_end_probe(model, &(AjEnd){.input = a, .partner = b}));
}

/*
 * Sets each end's side.  Each edge adds a leaf, whose side is all that is later added
 * beneath it.
 */
void
aj_tree_find_sides(AjTree *tree, const AjPlan *plan)
{
	AjSet *beneath = palloc0(sizeof(AjSet) * plan->ninputs);

	for (int end = tree->nends - 2; end >= 0; end -= 2)
	{
		AjEnd *upper = &tree->ends[end];
		AjEnd *lower = &tree->ends[aj_opposite_end(end)];

		lower->side = aj_set_with(beneath[lower->input], lower->input);
		upper->side = aj_set_minus(plan->inner, lower->side);
		beneath[upper->input] =
			aj_set_union(beneath[upper->input], lower->side);
	}
	pfree(beneath);
}

/* Chooses a tree by Prim's algorithm, with the model as last refreshed. */
void
aj_tree_choose(AjPolicy *policy, AjTree *tree, bool at_random)
{
	const AjPlan *plan = policy->model.plan;
	AjSet outside = aj_set_minus(plan->inner, aj_set_of(0));
	double weights[AJ_SET_SIZE] = {0};
	int nearest[AJ_SET_SIZE] = {0};
	int added = 0;

	for (int end = 0; end < tree->nends; end += 2)
	{
		int best = aj_set_next(&outside, -1);

		aj_set_foreach(input, outside)
		{
			double weight = edge_weight(policy, added, input, at_random);

			if (end == 0 || weight < weights[input])
			{
				weights[input] = weight;
				nearest[input] = added;
			}
			if (weights[input] < weights[best])
				best = input;
		}
		tree->ends[end] = (AjEnd){.input = nearest[best], .partner = best};
		tree->ends[aj_opposite_end(end)] =
			(AjEnd){.input = best, .partner = nearest[best]};
		aj_set_remove(&outside, best);
		added = best;
	}
	aj_tree_find_sides(tree, plan);
}

/*
 * Returns the end by which a tuple over these connected inputs reaches another, or
 * AJ_NONE.
 */
int
aj_tree_find_end(const AjTree *tree, AjSet inputs, int partner)
{
	for (int end = 0; end < tree->nends; end++)
	{
		if (tree->ends[end].partner == partner &&
			aj_end_leaves(&tree->ends[end], inputs))
			return end;
	}
	return AJ_NONE;
}

bool
aj_tree_has_edge(const AjTree *tree, const AjEnd *end)
{
	return aj_tree_find_end(tree, aj_set_of(end->input), end->partner) !=
		   AJ_NONE;
}
