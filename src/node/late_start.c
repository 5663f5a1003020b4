/*-------------------------------------------------------------------------
 *
 * late_start.c
 *	  Tell whether a plan can still be initialised after its query has begun.
 *
 * Only what is open is safe from DDL.  Between a cursor's fetches, its own session may have
 * dropped an index or detached a partition that the plan has yet to open, and so may a standby's replay.
 * And the right to call a function is checked only when a plan is initialised.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "node/node.h"

static uint64 changes_of_rights;

static bool
exists(Oid relation)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation));
}

/* It does not wait, since stock's plan can go on without the index. */
static bool
can_open(Oid index)
{
	return ConditionalLockRelationOid(index, AccessShareLock) && exists(index);
}

/* Pruning goes by the partitions that a table has when the plan is initialised. */
static bool
has_its_partitions(const EState *estate)
{
	ListCell *cell;

	foreach(cell, estate->es_plannedstmt->appendRelations)
	{
		const AppendRelInfo *part = lfirst(cell);
		const Oid table =
			rt_fetch(part->child_relid, estate->es_range_table)->relid;

		if (rt_fetch(part->parent_relid, estate->es_range_table)->relkind ==
				RELKIND_PARTITIONED_TABLE &&
			OidIsValid(part->parent_reloid) &&
			!(get_rel_relispartition(table) &&
			  get_partition_parent(table, true) == part->parent_reloid))
			return false;
	}
	return true;
}

static bool has_its_indexes(const Plan *plan);

static bool
have_their_indexes(List *plans)
{
	ListCell *cell;

	foreach(cell, plans)
	{
		if (!has_its_indexes(lfirst(cell)))
			return false;
	}
	return true;
}

static bool
has_its_lookups(const AjPlan *plan)
{
	for (int i = 0; i < plan->ninputs; i++)
	{
		for (int l = 0; l < plan->inputs[i].nlookups; l++)
		{
			if (!can_open(plan->inputs[i].lookups[l].index))
				return false;
		}
	}
	return true;
}

static bool
has_its_indexes(const Plan *plan)
{
	const CustomScan *custom = (const CustomScan *) plan;

	if (plan == NULL)
		return true;
	switch (nodeTag(plan))
	{
		case T_IndexScan:
			return can_open(((const IndexScan *) plan)->indexid);
		case T_IndexOnlyScan:
			return can_open(((const IndexOnlyScan *) plan)->indexid);
		case T_BitmapIndexScan:
			return can_open(((const BitmapIndexScan *) plan)->indexid);
		case T_BitmapAnd:
			return have_their_indexes(((const BitmapAnd *) plan)->bitmapplans);
		case T_BitmapOr:
			return have_their_indexes(((const BitmapOr *) plan)->bitmapplans);
		case T_Append:
			return have_their_indexes(((const Append *) plan)->appendplans);
		case T_MergeAppend:
			return have_their_indexes(((const MergeAppend *) plan)->mergeplans);
		case T_SubqueryScan:
			return has_its_indexes(((const SubqueryScan *) plan)->subplan);
		case T_CustomScan:
			return (custom->methods != &aj_scan_methods ||
					has_its_lookups(aj_plan_decode(custom))) &&
				   have_their_indexes(custom->custom_plans) &&
				   has_its_indexes(plan->lefttree) &&
				   has_its_indexes(plan->righttree);
		default:
			return has_its_indexes(plan->lefttree) &&
				   has_its_indexes(plan->righttree);
	}
}

static void
count_change(Datum argument, int cache, uint32 hash)
{
	changes_of_rights++;
}

/* Returns a number that changes whenever the right to call some function may have. */
uint64
aj_version_of_rights(void)
{
	if (unlikely(changes_of_rights == 0))
	{
		CacheRegisterSyscacheCallback(PROCOID, count_change, 0);
		CacheRegisterSyscacheCallback(AUTHOID, count_change, 0);
		CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, count_change, 0);
		changes_of_rights = 1;
	}
	return changes_of_rights;
}

/*
 * The plan must have no SubPlan beneath it.  "rights" is their version
 * when the query began.
 */
bool
aj_can_start_late(const Plan *plan, const EState *estate, uint64 rights)
{
	ListCell *cell;

	foreach(cell, estate->es_range_table)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && !exists(entry->relid))
			return false;
	}
	return has_its_partitions(estate) && has_its_indexes(plan) &&
		   rights == changes_of_rights;
}
