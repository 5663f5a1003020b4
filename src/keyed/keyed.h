/*-------------------------------------------------------------------------
 *
 * keyed.h
 *	  Nodes that spare a subquery from reading all of its source for each call.
 *
 * A *keyed* node stands above a *source*: a part of stock's plan that is read again for each
 * call, though only the rows with the call's keys matter.  The node lets stock's plan run until
 * that has wasted enough to pay for hashing.  It then reads the source once more, and keeps
 * the rows.  A call gets those with its keys in the source's own order, and the source is
 * read further only if the call wants more.  So no row is read that stock's plan would not
 * read, and all that lies above the node behaves as it does in stock.
 *
 * 	scan.c		serves a scan whose filter compares columns with outer values
 * 	membership.c	serves the subquery of an IN or NOT IN
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_KEYED_KEYED_H
#define AJ_KEYED_KEYED_H

#include "nodes/extensible.h"

#include "compat.h"
#include "keyed/row_table.h"

/* The keys that are null are noted in the bits of a uint32. */
#define AJ_MOST_KEYED_KEYS 32

/* The elements of custom_exprs, each a list.  Their columns are those of the outer plan. */
typedef enum AjKeyedExprs
{
	/* For each key, these have the side that reads a row, and the side that a call wants. */
	AJ_KEYED_OWN,
	AJ_KEYED_WANTED,

	/* A row with the wanted hash must pass these, which include the keys' equalities. */
	AJ_KEYED_TESTS,

	/* These filters of a scan come before any that reads a call's values. */
	AJ_KEYED_FILTERS,

	/* These are the same, but with the columns of the scan itself. */
	AJ_KEYED_SCAN_FILTERS
} AjKeyedExprs;

/* The elements of custom_private. */
typedef enum AjKeyedItem
{
	/* The source does this Integer's work before it is hashed, or -1 for as much as pays. */
	AJ_KEYED_BUDGET,

	/* This Integer's number of nodes share the memory of one hash table. */
	AJ_KEYED_SHARERS,

	/* These list, for each key, the hash functions of its two sides and its collation. */
	AJ_KEYED_OWN_HASHES,
	AJ_KEYED_WANTED_HASHES,
	AJ_KEYED_COLLATIONS,

	/* These are the parameters that can change without changing the source's rows. */
	AJ_KEYED_PARAMETERS,

	/* This Float has the rows of a scan's table, or those expected of an IN's subquery; or else 0. */
	AJ_KEYED_TUPLES,

	/* A scan has this Sort, without children, if its index's rows must be sorted; or else NULL. */
	AJ_KEYED_ORDER
} AjKeyedItem;

/* One side of all keys. */
typedef struct AjKeySide
{
	ExprState **exprs;
	FmgrInfo *functions;

	/* These are for the row or call that was hashed last.  A bit stands for each key. */
	uint32 *hashes;
	uint32 present;
} AjKeySide;

/* The ways in which a call can be answered. */
typedef enum AjKeyedWay
{
	AJ_BY_SCAN,
	AJ_BY_INDEX,
	AJ_BY_HASH,
	AJ_KEYED_WAYS
} AjKeyedWay;

/* What both nodes' states begin with.  It lives as long as the query. */
typedef struct AjKeyed
{
	CustomScanState scan;
	Bitmapset *parameters;
	double tuples;
	int nkeys;
	AjKeySide own;
	AjKeySide wanted;

	/* This has the source's rows as far as it has been read, or is NULL. */
	AjRowTable *table;
	TupleTableSlot *slot;
	bool is_complete;

	/* A table has run out of room, even on disk. */
	bool is_too_large;

	/* The source has done this much work since its start.  The nodes add to it. */
	int64 work;

	/* Stock's plan would have done this much in its longest call, and this much unspent in all. */
	int64 longest;
	int64 credit;

	/* Storing a row takes this much credit. */
	int price;

	/* EXPLAIN shows these. */
	int64 calls[AJ_KEYED_WAYS];
	int64 rows_hashed;
	AjRowTableUsage usage;
} AjKeyed;

extern const CustomScanMethods aj_keyed_scan_methods;
extern const CustomScanMethods aj_membership_methods;

extern void aj_keyed_begin(AjKeyed *node, int eflags);
extern uint32 aj_keyed_hash(const AjKeySide *side, uint32 keys);
extern void aj_keyed_hash_row(AjKeyed *node, TupleTableSlot *row);
extern bool aj_keyed_hash_call(AjKeyed *node);
extern void aj_keyed_restart_source(AjKeyed *node);
extern bool aj_keyed_may_hash(AjKeyed *node, int price);
extern bool aj_keyed_store(AjKeyed *node, uint32 hash, TupleTableSlot *row);
extern TupleTableSlot *aj_keyed_next_stored(AjKeyed *node);
extern void aj_keyed_drop_table(AjKeyed *node);
extern void aj_keyed_rescan(AjKeyed *node);
extern TupleTableSlot *aj_keyed_project(AjKeyed *node, TupleTableSlot *row);
extern void aj_keyed_end(CustomScanState *scan);
extern void aj_keyed_explain(CustomScanState *scan, List *ancestors,
							 ExplainState *es);

static inline List *
aj_keyed_exprs(const AjKeyed *node, AjKeyedExprs which)
{
	return list_nth(((CustomScan *) node->scan.ss.ps.plan)->custom_exprs,
					which);
}

static inline void *
aj_keyed_item(const AjKeyed *node, AjKeyedItem which)
{
	return list_nth(((CustomScan *) node->scan.ss.ps.plan)->custom_private,
					which);
}

/* Returns the bits of all keys. */
static inline uint32
aj_keyed_all(const AjKeyed *node)
{
	return (uint32) ((UINT64CONST(1) << node->nkeys) - 1);
}

/* Makes a row the one that the node's expressions read, and returns their context. */
static inline ExprContext *
aj_keyed_context(AjKeyed *node, TupleTableSlot *row)
{
	ExprContext *context = node->scan.ss.ps.ps_ExprContext;

	ResetExprContext(context);
	context->ecxt_outertuple = row;
	return context;
}

#endif
