/*-------------------------------------------------------------------------
 *
 * expr.h
 *	  Evaluate any SQL expression on the tuples of a batch.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_EXPR_H
#define AJ_EXPR_EXPR_H

#include "nodes/execnodes.h"

#include "plan.h"
#include "store/store.h"

typedef struct AjEvaluator
{
	ScanState *node;   /* lends its scan slot and expression context */
	AjColumnRef *refs; /* for each place in the scan list */

	/* Values that are fixed for one scan. */
	MemoryContext constants;
	uint64 generation;

	/* Nothing is compiled once the executor has started, since that checks the user's rights. */
	bool is_sealed;
	List *foreseen; /* of AjExpr, for sources that are made later */
} AjEvaluator;

typedef struct AjExpr
{
	AjEvaluator *evaluator;
	Expr *source;
	ExprState *state;

	/* Each of these stands in for the server's evaluator, unless it is NULL. */
	struct AjFormula *formula;
	struct AjChoiceKernel *choice;
	struct AjCalendar *calendar;

	AjColumnType type;
	int nargs;
	int *args; /* places in the scan list */
	AjColumn *arg_columns;

	/* Without args: the value, if it was computed in this generation. */
	NullableDatum constant;
	uint64 generation;
} AjExpr;

/* Values that are read from a batch if they are a column, and otherwise computed. */
typedef struct AjSource
{
	AjExpr *expr; /* NULL for a column */
	AjColumnRef ref;
	AjColumnType type;
	AjColumn buffer;
} AjSource;

extern AjEvaluator *aj_evaluator_create(ScanState *node, const AjPlan *plan);
extern void aj_evaluator_rescan(AjEvaluator *evaluator);
extern bool aj_evaluator_find_column(const AjEvaluator *evaluator, Expr *expr,
									 AjColumnRef *ref);

extern int *aj_evaluator_layout(const AjEvaluator *evaluator,
								const Bitmapset *places, AjLayout *layout);

extern Bitmapset *aj_expr_places(Node *expr);
extern AjSet aj_expr_inputs(const AjEvaluator *evaluator, Expr *expr);
extern bool aj_expr_is_fixed(Expr *expr);

/* A kernel takes all tuples through each arm of a CASE, so it serves none with more than these. */
#define AJ_MOST_ARMS 16

extern Expr *aj_case_condition(const CaseExpr *expr, const CaseWhen *when);
extern AjColumnType aj_expr_type(Expr *expr);
extern AjExpr *aj_expr_compile(AjEvaluator *evaluator, Expr *source);
extern AjExpr *aj_expr_compile_values(AjEvaluator *evaluator, Expr *source);
extern NullableDatum aj_expr_constant(AjExpr *expr);
extern void aj_expr_decode(AjExpr *expr, const AjBatch *batch);
extern bool aj_expr_holds(AjExpr *expr, const AjBatch *batch, int tuple);
extern int aj_expr_select(AjExpr *expr, const AjBatch *batch, uint32 *kept);
extern void aj_expr_compute(AjExpr *expr, const AjBatch *batch,
							const uint32 *rows, AjColumn *result,
							MemoryContext context);

extern void aj_source_foresee(AjEvaluator *evaluator, Expr *expr);
extern AjSource aj_source_create(AjEvaluator *evaluator, Expr *expr,
								 int batch_size);
extern AjValues aj_source_read(AjSource *source, const AjBatch *batch,
							   const uint32 *sequence, MemoryContext context);

#endif
