/*-------------------------------------------------------------------------
 *
 * keys.c
 *	  Describe the keys of a call, and make a keyed node for them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "planner/subquery/subquery.h"
#include "settings.h"

/* Returns the key for a comparison, or NULL unless that is a strict, hashable equality. */
AjCallKey *
aj_make_call_key(Oid op, Oid collation, List *args, bool own_is_left)
{
	AjCallKey *key = palloc(sizeof(AjCallKey));
	Oid hashes[2];

	if (!OidIsValid(op) || !op_hashjoinable(op, exprType(linitial(args))) ||
		!op_strict(op) ||
		(!OidIsValid(collation) &&
		 type_is_collatable(exprType(linitial(args)))) ||
		!get_op_hash_functions(op, &hashes[0], &hashes[1]))
		return NULL;
	*key = (AjCallKey){
		.own = list_nth(args, !own_is_left),
		.wanted = list_nth(args, own_is_left),
		.op = own_is_left ? op : get_commutator(op),
		.collation = collation,
		.own_hash = hashes[!own_is_left],
		.wanted_hash = hashes[own_is_left],
	};
	return key;
}

/* Can the expression fail?  Only the "passed" parameters are known to have values. */
AjRisk
aj_risk_in_call(const Bitmapset *passed, void *expr)
{
	if (aj_subplans_in(expr) != NIL ||
		!bms_is_subset(aj_parameters_in(NULL, expr), passed))
		return AJ_RISK_UNKNOWN;
	return aj_risk_of(&(AjIsland){0}, expr);
}

/*
 * Makes a node above the source.  The keys must be in the node's own terms.  The caller adds
 * the expressions from AJ_KEYED_TESTS on.
 */
CustomScan *
aj_make_keyed_node(Plan *source, const CustomScanMethods *methods, List *keys,
				   const Bitmapset *parameters, int sharers, double tuples)
{
	CustomScan *node = makeNode(CustomScan);
	const int budget = aj_enabled == AJ_ENABLED_FORCE ?
						   Max(aj_stock_budget, 0) :
						   aj_stock_budget;
	List *own = NIL;
	List *wanted = NIL;
	List *own_hashes = NIL;
	List *wanted_hashes = NIL;
	List *collations = NIL;
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		const AjCallKey *key = lfirst(cell);

		own = lappend(own, key->own);
		wanted = lappend(wanted, key->wanted);
		own_hashes = lappend_oid(own_hashes, key->own_hash);
		wanted_hashes = lappend_oid(wanted_hashes, key->wanted_hash);
		collations = lappend_oid(collations, key->collation);
	}
	for (int number = -1; (number = bms_next_member(parameters, number)) >= 0;)
		numbers = lappend_int(numbers, number);
	aj_put_above(&node->scan.plan, source);
	node->methods = methods;
	node->custom_exprs = list_make2(own, wanted);
	node->custom_private =
		list_concat(list_make5(makeInteger(budget), makeInteger(sharers),
							   own_hashes, wanted_hashes, collations),
					list_make2(numbers, makeFloat(psprintf("%.1f", tuples))));
	return node;
}

void
aj_report_subquery(const char *name, const char *reason)
{
	ereport(DEBUG1,
			(errmsg_internal(
				"adaptive_join leaves the subquery's %s to PostgreSQL: %s",
				name, reason)));
}
