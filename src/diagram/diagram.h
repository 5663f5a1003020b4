/*-------------------------------------------------------------------------
 *
 * diagram.h
 *	  A picture of what eddies did, apart from any format.
 *
 * All text in it is plain, and may be a user's.  A format must escape every line.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_DIAGRAM_DIAGRAM_H
#define AJ_DIAGRAM_DIAGRAM_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef enum AjBoxKind
{
	AJ_BOX_INPUT,
	AJ_BOX_OPERATOR,
	AJ_BOX_RESULT,
	AJ_BOX_NOTE
} AjBoxKind;

typedef struct AjBox
{
	char *id; /* of letters, digits and underscores */
	AjBoxKind kind;
	List *lines;
} AjBox;

typedef struct AjArrow
{
	const AjBox *from;
	const AjBox *to;
	char *label;
	double width; /* in points */
	bool is_dashed;
} AjArrow;

/* One eddy. */
typedef struct AjPanel
{
	int number;
	char *title;
	List *boxes;
	List *arrows;
} AjPanel;

/* panel.c */
struct AjWording;
extern AjPanel *aj_draw_panel(const struct AjWording *wording, int number);

/* query.c */
extern List *aj_draw_query(const char *text);

/* mermaid.c, dot.c */
extern void aj_write_mermaid(StringInfo out, const List *panels);
extern void aj_write_dot(StringInfo out, const List *panels);

#endif
