/*-------------------------------------------------------------------------
 *
 * verdicts.h
 *	  Ask the policy for a decision, and check it before it is obeyed.
 *
 * The executor calls a routing policy only through these functions.  Each returns a legal
 * verdict: the policy's own, or else a safe one in its place.  They judge by the executor's
 * state alone, never by the statistics, which a policy can write.  So no policy can change
 * a result.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_VERDICTS_H
#define AJ_EDDY_CORE_VERDICTS_H

#include "eddy/core/remaining.h"
#include "policy/migration.h"

extern int aj_overrule_choice(AjEddy *eddy, const AjReadySet *ready_set);
extern int aj_ask_stream(AjEddy *eddy, AjSet open);
extern AjVerdict aj_ask_review(AjEddy *eddy, bool may_switch);
extern const int *aj_ask_order(AjEddy *eddy);
extern int aj_ask_scout(AjEddy *eddy);
extern int aj_ask_reducer(AjEddy *eddy, int input);
extern int aj_ask_pruner(AjEddy *eddy);
extern bool aj_ask_tree(AjEddy *eddy, AjTree *next);
extern AjMove aj_ask_move(AjEddy *eddy, int end, const AjShelf *shelf);
extern bool aj_ask_chain(AjEddy *eddy, AjChain *chain);

/* Returns the number of the choice that some tuples are to take next. */
static inline int
aj_ask_choice(AjEddy *eddy, AjReadySet *ready_set, int tuples)
{
	AjPolicy *policy = &eddy->policy;
	int choice;

	Assert(ready_set->nchoices > 0);
	if (ready_set->nchoices == 1)
		return 0;
	choice = ready_set->choices[0].kind == AJ_CHOICE_PREDICATE ?
				 policy->routing.choose_predicate(policy, ready_set, tuples) :
				 policy->routing.choose_join(policy, ready_set, tuples);
	return likely(choice >= 0 && choice < ready_set->nchoices) ?
			   choice :
			   aj_overrule_choice(eddy, ready_set);
}

/* Is a probe to use the input's SteM?  The policy is asked only if both ways are legal. */
static inline bool
aj_ask_hash(AjEddy *eddy, AjProbeModel *probe, int tuples)
{
	AjPolicy *policy = &eddy->policy;

	if ((probe->lookup == AJ_NONE && probe->param_scan == AJ_NONE) ||
		!aj_input_can_look_up(eddy, &eddy->inputs[probe->input]))
		return true;
	return !aj_set_has(eddy->plan->held, probe->input) &&
		   (!aj_model_can_look_up(&policy->model, probe) ||
			policy->routing.prefers_hash(policy, probe, tuples));
}

/* Is something to take the place of an expansion?  Either answer is legal. */
static inline bool
aj_ask_shortcut(AjEddy *eddy, bool pays)
{
	return eddy->policy.routing.takes_shortcut(&eddy->policy, pays);
}

/* Between two batches, are the driver's next rows to be stored instead of joined? */
static inline bool
aj_ask_scouts_driver(AjEddy *eddy)
{
	Assert(!eddy->drive.active);
	return aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER) &&
		   !aj_eddy_driver(eddy)->scan->exhausted &&
		   eddy->policy.routing.scouts_driver(&eddy->policy);
}

/* Returns the size of the batch that is to follow one of this size and cost. */
static inline int
aj_ask_batch_size(AjEddy *eddy, int size, double cost)
{
	if (eddy->plan->is_paced)
		return 1;
	size = eddy->policy.routing.next_size(&eddy->policy, size, cost);
	return Max(Min(size, eddy->batch_size), 1);
}

#endif
