/*-------------------------------------------------------------------------
 *
 * find.c
 *	  Find the matches of a batch's tuples in one input.
 *
 * This is the first half of a probe.  It drops the tuples that go no further, and
 * leaves the others with a match list each, or with their one row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/hooks.h"
#include "eddy/core/sizes.h"
#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"
#include "eddy/step/step.h"

/* An unfinished SteM is tried again when it has grown by this factor. */
#define AJ_RETRY_GROWTH 4

/* Records a switch from lookups to hashing, if the input has been looked up. */
static void
give_up_lookups(AjEddy *eddy, AjInput *input)
{
	if (input->keys_fetched == 0)
		return;
	aj_history_switch(&eddy->history,
					  (AjSwitch){AJ_SWITCH_TO_HASH, input->number,
								 input->number, input->keys_fetched});
	input->keys_fetched = 0;
	aj_lookup_forget(input);
}

static bool
is_unfinished(const AjEddy *eddy, const AjInput *input)
{
	return !input->scan->exhausted && !aj_is_stream(eddy, input);
}

/*
 * Returns the input's SteM if that can be probed.  Otherwise takes one step towards it,
 * such as building a slice, and returns NULL.  Where one match is enough, an unfinished
 * SteM may be probed too.
 */
static AjStem *
hash_input(AjEddy *eddy, AjInput *input, const AjProbeModel *probe)
{
	int reducer = AJ_NONE;

	give_up_lookups(eddy, input);
	if (!is_unfinished(eddy, input) ||
		(input->plan->read_lazily &&
		 input->stem->store.nrows > input->next_try &&
		 aj_input_needs_one_match(input->plan, probe->keys)))
		return input->stem;
	if (aj_wait_for_input(eddy, input))
		return NULL;
	if (aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER) &&
		!aj_memory_is_half_used(eddy))
		reducer = aj_ask_reducer(eddy, input->number);
	if (eddy->hooks)
		eddy->hooks->awaits_build(
			eddy, reducer != AJ_NONE ? reducer : input->number, false);
	if (reducer != AJ_NONE)
		aj_input_build(eddy, &eddy->inputs[reducer]);
	else if (input->spill || aj_memory_can_build(eddy, input, probe->keys))
		aj_input_build(eddy, input);
	else if (input->model->lacks_room)
		aj_spill_begin(eddy, input, probe->keys);
	else
	{
		/* It may be better for the input to drive, or to be looked up. */
		input->model->lacks_room = true;
		aj_review_now(&eddy->policy);
		if (eddy->hooks)
			eddy->hooks->awaits_build(eddy, input->number, true);
	}
	return NULL;
}

/*
 * Makes the input ready for the batch's keys, and returns them.  Returns NULL if the
 * input is not ready yet.
 */
static const AjKeys *
prepare_input(AjEddy *eddy, const AjBatch *batch, AjProbeModel *probe,
			  AjStep *step, bool hashed)
{
	AjInput *input = &eddy->inputs[probe->input];
	const AjKeys *keys = hashed ? NULL : aj_probe_keys(step->probe, batch);
	bool complete;

	input->probed = hashed ? hash_input(eddy, input, probe) :
							 aj_lookup_fetch(eddy, input, step, probe, keys);
	if (input->probed == NULL)
		return NULL;

	/* No probe finds a retired row.  A stream's rows do not retire by driving. */
	Assert(aj_is_stream(eddy, input) ||
		   input->remaining->hidden_rows == input->remaining->next_row);
	eddy->rows[input->number] = &input->probed->store.rows;
	complete = hashed && input->scan->exhausted;
	input->index = aj_stem_index(input->probed, probe->keys, complete,
								 eddy->prober.scratch);
	if (complete && !probe->hashed)
	{
		probe->hashed = true;
		probe->distinct = input->index->lists == NULL;
		aj_budget_measure(&eddy->budget);
		aj_eddy_lap_preparing(eddy, input->index->nentries * AJ_INSERT_PROBES *
										aj_probe_row_cost(probe));
	}
	return keys ? keys : aj_probe_keys(step->probe, batch);
}

/*
 * Marks the owner's rows dead whose tuples have no match.  A stored row whose own keys
 * have no match, and never will, is in no result.
 */
static void
kill_unmatched(AjInput *owner, const AjBatch *batch, const uint32 *groups)
{
	const uint32 *rows = batch->ids[owner->number];
	uint32 before = owner->probed->ndead;

	Assert(aj_set_has(batch->live, owner->number));
	for (int i = 0; i < batch->size; i++)
	{
		if (groups[i] == AJ_NO_GROUP)
			aj_stem_kill(owner->probed, rows[i]);
	}
	owner->counts.dead += owner->probed->ndead - before;
}

/*
 * Keeps the tuples that the input's role lets go on, and returns the number of results
 * that they will have.  eddy->positions must list the tuples that have a match.
 */
static double
apply_role(AjEddy *eddy, AjInput *input, AjBatch *batch, int nmatched,
		   double matches)
{
	const AjRole role = input->plan->role;
	const uint32 *groups = batch->ids[input->number];
	int nunmatched = 0;

	if (aj_role_keeps_all(role))
		return matches + batch->size - nmatched;
	if (!aj_role_keeps_unmatched(role))
	{
		aj_batch_keep(batch, eddy->positions, nmatched);
		return aj_role_stops_at_first(role) ? nmatched : matches;
	}
	Assert(aj_role_traits(role)->returns == AJ_RETURNS_NONE);
	for (int i = 0; i < batch->size; i++)
	{
		eddy->positions[nunmatched] = i;
		nunmatched += groups[i] == AJ_NO_GROUP;
	}
	aj_batch_keep(batch, eddy->positions, nunmatched);
	return nunmatched;
}

/* Joins the input at once, where each tuple has its one row or is to have nulls. */
static void
skip_expansion(AjEddy *eddy, AjFrame *frame, AjInput *input)
{
	uint32 *rows = frame->batch.ids[input->number];

	if (aj_role_keeps_unmatched(input->plan->role))
	{
		uint32 null_row = aj_store_null_row(&input->probed->store);

		for (int i = 0; i < frame->batch.size; i++)
			rows[i] = Min(rows[i], null_row);
	}
	aj_frame_arrive(
		eddy, frame,
		aj_route_step(eddy, frame->route_state,
					  aj_route_choice_for(frame->route_state, input->number)),
		input->number);
}

/*
 * Replaces the tuples' groups by their first matches, lists those that have one in
 * eddy->positions, and returns how many do.  Adds its nominal cost to "work".
 */
static int
find_first_matches(AjEddy *eddy, AjFrame *frame, AjProbeModel *probe,
				   double matches, double *work)
{
	AjInput *input = &eddy->inputs[probe->input];
	AjMatcher *matcher = input->matcher;
	uint32 *groups = frame->batch.ids[input->number];
	const double tested = matcher->tested;
	AjConditionIndex *cond_index =
		aj_frame_use_index(eddy, frame, probe, matches);
	const int nmatched =
		cond_index ? aj_match_first_indexed(matcher, &frame->batch, cond_index,
											groups, eddy->positions) :
					 aj_match_first(matcher, &frame->batch, input->index,
									groups, eddy->positions);

	probe->enumerated += matcher->tested - tested;
	*work +=
		(matcher->tested - tested) * (AJ_COST_MATCH + input->model->match_cost);
	return nmatched;
}

/* Looks the keys up in the input's hash index, and drops the tuples that end here. */
static void
probe_stem(AjEddy *eddy, AjFrame *frame, AjProbeModel *probe,
		   const AjStep *step, const AjKeys *keys)
{
	AjInput *input = &eddy->inputs[probe->input];
	AjBatch *batch = &frame->batch;
	const AjRole role = input->plan->role;
	const bool stops_at_first = aj_role_stops_at_first(role);
	const bool tests_later =
		!stops_at_first && input->plan->match_conditions != NIL;
	const int owner = step->probe->owner;
	const int given = batch->size;
	uint32 *groups = aj_batch_add_input(batch, input->number);
	double work = given * aj_probe_row_cost(probe);
	double matches;
	double cost;
	int nmatched =
		aj_hash_index_lookup(input->index, aj_stem_dead_rows(input->probed),
							 keys, groups, eddy->positions, &matches);

	Assert(input != aj_eddy_driver(eddy));
	if (stops_at_first)
		nmatched = find_first_matches(eddy, frame, probe, matches, &work);

	/* A tuple without a match may yet find one, so the batch must probe again. */
	if (nmatched < given && input->probed == input->stem &&
		is_unfinished(eddy, input))
	{
		aj_set_remove(&batch->live, input->number);
		input->next_try = Min(
			(uint64) AJ_RETRY_GROWTH * input->stem->store.nrows, AJ_MAX_ROWS);
		aj_eddy_lap_preparing(eddy, work);
		return;
	}
	if (nmatched < given && owner != AJ_NONE &&
		aj_eddy_allows(eddy, AJ_FEATURE_DEAD_ROWS) &&
		owner != aj_eddy_driver(eddy)->number &&
		!aj_set_has(aj_streams_open(eddy), input->number))
		kill_unmatched(&eddy->inputs[owner], batch, groups);
	aj_frame_visit(eddy, frame, input->number, given);
	matches = apply_role(eddy, input, batch, nmatched, matches);

	cost = aj_eddy_lap(eddy, work);
	aj_ready_set_observe(&frame->route_state->ready_set, frame->choice, given,
						 matches, cost);
	if (!tests_later)
		aj_model_observe_probe(&eddy->policy.model, probe, given, matches);
	if (stops_at_first)
		aj_rate_add(&probe->matching, given, 0, cost, AJ_JOIN_MEMORY);
	aj_frame_end_step(frame, step->next);

	/* Where no two rows share a key, the groups are the rows already. */
	if (stops_at_first || (input->index->lists == NULL && !tests_later))
		skip_expansion(eddy, frame, input);
}

/*
 * Is the probe to ask for one tuple at a time?  A B-tree does so once its keys have turned
 * out to be long, but that is a statistic, so it counts only where the result is the same.
 */
static bool
uses_index_loop(const AjInput *input, const AjProbeModel *probe)
{
	return probe->param_scan != AJ_NONE ||
		   (probe->uses_index_loop &&
			aj_input_allows_index_loop(input->plan, probe->keys));
}

static void
begin_index_loop(AjEddy *eddy, AjFrame *frame, AjProbeModel *probe,
				 AjStep *step)
{
	if (!aj_index_loop_begin(eddy, &eddy->inputs[probe->input], step, probe,
							 &frame->batch))
		return;
	aj_frame_visit(eddy, frame, probe->input, frame->batch.size);
	aj_frame_end_step(frame, step->next);
	frame->choice = aj_route_choice_for(frame->route_state, probe->input);
	frame->expansion = (AjExpansion){0, 0};
	frame->has_match = false;
	aj_frame_begin_step(frame, AJ_FRAME_LOOPING);
}

/* Looks the frame's chosen input up.  The frame stays as it is if that is not ready yet. */
void
aj_frame_look_up(AjEddy *eddy, AjFrame *frame)
{
	AjProbeModel *probe = aj_frame_choice(frame)->probe;
	AjStep *step = &frame->route_state->steps[frame->choice];
	AjInput *input = &eddy->inputs[probe->input];
	const bool hashed = aj_ask_hash(eddy, probe, frame->batch.size);
	const AjKeys *keys;

	Assert(frame->state == AJ_FRAME_LOOKING_UP && step->probe != NULL);

	/* An input has one set of match lists in use at a time. */
	for (int depth = 0; depth < eddy->depth - 1; depth++)
		aj_set_add(&eddy->frames[depth]->outdated, probe->input);

	if (input->spill && frame->route_state->scope)
		aj_fold_abandon(eddy);
	else if (input->spill && input->scan->exhausted)
		aj_spill_defer(eddy, frame, input, probe->keys);
	else if (!hashed && uses_index_loop(input, probe))
		begin_index_loop(eddy, frame, probe, step);
	else if ((keys = prepare_input(eddy, &frame->batch, probe, step, hashed)) !=
			 NULL)
		probe_stem(eddy, frame, probe, step, keys);
}

/*
 * Probes the part of a spilled input that is in its SteM.  The lists are expanded
 * next, since any other step might lose them.
 */
void
aj_frame_look_up_loaded(AjEddy *eddy, AjFrame *frame, AjInput *input)
{
	AjProbeModel *probe;
	AjStep *step;

	frame->choice = aj_route_choice_for(frame->route_state, input->number);
	probe = aj_frame_choice(frame)->probe;
	step = aj_frame_chosen_step(eddy, frame);
	aj_frame_begin_step(frame, AJ_FRAME_LOOKING_UP);
	probe_stem(eddy, frame, probe, step,
			   prepare_input(eddy, &frame->batch, probe, step, true));
	if (aj_set_has(frame->route_state->ready_set.done, input->number) ||
		frame->batch.size == 0)
		return;
	frame->choice = aj_route_choice_for(frame->route_state, input->number);
	aj_frame_begin_expansion(eddy, frame, false);
}

/* Takes tuples that have their rows of an input already to where its probe would have led. */
void
aj_frame_skip_probe(AjEddy *eddy, AjFrame *frame, AjInput *input)
{
	AjRouteState *pending =
		aj_route_step(eddy, frame->route_state,
					  aj_route_choice_for(frame->route_state, input->number))
			->next;

	Assert(aj_set_has(frame->batch.live, input->number));
	aj_frame_arrive(eddy, frame,
					aj_route_step(eddy, pending,
								  aj_route_choice_for(pending, input->number)),
					input->number);
}
