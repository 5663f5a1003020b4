/*-------------------------------------------------------------------------
 *
 * trace.c
 *	  Follow tuples on their way, for EXPLAIN ANALYZE and for diagrams.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "eddy/core/trace.h"

AjTrail *
aj_trail_create(void)
{
	AjTrail *root = palloc0(sizeof(AjTrail));

	root->root = root;
	root->others = palloc0(sizeof(AjTrail));
	root->others->root = root;
	return root;
}

/*
 * Returns the node that follows by this step, or the root's "others" if the tree is full.
 */
AjTrail *
aj_trail_extend(AjTrail *trail, int step)
{
	AjTrail *root = trail->root;
	AjTrail **link = &trail->first_child;

	while (*link != NULL && (*link)->step != step)
		link = &(*link)->next_sibling;
	if (*link == NULL)
	{
		if (root->nnodes == AJ_MAX_TRAIL_NODES)
			return root->others;
		root->nnodes++;
		*link = MemoryContextAllocZero(GetMemoryChunkContext(root),
									   sizeof(AjTrail));
		(*link)->root = root;
		(*link)->step = step;
	}
	return *link;
}

static int
compare_routes(const ListCell *a, const ListCell *b)
{
	double first = ((AjTrailRoute *) lfirst(a))->tuples;
	double second = ((AjTrailRoute *) lfirst(b))->tuples;

	return (first < second) - (first > second);
}

static List *
add_route(List *routes, List *steps, double tuples)
{
	AjTrailRoute *route = palloc(sizeof(AjTrailRoute));

	*route = (AjTrailRoute){steps, tuples};
	return lappend(routes, route);
}

/*
 * Returns the routes that go through a node, which "steps" lead to.  Tuples that ended at
 * the node count for the busiest way on.
 */
static List *
routes_through(const AjTrail *trail, List *steps)
{
	List *routes = NIL;

	for (const AjTrail *child = trail->first_child; child;
		 child = child->next_sibling)
		routes = list_concat(
			routes,
			routes_through(child, lappend_int(list_copy(steps), child->step)));
	if (routes == NIL)
		return steps ? add_route(NIL, steps, trail->ended) : NIL;
	list_sort(routes, compare_routes);
	((AjTrailRoute *) linitial(routes))->tuples += trail->ended;
	return routes;
}

/* Returns a list of AjTrailRoute, with the busiest first and the unrecorded ones last. */
List *
aj_trail_routes(const AjTrail *root)
{
	List *routes = routes_through(root, NIL);

	return root->others->ended > 0 ?
			   add_route(routes, NIL, root->others->ended) :
			   routes;
}

AjFlows *
aj_flows_create(int ninputs)
{
	/* Tuples go from each operator and scan, to each operator and to both ends. */
	const int count = 2 * ninputs * (ninputs + 2);
	AjFlows *flows =
		palloc0(offsetof(AjFlows, tuples) + sizeof(double) * count);

	flows->ninputs = ninputs;
	flows->count = count;
	return flows;
}
