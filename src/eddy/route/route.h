/*-------------------------------------------------------------------------
 *
 * route.h
 *	  Where tuples can go next, given what they have done.
 *
 * A batch is always at a *stop*, which stands for its done set.  The stop's choices are
 * its ready set.  A policy picks one, and that choice's *step* leads to the next stop.
 * Stops and steps are made when they are first reached, and are kept across rescans.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_ROUTE_ROUTE_H
#define AJ_EDDY_ROUTE_ROUTE_H

#include "eddy/route/rest.h"
#include "eddy/state.h"

typedef struct AjFilterSet AjFilterSet;

/* A branch of the join that is summed up for each key; see shortcut/fold.c. */
typedef struct AjFold
{
	AjFactor factor;
	AjSet read;	   /* the inputs that its aggregates read */
	bool can_fail; /* one of their arguments */

	Oid *types; /* of the memo's keys; NULL while it is empty */
	bool began_empty;

	/* Since it was last judged. */
	double tuples;
	double entries;
	double work; /* in the branch */

	AjRest rest;
} AjFold;

/* What follows from one choice at a stop; filled in when it is first taken. */
typedef struct AjStep
{
	struct AjRouteState *next;
	AjProbe *probe; /* for a lookup */
	struct AjCache *cache;
	struct AjStep *looped;		/* the expansion, if the lookup is a walk */
	struct AjStep *indexed;		/* the same expansion through a finder */
	struct AjStep *intersected; /* and together with rivals */
	AjStair *stair;				/* to probe */
	int end;	   /* of the tree, to be stored at first, or AJ_NONE */
	AjSet added;   /* the inputs that an expansion brings */
	AjSet carried; /* for an expansion: the inputs still of use */
	AjFilterSet *conditions;   /* that become ready */
	bool drops_old;			   /* the tuples now have all former streams */
	struct AjFolding *folding; /* instead of an expansion */
} AjStep;

/* A done set, with its ready set and the routes that lead on from it. */
typedef struct AjRouteState
{
	AjReadySet ready_set;
	AjStep *steps; /* one for each choice */

	/* Among joins only. */
	AjSet pending;	/* inputs that are looked up but not expanded */
	bool migrating; /* its tuples go back into a STAIR, and no further */

	/* Under an aggregate. */
	AjFold *scope; /* the branch that its tuples are to join, or NULL for all */
	List *factors;
	AjSet folded; /* their inputs */
} AjRouteState;

/* route_cache.c */
extern AjRouteState *aj_route_state_find(AjEddy *eddy, const void *owner,
										 AjSet done, AjSet pending,
										 bool *is_new);
extern void aj_route_state_allocate(AjEddy *eddy, AjRouteState *route_state,
									int nchoices);
extern void aj_routes_forget(AjEddy *eddy);
extern void aj_routes_trim(AjEddy *eddy);

/* routes.c */
extern AjRouteState *aj_route_start(AjEddy *eddy);
extern AjRouteState *aj_route_resume(AjEddy *eddy, AjSet done);
extern AjRouteState *
aj_route_folded(AjEddy *eddy, const AjRouteState *route_state, AjFold *fold);
extern AjRouteState *
aj_route_inside(AjEddy *eddy, const AjRouteState *route_state, AjFold *fold);
extern AjSet aj_route_remaining(const AjEddy *eddy,
								const AjRouteState *route_state);
extern AjSet aj_route_carried(const AjEddy *eddy, const AjFold *scope,
							  AjSet done);
extern AjRouteState *
aj_route_without(AjEddy *eddy, const AjRouteState *route_state, AjSet inputs);
extern AjStep *aj_route_step(AjEddy *eddy, AjRouteState *route_state,
							 int number);
extern AjRouteState *aj_route_migrating(AjEddy *eddy, AjSet inputs);
extern AjStep *aj_route_shelf_step(AjEddy *eddy, const AjRouteState *from,
								   AjSet shelf);
extern AjStep *aj_route_index_loop(AjEddy *eddy, AjStep *lookup,
								   const AjProbeModel *probe);
extern AjStep *aj_route_indexed_step(AjEddy *eddy, AjRouteState *route_state,
									 int number, AjIndexSpec spec);
extern AjStep *aj_route_intersection(AjEddy *eddy, AjRouteState *route_state,
									 int number, AjSet inputs);
extern int aj_route_choice_for(const AjRouteState *route_state, int input);

/* filter_set.c */
extern AjFilterSet *aj_filter_set_for_input(AjEddy *eddy, AjInput *input,
											bool for_child);
extern AjFilterSet *aj_filter_set_for_conditions(AjEddy *eddy,
												 AjSet conditions);
extern AjInput *aj_key_filter_source(AjEddy *eddy, const AjInput *input,
									 int key, bool to_store);
extern int aj_filter_set_run(AjEddy *eddy, AjFilterSet *filter_set,
							 AjBatch *batch, bool to_store);

/* Where a tuple in a branch has the entry that it is for: after all inputs. */
static inline int
aj_entry_place(const AjEddy *eddy)
{
	return eddy->plan->ninputs;
}

#endif
