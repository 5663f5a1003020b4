/*-------------------------------------------------------------------------
 *
 * keyfilter.h
 *	  A summary of the values that one input has for a key.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_KEYFILTER_H
#define AJ_STORE_KEYFILTER_H

#include "store/value.h"

typedef struct AjKeyFilter AjKeyFilter;

extern Size aj_key_filter_max_bytes(uint32 nrows);
extern AjKeyFilter *aj_key_filter_create(const Datum *codes, uint32 nrows,
										 AjValueKind kind,
										 MemoryContext context);
extern int aj_key_filter_select(const AjKeyFilter *filter,
								const AjColumn *codes, const uint32 *ids, int n,
								uint32 *kept);

#endif
