/*-------------------------------------------------------------------------
 *
 * deform.c
 *	  Decode a chunk's heap tuples one column at a time.
 *
 * The *prefix* is the attributes before the first that has a variable length.  There an offset
 * depends only on a row's nulls, so a column is read directly, at the same offset in every row
 * that has none before it.  Beyond it each row has a cursor.  All cursors move together, an
 * attribute at a time and never backwards, so any column that the input uses
 * is decoded as they pass it.  A run of fixed-width attributes without nulls
 * moves them all equally, and so only adds to one shared offset.
 *
 * Each call may be for fewer rows than the one before, but never for others.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/rel.h"

#include "source/deform.h"
#include "source/server/pages.h"

/* Tuples are prefetched so many ahead, as far as the last attribute may lie, and at most this far. */
#define AJ_TUPLES_AHEAD 32
#define AJ_MOST_REACH (3 * AJ_CACHE_LINE)

/* One pass steps over at most this many varlenas; there is a loop for each count. */
#define AJ_MOST_FUSED 4

/* A word has a bit for each attribute of the prefix, which is cut short to fit. */
#define AJ_MOST_PREFIX 32

/* This describes how one of the table's attributes lies in a tuple. */
typedef struct AjAttribute
{
	int16 length;
	bool by_value;

	/* The alignment is in bytes. */
	uint8 alignment;

	/* The attribute is this column of the input, or AJ_NONE if it is not used. */
	int column;

	/* Within the prefix, this is its offset in a row that has no null before it. */
	Size offset;
} AjAttribute;

/*
 * The layout of a table's tuples, and how far those of one chunk have been decoded.  It
 * belongs to the chunk and lives as long, and only this file writes it.
 */
struct AjDeformer
{
	AjScanChunk *chunk;
	TupleDesc desc;

	/* This has each column's attribute number, or 0 if the column is no attribute. */
	AttrNumber *numbers;

	/* The attributes are described up to the last one that the input uses. */
	int nattributes;
	int nprefix;
	AjAttribute *attributes;

	/* This stands in for the null bitmap of a tuple that has none. */
	bits8 *no_nulls;

	/* The other fields describe the chunk's present tuples, once "started" is set. */
	bool started;

	/* Some tuple was written before one of the attributes was added to the table. */
	bool has_short_tuples;

	bool has_nulls;

	/* These point at each row's data and at its null bitmap. */
	const char **data;
	const bits8 **bitmaps;

	/* These are the prefix's bits of each bitmap, and their AND. */
	uint32 *present;
	uint32 always_present;

	/* This is the AND of all bitmaps, of which so many bytes have been computed. */
	bits8 *never_null;
	int never_null_bytes;

	/*
	 * Attribute "next" starts at cursors[row] + offset, before alignment.  "cursors" is
	 * the array "data" until the rows' cursors move separately, and "moved" from then on.  They
	 * are not placed until a column beyond the prefix is wanted.
	 */
	int next;
	const char **cursors;
	const char **moved;
	Size offset;

	/* All cursors are known to have this alignment. */
	int alignment;
};

static uint8
alignment_bytes(char alignment)
{
	return att_align_nominal(1, alignment);
}

static void
describe_attributes(AjDeformer *deformer, Relation table)
{
	const int ncolumns = deformer->chunk->schema->layout.ncolumns;
	MemoryContext context = GetMemoryChunkContext(deformer);
	Size offset = 0;
	int n = 0;

	for (int column = 0; column < ncolumns; column++)
		n = Max(n, deformer->numbers[column]);
	deformer->desc = RelationGetDescr(table);
	deformer->nattributes = n;
	deformer->attributes =
		aj_resize(context, deformer->attributes, sizeof(AjAttribute) * n);
	for (int i = 0; i < n; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(deformer->desc, i);

		deformer->attributes[i] =
			(AjAttribute){attribute->attlen, attribute->attbyval,
						  alignment_bytes(attribute->attalign), AJ_NONE};
	}
	for (deformer->nprefix = 0;
		 deformer->nprefix < Min(n, AJ_MOST_PREFIX) &&
		 deformer->attributes[deformer->nprefix].length > 0;
		 deformer->nprefix++)
	{
		AjAttribute *attribute = &deformer->attributes[deformer->nprefix];

		attribute->offset = TYPEALIGN(attribute->alignment, offset);
		offset = attribute->offset + attribute->length;
	}
	for (int column = 0; column < ncolumns; column++)
	{
		if (deformer->numbers[column] > 0)
			deformer->attributes[deformer->numbers[column] - 1].column = column;
	}
	deformer->no_nulls = aj_resize(context, deformer->no_nulls, BITMAPLEN(n));
	memset(deformer->no_nulls, 0xFF, BITMAPLEN(n));
	deformer->never_null =
		aj_resize(context, deformer->never_null, BITMAPLEN(n));
}

AjDeformer *
aj_deformer_create(AjScanChunk *chunk)
{
	AjDeformer *deformer = palloc0(sizeof(AjDeformer));
	const AjSchema *schema = chunk->schema;

	deformer->chunk = chunk;
	deformer->numbers = palloc(sizeof(AttrNumber) * schema->layout.ncolumns);
	for (int column = 0; column < schema->layout.ncolumns; column++)
		deformer->numbers[column] = schema->columns[column].attribute;
	if (schema->table != NULL)
		describe_attributes(deformer, schema->table);
	deformer->data = palloc(sizeof(char *) * schema->batch_size);
	deformer->bitmaps = palloc(sizeof(bits8 *) * schema->batch_size);
	deformer->present = palloc(sizeof(uint32) * schema->batch_size);
	deformer->moved = palloc(sizeof(char *) * schema->batch_size);
	return deformer;
}

/* Prepares for chunks whose tuples come from one of the input's parts. */
void
aj_deformer_enter_part(AjDeformer *deformer, const AjPlanPart *part,
					   Relation table)
{
	memcpy(deformer->numbers, part->attributes,
		   sizeof(AttrNumber) * part->nattributes);
	describe_attributes(deformer, table);
}

void
aj_deformer_reset(AjDeformer *deformer)
{
	deformer->started = false;
}

/* Reads the first bytes of a bitmap that has at least "bits" bits.  Those beyond them are set. */
static inline uint32
first_bits(const bits8 *bitmap, int bits)
{
	uint32 word = bits < AJ_MOST_PREFIX ? PG_UINT32_MAX << bits : 0;

	for (int byte = 0; byte * BITS_PER_BYTE < bits; byte++)
		word |= (uint32) bitmap[byte] << byte * BITS_PER_BYTE;
	return word;
}

static void
read_headers(AjDeformer *deformer, const uint32 *ids, int n)
{
	HeapTupleHeader *tuples = deformer->chunk->tuples;
	const char **data = deformer->data;
	uint32 *present = deformer->present;
	const int nprefix = deformer->nprefix;
	const Size reach = Min(
		AJ_CACHE_LINE + sizeof(Datum) * deformer->nattributes, AJ_MOST_REACH);
	uint32 always_present = PG_UINT32_MAX;
	int fewest = MaxHeapAttributeNumber;

	deformer->has_nulls = false;
	for (int i = 0; i < n; i++)
	{
		uint32 row = ids[i];
		HeapTupleHeader tuple = tuples[row];
		int nattributes = HeapTupleHeaderGetNatts(tuple);

		if (i + AJ_TUPLES_AHEAD < n)
			aj_prefetch_range((const char *) tuples[ids[i + AJ_TUPLES_AHEAD]],
							  reach);
		data[row] = (const char *) tuple + tuple->t_hoff;
		fewest = Min(fewest, nattributes);
		present[row] = PG_UINT32_MAX;
		if (!(tuple->t_infomask & HEAP_HASNULL))
			continue;
		present[row] = first_bits(tuple->t_bits, Min(nprefix, nattributes));
		always_present &= present[row];
		deformer->has_nulls = true;
	}
	deformer->started = true;
	deformer->has_short_tuples = fewest < deformer->nattributes;
	deformer->always_present = always_present;
	deformer->cursors = NULL;
}

static bool
may_be_null(AjDeformer *deformer, int attribute, const uint32 *ids, int n)
{
	if (!deformer->has_nulls)
		return false;
	while (deformer->never_null_bytes <= attribute / 8)
	{
		int byte = deformer->never_null_bytes++;
		bits8 combined = 0xFF;

		for (int i = 0; i < n; i++)
			combined &= deformer->bitmaps[ids[i]][byte];
		deformer->never_null[byte] = combined;
	}
	return att_isnull(attribute, deformer->never_null);
}

/* Marks a column as decoded, and returns the arrays to decode it to. */
static AjColumn
claim_column(AjDeformer *deformer, int column, bool nullable)
{
	AjColumn *result = &deformer->chunk->rows.columns[column];

	*result = *aj_chunk_buffer(deformer->chunk, column);
	if (!nullable)
		result->nulls = NULL;
	return *result;
}

/* "width" is that of a value passed by value, and 0 for one by reference. */
static pg_attribute_always_inline Datum
load_value(const char *at, const int width)
{
	switch (width)
	{
		case 1:
			return (Datum) * (const int8 *) at;
		case 2:
			return (Datum) * (const int16 *) at;
		case 4:
			return (Datum) * (const int32 *) at;
		case 8:
			return *(const Datum *) at;
		default:
			return PointerGetDatum(at);
	}
}

/* Calls an always-inline function with the attribute's width as a literal. */
#define WITH_WIDTH(attribute, function, ...) \
	do \
	{ \
		if (!(attribute)->by_value) \
			function(__VA_ARGS__, 0); \
		else if ((attribute)->length == 4) \
			function(__VA_ARGS__, 4); \
		else if ((attribute)->length == 8) \
			function(__VA_ARGS__, 8); \
		else if ((attribute)->length == 2) \
			function(__VA_ARGS__, 2); \
		else \
			function(__VA_ARGS__, 1); \
	} while (0)

static pg_attribute_always_inline void
load_values(Datum *values, const char **bases, Size offset, const uint32 *ids,
			int n, const int width)
{
	for (int i = 0; i < n; i++)
		values[ids[i]] = load_value(bases[ids[i]] + offset, width);
}

/* Decodes an attribute that is at the same offset from each row's base. */
static void
load_column(AjDeformer *deformer, const AjAttribute *attribute,
			const char **bases, Size offset, const uint32 *ids, int n)
{
	Datum *values = claim_column(deformer, attribute->column, false).values;

	WITH_WIDTH(attribute, load_values, values, bases, offset, ids, n);
}

/*
 * Steps over a fixed-width attribute, branching neither on nulls nor on
 * padding.
 */
static pg_attribute_always_inline void
step_fixed(AjDeformer *deformer, AjColumn to, const uint32 *ids, int n,
		   const int width)
{
	static const Datum absent = 0;
	const int number = deformer->next;
	const AjAttribute attribute = deformer->attributes[number];
	const char **cursors = deformer->cursors;
	const char **moved = deformer->moved;
	const bits8 **bitmaps = deformer->bitmaps;
	const bool has_nulls = deformer->has_nulls;
	const Size offset = deformer->offset;

	for (int i = 0; i < n; i++)
	{
		uint32 row = ids[i];
		uintptr_t present =
			-(uintptr_t) (!has_nulls ||
						  (bitmaps[row][number / 8] >> (number % 8)) & 1);
		uintptr_t start = (uintptr_t) cursors[row] + offset;
		uintptr_t at = TYPEALIGN(attribute.alignment, start);

		moved[row] = (const char *) (start + ((at + attribute.length - start) &
											  present));
		if (to.values)
			to.values[row] =
				load_value((const char *) ((at & present) |
										   ((uintptr_t) &absent & ~present)),
						   width);
		if (to.nulls)
			to.nulls[row] = !present;
	}
}

/* Finds the varlena that follows, and returns its end. */
static pg_attribute_always_inline const char *
pass_varlena(const char **at, uint8 alignment)
{
	if (likely(VARATT_IS_1B(*at) && !VARATT_IS_1B_E(*at)))
		return *at + VARSIZE_1B(*at);

	/* Only a value with a long header is aligned, by zero bytes. */
	if (!VARATT_NOT_PAD_BYTE(*at))
		*at = (const char *) TYPEALIGN(alignment, *at);
	return *at + VARSIZE_ANY(*at);
}

/*
 * A table holds no other kind of variable length.  Callers pass a literal count and "nullable", so
 * that the inner loop is unrolled.
 */
static pg_attribute_always_inline void
step_varlenas(AjDeformer *deformer, const uint32 *ids, int n, const int count,
			  const bool nullable)
{
	const int first = deformer->next;
	const AjAttribute *attributes = &deformer->attributes[first];
	const char **cursors = deformer->cursors;
	const char **moved = deformer->moved;
	const bits8 **bitmaps = deformer->bitmaps;
	const Size offset = deformer->offset;
	AjColumn to[AJ_MOST_FUSED] = {0};

	for (int a = 0; a < count; a++)
	{
		if (attributes[a].column != AJ_NONE)
			to[a] = claim_column(deformer, attributes[a].column,
								 may_be_null(deformer, first + a, ids, n));
		if (to[a].nulls)
			memset(to[a].nulls, false, deformer->chunk->nrows);
	}
	for (int i = 0; i < n; i++)
	{
		const uint32 row = ids[i];
		const char *end = cursors[row] + offset;
		const uint32 present =
			nullable ? (bitmaps[row][first / 8] |
						bitmaps[row][(first + count - 1) / 8] << 8) >>
						   first % 8 :
					   PG_UINT32_MAX;

#pragma GCC unroll 4
		for (int a = 0; a < count; a++)
		{
			const char *at = end;

			if (likely(present >> a & 1))
				end = pass_varlena(&at, attributes[a].alignment);
			else if (to[a].nulls)
				to[a].nulls[row] = true;
			if (to[a].values)
				to[a].values[row] = PointerGetDatum(at);
		}
		moved[row] = end;
	}
}

static pg_attribute_always_inline void
step_some_varlenas(AjDeformer *deformer, const uint32 *ids, int n, int count,
				   const bool nullable)
{
	if (count == 4)
		step_varlenas(deformer, ids, n, 4, nullable);
	else if (count == 3)
		step_varlenas(deformer, ids, n, 3, nullable);
	else if (count == 2)
		step_varlenas(deformer, ids, n, 2, nullable);
	else
		step_varlenas(deformer, ids, n, 1, nullable);
}

/* Steps over a run of varlenas in one pass.  Returns false if there is none. */
static bool
step_run(AjDeformer *deformer, int target, const uint32 *ids, int n)
{
	bool nullable = false;
	int count = 0;

	for (int a = deformer->next; count < AJ_MOST_FUSED && a <= target &&
								 deformer->attributes[a].length < 0;
		 a++, count++)
		nullable |= may_be_null(deformer, a, ids, n);
	if (count == 0)
		return false;
	if (nullable)
		step_some_varlenas(deformer, ids, n, count, true);
	else
		step_some_varlenas(deformer, ids, n, count, false);
	deformer->next += count;
	deformer->cursors = deformer->moved;
	deformer->offset = 0;
	deformer->alignment = 1;
	return true;
}

/* Moves each row's cursor by itself over the next attribute, whose width is fixed. */
static void
step_cursors(AjDeformer *deformer, bool nullable, const uint32 *ids, int n)
{
	const AjAttribute *attribute = &deformer->attributes[deformer->next];
	AjColumn to = {NULL, NULL};

	if (attribute->column != AJ_NONE)
		to = claim_column(deformer, attribute->column, nullable);
	WITH_WIDTH(attribute, step_fixed, deformer, to, ids, n);

	deformer->cursors = deformer->moved;
	deformer->offset = 0;
	deformer->alignment = 1;
	if (!nullable && attribute->length % attribute->alignment == 0)
		deformer->alignment = attribute->alignment;
}

static void
advance(AjDeformer *deformer, const uint32 *ids, int n)
{
	const AjAttribute *attribute = &deformer->attributes[deformer->next];
	bool nullable = may_be_null(deformer, deformer->next, ids, n);

	if (!nullable && attribute->alignment <= deformer->alignment)
	{
		deformer->offset = TYPEALIGN(attribute->alignment, deformer->offset);
		if (attribute->column != AJ_NONE)
			load_column(deformer, attribute, deformer->cursors,
						deformer->offset, ids, n);
		deformer->offset += attribute->length;
	}
	else
		step_cursors(deformer, nullable, ids, n);
	deformer->next++;
}

/* Returns where the first n attributes of the prefix end in a row that has these of them. */
static inline Size
end_of(const AjDeformer *deformer, uint32 present, int n)
{
	Size offset = 0;

	for (int a = 0; a < n; a++)
	{
		const AjAttribute *attribute = &deformer->attributes[a];

		offset += (TYPEALIGN(attribute->alignment, offset) + attribute->length -
				   offset) &
				  -(Size) (present >> a & 1);
	}
	return offset;
}

static inline uint32
first_attributes(int n)
{
	return (uint32) ((UINT64CONST(1) << n) - 1);
}

static pg_attribute_always_inline void
load_despite_nulls(const AjDeformer *deformer, int target, AjColumn to,
				   const uint32 *ids, int n, const int width)
{
	const AjAttribute attribute = deformer->attributes[target];
	const uint32 wanted = first_attributes(target + 1);
	const uint32 *present = deformer->present;
	const char **data = deformer->data;

	for (int i = 0; i < n; i++)
	{
		const uint32 row = ids[i];

		if (likely((present[row] & wanted) == wanted))
			to.values[row] = load_value(data[row] + attribute.offset, width);
		else if (present[row] >> target & 1)
			to.values[row] = load_value(
				data[row] + TYPEALIGN(attribute.alignment,
									  end_of(deformer, present[row], target)),
				width);
		else
		{
			Assert(to.nulls != NULL);
			to.values[row] = (Datum) 0;
			to.nulls[row] = true;
		}
	}
}

static void
load_prefix_column(AjDeformer *deformer, int target, const uint32 *ids, int n)
{
	const AjAttribute *attribute = &deformer->attributes[target];
	AjColumn to;

	if ((~deformer->always_present & first_attributes(target + 1)) == 0)
	{
		load_column(deformer, attribute, deformer->data, attribute->offset, ids,
					n);
		return;
	}
	to = claim_column(deformer, attribute->column,
					  !(deformer->always_present >> target & 1));
	if (to.nulls)
		memset(to.nulls, false, deformer->chunk->nrows);
	WITH_WIDTH(attribute, load_despite_nulls, deformer, target, to, ids, n);
}

/* Puts the cursors at the end of the prefix. */
static void
place_cursors(AjDeformer *deformer, const uint32 *ids, int n)
{
	const int nprefix = deformer->nprefix;
	const Size usual = end_of(deformer, PG_UINT32_MAX, nprefix);

	for (int i = 0; i < n && deformer->has_nulls; i++)
	{
		HeapTupleHeader tuple = deformer->chunk->tuples[ids[i]];

		deformer->bitmaps[ids[i]] = (tuple->t_infomask & HEAP_HASNULL) ?
										tuple->t_bits :
										deformer->no_nulls;
	}
	deformer->never_null_bytes = 0;
	deformer->next = nprefix;
	deformer->cursors = deformer->data;
	deformer->offset = usual;
	deformer->alignment = MAXIMUM_ALIGNOF;
	if (deformer->always_present == PG_UINT32_MAX)
		return;
	for (int i = 0; i < n; i++)
	{
		const uint32 present = deformer->present[ids[i]];

		deformer->moved[ids[i]] =
			deformer->data[ids[i]] + (present == PG_UINT32_MAX ?
										  usual :
										  end_of(deformer, present, nprefix));
	}
	deformer->cursors = deformer->moved;
	deformer->offset = 0;
	deformer->alignment = 1;
}

/* Decodes with heap_getattr(), which knows the values of attributes that a tuple lacks. */
static void
load_column_by_tuple(AjDeformer *deformer, int target, const uint32 *ids, int n)
{
	const AjAttribute *attribute = &deformer->attributes[target];
	AjColumn to = claim_column(deformer, attribute->column, true);

	for (int i = 0; i < n; i++)
	{
		HeapTupleData tuple = {.t_data = deformer->chunk->tuples[ids[i]]};
		Datum value =
			heap_getattr(&tuple, target + 1, deformer->desc, &to.nulls[ids[i]]);

		to.values[ids[i]] = attribute->by_value ?
								aj_sign_extend(value, attribute->length) :
								value;
	}
}

/* Decodes one column of the chunk, and perhaps others, for the given rows. */
void
aj_deform_column(AjDeformer *deformer, int column, const uint32 *ids, int n)
{
	int target = deformer->numbers[column] - 1;

	if (!deformer->started)
		read_headers(deformer, ids, n);

	if (deformer->has_short_tuples)
		load_column_by_tuple(deformer, target, ids, n);
	else if (target < deformer->nprefix)
		load_prefix_column(deformer, target, ids, n);
	else
	{
		if (deformer->cursors == NULL)
			place_cursors(deformer, ids, n);
		while (deformer->next <= target)
		{
			if (!step_run(deformer, target, ids, n))
				advance(deformer, ids, n);
		}
	}
}
