/*-------------------------------------------------------------------------
 *
 * outcome.h
 *	  What an eddy did, in figures and in words.
 *
 * EXPLAIN, diagrams and the cumulative statistics all take them from here.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_NODE_OUTCOME_H
#define AJ_NODE_OUTCOME_H

#include "eddy/eddy.h"
#include "stats/stats.h"

/* This counts the rows that passed an input's filters, on average for one scan. */
typedef struct AjActualRows
{
	double count;

	/* All rows were examined.  Otherwise more might have passed. */
	bool is_whole;
} AjActualRows;

/* This has what is needed to name things as the plan around the eddy does. */
typedef struct AjWording
{
	AjEddy *eddy;
	List *deparse_context;

	/* There is one name for each input. */
	char **names;
} AjWording;

/* outcome.c */
extern AjActualRows aj_actual_rows(const AjEddy *eddy, const AjInput *input);
extern double aj_result_rows(const AjEddy *eddy);
extern AjStatsCounts aj_outcome_counts(const AjEddy *eddy);

/* progress.c */
extern void aj_describe_progress(const void *subject, AjProgress *progress);

/* wording.c */
extern AjWording aj_wording(PlanState *state, AjEddy *eddy, List *ancestors,
							const ExplainState *es);
extern char *aj_word_expr(const AjWording *wording, Expr *expr);
extern char *aj_word_input(const AjWording *wording, const AjInput *input);
extern List *aj_word_routes(const AjTrail *trail, char **labels);
extern List *aj_word_switches(const AjWording *wording);

#endif
