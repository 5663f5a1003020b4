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

typedef enum AjOrigin
{
	AJ_FROM_SOURCE,	 /* a table's attribute or a child plan's output */
	AJ_FROM_TID,	 /* the row's place in its table, as an integer */
	AJ_FROM_NEWNESS, /* the schema's "rows_are_new" when the row was read */
	AJ_FROM_MARK,	 /* an AjMark, which the tests of a guarded filter keep */
	AJ_FROM_EXPR,
	AJ_FROM_KEY /* the codes of an earlier column */
} AjOrigin;

typedef struct AjColumnDef
{
	AjOrigin origin;
	AttrNumber attribute; /* if the eddy opens the table */
	Expr *source;
	AjExpr *expr;
	AjKeyColumn *key;
} AjColumnDef;

typedef struct AjSchema
{
	int input;
	const AjPlanInput *plan;
	Index range_index; /* 0 unless the eddy opens the table */
	Oid table_id;
	Relation table; /* NULL if it has parts, since core keeps only those open */
	bool reads_tids; /* to retire rows by, or for a ctid column */
	int batch_size;
	AjLayout layout;
	AjColumnDef *columns;

	/* For each of the plan's keys; NULL if not on this input. */
	AjKeyColumn **keys;

	/* For one of several streams. */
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

/* Orders rows as a scan of the table meets them. */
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
