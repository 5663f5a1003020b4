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
 * The measured pace of driving, by which a process judges whether to offer work.  It goes
 * by the clock on the wall, since whatever lies between the node and its Gather is shared
 * too.  All times are in nanoseconds.
 *
 * It is part of the policy.  sharing.c writes it, and a rescan or a new driver resets it.
 */
typedef struct AjSharing
{
	/*
	 * The present sample began at this time, or none has if it is 0.  By then so many
	 * rows had driven, and so much time had gone to builds and reviews.
	 */
	int64 since;
	double driven;
	double preparation;

	/* Each driving row takes this long.  It is 0 until that is known. */
	double row_time;

	/* The samples that have ended took this long in all. */
	double time;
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

/* Forgets the pace, which says nothing about another driver or scan. */
static inline void
aj_sharing_forget(AjSharing *sharing)
{
	*sharing = (AjSharing){0};
}

/* Drops the present sample, because the time since it began has not gone to driving. */
static inline void
aj_sharing_pause(AjSharing *sharing)
{
	sharing->since = 0;
}

#endif
