/*-------------------------------------------------------------------------
 *
 * lottery.c
 *	  The routing policy that draws every filter and join by lottery.
 *
 * ready_set.c keeps the tickets.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/policy.h"

/* Lists are expanded only after every step that can shrink the batch. */
static int
choose(AjPolicy *policy, AjReadySet *ready_set, int tuples)
{
	AjSet shrinking = AJ_EMPTY_SET;
	AjSet expanding = AJ_EMPTY_SET;

	if (aj_ready_set_repeats(ready_set, tuples))
		return ready_set->last_choice;
	for (int i = 0; i < ready_set->nchoices; i++)
	{
		if (!ready_set->choices[i].needless)
			aj_set_add(ready_set->choices[i].kind == AJ_CHOICE_EXPAND ?
						   &expanding :
						   &shrinking,
					   i);
	}
	return aj_ready_set_decide(
		ready_set,
		aj_ready_set_draw(ready_set,
						  aj_set_is_empty(shrinking) ? expanding : shrinking,
						  &policy->random),
		tuples);
}

const AjRouting aj_lottery_routing = {
	.name = "lottery",
	.choose_predicate = choose,
	.choose_join = choose,
};
