/*-------------------------------------------------------------------------
 *
 * policy.h
 *	  The decisions that an eddy asks for, and the state that they share.
 *
 * model.h has the statistics, and routing.h the choices that differ by setting.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_POLICY_H
#define AJ_POLICY_POLICY_H

#include "policy/routing.h"
#include "policy/search.h"
#include "policy/sharing.h"
#include "settings.h"

struct AjPolicy
{
	AjRouting routing;
	AjMigration migration;

	bool migrates;
	bool committed; /* for this scan, to its driver and to no migration */
	AjModel model;
	AjSharing sharing;
	pg_prng_state random;

	AjRoute route;	/* the plan that is being followed */
	uint64 version; /* of the route's estimates; 0 before the first */
	AjRoute best;	/* work space for reviews */
	AjRoute trial;

	/* All on the model's clock. */
	double next_review;		 /* of the route alone */
	double next_full_review; /* of the driver too */
	double earliest_review;
	double patience; /* stretches the time between reviews */
	double next_scout;
	double next_migration;
	double trusted_until; /* the driver, which another process has chosen */
	double batch_started;
	double scan_started;
	double reviewed_at;
	double ordered_time; /* in this scan, with the ordered driver and without */
	double unordered_time;
	double explored; /* spent on trying other joins */
};

/* policy.c */
extern void aj_policy_init(AjPolicy *policy, const AjPlan *plan,
						   const AjFacts *facts, const AjBudget *budget);
extern void aj_policy_rescan(AjPolicy *policy);
extern void aj_policy_spilled(AjPolicy *policy, int input, AjSet keys);
extern void aj_policy_end_streams(AjPolicy *policy);

/* hashing.c */
extern bool aj_hashing_pays(AjPolicy *policy, AjProbeModel *probe, int tuples);

/* review.c */
extern void aj_review_schedule_first(AjPolicy *policy);
extern void aj_review_evaluate_route(AjPolicy *policy);
extern AjVerdict aj_review(AjPolicy *policy, bool may_switch);
extern void aj_review_now(AjPolicy *policy);
extern void aj_review_soon(AjPolicy *policy);
extern int aj_review_choose_scout(AjPolicy *policy);
extern bool aj_review_scouts_driver(AjPolicy *policy);
extern void aj_review_scouted(AjPolicy *policy, double cost);

/* symmetric.c */
extern AjSet aj_symmetric_choose_streams(const AjPlan *plan, AjState state,
										 AjTurns turns);
extern int aj_symmetric_choose_source(AjPolicy *policy, AjSet open);
extern int aj_symmetric_choose_join(AjPolicy *policy, AjReadySet *ready_set,
									int tuples);

static inline bool
aj_policy_one_in(AjPolicy *policy, int n)
{
	return pg_prng_uint64_range(&policy->random, 1, n) == 1;
}

#endif
