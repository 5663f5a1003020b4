/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  Which of the server's aggregates an eddy can compute, and by what methods.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_AGGREGATE_CATALOG_H
#define AJ_AGGREGATE_CATALOG_H

#include "aggregate/function.h"

extern bool aj_catalog_recognise(AjPlanAggregate *aggregate,
								 const Aggref *call);
extern const AjFunctionMethods *
aj_catalog_methods(const AjPlanAggregate *aggregate);

#endif
