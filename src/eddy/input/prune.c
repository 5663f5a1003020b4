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

#include "eddy/input/input.h"
#include "source/bounds.h"

/* Placing the keys may take this share of the time that the rest of the scan would. */
#define AJ_PRUNING_SHARE 0.1

/* What has been pruned from one input's current scan.  Only this file writes it. */
typedef struct AjPruner
{
	/* For each level of partitioning, this has the input whose keys last pruned it. */
	int *sources;

	/* The scan leaves these parts out. */
	Bitmapset *parts;
} AjPruner;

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
	input->scan->methods->prune(input->scan, input->pruner->parts);
}

/*
 * Prunes the scan of an input that is about to be read.  "to_store" says that its rows go
 * into a SteM.
 */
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

/* Forgets what has been pruned, for a scan that starts again. */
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
}
