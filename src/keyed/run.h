/*-------------------------------------------------------------------------
 *
 * run.h
 *	  Rows in a temporary file, in the order of their hashes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_KEYED_RUN_H
#define AJ_KEYED_RUN_H

#include "access/htup.h"
#include "storage/buffile.h"

/* The record at this place in the file has this hash. */
typedef struct AjRunMark
{
	uint32 hash;
	int segment;
	off_t offset;
} AjRunMark;

/* A run is written once, and then searched any number of times.  Only run.c writes it. */
typedef struct AjRun
{
	BufFile *file;
	int64 rows;
	int64 bytes;

	/* There is a mark about every "stride" bytes. */
	AjRunMark *marks;
	int nmarks;
	int64 stride;

	/* This is the record that was read last, unless the run has ended. */
	uint32 hash;
	MinimalTuple row;
	Size row_capacity;
	bool has_ended;
} AjRun;

extern AjRun *aj_run_create(int64 most_bytes, int64 stride);
extern void aj_run_write(AjRun *run, uint32 hash, MinimalTuple row);
extern void aj_run_seek(AjRun *run, uint32 hash);
extern void aj_run_advance(AjRun *run);
extern AjRun *aj_run_merge(AjRun **runs, int nruns, int64 stride);
extern void aj_run_destroy(AjRun *run);

#endif
