/*-------------------------------------------------------------------------
 *
 * flat_explain.c
 *	  Edit the first line of the extension's nodes in a text plan.
 *
 * Core puts a custom scan's name in parentheses, and pev2 takes no such line for a node.
 * Core asks a node for its details only after that line, so it has to be edited.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "flat_explain.h"
#include "settings.h"

#define AJ_CUSTOM_SCAN_LABEL "Custom Scan "

bool
aj_explain_is_flat(const ExplainState *es)
{
	return aj_flat_explain && es->format == EXPLAIN_FORMAT_TEXT;
}

/*
 * Takes the parentheses out of the node's first line, if the plan is to be flat.  A node
 * without details of its own can use this as its ExplainCustomScan.
 */
void
aj_flatten_node_name(CustomScanState *scan, List *ancestors, ExplainState *es)
{
	const char *name = scan->methods->CustomName;
	const char *label = psprintf(AJ_CUSTOM_SCAN_LABEL "(%s)", name);
	const int length = (int) strlen(label);
	StringInfo text = es->str;

	if (!aj_explain_is_flat(es))
		return;
	for (int place = text->len - length; place >= 0; place--)
	{
		const char *line = text->data + place;
		const char *rest;

		if (strncmp(line, label, length) != 0)
			continue;
		while (line > text->data && line[-1] != '\n')
			line--;

		/* The node's output list and filter have followed, and may quote anything. */
		if (memchr(line, ':', text->data + place - line) != NULL)
			continue;
		rest = pstrdup(text->data + place + length);
		text->len = place;
		appendStringInfo(text, AJ_CUSTOM_SCAN_LABEL "%s%s", name, rest);
		return;
	}
}
