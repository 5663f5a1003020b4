"""Cursors over joins, with changes of tables, indexes, privileges or role while they are open."""

import re

from trap_joins import TrapJoin
from trials import Outcome, Trial, attempt, eddy_features, same_ending, same_outcome

IN_USE = "55006"
# Granting gives each table a new row in pg_class, so the rollback also undoes the statistics
# that REINDEX writes there in place.
BEFORE = """CREATE ROLE random_reader;
GRANT USAGE ON SCHEMA public TO random_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO random_reader"""
AS_READER, AS_OWNER = "SET LOCAL ROLE random_reader", "SET LOCAL ROLE NONE"
# A function, and a condition that calls it
CALLS = (
    ("stable_check", "{x}.id > stable_check(3)"),
    ("stable_check", "{x}.id + {y}.id > stable_check(3)"),
    ("immutable_check", "immutable_check({x}.v) > 1"),
    ("immutable_check", "immutable_check({x}.v) <> {y}.kind"),
    ("abs(int)", "abs({x}.v) > {y}.kind"),
    ("int4mod", "{x}.id % 5 <> 1"),
)
TABLE_CHANGES = ("TRUNCATE {}", "TRUNCATE {}", "TRUNCATE {}", "DROP TABLE {}",
                 "ALTER TABLE {} ADD extra int DEFAULT 1", "ALTER TABLE {} ALTER v TYPE bigint",
                 "ALTER TABLE {} DROP a", "ALTER TABLE {} RENAME TO renamed",
                 "REVOKE SELECT ON {} FROM random_reader")
# An eddy holds open what it may look rows up through, which need not be what stock's plan uses.
LOOKUP_CHANGES = re.compile("DROP INDEX|REINDEX|ALTER TABLE .* DETACH PARTITION")


class Cursors(Trial):
    LEAST_SHARES = {"ran in an eddy": 0.3, "ran wholly in an eddy": 0.15}

    def __init__(self, rng, tables):
        join = TrapJoin(rng, tables, rng.choice((2, 2, 3, 3, 4)))
        self._before, table = BEFORE, rng.choice(join.inputs).table
        kind = rng.random()
        if kind < 0.3:
            changes = self._privileges(rng, join)
        elif kind < 0.6 and table.indexes:
            changes = [self._index_change(rng, table)]
        else:
            changes = self._table_changes(rng, table)
        self._declare = (f"DECLARE c {rng.choice(('', '', 'NO SCROLL ', 'SCROLL '))}CURSOR FOR\n"
                         + (join.aggregate() if rng.random() < 0.3 else join.rows()))
        first = [f"FETCH {rng.choice((1, 1, 3, 50))} c"] if rng.random() < 0.5 else []
        self._steps = [*first, *changes, "FETCH ALL c"]

    def _privileges(self, rng, join):
        function, condition = rng.choice(CALLS)
        x, y = rng.choice(join.inputs), rng.choice(join.visible())
        join.conditions_of(x, y).append(condition.format(x=x.alias, y=y.alias))
        revoke = f"REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC"
        before, changes = rng.choice((
            ([revoke], [AS_READER]),
            ([revoke], [AS_READER]),
            ([AS_READER], [AS_OWNER, revoke, AS_READER]),
            ([revoke, AS_READER], [AS_OWNER])))
        self._before = ";\n".join((BEFORE, *before))
        return changes

    @staticmethod
    def _index_change(rng, table):
        index = rng.choice(table.indexes)
        # A partitioned table cannot be reindexed as a whole inside a transaction.
        return rng.choice((f"DROP INDEX {index}",
                           f"REINDEX TABLE {rng.choice(table.partitions)}" if table.partitions
                           else f"REINDEX INDEX {index}"))

    @staticmethod
    def _table_changes(rng, table):
        name = rng.choice([table.name] + table.partitions)
        change = rng.choice(TABLE_CHANGES).format(name)
        if name != table.name and rng.random() < 0.4:
            return [f"ALTER TABLE {table.name} DETACH PARTITION {name}", change][:rng.randint(1, 2)]
        return [change]

    def script(self):
        return ";\n".join((self._before, "\\set ON_ERROR_ROLLBACK on\n" + self._declare,
                           *self._steps))

    def observe(self, connection):
        """Return the outcome of DECLARE and, if that succeeds, of each step."""
        connection.run(self._before)
        outcomes = [attempt(connection, self._declare)]
        for step in () if outcomes[0].sqlstate else self._steps:
            connection.run("SAVEPOINT step")
            outcomes.append(attempt(connection, step))
            connection.run("ROLLBACK TO step" if outcomes[-1].sqlstate else "RELEASE step")
        return outcomes

    def judge(self, connection, stock, eddy):
        for step, expected, actual in zip(["DECLARE", *self._steps], stock, eddy):
            if not (LOOKUP_CHANGES.match(step) and IN_USE in (expected.sqlstate, actual.sqlstate)):
                same_ending(step, expected, actual)
        same_outcome("the rows fetched", *(Outcome([row for step in run for row in step.rows])
                                           for run in (stock, eddy)))

    def features(self, connection, stock, eddy):
        return eddy_features(connection.plan(self._declare))
