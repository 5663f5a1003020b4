/*-------------------------------------------------------------------------
 *
 * policy.h
 *	  The decisions that an eddy leaves to its routing policy.
 *
 * A policy sees statistics, never rows, and chooses only among steps that are
 * all correct.  So no policy can change a result.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_POLICY_H
#define AJ_POLICY_POLICY_H

#include "common/pg_prng.h"

#include "policy/search.h"
#include "policy/sharing.h"
#include "settings.h"

/*
 * Among small batches a choice stands for up to this many tuples, or deciding
 * would cost more than it saves; but never for more than it has met before.
 */
#define AJ_TUPLES_PER_DECISION 256

/* Hopeful enough that an untried test gets a turn if the others do badly. */
#define AJ_HOPEFUL_PASS_RATE 0.5

typedef enum AjChoiceKind
{
	AJ_CHOICE_TEST,	  /* apply a filter or condition */
	AJ_CHOICE_LOOKUP, /* find the match lists in an input */
	AJ_CHOICE_EXPAND, /* enumerate lists found earlier */
	AJ_CHOICE_STAIR	  /* join with the tuples in a STAIR */
} AjChoiceKind;

typedef struct AjChoice
{
	AjChoiceKind kind;
	int target;			 /* the test or the input */
	AjProbeModel *probe; /* unless a test */
	bool needless;		 /* a cross product, where a closer join is ready */

	/* What it did with tuples that had this fork's done set. */
	AjRate rate;
	bool doubted;	/* its last time was not believed */
	double tickets; /* from the last window */
	double earned;	/* in this one */
} AjChoice;

/* The ready set of one done set, in the planner's order. */
typedef struct AjFork
{
	AjSet done; /* tests applied, or inputs expanded */
	int nchoices;
	AjChoice *choices;

	int last_choice;
	int span;	   /* the tuples that it stands for */
	int undecided; /* how many of those are left */

	int window_batches;
	double window_tuples;
	double least_tickets;

	int planned; /* the choice that follows the route of this version */
	uint64 version;
	int challenger; /* the choice to try when it can be afforded, or AJ_NONE */
	double credit;	/* for trying other choices */
	double best_rank; /* of any test since the others were last doubted */
} AjFork;

/* The outcome of a review. */
typedef struct AjVerdict
{
	int driver;
	bool restart; /* the driving batch is better begun again */

	/* The first input of the route to have changed, before and after; or equal. */
	int overtaken;
	int overtaker;
} AjVerdict;

typedef struct AjPolicy AjPolicy;

typedef struct AjPolicyMethods
{
	/* Both are asked only where there are several choices. */
	int (*choose_test)(AjPolicy *policy, AjFork *fork, int tuples);
	int (*choose_join)(AjPolicy *policy, AjFork *fork, int tuples);

	/* Asked only where a B-tree could serve these tuples instead. */
	bool (*prefers_hash)(AjPolicy *policy, AjProbeModel *probe, int tuples);

	/* Whether to do something else than expand match lists; NULL: if it pays. */
	bool (*takes_shortcut)(AjPolicy *policy);

	/* The size that should follow a batch of this size and cost. */
	int (*next_size)(AjPolicy *policy, int size, double cost);

	/* Which of several streams to read next. */
	int (*choose_source)(AjPolicy *policy, AjSet open);

	/* All are NULL if the planner's driver is to stay. */
	AjVerdict (*review)(AjPolicy *policy, bool may_switch);
	int (*choose_scout)(AjPolicy *policy);
	bool (*scouts_driver)(AjPolicy *policy);
} AjPolicyMethods;

struct AjPolicy
{
	const AjPolicyMethods *methods;
	AjMigration migration;
	bool switches_driver;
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
	double
		patience; /* stretches the time between reviews that change nothing */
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
						   const AjBudget *budget);
extern void aj_policy_rescan(AjPolicy *policy);
extern void aj_policy_spilled(AjPolicy *policy, int input, AjSet keys);
extern void aj_policy_end_streams(AjPolicy *policy, int driver);
extern void aj_fork_observe(AjFork *fork, int number, double in, double out,
							double cost);

/* cost.c */
extern int aj_cost_choose_test(AjPolicy *policy, AjFork *fork, int tuples);
extern int aj_cost_choose_join(AjPolicy *policy, AjFork *fork, int tuples);
extern bool aj_cost_prefers_hash(AjPolicy *policy, AjProbeModel *probe,
								 int tuples);

/* lottery.c */
extern int aj_lottery_draw(AjPolicy *policy, const AjFork *fork,
						   AjSet entrants);
extern int aj_lottery_choose(AjPolicy *policy, AjFork *fork, int tuples);
extern bool aj_lottery_takes_lead(AjPolicy *policy, double weight,
								  double *total);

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
extern int aj_symmetric_choose_join(AjPolicy *policy, AjFork *fork, int tuples);

/* random.c */
extern const AjPolicyMethods aj_random_policy;

static inline bool
aj_fork_repeats(AjFork *fork, int tuples)
{
	fork->undecided -= tuples;
	return fork->undecided >= 0;
}

static inline int
aj_fork_decide(AjFork *fork, int choice, int tuples)
{
	fork->span =
		(int) Min(fork->choices[choice].rate.in, AJ_TUPLES_PER_DECISION);
	fork->undecided = fork->span - tuples;
	fork->last_choice = choice;
	return choice;
}

static inline int
aj_policy_choose(AjPolicy *policy, AjFork *fork, int tuples)
{
	if (fork->nchoices == 1)
		return 0;
	if (fork->choices[0].kind == AJ_CHOICE_TEST)
		return policy->methods->choose_test(policy, fork, tuples);
	return policy->methods->choose_join(policy, fork, tuples);
}

static inline bool
aj_policy_prefers_hash(AjPolicy *policy, AjProbeModel *probe, int tuples)
{
	return !aj_model_can_look_up(&policy->model, probe) ||
		   policy->methods->prefers_hash(policy, probe, tuples);
}

static inline bool
aj_policy_takes_shortcut(AjPolicy *policy, bool pays)
{
	return policy->methods->takes_shortcut ?
			   policy->methods->takes_shortcut(policy) :
			   pays;
}

#endif
