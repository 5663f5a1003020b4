/*-------------------------------------------------------------------------
 *
 * tree.h
 *	  The spanning tree of a join graph on whose edges STAIRs stand.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_TREE_H
#define AJ_POLICY_TREE_H

#include "policy/policy.h"

/* One end of an edge.  Ends 2i and 2i + 1 face each other. */
typedef struct AjEnd
{
	int input;

	/* This input is at the other end. */
	int partner;

	/* These inputs stay with "input" if the edge is cut. */
	AjSet side;
} AjEnd;

/*
 * A spanning tree of the inner inputs.  The first edge leaves input 0, and each edge adds
 * one input to those that the earlier ones reach.  The executor owns the tree in use, and
 * gives a policy another in which to propose a change.
 */
typedef struct AjTree
{
	int nends;
	AjEnd ends[FLEXIBLE_ARRAY_MEMBER];
} AjTree;

extern AjTree *aj_tree_create(const AjPlan *plan);
extern void aj_tree_find_sides(AjTree *tree, const AjPlan *plan);
extern void aj_tree_choose(AjPolicy *policy, AjTree *tree, bool at_random);
extern int aj_tree_find_end(const AjTree *tree, AjSet inputs, int partner);
extern bool aj_tree_has_edge(const AjTree *tree, const AjEnd *end);

extern AjProbeModel *aj_end_probe(AjModel *model, const AjEnd *end);
extern double aj_end_fanout(AjModel *model, const AjEnd *end);

static inline int
aj_opposite_end(int end)
{
	return end ^ 1;
}

/* Could a tuple over these inputs go through this end next? */
static inline bool
aj_end_leaves(const AjEnd *end, AjSet inputs)
{
	return aj_set_has(inputs, end->input) && !aj_set_has(inputs, end->partner);
}

#endif
