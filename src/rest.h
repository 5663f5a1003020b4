/*-------------------------------------------------------------------------
 *
 * rest.h
 *	  Switch off, for ever longer stretches, something that does not pay.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_REST_H
#define AJ_REST_H

/* The rests of one filter, memo or shortcut, measured in the rows or tuples that go by. */
typedef struct AjRest
{
	/* The next rest will last this long. */
	double length;

	/* This much of the present rest remains.  There is none unless it is positive. */
	double left;
} AjRest;

/* Begins a rest.  The next will be twice as long, unless the owner resets the length. */
static inline void
aj_rest_begin(AjRest *rest)
{
	rest->left = rest->length;
	rest->length *= 2;
}

/* Is a rest under way?  If so, counts "n" more rows or tuples towards it. */
static inline bool
aj_rest_skips(AjRest *rest, int n)
{
	if (rest->left <= 0)
		return false;
	rest->left -= n;
	return true;
}

#endif
