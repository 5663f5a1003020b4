/*-------------------------------------------------------------------------
 *
 * statement.h
 *	  The planning of a whole statement, and whether it is compiled.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_STATEMENT_H
#define AJ_PLANNER_STATEMENT_H

#include "nodes/plannodes.h"

/* statement.c */
extern void aj_statement_install(void);
extern bool aj_may_be_cursor(void);

/* jit.c */
extern double aj_jit_begin(void);
extern void aj_jit_note_growth(double growth);
extern void aj_jit_finish(PlannedStmt *statement, double outer);

#endif
