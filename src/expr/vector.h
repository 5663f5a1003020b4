/*-------------------------------------------------------------------------
 *
 * vector.h
 *	  A number for each tuple of a batch, and operations on those.
 *
 * An operation raises no error.  It returns false if a value is out of the ordinary, and
 * its result is then of no use.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_VECTOR_H
#define AJ_EXPR_VECTOR_H

#include "store/batch.h"

#define AJ_MIXED_SCALES (-1)

/*
 * Each value is a small decimal; see decimal.h.  Integers, dates and timestamps have a scale
 * of zero.  So have floats, whose units are their bits, and which are always finite.
 */
typedef struct AjVector
{
	int size;
	int64 *units;
	uint8 *scales;
	bool *nulls;

	/* All values have this scale, unless it is AJ_MIXED_SCALES. */
	int scale;

	/* No value's units are further from zero than this. */
	uint64 most;
	bool has_nulls;
} AjVector;

/* The result has its size and its arrays already.  An operation uses the operands that it has. */
typedef bool (*AjOperation)(AjVector *to, const AjVector *a, const AjVector *b);

extern bool aj_vector_read(AjVector *to, const AjValues *from, Oid type);
extern bool aj_vector_is_within(AjVector *vector, uint64 limit);
extern void aj_vector_spread(AjVector *vector, int size);
extern void aj_vector_choose(AjVector *to, const AjVector *listed,
							 const AjVector *others, const uint32 *positions,
							 int n);

extern bool aj_vector_add(AjVector *to, const AjVector *a, const AjVector *b);
extern bool aj_vector_subtract(AjVector *to, const AjVector *a,
							   const AjVector *b);
extern bool aj_vector_multiply(AjVector *to, const AjVector *a,
							   const AjVector *b);
extern bool aj_vector_divide(AjVector *to, const AjVector *a,
							 const AjVector *b);
extern bool aj_vector_remainder(AjVector *to, const AjVector *a,
								const AjVector *b);
extern bool aj_vector_add_floats(AjVector *to, const AjVector *a,
								 const AjVector *b);
extern bool aj_vector_subtract_floats(AjVector *to, const AjVector *a,
									  const AjVector *b);
extern bool aj_vector_multiply_floats(AjVector *to, const AjVector *a,
									  const AjVector *b);
extern bool aj_vector_divide_floats(AjVector *to, const AjVector *a,
									const AjVector *b);
extern bool aj_vector_coalesce(AjVector *to, const AjVector *a,
							   const AjVector *b);
extern bool aj_vector_copy(AjVector *to, const AjVector *a, const AjVector *b);
extern bool aj_vector_negate(AjVector *to, const AjVector *a,
							 const AjVector *b);
extern bool aj_vector_absolute(AjVector *to, const AjVector *a,
							   const AjVector *b);
extern bool aj_vector_round(AjVector *to, const AjVector *a, const AjVector *b);
extern bool aj_vector_to_float(AjVector *to, const AjVector *a,
							   const AjVector *b);

#endif
