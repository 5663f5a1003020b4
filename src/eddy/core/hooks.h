/*-------------------------------------------------------------------------
 *
 * hooks.h
 *	  The moments at which a parallel eddy has more to do than a serial one.
 *
 * The lower layers know nothing of other processes.  Where it matters they call one of
 * these hooks, which parallel/ provides.  A serial eddy has none.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_HOOKS_H
#define AJ_EDDY_CORE_HOOKS_H

#include "eddy/core/state.h"

struct AjPartitions;

/* A parallel eddy has all of these hooks; parallel/hooks.c defines them. */
typedef struct AjParallelHooks
{
	/* The input's scan is about to read up to "wanted" rows. */
	void (*before_read)(AjEddy *eddy, AjInput *input, int wanted);

	/* Stores rows that another process has read for the input; false if there are none. */
	bool (*store_parcel)(AjEddy *eddy, AjInput *input);

	/* The last of the input's rows has just been stored or spilled. */
	void (*after_build)(AjEddy *eddy, AjInput *input);

	/* Returns how many of its stored rows the driver may take next, up to "wanted". */
	int (*before_batch)(AjEddy *eddy, int wanted);

	/* The driver is about to change. */
	void (*before_switch)(AjEddy *eddy);

	/* An input is about to be written to these partitions. */
	void (*before_spill)(AjEddy *eddy, struct AjPartitions *partitions);

	/* Tuples wait for the input's SteM.  "is_urgent" says that it is about to spill. */
	void (*awaits_build)(AjEddy *eddy, int input, bool is_urgent);
} AjParallelHooks;

#endif
