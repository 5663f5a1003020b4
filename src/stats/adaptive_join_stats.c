/*-------------------------------------------------------------------------
 *
 * adaptive_join_stats.c
 *	  A library of its own, through which SQL reaches the statistics.
 *
 * Calling a C function loads its library, and loading adaptive_join turns eddies on.  So
 * the functions point here, and this passes them on only if the server has preloaded that.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"

#include "compat.h"
#include "stats/view.h"

PG_MODULE_MAGIC;

AJ_SQL_FUNCTION(aj_forward_stat_rows);
AJ_SQL_FUNCTION(aj_forward_stat_reset);

Datum
aj_forward_stat_rows(PG_FUNCTION_ARGS)
{
	return aj_stats_require_view()->rows(fcinfo);
}

Datum
aj_forward_stat_reset(PG_FUNCTION_ARGS)
{
	return aj_stats_require_view()->reset(fcinfo);
}
