/*-------------------------------------------------------------------------
 *
 * status.c
 *	  Change an eddy's phase, mode and driver, and say which features combine.
 *
 * Everyone else has only a pointer to const, which the functions here write through.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/status.h"
#include "policy/policy.h"

#define MODE(name) (1U << AJ_MODE_##name)
#define ONE_DRIVER (MODE(DRIVEN) | MODE(OUTGROWN) | MODE(STREAM_TASK))
#define ON_TREE (MODE(TREE) | MODE(TREE_FULL))
#define ANY_MODE (ONE_DRIVER | ON_TREE | MODE(STREAMS))

/* A feature is allowed in these modes, for as long as spilling has gone no further. */
typedef struct AjFeatureRule
{
	uint32 modes;
	AjSpilling most_spilling;
} AjFeatureRule;

static const AjFeatureRule feature_rules[] = {
	/* A deferred tuple's driving row retires before its results are out. */
	[AJ_FEATURE_NEW_DRIVER] = {MODE(DRIVEN), AJ_SPILLING_FILES},

	/* Moves need complete STAIRs, and no deferred tuple that has yet to meet them. */
	[AJ_FEATURE_MIGRATION] = {MODE(DRIVEN) | MODE(TREE), AJ_SPILLING_FILES},

	/* A memo is wrong once its branch grows, and cannot tell old rows from new. */
	[AJ_FEATURE_FOLDING] = {MODE(DRIVEN) | MODE(STREAM_TASK),
							AJ_SPILLING_DRAINING},

	/* On a tree, the SteMs only keep rows for the STAIRs. */
	[AJ_FEATURE_KEY_FILTERS] = {ANY_MODE & ~ON_TREE, AJ_SPILLING_DRAINING},

	/* A row without a match in one partition may have one in the next. */
	[AJ_FEATURE_DEAD_ROWS] = {ANY_MODE, AJ_SPILLING_INPUTS},

	/* Streams return their results in the order of arrival. */
	[AJ_FEATURE_ORDERED_OUTPUT] = {MODE(DRIVEN) | MODE(STREAM_TASK),
								   AJ_SPILLING_DRAINING},

	/* Intersections need complete SteMs, which must not push others to disk. */
	[AJ_FEATURE_BUILD_TO_INTERSECT] = {ONE_DRIVER, AJ_SPILLING_NONE},

	/* Rows that are stored early would take memory that is already short. */
	[AJ_FEATURE_BUILD_WHILE_WAITING] = {ANY_MODE, AJ_SPILLING_NONE},

	/* Whoever took a task would not know which results are already out. */
	[AJ_FEATURE_OFFERS] = {ANY_MODE & ~MODE(OUTGROWN), AJ_SPILLING_DRAINING},

	/* A stream's SteM may still be in use, as the source of the driving batch. */
	[AJ_FEATURE_MOVE_STEM] = {ONE_DRIVER, AJ_SPILLING_DRAINING},
};

static void
derive_fields(AjStatus *status)
{
	status->features = 0;
	for (int feature = 0; feature < lengthof(feature_rules); feature++)
	{
		if ((feature_rules[feature].modes & (1U << status->mode)) != 0 &&
			status->spilling <= feature_rules[feature].most_spilling)
			status->features |= 1U << feature;
	}
	if (status->keeps_driver)
		status->features &= ~(1U << AJ_FEATURE_NEW_DRIVER);
	status->facts.switches_driver =
		(status->features >> AJ_FEATURE_NEW_DRIVER) & 1;
	status->facts.streams = aj_mode_has_streams(status->mode) ?
								status->first_streams :
								AJ_EMPTY_SET;
	status->former_streams =
		status->mode == AJ_MODE_OUTGROWN ? status->first_streams : AJ_EMPTY_SET;
}

/*
 * Does the plan allow streams?  Each must be able to drive, and to find the others by
 * their keys.
 */
static bool
may_read_in_turn(const AjPlan *plan)
{
	return !plan->keeps_driver && aj_set_is_empty(plan->held) &&
		   !plan->has_guarded_keys;
}

/* Chooses the first mode by the settings.  "keeps_driver" is the routing policy's wish. */
const AjStatus *
aj_status_create(const AjPlan *plan, bool keeps_driver)
{
	AjStatus *status = palloc0(sizeof(AjStatus));

	if (may_read_in_turn(plan))
		status->first_streams =
			aj_symmetric_choose_streams(plan, aj_state, aj_read_in_turn);
	Assert(aj_set_within(status->first_streams, plan->inner));
	if (aj_set_is_empty(status->first_streams))
		status->first_mode = AJ_MODE_DRIVEN;
	else if (aj_state == AJ_STATE_SHJ || aj_state == AJ_STATE_STAIR)
		status->first_mode = AJ_MODE_TREE;
	else
		status->first_mode = AJ_MODE_STREAMS;
	status->mode = status->first_mode;
	status->keeps_driver = keeps_driver || plan->keeps_driver;
	derive_fields(status);
	return status;
}

void
aj_status_set_phase(const AjStatus *status, AjPhase phase)
{
	Assert(status->phase != AJ_PHASE_END || phase == AJ_PHASE_START);
	Assert(phase != AJ_PHASE_IDLE || status->phase == AJ_PHASE_START);
	Assert(phase != AJ_PHASE_END || status->phase == AJ_PHASE_DONE ||
		   status->phase == AJ_PHASE_IDLE);
	unconstify(AjStatus *, status)->phase = phase;
}

void
aj_status_set_mode(const AjStatus *status, AjMode mode)
{
	AjStatus *own = unconstify(AjStatus *, status);

	/* Only the return to the first mode leads back to streams. */
	Assert(mode == status->first_mode ||
		   (mode == AJ_MODE_TREE_FULL ? status->first_mode == AJ_MODE_TREE &&
											aj_mode_has_streams(status->mode) :
										aj_mode_has_streams(status->mode) &&
											!aj_mode_has_streams(mode)));
	Assert((mode == AJ_MODE_DRIVEN) == (status->first_mode == AJ_MODE_DRIVEN));
	own->mode = mode;
	derive_fields(own);
}

void
aj_status_set_spilling(const AjStatus *status, AjSpilling spilling)
{
	AjStatus *own = unconstify(AjStatus *, status);

	Assert(spilling != AJ_SPILLING_DRAINING ||
		   status->spilling >= AJ_SPILLING_INPUTS);
	if (spilling == status->spilling)
		return;
	own->spilling = spilling;
	derive_fields(own);
}

void
aj_status_set_driver(const AjStatus *status, int driver)
{
	unconstify(AjStatus *, status)->facts.driver = driver;
}

/*
 * Says whether an input serves lookups.  Only remaining.c calls this, since it knows
 * whether lookups can avoid retired rows.
 */
void
aj_status_allow_lookups(const AjStatus *status, int input, bool allowed)
{
	AjSet *inputs = &unconstify(AjStatus *, status)->facts.can_look_up;

	if (allowed)
		aj_set_add(inputs, input);
	else
		aj_set_remove(inputs, input);
}
