/*-------------------------------------------------------------------------
 *
 * set.h
 *	  Small sets of inputs, keys or predicates, passed by value.
 *
 * Route search handles thousands of sets at a time, which a Bitmapset would
 * have to allocate one by one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SET_H
#define AJ_SET_H

#include "port/pg_bitutils.h"

/* This limits the inputs and keys of a join, and the predicates of a filter set. */
#define AJ_SET_SIZE 256
#define AJ_SET_WORDS (AJ_SET_SIZE / 64)

typedef struct AjSet
{
	uint64 words[AJ_SET_WORDS];
} AjSet;

#define AJ_EMPTY_SET ((AjSet){{0}})

/* Declares "member" and visits the members in ascending order. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator takes none */
#define aj_set_foreach(member, set) \
	for (int member = aj_set_next(&(set), -1); (member) >= 0; \
		 (member) = aj_set_next(&(set), member))

/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool
aj_set_has(AjSet set, int member)
{
	Assert(member >= 0 && member < AJ_SET_SIZE);
	return (set.words[member / 64] >> (member % 64)) & 1;
}

static inline void
aj_set_add(AjSet *set, int member)
{
	Assert(member >= 0 && member < AJ_SET_SIZE);
	set->words[member / 64] |= UINT64CONST(1) << (member % 64);
}

static inline void
aj_set_remove(AjSet *set, int member)
{
	Assert(member >= 0 && member < AJ_SET_SIZE);
	set->words[member / 64] &= ~(UINT64CONST(1) << (member % 64));
}

static inline AjSet
aj_set_with(AjSet set, int member)
{
	aj_set_add(&set, member);
	return set;
}

static inline AjSet
aj_set_of(int member)
{
	return aj_set_with(AJ_EMPTY_SET, member);
}

/* Returns the set of the numbers from 0 to n - 1. */
static inline AjSet
aj_set_first(int n)
{
	AjSet set = AJ_EMPTY_SET;

	for (int i = 0; n > 0; i++, n -= 64)
		set.words[i] = n >= 64 ? PG_UINT64_MAX : (UINT64CONST(1) << n) - 1;
	return set;
}

static inline AjSet
aj_set_union(AjSet a, AjSet b)
{
	for (int i = 0; i < AJ_SET_WORDS; i++)
		a.words[i] |= b.words[i];
	return a;
}

static inline AjSet
aj_set_intersect(AjSet a, AjSet b)
{
	for (int i = 0; i < AJ_SET_WORDS; i++)
		a.words[i] &= b.words[i];
	return a;
}

static inline AjSet
aj_set_minus(AjSet a, AjSet b)
{
	for (int i = 0; i < AJ_SET_WORDS; i++)
		a.words[i] &= ~b.words[i];
	return a;
}

static inline bool
aj_set_is_empty(AjSet set)
{
	uint64 any = 0;

	for (int i = 0; i < AJ_SET_WORDS; i++)
		any |= set.words[i];
	return any == 0;
}

static inline bool
aj_set_within(AjSet part, AjSet whole)
{
	return aj_set_is_empty(aj_set_minus(part, whole));
}

static inline bool
aj_set_overlap(AjSet a, AjSet b)
{
	return !aj_set_is_empty(aj_set_intersect(a, b));
}

static inline bool
aj_set_equal(AjSet a, AjSet b)
{
	return memcmp(&a, &b, sizeof(AjSet)) == 0;
}

/* Returns the least member above "previous", or -1 if there is none. */
static inline int
aj_set_next(const AjSet *set, int previous)
{
	int from = previous + 1;
	uint64 mask = PG_UINT64_MAX << (from % 64);

	for (int i = from / 64; i < AJ_SET_WORDS; i++)
	{
		if (set->words[i] & mask)
			return i * 64 + pg_rightmost_one_pos64(set->words[i] & mask);
		mask = PG_UINT64_MAX;
	}
	return -1;
}

static inline int
aj_set_count(AjSet set)
{
	int count = 0;

	aj_set_foreach(member, set)
		count++;
	return count;
}

#endif
