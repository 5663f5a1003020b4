/*-------------------------------------------------------------------------
 *
 * memo.c
 *	  The partial results of one branch of the join, for each value of its keys.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "aggregate/memo.h"

void
aj_memo_clear(AjMemo *memo)
{
	MemoryContextReset(memo->context);
	aj_grouper_init(&memo->grouper, memo->context);
	aj_store_init(&memo->store, &memo->layout, memo->context);
	for (int f = 0; memo->has_lists && f < memo->nfunctions; f++)
	{
		AjValueLists *lists = &memo->lists[f];

		aj_store_init(&lists->store, &lists->layout, memo->context);
		aj_key_table_init(&lists->listed, memo->context, true);
	}
	memo->generation++;
	memo->target = NULL;
}

/* It keeps the states of the functions that read the branch. */
AjMemo *
aj_memo_create(AjTables *tables, const AjFunction *functions, int nfunctions,
			   AjSet branch)
{
	AjMemo *memo = palloc(sizeof(AjMemo));

	*memo = (AjMemo){
		.tables = tables,
		.nfunctions = nfunctions,
		.functions = functions,
		.states = palloc(sizeof(int) * nfunctions),
		.lists = palloc0(sizeof(AjValueLists) * nfunctions),
		.context = AllocSetContextCreate(
			CurrentMemoryContext, "eddy partial results", ALLOCSET_SMALL_SIZES),
	};
	aj_layout_add(&memo->layout, AJ_WORD_TYPE);
	for (int f = 0; f < nfunctions; f++)
	{
		memo->states[f] = AJ_NONE;
		if (!aj_set_overlap(functions[f].plan->inputs, branch))
			continue;
		memo->states[f] = aj_function_add_state(&functions[f], &memo->layout);
		if (!functions[f].plan->is_distinct)
			continue;
		memo->has_lists = true;
		for (int c = 0; c < AJ_LIST_COLUMNS; c++)
			aj_layout_add(&memo->lists[f].layout, c == AJ_LIST_VALUE ?
													  functions[f].type :
													  AJ_WORD_TYPE);
	}
	tables->ntables++;
	aj_memo_clear(memo);
	return memo;
}

bool
aj_memo_is_full(const AjMemo *memo, bool may_double)
{
	double bytes = (double) MemoryContextMemAllocated(memo->context, false);

	return aj_budget_evicts(memo->tables->budget, memo->tables->ntables, bytes,
							may_double ? bytes : 0);
}

/* As aj_grouper_insert().  New entries stand for no tuples yet. */
int
aj_memo_find(AjMemo *memo, const AjKeys *keys, uint32 *entries, uint32 *firsts)
{
	int nnew = aj_grouper_insert(&memo->grouper, keys, entries, firsts);
	uint32 first = aj_store_grow(&memo->store, nnew);

	if (nnew == 0)
		return 0;
	memset(aj_memo_counts(memo) + first, 0, sizeof(Datum) * nnew);
	for (int f = 0; f < memo->nfunctions; f++)
	{
		if (memo->states[f] != AJ_NONE)
			aj_function_start(&memo->functions[f], &memo->store,
							  memo->states[f], first);
	}
	return nnew;
}

/* The caller frees the codes. */
static AjKeyPart
numbers_as_part(const AjMemo *memo, const uint32 *high, const uint32 *low,
				int n)
{
	Datum *codes = palloc(sizeof(Datum) * n);

	for (int i = 0; i < n; i++)
		codes[i] = (high ? (uint64) high[i] << 32 : 0) | low[i];
	return aj_integer_part(codes, memo->tables->sequence);
}

/* Adds each value, which is not null, to an entry's list unless it is there. */
void
aj_memo_list_values(AjMemo *memo, int function, const uint32 *entries,
					const AjKeyPart *values, int n)
{
	AjTables *tables = memo->tables;
	AjValueLists *lists = &memo->lists[function];
	AjKeyPart parts[] = {numbers_as_part(memo, NULL, entries, n), *values};
	AjKeys pairs = {n, lengthof(parts), parts, tables->scratch};
	int nnew = aj_key_table_insert_new(&lists->listed, &pairs, tables->firsts);
	uint32 first = aj_store_grow(&lists->store, nnew);
	AjColumn *columns = lists->store.rows.columns;
	Datum *heads = aj_memo_state(memo, function)->values;

	pfree((void *) parts[0].codes);
	if (nnew == 0)
		return;
	aj_gather_ids(tables->ids, values->ids, tables->firsts, nnew);
	aj_store_fill(&lists->store, AJ_LIST_VALUE, first, values->column,
				  tables->ids, nnew, true);
	for (int i = 0; i < nnew; i++)
	{
		Datum *head = &heads[entries[tables->firsts[i]]];

		columns[AJ_LIST_CODE].values[first + i] = values->codes[tables->ids[i]];
		columns[AJ_LIST_NEXT].values[first + i] = *head;
		*head = first + i + 1;
	}
}

/* Lists the positions whose group, in the target, has not had its entry's lists. */
int
aj_memo_pass_on(AjMemo *memo, const uint32 *entries, const void *target,
				uint64 generation, const uint32 *groups, int n,
				uint32 *positions)
{
	AjKeyPart part = numbers_as_part(memo, groups, entries, n);
	int nnew;

	if (memo->target != target || memo->target_generation != generation)
	{
		aj_key_table_init(&memo->passed_on, memo->context, false);
		memo->target = target;
		memo->target_generation = generation;
	}
	nnew = aj_key_table_insert_new(&memo->passed_on, &(AjKeys){n, 1, &part},
								   positions);
	pfree((void *) part.codes);
	return nnew;
}
