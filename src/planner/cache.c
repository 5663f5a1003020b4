/*-------------------------------------------------------------------------
 *
 * cache.c
 *	  Have cached joins planned again when a setting that shaped them changes.
 *
 * The plan of each join is made to depend on an imaginary function that stands for the
 * settings' values.  Announcing a change to that function then drops just those plans.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "compat.h"
#include "planner/cache.h"
#include "settings.h"

/* Hash values in the function cache.  A real function that shares one only costs a plan. */
#define AJ_FIRST_TAG 0x45444400
#define AJ_NTAGS (2 * (AJ_ENABLED_FORCE + 1))

/* Whether any plan has been given each tag. */
static bool is_in_use[AJ_NTAGS];

static int
tag_for(int enabled, bool pushdown)
{
	return 2 * enabled + (pushdown && enabled != AJ_ENABLED_OFF);
}

static void
drop_plans(int tag)
{
	if (is_in_use[tag])
		CallSyscacheCallbacks(PROCOID, AJ_FIRST_TAG + tag);
}

/* Makes the plan that is under way depend on the settings' present values. */
void
aj_cache_tag_plan(List **dependencies)
{
	const int tag = tag_for(aj_enabled, aj_aggregate_pushdown);
	PlanInvalItem *item = makeNode(PlanInvalItem);

	item->cacheId = PROCOID;
	item->hashValue = AJ_FIRST_TAG + tag;
	*dependencies = lappend(*dependencies, item);
	is_in_use[tag] = true;
}

/*
 * A function's SET clause changes the setting twice for each call, and most plans run
 * only inside it or only outside.  So that drops none; see aj_cache_check_plan().
 */
static void
change_setting(const struct config_generic *setting, int new_tag)
{
	if (setting->stack != NULL && setting->stack->state == GUC_SAVE)
		return;
	for (int tag = 0; tag < AJ_NTAGS; tag++)
	{
		if (tag != new_tag)
			drop_plans(tag);
	}
}

void
aj_cache_assign_enabled(int value, void *extra)
{
	static const struct config_generic *setting;

	if (value == aj_enabled)
		return;
	if (setting == NULL)
		setting = aj_find_setting("adaptive_join.enabled");
	change_setting(setting, tag_for(value, aj_aggregate_pushdown));
}

void
aj_cache_assign_pushdown(bool value, void *extra)
{
	static const struct config_generic *setting;

	if (value == aj_aggregate_pushdown)
		return;
	if (setting == NULL)
		setting = aj_find_setting("adaptive_join.aggregate_pushdown");
	change_setting(setting, tag_for(aj_enabled, value));
}

/* A plan that is about to run under other settings than its own does so for the last time. */
void
aj_cache_check_plan(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->invalItems)
	{
		const PlanInvalItem *item = lfirst(cell);
		const uint32 tag = item->hashValue - AJ_FIRST_TAG;

		if (item->cacheId == PROCOID && tag < AJ_NTAGS &&
			tag != tag_for(aj_enabled, aj_aggregate_pushdown))
			drop_plans((int) tag);
	}
}
