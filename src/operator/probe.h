/*-------------------------------------------------------------------------
 *
 * probe.h
 *	  The keys with which the tuples of a batch probe an input.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_PROBE_H
#define AJ_OPERATOR_PROBE_H

#include "source/schema.h"

/* Where the tuples get one part of their keys. */
typedef struct AjProbePart
{
	int input; /* AJ_NONE if it is computed from the tuple */
	AjKeyColumn *column;
	struct AjSpanningKey *spanning;
	FmgrInfo equal; /* with the probed input's values */
} AjProbePart;

typedef struct AjProbe
{
	AjSet key_set;
	AjProbePart *parts;
	Oid *types;	 /* of each part */
	AjKeys keys; /* those of the last batch */

	/* An input whose row alone determines the keys, or AJ_NONE. */
	int owner;
} AjProbe;

/* What all probes of one eddy share. */
typedef struct AjProber
{
	const AjPlan *plan;
	AjSchema **schemas;
	struct AjSpanningKey **spanning; /* by key */
	MemoryContext scratch;
} AjProber;

extern void aj_prober_init(AjProber *prober, const AjPlan *plan,
						   AjSchema **schemas, AjEvaluator *evaluator);
extern AjProbe *aj_probe_create(const AjProber *prober, AjSet from,
								int preferred_not, AjSet probed, AjSet keys);
extern const AjKeys *aj_probe_keys(AjProbe *probe, const AjBatch *batch);

extern const AjKeys *aj_probe_same_keys(AjProbe *probe, const AjBatch *batch);

#endif
