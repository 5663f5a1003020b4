/*-------------------------------------------------------------------------
 *
 * tree.c
 *	  Build the parts and fields of a continuous query, and drop the fields that nothing reads.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "continuous/tree.h"

AjField *
aj_tree_add_field(AjTree *tree, AjPart *home, Oid type, int32 typmod,
				  Oid collation)
{
	AjField *field = palloc(sizeof(AjField));

	if (list_length(tree->fields) == PG_INT16_MAX)
		ereport(
			ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg(
				 "the tables of a continuous query can have at most %d columns in all",
				 PG_INT16_MAX)));
	*field =
		(AjField){list_length(tree->fields) + 1, type, typmod, collation, home};
	tree->fields = lappend(tree->fields, field);
	if (home != NULL)
		home->offers = bms_add_member(home->offers, field->number);
	return field;
}

/* Returns a field of the block that has the expression's value. */
AjField *
aj_tree_compute(AjTree *tree, AjPart *block, Node *expression)
{
	AjField *field;
	ListCell *cell;

	if (IsA(expression, Var) &&
		bms_is_member(((Var *) expression)->varattno, block->offers))
		return list_nth(tree->fields, ((Var *) expression)->varattno - 1);
	foreach(cell, aj_tree_fields(tree, block->offers))
	{
		field = lfirst(cell);
		if (field->home == block && equal(field->expression, expression))
			return field;
	}
	field =
		aj_tree_add_field(tree, block, exprType(expression),
						  exprTypmod(expression), exprCollation(expression));
	field->expression = expression;
	return field;
}

AjPart *
aj_tree_add_part(AjTree *tree, AjPartKind kind, List *inputs, List *conditions)
{
	AjPart *part = palloc(sizeof(AjPart));
	ListCell *cell;

	*part = (AjPart){kind, list_length(tree->parts), inputs, conditions};
	tree->parts = lappend(tree->parts, part);
	foreach(cell, inputs)
	{
		if (kind == AJ_PART_BLOCK || kind == AJ_PART_LEFT ||
			(kind != AJ_PART_GROUPS && foreach_current_index(cell) == 0))
			part->offers = bms_add_members(part->offers,
										   ((AjPart *) lfirst(cell))->offers);
	}
	return part;
}

/* Makes a block of the pile, and leaves that as its only input. */
AjPart *
aj_tree_collapse(AjTree *tree, AjPile *pile)
{
	AjPart *block = aj_tree_add_part(tree, AJ_PART_BLOCK, pile->inputs, NIL);
	ListCell *cell;

	foreach(cell, pile->conditions)
	{
		if (!bms_is_subset(aj_fields_in(lfirst(cell)), block->offers))
			continue;
		block->conditions = lappend(block->conditions, lfirst(cell));
		pile->conditions = foreach_delete_current(pile->conditions, cell);
	}
	pile->inputs = list_make1(block);
	return block;
}

List *
aj_tree_fields(const AjTree *tree, const Bitmapset *numbers)
{
	List *fields = NIL;

	for (int number = -1; (number = bms_next_member(numbers, number)) >= 0;)
		fields = lappend(fields, list_nth(tree->fields, number - 1));
	return fields;
}

static bool
collect_fields(Node *node, Bitmapset **numbers)
{
	if (node != NULL && IsA(node, Var))
		*numbers = bms_add_member(*numbers, ((Var *) node)->varattno);
	return expression_tree_walker(node, collect_fields, numbers);
}

Bitmapset *
aj_fields_in(void *expression)
{
	Bitmapset *numbers = NULL;

	collect_fields(expression, &numbers);
	return numbers;
}

static bool
finds_clock(Node *node, void *context)
{
	return (node != NULL && IsA(node, Param)) ||
		   expression_tree_walker(node, finds_clock, context);
}

bool
aj_reads_clock(void *expression)
{
	return finds_clock(expression, NULL);
}

static Bitmapset *
add_numbers(Bitmapset *numbers, const List *fields)
{
	ListCell *cell;

	foreach(cell, fields)
		numbers = bms_add_member(numbers, ((AjField *) lfirst(cell))->number);
	return numbers;
}

/* The fields that a part needs of its inputs, or of the query around it. */
static Bitmapset *
fields_read(const AjTree *tree, const AjPart *part)
{
	Bitmapset *read = aj_fields_in(part->conditions);
	ListCell *cell;

	if (part->kind == AJ_PART_GROUPS)
	{
		foreach(cell, part->groups->totals)
		{
			if (((AjTotal *) lfirst(cell))->argument != NULL)
				read = bms_add_member(
					read, ((AjTotal *) lfirst(cell))->argument->number);
		}
		return add_numbers(add_numbers(read, part->groups->keys),
						   part->groups->subkeys);
	}
	foreach(cell, aj_tree_fields(tree, part->returns))
	{
		const AjField *field = lfirst(cell);

		if (field->home != part)
			read = bms_add_member(read, field->number);
		else if (part->kind == AJ_PART_TABLE)
			part->source->attributes =
				bms_add_member(part->source->attributes, field->attribute);
		else if (aj_reads_clock(field->expression))
			aj_refuse("now() outside WHERE, ON and HAVING");
		else
			read = bms_add_members(read, aj_fields_in(field->expression));
	}
	return read;
}

/* Returns the fields that the part reads of the query around it. */
static Bitmapset *
prune(const AjTree *tree, AjPart *part, const Bitmapset *wanted)
{
	Bitmapset *missing;

	check_stack_depth();
	part->returns = bms_intersect(part->offers, wanted);
	missing = fields_read(tree, part);

	/* A right input may read the left one. */
	for (int i = list_length(part->inputs) - 1; i >= 0; i--)
	{
		AjPart *input = list_nth(part->inputs, i);
		const Bitmapset *outer = prune(tree, input, missing);

		missing =
			bms_add_members(bms_del_members(missing, input->offers), outer);
	}
	part->is_correlated = !bms_is_empty(missing);
	if (part->is_correlated && part->kind == AJ_PART_GROUPS)
		aj_refuse("an aggregate in a correlated subquery");
	return missing;
}

void
aj_tree_prune(AjTree *tree)
{
	prune(tree, llast(tree->parts), add_numbers(NULL, tree->outputs));
}

/* The alias may be NULL. */
List *
aj_field_names(const List *fields, const char *alias)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, fields)
		names = lappend(
			names, alias != NULL ?
					   psprintf("%s.%s", alias, aj_field_name(lfirst(cell))) :
					   aj_field_name(lfirst(cell)));
	return names;
}

/* As in CREATE TABLE. */
char *
aj_field_definitions(const List *fields)
{
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, fields)
	{
		const AjField *field = lfirst(cell);

		definitions = lappend(definitions,
							  psprintf("%s %s", aj_field_name(field),
									   aj_sql_type(field->type, field->typmod,
												   field->collation)));
	}
	return aj_sql_list(definitions, ", ");
}

/* The columns of rows that have the fields, and then a weight unless its name is NULL. */
TupleDesc
aj_field_columns(const List *fields, const char *weight)
{
	TupleDesc columns =
		CreateTemplateTupleDesc(list_length(fields) + (weight != NULL));
	AttrNumber number = 0;
	ListCell *cell;

	foreach(cell, fields)
	{
		const AjField *field = lfirst(cell);

		TupleDescInitEntry(columns, ++number, aj_field_name(field), field->type,
						   field->typmod, 0);
		TupleDescInitEntryCollation(columns, number, field->collation);
	}
	if (weight != NULL)
		TupleDescInitEntry(columns, ++number, weight, INT8OID, -1, 0);
	return columns;
}
