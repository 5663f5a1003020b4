/*-------------------------------------------------------------------------
 *
 * sharing.h
 *	  Decide whether other processes are to have some of the work.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_SHARING_H
#define AJ_POLICY_SHARING_H

#include "policy/model.h"

/*
 * The pace of driving goes by the clock on the wall, since whatever lies between the node
 * and its Gather is shared too.  All times are in nanoseconds.
 */
typedef struct AjSharing
{
	int64 since; /* where the present sample began; 0 if none has */
	double driven;
	double preparation;
	double row_time; /* for each driving row; 0 until it is known */
	double time;	 /* of all samples that have ended */
} AjSharing;

struct AjPolicy;

extern void aj_sharing_observe(struct AjPolicy *policy, double preparation,
							   int batch_rows);
extern double aj_sharing_work_left(struct AjPolicy *policy, int awaited);
extern bool aj_sharing_pays(struct AjPolicy *policy, int awaited, double bytes);
extern bool aj_sharing_affords_repeat(struct AjPolicy *policy, double cost);
extern bool aj_sharing_moves_stem(struct AjPolicy *policy, double bytes);
extern double aj_sharing_rows_to_offer(struct AjPolicy *policy, int processes);
extern bool aj_sharing_prefers_rows(struct AjPolicy *policy);
extern bool aj_sharing_cuts_batch(struct AjPolicy *policy);
extern uint64 aj_sharing_task_size(struct AjPolicy *policy, uint64 size,
								   double time);
extern void aj_sharing_trust_driver(struct AjPolicy *policy);

/* For another driver. */
static inline void
aj_sharing_forget(AjSharing *sharing)
{
	*sharing = (AjSharing){0};
}

/* The time since the sample began has not gone to driving. */
static inline void
aj_sharing_pause(AjSharing *sharing)
{
	sharing->since = 0;
}

#endif
