/*-------------------------------------------------------------------------
 *
 * exclusions.c
 *	  Tell the planner which statements the operator has left to stock.
 *
 * Each connection keeps a copy of the extension's table, and reads it again only after an
 * invalidation.  It reads it as it would a catalog: whoever the user is, and as last
 * committed, whatever the transaction's snapshot.  adaptive_join_stats.c writes the table.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "compat.h"
#include "stats/exclusions.h"

/* The connection's copy of the list.  It lives until the next one has been read. */
typedef struct AjExclusions
{
	/* The copy is current if "version" has not moved on from this. */
	uint64 version;
	int count;

	/* These are sorted. */
	int64 query_ids[FLEXIBLE_ARRAY_MEMBER];
} AjExclusions;

static AjExclusions *exclusions;

/* This counts the invalidations, so one that comes during a reading is not lost. */
static uint64 version;

/* This is InvalidOid if the database had no such table when it was last sought. */
static Oid table_id;

static void
invalidate(Datum arg, Oid relation)
{
	if (OidIsValid(relation) && relation != AJ_EXCLUSIONS_SIGNAL &&
		relation != table_id)
		return;
	version++;

	/*
	 * Changes are rare, so all plans go, including one that is being made.  Core sees to
	 * that itself when all relations are invalidated.
	 */
	if (OidIsValid(relation))
		ResetPlanCache();
}

/* Returns InvalidOid if the extension is absent, or older than its table. */
static Oid
find_table(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	Oid table = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber,
				F_NAMEEQ, CStringGetDatum("adaptive_join"));
	scan =
		systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
	{
		const FormData_pg_extension *extension =
			(Form_pg_extension) GETSTRUCT(tuple);

		/* Before version 1.2, any user may have taken the name. */
		table = get_relname_relid(AJ_EXCLUSIONS_TABLE, extension->extnamespace);
		if (getExtensionOfObject(RelationRelationId, table) != extension->oid)
			table = InvalidOid;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return table;
}

/* Returns a list of pointers to the table's query ids. */
static List *
read_table(Relation table)
{
	TupleDesc columns = RelationGetDescr(table);
	List *query_ids = NIL;
	SysScanDesc scan;
	HeapTuple tuple;

	if (table->rd_rel->relkind != RELKIND_RELATION || columns->natts == 0 ||
		TupleDescAttr(columns, 0)->atttypid != INT8OID)
		elog(ERROR, "the definition of \"%s\" has been changed",
			 AJ_EXCLUSIONS_TABLE);
	scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		bool is_null;
		const Datum value = heap_getattr(tuple, 1, columns, &is_null);
		int64 *query_id = palloc(sizeof(int64));

		CHECK_FOR_INTERRUPTS();
		*query_id = is_null ? 0 : DatumGetInt64(value);
		query_ids = lappend(query_ids, query_id);
	}
	systable_endscan(scan);
	return query_ids;
}

static int
compare_ids(const void *a, const void *b)
{
	const int64 left = *(const int64 *) a;
	const int64 right = *(const int64 *) b;

	return (left > right) - (left < right);
}

static void
reload(void)
{
	const uint64 began = version;
	List *query_ids = NIL;
	AjExclusions *copy;
	Relation table;

	table_id = find_table();
	if (OidIsValid(table_id) &&
		(table = try_table_open(table_id, AccessShareLock)) != NULL)
	{
		query_ids = read_table(table);
		table_close(table, AccessShareLock);
	}
	copy = MemoryContextAlloc(TopMemoryContext,
							  sizeof(AjExclusions) +
								  sizeof(int64) * list_length(query_ids));
	copy->version = began;
	copy->count = list_length(query_ids);
	for (int i = 0; i < copy->count; i++)
		copy->query_ids[i] = *(int64 *) list_nth(query_ids, i);
	qsort(copy->query_ids, copy->count, sizeof(int64), compare_ids);
	list_free_deep(query_ids);
	if (exclusions != NULL)
		pfree(exclusions);
	exclusions = copy;
}

/* Has the operator excluded this statement?  One without a query id cannot be. */
bool
aj_is_excluded(int64 query_id)
{
	if (query_id == 0)
		return false;

	/* A transaction that already has all of its locks would not look for news. */
	AcceptInvalidationMessages();
	if (exclusions == NULL || exclusions->version != version)
		reload();
	return bsearch(&query_id, exclusions->query_ids, exclusions->count,
				   sizeof(int64), compare_ids) != NULL;
}

void
aj_exclusions_install(void)
{
	CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
}
