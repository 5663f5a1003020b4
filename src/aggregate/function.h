/*-------------------------------------------------------------------------
 *
 * function.h
 *	  Aggregate functions, as partial results that can be combined and scaled.
 *
 * A partial result is a few columns of a store, in one row.  Counts stop at
 * AJ_TOO_MANY and overflows are only noted, since a partial result may come to be
 * part of no final one.  Errors are raised when it is finished.
 *
 * To add a kernel, write its methods in a file like count.c, declare them below, and
 * give each of its overloads a row in catalog.c.  It must take at most one argument,
 * ignore nulls, and not depend on the order of its input.  FILTER, folding, spilling and
 * parallel workers then need nothing more.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_AGGREGATE_FUNCTION_H
#define AJ_AGGREGATE_FUNCTION_H

#include "expr/expr.h"
#include "expr/vector.h"
#include "store/budget.h"
#include "store/value.h"

/* The least count that is no bigint. */
#define AJ_TOO_MANY (UINT64CONST(1) << 63)

/* Row groups[i] of a state is to take in row rows[i] of a source, weights[i] times. */
typedef struct AjUpdate
{
	int size;
	const uint32 *groups;
	const uint32 *rows;
	const uint64 *weights;
	MemoryContext context; /* for what the state keeps by reference */
} AjUpdate;

typedef struct AjFunction AjFunction;

typedef struct AjFunctionMethods
{
	/*
	 * The state: words that start at zero, then perhaps a value that starts null.  States are
	 * copied to files and other processes, where a word that is a pointer is of no use.
	 */
	int nwords;
	bool has_value;

	/* The result is the same however the tuples are divided among states that are combined. */
	bool is_exact;

	/* May be NULL. */
	void (*init)(AjFunction *function);

	/* A kernel gets a column of arguments without nulls.  Any other has "add_tuples". */
	void (*add)(AjFunction *function, AjColumn *state, const AjUpdate *update,
				const Datum *args);
	void (*add_tuples)(AjFunction *function, AjColumn *state,
					   const AjUpdate *update, const AjValues *args);

	/* May be NULL.  It takes the argument from a formula, which has a value for each tuple. */
	void (*add_vector)(AjFunction *function, AjColumn *state,
					   const AjUpdate *update, const AjVector *args);

	/* It goes with "add_vector", for an argument that is a quotient.  No divisor is zero. */
	void (*add_quotients)(AjFunction *function, AjColumn *state,
						  const AjUpdate *update, const AjVector *dividends,
						  const AjVector *divisors);

	/* May be NULL.  It prepares the states of some rows to be copied, and then combined. */
	void (*freeze)(AjFunction *function, AjColumn *state, uint32 first,
				   uint32 end);
	void (*combine)(AjFunction *function, AjColumn *state,
					const AjUpdate *update, const AjColumn *other);

	/* May be NULL.  It is called once all states have been forgotten. */
	void (*reset)(AjFunction *function);

	/* Allocates in the current context. */
	NullableDatum (*finish)(const AjFunction *function, const AjColumn *state,
							uint32 group);
} AjFunctionMethods;

struct AjFunction
{
	const AjFunctionMethods *methods;
	const AjPlanAggregate *plan;
	AjColumnType
		type; /* of a state's value, which for a kernel is the argument's */
	MemoryContext scratch;
	AjBudget *budget;

	/* The node computes the function, and has this call of it in its scan list. */
	PlanState *node;
	const Aggref *call;

	/* The eddy has one input, and so meets the rows in stock's order. */
	bool keeps_order;

	/* The table whose states were last asked for has them in this context's memory. */
	ExprContext *owner;
	void *data; /* that "init" has made */
};

/* function.c */
extern int aj_function_add_state(const AjFunction *function, AjLayout *layout);
extern void aj_function_start(const AjFunction *function, AjStore *store,
							  int column, uint32 first);
extern void aj_state_set_value(AjColumn *column, uint32 row, Datum value,
							   AjColumnType type, MemoryContext context);
extern bool aj_has_long_runs(const uint32 *groups, int n);
extern void aj_add_counts(Datum *counts, const uint32 *groups,
						  const uint64 *weights, int n);
extern AggState *aj_function_start_node(const AjFunction *function);
extern int64 aj_finish_bigint(int128 value);

/* count.c */
extern const AjFunctionMethods aj_count_function;

/* extreme.c */
extern const AjFunctionMethods aj_extreme_function;

/* exact.c */
extern const AjFunctionMethods aj_integer_sum;
extern const AjFunctionMethods aj_integer_average;
extern const AjFunctionMethods aj_numeric_sum;
extern const AjFunctionMethods aj_numeric_average;

/* inexact.c */
extern const AjFunctionMethods aj_float_sum;
extern const AjFunctionMethods aj_float_average;

/* transition.c */
extern const AjFunctionMethods aj_transition_function;

/* collect.c */
extern const AjFunctionMethods aj_collected_function;

#define AJ_NULL_RESULT ((NullableDatum){(Datum) 0, true})

static inline uint64
aj_count_add(uint64 a, uint64 b)
{
	return a > AJ_TOO_MANY - b ? AJ_TOO_MANY : a + b;
}

static inline uint64
aj_count_multiply(uint64 a, uint64 b)
{
	uint64 product;

	return __builtin_mul_overflow(a, b, &product) ? AJ_TOO_MANY :
													Min(product, AJ_TOO_MANY);
}

#endif
