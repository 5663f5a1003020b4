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

/* One side of a key: an expression over one input, or over several. */
typedef struct AjPlanMember
{
	Expr *expr;
	Oid type; /* as the key's operators declare it */
	AjSet inputs;
	int input; /* whose rows hold it; AJ_NONE if it spans, as below */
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
	int kind; /* an AjValueKind */
	Oid family;
	Oid collation;
	int nmembers;
	AjPlanMember *members;
	AjSet inputs; /* that they read */
} AjPlanKey;

/* Compares an index column with a key, or with a value fixed for the scan. */
typedef struct AjPlanIndexQual
{
	int column; /* counted from 0 */
	int key;	/* AJ_NONE if there is a value instead */
	Expr *value;
	Oid op;		 /* for the value */
	bool bounds; /* every earlier column has an equality */
} AjPlanIndexQual;

/* A B-tree that can be probed by any set of keys that includes first_key. */
typedef struct AjPlanLookup
{
	Oid index;
	int first_key;
	AjSet keys;
	bool unique; /* given all of the keys */
	bool index_only;
	double rows; /* entries that satisfy the fixed values */
	int nquals;
	AjPlanIndexQual *quals; /* in column order */
} AjPlanLookup;

/*
 * A child plan that finds an input's rows for one tuple: a nested loop over a
 * parameterised path, whose outer side the eddy feeds.  It serves for whatever
 * is not a B-tree probed by keys.
 */
typedef struct AjPlanParamScan
{
	int child;
	AjSet after;	/* the inputs that the tuple must have */
	List *args;		/* its columns that are fed in */
	AjSet enforced; /* conditions, or a dependent input's match conditions */
	double cost;	/* for one tuple */
	bool
		is_lazy; /* a row beyond a tuple's first match may be costly, or fail */
} AjPlanParamScan;

/* "other op own", where only "own" reads the input that is searched. */
typedef struct AjPlanTerm
{
	Expr *other;
	Expr *own;
	Oid op;
	Oid collation;
	Oid own_op; /* between two of own's values: "<" for an inequality, or else "=" */
	bool is_deferrable; /* an error in either side can be caught */

	/* For an inequality. */
	Oid family;
	bool is_upper; /* it holds for own's lesser values */
} AjPlanTerm;

/*
 * A condition, or a dependent input's match condition, by which rows can be searched
 * for: an inequality, or an OR with an equality in each arm.
 */
typedef struct AjPlanIndexable
{
	int clause;
	AjSet after;
	int order; /* the first of the input's searches that sorts rows as this does */
	int nterms;
	AjPlanTerm *terms;
} AjPlanIndexable;

/* Searches that are done together: an OR, or up to two inequalities. */
typedef struct AjIndexSpec
{
	int first; /* AJ_NONE if there is none */
	int second;
} AjIndexSpec;

/* One of the tables that hold the rows of a partitioned or inherited input. */
typedef struct AjPlanPart
{
	Oid table;
	int range_offset; /* from the parent's place in the range table to its own */

	/* If the eddy reads its pages: the attribute for each column of the input. */
	int nattributes;
	AttrNumber *attributes;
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
	AjPlanPartition *partitions;
} AjPlanLevel;

/* How stock's plan reads an input, which decides its predicate locks under SERIALIZABLE. */
typedef enum AjStockAccess
{
	AJ_STOCK_SCANS,		  /* so it locks whole tables, or has none to lock */
	AJ_STOCK_READS_INDEX, /* once, for the rows that pass some filters */
	AJ_STOCK_MERGES,	  /* the same, but only as far as the other side goes */
	AJ_STOCK_PROBES		  /* for each row of other inputs */
} AjStockAccess;

/*
 * An input that is *held* is read only as stock's plan reads it: by lookups, for tuples
 * that have the inputs which stock joins first.  It is never scanned, and never drives.
 */
typedef enum AjHold
{
	AJ_HOLD_NONE,

	/* A filter has a fixed value that may fail.  Once that is computed, it cannot. */
	AJ_HOLD_UNTIL_TESTED,
	AJ_HOLD_ALWAYS
} AjHold;

typedef struct AjPlanInput
{
	char *name;
	AjRole role;

	/* For a dependent input: what a match must satisfy besides the keys. */
	List *match_conditions;
	List *match_marks; /* for each: the mark of a guarded filter, or AJ_NONE */
	List *match_equalities; /* the clauses that its keys were made from */
	double match_selectivity;

	/* The inputs that a tuple must have first, if this one is dependent or held. */
	AjSet after;
	AjHold hold;
	int awaited_filter; /* whose first test ends a hold, or AJ_NONE */

	AjStockAccess stock_access;
	AjSet
		stock_after; /* the inputs that stock's plan probes or merges it with */

	int child; /* place in custom_plans, or AJ_NONE to read heap pages */
	int recheck_child; /* the same during a recheck */
	int stock_child; /* stock's index scan if "child" is not that, or AJ_NONE */

	/* Its columns are a run of the scan list; a child supplies the first ones. */
	int first_column;
	int ncolumns;

	/*
	 * Which of them is the ctid of the table that the eddy opens, or AJ_NONE.
	 * Only that Var knows the table's final place in the range table.
	 */
	int tid_column;

	/* In stock's order, for the rows that do not come through the child. */
	List *filters;

	/*
	 * A *guarded* filter may fail for rows that stock's plan drops first.  It is one of
	 * the conditions or match conditions, and notes its verdict in a *mark*, a column of
	 * the row.  If its errors can be deferred, it is tried among the filters as well.
	 * Only a loop's child plan applies it.
	 */
	int nmarks;
	List *
		filter_marks; /* for each filter: its mark if it is only tried, or AJ_NONE */

	AjSet keys;		   /* those with a member on this input alone */
	AjSet filter_keys; /* by which its columns probe a dependent input */
	int nlookups;
	AjPlanLookup *lookups;
	int nparam_scans;
	AjPlanParamScan *param_scans;
	int nindexables;
	AjPlanIndexable *indexables;
	int nparts;
	AjPlanPart *parts;
	int nlevels;
	AjPlanLevel *levels;
	AjSet pruning_keys; /* those of the levels */
	bool has_tids; /* every row that is scanned or looked up comes with one */

	/* Costs are in the planner's units. */
	double rows;   /* after the filters */
	double tuples; /* before them */
	double pages;
	double scan_cost;
	double filter_cost; /* for each row */
	int width;
	bool may_be_slow; /* its rows are computed, or come from elsewhere */
	bool is_remote;	  /* some come from a foreign scan */
	bool read_lazily; /* stock would read it only as far as it has to */
} AjPlanInput;

typedef enum AjConditionKind
{
	AJ_CONDITION_PLAIN,

	/* It comes early, so a tuple for which it fails passes; a later test decides. */
	AJ_CONDITION_TRIAL,

	/* That later test, of a condition or a filter that has been tried. */
	AJ_CONDITION_RETEST
} AjConditionKind;

/* A join clause that the keys do not enforce, or a guarded filter. */
typedef struct AjPlanCondition
{
	Expr *expr;
	AjSet
		inputs; /* that it reads; if it may fail, all that stock's plan joins first */
	double selectivity;
	AjConditionKind kind;
	int key; /* a guarded one that stands for it where it is probed by, or AJ_NONE */

	/* For a guarded filter; otherwise both are AJ_NONE. */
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

typedef struct AjPlanAggregate
{
	Oid function;
	bool is_distinct;
	Oid type; /* of the result */
	Oid op;	  /* an extreme's order, or the equality of distinct values */
	Oid collation;
	Expr *arg; /* either may be NULL */
	Expr *filter;
	AjSet inputs; /* that those read */
	bool can_fail;
} AjPlanAggregate;

typedef struct AjPlanGroupKey
{
	Expr *expr;
	Oid op;
	Oid collation;
} AjPlanGroupKey;

typedef struct AjPlan
{
	int ninputs;
	AjPlanInput *inputs;
	AjSet inner; /* the inputs that are not dependent */
	AjSet held;
	AjSet drivers; /* the inner inputs that may drive, or be read ahead in */
	bool
		keeps_driver; /* the first input drives throughout, and is not read ahead in */

	/* That input has side effects, or errors beyond a LIMIT, so it is read row by row. */
	bool is_paced;
	int nkeys;
	AjPlanKey *keys;
	AjSet spanning_keys;   /* those with a spanning member */
	bool has_guarded_keys; /* some span only because they may fail */
	int nconditions;
	AjPlanCondition *conditions; /* in stock's order */

	List *equalities;	/* the clauses that the keys were made from */
	List *gates;		/* clauses that are true for all rows or for none */
	bool first_rows;	/* the parent may well stop early */
	double wanted_rows; /* by that parent, or 0 if that is not known */
	bool has_rechecks;	/* its rows are to be locked or changed */
	double rows;		/* of the join, before any aggregate */
	int64 query_id;		/* which a worker's copy of the statement lacks */

	int nsort_keys;
	AjPlanSortKey *sort_keys;
	int64 limit; /* the most sorted rows that can be asked for, or 0 */

	/*
	 * If the node returns groups.  The aggregates follow the inputs' columns in the
	 * scan list.  Those that the node returns come from a group's first tuple.
	 */
	bool has_aggregation;
	bool is_grouped; /* even if by no keys, when all are constant */
	int ngroup_keys;
	AjPlanGroupKey *group_keys;
	AjSet group_inputs; /* that the keys and those columns are from */
	int naggregates;
	AjPlanAggregate *aggregates;

	/* If groups pass from eddies to a node that combines them; see partial.c. */
	bool is_partial;
	List *group_columns; /* that they carry besides their keys */

	/* The inputs of each thing that reads a tuple, other than keys and groups; conditions first. */
	int nlinks;
	AjSet *links;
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
aj_indexable_is_or(const AjPlanIndexable *search)
{
	return search->nterms > 1;
}

/* How many places the inputs have in the scan list. */
static inline int
aj_plan_column_count(const AjPlan *plan)
{
	const AjPlanInput *last = &plan->inputs[plan->ninputs - 1];

	return last->first_column + last->ncolumns;
}

/* The column of an input that has one of its marks. */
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

#endif
