/*-------------------------------------------------------------------------
 *
 * reduce.c
 *	  Decide which small inputs to read first, so that their keys filter a large one.
 *
 * Only a complete SteM offers key filters.  Completing one may turn out useless, so it may
 * take just a small share of the work that it could save.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/reduce.h"

/* Completing an input may cost this share of storing and hashing the large one. */
#define AJ_REDUCER_SHARE 0.2

/* An input is worth filtering by if it keeps no more than this share of its table. */
#define AJ_REDUCED_SHARE 0.5

/* A driver is tiny if it takes no longer to store than this share of another's scan. */
#define AJ_TINY_SHARE 0.002

/* A driver is small if it has no more than this share of another input's rows. */
#define AJ_SMALL_SHARE 0.1

static bool
has_keys_for(const AjPlan *plan, int source, int input)
{
	const AjPlanInput *from = &plan->inputs[source];

	return aj_set_overlap(plan->inputs[input].keys,
						  aj_set_has(plan->inner, input) ?
							  aj_set_minus(from->keys, plan->spanning_keys) :
							  from->filter_keys);
}

/*
 * Is the input joined to one that has lost many rows, or would on being read?  "first" is
 * then set to the input to be read next, if any.  Building each such input may cost up to
 * "allowance".
 */
static bool
find_reduction(AjModel *model, int input, double allowance, AjSet *seen,
			   int *first)
{
	bool found = false;

	aj_set_foreach(i, model->plan->drivers)
	{
		const AjInputModel *source = &model->inputs[i];

		if (aj_set_has(*seen, i) || !has_keys_for(model->plan, i, input) ||
			source->spilled)
			continue;
		aj_set_add(seen, i);
		aj_model_refresh_input(model, i);
		if (!source->exhausted &&
			(i == model->facts->driver || source->plan->may_be_slow ||
			 source->build_cost > allowance))
			continue;
		if ((!source->exhausted &&
			 find_reduction(model, i, allowance, seen, first)) ||
			source->rows <= AJ_REDUCED_SHARE * source->plan->tuples)
		{
			found = true;
			if (!source->exhausted && *first == AJ_NONE)
				*first = i;
		}
	}
	return found;
}

/* Returns the input to build before one that is to be hashed, or AJ_NONE. */
int
aj_choose_reducer(AjPolicy *policy, int number)
{
	AjModel *model = &policy->model;
	AjInputModel *input = &model->inputs[number];
	AjSet seen = aj_set_of(number);
	int first = AJ_NONE;

	if (input->is_reduced)
		return AJ_NONE;
	aj_model_refresh_input(model, number);
	find_reduction(model, number,
				   AJ_REDUCER_SHARE *
					   (input->build_cost - input->scan_cost +
						input->unread * AJ_INSERT_PROBES * AJ_COST_HASH_ROW),
				   &seen, &first);
	input->is_reduced = first == AJ_NONE;
	return first;
}

/* Could the input's first rows give all tuples the one match that they need? */
static bool
may_end_early(const AjPlanInput *input)
{
	return input->read_lazily && aj_input_needs_one_match(input, input->keys);
}

/*
 * Is the driver to be stored whole, for the sake of its keys?  They may filter a far larger
 * input that has to be hashed, or prune its partitions.  An inner input without
 * partitions had better drive, unless storing costs next to nothing.
 */
bool
aj_driver_would_reduce(AjModel *model)
{
	const AjPlan *plan = model->plan;
	const AjInputModel *driver = &model->inputs[model->facts->driver];
	const bool may_be_tiny = driver->plan->child == AJ_NONE &&
							 driver->retired == 0 && !plan->first_rows;

	for (int i = 0; i < plan->ninputs; i++)
	{
		const AjInputModel *input = &model->inputs[i];
		const bool awaits_keys =
			!aj_model_has_lookups(model, i) && input->read == 0 &&
			(aj_set_overlap(input->plan->keys, driver->plan->filter_keys) ||
			 aj_set_overlap(input->plan->pruning_keys, driver->plan->keys));

		if (i == model->facts->driver || !(awaits_keys || may_be_tiny) ||
			may_end_early(input->plan))
			continue;
		aj_model_refresh_input(model, i);
		aj_model_refresh_input(model, model->facts->driver);
		if (may_be_tiny &&
			driver->build_cost < AJ_TINY_SHARE * input->scan_cost)
			return true;
		if (awaits_keys && driver->rows < AJ_SMALL_SHARE * input->rows &&
			driver->scan_cost < input->build_cost)
			return true;
	}
	return false;
}
