/*-------------------------------------------------------------------------
 *
 * status.h
 *	  An eddy's phase, mode and driver, and the features that these allow.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_STATUS_H
#define AJ_EDDY_CORE_STATUS_H

#include "policy/facts.h"

/* How far one scan of the join has come. */
typedef enum AjPhase
{
	/* The scan has not begun. */
	AJ_PHASE_START,

	/* The routing loop has work to do. */
	AJ_PHASE_RUN,

	/* This process has joined all of its rows, but may yet take a task from another. */
	AJ_PHASE_DONE,

	/* Another process claimed the whole join, so this one waits for offers. */
	AJ_PHASE_IDLE,

	/* No more tuples will come, and the sink has been told. */
	AJ_PHASE_END
} AjPhase;

/* How the driving batches are chosen.  A scan begins in one of the first three. */
typedef enum AjMode
{
	/* One input drives, and probes all remaining rows of the others. */
	AJ_MODE_DRIVEN,

	/* The streams take turns to drive, and probe one another's SteMs. */
	AJ_MODE_STREAMS,

	/* The streams take turns to drive, and probe STAIRs on a spanning tree. */
	AJ_MODE_TREE,

	/* The STAIRs have outgrown memory, and serve only for the rows that last arrived. */
	AJ_MODE_TREE_FULL,

	/* The streams have outgrown memory.  One drives, and results already out are dropped. */
	AJ_MODE_OUTGROWN,

	/* The eddy would read in turn, but has another process's task, in which one drives. */
	AJ_MODE_STREAM_TASK
} AjMode;

/* What the scan has put in temporary files.  Each value includes those before it. */
typedef enum AjSpilling
{
	AJ_SPILLING_NONE,

	/* There are files, such as those in which a distinct input sets rows aside. */
	AJ_SPILLING_FILES,

	/* Some input is on disk, so tuples that probe it are deferred. */
	AJ_SPILLING_INPUTS,

	/* Deferred tuples are being brought back. */
	AJ_SPILLING_DRAINING
} AjSpilling;

/* The things that an eddy may do only in some modes; status.c has the table. */
typedef enum AjFeature
{
	AJ_FEATURE_NEW_DRIVER,
	AJ_FEATURE_MIGRATION,
	AJ_FEATURE_FOLDING,
	AJ_FEATURE_KEY_FILTERS,
	AJ_FEATURE_DEAD_ROWS,
	AJ_FEATURE_ORDERED_OUTPUT,
	AJ_FEATURE_BUILD_TO_INTERSECT,
	AJ_FEATURE_BUILD_WHILE_WAITING,
	AJ_FEATURE_OFFERS,
	AJ_FEATURE_MOVE_STEM
} AjFeature;

/*
 * Where an eddy stands.  It lives as long as the eddy, and only status.c writes it, which
 * keeps the derived fields in step with the mode.
 */
typedef struct AjStatus
{
	AjPhase phase;
	AjMode mode;
	AjSpilling spilling;

	/* Each scan begins in this mode, with these streams. */
	AjMode first_mode;
	AjSet first_streams;

	/* The plan or the routing policy does not let the driver change in any mode. */
	bool keeps_driver;

	/* This has a bit for each AjFeature that is allowed at present. */
	uint32 features;

	/* These were the streams, if the mode is AJ_MODE_OUTGROWN; otherwise it is empty. */
	AjSet former_streams;

	/* Policies may read this part. */
	AjFacts facts;
} AjStatus;

extern const AjStatus *aj_status_create(const AjPlan *plan, bool keeps_driver);
extern void aj_status_set_phase(const AjStatus *status, AjPhase phase);
extern void aj_status_set_mode(const AjStatus *status, AjMode mode);
extern void aj_status_set_spilling(const AjStatus *status, AjSpilling spilling);
extern void aj_status_set_driver(const AjStatus *status, int driver);
extern void aj_status_allow_lookups(const AjStatus *status, int input,
									bool allowed);

static inline bool
aj_mode_has_streams(AjMode mode)
{
	return mode == AJ_MODE_STREAMS || mode == AJ_MODE_TREE ||
		   mode == AJ_MODE_TREE_FULL;
}

#endif
