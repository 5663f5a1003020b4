/*-------------------------------------------------------------------------
 *
 * blocks.c
 *	  Compute how an inner join changes, when its inputs do and when the clock moves.
 *
 * The change is the sum, over the inputs i, of the join of i's changes with the present rows
 * of the inputs before it and the former rows of those after.  An input's former rows are its
 * present ones less its changes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/clauses.h"

#include "continuous/refresh.h"

/*
 * A term with former rows is split in two, so that each half can use the table's indexes or
 * hash its changes.  After so many splits, the smallest changes are appended to their tables.
 */
#define AJ_MOST_SPLITS 3

typedef struct AjBlockInput
{
	const AjPart *part;
	AjSpool *changes;

	/* What the present term reads of it, as an item for FROM.  NULL means its present rows. */
	const char *item;
} AjBlockInput;

typedef struct AjTerms
{
	AjRefresh *refresh;
	const AjPart *block;

	/* The AjBlockInputs, those with the most changes first. */
	List *inputs;
	AjSpool *sum;
} AjTerms;

/* Returns the index through which the term's changes can find the input's rows, or NULL. */
static const AjRanges *
ranges_for(const AjTerms *terms, const AjBlockInput *input)
{
	ListCell *cell;
	ListCell *other;

	foreach(cell, terms->block->ranges)
	{
		const AjRanges *ranges = lfirst(cell);

		foreach(other, ranges->ranges == input->part ? terms->inputs : NIL)
		{
			const AjBlockInput *values = lfirst(other);

			if (values->part == ranges->values && values->changes != NULL &&
				values->item == values->changes->name)
				return ranges;
		}
	}
	return NULL;
}

static void
add_term(const AjTerms *terms, List *conditions, const char *weight)
{
	AjRefresh *refresh = terms->refresh;
	List *from = NIL;
	ListCell *cell;

	foreach(cell, terms->inputs)
	{
		const AjBlockInput *input = lfirst(cell);
		const AjRanges *ranges = ranges_for(terms, input);

		/* A search for ranges is lateral, so it must follow the changes. */
		if (input->item != NULL)
			from = lcons((char *) input->item, from);
		else
			from = lappend(from, ranges != NULL ?
									 aj_ranges_sql(refresh, ranges) :
									 aj_part_sql(refresh, input->part));
	}
	aj_sql_add(refresh->script, AJ_PLAN_SERIAL, terms->sum,
			   aj_sql_select(lappend(aj_part_targets(refresh, terms->block),
									 (char *) weight),
							 from, conditions));
}

static char *
former_rows(AjRefresh *refresh, const AjBlockInput *input)
{
	const List *names = aj_part_names(refresh, input->part);
	const char *weight = aj_spool_weight(input->changes);

	/* Only a subquery that stays whole can be a parameterised part of an Append. */
	return psprintf(
		"(%s UNION ALL (%s OFFSET 0)) p%d",
		aj_sql_select(
			lappend(list_copy(names), psprintf("1::int8 AS %s", weight)),
			list_make1(aj_part_sql(refresh, input->part)), NIL),
		aj_sql_select(lappend(list_copy(names), psprintf("-%s", weight)),
					  list_make1(input->changes->name), NIL),
		input->part->number);
}

/* Adds the terms in which the inputs from "next" on have their former rows. */
static void
add_terms(const AjTerms *terms, int next, int splits, const char *weight)
{
	AjBlockInput *input = next < list_length(terms->inputs) ?
							  list_nth(terms->inputs, next) :
							  NULL;

	if (input == NULL || input->changes == NULL)
	{
		add_term(terms,
				 aj_conditions_at(terms->refresh, terms->block,
								  terms->refresh->before),
				 weight);
		return;
	}
	if (splits < AJ_MOST_SPLITS)
	{
		add_terms(terms, next + 1, splits + 1, weight);
		input->item = input->changes->name;
		weight = psprintf("%s * -1", weight);
	}
	else
		input->item = former_rows(terms->refresh, input);
	add_terms(terms, next + 1, splits + 1,
			  psprintf("%s * %s", weight, aj_spool_weight(input->changes)));
	input->item = NULL;
}

/* A comparison's negation is one too, and so an index finds the rows between two times. */
static char *
holds_only_at(AjRefresh *refresh, Node *condition, TimestampTz holds,
			  TimestampTz fails)
{
	return psprintf(contain_nonstrict_functions(condition) ?
						"%s AND %s IS NOT TRUE" :
						"%s AND NOT %s",
					aj_expression_at(refresh, condition, holds),
					aj_expression_at(refresh, condition, fails));
}

/* Moves the clock of one condition after another, over the present rows. */
static void
move_clock(const AjTerms *terms)
{
	AjRefresh *refresh = terms->refresh;
	List *conditions = aj_conditions_at(refresh, terms->block, refresh->before);

	for (int i = 0; i < list_length(conditions); i++)
	{
		Node *condition = list_nth(terms->block->conditions, i);
		ListCell *text = list_nth_cell(conditions, i);

		if (!aj_clock_has_moved(refresh, condition))
			continue;
		lfirst(text) =
			holds_only_at(refresh, condition, refresh->now, refresh->before);
		add_term(terms, conditions, "1::int8");
		lfirst(text) =
			holds_only_at(refresh, condition, refresh->before, refresh->now);
		add_term(terms, conditions, "-1::int8");
		lfirst(text) = aj_expression_at(refresh, condition, refresh->now);
	}
}

static int
compare_sizes(const ListCell *a, const ListCell *b)
{
	const AjBlockInput *left = lfirst(a);
	const AjBlockInput *right = lfirst(b);
	const int64 more = (right->changes ? right->changes->count : 0) -
					   (left->changes ? left->changes->count : 0);

	return more != 0 ? (more > 0 ? 1 : -1) :
					   left->part->number - right->part->number;
}

/* "changes" has those of each input, or NULL for one that has none. */
AjSpool *
aj_block_changes(AjRefresh *refresh, const AjPart *block, AjSpool **changes)
{
	AjTerms terms = {refresh, block, NIL, aj_part_rows(refresh, block)};
	ListCell *cell;

	foreach(cell, block->inputs)
	{
		AjBlockInput *input = palloc(sizeof(AjBlockInput));

		*input =
			(AjBlockInput){lfirst(cell), changes[foreach_current_index(cell)]};
		terms.inputs = lappend(terms.inputs, input);
	}
	list_sort(terms.inputs, compare_sizes);
	foreach(cell, terms.inputs)
	{
		AjBlockInput *input = lfirst(cell);

		if (input->changes == NULL)
			break;
		input->item = input->changes->name;
		add_terms(&terms, foreach_current_index(cell) + 1, 0,
				  aj_spool_weight(input->changes));
		input->item = NULL;
	}
	move_clock(&terms);
	return aj_spool_finish(refresh->script, terms.sum);
}
