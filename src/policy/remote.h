/*-------------------------------------------------------------------------
 *
 * remote.h
 *	  Decide what to ask a server first: for keys, or for its table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_REMOTE_H
#define AJ_POLICY_REMOTE_H

#include "policy/policy.h"

extern bool aj_remote_route_hashes(AjPolicy *policy, int input);
extern bool aj_remote_has_many_keys(const AjPolicy *policy,
									const AjProbeModel *probe);
extern bool aj_remote_counts_keys(AjPolicy *policy);
extern bool aj_remote_reviews_first(AjPolicy *policy);
extern int aj_remote_choose_pruner(AjPolicy *policy);

#endif
