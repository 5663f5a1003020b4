/*-------------------------------------------------------------------------
 *
 * or_index.c
 *	  Find the rows that satisfy an equality in any arm of an OR.
 *
 * Each arm has a hash index.  A row that several of them have for a tuple is taken from
 * the first.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "operator/condition_index.h"

/* One side of an arm's equality is either the rows' own or the tuples'. */
typedef struct AjArmSide
{
	AjSource source;
	AjKeyType type;

	/* This compares the side's values with those of the rows. */
	FmgrInfo equal;
} AjArmSide;

/* One arm of the OR is represented by an equality that it implies. */
typedef struct AjArm
{
	const AjPlanTerm *term;
	AjArmSide own;
	AjArmSide other;

	/* This has the bucket of each tuple of the present batch, or AJ_NO_GROUP. */
	uint32 *buckets;
} AjArm;

/*
 * The SteM keeps one of these for each arm.  A bucket has the rows that agree in their
 * group and in the arm's value, and "bucket_of" has each row's.
 */
typedef struct AjArmIndex
{
	AjKeyTable table;
	uint32 *bucket_of;
	AjBuckets buckets;
} AjArmIndex;

/* One tuple has come to this arm, and has passed so many rows of its bucket there. */
typedef struct AjArmCursor
{
	int arm;
	uint32 passed;
} AjArmCursor;

/* A condition index for an OR, with a cursor for each tuple of the present batch. */
typedef struct AjOrIndex
{
	AjConditionIndex cond_index;
	int narms;
	AjArm *arms;
	AjArmCursor *cursors;
} AjOrIndex;

/* Returns n keys, each of a group and a value.  They live in the context "values". */
static AjKeys
make_keys(AjConditionIndex *cond_index, AjArmSide *side, const uint32 *groups,
		  AjValues values, int n)
{
	MemoryContext caller = MemoryContextSwitchTo(cond_index->values);
	AjKeys keys = {n, 2, palloc(sizeof(AjKeyPart) * 2), cond_index->scratch};
	AjColumn *column = palloc(sizeof(AjColumn));
	Datum *numbers = palloc(sizeof(Datum) * n);
	Datum *codes;

	for (int i = 0; i < n; i++)
		numbers[i] = groups[i];
	*column = aj_values_gather(&values, n, cond_index->sequence).column;
	codes = column->values;
	if (side->type.kind != AJ_VALUE_INT)
	{
		codes = palloc(sizeof(Datum) * n);
		aj_key_encode(&side->type, column, cond_index->sequence, n, codes);
	}
	keys.parts[0] = aj_integer_part(numbers, cond_index->sequence);
	keys.parts[1] = (AjKeyPart){&side->type, codes, column,
								cond_index->sequence, &side->equal};
	MemoryContextSwitchTo(caller);
	return keys;
}

static void *
build(AjConditionIndex *cond_index, const uint32 *groups, uint32 ngroups)
{
	AjOrIndex *self = (AjOrIndex *) cond_index;
	const uint32 nrows = cond_index->stem->store.nrows;
	AjArmIndex *indexes = palloc(sizeof(AjArmIndex) * self->narms);
	uint32 *ids = palloc(sizeof(uint32) * cond_index->batch_size);

	for (int a = 0; a < self->narms; a++)
	{
		AjArmSide *own = &self->arms[a].own;
		AjArmIndex *index = &indexes[a];
		AjValues values = {own->source.type,
						   aj_condition_index_read_rows(
							   cond_index, self->arms[a].term, &own->source),
						   ids};

		if (cond_index->failed)
			return NULL;
		aj_key_table_init(&index->table, CurrentMemoryContext, false);
		index->bucket_of = aj_huge_array(sizeof(uint32), nrows);
		for (uint32 first = 0; first < nrows; first += cond_index->batch_size)
		{
			const int n = (int) Min(nrows - first, cond_index->batch_size);
			AjKeys keys;

			CHECK_FOR_INTERRUPTS();
			MemoryContextReset(cond_index->values);
			aj_fill_sequence(ids, first, n);
			keys = make_keys(cond_index, own, groups + first, values, n);
			aj_key_table_insert(&index->table, &keys, index->bucket_of + first);
		}
		index->buckets =
			aj_buckets_create(index->bucket_of, nrows, index->table.ngroups);
	}
	pfree(ids);
	return indexes;
}

static void
begin(AjConditionIndex *cond_index, const AjBatch *batch, const uint32 *groups)
{
	AjOrIndex *self = (AjOrIndex *) cond_index;
	AjArmIndex *indexes = cond_index->index;

	for (int a = 0; a < self->narms; a++)
	{
		AjArm *arm = &self->arms[a];
		AjValues values = aj_condition_index_read_tuples(
			cond_index, arm->term, &arm->other.source, batch);
		AjKeys keys;

		if (cond_index->failed)
			return;
		keys = make_keys(cond_index, &arm->other, groups, values, batch->size);
		aj_key_table_find(&indexes[a].table, &keys, arm->buckets);
	}
	memset(self->cursors, 0, sizeof(AjArmCursor) * batch->size);
}

static inline bool
is_in_earlier_arm(const AjOrIndex *self, int arm, int tuple, uint32 row)
{
	const AjArmIndex *indexes = self->cond_index.index;

	for (int a = 0; a < arm; a++)
	{
		const uint32 bucket = self->arms[a].buckets[tuple];

		if (bucket != AJ_NO_GROUP && bucket == indexes[a].bucket_of[row])
			return true;
	}
	return false;
}

static int
take(AjConditionIndex *cond_index, int tuple, int limit, uint32 *rows)
{
	AjOrIndex *self = (AjOrIndex *) cond_index;
	AjArmCursor *cursor = &self->cursors[tuple];
	const bool *dead = aj_stem_dead_rows(cond_index->stem);
	int n = 0;

	CHECK_FOR_INTERRUPTS();
	for (; cursor->arm < self->narms; cursor->arm++, cursor->passed = 0)
	{
		const AjBuckets *buckets =
			&((AjArmIndex *) cond_index->index)[cursor->arm].buckets;
		const uint32 bucket = self->arms[cursor->arm].buckets[tuple];

		if (bucket == AJ_NO_GROUP)
			continue;
		while (buckets->starts[bucket] + cursor->passed <
			   buckets->starts[bucket + 1])
		{
			const uint32 row =
				buckets->rows[buckets->starts[bucket] + cursor->passed++];

			rows[n] = row;
			n += !(dead && dead[row]) &&
				 !is_in_earlier_arm(self, cursor->arm, tuple, row);
			if (n == limit)
				return n;
		}
	}
	return n;
}

static void
init_side(AjArmSide *side, const AjPlanTerm *term, bool is_own,
		  AjEvaluator *evaluator, int batch_size)
{
	side->source = aj_source_create(evaluator, is_own ? term->own : term->other,
									is_own ? 0 : batch_size);
	aj_key_type_by_operator(&side->type, term->op, term->collation,
							side->source.type, is_own);
	fmgr_info(get_opcode(is_own ? term->own_op : term->op), &side->equal);
}

AjConditionIndex *
aj_or_index_create(const AjPlanIndexable *indexable, AjEvaluator *evaluator,
				   int batch_size)
{
	static const AjConditionIndexMethods methods = {build, begin, take};
	AjOrIndex *self = palloc0(sizeof(AjOrIndex));

	self->cond_index.methods = &methods;
	self->narms = indexable->nterms;
	self->arms = palloc(sizeof(AjArm) * self->narms);
	self->cursors = palloc(sizeof(AjArmCursor) * batch_size);
	for (int a = 0; a < self->narms; a++)
	{
		AjArm *arm = &self->arms[a];

		arm->term = &indexable->terms[a];
		init_side(&arm->own, arm->term, true, evaluator, batch_size);
		init_side(&arm->other, arm->term, false, evaluator, batch_size);
		arm->buckets = palloc(sizeof(uint32) * batch_size);
	}
	return &self->cond_index;
}
