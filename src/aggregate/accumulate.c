/*-------------------------------------------------------------------------
 *
 * accumulate.c
 *	  Add a batch of finished tuples to the groups, or to a memo.
 *
 * A tuple stands for the product of its factors.  So an argument that it has counts that
 * many times, and the partial result of one factor as often as the product of the
 * others.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "aggregate/aggregator.h"

/* Computed values of any length are kept for this many tuples, or fewer if long. */
#define AJ_MAX_SLICE 256
#define AJ_SLICE_BYTES ((Size) 128 * 1024)

/* One batch on its way into a table. */
typedef struct AjDeposit
{
	AjAggregator *aggregator;
	const AjBatch *batch;
	const List *factors;

	/* They go to the memo, or to the groups of the set if that is NULL. */
	AjMemo *memo;
	const AjGroupSet *set;
	const uint32 *groups;
	const uint64 *weights;
} AjDeposit;

static AjValues
read_source(AjAggregator *aggregator, AjSource *source, const AjBatch *batch)
{
	return aj_source_read(source, batch, aggregator->tables.sequence,
						  aggregator->values);
}

/* Puts the values' codes after them, unless they are their own. */
static void
encode(AjAggregator *aggregator, AjKeyType *type, AjValues *values, int n)
{
	MemoryContext caller;

	if (type->kind == AJ_VALUE_INT)
		return;
	caller = MemoryContextSwitchTo(aggregator->values);
	values[0] = aj_values_gather(values, n, aggregator->tables.sequence);
	values[1] = (AjValues){
		AJ_WORD_TYPE, {palloc(sizeof(Datum) * n), NULL}, values->ids};
	aj_key_encode(type, &values->column, values->ids, n,
				  values[1].column.values);
	MemoryContextSwitchTo(caller);
}

/* Reads the first n fixed columns, which must include the keys. */
static void
read_fixed(AjAggregator *aggregator, const AjBatch *batch, int n)
{
	for (int c = 0; c < n; c++)
	{
		if (aggregator->sources[c].type.length != 0)
			aggregator->fixed[c] =
				read_source(aggregator, &aggregator->sources[c], batch);
	}
	for (int k = 0; k < aggregator->plan->ngroup_keys; k++)
		encode(aggregator, &aggregator->keys[k].type,
			   &aggregator->fixed[aggregator->keys[k].values], batch->size);
}

/* As aj_groups_last_run(), for a batch that comes in the order of the keys. */
int
aj_aggregator_last_group(AjAggregator *aggregator, const AjBatch *batch)
{
	MemoryContextReset(aggregator->values);
	read_fixed(aggregator, batch, aggregator->sets->nkey_columns);
	return aj_groups_last_run(aggregator->sets->groups, aggregator->fixed,
							  batch->size);
}

/* The product of all factors but one, for each tuple; perhaps in "weights". */
static const uint64 *
weigh(const AjDeposit *deposit, const AjFactor *left_out, uint64 *weights)
{
	const uint64 *product = deposit->aggregator->tables.ones;
	const int n = deposit->batch->size;
	ListCell *cell;

	foreach(cell, deposit->factors)
	{
		const AjFactor *factor = lfirst(cell);
		const uint32 *ids = deposit->batch->ids[factor->place];
		const Datum *counts =
			factor->memo ? aj_memo_counts(factor->memo) : NULL;

		if (factor == left_out)
			continue;
		for (int i = 0; i < n; i++)
			weights[i] =
				aj_count_multiply(product[i], counts ? counts[ids[i]] : ids[i]);
		product = weights;
	}
	return product;
}

static AjColumn *
state_of(const AjDeposit *deposit, int number)
{
	return deposit->memo ? aj_memo_state(deposit->memo, number) :
						   aj_groups_state(deposit->set->groups, number);
}

static MemoryContext
context_of(const AjDeposit *deposit)
{
	return deposit->memo ? deposit->memo->context :
						   deposit->set->groups->context;
}

/*
 * Notes a value for each of n groups, for count(DISTINCT).  "values" are followed by
 * their codes.
 */
static void
add_distinct(const AjDeposit *deposit, int number, const uint32 *groups,
			 const AjValues *values, int n)
{
	AjAggregator *aggregator = deposit->aggregator;
	const AjGroups *table = deposit->set->groups;
	AjGroups *pairs = deposit->set->pairs[number];
	AjKeyColumn *key = &pairs->keys[table->nkeys];
	const AjValues *codes = &values[key->codes - key->values];

	if (deposit->memo)
	{
		aj_memo_list_values(deposit->memo, number, groups,
							&(AjKeyPart){&key->type, codes->column.values,
										 &values->column, values->ids,
										 &key->equal},
							n);
		return;
	}
	for (int c = 0; c < deposit->set->nkey_columns; c++)
		aggregator->picked[c] = (AjValues){
			table->layout.types[c], table->store.rows.columns[c], groups};
	aggregator->picked[key->values] = *values;
	aggregator->picked[key->codes] = *codes;
	aj_groups_find(pairs, aggregator->picked, n, aggregator->positions);
}

/* Keeps the update's tuples at some positions. */
static void
narrow_update(AjAggregator *aggregator, AjUpdate *update, int n)
{
	if (n == update->size)
		return;
	aj_gather_ids(aggregator->targets, update->groups, aggregator->positions,
				  n);
	for (int i = 0; i < n; i++)
		aggregator->other_weights[i] =
			update->weights[aggregator->positions[i]];
	update->groups = aggregator->targets;
	update->weights = aggregator->other_weights;
	update->size = n;
}

/* The tuples that pass an aggregate's FILTER, with the inputs that it reads. */
static const AjBatch *
apply_filter(const AjDeposit *deposit, int number, AjUpdate *update)
{
	AjAggregator *aggregator = deposit->aggregator;
	const AjBatch *batch = deposit->batch;
	AjBatch *selected = &aggregator->selected;

	selected->size = aj_selection_apply(aggregator->aggregates[number].filter,
										batch, aggregator->positions);
	selected->rows = batch->rows;
	aj_set_foreach(input, aggregator->plan->aggregates[number].inputs)
		aj_gather_ids(aj_batch_add_input(selected, input), batch->ids[input],
					  aggregator->positions, selected->size);
	narrow_update(aggregator, update, selected->size);
	return selected;
}

/* Gives a kernel those of its argument's values that are not null. */
static void
add_values(const AjDeposit *deposit, int number, AjUpdate *update,
		   AjValues *args)
{
	AjAggregator *aggregator = deposit->aggregator;
	AjFunction *function = &aggregator->functions[number];
	AjGroups *pairs = deposit->set->pairs[number];

	if (args->column.nulls)
	{
		narrow_update(aggregator, update,
					  aj_select_by_nullness(&args->column, args->ids,
											update->size, false,
											aggregator->positions));
		aj_gather_ids(aggregator->rows, args->ids, aggregator->positions,
					  update->size);
		args->ids = aggregator->rows;
		args->column.nulls = NULL;
	}
	if (update->size == 0)
		return;
	update->rows = args->ids;
	if (pairs == NULL)
		function->methods->add(function, state_of(deposit, number), update,
							   args->column.values);
	else
	{
		encode(aggregator, &pairs->keys[pairs->nkeys - 1].type, args,
			   update->size);
		add_distinct(deposit, number, update->groups, args, update->size);
	}
}

/* Returns false if the formula gives the batch up, or the server is to report a division by zero. */
static bool
add_formula(const AjDeposit *deposit, int number, const AjBatch *batch,
			const AjUpdate *update)
{
	const AjAggregate *aggregate = &deposit->aggregator->aggregates[number];
	AjFunction *function = &deposit->aggregator->functions[number];
	const AjVector *vector = aj_formula_run(aggregate->formula, batch);
	const AjVector *divisors = vector && aggregate->divisor ?
								   aj_formula_run(aggregate->divisor, batch) :
								   NULL;

	if (vector == NULL || (aggregate->divisor && divisors == NULL))
		return false;
	for (int i = 0; divisors && i < batch->size; i++)
	{
		if (divisors->units[i] == 0 && !divisors->nulls[i])
			return false;
	}
	if (divisors)
		function->methods->add_quotients(function, state_of(deposit, number),
										 update, vector, divisors);
	else
		function->methods->add_vector(function, state_of(deposit, number),
									  update, vector);
	return true;
}

static void
add_arguments(const AjDeposit *deposit, int number)
{
	AjAggregator *aggregator = deposit->aggregator;
	AjAggregate *aggregate = &aggregator->aggregates[number];
	AjFunction *function = &aggregator->functions[number];
	const AjBatch *batch = deposit->batch;
	AjUpdate update = {batch->size, deposit->groups, NULL, deposit->weights,
					   context_of(deposit)};

	if (aggregate->filter)
		batch = apply_filter(deposit, number, &update);
	if (update.size == 0)
		return;
	if (aggregate->formula && add_formula(deposit, number, batch, &update))
		return;

	/* Without its formula, the argument may be of any length. */
	if (aggregate->formula && aggregator->slice_size == 0)
		aggregator->slice_size = AJ_MAX_SLICE;
	aggregator->args[0] = (AjValues){0};
	for (int a = 0; a < list_length(function->plan->args); a++)
		aggregator->args[a] =
			read_source(aggregator, &aggregate->args[a], batch);
	if (function->methods->add_tuples)
		function->methods->add_tuples(function, state_of(deposit, number),
									  &update, aggregator->args);
	else
		add_values(deposit, number, &update, aggregator->args);
}

/* Adds the values that a factor's entries list, for the first n unseen tuples. */
static void
add_lists(const AjDeposit *deposit, const AjFactor *factor, int number, int n)
{
	AjAggregator *aggregator = deposit->aggregator;
	const AjColumn *lists = factor->memo->lists[number].store.rows.columns;
	const Datum *heads = aj_memo_state(factor->memo, number)->values;
	const AjValues values[] = {
		{aggregator->functions[number].type, lists[AJ_LIST_VALUE],
		 aggregator->rows},
		{AJ_WORD_TYPE, lists[AJ_LIST_CODE], aggregator->rows}};
	int size = 0;

	for (int i = 0; i < n; i++)
	{
		const uint32 tuple = aggregator->unseen[i];

		for (uint64 next = heads[deposit->batch->ids[factor->place][tuple]];
			 next != 0; next = lists[AJ_LIST_NEXT].values[next - 1])
		{
			aggregator->targets[size] = deposit->groups[tuple];
			aggregator->rows[size++] = (uint32) next - 1;
			if (size < aggregator->tables.batch_size)
				continue;
			CHECK_FOR_INTERRUPTS();
			add_distinct(deposit, number, aggregator->targets, values, size);
			size = 0;
		}
	}
	if (size > 0)
		add_distinct(deposit, number, aggregator->targets, values, size);
}

static void
add_partial_results(const AjDeposit *deposit, const AjFactor *factor)
{
	AjAggregator *aggregator = deposit->aggregator;
	AjMemo *memo = factor->memo;
	const AjUpdate update = {deposit->batch->size, deposit->groups,
							 deposit->batch->ids[factor->place],
							 weigh(deposit, factor, aggregator->other_weights),
							 context_of(deposit)};
	int nunseen = 0;

	if (memo->has_lists)
		nunseen =
			aj_memo_pass_on(memo, update.rows, update.context,
							deposit->memo ? deposit->memo->generation :
											deposit->set->groups->generation,
							update.groups, update.size, aggregator->unseen);
	for (int a = 0; a < memo->nfunctions; a++)
	{
		AjFunction *function = &aggregator->functions[a];

		if (memo->states[a] == AJ_NONE)
			continue;
		if (function->plan->is_distinct)
			add_lists(deposit, factor, a, nunseen);
		else
			function->methods->combine(function, state_of(deposit, a), &update,
									   aj_memo_state(memo, a));
	}
}

/* Halves are added apart, since one weight may be as much as a uint64 holds. */
static double
total_weight(const AjDeposit *deposit)
{
	uint64 low = 0;
	uint64 high = 0;

	for (int i = 0; i < deposit->batch->size; i++)
	{
		low += (uint32) deposit->weights[i];
		high += deposit->weights[i] >> 32;
	}
	return (double) high * 0x1p32 + (double) low;
}

static void
update_states(const AjDeposit *deposit)
{
	const AjPlan *plan = deposit->aggregator->plan;
	AjSet folded = AJ_EMPTY_SET;
	ListCell *cell;

	foreach(cell, deposit->factors)
	{
		const AjFactor *factor = lfirst(cell);

		folded = aj_set_union(folded, factor->inputs);
		if (factor->memo && factor->memo->layout.ncolumns > 1)
			add_partial_results(deposit, factor);
	}
	for (int a = 0; a < plan->naggregates; a++)
	{
		if ((deposit->memo == NULL || deposit->memo->states[a] != AJ_NONE) &&
			!aj_set_overlap(plan->aggregates[a].inputs, folded))
			add_arguments(deposit, a);
	}
}

/* Gives the tuples their groups in the first set, unless the shortcut cannot help. */
static bool
take_shortcut(AjAggregator *aggregator, const AjBatch *batch)
{
	AjGroups *groups = aggregator->sets->groups;
	AjBatch *unknown = &aggregator->selected;

	if (aggregator->shortcut == NULL)
		return false;
	aj_groups_make_room(groups, batch->size);
	unknown->size = aj_shortcut_find(
		aggregator->shortcut, batch, aggregator->sources, aggregator->values,
		aggregator->numbers, aggregator->positions);
	if (unknown->size == AJ_NONE)
		return false;
	if (unknown->size > 0)
	{
		unknown->rows = batch->rows;
		aj_set_foreach(input, batch->live)
		{
			if (input < aggregator->plan->ninputs)
				aj_gather_ids(aj_batch_add_input(unknown, input),
							  batch->ids[input], aggregator->positions,
							  unknown->size);
		}
		read_fixed(aggregator, unknown, aggregator->layout.ncolumns);
		aj_groups_insert(groups, aggregator->fixed, unknown->size,
						 aggregator->targets);
	}
	aj_shortcut_note(aggregator->shortcut, aggregator->targets, unknown->size,
					 aggregator->numbers);
	return true;
}

static void
add_slice(AjAggregator *aggregator, AjMemo *memo, const uint32 *entries,
		  const AjBatch *batch, const List *factors)
{
	AjDeposit deposit = {
		aggregator,		  batch,
		factors,		  memo,
		aggregator->sets, memo ? entries : aggregator->numbers};

	MemoryContextReset(aggregator->values);
	aggregator->formulas.round++;
	deposit.weights = weigh(&deposit, NULL, aggregator->weights);
	if (memo)
	{
		aj_add_counts(aj_memo_counts(memo), entries, deposit.weights,
					  batch->size);
		update_states(&deposit);
		return;
	}
	aggregator->ntuples += factors ? total_weight(&deposit) : batch->size;
	if (take_shortcut(aggregator, batch))
	{
		update_states(&deposit);
		return;
	}
	read_fixed(aggregator, batch, aggregator->layout.ncolumns);
	for (; deposit.set < aggregator->sets + aggregator->nsets; deposit.set++)
	{
		if (deposit.set->parent != AJ_NONE)
			continue;
		for (int c = 0; c < deposit.set->groups->nfixed; c++)
			aggregator->picked[c] = aggregator->fixed[deposit.set->columns[c]];
		aj_groups_find(deposit.set->groups, aggregator->picked, batch->size,
					   aggregator->numbers);
		update_states(&deposit);
	}
}

/*
 * aj_aggregator_add
 *		Add tuples to these entries of a memo, or to their groups if that is NULL.
 *
 * The batch must not be empty, and no tuple may have a factor of zero.
 */
void
aj_aggregator_add(AjAggregator *aggregator, AjMemo *memo, const uint32 *entries,
				  const AjBatch *batch, const List *factors)
{
	AjBatch slice;

	if (aggregator->slice_size == 0)
	{
		add_slice(aggregator, memo, entries, batch, factors);
		return;
	}
	for (int first = 0; first < batch->size; first += slice.size)
	{
		slice = aj_batch_slice(batch, first,
							   Min(batch->size - first, aggregator->slice_size),
							   aggregator->slice_ids);
		add_slice(aggregator, memo, memo ? entries + first : NULL, &slice,
				  factors);
		aggregator->slice_size =
			MemoryContextMemAllocated(aggregator->values, false) >
					AJ_SLICE_BYTES ?
				Max(slice.size / 2, 1) :
				Min(aggregator->slice_size + slice.size, AJ_MAX_SLICE);
	}
}
