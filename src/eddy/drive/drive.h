/*-------------------------------------------------------------------------
 *
 * drive.h
 *	  The driven way.
 *
 * One input drives.  Its rows pass its filters and then, a batch at a time and depth
 * first, probe complete views of the other inputs: a finished SteM, or B-tree lookups
 * with a SteM as their cache.
 *
 * A driving row is retired when its batch ends, and no probe returns a retired row.  What
 * is left to do is therefore always the join of the rows that are not retired, and any
 * input can take over as the driver between two batches.  A batch can also be dropped,
 * for as long as none of its output has left.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_DRIVE_DRIVE_H
#define AJ_EDDY_DRIVE_DRIVE_H

#include "eddy/state.h"

/* driver.c */
extern bool aj_drive_begin(AjEddy *eddy, AjBatch *batch);
extern void aj_drive_finish(AjEddy *eddy, AjBatch *batch);
extern bool aj_drive_holds_output(const AjEddy *eddy);
extern bool aj_drive_can_drop(const AjEddy *eddy);
extern void aj_drive_drop(AjEddy *eddy, AjBatch *batch);
extern void aj_drive_cut(AjEddy *eddy);
extern void aj_drive_forget_retired(AjEddy *eddy);
extern void aj_drive_review(AjEddy *eddy, bool may_switch);

/* retire.c */
extern void aj_retire_rows(AjEddy *eddy, AjInput *input, const AjBatch *batch);
extern void aj_retire_outside(AjInput *input, uint64 last_tid, uint64 end_page);
extern void aj_retire_out_of_order(AjInput *input);
extern void aj_retire_end_lookups(AjInput *input);
extern void aj_retire_forget(AjInput *input);
extern void aj_drop_retired(AjEddy *eddy, AjInput *input, AjBatch *batch,
							const uint32 *askers);
extern void aj_retire_begin_fetch(AjInput *input);

#endif
