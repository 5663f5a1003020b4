/*-------------------------------------------------------------------------
 *
 * branches.h
 *	  The branches of a join that have been folded; step/fold.c does the folding.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_BRANCHES_H
#define AJ_EDDY_CORE_BRANCHES_H

#include "rest.h"
#include "eddy/core/state.h"

/*
 * A branch of the join that is summed up for each key, on whichever route it is met.
 *
 * It lives as long as the eddy, and step/fold.c writes it.  Its memo is emptied whenever a
 * row of the branch may have retired.
 */
typedef struct AjFold
{
	AjFactor factor;

	/* The branch's aggregates read these inputs. */
	AjSet read;

	/* One of their arguments can raise an error. */
	bool can_fail;

	/* The memo's keys have these types.  This is NULL while the memo is empty. */
	Oid *types;

	/* The memo was empty when the latest batch came to it. */
	bool began_empty;

	/*
	 * These count the tuples, the new entries and the work in the branch since the memo
	 * was last judged.
	 */
	double tuples;
	double entries;
	double work;

	AjRest rest;
} AjFold;

/* A memo that does not pay rests for this many tuples, and twice as many each time in a row. */
#define AJ_FOLD_REST_TUPLES 32768

extern AjFold *aj_fold_find(AjEddy *eddy, AjSet branch, bool only_counts);
extern void aj_fold_clear(AjFold *fold);
extern void aj_folds_forget(AjEddy *eddy);

#endif
