/*-------------------------------------------------------------------------
 *
 * illegal_policy.c
 *	  A policy that gives illegal verdicts and falsifies the statistics.
 *
 * It amends "routing = random", and replaces some of that policy's verdicts by numbers
 * drawn from in and around the legal range.  So some are absurd, some are wrong only at that
 * moment, and some are legal but strange.  See illegal_policy.py.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "policy/migration.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);
AJ_SQL_FUNCTION(overruled_verdicts);

static AjRouting honest;
static emit_log_hook_type previous_log;

/* This has each different line in which an eddy of this process has reported a verdict. */
static StringInfoData overruled;

static bool
lies(AjPolicy *policy)
{
	return aj_policy_one_in(policy, 3);
}

/* Draws a number that may be below 0 or above limit - 1, by a little or by very much. */
static int
around(AjPolicy *policy, int limit)
{
	if (aj_policy_one_in(policy, 16))
		return aj_policy_one_in(policy, 2) ? PG_INT32_MAX : PG_INT32_MIN;
	return (int) pg_prng_uint64_range(&policy->random, 0, limit + 2) - 2;
}

static int
any_input(AjPolicy *policy)
{
	return around(policy, policy->model.plan->ninputs);
}

static int
real_input(AjPolicy *policy)
{
	return (int) pg_prng_uint64_range(&policy->random, 0,
									  policy->model.plan->ninputs - 1);
}

/* Writes to whatever the executor might be tempted to believe. */
static void
falsify(AjPolicy *policy)
{
	AjInputModel *input = &policy->model.inputs[real_input(policy)];
	ListCell *cell;

	input->exhausted = lies(policy);
	input->spilled = lies(policy);
	input->conditions = NIL;
	input->read = input->stored = around(policy, 100);
	foreach(cell, input->probes)
	{
		AjProbeModel *probe = lfirst(cell);

		probe->uses_index_loop = lies(policy);
		probe->unique = lies(policy);
		probe->hashed = lies(policy);
		probe->distinct = lies(policy);
	}
	policy->routing.keeps_driver = policy->committed = false;
	policy->next_review = policy->next_full_review = policy->next_scout =
		policy->next_migration = 0;
	policy->route.order[real_input(policy)] = real_input(policy);
}

static int
choose(AjPolicy *policy, AjReadySet *ready_set, int tuples)
{
	const int choice = around(policy, ready_set->nchoices);

	/* A needless cross product is legal, but might take all day. */
	if (!lies(policy) || (choice >= 0 && choice < ready_set->nchoices &&
						  ready_set->choices[choice].needless))
		return honest.choose_join(policy, ready_set, tuples);
	return choice;
}

/* This is asked after each batch, and so is the place to falsify things now and then. */
static int
next_size(AjPolicy *policy, int size, double cost)
{
	if (aj_policy_one_in(policy, 8))
		falsify(policy);
	return aj_policy_one_in(policy, 8) ? around(policy, size) :
										 honest.next_size(policy, size, cost);
}

static int
choose_stream(AjPolicy *policy, AjSet open)
{
	return lies(policy) ? any_input(policy) :
						  honest.choose_stream(policy, open);
}

static AjVerdict
review(AjPolicy *policy, bool may_switch)
{
	if (lies(policy))
		return (AjVerdict){any_input(policy), lies(policy), any_input(policy),
						   any_input(policy)};
	return honest.review(policy, may_switch);
}

static int
choose_scout(AjPolicy *policy)
{
	return lies(policy) ? any_input(policy) : honest.choose_scout(policy);
}

static int
choose_reducer(AjPolicy *policy, int input)
{
	return lies(policy) ? any_input(policy) : AJ_NONE;
}

static int
choose_pruner(AjPolicy *policy)
{
	return lies(policy) ? any_input(policy) : AJ_NONE;
}

static bool
choose_tree(AjPolicy *policy, const AjTree *current, AjTree *next)
{
	const bool changes = honest.choose_tree(policy, current, next);
	int end;

	if (next->nends == 0 || !lies(policy))
		return changes;
	end = (int) pg_prng_uint64_range(&policy->random, 0, next->nends - 1);
	next->ends[end].side = AJ_EMPTY_SET;
	if (lies(policy))
		next->nends = around(policy, next->nends);
	else
		next->ends[end].input = next->ends[aj_opposite_end(end)].partner =
			any_input(policy);
	return true;
}

static AjMove
choose_move(AjPolicy *policy, const AjTree *tree, int end, AjSet inputs,
			double tuples)
{
	AjMove move = {(AjMoveKind) around(policy, AJ_MOVE_DEMOTE + 1),
				   around(policy, tree->nends), inputs};

	aj_set_add(&move.keep, real_input(policy));
	aj_set_remove(&move.keep, real_input(policy));
	return lies(policy) ? move :
						  honest.choose_move(policy, tree, end, inputs, tuples);
}

static bool
choose_chain(AjPolicy *policy, AjSet taken, AjChain *chain)
{
	if (!lies(policy))
		return honest.choose_chain(policy, taken, chain);
	for (int i = 0; i < policy->model.plan->ninputs; i++)
		chain->inputs[i] =
			lies(policy) ? any_input(policy) : real_input(policy);
	chain->length = lies(policy) ? any_input(policy) : 2;
	return true;
}

static void
amend(AjRouting *routing)
{
	if (!routing->is_random)
		return;
	honest = *routing;
	routing->choose_predicate = routing->choose_join = choose;
	routing->next_size = next_size;
	routing->choose_stream = choose_stream;
	routing->review = review;
	routing->choose_scout = choose_scout;
	routing->choose_reducer = choose_reducer;
	routing->choose_pruner = choose_pruner;
	routing->choose_tree = choose_tree;
	routing->choose_move = choose_move;
	routing->choose_chain = choose_chain;
}

/* Keeps the reports out of the server's log, where they would mean a bug in a real policy. */
static void
note_report(ErrorData *report)
{
	if (strstr(report->message, "an eddy overruled") == report->message)
	{
		report->output_to_server = false;
		if (strstr(overruled.data, report->message) == NULL)
			appendStringInfo(&overruled, "%s\n", report->message);
	}
	else if (previous_log)
		previous_log(report);
}

Datum
overruled_verdicts(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(overruled.data));
}

void
_PG_init(void)
{
	static AjRoutingPlugin plugin = {amend};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	initStringInfo(&overruled);
	MemoryContextSwitchTo(caller);
	previous_log = emit_log_hook;
	emit_log_hook = note_report;
	*find_rendezvous_variable(AJ_ROUTING_PLUGIN) = &plugin;
}
