/*-------------------------------------------------------------------------
 *
 * sieve.c
 *	  Route a batch through a set of tests.
 *
 * A sieve holds an input's filters and key filters, or the join conditions that
 * become ready at one step.  The policy orders them, but a test that can fail
 * or leak is not ready until all that stock would run before it are done.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "eddy/route/rest.h"
#include "eddy/route/route.h"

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

typedef struct AjTest
{
	AjSet after; /* the tests that must be done first */
	double row_cost;

	AjSelection *selection; /* NULL for a key filter */
	AjRate *rate;			/* the model's, for a join condition */

	int key;
	double trial_rows;
	double trial_passed;
	AjRest rest;
} AjTest;

struct AjSieve
{
	AjInput *input; /* NULL for join conditions, which have no key filters */
	AjTrail *orders;
	double *removed; /* counts the tuples that fail a selection */
	int nselections; /* they come first, in stock's order */
	int ntests;
	AjTest tests[FLEXIBLE_ARRAY_MEMBER];
};

static AjSieve *
create_sieve(AjInput *input, int most_tests, double *removed)
{
	AjSieve *sieve =
		palloc0(offsetof(AjSieve, tests) + sizeof(AjTest) * most_tests);

	sieve->input = input;
	sieve->removed = removed;
	return sieve;
}

static void
add_selection(AjSieve *sieve, AjSelection *selection, Expr *clause,
			  AjRate *rate)
{
	AjTest *test = &sieve->tests[sieve->ntests];

	test->selection = selection;
	test->rate = rate;
	test->row_cost =
		aj_selection_has_kernel(selection) ? AJ_COST_KERNEL : AJ_COST_EXPR;
	if (sieve->ntests > 0 && aj_clause_can_fail(clause))
		test->after = aj_set_first(sieve->ntests);
	sieve->nselections = ++sieve->ntests;
}

static void
add_key_filter(AjSieve *sieve, int key)
{
	const AjSchema *schema = sieve->input->schema;
	const AjKeyColumn *column = schema->keys[key];
	AjTest *test = &sieve->tests[sieve->ntests++];

	test->key = key;
	test->rest.length = AJ_FILTER_REST_ROWS;
	test->row_cost =
		column->type.kind == AJ_VALUE_INT ? AJ_COST_KERNEL : AJ_COST_HASH_ROW;
	if (column->type.kind == AJ_VALUE_OTHER ||
		schema->columns[column->values].origin == AJ_FROM_EXPR)
	{
		test->row_cost = AJ_COST_EXPR;
		test->after = aj_set_first(sieve->nselections);
	}
}

static AjSet
filtered_keys(const AjEddy *eddy, const AjInput *input)
{
	return aj_role_is_dependent(input->plan->role) ?
			   input->plan->keys :
			   aj_set_minus(input->plan->keys, eddy->plan->spanning_keys);
}

/* Rows that come through the child plan have passed there all filters that it has. */
AjSieve *
aj_sieve_for_input(AjEddy *eddy, AjInput *input, bool for_child)
{
	List *filters = input->plan->filters;
	AjSet keys = filtered_keys(eddy, input);
	AjSieve *sieve =
		create_sieve(input, list_length(filters) + aj_set_count(keys),
					 &input->counts.removed);

	sieve->orders = for_child ? NULL : input->filter_orders;
	for (int i = 0; i < list_length(filters); i++)
	{
		if (!for_child || list_nth_int(input->plan->filter_marks, i) != AJ_NONE)
			add_selection(sieve, input->filters[i], list_nth(filters, i), NULL);
	}
	aj_set_foreach(key, keys)
		add_key_filter(sieve, key);
	return sieve;
}

AjSieve *
aj_sieve_for_conditions(AjEddy *eddy, AjSet conditions)
{
	AjSieve *sieve =
		create_sieve(NULL, aj_set_count(conditions), &eddy->history.removed);

	aj_set_foreach(c, conditions)
		add_selection(sieve, eddy->conditions[c],
					  eddy->plan->conditions[c].expr,
					  &eddy->policy.model.conditions[c]);
	return sieve;
}

/* The input whose keys may filter another's rows, or NULL. */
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
key_filter_is_useful(AjEddy *eddy, AjInput *input, AjTest *test, int rows,
					 bool to_store)
{
	const AjInput *source =
		aj_key_filter_source(eddy, input, test->key, to_store);

	if (source == NULL || aj_rest_skips(&test->rest, rows))
		return false;
	return source->stem->store.nrows <=
		   AJ_FREE_FILTER_KEYS +
			   AJ_FILTER_KEYS_PER_ROW *
				   (input->counts.scanned + input->counts.fetched);
}

static int
apply_key_filter(AjEddy *eddy, AjInput *input, AjTest *test, AjBatch *batch)
{
	AjInput *source = &eddy->inputs[eddy->filter_sources[test->key]];
	AjKeyFilter *filter =
		aj_stem_key_filter(source->stem, test->key, eddy->plan->nkeys);
	AjColumn *codes = aj_rows_column(batch->rows[input->number],
									 input->schema->keys[test->key]->codes);
	int nkept = aj_key_filter_select(filter, codes, batch->ids[input->number],
									 batch->size, eddy->positions);

	input->shaped_by = aj_set_union(input->shaped_by, source->shaped_by);
	input->counts.unmatched += batch->size - nkept;

	test->trial_rows += batch->size;
	test->trial_passed += nkept;
	if (test->trial_rows >= AJ_FILTER_TRIAL_ROWS)
	{
		if (test->trial_passed <= AJ_FILTER_MAX_PASSED * test->trial_rows)
			test->rest.length = AJ_FILTER_REST_ROWS;
		else
			aj_rest_begin(&test->rest);
		test->trial_rows = test->trial_passed = 0;
	}
	return nkept;
}

static AjStop *
find_stop(AjEddy *eddy, AjSieve *sieve, AjSet done)
{
	bool is_new;
	AjStop *stop = aj_stop_find(eddy, sieve, done, AJ_EMPTY_SET, &is_new);

	if (!is_new)
		return stop;
	aj_stop_allocate(eddy, stop, sieve->ntests - aj_set_count(done));
	for (int i = 0; i < sieve->ntests; i++)
	{
		if (!aj_set_has(done, i) && aj_set_within(sieve->tests[i].after, done))
			stop->fork.choices[stop->fork.nchoices++] =
				(AjChoice){.kind = AJ_CHOICE_TEST,
						   .target = i,
						   .rate = aj_rate_guess(AJ_HOPEFUL_PASS_RATE,
												 sieve->tests[i].row_cost)};
	}
	return stop;
}

static void
run_test(AjEddy *eddy, AjSieve *sieve, AjFork *fork, int choice, AjBatch *batch)
{
	AjTest *test = &sieve->tests[fork->choices[choice].target];
	int given = batch->size;
	int nkept;
	double cost;

	if (test->selection == NULL)
		nkept = apply_key_filter(eddy, sieve->input, test, batch);
	else
	{
		nkept = aj_selection_apply(test->selection, batch, eddy->positions);
		*sieve->removed += given - nkept;
		if (sieve->input != NULL)
			sieve->input->is_tested |=
				test->selection == sieve->input->awaited_filter;
	}
	aj_batch_keep(batch, eddy->positions, nkept);

	cost = aj_eddy_lap(eddy, given * test->row_cost);
	aj_fork_observe(fork, choice, given, nkept, cost);
	if (test->rate)
		aj_rate_add(test->rate, given, nkept, cost, AJ_JOIN_MEMORY);
}

/*
 * aj_sieve_run
 *		Drop the tuples that fail a test.  "to_store": the rest go into a SteM.
 *
 * Returns how many passed all selections, whatever key filters did afterwards.
 */
int
aj_sieve_run(AjEddy *eddy, AjSieve *sieve, AjBatch *batch, bool to_store)
{
	AjTrail *trail = sieve->orders;
	const int given = batch->size;
	AjSet skipped = AJ_EMPTY_SET;
	int nskipped = 0;
	int selections_left = sieve->nselections;
	int passed = given;
	AjStop *stop;

	for (int i = sieve->nselections; i < sieve->ntests; i++)
	{
		if (!key_filter_is_useful(eddy, sieve->input, &sieve->tests[i], given,
								  to_store))
		{
			aj_set_add(&skipped, i);
			nskipped++;
		}
	}
	if (given == 0 || nskipped == sieve->ntests)
		return given;

	stop = find_stop(eddy, sieve, skipped);
	while (batch->size > 0 && stop->fork.nchoices > 0)
	{
		int choice = aj_policy_choose(&eddy->policy, &stop->fork, batch->size);
		int test = stop->fork.choices[choice].target;

		CHECK_FOR_INTERRUPTS();
		run_test(eddy, sieve, &stop->fork, choice, batch);
		if (selections_left > 0)
		{
			if (test < sieve->nselections)
			{
				trail = aj_trail_step(trail, test);
				selections_left--;
			}
			else
				sieve->input->counts.unfiltered += passed - batch->size;
			passed = batch->size;
		}
		if (stop->steps[choice].next == NULL)
			stop->steps[choice].next =
				find_stop(eddy, sieve, aj_set_with(stop->fork.done, test));
		stop = stop->steps[choice].next;
	}
	if (sieve->nselections > 0)
		aj_trail_end(trail, given);
	return passed;
}
