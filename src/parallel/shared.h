/*-------------------------------------------------------------------------
 *
 * shared.h
 *	  Copies of stores and hash indexes in shared memory.
 *
 * A copy is never changed.  Each process maps it at an address of its own, so values
 * that are passed by reference are found through offsets.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PARALLEL_SHARED_H
#define AJ_PARALLEL_SHARED_H

#include "utils/dsa.h"

#include "store/hashindex.h"

extern Size aj_store_bytes(const AjStore *store);
extern dsa_pointer aj_store_export(const AjStore *store, uint32 first, uint32 n,
								   bool with_null_row, dsa_area *area,
								   Size *bytes);
extern void aj_store_borrow(AjStore *store, dsa_area *area, dsa_pointer pointer,
							uint32 first, uint32 most_rows);
extern void aj_store_release(AjStore *store);

extern dsa_pointer aj_hash_index_export(const AjHashIndex *index,
										const AjStore *store,
										const AjKeys *keys, dsa_area *area,
										Size *bytes);
extern void aj_hash_index_borrow(AjHashIndex *index, const AjStore *store,
								 const AjKeys *keys, dsa_area *area,
								 dsa_pointer pointer);

#endif
