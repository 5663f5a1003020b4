/*-------------------------------------------------------------------------
 *
 * lottery.c
 *	  Routing by lottery.
 *
 * A choice gains a ticket for each tuple that it is given and loses one for
 * each that it returns.  Draws use the last window's tickets, divided by cost,
 * so whatever drops tuples cheaply wins more and more often.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/policy.h"

/* Draws among weights that are seen one by one: does this one lead so far? */
bool
aj_lottery_takes_lead(AjPolicy *policy, double weight, double *total)
{
	*total += weight;
	return pg_prng_double(&policy->random) * *total <= weight;
}

static double
choice_weight(const AjFork *fork, const AjChoice *choice)
{
	double tickets = Max(choice->tickets, fork->least_tickets);
	double growth = Max(choice->rate.out / choice->rate.in, 1);

	/* All joins that multiply tuples are at the floor, but not equally bad. */
	return tickets / (choice->rate.cost / choice->rate.in) / (growth * growth);
}

/* One of the entrants, which are places among the choices, or AJ_NONE. */
int
aj_lottery_draw(AjPolicy *policy, const AjFork *fork, AjSet entrants)
{
	int winner = AJ_NONE;
	double total = 0;

	aj_set_foreach(i, entrants)
	{
		if (aj_lottery_takes_lead(
				policy, choice_weight(fork, &fork->choices[i]), &total))
			winner = i;
	}
	return winner;
}

/* Lists are expanded only after every step that can shrink the batch. */
int
aj_lottery_choose(AjPolicy *policy, AjFork *fork, int tuples)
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
		aj_lottery_draw(policy, fork,
						aj_set_is_empty(shrinking) ? expanding : shrinking),
		tuples);
}
