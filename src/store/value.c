/*-------------------------------------------------------------------------
 *
 * value.c
 *	  Recognise built-in comparisons, and compute the codes of key values.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "store/value.h"

#define AJ_TOP_BYTE (UINT64CONST(1) << 56)

/* A code has room for so many of a numeric's digits. */
#define AJ_CODE_DIGITS 3

static const struct
{
	const char *name;
	int outcomes;
} comparisons[] = {
	{"=", AJ_EQUAL},   {"<>", AJ_LESS | AJ_GREATER},
	{"<", AJ_LESS},	   {"<=", AJ_LESS | AJ_EQUAL},
	{">", AJ_GREATER}, {">=", AJ_GREATER | AJ_EQUAL},
};

/* Types of one group share a scale, whatever their widths. */
static const struct
{
	Oid type;
	Oid group;
	AjValueKind kind;
	bool collatable;
} known_types[] = {
	{INT4OID, INT8OID, AJ_VALUE_INT, false},
	{INT8OID, INT8OID, AJ_VALUE_INT, false},
	{INT2OID, INT8OID, AJ_VALUE_INT, false},
	{BOOLOID, BOOLOID, AJ_VALUE_INT, false},
	{DATEOID, DATEOID, AJ_VALUE_INT, false},
	{TIMEOID, TIMEOID, AJ_VALUE_INT, false},
	{TIMESTAMPOID, TIMESTAMPOID, AJ_VALUE_INT, false},
	{TIMESTAMPTZOID, TIMESTAMPTZOID, AJ_VALUE_INT, false},
	{FLOAT4OID, FLOAT8OID, AJ_VALUE_FLOAT, false},
	{FLOAT8OID, FLOAT8OID, AJ_VALUE_FLOAT, false},
	{TEXTOID, TEXTOID, AJ_VALUE_BYTES, true},
	{BPCHAROID, BPCHAROID, AJ_VALUE_PADDED, true},
	{BYTEAOID, BYTEAOID, AJ_VALUE_BYTES, false},
	{UUIDOID, UUIDOID, AJ_VALUE_UUID, false},
};

static int
find_known_type(Oid type)
{
	for (int i = 0; i < lengthof(known_types); i++)
	{
		if (known_types[i].type == type)
			return i;
	}
	return -1;
}

/* 0 unless it is a comparison.  A name is trusted only on an operator that is built in. */
int
aj_comparison_outcomes(Oid op)
{
	const char *name = op < FirstGenbkiObjectId ? get_opname(op) : "";

	for (int i = 0; i < lengthof(comparisons); i++)
	{
		if (strcmp(name, comparisons[i].name) == 0)
			return comparisons[i].outcomes;
	}
	return 0;
}

static bool
compares_bytewise(Oid collation, int outcomes)
{
	if (!OidIsValid(collation))
		return false;
	if (outcomes == AJ_EQUAL || outcomes == (AJ_LESS | AJ_GREATER))
		return get_collation_isdeterministic(collation);
	return aj_collation_is_c(collation);
}

/*
 * aj_operator_kind
 *		Say how a kernel can stand in for an operator, and for which outcomes
 *		of the comparison the operator is true.
 */
AjValueKind
aj_operator_kind(Oid op, Oid collation, int *outcomes)
{
	Oid left_type;
	Oid right_type;
	int left;
	int right;

	if (op >= FirstGenbkiObjectId)
		return AJ_VALUE_OTHER;
	op_input_types(op, &left_type, &right_type);
	left = find_known_type(left_type);
	right = find_known_type(right_type);
	if (left < 0 || right < 0 ||
		known_types[left].group != known_types[right].group)
		return AJ_VALUE_OTHER;
	*outcomes = aj_comparison_outcomes(op);
	if (*outcomes == 0 || (known_types[left].collatable &&
						   !compares_bytewise(collation, *outcomes)))
		return AJ_VALUE_OTHER;
	return known_types[left].kind;
}

/* For one side of a hashable equality.  Floats are equal where their bits are not. */
void
aj_key_type_by_operator(AjKeyType *type, Oid op, Oid collation,
						AjColumnType column, bool right_side)
{
	RegProcedure left;
	RegProcedure right;
	int outcomes;

	*type = (AjKeyType){aj_operator_kind(op, collation, &outcomes), column,
						collation};
	if (type->kind != AJ_VALUE_OTHER && type->kind != AJ_VALUE_FLOAT)
		return;
	if (!get_op_hash_functions(op, &left, &right))
		elog(ERROR, "operator %u has no hash function", op);
	type->kind = AJ_VALUE_OTHER;
	fmgr_info(right_side ? right : left, &type->hash);
}

/* Puts a value that some other code made into the form that columns hold. */
Datum
aj_keep_value(Datum value, AjColumnType type, MemoryContext context)
{
	MemoryContext caller;

	if (type.by_value)
		return aj_sign_extend(value, type.length);
	caller = MemoryContextSwitchTo(context);
	value = datumCopy(value, false, type.length);
	MemoryContextSwitchTo(caller);
	return value;
}

/* The loads overlap, so that there is no loop whose end would be mispredicted. */
static inline uint64
pack_short(const uint8 *data, uint32 length)
{
	uint32 head;
	uint32 tail;

	if (length == 0)
		return 0;
	if (length < 4)
		return data[0] | data[length / 2] << 8 | data[length - 1] << 16;
	memcpy(&head, data, sizeof(head));
	memcpy(&tail, data + length - 4, sizeof(tail));
#ifdef WORDS_BIGENDIAN
	return tail | (uint64) head << 8 * (length - 4);
#else
	return head | (uint64) tail << 8 * (length - 4);
#endif
}

/*
 * Up to seven bytes and their count fit in a word; longer strings are hashed.
 */
static inline uint64
encode_bytes(AjBytes bytes)
{
	uint64 code = bytes.length;

	if (bytes.length < 8)
		return code * AJ_TOP_BYTE |
			   pack_short((const uint8 *) bytes.data, bytes.length);
	for (uint32 i = 0; i + 8 < bytes.length; i += 8)
		code = aj_hash_word(code, aj_load_word(bytes.data + i));
	return aj_hash_word(code, aj_load_word(bytes.data + bytes.length - 8)) |
		   AJ_CODE_IS_HASH;
}

/*
 * A numeric of a few digits is its own code: its sign, its weight and its digits, which equal
 * values share whatever their scales and headers.  Returns false for any other.
 */
static inline bool
encode_numeric(AjBytes bytes, Datum *code)
{
	uint16 words[2 + AJ_CODE_DIGITS] = {0};
	const int nwords = (int) (bytes.length / sizeof(uint16));
	bool is_short;
	int weight;

	if (nwords > lengthof(words))
		return false;
	for (int i = 0; i < nwords; i++)
		memcpy(&words[i], bytes.data + sizeof(uint16) * i, sizeof(uint16));
	is_short = (words[0] & AJ_NUMERIC_SHORT) != 0;
	weight = is_short ? AJ_NUMERIC_WEIGHT(words[0]) : (int16) words[1];
	if ((words[0] & AJ_NUMERIC_FORM_MASK) == AJ_NUMERIC_FORM_MASK ||
		nwords + is_short > lengthof(words) || weight != (int8) weight)
		return false;
	*code = (uint8) weight << 1 |
			((words[0] &
			  (is_short ? AJ_NUMERIC_NEGATIVE : AJ_NUMERIC_FORM_MASK)) != 0);
	for (int i = 0; i < AJ_CODE_DIGITS; i++)
		*code = *code << 16 | words[2 - is_short + i];
	return true;
}

static pg_noinline Datum
encode_slowly(AjKeyType *type, Datum stored)
{
	const Datum value = type->column.length == -1 && aj_is_toasted(stored) ?
							PointerGetDatum(PG_DETOAST_DATUM_PACKED(stored)) :
							stored;
	Datum code;

	CHECK_FOR_INTERRUPTS();
	if (type->kind != AJ_VALUE_OTHER)
		code = encode_bytes(aj_value_bytes(value, type->kind));
	else if (type->hash.fn_oid != F_HASH_NUMERIC ||
			 !encode_numeric(aj_value_bytes(value, AJ_VALUE_BYTES), &code))
		code = DatumGetUInt32(
				   FunctionCall1Coll(&type->hash, type->collation, value)) |
			   AJ_CODE_IS_HASH;
	if (value != stored)
		pfree(DatumGetPointer(value));
	return code;
}

static pg_attribute_always_inline void
encode_column(AjKeyType *type, const AjColumn column, const uint32 *ids, int n,
			  Datum *codes, const AjValueKind kind)
{
	for (int i = 0; i < n; i++)
	{
		const uint32 row = ids[i];
		const Datum value = column.values[row];

		if (aj_column_is_null(&column, row))
			codes[row] = 0;
		else if (kind == AJ_VALUE_OTHER ||
				 (kind != AJ_VALUE_UUID && unlikely(aj_is_toasted(value))))
			codes[row] = encode_slowly(type, value);
		else
			codes[row] = encode_bytes(aj_value_bytes(value, kind));
	}
}

/*
 * aj_key_encode
 *		Compute codes[row] for the given rows of a column that is not an integer.
 *
 * Toasted values stay as they are: they may be a thousand times smaller.
 */
void
aj_key_encode(AjKeyType *type, const AjColumn *column, const uint32 *ids, int n,
			  Datum *codes)
{
	if (type->kind == AJ_VALUE_BYTES)
		encode_column(type, *column, ids, n, codes, AJ_VALUE_BYTES);
	else if (type->kind == AJ_VALUE_PADDED)
		encode_column(type, *column, ids, n, codes, AJ_VALUE_PADDED);
	else if (type->kind == AJ_VALUE_UUID)
		encode_column(type, *column, ids, n, codes, AJ_VALUE_UUID);
	else
		encode_column(type, *column, ids, n, codes, AJ_VALUE_OTHER);
}
