#!/usr/bin/env python3
"""Compare the eddy with stock PostgreSQL on random joins over awkward values.

Connects through psql as a superuser (PGHOST, PGPORT, PGUSER) and works in a database of its
own. A query, its tables and its settings depend only on the seed, the query's number and
whether the server has ICU.
"""

import argparse
import os
import random
import re
import sys
from collections import Counter

from psql import Connection, ConnectionLost, QueryError
from random_joins import make_query
from random_tables import COLLATION, make_tables

MOSTLY_ON = ("on",) * 7 + ("off",)

# Each forced run draws one value of each setting. Repeat a value to make it likelier.
SETTINGS = {
    "adaptive_join.routing": ("random",) * 5 + ("cost", "cost", "lottery", "static"),
    "adaptive_join.state": ("auto", "auto", "auto", "stem", "stair", "stair", "stair", "shj"),
    "adaptive_join.read_in_turn": ("auto", "auto", "on"),
    "adaptive_join.migration": ("random",) * 5 + ("cost", "follow", "off"),
    "adaptive_join.batch_size": (1, 1, 2, 3, 7, 16, 63, 64, 65, 256, 1024, 1024, 4096),
    "adaptive_join.seed": (0,) * 100 + tuple(range(1, 1000)),
    "work_mem": ("64kB", "256kB", "4MB", "4MB"),
    "random_page_cost": (0.1, 1.1, 4, 4),
    "join_collapse_limit": (1, 3, 8, 8),
    "geqo_threshold": (4, 12, 12, 12),
    "enable_seqscan": MOSTLY_ON,
    "enable_indexscan": MOSTLY_ON,
    "enable_indexonlyscan": MOSTLY_ON,
    "enable_bitmapscan": MOSTLY_ON,
    "enable_hashjoin": MOSTLY_ON,
    "enable_mergejoin": MOSTLY_ON,
    "enable_nestloop": MOSTLY_ON,
    "enable_material": MOSTLY_ON,
    "enable_memoize": MOSTLY_ON,
}

QUERIES_PER_SCHEMA = 250

# The generator only estimates sizes, so the odd query is too large to be worth running.
MOST_ROWS = 30000
STOCK_TIMEOUT = "2s"
EDDY_TIMEOUT = "60s"

# A run that falls below these shares proves too little. Shorter runs than SAMPLE may by chance.
LEAST_SHARES = {"ran in an eddy": 0.8, "returned rows": 0.5}
SAMPLE = 100


class Mismatch(Exception):
    """The eddy's rows are not stock's."""


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--queries", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--replay", type=int, metavar="NUMBER",
                        help="print and run only the query with this number")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE",
                        help="fix a setting instead of drawing it")
    parser.add_argument("--keep", action="store_true", help="do not drop the database")
    arguments = parser.parse_args()
    if arguments.queries < 1:
        parser.error("--queries must be at least 1")
    for setting in arguments.set:
        name, _, value = setting.partition("=")
        if not re.fullmatch(r"[\w.]+=[\w.]+", setting):
            parser.error(f"--set needs NAME=VALUE, not {setting!r}")
        SETTINGS[name] = (value,)
    return arguments


def draw_settings(seed, number):
    # One generator for each, so that adding a setting leaves the others' draws alone.
    return "".join(
        f"SET {name} = '{random.Random(f'{seed} {number} {name}').choice(values)}';\n"
        for name, values in SETTINGS.items()) + "SET adaptive_join.enabled = force;\n"


def load_tables(connection, seed, schema_number):
    with_icu = bool(connection.run("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"))
    tables, statements = make_tables(random.Random(f"{seed} tables {schema_number}"), with_icu)
    connection.run("RESET ALL; SET client_min_messages = warning;"
                   "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    for statement in ([COLLATION] if with_icu else []) + statements:
        connection.run(statement)
    return tables


def stock_rows(connection, query):
    """Return stock's answer, or None if it is too large or too slow to compare."""
    # Disabled plan types look costly enough to be compiled, which is slow.
    connection.run("RESET ALL; SET jit = off; SET adaptive_join.enabled = off;"
                   f"SET statement_timeout = '{STOCK_TIMEOUT}'")
    try:
        rows = connection.run(f"{query}\nLIMIT {MOST_ROWS}")
    except QueryError as error:
        if "statement timeout" in str(error):
            return None
        raise
    return Counter(rows) if len(rows) < MOST_ROWS else None


def check(connection, query, settings, tally):
    expected = stock_rows(connection, query)
    if expected is None:
        tally["skipped as too large"] += 1
        return
    connection.run(f"SET statement_timeout = '{EDDY_TIMEOUT}';\n{settings}")
    actual = Counter(connection.run(query))
    if actual != expected:
        raise Mismatch(f"{sum(actual.values())} rows, where stock has {sum(expected.values())}\n"
                       f"missing: {str((expected - actual).most_common(3))[:500]}\n"
                       f"extra: {str((actual - expected).most_common(3))[:500]}")
    tally["ran in an eddy"] += connection.runs_an_eddy(query)
    tally["returned rows"] += bool(expected)
    tally["passed"] += 1


def run_queries(connection, arguments, tally):
    seed, replaying = arguments.seed, arguments.replay is not None
    tables = None
    for number in [arguments.replay] if replaying else range(arguments.queries):
        if tables is None or number % QUERIES_PER_SCHEMA == 0:
            tables = load_tables(connection, seed, number // QUERIES_PER_SCHEMA)
        query = make_query(random.Random(f"{seed} query {number}"), tables)
        settings = draw_settings(seed, number)
        if replaying:
            print(f"{settings}{query};", flush=True)
        try:
            check(connection, query, settings, tally)
        except (Mismatch, QueryError) as error:
            tally["failed"] += 1
            print(f"FAILED: --seed {seed} --replay {number}\n{error}", flush=True)
            if not replaying:
                print(f"{settings}{query};\n", flush=True)
            if isinstance(error, ConnectionLost):
                return


def check_shares(tally):
    total = tally["passed"] + tally["skipped as too large"]
    print(", ".join(f"{tally[name]} {name}" for name in (*LEAST_SHARES, "skipped as too large")))
    for name, share in LEAST_SHARES.items():
        if total >= SAMPLE and tally[name] < share * total:
            print(f"FAILED: fewer than {share:.0%} of the queries {name}")
            tally["failed"] += 1


def drop_database(database):
    try:
        with Connection() as connection:
            connection.run(f"DROP DATABASE {database} WITH (FORCE)")
    except QueryError as error:
        print(f"could not drop database {database}: {error}", file=sys.stderr)


def main():
    arguments = parse_arguments()
    database = f"adaptive_join_random_{os.getpid()}"
    tally = Counter()
    with Connection() as connection:
        connection.run(f"CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'")
    try:
        with Connection(database) as connection:
            connection.run("LOAD 'adaptive_join'")
            run_queries(connection, arguments, tally)
    finally:
        if arguments.keep:
            print(f"kept database {database}")
        else:
            drop_database(database)
    check_shares(tally)
    print(f"{tally['passed']} passed, {tally['failed']} failed")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except QueryError as failure:
        sys.exit(str(failure))
