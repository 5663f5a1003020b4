/*-------------------------------------------------------------------------
 *
 * routing.h
 *	  What a routing policy provides, and the table of them.
 *
 * A policy sees statistics, never rows.  Whatever else it sees is const, and the executor
 * checks each of its verdicts in eddy/core/verdicts.c.  So no policy can change a result.
 *
 * To add one, define an AjRouting in a new file, as static.c does, and enter it
 * in AJ_ROUTINGS.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_ROUTING_H
#define AJ_POLICY_ROUTING_H

#include "utils/guc.h"

#include "policy/ready_set.h"

/* These are all the routing policies.  The first is the default. */
/* clang-format off */
#define AJ_ROUTINGS(entry) \
	entry(aj_cost_routing) \
	entry(aj_lottery_routing) \
	entry(aj_static_routing) \
	entry(aj_random_routing)
/* clang-format on */

typedef struct AjPolicy AjPolicy;
struct AjChain;
struct AjMove;
struct AjTree;

/* The outcome of a review. */
typedef struct AjVerdict
{
	/* This input is to drive from now on. */
	int driver;

	/* The driving batch had better be dropped and begun again. */
	bool restart;

	/*
	 * At the first place where the route has changed, it had the one input and now has
	 * the other.  They are equal if there is no change to report.
	 */
	int overtaken;
	int overtaker;
} AjVerdict;

/*
 * A routing policy: the decisions that differ by the value of adaptive_join.routing.
 * Each policy defines a constant one.  An eddy keeps its own copy, in which routing.c has
 * filled in the defaults.
 */
typedef struct AjRouting
{
	/* This is the policy's value of adaptive_join.routing. */
	const char *name;

	/*
	 * These return a place among the ready set's choices, of which there are several.  A
	 * choice that is "needless" is correct, but may be very slow.
	 */
	int (*choose_predicate)(AjPolicy *policy, AjReadySet *ready_set,
							int tuples);
	int (*choose_join)(AjPolicy *policy, AjReadySet *ready_set, int tuples);

	/* The rest may be left out; routing.c has the defaults. */

	/* The planner's driver stays, so there are no reviews and no scouting. */
	bool keeps_driver;

	/* Joins follow the route, so a review's change of route counts as a switch. */
	bool follows_route;

	/* Work is shared among processes at random too, even in a tiny join. */
	bool is_random;

	/* Is the input to be hashed?  This is asked only if lookups could serve the tuples. */
	bool (*prefers_hash)(AjPolicy *policy, AjProbeModel *probe, int tuples);

	/* Is something to take the place of expanding match lists? */
	bool (*takes_shortcut)(AjPolicy *policy, bool pays);

	/* Returns the size of the batch that should follow one of this size and cost. */
	int (*next_size)(AjPolicy *policy, int size, double cost);

	/* Returns the one of several streams that is to be read next. */
	int (*choose_stream)(AjPolicy *policy, AjSet open);

	/*
	 * Reconsiders the route, and the driver if it may switch.  It must put off
	 * next_review, and next_full_review if it may switch.  Unlike the default, a policy's
	 * own function gets its first call at once.
	 */
	AjVerdict (*review)(AjPolicy *policy, bool may_switch);

	/* Returns an input to read ahead in, or AJ_NONE.  It must put off next_scout. */
	int (*choose_scout)(AjPolicy *policy);

	/* Are the driver's next rows to be stored before any more are joined? */
	bool (*scouts_driver)(AjPolicy *policy);

	/* Returns an input to store before one that is to be hashed, or AJ_NONE. */
	int (*choose_reducer)(AjPolicy *policy, int input);

	/* Returns an input to store before a remote driver's scan begins, or AJ_NONE. */
	int (*choose_pruner)(AjPolicy *policy);

	/* These decide on migration; migration.c describes them. */
	bool (*choose_tree)(AjPolicy *policy, const struct AjTree *current,
						struct AjTree *next);
	struct AjMove (*choose_move)(AjPolicy *policy, const struct AjTree *tree,
								 int end, AjSet inputs, double tuples);
	bool (*choose_chain)(AjPolicy *policy, AjSet taken, struct AjChain *chain);
} AjRouting;

/*
 * A library of the tests can amend each eddy's routing, by pointing the rendezvous variable
 * of this name at such a struct.  The routing has all of its callbacks by then.
 */
#define AJ_ROUTING_PLUGIN "adaptive_join routing plugin"

typedef struct AjRoutingPlugin
{
	void (*amend)(AjRouting *routing);
} AjRoutingPlugin;

#define AJ_DECLARE_ROUTING(routing) extern const AjRouting routing;
AJ_ROUTINGS(AJ_DECLARE_ROUTING)

extern const struct config_enum_entry *aj_routing_values(void);
extern AjRouting aj_routing_by_value(int value);

#endif
