/*-------------------------------------------------------------------------
 *
 * shortcut.h
 *	  Find groups by the numbers of stored rows, in place of their long keys.
 *
 * Where a group key comes from a hashed input, all tuples that have the same row of that have the
 * same key.  So the groups are remembered by those row numbers, and by the keys that are integers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_AGGREGATE_SHORTCUT_H
#define AJ_AGGREGATE_SHORTCUT_H

#include "aggregate/groups.h"

typedef struct AjShortcut AjShortcut;

extern AjShortcut *aj_shortcut_create(const AjGroups *groups,
									  const AjSet *inputs);
extern int aj_shortcut_find(AjShortcut *shortcut, const AjBatch *batch,
							AjSource *sources, MemoryContext scratch,
							uint32 *numbers, uint32 *unknown);
extern void aj_shortcut_note(AjShortcut *shortcut, const uint32 *found, int n,
							 uint32 *numbers);

#endif
