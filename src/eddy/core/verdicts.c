/*-------------------------------------------------------------------------
 *
 * verdicts.c
 *	  Check the policy's verdicts, and overrule those that are illegal.
 *
 * An illegal verdict is a bug in a policy.  It costs the user nothing but time, so the
 * query goes on, and the server's log gets one line for each kind of such verdict.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/verdicts.h"

/* The kinds of verdict, each of which has a bit in the eddy's "overruled". */
typedef enum AjVerdictKind
{
	AJ_VERDICT_CHOICE,
	AJ_VERDICT_STREAM,
	AJ_VERDICT_DRIVER,
	AJ_VERDICT_RESTART,
	AJ_VERDICT_ORDER,
	AJ_VERDICT_SCHEDULE,
	AJ_VERDICT_SCOUT,
	AJ_VERDICT_REDUCER,
	AJ_VERDICT_PRUNER,
	AJ_VERDICT_TREE,
	AJ_VERDICT_MOVE,
	AJ_VERDICT_CHAIN
} AjVerdictKind;

static const char *const verdict_names[] = {
	[AJ_VERDICT_CHOICE] = "step",
	[AJ_VERDICT_STREAM] = "stream",
	[AJ_VERDICT_DRIVER] = "driver",
	[AJ_VERDICT_RESTART] = "restart",
	[AJ_VERDICT_ORDER] = "join order",
	[AJ_VERDICT_SCHEDULE] = "schedule",
	[AJ_VERDICT_SCOUT] = "input to scout",
	[AJ_VERDICT_REDUCER] = "input to reduce by",
	[AJ_VERDICT_PRUNER] = "input to prune by",
	[AJ_VERDICT_TREE] = "tree",
	[AJ_VERDICT_MOVE] = "move",
	[AJ_VERDICT_CHAIN] = "chain",
};

/* Returns "is_legal", after logging the verdict if it is not. */
static bool
uphold(AjEddy *eddy, AjVerdictKind kind, bool is_legal)
{
	if (is_legal)
		return true;
	if ((eddy->overruled & (1U << kind)) == 0)
		elog(LOG, "an eddy overruled its policy's illegal %s",
			 verdict_names[kind]);
	eddy->overruled |= 1U << kind;
	return false;
}

static bool
is_input(const AjEddy *eddy, int number)
{
	return number >= 0 && number < eddy->plan->ninputs;
}

static bool
is_among(const AjEddy *eddy, int number, AjSet inputs)
{
	return is_input(eddy, number) && aj_set_has(inputs, number);
}

/* Returns the choice to take in place of one that is not in the ready set. */
int
aj_overrule_choice(AjEddy *eddy, const AjReadySet *ready_set)
{
	int choice = 0;

	uphold(eddy, AJ_VERDICT_CHOICE, false);
	while (choice < ready_set->nchoices - 1 &&
		   ready_set->choices[choice].needless)
		choice++;
	return choice;
}

/* Returns the one of some streams that is to be read next. */
int
aj_ask_stream(AjEddy *eddy, AjSet open)
{
	const int stream = eddy->policy.routing.choose_stream(&eddy->policy, open);

	Assert(!aj_set_is_empty(open));
	return uphold(eddy, AJ_VERDICT_STREAM, is_among(eddy, stream, open)) ?
			   stream :
			   aj_set_next(&open, -1);
}

/* Makes sure that the policy has put its next turn off, or the join could not go on. */
static void
put_off(AjEddy *eddy, double *next, double began)
{
	if (!uphold(eddy, AJ_VERDICT_SCHEDULE, *next > began))
		*next = 2 * aj_eddy_now(eddy) + AJ_COST_STEP;
}

/*
 * Has the policy review the route.  "may_switch" says that the driving batch may be
 * dropped, and the driver changed.
 */
AjVerdict
aj_ask_review(AjEddy *eddy, bool may_switch)
{
	AjPolicy *policy = &eddy->policy;
	const int driver = aj_eddy_driver(eddy)->number;
	const double began = aj_eddy_now(eddy);
	AjVerdict verdict = policy->routing.review(policy, may_switch);

	Assert(!may_switch || aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER));
	if (!uphold(eddy, AJ_VERDICT_DRIVER,
				verdict.driver == driver ||
					(may_switch &&
					 is_among(eddy, verdict.driver, eddy->plan->drivers))))
		verdict.driver = driver;
	if (!uphold(eddy, AJ_VERDICT_RESTART, may_switch || !verdict.restart))
		verdict.restart = false;
	if (!uphold(eddy, AJ_VERDICT_ORDER,
				is_input(eddy, verdict.overtaken) &&
					is_input(eddy, verdict.overtaker)))
		verdict.overtaken = verdict.overtaker = driver;
	put_off(eddy, &policy->next_review, began);
	if (may_switch)
		put_off(eddy, &policy->next_full_review, began);
	return verdict;
}

/* Returns the policy's join order, which has each input once. */
const int *
aj_ask_order(AjEddy *eddy)
{
	const int ninputs = eddy->plan->ninputs;
	int *order = eddy->policy.route.order;
	AjSet listed = AJ_EMPTY_SET;

	for (int i = 0; i < ninputs; i++)
	{
		if (is_input(eddy, order[i]))
			aj_set_add(&listed, order[i]);
	}
	if (!uphold(eddy, AJ_VERDICT_ORDER,
				aj_set_equal(listed, aj_set_first(ninputs))))
	{
		for (int i = 0; i < ninputs; i++)
			order[i] = i;
	}
	return order;
}

/*
 * Returns an input if more of it may be stored before any tuple needs it, or else AJ_NONE.
 * The driver's chunk may be in use, and a held input must not be scanned.
 */
static int
check_read_ahead(AjEddy *eddy, AjVerdictKind kind, int number)
{
	Assert(!aj_has_streams(eddy));
	if (number == AJ_NONE)
		return AJ_NONE;
	return uphold(eddy, kind,
				  is_input(eddy, number) &&
					  number != aj_eddy_driver(eddy)->number &&
					  !eddy->inputs[number].scan->exhausted &&
					  !aj_set_has(eddy->plan->held, number)) ?
			   number :
			   AJ_NONE;
}

/* Returns an input to read ahead in, to learn its size, or AJ_NONE. */
int
aj_ask_scout(AjEddy *eddy)
{
	const double began = aj_eddy_now(eddy);
	const int input = eddy->policy.routing.choose_scout(&eddy->policy);

	put_off(eddy, &eddy->policy.next_scout, began);
	return check_read_ahead(eddy, AJ_VERDICT_SCOUT, input);
}

/* Returns an input to store before one that is to be hashed, for its keys, or AJ_NONE. */
int
aj_ask_reducer(AjEddy *eddy, int input)
{
	return check_read_ahead(
		eddy, AJ_VERDICT_REDUCER,
		eddy->policy.routing.choose_reducer(&eddy->policy, input));
}

/* Returns an input to store before a remote driver's scan begins, or AJ_NONE. */
int
aj_ask_pruner(AjEddy *eddy)
{
	if (!aj_eddy_driver(eddy)->plan->is_remote)
		return AJ_NONE;
	return check_read_ahead(eddy, AJ_VERDICT_PRUNER,
							eddy->policy.routing.choose_pruner(&eddy->policy));
}

/* Does each edge add one more inner input to those that the earlier edges reach? */
static bool
spans_inner_inputs(const AjEddy *eddy, const AjTree *tree)
{
	AjSet reached = aj_set_of(0);

	if (tree->nends != eddy->stairs.tree->nends)
		return false;
	for (int end = 0; end < tree->nends; end += 2)
	{
		const AjEnd *upper = &tree->ends[end];
		const AjEnd *lower = &tree->ends[aj_opposite_end(end)];

		if (!is_among(eddy, upper->input, reached) ||
			!is_among(eddy, lower->input,
					  aj_set_minus(eddy->plan->inner, reached)) ||
			upper->partner != lower->input || lower->partner != upper->input)
			return false;
		aj_set_add(&reached, lower->input);
	}
	return true;
}

/*
 * Is the present tree to be replaced?  If so, the policy has put the new one into "next".
 */
bool
aj_ask_tree(AjEddy *eddy, AjTree *next)
{
	next->nends = eddy->stairs.tree->nends;
	if (!eddy->policy.routing.choose_tree(&eddy->policy, eddy->stairs.tree,
										  next) ||
		!uphold(eddy, AJ_VERDICT_TREE, spans_inner_inputs(eddy, next)))
		return false;
	aj_tree_find_sides(next, eddy->plan);
	return true;
}

/* Returns those of some inputs that the tree connects to one without leaving them. */
static AjSet
connected_part(const AjTree *tree, int input, AjSet inputs)
{
	AjSet part = aj_set_of(input);

	for (int end = 0; end < tree->nends;)
	{
		const AjEnd *edge = &tree->ends[end++];

		if (aj_end_leaves(edge, part) && aj_set_has(inputs, edge->partner))
		{
			aj_set_add(&part, edge->partner);
			end = 0;
		}
	}
	return part;
}

/*
 * Is the move legal?  A STAIR's tuples must stay on its side, be connected, and have its
 * own input.
 */
static bool
is_legal_move(const AjTree *tree, int end, AjSet inputs, AjMove move)
{
	switch (move.kind)
	{
		case AJ_MOVE_NONE:
			return true;
		case AJ_MOVE_PROMOTE:
			return move.over >= 0 && move.over < tree->nends &&
				   move.over != end &&
				   aj_end_leaves(&tree->ends[move.over], inputs);
		case AJ_MOVE_DEMOTE:
			return aj_set_within(move.keep, inputs) &&
				   !aj_set_equal(move.keep, inputs) &&
				   aj_set_equal(
					   move.keep,
					   connected_part(tree, tree->ends[end].input, move.keep));
	}
	return false;
}

/* Returns the next move for one shelf of the STAIR at an end of the tree. */
AjMove
aj_ask_move(AjEddy *eddy, int end, const AjShelf *shelf)
{
	const AjTree *tree = eddy->stairs.tree;
	const AjMove move = eddy->policy.routing.choose_move(
		&eddy->policy, tree, end, shelf->tuples.live, aj_shelf_size(shelf));

	return uphold(eddy, AJ_VERDICT_MOVE,
				  is_legal_move(tree, end, shelf->tuples.live, move)) ?
			   move :
			   (AjMove){.kind = AJ_MOVE_NONE};
}

/* Has a complete SteM an index, on some of these keys, in which no two rows share a key? */
static bool
has_unique_index(const AjInput *input, AjSet keys)
{
	ListCell *cell;

	foreach(cell, input->stem->indexes)
	{
		const AjStemIndex *entry = lfirst(cell);

		if (!aj_set_is_empty(entry->keys) && aj_set_within(entry->keys, keys) &&
			entry->index->lists == NULL)
			return true;
	}
	return false;
}

/*
 * A chain joins complete inner inputs, apart from the driver and other chains.  It cannot
 * spill, so each input after the first must have at most one match for a tuple.
 */
static bool
is_legal_chain(const AjEddy *eddy, const AjChain *chain)
{
	AjSet available = aj_set_minus(
		eddy->plan->inner,
		aj_set_with(eddy->stairs.chained, aj_eddy_driver(eddy)->number));
	AjSet keys = AJ_EMPTY_SET;

	if (chain->length < 2 || chain->length > eddy->plan->ninputs)
		return false;
	for (int i = 0; i < chain->length; i++)
	{
		const int input = chain->inputs[i];

		if (!is_among(eddy, input, available) ||
			!eddy->inputs[input].scan->exhausted ||
			(i > 0 && !has_unique_index(&eddy->inputs[input], keys)))
			return false;
		aj_set_remove(&available, input);
		keys = aj_set_union(keys, eddy->plan->inputs[input].keys);
	}
	return true;
}

/* Are some inputs to be joined in advance?  If so, the policy has put them into "chain". */
bool
aj_ask_chain(AjEddy *eddy, AjChain *chain)
{
	return eddy->policy.routing.choose_chain(&eddy->policy,
											 eddy->stairs.chained, chain) &&
		   uphold(eddy, AJ_VERDICT_CHAIN, is_legal_chain(eddy, chain));
}
