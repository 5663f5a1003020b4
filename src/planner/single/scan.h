/*-------------------------------------------------------------------------
 *
 * scan.h
 *	  What the eddies for one table have in common.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_SINGLE_SCAN_H
#define AJ_PLANNER_SINGLE_SCAN_H

#include "planner/planner.h"

extern void aj_single_decline(PlannerInfo *root, const RelOptInfo *rel,
							  const char *reason);
extern Path *aj_scan_in(Path *path);
extern Path *aj_choice_of(PlannerInfo *root, RelOptInfo *rel);
extern Path *aj_scan_beneath(Path *path, const RelOptInfo *rel);
extern bool aj_single_is_forced(const Path *scan, bool is_reduced);
extern bool aj_single_is_large(const Path *scan, bool is_reduced);
extern bool aj_single_is_candidate(PlannerInfo *root, const RelOptInfo *rel,
								   const RelOptInfo *upper, bool is_reduced);
extern bool aj_single_can_be_child(const Path *scan);
extern CustomPath *aj_single_create_eddy(PlannerInfo *root, Path *scan,
										 bool is_ordered, bool allows_child);
extern Path *aj_scan_as_serial(PlannerInfo *root, Path *scan);
extern Path *aj_single_in_parallel(const CustomPath *eddy);

#endif
