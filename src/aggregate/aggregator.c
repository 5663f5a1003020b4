/*-------------------------------------------------------------------------
 *
 * aggregator.c
 *	  Set an aggregation up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_aggregate.h"
#include "utils/fmgroids.h"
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
fixed_column_for(AjAggregator *aggregator, const AjEvaluator *evaluator,
				 int place)
{
	AjLayout *fixed = &aggregator->layout;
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

/* Makes batches go in slices if the source computes values of unbounded length. */
static void
note_source(AjAggregator *aggregator, const AjSource *source)
{
	if (source->expr != NULL && source->type.length < 0 &&
		source->expr->choice == NULL)
		aggregator->slice_size = 1;
}

/* A quotient of numerics has too many decimals for a vector, so its two sides stay apart. */
static void
compile_formula(AjAggregate *aggregate, AjEvaluator *evaluator, Expr *arg,
				AjFormulaPool *pool)
{
	if (IsA(arg, OpExpr) && ((OpExpr *) arg)->opfuncid == F_NUMERIC_DIV)
		aggregate->divisor =
			aj_formula_create(evaluator, lsecond(((OpExpr *) arg)->args), pool);
	aggregate->formula = aj_formula_create(
		evaluator, aggregate->divisor ? linitial(((OpExpr *) arg)->args) : arg,
		pool);
}

static void
init_aggregate(AjAggregator *aggregator, int number, AjEvaluator *evaluator)
{
	const AjPlanAggregate *plan = &aggregator->plan->aggregates[number];
	const CustomScan *scan = (const CustomScan *) evaluator->node->ps.plan;
	AjAggregate *aggregate = &aggregator->aggregates[number];
	AjFunction *function = &aggregator->functions[number];
	ListCell *cell;

	*function = (AjFunction){
		.methods = aj_catalog_methods(plan),
		.plan = plan,
		.scratch = aggregator->tables.scratch,
		.budget = aggregator->tables.budget,
		.node = &evaluator->node->ps,
		.call = castNode(
			Aggref,
			list_nth_node(TargetEntry, scan->custom_scan_tlist,
						  aj_plan_column_count(aggregator->plan) + number)
				->expr),
		.keeps_order = aggregator->plan->ninputs == 1,
	};
	if (plan->way == AJ_BY_KERNEL)
		check_aggregate(plan->function);
	aggregate->args = palloc(sizeof(AjSource) * list_length(plan->args));
	foreach(cell, plan->args)
	{
		AjSource *arg = &aggregate->args[foreach_current_index(cell)];

		*arg = aj_source_create(evaluator, lfirst(cell),
								aggregator->tables.batch_size);
		function->type = arg->type;
		if (function->methods->add_vector != NULL)
			compile_formula(aggregate, evaluator, lfirst(cell),
							plan->filter ? NULL : &aggregator->formulas);
		if (aggregate->formula == NULL)
			note_source(aggregator, arg);
	}
	if (plan->filter)
		aggregate->filter = aj_selection_create(evaluator, plan->filter);
	if (function->methods->init)
		function->methods->init(function);
}

/* Can one set's groups be combined into those of another? */
static bool
can_derive_sets(const AjAggregator *aggregator)
{
	for (int a = 0; a < aggregator->plan->naggregates; a++)
	{
		if (!aggregator->functions[a].methods->is_exact ||
			aggregator->plan->aggregates[a].is_distinct)
			return false;
	}
	return true;
}

static AjGroups *
create_pairs(AjAggregator *aggregator, const AjGroupSet *set, int number)
{
	const AjPlanAggregate *plan = &aggregator->plan->aggregates[number];
	const AjGroups *groups = set->groups;
	AjKeyColumn *keys = palloc(sizeof(AjKeyColumn) * (groups->nkeys + 1));
	AjLayout pair = {0};

	memcpy(keys, groups->keys, sizeof(AjKeyColumn) * groups->nkeys);
	for (int c = 0; c < set->nkey_columns; c++)
		aj_layout_add(&pair, groups->layout.types[c]);
	aj_layout_add(&pair, aggregator->functions[number].type);
	keys[groups->nkeys] = add_key(&pair, plan->op, plan->collation);
	return aj_groups_create(&aggregator->tables, &pair, keys, groups->nkeys + 1,
							NULL, 0);
}

/* Gives a set one of the aggregator's fixed columns, and returns its own number for that. */
static int
pick_column(const AjAggregator *aggregator, AjGroupSet *set, AjLayout *layout,
			int column)
{
	set->columns[layout->ncolumns] = column;
	return aj_layout_add(layout, aggregator->layout.types[column]);
}

/* The aggregator's fixed columns from "first_other" on are not for keys. */
static void
init_set(AjAggregator *aggregator, int number, int first_other)
{
	const AjPlan *plan = aggregator->plan;
	const AjSet chosen =
		plan->nsets > 0 ? plan->sets[number] : aj_set_first(plan->ngroup_keys);
	AjGroupSet *set = &aggregator->sets[number];
	AjKeyColumn *keys = palloc(sizeof(AjKeyColumn) * plan->ngroup_keys);
	AjLayout layout = {0};
	int nkeys = 0;

	set->columns = palloc(sizeof(int) * aggregator->layout.ncolumns);
	aj_set_foreach(k, chosen)
	{
		const AjKeyColumn *whole = &aggregator->keys[k];
		AjKeyColumn *key = &keys[nkeys++];

		*key = *whole;
		key->codes = key->values =
			pick_column(aggregator, set, &layout, whole->values);
		if (whole->codes != whole->values)
			key->codes = pick_column(aggregator, set, &layout, whole->codes);
	}
	set->nkey_columns = layout.ncolumns;
	for (int c = first_other; c < aggregator->layout.ncolumns; c++)
		pick_column(aggregator, set, &layout, c);
	set->groups = aj_groups_create(&aggregator->tables, &layout, keys, nkeys,
								   aggregator->functions, plan->naggregates);
	set->pairs = palloc0(sizeof(AjGroups *) * plan->naggregates);
	for (int a = 0; a < plan->naggregates; a++)
	{
		if (plan->aggregates[a].is_distinct)
			set->pairs[a] = create_pairs(aggregator, set, a);
	}
	set->parent = AJ_NONE;
	for (int s = 0; s < number && can_derive_sets(aggregator); s++)
	{
		if (aj_set_within(chosen, plan->sets[s]))
			set->parent = s;
	}
}

/* Adds the fixed columns, and returns how many are for the keys.  The rank keys come last. */
static int
add_fixed_columns(AjAggregator *aggregator, AjEvaluator *evaluator,
				  const AjRanking *ranking, const int *places, int nplaces)
{
	const AjPlan *plan = aggregator->plan;
	AjLayout *fixed = &aggregator->layout;
	int nkey_columns;
	ListCell *cell;

	for (int k = 0; k < plan->ngroup_keys; k++)
	{
		const AjPlanGroupKey *key = &plan->group_keys[k];
		AjSource *source = &aggregator->sources[fixed->ncolumns];

		*source = aj_source_create(evaluator, key->expr,
								   aggregator->tables.batch_size);
		aj_layout_add(fixed, source->type);
		aggregator->keys[k] = add_key(fixed, key->op, key->collation);
	}
	nkey_columns = fixed->ncolumns;
	foreach(cell, plan->group_columns)
		fixed_column_for(aggregator, evaluator,
						 lfirst_node(Var, cell)->varattno - 1);
	for (int i = 0; i < nplaces && places[i] < aj_plan_column_count(plan); i++)
		aggregator->outputs[i] =
			fixed_column_for(aggregator, evaluator, places[i]);
	for (int k = 0; k < ranking->nkeys; k++)
		aggregator
			->sources[aj_layout_add(fixed, ranking->keys[k].source.type)] =
			ranking->keys[k].source;
	for (int c = 0; c < fixed->ncolumns; c++)
		note_source(aggregator, &aggregator->sources[c]);
	return nkey_columns;
}

/* Notes the outputs that come after the inputs' columns in the scan list. */
static void
find_computed_outputs(AjAggregator *aggregator, const int *places, int nplaces)
{
	const AjPlan *plan = aggregator->plan;

	for (int i = 0; i < nplaces; i++)
	{
		const int number = places[i] - aj_plan_column_count(plan);
		const int key = number - plan->naggregates;

		if (key >= plan->ngroup_keys)
			aggregator->outputs[i] =
				aggregator->layout.ncolumns + number - plan->ngroup_keys;
		else if (key >= 0)
			aggregator->outputs[i] = aggregator->keys[key].values;
		else if (number >= 0)
			aggregator->outputs[i] = aggregator->layout.ncolumns + number;
	}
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

static AjShortcut *
create_shortcut(const AjAggregator *aggregator, const AjEvaluator *evaluator)
{
	const AjPlan *plan = aggregator->plan;
	AjSet inputs[AJ_MAX_GROUPER_PARTS];

	for (int s = 1; s < aggregator->nsets; s++)
	{
		if (aggregator->sets[s].parent == AJ_NONE)
			return NULL;
	}
	for (int k = 0; k < plan->ngroup_keys; k++)
		inputs[k] = aj_expr_inputs(evaluator, plan->group_keys[k].expr);
	return aggregator->sets->groups->nkeys == plan->ngroup_keys ?
			   aj_shortcut_create(aggregator->sets->groups, inputs) :
			   NULL;
}

/* Creates an aggregator.  Column i of its output is for places[i] of the scan list; they ascend. */
AjAggregator *
aj_aggregator_create(const AjPlan *plan, AjEvaluator *evaluator,
					 AjBudget *budget, int batch_size, const int *places,
					 int nplaces)
{
	/* A key may take two columns, and count(DISTINCT) adds a key. */
	const int most_fixed = 2 * (plan->ngroup_keys + 1) + nplaces +
						   list_length(plan->group_columns) + plan->nrank_keys;
	AjAggregator *aggregator = palloc(sizeof(AjAggregator));
	AjRanking *ranking = aj_ranking_create(evaluator, plan, batch_size);
	int most_args = 2;
	int nkey_columns;

	for (int a = 0; a < plan->naggregates; a++)
		most_args = Max(most_args, list_length(plan->aggregates[a].args));
	*aggregator = (AjAggregator){
		.plan = plan,
		.tables = {budget, batch_size, 0,
				   AllocSetContextCreate(CurrentMemoryContext,
										 "eddy aggregate functions",
										 ALLOCSET_SMALL_SIZES)},
		.functions = palloc(sizeof(AjFunction) * plan->naggregates),
		.aggregates = palloc0(sizeof(AjAggregate) * plan->naggregates),
		.nsets = Max(plan->nsets, 1),
		.sets = palloc(sizeof(AjGroupSet) * Max(plan->nsets, 1)),
		.sources = palloc0(sizeof(AjSource) * most_fixed),
		.keys = palloc(sizeof(AjKeyColumn) * plan->ngroup_keys),
		.outputs = palloc(sizeof(int) * nplaces),
		.values =
			AllocSetContextCreate(CurrentMemoryContext, "eddy aggregate values",
								  ALLOCSET_DEFAULT_SIZES),
		.fixed = palloc(sizeof(AjValues) * most_fixed),
		.picked = palloc(sizeof(AjValues) * most_fixed),
		.args = palloc(sizeof(AjValues) * most_args),
	};
	allocate_work_space(aggregator, batch_size);
	nkey_columns =
		add_fixed_columns(aggregator, evaluator, ranking, places, nplaces);
	find_computed_outputs(aggregator, places, nplaces);
	for (int a = 0; a < plan->naggregates; a++)
		init_aggregate(aggregator, a, evaluator);
	for (int s = 0; s < aggregator->nsets; s++)
		init_set(aggregator, s, nkey_columns);
	aggregator->sets->groups->ranking = ranking->nkeys > 0 ? ranking : NULL;
	aggregator->sets->groups->is_ordered = plan->streams_groups;
	if (plan->ninputs > 1 && ranking->nkeys == 0)
		aggregator->shortcut = create_shortcut(aggregator, evaluator);
	return aggregator;
}
