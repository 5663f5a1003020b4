"""The topics that random statements are about, and how each draws its joins."""

import dense_edges as edges
from cycles import Cycle
from joins import Join, Scope
from partitions import Partitioned
from statements import make_aggregate, make_many_groups, make_ordered, make_query

GENERAL = "general"
# Each of these aims at one way to avoid enumerating a join.
SHORTCUTS = ("aggregates", "cycles", "ranges", "ors")
TOPICS = (GENERAL, *SHORTCUTS, "full", "parallel", "partitions")
# The symmetric way folds no branches.
DRIVEN = {"adaptive_join.state": ("auto", "stem"), "adaptive_join.read_in_turn": ("off",)}
# A launch that costs a little gives the leader a head start, which ends in mid-join.
PARALLEL = {"max_parallel_workers_per_gather": (1, 2, 3, 4),
            "parallel_setup_cost": (0, 0, 0, 0.01, 0.5),
            "parallel_leader_participation": ("on", "on", "on", "off"),
            "max_parallel_workers": (8,) * 12 + (1, 0),
            "join_collapse_limit": (8, 8, 3)}
PARTITIONWISE = {"enable_partitionwise_join": ("on",),
                 "enable_partitionwise_aggregate": ("on", "off", "off")}
FULL_STYLES = (("FULL JOIN",), ("FULL JOIN", "FULL JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN"))


class _Dense(Scope):
    """Draws most of its edges with `favourite`."""

    favourite = staticmethod(edges.many_to_many)
    input_counts = (1, 2, 2, 3, 3, 3, 4, 4, 5, 6)

    def join(self):
        return Join(self, self.rng.choice(self.input_counts))

    def edge(self, parent, child):
        kind = self.rng.choices((self.favourite, edges.many_to_many, edges.ranged,
                                 edges.disjunctive), (16, 2, 1, 1))[0]
        return kind(self.rng, parent, child)


class _Pair(_Dense):
    """Has the smallest memory budget, since that grows with the number of inputs."""

    input_counts = (2,)


class _Ranged(_Dense):
    favourite = staticmethod(edges.ranged)
    input_counts = (1, 1, 2, 2, 2, 2, 3, 3, 4)


class _Disjunctive(_Ranged):
    favourite = staticmethod(edges.disjunctive)


class _Cyclic(_Dense):
    def join(self):
        return Cycle(self, self.rng.choice((0, 0, 0, 1, 2)))


def make_read(rng, topic, tables, dense_tables, partitioned_tables):
    if topic == "parallel":
        topic = rng.choice((GENERAL,) * 5 + ("aggregates",) * 2 + SHORTCUTS)
        statement = make_read(rng, topic, tables, dense_tables, partitioned_tables)
        statement.settings.update(PARALLEL)
        return statement
    if topic == "partitions":
        make = rng.choices((make_query, make_aggregate, make_ordered), (9, 7, 2))[0]
        statement = make(Partitioned(rng, partitioned_tables))
        statement.settings.update(PARTITIONWISE | (PARALLEL if rng.random() < 0.4 else {}))
        return statement
    if topic == "full":
        return _full_joins(rng, tables, dense_tables, partitioned_tables)
    if topic == GENERAL:
        return make_query(Scope(rng, tables))
    if topic == "aggregates":
        statement = _aggregate(rng, tables, dense_tables)
    else:
        scope = {"cycles": _Cyclic, "ranges": _Ranged, "ors": _Disjunctive}[topic]
        make = rng.choices((make_query, make_aggregate, make_ordered), (9, 7, 4))[0]
        statement = make(scope(rng, dense_tables))
    if rng.random() < 0.75:
        statement.settings.update(DRIVEN)
    return statement


def _full_joins(rng, tables, dense_tables, partitioned_tables):
    scope, settings = rng.choices((
        (Scope(rng, tables), {}),
        (Scope(rng, tables), PARALLEL),
        (_Dense(rng, dense_tables), {}),
        (_Pair(rng, dense_tables[-4:]), {"work_mem": ("64kB",)}),
        (Partitioned(rng, partitioned_tables), PARTITIONWISE),
    ), (5, 1, 2, 3, 1))[0]
    scope.styles = FULL_STYLES
    statement = rng.choices((make_query, make_aggregate, make_ordered), (12, 5, 2))[0](scope)
    statement.settings.update(settings)
    return statement


def _aggregate(rng, tables, dense_tables):
    kind = rng.random()
    if kind < 0.17:
        statement = make_many_groups(_Pair(rng, dense_tables[-4:]))
        statement.settings["work_mem"] = ("64kB",)
        return statement
    return make_aggregate(Scope(rng, tables) if kind < 0.3 else _Dense(rng, dense_tables))
