/*-------------------------------------------------------------------------
 *
 * trace.h
 *	  Follow tuples on their way, for EXPLAIN ANALYZE and for diagrams.
 *
 * Only an instrumented eddy has trails and flows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_TRACE_H
#define AJ_EDDY_CORE_TRACE_H

#include "nodes/pg_list.h"

/* Once a tree has this many nodes, any new routes are counted together as "others". */
#define AJ_MAX_TRAIL_NODES 4096

/*
 * A node in a tree of the orders in which tuples met operators.  The steps on the way
 * from the root are one such order.  A NULL trail records nothing.
 *
 * Nodes are added as tuples reach them, and live as long as the eddy.
 */
typedef struct AjTrail
{
	struct AjTrail *root;
	struct AjTrail *first_child;
	struct AjTrail *next_sibling;
	int step;

	/* This many tuples got no further than this node. */
	double ended;

	/* Only the root has the tree's size, and the node for routes that found no room. */
	int nnodes;
	struct AjTrail *others;
} AjTrail;

/* One order, and the tuples that took it for as long as they lasted. */
typedef struct AjTrailRoute
{
	/* This is NIL for the orders that the tree had no room for. */
	List *steps;
	double tuples;
} AjTrailRoute;

/*
 * The numbers of tuples that went from each station to each other.  An input has two
 * stations: its operator, which has the input's number, and its scan.  Tuples end in the
 * result, or in the partial results of a fold.
 */
typedef struct AjFlows
{
	int ninputs;
	int count;
	double tuples[FLEXIBLE_ARRAY_MEMBER];
} AjFlows;

#define AJ_FROM_SCAN(ninputs, input) ((ninputs) + (input))
#define AJ_TO_RESULT(ninputs) (ninputs)
#define AJ_TO_PARTIAL_RESULTS(ninputs) ((ninputs) + 1)

extern AjTrail *aj_trail_create(void);
extern AjTrail *aj_trail_extend(AjTrail *trail, int step);
extern List *aj_trail_routes(const AjTrail *root);
extern AjFlows *aj_flows_create(int ninputs);

static inline AjTrail *
aj_trail_step(AjTrail *trail, int step)
{
	return trail ? aj_trail_extend(trail, step) : NULL;
}

static inline void
aj_trail_end(AjTrail *trail, double tuples)
{
	if (trail)
		trail->ended += tuples;
}

static inline double *
aj_flow(AjFlows *flows, int from, int to)
{
	return &flows->tuples[from * (flows->ninputs + 2) + to];
}

#endif
