/*-------------------------------------------------------------------------
 *
 * rest.h
 *	  Switch off, for ever longer stretches, something that does not pay.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_REST_H
#define AJ_EDDY_CORE_REST_H

/* Both are in the rows or tuples that go by. */
typedef struct AjRest
{
	double length; /* of the next one */
	double left;
} AjRest;

/* Each rest in a row is twice as long as the last. */
static inline void
aj_rest_begin(AjRest *rest)
{
	rest->left = rest->length;
	rest->length *= 2;
}

/* True if that many go by while it rests. */
static inline bool
aj_rest_skips(AjRest *rest, int n)
{
	if (rest->left <= 0)
		return false;
	rest->left -= n;
	return true;
}

#endif
