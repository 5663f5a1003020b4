/*-------------------------------------------------------------------------
 *
 * lottery.c
 *	  The routing policy that draws every filter and join by lottery.
 *
 * fork.c keeps the tickets.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/policy.h"

/* Lists are expanded only after every step that can shrink the batch. */
static int
choose(AjPolicy *policy, AjFork *fork, int tuples)
{
	AjSet shrinking = AJ_EMPTY_SET;
	AjSet expanding = AJ_EMPTY_SET;

	if (aj_fork_repeats(fork, tuples))
		return fork->last_choice;
	for (int i = 0; i < fork->nchoices; i++)
	{
		if (!fork->choices[i].needless)
			aj_set_add(fork->choices[i].kind == AJ_CHOICE_EXPAND ? &expanding :
																   &shrinking,
					   i);
	}
	return aj_fork_decide(
		fork,
		aj_fork_draw(fork, aj_set_is_empty(shrinking) ? expanding : shrinking,
					 &policy->random),
		tuples);
}

const AjRouting aj_lottery_routing = {
	.name = "lottery",
	.choose_test = choose,
	.choose_join = choose,
};
