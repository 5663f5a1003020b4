/*-------------------------------------------------------------------------
 *
 * refresh.h
 *	  What the files that create, refresh and drop continuous queries share.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_CONTINUOUS_REFRESH_H
#define AJ_CONTINUOUS_REFRESH_H

#include "catalog/objectaddress.h"
#include "catalog/pg_trigger.h"
#include "datatype/timestamp.h"
#include "storage/lock.h"
#include "utils/resowner.h"

#include "continuous/tree.h"

/* The event trigger exists while the database has a continuous query. */
#define AJ_EVENT_TRIGGER "adaptive_join_after_drop"

/* A continuous query as its table's rule and guard define it. */
typedef struct AjDefinition
{
	Oid table;
	Oid owner;
	Oid rule;
	Query *query;

	/* The table's columns in the query's order, as quoted names and as Vars. */
	List *columns;
	List *types;

	/* In microseconds, or 0 if it is refreshed only on demand. */
	int64 interval;

	/* Each is a text of the form name=value. */
	List *settings;
} AjDefinition;

/*
 * How far a query has read the logs.  It has yet to read the rows of the transactions that
 * its last snapshot did not see, and those that its own wrote from a command on.  The texts
 * are constants of one script.
 */
typedef struct AjPosition
{
	const char *horizon;
	const char *open;
	const char *own;
	const char *command;
} AjPosition;

/* One refresh of one query. */
typedef struct AjRefresh
{
	const AjDefinition *definition;
	AjTree *tree;
	AjScript *script;

	/* These two are valid only if some source is trusted. */
	AjPosition position;
	TimestampTz before;
	TimestampTz now;
} AjRefresh;

/* A table that signed rows are applied to.  It has an index on the hash of these columns. */
typedef struct AjTarget
{
	const char *name;
	List *columns;
	List *fields;

	/* For a query's result, this is its OID. */
	Oid guarded;

	/* If set, a row that goes and one that comes with the same identity are an update. */
	bool has_updates;
	List *identity;
} AjTarget;

/* Locks on these purposes never conflict with core's locks on the tables. */
typedef enum AjLockPurpose
{
	/* On a query's table. */
	AJ_LOCK_REFRESH = 1,

	/* On a source: shared while a query begins to read its log, and held while rows are discarded. */
	AJ_LOCK_READERS,
	AJ_LOCK_DISCARD,

	/* These three are for the whole database.  The first covers making and dropping helpers. */
	AJ_LOCK_HELPERS,
	AJ_LOCK_WORKER,
	AJ_LOCK_SCHEDULE
} AjLockPurpose;

/* A trigger that calls one of our functions. */
typedef struct AjTrigger
{
	Oid id;
	Oid parent;
	NameData name;
	bool fires_always;
	uint64 version;

	/* It fires after every change of a row, if it is enabled. */
	bool sees_all_rows;
} AjTrigger;

/* installation.c */
extern AjInstallation *aj_find_installation(void);
extern char *aj_own_name(const AjInstallation *home, const char *name);
extern void aj_execute(const char *sql);
extern void aj_execute_as_keeper(const AjInstallation *home, const char *sql);
extern void aj_index_by_hash(const AjInstallation *home, Oid table,
							 const List *columns);
extern List *aj_triggers_of(Oid table, Oid function);

/* locks.c */
extern void aj_lock_tables(const List *parents, LOCKMODE mode);

extern LOCKTAG *aj_lock_tag(AjLockPurpose purpose, Oid table);
extern void aj_lock(AjLockPurpose purpose, Oid table, LOCKMODE mode);
extern bool aj_try_lock(AjLockPurpose purpose, Oid table, LOCKMODE mode);
extern void aj_unlock(AjLockPurpose purpose, Oid table, LOCKMODE mode);

/* definition.c */
extern AjDefinition *aj_read_definition(const AjInstallation *home,
										Relation table);
extern char *aj_definitions_sql(const AjInstallation *home);

/* helpers.c */
extern void aj_install_helpers(const AjDefinition *definition, AjTree *tree);
extern Oid aj_create_helper(const AjInstallation *home, const char *name,
							const char *columns, const char *indexed);
extern void aj_release_types(Oid table);
extern bool aj_forget_needs(const AjInstallation *home, Oid rule);
extern bool aj_helper_is_large(Oid table);
extern void aj_empty_helper(AjScript *script, Oid table);

/* sweep.c */
extern void aj_sweep(const AjInstallation *home, bool with_triggers);

/* sources.c */
extern void aj_check_source_rights(const AjSource *source, AclMode right);
extern bool aj_find_capture(const AjInstallation *home, AjSource *source,
							List **needs);
extern bool aj_partitions_have_changed(const AjTree *tree);
extern void aj_install_capture(const AjInstallation *home, AjSource *source);

/* log.c */
extern AjPosition aj_position_from(AjScript *script, const AjSpool *status,
								   int column);
extern int64 aj_log_count(AjScript *script, const AjPosition *position,
						  const Oid *logs, int64 limit);
extern AjSpool *aj_log_changes(AjRefresh *refresh, const AjPart *table);
extern void aj_log_discard(const AjInstallation *home, const AjSource *source);

/* parts.c */
extern char *aj_expression_at(AjRefresh *refresh, void *expression,
							  TimestampTz clock);
extern bool aj_clock_has_moved(const AjRefresh *refresh, void *conditions);
extern List *aj_conditions_at(AjRefresh *refresh, const AjPart *part,
							  TimestampTz clock);
extern List *aj_part_targets(AjRefresh *refresh, const AjPart *part);
extern List *aj_part_names(const AjRefresh *refresh, const AjPart *part);
extern char *aj_join_sql(AjRefresh *refresh, const AjPart *join,
						 const char *left, const char *weight);
extern char *aj_part_sql(AjRefresh *refresh, const AjPart *part);
extern AjSpool *aj_part_rows(AjRefresh *refresh, const AjPart *part);

/* blocks.c, joins.c */
extern AjSpool *aj_block_changes(AjRefresh *refresh, const AjPart *block,
								 AjSpool **changes);
extern AjSpool *aj_join_changes(AjRefresh *refresh, const AjPart *join,
								AjSpool *left, AjSpool *right);

/* groups.c */
extern char *aj_groups_sql(AjRefresh *refresh, const AjPart *part,
						   const char *state);
extern Oid aj_groups_create_table(const AjTree *tree, const AjPart *part,
								  const char *name);
extern void aj_groups_recompute(AjRefresh *refresh, const AjPart *part);
extern AjSpool *aj_groups_changes(AjRefresh *refresh, const AjPart *part,
								  const AjSpool *input);

/* ranges.c */
extern void aj_find_ranges(AjTree *tree, AjPart *block);
extern Oid aj_ranges_create_table(const AjTree *tree, const AjRanges *ranges,
								  const char *name);
extern void aj_ranges_update(AjRefresh *refresh, const AjRanges *ranges);
extern char *aj_ranges_sql(AjRefresh *refresh, const AjRanges *ranges);

/* apply.c */
extern char *aj_hash_sql(AjScript *script, const List *values);
extern int64 aj_apply(AjScript *script, const AjTarget *target,
					  const AjSpool *changes);

/* result.c */
extern double aj_forecast_changes(AjRefresh *refresh, double recomputing);
extern int64 aj_apply_changes(AjRefresh *refresh, double forecast,
							  double recomputing);
extern int64 aj_recompute(AjRefresh *refresh, double *time);

/* refresh.c */
extern int64 aj_refresh(const AjInstallation *home, Oid table, bool is_worker);

/* worker.c */
extern void aj_worker_require(int level);

static inline AjScript *
aj_begin_at_home(const AjInstallation *home, Snapshot snapshot)
{
	AjScript *script = aj_script_begin(home->keeper, snapshot);

	script->home = home;
	return script;
}

static inline ObjectAddress *
aj_address(Oid class, Oid object, int column)
{
	ObjectAddress *address = palloc(sizeof(ObjectAddress));

	ObjectAddressSubSet(*address, class, object, column);
	return address;
}

#endif
