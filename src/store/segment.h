/*-------------------------------------------------------------------------
 *
 * segment.h
 *	  Some rows as a string of bytes, for a file or another process.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_SEGMENT_H
#define AJ_STORE_SEGMENT_H

#include "lib/stringinfo.h"

#include "store/batch.h"

/* The header, which the columns follow. */
typedef struct AjSegment
{
	int32 tag; /* the writer's, to tell which columns there are */
	int32 nrows;
	int32 bytes;
} AjSegment;

extern int aj_segment_pack(StringInfo buffer, int tag, const AjValues *columns,
						   int ncolumns, const uint32 *positions, int n);
extern void *aj_segment_prepare(StringInfo buffer, AjSegment segment);
extern void aj_segment_unpack_column(StringInfo buffer, AjColumnType type,
									 int n, AjColumn *to);

#endif
