/*-------------------------------------------------------------------------
 *
 * fork.c
 *	  Keep the statistics of a fork's choices, and draw lots among them.
 *
 * A choice gains a ticket for each tuple that it is given and loses one for
 * each that it returns.  Draws use the last window's tickets, divided by cost,
 * so whatever drops tuples cheaply wins more and more often.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/fork.h"

/* Batches in a lottery's window: enough that a close rival is likely drawn. */
#define AJ_WINDOW_BATCHES 4

/* The least tickets of a choice, for each tuple of the window. */
#define AJ_TICKET_FLOOR 0.02

/* A test that takes this multiple of its usual time may have been disturbed. */
#define AJ_COST_JUMP 4.0

/*
 * A function's first call, a page fault or another process can make a test look so
 * slow that it is never tried again.  So a jump in its cost counts only if it repeats.
 */
static double
believable_cost(AjChoice *test, double in, double cost)
{
	double expected = in * test->rate.cost / test->rate.in;

	test->doubted = !test->doubted && cost > AJ_COST_JUMP * expected;
	return test->doubted ? expected : cost;
}

/* Records what a choice did with one batch. */
void
aj_fork_observe(AjFork *fork, int number, double in, double out, double cost)
{
	AjChoice *choice = &fork->choices[number];

	/* A choice that has met only small batches must not look slow for that. */
	cost = Max(cost - AJ_COST_STEP, 1);
	if (choice->kind == AJ_CHOICE_TEST)
		aj_rate_add(&choice->rate, in, out, believable_cost(choice, in, cost),
					AJ_FILTER_MEMORY);
	else
		aj_rate_add(&choice->rate, in, out, cost, AJ_JOIN_MEMORY);
	choice->earned += in - out;
	fork->window_tuples += in;
	if (++fork->window_batches < AJ_WINDOW_BATCHES ||
		fork->window_tuples < AJ_WINDOW_BATCHES * fork->span)
		return;

	for (int i = 0; i < fork->nchoices; i++)
	{
		fork->choices[i].tickets = fork->choices[i].earned;
		fork->choices[i].earned = 0;
	}
	fork->least_tickets = fork->window_tuples * AJ_TICKET_FLOOR;
	fork->window_batches = 0;
	fork->window_tuples = 0;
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
aj_fork_draw(const AjFork *fork, AjSet entrants, pg_prng_state *random)
{
	int winner = AJ_NONE;
	double total = 0;

	aj_set_foreach(i, entrants)
	{
		if (aj_takes_lead(random, choice_weight(fork, &fork->choices[i]),
						  &total))
			winner = i;
	}
	return winner;
}
