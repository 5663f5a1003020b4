/*-------------------------------------------------------------------------
 *
 * overlap.h
 *	  Use the time that a remote input takes to answer.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_OVERLAP_H
#define AJ_EDDY_OVERLAP_H

#include "eddy/eddy.h"

extern bool aj_input_is_ready(AjEddy *eddy, AjInput *input);
extern bool aj_overlap_wait(AjEddy *eddy, AjInput *input);
extern bool aj_overlap_delays_batch(AjEddy *eddy);
extern int aj_overlap_choose_stream(AjEddy *eddy, AjSet open);
extern void aj_overlap_suspend(AjEddy *eddy);

#endif
