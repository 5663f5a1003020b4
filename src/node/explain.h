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

typedef struct AjExplain
{
	ExplainState *es;
	AjEddy *eddy;
	AjWording wording;
	bool analyzed;
	double loops;
	const char *owner; /* of the keys, where indentation does not tell */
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
