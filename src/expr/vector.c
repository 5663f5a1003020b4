/*-------------------------------------------------------------------------
 *
 * vector.c
 *	  A number for each tuple of a batch, and operations on those.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"

#include "expr/decimal.h"
#include "expr/vector.h"

/* A double holds every integer up to this. */
#define AJ_MOST_EXACT_FLOAT (UINT64CONST(1) << 53)

static inline uint64
magnitude(int64 units)
{
	const uint64 sign = (uint64) (units >> 63);

	return ((uint64) units ^ sign) - sign;
}

/* Derives the other fields from the arrays. */
static void
summarise(AjVector *vector)
{
	const AjVector v = *vector;
	uint64 bits = 0;
	uint8 differences = 0;

	for (int i = 0; i < v.size; i++)
		bits |= magnitude(v.units[i]);
	for (int i = 0; i < v.size; i++)
		differences |= v.scales[i] ^ v.scales[0];
	vector->most = bits;
	vector->scale = differences ? AJ_MIXED_SCALES : v.scales[0];
	vector->has_nulls = memchr(v.nulls, true, v.size) != NULL;
}

bool
aj_vector_is_within(AjVector *vector, uint64 limit)
{
	uint64 most = 0;

	if (vector->most <= limit)
		return true;
	for (int i = 0; i < vector->size; i++)
		most = Max(most, magnitude(vector->units[i]));
	vector->most = most;
	return most <= limit;
}

static bool
read_floats(AjVector *to, bool is_single)
{
	bool is_finite = true;

	for (int i = 0; i < to->size; i++)
	{
		if (is_single)
			to->units[i] = (int64) Float8GetDatum(DatumGetFloat4(to->units[i]));
		is_finite &= isfinite(DatumGetFloat8(to->units[i])) != 0;
	}
	return is_finite;
}

/* A null becomes zero. */
bool
aj_vector_read(AjVector *to, const AjValues *from, Oid type)
{
	const AjVector v = *to;
	const AjColumn column = from->column;
	const uint32 *ids = from->ids;
	bool is_read = true;

	memset(v.nulls, false, v.size);
	for (int i = 0; column.nulls && i < v.size; i++)
		v.nulls[i] = column.nulls[ids[i]];
	if (type == NUMERICOID)
		is_read = aj_decimals_read(from, v.size, v.units, v.scales);
	else
	{
		memset(v.scales, 0, v.size);
		for (int i = 0; i < v.size; i++)
			v.units[i] =
				(int64) column.values[ids[i]] & ((int64) v.nulls[i] - 1);
	}
	if (type == FLOAT4OID || type == FLOAT8OID)
		is_read = read_floats(to, type == FLOAT4OID);
	if (is_read)
		summarise(to);
	return is_read;
}

/* Repeats the vector's only value. */
void
aj_vector_spread(AjVector *vector, int size)
{
	int64 *units = vector->units;
	const int64 value = units[0];

	vector->size = size;
	for (int i = 1; i < size; i++)
		units[i] = value;
	memset(vector->scales, vector->scale, size);
	memset(vector->nulls, vector->has_nulls, size);
}

bool
aj_vector_copy(AjVector *to, const AjVector *a, const AjVector *b)
{
	*to = (AjVector){a->size,
					 memcpy(to->units, a->units, sizeof(int64) * a->size),
					 memcpy(to->scales, a->scales, a->size),
					 memcpy(to->nulls, a->nulls, a->size),
					 a->scale,
					 a->most,
					 a->has_nulls};
	return true;
}

static inline void
copy_value(const AjVector *to, const AjVector *from, uint32 i)
{
	to->units[i] = from->units[i];
	to->scales[i] = from->scales[i];
	to->nulls[i] = from->nulls[i];
}

/* Takes the values at some positions from one vector, and the rest from another. */
void
aj_vector_choose(AjVector *to, const AjVector *listed, const AjVector *others,
				 const uint32 *positions, int n)
{
	aj_vector_copy(to, others, NULL);
	for (int p = 0; p < n; p++)
		copy_value(to, listed, positions[p]);
	summarise(to);
}

bool
aj_vector_coalesce(AjVector *to, const AjVector *a, const AjVector *b)
{
	aj_vector_copy(to, a, NULL);
	if (!a->has_nulls)
		return true;
	for (int i = 0; i < a->size; i++)
	{
		if (a->nulls[i])
			copy_value(to, b, i);
	}
	summarise(to);
	return true;
}

static void
merge_nulls(AjVector *to, const AjVector *a, const AjVector *b)
{
	uint8 *nulls = (uint8 *) to->nulls;
	const uint8 *first = (const uint8 *) a->nulls;
	const uint8 *second = (const uint8 *) b->nulls;
	const int n = to->size;

	for (int i = 0; i < n; i++)
		nulls[i] = first[i] | second[i];
	to->has_nulls = a->has_nulls || b->has_nulls;
}

/* Does without any check of single values, if the summaries rule an overflow out. */
static pg_attribute_always_inline bool
calculate_unchecked(AjVector *to, const AjVector a, const AjVector b,
					const char op)
{
	const int scale = op == '*' ? a.scale + b.scale : Max(a.scale, b.scale);
	int64 *units = to->units;
	int64 left;
	int64 right;
	uint128 most;

	if (a.scale == AJ_MIXED_SCALES || b.scale == AJ_MIXED_SCALES ||
		scale > AJ_MAX_SMALL_SCALE)
		return false;
	left = aj_powers_of_ten[scale - a.scale];
	right = aj_powers_of_ten[scale - b.scale];
	most = op == '*' ? (uint128) a.most * b.most :
					   (uint128) a.most * left + (uint128) b.most * right;
	if (most > PG_INT64_MAX)
		return false;
	for (int i = 0; i < a.size; i++)
		units[i] = op == '*' ? a.units[i] * b.units[i] :
				   op == '+' ? a.units[i] * left + b.units[i] * right :
							   a.units[i] * left - b.units[i] * right;
	memset(to->scales, scale, a.size);
	to->scale = scale;
	to->most = (uint64) most;
	return true;
}

/* Callers pass a literal operator, so the other branches fold away.  Only integers are divided. */
static pg_attribute_always_inline bool
calculate(AjVector *result, const AjVector a, const AjVector b, const char op)
{
	const AjVector to = *result;
	bool fails = false;

	merge_nulls(result, &a, &b);
	if (op != '/' && op != '%' && calculate_unchecked(result, a, b, op))
		return true;
	for (int i = 0; i < to.size; i++)
	{
		const int scale = op == '*' ? a.scales[i] + b.scales[i] :
									  Max(a.scales[i], b.scales[i]);
		int64 x = a.units[i];
		int64 y = b.units[i];

		if (op == '*')
			fails |=
				__builtin_mul_overflow(x, y, &x) | (scale > AJ_MAX_SMALL_SCALE);
		else if (op == '+' || op == '-')
		{
			fails |= __builtin_mul_overflow(
				x, aj_powers_of_ten[scale - a.scales[i]], &x);
			fails |= __builtin_mul_overflow(
				y, aj_powers_of_ten[scale - b.scales[i]], &y);
			fails |= op == '+' ? __builtin_add_overflow(x, y, &x) :
								 __builtin_sub_overflow(x, y, &x);
		}
		else if (y == 0 || x == PG_INT64_MIN)
			fails |= !to.nulls[i];
		else
			x = op == '/' ? x / y : x % y;
		to.units[i] = x;
		to.scales[i] = (uint8) scale;
	}
	summarise(result);
	return !fails;
}

/* The server reports a product or a quotient that underflows to zero. */
static pg_attribute_always_inline bool
calculate_floats(AjVector *result, const AjVector a, const AjVector b,
				 const char op)
{
	const AjVector to = *result;
	bool fails = false;

	merge_nulls(result, &a, &b);
	for (int i = 0; i < to.size; i++)
	{
		const float8 x = DatumGetFloat8(a.units[i]);
		const float8 y = DatumGetFloat8(b.units[i]);
		const float8 z = to.nulls[i] ? 0 :
						 op == '+'	 ? x + y :
						 op == '-'	 ? x - y :
						 op == '*'	 ? x * y :
									   x / y;

		fails |= !isfinite(z);
		if (op == '*' || op == '/')
			fails |= (z == 0) & (x != 0) & (y != 0) & !to.nulls[i];
		to.units[i] = (int64) Float8GetDatum(z);
	}
	memset(to.scales, 0, to.size);
	summarise(result);
	return !fails;
}

bool
aj_vector_add(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate(to, *a, *b, '+');
}

bool
aj_vector_subtract(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate(to, *a, *b, '-');
}

bool
aj_vector_multiply(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate(to, *a, *b, '*');
}

bool
aj_vector_divide(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate(to, *a, *b, '/');
}

bool
aj_vector_remainder(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate(to, *a, *b, '%');
}

bool
aj_vector_add_floats(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate_floats(to, *a, *b, '+');
}

bool
aj_vector_subtract_floats(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate_floats(to, *a, *b, '-');
}

bool
aj_vector_multiply_floats(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate_floats(to, *a, *b, '*');
}

bool
aj_vector_divide_floats(AjVector *to, const AjVector *a, const AjVector *b)
{
	return calculate_floats(to, *a, *b, '/');
}

bool
aj_vector_negate(AjVector *to, const AjVector *a, const AjVector *b)
{
	aj_vector_copy(to, a, NULL);
	for (int i = 0; i < a->size; i++)
		to->units[i] = -a->units[i];
	return true;
}

bool
aj_vector_absolute(AjVector *to, const AjVector *a, const AjVector *b)
{
	aj_vector_copy(to, a, NULL);
	for (int i = 0; i < a->size; i++)
		to->units[i] = (int64) magnitude(a->units[i]);
	return true;
}

/* Gives all values the scale that "b" has as its first value.  Halves go away from zero. */
bool
aj_vector_round(AjVector *to, const AjVector *a, const AjVector *b)
{
	const int64 scale = b->units[0];

	if (b->has_nulls || scale < 0 || scale > AJ_MAX_SMALL_SCALE)
		return false;
	aj_vector_copy(to, a, NULL);
	for (int i = 0; i < a->size && a->scale != scale; i++)
	{
		const int64 unit = aj_powers_of_ten[labs(a->scales[i] - scale)];
		const int64 x = a->units[i];

		if (a->scales[i] > scale)
			to->units[i] = x / unit + x % unit * 2 / unit;
		else if (__builtin_mul_overflow(x, unit, &to->units[i]))
			return false;
		to->scales[i] = (uint8) scale;
	}
	summarise(to);
	return true;
}

/* Both sides of the division are exact, so it rounds as the server's parsing of the digits does. */
bool
aj_vector_to_float(AjVector *to, const AjVector *a, const AjVector *b)
{
	aj_vector_copy(to, a, NULL);
	if (!aj_vector_is_within(to, AJ_MOST_EXACT_FLOAT))
		return false;
	for (int i = 0; i < a->size; i++)
		to->units[i] = (int64) Float8GetDatum(
			(float8) a->units[i] / (float8) aj_powers_of_ten[a->scales[i]]);
	memset(to->scales, 0, a->size);
	summarise(to);
	return true;
}
