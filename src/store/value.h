/*-------------------------------------------------------------------------
 *
 * value.h
 *	  Types that kernels handle themselves, and the codes of key values.
 *
 * A key's value is reduced once to a 64-bit code.  Equal values have equal
 * codes.  For integers, short numerics and short strings the reverse holds too; other codes are
 * hashes, and a match must be confirmed on the values.
 *
 * Every by-value Datum in a column is sign-extended from its type's length, as
 * if read from a tuple, so that integers of any width compare as int64.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_VALUE_H
#define AJ_STORE_VALUE_H

#include "fmgr.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/datum.h"
#include "utils/uuid.h"

#include "compat.h"
#include "store/batch.h"

StaticAssertDecl(sizeof(Datum) == 8, "adaptive_join needs a 64-bit platform");

typedef enum AjValueKind
{
	AJ_VALUE_OTHER, /* only its operators know */
	AJ_VALUE_INT,
	AJ_VALUE_FLOAT,
	AJ_VALUE_BYTES,	 /* a varlena that compares like memcmp */
	AJ_VALUE_PADDED, /* the same, ignoring trailing blanks */
	AJ_VALUE_UUID
} AjValueKind;

/* A comparison operator, as the outcomes for which it is true. */
#define AJ_LESS 1
#define AJ_EQUAL 2
#define AJ_GREATER 4

/* Set in the code of a string that is too long to be its own code. */
#define AJ_CODE_IS_HASH (UINT64CONST(1) << 63)

/* How a numeric is stored when its header has two bytes; this never changes. */
#define AJ_NUMERIC_FORM_MASK 0xC000
#define AJ_NUMERIC_SHORT 0x8000
#define AJ_NUMERIC_NEGATIVE 0x2000
#define AJ_NUMERIC_SCALE(header) (((header) >> 7) & 0x3F)
#define AJ_NUMERIC_WEIGHT(header) (((header) &0x3F) - ((header) &0x40))
#define AJ_NUMERIC_BASE 10000
#define AJ_DECIMALS_PER_DIGIT 4

/* How one member of a key computes its codes. */
typedef struct AjKeyType
{
	AjValueKind kind;
	AjColumnType column;
	Oid collation;
	FmgrInfo hash; /* for AJ_VALUE_OTHER */
} AjKeyType;

typedef struct AjBytes
{
	const char *data;
	uint32 length;
} AjBytes;

extern int aj_comparison_outcomes(Oid op);
extern AjValueKind aj_operator_kind(Oid op, Oid collation, int *outcomes);
extern void aj_key_type_by_operator(AjKeyType *type, Oid op, Oid collation,
									AjColumnType column, bool right_side);
extern void aj_key_encode(AjKeyType *type, const AjColumn *column,
						  const uint32 *ids, int n, Datum *codes);
extern Datum aj_keep_value(Datum value, AjColumnType type,
						   MemoryContext context);

static inline Datum
aj_sign_extend(Datum value, int16 length)
{
	int unused_bits = 64 - 8 * length;

	return (Datum) ((int64) (value << unused_bits) >> unused_bits);
}

static inline bool
aj_is_toasted(Datum value)
{
	const char *pointer = DatumGetPointer(value);

	return VARATT_IS_EXTERNAL(pointer) || VARATT_IS_COMPRESSED(pointer);
}

/* The bytes that a value passed by reference takes, as it is. */
static inline Size
aj_value_size(Datum value, int16 length)
{
	return length == -1 ? VARSIZE_ANY(DatumGetPointer(value)) :
						  datumGetSize(value, false, length);
}

static inline uint64
aj_load_word(const char *data)
{
	uint64 word;

	memcpy(&word, data, sizeof(word));
	return word;
}

/* The bytes that count in a string or uuid, which must not be toasted. */
static pg_attribute_always_inline AjBytes
aj_value_bytes(Datum value, AjValueKind kind)
{
	const char *pointer = DatumGetPointer(value);
	AjBytes bytes = {pointer, UUID_LEN};

	if (kind == AJ_VALUE_UUID)
		return bytes;
	bytes.data = VARDATA_ANY(pointer);
	bytes.length = VARSIZE_ANY_EXHDR(pointer);
	for (; kind == AJ_VALUE_PADDED && bytes.length >= 8; bytes.length -= 8)
	{
		/* The last byte is the lowest here, whatever the machine's order. */
		const uint64 others =
			pg_ntoh64(aj_load_word(bytes.data + bytes.length - 8)) ^
			UINT64CONST(0x2020202020202020);

		if (others != 0)
			return (AjBytes){bytes.data,
							 bytes.length - pg_rightmost_one_pos64(others) / 8};
	}
	while (kind == AJ_VALUE_PADDED && bytes.length > 0 &&
		   bytes.data[bytes.length - 1] == ' ')
		bytes.length--;
	return bytes;
}

/* Most strings here are too short to repay a call to memcmp. */
static inline bool
aj_bytes_equal(AjBytes a, AjBytes b)
{
	if (a.length != b.length)
		return false;
	if (a.length < 8)
	{
		char differs = 0;

		for (uint32 i = 0; i < a.length; i++)
			differs |= a.data[i] ^ b.data[i];
		return differs == 0;
	}
	if (a.length <= 16)
		return aj_load_word(a.data) == aj_load_word(b.data) &&
			   aj_load_word(a.data + a.length - 8) ==
				   aj_load_word(b.data + a.length - 8);
	return memcmp(a.data, b.data, a.length) == 0;
}

/* Folds a word into a hash, whose upper half is the better one. */
static inline uint64
aj_hash_word(uint64 hash, uint64 word)
{
	hash = (hash ^ word) * UINT64CONST(0x9E3779B97F4A7C15);
	return (hash ^ (hash >> 32)) * UINT64CONST(0xD6E8FEB86659FD93);
}

#endif
