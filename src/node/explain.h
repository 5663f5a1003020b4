/*-------------------------------------------------------------------------
 *
 * explain.h
 *	  What the parts of EXPLAIN share.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_NODE_EXPLAIN_H
#define AJ_NODE_EXPLAIN_H

#include "flat_explain.h"
#include "node/node.h"
#include "node/outcome.h"

/* The context for explaining one node.  It lasts for one call of the node's callback. */
typedef struct AjExplain
{
	ExplainState *es;
	AjEddy *eddy;
	AjWording wording;

	/* The node has been instrumented for EXPLAIN ANALYZE, so counts are shown. */
	bool analyzed;

	/* Counts are divided by this number of scans, which is at least 1. */
	double loops;

	/*
	 * Unless it is NULL, this input's name is added to each label.  Flat text needs that,
	 * since its indentation does not tell whose a line is.
	 */
	const char *owner;
} AjExplain;

/* explain.c */
extern void aj_show_clauses(const AjExplain *explain, const char *label,
							List *clauses);
extern void aj_show_count(const AjExplain *explain, const char *label,
						  double count);
extern void aj_show_lines(const AjExplain *explain, const char *label,
						  List *lines);

/* explain_input.c */
extern void aj_show_input(const AjExplain *explain, const AjInput *input);

static inline const char *
aj_label(const AjExplain *explain, const char *key)
{
	return explain->owner ? psprintf("%s (%s)", key, explain->owner) : key;
}

static inline bool
aj_explain_is_text(const AjExplain *explain)
{
	return explain->es->format == EXPLAIN_FORMAT_TEXT;
}

#endif
