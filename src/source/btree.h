/*-------------------------------------------------------------------------
 *
 * btree.h
 *	  Fetch the rows that a B-tree has for given keys.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_BTREE_H
#define AJ_SOURCE_BTREE_H

#include "source/retired.h"
#include "source/chunk.h"

typedef struct AjBtree AjBtree;

extern AjBtree *aj_btree_open(const AjSchema *schema,
							  const AjPlanLookup *lookup, Relation index,
							  AjExpr **values, AjSet keys, const Oid *key_types,
							  EState *estate);
extern void aj_btree_close(AjBtree *btree);

extern AjScanChunk *aj_btree_begin(AjBtree *btree, const AjRetired *retired);
extern void aj_btree_expect(AjBtree *btree, const AjKeys *keys,
							uint32 *positions, int n, bool wants_few);
extern void aj_btree_seek_next(AjBtree *btree);
extern void aj_btree_seek(AjBtree *btree, const AjKeys *keys, int position);
extern bool aj_btree_fetch(AjBtree *btree, int limit);
extern void aj_btree_finish(AjBtree *btree);

#endif
