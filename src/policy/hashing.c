/*-------------------------------------------------------------------------
 *
 * hashing.c
 *	  Decide when to give lookups up for a scan and a hash table.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/remote.h"

/*
 * Lookups get this share of the cost of hashing before their future is judged.
 * The driver may end at once, and the cache has to warm.
 */
#define AJ_TRIAL_SHARE 0.03

/* However near the end seems, lookups get no more than this multiple of that cost. */
#define AJ_MOST_OVERRUN 3.0

/* A build that has been chosen goes on while what is left costs less than this multiple. */
#define AJ_STAKE 2.0

/* A child's estimate is believed up to this multiple of the rows that it has had. */
#define AJ_CHILD_FORESIGHT 8.0

static double
rows_to_drive(const AjModel *model)
{
	const AjInputModel *driver = &model->inputs[model->facts->driver];

	if (driver->plan->child == AJ_NONE)
		return driver->to_drive;
	return Min(driver->to_drive, driver->stored + driver->unstored +
									 AJ_CHILD_FORESIGHT * driver->kept);
}

/* Is it known how many rows are yet to drive? */
static bool
knows_driver(const AjModel *model)
{
	const AjInputModel *driver = &model->inputs[model->facts->driver];

	return (driver->plan->child == AJ_NONE || driver->exhausted) &&
		   aj_set_is_empty(model->facts->streams) &&
		   !aj_model_wants_first_rows(model);
}

/*
 * Do lookups cost as much as "hashing", counting those that have been done and those that
 * the driver's remaining rows will bring?
 */
static bool
lookups_cost_more(AjPolicy *policy, const AjProbeModel *probe, int tuples,
				  double hashing)
{
	AjModel *model = &policy->model;
	const AjInputModel *input = &model->inputs[probe->input];
	double spent = input->lookup_cost;
	double counted = spent;
	double foreseen;

	/* Intersections are to replace this probe, so only the tuples in flight are foreseen. */
	if (probe->dispensable && input->exhausted)
		return spent + aj_model_lookup_cost(model, probe, tuples) >= hashing;

	/* If a LIMIT is in sight and no rescan will gain, only the lookups to come count. */
	foreseen = aj_model_work_to_limit(model) * input->arrivals;
	if (foreseen > 0 && input->reuses == 0 &&
		spent < AJ_MOST_OVERRUN * hashing &&
		aj_model_lookup_cost(model, probe, Max(foreseen, tuples)) < hashing)
		return false;

	/* What has been spent is a guide only while it is not known what is to come. */
	if (knows_driver(model) && input->reuses == 0)
		counted = spent / AJ_MOST_OVERRUN;
	if (counted + aj_model_lookup_cost(model, probe, tuples) >= hashing ||
		aj_remote_has_many_keys(policy, probe))
		return true;

	/* A former driver's turn is to test its lookups, which the model has already condemned. */
	if (spent < AJ_TRIAL_SHARE * hashing || aj_model_wants_first_rows(model) ||
		model->clock.total < policy->bet.turn_ends)
		return false;

	aj_model_refresh_input(model, model->facts->driver);
	foreseen =
		(probe->tuples + tuples) * rows_to_drive(model) / Max(model->driven, 1);
	return counted + aj_model_lookup_cost(model, probe, foreseen) >=
		   aj_model_hashing_cost(model, probe) +
			   aj_model_spilling_cost(model, probe, foreseen);
}

/*
 * aj_hashing_pays
 *		Is it time to give lookups up for a scan and a hash table?
 *
 * That is a bet on the cost of the build.  It stands until the build has been seen to cost
 * far more, since going back means fetching the same keys again.
 */
bool
aj_hashing_pays(AjPolicy *policy, AjProbeModel *probe, int tuples)
{
	AjModel *model = &policy->model;
	double hashing;

	aj_model_refresh_input(model, probe->input);
	hashing = aj_model_hashing_cost(model, probe) +
			  aj_model_spilling_cost(model, probe,
									 model->inputs[probe->input].arrivals);
	if (hashing >= probe->hashing_stake)
		probe->hashing_stake =
			lookups_cost_more(policy, probe, tuples, hashing) ?
				AJ_STAKE * hashing + AJ_COST_STEP :
				0;

	/* A parameterised scan that saves more in conditions than it costs is never given up. */
	return probe->hashing_stake > 0 &&
		   aj_model_lookup_cost(model, probe, Max(tuples, 1)) >= 0;
}
