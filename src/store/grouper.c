/*-------------------------------------------------------------------------
 *
 * grouper.c
 *	  A key table in which nulls are equal, as GROUP BY wants them.
 *
 * Keys with a null part go to a second table, so that the others pay nothing for
 * them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "store/array.h"
#include "store/grouper.h"

void
aj_grouper_init(AjGrouper *grouper, MemoryContext context)
{
	memset(grouper, 0, sizeof(AjGrouper));
	aj_key_table_init(&grouper->whole.table, context, true);
	aj_key_table_init(&grouper->with_nulls.table, context, true);
}

/* Turns the table's groups, of which "known" were there before, into the grouper's. */
static void
renumber(AjGrouper *grouper, AjNumbering *numbering, uint32 known,
		 uint32 *groups, int n)
{
	const AjKeyTable *table = &numbering->table;
	uint32 *numbers =
		aj_reserve(table->context, numbering->numbers, &numbering->capacity,
				   table->ngroups, sizeof(uint32));

	if (numbering->numbers == NULL)
		aj_fill_sequence(numbers, 0, (int) known);
	numbering->numbers = numbers;
	while (known < table->ngroups)
		numbers[known++] = grouper->ngroups++;
	for (int i = 0; i < n; i++)
		groups[i] = groups[i] == AJ_NO_GROUP ? AJ_NO_GROUP : numbers[groups[i]];
}

/* The keys at some positions, with zero for each null and a part that tells which. */
static AjKeys
mask_nulls(const AjKeys *keys, const uint32 *positions, int n)
{
	AjKeys masked = {n, keys->nparts + 1,
					 palloc(sizeof(AjKeyPart) * (keys->nparts + 1)),
					 keys->scratch};
	AjColumn *columns = palloc0(sizeof(AjColumn) * keys->nparts);
	Datum *masks = palloc0(sizeof(Datum) * n);
	uint32 *ids = palloc(sizeof(uint32) * n);

	aj_fill_sequence(ids, 0, n);
	for (int p = 0; p < keys->nparts; p++)
	{
		const AjKeyPart *part = &keys->parts[p];
		Datum *codes = palloc(sizeof(Datum) * n);

		columns[p].values = palloc(sizeof(Datum) * n);
		for (int i = 0; i < n; i++)
		{
			uint32 row = part->ids[positions[i]];
			bool isnull = aj_column_is_null(part->column, row);

			codes[i] = isnull ? 0 : part->codes[row];
			columns[p].values[i] = part->type->kind != AJ_VALUE_INT ?
									   part->column->values[row] :
									   0;
			masks[i] |= (uint64) isnull << p;
		}
		masked.parts[p] =
			(AjKeyPart){part->type, codes, &columns[p], ids, part->equal};
	}
	masked.parts[keys->nparts] = aj_integer_part(masks, ids);
	return masked;
}

static void
insert_with_nulls(AjGrouper *grouper, const AjKeys *keys, uint32 *groups,
				  const uint32 *positions, int n)
{
	const uint32 known = grouper->with_nulls.table.ngroups;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "eddy null keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	AjKeys masked = mask_nulls(keys, positions, n);
	uint32 *found = palloc(sizeof(uint32) * n);

	aj_key_table_insert(&grouper->with_nulls.table, &masked, found);
	renumber(grouper, &grouper->with_nulls, known, found, n);
	for (int i = 0; i < n; i++)
		groups[positions[i]] = found[i];
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * aj_grouper_insert
 *		Give each key's group, and return how many are new.
 *
 * "firsts" gets a position that has each of those, in the order of their numbers.
 */
int
aj_grouper_insert(AjGrouper *grouper, const AjKeys *keys, uint32 *groups,
				  uint32 *firsts)
{
	const uint32 before = grouper->ngroups;
	const uint32 known = grouper->whole.table.ngroups;
	bool nullable = false;
	int nnull = 0;

	aj_key_table_insert(&grouper->whole.table, keys, groups);
	for (int p = 0; p < keys->nparts; p++)
		nullable |= keys->parts[p].column->nulls != NULL;
	for (int i = 0; nullable && i < keys->size; i++)
	{
		firsts[nnull] = i;
		nnull += groups[i] == AJ_NO_GROUP;
	}
	if (nnull == 0 && grouper->whole.numbers == NULL)
		grouper->ngroups = grouper->whole.table.ngroups;
	else
		renumber(grouper, &grouper->whole, known, groups, keys->size);
	if (nnull > 0)
		insert_with_nulls(grouper, keys, groups, firsts, nnull);

	for (int i = keys->size; grouper->ngroups > before && i-- > 0;)
	{
		if (groups[i] >= before)
			firsts[groups[i] - before] = i;
	}
	return (int) (grouper->ngroups - before);
}
