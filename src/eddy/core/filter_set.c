/*-------------------------------------------------------------------------
 *
 * filter_set.c
 *	  Route a batch through a set of predicates.
 *
 * A filter set holds an input's filters and key filters, or the join conditions that
 * become ready at one step.  The policy orders them, but a predicate that can fail or
 * leak is not ready until all that stock would run before it are done.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "eddy/core/route.h"
#include "eddy/core/verdicts.h"

/* A key filter that passes more than this share of a trial is not paying. */
#define AJ_FILTER_TRIAL_ROWS 512
#define AJ_FILTER_MAX_PASSED 0.75

/* It then rests for this many rows, and twice as many each time in a row. */
#define AJ_FILTER_REST_ROWS 8192

/*
 * Making a filter takes a pass over its source, which is to cost no more than the rows
 * that have been read.  A key costs much less than a row, and a few are always affordable.
 */
#define AJ_FILTER_KEYS_PER_ROW 16
#define AJ_FREE_FILTER_KEYS 8192

/*
 * Only the first selections of a set change places, since each subset of those can become
 * a route state.  Stock's order puts the cheapest first, and the others keep that order.
 */
#define AJ_MOST_REORDERED 10

/* All but selections may be left out for any batch. */
typedef enum AjPredicateKind
{
	AJ_PREDICATE_SELECTION,
	AJ_PREDICATE_KEY_FILTER,
	AJ_PREDICATE_RESTRICTION,
	AJ_PREDICATE_THRESHOLD
} AjPredicateKind;

/* One member of a filter set. */
typedef struct AjPredicate
{
	AjPredicateKind kind;

	/* The predicate is ready only once these others are done. */
	AjSet after;

	/* This is the nominal cost of applying it to one row. */
	double row_cost;

	/* This evaluates a filter or a join condition. */
	AjSelection *selection;

	/* A join condition also reports what it saw to this rate in the model. */
	AjRate *rate;

	/* The others have their key or restriction, the counts of their present trial, and their rest. */
	int key;
	double trial_rows;
	double trial_passed;
	AjRest rest;
} AjPredicate;

/*
 * Predicates that are applied together, in an order that the policy chooses.
 *
 * Only this file writes it.  An input's filter sets live as long as the eddy, and a
 * step's as long as its route state.
 */
struct AjFilterSet
{
	/* This is NULL for a set of join conditions, which has no key filters. */
	AjInput *input;

	/* This records the orders in which the selections ran, unless it is NULL. */
	AjTrail *orders;

	/* The tuples that fail a selection are counted here. */
	double *removed;

	/* The selections come first, in stock's order, and the others follow. */
	int nselections;
	int npredicates;
	AjPredicate predicates[FLEXIBLE_ARRAY_MEMBER];
};

static AjFilterSet *
create_filter_set(AjInput *input, int most_predicates, double *removed)
{
	AjFilterSet *filter_set = palloc0(offsetof(AjFilterSet, predicates) +
									  sizeof(AjPredicate) * most_predicates);

	filter_set->input = input;
	filter_set->removed = removed;
	return filter_set;
}

static void
add_selection(AjFilterSet *filter_set, AjSelection *selection, Expr *clause,
			  AjRate *rate)
{
	AjPredicate *predicate = &filter_set->predicates[filter_set->npredicates];

	predicate->selection = selection;
	predicate->rate = rate;
	predicate->row_cost = aj_selection_cost(selection);
	if (filter_set->npredicates >= AJ_MOST_REORDERED ||
		(filter_set->npredicates > 0 && aj_clause_can_fail(clause)))
		predicate->after = aj_set_first(filter_set->npredicates);
	filter_set->nselections = ++filter_set->npredicates;
}

static AjPredicate *
add_optional(AjFilterSet *filter_set, AjPredicateKind kind, int key)
{
	AjPredicate *predicate = &filter_set->predicates[filter_set->npredicates++];

	*predicate = (AjPredicate){kind, .row_cost = AJ_COST_KERNEL, .key = key,
							   .rest.length = AJ_FILTER_REST_ROWS};
	return predicate;
}

static void
add_key_filter(AjFilterSet *filter_set, int key)
{
	const AjSchema *schema = filter_set->input->schema;
	const AjKeyColumn *column = schema->keys[key];
	AjPredicate *predicate =
		add_optional(filter_set, AJ_PREDICATE_KEY_FILTER, key);

	if (column->type.kind != AJ_VALUE_INT)
		predicate->row_cost = AJ_COST_HASH_ROW;
	if (column->type.kind == AJ_VALUE_OTHER ||
		schema->columns[column->values].origin == AJ_FROM_EXPR)
	{
		predicate->row_cost = AJ_COST_EXPR;
		predicate->after = aj_set_first(filter_set->nselections);
	}
}

/* Returns the keys by which a key filter may drop the input's rows. */
static AjSet
filtered_keys(const AjEddy *eddy, const AjInput *input)
{
	return aj_role_is_dependent(input->plan->role) ?
			   input->plan->keys :
			   aj_set_minus(input->plan->keys, eddy->plan->spanning_keys);
}

/*
 * Creates a set of the input's filters and key filters, for the rows of its scan or else of its
 * lookups.  A child plan has applied all filters but those that are only tried.
 */
AjFilterSet *
aj_filter_set_for_input(AjEddy *eddy, AjInput *input, bool for_scan)
{
	const bool for_child = for_scan && input->child != NULL;
	List *filters = input->plan->filters;
	AjSet keys = filtered_keys(eddy, input);
	const int most =
		list_length(filters) + aj_set_count(keys) + AJ_MOST_RESTRICTIONS + 1;
	AjFilterSet *filter_set =
		create_filter_set(input, most, &input->counts.removed);

	filter_set->orders = for_child ? NULL : input->filter_orders;
	for (int i = 0; i < list_length(filters); i++)
	{
		if (!for_child || list_nth_int(input->plan->filter_marks, i) != AJ_NONE)
			add_selection(filter_set, input->filters[i], list_nth(filters, i),
						  NULL);
	}
	aj_set_foreach(key, keys)
		add_key_filter(filter_set, key);
	if (!for_scan || most > AJ_SET_SIZE)
		return filter_set;
	for (int i = 0; i < AJ_MOST_RESTRICTIONS; i++)
		add_optional(filter_set, AJ_PREDICATE_RESTRICTION, i);
	if (eddy->sink->threshold != NULL &&
		eddy->plan->ranked_input == input->number)
		add_optional(filter_set, AJ_PREDICATE_THRESHOLD, AJ_NONE);
	return filter_set;
}

AjFilterSet *
aj_filter_set_for_conditions(AjEddy *eddy, AjSet conditions)
{
	AjFilterSet *filter_set = create_filter_set(NULL, aj_set_count(conditions),
												&eddy->history.removed);

	aj_set_foreach(c, conditions)
		add_selection(filter_set, eddy->conditions[c],
					  eddy->plan->conditions[c].expr,
					  &eddy->policy.model.conditions[c]);
	return filter_set;
}

/*
 * Returns the input whose SteM may filter this input's rows by a key, or NULL. "to_store"
 * says that the rows that pass go into a SteM.
 */
AjInput *
aj_key_filter_source(AjEddy *eddy, const AjInput *input, int key, bool to_store)
{
	AjInput *source;

	if (eddy->filter_sources[key] == AJ_NONE ||
		!aj_set_has(filtered_keys(eddy, input), key))
		return NULL;
	source = &eddy->inputs[eddy->filter_sources[key]];

	/*
	 * Stored rows that could outlast a rescan must not depend on any that will
	 * not.
	 */
	if (to_store && eddy->rescanned &&
		!aj_set_has(eddy->changed, input->number) &&
		aj_set_overlap(source->shaped_by,
					   aj_set_union(eddy->changed, eddy->consumed)))
		return NULL;
	return source;
}

static bool
repays_filter(const AjInput *source, double rows)
{
	return source->stem->store.nrows <=
		   AJ_FREE_FILTER_KEYS + AJ_FILTER_KEYS_PER_ROW * rows;
}

static const AjKeyFilter *
use_key_filter(AjEddy *eddy, AjInput *input, int key)
{
	AjInput *source = &eddy->inputs[eddy->filter_sources[key]];

	/* Only a complete SteM knows all keys, and a dependent one rules no row out. */
	Assert(source->scan->exhausted &&
		   !aj_role_is_dependent(source->plan->role));
	input->shaped_by = aj_set_union(input->shaped_by, source->shaped_by);
	return aj_stem_key_filter(source->stem, key, eddy->plan->nkeys);
}

/* Hands the input's key filters on integers down to the eddies in its child, for the next read. */
void
aj_key_filters_hand_down(AjEddy *eddy, AjInput *input, bool to_store)
{
	aj_set_foreach(key, input->plan->keys)
	{
		const AjInput *source =
			aj_key_filter_source(eddy, input, key, to_store);
		const AjKeyColumn *column = input->schema->keys[key];

		if (source != NULL && column->type.kind == AJ_VALUE_INT &&
			repays_filter(source,
						  Max(input->plan->rows, input->counts.scanned)))
			aj_branches_restrict(input->child->branches, column->codes,
								 use_key_filter(eddy, input, key));
	}
}

/* A threshold only tightens, so rows that it has shaped must not be probed in a later scan. */
static bool
is_useful(AjEddy *eddy, AjInput *input, AjPredicate *predicate, int rows,
		  bool to_store)
{
	const AjInput *source;

	if (predicate->kind == AJ_PREDICATE_THRESHOLD)
		return !to_store && aj_threshold_is_set(eddy->sink->threshold) &&
			   !aj_rest_skips(&predicate->rest, rows);
	if (predicate->kind == AJ_PREDICATE_RESTRICTION)
		return predicate->key < eddy->nrestrictions &&
			   eddy->restrictions[predicate->key].column.input ==
				   input->number &&
			   !aj_rest_skips(&predicate->rest, rows);
	source = aj_key_filter_source(eddy, input, predicate->key, to_store);
	return source != NULL && !aj_rest_skips(&predicate->rest, rows) &&
		   repays_filter(source, input->counts.scanned + input->counts.fetched);
}

static int
apply_key_filter(AjEddy *eddy, AjInput *input, const AjPredicate *predicate,
				 const AjBatch *batch)
{
	AjRestriction test;

	if (predicate->kind == AJ_PREDICATE_KEY_FILTER)
		test = (AjRestriction){
			use_key_filter(eddy, input, predicate->key),
			{input->number, input->schema->keys[predicate->key]->codes}};
	else
	{
		test = eddy->restrictions[predicate->key];
		eddy->was_restricted = true;
		aj_input_note_consumed(eddy, input);
	}
	return aj_key_filter_select(
		test.filter, aj_batch_column(batch, test.column),
		batch->ids[input->number], batch->size, eddy->positions);
}

static int
apply_optional(AjEddy *eddy, AjInput *input, AjPredicate *predicate,
			   const AjBatch *batch)
{
	const bool ranks = predicate->kind == AJ_PREDICATE_THRESHOLD;
	const int nkept = ranks ? aj_threshold_filter(eddy->sink->threshold, batch,
												  eddy->positions) :
							  apply_key_filter(eddy, input, predicate, batch);

	*(ranks ? &input->counts.outranked : &input->counts.unmatched) +=
		batch->size - nkept;
	predicate->trial_rows += batch->size;
	predicate->trial_passed += nkept;
	if (predicate->trial_rows >= AJ_FILTER_TRIAL_ROWS)
	{
		if (predicate->trial_passed <=
			AJ_FILTER_MAX_PASSED * predicate->trial_rows)
			predicate->rest.length = AJ_FILTER_REST_ROWS;
		else
			aj_rest_begin(&predicate->rest);
		predicate->trial_rows = predicate->trial_passed = 0;
	}
	return nkept;
}

static AjRouteState *
find_route_state(AjEddy *eddy, AjFilterSet *filter_set, AjSet done)
{
	bool is_new;
	AjRouteState *route_state =
		aj_route_state_find(eddy, filter_set, done, AJ_EMPTY_SET, &is_new);
	AjSet ready = AJ_EMPTY_SET;

	if (!is_new)
		return route_state;
	for (int i = 0; i < filter_set->npredicates; i++)
	{
		if (!aj_set_has(done, i) &&
			aj_set_within(filter_set->predicates[i].after, done))
			aj_set_add(&ready, i);
	}
	aj_route_state_allocate(eddy, route_state, done, aj_set_count(ready));
	aj_set_foreach(i, ready)
		aj_route_state_add_choice(
			route_state, (AjChoice){.kind = AJ_CHOICE_PREDICATE,
									.target = i,
									.rate = aj_rate_guess(
										AJ_HOPEFUL_PASS_RATE,
										filter_set->predicates[i].row_cost)});
	return route_state;
}

static void
run_predicate(AjEddy *eddy, AjFilterSet *filter_set, AjReadySet *ready_set,
			  int choice, AjBatch *batch)
{
	AjPredicate *predicate =
		&filter_set->predicates[ready_set->choices[choice].target];
	int given = batch->size;
	int nkept;
	double cost;

	/* A predicate that can fail or leak must not run earlier than in stock's plan. */
	Assert(aj_set_within(predicate->after, ready_set->done));
	if (predicate->kind != AJ_PREDICATE_SELECTION)
		nkept = apply_optional(eddy, filter_set->input, predicate, batch);
	else
	{
		nkept =
			aj_selection_apply(predicate->selection, batch, eddy->positions);
		*filter_set->removed += given - nkept;
		if (filter_set->input != NULL)
			filter_set->input->is_tested |=
				predicate->selection == filter_set->input->awaited_filter;
	}
	aj_batch_keep(batch, eddy->positions, nkept);

	cost = aj_eddy_lap(eddy, given * predicate->row_cost);
	aj_ready_set_observe(ready_set, choice, given, nkept, cost);
	if (predicate->rate)
		aj_rate_add(predicate->rate, given, nkept, cost, AJ_JOIN_MEMORY);
}

/*
 * aj_filter_set_run
 *		Drop the tuples that fail a predicate.
 *
 * "to_store" says that the others go into a SteM.  Returns how many passed all selections,
 * whatever key filters did afterwards.
 */
int
aj_filter_set_run(AjEddy *eddy, AjFilterSet *filter_set, AjBatch *batch,
				  bool to_store)
{
	AjTrail *trail = filter_set->orders;
	const int given = batch->size;
	AjSet skipped = AJ_EMPTY_SET;
	int nskipped = 0;
	int selections_left = filter_set->nselections;
	int passed = given;
	AjRouteState *route_state;

	for (int i = filter_set->nselections; i < filter_set->npredicates; i++)
	{
		if (!is_useful(eddy, filter_set->input, &filter_set->predicates[i],
					   given, to_store))
		{
			aj_set_add(&skipped, i);
			nskipped++;
		}
	}
	if (given == 0 || nskipped == filter_set->npredicates)
		return given;

	route_state = find_route_state(eddy, filter_set, skipped);
	while (batch->size > 0 && route_state->ready_set.nchoices > 0)
	{
		int choice = aj_ask_choice(eddy, &route_state->ready_set, batch->size);
		int predicate = route_state->ready_set.choices[choice].target;

		CHECK_FOR_INTERRUPTS();
		run_predicate(eddy, filter_set, &route_state->ready_set, choice, batch);
		if (selections_left > 0)
		{
			if (predicate < filter_set->nselections)
			{
				trail = aj_trail_step(trail, predicate);
				selections_left--;
			}
			else
				filter_set->input->counts.unfiltered += passed - batch->size;
			passed = batch->size;
		}
		if (route_state->steps[choice].next == NULL)
			route_state->steps[choice].next = find_route_state(
				eddy, filter_set,
				aj_set_with(route_state->ready_set.done, predicate));
		route_state = route_state->steps[choice].next;
	}
	if (filter_set->nselections > 0)
		aj_trail_end(trail, given);
	return passed;
}
