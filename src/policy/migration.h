/*-------------------------------------------------------------------------
 *
 * migration.h
 *	  Decide when to move the tuples that STAIRs hold.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_MIGRATION_H
#define AJ_POLICY_MIGRATION_H

#include "policy/tree.h"

/* What to do with the tuples on one shelf. */
typedef enum AjMoveKind
{
	AJ_MOVE_NONE,
	AJ_MOVE_PROMOTE,
	AJ_MOVE_DEMOTE
} AjMoveKind;

/* A policy's verdict on one shelf of a STAIR. */
typedef struct AjMove
{
	AjMoveKind kind;

	/* A promotion sends the tuples through this end. */
	int over;

	/* A demotion leaves them with these inputs. */
	AjSet keep;
} AjMove;

/* Inputs to join ahead of the driver's rows.  Each shares keys with earlier ones. */
typedef struct AjChain
{
	int length;
	int inputs[AJ_SET_SIZE];
} AjChain;

extern bool aj_migration_is_due(AjPolicy *policy);
extern void aj_migration_schedule(AjPolicy *policy, double cost);
extern bool aj_migration_choose_tree(AjPolicy *policy, const AjTree *current,
									 AjTree *next);
extern AjMove aj_migration_choose_move(AjPolicy *policy, const AjTree *tree,
									   int end, AjSet inputs, double tuples);
extern bool aj_migration_choose_chain(AjPolicy *policy, AjSet taken,
									  AjChain *chain);

#endif
