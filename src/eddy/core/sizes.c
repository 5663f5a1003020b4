/*-------------------------------------------------------------------------
 *
 * sizes.c
 *	  Foretell how much memory an input's rows will take.
 *
 * A SteM's arrays grow by fixed steps, so their size is known in advance.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/float.h"

#include "eddy/core/sizes.h"

/*
 * For each row, a hash index takes a group number and a place in a list.  It also takes
 * two slots, in a table that grows by doubling.
 */
#define AJ_INDEX_BYTES 8
#define AJ_SLOT_BYTES 16

/* A row takes this much in a range index, and in the hash index of one arm of an OR. */
#define AJ_RANGE_BYTES 40
#define AJ_ARM_BYTES 64

/*
 * Estimates the bytes for each row in the largest condition index that the input can
 * have.
 */
double
aj_memory_to_index(const AjInput *input)
{
	double most = 0;

	for (int i = 0; i < input->plan->nindexables; i++)
	{
		const AjPlanIndexable *indexable = &input->plan->indexables[i];

		most = Max(most, aj_indexable_is_or(indexable) ?
							 AJ_ARM_BYTES * indexable->nterms :
							 AJ_RANGE_BYTES);
	}
	return most;
}

/*
 * Estimates the bytes that some rows take in a SteM, with a hash index on these keys.
 * "value_bytes" is the total size of their values that are passed by reference.
 */
double
aj_memory_to_hash(const AjInput *input, AjSet keys, double rows,
				  double value_bytes)
{
	const AjLayout *layout = &input->schema->layout;
	double row_bytes = AJ_INDEX_BYTES;

	if (rows + AJ_KEY_TABLE_SLACK > AJ_MAX_ROWS)
		return get_float8_infinity();
	if (aj_set_is_empty(keys) || input->spill)
		row_bytes += aj_memory_to_index(input);
	for (int c = 0; c < layout->ncolumns; c++)
		row_bytes += layout->stored[c] ? sizeof(Datum) + sizeof(bool) : 0;
	aj_set_foreach(key, keys)
	{
		row_bytes +=
			sizeof(Datum) *
			(input->schema->keys[key]->type.kind == AJ_VALUE_INT ? 1 : 2);
	}
	return value_bytes +
		   row_bytes * aj_capacity_for((uint32) rows + AJ_KEY_TABLE_SLACK) +
		   (double) AJ_SLOT_BYTES *
			   pg_nextpower2_32((uint32) rows + AJ_KEY_TABLE_SLACK);
}

/*
 * Is half of the budget used?  If so, nothing more is stored on a mere chance of being
 * useful.
 */
bool
aj_memory_is_half_used(const AjEddy *eddy)
{
	return eddy->budget.used > eddy->budget.limit / 2 &&
		   eddy->budget.used > eddy->initial_memory + AJ_LEAST_ROOM;
}
