/*-------------------------------------------------------------------------
 *
 * match.c
 *	  Decide which rows match a tuple in a left, semi or anti join.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "operator/match.h"

/* "rows" is the array that the batches to be matched share. */
AjMatcher *
aj_matcher_create(const AjPlan *plan, int input, AjEvaluator *evaluator,
				  int batch_size, AjRows **rows)
{
	AjMatcher *matcher = palloc0(sizeof(AjMatcher));
	List *conditions = plan->inputs[input].match_conditions;

	matcher->input = input;
	matcher->plan = &plan->inputs[input];
	matcher->conditions =
		palloc(sizeof(AjSelection *) * list_length(conditions));
	for (int c = 0; c < list_length(conditions); c++)
		matcher->conditions[c] =
			aj_selection_for_match(evaluator, plan, input, c);
	aj_batch_init(&matcher->batch, plan->ninputs, batch_size, rows);
	return matcher;
}

static void
prepare(AjMatcher *matcher)
{
	Size size = sizeof(uint32) * matcher->batch.capacity;

	if (matcher->kept != NULL)
		return;
	matcher->kept = palloc(size);
	matcher->open = palloc(size);
	matcher->groups = palloc(size);
	matcher->spare.tuples = palloc(size);
	matcher->spare.rows = palloc(size);
}

static void
keep_candidates(AjCandidates *candidates, const uint32 *positions, int n)
{
	aj_gather_ids(candidates->tuples, candidates->tuples, positions, n);
	aj_gather_ids(candidates->rows, candidates->rows, positions, n);
	candidates->size = n;
}

/*
 * Drops the candidates without a row, and those that fail a condition.  The conditions
 * run in stock's order, apart from those in "known_true", which are skipped.
 */
void
aj_match_test(AjMatcher *matcher, const AjBatch *batch,
			  AjCandidates *candidates, AjSet known_true)
{
	AjBatch *pairs = &matcher->batch;
	int n = 0;

	prepare(matcher);
	for (int i = 0; i < candidates->size; i++)
	{
		matcher->kept[n] = i;
		n += candidates->rows[i] != AJ_NO_GROUP;
	}
	keep_candidates(candidates, matcher->kept, n);
	matcher->tested += n;

	for (int c = 0; c < list_length(matcher->plan->match_conditions); c++)
	{
		if (candidates->size == 0 || aj_set_has(known_true, c))
			continue;
		pairs->size = candidates->size;
		aj_set_foreach(other, matcher->plan->after)
			aj_gather_ids(aj_batch_add_input(pairs, other), batch->ids[other],
						  candidates->tuples, pairs->size);
		memcpy(aj_batch_add_input(pairs, matcher->input), candidates->rows,
			   sizeof(uint32) * pairs->size);
		keep_candidates(
			candidates, matcher->kept,
			aj_selection_apply(matcher->conditions[c], pairs, matcher->kept));
	}
	matcher->removed += n - candidates->size;
}

/*
 * Tests and empties the spare candidates, and notes each tuple's first match in "found".
 */
static void
test_for_first(AjMatcher *matcher, const AjBatch *batch, AjSet known_true,
			   uint32 *found)
{
	AjCandidates *candidates = &matcher->spare;

	CHECK_FOR_INTERRUPTS();
	aj_match_test(matcher, batch, candidates, known_true);
	for (int i = candidates->size; i-- > 0;)
		found[candidates->tuples[i]] = candidates->rows[i];
	candidates->size = 0;
}

/* Tries the next entries, at most "width", in the list of each open tuple. */
static void
try_round(AjMatcher *matcher, const AjBatch *batch, const AjHashIndex *index,
		  int nopen, uint32 first, uint32 width, uint32 *found)
{
	AjCandidates *candidates = &matcher->spare;

	candidates->size = 0;
	for (int i = 0; i < nopen; i++)
	{
		uint32 tuple = matcher->open[i];
		uint32 group = matcher->groups[tuple];
		uint32 end = Min(aj_group_size(index, group), first + width);

		if (candidates->size + (int) (end - first) > matcher->batch.capacity)
			test_for_first(matcher, batch, AJ_EMPTY_SET, found);
		for (uint32 n = first; n < end; n++)
		{
			candidates->tuples[candidates->size] = tuple;
			candidates->rows[candidates->size++] =
				aj_group_entry(index, group, n);
		}
	}
	test_for_first(matcher, batch, AJ_EMPTY_SET, found);
}

static int
list_matched(const uint32 *rows, int n, uint32 *matched)
{
	int nmatched = 0;

	for (int i = 0; i < n; i++)
	{
		matched[nmatched] = i;
		nmatched += rows[i] != AJ_NO_GROUP;
	}
	return nmatched;
}

/*
 * aj_match_first
 *		Replace each tuple's group by its first match, or by AJ_NO_GROUP.
 *
 * Lists the tuples that have one in "matched".  All lists are tried side by side
 * in stretches that double, so a long one costs little if it matches early.
 */
int
aj_match_first(AjMatcher *matcher, const AjBatch *batch,
			   const AjHashIndex *index, uint32 *groups, uint32 *matched)
{
	const bool has_conditions = matcher->plan->match_conditions != NIL;
	int nopen = 0;

	prepare(matcher);
	for (int i = 0; i < batch->size; i++)
	{
		if (groups[i] == AJ_NO_GROUP)
			continue;
		matcher->groups[i] = groups[i];
		matcher->open[nopen] = i;
		nopen += has_conditions;
		groups[i] =
			has_conditions ? AJ_NO_GROUP : aj_group_entry(index, groups[i], 0);
	}
	for (uint32 first = 0; nopen > 0;)
	{
		uint32 width = Min(first + 1, (uint32) matcher->batch.capacity);
		int still_open = 0;

		try_round(matcher, batch, index, nopen, first, width, groups);
		first += width;
		for (int i = 0; i < nopen; i++)
		{
			uint32 tuple = matcher->open[i];

			matcher->open[still_open] = tuple;
			still_open += groups[tuple] == AJ_NO_GROUP &&
						  aj_group_size(index, matcher->groups[tuple]) > first;
		}
		nopen = still_open;
	}
	return list_matched(groups, batch->size, matched);
}

/*
 * Does what aj_match_first() does, but takes the candidates from a condition index that
 * has begun on these tuples.  What "groups" had before is ignored.
 */
int
aj_match_first_indexed(AjMatcher *matcher, const AjBatch *batch,
					   AjConditionIndex *cond_index, uint32 *groups,
					   uint32 *matched)
{
	const AjSet enforced =
		aj_index_spec_enforced(matcher->plan, cond_index->spec);
	AjCandidates *candidates = &matcher->spare;
	int nopen = batch->size;

	prepare(matcher);
	aj_fill_sequence(matcher->open, 0, nopen);
	memset(groups, 0xFF, sizeof(uint32) * nopen);
	for (int width = 1; nopen > 0;
		 width = Min(2 * width, matcher->batch.capacity))
	{
		int nunfinished = 0;

		candidates->size = 0;
		for (int i = 0; i < nopen; i++)
		{
			const uint32 tuple = matcher->open[i];
			int n;

			if (groups[tuple] != AJ_NO_GROUP)
				continue;
			if (candidates->size + width > matcher->batch.capacity)
				test_for_first(matcher, batch, enforced, groups);
			n = cond_index->methods->take(cond_index, (int) tuple, width,
										  candidates->rows + candidates->size);
			matcher->open[nunfinished] = tuple;
			nunfinished += n == width;
			while (n-- > 0)
				candidates->tuples[candidates->size++] = tuple;
		}
		test_for_first(matcher, batch, enforced, groups);
		nopen = nunfinished;
	}
	return list_matched(groups, batch->size, matched);
}

/*
 * aj_match_settle
 *		Turn a run of matches into what the join returns for them.
 *
 * Tuples "first" to "end" - 1 have now had all of their matches, and tuple "end"
 * may have had some.  "has_match" says that of "first" before the run, and of
 * "end" after it.  The caller leaves room for one result for each finished tuple.
 */
void
aj_match_settle(AjMatcher *matcher, AjCandidates *matches, int first, int end,
				bool *has_match, uint32 null_row)
{
	const AjRole role = matcher->plan->role;
	AjCandidates *results = &matcher->spare;
	int next = 0;
	int n = 0;

	prepare(matcher);
	for (int tuple = first;; tuple++)
	{
		for (; next < matches->size && matches->tuples[next] == tuple; next++)
		{
			results->tuples[n] = tuple;
			results->rows[n] = matches->rows[next];
			n += aj_role_returns_match(role, *has_match);
			*has_match = true;
		}
		if (tuple == end)
			break;
		if (!*has_match && aj_role_keeps_unmatched(role))
		{
			results->tuples[n] = tuple;
			results->rows[n++] = null_row;
		}
		*has_match = false;
	}
	memcpy(matches->tuples, results->tuples, sizeof(uint32) * n);
	memcpy(matches->rows, results->rows, sizeof(uint32) * n);
	matches->size = n;
}
