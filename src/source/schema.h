/*-------------------------------------------------------------------------
 *
 * schema.h
 *	  The columns of one input, and where each comes from.
 *
 * First come the input's entries in the scan list, then the marks of its guarded filters,
 * and then the columns that the eddy computes for its keys.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SCHEMA_H
#define AJ_SOURCE_SCHEMA_H

#include "expr/expr.h"
#include "store/hashindex.h"

/* This says where a column's values come from. */
typedef enum AjOrigin
{
	/* The column is a table's attribute or a child plan's output. */
	AJ_FROM_SOURCE,

	/* It is the row's place in its table, as an integer. */
	AJ_FROM_TID,

	/* It has the value that the schema's "rows_are_new" had when the row was read. */
	AJ_FROM_NEWNESS,

	/* It is an AjMark, in which a guarded filter keeps its verdict on the row. */
	AJ_FROM_MARK,

	/* It has the numbers that aj_chunk_number() has given to the rows. */
	AJ_FROM_SERIAL,

	/* It is a key's expression, computed from other columns of the row. */
	AJ_FROM_EXPR,

	/* It has the key codes of an earlier column. */
	AJ_FROM_KEY
} AjOrigin;

/* This tells a chunk how to get the values of one column. */
typedef struct AjColumnDef
{
	AjOrigin origin;

	/* For AJ_FROM_SOURCE, this is set if the eddy opens the table, and is 0 otherwise. */
	AttrNumber attribute;

	/* For AJ_FROM_EXPR, these are the expression as planned and as compiled. */
	Expr *source;
	AjExpr *expr;

	/* For AJ_FROM_KEY, this is the key whose values are encoded. */
	AjKeyColumn *key;
} AjColumnDef;

/*
 * The columns of one input, as all of its chunks and SteMs have them.
 *
 * It is made when the executor starts, and lives as long as the eddy.  Only
 * "rows_are_new" changes after the eddy has been set up.
 */
typedef struct AjSchema
{
	int input;
	const AjPlanInput *plan;

	/* These identify the table if the eddy opens it, and are 0 otherwise. */
	Index range_index;
	Oid table_id;

	/* This is NULL also if the table has parts, since core keeps only those open. */
	Relation table;

	/* The rows' TIDs are needed, to retire rows by or for a ctid column. */
	bool reads_tids;

	int batch_size;
	AjLayout layout;
	AjColumnDef *columns;

	/* This has an entry for each of the plan's keys, NULL if it is not on this input. */
	AjKeyColumn **keys;

	/* Only an input with a last pass has this column; see eddy/input/unmatched.h. */
	int serial_column;

	/*
	 * Only one of several streams has a newness column.  eddy/flow/streams.c sets
	 * "rows_are_new" when the join starts again in the driven way.  The results made only
	 * of rows that were read before then have been returned already.
	 */
	int newness_column;
	bool rows_are_new;
} AjSchema;

extern AjSchema *aj_schema_create(const AjPlan *plan, int input,
								  AjEvaluator *evaluator,
								  const Bitmapset *needed, int batch_size,
								  int eflags);
extern void aj_schema_add_newness(AjSchema *schema);
extern AjKeys aj_schema_keys(const AjSchema *schema, AjSet keys, AjRows *rows,
							 const uint32 *ids, int n, MemoryContext scratch);
extern void aj_key_type_init(AjKeyType *type, const AjPlanKey *key,
							 const AjPlanMember *member);
extern void aj_key_equality_init(FmgrInfo *equal, const AjPlanKey *key,
								 Oid left, Oid right);

/* Returns a TID as an integer, which orders rows as a scan of the table meets them. */
static inline uint64
aj_tid_number(BlockNumber block, OffsetNumber offset)
{
	return (uint64) block << 16 | offset;
}

static inline BlockNumber
aj_tid_block(uint64 tid)
{
	return (BlockNumber) (tid >> 16);
}

static inline uint64
aj_tid_number_of(ItemPointer tid)
{
	return aj_tid_number(ItemPointerGetBlockNumber(tid),
						 ItemPointerGetOffsetNumber(tid));
}

#endif
