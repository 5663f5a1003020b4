/*-------------------------------------------------------------------------
 *
 * table.h
 *	  The shared table of statistics.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STATS_TABLE_H
#define AJ_STATS_TABLE_H

#include "datatype/timestamp.h"

#include "stats/stats.h"

/* Has no padding, and so can be hashed as bytes. */
typedef struct AjStatsKey
{
	Oid user;
	Oid database;
	int64 query_id;
} AjStatsKey;

typedef struct AjStatsRow
{
	AjStatsKey key;
	AjStatsCounts counts;
	TimestampTz first_run;
	TimestampTz last_run;
} AjStatsRow;

extern void aj_stats_table_request(void);
extern void aj_stats_table_add(AjStatsKey key, const AjStatsCounts *counts);
extern AjStatsRow *aj_stats_table_copy(int *nrows);
extern void aj_stats_table_remove(AjStatsKey pattern);

#endif
