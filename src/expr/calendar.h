/*-------------------------------------------------------------------------
 *
 * calendar.h
 *	  Remember an expression's value for each day or hour.
 *
 * A table has few different days, however many rows it has.  So date_trunc(), extract(), to_char()
 * and the like need no kernels of their own: the server computes each once for a day.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_CALENDAR_H
#define AJ_EXPR_CALENDAR_H

#include "nodes/primnodes.h"

#include "store/batch.h"

typedef struct AjCalendar AjCalendar;

extern bool aj_calendar_serves(Expr *expr);
extern AjCalendar *aj_calendar_create(Expr *expr);
extern bool aj_calendar_begin(AjCalendar *calendar, uint64 generation,
							  int tuples);
extern const NullableDatum *aj_calendar_find(AjCalendar *calendar, Datum time);
extern void aj_calendar_note(AjCalendar *calendar, NullableDatum result,
							 AjColumnType type);

#endif
