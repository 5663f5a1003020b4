/*-------------------------------------------------------------------------
 *
 * migrate.c
 *	  Move the tuples that STAIRs hold, while no batch is in flight.
 *
 * Promotion does a join ahead of the probes that would ask for it, and demotion
 * undoes one.  Neither has any output.  Each leaves every result with exactly
 * one part of itself in each STAIR, so any sequence of them is correct.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"

/* Work space for moves, which is created on first use and lives as long as the eddy. */
typedef struct AjMover
{
	AjBatch tuples;
	AjBatch matches;
	AjCrossing crossing;

	/* The policy proposes a new tree in this spare one. */
	AjTree *tree;
} AjMover;

static AjMover *
get_mover(AjEddy *eddy)
{
	if (eddy->stairs.mover == NULL)
	{
		eddy->stairs.mover = palloc0(sizeof(AjMover));
		aj_batch_init(&eddy->stairs.mover->tuples, eddy->plan->ninputs,
					  eddy->batch_size, eddy->rows);
		aj_batch_init(&eddy->stairs.mover->matches, eddy->plan->ninputs,
					  eddy->batch_size, eddy->rows);
		eddy->stairs.mover->tree = aj_tree_create(eddy->plan);
	}
	return eddy->stairs.mover;
}

/* Puts each of an input's rows that is still of use into a STAIR, by itself. */
static void
store_rows(AjEddy *eddy, AjStair *stair, const AjInput *input)
{
	AjBatch *batch = &get_mover(eddy)->tuples;
	AjStem *stem = input->stem;

	for (uint32 first = 0; first < stem->store.nrows; first += eddy->batch_size)
	{
		CHECK_FOR_INTERRUPTS();
		aj_stem_read(stem, first, eddy->batch_size, batch, eddy->positions);
		aj_stair_append(stair, batch, batch->live);
	}
	aj_eddy_lap(eddy, stem->store.nrows * AJ_COST_MATCH);
}

/*
 * Replaces a shelf's tuples by their matches in "partners".  On a tree they get there
 * through the end "over", and are stored at it.  For a chain, "over" is AJ_NONE.
 */
static void
promote(AjEddy *eddy, AjStair *stair, AjShelf *shelf, int over,
		AjStair *partners)
{
	AjMover *mover = get_mover(eddy);
	AjSet inputs = shelf->tuples.live;
	const AjRouteState *from = aj_route_migrating(eddy, inputs);
	AjProbeModel *model =
		over == AJ_NONE ?
			NULL :
			aj_end_probe(&eddy->policy.model, &eddy->stairs.tree->ends[over]);

	aj_stair_detach(stair, shelf);
	for (int next = 0;
		 next < shelf->tuples.size && eddy->status->mode != AJ_MODE_TREE_FULL;)
	{
		const AjStep *step;

		next = aj_shelf_read(shelf, next, &mover->tuples);
		if (mover->tuples.size == 0)
			continue;
		if (over != AJ_NONE)
			aj_stairs_store(eddy, over, &mover->tuples, inputs, AJ_NONE);
		aj_crossing_begin(eddy, &mover->crossing, partners, from, model);
		while ((step = aj_crossing_next(eddy, &mover->crossing, &mover->tuples,
										eddy->batch_size, &mover->matches)) !=
			   NULL)
		{
			CHECK_FOR_INTERRUPTS();
			eddy->history.intermediates += mover->matches.size;
			aj_eddy_lap(eddy, mover->matches.size * AJ_COST_HASH_ROW);
			if (step->conditions)
				aj_filter_set_run(eddy, step->conditions, &mover->matches,
								  false);

			/* Parts that do not overlap cannot make wholes that do. */
			aj_stair_append(stair, &mover->matches, step->carried);
			if (aj_is_on_tree(eddy) && aj_stairs_overflow(eddy))
				break;
		}
	}
	eddy->history.promotions += aj_shelf_size(shelf);
	aj_eddy_lap(eddy, shelf->tuples.size * AJ_COST_HASH_ROW);
	aj_shelf_free(shelf);
}

/* Replaces a shelf's tuples by their parts that have the inputs in "keep". */
static void
demote(AjEddy *eddy, AjStair *stair, AjShelf *shelf, AjSet keep)
{
	AjBatch *batch = &get_mover(eddy)->tuples;

	aj_stair_detach(stair, shelf);
	for (int next = 0; next < shelf->tuples.size;)
	{
		next = aj_shelf_read(shelf, next, batch);
		aj_stair_insert(stair, batch, keep, AJ_NONE);
	}
	eddy->history.demotions += aj_shelf_size(shelf);
	aj_eddy_lap(eddy, shelf->tuples.size * AJ_COST_HASH_ROW);
	aj_shelf_free(shelf);
}

/*
 * Changes to the mover's tree.  The STAIRs are refilled with single rows, which are right
 * for any tree.
 */
static void
change_tree(AjEddy *eddy, AjMover *mover)
{
	AjTree *old = eddy->stairs.tree;

	aj_stairs_demote_all(eddy);
	eddy->stairs.tree = mover->tree;
	mover->tree = old;
	eddy->stairs.migrated = true;
	for (int end = 0; end < eddy->stairs.tree->nends; end++)
	{
		if (aj_stairs_will_be_probed(eddy, end))
			store_rows(eddy, &eddy->stairs.all[end],
					   &eddy->inputs[eddy->stairs.tree->ends[end].input]);
	}
	for (int end = 0; end < eddy->stairs.tree->nends; end += 2)
	{
		if (!aj_tree_has_edge(old, &eddy->stairs.tree->ends[end]))
			aj_history_switch(
				&eddy->history,
				(AjSwitch){AJ_SWITCH_EDGE, eddy->stairs.tree->ends[end].input,
						   eddy->stairs.tree->ends[end].partner, 0});
	}
}

/* Gives each shelf one move; shelves that the moves add wait for the next time. */
static void
migrate_stair(AjEddy *eddy, int end, double *considering)
{
	AjStair *stair = &eddy->stairs.all[end];
	List *shelves = list_copy(stair->shelves);
	ListCell *cell;

	foreach(cell, shelves)
	{
		AjShelf *shelf = lfirst(cell);
		AjMove move = aj_ask_move(eddy, end, shelf);

		*considering += aj_eddy_lap(eddy, AJ_COST_STEP * eddy->plan->ninputs);
		eddy->stairs.migrated |= move.kind != AJ_MOVE_NONE;
		if (move.kind == AJ_MOVE_PROMOTE)
			promote(eddy, stair, shelf, move.over,
					&eddy->stairs.all[aj_opposite_end(move.over)]);
		else if (move.kind == AJ_MOVE_DEMOTE)
			demote(eddy, stair, shelf, move.keep);
	}
	list_free(shelves);
}

/* Makes the policy's moves on the tree, and returns the time spent on choosing them. */
static double
migrate_tree(AjEddy *eddy)
{
	AjMover *mover = get_mover(eddy);
	bool changes = aj_ask_tree(eddy, mover->tree);
	double considering =
		aj_eddy_lap(eddy, AJ_COST_STEP * eddy->stairs.tree->nends);

	if (changes)
		change_tree(eddy, mover);
	for (int end = 0; end < eddy->stairs.tree->nends; end++)
	{
		if (aj_stairs_will_be_probed(eddy, end))
			migrate_stair(eddy, end, &considering);
	}
	return considering;
}

static void
promote_chain(AjEddy *eddy, const AjChain *chain)
{
	AjStair *stair = &eddy->stairs.all[chain->inputs[0]];

	for (int i = 0; i < chain->length; i++)
	{
		AjInput *input = &eddy->inputs[chain->inputs[i]];
		AjStair *own = &eddy->stairs.all[input->number];

		aj_input_refer_to(eddy, input, input->stem);
		aj_set_add(&eddy->stairs.chained, input->number);
		store_rows(eddy, own, input);
		if (own == stair)
			continue;
		if (stair->shelves != NIL)
			promote(eddy, stair, linitial(stair->shelves), AJ_NONE, own);
		aj_stair_clear(own);
	}

	aj_history_switch(&eddy->history,
					  (AjSwitch){AJ_SWITCH_CHAIN, chain->inputs[0],
								 chain->inputs[chain->length - 1],
								 eddy->policy.model.driven});

	/* If the chain has no tuple, the join has no result left. */
	if (stair->shelves == NIL)
		aj_status_set_phase(eddy->status, AJ_PHASE_DONE);
	aj_routes_forget(eddy);
}

/* Promotes the policy's chain, if any, and returns the time spent on choosing it. */
static double
migrate_chains(AjEddy *eddy)
{
	AjChain chain;
	bool found = aj_ask_chain(eddy, &chain);
	double considering = aj_eddy_lap(eddy, AJ_COST_STEP * eddy->plan->ninputs);

	if (found)
		promote_chain(eddy, &chain);
	return considering;
}

/* Lets the migration policy have its way, if its turn has come. */
void
aj_migrate(AjEddy *eddy)
{
	const AjInput *driver = aj_eddy_driver(eddy);

	Assert(eddy->depth == 0 && !eddy->drive.active);
	if (!aj_eddy_allows(eddy, AJ_FEATURE_MIGRATION))
		return;

	/* Rows that have arrived but not driven are as good as in flight. */
	if (aj_is_on_tree(eddy) && aj_has_rows_to_drive(driver))
		return;
	if (!aj_migration_is_due(&eddy->policy))
		return;
	aj_migration_schedule(&eddy->policy, aj_is_on_tree(eddy) ?
											 migrate_tree(eddy) :
											 migrate_chains(eddy));
	aj_budget_measure(&eddy->budget);
}
