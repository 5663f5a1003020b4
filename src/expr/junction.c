/*-------------------------------------------------------------------------
 *
 * junction.c
 *	  A kernel for AND and OR.
 *
 * Only whether a clause is true matters, so an argument meets just the tuples that the
 * earlier ones have left undecided.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/memutils.h"

#include "expr/kernel.h"
#include "expr/selection.h"
#include "store/array.h"

typedef struct AjJunction
{
	AjKernel kernel;
	bool is_or;
	List *args;

	/* The undecided tuples, and their positions in the whole batch. */
	AjBatch open;
	uint32 *positions;
	bool *is_true;
} AjJunction;

static void
open_batch(AjJunction *junction, const AjBatch *batch)
{
	MemoryContext context = GetMemoryChunkContext(junction);
	AjBatch *open = &junction->open;

	if (batch->size > open->capacity)
	{
		open->capacity = (int) aj_capacity_for(batch->size);
		aj_set_foreach(input, open->live)
			open->ids[input] = aj_resize(context, open->ids[input],
										 sizeof(uint32) * open->capacity);
		junction->positions = aj_resize(context, junction->positions,
										sizeof(uint32) * open->capacity);
		junction->is_true =
			aj_resize(context, junction->is_true, open->capacity);
	}
	open->size = batch->size;
	open->rows = batch->rows;
	aj_set_foreach(input, open->live)
		memcpy(open->ids[input], batch->ids[input],
			   sizeof(uint32) * batch->size);
	aj_fill_sequence(junction->positions, 0, batch->size);
}

/* Notes the n open tuples that have passed an OR's argument, and lists the others instead. */
static int
settle_true(AjJunction *junction, uint32 *listed, int n)
{
	int nleft = 0;

	for (int i = 0; i < n; i++)
		junction->is_true[junction->positions[listed[i]]] = true;
	for (int i = 0; i < junction->open.size; i++)
	{
		listed[nleft] = i;
		nleft += !junction->is_true[junction->positions[i]];
	}
	return nleft;
}

static int
select_by_junction(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	AjJunction *junction = (AjJunction *) kernel;
	AjBatch *open = &junction->open;
	int n = 0;

	open_batch(junction, batch);
	memset(junction->is_true, false, batch->size);
	for (int a = 0; a < list_length(junction->args) && open->size > 0; a++)
	{
		int nleft = aj_selection_apply(list_nth(junction->args, a), open, kept);

		if (junction->is_or)
			nleft = settle_true(junction, kept, nleft);
		aj_gather_ids(junction->positions, junction->positions, kept, nleft);
		aj_batch_keep(open, kept, nleft);
	}
	if (!junction->is_or)
	{
		memcpy(kept, junction->positions, sizeof(uint32) * open->size);
		return open->size;
	}
	for (int i = 0; i < batch->size; i++)
	{
		kept[n] = i;
		n += junction->is_true[i];
	}
	return n;
}

/* NULL if no argument has a kernel, since the server's evaluator then does as well. */
static AjKernel *
create_junction(AjEvaluator *evaluator, BoolExpr *clause)
{
	AjJunction *junction = palloc0(sizeof(AjJunction));
	bool has_kernel = false;
	int ninputs = 0;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, clause->args)
	{
		junction->args = lappend(junction->args,
								 aj_selection_create(evaluator, lfirst(cell)));
		has_kernel |= aj_selection_has_kernel(llast(junction->args));
	}
	junction->open.live = aj_expr_inputs(evaluator, (Expr *) clause);
	aj_set_foreach(input, junction->open.live)
		ninputs = input + 1;
	junction->open.ids = palloc0(sizeof(uint32 *) * ninputs);
	junction->kernel.select = select_by_junction;
	junction->is_or = clause->boolop == OR_EXPR;
	return has_kernel ? &junction->kernel : NULL;
}

AjKernel *
aj_junction_kernel(AjEvaluator *evaluator, Expr *clause)
{
	if (!(is_andclause(clause) || is_orclause(clause)) ||
		contain_subplans((Node *) clause))
		return NULL;
	return create_junction(evaluator, (BoolExpr *) clause);
}
