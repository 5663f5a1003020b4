/*-------------------------------------------------------------------------
 *
 * count.c
 *	  count(), with or without an argument.
 *
 * For count(DISTINCT), the aggregator adds each different value once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "aggregate/function.h"

static void
count_add(AjFunction *function, AjColumn *state, const AjUpdate *update,
		  const Datum *args)
{
	aj_add_counts(state->values, update->groups, update->weights, update->size);
}

static void
count_combine(AjFunction *function, AjColumn *state, const AjUpdate *update,
			  const AjColumn *other)
{
	for (int i = 0; i < update->size; i++)
	{
		Datum *count = &state->values[update->groups[i]];

		*count = aj_count_add(*count,
							  aj_count_multiply(other->values[update->rows[i]],
												update->weights[i]));
	}
}

static NullableDatum
count_finish(const AjFunction *function, const AjColumn *state, uint32 group)
{
	return (NullableDatum){
		Int64GetDatum(aj_finish_bigint(state->values[group])), false};
}

const AjFunctionMethods aj_count_function = {
	.nwords = 1,
	.is_exact = true,
	.add = count_add,
	.combine = count_combine,
	.finish = count_finish,
};
