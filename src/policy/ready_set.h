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
 * Among small batches one decision stands for up to this many tuples, or deciding would
 * cost more than it saves.  It never stands for more than the choice has met before.
 */
#define AJ_TUPLES_PER_DECISION 256

/* An untried predicate is taken to pass this share, so it gets a turn if others do badly. */
#define AJ_HOPEFUL_PASS_RATE 0.5

typedef enum AjChoiceKind
{
	/* The step applies a filter or a condition. */
	AJ_CHOICE_PREDICATE,

	/* It finds the tuples' match lists in an input. */
	AJ_CHOICE_LOOKUP,

	/* It enumerates lists that were found earlier. */
	AJ_CHOICE_EXPAND,

	/* It joins the tuples with those in a STAIR. */
	AJ_CHOICE_STAIR
} AjChoiceKind;

/*
 * One step that tuples may take next.  It is made with its ready set, and lives as long.
 *
 * The executor relies on "kind", "target" and "probe", so they are const.  The rest are
 * statistics, on which no result depends; see eddy/core/verdicts.h.
 */
typedef struct AjChoice
{
	const AjChoiceKind kind;

	/* This is the number of the predicate or of the input. */
	const int target;

	/* This is NULL for a predicate. */
	AjProbeModel *const probe;

	/* The step is a cross product, though a more closely joined input is ready. */
	bool needless;

	/* This is what the step has done with tuples that had this ready set's done set. */
	AjRate rate;

	/* Its last time was so long that it was not believed. */
	bool doubted;

	/* It won these tickets in the lottery's last window, and these so far in this one. */
	double tickets;
	double earned;
} AjChoice;

/*
 * The steps that are open to tuples with one done set, in the planner's order.  It is
 * part of a route state, which eddy/core/route_cache.c makes and may forget between
 * batches.
 *
 * The executor relies on "done", "nchoices" and "choices", so they are const.  The rest
 * are the policy's statistics and notes, on which no result depends; see
 * eddy/core/verdicts.h.
 */
typedef struct AjReadySet
{
	/* The tuples have passed these predicates, or have expanded these inputs. */
	const AjSet done;
	const int nchoices;
	AjChoice *const choices;

	/* The last choice stands for "span" tuples, of which "undecided" are yet to come. */
	int last_choice;
	int span;
	int undecided;

	/* The lottery's present window has had so many batches and tuples. */
	int window_batches;
	double window_tuples;

	/* Every choice enters a draw with at least this many tickets. */
	double least_tickets;

	/* This choice follows the route, as of this version of the policy's estimates. */
	int planned;
	uint64 version;

	/* This choice is to be tried when that can be afforded, unless it is AJ_NONE. */
	int challenger;

	/* This much has been saved up for trying other choices than the best. */
	double credit;

	/* No predicate has had a better rank since drift was last noticed. */
	double best_rank;
} AjReadySet;

extern void aj_ready_set_observe(AjReadySet *ready_set, int number, double in,
								 double out, double cost);
extern int aj_ready_set_draw(const AjReadySet *ready_set, AjSet entrants,
							 pg_prng_state *random);

/* Does the last choice stand for these tuples too?  They are counted against its span. */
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

/* Draws among weights that are seen one by one.  Returns true if this one leads so far. */
static inline bool
aj_takes_lead(pg_prng_state *random, double weight, double *total)
{
	*total += weight;
	return pg_prng_double(random) * *total <= weight;
}

#endif
