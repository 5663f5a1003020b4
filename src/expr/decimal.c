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

static inline bool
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
	if (shift == -2) /* as for money; a literal divisor is much cheaper */
		result /= 100;
	else if (shift < 0 && shift > -AJ_DECIMALS_PER_DIGIT)
		result /= aj_powers_of_ten[-shift];
	else if (shift < 0 || shift > AJ_MAX_SMALL_SCALE ||
			 __builtin_mul_overflow(result, aj_powers_of_ten[shift], &result))
		return false;
	*units = stored.is_negative ? -result : result;
	*scale = (uint8) stored.scale;
	return true;
}

/* False unless all n numerics are small decimals.  A null becomes zero. */
bool
aj_decimals_read(const AjValues *from, int n, int64 *units, uint8 *scales)
{
	const AjColumn column = from->column;

	for (int i = 0; i < n; i++)
	{
		const uint32 row = from->ids[i];

		if (aj_column_is_null(&column, row))
			units[i] = scales[i] = 0;
		else if (!read_decimal(column.values[row], &units[i], &scales[i]))
			return false;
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
