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

/* An order in which to expand the inputs, the driver first. */
typedef struct AjRoute
{
	int *order;
	double cost;

	/* By input: how it is probed, and by how many tuples. */
	AjProbeModel **probes;
	double *tuples;
} AjRoute;

typedef struct AjSearch
{
	AjModel *model;
	double share; /* of the remaining result that the parent will want */
	AjSet first;  /* inputs that a route is to begin with */
	double work;  /* nominal cost of the searching done */

	/* For the ordered variant: no less is left than this, in order and not. */
	double least_ordered;
	double least_unordered;
} AjSearch;

extern void aj_route_init(AjRoute *route, int ninputs);
extern void aj_route_evaluate(AjSearch *search, AjRoute *route);
extern void aj_route_search(AjSearch *search, int driver, AjRoute *route);
extern double aj_route_search_cost(int ninputs);

/* Only the ordered driver can stop early if the rows are wanted in order. */
static inline double
aj_search_share(const AjSearch *search, int driver)
{
	return search->model->plan->nsort_keys > 0 && driver != 0 ? 1 :
																search->share;
}

#endif
