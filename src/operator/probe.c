/*-------------------------------------------------------------------------
 *
 * probe.c
 *	  The keys with which the tuples of a batch probe an input.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "operator/probe.h"

/* A key's spanning member, which is computed for each batch. */
typedef struct AjSpanningKey
{
	AjExpr *expr;
	bool is_column;
	AjColumnRef column;
	AjKeyColumn key;
	AjColumn columns[2]; /* values and codes, with a row for each tuple */
	AjRows rows;
	uint32 *ids;
	MemoryContext values;
} AjSpanningKey;

static AjSpanningKey *
create_spanning_key(const AjPlan *plan, int key, AjEvaluator *evaluator,
					int batch_size)
{
	const AjPlanMember *member = aj_plan_member(plan, key, AJ_NONE);
	AjSpanningKey *spanning = palloc0(sizeof(AjSpanningKey));

	spanning->expr = aj_expr_compile_values(evaluator, member->expr);
	aj_key_type_init(&spanning->key.type, &plan->keys[key], member);
	aj_key_equality_init(&spanning->key.equal, &plan->keys[key], member->type,
						 member->type);
	spanning->key.codes = spanning->key.type.kind == AJ_VALUE_INT ? 0 : 1;
	spanning->is_column =
		aj_evaluator_find_column(evaluator, member->expr, &spanning->column);

	/* A column of integers can be used where it is. */
	if (spanning->is_column && spanning->key.type.kind == AJ_VALUE_INT)
	{
		spanning->key.values = spanning->key.codes = spanning->column.column;
		return spanning;
	}
	spanning->columns[0].values = palloc(sizeof(Datum) * batch_size);
	spanning->columns[0].nulls = palloc(batch_size);
	spanning->columns[1].values = palloc(sizeof(Datum) * batch_size);
	spanning->rows.columns = spanning->columns;
	spanning->ids = palloc(sizeof(uint32) * batch_size);
	aj_fill_sequence(spanning->ids, 0, batch_size);
	spanning->values = AllocSetContextCreate(CurrentMemoryContext, "eddy keys",
											 ALLOCSET_DEFAULT_SIZES);
	return spanning;
}

void
aj_prober_init(AjProber *prober, const AjPlan *plan, AjSchema **schemas,
			   AjEvaluator *evaluator)
{
	prober->plan = plan;
	prober->schemas = schemas;
	prober->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "eddy comparisons", ALLOCSET_SMALL_SIZES);
	prober->spanning = palloc0(sizeof(AjSpanningKey *) * plan->nkeys);
	aj_set_foreach(key, plan->spanning_keys)
		prober->spanning[key] =
			create_spanning_key(plan, key, evaluator, schemas[0]->batch_size);
}

/*
 * One of the inputs that has all of these keys; "last" only if no other does.
 */
static int
input_with_keys(const AjPlan *plan, AjSet inputs, int last, AjSet keys)
{
	int found = AJ_NONE;

	aj_set_foreach(input, inputs)
	{
		if (aj_set_within(keys, plan->inputs[input].keys) &&
			(found == AJ_NONE || found == last))
			found = input;
	}
	return found;
}

/*
 * Which of the inputs supplies one of the keys: if possible, one that has them
 * all.
 */
static int
key_source(const AjPlan *plan, AjSet inputs, int last, AjSet keys, int key)
{
	int owner = input_with_keys(plan, inputs, last, keys);

	return owner != AJ_NONE ?
			   owner :
			   input_with_keys(plan, inputs, last, aj_set_of(key));
}

static void
use_spanning_key(AjProbePart *part, AjSpanningKey *spanning)
{
	part->column = &spanning->key;
	if (spanning->ids == NULL)
		part->input = spanning->column.input;
	else
		part->spanning = spanning;
}

/*
 * aj_probe_create
 *		Prepare tuples over the inputs "from" to probe others by some keys.
 *
 * The owner is "preferred_not" only if no other input qualifies.
 */
AjProbe *
aj_probe_create(const AjProber *prober, AjSet from, int preferred_not,
				AjSet probed, AjSet keys)
{
	const AjPlan *plan = prober->plan;
	AjProbe *probe = palloc0(sizeof(AjProbe));
	int nparts = aj_set_count(keys);

	probe->key_set = keys;
	probe->parts = palloc0(sizeof(AjProbePart) * nparts);
	probe->types = palloc(sizeof(Oid) * nparts);
	probe->keys.parts = palloc(sizeof(AjKeyPart) * nparts);
	probe->keys.scratch = prober->scratch;
	probe->owner =
		nparts > 0 ? input_with_keys(plan, from, preferred_not, keys) : AJ_NONE;

	aj_set_foreach(key, keys)
	{
		int p = probe->keys.nparts++;
		AjProbePart *part = &probe->parts[p];

		part->input = key_source(plan, from, preferred_not, keys, key);
		probe->types[p] = aj_plan_member(plan, key, part->input)->type;
		if (part->input == AJ_NONE)
			use_spanning_key(part, prober->spanning[key]);
		else
			part->column = prober->schemas[part->input]->keys[key];
		aj_key_equality_init(
			&part->equal, &plan->keys[key], probe->types[p],
			aj_plan_member(plan, key,
						   key_source(plan, probed, AJ_NONE, keys, key))
				->type);
	}
	return probe;
}

static void
compute_spanning_key(AjSpanningKey *spanning, const AjBatch *batch)
{
	MemoryContextReset(spanning->values);
	if (spanning->is_column)
	{
		const AjColumn *from = aj_batch_column(batch, spanning->column);
		const uint32 *rows = batch->ids[spanning->column.input];

		for (int i = 0; i < batch->size; i++)
		{
			spanning->columns[0].values[i] = from->values[rows[i]];
			spanning->columns[0].nulls[i] = aj_column_is_null(from, rows[i]);
		}
	}
	else
		aj_expr_compute(spanning->expr, batch, spanning->ids,
						&spanning->columns[0], spanning->values);
	if (spanning->key.type.kind != AJ_VALUE_INT)
	{
		MemoryContext caller = MemoryContextSwitchTo(spanning->values);

		aj_key_encode(&spanning->key.type, &spanning->columns[0], spanning->ids,
					  batch->size, spanning->columns[1].values);
		MemoryContextSwitchTo(caller);
	}
}

/* The last batch's keys again, after the stores that they are in have grown. */
const AjKeys *
aj_probe_same_keys(AjProbe *probe, const AjBatch *batch)
{
	probe->keys.size = batch->size;
	for (int p = 0; p < probe->keys.nparts; p++)
	{
		AjProbePart *part = &probe->parts[p];
		AjKeyPart *result = &probe->keys.parts[p];

		if (part->spanning)
			aj_key_part_init(result, part->column, &part->spanning->rows,
							 part->spanning->ids);
		else
			aj_key_part_init(result, part->column, batch->rows[part->input],
							 batch->ids[part->input]);
		result->equal = &part->equal;
	}
	return &probe->keys;
}

/* The result is good until the batch changes, or another gets its keys. */
const AjKeys *
aj_probe_keys(AjProbe *probe, const AjBatch *batch)
{
	for (int p = 0; p < probe->keys.nparts; p++)
	{
		if (probe->parts[p].spanning)
			compute_spanning_key(probe->parts[p].spanning, batch);
	}
	return aj_probe_same_keys(probe, batch);
}
