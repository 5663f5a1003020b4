/*-------------------------------------------------------------------------
 *
 * ranges.c
 *	  Index the rows of a table that are ranges, such as subscriptions, for the values that they hold.
 *
 * A B-tree on the lower bounds alone would pass half of the rows.  So each row gets a reach,
 * the least power of a base that covers its width, and a value looks back that far among the
 * rows of each reach.  The index is on a copy of the table, which refreshes keep up to date.
 * Its bounds are floats, which keep the order but may round, so the conditions are tested again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"

#include "continuous/refresh.h"

/* A larger base means fewer searches, and more entries passed over in each. */
#define AJ_REACH_BASE 64

/* The copy's own fields, in the order of its index. */
typedef enum AjRangeField
{
	AJ_RANGE_REACH,
	AJ_RANGE_HASH,
	AJ_RANGE_LOW,
	AJ_RANGE_HIGH
} AjRangeField;

static bool
is_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID ||
		   type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID;
}

static bool
is_time(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* The copy computes bounds for rows that the query might filter out first.  Integers and floats could overflow. */
static bool
may_fail(Node *node, void *context)
{
	if (node == NULL || IsA(node, Var) || IsA(node, Const))
		return false;
	if (IsA(node, OpExpr) ?
			((OpExpr *) node)->opno >= FirstNormalObjectId ||
				strstr("+-*", get_opname(((OpExpr *) node)->opno)) == NULL ||
				(exprType(node) != NUMERICOID && !is_time(exprType(node))) :
		IsA(node, FuncExpr) ?
			((FuncExpr *) node)->funcformat != COERCE_IMPLICIT_CAST :
			!IsA(node, RelabelType) && !IsA(node, List))
		return true;
	return expression_tree_walker(node, may_fail, context);
}

static bool
reads_only(Node *expression, const AjPart *part)
{
	const Bitmapset *fields = aj_fields_in(expression);

	return !bms_is_empty(fields) && bms_is_subset(fields, part->offers) &&
		   !aj_reads_clock(expression);
}

static Node *
hash_call(Oid function, Node *value, Oid collation)
{
	CollateExpr *collated = makeNode(CollateExpr);

	collated->arg = (Expr *) value;
	collated->collOid = collation;
	collated->location = -1;
	return (Node *) makeFuncExpr(
		function, INT4OID,
		list_make1(OidIsValid(collation) ? (Node *) collated : value),
		InvalidOid, collation, COERCE_EXPLICIT_CALL);
}

/* Notes the comparison if it is a bound or an equality.  "side" is the argument that the ranges have. */
static void
note_comparison(AjRanges *ranges, const OpExpr *comparison, int side,
				Bitmapset **keys)
{
	Node *own = list_nth(comparison->args, side);
	Node *other = list_nth(comparison->args, 1 - side);
	const Oid type = getBaseType(exprType(own));
	const char *name = get_opname(comparison->opno);
	Oid hashes[2];

	if (!reads_only(own, ranges->ranges) ||
		!reads_only(other, ranges->values) || may_fail(own, NULL))
		return;
	if (op_hashjoinable(comparison->opno,
						exprType(linitial(comparison->args))) &&
		op_strict(comparison->opno) &&
		get_op_hash_functions(comparison->opno, &hashes[0], &hashes[1]))
	{
		ranges->hashes = lappend(
			ranges->hashes,
			list_make2(
				hash_call(hashes[side], own, comparison->inputcollid),
				hash_call(hashes[1 - side], other, comparison->inputcollid)));
		*keys = bms_add_members(*keys, aj_fields_in(own));
	}
	else if (comparison->opno < FirstNormalObjectId &&
			 strchr("<>", name[0]) != NULL &&
			 (name[1] == '\0' || strcmp(name + 1, "=") == 0) &&
			 (is_number(type) ||
			  (is_time(type) && getBaseType(exprType(other)) == type)))
		*((name[0] == '<') == (side == 0) ? &ranges->low : &ranges->high) =
			list_make2(own, other);
}

/* With a unique index on some of the equalities, a value finds its one row without a copy. */
static bool
has_unique_index(const AjTree *tree, const AjPart *part, const Bitmapset *keys)
{
	Relation table = table_open(part->source->table, NoLock);
	Bitmapset *attributes = NULL;
	bool found = false;
	ListCell *cell;

	foreach(cell, aj_tree_fields(tree, keys))
		attributes =
			bms_add_member(attributes, ((AjField *) lfirst(cell))->attribute);
	foreach(cell, RelationGetIndexList(table))
	{
		HeapTuple tuple =
			SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
		const FormData_pg_index *index = (Form_pg_index) GETSTRUCT(tuple);
		bool is_covered = index->indisunique && index->indisvalid &&
						  heap_attisnull(tuple, Anum_pg_index_indpred, NULL);

		for (int i = 0; i < index->indnkeyatts; i++)
			is_covered &= bms_is_member(index->indkey.values[i], attributes);
		found |= is_covered;
		ReleaseSysCache(tuple);
	}
	table_close(table, NoLock);
	return found;
}

static void
consider_pair(AjTree *tree, AjPart *block, const AjPart *table,
			  const AjPart *values)
{
	AjRanges *ranges = palloc(sizeof(AjRanges));
	Bitmapset *keys = NULL;
	ListCell *cell;

	*ranges = (AjRanges){table, values};
	foreach(cell, block->conditions)
	{
		const OpExpr *comparison = lfirst(cell);

		for (int side = 0; side < 2 && IsA(comparison, OpExpr) &&
						   list_length(comparison->args) == 2;
			 side++)
			note_comparison(ranges, comparison, side, &keys);
	}
	if (ranges->low == NIL || ranges->high == NIL ||
		equal(strip_implicit_coercions(linitial(ranges->low)),
			  strip_implicit_coercions(linitial(ranges->high))) ||
		has_unique_index(tree, table, keys))
		return;
	for (int field = AJ_RANGE_REACH; field <= AJ_RANGE_HIGH; field++)
		ranges->fields = lappend(
			ranges->fields,
			aj_tree_add_field(tree, NULL,
							  field == AJ_RANGE_HASH ? INT4OID : FLOAT8OID, -1,
							  InvalidOid));
	block->ranges = lappend(block->ranges, ranges);

	/* A new unique index changes the helper tables, though no definition has changed. */
	aj_tree_note(tree, hash_combine(table->number, values->number));
}

void
aj_find_ranges(AjTree *tree, AjPart *block)
{
	ListCell *table;
	ListCell *values;

	foreach(table, block->inputs)
	{
		foreach(values, ((AjPart *) lfirst(table))->kind == AJ_PART_TABLE ?
							block->inputs :
							NIL)
		{
			if (lfirst(values) != lfirst(table))
				consider_pair(tree, block, lfirst(table), lfirst(values));
		}
	}
}

static List *
fields_of(const AjTree *tree, const AjRanges *ranges)
{
	return list_concat(aj_tree_fields(tree, ranges->ranges->returns),
					   ranges->fields);
}

Oid
aj_ranges_create_table(const AjTree *tree, const AjRanges *ranges,
					   const char *name)
{
	const List *fields = fields_of(tree, ranges);
	const Oid table = aj_create_helper(
		tree->home, name, aj_field_definitions(fields),
		aj_sql_list(aj_field_names(ranges->fields, NULL), ", "));
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, fields)
	{
		columns = lappend(columns, aj_field_var(lfirst(cell)));
		llast_node(Var, columns)->varattno =
			llast_node(Var, columns)->varattnosyn =
				(AttrNumber) list_length(columns);
	}
	aj_index_by_hash(tree->home, table, columns);
	return table;
}

/* Maps values to finite floats, in order.  NaN is the greatest value, and becomes the greatest float. */
static char *
position_sql(AjScript *script, Node *value)
{
	const Oid type = getBaseType(exprType(value));
	const char *number = aj_sql_expression(script, value);

	if (type == NUMERICOID || is_time(type))
		return psprintf("round(least(greatest(%s, -1e30), 1e30), 12)::float8",
						is_time(type) ?
							psprintf("extract(epoch FROM %s)", number) :
							number);
	return psprintf("least(greatest(%s::float8, -1e30::float8), 1e30::float8)",
					number);
}

static char *
hash_sql(AjScript *script, const AjRanges *ranges, int side)
{
	List *hashes = list_make1("0");
	ListCell *cell;

	foreach(cell, ranges->hashes)
		hashes = lappend(
			hashes, aj_sql_expression(script, list_nth(lfirst(cell), side)));
	return psprintf("(%s)", aj_sql_list(hashes, " # "));
}

/* Returns a query for the copy's rows, from those of the table in "item".  The weight may be NULL. */
static char *
copy_sql(AjRefresh *refresh, const AjRanges *ranges, const char *item,
		 const char *weight)
{
	AjScript *script = refresh->script;

	/* The factor makes up for the rounding of the logarithm. */
	return psprintf(
		"SELECT %1$s, power(%2$d, ceil(ln(greatest(high - low, 1e-9) * 1.001) / ln(%2$d::float8))), hash, low, high%3$s%4$s "
		"FROM (SELECT *, %5$s AS hash, %6$s AS low, %7$s AS high FROM %8$s WHERE %9$s IS NOT NULL AND %10$s IS NOT NULL OFFSET 0) r",
		aj_sql_list(aj_part_names(refresh, ranges->ranges), ", "),
		AJ_REACH_BASE, weight != NULL ? ", " : "", weight != NULL ? weight : "",
		hash_sql(script, ranges, 0),
		position_sql(script, linitial(ranges->low)),
		position_sql(script, linitial(ranges->high)), item,
		aj_sql_expression(script, linitial(ranges->low)),
		aj_sql_expression(script, linitial(ranges->high)));
}

/* Returns false if the copy lacks a row that the table has lost. */
static bool
apply_changes(AjRefresh *refresh, const AjRanges *ranges)
{
	AjScript *script = refresh->script;
	List *fields = fields_of(refresh->tree, ranges);
	AjSpool *logged = aj_log_changes(refresh, ranges->ranges);
	AjSpool *changes;
	bool is_applied;

	if (logged == NULL)
		return true;
	changes = aj_spool_create(script, aj_field_columns(fields, "weight"), true);
	aj_sql_add(
		script, AJ_PLAN_SERIAL, changes,
		copy_sql(refresh, ranges, logged->name, aj_spool_weight(logged)));
	aj_spool_free(script, logged);
	is_applied = aj_apply(script,
						  &(AjTarget){aj_sql_helper(script, ranges->table),
									  aj_field_names(fields, NULL), fields},
						  aj_spool_finish(script, changes)) >= 0;
	aj_spool_free(script, changes);
	return is_applied;
}

/* This depends only on the table's own log, so recomputing the query does not rebuild the copy. */
void
aj_ranges_update(AjRefresh *refresh, const AjRanges *ranges)
{
	if (ranges->ranges->source->is_trusted && apply_changes(refresh, ranges))
		return;
	aj_empty_helper(refresh->script, ranges->table);
	aj_sql_run(refresh->script, AJ_PLAN_SERIAL,
			   psprintf("INSERT INTO %s %s",
						aj_sql_helper(refresh->script, ranges->table),
						copy_sql(refresh, ranges,
								 aj_part_sql(refresh, ranges->ranges), NULL)));
}

/* Returns items for FROM with the table's present rows that may hold a value of the input before them. */
char *
aj_ranges_sql(AjRefresh *refresh, const AjRanges *ranges)
{
	AjScript *script = refresh->script;
	const char *copy = aj_sql_helper(script, ranges->table);
	const List *names = aj_field_names(ranges->fields, NULL);
	const char *reach = list_nth(names, AJ_RANGE_REACH);
	const AjSpool *reaches = aj_sql_rows(
		script, AJ_PLAN_BY_INDEX,
		psprintf(
			"WITH RECURSIVE r (reach) AS (SELECT min(%1$s) FROM %2$s UNION ALL SELECT (SELECT min(%1$s) FROM %2$s WHERE %1$s > reach) FROM r WHERE reach IS NOT NULL) "
			"SELECT reach FROM r WHERE reach IS NOT NULL",
			reach, copy));
	const int number = ranges->ranges->number;

	return psprintf(
		"LATERAL (SELECT %1$s AS hash, %2$s AS most, %3$s AS least OFFSET 0) v%4$d, "
		"LATERAL (SELECT %5$s FROM %6$s r, LATERAL (SELECT * FROM %7$s WHERE %8$s = r.reach AND %9$s = v%4$d.hash "
		"AND %10$s BETWEEN v%4$d.least - r.reach AND v%4$d.most AND %11$s >= v%4$d.least OFFSET 0) c) p%4$d",
		hash_sql(script, ranges, 1), position_sql(script, lsecond(ranges->low)),
		position_sql(script, lsecond(ranges->high)), number,
		aj_sql_list(aj_part_names(refresh, ranges->ranges), ", "),
		reaches->name, copy, reach, (char *) list_nth(names, AJ_RANGE_HASH),
		(char *) list_nth(names, AJ_RANGE_LOW),
		(char *) list_nth(names, AJ_RANGE_HIGH));
}
