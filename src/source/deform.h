/*-------------------------------------------------------------------------
 *
 * deform.h
 *	  Decode a chunk's heap tuples one column at a time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_DEFORM_H
#define AJ_SOURCE_DEFORM_H

#include "source/chunk.h"

typedef struct AjDeformer AjDeformer;

extern AjDeformer *aj_deformer_create(AjScanChunk *chunk);
extern void aj_deformer_enter_part(AjDeformer *deformer, const AjPlanPart *part,
								   Relation table);
extern void aj_deformer_reset(AjDeformer *deformer);
extern void aj_deform_column(AjDeformer *deformer, int column,
							 const uint32 *ids, int n);

#endif
