/*-------------------------------------------------------------------------
 *
 * sharing.c
 *	  Decide whether other processes are to have some of the work.
 *
 * Under "routing = random" these decisions are drawn instead, so that tests meet them all.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/policy.h"

/* All times here are in nanoseconds.  A shorter sample of the pace says too little. */
#define AJ_SAMPLE_TIME 300000.0

/* Less work than this is done before another process has woken up and begun. */
#define AJ_LEAST_WORK 1000000.0

/*
 * Copying a byte to shared memory costs this much, with freeing it and both sides' page
 * faults.
 */
#define AJ_COST_SHARED_BYTE 1.5

/* Sharing must save this multiple of the copying, which keeps all others waiting. */
#define AJ_SHARING_MARGIN 2

/* A task should take about this long, and an offer of rows several for each process. */
#define AJ_TASK_TIME 2000000.0
#define AJ_TASKS_PER_OFFER 4

/* A task or a batch that takes this long is not as expected. */
#define AJ_LONG_TIME (5 * AJ_TASK_TIME)

/* A SteM is small below this size, or this share of the budget. */
#define AJ_SMALL_STEM_BYTES (1024.0 * 1024)
#define AJ_SMALL_STEM_SHARE 0.125

/*
 * Samples the pace of driving.  "preparation" is all the time that has gone to builds and
 * reviews, which does not count.
 */
void
aj_sharing_observe(AjPolicy *policy, double preparation, int batch_rows)
{
	AjSharing *sharing = &policy->sharing;
	const int64 now = aj_nanoseconds();
	const double rows = policy->model.driven - sharing->driven;
	const double time =
		(double) (now - sharing->since) - (preparation - sharing->preparation);

	if (sharing->since != 0)
	{
		if (time < AJ_SAMPLE_TIME)
			return;
		sharing->row_time = time / Max(Max(rows, batch_rows), 1);

		/* A sample goes on for as long as one batch does. */
		if (rows == 0)
			return;
		sharing->time += time;
	}
	sharing->since = now;
	sharing->driven = policy->model.driven;
	sharing->preparation = preparation;
}

static double
driving_left(AjPolicy *policy)
{
	AjModel *model = &policy->model;
	const AjInputModel *driver = &model->inputs[model->facts->driver];

	aj_model_refresh_input(model, model->facts->driver);
	return Max(driver->scan_cost, driver->rows * policy->sharing.row_time);
}

/*
 * Returns the work left in scanning the awaited input, or in driving if that is AJ_NONE.
 * The result is 0 if there is no telling.
 */
double
aj_sharing_work_left(AjPolicy *policy, int awaited)
{
	if (awaited == AJ_NONE)
		return policy->sharing.row_time > 0 ? driving_left(policy) : 0;
	aj_model_refresh_input(&policy->model, awaited);
	return policy->model.inputs[awaited].scan_cost;
}

/* Is that work worth an offer, for which so many bytes must be shared first? */
bool
aj_sharing_pays(AjPolicy *policy, int awaited, double bytes)
{
	if (policy->routing.is_random)
		return aj_policy_one_in(policy, 2);
	return aj_sharing_work_left(policy, awaited) >
		   AJ_LEAST_WORK + AJ_SHARING_MARGIN * AJ_COST_SHARED_BYTE * bytes;
}

/*
 * May a taker have to do this much again?  It would end that much later than the offerer,
 * who may be about to finish that work and share the result.  The pace of a few rows is no
 * proof that a longer join is to follow, so as much time must have gone to driving.
 */
bool
aj_sharing_affords_repeat(AjPolicy *policy, double cost)
{
	return policy->routing.is_random ||
		   cost <= AJ_LEAST_WORK + policy->sharing.time;
}

/* Should a SteM that is complete just now go to shared memory, and keep no private copy? */
bool
aj_sharing_moves_stem(AjPolicy *policy, double bytes)
{
	const AjModel *model = &policy->model;

	if (policy->routing.is_random)
		return aj_policy_one_in(policy, 2);
	return bytes > Min(AJ_SMALL_STEM_BYTES,
					   AJ_SMALL_STEM_SHARE * model->budget->limit) &&
		   driving_left(policy) +
				   model->inputs[model->facts->driver].rows * AJ_COST_HASH_ROW >
			   AJ_SHARING_MARGIN * AJ_COST_SHARED_BYTE * bytes;
}

/*
 * Returns how many of the driver's rows to have ready for an offer, or 0 if copying them
 * would not pay.
 */
double
aj_sharing_rows_to_offer(AjPolicy *policy, int processes)
{
	const AjModel *model = &policy->model;
	const AjInputModel *driver = &model->inputs[model->facts->driver];
	const double reading =
		driver->exhausted ? 0 : driver->scan_cost / Max(driver->unread, 1);
	const double joining = policy->sharing.row_time - reading;
	const double most =
		AJ_SMALL_STEM_SHARE * model->budget->limit /
		(driver->plan->width + sizeof(Datum) * driver->plan->ncolumns);

	if (policy->routing.is_random)
		return (double) pg_prng_uint64_range(&policy->random, 2, 200);
	if (joining <
		Max(AJ_SHARING_MARGIN * aj_store_row_cost(driver->plan), reading / 2))
		return 0;
	return Max(
		Min(AJ_TASKS_PER_OFFER * AJ_TASK_TIME / joining * processes, most),
		2 * processes);
}

/* Should rows be offered even though the driver has pages left to offer? */
bool
aj_sharing_prefers_rows(AjPolicy *policy)
{
	return policy->routing.is_random && aj_policy_one_in(policy, 3);
}

/* Should the rows that the driving batch has yet to expand be taken out of it? */
bool
aj_sharing_cuts_batch(AjPolicy *policy)
{
	if (policy->routing.is_random)
		return aj_policy_one_in(policy, 2);
	return policy->model.clock.total - policy->batch_started > AJ_LONG_TIME;
}

/* Returns the number of pages or rows for the task that follows one of this size and time. */
uint64
aj_sharing_task_size(AjPolicy *policy, uint64 size, double time)
{
	if (policy->routing.is_random)
		return pg_prng_uint64_range(&policy->random, 1, 2 * size + 1);
	if (time < AJ_TASK_TIME)
		return 2 * size;
	return time > 2 * AJ_TASK_TIME ? Max(size / 2, 1) : size;
}

/*
 * Puts off any change of driver.  A task is too small to judge drivers by, unless it
 * drags on.
 */
void
aj_sharing_trust_driver(AjPolicy *policy)
{
	if (policy->routing.is_random)
		return;
	policy->trusted_until = policy->model.clock.total + AJ_LONG_TIME;
	policy->next_full_review =
		Max(policy->next_full_review, policy->trusted_until);
	policy->earliest_review =
		Max(policy->earliest_review, policy->trusted_until);
	policy->next_scout = Max(policy->next_scout, policy->trusted_until);
}
