/*-------------------------------------------------------------------------
 *
 * exclusions.h
 *	  The statements that the operator has left to stock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STATS_EXCLUSIONS_H
#define AJ_STATS_EXCLUSIONS_H

#include "catalog/pg_extension.h"

/* This table is in the extension's schema, and its first column has the query ids. */
#define AJ_EXCLUSIONS_TABLE "adaptive_join_exclusion_list"

/*
 * A change to the table is announced as an invalidation of this catalog's relcache entry.
 * The table's own would not do: a connection that read the list before the table was
 * created does not know its OID.  Core sends the message on commit, to all connections of
 * the database, and through the WAL to those of standbys.
 */
#define AJ_EXCLUSIONS_SIGNAL ExtensionRelationId

extern void aj_exclusions_install(void);
extern bool aj_is_excluded(int64 query_id);

#endif
