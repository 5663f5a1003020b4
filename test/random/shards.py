#!/usr/bin/env python3
"""Run the reads of queries.py with most tables and partitions on two shards.

Start this through scripts/shards. All three servers get the same tables, and the coordinator
then exchanges some of its own for foreign ones.
"""

import argparse
import random
import sys
from collections import Counter
from contextlib import ExitStack
from itertools import chain

from answers import Mismatch
from checks import eddies_in, nodes_of
from psql import Connection, ConnectionLost, QueryError
from queries import (EDDY_TIMEOUT, ROTATION, check, draw_settings, executed_plan,
                     load_tables, rolled_back, stock_rows)
from servers import folder_of, shard
from topics import make_read

DATABASE = "random_shards"
QUERIES_PER_SCHEMA = 150
FOREIGN_SHARE = 0.7
# A run of a whole schema or more fails if one of these is rarer.
LEAST_SHARES = {"read a foreign table in an eddy": 0.3, "read one asynchronously": 0.1,
                "looked one up": 0.02}


def add_servers(connection, rng):
    connection.run("CREATE EXTENSION postgres_fdw")
    for number in 1, 2:
        connection.run(
            f"CREATE SERVER shard{number} FOREIGN DATA WRAPPER postgres_fdw OPTIONS "
            f"(host '{folder_of(number)}', dbname '{DATABASE}', options '-c jit=off',"
            f" use_remote_estimate '{rng.random() < 0.3}');"
            f"CREATE USER MAPPING FOR CURRENT_USER SERVER shard{number}")


def make_foreign(connection, rng, name):
    place = connection.run("SELECT inhparent::regclass, pg_get_expr(relpartbound, oid) FROM "
                           f"pg_inherits JOIN pg_class ON oid = inhrelid WHERE relname = '{name}'")
    connection.run(
        f"DROP TABLE {name}; IMPORT FOREIGN SCHEMA public LIMIT TO ({name}) "
        f"FROM SERVER shard{rng.randint(1, 2)} INTO public;"
        f"ALTER FOREIGN TABLE {name} OPTIONS (fetch_size '{rng.choice((3, 20, 100, 1000))}',"
        f" async_capable '{rng.random() < 0.8}')")
    for parent, bound in place:
        connection.run(f"ALTER TABLE {parent} ATTACH PARTITION {name} {bound}")
    if rng.random() < 0.7:
        connection.run(f"ANALYZE {name}")


def load_everywhere(coordinator, shards, seed, schema_number):
    rng = random.Random(f"{seed} shards {schema_number}")
    for connection in *shards, coordinator:
        groups = load_tables(connection, seed, schema_number)
    add_servers(coordinator, rng)
    for table in chain(*groups):
        for name in table.partitions or [table.name]:
            if rng.random() < FOREIGN_SHARE:
                make_foreign(coordinator, rng, name)
    return groups


def features(plan):
    found = set()
    for eddy in eddies_in(plan):
        for child in eddy.get("Plans", ()):
            nodes = [node for node in nodes_of(child) if node["Actual Loops"] > 0]
            scans = [node for node in nodes if node["Node Type"] == "Foreign Scan"]
            if scans:
                found.add("read a foreign table in an eddy")
            if any(scan["Async Capable"] for scan in scans):
                found.add("read one asynchronously")
            if scans and any(node.get("Custom Plan Provider") == "Lookup Keys" for node in nodes):
                found.add("looked one up")
    return found


def stock_fails(connection, statement, settings):
    """A foreign table has no primary key to group by, and some remote queries are invalid."""
    try:
        stock_rows(connection, statement)
        connection.run(f"{settings}SET adaptive_join.enabled = off;"
                       f"SET statement_timeout = '{EDDY_TIMEOUT}'")
        rolled_back(connection, statement.script())
    except QueryError as error:
        return "statement timeout" not in str(error)
    return False


def run_queries(coordinator, shards, seed, numbers, tally):
    tables = None
    for number in numbers:
        schema_number, position = divmod(number, QUERIES_PER_SCHEMA)
        if tables is None or position == 0:
            tables = load_everywhere(coordinator, shards, seed, schema_number)
        rng = random.Random(f"{seed} query {number}")
        statement = make_read(rng, ROTATION[number % len(ROTATION)], *tables)
        settings = draw_settings(seed, number, statement)
        passed = tally["passed"]
        try:
            check(coordinator, statement, settings, False, tally)
            if tally["passed"] > passed:
                tally.update(features(executed_plan(coordinator, statement)))
        except (Mismatch, QueryError) as error:
            is_lost = isinstance(error, ConnectionLost)
            if not is_lost and stock_fails(coordinator, statement, settings):
                tally["skipped"] += 1
                continue
            tally["failed"] += 1
            print(f"FAILED: --seed {seed} --replay {number}\n{error}\n"
                  f"{settings}{statement.script()};", flush=True)
            if is_lost:
                return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--queries", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--replay", type=int, metavar="NUMBER", help="run only this query")
    arguments = parser.parse_args()
    numbers = range(arguments.queries) if arguments.replay is None else [arguments.replay]
    tally = Counter()
    with ExitStack() as stack:
        for server in Connection(), shard(1), shard(2):
            stack.enter_context(server).run(f"DROP DATABASE IF EXISTS {DATABASE} WITH (FORCE);"
                                            f"CREATE DATABASE {DATABASE}")
        coordinator = stack.enter_context(Connection(DATABASE))
        coordinator.run("LOAD 'adaptive_join'")
        shards = [stack.enter_context(shard(number, DATABASE)) for number in (1, 2)]
        run_queries(coordinator, shards, arguments.seed, numbers, tally)
    for name, share in LEAST_SHARES.items():
        print(f"{tally[name]:7} {name}")
        if len(numbers) >= QUERIES_PER_SCHEMA and tally[name] < share * len(numbers):
            print(f"FAILED: fewer than {share:.0%} of the queries {name}")
            tally["failed"] += 1
    print(f"{tally['passed']} passed, {tally['failed']} failed, {tally['skipped']} skipped")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
