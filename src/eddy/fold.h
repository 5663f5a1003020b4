/*-------------------------------------------------------------------------
 *
 * fold.h
 *	  Branches of the join that are summed up for each key.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_FOLD_H
#define AJ_EDDY_FOLD_H

#include "eddy/eddy.h"

typedef struct AjFold
{
	AjFactor factor;
	AjSet read;	   /* the inputs that its aggregates read */
	bool can_fail; /* one of their arguments */

	Oid *types; /* of the memo's keys; NULL while it is empty */
	bool began_empty;

	/* Since it was last judged. */
	double tuples;
	double entries;
	double work; /* in the branch */

	double rest;
	double resting; /* tuples still to go by */
} AjFold;

/* Folding a branch at one stop. */
typedef struct AjFolding
{
	AjFold *fold; /* NULL if the input has no branch */
	AjStop *after;

	/* With a memo. */
	AjProbe *probe;
	AjStop *inside;
	AjSet carried;
} AjFolding;

extern bool aj_fold(AjEddy *eddy, AjFrame *frame);
extern bool aj_fold_ranges(AjEddy *eddy, AjFrame *frame);
extern void aj_fold_resume(AjEddy *eddy, AjFrame *frame);
extern void aj_fold_abandon(AjEddy *eddy);
extern void aj_fold_deposit(AjEddy *eddy, AjFrame *frame);
extern void aj_folds_forget(AjEddy *eddy);

/* Where a tuple in a branch has the entry that it is for: after all inputs. */
static inline int
aj_entry_place(const AjEddy *eddy)
{
	return eddy->plan->ninputs;
}

#endif
