/*-------------------------------------------------------------------------
 *
 * stops.c
 *	  The cache of stops, one for each done set that has been met.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "eddy/route/route.h"

/* Only lottery and random routing over many operators ever meet this many. */
#define AJ_MAX_STOPS 4096

typedef struct AjStopKey
{
	const void *owner;
	AjSet done;
	AjSet pending;
} AjStopKey;

typedef struct AjStopEntry
{
	AjStopKey key;
	AjStop *stop;
	char status;
} AjStopEntry;

#define SH_PREFIX aj_stops
#define SH_ELEMENT_TYPE AjStopEntry
#define SH_KEY_TYPE AjStopKey
#define SH_KEY key
#define SH_HASH_KEY(table, key) \
	hash_bytes((const unsigned char *) &(key), sizeof(AjStopKey))
#define SH_EQUAL(table, a, b) (memcmp(&(a), &(b), sizeof(AjStopKey)) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/*
 * aj_stop_find
 *		The stop for a done set, among those of one sieve or one driver.
 *
 * The caller gives a new one its choices.
 */
AjStop *
aj_stop_find(AjEddy *eddy, const void *owner, AjSet done, AjSet pending,
			 bool *is_new)
{
	AjStopEntry *entry;
	bool found;

	if (eddy->stops == NULL)
		eddy->stops =
			aj_stops_create(eddy->routes, 2 * eddy->plan->ninputs, NULL);
	entry =
		aj_stops_insert(eddy->stops, (AjStopKey){owner, done, pending}, &found);
	*is_new = !found;
	if (!found)
	{
		entry->stop = MemoryContextAlloc(eddy->routes, sizeof(AjStop));
		*entry->stop = (AjStop){
			.fork = {.done = done, .least_tickets = 1, .challenger = AJ_NONE},
			.pending = pending};
	}
	return entry->stop;
}

void
aj_stop_allocate(AjEddy *eddy, AjStop *stop, int nchoices)
{
	stop->fork.choices =
		MemoryContextAlloc(eddy->routes, sizeof(AjChoice) * nchoices);
	stop->steps =
		MemoryContextAllocZero(eddy->routes, sizeof(AjStep) * nchoices);
}

/* No batch may be in flight. */
void
aj_stops_forget(AjEddy *eddy)
{
	MemoryContextReset(eddy->routes);
	eddy->stops = NULL;
}

/* Forgets all stops if there are too many. */
void
aj_stops_trim(AjEddy *eddy)
{
	if (eddy->stops && eddy->stops->members > AJ_MAX_STOPS)
		aj_stops_forget(eddy);
}
