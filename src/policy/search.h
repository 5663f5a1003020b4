/*-------------------------------------------------------------------------
 *
 * search.h
 *	  Find the join order with the least work left.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_SEARCH_H
#define AJ_POLICY_SEARCH_H

#include "policy/model.h"

/*
 * An order in which to expand the inputs, the driver first, with the work that it has
 * left.  The policy owns its routes for as long as the eddy lives, and search.c fills
 * them in.
 */
typedef struct AjRoute
{
	int *order;
	double cost;

	/* By input, these say how it is probed, and by how many tuples. */
	AjProbeModel **probes;
	double *tuples;
} AjRoute;

/*
 * What a search of join orders assumes.  Its caller keeps it on the stack for one
 * decision.
 */
typedef struct AjSearch
{
	AjModel *model;

	/* The parent will want this share of the remaining result. */
	double share;

	/* A route is to begin with these inputs. */
	AjSet first;

	/* The searching done so far has had this nominal cost. */
	double work;

	/*
	 * In the ordered variant, a route has at least this much work left if it keeps the
	 * order, and at least this much if it does not.
	 */
	double least_ordered;
	double least_unordered;
} AjSearch;

extern void aj_route_init(AjRoute *route, int ninputs);
extern void aj_route_evaluate(AjSearch *search, AjRoute *route);
extern void aj_route_search(AjSearch *search, int driver, AjRoute *route);
extern double aj_route_search_cost(int ninputs);

/*
 * Returns the share of a driver's work that will be wanted.  If the rows are wanted in
 * order, only the ordered driver can stop early.
 */
static inline double
aj_search_share(const AjSearch *search, int driver)
{
	return search->model->plan->nsort_keys > 0 && driver != 0 ? 1 :
																search->share;
}

#endif
