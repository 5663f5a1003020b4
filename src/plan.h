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
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLAN_H
#define AJ_PLAN_H

#include "nodes/plannodes.h"

#include "set.h"

#define AJ_NONE (-1)

/* One side of a key: an expression over one input, or over several. */
typedef struct AjPlanMember
{
	Expr *expr;
	Oid type; /* as the key's operators declare it */
	AjSet inputs;
	int input; /* the only one of those, or AJ_NONE */
	double distinct;
	double null_fraction;
} AjPlanMember;

/*
 * A key: expressions that must all be equal, under the strict operators of one
 * hash family.  No input has two of them.
 *
 * A member over several inputs can probe but not be probed.  Its key has just
 * one other member, and the equality is among the conditions as well, for the
 * routes that reach that other member first.
 */
typedef struct AjPlanKey
{
	int kind; /* an AjValueKind */
	Oid family;
	Oid collation;
	int nmembers;
	AjPlanMember *members;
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

typedef struct AjPlanInput
{
	char *name;
	int child; /* place in custom_plans, or AJ_NONE to read heap pages */

	/*
	 * Its columns are a run of the scan list; a child supplies the first ones.
	 */
	int first_column;
	int ncolumns;
	int child_columns;

	/*
	 * Which of them is the ctid of the table that the eddy opens, or AJ_NONE.
	 * Only that Var knows the table's final place in the range table.
	 */
	int tid_column;

	/* In stock's order, for the rows that do not come through the child. */
	List *filters;

	AjSet keys; /* those with a member on this input alone */
	int nlookups;
	AjPlanLookup *lookups;

	double rows;   /* after the filters */
	double tuples; /* before them */
	double pages;
	double scan_cost;
	int width;
	bool may_be_slow; /* its rows are computed, or come from elsewhere */
} AjPlanInput;

/* A join clause that the keys do not enforce. */
typedef struct AjPlanCondition
{
	Expr *expr;
	AjSet inputs;
	double selectivity;
} AjPlanCondition;

typedef struct AjPlan
{
	int ninputs;
	AjPlanInput *inputs;
	int nkeys;
	AjPlanKey *keys;
	AjSet spanning_keys; /* those with a member over several inputs */
	int nconditions;
	AjPlanCondition *conditions; /* in stock's order */

	List *equalities; /* the clauses that the keys were made from */
	List *gates;	  /* clauses that are true for all rows or for none */
	bool first_rows;  /* the parent may well stop early */
} AjPlan;

extern void aj_plan_encode(AjPlan *plan, CustomScan *scan);
extern AjPlan *aj_plan_decode(const CustomScan *scan);

extern const AjPlanMember *aj_plan_member(const AjPlan *plan, int key,
										  int input);
extern AjSet aj_plan_own_keys(const AjPlan *plan, AjSet inputs);
extern AjSet aj_plan_known_keys(const AjPlan *plan, AjSet inputs);
extern AjSet aj_plan_spanned_keys(const AjPlan *plan, AjSet inputs);

#endif
