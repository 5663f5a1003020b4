/*-------------------------------------------------------------------------
 *
 * branches.c
 *	  Take batches from the eddies in a child plan, and hand key filters down to them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "source/branches.h"

const char aj_eddy_name[] = "Eddy";

typedef struct AjBranch
{
	/* These lead from the child to the branch's own node, which is the last. */
	List *nodes;

	/* For each of the child's columns this has a Const, or a Var that names one of the node's. */
	List *columns;

	/* Both are NULL unless the node is an eddy. */
	const AjSupplierMethods *methods;
	AjColumn *supplied;
} AjBranch;

struct AjBranches
{
	List *all;
	int next;
};

/* Returns the columns in terms of the node's child, or NIL if the node computes any. */
static List *
columns_beneath(List *columns, const Plan *plan)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		Node *column = lfirst(cell);

		if (IsA(column, Var))
			column = (Node *) list_nth_node(TargetEntry, plan->targetlist,
											((Var *) column)->varattno - 1)
						 ->expr;
		while (IsA(column, RelabelType))
			column = (Node *) ((RelabelType *) column)->arg;
		if (!IsA(column, Const) &&
			!(IsA(column, Var) && ((Var *) column)->varattno > 0))
			return NIL;
		result = lappend(result, column);
	}
	return result;
}

/* Returns the only child of a node that passes all of its rows on, or NULL. */
static PlanState *
source_of(PlanState *state)
{
	if (state->qual != NULL)
		return NULL;
	if (IsA(state, SubqueryScanState))
		return ((SubqueryScanState *) state)->subplan;
	return IsA(state, ResultState) &&
				   ((ResultState *) state)->resconstantqual == NULL ?
			   outerPlanState(state) :
			   NULL;
}

static bool
is_plain_append(const PlanState *state)
{
	const AppendState *append = (const AppendState *) state;

	return IsA(state, AppendState) && append->as_prune_state == NULL &&
		   append->as_nasyncplans == 0 && !state->plan->parallel_aware;
}

/* Adds the branches at and beneath a node.  Returns true if any is an eddy. */
static bool
add_branches(AjBranches *branches, List *above, PlanState *state, List *columns)
{
	AjBranch *branch = palloc0(sizeof(AjBranch));
	const int before = list_length(branches->all);
	List *beneath =
		source_of(state) ? columns_beneath(columns, state->plan) : NIL;
	bool has_eddy = false;

	check_stack_depth();
	branch->nodes = lappend(list_copy(above), state);
	branch->columns = columns;
	if (beneath != NIL)
		has_eddy =
			add_branches(branches, branch->nodes, source_of(state), beneath);
	for (int i = 0;
		 is_plain_append(state) && i < ((AppendState *) state)->as_nplans; i++)
		has_eddy |=
			add_branches(branches, branch->nodes,
						 ((AppendState *) state)->appendplans[i], columns);
	if (has_eddy)
		return true;
	if (IsA(state, CustomScanState) &&
		((CustomScanState *) state)->methods->CustomName == aj_eddy_name)
	{
		branch->methods =
			(const AjSupplierMethods *) ((CustomScanState *) state)->methods;
		branch->supplied =
			palloc(sizeof(AjColumn) * list_length(state->plan->targetlist));
	}
	branches->all = lappend(list_truncate(branches->all, before), branch);
	return branch->methods != NULL;
}

/* Returns NULL unless one of the child's branches is an eddy. */
AjBranches *
aj_branches_find(PlanState *child)
{
	AjBranches *branches;
	List *columns = NIL;
	ListCell *cell;

	if (!IsA(child, CustomScanState) && !IsA(child, AppendState) &&
		source_of(child) == NULL)
		return NULL;
	foreach(cell, child->plan->targetlist)
		columns =
			lappend(columns, makeVarFromTargetEntry(OUTER_VAR, lfirst(cell)));
	branches = palloc0(sizeof(AjBranches));
	return add_branches(branches, NIL, child, columns) ? branches : NULL;
}

/* The caller rescans the child. */
void
aj_branches_rewind(AjBranches *branches)
{
	branches->next = 0;
}

/* Hands a filter on one of the child's columns down, for the next fetch only. */
void
aj_branches_restrict(AjBranches *branches, int column,
					 const AjKeyFilter *filter)
{
	const AjBranch *branch = branches->next < list_length(branches->all) ?
								 list_nth(branches->all, branches->next) :
								 NULL;
	const Var *var = branch && column < list_length(branch->columns) ?
						 list_nth(branch->columns, column) :
						 NULL;

	if (var != NULL && IsA(var, Var) && branch->methods != NULL)
		branch->methods->restrict_to(llast(branch->nodes), var->varattno - 1,
									 filter);
}

/* Does for some of the branch's nodes what calling them would. */
static void
enter_nodes(const AjBranch *branch, int first, int end)
{
	for (int i = first; i < end; i++)
	{
		PlanState *state = list_nth(branch->nodes, i);

		if (state->chgParam != NULL)
			ExecReScan(state);
		if (state->instrument != NULL)
			InstrStartNode(state->instrument);
	}
}

static void
leave_nodes(const AjBranch *branch, int first, int end, int rows)
{
	for (int i = first; i < end; i++)
	{
		PlanState *state = list_nth(branch->nodes, i);

		if (state->instrument != NULL)
			InstrStopNode(state->instrument, rows);
	}
}

/* Fills the chunk with rows, a value at a time.  Returns true if the branch has no more. */
static bool
take_rows(const AjBranch *branch, AjScanChunk *chunk, int limit)
{
	ListCell *cell;

	for (; !aj_chunk_is_full(chunk, limit); chunk->nrows++)
	{
		TupleTableSlot *slot = ExecProcNode(llast(branch->nodes));

		if (TupIsNull(slot))
			return true;
		foreach(cell, branch->columns)
		{
			const Const *constant = lfirst(cell);
			NullableDatum value;

			if (IsA(constant, Const))
				value = (NullableDatum){constant->constvalue,
										constant->constisnull};
			else
				value.value = slot_getattr(
					slot, lfirst_node(Var, cell)->varattno, &value.isnull);
			aj_chunk_put(chunk, foreach_current_index(cell), value.value,
						 value.isnull);
		}
	}
	return false;
}

/* Makes the chunk's columns those of the eddy's rows.  Returns false if it has none to give. */
static bool
take_batch(const AjBranch *branch, AjScanChunk *chunk, int limit)
{
	const int depth = list_length(branch->nodes) - 1;
	PlanState *state = llast(branch->nodes);
	int nrows;
	ListCell *cell;

	enter_nodes(branch, depth, depth + 1);
	nrows = branch->methods->supply(state, limit, branch->supplied);
	leave_nodes(branch, depth, depth + 1, Max(nrows, 0));
	if (nrows == AJ_NONE)
		return false;
	chunk->nrows = nrows;
	foreach(cell, nrows > 0 ? branch->columns : NIL)
	{
		const int target = IsA(lfirst(cell), Var) ?
							   lfirst_node(Var, cell)->varattno - 1 :
							   AJ_NONE;
		const Const *constant =
			target == AJ_NONE ?
				lfirst(cell) :
				(const Const *) list_nth_node(TargetEntry,
											  state->plan->targetlist, target)
					->expr;

		if (IsA(constant, Const))
			aj_chunk_fill(chunk, foreach_current_index(cell),
						  constant->constbyval ?
							  aj_sign_extend(constant->constvalue,
											 (int16) constant->constlen) :
							  constant->constvalue,
						  constant->constisnull);
		else
			chunk->rows.columns[foreach_current_index(cell)] =
				branch->supplied[target];
	}
	return true;
}

/* Fills the empty chunk from one branch, perhaps with no rows.  Returns true if all have ended. */
bool
aj_branches_fetch(AjBranches *branches, AjScanChunk *chunk, int limit)
{
	const AjBranch *branch = list_nth(branches->all, branches->next);
	const int depth = list_length(branch->nodes) - 1;

	enter_nodes(branch, 0, depth);
	chunk->is_supplied =
		branch->methods != NULL && take_batch(branch, chunk, limit);
	branches->next += chunk->is_supplied ? chunk->nrows == 0 :
										   take_rows(branch, chunk, limit);
	leave_nodes(branch, 0, depth, chunk->nrows);
	if (branch->methods != NULL)
		branch->methods->restrict_to(llast(branch->nodes), AJ_NONE, NULL);
	return branches->next == list_length(branches->all);
}
