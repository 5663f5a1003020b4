/*-------------------------------------------------------------------------
 *
 * window.h
 *	  The rows that were last read from a source.
 *
 * A window holds either heap tuples or values.  Whatever it lacks is decoded
 * or computed when first asked for, and only for the rows that are still in
 * its batch.  That batch may shrink, but must keep the window's input live.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_WINDOW_H
#define AJ_SOURCE_WINDOW_H

#include "access/htup.h"

#include "source/schema.h"

typedef struct AjWindow
{
	AjRows rows; /* must be first */
	const AjSchema *schema;
	AjBatch *batch;
	int nrows;
	AjColumn *buffers;	  /* where each column is decoded to */
	MemoryContext values; /* reset with the window */
	Size value_bytes;	  /* roughly how much sources put there */

	/* A child has applied all filters, and has left out the columns that only they read. */
	bool is_filtered;

	HeapTupleHeader *tuples;
	struct AjDeformer *deformer; /* NULL while the window holds values */
} AjWindow;

extern AjWindow *aj_window_create(const AjSchema *schema, bool holds_tuples);
extern void aj_window_reset(AjWindow *window);
extern AjColumn *aj_window_buffer(AjWindow *window, int column);
extern void aj_window_put(AjWindow *window, int column, Datum value,
						  bool isnull);
extern bool aj_window_is_full(const AjWindow *window, int wanted);
extern void aj_window_publish(AjWindow *window, AjBatch *batch);

#endif
