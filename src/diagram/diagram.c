/*-------------------------------------------------------------------------
 *
 * diagram.c
 *	  The SQL function adaptive_join_diagram().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "compat.h"
#include "diagram/diagram.h"

AJ_SQL_FUNCTION(aj_diagram);

typedef struct AjFormat
{
	const char *name;
	void (*write)(StringInfo out, const List *panels);
} AjFormat;

static const AjFormat formats[] = {
	{"mermaid", aj_write_mermaid},
	{"dot", aj_write_dot},
};

static const AjFormat *
find_format(const char *name)
{
	for (int i = 0; i < lengthof(formats); i++)
	{
		if (pg_strcasecmp(name, formats[i].name) == 0)
			return &formats[i];
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unknown diagram format \"%s\"", name),
					errhint("Use \"mermaid\" or \"dot\".")));
}

Datum
aj_diagram(PG_FUNCTION_ARGS)
{
	const AjFormat *format = find_format(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	const List *panels = aj_draw_query(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	StringInfoData out;

	initStringInfo(&out);
	format->write(&out, panels);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(out.data, out.len));
}
