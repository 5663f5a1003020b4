/*-------------------------------------------------------------------------
 *
 * index_ends.c
 *	  Look up only the least and greatest of each key's rows, at the two ends of an index.
 *
 * That is enough if the query takes no more than the minimum or maximum of one of the input's
 * columns, and has no aggregate that counts duplicates.  All rows will do as well, so the eddy
 * may still scan and hash the input.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/xact.h"
#include "catalog/pg_am.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "planner/cache.h"
#include "planner/guards.h"
#include "settings.h"

/* Two descents, one key at a time, cost as much as this many rows of a batched lookup. */
#define AJ_LEAST_ROWS_PER_KEY 24

/* What the query's output reads of an input. */
typedef struct AjExtremes
{
	/* These Aggrefs take a minimum or maximum of this column. */
	List *calls;
	Var *column;

	/* The other Vars are here, whatever their rel. */
	List *others;
} AjExtremes;

/* Returns false unless the query takes extremes of just one of the rel's columns. */
static bool
find_extremes(PlannerInfo *root, const RelOptInfo *rel, AjExtremes *extremes)
{
	List *output = list_make2(root->processed_tlist, root->parse->havingQual);
	ListCell *cell;

	foreach(cell,
			pull_var_clause((Node *) output, PVC_INCLUDE_AGGREGATES |
												 PVC_RECURSE_WINDOWFUNCS |
												 PVC_RECURSE_PLACEHOLDERS))
	{
		Aggref *call = lfirst(cell);
		const bool is_extreme = IsA(call, Aggref) && call->args != NIL &&
								OidIsValid(aj_extreme_operator(call->aggfnoid));
		Var *arg =
			is_extreme ?
				(Var *) aj_without_relabel(
					(Node *) linitial_node(TargetEntry, call->args)->expr) :
				NULL;

		if (arg != NULL && IsA(arg, Var) && arg->varno == (int) rel->relid &&
			call->aggorder == NIL && call->aggfilter == NULL)
		{
			if (extremes->column != NULL &&
				extremes->column->varattno != arg->varattno)
				return false;
			extremes->column = makeVar(arg->varno, arg->varattno, arg->vartype,
									   arg->vartypmod, arg->varcollid, 0);
			extremes->calls = lappend(extremes->calls, call);
			continue;
		}
		extremes->others = list_concat(
			extremes->others,
			pull_var_clause((Node *) call,
							PVC_RECURSE_AGGREGATES | PVC_RECURSE_PLACEHOLDERS));
	}
	return extremes->column != NULL && extremes->column->varattno > 0;
}

/* Is the column wanted only by those aggregates? */
static bool
is_only_aggregated(const RelOptInfo *rel, const AjExtremes *extremes)
{
	const Var *column = extremes->column;
	ListCell *cell;

	foreach(cell, extremes->others)
	{
		if (lfirst_node(Var, cell)->varno == column->varno &&
			lfirst_node(Var, cell)->varattno == column->varattno)
			return false;
	}
	return bms_equal(rel->attr_needed[column->varattno - rel->min_attr],
					 bms_make_singleton(0));
}

/* Returns the place of the column in an index that sorts it as the aggregates do, or AJ_NONE. */
static int
place_in(const IndexOptInfo *index, const AjExtremes *extremes)
{
	int place = 0;
	ListCell *cell;

	while (place < index->nkeycolumns &&
		   index->indexkeys[place] != extremes->column->varattno)
		place++;
	if (index->relam != BTREE_AM_OID || index->hypothetical || place == 0 ||
		place == index->nkeycolumns)
		return AJ_NONE;
	foreach(cell, extremes->calls)
	{
		const Aggref *call = lfirst(cell);

		if (!op_in_opfamily(aj_extreme_operator(call->aggfnoid),
							index->opfamily[place]) ||
			call->inputcollid != index->indexcollations[place])
			return AJ_NONE;
	}
	return place;
}

/* Are the values that the index takes to be equal the same in every way? */
static bool
has_equal_images(const IndexOptInfo *index, int place)
{
	const Oid type = index->opcintype[place];
	const Oid test = get_opfamily_proc(index->opfamily[place], type, type,
									   BTEQUALIMAGE_PROC);

	return OidIsValid(test) &&
		   DatumGetBool(OidFunctionCall1Coll(
			   test, index->indexcollations[place], ObjectIdGetDatum(type)));
}

/* Do the scan's rows agree in the index's earlier columns, and so in all that is read but that one? */
static bool
finds_one_key(const IndexPath *scan, int place)
{
	const IndexOptInfo *index = scan->indexinfo;
	Bitmapset *places = NULL;
	List *columns = list_make1_int(index->indexkeys[place]);
	ListCell *cell;

	foreach(cell, scan->indexclauses)
	{
		const IndexClause *clause = lfirst(cell);

		if (clause->indexcol >= place || clause->lossy ||
			!list_member_oid(clause->rinfo->mergeopfamilies,
							 index->opfamily[clause->indexcol]))
			continue;
		places = bms_add_member(places, clause->indexcol);
		if (index->indexkeys[clause->indexcol] != 0 &&
			has_equal_images(index, clause->indexcol))
			columns = lappend_int(columns, index->indexkeys[clause->indexcol]);
	}
	foreach(cell, index->rel->reltarget->exprs)
	{
		if (!IsA(lfirst(cell), Var) ||
			!list_member_int(columns, lfirst_node(Var, cell)->varattno))
			return false;
	}
	return bms_num_members(places) == place;
}

/* A row is more likely to be asked for the more rows share its key. */
static bool
has_long_keys(PlannerInfo *root, const IndexPath *scan)
{
	Node *key =
		(Node *) linitial_node(TargetEntry, scan->indexinfo->indextlist)->expr;
	Selectivity most_common;
	Selectivity bucket;

	estimate_hash_bucket_stats(root, key, 1, &most_common, &bucket);
	return Max(scan->indexselectivity, list_length(scan->indexclauses) == 1 ?
										   most_common * most_common :
										   0) *
			   scan->indexinfo->tuples >=
		   AJ_LEAST_ROWS_PER_KEY;
}

static List *
with_null_test(PlannerInfo *root, List *clauses, int place, Var *column)
{
	IndexClause *clause = makeNode(IndexClause);
	NullTest *test = makeNode(NullTest);
	int before = 0;

	test->arg = (Expr *) column;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	clause->rinfo = make_simple_restrictinfo(root, (Expr *) test);
	clause->indexquals = list_make1(clause->rinfo);
	clause->indexcol = (AttrNumber) place;
	while (before < list_length(clauses) &&
		   list_nth_node(IndexClause, clauses, before)->indexcol <= place)
		before++;
	return list_insert_nth(list_copy(clauses), before, clause);
}

/* The end that has the nulls skips them.  The other finds a row even if all values are null. */
static Path *
read_one_end(PlannerInfo *root, const IndexPath *whole, int place, Var *column,
			 bool is_first)
{
	IndexPath *scan = aj_copy_struct(whole, sizeof(IndexPath));
	Path *path;

	scan->path.pathkeys = NIL;
	scan->indexscandir =
		is_first ? ForwardScanDirection : BackwardScanDirection;
	if (scan->indexinfo->nulls_first[place] == is_first)
		scan->indexclauses =
			with_null_test(root, scan->indexclauses, place, column);
	path = (Path *) create_limit_path(
		root, scan->path.parent, &scan->path, NULL,
		(Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
						   Int64GetDatum(1), false, FLOAT8PASSBYVAL),
		LIMIT_OPTION_COUNT, 0, 1);
	path->param_info = scan->path.param_info;
	return path;
}

static Path *
read_ends(PlannerInfo *root, const IndexPath *scan, int place, Var *column)
{
	AppendPath *ends = aj_create_append(
		scan->path.parent,
		list_make2(read_one_end(root, scan, place, column, true),
				   read_one_end(root, scan, place, column, false)));

	ends->path.param_info = scan->path.param_info;
	ends->path.rows = list_length(ends->subpaths);
	return &ends->path;
}

/* Returns paths that give the rel's extremes for one key, whatever supplies that. */
static List *
find_paths(PlannerInfo *root, RelOptInfo *rel, bool is_parameterised)
{
	AjExtremes extremes = {0};
	List *paths = NIL;
	ListCell *index;
	ListCell *cell;

	if (!root->parse->hasAggs || rel->reloptkind != RELOPT_BASEREL ||
		rel->indexlist == NIL || root->simple_rte_array[rel->relid]->inh ||
		!enable_indexscan || IsolationIsSerializable() ||
		!find_extremes(root, rel, &extremes) ||
		!is_only_aggregated(rel, &extremes) || !aj_ignores_duplicates(root) ||
		aj_has_extension_paths(root, rel) ||
		!aj_can_plan_twice(root, rel->relids) || aj_rel_has_effects(root, rel))
		return NIL;
	foreach(index, rel->indexlist)
	{
		const int place = place_in(lfirst(index), &extremes);

		foreach(cell, place != AJ_NONE ?
						  aj_paths_of_index(root, rel, lfirst(index),
											is_parameterised) :
						  NIL)
		{
			const Path *path = lfirst(cell);
			const IndexPath *scan =
				(const IndexPath *) (IsA(path, BitmapHeapPath) ?
										 ((const BitmapHeapPath *) path)
											 ->bitmapqual :
										 path);

			if (IsA(scan, IndexPath) && finds_one_key(scan, place) &&
				(aj_enabled == AJ_ENABLED_FORCE || has_long_keys(root, scan)))
				paths = lappend(paths,
								read_ends(root, scan, place, extremes.column));
		}
	}
	return paths;
}

/* Returns parameterised paths that give an input's extremes for a tuple's key. */
List *
aj_paths_to_index_ends(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	List *paths = find_paths(island->root, leaf->rel, true);

	return paths == NIL || aj_is_guarded(island, leaf) ||
				   aj_statement_has_effects(island->root) ?
			   NIL :
			   paths;
}

/*
 * Offers a path for a level that groups one table, and whose filters fix the key.  That is what
 * a grouped view becomes with a key in it.  Core has such a path only without GROUP BY.
 */
void
aj_group_index_ends(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped)
{
	const Query *query = root->parse;
	AggClauseCosts costs = {0};
	List *paths;

	if (query->groupClause == NIL || query->groupingSets != NIL ||
		input->baserestrictinfo == NIL)
		return;
	paths = find_paths(root, input, false);
	if (paths == NIL ||
		aj_clause_may_fail(root, aj_bare_clauses(input->baserestrictinfo)) ||
		aj_statement_obstacle(root) != NULL)
		return;
	aj_cache_tag_plan(&root->glob->invalItems);
	get_agg_clause_costs(root, AGGSPLIT_SIMPLE, &costs);
	add_path(grouped, (Path *) create_agg_path(
						  root, grouped, linitial(paths), grouped->reltarget,
						  AGG_SORTED, AGGSPLIT_SIMPLE, aj_group_clause(root),
						  (List *) query->havingQual, &costs, 1));
}
