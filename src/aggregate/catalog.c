/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  The methods by which an eddy computes each aggregate.
 *
 * The planner and the executor both ask here, so the plan names only the function.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "aggregate/catalog.h"

/* Besides these, any built-in aggregate with a sort operator is an extreme. */
static const struct
{
	Oid function;
	const AjFunctionMethods *methods;
} known_functions[] = {
	{F_COUNT_, &aj_count_function},
	{F_COUNT_ANY, &aj_count_function},

	/* Exact, in any order. */
	{F_SUM_INT2, &aj_integer_sum},
	{F_SUM_INT4, &aj_integer_sum},
	{F_SUM_INT8, &aj_integer_sum},
	{F_AVG_INT2, &aj_integer_average},
	{F_AVG_INT4, &aj_integer_average},
	{F_AVG_INT8, &aj_integer_average},
	{F_SUM_NUMERIC, &aj_numeric_sum},
	{F_AVG_NUMERIC, &aj_numeric_average},

	/* Rounded, so the last digits depend on the order. */
	{F_SUM_FLOAT4, &aj_float_sum},
	{F_SUM_FLOAT8, &aj_float_sum},
	{F_AVG_FLOAT4, &aj_float_average},
	{F_AVG_FLOAT8, &aj_float_average},
};

/* The built-in aggregates that have one are min, max, bool_and and bool_or. */
static Oid
sort_operator_of(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	Oid op;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", function);
	op = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
	ReleaseSysCache(tuple);
	return function < FirstGenbkiObjectId ? op : InvalidOid;
}

/* NULL if there are none. */
const AjFunctionMethods *
aj_catalog_methods(const AjPlanAggregate *aggregate)
{
	if (aggregate->way != AJ_BY_KERNEL)
		return aggregate->way == AJ_BY_TRANSITION ? &aj_transition_function :
													&aj_collected_function;
	for (int i = 0; i < lengthof(known_functions); i++)
	{
		if (known_functions[i].function == aggregate->function)
			return known_functions[i].methods;
	}
	return OidIsValid(aggregate->op) ? &aj_extreme_function : NULL;
}

/* Completes the plan of a call, which has its function; false if that has no kernel. */
bool
aj_catalog_recognise(AjPlanAggregate *aggregate, const Aggref *call)
{
	if (call->aggorder != NIL)
		return false;
	if (call->aggdistinct != NIL)
	{
		const SortGroupClause *clause = linitial(call->aggdistinct);

		aggregate->is_distinct =
			aggregate->function == F_COUNT_ANY && clause->hashable;
		aggregate->op = clause->eqop;
		return aggregate->is_distinct;
	}
	aggregate->op = sort_operator_of(aggregate->function);
	return aj_catalog_methods(aggregate) != NULL;
}
