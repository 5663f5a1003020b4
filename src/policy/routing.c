/*-------------------------------------------------------------------------
 *
 * routing.c
 *	  Look a routing policy up, and supply the decisions that it leaves out.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"

#include "policy/migration.h"
#include "policy/reduce.h"
#include "policy/remote.h"

/*
 * A batch should take about this long, in nanoseconds.  Once it has output the
 * eddy is committed to it, so a longer one would delay a change of driver.
 */
#define AJ_BATCH_TIME 2000000.0

/* Beyond this multiple of it a batch is halved; the gap keeps sizes from swinging. */
#define AJ_BATCH_OVERRUN 4

#define AJ_ROUTING_ADDRESS(routing) &(routing),
static const AjRouting *const routings[] = {AJ_ROUTINGS(AJ_ROUTING_ADDRESS)};

/* Returns the values of adaptive_join.routing, which are places in the table. */
const struct config_enum_entry *
aj_routing_values(void)
{
	static struct config_enum_entry values[lengthof(routings) + 1];

	for (int i = 0; i < lengthof(routings); i++)
		values[i] = (struct config_enum_entry){routings[i]->name, i, false};
	return values;
}

static int
size_by_cost(AjPolicy *policy, int size, double cost)
{
	double enough =
		ceil(aj_model_work_to_limit(&policy->model) * policy->model.driven);

	if (cost < AJ_BATCH_TIME)
		return enough > 0 ? (int) Min(enough, 2 * size) : 2 * size;
	return cost > AJ_BATCH_OVERRUN * AJ_BATCH_TIME ? size / 2 : size;
}

static bool
if_it_pays(AjPolicy *policy, bool pays)
{
	return pays;
}

/* Returns the policy for a value of the setting, with a default for each missing callback. */
AjRouting
aj_routing_by_value(int value)
{
	static void **plugin;
	AjRouting routing = *routings[value];

	if (routing.prefers_hash == NULL)
		routing.prefers_hash = aj_hashing_pays;
	if (routing.takes_shortcut == NULL)
		routing.takes_shortcut = if_it_pays;
	if (routing.next_size == NULL)
		routing.next_size = size_by_cost;
	if (routing.choose_stream == NULL)
		routing.choose_stream = aj_symmetric_choose_stream;
	if (routing.review == NULL)
		routing.review = aj_review;
	if (routing.choose_scout == NULL)
		routing.choose_scout = aj_review_choose_scout;
	if (routing.scouts_driver == NULL)
		routing.scouts_driver = aj_review_scouts_driver;
	if (routing.choose_reducer == NULL)
		routing.choose_reducer = aj_choose_reducer;
	if (routing.choose_pruner == NULL)
		routing.choose_pruner = aj_remote_choose_pruner;
	if (routing.choose_tree == NULL)
		routing.choose_tree = aj_migration_choose_tree;
	if (routing.choose_move == NULL)
		routing.choose_move = aj_migration_choose_move;
	if (routing.choose_chain == NULL)
		routing.choose_chain = aj_migration_choose_chain;

	if (plugin == NULL)
		plugin = find_rendezvous_variable(AJ_ROUTING_PLUGIN);
	if (*plugin != NULL)
		((const AjRoutingPlugin *) *plugin)->amend(&routing);
	return routing;
}
