/*-------------------------------------------------------------------------
 *
 * prune.c
 *	  Leave out the partitions that have none of a complete SteM's keys.
 *
 * This is a key filter for whole tables, so it has the same sources and holds for as long.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/execPartition.h"
#include "utils/rel.h"

#include "eddy/input/input.h"
#include "eddy/route/route.h"
#include "source/bounds.h"
#include "source/heap.h"

/* Placing the keys may take this share of the time that the rest of the scan would. */
#define AJ_PRUNING_SHARE 0.1

typedef struct AjPruner
{
	int *sources;	  /* by level: the input that it was last pruned by */
	Bitmapset *parts; /* that are left out */

	/* A child Append's sets of plans to run, from before they were changed. */
	AppendState *append;
	Bitmapset *plans;
	Bitmapset *async_plans;
} AjPruner;

static bool
scans_pruned_part(const AjInput *input, const PlanState *state)
{
	Oid table;

	if (!IsA(state, SeqScanState) && !IsA(state, IndexScanState) &&
		!IsA(state, IndexOnlyScanState) && !IsA(state, BitmapHeapScanState) &&
		!IsA(state, ForeignScanState))
		return false;
	table = RelationGetRelid(((const ScanState *) state)->ss_currentRelation);
	for (int part = -1;
		 (part = bms_next_member(input->pruner->parts, part)) >= 0;)
	{
		if (input->plan->parts[part].table == table)
			return true;
	}
	return false;
}

/* An Append that prunes by parameters keeps its own counsel. */
static void
prune_child(AjInput *input)
{
	AjPruner *pruner = input->pruner;
	AppendState *append = (AppendState *) input->child->state;

	if (!IsA(append, AppendState) ||
		(append->as_prune_state && append->as_prune_state->do_exec_prune))
		return;
	if (pruner->append == NULL)
	{
		pruner->append = append;
		pruner->plans = bms_copy(append->as_valid_subplans);
		pruner->async_plans = bms_copy(append->as_valid_asyncplans);
	}
	for (int i = 0; i < append->as_nplans; i++)
	{
		if (!scans_pruned_part(input, append->appendplans[i]))
			continue;
		append->as_valid_subplans =
			bms_del_member(append->as_valid_subplans, i);
		append->as_valid_asyncplans =
			bms_del_member(append->as_valid_asyncplans, i);
	}
}

static void
prune_level(AjEddy *eddy, AjInput *input, const AjPlanLevel *level,
			const AjInput *source)
{
	const AjStore *store = &source->stem->store;
	const int member =
		aj_set_has(source->plan->keys, level->key) ? source->number : AJ_NONE;
	const AjColumn *column =
		&store->rows.columns[source->schema->keys[level->key]->values];
	Bitmapset *parts =
		aj_parts_without(eddy->plan, input->number, level,
						 aj_plan_member(eddy->plan, level->key, member)->type,
						 column, store->nrows);
	const int before = bms_num_members(input->pruner->parts);

	aj_eddy_lap_preparing(eddy, store->nrows * AJ_COST_EXPR);
	if (parts == NULL)
		return;
	input->pruner->parts = bms_join(input->pruner->parts, parts);
	input->counts.pruned += bms_num_members(input->pruner->parts) - before;
	input->shaped_by = aj_set_union(input->shaped_by, source->shaped_by);
	if (input->child)
		prune_child(input);
	else
		aj_heap_scan_prune(input->scan, input->pruner->parts);
}

/* For an input that is about to be read.  "to_store": its rows go into a SteM. */
void
aj_prune(AjEddy *eddy, AjInput *input, bool to_store)
{
	const AjPlanInput *plan = input->plan;

	/* A later command of this transaction may have given a partition other bounds. */
	if (eddy->command != GetCurrentCommandId(false))
		return;
	if (input->pruner == NULL)
	{
		input->pruner = palloc0(sizeof(AjPruner));
		input->pruner->sources = palloc(sizeof(int) * plan->nlevels);
		aj_prune_forget(input);
	}
	for (int i = 0; i < plan->nlevels && !aj_distinct_is_rereading(input); i++)
	{
		const AjInput *source =
			aj_key_filter_source(eddy, input, plan->levels[i].key, to_store);

		if (source == NULL || source->number == input->pruner->sources[i])
			continue;
		input->pruner->sources[i] = source->number;
		aj_model_refresh_input(&eddy->policy.model, input->number);
		if (source->stem->store.nrows * AJ_COST_EXPR <=
			AJ_COST_INDEX_OPEN + AJ_PRUNING_SHARE * input->model->scan_cost)
			prune_level(eddy, input, &plan->levels[i], source);
	}
}

/* For a scan that starts again. */
void
aj_prune_forget(AjInput *input)
{
	AjPruner *pruner = input->pruner;

	if (pruner == NULL)
		return;
	for (int i = 0; i < input->plan->nlevels; i++)
		pruner->sources[i] = AJ_NONE;
	bms_free(pruner->parts);
	pruner->parts = NULL;
	if (pruner->append == NULL)
		return;
	bms_free(pruner->append->as_valid_subplans);
	bms_free(pruner->append->as_valid_asyncplans);
	pruner->append->as_valid_subplans = pruner->plans;
	pruner->append->as_valid_asyncplans = pruner->async_plans;
	pruner->append = NULL;
}
