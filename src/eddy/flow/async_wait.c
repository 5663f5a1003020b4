/*-------------------------------------------------------------------------
 *
 * async_wait.c
 *	  Use the time that a remote input takes to answer.
 *
 * While the eddy waits for one input, it stores the rows of others that it expects
 * to read in full.  That starts their remote queries too, so slow servers work side
 * by side.  Nothing is joined meanwhile, and as with scouting, the stored rows are of
 * use whichever input comes to drive.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "eddy/core/sizes.h"
#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"
#include "policy/remote.h"

/*
 * An input is slow once a reply has taken this long.  Until then the others wait
 * their turn, since its keys may filter them, or it may be empty.
 */
#define AJ_PATIENCE_MS 2

/* A wait ends after this long, to reconsider inputs that were too costly to start. */
#define AJ_RECONSIDER_MS 50

/*
 * Starting an input may cost this multiple of the time so far, if only an empty
 * result could make that a waste.
 */
#define AJ_MOST_STAKE 10

#define AJ_NANOSECONDS_PER_MS 1000000.0

/*
 * Other inputs go first only if the awaited one needs less than this share of what is
 * left.
 */
#define AJ_AWAITED_SHARE 0.5

/*
 * aj_input_is_ready
 *		Can the scan be read without waiting for a server?
 *
 * Asking starts it, so this is the last chance to spare a partition's server.
 */
bool
aj_input_is_ready(AjEddy *eddy, AjInput *input)
{
	if (!input->plan->is_remote)
		return true;
	if (input->plan->nlevels > 0)
		aj_prune(eddy, input, true);
	return aj_child_poll(input->child);
}

/*
 * May the driver's rows be stored now?  Its scan can move on only while no batch is in
 * flight, so an active batch would have to be dropped.
 */
static bool
can_store_driver(const AjEddy *eddy)
{
	return aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER) &&
		   !eddy->plan->first_rows &&
		   (!eddy->drive.active || aj_drive_can_drop(eddy));
}

/*
 * Is the input's first read cheap enough?  It cannot be taken back, and lookups may yet
 * make it needless.
 */
static bool
can_afford_start(const AjEddy *eddy, const AjInput *input)
{
	const double startup = input->model->startup_cost;
	const double rest = input->plan->scan_cost * AJ_COST_PLANNER_UNIT - startup;
	const double share = Min(eddy->batch_size / input->plan->rows, 1);

	return startup + (input->child ? rest * share : 0) <=
		   aj_eddy_now(eddy) *
			   (aj_input_can_look_up(eddy, input) ? 1 : AJ_MOST_STAKE);
}

static bool
is_worth_reading(AjEddy *eddy, const AjInput *input)
{
	if (input->scan->exhausted || aj_is_stream(eddy, input) ||
		input->plan->hold != AJ_HOLD_NONE ||
		(eddy->plan->first_rows && input->plan->read_lazily))
		return false;
	if (input->model->read == 0 && !can_afford_start(eddy, input))
		return false;
	return input == aj_eddy_driver(eddy) ?
			   can_store_driver(eddy) :
			   aj_remote_route_hashes(&eddy->policy, input->number);
}

/* Is there room to store rows early?  They must not push the awaited input to disk. */
static bool
has_room(AjEddy *eddy, const AjInput *awaited)
{
	aj_model_refresh_input(&eddy->policy.model, awaited->number);
	return aj_eddy_allows(eddy, AJ_FEATURE_BUILD_WHILE_WAITING) &&
		   !aj_memory_is_half_used(eddy) &&
		   (awaited == aj_eddy_driver(eddy) ||
			awaited->model->build_bytes <
				AJ_AWAITED_SHARE * aj_budget_left(&eddy->budget));
}

/*
 * Starts all inputs that are worth reading, and returns one that is ready, or NULL.
 * The driver is the last resort.  Those that are not ready are added to "busy".
 */
static AjInput *
find_work(AjEddy *eddy, const AjInput *awaited, List **busy)
{
	AjInput *found = NULL;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		AjInput *input = &eddy->inputs[i];

		if (input == awaited || !is_worth_reading(eddy, input))
			continue;
		if (!aj_input_is_ready(eddy, input))
			*busy = lappend(*busy, input->child);
		else if (found == NULL || found == aj_eddy_driver(eddy))
			found = input;
	}
	return found;
}

/* Waits for a reply to the input or a busy child, and charges the input for that time. */
static void
wait_for(AjEddy *eddy, AjInput *input, List *busy, long timeout)
{
	bool timed_out = !aj_child_wait(input->child, busy, timeout) && busy == NIL;
	double cost = aj_eddy_lap(
		eddy, timed_out ? (double) timeout * AJ_NANOSECONDS_PER_MS : 0);

	input->child->is_slow |= timed_out;
	aj_eddy_count_preparation(eddy, cost);
	if (input->model->read > 0)
		input->model->scan.cost += cost;
}

/*
 * aj_wait_for_input
 *		Do other work until the input's scan is ready; false if it is already.
 *
 * After a wait the caller must go back to the routing loop, since the driving batch
 * may have been dropped, or the join found to be empty.
 */
bool
aj_wait_for_input(AjEddy *eddy, AjInput *input)
{
	if (aj_input_is_ready(eddy, input))
		return false;
	do
	{
		List *busy = NIL;
		AjInput *other = input->child->is_slow && has_room(eddy, input) ?
							 find_work(eddy, input, &busy) :
							 NULL;

		CHECK_FOR_INTERRUPTS();
		if (other == NULL)
			wait_for(eddy, input, busy,
					 input->child->is_slow ? AJ_RECONSIDER_MS : AJ_PATIENCE_MS);
		else if (other == aj_eddy_driver(eddy) && eddy->drive.active)
			aj_drive_drop(eddy);
		else
			aj_input_build(eddy, other);
		list_free(busy);
	} while (eddy->status->phase == AJ_PHASE_RUN &&
			 !aj_input_is_ready(eddy, input));
	return true;
}

/*
 * Stores the inputs whose keys may prune a remote driver; false if there was nothing to
 * store.
 */
static bool
store_pruners(AjEddy *eddy)
{
	bool stored = false;
	int input;

	while ((input = aj_ask_pruner(eddy)) != AJ_NONE &&
		   eddy->status->phase == AJ_PHASE_RUN &&
		   has_room(eddy, aj_eddy_driver(eddy)))
	{
		CHECK_FOR_INTERRUPTS();
		aj_input_build(eddy, &eddy->inputs[input]);
		stored = true;
	}
	return stored;
}

/*
 * aj_wait_before_batch
 *		Do what must come before the next driving batch; false if nothing must.
 */
bool
aj_wait_before_batch(AjEddy *eddy)
{
	AjPolicy *policy = &eddy->policy;
	AjInput *driver = aj_eddy_driver(eddy);

	if (driver->scan->exhausted || aj_has_streams(eddy))
		return false;
	if ((aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER) &&
		 aj_remote_reviews_first(policy)) ||
		store_pruners(eddy))
		return true;
	if (aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER) &&
		!aj_memory_is_half_used(eddy) && aj_remote_counts_keys(policy))
	{
		if (!aj_wait_for_input(eddy, driver))
			aj_input_build(eddy, driver);
		return true;
	}
	return !aj_has_rows_to_drive(driver) && aj_wait_for_input(eddy, driver);
}

/* Waits until some open stream is ready, and returns the policy's choice among those. */
int
aj_wait_for_stream(AjEddy *eddy, AjSet open)
{
	for (;;)
	{
		List *busy = NIL;

		for (AjSet left = open; !aj_set_is_empty(left);)
		{
			int choice = aj_ask_stream(eddy, left);

			if (aj_input_is_ready(eddy, &eddy->inputs[choice]))
			{
				list_free(busy);
				return choice;
			}
			busy = lappend(busy, eddy->inputs[choice].child);
			aj_set_remove(&left, choice);
		}
		aj_child_wait(linitial(busy), busy, AJ_RECONSIDER_MS);
		aj_eddy_lap(eddy, 0);
		list_free(busy);
	}
}

/*
 * aj_wait_for_replies
 *		Prepare for a return to the parent, which may be a cursor.
 *
 * The cursor outlasts the rollback of a later savepoint.  But postgres_fdw then
 * discards any reply that is on its way, and the scan would go on without those rows.
 */
void
aj_wait_for_replies(AjEddy *eddy)
{
	if (eddy->subtransaction == GetCurrentSubTransactionId())
		return;
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		const AjInput *input = &eddy->inputs[i];

		if (!input->plan->is_remote)
			continue;
		aj_child_settle(input->child);
		for (int param_scan = 0; param_scan < input->plan->nparam_scans;
			 param_scan++)
			aj_child_settle(input->param_scans[param_scan].child);
	}
}
