/*-------------------------------------------------------------------------
 *
 * compat.h
 *	  Every difference between PostgreSQL 15, 16, 17 and 18.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_COMPAT_H
#define AJ_COMPAT_H

/* A later version may give core's structs other meanings, and still compile. */
#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "adaptive_join supports only PostgreSQL 15 to 18"
#endif

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/stratnum.h"
#include "catalog/pg_proc.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "pgstat.h"
#include "portability/instr_time.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "storage/latch.h"
#include "storage/buf_internals.h"
#include "utils/acl.h"
#include "utils/guc_tables.h"
#include "utils/pg_locale.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#if PG_VERSION_NUM >= 160000
#include "nodes/queryjumble.h"
#include "varatt.h"
#else
#include "utils/queryjumble.h"
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* 15 leaves the entry points' visibility to the compiler's default. */
#if PG_VERSION_NUM < 160000
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#endif

#define AJ_SQL_FUNCTION(name) \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
	PG_FUNCTION_INFO_V1(name)

static inline int64
aj_nanoseconds(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
#if PG_VERSION_NUM >= 160000
	return INSTR_TIME_GET_NANOSEC(now);
#else
	return (int64) now.tv_sec * 1000000000 + now.tv_nsec;
#endif
}

static inline bool
aj_collation_is_c(Oid collation)
{
#if PG_VERSION_NUM >= 180000
	return pg_newlocale_from_collation(collation)->collate_is_c;
#else
	return lc_collate_is_c(collation);
#endif
}

/* May the role call the function? */
static inline AclResult
aj_function_acl(Oid function, Oid role)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE);
#else
	return pg_proc_aclcheck(function, role, ACL_EXECUTE);
#endif
}

/* The server's record of a setting, which must exist. */
static inline const struct config_generic *
aj_find_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
	return find_option(name, false, false, ERROR);
#else
	struct config_generic **setting = get_guc_variables();

	while (strcmp((*setting)->name, name) != 0)
		setting++;
	return *setting;
#endif
}

/* GROUP BY, without the columns that others determine. */
static inline List *
aj_group_clause(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 160000
	return root->processed_groupClause;
#else
	return root->parse->groupClause;
#endif
}

/* Is the table's column known to have no nulls? */
static inline bool
aj_column_is_not_null(PlannerInfo *root, const RelOptInfo *rel,
					  AttrNumber number)
{
#if PG_VERSION_NUM >= 170000
	return bms_is_member(number, rel->notnullattnums);
#else
	HeapTuple tuple =
		SearchSysCacheAttNum(root->simple_rte_array[rel->relid]->relid, number);
	const bool is_not_null =
		tuple != NULL && ((Form_pg_attribute) GETSTRUCT(tuple))->attnotnull;

	if (tuple != NULL)
		ReleaseSysCache(tuple);
	return is_not_null;
#endif
}

/* The pathkeys of GROUP BY, without those that 16 appends for an aggregate's ORDER BY. */
static inline List *
aj_group_order(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 160000
	return list_copy_head(root->group_pathkeys, root->num_groupby_pathkeys);
#else
	return root->group_pathkeys;
#endif
}

/* DISTINCT, without the columns that are redundant. */
static inline List *
aj_distinct_clause(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 160000
	return root->processed_distinctClause;
#else
	return root->parse->distinctClause;
#endif
}

/* Takes away the marks by which 18 says that a grouping set may have nulled a value. */
static inline void *
aj_without_set_marks(const PlannerInfo *root, void *exprs)
{
#if PG_VERSION_NUM >= 180000
	if (root->group_rtindex > 0)
		return remove_nulling_relids(
			exprs, bms_make_singleton(root->group_rtindex), NULL);
#endif
	return exprs;
}

/* Says that an aggregate must sort its arguments itself, if it wants them in some order. */
static inline void
aj_note_unsorted(Aggref *call)
{
#if PG_VERSION_NUM >= 160000
	call->aggpresorted = false;
#endif
}

/* Moves a new transition value into the aggregate's memory, and frees the old one. */
#if PG_VERSION_NUM >= 160000
#define aj_replace_transition_value ExecAggCopyTransValue
#else
#define aj_replace_transition_value ExecAggTransReparent
#endif

/* The parameters of ExecutorRun_hook, and the arguments that pass them on. */
#if PG_VERSION_NUM >= 180000
#define AJ_RUN_PARAMETERS \
	QueryDesc *query, ScanDirection direction, uint64 count
#define AJ_RUN_ARGUMENTS query, direction, count
#else
#define AJ_RUN_PARAMETERS \
	QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define AJ_RUN_ARGUMENTS query, direction, count, once
#endif

static inline void
aj_run_to_end(QueryDesc *query)
{
#if PG_VERSION_NUM >= 180000
	ExecutorRun(query, ForwardScanDirection, 0);
#else
	ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

static inline IndexScanDesc
aj_index_beginscan(Relation heap, Relation index, Snapshot snapshot, int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan(heap, index, snapshot, NULL, nkeys, 0);
#else
	return index_beginscan(heap, index, snapshot, nkeys, 0);
#endif
}

/* The root, pinned and locked, unless the index is empty. */
static inline Buffer
aj_btree_root(Relation index, Relation heap)
{
#if PG_VERSION_NUM >= 160000
	return _bt_getroot(index, heap, BT_READ);
#else
	return _bt_getroot(index, BT_READ);
#endif
}

static inline Oid
aj_relation_file(Relation relation)
{
#if PG_VERSION_NUM >= 160000
	return relation->rd_locator.relNumber;
#else
	return relation->rd_node.relNode;
#endif
}

static inline Oid
aj_buffer_file(const BufferDesc *buffer)
{
#if PG_VERSION_NUM >= 160000
	return buffer->tag.relNumber;
#else
	return buffer->tag.rnode.relNode;
#endif
}

/* Pins the buffer if it has that page. */
static inline bool
aj_pin_if_holding(Relation relation, BlockNumber block, Buffer buffer)
{
#if PG_VERSION_NUM >= 160000
	return ReadRecentBuffer(relation->rd_locator, MAIN_FORKNUM, block, buffer);
#else
	return ReadRecentBuffer(relation->rd_node, MAIN_FORKNUM, block, buffer);
#endif
}

/* Counts a pin of a cached page in pg_stat_io, which ReadRecentBuffer() does not. */
static inline void
aj_count_io_hit(BufferAccessStrategy strategy)
{
#if PG_VERSION_NUM >= 180000
	pgstat_count_io_op(IOOBJECT_RELATION, IOContextForStrategy(strategy),
					   IOOP_HIT, 1, 0);
#elif PG_VERSION_NUM >= 160000
	pgstat_count_io_op(IOOBJECT_RELATION, IOContextForStrategy(strategy),
					   IOOP_HIT);
#endif
}

/* Must each page be tested for "snapshot too old"? */
static inline bool
aj_snapshots_expire(void)
{
#if PG_VERSION_NUM >= 170000
	return false;
#else
	return OldSnapshotThresholdActive();
#endif
}

/*
 * The clauses that a join of two rels applies; the join must exist.  "sjinfo"
 * is NULL for an inner join.
 */
static inline List *
aj_join_clauses(PlannerInfo *root, RelOptInfo *join, RelOptInfo *left,
				RelOptInfo *right, SpecialJoinInfo *sjinfo)
{
	List *clauses = NIL;

	if (sjinfo == NULL)
	{
		sjinfo = makeNode(SpecialJoinInfo);
		sjinfo->jointype = JOIN_INNER;
		sjinfo->min_lefthand = sjinfo->syn_lefthand = left->relids;
		sjinfo->min_righthand = sjinfo->syn_righthand = right->relids;
	}
#if PG_VERSION_NUM >= 160000
	build_join_rel(root, join->relids, left, right, sjinfo, NIL, &clauses);
#else
	build_join_rel(root, join->relids, left, right, sjinfo, &clauses);
#endif
	return clauses;
}

/* Rewrites expressions or RestrictInfos over partitioned tables for one of their partitions' rels. */
static inline void *
aj_for_partition(PlannerInfo *root, void *node, RelOptInfo *rel)
{
	if (!IS_OTHER_REL(rel))
		return node;
#if PG_VERSION_NUM >= 160000
	return adjust_appendrel_attrs_multilevel(root, node, rel, rel->top_parent);
#else
	return adjust_appendrel_attrs_multilevel(root, node, rel->relids,
											 rel->top_parent_relids);
#endif
}

/* The type that a join would have with its sides swapped, if it is a right one. */
static inline JoinType
aj_left_join_type(JoinType type)
{
#if PG_VERSION_NUM >= 180000
	if (type == JOIN_RIGHT_SEMI)
		return JOIN_SEMI;
#endif
#if PG_VERSION_NUM >= 160000
	if (type == JOIN_RIGHT_ANTI)
		return JOIN_ANTI;
#endif
	return type == JOIN_RIGHT ? JOIN_LEFT : type;
}

static inline List *
aj_set_op_subpaths(const SetOpPath *path)
{
#if PG_VERSION_NUM >= 180000
	return list_make2(path->leftpath, path->rightpath);
#else
	return list_make1(path->subpath);
#endif
}

/* The caller must free the set, also after an error. */
static inline WaitEventSet *
aj_create_wait_event_set(int nevents)
{
#if PG_VERSION_NUM >= 170000
	return CreateWaitEventSet(NULL, nevents);
#else
	return CreateWaitEventSet(CurrentMemoryContext, nevents);
#endif
}

/* Costs sorting a path's rows as the query wants them. */
static inline void
aj_cost_sort(Path *sort, PlannerInfo *root, const Path *input)
{
#if PG_VERSION_NUM >= 180000
	cost_sort(sort, root, root->query_pathkeys, input->disabled_nodes,
			  input->total_cost, input->rows, input->pathtarget->width, 0,
			  work_mem, root->limit_tuples);
	if (!enable_sort)
		sort->total_cost += disable_cost;
#else
	cost_sort(sort, root, root->query_pathkeys, input->total_cost, input->rows,
			  input->pathtarget->width, 0, work_mem, root->limit_tuples);
#endif
}

static inline bool
aj_pathkey_descends(const PathKey *key)
{
#if PG_VERSION_NUM >= 180000
	return key->pk_cmptype == COMPARE_GT;
#else
	return key->pk_strategy == BTGreaterStrategyNumber;
#endif
}

/* Has core pruned the partition before execution, so that it cannot be opened? */
static inline bool
aj_was_pruned_at_start(const EState *estate, Index range_index)
{
#if PG_VERSION_NUM >= 180000
	return !bms_is_member((int) range_index, estate->es_unpruned_relids);
#else
	return false;
#endif
}

/* Makes a path count as using as many disabled plan types as another. */
static inline void
aj_copy_disabled_nodes(Path *to, const Path *from)
{
#if PG_VERSION_NUM >= 180000
	to->disabled_nodes = from->disabled_nodes;
#endif
}

/* Plans a subquery of a level, for all of its rows. */
static inline PlannerInfo *
aj_plan_subquery(PlannerInfo *root, Query *query)
{
#if PG_VERSION_NUM >= 170000
	return subquery_planner(root->glob, query, root, false, 0, NULL);
#else
	return subquery_planner(root->glob, query, root, false, 0);
#endif
}

/* Gives the copy of a query level what only later versions have before its joins are planned. */
static inline void
aj_finish_level_copy(PlannerInfo *copy, const PlannerInfo *original)
{
#if PG_VERSION_NUM >= 160000
	copy->parse->rteperminfos = copyObject(original->parse->rteperminfos);
	copy->join_domains = list_make1(makeNode(JoinDomain));
#endif
}

/* Returns the rels that the query names, if core may have removed self-joins among them. */
static inline Relids
aj_possible_self_joins(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 180000
	return get_relids_in_jointree((Node *) root->parse->jointree, false, false);
#else
	return NULL;
#endif
}

static inline List *
aj_derived_clauses(const EquivalenceClass *class)
{
#if PG_VERSION_NUM >= 180000
	return class->ec_derives_list;
#else
	return class->ec_derives;
#endif
}

/* Returns an expression of a query that has not been planned, with what GROUP BY names in it. */
static inline Node *
aj_without_group_vars(Query *query, Node *expr)
{
#if PG_VERSION_NUM >= 180000
	return query->hasGroupRTE ? flatten_group_exprs(NULL, query, expr) : expr;
#else
	return expr;
#endif
}

/* Says that a new Append has no pruning at run time. */
static inline void
aj_prune_nothing(Append *append)
{
#if PG_VERSION_NUM >= 180000
	append->part_prune_index = -1;
#endif
}

/* Returns the place of an expression that a hash join evaluates for each outer row. */
static inline ExprState **
aj_outer_hash_key(HashJoinState *join)
{
#if PG_VERSION_NUM >= 180000
	return &join->hj_OuterHash;
#else
	return (ExprState **) &linitial(join->hj_OuterHashKeys);
#endif
}

/* Has the privileges on a table of a query checked for another role. */
static inline void
aj_check_as_user(Query *query, RangeTblEntry *entry, Oid role)
{
#if PG_VERSION_NUM >= 160000
	if (entry->perminfoindex != 0)
		list_nth_node(RTEPermissionInfo, query->rteperminfos,
					  entry->perminfoindex - 1)
			->checkAsUser = role;
#else
	entry->checkAsUser = role;
#endif
}

/* Was the table's file made in this transaction?  TRUNCATE then empties it in place. */
static inline bool
aj_has_new_file(Relation table)
{
#if PG_VERSION_NUM >= 160000
	const SubTransactionId renewed = table->rd_firstRelfilelocatorSubid;
#else
	const SubTransactionId renewed = table->rd_firstRelfilenodeSubid;
#endif

	return table->rd_createSubid != InvalidSubTransactionId ||
		   renewed != InvalidSubTransactionId;
}

/* For an entry of 18 that stands for a query's groups, returns their keys; or else NIL. */
static inline List *
aj_group_entry_keys(const RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 180000
	return entry->groupexprs;
#else
	return NIL;
#endif
}

/* Returns the expression of a virtual generated column, over Vars of varno 1, or NULL. */
static inline Node *
aj_virtual_column(Relation table, AttrNumber number)
{
#if PG_VERSION_NUM >= 180000
	if (TupleDescAttr(RelationGetDescr(table), number - 1)->attgenerated ==
		ATTRIBUTE_GENERATED_VIRTUAL)
		return build_generation_expression(table, number);
#endif
	return NULL;
}

#endif
