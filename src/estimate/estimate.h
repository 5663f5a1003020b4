/*-------------------------------------------------------------------------
 *
 * estimate.h
 *	  Estimate a query's counts, sums and averages from a growing sample of one table's pages.
 *
 * Each round runs the query over more pages, grouped by page as well.  A page's total after
 * joining is one observation, so rows that are clustered widen the bounds, and do not falsify
 * them.  The last round, if it comes to that, is the query itself.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_ESTIMATE_ESTIMATE_H
#define AJ_ESTIMATE_ESTIMATE_H

#include "script/script.h"
#include "source/sample.h"

typedef enum AjMeasureKind
{
	AJ_MEASURE_COUNT,
	AJ_MEASURE_SUM,
	AJ_MEASURE_AVERAGE
} AjMeasureKind;

/* An aggregate in the select list. */
typedef struct AjMeasure
{
	AjMeasureKind kind;
	const char *name;

	/* If the query rounds it, this is the power of ten to scale it by for that; or else 0. */
	double rounding;

	/* Before any rounding, the query multiplies it by this positive number. */
	double factor;
} AjMeasure;

/* The user's query in its two forms.  Both return the keys first, as k0, k1 and so on. */
typedef struct AjQuestion
{
	const char *text;
	List *key_names;
	List *measures;

	/* This returns each measure i as the numeric yi. */
	Query *exact;

	/* For each group and sampled page, this returns the total yi, and its number of values xi. */
	Query *by_page;
} AjQuestion;

/* Sums over the pages drawn, for one measure of one group.  Their order is that of the columns. */
typedef enum AjMoment
{
	AJ_MOMENT_PAGES, /* those that have a value */
	AJ_MOMENT_Y,
	AJ_MOMENT_YY,
	AJ_MOMENT_YYY,
	AJ_MOMENT_X,
	AJ_MOMENT_XX,
	AJ_MOMENT_XY,
	AJ_MOMENTS
} AjMoment;

/* What cannot be given yet is NaN. */
typedef struct AjBounds
{
	double estimate;
	double low;
	double high;
} AjBounds;

/* question.c */
extern AjQuestion *aj_pose(const char *text, Oid schema);

/* sampled.c */
extern Node *aj_sample_a_table(Query *query, Oid schema);

/* bounds.c */
extern AjBounds aj_bounds(const AjMeasure *measure, const double *moments,
						  const AjSample *sample, double risk);
extern double aj_pages_needed(AjBounds bounds, const double *moments,
							  const AjSample *sample, double max_error);

#endif
