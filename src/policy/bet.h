/*-------------------------------------------------------------------------
 *
 * bet.h
 *	  Bound what a change of driver can lose.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_BET_H
#define AJ_POLICY_BET_H

#include "plan.h"

/*
 * The last change of driver, which was a bet on a forecast.  It is part of the policy, and
 * only bet.c writes it.  All times are on the model's clock.
 */
typedef struct AjBet
{
	/* This input drove before.  It is AJ_NONE while no bet is open. */
	int fallback;

	/* The bet was made at this time, and may take so long. */
	double began;
	double stake;

	/* The fallback has been given a turn, which lasts until this time. */
	double turn_ends;
} AjBet;

#define AJ_NO_BET ((AjBet){AJ_NONE})

extern void aj_bet_place(AjBet *bet, double now, int former, double forecast);
extern int aj_bet_call_in(AjBet *bet, double now);

#endif
