/*-------------------------------------------------------------------------
 *
 * reduce.h
 *	  Decide which small inputs to read first, so that their keys filter a large one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_REDUCE_H
#define AJ_POLICY_REDUCE_H

#include "policy/policy.h"

extern int aj_choose_reducer(AjPolicy *policy, int number);
extern bool aj_driver_would_reduce(AjModel *model);

#endif
