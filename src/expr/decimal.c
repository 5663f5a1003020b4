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

/* The server gives a quotient at least so many significant decimals. */
#define AJ_QUOTIENT_DECIMALS 16

/* This is as many digits as a small decimal can have. */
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

static bool
read_decimal(Datum value, int64 *units, uint8 *scale)
{
	AjStoredNumeric stored;
	int64 result = 0;
	int shift;

	if (!aj_numeric_open(value, &stored) ||
		stored.ndigits > AJ_MAX_SMALL_DIGITS ||
		stored.scale > AJ_MAX_SMALL_SCALE)
		return false;
	for (int i = 0; i < stored.ndigits; i++)
		result = result * AJ_NUMERIC_BASE + aj_numeric_digit(&stored, i);

	/* The last digit may have decimals beyond the scale, which are zero. */
	shift = stored.scale - AJ_DECIMALS_PER_DIGIT * stored.places;
	if (shift < 0 && shift > -AJ_DECIMALS_PER_DIGIT)
		result /= aj_powers_of_ten[-shift];
	else if (shift < 0 || shift > AJ_MAX_SMALL_SCALE ||
			 __builtin_mul_overflow(result, aj_powers_of_ten[shift], &result))
		return false;
	*units = stored.is_negative ? -result : result;
	*scale = (uint8) stored.scale;
	return true;
}

/*
 * The decimals of a last digit that are beyond the scale are zero.  Dividing those off is exact,
 * and so is a shift, and a product with the inverse of a power of five.
 */
static const uint64 inverse_fives[AJ_DECIMALS_PER_DIGIT] = {
	1, UINT64CONST(0xCCCCCCCCCCCCCCCD), UINT64CONST(0x8F5C28F5C28F5C29),
	UINT64CONST(0x1CAC083126E978D5)};

/* These keep the last so many digits of a little-endian word. */
static const uint64 digit_masks[AJ_MAX_SMALL_DIGITS + 1] = {
	0, UINT64CONST(0xFFFF000000000000), UINT64CONST(0xFFFFFFFF00000000),
	UINT64CONST(0xFFFFFFFFFFFF0000), PG_UINT64_MAX};

/*
 * Reads numerics from position i on, for as long as they have this scale, a few digits and the
 * one-byte header that tables give them.  Returns where it has stopped.
 *
 * No branch depends on the number of digits.  They are loaded as the word that ends with the last.
 * That may begin before the numeric, but within the header of its tuple or its allocation.
 */
static pg_attribute_always_inline int
read_run(const AjValues *from, int i, int n, int64 *units, int scale,
		 const bool has_nulls)
{
#ifndef WORDS_BIGENDIAN
	const uint64 pairs = UINT64CONST(0x0000FFFF0000FFFF);
	const int places =
		(scale + AJ_DECIMALS_PER_DIGIT - 1) / AJ_DECIMALS_PER_DIGIT;
	const int excess = places * AJ_DECIMALS_PER_DIGIT - scale;
	const uint64 inverse = inverse_fives[excess];
	const uint32 form = (AJ_NUMERIC_SHORT | scale << 7) << 8 | 1;
	const AjColumn column = from->column;
	const uint32 *ids = from->ids;

	for (; i < n; i++)
	{
		const uint8 *bytes =
			(const uint8 *) DatumGetPointer(column.values[ids[i]]);
		uint32 head;
		uint32 ndigits;
		uint32 length;
		uint64 word;

		units[i] = 0;
		if (has_nulls && column.nulls[ids[i]])
			continue;
		head = bytes[0] | (bytes[1] | bytes[2] << 8) << 8;
		ndigits = (bytes[0] >> 2) - 1U;

		/* This counts the digits that it would have down to the scale's last. */
		length = ((int8) (bytes[1] << 1) >> 1) + 1 + places;
		if (unlikely((head & 0xDF8001) != form ||
					 length > AJ_MAX_SMALL_DIGITS || ndigits > length))
			break;
		word = aj_load_word((const char *) bytes + (bytes[0] >> 1) -
							sizeof(word)) &
			   digit_masks[ndigits];
		word = (word & pairs) * AJ_NUMERIC_BASE + (word >> 16 & pairs);
		word = (uint64) (uint32) word * AJ_NUMERIC_BASE * AJ_NUMERIC_BASE +
			   (word >> 32);
		word = (word * aj_powers_of_ten[AJ_DECIMALS_PER_DIGIT *
										(Size) (length - ndigits)] >>
				excess) *
			   inverse;
		units[i] =
			head & AJ_NUMERIC_NEGATIVE << 8 ? -(int64) word : (int64) word;
	}
#endif
	return i;
}

/* False unless all n numerics are small decimals.  A null becomes zero, at another's scale. */
bool
aj_decimals_read(const AjValues *from, int n, int64 *units, uint8 *scales)
{
	uint8 scale = 0;
	int first = 0;

	for (int i = 0; i < n; i++)
	{
		units[i] = 0;
		if (aj_column_is_null(&from->column, from->ids[i]))
			continue;
		if (!read_decimal(from->column.values[from->ids[i]], &units[i], &scale))
			return false;
		i = (from->column.nulls ?
				 read_run(from, i + 1, n, units, scale, true) :
				 read_run(from, i + 1, n, units, scale, false)) -
			1;
		for (; first <= i; first++)
			scales[first] = scale;
	}
	memset(scales + first, scale, n - first);
	return true;
}

/* Returns the weight of a number's first digit, as a numeric has them, and puts that in *digit. */
static inline int
first_digit(uint64 units, int scale, uint64 *digit)
{
	int decimals = (pg_leftmost_one_pos64(units | 1) * 1233) >> 12;
	int weight;
	int dropped;

	decimals += decimals < AJ_MAX_SMALL_SCALE &&
				units >= (uint64) aj_powers_of_ten[decimals + 1];
	weight = units == 0 ? 0 : (decimals - scale) >> 2;
	dropped = AJ_DECIMALS_PER_DIGIT * weight + scale;
	*digit = dropped >= 0 ? units / aj_powers_of_ten[dropped] :
							units * aj_powers_of_ten[-dropped];
	return weight;
}

/*
 * Divides two small decimals as the server does: to sixteen significant decimals by its estimate, and
 * no fewer than either has.  Returns false if that would not fit.  The divisor must not be zero.
 */
bool
aj_decimal_divide(int64 dividend, int dividend_scale, int64 divisor,
				  int divisor_scale, AjDecimal *quotient)
{
	const uint64 above = dividend < 0 ? -(uint64) dividend : (uint64) dividend;
	const uint64 below = divisor < 0 ? -(uint64) divisor : (uint64) divisor;
	uint64 digits[2];
	int weight = first_digit(above, dividend_scale, &digits[0]) -
				 first_digit(below, divisor_scale, &digits[1]);
	int128 units = above;

	weight -= digits[0] <= digits[1];
	quotient->scale = Max(AJ_QUOTIENT_DECIMALS - AJ_DECIMALS_PER_DIGIT * weight,
						  Max(dividend_scale, divisor_scale));
	for (int shift = quotient->scale + divisor_scale - dividend_scale;
		 shift > 0; shift -= AJ_MAX_SMALL_SCALE)
	{
		if (__builtin_mul_overflow(
				units, aj_powers_of_ten[Min(shift, AJ_MAX_SMALL_SCALE)],
				&units))
			return false;
	}
	units = (int128) (((uint128) units + below / 2) / below);
	quotient->units = (dividend < 0) != (divisor < 0) ? -units : units;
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
