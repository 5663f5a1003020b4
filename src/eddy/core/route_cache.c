/*-------------------------------------------------------------------------
 *
 * route_cache.c
 *	  The cache of route states, one for each done set that has been met.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "eddy/core/route.h"

/*
 * Route states may take this share of the budget.  A small budget is exceeded by these
 * bytes for each input, since they are needed for a few routes.
 */
#define AJ_ROUTES_SHARE 0.125
#define AJ_LEAST_ROUTE_BYTES 65536.0

/* What identifies a route state.  The owner keeps different kinds of done set apart. */
typedef struct AjRouteKey
{
	const void *owner;
	AjSet done;
	AjSet pending;
} AjRouteKey;

typedef struct AjRouteEntry
{
	AjRouteKey key;
	AjRouteState *route_state;
	char status;
} AjRouteEntry;

#define SH_PREFIX aj_route_states
#define SH_ELEMENT_TYPE AjRouteEntry
#define SH_KEY_TYPE AjRouteKey
#define SH_KEY key
#define SH_HASH_KEY(table, key) \
	hash_bytes((const unsigned char *) &(key), sizeof(AjRouteKey))
#define SH_EQUAL(table, a, b) (memcmp(&(a), &(b), sizeof(AjRouteKey)) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/*
 * aj_route_state_find
 *		Find or create the route state for a done set, among those of one owner.
 *
 * The owner is a filter set or a driver, for example.  The caller gives a new route state
 * its choices.
 */
AjRouteState *
aj_route_state_find(AjEddy *eddy, const void *owner, AjSet done, AjSet pending,
					bool *is_new)
{
	AjRouteEntry *entry;
	bool found;

	if (eddy->route_states == NULL)
		eddy->route_states =
			aj_route_states_create(eddy->routes, 2 * eddy->plan->ninputs, NULL);
	entry = aj_route_states_insert(eddy->route_states,
								   (AjRouteKey){owner, done, pending}, &found);
	*is_new = !found;
	if (!found)
	{
		entry->route_state =
			MemoryContextAllocZero(eddy->routes, sizeof(AjRouteState));
		entry->route_state->pending = pending;
	}
	return entry->route_state;
}

/*
 * Gives a new route state its done set, and room for its choices.  Policies see these
 * fields as const, so only this function and the next can write them.
 */
void
aj_route_state_allocate(AjEddy *eddy, AjRouteState *route_state, AjSet done,
						int most_choices)
{
	const AjReadySet empty = {
		.done = done,
		.choices =
			MemoryContextAlloc(eddy->routes, sizeof(AjChoice) * most_choices),
		.least_tickets = 1,
		.challenger = AJ_NONE};

	Assert(route_state->steps == NULL);
	memcpy(&route_state->ready_set, &empty, sizeof(AjReadySet));
	route_state->steps =
		MemoryContextAllocZero(eddy->routes, sizeof(AjStep) * most_choices);
}

void
aj_route_state_add_choice(AjRouteState *route_state, AjChoice choice)
{
	AjReadySet *ready_set = &route_state->ready_set;

	memcpy(&ready_set->choices[ready_set->nchoices], &choice, sizeof(AjChoice));
	(*unconstify(int *, &ready_set->nchoices))++;
}

/* Frees all route states.  Frames point at them, so no batch may be in flight. */
void
aj_routes_forget(AjEddy *eddy)
{
	Assert(eddy->depth == 0);
	MemoryContextReset(eddy->routes);
	eddy->route_states = NULL;
}

/* Forgets all route states if they take too much memory. */
void
aj_routes_trim(AjEddy *eddy)
{
	if ((double) MemoryContextMemAllocated(eddy->routes, false) >
		Max(AJ_ROUTES_SHARE * eddy->budget.limit,
			AJ_LEAST_ROUTE_BYTES * eddy->plan->ninputs))
		aj_routes_forget(eddy);
}
