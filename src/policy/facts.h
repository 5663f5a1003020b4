/*-------------------------------------------------------------------------
 *
 * facts.h
 *	  What the executor has settled, and a policy may only read.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_FACTS_H
#define AJ_POLICY_FACTS_H

#include "plan.h"

/*
 * The part of an eddy's state on which both its results and its policy's decisions
 * depend.  eddy/core/status.c writes it, and it lives as long as the eddy.  A policy has
 * only a pointer to const, and can change these facts only by a verdict that is upheld.
 */
typedef struct AjFacts
{
	int driver;

	/* A review may choose another driver, and inputs may be scouted for that. */
	bool switches_driver;

	/* These inputs are read in turn.  The set is empty in the driven way. */
	AjSet streams;

	/* These inputs have B-trees or parameterised scans that can avoid their retired rows. */
	AjSet can_look_up;
} AjFacts;

#endif
