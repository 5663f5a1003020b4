/*-------------------------------------------------------------------------
 *
 * mermaid.c
 *	  Write a diagram as a Mermaid flowchart.
 *
 * Even between quotes, Mermaid reads HTML, Markdown, formulas, icons and some of its own
 * keywords.  So every character becomes an entity code, unless it is known to be inert.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ctype.h>

#include "diagram/diagram.h"

/* Line breaks, formulas and icons are looked for even after entities have been decoded. */
#define AJ_ZERO_WIDTH_SPACE "#8203;"

static const char *const brackets[][2] = {
	[AJ_BOX_INPUT] = {"[(", ")]"},
	[AJ_BOX_OPERATOR] = {"[", "]"},
	[AJ_BOX_RESULT] = {"([", "])"},
	[AJ_BOX_NOTE] = {">", "]"},
};

static bool
follows(const char *text, int place, const char *word)
{
	const int length = (int) strlen(word);

	return place >= length &&
		   pg_strncasecmp(text + place - length, word, length) == 0;
}

static bool
is_within_word(const char *text, int place)
{
	return place > 0 && isalnum((unsigned char) text[place - 1]) &&
		   isalnum((unsigned char) text[place + 1]);
}

static bool
is_inert(const char *text, int place)
{
	const char c = text[place];

	switch (c)
	{
		case ' ':
			return !follows(text, place, "direction");
		case '.':
			return is_within_word(text, place) && !follows(text, place, "www");
		case '_':
			return is_within_word(text, place);
		default:
			return IS_HIGHBIT_SET(c) || isalnum((unsigned char) c) ||
				   strchr(",()='", c) != NULL;
	}
}

static void
write_label(StringInfo out, const List *lines)
{
	ListCell *cell;

	appendStringInfoChar(out, '"');
	foreach(cell, lines)
	{
		const char *text = lfirst(cell);

		appendStringInfoString(out,
							   foreach_current_index(cell) > 0 ? "<br>" : "");
		for (int i = 0; text[i] != '\0'; i++)
		{
			if (is_inert(text, i))
				appendStringInfoChar(out, text[i]);
			else
				appendStringInfo(out, "#%d;", Max(text[i], ' '));
			if (text[i] == '\\' || text[i] == '$' ||
				strncmp(text + i, ":fa-", 4) == 0)
				appendStringInfoString(out, AJ_ZERO_WIDTH_SPACE);
		}
	}
	appendStringInfoChar(out, '"');
}

/* Arrows are styled by their number in the whole chart. */
static void
write_panel(StringInfo out, const AjPanel *panel, int *narrows)
{
	ListCell *cell;

	appendStringInfo(out, "  subgraph e%d [", panel->number);
	write_label(out, list_make1(panel->title));
	appendStringInfoString(out, "]\n    direction TB\n");
	foreach(cell, panel->boxes)
	{
		const AjBox *box = lfirst(cell);

		appendStringInfo(out, "    %s%s", box->id, brackets[box->kind][0]);
		write_label(out, box->lines);
		appendStringInfo(out, "%s\n", brackets[box->kind][1]);
	}
	foreach(cell, panel->arrows)
	{
		const AjArrow *arrow = lfirst(cell);

		appendStringInfo(out, "    %s %s|", arrow->from->id,
						 arrow->is_dashed ? "-.->" : "-->");
		write_label(out, list_make1(arrow->label));
		appendStringInfo(out, "| %s\n", arrow->to->id);
		if (!arrow->is_dashed)
			appendStringInfo(out, "    linkStyle %d stroke-width:%.1fpx\n",
							 *narrows, arrow->width);
		(*narrows)++;
	}
	appendStringInfoString(out, "  end\n");
}

void
aj_write_mermaid(StringInfo out, const List *panels)
{
	int narrows = 0;
	ListCell *cell;

	appendStringInfoString(out, "flowchart TB\n");
	foreach(cell, panels)
		write_panel(out, lfirst(cell), &narrows);
}
