/*-------------------------------------------------------------------------
 *
 * ready_set.c
 *	  Keep the statistics of a ready set's choices, and draw lots among them.
 *
 * A choice gains a ticket for each tuple that it is given and loses one for
 * each that it returns.  Draws use the last window's tickets, divided by cost,
 * so whatever drops tuples cheaply wins more and more often.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/ready_set.h"

/*
 * A lottery's window has at least this many batches, so a close challenger is likely
 * drawn.
 */
#define AJ_WINDOW_BATCHES 4

/* A choice gets at least this many tickets for each tuple of the window. */
#define AJ_TICKET_FLOOR 0.02

/* A predicate that takes this multiple of its usual time may have been disturbed. */
#define AJ_COST_JUMP 4.0

/*
 * A function's first call, a page fault or another process can make a predicate look so
 * slow that it is never tried again.  So a jump in its cost counts only if it repeats.
 */
static double
believable_cost(AjChoice *predicate, double in, double cost)
{
	double expected = in * predicate->rate.cost / predicate->rate.in;

	predicate->doubted = !predicate->doubted && cost > AJ_COST_JUMP * expected;
	return predicate->doubted ? expected : cost;
}

/* Records what a choice did with one batch. */
void
aj_ready_set_observe(AjReadySet *ready_set, int number, double in, double out,
					 double cost)
{
	AjChoice *choice = &ready_set->choices[number];

	/* A choice that has met only small batches must not look slow for that. */
	cost = Max(cost - AJ_COST_STEP, 1);
	if (choice->kind == AJ_CHOICE_PREDICATE)
		aj_rate_add(&choice->rate, in, out, believable_cost(choice, in, cost),
					AJ_FILTER_MEMORY);
	else
		aj_rate_add(&choice->rate, in, out, cost, AJ_JOIN_MEMORY);
	choice->earned += in - out;
	ready_set->window_tuples += in;
	if (++ready_set->window_batches < AJ_WINDOW_BATCHES ||
		ready_set->window_tuples < AJ_WINDOW_BATCHES * ready_set->span)
		return;

	for (int i = 0; i < ready_set->nchoices; i++)
	{
		ready_set->choices[i].tickets = ready_set->choices[i].earned;
		ready_set->choices[i].earned = 0;
	}
	ready_set->least_tickets = ready_set->window_tuples * AJ_TICKET_FLOOR;
	ready_set->window_batches = 0;
	ready_set->window_tuples = 0;
}

static double
choice_weight(const AjReadySet *ready_set, const AjChoice *choice)
{
	double tickets = Max(choice->tickets, ready_set->least_tickets);
	double growth = Max(choice->rate.out / choice->rate.in, 1);

	/* All joins that multiply tuples are at the floor, but not equally bad. */
	return tickets / (choice->rate.cost / choice->rate.in) / (growth * growth);
}

/*
 * Draws one of the entrants, which are places among the choices.  Returns AJ_NONE if
 * there are none.
 */
int
aj_ready_set_draw(const AjReadySet *ready_set, AjSet entrants,
				  pg_prng_state *random)
{
	int winner = AJ_NONE;
	double total = 0;

	aj_set_foreach(i, entrants)
	{
		if (aj_takes_lead(random,
						  choice_weight(ready_set, &ready_set->choices[i]),
						  &total))
			winner = i;
	}
	return winner;
}
