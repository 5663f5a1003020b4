/*-------------------------------------------------------------------------
 *
 * bounds.c
 *	  Find the partitions that none of some values belongs in.
 *
 * The table's partitions may have changed since the plan was made, so they are matched with
 * the plan's by their OIDs.  One that has been detached is never left out.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"

#include "source/bounds.h"

/*
 * Returns the function that places a value of this type among the bounds.  Returns
 * InvalidOid unless the partitions mean by equality what the key does.
 */
static Oid
placing_function(PartitionKey scheme, const AjPlanKey *key, Oid own_type,
				 Oid type)
{
	const Oid family = scheme->partopfamily[0];
	const bool hashes = scheme->strategy == PARTITION_STRATEGY_HASH;
	const Oid op =
		get_opfamily_member(key->family, own_type, type, HTEqualStrategyNumber);

	if (op != get_opfamily_member(family, scheme->partopcintype[0], type,
								  hashes ? HTEqualStrategyNumber :
										   BTEqualStrategyNumber) ||
		scheme->partcollation[0] != key->collation)
		return InvalidOid;
	return hashes ? get_opfamily_proc(family, type, type, HASHEXTENDED_PROC) :
					get_opfamily_proc(family, scheme->partopcintype[0], type,
									  BTORDER_PROC);
}

/* Returns the number of the partition that a value belongs in, or -1. */
static int
place_value(PartitionKey scheme, PartitionBoundInfo bounds, FmgrInfo *function,
			Datum value)
{
	Oid *collation = scheme->partcollation;
	bool is_null = false;
	bool is_equal;
	int offset;
	int number = -1;

	switch (scheme->strategy)
	{
		case PARTITION_STRATEGY_HASH:
			return bounds
				->indexes[compute_partition_hash_value(1, function, collation,
													   &value, &is_null) %
						  bounds->nindexes];
		case PARTITION_STRATEGY_LIST:
			offset = partition_list_bsearch(function, collation, bounds, value,
											&is_equal);
			if (offset >= 0 && is_equal)
				number = bounds->indexes[offset];
			break;
		default:
			offset = partition_range_datum_bsearch(function, collation, bounds,
												   1, &value, &is_equal);
			number = bounds->indexes[offset + 1];
	}
	return number >= 0 ? number : bounds->default_index;
}

/* Returns the OIDs of the partitions that get none of the values. */
static List *
empty_partitions(Relation table, Oid function, const AjColumn *values,
				 uint32 nvalues)
{
	PartitionKey scheme = RelationGetPartitionKey(table);
	PartitionDesc desc = RelationGetPartitionDesc(table, false);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "eddy partition bounds", ALLOCSET_SMALL_SIZES);
	bool *has_value = palloc0(desc->nparts);
	int nempty = desc->nparts;
	List *empty = NIL;
	FmgrInfo info;

	fmgr_info(function, &info);
	for (uint32 i = 0; i < nvalues && nempty > 0; i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		int number =
			aj_column_is_null(values, i) ?
				-1 :
				place_value(scheme, desc->boundinfo, &info, values->values[i]);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
		if (number >= 0)
		{
			nempty -= !has_value[number];
			has_value[number] = true;
		}
	}
	for (int number = 0; number < desc->nparts; number++)
	{
		if (!has_value[number])
			empty = lappend_oid(empty, desc->oids[number]);
	}
	MemoryContextDelete(scratch);
	pfree(has_value);
	return empty;
}

/*
 * aj_parts_without
 *		Find the parts in which, by one level's bounds, no key equals any of the values.
 *
 * "type" is that of the values, as the key's operators declare it.
 */
Bitmapset *
aj_parts_without(const AjPlan *plan, int input, const AjPlanLevel *level,
				 Oid type, const AjColumn *values, uint32 nvalues)
{
	Relation table = table_open(level->table, AccessShareLock);
	Oid function = placing_function(
		RelationGetPartitionKey(table), &plan->keys[level->key],
		aj_plan_member(plan, level->key, input)->type, type);
	List *empty = OidIsValid(function) ?
					  empty_partitions(table, function, values, nvalues) :
					  NIL;
	Bitmapset *parts = NULL;

	for (int i = 0; i < level->npartitions && empty != NIL; i++)
	{
		const AjPlanPartition *partition = &level->partitions[i];

		if (list_member_oid(empty, partition->table))
			parts =
				bms_add_range(parts, partition->first_part,
							  partition->first_part + partition->nparts - 1);
	}
	list_free(empty);
	table_close(table, NoLock);
	return parts;
}
