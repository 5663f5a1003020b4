/*-------------------------------------------------------------------------
 *
 * scankeys.h
 *	  The scan keys of a B-tree lookup, and where their arguments come from.
 *
 * An argument is either a value that is fixed for the scan, or a part of the key that
 * is being looked up.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SCANKEYS_H
#define AJ_SOURCE_SCANKEYS_H

#include "access/skey.h"
#include "utils/relcache.h"

#include "expr/expr.h"
#include "store/keytable.h"

/*
 * The scan keys that the server's index scan and leaves.c both search by.  They are part
 * of an AjBtree, which loads new arguments into them for each key.
 */
typedef struct AjScanKeys
{
	Relation index;
	int nkeys;
	ScanKey keys;

	/* This has an entry for each scan key. */
	struct AjArgument *arguments;

	/* One of the fixed values is null. */
	bool has_null_value;

	/* These keys are being looked up. */
	const AjKeys *batch;

	/* This context has the detoasted values of the key that was loaded last. */
	MemoryContext detoasted;
} AjScanKeys;

extern void aj_scan_keys_init(AjScanKeys *scan, Relation index,
							  const AjPlanLookup *lookup, AjExpr **values,
							  AjSet keys, const Oid *key_types);
extern void aj_scan_keys_load_fixed(AjScanKeys *scan);
extern void aj_scan_keys_load(AjScanKeys *scan, uint32 position);
extern bool aj_scan_keys_any_toasted(const AjScanKeys *scan,
									 const uint32 *positions, int n);
extern void aj_scan_keys_sort(AjScanKeys *scan, uint32 *positions, int n);

#endif
