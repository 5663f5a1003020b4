/*-------------------------------------------------------------------------
 *
 * locks.c
 *	  Locks that keep refreshes, DDL and the worker apart, and never catch a writer in a deadlock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/inval.h"

#include "continuous/refresh.h"

LOCKTAG *
aj_lock_tag(AjLockPurpose purpose, Oid table)
{
	LOCKTAG *tag = palloc(sizeof(LOCKTAG));

	SET_LOCKTAG_OBJECT(*tag, MyDatabaseId, RelationRelationId, table, purpose);

	/* An error releases all locks of the default method, even a session's. */
	if (purpose == AJ_LOCK_WORKER)
		tag->locktag_lockmethodid = USER_LOCKMETHOD;
	return tag;
}

/* The lock lasts until the transaction ends. */
void
aj_lock(AjLockPurpose purpose, Oid table, LOCKMODE mode)
{
	LockAcquire(aj_lock_tag(purpose, table), mode, false, false);
	AcceptInvalidationMessages();
}

bool
aj_try_lock(AjLockPurpose purpose, Oid table, LOCKMODE mode)
{
	return LockAcquire(aj_lock_tag(purpose, table), mode, false, true) !=
		   LOCKACQUIRE_NOT_AVAIL;
}

void
aj_unlock(AjLockPurpose purpose, Oid table, LOCKMODE mode)
{
	LockRelease(aj_lock_tag(purpose, table), mode, false);
}

/* Returns the table whose lock was too long in coming, and then holds none; or InvalidOid. */
static Oid
lock_all_or_none(const List *tables, Oid first, LOCKMODE mode)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile Oid awaited = InvalidOid;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		int level;
		ListCell *cell;

		LockRelationOid(first, mode);
		level = NewGUCNestLevel();
		aj_set_for_now(
			"lock_timeout",
			psprintf("%d", Max(DeadlockTimeout / 2 / list_length(tables), 1)));
		foreach(cell, tables)
		{
			awaited = lfirst_oid(cell);
			LockRelationOid(awaited, mode);
		}
		awaited = InvalidOid;
		AtEOXact_GUC(true, level);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData *error = aj_undo_subtransaction(caller, owner);

		if (!OidIsValid(awaited) ||
			error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return awaited;
}

/*
 * Locks tables and their partitions.  It steps back from a transaction that has one and wants
 * another, before that would see a deadlock.
 */
void
aj_lock_tables(const List *parents, LOCKMODE mode)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, parents)
		tables = list_concat_unique_oid(
			tables, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	for (Oid next = tables != NIL ? linitial_oid(tables) : InvalidOid;
		 OidIsValid(next);)
		next = lock_all_or_none(tables, next, mode);
}
