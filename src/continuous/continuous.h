/*-------------------------------------------------------------------------
 *
 * continuous.h
 *	  The entry point of continuous queries, besides their SQL functions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_CONTINUOUS_CONTINUOUS_H
#define AJ_CONTINUOUS_CONTINUOUS_H

/* This may be called only during preloading. */
extern void aj_workers_install(void);

#endif
