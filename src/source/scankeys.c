/*-------------------------------------------------------------------------
 *
 * scankeys.c
 *	  The scan keys of a B-tree lookup, and where their arguments come from.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sortsupport.h"

#include "source/scankeys.h"

/* Fewer keys than this hardly ever share an index page. */
#define AJ_MIN_SORTED_KEYS 8

/* This says where the argument of one scan key comes from. */
typedef struct AjArgument
{
	/* This is the fixed value, or NULL if the argument is a part of the probing keys. */
	AjExpr *value;

	/* In that case, these are the part's number and type. */
	int part;
	Oid type;

	/* The first sort prepares this. */
	SortSupportData order;
} AjArgument;

static void
add_scan_key(AjScanKeys *scan, int column, Oid op, AjArgument argument)
{
	Oid family = scan->index->rd_opfamily[column];
	int strategy;
	Oid left;
	Oid right;

	get_op_opfamily_properties(op, family, false, &strategy, &left, &right);
	ScanKeyEntryInitialize(
		&scan->keys[scan->nkeys], 0, (AttrNumber) (column + 1), strategy, right,
		scan->index->rd_indcollation[column], get_opcode(op), (Datum) 0);
	scan->arguments[scan->nkeys++] = argument;
}

/* The last four arguments are those of aj_btree_open(). */
void
aj_scan_keys_init(AjScanKeys *scan, Relation index, const AjPlanLookup *lookup,
				  AjExpr **values, AjSet keys, const Oid *key_types)
{
	*scan = (AjScanKeys){.index = index};
	scan->keys = palloc(sizeof(ScanKeyData) * lookup->nquals);
	scan->arguments = palloc(sizeof(AjArgument) * lookup->nquals);
	scan->detoasted = AllocSetContextCreate(
		CurrentMemoryContext, "eddy index keys", ALLOCSET_SMALL_SIZES);
	for (int i = 0; i < lookup->nquals; i++)
	{
		const AjPlanIndexQual *qual = &lookup->quals[i];

		if (qual->key == AJ_NONE)
			add_scan_key(scan, qual->column, qual->op,
						 (AjArgument){.value = values[i]});
		else if (aj_set_has(keys, qual->key))
		{
			int part =
				aj_set_count(aj_set_intersect(keys, aj_set_first(qual->key)));
			Oid op =
				get_opfamily_member(index->rd_opfamily[qual->column],
									index->rd_opcintype[qual->column],
									key_types[part], BTEqualStrategyNumber);

			add_scan_key(scan, qual->column, op,
						 (AjArgument){.part = part, .type = key_types[part]});
		}
	}
}

void
aj_scan_keys_load_fixed(AjScanKeys *scan)
{
	scan->has_null_value = false;
	for (int i = 0; i < scan->nkeys; i++)
	{
		if (scan->arguments[i].value)
		{
			NullableDatum value = aj_expr_constant(scan->arguments[i].value);

			scan->keys[i].sk_argument = value.value;
			scan->keys[i].sk_flags = value.isnull ? SK_ISNULL : 0;
			scan->has_null_value |= value.isnull;
		}
	}
}

static inline Datum
key_value(const AjKeys *keys, int part, uint32 position)
{
	return keys->parts[part].column->values[keys->parts[part].ids[position]];
}

static inline bool
is_toasted(const AjKeys *keys, int part, uint32 position)
{
	return keys->parts[part].type->column.length == -1 &&
		   aj_is_toasted(key_value(keys, part, position));
}

/*
 * Loads the arguments that are not fixed from one of the batch's keys, which must have no
 * null part.
 */
void
aj_scan_keys_load(AjScanKeys *scan, uint32 position)
{
	if (!scan->detoasted->isReset)
		MemoryContextReset(scan->detoasted);
	for (int i = 0; i < scan->nkeys; i++)
	{
		const int part = scan->arguments[i].part;
		Datum value;

		if (scan->arguments[i].value)
			continue;
		value = key_value(scan->batch, part, position);
		if (is_toasted(scan->batch, part, position))
		{
			MemoryContext caller = MemoryContextSwitchTo(scan->detoasted);

			value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
			MemoryContextSwitchTo(caller);
		}
		scan->keys[i].sk_argument = value;
	}
}

bool
aj_scan_keys_any_toasted(const AjScanKeys *scan, const uint32 *positions, int n)
{
	const AjKeys *keys = scan->batch;

	for (int part = 0; part < keys->nparts; part++)
	{
		for (int i = 0; i < n && keys->parts[part].type->column.length == -1;
			 i++)
		{
			if (is_toasted(keys, part, positions[i]))
				return true;
		}
	}
	return false;
}

static inline int
compare_keys(const uint32 *a, const uint32 *b, AjScanKeys *scan)
{
	for (int i = 0; i < scan->nkeys; i++)
	{
		AjArgument *argument = &scan->arguments[i];
		int order;

		if (argument->order.comparator == NULL)
			continue;
		order = ApplySortComparator(key_value(scan->batch, argument->part, *a),
									false,
									key_value(scan->batch, argument->part, *b),
									false, &argument->order);
		if (order != 0)
			return order;
	}
	return 0;
}

#define ST_SORT sort_positions
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE(a, b, scan) compare_keys(a, b, scan)
#define ST_COMPARE_ARG_TYPE AjScanKeys
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Puts positions in the batch in an order in which neighbours share pages. */
void
aj_scan_keys_sort(AjScanKeys *scan, uint32 *positions, int n)
{
	if (n < AJ_MIN_SORTED_KEYS)
		return;
	for (int i = 0; i < scan->nkeys; i++)
	{
		AjArgument *argument = &scan->arguments[i];
		Oid less;

		if (argument->value || argument->order.ssup_cxt)
			continue;
		argument->order.ssup_cxt = CurrentMemoryContext;
		argument->order.ssup_collation = scan->keys[i].sk_collation;
		less = get_opfamily_member(
			scan->index->rd_opfamily[scan->keys[i].sk_attno - 1],
			argument->type, argument->type, BTLessStrategyNumber);
		if (OidIsValid(less))
			PrepareSortSupportFromOrderingOp(less, &argument->order);
	}
	sort_positions(positions, n, scan);
}
