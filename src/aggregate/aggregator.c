/*-------------------------------------------------------------------------
 *
 * aggregator.c
 *	  Set an aggregation up, and finish its groups.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_aggregate.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "aggregate/aggregator.h"
#include "aggregate/catalog.h"
#include "compat.h"

/* Checks the privilege to call a function, since no Agg node is there to do so. */
static void
check_execute(Oid function, ObjectType type, Oid role)
{
	AclResult result = aj_function_acl(function, role);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, type, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

/*
 * As in core, the aggregate's owner must be allowed to call the functions that it is made
 * of.
 */
static void
check_aggregate(Oid function)
{
	HeapTuple proc = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	Form_pg_aggregate aggregate;
	Oid owner;

	if (!HeapTupleIsValid(proc) || !HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", function);
	aggregate = (Form_pg_aggregate) GETSTRUCT(tuple);
	owner = ((Form_pg_proc) GETSTRUCT(proc))->proowner;
	check_execute(function, OBJECT_AGGREGATE, GetUserId());
	if (OidIsValid(aggregate->aggfinalfn))
		check_execute(aggregate->aggfinalfn, OBJECT_FUNCTION, owner);
	check_execute(aggregate->aggtransfn, OBJECT_FUNCTION, owner);
	ReleaseSysCache(tuple);
	ReleaseSysCache(proc);
}

/* Makes a key of the layout's last column, which may get another for its codes. */
static AjKeyColumn
add_key(AjLayout *layout, Oid op, Oid collation)
{
	AjKeyColumn key = {.values = layout->ncolumns - 1};

	check_execute(get_opcode(op), OBJECT_FUNCTION, GetUserId());
	aj_key_type_by_operator(&key.type, op, collation, layout->types[key.values],
							false);
	fmgr_info(get_opcode(op), &key.equal);
	key.codes = key.type.kind == AJ_VALUE_INT ?
					key.values :
					aj_layout_add(layout, AJ_WORD_TYPE);
	return key;
}

/* Returns the fixed column that holds a place of the scan list, adding it if need be. */
static int
fixed_column_for(AjAggregator *aggregator, AjLayout *fixed,
				 const AjEvaluator *evaluator, int place)
{
	const AjColumnRef ref = evaluator->refs[place];
	Form_pg_attribute attribute = TupleDescAttr(
		evaluator->node->ss_ScanTupleSlot->tts_tupleDescriptor, place);
	const AjColumnType type = {attribute->attlen, attribute->attbyval};

	for (int c = 0; c < fixed->ncolumns; c++)
	{
		const AjSource *source = &aggregator->sources[c];

		if (source->expr == NULL && source->type.length != 0 &&
			source->ref.input == ref.input && source->ref.column == ref.column)
			return c;
	}
	aggregator->sources[fixed->ncolumns] = (AjSource){.ref = ref, .type = type};
	return aj_layout_add(fixed, type);
}

static void
init_aggregate(AjAggregator *aggregator, int number, AjEvaluator *evaluator,
			   const AjLayout *fixed, AjKeyColumn *keys)
{
	const AjPlanAggregate *plan = &aggregator->plan->aggregates[number];
	const int nkeys = aggregator->plan->ngroup_keys;
	AjAggregate *aggregate = &aggregator->aggregates[number];
	AjTables *tables = &aggregator->tables;
	AjLayout pair = {0};

	check_aggregate(plan->function);
	if (plan->arg)
		aggregate->arg =
			aj_source_create(evaluator, plan->arg, tables->batch_size);
	if (plan->filter)
		aggregate->filter = aj_selection_create(evaluator, plan->filter);
	aj_function_init(&aggregator->functions[number], aj_catalog_methods(plan),
					 plan, aggregate->arg.type, tables->scratch);
	if (!plan->is_distinct)
		return;
	Assert(aggregator->nkey_columns <= fixed->ncolumns);
	for (int c = 0; c < aggregator->nkey_columns; c++)
		aj_layout_add(&pair, fixed->types[c]);
	aj_layout_add(&pair, aggregate->arg.type);
	keys[nkeys] = add_key(&pair, plan->op, plan->collation);
	aggregate->pairs =
		aj_groups_create(tables, &pair, keys, nkeys + 1, NULL, 0);
}

/* Makes batches go in slices if the source computes values of unbounded length. */
static void
note_source(AjAggregator *aggregator, const AjSource *source)
{
	if (source->expr != NULL && source->type.length < 0)
		aggregator->slice_size = 1;
}

static void
allocate_work_space(AjAggregator *aggregator, int batch_size)
{
	AjTables *tables = &aggregator->tables;
	const Size size = sizeof(uint32) * batch_size;

	tables->sequence = palloc(size);
	aj_fill_sequence(tables->sequence, 0, batch_size);
	tables->ones = palloc(sizeof(uint64) * batch_size);
	for (int i = 0; i < batch_size; i++)
		tables->ones[i] = 1;
	tables->firsts = palloc(size);
	tables->ids = palloc(size);
	aggregator->slice_ids =
		palloc(sizeof(uint32 *) * (aggregator->plan->ninputs + 1));
	aggregator->numbers = palloc(size);
	aggregator->positions = palloc(size);
	aggregator->rows = palloc(size);
	aggregator->targets = palloc(size);
	aggregator->unseen = palloc(size);
	aggregator->weights = palloc(sizeof(uint64) * batch_size);
	aggregator->other_weights = palloc(sizeof(uint64) * batch_size);
	aj_batch_init(&aggregator->selected, aggregator->plan->ninputs, batch_size,
				  NULL);
}

/* Creates an aggregator.  Column i of its output is for places[i] of the scan list. */
AjAggregator *
aj_aggregator_create(const AjPlan *plan, AjEvaluator *evaluator,
					 AjBudget *budget, int batch_size, const int *places,
					 int nplaces)
{
	/* A key may take two columns, and count(DISTINCT) adds a key. */
	const int most_fixed = 2 * (plan->ngroup_keys + 1) + nplaces +
						   list_length(plan->group_columns);
	const int first_aggregate = aj_plan_column_count(plan);
	AjAggregator *aggregator = palloc(sizeof(AjAggregator));
	AjKeyColumn *keys = palloc(sizeof(AjKeyColumn) * (plan->ngroup_keys + 1));
	AjLayout fixed = {0};
	ListCell *cell;

	*aggregator = (AjAggregator){
		.plan = plan,
		.tables = {budget, batch_size, 0,
				   AllocSetContextCreate(CurrentMemoryContext,
										 "eddy aggregate functions",
										 ALLOCSET_SMALL_SIZES)},
		.functions = palloc(sizeof(AjFunction) * plan->naggregates),
		.aggregates = palloc0(sizeof(AjAggregate) * plan->naggregates),
		.sources = palloc0(sizeof(AjSource) * most_fixed),
		.outputs = palloc(sizeof(int) * nplaces),
		.values =
			AllocSetContextCreate(CurrentMemoryContext, "eddy aggregate values",
								  ALLOCSET_DEFAULT_SIZES),
		.fixed = palloc(sizeof(AjValues) * most_fixed),
	};
	allocate_work_space(aggregator, batch_size);
	for (int k = 0; k < plan->ngroup_keys; k++)
	{
		const AjPlanGroupKey *key = &plan->group_keys[k];
		AjSource *source = &aggregator->sources[fixed.ncolumns];

		*source = aj_source_create(evaluator, key->expr, batch_size);
		aj_layout_add(&fixed, source->type);
		keys[k] = add_key(&fixed, key->op, key->collation);
	}
	aggregator->nkey_columns = fixed.ncolumns;
	foreach(cell, plan->group_columns)
		fixed_column_for(aggregator, &fixed, evaluator,
						 lfirst_node(Var, cell)->varattno - 1);

	/* The places ascend, so the fixed columns are complete before any function. */
	for (int i = 0; i < nplaces; i++)
		aggregator->outputs[i] =
			places[i] < first_aggregate ?
				fixed_column_for(aggregator, &fixed, evaluator, places[i]) :
				fixed.ncolumns + places[i] - first_aggregate;
	for (int c = 0; c < fixed.ncolumns; c++)
		note_source(aggregator, &aggregator->sources[c]);
	for (int a = 0; a < plan->naggregates; a++)
	{
		init_aggregate(aggregator, a, evaluator, &fixed, keys);
		note_source(aggregator, &aggregator->aggregates[a].arg);
	}
	aggregator->groups =
		aj_groups_create(&aggregator->tables, &fixed, keys, plan->ngroup_keys,
						 aggregator->functions, plan->naggregates);
	return aggregator;
}

/*
 * Computes a count(DISTINCT), for which each different pair of a group and a value counts
 * once.  If the group is on disk it is added again without its other columns, which it
 * will get from that earlier row.
 */
static void
count_pairs(AjAggregator *aggregator, int number)
{
	AjGroups *pairs = aggregator->aggregates[number].pairs;
	AjGroups *groups = aggregator->groups;
	AjFunction *function = &aggregator->functions[number];
	AjUpdate update = {0, aggregator->numbers, NULL, aggregator->tables.ones};
	uint32 *zeros = palloc0(sizeof(uint32) * aggregator->tables.batch_size);
	NullableDatum null = AJ_NULL_RESULT;
	uint32 first;

	for (int c = aggregator->nkey_columns; c < groups->nfixed; c++)
		aggregator->fixed[c] = (AjValues){
			groups->layout.types[c], {&null.value, &null.isnull}, zeros};
	while ((update.size = aj_groups_read(pairs, &first)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		aj_fill_sequence(aggregator->rows, first, update.size);
		for (int c = 0; c < aggregator->nkey_columns; c++)
			aggregator->fixed[c] =
				(AjValues){pairs->layout.types[c], pairs->store.rows.columns[c],
						   aggregator->rows};
		aj_groups_find(groups, aggregator->fixed, update.size,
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
	Assert(!aggregator->finishing);
	aggregator->finishing = true;
	for (int a = 0; a < aggregator->plan->naggregates; a++)
	{
		if (aggregator->aggregates[a].pairs)
			count_pairs(aggregator, a);
	}

	/* Without GROUP BY, even no tuples at all make a group. */
	if (!aggregator->plan->is_grouped)
		aj_groups_find(aggregator->groups, aggregator->fixed, 1,
					   aggregator->numbers);
}

static AjColumn
finish_states(AjAggregator *aggregator, int number, uint32 first, int n)
{
	const AjFunction *function = &aggregator->functions[number];
	const AjColumn *state = aj_groups_state(aggregator->groups, number);
	MemoryContext caller = MemoryContextSwitchTo(aggregator->values);
	AjColumn results = {palloc(sizeof(Datum) * n), palloc(n)};

	for (int i = 0; i < n; i++)
	{
		NullableDatum result =
			function->methods->finish(function, state, first + i);

		CHECK_FOR_INTERRUPTS();
		results.values[i] = result.value;
		results.nulls[i] = result.isnull;
	}
	MemoryContextSwitchTo(caller);
	return results;
}

/* Fills the empty output with the next finished groups.  Returns false at the end. */
bool
aj_aggregator_next(AjAggregator *aggregator, AjStore *output)
{
	AjGroups *groups = aggregator->groups;
	uint32 first;
	int n;

	Assert(aggregator->finishing);
	MemoryContextReset(aggregator->values);
	n = aj_groups_read(groups, &first);
	if (n == 0)
		return false;
	aj_store_grow(output, n);
	aj_fill_sequence(aggregator->rows, first, n);
	for (int i = 0; i < output->layout->ncolumns; i++)
	{
		const int column = aggregator->outputs[i];
		const bool is_fixed = column < groups->nfixed;
		AjColumn values =
			is_fixed ?
				groups->store.rows.columns[column] :
				finish_states(aggregator, column - groups->nfixed, first, n);

		aj_store_fill(output, i, 0, &values,
					  is_fixed ? aggregator->rows : aggregator->tables.sequence,
					  n, false);
	}
	aggregator->ngroups += n;
	return true;
}

/*
 * Makes the same groups come again.  Returns false unless they are complete and all in
 * memory.
 */
bool
aj_aggregator_rewind(AjAggregator *aggregator)
{
	aggregator->groups->next_row = 0;
	return aggregator->finishing &&
		   aggregator->tables.spills == aggregator->earlier_spills;
}

/* Forgets all groups, and closes the files. */
void
aj_aggregator_reset(AjAggregator *aggregator)
{
	aj_groups_reset(aggregator->groups);
	for (int a = 0; a < aggregator->plan->naggregates; a++)
	{
		if (aggregator->aggregates[a].pairs)
			aj_groups_reset(aggregator->aggregates[a].pairs);
	}
	aggregator->finishing = false;
	aggregator->shipment = (AjShipment){.deck = aggregator->shipment.deck};
	aggregator->earlier_spills = aggregator->tables.spills;
}
