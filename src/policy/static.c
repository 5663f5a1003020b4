/*-------------------------------------------------------------------------
 *
 * static.c
 *	  The routing policy that keeps the planner's order and driver.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/policy.h"

/* Takes the first choice, which keeps the planner's order and expands each input in turn. */
static int
choose_first(AjPolicy *policy, AjReadySet *ready_set, int tuples)
{
	int choice = 0;

	/* The planner's cross products are kept only if its driver is, too. */
	while (policy->model.facts->driver != 0 &&
		   ready_set->choices[choice].needless)
		choice++;
	return choice;
}

const AjRouting aj_static_routing = {
	.name = "static",
	.choose_predicate = choose_first,
	.choose_join = choose_first,
	.keeps_driver = true,
};
