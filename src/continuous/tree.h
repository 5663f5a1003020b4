/*-------------------------------------------------------------------------
 *
 * tree.h
 *	  A continuous query as a tree of parts, each of which has a rule for how it changes.
 *
 * Every value that passes between parts is a field, with a number that is unique in the
 * query.  Field 7 is the column c7 in all generated SQL, and a Var with varattno 7 in
 * expressions.  So an expression stays the same whether it reads a table or its changes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_CONTINUOUS_TREE_H
#define AJ_CONTINUOUS_TREE_H

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/parsenodes.h"

#include "continuous/capture.h"
#include "script/script.h"

/* The expressions have this parameter in place of now(). */
#define AJ_CLOCK_PARAMETER 1

/* The extension as it is installed in this database. */
typedef struct AjInstallation
{
	Oid extension;
	Oid schema;

	/* This role owns the logs and the other helper tables, so that no user can read them. */
	Oid keeper;
	Oid capture_function;
	Oid guard_function;
	Oid hash_function;

	/* The table that has a row for each query that has been refreshed. */
	Oid status;
} AjInstallation;

typedef struct AjPart AjPart;

typedef struct AjField
{
	int number;
	Oid type;
	int32 typmod;
	Oid collation;

	/* The field comes from this part: from a table's attribute, or a block's expression. */
	const AjPart *home;
	AttrNumber attribute;
	Node *expression;

	/* An outer join may make it null, whatever its type allows. */
	bool is_padded;
} AjField;

/* A table that the query reads, under however many aliases.  log.c writes all but the first two fields. */
typedef struct AjSource
{
	Oid table;
	Bitmapset *attributes;

	Oid logs[AJ_LOG_SEGMENTS];
	Oid trigger;

	/* This changes with whatever can change the table's rows without logging them. */
	uint64 fingerprint;

	/* This changes only when a partition comes or goes. */
	uint64 partitions;

	/* Rows may yet change in that way, with no new fingerprint. */
	bool is_unsettled;

	/* The log has all of the table's changes since the last refresh. */
	bool is_trusted;
	int64 pending;
} AjSource;

typedef enum AjPartKind
{
	AJ_PART_TABLE,

	/* An inner join of any number of inputs, with conditions and computed fields. */
	AJ_PART_BLOCK,

	/* These have two inputs.  The last adds to each left row whether it has a match. */
	AJ_PART_LEFT,
	AJ_PART_SEMI,
	AJ_PART_ANTI,
	AJ_PART_MARK,

	/* GROUP BY or DISTINCT over one input, kept in a helper table. */
	AJ_PART_GROUPS
} AjPartKind;

typedef enum AjTotalKind
{
	AJ_TOTAL_COUNT,
	AJ_TOTAL_SUM,

	/* Rounding keeps a value from being taken out of this sum again. */
	AJ_TOTAL_FLOAT_SUM,
	AJ_TOTAL_EXTREME,

	/* This is not stored.  Its argument is a subkey, and it is computed from those. */
	AJ_TOTAL_DISTINCT
} AjTotalKind;

/* An aggregate as it is kept for a group.  An average is two of these. */
typedef struct AjTotal
{
	AjTotalKind kind;
	Oid function;

	/* This is NULL for count(*). */
	AjField *argument;
	AjField *result;

	/* A sum is null when this count of its values is 0. */
	const struct AjTotal *count;

	/* An extreme is a value that no other precedes by this operator. */
	Oid order;
} AjTotal;

/*
 * The state has a row for each value of the keys and the subkeys.  Subkeys tell apart rows
 * of one group that must be taken out of it separately, such as numbers of different scale.
 */
typedef struct AjGroups
{
	List *keys;
	List *subkeys;

	/* The first of these is count(*). */
	List *totals;
	Oid table;
} AjGroups;

/* A copy of a table whose rows are ranges, with an index that finds those around a value. */
typedef struct AjRanges
{
	const AjPart *ranges;
	const AjPart *values;

	/* Each has an expression of "ranges" first, and one of "values" second. */
	List *low;
	List *high;
	List *hashes;

	/* These follow the table's own in the copy. */
	List *fields;
	Oid table;
} AjRanges;

struct AjPart
{
	AjPartKind kind;
	int number;
	List *inputs;
	List *conditions;

	/* The numbers of the fields that it could return, and of those that it does. */
	Bitmapset *offers;
	Bitmapset *returns;

	/* It reads fields of a query around it, so its changes cannot be computed alone. */
	bool is_correlated;

	/* Each of these is for one kind of part. */
	AjSource *source;
	List *ranges;
	AjField *mark;
	AjGroups *groups;
};

/* This lives for one refresh.  Parts come after their inputs, and the last is the top. */
typedef struct AjTree
{
	const AjInstallation *home;
	List *fields;
	List *parts;
	List *sources;

	/* The result's columns, and those of them that a group keeps when its totals change. */
	List *outputs;
	List *identity;
	bool has_totals;

	/* A hash of the definitions of the query, its views and its functions. */
	uint64 shape;

	/* A hash of the OIDs of its tables of state. */
	uint64 helpers;
} AjTree;

/* A block in the making.  Conditions on fields that its inputs lack wait for a join above. */
typedef struct AjPile
{
	List *inputs;
	List *conditions;
} AjPile;

/* tree.c */
extern AjField *aj_tree_add_field(AjTree *tree, AjPart *home, Oid type,
								  int32 typmod, Oid collation);
extern AjField *aj_tree_compute(AjTree *tree, AjPart *block, Node *expression);
extern AjPart *aj_tree_add_part(AjTree *tree, AjPartKind kind, List *inputs,
								List *conditions);
extern AjPart *aj_tree_collapse(AjTree *tree, AjPile *pile);
extern void aj_tree_prune(AjTree *tree);
extern List *aj_tree_fields(const AjTree *tree, const Bitmapset *numbers);
extern Bitmapset *aj_fields_in(void *expression);
extern bool aj_reads_clock(void *expression);
extern List *aj_field_names(const List *fields, const char *alias);
extern char *aj_field_definitions(const List *fields);
extern TupleDesc aj_field_columns(const List *fields, const char *weight);

/* translate.c */
extern AjTree *aj_translate(const AjInstallation *home, Query *query);

/* totals.c */
extern List *aj_translate_groups(AjTree *tree, AjPile *pile, List *keys,
								 List *expressions);
extern bool aj_equals_are_identical(Node *expression);

/* refusals.c */
extern void aj_refuse(const char *construct);
extern void aj_check_query(const Query *query, bool is_existence_test);
extern void aj_check_table(Relation table, bool with_children);
extern void aj_check_functions(AjTree *tree, Node *node);

/* Tells the versions of a catalog's row apart, also those of one transaction. */
static inline uint64
aj_row_version(HeapTuple row)
{
	return (uint64) HeapTupleHeaderGetRawXmin(row->t_data) << 32 |
		   HeapTupleHeaderGetRawCommandId(row->t_data);
}

static inline void
aj_tree_note(AjTree *tree, uint64 fact)
{
	tree->shape = hash_combine64(tree->shape, fact);
}

static inline Node *
aj_field_var(const AjField *field)
{
	return (Node *) makeVar(1, (AttrNumber) field->number, field->type,
							field->typmod, field->collation, 0);
}

static inline char *
aj_field_name(const AjField *field)
{
	return psprintf("c%d", field->number);
}

#endif
