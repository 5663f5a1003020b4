/*-------------------------------------------------------------------------
 *
 * model.c
 *	  What an eddy has learnt about its inputs and joins.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "policy/model.h"

/*
 * The planner's selectivity weighs as much as this share of a table's rows, or
 * as this many.  A scan's first rows are no random sample.
 */
#define AJ_PRIOR_SHARE 0.02
#define AJ_PRIOR_ROWS 256.0

/* Its cost of a scan weighs as much as this many pages, or a child's rows. */
#define AJ_PRIOR_PAGES 8.0
#define AJ_PRIOR_CHILD_ROWS 64.0

/* Its fan-out, and its cost of a lookup, weigh as much as this many tuples. */
#define AJ_PRIOR_TUPLES 4.0

/* Bytes that a stored row takes beyond its values: codes, slots and lists. */
#define AJ_ROW_OVERHEAD 40.0

/* Less than this is never spilled. */
#define AJ_SMALL_BUILD_BYTES 32768.0

/* About how many partitions a tuple must meet if it lacks their keys. */
#define AJ_STRAY_PASSES 64

/*
 * A column that is all null has a selectivity of zero, which cannot be divided
 * by.
 */
#define AJ_LEAST_SELECTIVITY 1e-15

#define AJ_ROWS_TO_FIRST_MATCH 4.0

/* Nobody writes an anti join in the belief that it will return nothing. */
#define AJ_LEAST_UNMATCHED 0.25

static bool
reads_pages(const AjInputModel *input)
{
	return input->plan->child == AJ_NONE;
}

/* An input comes after all that it depends on, so one pass backwards will do. */
static AjSet
find_idle_inputs(const AjModel *model)
{
	const AjPlan *plan = model->plan;
	AjSet wanted = AJ_EMPTY_SET;
	AjSet idle = AJ_EMPTY_SET;

	for (int i = plan->ninputs; i-- > 0;)
	{
		if (plan->inputs[i].role == AJ_ROLE_LEFT && !aj_set_has(wanted, i) &&
			model->inputs[i].conditions == NIL)
			aj_set_add(&idle, i);
		else
			wanted = aj_set_union(wanted, plan->inputs[i].after);
	}
	return idle;
}

void
aj_model_init(AjModel *model, const AjPlan *plan, const AjBudget *budget,
			  AjSet streams)
{
	model->plan = plan;
	model->streams = streams;
	model->budget = budget;
	model->inputs = palloc0(sizeof(AjInputModel) * plan->ninputs);
	for (int i = 0; i < plan->ninputs; i++)
	{
		model->inputs[i] = (AjInputModel){.plan = &plan->inputs[i],
										  .pages = plan->inputs[i].pages,
										  .expected = plan->inputs[i].rows};
		aj_model_forget_retired(model, i, 0);
	}
	model->conditions = palloc(sizeof(AjRate) * plan->nconditions);
	for (int c = 0; c < plan->nconditions; c++)
	{
		model->conditions[c] =
			aj_rate_guess(plan->conditions[c].selectivity, AJ_COST_EXPR);
		aj_set_foreach(i, plan->conditions[c].inputs)
			model->inputs[i].conditions =
				lappend_int(model->inputs[i].conditions, c);
	}
	model->idle = find_idle_inputs(model);
}

void
aj_model_set_driver(AjModel *model, int driver)
{
	model->driver = driver;
	model->driven = 0;
	model->emitted_before = model->emitted;
	for (int i = 0; i < model->plan->ninputs; i++)
	{
		ListCell *cell;

		model->inputs[i].arrivals = 0;
		foreach(cell, model->inputs[i].probes)
			((AjProbeModel *) lfirst(cell))->tuples = 0;
	}
}

/* No row of the input is retired, and its SteM has that many. */
void
aj_model_forget_retired(AjModel *model, int number, double stored)
{
	AjInputModel *input = &model->inputs[number];

	input->stored = stored;
	input->unstored = input->retired = 0;
	input->can_look_up = input->plan->nlookups + input->plan->nloops > 0 &&
						 !aj_set_has(model->streams, number);
}

/* The input's scan starts again, and its SteM is empty. */
void
aj_model_forget_scan(AjModel *model, int number)
{
	AjInputModel *input = &model->inputs[number];
	ListCell *cell;

	if (input->exhausted)
		input->expected = Max(input->read, 1);
	input->exhausted = input->spilled = input->is_reduced = false;
	input->pages_read = input->read = input->kept = 0;
	input->lookup_cost = input->reading_cost = 0;
	foreach(cell, input->probes)
	{
		AjProbeModel *probe = lfirst(cell);

		probe->hashed = probe->searched = probe->intersected = false;
		probe->enumerated = 0;
	}
}

static bool
is_unique_on(const AjPlanInput *input, AjSet keys)
{
	for (int i = 0; i < input->nlookups; i++)
	{
		if (input->lookups[i].unique &&
			aj_set_within(input->lookups[i].keys, keys))
			return true;
	}
	return false;
}

/* The planner's view of how many values the keys take, here or in a partner. */
static double
distinct_keys(const AjPlan *plan, int input, AjSet keys)
{
	double product = 1;
	double most_rows = 1;
	double unique_rows = 0;

	aj_set_foreach(key, keys)
	{
		double fewest = INFINITY;

		for (int i = 0; i < plan->keys[key].nmembers; i++)
		{
			if (plan->keys[key].members[i].input != input)
				fewest = Min(fewest, plan->keys[key].members[i].distinct);
		}
		product *= Max(fewest, aj_plan_member(plan, key, input)->distinct);
	}
	if (aj_set_count(keys) < 2)
		return product;

	/* The parts of a composite key are seldom independent. */
	for (int i = 0; i < plan->ninputs; i++)
	{
		if (!aj_set_within(keys, plan->inputs[i].keys))
			continue;
		most_rows = Max(most_rows, plan->inputs[i].tuples);
		if (is_unique_on(&plan->inputs[i], keys))
			unique_rows = Max(unique_rows, plan->inputs[i].tuples);
	}
	return unique_rows >= 1 ? unique_rows : Min(product, most_rows);
}

/* Those of the keys that narrow the range of the index that is read. */
static AjSet
bounding_keys(const AjPlanLookup *lookup, AjSet keys)
{
	AjSet bounding = AJ_EMPTY_SET;

	for (int i = 0; i < lookup->nquals && lookup->quals[i].bounds; i++)
	{
		if (lookup->quals[i].key == AJ_NONE)
			continue;
		if (!aj_set_has(keys, lookup->quals[i].key))
			break;
		aj_set_add(&bounding, lookup->quals[i].key);
	}
	return bounding;
}

static void
choose_lookup(const AjPlan *plan, AjProbeModel *probe)
{
	const AjPlanInput *input = &plan->inputs[probe->input];

	probe->lookup = AJ_NONE;
	for (int i = 0; i < input->nlookups; i++)
	{
		const AjPlanLookup *lookup = &input->lookups[i];
		double distinct;
		double entries = 1;
		double rows = 1;
		double all_rows;
		double cost;

		if (!aj_set_has(probe->keys, lookup->first_key))
			continue;
		distinct = distinct_keys(plan, probe->input,
								 aj_set_intersect(probe->keys, lookup->keys));

		/* An estimate of no rows must not beat a guarantee of one. */
		if (!lookup->unique || !aj_set_within(lookup->keys, probe->keys))
		{
			entries += lookup->rows /
					   distinct_keys(plan, probe->input,
									 bounding_keys(lookup, probe->keys));
			rows += lookup->rows / distinct;
		}
		/* A key's later rows are not fetched unless they are wanted. */
		all_rows = rows;
		if (aj_input_needs_one_match(input, probe->keys))
			rows = Min(rows, AJ_ROWS_TO_FIRST_MATCH);
		else if (plan->first_rows)
			rows = Min(rows, AJ_LONG_KEY_ROWS);
		entries *= rows / all_rows;
		cost = AJ_COST_DESCENT + entries * AJ_COST_INDEX_ENTRY +
			   rows * ((lookup->index_only ? AJ_COST_INDEX_ENTRY :
											 AJ_COST_HEAP_FETCH) +
					   aj_filtering_cost(input) + aj_store_row_cost(input));
		if (probe->lookup == AJ_NONE || cost < probe->key_cost)
		{
			probe->lookup = i;
			probe->lookup_keys = distinct;
			probe->key_cost = cost;
		}
	}
}

static AjProbeModel *
find_probe(AjModel *model, int input, AjSet keys, int loop)
{
	const AjPlan *plan = model->plan;
	AjProbeModel *probe;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, model->inputs[input].probes)
	{
		probe = lfirst(cell);
		if (aj_set_equal(probe->keys, keys) && probe->loop == loop)
			return probe;
	}

	caller = MemoryContextSwitchTo(model->budget->context);
	probe = palloc0(sizeof(AjProbeModel));
	probe->input = input;
	probe->keys = keys;
	probe->loop = loop;
	probe->unique = is_unique_on(&plan->inputs[input], keys) ||
					(plan->inputs[input].role == AJ_ROLE_DISTINCT &&
					 aj_set_equal(keys, plan->inputs[input].keys));
	probe->selectivity = 1 / distinct_keys(plan, input, keys);
	aj_set_foreach(key, keys)
	{
		for (int i = 0; i < plan->keys[key].nmembers; i++)
			probe->selectivity *= 1 - plan->keys[key].members[i].null_fraction;
	}
	probe->walks = loop != AJ_NONE;
	if (loop == AJ_NONE)
		choose_lookup(plan, probe);
	else
	{
		probe->lookup = AJ_NONE;
		probe->key_cost =
			plan->inputs[input].loops[loop].cost * AJ_COST_PLANNER_UNIT;
	}
	model->inputs[input].probes = lappend(model->inputs[input].probes, probe);
	MemoryContextSwitchTo(caller);
	return probe;
}

/* The probe by some keys, for tuples that use no nested loop. */
AjProbeModel *
aj_model_probe(AjModel *model, int input, AjSet keys)
{
	return find_probe(model, input, keys, AJ_NONE);
}

/*
 * aj_model_probe_from
 *		The probe for tuples that have joined some inputs, and so know some keys.
 *
 * A B-tree lookup beats a nested loop, unless that narrows its search by a
 * condition as well.  A walk cannot tell a distinct input's rows apart, and so
 * must know all of its keys.
 */
AjProbeModel *
aj_model_probe_from(AjModel *model, int input, AjSet joined, AjSet known_keys)
{
	const AjPlanInput *plan = model->inputs[input].plan;
	AjSet keys = aj_set_intersect(known_keys, plan->keys);
	AjProbeModel *probe = aj_model_probe(model, input, keys);
	int best = AJ_NONE;

	if (plan->nloops == 0 || aj_set_has(model->streams, input) ||
		(plan->role == AJ_ROLE_DISTINCT && !aj_set_equal(keys, plan->keys)))
		return probe;
	for (int i = 0; i < plan->nloops; i++)
	{
		const AjPlanLoop *loop = &plan->loops[i];

		if (aj_set_within(loop->after, joined) &&
			(probe->lookup == AJ_NONE ||
			 (!probe->unique && !aj_set_is_empty(loop->enforced))) &&
			(best == AJ_NONE || loop->cost < plan->loops[best].cost))
			best = i;
	}
	return best == AJ_NONE ? probe : find_probe(model, input, keys, best);
}

/* The rows that have a tuple's keys, by the planner's selectivity. */
static double
planned_candidates(const AjModel *model, const AjProbeModel *probe)
{
	double rows = probe->selectivity * model->inputs[probe->input].rows;

	return probe->unique ? Min(rows, 1) : rows;
}

/* What it costs for each tuple to test a dependent input's match lists. */
double
aj_model_matching_cost(const AjModel *model, const AjProbeModel *probe)
{
	double prior = planned_candidates(model, probe) * AJ_COST_EXPR;

	if (model->inputs[probe->input].plan->match_conditions == NIL)
		return 0;
	if (model->inputs[probe->input].plan->nsearches > 0)
		prior = Min(prior, 2 * AJ_COST_FIND);
	return (probe->matching.cost + AJ_PRIOR_TUPLES * prior) /
		   (probe->matching.in + AJ_PRIOR_TUPLES);
}

/* What it costs to enumerate one row of a list, and to test it as a search would. */
double
aj_model_match_cost(const AjModel *model, int input, AjNarrowing narrowing)
{
	const AjPlanInput *plan = model->inputs[input].plan;
	const AjPlanSearch *search = &plan->searches[narrowing.first];
	const AjPlanTerm *term = search->terms;

	return AJ_COST_MATCH + (!aj_search_is_or(search) && IsA(term->own, Var) &&
									IsA(term->other, Var) ?
								AJ_COST_KERNEL :
								AJ_COST_EXPR);
}

/*
 * What a nested loop saves each tuple by returning only rows that pass conditions,
 * unless a SteM can be searched by those too.
 */
static double
loop_saving(const AjModel *model, const AjProbeModel *probe)
{
	const AjPlanInput *plan = model->inputs[probe->input].plan;
	const AjRate *rate;

	if (probe->loop == AJ_NONE ||
		aj_set_within(
			plan->loops[probe->loop].enforced,
			aj_narrowing_clauses(
				plan, aj_plan_narrowing(plan, plan->loops[probe->loop].after))))
		return 0;
	if (aj_role_is_dependent(plan->role))
		return aj_model_matching_cost(model, probe);
	rate =
		&model->conditions[aj_set_next(&plan->loops[probe->loop].enforced, -1)];
	return planned_candidates(model, probe) *
		   (AJ_COST_MATCH + rate->cost / rate->in);
}

/* Matches are recorded as if no row of the input had been retired. */
void
aj_model_observe_probe(AjModel *model, AjProbeModel *probe, double tuples,
					   double matches)
{
	const AjInputModel *input = &model->inputs[probe->input];

	if (aj_set_has(model->streams, probe->input))
	{
		aj_model_observe_pairs(
			probe, tuples * aj_model_arrived_rows(model, probe->input),
			matches);
		return;
	}
	probe->tuples += tuples;
	if (input->retired > 0)
		matches *= (input->rows + input->retired) / Max(input->rows, 1);
	aj_rate_add(&probe->matches, tuples, matches, 0, AJ_JOIN_MEMORY);
	probe->observed_at = model->clock.total;
}

/* Counts the lookups since an earlier state of the clock. */
void
aj_model_observe_fetch(AjModel *model, AjProbeModel *probe, double keys,
					   AjClock since)
{
	aj_rate_add(&probe->fetches, 0, keys, model->clock.nominal - since.nominal,
				AJ_FILTER_MEMORY);
	aj_pace_add(&probe->pace, &model->clock, since);
	if (probe->loop == AJ_NONE)
		aj_pace_add(&model->fetching, &model->clock, since);
	model->inputs[probe->input].lookup_cost += model->clock.total - since.total;
}

/* Pairs that were never formed count as having failed the first of some conditions. */
void
aj_model_observe_skipped(AjModel *model, AjSet conditions, double pairs,
						 double matches)
{
	aj_set_foreach(c, conditions)
	{
		AjRate *rate = &model->conditions[c];

		aj_rate_add(rate, pairs, matches, pairs * rate->cost / rate->in,
					AJ_JOIN_MEMORY);
		pairs = matches;
	}
}

void
aj_model_observe_walk(AjModel *model, AjProbeModel *probe, double tuples,
					  double matches, AjClock since)
{
	AjInputModel *input = &model->inputs[probe->input];
	AjSet enforced = aj_probe_enforced_conditions(model, probe);
	double pairs = Max(tuples * planned_candidates(model, probe), matches);

	aj_rate_add(&probe->fetches, tuples, 0, 0, AJ_FILTER_MEMORY);
	aj_model_observe_fetch(model, probe, tuples, since);
	input->lookup_cost =
		Max(input->lookup_cost - tuples * loop_saving(model, probe), 0);
	if (aj_set_is_empty(enforced))
		aj_model_observe_probe(model, probe, tuples, matches);
	aj_model_observe_skipped(model, enforced, pairs, matches);
}

/* The rows that a scan of heap pages has yet to keep, and its cost. */
static double
estimate_pages(AjInputModel *input, double pace, bool is_stream)
{
	const AjPlanInput *plan = input->plan;
	double tuples = Max(plan->tuples, 1);
	double pages = Max(input->pages - input->pages_read, 0);
	double density =
		(input->read + tuples / Max(plan->pages, 1)) / (input->pages_read + 1);
	double planned = Min(plan->rows / tuples, 1);
	double weight = Max(AJ_PRIOR_ROWS, AJ_PRIOR_SHARE * tuples);
	double page_cost =
		pace *
		(AJ_COST_PAGE + density * (AJ_COST_HEAP_ROW + aj_filtering_cost(plan)));

	input->scan_cost = pages * (input->scan.cost + AJ_PRIOR_PAGES * page_cost) /
					   (input->scan.in + AJ_PRIOR_PAGES);
	if (input->read == 0)
		input->scan_cost += input->startup_cost;
	/* A stream's near future matters most, and is more like its recent past. */
	if (is_stream)
		return pages * density * (input->recent.out + AJ_PRIOR_ROWS * planned) /
			   (input->recent.in + AJ_PRIOR_ROWS);
	return pages * density * (input->kept + weight * planned) /
		   (input->read + weight);
}

/* The same for a child.  One that has overrun its estimate is half way. */
static double
estimate_child(AjInputModel *input)
{
	const AjPlanInput *plan = input->plan;
	double unread = input->read >= input->expected ?
						input->read :
						Max(input->expected - input->read, input->read / 4);
	double planned =
		Max(plan->scan_cost * AJ_COST_PLANNER_UNIT - input->startup_cost, 0) /
		plan->rows;

	/* The planner's cost is a poor guide to rows that it did not expect. */
	double weight = Min(plan->rows, AJ_PRIOR_CHILD_ROWS);

	input->scan_cost = unread * (input->scan.cost + weight * planned) /
					   (input->scan.in + weight);
	if (input->read == 0)
		input->scan_cost += input->startup_cost;
	return unread * (input->kept + AJ_PRIOR_ROWS) /
		   (input->read + AJ_PRIOR_ROWS);
}

void
aj_model_refresh_input(AjModel *model, int number)
{
	AjInputModel *input = &model->inputs[number];
	double unstored;

	input->scan_cost = input->unread = 0;
	if (!input->exhausted)
		input->unread =
			reads_pages(input) ?
				estimate_pages(input,
							   aj_pace(&model->clock, model->scanning, 1),
							   aj_set_has(model->streams, number)) :
				estimate_child(input);
	input->unread = Max(input->unread, !input->exhausted);
	unstored = input->unstored + input->unread;
	input->rows = input->stored + unstored;
	input->build_cost =
		input->scan_cost + unstored * aj_store_row_cost(input->plan) *
							   aj_pace(&model->clock, model->storing, 1);
	input->build_bytes = unstored * (input->plan->width + AJ_ROW_OVERHEAD);
}

void
aj_model_refresh(AjModel *model)
{
	for (int i = 0; i < model->plan->ninputs; i++)
		aj_model_refresh_input(model, i);
	model->refreshes++;
}

/*
 * The share of an input's rows that match a tuple.  It is the same in both
 * directions of a join, so a probe that has not run yet learns from the best
 * observed one with the same keys.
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

			/*
			 * It takes one match, or the lack of an expected one, to be
			 * evidence.
			 */
			evidence = other->matches.in;
			selectivity = (other->matches.out + 1) /
						  (evidence * rows +
						   1 / Max(probe->selectivity, AJ_LEAST_SELECTIVITY));
		}
	}
	return Min(selectivity, 1);
}

/* What a join in this role returns for a tuple with about that many matches. */
static double
results_of(AjRole role, double matches)
{
	double unmatched = exp(-matches);

	switch (role)
	{
		case AJ_ROLE_LEFT:
			return Max(matches, 1);
		case AJ_ROLE_SEMI:
			return 1 - unmatched;
		case AJ_ROLE_ANTI:
			return Max(unmatched, AJ_LEAST_UNMATCHED);
		default:
			return matches;
	}
}

/* Matches for each tuple, as of the last refresh. */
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
			results_of(input->plan->role, planned_candidates(model, probe) *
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
 * The share of pairs that match, for a stream; other probes by the same keys
 * are its prior.
 */
double
aj_model_pair_selectivity(const AjModel *model, const AjProbeModel *probe)
{
	double pairs = 1 / Max(probe->selectivity, AJ_LEAST_SELECTIVITY);
	double matches = 1;

	aj_set_foreach(input, model->streams)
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

/* By any keys, under this driver. */
double
aj_model_tuples_probing(const AjInputModel *input)
{
	double tuples = 0;
	ListCell *cell;

	foreach(cell, input->probes)
		tuples += ((const AjProbeModel *) lfirst(cell))->tuples;
	return tuples;
}

/* What remains to be done before the probe can use a complete SteM. */
double
aj_model_hashing_cost(const AjModel *model, const AjProbeModel *probe)
{
	const AjInputModel *input = &model->inputs[probe->input];

	double row_cost = AJ_INSERT_PROBES * aj_probe_row_cost(probe);

	/* The conditions of a nested loop would have to be searched by. */
	if (probe->loop != AJ_NONE && input->plan->nsearches > 0)
		row_cost += AJ_COST_SORT_ROW;
	return probe->hashed ? 0 : input->build_cost + input->rows * row_cost;
}

/* What it adds to hashing, for that many tuples, if the input does not fit. */
double
aj_model_spilling_cost(const AjModel *model, const AjProbeModel *probe,
					   double tuples)
{
	const AjInputModel *input = &model->inputs[probe->input];

	if (input->spilled)
		return tuples * AJ_COST_SPILL_ROW *
			   (aj_set_within(input->spill_keys, probe->keys) ?
					1 :
					AJ_STRAY_PASSES);
	if (input->build_bytes <=
		Max(aj_budget_left(model->budget), AJ_SMALL_BUILD_BYTES))
		return 0;
	return (tuples + input->rows) * AJ_COST_SPILL_ROW +
		   input->rows * input->plan->width * AJ_COST_STORE_BYTE;
}

bool
aj_model_can_look_up(const AjModel *model, const AjProbeModel *probe)
{
	const AjInputModel *input = &model->inputs[probe->input];

	return (probe->lookup != AJ_NONE || probe->loop != AJ_NONE) &&
		   input->can_look_up &&
		   (!input->exhausted || (probe->dispensable && !probe->hashed) ||
			loop_saving(model, probe) > 0);
}

/*
 * The cost of serving that many more tuples by lookups, less what those save
 * after the probe; so it can be negative.
 */
double
aj_model_lookup_cost(const AjModel *model, const AjProbeModel *probe,
					 double tuples)
{
	const AjRate *seen = &probe->fetches;
	double misses = tuples * (seen->out + 1) / (seen->in + 1);
	double key_cost = (seen->cost + AJ_PRIOR_TUPLES * probe->key_cost) /
					  (seen->out + AJ_PRIOR_TUPLES) *
					  aj_pace(&model->clock, probe->pace,
							  aj_pace(&model->clock, model->fetching, 1));

	return (probe->opened ? 0 : AJ_COST_INDEX_OPEN) +
		   (probe->walks ? tuples * (key_cost - loop_saving(model, probe)) :
						   Min(misses, probe->lookup_keys) * key_cost);
}

/* Does a lookup leave the tuples where they are, neither expanded nor deferred? */
bool
aj_probe_is_light(const AjModel *model, const AjProbeModel *probe)
{
	const AjInputModel *input = &model->inputs[probe->input];

	return !probe->walks && !input->spilled &&
		   (aj_model_can_look_up(model, probe) ||
			aj_model_spilling_cost(model, probe, 0) == 0);
}
