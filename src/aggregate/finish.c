/*-------------------------------------------------------------------------
 *
 * finish.c
 *	  Finish an aggregation's groups, one set after another.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "aggregate/aggregator.h"

/* Results without a kernel come at most so many at a time, and fewer if they take this much. */
#define AJ_MOST_RESULTS 32
#define AJ_RESULT_BYTES ((Size) 256 * 1024)

/*
 * Computes a count(DISTINCT), for which each different pair of a group and a value counts
 * once.  If the group is on disk it is added again without its other columns, which it
 * will get from that earlier row.
 */
static void
count_pairs(AjAggregator *aggregator, const AjGroupSet *set, int number)
{
	AjGroups *pairs = set->pairs[number];
	AjGroups *groups = set->groups;
	AjFunction *function = &aggregator->functions[number];
	AjUpdate update = {0, aggregator->numbers, NULL, aggregator->tables.ones};
	uint32 *zeros = palloc0(sizeof(uint32) * aggregator->tables.batch_size);
	NullableDatum null = AJ_NULL_RESULT;
	uint32 first;

	for (int c = set->nkey_columns; c < groups->nfixed; c++)
		aggregator->picked[c] = (AjValues){
			groups->layout.types[c], {&null.value, &null.isnull}, zeros};
	while ((update.size = aj_groups_read(pairs, PG_INT32_MAX, &first)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		aj_fill_sequence(aggregator->rows, first, update.size);
		for (int c = 0; c < set->nkey_columns; c++)
			aggregator->picked[c] =
				(AjValues){pairs->layout.types[c], pairs->store.rows.columns[c],
						   aggregator->rows};
		aj_groups_find(groups, aggregator->picked, update.size,
					   aggregator->numbers);
		function->methods->add(function, aj_groups_state(groups, number),
							   &update, NULL);
	}
	aj_groups_reset(pairs);
	pfree(zeros);
}

/*
 * Completes the groups.  It must be called once, after the last tuple and before the
 * first group is asked for.
 */
void
aj_aggregator_finish(AjAggregator *aggregator)
{
	const AjPlan *plan = aggregator->plan;

	Assert(!aggregator->finishing);
	aggregator->finishing = true;
	for (int s = 0; s < aggregator->nsets; s++)
	{
		const AjGroupSet *set = &aggregator->sets[s];

		for (int a = 0; a < plan->naggregates; a++)
		{
			if (set->pairs[a])
				count_pairs(aggregator, set, a);
		}

		/* Without GROUP BY, even no tuples at all make a group. */
		if (plan->nsets > 0 ? set->groups->nkeys == 0 : !plan->is_grouped)
			aj_groups_find(set->groups, aggregator->picked, 1,
						   aggregator->numbers);
	}
}

/* Adds the parent's groups that "rows" lists to those of a set that is made from them. */
static void
derive_set(AjAggregator *aggregator, const AjGroupSet *set, int n)
{
	const AjGroupSet *parent = &aggregator->sets[set->parent];
	AjGroups *groups = set->groups;
	const AjUpdate update = {n, aggregator->numbers, aggregator->rows,
							 aggregator->tables.ones, groups->context};

	for (int c = 0; c < groups->nfixed; c++)
		aggregator->picked[c] =
			(AjValues){groups->layout.types[c],
					   parent->groups->store.rows
						   .columns[aj_set_column(parent, set->columns[c])],
					   aggregator->rows};
	aj_groups_find(groups, aggregator->picked, n, aggregator->numbers);
	for (int f = 0; f < groups->nfunctions; f++)
		groups->functions[f].methods->combine(
			&groups->functions[f], aj_groups_state(groups, f), &update,
			aj_groups_state(parent->groups, f));
}

/*
 * Returns the n values of an output column that is not fixed.  A key that the set lacks is null.
 */
static AjColumn
compute_column(AjAggregator *aggregator, int column, uint32 first, int n)
{
	const int number = column - aggregator->layout.ncolumns;
	const int grouping = number - aggregator->plan->naggregates;
	MemoryContext caller = MemoryContextSwitchTo(aggregator->values);
	AjColumn results = {palloc(sizeof(Datum) * n), palloc(n)};
	const AjColumn *state = NULL;
	NullableDatum result = AJ_NULL_RESULT;

	if (grouping >= 0)
		result = (NullableDatum){Int32GetDatum(
			list_nth_int(list_nth(aggregator->plan->groupings, grouping),
						 aggregator->next_set))};
	else if (number >= 0)
		state = aj_groups_state(aggregator->sets[aggregator->next_set].groups,
								number);
	for (int i = 0; i < n; i++)
	{
		if (state != NULL)
			result = aggregator->functions[number].methods->finish(
				&aggregator->functions[number], state, first + i);
		CHECK_FOR_INTERRUPTS();
		results.values[i] = result.value;
		results.nulls[i] = result.isnull;
	}
	MemoryContextSwitchTo(caller);
	return results;
}

/* A result without a kernel may have any size, so the last ones' says how many are computed at once. */
static int
groups_to_finish(AjAggregator *aggregator)
{
	for (int a = 0; a < aggregator->plan->naggregates; a++)
	{
		if (aggregator->plan->aggregates[a].way == AJ_BY_KERNEL)
			continue;
		aggregator->nfinished =
			MemoryContextMemAllocated(aggregator->values, true) >
					AJ_RESULT_BYTES ?
				Max(aggregator->nfinished / 4, 1) :
				Min(aggregator->nfinished + 1, AJ_MOST_RESULTS);
		return aggregator->nfinished;
	}
	return PG_INT32_MAX;
}

/* Goes to the next finished groups, and returns their number.  Sets that have ended are freed. */
static int
read_groups(AjAggregator *aggregator, int most, uint32 *first)
{
	int n;

	while ((n = aj_groups_read(aggregator->sets[aggregator->next_set].groups,
							   most, first)) == 0 &&
		   aggregator->next_set < aggregator->nsets - 1)
		aj_groups_reset(aggregator->sets[aggregator->next_set++].groups);
	aj_fill_sequence(aggregator->rows, *first, n);
	for (int s = aggregator->next_set + 1; s < aggregator->nsets; s++)
	{
		if (aggregator->sets[s].parent == aggregator->next_set)
			derive_set(aggregator, &aggregator->sets[s], n);
	}
	return n;
}

/*
 * Fills the empty output with the next finished groups.  Returns false at the end.  Groups that
 * stream are copied, so that the aggregator can go on.
 */
bool
aj_aggregator_next(AjAggregator *aggregator, AjStore *output)
{
	const bool copies = aggregator->plan->streams_groups;
	const AjGroupSet *set;
	uint32 first;
	int n;

	Assert(aggregator->finishing);
	n = copies ? PG_INT32_MAX : groups_to_finish(aggregator);
	MemoryContextReset(aggregator->values);
	n = read_groups(aggregator, n, &first);
	if (n == 0)
		return false;
	set = &aggregator->sets[aggregator->next_set];
	aj_store_grow(output, n);
	for (int i = 0; i < output->layout->ncolumns; i++)
	{
		const int own = aj_set_column(set, aggregator->outputs[i]);
		const AjColumn values =
			own != AJ_NONE ?
				set->groups->store.rows.columns[own] :
				compute_column(aggregator, aggregator->outputs[i], first, n);

		aj_store_fill(output, i, 0, &values,
					  own != AJ_NONE ? aggregator->rows :
									   aggregator->tables.sequence,
					  n, copies);
	}
	aggregator->ngroups += n;
	return true;
}

/*
 * Makes the same groups come again.  Returns false unless they are complete and all in
 * memory.  A final function of the server's may have changed its state.
 */
bool
aj_aggregator_rewind(AjAggregator *aggregator)
{
	aggregator->sets->groups->next_row = 0;
	for (int a = 0; a < aggregator->plan->naggregates; a++)
	{
		if (aggregator->plan->aggregates[a].way == AJ_BY_TRANSITION)
			return false;
	}
	return aggregator->finishing && aggregator->nsets == 1 &&
		   aggregator->tables.spills == aggregator->earlier_spills;
}

/* Forgets all groups, and closes the files. */
void
aj_aggregator_reset(AjAggregator *aggregator)
{
	for (int s = 0; s < aggregator->nsets; s++)
	{
		const AjGroupSet *set = &aggregator->sets[s];

		aj_groups_reset(set->groups);
		for (int a = 0; a < aggregator->plan->naggregates; a++)
		{
			if (set->pairs[a])
				aj_groups_reset(set->pairs[a]);
		}
	}
	for (int a = 0; a < aggregator->plan->naggregates; a++)
	{
		if (aggregator->functions[a].methods->reset)
			aggregator->functions[a].methods->reset(&aggregator->functions[a]);
	}
	aggregator->finishing = false;
	aggregator->next_set = 0;
	aggregator->shipment = (AjShipment){.deck = aggregator->shipment.deck};
	aggregator->earlier_spills = aggregator->tables.spills;
}
