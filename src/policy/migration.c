/*-------------------------------------------------------------------------
 *
 * migration.c
 *	  Decide when to move the tuples that STAIRs hold.
 *
 * Routing sends a tuple to the edge with the least fan-out first.  Replaying
 * that from a STAIR's own input, until it picks the STAIR's edge, gives the
 * inputs that its tuples would have if they arrived now.  "follow" moves them
 * there at once.  "cost" does so only if the probes still to come will clearly
 * repay it, so it neither thrashes nor moves anything near the end.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/migration.h"

/*
 * Migration is considered each time the clock has run on by this share, and by
 * at least this many nanoseconds, so that short queries pay nothing for it.
 */
#define AJ_MIGRATION_INTERVAL 0.02
#define AJ_LEAST_MIGRATION_INTERVAL 50000.0

/* The interval is also at least this multiple of what it took to consider migration. */
#define AJ_CONSIDERING_MULTIPLE 30.0

/* The saving must be this multiple of the price, or noise would undo each move. */
#define AJ_MIGRATION_MARGIN 1.5

/* Costs here are counted in probes.  The extra step to a promoted chain costs this many. */
#define AJ_CHAIN_PROBES 0.3

/*
 * The present tree's edges are measured and a challenger's are not, so the challenger's
 * pairs count this many times.
 */
#define AJ_TREE_MARGIN 4.0

bool
aj_migration_is_due(AjPolicy *policy)
{
	if (policy->model.clock.total < policy->next_migration)
		return false;
	aj_model_refresh(&policy->model);
	return true;
}

/*
 * Sets when migration is next considered.  "cost" is what it took to consider it this
 * time, apart from any moves that were made.
 */
void
aj_migration_schedule(AjPolicy *policy, double cost)
{
	double now = policy->model.clock.total;

	if (policy->migration == AJ_MIGRATION_RANDOM)
		policy->next_migration =
			now + pg_prng_double(&policy->random) * now / 4;
	else
		policy->next_migration = now + Max(Max(AJ_MIGRATION_INTERVAL * now,
											   AJ_LEAST_MIGRATION_INTERVAL),
										   AJ_CONSIDERING_MULTIPLE * cost);
}

/* Returns the share of the results over these inputs that is still to come. */
static double
share_to_come(const AjModel *model, AjSet inputs)
{
	double arrived = 1;

	aj_set_foreach(input, inputs)
		arrived *= aj_model_arrived_rows(model, input) /
				   Max(aj_model_all_rows(model, input), 1);
	return 1 - arrived;
}

/* Returns the pairs that one tree's edges yield, leaving out edges that the other has too. */
static double
pairs_apart_from(AjModel *model, const AjTree *tree, const AjTree *other)
{
	double pairs = 0;

	for (int i = 0; i < tree->nends; i += 2)
	{
		if (!aj_tree_has_edge(other, &tree->ends[i]))
			pairs += aj_model_all_rows(model, tree->ends[i].input) *
					 aj_end_fanout(model, &tree->ends[i]);
	}
	return pairs;
}

static double
matches_so_far(AjModel *model, const AjTree *tree)
{
	double matches = 0;

	for (int i = 0; i < tree->nends; i++)
		matches += aj_end_probe(model, &tree->ends[i])->matched_pairs;
	return matches;
}

/*
 * Should the tree that this puts into "next" replace the current one?  All STAIRs then
 * start afresh.
 */
bool
aj_migration_choose_tree(AjPolicy *policy, const AjTree *current, AjTree *next)
{
	AjModel *model = &policy->model;
	double saving;
	double price = 0;

	aj_tree_choose(policy, next, policy->migration == AJ_MIGRATION_RANDOM);
	if (policy->migration == AJ_MIGRATION_RANDOM)
		return aj_policy_one_in(policy, 8);
	saving = pairs_apart_from(model, current, next) -
			 AJ_TREE_MARGIN * pairs_apart_from(model, next, current);
	if (policy->migration == AJ_MIGRATION_FOLLOW)
		return saving > 0;

	for (int i = 0; i < next->nends; i++)
		price += AJ_INSERT_PROBES *
				 aj_model_arrived_rows(model, next->ends[i].input);
	/* Estimates cannot justify so large a move, so the old tree must have cost as much. */
	return matches_so_far(model, current) > price &&
		   saving * share_to_come(model, model->facts->streams) >
			   AJ_MIGRATION_MARGIN * price;
}

/*
 * Returns the end of least fan-out among those that lead from these inputs to one of
 * "towards", or AJ_NONE if there is no such end.
 */
static int
best_end(AjModel *model, const AjTree *tree, AjSet inputs, AjSet towards,
		 double *fanout)
{
	int best = AJ_NONE;

	for (int i = 0; i < tree->nends; i++)
	{
		if (aj_end_leaves(&tree->ends[i], inputs) &&
			aj_set_has(towards, tree->ends[i].partner))
		{
			double candidate = aj_end_fanout(model, &tree->ends[i]);

			if (best == AJ_NONE || candidate < *fanout)
			{
				best = i;
				*fanout = candidate;
			}
		}
	}
	return best;
}

/*
 * Returns the inputs that a tuple would have by the time that routing sends it to this
 * end.
 */
static AjSet
routed_inputs(AjModel *model, const AjTree *tree, int end)
{
	AjSet inputs = aj_set_of(tree->ends[end].input);
	double own_fanout = aj_end_fanout(model, &tree->ends[end]);
	double fanout;
	int next;

	while ((next = best_end(model, tree, inputs, tree->ends[end].side,
							&fanout)) != AJ_NONE &&
		   fanout < own_fanout)
		aj_set_add(&inputs, tree->ends[next].partner);
	return inputs;
}

/*
 * The tuples that one tuple becomes on its way to more inputs, and the probes that it
 * takes.
 */
typedef struct AjGrowth
{
	double tuples;
	double probes;
} AjGrowth;

static AjGrowth
grow(AjModel *model, const AjTree *tree, AjSet from, AjSet to)
{
	AjGrowth growth = {1, 0};
	double fanout;
	int next;

	while ((next = best_end(model, tree, from, to, &fanout)) != AJ_NONE)
	{
		growth.probes += growth.tuples;
		growth.tuples *= fanout;
		aj_set_add(&from, tree->ends[next].partner);
	}
	return growth;
}

static bool
move_pays(AjModel *model, const AjTree *tree, int number, AjSet from, AjSet to,
		  double tuples)
{
	const AjEnd *end = &tree->ends[number];
	AjSet common = aj_set_intersect(from, to);
	AjGrowth promotion = grow(model, tree, common, to);
	double demoted = tuples / Max(grow(model, tree, common, from).tuples, 1);
	double moved = demoted * promotion.tuples;

	/*
	 * Each stored tuple will be matched this often, and must then find the rest
	 * of its side.
	 */
	double matches =
		aj_end_fanout(model, end) *
		share_to_come(model, tree->ends[aj_opposite_end(number)].side);
	double before = tuples * (1 + grow(model, tree, from, end->side).probes);
	double after = moved * (1 + grow(model, tree, to, end->side).probes);
	double price = demoted * promotion.probes + moved * AJ_INSERT_PROBES +
				   (aj_set_equal(common, from) ? 0 : tuples * AJ_INSERT_PROBES);

	if ((moved - tuples) * sizeof(uint32) * aj_set_count(to) >
		Max(aj_budget_left(model->budget), 0))
		return false;
	return matches * (before - after) > AJ_MIGRATION_MARGIN * price;
}

/* Draws some connected inputs on the end's side, with the end's own among them. */
static AjSet
random_inputs(AjPolicy *policy, const AjTree *tree, int end)
{
	AjSet inputs = aj_set_of(tree->ends[end].input);

	for (int i = 0; i < tree->nends; i++)
	{
		if (i != end && aj_end_leaves(&tree->ends[i], inputs) &&
			aj_policy_one_in(policy, 2))
			aj_set_add(&inputs, tree->ends[i].partner);
	}
	return inputs;
}

/*
 * Returns the next move for a shelf at one end, which has so many tuples over these
 * inputs.
 */
AjMove
aj_migration_choose_move(AjPolicy *policy, const AjTree *tree, int end,
						 AjSet inputs, double tuples)
{
	AjModel *model = &policy->model;
	AjSet wanted = policy->migration == AJ_MIGRATION_RANDOM ?
					   random_inputs(policy, tree, end) :
					   routed_inputs(model, tree, end);
	double fanout;

	if (aj_set_equal(inputs, wanted) ||
		(policy->migration == AJ_MIGRATION_COST &&
		 !move_pays(model, tree, end, inputs, wanted, tuples)))
		return (AjMove){.kind = AJ_MOVE_NONE};
	if (!aj_set_within(inputs, wanted))
		return (AjMove){.kind = AJ_MOVE_DEMOTE,
						.keep = aj_set_intersect(inputs, wanted)};
	return (AjMove){.kind = AJ_MOVE_PROMOTE,
					.over = best_end(model, tree, inputs, wanted, &fanout)};
}

/* Counts the tuples that have probed an input by any keys, under this driver. */
static double
tuples_probing(const AjInputModel *input)
{
	double tuples = 0;
	ListCell *cell;

	foreach(cell, input->probes)
		tuples += ((const AjProbeModel *) lfirst(cell))->tuples;
	return tuples;
}

/*
 * Counts the tuples that have probed an input's complete SteM by some of these keys,
 * where at most one row matches each.
 */
static double
unique_probes(const AjInputModel *input, AjSet keys)
{
	double tuples = 0;
	ListCell *cell;

	foreach(cell, input->probes)
	{
		const AjProbeModel *probe = lfirst(cell);

		if (probe->hashed && probe->distinct && !aj_set_is_empty(probe->keys) &&
			aj_set_within(probe->keys, keys))
			tuples += probe->tuples;
	}
	return tuples;
}

/* Extends a chain as far as it goes, and returns the probes that it would have saved. */
static double
extend_chain(const AjModel *model, AjSet available, AjChain *chain)
{
	AjSet keys = AJ_EMPTY_SET;
	double saved = 0;

	for (int i = 0; i < chain->length; i++)
	{
		keys = aj_set_union(
			keys, aj_set_minus(model->plan->inputs[chain->inputs[i]].keys,
							   model->plan->inputs[model->facts->driver].keys));
		aj_set_remove(&available, chain->inputs[i]);
		aj_set_foreach(input, available)
		{
			double probes = unique_probes(&model->inputs[input], keys);

			if (probes > 0)
			{
				chain->inputs[chain->length++] = input;
				aj_set_remove(&available, input);
				saved += probes;
			}
		}
	}
	return saved;
}

/*
 * aj_migration_choose_chain
 *		Find complete inputs that the driver had better meet joined than one by one.
 *
 * Each input after the first has a unique key that the earlier ones determine, so the
 * chain has no more tuples than its first input has rows.
 */
bool
aj_migration_choose_chain(AjPolicy *policy, AjSet taken, AjChain *chain)
{
	const AjModel *model = &policy->model;
	double future =
		aj_model_wants_first_rows(model) ?
			1 :
			model->inputs[model->facts->driver].rows / Max(model->driven, 1);
	AjSet available = AJ_EMPTY_SET;
	double best_gain = 0;
	AjChain trial;

	aj_set_foreach(i, model->plan->inner)
	{
		if (i != model->facts->driver && model->inputs[i].exhausted &&
			!aj_set_has(taken, i))
			aj_set_add(&available, i);
	}
	chain->length = 0;
	aj_set_foreach(head, available)
	{
		const AjInputModel *input = &model->inputs[head];
		double gain;

		trial.length = 1;
		trial.inputs[0] = head;
		gain = extend_chain(model, available, &trial);
		if (policy->migration == AJ_MIGRATION_COST)
			gain = future * (gain - AJ_CHAIN_PROBES * tuples_probing(input)) -
				   AJ_MIGRATION_MARGIN * AJ_INSERT_PROBES * trial.length *
					   input->rows -
				   AJ_LEAST_MIGRATION_INTERVAL / AJ_COST_HASH_ROW;
		if (gain > best_gain && input->rows * sizeof(Datum) * trial.length <
									aj_budget_left(model->budget))
		{
			best_gain = gain;
			*chain = trial;
		}
	}
	return chain->length > 1;
}
