/*-------------------------------------------------------------------------
 *
 * fanout.c
 *	  Estimate how many matches a probe finds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "policy/model.h"

/* A column that is all null has a selectivity of zero, which cannot be divided by. */
#define AJ_LEAST_SELECTIVITY 1e-15

/*
 * An anti join is taken to pass at least this share of its tuples, since nobody writes
 * one in the belief that it will return nothing.
 */
#define AJ_LEAST_UNMATCHED 0.25

/*
 * Estimates the share of an input's rows that match a tuple.  It is the same in both
 * directions of a join, so a probe that has not run yet learns from the best observed one
 * with the same keys.
 */
static double
prior_selectivity(const AjModel *model, const AjProbeModel *probe)
{
	double selectivity = probe->selectivity;
	double evidence = 0;

	for (int i = 0; i < model->plan->ninputs; i++)
	{
		const AjInputModel *input = &model->inputs[i];
		ListCell *cell;

		if (i == probe->input || !aj_set_within(probe->keys, input->plan->keys))
			continue;
		foreach(cell, input->probes)
		{
			const AjProbeModel *other = lfirst(cell);
			double rows = Max(input->rows + input->retired, 1);

			if (other->matches.in <= evidence ||
				!aj_set_equal(other->keys, probe->keys))
				continue;

			/* It takes one match, or the lack of an expected one, to be evidence. */
			evidence = other->matches.in;
			selectivity = (other->matches.out + 1) /
						  (evidence * rows +
						   1 / Max(probe->selectivity, AJ_LEAST_SELECTIVITY));
		}
	}
	return Min(selectivity, 1);
}

/* Estimates the results of a dependent input's join for a tuple with that many matches. */
static double
results_of(AjRole role, double matches)
{
	const double unmatched = exp(-matches);

	if (aj_role_keeps_all(role))
		return Max(matches, 1);
	return aj_role_keeps_unmatched(role) ? Max(unmatched, AJ_LEAST_UNMATCHED) :
										   1 - unmatched;
}

/* Estimates the matches for each tuple, as of the last refresh. */
double
aj_model_fanout(AjModel *model, AjProbeModel *probe)
{
	const AjInputModel *input = &model->inputs[probe->input];
	bool dependent = aj_role_is_dependent(input->plan->role);
	double all_rows = input->rows + input->retired;
	double prior;

	if (aj_set_is_empty(probe->keys) && !dependent)
		return input->rows;
	if (probe->refreshed == model->refreshes)
		return probe->fanout;

	if (dependent)
		prior =
			results_of(input->plan->role, aj_probe_candidates(model, probe) *
											  input->plan->match_selectivity);
	else
		prior = prior_selectivity(model, probe) * all_rows;
	if (probe->unique)
		prior = Min(prior, 1);
	probe->fanout = (probe->matches.out + AJ_PRIOR_TUPLES * prior) /
					(probe->matches.in + AJ_PRIOR_TUPLES);
	if (input->retired > 0)
		probe->fanout *= input->rows / all_rows;
	probe->refreshed = model->refreshes;
	return probe->fanout;
}

/*
 * Estimates the share of pairs that match in a probe of a stream.  The probes of other
 * streams by the same keys give its prior.
 */
double
aj_model_pair_selectivity(const AjModel *model, const AjProbeModel *probe)
{
	double pairs = 1 / Max(probe->selectivity, AJ_LEAST_SELECTIVITY);
	double matches = 1;

	aj_set_foreach(input, model->facts->streams)
	{
		ListCell *cell;

		if (input == probe->input ||
			!aj_set_within(probe->keys, model->plan->inputs[input].keys))
			continue;
		foreach(cell, model->inputs[input].probes)
		{
			const AjProbeModel *other = lfirst(cell);

			if (aj_set_equal(other->keys, probe->keys))
			{
				pairs += other->pairs;
				matches += other->matched_pairs;
			}
		}
	}
	return aj_set_is_empty(probe->keys) ?
			   1 :
			   (probe->matched_pairs + 1) / (probe->pairs + pairs / matches);
}
