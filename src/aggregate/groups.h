/*-------------------------------------------------------------------------
 *
 * groups.h
 *	  A table of groups and their states, which overflows to disk.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_AGGREGATE_GROUPS_H
#define AJ_AGGREGATE_GROUPS_H

#include "aggregate/function.h"
#include "expr/ranking.h"
#include "store/grouper.h"
#include "store/hashindex.h"
#include "store/tape.h"

/* What all tables of one aggregation share. */
typedef struct AjTables
{
	AjBudget *budget;
	int batch_size;
	int ntables;
	MemoryContext scratch;
	AjTapeDeck *deck;
	double spills;

	/* Constants and work space, of the batch size. */
	uint32 *sequence;
	uint64 *ones;
	uint32 *firsts;
	uint32 *ids;
} AjTables;

/*
 * A group's row has the fixed columns that its first tuple gave it, some of which
 * are its keys, and then a state for each function.
 */
typedef struct AjGroups
{
	AjTables *tables;
	AjLayout layout;
	int nfixed;
	int nkeys;
	AjKeyColumn *keys;
	int nfunctions;
	AjFunction *functions;
	int *states; /* the first column of each */

	/* Tuples come in the order of the keys, so none is hashed.  The caller empties the table. */
	bool is_ordered;

	/* If there is a ranking, a tuple that is less by these last fixed columns replaces them all. */
	AjRanking *ranking;

	/* The context is the owner's memory, with which functions may register callbacks. */
	ExprContext *owner;
	MemoryContext context;
	AjGrouper grouper;
	AjStore store;
	uint64 generation; /* changes whenever the groups' numbers do */
	uint32 next_row;   /* to be read */

	/* The partitions that are being written, and those yet to be read. */
	int level;
	int bits;
	AjTape *partitions;
	List *waiting;

	AjKeyPart *parts; /* work space */
} AjGroups;

extern AjGroups *aj_groups_create(AjTables *tables, const AjLayout *fixed,
								  const AjKeyColumn *keys, int nkeys,
								  AjFunction *functions, int nfunctions);
extern void aj_groups_make_room(AjGroups *groups, int n);
extern void aj_groups_insert(AjGroups *groups, const AjValues *fixed, int n,
							 uint32 *numbers);
extern void aj_groups_find(AjGroups *groups, const AjValues *fixed, int n,
						   uint32 *numbers);
extern int aj_groups_last_run(AjGroups *groups, const AjValues *fixed, int n);
extern void aj_groups_combine(AjGroups *groups, const AjStore *rows,
							  uint32 *numbers);
extern AjValues *aj_groups_columns(const AjStore *store, const uint32 *ids);
extern void aj_groups_freeze(AjGroups *groups, uint32 first, int n);
extern int aj_groups_read(AjGroups *groups, int most, uint32 *first);
extern void aj_groups_reset(AjGroups *groups);

static inline AjColumn *
aj_groups_state(const AjGroups *groups, int function)
{
	groups->functions[function].owner = groups->owner;
	return &groups->store.rows.columns[groups->states[function]];
}

#endif
