/*-------------------------------------------------------------------------
 *
 * plan.h
 *	  What the planner tells the executor about a join.
 *
 * A join is its inputs, the keys on which they must agree, and the remaining
 * conditions.  Inputs are numbered in the order in which stock PostgreSQL would
 * have joined them.  All numbers here are the planner's estimates: they choose
 * where to start, and never affect a result.
 *
 * A field reaches the executor only if plan.c lists it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLAN_H
#define AJ_PLAN_H

#include "nodes/plannodes.h"

#include "role.h"
#include "set.h"

#define AJ_NONE (-1)

/*
 * A pointer to a const plan would still let its arrays be written.  So they are const too,
 * except in the files that make or restrict plans, which define this first.
 */
#ifdef AJ_WRITES_PLAN
#define AJ_PLAN_CONST
#else
#define AJ_PLAN_CONST const
#endif

/* One side of a key: an expression over one input, or over several. */
typedef struct AjPlanMember
{
	Expr *expr;

	/* This is the type as the key's operators declare it. */
	Oid type;

	/* The expression reads these inputs. */
	AjSet inputs;

	/* This input's rows hold the value.  It is AJ_NONE if the member spans; see below. */
	int input;

	/* The planner expects so many different values, and this share of nulls. */
	double distinct;
	double null_fraction;
} AjPlanMember;

/*
 * A key: expressions that must all be equal, under the strict operators of one
 * hash family.  No input has two of them.
 *
 * A spanning member is computed from a whole tuple, so it can probe but not be
 * probed.  Such are members over several inputs, members over an input that may
 * be null-extended, and those that probe a dependent input.  Its key has just
 * one other member.  If that is on an inner input, the equality is among the
 * conditions as well, for the routes that reach that input first.
 */
typedef struct AjPlanKey
{
	/* This is an AjValueKind. */
	int kind;
	Oid family;
	Oid collation;
	int nmembers;
	AJ_PLAN_CONST AjPlanMember *members;

	/* The members read these inputs. */
	AjSet inputs;
} AjPlanKey;

/* A comparison of an index column with a key, or with a value fixed for the scan. */
typedef struct AjPlanIndexQual
{
	/* The index's columns are counted from 0. */
	int column;

	/* If "key" is AJ_NONE, the column is compared with "value" by "op" instead. */
	int key;
	Expr *value;
	Oid op;

	/* Every earlier column has an equality, so this qual narrows the range that is read. */
	bool bounds;
} AjPlanIndexQual;

/* A B-tree that can be probed by any set of keys that includes first_key. */
typedef struct AjPlanLookup
{
	Oid index;
	int first_key;
	AjSet keys;

	/* At most one row matches a probe that has all of "keys". */
	bool unique;
	bool index_only;

	/* So many entries are expected to satisfy the fixed values. */
	double rows;

	/* The quals are in the order of the index's columns. */
	int nquals;
	AJ_PLAN_CONST AjPlanIndexQual *quals;
} AjPlanLookup;

/* What a parameterised scan returns for a tuple. */
typedef enum AjScanFinds
{
	/* These are the same rows as the input's own scan has. */
	AJ_FINDS_ROWS,

	/* A twin computes a subquery's rows anew, perhaps with other bytes, such as 1.0 for 1.00. */
	AJ_FINDS_COMPUTED_ROWS,

	/* These are only the rows at the two ends of an index. */
	AJ_FINDS_EXTREMES
} AjScanFinds;

/*
 * A parameterised scan: a child plan that finds an input's rows for one tuple.  It is a
 * Nested Loop node over a parameterised path, and the eddy feeds its outer side.  It
 * serves for every lookup other than that of keys in a B-tree.
 */
typedef struct AjPlanParamScan
{
	/* This is its place in custom_plans. */
	int child;
	AjScanFinds finds;

	/* The tuple must have these inputs, and these columns of theirs are fed in. */
	AjSet after;
	List *args;

	/* The scan applies these conditions, or match conditions for a dependent input. */
	AjSet enforced;

	/* This is the cost for one tuple, on the eddy's clock. */
	double cost;

	/* A row beyond a tuple's first match may be costly or fail, so none is read ahead. */
	bool is_lazy;

	/* Its work is not in buffers of this server, so each lookup counts as planned. */
	bool is_opaque;

	/* One lookup may take any time before its first row; see aj_path_may_stall(). */
	bool may_stall;
} AjPlanParamScan;

/* A comparison "other op own", in which only "own" reads the input that is indexed. */
typedef struct AjPlanTerm
{
	Expr *other;
	Expr *own;
	Oid op;
	Oid collation;

	/* This compares two values of "own".  It is "<" for an inequality, or else "=". */
	Oid own_op;

	/* An error in either side can be caught. */
	bool is_deferrable;

	/* Only an inequality has these.  An upper bound holds for the lesser values of "own". */
	Oid family;
	bool is_upper;
} AjPlanTerm;

/*
 * A condition, or a dependent input's match condition, that a condition index can serve:
 * an inequality, or an OR with an equality in each arm.
 */
typedef struct AjPlanIndexable
{
	/* This is its number among the conditions or match conditions. */
	int clause;

	/* A tuple must have these inputs before it can use the index. */
	AjSet after;

	/* This is the input's first indexable condition that sorts rows as this one does. */
	int order;

	/* An inequality has one term, and an OR has one for each arm. */
	int nterms;
	AJ_PLAN_CONST AjPlanTerm *terms;
} AjPlanIndexable;

/*
 * The indexable conditions that one condition index serves together: an OR, or up to two
 * inequalities.
 */
typedef struct AjIndexSpec
{
	/* Each is a place in the input's "indexables", or AJ_NONE. */
	int first;
	int second;
} AjIndexSpec;

/* One of the tables that hold the rows of a partitioned or inherited input. */
typedef struct AjPlanPart
{
	Oid table;

	/* Adding this to the parent's place in the range table gives the part's own. */
	int range_offset;

	/* If the eddy reads the part's pages, this has the attribute for each input column. */
	int nattributes;
	AJ_PLAN_CONST AttrNumber *attributes;
} AjPlanPart;

/* A partition, and the run of parts that it consists of. */
typedef struct AjPlanPartition
{
	Oid table;
	int first_part;
	int nparts;
} AjPlanPartition;

/* A table within an input that is partitioned by one of the input's keys. */
typedef struct AjPlanLevel
{
	Oid table;
	int key;
	int npartitions;
	AJ_PLAN_CONST AjPlanPartition *partitions;
} AjPlanLevel;

/* How stock's plan reads an input, which decides its predicate locks under SERIALIZABLE. */
typedef enum AjStockAccess
{
	/* It scans, and so locks whole tables or has none to lock. */
	AJ_STOCK_SCANS,

	/* It reads an index once, for the rows that pass some filters. */
	AJ_STOCK_READS_INDEX,

	/* It reads an index once, but only as far as the other side of a merge goes. */
	AJ_STOCK_MERGES,

	/* It probes the input for each row of other inputs. */
	AJ_STOCK_PROBES
} AjStockAccess;

/*
 * An input that is *held* is read only as stock's plan reads it: by lookups, for tuples
 * that have the inputs which stock joins first.  It is never scanned, and never drives.
 */
typedef enum AjHold
{
	AJ_HOLD_NONE,

	/* A filter has a fixed value that may fail, so the hold lasts until that is computed. */
	AJ_HOLD_UNTIL_TESTED,

	AJ_HOLD_ALWAYS
} AjHold;

/*
 * One of the relations that are joined: its role, its filters, and the ways of reading
 * it.  It is part of an AjPlan, and so is written by the planner and then only by
 * restrictions.c.
 */
typedef struct AjPlanInput
{
	char *name;
	AjRole role;

	/* A match in a dependent input must satisfy these conditions besides the keys. */
	List *match_conditions;

	/* For each of those, this has its mark if it is a guarded filter, or else AJ_NONE. */
	List *match_marks;

	/* A dependent input's keys were made from these clauses, which EXPLAIN shows. */
	List *match_equalities;

	/* This share of the rows with the right keys is expected to be matches. */
	double match_selectivity;

	/* If this input is dependent or held, a tuple must have these inputs first. */
	AjSet after;
	AjHold hold;

	/* The first use of this filter ends the hold.  It is AJ_NONE if no filter does. */
	int awaited_filter;

	/* Stock's plan reads the input in this way, and probes or merges it with these. */
	AjStockAccess stock_access;
	AjSet stock_after;

	/*
	 * These are places in custom_plans, or AJ_NONE if the eddy reads heap pages itself.
	 * A recheck reads the second in place of the first.
	 */
	int child;
	int recheck_child;

	/* The eddy reads the table in the order of this B-tree, unless it is InvalidOid. */
	Oid order_index;
	bool is_backward;

	/* Its scan reads only the pages of an estimate's present round. */
	bool is_sampled;

	/* This is stock's index scan, for SERIALIZABLE, or AJ_NONE if no spare one is needed. */
	int stock_child;

	/* The input's columns are a run of the scan list.  A child supplies the first ones. */
	int first_column;
	int ncolumns;

	/*
	 * This column is the ctid of the table that the eddy opens, unless it is AJ_NONE.
	 * Only that Var knows the table's final place in the range table.
	 */
	int tid_column;

	/* The eddy applies these to rows that come from no child.  They are in stock's order. */
	List *filters;

	/*
	 * A *guarded* filter may fail for rows that stock's plan drops first.  It is one of
	 * the conditions or match conditions, and notes its verdict in a *mark*, a column of
	 * the row.  If its errors can be deferred, it is tried among the filters as well.  No
	 * child plan applies it, other than a parameterised scan.
	 */
	int nmarks;

	/* For each filter, this has its mark if it is only tried there, or else AJ_NONE. */
	List *filter_marks;

	/* These keys have a member on this input alone. */
	AjSet keys;

	/* Its columns probe dependent inputs by these keys, so it can offer them key filters. */
	AjSet filter_keys;

	int nlookups;
	AJ_PLAN_CONST AjPlanLookup *lookups;
	int nparam_scans;
	AJ_PLAN_CONST AjPlanParamScan *param_scans;
	int nindexables;
	AJ_PLAN_CONST AjPlanIndexable *indexables;
	int nparts;
	AJ_PLAN_CONST AjPlanPart *parts;
	int nlevels;
	AJ_PLAN_CONST AjPlanLevel *levels;

	/* The levels are partitioned by these keys. */
	AjSet pruning_keys;

	/* Every row that is scanned or looked up comes with a TID. */
	bool has_tids;

	/* The input is expected to have "tuples" rows, of which "rows" pass the filters. */
	double rows;
	double tuples;
	double pages;

	/* These are in the planner's units.  The filters' cost is for one row. */
	double scan_cost;
	double filter_cost;
	int width;

	/* Reading the input through a child costs this much on the eddy's clock. */
	double child_cost;

	/* The rows are computed, or come from elsewhere. */
	bool may_be_slow;

	/* Some of the rows come from a foreign scan. */
	bool is_remote;

	/* Stock's plan would read the input only as far as it has to. */
	bool read_lazily;
} AjPlanInput;

typedef enum AjConditionKind
{
	AJ_CONDITION_PLAIN,

	/* The condition is tried early.  If it raises an error the tuple passes, for a retest. */
	AJ_CONDITION_TRIAL,

	/* This applies a condition or filter that has been tried, and may raise the error. */
	AJ_CONDITION_RETEST
} AjConditionKind;

/* A join clause that the keys do not enforce, or a guarded filter. */
typedef struct AjPlanCondition
{
	Expr *expr;

	/* It reads these inputs.  If it may fail, they include all that stock joins first. */
	AjSet inputs;
	double selectivity;
	AjConditionKind kind;

	/* A probe by this guarded key enforces the condition, unless it is AJ_NONE. */
	int key;

	/* A guarded filter has this input and this mark.  Otherwise both are AJ_NONE. */
	int input;
	int mark;
} AjPlanCondition;

/* One part of the order that the first input's scan has, and the node keeps. */
typedef struct AjPlanSortKey
{
	Expr *expr;
	Oid op;
	Oid collation;
	bool nulls_first;
} AjPlanSortKey;

/* How the eddy computes an aggregate. */
typedef enum AjAggregateWay
{
	/* It has methods of its own, whose states can be scaled, and so folded. */
	AJ_BY_KERNEL,

	/* It calls the aggregate's transition function for each tuple. */
	AJ_BY_TRANSITION,

	/* It keeps each group's arguments, and gives them to the aggregate in the end. */
	AJ_BY_COLLECTING
} AjAggregateWay;

/* An aggregate that the eddy computes. */
typedef struct AjPlanAggregate
{
	Oid function;
	AjAggregateWay way;

	/* It is a count(DISTINCT) that has a kernel. */
	bool is_distinct;

	/* This is the type of the result. */
	Oid type;

	/* This orders the values of an extreme, or is the equality of distinct values. */
	Oid op;
	Oid collation;

	/* The arguments include those of ORDER BY.  FILTER may be NULL.  They read these inputs. */
	List *args;
	Expr *filter;
	AjSet inputs;

	/* One of those may raise an error. */
	bool can_fail;
} AjPlanAggregate;

/* An expression that the results are grouped by, with its equality. */
typedef struct AjPlanGroupKey
{
	Expr *expr;
	Oid op;
	Oid collation;
} AjPlanGroupKey;

/*
 * A whole join, and what the node does with its results.
 *
 * The planner fills it in, and plan.c stores it in the CustomScan.  Each node decodes its
 * own copy when the executor starts, which lives as long as the query.  Only
 * restrictions.c changes that copy.
 */
typedef struct AjPlan
{
	int ninputs;
	AJ_PLAN_CONST AjPlanInput *inputs;

	/* These inputs are not dependent. */
	AjSet inner;

	/* These inputs are held; see AjHold. */
	AjSet held;

	/* These inner inputs may drive, and the eddy may read ahead in them. */
	AjSet drivers;

	/* The first input drives throughout, and the eddy does not read ahead in it. */
	bool keeps_driver;

	/* That input has side effects, or errors beyond a LIMIT, so it is read row by row. */
	bool is_paced;

	int nkeys;
	AJ_PLAN_CONST AjPlanKey *keys;

	/* These keys have a spanning member. */
	AjSet spanning_keys;

	/* Some keys span only because they may fail. */
	bool has_guarded_keys;

	/* The conditions are in stock's order. */
	int nconditions;
	AJ_PLAN_CONST AjPlanCondition *conditions;

	/* The keys were made from these clauses, which EXPLAIN shows. */
	List *equalities;

	/* Each of these clauses is true for all rows or for none. */
	List *gates;

	/* The parent may well stop early.  Its LIMIT is so many rows, or 0 if not known. */
	bool first_rows;
	double wanted_rows;

	/* The statement's result or effects may depend on the order of the rows. */
	bool order_matters;

	/* The budget is that of so many of stock's hash tables. */
	int hash_tables;

	/* The rows are to be locked or changed, so a concurrent update may cause a recheck. */
	bool has_rechecks;

	/* The join is expected to have so many rows, before any aggregate. */
	double rows;

	/* The plan carries the statement's ID, because a worker's copy of that lacks it. */
	int64 query_id;

	int nsort_keys;
	AJ_PLAN_CONST AjPlanSortKey *sort_keys;

	/* No more than this many sorted rows can be asked for, unless it is 0. */
	int64 limit;

	/*
	 * The node returns groups.  The aggregates follow the inputs' columns in the scan
	 * list.  Any of those columns that the node returns come from a group's first tuple.
	 */
	bool has_aggregation;

	/* The query has a GROUP BY.  It may still have no group keys, if all are constant. */
	bool is_grouped;
	int ngroup_keys;
	AJ_PLAN_CONST AjPlanGroupKey *group_keys;

	/* The only input comes in the order of the group keys, so groups leave as they end. */
	bool streams_groups;

	/* What is computed from a group may fail, so none may lack some of its tuples. */
	bool groups_may_fail;

	/*
	 * Each grouping set has some of the keys, and no set has more than the one before.  With
	 * sets, the scan list has the keys after the aggregates, and then the calls of GROUPING.
	 */
	int nsets;
	AJ_PLAN_CONST AjSet *sets;

	/* Each of those calls has a list here, of its value in each set. */
	List *groupings;

	/*
	 * Under an aggregate, a group's "first" tuple is the least in this order, as for DISTINCT ON.
	 * Otherwise the parent sorts by it, and wants only as many rows as "bounds" add up to.
	 */
	int nrank_keys;
	AJ_PLAN_CONST AjPlanSortKey *rank_keys;
	List *bounds;

	/* The first of those keys can be tested on this input's rows alone, unless it is AJ_NONE. */
	int ranked_input;

	/* The group keys and the returned columns come from these inputs. */
	AjSet group_inputs;

	int naggregates;
	AJ_PLAN_CONST AjPlanAggregate *aggregates;

	/*
	 * The groups pass from eddies to a node that combines them, and carry these columns
	 * besides their keys; see aggregate/partial.c.
	 */
	bool is_partial;
	List *group_columns;

	/*
	 * Under an aggregate, a link has the inputs of one thing that reads a tuple, other
	 * than keys and groups.  The conditions' links come first, in the same order.
	 */
	int nlinks;
	AJ_PLAN_CONST AjSet *links;
} AjPlan;

/* plan.c */
extern void aj_plan_encode(AjPlan *plan, CustomScan *scan);
extern void aj_plan_check_build(const CustomScan *scan);
extern AjPlan *aj_plan_decode(const CustomScan *scan);

/* restrictions.c */
extern void aj_plan_hold(AjPlan *plan, int number, AjHold hold);
extern void aj_plan_release(AjPlan *plan, int number);
extern void aj_plan_for_recheck(AjPlan *plan);
extern void aj_plan_for_serializable(AjPlan *plan);
extern void aj_plan_for_interruptions(AjPlan *plan);

/* graph.c */
extern const AjPlanMember *aj_plan_member(const AjPlan *plan, int key,
										  int input);
extern AjSet aj_plan_ready_inputs(const AjPlan *plan, AjSet joined);
extern AjSet aj_plan_inputs_to_probe(const AjPlan *plan, int input);
extern AjSet aj_plan_own_keys(const AjPlan *plan, AjSet inputs);
extern AjSet aj_plan_known_keys(const AjPlan *plan, AjSet inputs);
extern AjSet aj_plan_spanned_keys(const AjPlan *plan, AjSet inputs);
extern AjIndexSpec aj_plan_index_spec(const AjPlanInput *input, AjSet joined);
extern AjSet aj_index_spec_clauses(const AjPlanInput *input, AjIndexSpec spec);
extern AjSet aj_index_spec_enforced(const AjPlanInput *input, AjIndexSpec spec);
extern AjSet aj_plan_branch(const AjPlan *plan, AjSet joined, int input);
extern bool aj_plan_only_counts(const AjPlan *plan, AjSet joined, int input);
extern bool aj_plan_counts_ranges(const AjPlan *plan, AjSet joined, int number);

static inline bool
aj_indexable_is_or(const AjPlanIndexable *indexable)
{
	return indexable->nterms > 1;
}

/* Returns the number of places that the inputs have in the scan list. */
static inline int
aj_plan_column_count(const AjPlan *plan)
{
	const AjPlanInput *last = &plan->inputs[plan->ninputs - 1];

	return last->first_column + last->ncolumns;
}

/* Returns the column of an input that holds one of its marks. */
static inline int
aj_mark_column(const AjPlanInput *input, int mark)
{
	return input->ncolumns + mark;
}

/* Is a tuple's first match by these keys the only one that counts? */
static inline bool
aj_input_needs_one_match(const AjPlanInput *input, AjSet keys)
{
	return aj_role_stops_at_first(input->role) ||
		   (aj_role_is_distinct(input->role) &&
			aj_set_within(input->keys, keys));
}

/*
 * May an index loop serve a probe by these keys?  It keeps no rows, so it can leave
 * out a distinct input's duplicates only by stopping at the first match.
 */
static inline bool
aj_input_allows_index_loop(const AjPlanInput *input, AjSet keys)
{
	return !aj_role_is_distinct(input->role) ||
		   aj_input_needs_one_match(input, keys);
}

/* Is it a subquery that is looked up by key?  All of its parameterised scans then are. */
static inline bool
aj_input_has_twin(const AjPlanInput *input)
{
	return input->nparam_scans > 0 &&
		   input->param_scans[0].finds == AJ_FINDS_COMPUTED_ROWS;
}

#endif
