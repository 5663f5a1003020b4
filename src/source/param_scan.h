/*-------------------------------------------------------------------------
 *
 * param_scan.h
 *	  Find an input's rows for one tuple, through a parameterised scan.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_PARAM_SCAN_H
#define AJ_SOURCE_PARAM_SCAN_H

#include "nodes/extensible.h"

#include "source/child.h"

/*
 * A parameterised child plan, and the columns of a tuple that are fed to it.  It is
 * filled in when the executor starts, and lives as long as the eddy.
 */
typedef struct AjParamScan
{
	const AjPlanParamScan *plan;
	AjChild *child;
	int nargs;
	AjColumnRef *args;
} AjParamScan;

extern const CustomScanMethods aj_feeder_methods;

extern void aj_param_scan_init(AjParamScan *param_scan,
							   const AjPlanParamScan *plan, AjChild *child,
							   const AjEvaluator *evaluator);
extern void aj_param_scan_seek(AjParamScan *param_scan, const AjBatch *batch,
							   int tuple);

#endif
