/*-------------------------------------------------------------------------
 *
 * settings.h
 *	  The extension's settings, and what else it knows of the session.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SETTINGS_H
#define AJ_SETTINGS_H

typedef enum AjEnabled
{
	AJ_ENABLED_OFF,
	AJ_ENABLED_ON,
	AJ_ENABLED_FORCE
} AjEnabled;

typedef enum AjState
{
	AJ_STATE_AUTO,
	AJ_STATE_STEM,
	AJ_STATE_STAIR,
	AJ_STATE_SHJ
} AjState;

typedef enum AjTurns
{
	AJ_TURNS_AUTO,
	AJ_TURNS_ON,
	AJ_TURNS_OFF
} AjTurns;

typedef enum AjMigration
{
	AJ_MIGRATION_COST,
	AJ_MIGRATION_FOLLOW,
	AJ_MIGRATION_OFF,
	AJ_MIGRATION_RANDOM
} AjMigration;

extern int aj_enabled;
extern int aj_state;
extern int aj_read_in_turn;
extern int aj_routing; /* a place in AJ_ROUTINGS */
extern int aj_migration;
extern bool aj_aggregate_pushdown;
extern int aj_batch_size;
extern int aj_seed;
extern int aj_stock_budget;
extern bool aj_flat_explain;
extern int aj_max_tracked;

/*
 * The query that is running, if it has been asked for all of its rows at once.  Other
 * statements may come between the rows of any other.
 */
extern const struct EState *aj_uninterrupted_query;

#endif
