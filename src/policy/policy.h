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

#include "policy/bet.h"
#include "policy/routing.h"
#include "policy/search.h"
#include "policy/sharing.h"
#include "settings.h"

/* Other work goes before an input's slow start until it has cost this share of that. */
#define AJ_PUTTING_OFF_SHARE 0.4

/*
 * The state behind one eddy's decisions: its statistics, its route and its schedule.
 *
 * It is part of the eddy, and what it has learnt outlasts a rescan.  The files in this
 * folder write it, and the executor adds what it observes.  No result depends on it,
 * apart from the const members of the model.
 */
struct AjPolicy
{
	AjRouting routing;
	AjMigration migration;

	/* The settings and the plan allow stored tuples to be moved. */
	bool migrates;

	/* For the rest of this scan the driver stays, and nothing migrates. */
	bool committed;

	AjModel model;
	AjSharing sharing;
	AjBet bet;
	pg_prng_state random;

	/* This route is being followed. */
	AjRoute route;

	/* This counts the updates of the route's estimates, and is 0 before the first. */
	uint64 version;

	/* These are work space for route searches. */
	AjRoute best;
	AjRoute trial;

	/*
	 * The times below are on the model's clock.  The next review of the route is due at
	 * the first of these, and the next that also judges the driver at the second.
	 */
	double next_review;
	double next_full_review;

	/* News may bring a review forward, but not to before this time. */
	double earliest_review;

	/* This factor stretches the time between reviews while they change nothing. */
	double patience;

	double next_scout;
	double next_migration;

	/* Another process has chosen the driver, which is not questioned before this time. */
	double trusted_until;

	double batch_started;
	double scan_started;

	/*
	 * Up to "reviewed_at", this scan has spent so much time with the ordered driver, and
	 * so much with others.
	 */
	double reviewed_at;
	double ordered_time;
	double unordered_time;

	/* Trying joins other than the route's has cost this much. */
	double explored;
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
extern int aj_symmetric_choose_stream(AjPolicy *policy, AjSet open);
extern int aj_symmetric_choose_join(AjPolicy *policy, AjReadySet *ready_set,
									int tuples);

static inline bool
aj_policy_one_in(AjPolicy *policy, int n)
{
	return pg_prng_uint64_range(&policy->random, 1, n) == 1;
}

#endif
