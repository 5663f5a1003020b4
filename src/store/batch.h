/*-------------------------------------------------------------------------
 *
 * batch.h
 *	  Columns, and batches of tuples that refer to them by row number.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_BATCH_H
#define AJ_STORE_BATCH_H

#include "set.h"

/* This bounds the buffers that a large adaptive_join.batch_size would ask for. */
#define AJ_MAX_BATCH_SIZE 16384

#define AJ_CACHE_LINE 64

/*
 * gcc takes a function that only prefetches for one without effects, and drops its calls.
 * The empty asm statement prevents that.
 */
static pg_attribute_always_inline void
aj_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ __volatile__("");
}

/* These are the typlen and typbyval of a column's type. */
typedef struct AjColumnType
{
	int16 length;
	bool by_value;
} AjColumnType;

#define AJ_WORD_TYPE ((AjColumnType){sizeof(Datum), true})

/* This holds the values of one column.  Both arrays are indexed by row number. */
typedef struct AjColumn
{
	/* This is NULL until the column has been decoded. */
	Datum *values;

	/* This may be NULL if no value is null. */
	bool *nulls;
} AjColumn;

/*
 * Rows of one input, whether stored or still on their pages.  A store or a chunk embeds
 * this.  "decode" fills in a column when it is first asked for.
 */
typedef struct AjRows
{
	AjColumn *columns;
	void (*decode)(struct AjRows *rows, int column);

	/* While this stays the same, so does the row that each number stands for.  A chunk has 0. */
	uint64 edition;
} AjRows;

/* This selects some of a column's values: value i is in row ids[i]. */
typedef struct AjValues
{
	AjColumnType type;
	AjColumn column;
	const uint32 *ids;
} AjValues;

/* This names one column of one input. */
typedef struct AjColumnRef
{
	int input;
	int column;
} AjColumnRef;

/*
 * Up to "capacity" tuples that all have the same inputs, the live ones.
 *
 * Tuple i consists of row ids[input][i] of rows[input], for each live input.  The batch
 * owns only the row numbers, so it is good only while those rows stay where they are.
 * Its owner keeps the arrays, and fills them again for each new set of tuples.
 */
typedef struct AjBatch
{
	int size;
	int capacity;
	AjSet live;
	uint32 **ids;
	AjRows **rows;
} AjBatch;

extern void aj_batch_init(AjBatch *batch, int ninputs, int capacity,
						  AjRows **rows);
extern uint32 *aj_batch_add_input(AjBatch *batch, int input);
extern void aj_batch_load(AjBatch *batch, int input, AjRows *rows, uint32 first,
						  int n);
extern void aj_batch_keep(AjBatch *batch, const uint32 *positions, int n);

extern AjValues aj_values_gather(const AjValues *values, int n,
								 const uint32 *sequence);
extern int aj_select_by_nullness(const AjColumn *column, const uint32 *ids,
								 int n, bool null, uint32 *kept);
extern bool aj_column_range(const Datum *values, uint32 nrows, uint64 limit,
							int64 *min, uint64 *size);

static inline AjColumn *
aj_rows_column(AjRows *rows, int column)
{
	if (rows->columns[column].values == NULL)
		rows->decode(rows, column);
	return &rows->columns[column];
}

static inline AjColumn *
aj_batch_column(const AjBatch *batch, AjColumnRef ref)
{
	return aj_rows_column(batch->rows[ref.input], ref.column);
}

static inline bool
aj_column_is_null(const AjColumn *column, uint32 row)
{
	return column->nulls != NULL && column->nulls[row];
}

/* Returns a view of n tuples.  "ids" is space for its pointers, one for each input. */
static inline AjBatch
aj_batch_slice(const AjBatch *batch, int first, int n, uint32 **ids)
{
	aj_set_foreach(input, batch->live)
		ids[input] = batch->ids[input] + first;
	return (AjBatch){n, n, batch->live, ids, batch->rows};
}

static inline void
aj_fill_sequence(uint32 *ids, uint32 first, int n)
{
	for (int i = 0; i < n; i++)
		ids[i] = first + i;
}

static inline void
aj_gather_ids(uint32 *to, const uint32 *from, const uint32 *positions, int n)
{
	for (int i = 0; i < n; i++)
		to[i] = from[positions[i]];
}

#endif
