/*-------------------------------------------------------------------------
 *
 * restrict.c
 *	  Take key filters from the eddy above, whose input this one is.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/eddy.h"

/*
 * Under an aggregate it must be a key.  A filter is not applied to every tuple, so a group that the
 * parent will drop may be left with only some.
 */
static bool
may_restrict(const AjEddy *eddy, int place)
{
	const AjPlan *plan = eddy->plan;

	if (place >= aj_plan_column_count(plan) || plan->is_paced ||
		plan->groups_may_fail || eddy->last_pass != NULL ||
		eddy->parallel != NULL ||
		!aj_role_is_plain(
			plan->inputs[eddy->evaluator->refs[place].input].role))
		return false;
	for (int k = 0; k < plan->ngroup_keys && !plan->streams_groups; k++)
	{
		if (IsA(plan->group_keys[k].expr, Var) &&
			((Var *) plan->group_keys[k].expr)->varattno == place + 1)
			return true;
	}
	return !plan->has_aggregation;
}

/*
 * Lets the eddy drop tuples whose integer at a place of the scan list the filter rejects.  That
 * holds until it is called with no filter.
 */
void
aj_eddy_restrict(AjEddy *eddy, int place, const AjKeyFilter *filter)
{
	if (filter == NULL)
		eddy->nrestrictions = 0;
	else if (eddy->nrestrictions < AJ_MOST_RESTRICTIONS &&
			 may_restrict(eddy, place))
		eddy->restrictions[eddy->nrestrictions++] =
			(AjRestriction){filter, eddy->evaluator->refs[place]};
}
