/*-------------------------------------------------------------------------
 *
 * role.h
 *	  How an input takes part in a join.
 *
 * The result is the join of the inputs that are not dependent, taken through each
 * dependent input in turn, and filtered by the conditions.  Any order is legal in
 * which a dependent input comes after the inputs that its join clauses read.
 *
 * A full join is an eddy of its own, with two inputs.  It runs as a left join whose driver
 * never changes, and ends with a last pass over the other input's rows.
 *
 * The executor asks for a role's traits, and never compares roles.  So a new role
 * is a row in the table below, plus code for any trait that it adds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_ROLE_H
#define AJ_ROLE_H

typedef enum AjRole
{
	AJ_ROLE_INNER,

	/* A semi join on keys alone runs as an inner join with the keys made unique. */
	AJ_ROLE_DISTINCT,
	AJ_ROLE_LEFT,
	AJ_ROLE_SEMI,
	AJ_ROLE_ANTI,

	/* These are the two sides of a full join. */
	AJ_ROLE_FULL_DRIVER,
	AJ_ROLE_FULL_STORED
} AjRole;

/* Says which of a tuple's matches become results. */
typedef enum AjReturnedMatches
{
	AJ_RETURNS_ALL,
	AJ_RETURNS_FIRST,
	AJ_RETURNS_NONE
} AjReturnedMatches;

/* How an input with some role behaves.  There is one constant row for each role. */
typedef struct AjRoleTraits
{
	/* EXPLAIN and diagrams show this name. */
	const char *name;
	AjReturnedMatches returns;

	/* The input can only be probed, and only by tuples that have its "after". */
	bool is_dependent;

	/* Only one of the input's rows is kept for each value of its keys. */
	bool is_distinct;

	/* A tuple without a match goes on, with nulls for the input's columns. */
	bool keeps_unmatched;

	/* The input's own rows without a match come out in the end, with nulls for the driver. */
	bool has_last_pass;
} AjRoleTraits;

static inline const AjRoleTraits *
aj_role_traits(AjRole role)
{
	static const AjRoleTraits traits[] = {
		[AJ_ROLE_INNER] = {"inner join", AJ_RETURNS_ALL},
		[AJ_ROLE_DISTINCT] = {"semi join", AJ_RETURNS_FIRST,
							  .is_distinct = true},
		[AJ_ROLE_LEFT] = {"left join", AJ_RETURNS_ALL, .is_dependent = true,
						  .keeps_unmatched = true},
		[AJ_ROLE_SEMI] = {"semi join", AJ_RETURNS_FIRST, .is_dependent = true},
		[AJ_ROLE_ANTI] = {"anti join", AJ_RETURNS_NONE, .is_dependent = true,
						  .keeps_unmatched = true},
		[AJ_ROLE_FULL_DRIVER] = {"full join", AJ_RETURNS_ALL,
								 .keeps_unmatched = true},
		[AJ_ROLE_FULL_STORED] = {"full join", AJ_RETURNS_ALL,
								 .is_dependent = true, .keeps_unmatched = true,
								 .has_last_pass = true},
	};

	Assert(role < lengthof(traits));
	return &traits[role];
}

static inline bool
aj_role_is_dependent(AjRole role)
{
	return aj_role_traits(role)->is_dependent;
}

static inline bool
aj_role_is_distinct(AjRole role)
{
	return aj_role_traits(role)->is_distinct;
}

static inline bool
aj_role_keeps_unmatched(AjRole role)
{
	return aj_role_traits(role)->keeps_unmatched;
}

static inline bool
aj_role_has_last_pass(AjRole role)
{
	return aj_role_traits(role)->has_last_pass;
}

/* Do the input's rows join just as they are, as in an inner join? */
static inline bool
aj_role_is_plain(AjRole role)
{
	return !aj_role_is_dependent(role) && !aj_role_is_distinct(role);
}

/* Does every tuple go on, with all of its matches, as in a left join? */
static inline bool
aj_role_keeps_all(AjRole role)
{
	return aj_role_keeps_unmatched(role) &&
		   aj_role_traits(role)->returns == AJ_RETURNS_ALL;
}

/* Does a tuple's first match decide its fate, as in a semi or anti join? */
static inline bool
aj_role_stops_at_first(AjRole role)
{
	return aj_role_is_dependent(role) &&
		   aj_role_traits(role)->returns != AJ_RETURNS_ALL;
}

/* Is a match a result, given whether its tuple has had a match before? */
static inline bool
aj_role_returns_match(AjRole role, bool had_match)
{
	const AjReturnedMatches returns = aj_role_traits(role)->returns;

	return returns == AJ_RETURNS_ALL ||
		   (returns == AJ_RETURNS_FIRST && !had_match);
}

#endif
