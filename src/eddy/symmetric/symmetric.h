/*-------------------------------------------------------------------------
 *
 * symmetric.h
 *	  The symmetric way.
 *
 * Several inputs, the streams, take turns to drive.  What they have delivered is kept in
 * SteMs, or joined in STAIRs, whose tuples can migrate.  The driven way borrows a STAIR
 * to hold a chain of inputs that is joined in advance.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_SYMMETRIC_SYMMETRIC_H
#define AJ_EDDY_SYMMETRIC_SYMMETRIC_H

#include "eddy/route/frame.h"

/* streams.c */
extern AjSet aj_streams_open(const AjEddy *eddy);
extern bool aj_streams_take_turn(AjEddy *eddy);
extern void aj_streams_check_memory(AjEddy *eddy);
extern void aj_streams_drop_old(AjEddy *eddy, AjBatch *batch);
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
extern void aj_migrate_release(AjEddy *eddy, int driver);

#endif
