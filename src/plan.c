/*-------------------------------------------------------------------------
 *
 * plan.c
 *	  Store a plan in a CustomScan, and get it back for a run.
 *
 * One description of the plan's fields serves both directions.  Expressions
 * go to custom_exprs, where the planner fixes their references and sees their
 * parameters; everything else goes to custom_private as plain nodes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/value.h"

#include "compat.h"
#define AJ_WRITES_PLAN
#include "plan.h"

/* This is the Makefile's checksum of the source, made to fit a positive Integer. */
#define AJ_BUILD_NUMBER ((int) (AJ_BUILD % PG_INT32_MAX) + 1)

/* The elements of custom_private. */
typedef enum AjPrivateItem
{
	/*
	 * This names the build that made the plan.  Citus reads it, and must find a plain
	 * node.
	 */
	AJ_PRIVATE_BUILD,
	AJ_PRIVATE_BYTES,
	AJ_PRIVATE_NODES
} AjPrivateItem;

/* A list of nodes, with the place of the one that is to be read next. */
typedef struct AjNodeList
{
	List *items;
	int position;
} AjNodeList;

/* The state of one pass over a plan, which either stores its fields or reads them back. */
typedef struct AjCodec
{
	bool reading;

	/*
	 * Plain fields go into a bytea, expressions into "exprs", and other nodes into
	 * "nodes".
	 */
	StringInfoData bytes;
	AjNodeList nodes;
	AjNodeList exprs;
} AjCodec;

/* Codes any field that is made of plain bytes. */
static inline void
code_bytes(AjCodec *codec, void *field, int size)
{
	StringInfo bytes = &codec->bytes;

	if (codec->reading)
	{
		memcpy(field, bytes->data + bytes->cursor, size);
		bytes->cursor += size;
	}
	else
	{
		/* This is inlined for each field, since a small join is mostly planning. */
		if (unlikely(bytes->len + size >= bytes->maxlen))
			enlargeStringInfo(bytes, size);
		memcpy(bytes->data + bytes->len, field, size);
		bytes->len += size;
	}
}

static void *
code_node(AjCodec *codec, AjNodeList *nodes, void *node)
{
	if (codec->reading)
		return list_nth(nodes->items, nodes->position++);
	nodes->items = lappend(nodes->items, node);
	return node;
}

#define CODE(field) code_bytes(codec, &(field), sizeof(field))
#define CODE_NODE(field) ((field) = code_node(codec, &codec->nodes, field))
#define CODE_EXPR(field) ((field) = code_node(codec, &codec->exprs, field))
#define CODE_ARRAY(array, length, code_element) \
	do \
	{ \
		CODE(length); \
		if (codec->reading) \
			(array) = palloc0(sizeof(*(array)) * (length)); \
		for (int i = 0; i < (length); i++) \
			code_element(codec, &(array)[i]); \
	} while (0)

static void
code_member(AjCodec *codec, AjPlanMember *member)
{
	CODE_EXPR(member->expr);
	CODE(member->type);
	CODE(member->inputs);
	CODE(member->input);
	CODE(member->distinct);
	CODE(member->null_fraction);
}

static void
code_key(AjCodec *codec, AjPlanKey *key)
{
	CODE(key->kind);
	CODE(key->family);
	CODE(key->collation);
	CODE_ARRAY(key->members, key->nmembers, code_member);
	CODE(key->inputs);
}

static void
code_index_qual(AjCodec *codec, AjPlanIndexQual *qual)
{
	CODE(qual->column);
	CODE(qual->key);
	CODE_EXPR(qual->value);
	CODE(qual->op);
	CODE(qual->bounds);
}

static void
code_lookup(AjCodec *codec, AjPlanLookup *lookup)
{
	CODE(lookup->index);
	CODE(lookup->first_key);
	CODE(lookup->keys);
	CODE(lookup->unique);
	CODE(lookup->index_only);
	CODE(lookup->rows);
	CODE_ARRAY(lookup->quals, lookup->nquals, code_index_qual);
}

static void
code_param_scan(AjCodec *codec, AjPlanParamScan *param_scan)
{
	CODE(param_scan->child);
	CODE(param_scan->finds);
	CODE(param_scan->after);
	CODE_EXPR(param_scan->args);
	CODE(param_scan->enforced);
	CODE(param_scan->cost);
	CODE(param_scan->is_lazy);
	CODE(param_scan->is_opaque);
	CODE(param_scan->may_stall);
}

static void
code_term(AjCodec *codec, AjPlanTerm *term)
{
	CODE_EXPR(term->other);
	CODE_EXPR(term->own);
	CODE(term->op);
	CODE(term->collation);
	CODE(term->own_op);
	CODE(term->is_deferrable);
	CODE(term->family);
	CODE(term->is_upper);
}

static void
code_indexable(AjCodec *codec, AjPlanIndexable *indexable)
{
	CODE(indexable->clause);
	CODE(indexable->after);
	CODE(indexable->order);
	CODE_ARRAY(indexable->terms, indexable->nterms, code_term);
}

static void
code_attribute(AjCodec *codec, AttrNumber *attribute)
{
	CODE(*attribute);
}

static void
code_part(AjCodec *codec, AjPlanPart *part)
{
	CODE(part->table);
	CODE(part->range_offset);
	CODE_ARRAY(part->attributes, part->nattributes, code_attribute);
}

static void
code_partition(AjCodec *codec, AjPlanPartition *partition)
{
	CODE(*partition);
}

static void
code_level(AjCodec *codec, AjPlanLevel *level)
{
	CODE(level->table);
	CODE(level->key);
	CODE_ARRAY(level->partitions, level->npartitions, code_partition);
}

static void
code_input(AjCodec *codec, AjPlanInput *input)
{
	String *name = codec->reading ? NULL : makeString(input->name);

	name = code_node(codec, &codec->nodes, name);
	input->name = strVal(name);
	CODE(input->role);
	CODE_EXPR(input->match_conditions);
	CODE_NODE(input->match_marks);
	CODE_EXPR(input->match_equalities);
	CODE(input->match_selectivity);
	CODE(input->after);
	CODE(input->hold);
	CODE(input->awaited_filter);
	CODE(input->stock_access);
	CODE(input->stock_after);
	CODE(input->child);
	CODE(input->recheck_child);
	CODE(input->order_index);
	CODE(input->is_backward);
	CODE(input->is_sampled);
	CODE(input->stock_child);
	CODE(input->first_column);
	CODE(input->ncolumns);
	CODE(input->tid_column);
	CODE_EXPR(input->filters);
	CODE(input->nmarks);
	CODE_NODE(input->filter_marks);
	CODE(input->keys);
	CODE(input->filter_keys);
	CODE_ARRAY(input->lookups, input->nlookups, code_lookup);
	CODE_ARRAY(input->param_scans, input->nparam_scans, code_param_scan);
	CODE_ARRAY(input->indexables, input->nindexables, code_indexable);
	CODE_ARRAY(input->parts, input->nparts, code_part);
	CODE_ARRAY(input->levels, input->nlevels, code_level);
	CODE(input->pruning_keys);
	CODE(input->has_tids);
	CODE(input->rows);
	CODE(input->tuples);
	CODE(input->pages);
	CODE(input->scan_cost);
	CODE(input->filter_cost);
	CODE(input->width);
	CODE(input->child_cost);
	CODE(input->may_be_slow);
	CODE(input->is_remote);
	CODE(input->read_lazily);
}

static void
code_condition(AjCodec *codec, AjPlanCondition *condition)
{
	CODE_EXPR(condition->expr);
	CODE(condition->inputs);
	CODE(condition->selectivity);
	CODE(condition->kind);
	CODE(condition->key);
	CODE(condition->input);
	CODE(condition->mark);
}

static void
code_sort_key(AjCodec *codec, AjPlanSortKey *key)
{
	CODE_EXPR(key->expr);
	CODE(key->op);
	CODE(key->collation);
	CODE(key->nulls_first);
}

static void
code_group_key(AjCodec *codec, AjPlanGroupKey *key)
{
	CODE_EXPR(key->expr);
	CODE(key->op);
	CODE(key->collation);
}

static void
code_aggregate(AjCodec *codec, AjPlanAggregate *aggregate)
{
	CODE(aggregate->function);
	CODE(aggregate->way);
	CODE(aggregate->is_distinct);
	CODE(aggregate->type);
	CODE(aggregate->op);
	CODE(aggregate->collation);
	CODE_EXPR(aggregate->args);
	CODE_EXPR(aggregate->filter);
	CODE(aggregate->inputs);
	CODE(aggregate->can_fail);
}

static void
code_set(AjCodec *codec, AjSet *set)
{
	CODE(*set);
}

static void
code_plan(AjCodec *codec, AjPlan *plan)
{
	CODE_ARRAY(plan->inputs, plan->ninputs, code_input);
	CODE_ARRAY(plan->keys, plan->nkeys, code_key);
	CODE(plan->inner);
	CODE(plan->held);
	CODE(plan->drivers);
	CODE(plan->keeps_driver);
	CODE(plan->is_paced);
	CODE(plan->spanning_keys);
	CODE(plan->has_guarded_keys);
	CODE_ARRAY(plan->conditions, plan->nconditions, code_condition);
	CODE_EXPR(plan->equalities);
	CODE_EXPR(plan->gates);
	CODE(plan->first_rows);
	CODE(plan->wanted_rows);
	CODE_ARRAY(plan->sort_keys, plan->nsort_keys, code_sort_key);
	CODE(plan->limit);
	CODE(plan->order_matters);
	CODE(plan->hash_tables);
	CODE(plan->has_rechecks);
	CODE(plan->rows);
	CODE(plan->query_id);
	CODE(plan->has_aggregation);
	CODE(plan->is_grouped);
	CODE_ARRAY(plan->group_keys, plan->ngroup_keys, code_group_key);
	CODE(plan->streams_groups);
	CODE(plan->groups_may_fail);
	CODE_ARRAY(plan->sets, plan->nsets, code_set);
	CODE_NODE(plan->groupings);
	CODE_ARRAY(plan->rank_keys, plan->nrank_keys, code_sort_key);
	CODE_EXPR(plan->bounds);
	CODE(plan->ranked_input);
	CODE(plan->group_inputs);
	CODE_ARRAY(plan->aggregates, plan->naggregates, code_aggregate);
	CODE(plan->is_partial);
	CODE_EXPR(plan->group_columns);
	CODE_ARRAY(plan->links, plan->nlinks, code_set);
}

void
aj_plan_encode(AjPlan *plan, CustomScan *scan)
{
	AjCodec codec = {.reading = false};

	initStringInfo(&codec.bytes);
	appendStringInfoSpaces(&codec.bytes, VARHDRSZ);
	code_plan(&codec, plan);
	SET_VARSIZE(codec.bytes.data, codec.bytes.len);
	scan->custom_private =
		list_make3(makeInteger(AJ_BUILD_NUMBER),
				   makeConst(BYTEAOID, -1, InvalidOid, -1,
							 PointerGetDatum(codec.bytes.data), false, false),
				   codec.nodes.items);
	scan->custom_exprs = codec.exprs.items;
}

/*
 * Raises an error if another build made the plan.  A worker loads the library anew, so
 * after an upgrade it may be given a plan in a layout that it does not know.
 */
void
aj_plan_check_build(const CustomScan *scan)
{
	if (intVal(list_nth(scan->custom_private, AJ_PRIVATE_BUILD)) !=
		AJ_BUILD_NUMBER)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "a parallel worker has another build of adaptive_join than its leader"),
			 errdetail(
				 "The library's file was replaced after this connection had loaded it."),
			 errhint("Reconnect.")));
}

/* Returns a new copy of the plan.  It shares the scan's expressions, which are read-only. */
AjPlan *
aj_plan_decode(const CustomScan *scan)
{
	AjPlan *plan = palloc0(sizeof(AjPlan));
	AjCodec codec = {
		.reading = true,
		.bytes.data = DatumGetPointer(
			list_nth_node(Const, scan->custom_private, AJ_PRIVATE_BYTES)
				->constvalue),
		.bytes.cursor = VARHDRSZ,
		.nodes.items = list_nth(scan->custom_private, AJ_PRIVATE_NODES),
		.exprs.items = scan->custom_exprs,
	};

	code_plan(&codec, plan);
	return plan;
}
