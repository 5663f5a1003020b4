/*-------------------------------------------------------------------------
 *
 * subquery.h
 *	  Change a finished plan so that its subqueries need not repeat their work.
 *
 * Stock's plan is made for the query as it is written, and keeps all of its nodes.  These files
 * only put others above them; see keyed/keyed.h.
 *
 * 	adapt.c		walks the plan
 * 	results.c	caches the results of a subquery
 * 	scans.c		puts a keyed node above a correlated scan
 * 	search.c	finds that node an index
 * 	arms.c		or one for each arm of an OR with a subquery
 * 	membership.c	puts one above the subquery of an IN or NOT IN
 * 	probes.c	finds that node an index
 * 	keys.c		has what both kinds of keyed node need
 * 	plans.c		has what core lacks for finished plans
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_SUBQUERY_SUBQUERY_H
#define AJ_PLANNER_SUBQUERY_SUBQUERY_H

#include "nodes/plannodes.h"

#include "keyed/keyed.h"
#include "planner/guards.h"

/* How a part of the plan is run again and again. */
typedef struct AjCalls
{
	PlannedStmt *statement;
	bool may_change_settings;

	/* It is expected to run this many times. */
	double count;

	/* These parameters change between runs, and those among them change for each one. */
	Bitmapset *changing;
	Bitmapset *innermost;

	/* These are set before a run.  Reading another may start a subquery, which can fail. */
	Bitmapset *passed;

	/* It is one of this many parts of a table or a union. */
	int sharers;
} AjCalls;

/* An equality between a value of a source's row and one that a call wants. */
typedef struct AjCallKey
{
	Expr *own;
	Expr *wanted;

	/* This operator takes them in that order.  It is InvalidOid if there is none. */
	Oid op;
	Oid collation;
	Oid own_hash;
	Oid wanted_hash;
} AjCallKey;

/* What a scan's node needs of a search that stands in for the scan. */
typedef struct AjSearch
{
	/* Its rows begin with these columns and end with their TID, and must then pass these filters. */
	List *columns;
	List *filters;

	/* This says how to sort them into the scan's order, or is NULL if they come in that. */
	Sort *order;
} AjSearch;

/* adapt.c */
extern void aj_adapt_subqueries(PlannedStmt *statement, bool is_cursor);

/* scans.c */
extern Plan *aj_key_scan(const AjCalls *calls, Plan *plan,
						 const Bitmapset *used);

/* search.c */
extern bool aj_can_search(Relation index, int column, Expr *own, Oid op,
						  Oid collation);
extern IndexScan *aj_make_search(const Scan *scan, Oid index, List *clauses);
extern Plan *aj_append_searches(List *searches, List *columns);
extern Plan *aj_plan_search(const AjCalls *calls, const Scan *scan, List *keys,
							AjSearch *search);

/* arms.c */
extern bool aj_has_or_with_subquery(const Plan *scan);
extern List *aj_search_arms(const AjCalls *calls, const Scan *scan,
							Relation table);

/* membership.c */
extern void aj_key_membership(const AjCalls *calls, SubPlan *subplan,
							  double count);

/* probes.c */
extern Plan *aj_plan_probe(const AjCalls *calls, Plan *subquery,
						   const AjCallKey *key, const Bitmapset *passed);

/* results.c */
extern Plan *aj_cache_results(const AjCalls *calls, Plan *plan,
							  List *parameters, List *args, bool is_keyed,
							  bool wants_one_row);

/* keys.c */
extern AjCallKey *aj_make_call_key(Oid op, Oid collation, List *args,
								   bool own_is_left);
extern AjRisk aj_risk_in_call(const Bitmapset *passed, void *expr);
extern CustomScan *aj_make_keyed_node(Plan *source,
									  const CustomScanMethods *methods,
									  List *keys, const Bitmapset *parameters,
									  int sharers, double tuples);
extern void aj_report_subquery(const char *name, const char *reason);

/* plans.c */
extern List *aj_plan_children(Plan *plan);
extern List *aj_plan_exprs(const Plan *plan, bool *is_all);
extern List *aj_subplans_in(void *exprs);
extern Bitmapset *aj_parameters_in(const PlannedStmt *statement, void *exprs);
extern bool aj_exprs_have_effects(const AjCalls *calls, void *exprs);
extern bool aj_plan_has_effects(const AjCalls *calls, Plan *plan);
extern bool aj_may_change_settings(const PlannedStmt *statement);
extern void aj_number_new_nodes(PlannedStmt *statement);
extern void aj_put_above(Plan *plan, Plan *child);
extern List *aj_targets_of(List *exprs);
extern Bitmapset *aj_set_of_parameters(List *numbers);
extern Param *aj_parameter_for(const Node *value, int number);

static inline Plan *
aj_plan_of(const PlannedStmt *statement, int plan_id)
{
	return list_nth(statement->subplans, plan_id - 1);
}

#endif
