/*-------------------------------------------------------------------------
 *
 * review.c
 *	  Reconsider the route and the driver from time to time.
 *
 * A review compares the work that each driver's best route has left.  Between
 * reviews a share of the time goes to scouting: reading ahead in an input whose
 * size is in doubt.  The rows go to its SteM, where they are of use whether it
 * comes to drive or to be hashed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "policy/policy.h"
#include "policy/reduce.h"

/*
 * The time between reviews is this share of the time so far, but within these
 * multiples of a review's own cost.
 */
#define AJ_REVIEW_INTERVAL 0.125
#define AJ_LEAST_INTERVAL 12.0
#define AJ_MOST_INTERVAL 200.0

/* The share and the least multiple grow this far while reviews change nothing. */
#define AJ_MOST_PATIENCE 4.0

/* This lesser multiple applies before the first review, and to one that news brings on. */
#define AJ_URGENT_INTERVAL 3.0

/* No change could repay a review, or a switch, in less time than this. */
#define AJ_LEAST_GAIN 50000.0

/*
 * A challenger replaces the route if it costs less than this share of it.  A new driver
 * must promise more, since it drops a batch and needs other hash tables.
 */
#define AJ_ROUTE_MARGIN 0.9
#define AJ_DRIVER_MARGIN 0.75

/* To put off a driver's slow start, another may even cost this much more. */
#define AJ_POSTPONING_MARGIN 1.1

/*
 * What a batch has expanded stays, so one that is stuck on a bad route is lost.  It
 * is begun again if the new route costs less than this share of the old, and if it
 * has had more than this share of the time so far.
 */
#define AJ_RESTART_MARGIN 0.5
#define AJ_STUCK_SHARE 0.5

/*
 * Scouting gets this share of all time.  That is more than exploring gets, since the rows
 * are kept.
 */
#define AJ_SCOUTING_SHARE 0.1

void
aj_review_schedule_first(AjPolicy *policy)
{
	int ninputs = policy->model.plan->ninputs;
	double first = AJ_LEAST_GAIN +
				   AJ_URGENT_INTERVAL * ninputs * aj_route_search_cost(ninputs);

	policy->next_review = policy->next_full_review = policy->earliest_review =
		first;
	policy->next_scout = 0;
	policy->patience = 1;
}

/* Brings on whichever kinds of review there still are. */
void
aj_review_now(AjPolicy *policy)
{
	if (!isinf(policy->next_review))
		policy->next_review = 0;
	if (policy->model.facts->switches_driver)
		policy->next_full_review = 0;
}

/* Brings the next reviews forward on news, as when an input's size has become known. */
void
aj_review_soon(AjPolicy *policy)
{
	policy->next_review = Min(policy->next_review, policy->earliest_review);
	if (policy->model.facts->switches_driver)
		policy->next_full_review =
			Min(policy->next_full_review, policy->earliest_review);
}

/*
 * The ordered driver is taken to be half way to the last row that is wanted.
 * Others may have been misjudged, so it gets its turn again once they have had
 * twice its time.
 */
static void
judge_order(AjPolicy *policy, AjSearch *search)
{
	const AjModel *model = &policy->model;
	const AjInputModel *ordered = &model->inputs[0];
	double elapsed = model->clock.total - policy->reviewed_at;

	*(model->facts->driver == 0 ? &policy->ordered_time :
								  &policy->unordered_time) += elapsed;
	policy->reviewed_at = model->clock.total;
	search->share = Min((ordered->retired + 1) / Max(ordered->rows, 1), 1);
	search->least_ordered = search->share < 1 ? policy->ordered_time : 0;
	search->least_unordered = policy->unordered_time - policy->ordered_time;
}

/* Brings the model and the current route's estimates up to date. */
static AjSearch
begin_search(AjPolicy *policy)
{
	AjModel *model = &policy->model;
	AjSearch search = {.model = model, .share = 1};

	aj_model_refresh(model);
	if (model->plan->nsort_keys > 0)
		judge_order(policy, &search);
	aj_route_evaluate(&search, &policy->route);

	/* A parent that may stop early is taken to have had half of its rows. */
	if (model->plan->first_rows && model->plan->nsort_keys == 0 &&
		policy->route.cost > model->clock.total - policy->scan_started)
	{
		search.share =
			Max(model->clock.total - policy->scan_started, AJ_LEAST_GAIN) /
			(policy->route.cost + AJ_LEAST_GAIN);
		aj_route_evaluate(&search, &policy->route);
	}
	policy->version++;
	return search;
}

void
aj_review_evaluate_route(AjPolicy *policy)
{
	(void) begin_search(policy);
}

static void
swap_routes(AjRoute *a, AjRoute *b)
{
	AjRoute held = *a;

	*a = *b;
	*b = held;
}

static bool
improve_route(AjPolicy *policy, AjSearch *search)
{
	aj_route_search(search, policy->model.facts->driver, &policy->trial);
	if (policy->trial.cost >= AJ_ROUTE_MARGIN * policy->route.cost)
		return false;
	swap_routes(&policy->route, &policy->trial);
	return true;
}

/*
 * Notes where the route first differs from the former, which improve_route() left in
 * "trial".
 */
static void
note_overtaking(const AjPolicy *policy, AjVerdict *verdict)
{
	for (int i = 0; i < policy->model.plan->ninputs &&
					verdict->overtaken == verdict->overtaker;
		 i++)
	{
		verdict->overtaken = policy->trial.order[i];
		verdict->overtaker = policy->route.order[i];
	}
}

static bool
driver_is_yet_to_start(const AjModel *model)
{
	const AjInputModel *driver = &model->inputs[model->facts->driver];

	return driver->read == 0 && !driver->exhausted &&
		   AJ_SCOUTING_SHARE * driver->startup_cost >
			   Max(model->clock.total, AJ_LEAST_GAIN);
}

static void
improve_driver(AjPolicy *policy, AjSearch *search)
{
	const AjModel *model = &policy->model;
	double to_beat = Min(AJ_DRIVER_MARGIN * policy->route.cost,
						 policy->route.cost - AJ_LEAST_GAIN);

	/* Under another driver, the tuples may all end before they come to the slow one. */
	if (driver_is_yet_to_start(model) && model->plan->nsort_keys == 0)
		to_beat = AJ_POSTPONING_MARGIN * policy->route.cost;
	policy->best.cost = to_beat;
	aj_set_foreach(input, model->plan->drivers)
	{
		if (input == model->facts->driver ||
			model->inputs[input].scan_cost * aj_search_share(search, input) >=
				policy->best.cost)
			continue;
		aj_route_search(search, input, &policy->trial);
		if (policy->trial.cost < policy->best.cost)
			swap_routes(&policy->best, &policy->trial);
	}
	if (policy->best.cost < to_beat)
		swap_routes(&policy->route, &policy->best);
}

static void
choose_driver(AjPolicy *policy, AjSearch *search)
{
	const int driver = policy->model.facts->driver;
	const double now = policy->model.clock.total;
	const int fallback = aj_bet_call_in(&policy->bet, now);

	if (fallback != AJ_NONE && fallback != driver)
		aj_route_search(search, fallback, &policy->route);
	else if (now >= policy->bet.turn_ends)
	{
		improve_driver(policy, search);
		if (policy->route.order[0] != driver)
			aj_bet_place(&policy->bet, now, driver, policy->route.cost);
	}
}

static void
schedule_next(AjPolicy *policy, double cost, bool full)
{
	double now = policy->model.clock.total;
	double interval = Min(policy->patience * Max(AJ_REVIEW_INTERVAL * now,
												 AJ_LEAST_INTERVAL * cost),
						  AJ_MOST_INTERVAL * cost);

	policy->next_review = now + Max(interval, AJ_LEAST_GAIN);
	if (full)
	{
		policy->next_full_review = policy->next_review;
		policy->earliest_review = now + AJ_URGENT_INTERVAL * cost;
	}
}

/*
 * Looks for a better route, and schedules the next review.  "may_switch" says that the
 * eddy is free to drop its batch and change driver, so other drivers are judged too.
 */
AjVerdict
aj_review(AjPolicy *policy, bool may_switch)
{
	AjSearch search = begin_search(policy);
	double old_cost = policy->route.cost;
	double batch_age = policy->model.clock.total - policy->batch_started;
	bool rerouted = improve_route(policy, &search);
	AjVerdict verdict = {0};

	if (rerouted && policy->routing.follows_route)
		note_overtaking(policy, &verdict);
	if (may_switch)
		choose_driver(policy, &search);
	verdict.driver = policy->route.order[0];

	verdict.restart = may_switch && rerouted &&
					  policy->route.cost < AJ_RESTART_MARGIN * old_cost &&
					  batch_age > AJ_STUCK_SHARE * policy->model.clock.total;
	policy->patience =
		rerouted || verdict.driver != policy->model.facts->driver ?
			1 :
			Min(2 * policy->patience, AJ_MOST_PATIENCE);
	schedule_next(policy, aj_clock_lap(&policy->model.clock, search.work),
				  may_switch);
	return verdict;
}

/* Is it a table without filters? */
static bool
has_known_size(const AjPlanInput *input)
{
	return input->tid_column != AJ_NONE && input->filters == NIL;
}

static bool
worth_scouting(const AjPolicy *policy, const AjInputModel *input)
{
	const AjModel *model = &policy->model;

	if (input->exhausted || has_known_size(input->plan))
		return false;
	if (input->read == 0 &&
		input->startup_cost > AJ_SCOUTING_SHARE * model->clock.total)
		return false;

	/* It could not drive if reading it took longer than finishing. */
	return input->scan_cost < policy->route.cost;
}

/*
 * A driver's start-up cannot be cut into slices, so inputs that cost far less are read
 * before it.  One may be empty, in which case stock's hash join does not start the other side.
 */
static int
scout_before_start(AjPolicy *policy)
{
	AjModel *model = &policy->model;
	double least = AJ_PUTTING_OFF_SHARE *
					   model->inputs[model->facts->driver].startup_cost -
				   model->clock.total;
	int cheapest = AJ_NONE;

	aj_model_refresh(model);
	aj_set_foreach(i, model->plan->drivers)
	{
		const AjInputModel *input = &model->inputs[i];

		if (i != model->facts->driver && !input->exhausted &&
			!input->plan->may_be_slow && !has_known_size(input->plan) &&
			input->build_cost < least)
		{
			cheapest = i;
			least = input->build_cost;
		}
	}

	/* The driver is then judged before it starts, if that costs little beside it. */
	if (cheapest == AJ_NONE &&
		policy->next_full_review - model->clock.total < least)
		aj_review_now(policy);
	return cheapest;
}

/* Draws an input to read ahead in, the cheaper the likelier, or returns AJ_NONE. */
int
aj_review_choose_scout(AjPolicy *policy)
{
	AjModel *model = &policy->model;
	int winner = AJ_NONE;
	double total = 0;

	policy->next_scout =
		Max(policy->next_review, model->clock.total + AJ_LEAST_GAIN);
	if (driver_is_yet_to_start(model))
		return scout_before_start(policy);
	if (policy->version == 0)
		return AJ_NONE;
	aj_set_foreach(i, model->plan->drivers)
	{
		const AjInputModel *input = &model->inputs[i];

		if (i != model->facts->driver && worth_scouting(policy, input) &&
			aj_takes_lead(&policy->random,
						  1 / (input->scan_cost + AJ_COST_STEP), &total))
			winner = i;
	}
	return winner;
}

/*
 * Should the driver's next rows be stored before any more are joined?  Only
 * reading a child tells how many rows it has, which is worth knowing while they
 * take far longer to join than to read.
 */
bool
aj_review_scouts_driver(AjPolicy *policy)
{
	AjModel *model = &policy->model;
	const AjInputModel *driver = &model->inputs[model->facts->driver];

	if (model->clock.total < policy->trusted_until)
		return false;
	if (aj_driver_would_reduce(model))
		return true;
	return driver->plan->child != AJ_NONE &&
		   !aj_model_wants_first_rows(model) &&
		   model->clock.total - policy->scan_started >
			   AJ_LEAST_GAIN / AJ_SCOUTING_SHARE &&
		   driver->scan.cost < AJ_SCOUTING_SHARE * model->clock.total;
}

/* Puts the next scouting off for long enough that this one stays within its share. */
void
aj_review_scouted(AjPolicy *policy, double cost)
{
	policy->next_scout =
		driver_is_yet_to_start(&policy->model) ?
			0 :
			policy->model.clock.total + cost * (1 / AJ_SCOUTING_SHARE - 1);
}
