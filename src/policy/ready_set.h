/*-------------------------------------------------------------------------
 *
 * ready_set.h
 *	  The steps that tuples may take next, and what each has done so far.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_READY_SET_H
#define AJ_POLICY_READY_SET_H

#include "common/pg_prng.h"

#include "policy/model.h"

/*
 * Among small batches a choice stands for up to this many tuples, or deciding
 * would cost more than it saves; but never for more than it has met before.
 */
#define AJ_TUPLES_PER_DECISION 256

/* Hopeful enough that an untried test gets a turn if the others do badly. */
#define AJ_HOPEFUL_PASS_RATE 0.5

typedef enum AjChoiceKind
{
	AJ_CHOICE_PREDICATE, /* apply a filter or condition */
	AJ_CHOICE_LOOKUP,	 /* find the match lists in an input */
	AJ_CHOICE_EXPAND,	 /* enumerate lists found earlier */
	AJ_CHOICE_STAIR		 /* join with the tuples in a STAIR */
} AjChoiceKind;

typedef struct AjChoice
{
	const AjChoiceKind kind;
	const int target;		   /* the test or the input */
	AjProbeModel *const probe; /* unless a test */
	bool needless; /* a cross product, where a closer join is ready */

	/* What it did with tuples that had this fork's done set. */
	AjRate rate;
	bool doubted;	/* its last time was not believed */
	double tickets; /* from the last window */
	double earned;	/* in this one */
} AjChoice;

/* The ready set of one done set, in the planner's order. */
typedef struct AjReadySet
{
	const AjSet done; /* tests applied, or inputs expanded */
	const int nchoices;
	AjChoice *const choices;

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
} AjReadySet;

extern void aj_ready_set_observe(AjReadySet *ready_set, int number, double in,
								 double out, double cost);
extern int aj_ready_set_draw(const AjReadySet *ready_set, AjSet entrants,
							 pg_prng_state *random);

/* Does the last choice stand for these tuples too? */
static inline bool
aj_ready_set_repeats(AjReadySet *ready_set, int tuples)
{
	ready_set->undecided -= tuples;
	return ready_set->undecided >= 0;
}

/* Returns the choice, which is to stand for some more tuples. */
static inline int
aj_ready_set_decide(AjReadySet *ready_set, int choice, int tuples)
{
	ready_set->span =
		(int) Min(ready_set->choices[choice].rate.in, AJ_TUPLES_PER_DECISION);
	ready_set->undecided = ready_set->span - tuples;
	ready_set->last_choice = choice;
	return choice;
}

/* Draws among weights that are seen one by one: does this one lead so far? */
static inline bool
aj_takes_lead(pg_prng_state *random, double weight, double *total)
{
	*total += weight;
	return pg_prng_double(random) * *total <= weight;
}

#endif
