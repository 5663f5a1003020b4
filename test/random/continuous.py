#!/usr/bin/env python3
"""Compare random continuous queries with stock's answer. Start this through scripts/with-server.

Writers change the tables at every isolation level, with savepoints, rollbacks and prepared
transactions, while queries are made, refreshed and dropped. Connections are killed, and the
server crashes between rounds.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random
from threading import Event

from checks import require, value
from continuous_queries import SCHEMA, TABLES, Generator, change, insertion, upheaval
from psql import Connection, ConnectionLost, QueryError
from servers import restart, server

LEVELS = ("READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")
QUERIES_AT_ONCE = 6
IMPATIENT = "SET LOCAL lock_timeout = '200ms'"

# A conflict, a deadlock, a long wait, a lost parent, and the rest of a failed transaction.
EXPECTED = ("40001", "40P01", "55P03", "23503", "25P02")
DROPPED = "42P01"


def connect(name):
    connection = Connection()
    connection.run("\\set VERBOSITY verbose\nLOAD 'adaptive_join'; SET jit = off;"
                   f"SET application_name = {name}; SET deadlock_timeout = '50ms'")
    return connection


def is_kill(error):
    return isinstance(error, ConnectionLost) or "57P01" in str(error)


@contextmanager
def until_killed():
    try:
        yield
    except QueryError as error:
        if not is_kill(error):
            raise


def attempt(connection, sql, expected=EXPECTED):
    """Return None if the statements have met one of the expected conflicts."""
    try:
        return connection.run(sql)
    except QueryError as error:
        if is_kill(error):
            raise
        require(error.sqlstate in expected, f"{sql}\n{error}")

        # This ends a failed transaction, and gives no warning if there is none.
        with suppress(QueryError):
            connection.run("ROLLBACK AND CHAIN")
            connection.run("ROLLBACK")
        return None


def write(random, name, stop):
    """Leaves its last transaction prepared, at times."""
    while not stop.is_set():
        with until_killed(), connect("victim") as connection:
            while not stop.is_set():
                connection.run("SELECT pg_sleep(0.004)")
                if connection.run(f"SELECT gid FROM pg_prepared_xacts WHERE gid = '{name}'"):
                    connection.run(f"{random.choice(['COMMIT', 'ROLLBACK'])} PREPARED '{name}'")
                steps = [change(random) for _ in range(random.randint(1, 3))]
                steps += [f"SAVEPOINT s; {change(random)}; ROLLBACK TO s"] * (random.random() < 0.2)
                steps += ["SELECT pg_sleep(0.03)"] * (random.random() < 0.1)
                end = random.choice(["COMMIT"] * 4 + ["ROLLBACK", f"PREPARE TRANSACTION '{name}'"])
                if random.random() < 0.004:
                    steps, end = [upheaval(random)], "COMMIT"
                begin = f"BEGIN ISOLATION LEVEL {random.choice(LEVELS)}; {IMPATIENT}"
                if attempt(connection, "; ".join([begin, *steps])) is not None:
                    attempt(connection, end)


def refresh_blindly(random, stop):
    """Competes with the refreshes that are checked, and is killed at times."""
    while not stop.is_set():
        with until_killed(), connect("victim") as connection:
            while not stop.is_set():
                connection.run("SELECT pg_sleep(0.02)")
                attempt(connection, f"BEGIN; {change(random) if random.random() < 0.2 else ''};"
                        f"{IMPATIENT}; SELECT adaptive_join_refresh("
                        f"'q{random.randrange(QUERIES_AT_ONCE)}');"
                        + random.choice(["COMMIT", "COMMIT", "ROLLBACK"]), (*EXPECTED, DROPPED))


def verify(connection, random, name, query, tally):
    """The query and its table are read with the refresh's snapshot and clock."""
    own = change(random) if random.random() < 0.2 else ""
    rows = attempt(connection, f"""
        BEGIN ISOLATION LEVEL REPEATABLE READ; {IMPATIENT}; {own};
        SET LOCAL adaptive_join.enabled = {random.choice(['force', 'force', 'on', 'off'])};
        SELECT adaptive_join_refresh('{name}');
        SELECT last_recomputed FROM adaptive_join_continuous_queries
        WHERE name = '{name}'::regclass;
        SET LOCAL adaptive_join.enabled = off;
        SELECT side, left(r, 200) FROM (
            SELECT 'missing', * FROM (SELECT q::text FROM ({query}) q
                                      EXCEPT ALL SELECT q::text FROM {name} q) d UNION ALL
            SELECT 'extra', * FROM (SELECT q::text FROM {name} q
                                    EXCEPT ALL SELECT q::text FROM ({query}) q) d
        ) d (side, r) LIMIT 9;
        {own}; COMMIT""")
    if rows is not None:
        (count,), (recomputed,), *differences = rows
        require(not differences, f"{query}\n{differences}")
        tally["recomputed" if recomputed == "t" else "changed" if count != "0" else "same"] += 1


def replace(connection, name, query):
    while attempt(connection, f"""BEGIN; {IMPATIENT}; DROP TABLE IF EXISTS {name};
            SELECT adaptive_join_create_continuous('{name}', $q${query}$q$); COMMIT""") is None:
        pass


def play_round(random, queries, count, tally):
    stop = Event()
    with connect("checker") as connection, ThreadPoolExecutor() as pool:
        others = [pool.submit(write, Random(random.random()), f"w{i}", stop) for i in range(2)]
        others.append(pool.submit(refresh_blindly, Random(random.random()), stop))
        try:
            for _ in range(count):
                for _ in range(2 * QUERIES_AT_ONCE):
                    name = random.choice(list(queries))
                    verify(connection, random, name, queries[name], tally)
                queries[name] = Generator(random).query()
                replace(connection, name, queries[name])
                if random.random() < 0.3:
                    with suppress(QueryError):
                        connection.run("SELECT pg_terminate_backend(min(pid)) FROM pg_stat_activity"
                                       " WHERE application_name = 'victim' AND state = 'active'")
        finally:
            stop.set()
        for other in others:
            other.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--queries", type=int, default=20, help="new ones in each round")
    options = parser.parse_args()
    random, tally = Random(options.seed), Counter()
    queries = {f"q{i}": Generator(random).query() for i in range(QUERIES_AT_ONCE)}
    with server("max_prepared_transactions = 4") as folder:
        with Connection() as connection:
            connection.run(SCHEMA + "".join(f"; {insertion(random, t, 30)}" for t in TABLES))
            for name, query in queries.items():
                replace(connection, name, query)
        for _ in range(options.rounds):
            play_round(random, queries, options.queries, tally)
            restart(folder, "immediate")
        with connect("checker") as connection:
            for gid, in connection.run("SELECT gid FROM pg_prepared_xacts"):
                connection.run(f"COMMIT PREPARED '{gid}'")
            for name, query in queries.items():
                verify(connection, random, name, query, tally)
            connection.run(f"DROP TABLE {', '.join(queries)}")
            require(value(connection, "SELECT count(*) FROM pg_class WHERE relname ~"
                                      " '^adaptive_join_(log|state)'") == "0", "helpers are left")
    print(f"continuous: {dict(tally)}")
    require(tally["changed"] > options.rounds * options.queries, "few refreshes applied changes")


if __name__ == "__main__":
    sys.exit(main())
