/*-------------------------------------------------------------------------
 *
 * schema.c
 *	  The columns of one input, and where each comes from.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/sysattr.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"

#include "source/schema.h"

void
aj_key_type_init(AjKeyType *type, const AjPlanKey *key,
				 const AjPlanMember *member)
{
	type->kind = key->kind;
	type->column = aj_expr_type(member->expr);
	type->collation = key->collation;
	if (type->kind == AJ_VALUE_OTHER)
		fmgr_info(get_opfamily_proc(key->family, member->type, member->type,
									HASHSTANDARD_PROC),
				  &type->hash);
}

/* Prepares to compare two members' values, unless a kernel does that. */
void
aj_key_equality_init(FmgrInfo *equal, const AjPlanKey *key, Oid left, Oid right)
{
	if (key->kind == AJ_VALUE_OTHER)
		fmgr_info(get_opcode(get_opfamily_member(key->family, left, right,
												 HTEqualStrategyNumber)),
				  equal);
}

static int
add_column(AjSchema *schema, AjColumnDef def, AjColumnType type, bool stored)
{
	int column = schema->layout.ncolumns++;

	schema->columns[column] = def;
	schema->layout.types[column] = type;
	schema->layout.stored[column] = stored;
	return column;
}

static int
column_for_expr(AjSchema *schema, AjEvaluator *evaluator, Expr *expr)
{
	AjColumnDef def = {.origin = AJ_FROM_EXPR, .source = expr};
	AjColumnRef ref;

	if (aj_evaluator_find_column(evaluator, expr, &ref))
	{
		schema->layout.stored[ref.column] = true;
		return ref.column;
	}
	for (int column = 0; column < schema->layout.ncolumns; column++)
	{
		if (equal(schema->columns[column].source, expr))
			return column;
	}
	def.expr = aj_expr_compile_values(evaluator, expr);
	return add_column(schema, def, def.expr->type, true);
}

static AjKeyColumn *
add_key(AjSchema *schema, AjEvaluator *evaluator, const AjPlanKey *key,
		const AjPlanMember *member)
{
	AjKeyColumn *column = palloc0(sizeof(AjKeyColumn));

	aj_key_type_init(&column->type, key, member);
	aj_key_equality_init(&column->equal, key, member->type, member->type);
	column->values = column->codes =
		column_for_expr(schema, evaluator, member->expr);
	if (key->kind != AJ_VALUE_INT)
		column->codes = add_column(
			schema, (AjColumnDef){.origin = AJ_FROM_KEY, .key = column},
			AJ_WORD_TYPE, true);
	return column;
}

static void
add_scan_columns(AjSchema *schema, ScanState *node, const Bitmapset *needed)
{
	const AjPlanInput *input = schema->plan;
	List *scan_list = ((CustomScan *) node->ps.plan)->custom_scan_tlist;

	for (int column = 0; column < input->ncolumns; column++)
	{
		int place = input->first_column + column;
		Var *var = (Var *) list_nth_node(TargetEntry, scan_list, place)->expr;
		Form_pg_attribute attribute =
			TupleDescAttr(node->ss_ScanTupleSlot->tts_tupleDescriptor, place);
		AjColumnDef def = {.origin = AJ_FROM_SOURCE};

		if (column == input->tid_column)
		{
			schema->range_index = var->varno;
			schema->reads_tids |= input->has_tids;
			add_column(schema, (AjColumnDef){.origin = AJ_FROM_TID},
					   AJ_WORD_TYPE, input->has_tids);
			continue;
		}
		if (input->tid_column != AJ_NONE)
			def.attribute = var->varattno;
		schema->reads_tids |= def.attribute == SelfItemPointerAttributeNumber;
		add_column(schema, def,
				   (AjColumnType){attribute->attlen, attribute->attbyval},
				   bms_is_member(place, needed));
	}
}

/*
 * Lays out an input's columns.  "needed" has the places in the scan list that are read
 * after joining, and so must be stored.
 */
AjSchema *
aj_schema_create(const AjPlan *plan, int input, AjEvaluator *evaluator,
				 const Bitmapset *needed, int batch_size, int eflags)
{
	AjSchema *schema = palloc0(sizeof(AjSchema));
	const AjPlanInput *planned = &plan->inputs[input];
	EState *estate = evaluator->node->ps.state;
	int most_columns =
		planned->ncolumns + planned->nmarks + 2 +
		2 * aj_set_count(aj_set_union(planned->keys, planned->filter_keys));

	schema->input = input;
	schema->plan = planned;
	schema->batch_size = batch_size;
	schema->columns = palloc(sizeof(AjColumnDef) * most_columns);
	schema->layout.types = palloc(sizeof(AjColumnType) * most_columns);
	schema->layout.stored = palloc(sizeof(bool) * most_columns);
	add_scan_columns(schema, evaluator->node, needed);
	for (int i = 0; i < planned->nmarks; i++)
		add_column(schema, (AjColumnDef){.origin = AJ_FROM_MARK}, AJ_WORD_TYPE,
				   true);

	schema->keys = palloc0(sizeof(AjKeyColumn *) * plan->nkeys);
	aj_set_foreach(key, planned->keys)
		schema->keys[key] = add_key(schema, evaluator, &plan->keys[key],
									aj_plan_member(plan, key, input));

	aj_set_foreach(key, planned->filter_keys)
		schema->keys[key] = add_key(schema, evaluator, &plan->keys[key],
									aj_plan_member(plan, key, AJ_NONE));

	if (aj_role_has_last_pass(planned->role))
		schema->serial_column =
			add_column(schema, (AjColumnDef){.origin = AJ_FROM_SERIAL},
					   AJ_WORD_TYPE, true);

	if (schema->range_index != 0)
		schema->table_id = exec_rt_fetch(schema->range_index, estate)->relid;
	if (schema->range_index != 0 && planned->nparts == 0)
		schema->table =
			ExecOpenScanRelation(estate, schema->range_index, eflags);
	return schema;
}

/* Returns some of the input's own keys in n of its rows.  The caller frees the parts. */
AjKeys
aj_schema_keys(const AjSchema *schema, AjSet keys, AjRows *rows,
			   const uint32 *ids, int n, MemoryContext scratch)
{
	AjKeys result = {n, 0, palloc(sizeof(AjKeyPart) * aj_set_count(keys)),
					 scratch};

	aj_set_foreach(key, keys)
		aj_key_part_init(&result.parts[result.nparts++], schema->keys[key],
						 rows, ids);
	return result;
}

/*
 * Adds the newness column, for one of several streams.  No store may have been made for
 * the schema yet.
 */
void
aj_schema_add_newness(AjSchema *schema)
{
	schema->newness_column =
		add_column(schema, (AjColumnDef){.origin = AJ_FROM_NEWNESS},
				   (AjColumnType){sizeof(bool), true}, true);
}
