/*-------------------------------------------------------------------------
 *
 * flow.h
 *	  Decide which batch goes into flight next.
 *
 * In the *driven way*, one input drives.  Its rows pass its filters and then, a batch at a
 * time and depth first, probe all remaining rows of the other inputs: in a finished SteM,
 * or by B-tree lookups with a SteM as their cache.  A driving row retires when its batch
 * ends, so any input can take over as the driver between two batches.  A batch can also be
 * dropped, for as long as the sink can take its results back.
 *
 * In the *symmetric way*, several inputs, the streams, take turns to drive.  What they have
 * delivered is kept in SteMs, or joined in STAIRs, whose tuples can migrate.  The driven way
 * borrows a STAIR to hold a chain of inputs that is joined in advance.
 *
 * In either way, tuples that were deferred to disk come back as batches of their own.  So
 * do the unmatched rows of a full join, after everything else.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_FLOW_FLOW_H
#define AJ_EDDY_FLOW_FLOW_H

#include "eddy/core/frame.h"
#include "eddy/input/partition.h"

/* start.c */
extern void aj_eddy_start(AjEddy *eddy);
extern void aj_eddy_stop(AjEddy *eddy);
extern void aj_eddy_restart(AjEddy *eddy, AjSet changed);
extern void aj_eddy_restart_keeping(AjEddy *eddy, AjSet kept);

/* driver.c */
extern bool aj_driver_next_batch(AjEddy *eddy);
extern bool aj_driver_scout(AjEddy *eddy);
extern void aj_driver_review(AjEddy *eddy, bool may_switch);
extern void aj_driver_adopt(AjEddy *eddy, int driver);

/* driving_batch.c */
extern bool aj_drive_begin(AjEddy *eddy, AjBatch *batch, int stored_rows);
extern void aj_drive_finish(AjEddy *eddy);
extern bool aj_drive_holds_output(const AjEddy *eddy);
extern void aj_drive_release(AjEddy *eddy);
extern bool aj_drive_can_drop(const AjEddy *eddy);
extern void aj_drive_drop(AjEddy *eddy);
extern void aj_drive_cut(AjEddy *eddy);
extern void aj_drive_cancel(AjEddy *eddy);
extern void aj_drive_resize(AjEddy *eddy, int size);
extern void aj_drive_forget_retired(AjEddy *eddy);

/* async_wait.c */
extern bool aj_input_is_ready(AjEddy *eddy, AjInput *input);
extern bool aj_wait_for_input(AjEddy *eddy, AjInput *input);
extern bool aj_wait_before_batch(AjEddy *eddy);
extern int aj_wait_for_stream(AjEddy *eddy, AjSet open);
extern void aj_wait_for_replies(AjEddy *eddy);

/* streams.c */
extern bool aj_streams_take_turn(AjEddy *eddy);
extern void aj_streams_check_memory(AjEddy *eddy);
extern void aj_streams_drop_old(AjEddy *eddy, AjBatch *batch);
extern void aj_streams_suspend(AjEddy *eddy);
extern void aj_streams_resume(AjEddy *eddy);

/* stairs.c */
extern void aj_stairs_init(AjEddy *eddy);
extern void aj_stairs_clear(AjEddy *eddy);
extern void aj_stairs_demote_all(AjEddy *eddy);
extern void aj_stairs_start(AjEddy *eddy);
extern bool aj_stairs_will_be_probed(const AjEddy *eddy, int end);
extern bool aj_stairs_overflow(AjEddy *eddy);
extern void aj_stairs_store(AjEddy *eddy, int end, const AjBatch *batch,
							AjSet inputs, int newcomer);
extern void aj_chain_restore_rows(AjEddy *eddy, const AjStair *chain);
extern void aj_crossing_begin(AjEddy *eddy, AjCrossing *crossing,
							  AjStair *stair, const AjRouteState *from,
							  AjProbeModel *model);
extern const AjStep *aj_crossing_next(AjEddy *eddy, AjCrossing *crossing,
									  const AjBatch *from, int limit,
									  AjBatch *to);

/* migrate.c */
extern void aj_migrate(AjEddy *eddy);

/* spill.c */
extern AjSpill *aj_spill_create(AjEddy *eddy, AjInput *input, AjSet keys,
								int bits);
extern void aj_spill_begin(AjEddy *eddy, AjInput *input, AjSet keys);
extern void aj_spill_defer(AjEddy *eddy, AjFrame *frame, AjInput *input,
						   AjSet keys);

/* drain.c */
extern bool aj_drain_is_due(const AjEddy *eddy);
extern AjInput *aj_drain_next(AjEddy *eddy);
extern void aj_spill_end(AjEddy *eddy);

/* last_pass.c */
extern void aj_last_pass_init(AjEddy *eddy, AjInput *input);
extern void aj_last_pass_rewind(AjEddy *eddy);
extern AjInput *aj_last_pass_next(AjEddy *eddy);

#endif
