#!/usr/bin/env python3
"""Compare the eddy with stock PostgreSQL on random joins over awkward values.

Connects through psql as a superuser (PGHOST, PGPORT, PGUSER) and works in a database of its
own. A query, its tables and its settings depend only on the seed, the query's number, --only
and whether the server has ICU. With --only, no query writes.
"""

import argparse
import contextlib
import json
import os
import random
import re
import sys
from collections import Counter, defaultdict

from answers import Mismatch
from dense_tables import make_dense_tables
from features import LEAST_SHARES, features
from joins import Scope
from partitions import make_partitioned_tables
from psql import Connection, ConnectionLost, QueryError
from servers import SHARING_WAITS, compiled
from statements import make_write
from tables import make_tables
from topics import GENERAL, TOPICS, make_read
from values import COLLATION

MOSTLY_ON = ("on",) * 7 + ("off",)

# Each forced run draws one value of each setting. Repeat a value to make it likelier.
SETTINGS = {
    "adaptive_join.routing": ("random",) * 5 + ("cost", "cost", "lottery", "static"),
    "adaptive_join.state": ("auto", "auto", "auto", "stem", "stair", "stair", "stair", "shj"),
    "adaptive_join.read_in_turn": ("auto", "auto", "on"),
    "adaptive_join.migration": ("random",) * 5 + ("cost", "follow", "off"),
    "adaptive_join.batch_size": (1, 1, 2, 3, 7, 16, 63, 64, 65, 256, 1024, 1024, 4096),
    "adaptive_join.seed": (0,) * 100 + tuple(range(1, 1000)),
    "adaptive_join.aggregate_pushdown": MOSTLY_ON,
    "adaptive_join.stock_budget": (0,) * 11 + (-1, 3, 20, 100, 500),
    "work_mem": ("64kB", "256kB", "4MB", "4MB"),
    "random_page_cost": (0.1, 1.1, 4, 4),
    "join_collapse_limit": (1, 3, 8, 8),
    "from_collapse_limit": (1, 3, 8, 8, 8, 8),
    "geqo_threshold": (4, 12, 12, 12),
    "enable_seqscan": MOSTLY_ON,
    "enable_indexscan": MOSTLY_ON,
    "enable_indexonlyscan": MOSTLY_ON,
    "enable_bitmapscan": MOSTLY_ON,
    "enable_hashjoin": MOSTLY_ON,
    "enable_hashagg": MOSTLY_ON,
    "enable_mergejoin": MOSTLY_ON,
    "enable_nestloop": MOSTLY_ON,
    "enable_material": MOSTLY_ON,
    "enable_memoize": MOSTLY_ON,
    "enable_sort": ("on", "on", "off"),
    "enable_partition_pruning": MOSTLY_ON,
    "enable_parallel_append": MOSTLY_ON,
    # Only some topics change these.
    "enable_partitionwise_join": ("off",),
    "enable_partitionwise_aggregate": ("off",),
    "max_parallel_workers_per_gather": (0,),
    "max_parallel_workers": (8,),
    "parallel_leader_participation": ("on",),
    "parallel_setup_cost": (0,),
    "parallel_tuple_cost": (0,),
}
FIXED_SETTINGS = {}

# However small a table is, only the settings are to limit its workers.
ALLOW_WORKERS = """SELECT format('ALTER TABLE %s SET (parallel_workers = 4)', oid::regclass)
    FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace \\gexec"""

# The symmetric way joins inputs without an equality as cross products. A join that would grow
# by more than this keeps the first value of the settings that force it.
MOST_UNKEYED_GROWTH = 1000
SYMMETRIC_SETTINGS = ("adaptive_join.state", "adaptive_join.read_in_turn")

QUERIES_PER_SCHEMA = 340
# The rest write. They come last because even a rollback leaves dead rows, which change plans.
READS_PER_SCHEMA = 300
# The reads take these topics in rotation.
ROTATION = ((GENERAL,) * 10 + (GENERAL, "full") * 2
            + ("aggregates",) * 3 + ("cycles", "ranges", "ors")
            + ("parallel",) * 4 + ("partitions",) * 2)

# Some queries run once more under `on`, and some of those with default settings.
UNFORCED_SHARE = 0.5
DEFAULTS_SHARE = 0.4

# The generator only estimates sizes, so the odd query is too large to be worth running.
MOST_ROWS = 30000
STOCK_TIMEOUT = "300ms"
EDDY_TIMEOUT = "60s"
MOST_SKIPPED = 0.25
REASONS_TO_SKIP = ("statement timeout", "FULL JOIN is only supported")

# EXPLAIN ANALYZE runs a query once more, so only these are examined for features.
EXAMINED = {topic: range(0, 2400, 2 if topic == GENERAL else 1) for topic in TOPICS}
# With fewer of a topic examined, a run may miss a feature by chance.
SAMPLE = {GENERAL: 370, "aggregates": 120, "cycles": 38, "ranges": 38, "ors": 38,
          "full": 80, "parallel": 150, "partitions": 80}


def parse_arguments(description, topics, queries):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--queries", type=int, default=queries, help="default: %(default)s")
    parser.add_argument("--only", nargs="+", choices=topics, metavar="TOPIC",
                        help=f"draw only on these topics, in turn: {', '.join(topics)}")
    parser.add_argument("--replay", type=int, metavar="NUMBER",
                        help="print and run this query, after any writes that precede it")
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
        FIXED_SETTINGS[name] = (value,)
    return arguments


def draw_settings(seed, number, statement):
    lines = []
    for name, values in (SETTINGS | statement.settings | FIXED_SETTINGS).items():
        if name in SYMMETRIC_SETTINGS and statement.unkeyed_growth > MOST_UNKEYED_GROWTH:
            values = values[:1]
        # One generator for each, so that adding a setting leaves the others' draws alone.
        value = random.Random(f"{seed} {number} {name}").choice(values)
        lines.append(f"SET {name} = '{value}';\n")
    return "".join(lines) + "SET adaptive_join.enabled = force;\n"


def or_defaults(rng, settings):
    """Return the settings, or at times the defaults apart from those of --set."""
    if rng.random() >= DEFAULTS_SHARE:
        return settings
    return "".join(f"SET {name} = '{value}';\n" for name, (value,) in FIXED_SETTINGS.items())


def draw_unforced(seed, number, settings):
    """Return the settings of a second run, if the query is to have one."""
    rng = random.Random(f"{seed} unforced {number}")
    if rng.random() >= UNFORCED_SHARE:
        return ""
    return f"RESET ALL; SET jit = off;\n{or_defaults(rng, settings)}" \
           "SET adaptive_join.enabled = on;\n"


def load_tables(connection, seed, schema_number):
    with_icu = bool(connection.run("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"))
    tables, statements = make_tables(random.Random(f"{seed} tables {schema_number}"), with_icu)
    dense_tables, more = make_dense_tables(random.Random(f"{seed} dense {schema_number}"), with_icu)
    partitioned, last = make_partitioned_tables(random.Random(f"{seed} parts {schema_number}"))
    connection.run("RESET ALL; SET client_min_messages = warning;"
                   "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    for statement in ([COLLATION] if with_icu else []) + statements + more + last:
        connection.run(statement)
    connection.run(ALLOW_WORKERS)
    return tables, dense_tables, partitioned


def rolled_back(connection, script):
    # After an error, psql goes on to the next statement.
    return connection.run(f"BEGIN;\n{script};\nROLLBACK; DEALLOCATE ALL")


def stock_rows(connection, statement):
    """Return stock's answer, or None if it has none that is small and quick enough."""
    # Disabled plan types look costly enough to be compiled, which is slow.
    connection.run("RESET ALL; SET jit = off; SET adaptive_join.enabled = off;"
                   "SET max_parallel_workers_per_gather = 0;"
                   f"SET statement_timeout = '{STOCK_TIMEOUT}'")
    script = statement.script()
    if statement.reference:
        # The CTE keeps the limit from changing the plan.
        script = f"WITH answer AS MATERIALIZED ({statement.reference})\n" \
                 f"SELECT * FROM answer LIMIT {MOST_ROWS}"
    try:
        rows = rolled_back(connection, script)
    except QueryError as error:
        if any(reason in str(error) for reason in REASONS_TO_SKIP):
            # A timeout at the very end of a statement cancels the ROLLBACK instead.
            with contextlib.suppress(QueryError):
                connection.run("ROLLBACK; DEALLOCATE ALL")
            return None
        raise
    return rows if len(rows) < MOST_ROWS else None


def executed_plan(connection, statement):
    explain = f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {statement.sql}"
    text = rolled_back(connection, f"{statement.before};\n{explain}")[0][0]
    # For MERGE into partitions, PostgreSQL itself puts these keys inside an array.
    text = re.sub(r'"Tuples Inserted":[^]}]*"Tuples Skipped": -?\d+(?=\s*])', "{}", text)
    try:
        return json.loads(text)[0]["Plan"]
    except json.JSONDecodeError as error:
        line = text.splitlines()[error.lineno - 1].strip()
        raise QueryError(f"EXPLAIN's JSON is invalid at {line!r}") from None


def check(connection, statement, settings, examine, tally, unforced=""):
    reference = stock_rows(connection, statement)
    if reference is None:
        tally["skipped"] += 1
        return
    connection.run(f"SET statement_timeout = '{EDDY_TIMEOUT}';\n{settings}")
    statement.judge(reference, rolled_back(connection, statement.script()))
    if examine:
        tally.update(features(executed_plan(connection, statement)))
        tally["returned rows"] += bool(reference)
        tally["examined"] += 1
    if unforced:
        try:
            connection.run(f"{unforced}SET statement_timeout = '{EDDY_TIMEOUT}'")
            statement.judge(reference, rolled_back(connection, statement.script()))
            if examine:
                found = features(executed_plan(connection, statement))
                tally["ran in an eddy under on"] += "ran in an eddy" in found
        except (Mismatch, QueryError) as error:
            raise type(error)(f"under on: {error}") from None
    tally["passed"] += 1


def numbers_to_run(arguments):
    if arguments.replay is None:
        return range(arguments.queries)
    if arguments.only:
        return [arguments.replay]
    first_write = arguments.replay - arguments.replay % QUERIES_PER_SCHEMA + READS_PER_SCHEMA
    return range(min(first_write, arguments.replay), arguments.replay + 1)


def run_queries(connection, arguments, tallies):
    seed, tables = arguments.seed, None
    rotation = arguments.only or ROTATION
    only = f" --only {' '.join(arguments.only)}" if arguments.only else ""
    for number in numbers_to_run(arguments):
        schema_number, position = divmod(number, QUERIES_PER_SCHEMA)
        if tables is None or position == 0:
            tables, *other_tables = load_tables(connection, seed, schema_number)
        rng = random.Random(f"{seed} query {number}")
        if arguments.only or position < READS_PER_SCHEMA:
            topic = rotation[number % len(rotation)]
            statement = make_read(rng, topic, tables, *other_tables)
        else:
            topic, statement = GENERAL, make_write(Scope(rng, tables))
        settings = draw_settings(seed, number, statement)
        unforced = draw_unforced(seed, number, settings)
        listing = "".join(f"{run}BEGIN;\n{statement.script()};\nROLLBACK;\n"
                          for run in (settings, unforced) if run)
        if number == arguments.replay:
            print(listing, flush=True)
        try:
            check(connection, statement, settings, number in EXAMINED[topic], tallies[topic],
                  unforced)
        except (Mismatch, QueryError) as error:
            tallies[topic]["failed"] += 1
            print(f"FAILED: --seed {seed}{only} --replay {number}\n{error}", flush=True)
            if number != arguments.replay:
                print(listing, flush=True)
            if isinstance(error, ConnectionLost):
                return


def check_shares(topic, tally, settings_fixed):
    total, least_shares = tally["examined"], LEAST_SHARES[topic]
    print(f"Of {total} queries examined on the topic {topic}:")
    for name in least_shares:
        print(f"{tally[name]:7} {name}")
    print(f"{tally['skipped']} skipped as too large or slow for stock")
    if tally["skipped"] > max(tally["passed"], SAMPLE[topic]) * MOST_SKIPPED:
        print("FAILED: too many queries were skipped")
        tally["failed"] += 1
    # A fixed setting may rule a feature out.
    names = ("ran in an eddy", "returned rows") if settings_fixed else least_shares
    for name in names:
        if total >= SAMPLE[topic] and tally[name] < least_shares[name] * total:
            print(f"FAILED: fewer than {least_shares[name]:.1%} of the queries {name}")
            tally["failed"] += 1


def drop_database(database):
    try:
        with Connection() as connection:
            connection.run(f"DROP DATABASE {database} WITH (FORCE)")
    except QueryError as error:
        print(f"could not drop database {database}: {error}", file=sys.stderr)


@contextlib.contextmanager
def own_database(keep):
    """Yield a connection to a new database, with the extension loaded."""
    database = f"adaptive_join_random_{os.getpid()}"
    with Connection() as connection:
        connection.run(f"CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'")
    try:
        with compiled(SHARING_WAITS) as waits, Connection(database) as connection:
            connection.run(f"LOAD 'adaptive_join'; LOAD '{waits}'")
            yield connection
    finally:
        if keep:
            print(f"kept database {database}")
        else:
            drop_database(database)


def main():
    arguments = parse_arguments(__doc__, TOPICS, 1360)
    tallies = defaultdict(Counter)
    with own_database(arguments.keep) as connection:
        run_queries(connection, arguments, tallies)
    for topic, tally in tallies.items():
        check_shares(topic, tally, bool(arguments.set))
    tally = sum(tallies.values(), Counter())
    print(f"{tally['passed']} passed, {tally['failed']} failed")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except QueryError as failure:
        sys.exit(str(failure))
