/*-------------------------------------------------------------------------
 *
 * table.c
 *	  The shared table of statistics.
 *
 * The table's lock is taken exclusively to add or remove an entry.  Under a shared lock,
 * an entry's own spinlock guards its row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "settings.h"
#include "stats/table.h"

#define AJ_STATS_NAME "adaptive_join statistics"

/* A full table loses one entry in this many, so that it is seldom sorted. */
#define AJ_EVICTION_DIVISOR 20

typedef struct AjStatsEntry
{
	AjStatsRow row;
	slock_t mutex;
} AjStatsEntry;

static shmem_request_hook_type previous_request;
static shmem_startup_hook_type previous_startup;

static HTAB *entries;
static LWLock *lock;

static void
request_memory(void)
{
	if (previous_request)
		previous_request();
	RequestAddinShmemSpace(
		hash_estimate_size(aj_max_tracked, sizeof(AjStatsEntry)));
	RequestNamedLWLockTranche(AJ_STATS_NAME, 1);
}

static void
attach_memory(void)
{
	HASHCTL sizes = {.keysize = sizeof(AjStatsKey),
					 .entrysize = sizeof(AjStatsEntry)};

	if (previous_startup)
		previous_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	lock = &GetNamedLWLockTranche(AJ_STATS_NAME)->lock;
	entries = ShmemInitHash(AJ_STATS_NAME, aj_max_tracked, aj_max_tracked,
							&sizes, HASH_ELEM | HASH_BLOBS);
	LWLockRelease(AddinShmemInitLock);
}

/* Only while the postmaster loads its libraries. */
void
aj_stats_table_request(void)
{
	previous_request = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

/* The caller holds the lock. */
static AjStatsRow *
copy_rows(int *nrows)
{
	AjStatsRow *rows =
		palloc(sizeof(AjStatsRow) * hash_get_num_entries(entries));
	HASH_SEQ_STATUS scan;
	AjStatsEntry *entry;

	*nrows = 0;
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		SpinLockAcquire(&entry->mutex);
		rows[(*nrows)++] = entry->row;
		SpinLockRelease(&entry->mutex);
	}
	return rows;
}

static int
compare_last_runs(const void *a, const void *b)
{
	return timestamp_cmp_internal(((const AjStatsRow *) a)->last_run,
								  ((const AjStatsRow *) b)->last_run);
}

static void
evict_oldest(void)
{
	int nrows;
	AjStatsRow *rows = copy_rows(&nrows);

	qsort(rows, nrows, sizeof(AjStatsRow), compare_last_runs);
	for (int i = 0; i < Max(nrows / AJ_EVICTION_DIVISOR, 1); i++)
		hash_search(entries, &rows[i].key, HASH_REMOVE, NULL);
	pfree(rows);
}

/* Takes the lock, in either mode. */
static AjStatsEntry *
lock_entry(AjStatsKey key, TimestampTz now)
{
	AjStatsEntry *entry;

	LWLockAcquire(lock, LW_SHARED);
	if ((entry = hash_search(entries, &key, HASH_FIND, NULL)) != NULL)
		return entry;
	LWLockRelease(lock);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if ((entry = hash_search(entries, &key, HASH_FIND, NULL)) != NULL)
		return entry;
	if (hash_get_num_entries(entries) >= aj_max_tracked)
		evict_oldest();
	entry = hash_search(entries, &key, HASH_ENTER, NULL);
	entry->row = (AjStatsRow){.key = key, .first_run = now, .last_run = now};
	SpinLockInit(&entry->mutex);
	return entry;
}

void
aj_stats_table_add(AjStatsKey key, const AjStatsCounts *counts)
{
	const TimestampTz now = GetCurrentTimestamp();
	AjStatsEntry *entry = lock_entry(key, now);

	SpinLockAcquire(&entry->mutex);
	aj_stats_add(&entry->row.counts, counts);
	entry->row.last_run = Max(entry->row.last_run, now);
	SpinLockRelease(&entry->mutex);
	LWLockRelease(lock);
}

AjStatsRow *
aj_stats_table_copy(int *nrows)
{
	AjStatsRow *rows;

	LWLockAcquire(lock, LW_SHARED);
	rows = copy_rows(nrows);
	LWLockRelease(lock);
	return rows;
}

/* A zero in the pattern matches anything. */
void
aj_stats_table_remove(AjStatsKey pattern)
{
	HASH_SEQ_STATUS scan;
	const AjStatsKey *key;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, entries);
	while ((key = hash_seq_search(&scan)) != NULL)
	{
		if ((pattern.user == 0 || pattern.user == key->user) &&
			(pattern.database == 0 || pattern.database == key->database) &&
			(pattern.query_id == 0 || pattern.query_id == key->query_id))
			hash_search(entries, key, HASH_REMOVE, NULL);
	}
	LWLockRelease(lock);
}
