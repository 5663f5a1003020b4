/*-------------------------------------------------------------------------
 *
 * guards.h
 *	  Keep an eddy from errors and side effects that stock's plan does not have.
 *
 * Queries such as "kind.name = 'number' AND item.id = value::int" work because the plan
 * happens to join before it casts.  What stock's plan puts before an expression is that
 * expression's *guard*, and an eddy raises an error only for a tuple that has passed it.
 *
 * 	risk.c		says which expressions can fail
 * 	fallible.c	says so of whole queries
 * 	guards.c	finds their guards
 * 	filters.c	takes guarded filters away from their scans
 * 	effects.c	finds the inputs that have side effects
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_GUARDS_H
#define AJ_PLANNER_GUARDS_H

#include "planner/planner.h"

/* A reason to leave a join to stock. */
#define AJ_UNCERTAIN_GUARD \
	"an expression can fail, and which rows it meets depends on how PostgreSQL runs the join"

typedef enum AjRisk
{
	AJ_RISK_NONE,
	AJ_RISK_DEFERRABLE, /* it can fail, but aj_attempt() can catch that */
	AJ_RISK_UNKNOWN
} AjRisk;

/* Where stock's plan evaluates a filter, a join clause or one side of it, that can fail. */
typedef struct AjGuard
{
	const Expr *clause;
	Expr *expr; /* that, or a side of it */
	AjRisk risk;
	Relids relids; /* that have been joined by then */
	int rank;	   /* of two that meet the same tuple, the lower comes first */
	bool
		is_lazy; /* a LIMIT may end the plan before it has met all such tuples */

	/* So may the end of a merge; or else another plan that stock may choose guards it more. */
	bool is_uncertain;

	/* For a join clause. */
	bool is_searched_by;
	bool is_hashed; /* or merged by, and not looked up in an index */
	bool
		is_unconditional; /* what can fail meets all rows of the rels that it reads */

	/* For a side of a hashed one: it is computed only if these earlier keys are not null. */
	List *not_null;
} AjGuard;

/* risk.c */
extern AjRisk aj_risk_of(const AjIsland *island, void *expr);
extern bool aj_top_can_fail(const AjIsland *island, Expr *expr);
extern bool aj_has_outer_key(PlannerInfo *root, const RelOptInfo *rel);
extern bool aj_fails_for_all_or_none(const AjIsland *island, Expr *clause);

/* fallible.c */
extern bool aj_clause_may_fail(PlannerInfo *root, void *clause);
extern bool aj_query_may_fail(Query *query, const Bitmapset *columns);
extern bool aj_later_rows_may_fail(Query *query);
extern bool aj_groups_may_fail(List *exprs, bool counts_overflows);

/* guards.c */
extern void aj_find_guards(AjIsland *island);
extern bool aj_joins_can_fail(PlannerInfo *root, Path *path);
extern bool aj_has_weaker_guards(PlannerInfo *root, Path *path);
extern const AjGuard *aj_guard_of(const AjIsland *island, const Expr *clause);
extern const AjGuard *aj_guard_of_side(const AjIsland *island,
									   const Expr *clause, const Expr *side);

/* filters.c */
extern const char *aj_separate_filters(AjIsland *island);
extern Path *aj_path_without_guarded(const AjLeaf *leaf, const Path *original,
									 List *columns);

/* effects.c */
extern const SubPlan *aj_subquery_behind(const PlannerInfo *root,
										 const Param *param);
extern bool aj_has_effects(PlannerInfo *root, void *exprs);
extern bool aj_statement_has_effects(PlannerInfo *root);
extern bool aj_rel_has_effects(PlannerInfo *root, const RelOptInfo *whole);
extern const char *aj_plan_effects(AjIsland *island);

/* Can stock's own path read the leaf once through?  It may be parameterised, or partial. */
static inline bool
aj_leaf_can_run_stock(const AjLeaf *leaf)
{
	return leaf->stock->param_info == NULL &&
		   (leaf->stock == leaf->path ||
			list_member_ptr(leaf->rel->pathlist, leaf->stock));
}

#endif
