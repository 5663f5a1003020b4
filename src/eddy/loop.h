/*-------------------------------------------------------------------------
 *
 * loop.h
 *	  The routing loop.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_LOOP_H
#define AJ_EDDY_LOOP_H

#include "eddy/core/state.h"

extern bool aj_eddy_route(AjEddy *eddy);

#endif
