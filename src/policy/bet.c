/*-------------------------------------------------------------------------
 *
 * bet.c
 *	  Bound what a change of driver can lose.
 *
 * Reviews learn that a new driver is slower than forecast, but not that the former one was
 * faster than it seemed.  So a driver that overruns its stake has to give the former one a turn.
 * Stakes then double, and each plan gets a fixed share of the time whatever the model says.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/bet.h"

/* A new driver may take this multiple of its forecast. */
#define AJ_STAKE_OF_FORECAST 4.0

/* The former one then gets this share of the time that the bet has taken. */
#define AJ_TURN_SHARE 0.25

/* Notes a change of driver.  Its stake is at least all the time so far. */
void
aj_bet_place(AjBet *bet, double now, int former, double forecast)
{
	*bet = (AjBet){former, now, Max(AJ_STAKE_OF_FORECAST * forecast, now)};
}

/* Returns the input that is to have a turn because the bet has overrun, or AJ_NONE. */
int
aj_bet_call_in(AjBet *bet, double now)
{
	const int fallback = bet->fallback;

	if (fallback == AJ_NONE || now - bet->began <= bet->stake)
		return AJ_NONE;
	*bet =
		(AjBet){AJ_NONE, .turn_ends = now + AJ_TURN_SHARE * (now - bet->began)};
	return fallback;
}
