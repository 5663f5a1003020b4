/*-------------------------------------------------------------------------
 *
 * intersect.c
 *	  Intersect the match lists that tuples have in several inputs, on an integer key.
 *
 * The values of a tuple's shortest list are the candidates.  Each is sought in the other
 * lists by binary search, or in a small hash table of the list once that pays.  So a
 * tuple costs about its shortest list, and works within the processor's cache.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "operator/intersect.h"
#include "store/buckets.h"

/* A binary search costs as much as putting this many values into the hash table. */
#define AJ_MARKS_PER_SEARCH 8

/* The table has this many more bits than a list's length, so that few values collide. */
#define AJ_SPARE_MARK_BITS 4

/* It takes at most a mebibyte. */
#define AJ_MAX_MARKED_LENGTH 16384

/* Candidates for each result that is asked for, after which the eddy gets its turn. */
#define AJ_MOST_CANDIDATES 64

/* Results after which it does too. */
#define AJ_FULL_ENOUGH(limit) (3 * (limit) / 4)

/* Short lists take about a cache miss for this many tuples. */
#define AJ_PREFETCH_TUPLES 4

AjSortedLists *
aj_sorted_lists_find(const AjStem *stem, const AjHashIndex *index, int key)
{
	return aj_stem_find_extra(stem, stem->schema->keys[key], index);
}

static void
sort_list(AjSortedLists *lists, uint32 start, uint32 n, AjSortedRow *buffer)
{
	for (uint32 i = 0; i < n; i++)
		buffer[i] =
			(AjSortedRow){lists->values[start + i], lists->rows[start + i]};
	aj_sort_integer_rows(buffer, n);
	for (uint32 i = 0; i < n; i++)
	{
		lists->values[start + i] = (int64) buffer[i].value;
		lists->rows[start + i] = buffer[i].row;
		lists->has_repeats |= i > 0 && buffer[i].value == buffer[i - 1].value;
	}
}

/* "index" is the SteM's on those keys.  The lists go with the SteM's rows. */
AjSortedLists *
aj_sorted_lists_create(AjStem *stem, AjSet keys, AjHashIndex *index, int key,
					   MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(stem->context);
	const uint32 nrows = stem->store.nrows;
	const Datum *codes =
		stem->store.rows.columns[stem->schema->keys[key]->codes].values;
	uint32 *groups = aj_stem_groups(stem, keys, index, scratch);
	AjBuckets buckets = aj_buckets_create(groups, nrows, index->table.ngroups);
	AjSortedLists *lists = palloc(sizeof(AjSortedLists));
	AjSortedRow *buffer = NULL;
	uint32 capacity = 0;

	pfree(groups);
	*lists = (AjSortedLists){
		.context = stem->context,
		.starts = buckets.starts,
		.values = aj_huge_array(sizeof(int64), nrows),
		.rows = buckets.rows,
		.marked_group = AJ_NO_GROUP,
		.places = palloc(sizeof(uint32) * stem->schema->batch_size),
	};
	for (uint32 group = 0; group < index->table.ngroups; group++)
	{
		const uint32 start = lists->starts[group];
		const uint32 end = lists->starts[group + 1];
		bool ascends = true;

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = start; i < end; i++)
		{
			lists->values[i] = (int64) codes[lists->rows[i]];
			ascends &= i == start || lists->values[i - 1] < lists->values[i];
		}
		if (ascends)
			continue;
		buffer = aj_reserve(stem->context, buffer, &capacity, end - start,
							sizeof(AjSortedRow));
		sort_list(lists, start, end - start, buffer);
	}
	if (buffer)
		pfree(buffer);
	aj_stem_add_extra(stem, stem->schema->keys[key], index, lists);
	MemoryContextSwitchTo(caller);
	return lists;
}

static inline uint32
home_of(int64 value, int bits)
{
	return ((uint64) value * UINT64CONST(0x9E3779B97F4A7C15)) >> (64 - bits);
}

static void
mark_list(AjSortedLists *lists, uint32 group, const int64 *values,
		  uint32 length)
{
	const int bits = (int) pg_ceil_log2_32(length) + AJ_SPARE_MARK_BITS;
	const uint32 mask = (1U << bits) - 1;
	uint32 *marks;
	uint32 base;

	if (bits > lists->most_mark_bits || lists->next_base > PG_INT32_MAX)
	{
		Size size = sizeof(uint32) << Max(bits, lists->most_mark_bits);

		lists->most_mark_bits = Max(bits, lists->most_mark_bits);
		lists->marks =
			memset(aj_resize(lists->context, lists->marks, size), 0, size);
		lists->next_base = 1;
	}
	marks = lists->marks;
	base = lists->base = lists->next_base;
	for (uint32 i = 0; i < length; i++)
	{
		uint32 slot = home_of(values[i], bits);

		while (unlikely(marks[slot] >= base))
			slot = (slot + 1) & mask;
		marks[slot] = base + i;
	}
	lists->next_base += length;
	lists->mark_bits = bits;
	lists->marked_group = group;
}

/* Both keep the selected candidates that the list has, and note where. */
static int
select_by_marks(const AjSortedLists *lists, const int64 *values,
				const int64 *candidates, uint32 *selected, int n)
{
	const int bits = lists->mark_bits;
	const uint32 *marks = lists->marks;
	const uint32 base = lists->base;
	uint32 *places = lists->places;
	int nkept = 0;

	for (int i = 0; i < n; i++)
	{
		const uint32 candidate = selected[i];
		const int64 value = candidates[candidate];
		uint32 slot = home_of(value, bits);
		uint32 place;
		bool found;

		/* Only a collision branches.  A free slot stands for the first place. */
		for (;; slot = (slot + 1) & ((1U << bits) - 1))
		{
			const uint32 mark = marks[slot];

			place = Max(mark, base) - base;
			found = values[place] == value;
			if (likely((mark < base) + found > 0))
				break;
		}
		places[candidate] = place;
		selected[nkept] = candidate;
		nkept += found;
	}
	return nkept;
}

static int
select_by_search(const AjSortedLists *lists, const int64 *values, uint32 length,
				 const int64 *candidates, uint32 *selected, int n)
{
	int nkept = 0;

	for (int i = 0; i < n; i++)
	{
		const uint32 candidate = selected[i];
		const int64 value = candidates[candidate];
		uint32 place = 0;

		for (uint32 left = length; left > 1; left -= left / 2)
			place += values[place + left / 2] <= value ? left / 2 : 0;
		lists->places[candidate] = place;
		selected[nkept] = candidate;
		nkept += values[place] == value;
	}
	return nkept;
}

static inline uint32
length_of(const AjOperandList *operand, int tuple)
{
	const uint32 *start = &operand->lists->starts[operand->groups[tuple]];

	return start[1] - start[0];
}

static inline int
select_in(const AjOperandList *operand, int tuple, const int64 *candidates,
		  uint32 *selected, int n)
{
	AjSortedLists *lists = operand->lists;
	const uint32 group = operand->groups[tuple];
	const int64 *values = lists->values + lists->starts[group];
	const uint32 length = length_of(operand, tuple);

	if (group != lists->marked_group)
	{
		lists->searches =
			n + (group == lists->searched_group ? lists->searches : 0);
		lists->searched_group = group;
		if (length > AJ_MAX_MARKED_LENGTH || lists->searches < 2 ||
			lists->searches * AJ_MARKS_PER_SEARCH < length)
			return select_by_search(lists, values, length, candidates, selected,
									n);
		mark_list(lists, group, values, length);
	}
	return select_by_marks(lists, values, candidates, selected, n);
}

/* The row that an operand has for a candidate, which is from "first" on in the shortest. */
static inline uint32
row_for(const AjOperandList *operand, const AjOperandList *shortest, int tuple,
		uint32 first, uint32 candidate)
{
	const AjSortedLists *lists = operand->lists;

	return lists->rows[lists->starts[operand->groups[tuple]] +
					   (operand == shortest ? first + candidate :
											  lists->places[candidate])];
}

/* Adds the results for n candidates of one tuple, from "first" on, at "at". */
static int
intersect_lists(const AjOperandList *operands, int noperands,
				const AjOperandList *shortest, int tuple, uint32 first, int n,
				uint32 *tuples, int at)
{
	const AjOperandList *end = operands + noperands;
	const int64 *candidates = shortest->lists->values +
							  shortest->lists->starts[shortest->groups[tuple]] +
							  first;
	uint32 *selected = tuples + at;

	aj_fill_sequence(selected, 0, n);
	for (const AjOperandList *o = operands; o < end && n > 0; o++)
	{
		if (o != shortest)
			n = select_in(o, tuple, candidates, selected, n);
	}
	for (const AjOperandList *o = operands; o < end && n > 0; o++)
	{
		int nalive = 0;

		if (o->dead == NULL)
			continue;
		for (int i = 0; i < n; i++)
		{
			selected[nalive] = selected[i];
			nalive += !o->dead[row_for(o, shortest, tuple, first, selected[i])];
		}
		n = nalive;
	}
	for (const AjOperandList *o = operands; o < end; o++)
	{
		for (int i = 0; o->rows && i < n; i++)
			o->rows[at + i] = row_for(o, shortest, tuple, first, selected[i]);
	}
	for (int i = 0; i < n; i++)
		selected[i] = tuple;
	return n;
}

/* A list's start is fetched first, and its values when that has come. */
static inline void
prefetch_lists(const AjOperandList *operands, int noperands, int tuple)
{
	for (int o = 0; o < noperands; o++)
	{
		const AjSortedLists *lists = operands[o].lists;
		const uint32 *groups = operands[o].groups + tuple;

		aj_prefetch(&lists->starts[groups[2 * AJ_PREFETCH_TUPLES]]);
		aj_prefetch(&lists->values[lists->starts[groups[AJ_PREFETCH_TUPLES]]]);
	}
}

/*
 * aj_intersect
 *		Continue through the tuples, for up to "limit" values that all lists share.
 *
 * Each result is a tuple's position, and a row of each operand.  There may be none
 * though the last tuple has not been reached.
 */
int
aj_intersect(const AjOperandList *operands, int noperands, AjExpansion *at,
			 int ntuples, int limit, uint32 *tuples, double *candidates)
{
	int64 tried = 0;
	int n = 0;

	/* The last of the room would take its candidates a few at a time. */
	while (at->tuple < ntuples && n <= AJ_FULL_ENOUGH(limit) &&
		   tried < (int64) AJ_MOST_CANDIDATES * limit)
	{
		const AjOperandList *shortest = operands;
		uint32 length = length_of(shortest, at->tuple);
		int count;

		if (at->tuple + 2 * AJ_PREFETCH_TUPLES < ntuples)
			prefetch_lists(operands, noperands, at->tuple);
		for (int o = 1; o < noperands; o++)
		{
			if (length_of(&operands[o], at->tuple) < length)
			{
				shortest = &operands[o];
				length = length_of(shortest, at->tuple);
			}
		}
		count = (int) Min(length - at->match, (uint32) (limit - n));
		n += intersect_lists(operands, noperands, shortest, at->tuple,
							 at->match, count, tuples, n);
		tried += count;
		at->match += count;
		if (at->match == length)
			*at = (AjExpansion){at->tuple + 1, 0};
	}
	*candidates = (double) tried;
	return n;
}
