/*-------------------------------------------------------------------------
 *
 * view.h
 *	  What the two libraries share of the views of statistics and progress.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STATS_VIEW_H
#define AJ_STATS_VIEW_H

#include "fmgr.h"

/* The rendezvous variable that points at an AjStatsView, if the server keeps statistics. */
#define AJ_STATS_RENDEZVOUS "adaptive_join statistics"

typedef struct AjStatsView
{
	PGFunction rows;
	PGFunction reset;
	PGFunction progress;
} AjStatsView;

extern void aj_stats_publish_view(void);

static inline const AjStatsView *
aj_stats_require_view(void)
{
	const AjStatsView *view = *find_rendezvous_variable(AJ_STATS_RENDEZVOUS);

	if (view == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("adaptive_join keeps no statistics on this server"),
			 errhint(
				 "List adaptive_join in \"shared_preload_libraries\", with \"adaptive_join.max_tracked\" above 0, then restart the server.")));
	return view;
}

#endif
