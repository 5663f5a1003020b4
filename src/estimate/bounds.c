/*-------------------------------------------------------------------------
 *
 * bounds.c
 *	  Turn the sums over a sample's pages into an estimate and its bounds.
 *
 * With n of N pages drawn, a total is N times the pages' mean, and an average is the ratio of
 * two totals.  The bounds are the normal ones, widened for few pages, for skew, and for pages
 * unlike any that have been drawn.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "estimate/estimate.h"

/* The mean of fewer pages is too far from normal for a bound. */
#define AJ_LEAST_PAGES 30

/* No normal quantile that a double's risk can ask for is larger. */
#define AJ_LARGEST_QUANTILE 40.0
#define AJ_BISECTIONS 50

/* Returns z such that a normal value is beyond z or -z with this probability. */
static double
quantile(double risk)
{
	static double known_risk;
	static double low;
	double high = AJ_LARGEST_QUANTILE;

	if (risk == known_risk)
		return low;
	known_risk = risk;
	low = 0;
	for (int i = 0; i < AJ_BISECTIONS; i++)
	{
		const double middle = (low + high) / 2;

		*(erfc(middle / M_SQRT2) > risk ? &low : &high) = middle;
	}
	return low;
}

/* The skewness of the mean of the pages' totals, which is also taken for that of an average. */
static double
skewness(const double *moments, double n)
{
	const double mean = moments[AJ_MOMENT_Y] / n;
	const double second = moments[AJ_MOMENT_YY] - n * mean * mean;
	const double third = moments[AJ_MOMENT_YYY] -
						 3 * mean * moments[AJ_MOMENT_YY] +
						 2 * n * mean * mean * mean;

	/* It cannot exceed 1, but rounding errors can make it seem to. */
	return second > 0 ? Min(fabs(third) / pow(second, 1.5), 1) : 0;
}

static double
as_selected(const AjMeasure *measure, double value)
{
	value *= measure->factor;
	return measure->rounding != 0 ?
			   round(value * measure->rounding) / measure->rounding :
			   value;
}

/* The bounds miss with a probability of "risk". */
AjBounds
aj_bounds(const AjMeasure *measure, const double *moments,
		  const AjSample *sample, double risk)
{
	const double n = sample->ndrawn;
	const double pages = moments[AJ_MOMENT_PAGES];
	const double unread = 1 - n / sample->npages;
	const double z = quantile(risk);
	const bool is_ratio = measure->kind == AJ_MEASURE_AVERAGE;
	const double scale =
		is_ratio ? 1 / moments[AJ_MOMENT_X] : sample->npages / n;
	const double estimate = moments[AJ_MOMENT_Y] * scale;
	double squares;
	double spread;
	double unseen;
	double margin;

	if (pages == 0)
		return (AjBounds){measure->kind == AJ_MEASURE_COUNT ? 0 : NAN, NAN,
						  NAN};
	if (pages < AJ_LEAST_PAGES || moments[AJ_MOMENT_YY] == 0 ||
		!isfinite(estimate))
		return (AjBounds){as_selected(measure, estimate), NAN, NAN};
	squares = moments[AJ_MOMENT_YY] -
			  (is_ratio ? estimate * (2 * moments[AJ_MOMENT_XY] -
									  estimate * moments[AJ_MOMENT_XX]) :
						  pow(moments[AJ_MOMENT_Y], 2) / n);

	/* The first terms of the expansions for Student's distribution, and for a skewed mean. */
	spread = (z + (z * z * z + z) / (4 * (pages - 1)) +
			  skewness(moments, n) * (2 * z * z + 1) / 3) *
			 scale * sqrt(Max(squares, 0) * n / (n - 1) * unread);

	/* The sample can miss a kind of page that should have come up -log(risk) times, such as an empty one. */
	unseen = -log(risk) * unread * scale * sqrt(moments[AJ_MOMENT_YY] / pages);
	margin = hypot(spread, unseen);
	return (AjBounds){
		as_selected(measure, estimate),
		as_selected(measure, measure->kind == AJ_MEASURE_COUNT ?
								 Max(estimate - margin, moments[AJ_MOMENT_Y]) :
								 estimate - margin),
		as_selected(measure, estimate + margin)};
}

/* Forecasts the sample's size at which the bounds are narrow enough.  It is at most the present one if they are. */
double
aj_pages_needed(AjBounds bounds, const double *moments, const AjSample *sample,
				double max_error)
{
	const double margin =
		Max(bounds.high - bounds.estimate, bounds.estimate - bounds.low);

	if (isnan(bounds.low))
		return sample->ndrawn *
			   Max(2 * AJ_LEAST_PAGES / Max(moments[AJ_MOMENT_PAGES], 1), 2);
	if (max_error > 0 && margin <= max_error * fabs(bounds.estimate))
		return 0;
	if (margin == 0)
		return sample->npages;
	return Max(1 / (1.0 / sample->npages +
					(1.0 / sample->ndrawn - 1.0 / sample->npages) *
						pow(max_error * bounds.estimate / margin, 2)),
			   sample->ndrawn + 1);
}
