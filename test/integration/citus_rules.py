#!/usr/bin/env python3
"""Test the rules for living beside Citus, without Citus. Start this through scripts/with-server."""

import sys
from contextlib import contextmanager
from pathlib import Path

from checks import changed, eddies_in, plan_of, require, run_checks
from psql import Connection
from servers import compiled

JOIN = "SELECT count(d.id) FROM a JOIN a b USING (id) LEFT JOIN {} d ON d.id = a.id + b.id"


@contextmanager
def beside_citus():
    """A session in which test/integration/citus_stand_in.c is loaded before the extension."""
    with compiled(Path(__file__).with_name("citus_stand_in.c")) as library, \
            Connection() as connection:
        connection.run(f"LOAD '{library}'; LOAD 'adaptive_join'")
        connection.run("CREATE TEMP TABLE a AS SELECT generate_series(1, 1000) AS id;"
                       "CREATE TEMP TABLE distributed AS TABLE a")
        yield connection


def check_no_citus_child():
    sources = ["distributed", "(SELECT id FROM distributed GROUP BY id ORDER BY id LIMIT 9)",
               "(SELECT id FROM a UNION ALL SELECT id FROM distributed)",
               "(SELECT id FROM a EXCEPT SELECT id FROM distributed)",
               "(SELECT id FROM a FULL JOIN distributed USING (id))"]
    with beside_citus() as connection:
        connection.run("SET adaptive_join.enabled = force")
        for source in sources:
            plan = plan_of(connection, JOIN.format(source))
            require("Citus" in str(plan) and eddies_in(plan), f"a node is missing: {plan}")
            require("Citus" not in str(eddies_in(plan)), f"an eddy has taken {source}")


def check_earlier_hooks():
    calls = set()
    with beside_citus() as connection:
        for enabled in "off", "on", "force":
            connection.run("SET stand_in.join_searches = 0; SET stand_in.upper_stages = 0")
            with changed(connection, f"SET adaptive_join.enabled = {enabled}"):
                for source in "a", "distributed":
                    plan_of(connection, JOIN.format(source))
                calls.add(tuple(connection.run("SHOW stand_in.join_searches;"
                                               "SHOW stand_in.upper_stages")))
    require(len(calls) == 1 and ("0",) not in next(iter(calls)), f"hook calls: {calls}")


def check_planning_leaves_no_trace():
    settings = "SELECT name, setting FROM pg_settings WHERE name !~ '^stand_in'"
    with beside_citus() as connection, changed(connection, "SET transaction_read_only = on"):
        before = connection.run(settings)
        first = plan_of(connection, JOIN.format("a"))
        require(eddies_in(first), f"no eddy was planned: {first}")
        require(plan_of(connection, JOIN.format("a")) == first, "the second plan differs")
        require(connection.run(settings) == before, "planning has changed a setting")


if __name__ == "__main__":
    sys.exit(run_checks(globals()))
