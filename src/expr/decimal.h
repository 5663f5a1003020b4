/*-------------------------------------------------------------------------
 *
 * decimal.h
 *	  Convert between numerics, as tables store them, and small decimals.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_DECIMAL_H
#define AJ_EXPR_DECIMAL_H

#include "store/value.h"

/* Its digits are unaligned words, the most significant first. */
typedef struct AjStoredNumeric
{
	const char *digits;
	int ndigits;
	int places; /* how many of them follow the point; it can be negative */
	int scale;	/* the decimals that are displayed */
	bool is_negative;
} AjStoredNumeric;

/* False for NaN, the infinities, and values that are toasted or have a long header. */
static inline bool
aj_numeric_open(Datum value, AjStoredNumeric *stored)
{
	AjBytes bytes;
	uint16 header;

	if (aj_is_toasted(value))
		return false;
	bytes = aj_value_bytes(value, AJ_VALUE_BYTES);
	memcpy(&header, bytes.data, sizeof(header));
	stored->digits = bytes.data + sizeof(header);
	stored->ndigits = (int) (bytes.length / sizeof(uint16)) - 1;
	stored->places = stored->ndigits - 1 - AJ_NUMERIC_WEIGHT(header);
	stored->scale = AJ_NUMERIC_SCALE(header);
	stored->is_negative = (header & AJ_NUMERIC_NEGATIVE) != 0;
	return (header & AJ_NUMERIC_FORM_MASK) == AJ_NUMERIC_SHORT;
}

static inline uint16
aj_numeric_digit(const AjStoredNumeric *stored, int i)
{
	uint16 digit;

	memcpy(&digit, stored->digits + sizeof(digit) * i, sizeof(digit));
	return digit;
}

/* A small decimal is an int64 over ten to the power of its scale, which is at most this. */
#define AJ_MAX_SMALL_SCALE 18

/* The most that one takes as a numeric, aligned. */
#define AJ_SMALL_NUMERIC_BYTES 24

/* The number "units" over ten to the power of "scale". */
typedef struct AjDecimal
{
	int128 units;
	int scale;
} AjDecimal;

extern const int64 aj_powers_of_ten[AJ_MAX_SMALL_SCALE + 1];

extern bool aj_decimals_read(const AjValues *from, int n, int64 *units,
							 uint8 *scales);
extern bool aj_decimal_divide(int64 dividend, int dividend_scale, int64 divisor,
							  int divisor_scale, AjDecimal *quotient);
extern Datum aj_decimal_write(int64 units, int scale, char *space);

#endif
