/*-------------------------------------------------------------------------
 *
 * stairs.c
 *	  Join batches with the tuples in STAIRs.
 *
 * With symmetric hash joins, each edge of a spanning tree has a STAIR at either
 * end.  A batch that is routed to an edge is put into the near one and probes
 * the far one.  All tuples in flight hold the row that last arrived, so they
 * move away from its input, and no STAIR that they probe changes under them.
 *
 * In the driven way a STAIR holds a chain of complete inputs, joined in
 * advance.  It is only probed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/sizes.h"
#include "eddy/flow/flow.h"

/* There is a STAIR for each end of a tree, or else for each input to head a chain. */
static int
stair_count(const AjEddy *eddy)
{
	return 2 * eddy->plan->ninputs;
}

void
aj_stairs_init(AjEddy *eddy)
{
	eddy->stairs.all = palloc(sizeof(AjStair) * stair_count(eddy));
	for (int i = 0; i < stair_count(eddy); i++)
		eddy->stairs.all[i] =
			(AjStair){.prober = &eddy->prober,
					  .rows = eddy->rows,
					  .context = eddy->budget.context,
					  .stored = &eddy->history.intermediates_stored};
}

/* Empties all STAIRs, and forgets the routes through them. */
void
aj_stairs_clear(AjEddy *eddy)
{
	for (int i = 0; i < stair_count(eddy); i++)
		aj_stair_clear(&eddy->stairs.all[i]);
	eddy->stairs.chained = AJ_EMPTY_SET;
	eddy->stairs.migrated = false;
	aj_routes_forget(eddy);
}

/* Empties all STAIRs, and counts their tuples of several inputs as demoted. */
void
aj_stairs_demote_all(AjEddy *eddy)
{
	for (int i = 0; i < stair_count(eddy); i++)
	{
		ListCell *cell;

		foreach(cell, eddy->stairs.all[i].shelves)
		{
			const AjShelf *shelf = lfirst(cell);

			if (aj_set_count(shelf->tuples.live) > 1)
				eddy->history.demotions += aj_shelf_size(shelf);
		}
	}
	aj_stairs_clear(eddy);
}

/* Prepares a scan on a tree, and chooses the first tree if there is none yet. */
void
aj_stairs_start(AjEddy *eddy)
{
	if (eddy->stairs.tree == NULL)
	{
		eddy->stairs.tree = aj_tree_create(eddy->plan);
		aj_model_refresh(&eddy->policy.model);
		aj_tree_choose(&eddy->policy, eddy->stairs.tree, false);
	}
	for (int i = 0; i < eddy->plan->ninputs; i++)
		eddy->rows[i] = &eddy->inputs[i].stem->store.rows;
}

/* Can a tuple still arrive from the other side of this end? */
bool
aj_stairs_will_be_probed(const AjEddy *eddy, int end)
{
	return aj_set_overlap(eddy->stairs.tree->ends[aj_opposite_end(end)].side,
						  aj_streams_open(eddy));
}

/*
 * Have the STAIRs outgrown memory?  Once they have, they are incomplete, and serve only
 * for the rows that last arrived.
 */
bool
aj_stairs_overflow(AjEddy *eddy)
{
	Assert(aj_is_on_tree(eddy));
	aj_budget_measure(&eddy->budget);
	if (aj_memory_is_half_used(eddy))
		aj_status_set_mode(eddy->status, AJ_MODE_TREE_FULL);
	return eddy->status->mode == AJ_MODE_TREE_FULL;
}

/* Puts a batch into the STAIR at one end, unless nothing will look for it there. */
void
aj_stairs_store(AjEddy *eddy, int end, const AjBatch *batch, AjSet inputs,
				int newcomer)
{
	Assert(aj_set_has(inputs, eddy->stairs.tree->ends[end].input));
	Assert(aj_set_within(inputs, eddy->stairs.tree->ends[end].side));
	if (!aj_stairs_will_be_probed(eddy, end) || aj_stairs_overflow(eddy))
		return;
	if (eddy->stairs.migrated)
		aj_stair_insert(&eddy->stairs.all[end], batch, inputs, newcomer);
	else
		aj_stair_append(&eddy->stairs.all[end], batch, inputs);
	aj_eddy_lap(eddy, batch->size * AJ_COST_MATCH * aj_set_count(inputs));
}

/*
 * Makes the row numbers of a chain's inputs refer to their SteMs again.  The chain's
 * tuples are rows of those, but an index loop may have put its own SteM in their place.
 */
void
aj_chain_restore_rows(AjEddy *eddy, const AjStair *chain)
{
	const AjShelf *shelf = linitial(chain->shelves);

	aj_set_foreach(number, shelf->tuples.live)
		aj_input_refer_to(eddy, &eddy->inputs[number],
						  eddy->inputs[number].stem);
}

void
aj_crossing_begin(AjEddy *eddy, AjCrossing *crossing, AjStair *stair,
				  const AjRouteState *from, AjProbeModel *model)
{
	if (crossing->cursor.groups == NULL)
		aj_cursor_init(&crossing->cursor, eddy->batch_size);
	crossing->cursor.nmatched = crossing->cursor.expansion.tuple = 0;
	crossing->stair = stair;
	crossing->from = from;
	crossing->model = model;
	crossing->next_shelf = 0;
}

static void
open_shelf(AjEddy *eddy, AjCrossing *crossing, const AjBatch *batch)
{
	AjShelf *shelf = list_nth(crossing->stair->shelves, crossing->next_shelf++);
	AjStep *step =
		aj_route_shelf_step(eddy, crossing->from, shelf->tuples.live);
	AjHashIndex *index = aj_shelf_index(crossing->stair, shelf,
										step->probe->key_set, eddy->complete);
	double matches = aj_cursor_open(&crossing->cursor, shelf, index,
									aj_probe_keys(step->probe, batch));

	crossing->step = step;
	/* Matches by further keys say nothing about this edge alone. */
	if (crossing->model &&
		aj_set_equal(crossing->model->keys, step->probe->key_set))
		aj_model_observe_pairs(crossing->model,
							   (double) batch->size * aj_shelf_size(shelf),
							   matches);
}

/*
 * aj_crossing_next
 *		Make a batch of the next matches that "from" has in the STAIR.
 *
 * Returns the step that they have taken, whose conditions are yet to be
 * applied, or NULL if there are no more.
 */
const AjStep *
aj_crossing_next(AjEddy *eddy, AjCrossing *crossing, const AjBatch *from,
				 int limit, AjBatch *to)
{
	while (aj_cursor_is_done(&crossing->cursor))
	{
		if (crossing->next_shelf == list_length(crossing->stair->shelves))
			return NULL;
		open_shelf(eddy, crossing, from);
	}
	aj_cursor_next(&crossing->cursor, from, crossing->step->carried, limit,
				   eddy->positions, to);
	return crossing->step;
}
