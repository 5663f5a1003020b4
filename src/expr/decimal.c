/*-------------------------------------------------------------------------
 *
 * decimal.c
 *	  Convert between numerics, as tables store them, and small decimals.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "expr/decimal.h"

/* As many digits as 63 bits always hold. */
#define AJ_MAX_SMALL_DIGITS 4

/* And as many as a small decimal can have. */
#define AJ_MAX_WRITTEN_DIGITS 6

const int64 aj_powers_of_ten[] = {1,
								  10,
								  100,
								  1000,
								  10000,
								  100000,
								  1000000,
								  10000000,
								  100000000,
								  1000000000,
								  10000000000,
								  100000000000,
								  1000000000000,
								  10000000000000,
								  100000000000000,
								  1000000000000000,
								  10000000000000000,
								  100000000000000000,
								  1000000000000000000};

/*
 * A last digit may have up to three decimals beyond the scale, which are zero.  Dividing those
 * off is exact, and so is a shift, and a product with the inverse of a power of five.
 */
static const uint64 inverse_fives[AJ_DECIMALS_PER_DIGIT] = {
	1, UINT64CONST(0xCCCCCCCCCCCCCCCD), UINT64CONST(0x8F5C28F5C28F5C29),
	UINT64CONST(0x1CAC083126E978D5)};

/* No branch depends on the number of digits, which would be mispredicted. */
static inline bool
read_decimal(Datum value, int64 *units, uint8 *scale)
{
	AjStoredNumeric stored;
	uint64 result = 0;
	int shift;
	int excess;

	if (unlikely(!aj_numeric_open(value, &stored)))
		return false;
	shift = stored.scale - AJ_DECIMALS_PER_DIGIT * stored.places;
	if (unlikely((stored.ndigits > AJ_MAX_SMALL_DIGITS) |
				 (stored.scale > AJ_MAX_SMALL_SCALE) |
				 (shift <= -AJ_DECIMALS_PER_DIGIT) |
				 (shift > AJ_MAX_SMALL_SCALE)))
		return false;

		/* In place of a digit that is missing, the header is read and masked out. */
#pragma GCC unroll 4
	for (int place = AJ_MAX_SMALL_DIGITS; place > 0; place--)
	{
		const int i = stored.ndigits - place;

		result = result * AJ_NUMERIC_BASE +
				 (aj_numeric_digit(&stored, i | i >> 31) & ~(i >> 31));
	}
	excess = -shift & shift >> 31;
	result = (result >> excess) * inverse_fives[excess];
	*scale = (uint8) stored.scale;
	return !__builtin_mul_overflow(
		((int64) result ^ -(int64) stored.is_negative) + stored.is_negative,
		aj_powers_of_ten[shift + excess], units);
}

/* False unless all n numerics are small decimals.  A null becomes zero, at another's scale. */
bool
aj_decimals_read(const AjValues *from, int n, int64 *units, uint8 *scales)
{
	const AjColumn column = from->column;
	const uint32 *ids = from->ids;
	uint8 scale = 0;

	for (int i = 0; i < n; i++)
	{
		if (aj_column_is_null(&column, ids[i]))
			continue;
		if (!read_decimal(column.values[ids[i]], &units[i], &scale))
			return false;
		scales[i] = scale;
	}
	for (int i = 0; column.nulls && i < n; i++)
	{
		if (column.nulls[ids[i]])
		{
			units[i] = 0;
			scales[i] = scale;
		}
	}
	return true;
}

/* Makes the very bytes that the server would. */
Datum
aj_decimal_write(int64 units, int scale, char *space)
{
	const int places =
		(scale + AJ_DECIMALS_PER_DIGIT - 1) / AJ_DECIMALS_PER_DIGIT;
	const uint32 padding =
		(uint32) aj_powers_of_ten[places * AJ_DECIMALS_PER_DIGIT - scale];
	uint64 rest = units < 0 ? -(uint64) units : (uint64) units;
	uint16 *words = (uint16 *) (space + VARHDRSZ);
	uint16 digits[AJ_MAX_WRITTEN_DIGITS];
	uint32 carry = 0;
	int ndigits = 0;
	int zeros = 0;
	int weight;

	for (; rest != 0 || carry != 0; rest /= AJ_NUMERIC_BASE)
	{
		carry += (uint32) (rest % AJ_NUMERIC_BASE) * padding;
		digits[ndigits++] = (uint16) (carry % AJ_NUMERIC_BASE);
		carry /= AJ_NUMERIC_BASE;
	}
	while (zeros < ndigits && digits[zeros] == 0)
		zeros++;
	weight = ndigits > 0 ? ndigits - 1 - places : 0;
	*words++ =
		(uint16) (AJ_NUMERIC_SHORT | (units < 0 ? AJ_NUMERIC_NEGATIVE : 0) |
				  scale << 7 | (weight & 0x7F));
	while (ndigits > zeros)
		*words++ = digits[--ndigits];
	SET_VARSIZE(space, (char *) words - space);
	return PointerGetDatum(space);
}
