/*-------------------------------------------------------------------------
 *
 * route.h
 *	  Where tuples can go next, given what they have done.
 *
 * A batch is always at a *route state*, which stands for its done set and holds its ready
 * set.  A policy picks one of the ready choices, and that choice's *step* leads to the next
 * route state.  Both are made when they are first reached, and are kept across rescans.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_ROUTE_H
#define AJ_EDDY_CORE_ROUTE_H

#include "eddy/core/branches.h"
#include "eddy/core/state.h"

typedef struct AjFilterSet AjFilterSet;

/*
 * What follows from one choice at a route state.
 *
 * routes.c fills it in when the choice is first taken, except that lookups add their cache
 * and folds their plan.  It lives as long as its route state.
 */
typedef struct AjStep
{
	/* The tuples go on from here.  Those that cross a STAIR take each shelf's step instead. */
	struct AjRouteState *next;

	/* A lookup computes its keys with this probe, and may fetch rows into this cache. */
	AjProbe *probe;
	struct AjCache *cache;

	/* A crossing probes this STAIR, after being stored at this end unless it is AJ_NONE. */
	AjStair *stair;
	int end;

	/* An expansion brings these inputs, and leaves the tuples with those still of use. */
	AjSet added;
	AjSet carried;

	/* These conditions become ready with it, if any do. */
	AjFilterSet *conditions;

	/* It gives the tuples their last former stream, so old results can be recognised. */
	bool drops_old;

	/* These take the place of the plain expansion, in the frame states that they name. */
	struct AjStep *looped;
	struct AjStep *indexed;
	struct AjStep *intersected;
	struct AjFolding *folding;
} AjStep;

/*
 * A done set, with its ready set and the steps that lead on from it.
 *
 * route_cache.c creates it, and routes.c or filter_set.c gives it its choices.  It lives
 * until the routes are forgotten, which happens only while no batch is in flight.
 */
typedef struct AjRouteState
{
	AjReadySet ready_set;

	/* There is one step for each choice. */
	AjStep *steps;

	/* These inputs have been looked up but not expanded. */
	AjSet pending;

	/* The tuples are being promoted, so they go back into a STAIR and no further. */
	bool migrating;

	/* Under an aggregate, the tuples are to join only this branch, unless it is NULL. */
	AjFold *scope;

	/* They have folded the branches of these AjFactors, which have these inputs. */
	List *factors;
	AjSet folded;
} AjRouteState;

/* route_cache.c */
extern AjRouteState *aj_route_state_find(AjEddy *eddy, const void *owner,
										 AjSet done, AjSet pending,
										 bool *is_new);
extern void aj_route_state_allocate(AjEddy *eddy, AjRouteState *route_state,
									AjSet done, int most_choices);
extern void aj_route_state_add_choice(AjRouteState *route_state,
									  AjChoice choice);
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
											bool for_scan);
extern void aj_key_filters_hand_down(AjEddy *eddy, AjInput *input,
									 bool to_store);
extern AjFilterSet *aj_filter_set_for_conditions(AjEddy *eddy,
												 AjSet conditions);
extern AjInput *aj_key_filter_source(AjEddy *eddy, const AjInput *input,
									 int key, bool to_store);
extern int aj_filter_set_run(AjEddy *eddy, AjFilterSet *filter_set,
							 AjBatch *batch, bool to_store);

/* Returns the place, after all inputs, at which a tuple in a branch has its memo entry. */
static inline int
aj_entry_place(const AjEddy *eddy)
{
	return eddy->plan->ninputs;
}

#endif
