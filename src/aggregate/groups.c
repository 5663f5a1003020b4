/*-------------------------------------------------------------------------
 *
 * groups.c
 *	  A table of groups and their states, which overflows to disk.
 *
 * A full table is written to partitions and emptied, so one group may be there many
 * times.  In the end each partition is read back and its states are combined, which may
 * overflow in turn.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "aggregate/groups.h"

/* Too few partitions overflow again; too many get tiny segments of a batch. */
#define AJ_MIN_GROUP_BITS 2
#define AJ_MAX_GROUP_BITS 6

/* Groups that so many divisions have not parted all have the same hash. */
#define AJ_MAX_GROUP_LEVELS 12

typedef struct AjWaitingGroups
{
	AjTape tape;
	int level;
} AjWaitingGroups;

static void
empty_table(AjGroups *groups)
{
	ReScanExprContext(groups->owner);
	aj_grouper_init(&groups->grouper, groups->context);
	aj_store_init(&groups->store, &groups->layout, groups->context);
	groups->generation++;
	groups->next_row = 0;
}

AjGroups *
aj_groups_create(AjTables *tables, const AjLayout *fixed,
				 const AjKeyColumn *keys, int nkeys, AjFunction *functions,
				 int nfunctions)
{
	AjGroups *groups = palloc(sizeof(AjGroups));

	*groups = (AjGroups){
		.tables = tables,
		.nfixed = fixed->ncolumns,
		.nkeys = nkeys,
		.keys = memcpy(palloc(sizeof(AjKeyColumn) * nkeys), keys,
					   sizeof(AjKeyColumn) * nkeys),
		.nfunctions = nfunctions,
		.functions = functions,
		.states = palloc(sizeof(int) * nfunctions),
		.context = AllocSetContextCreate(CurrentMemoryContext, "eddy groups",
										 ALLOCSET_SMALL_SIZES),
		.parts = palloc(sizeof(AjKeyPart) * nkeys),
	};
	groups->owner = CreateStandaloneExprContext();
	MemoryContextDelete(groups->owner->ecxt_per_tuple_memory);
	groups->owner->ecxt_per_tuple_memory = groups->context;
	for (int c = 0; c < fixed->ncolumns; c++)
		aj_layout_add(&groups->layout, fixed->types[c]);
	for (int f = 0; f < nfunctions; f++)
		groups->states[f] =
			aj_function_add_state(&functions[f], &groups->layout);
	tables->ntables += nkeys > 0;
	empty_table(groups);
	return groups;
}

static AjKeys
keys_of(AjGroups *groups, const AjValues *fixed, int n)
{
	for (int k = 0; k < groups->nkeys; k++)
	{
		AjKeyColumn *key = &groups->keys[k];

		groups->parts[k] = (AjKeyPart){
			&key->type, fixed[key->codes].column.values,
			&fixed[key->values].column, fixed[key->values].ids, &key->equal};
	}
	return (AjKeys){n, groups->nkeys, groups->parts, groups->tables->scratch};
}

/* All columns of some rows.  The caller frees the result. */
AjValues *
aj_groups_columns(const AjStore *store, const uint32 *ids)
{
	AjValues *columns = palloc(sizeof(AjValues) * store->layout->ncolumns);

	for (int c = 0; c < store->layout->ncolumns; c++)
		columns[c] =
			(AjValues){store->layout->types[c], store->rows.columns[c], ids};
	return columns;
}

/* The buffers of the files take at most half of what is set aside for a table. */
static int
partition_bits(const AjTables *tables)
{
	double most = AJ_AGGREGATE_SHARE * tables->budget->limit / tables->ntables /
				  2 / BLCKSZ;
	int bits = AJ_MIN_GROUP_BITS;

	while (bits < AJ_MAX_GROUP_BITS && (2 << bits) <= most)
		bits++;
	return bits;
}

/* Prepares n rows to be copied.  That lasts until the scratch space is next used. */
void
aj_groups_freeze(AjGroups *groups, uint32 first, int n)
{
	MemoryContextReset(groups->tables->scratch);
	for (int f = 0; f < groups->nfunctions; f++)
	{
		AjFunction *function = &groups->functions[f];

		if (function->methods->freeze)
			function->methods->freeze(function, aj_groups_state(groups, f),
									  first, first + n);
	}
}

static void
write_table(AjGroups *groups)
{
	AjTables *tables = groups->tables;
	AjValues *columns = aj_groups_columns(&groups->store, tables->ids);
	int ends[1 << AJ_MAX_GROUP_BITS];

	if (tables->deck == NULL)
		tables->deck = aj_tape_deck_create(tables->budget, tables->batch_size);
	if (groups->partitions == NULL)
	{
		groups->bits = partition_bits(tables);
		groups->partitions = palloc0(sizeof(AjTape) << groups->bits);
	}
	for (uint32 first = 0; first < groups->store.nrows;
		 first += tables->batch_size)
	{
		AjKeys keys =
			keys_of(groups, columns,
					(int) Min(groups->store.nrows - first, tables->batch_size));
		int start = 0;

		aj_fill_sequence(tables->ids, first, keys.size);
		aj_tape_deal(tables->deck, &keys, groups->level, groups->bits, ends);
		aj_groups_freeze(groups, first, keys.size);
		for (int p = 0; p < 1 << groups->bits; start = ends[p++])
			aj_tape_write(tables->deck, &groups->partitions[p], 0, columns,
						  groups->layout.ncolumns, tables->deck->order + start,
						  ends[p] - start);
	}
	pfree(columns);
	empty_table(groups);
	tables->spills++;
}

/* Empties the table if n more groups would not fit.  Its arrays grow together, and at most double. */
void
aj_groups_make_room(AjGroups *groups, int n)
{
	const AjTables *tables = groups->tables;
	const AjStore *store = &groups->store;
	double bytes;

	if (store->nrows < 2 - (groups->ranking != NULL) ||
		groups->level == AJ_MAX_GROUP_LEVELS || groups->is_ordered)
		return;
	bytes = (double) MemoryContextMemAllocated(groups->context, false);
	if (aj_budget_evicts(
			tables->budget, tables->ntables, bytes,
			store->nrows + n + AJ_KEY_TABLE_SLACK > store->capacity ? bytes :
																	  0))
		write_table(groups);
}

/* Is key i that of the table's last group? */
static bool
goes_on(AjGroups *groups, const AjKeys *keys, int i)
{
	const uint32 last = groups->store.nrows - 1;
	AjKeyPart parts[AJ_MAX_GROUPER_PARTS];
	const AjColumn *columns = groups->store.rows.columns;

	if (groups->store.nrows == 0)
		return false;
	for (int k = 0; k < groups->nkeys; k++)
		parts[k] = (AjKeyPart){&groups->keys[k].type,
							   columns[groups->keys[k].codes].values,
							   &columns[groups->keys[k].values], &last};
	return aj_keys_alike(keys, i, &(AjKeys){1, groups->nkeys, parts}, 0);
}

/* As aj_grouper_insert(), for keys that come in order. */
static int
number_runs(AjGroups *groups, const AjKeys *keys, uint32 *numbers)
{
	const AjKeyPart part = keys->parts[0];
	const bool is_plain = keys->nparts == 1 &&
						  part.type->kind == AJ_VALUE_INT &&
						  part.column->nulls == NULL;
	const uint32 last = groups->store.nrows - 1;
	uint32 *firsts = groups->tables->firsts;
	int nnew = !goes_on(groups, keys, 0);

	firsts[0] = 0;
	numbers[0] = last + nnew;
	for (int i = 1; i < keys->size; i++)
	{
		firsts[nnew] = i;
		nnew += is_plain ?
					part.codes[part.ids[i]] != part.codes[part.ids[i - 1]] :
					!aj_keys_alike(keys, i, keys, i - 1);
		numbers[i] = last + nnew;
	}
	return nnew;
}

/*
 * For an ordered table, returns the first of the n tuples that is in the same group as the last.
 * Returns AJ_NONE if they all belong to the table's last group.
 */
int
aj_groups_last_run(AjGroups *groups, const AjValues *fixed, int n)
{
	const AjKeys keys = keys_of(groups, fixed, n);
	int low = 0;
	int high = n - 1;

	if (goes_on(groups, &keys, high))
		return AJ_NONE;
	while (low < high)
	{
		const int middle = (low + high) / 2;

		if (aj_keys_alike(&keys, middle, &keys, n - 1))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void
add_groups(AjGroups *groups, const AjValues *fixed, int n)
{
	AjTables *tables = groups->tables;
	const uint32 first = aj_store_grow(&groups->store, n);

	for (int c = 0; c < groups->nfixed; c++)
	{
		aj_gather_ids(tables->ids, fixed[c].ids, tables->firsts, n);
		aj_store_fill(&groups->store, c, first, &fixed[c].column, tables->ids,
					  n, true);
	}
	for (int f = 0; f < groups->nfunctions; f++)
		aj_function_start(&groups->functions[f], &groups->store,
						  groups->states[f], first);
}

static bool
is_less(AjRanking *ranking, const AjValues *keys, int i, int other)
{
	int outcome = 0;

	for (int k = 0; k < ranking->nkeys && outcome == 0; k++)
		outcome =
			aj_rank_values(&ranking->keys[k], &keys[k].column, keys[k].ids[i],
						   &keys[k].column, keys[k].ids[other]);
	return outcome < 0;
}

/*
 * Gives each group the fixed columns of any tuple that is less than its own.  The keys are among
 * them, since equal ones may differ.  Of a run of tuples only the least is copied, since an
 * ordered table frees nothing until its group ends.
 */
static void
keep_least(AjGroups *groups, const AjValues *fixed, int n,
		   const uint32 *numbers)
{
	const int first_key = groups->nfixed - groups->ranking->nkeys;
	MemoryContext caller = MemoryContextSwitchTo(groups->tables->scratch);

	for (int next = 0; next < n;)
	{
		int i = next;

		while (++next < n && numbers[next] == numbers[i])
			i = is_less(groups->ranking, fixed + first_key, next, i) ? next : i;
		if (aj_rank_tuple(groups->ranking, fixed + first_key, i,
						  groups->store.rows.columns + first_key,
						  numbers[i]) >= 0)
			continue;
		for (int c = 0; c < groups->nfixed; c++)
			aj_store_replace(&groups->store, c, numbers[i], &fixed[c].column,
							 fixed[c].ids[i]);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(groups->tables->scratch);
}

/* As aj_groups_find(), once room has been made. */
void
aj_groups_insert(AjGroups *groups, const AjValues *fixed, int n,
				 uint32 *numbers)
{
	const AjKeys keys = keys_of(groups, fixed, n);
	const int nnew = groups->is_ordered ?
						 number_runs(groups, &keys, numbers) :
						 aj_grouper_insert(&groups->grouper, &keys, numbers,
										   groups->tables->firsts);

	if (nnew > 0)
		add_groups(groups, fixed, nnew);
	if (groups->ranking != NULL)
		keep_least(groups, fixed, n, numbers);
}

/*
 * aj_groups_find
 *		Give the group of each of n tuples, adding those that are new.
 *
 * A key's values and codes must have the same ids.  Numbers that were given earlier
 * are void if the generation has changed.
 */
void
aj_groups_find(AjGroups *groups, const AjValues *fixed, int n, uint32 *numbers)
{
	aj_groups_make_room(groups, n);
	aj_groups_insert(groups, fixed, n, numbers);
}

/* Takes in rows that have the table's layout.  "numbers" is work space for a batch. */
void
aj_groups_combine(AjGroups *groups, const AjStore *rows, uint32 *numbers)
{
	const AjTables *tables = groups->tables;
	uint32 *ids = palloc(sizeof(uint32) * tables->batch_size);
	AjValues *columns = aj_groups_columns(rows, ids);
	AjUpdate update = {0, numbers, ids, tables->ones, groups->context};

	for (uint32 first = 0; first < rows->nrows; first += update.size)
	{
		update.size = (int) Min(rows->nrows - first, tables->batch_size);
		aj_fill_sequence(ids, first, update.size);
		aj_groups_find(groups, columns, update.size, numbers);
		for (int f = 0; f < groups->nfunctions; f++)
			groups->functions[f].methods->combine(
				&groups->functions[f], aj_groups_state(groups, f), &update,
				&rows->rows.columns[groups->states[f]]);
	}
	pfree(columns);
	pfree(ids);
}

/* Fills the empty table from the partition that was written last. */
static void
load_partition(AjGroups *groups)
{
	AjTables *tables = groups->tables;
	AjWaitingGroups *partition = llast(groups->waiting);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "eddy spilled groups", ALLOCSET_SMALL_SIZES);
	uint32 *numbers =
		MemoryContextAlloc(context, sizeof(uint32) * tables->batch_size);
	AjStore rows;

	aj_store_init(&rows, &groups->layout, context);
	groups->level = partition->level + 1;
	aj_tape_rewind(&partition->tape);
	while (aj_tape_read(tables->deck, &partition->tape, &rows))
		aj_groups_combine(groups, &rows, numbers);
	aj_tape_close(tables->deck, &partition->tape);
	MemoryContextDelete(context);
	groups->waiting = list_delete_last(groups->waiting);
	pfree(partition);
}

static void
end_partitions(AjGroups *groups)
{
	for (int p = 0; p < 1 << groups->bits; p++)
	{
		AjWaitingGroups *partition = palloc(sizeof(AjWaitingGroups));

		*partition = (AjWaitingGroups){groups->partitions[p], groups->level};
		groups->waiting = lappend(groups->waiting, partition);
	}
	pfree(groups->partitions);
	groups->partitions = NULL;
}

/*
 * aj_groups_read
 *		Return how many finished groups come next in the store, from *first on.
 *
 * They last until the next call, which returns 0 at the end.  No tuple may be added
 * after the first.
 */
int
aj_groups_read(AjGroups *groups, int most, uint32 *first)
{
	int n;

	while (groups->partitions != NULL ||
		   (groups->next_row == groups->store.nrows && groups->waiting != NIL))
	{
		if (groups->partitions != NULL)
		{
			write_table(groups);
			end_partitions(groups);
		}
		empty_table(groups);
		load_partition(groups);
	}
	aj_budget_measure(groups->tables->budget);
	n = (int) Min(groups->store.nrows - groups->next_row,
				  Min(most, groups->tables->batch_size));
	*first = groups->next_row;
	groups->next_row += n;
	return n;
}

/* Forgets all groups, and closes the files. */
void
aj_groups_reset(AjGroups *groups)
{
	ListCell *cell;

	if (groups->partitions != NULL)
		end_partitions(groups);
	foreach(cell, groups->waiting)
		aj_tape_close(groups->tables->deck,
					  &((AjWaitingGroups *) lfirst(cell))->tape);
	list_free_deep(groups->waiting);
	groups->waiting = NIL;
	groups->level = 0;
	empty_table(groups);
}
