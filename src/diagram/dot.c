/*-------------------------------------------------------------------------
 *
 * dot.c
 *	  Write a diagram in Graphviz's language.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "diagram/diagram.h"

static const char *const shapes[] = {
	[AJ_BOX_INPUT] = "shape=cylinder",
	[AJ_BOX_OPERATOR] = "shape=box",
	[AJ_BOX_RESULT] = "shape=box, style=rounded",
	[AJ_BOX_NOTE] = "shape=note",
};

/* Between quotes, Graphviz still reads backslashes and HTML entities. */
static void
write_text(StringInfo out, const char *text)
{
	for (; *text != '\0'; text++)
	{
		if (*text == '&')
			appendStringInfoString(out, "&amp;");
		else if (*text == '"' || *text == '\\')
			appendStringInfo(out, "\\%c", *text);
		else if ((unsigned char) *text < ' ')
			appendStringInfoChar(out, ' ');
		else
			appendStringInfoChar(out, *text);
	}
}

static void
write_label(StringInfo out, const List *lines)
{
	ListCell *cell;

	appendStringInfoString(out, "label=\"");
	foreach(cell, lines)
	{
		appendStringInfoString(out,
							   foreach_current_index(cell) > 0 ? "\\n" : "");
		write_text(out, lfirst(cell));
	}
	appendStringInfoChar(out, '"');
}

static void
write_panel(StringInfo out, const AjPanel *panel)
{
	ListCell *cell;

	appendStringInfo(out, "  subgraph cluster_%d {\n    ", panel->number);
	write_label(out, list_make1(panel->title));
	appendStringInfoString(out, ";\n");
	foreach(cell, panel->boxes)
	{
		const AjBox *box = lfirst(cell);

		appendStringInfo(out, "    %s [", box->id);
		write_label(out, box->lines);
		appendStringInfo(out, ", %s];\n", shapes[box->kind]);
	}
	foreach(cell, panel->arrows)
	{
		const AjArrow *arrow = lfirst(cell);

		appendStringInfo(out, "    %s -> %s [", arrow->from->id, arrow->to->id);
		write_label(out, list_make1(arrow->label));
		appendStringInfo(out, ", penwidth=%.1f%s];\n", arrow->width,
						 arrow->is_dashed ? ", style=dashed" : "");
	}
	appendStringInfoString(out, "  }\n");
}

void
aj_write_dot(StringInfo out, const List *panels)
{
	ListCell *cell;

	appendStringInfoString(out, "digraph eddies {\n");
	foreach(cell, panels)
		write_panel(out, lfirst(cell));
	appendStringInfoString(out, "}\n");
}
