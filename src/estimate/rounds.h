/*-------------------------------------------------------------------------
 *
 * rounds.h
 *	  The state of one call of adaptive_join_estimate().
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_ESTIMATE_ROUNDS_H
#define AJ_ESTIMATE_ROUNDS_H

#include "datatype/timestamp.h"

#include "estimate/estimate.h"

/* It lives until the call's last row.  rounds.c writes all but the first four fields. */
typedef struct AjEstimation
{
	const AjQuestion *question;
	double max_error;
	bool is_progressive;

	/* This is 0 if there is no time limit. */
	TimestampTz deadline;

	AjScript *script;
	List *relations;
	AjSample sample;
	Cost exact_cost;
	int growth;
	int short_rounds;

	/* Under a time limit, the query itself has had its one try. */
	bool has_tried_exact;

	/* The probability with which one round's bounds may miss. */
	double risk;

	/* The last round's microseconds for each page, and its forecast of the pages needed. */
	double pace;
	double needed;

	/* A row for each group after that round, or NULL before the first.  See result_columns(). */
	AjSpool *rows;
	int round;
	bool is_exact;
	bool is_done;
} AjEstimation;

extern void aj_estimation_begin(AjEstimation *estimation, double confidence);
extern bool aj_estimation_advance(AjEstimation *estimation);
extern void aj_estimation_end(const AjEstimation *estimation);
extern void aj_read_moments(const AjSpool *rows, int measure, double *moments);

#endif
