"""Run a suite's statements off, forced and on, each time under the same random settings."""

import contextlib
import random
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Callable

from answers import Mismatch
from psql import ConnectionLost, QueryError
from queries import (EDDY_TIMEOUT, MOST_ROWS, MOST_SKIPPED, STOCK_TIMEOUT, draw_settings,
                     own_database, parse_arguments)
from trials import attempt

# With fewer of a topic examined, a run may miss a share by chance.
SAMPLE = 40
# EXPLAIN ANALYZE runs a statement once more, so later ones are not examined for features.
EXAMINED = 3000

# This keeps stock's plan until it has done real work, as users' settings do.
UNFORCED = "RESET adaptive_join.stock_budget;\n"
TIMED_OUT, UNSUPPORTED = "57014", "0A000"


@dataclass
class Suite:
    description: str
    # This goes into each statement's seed.
    name: str
    # For each topic, the least share of its statements that must reach each feature
    least_shares: dict
    rotation: tuple
    queries_per_schema: int
    default_queries: int
    # (connection, seed, schema_number) -> tables
    load_tables: Callable
    # (rng, topic, tables) -> statement
    make_statement: Callable
    # (statement, stock's outcome, ours), which raises Mismatch
    judge: Callable
    # (connection, statement, mode) -> names of features
    examine: Callable


def outcome(connection, script):
    try:
        return attempt(connection, f"BEGIN;\n{script};\nROLLBACK; DEALLOCATE ALL")
    finally:
        # A timeout at the very end of a statement cancels the ROLLBACK instead.
        with contextlib.suppress(QueryError):
            connection.run("SET client_min_messages = error; ROLLBACK; DEALLOCATE ALL;"
                           "SET client_min_messages = warning")


def stock_outcome(connection, statement):
    """Return None if stock has no answer that is small and quick enough."""
    connection.run(f"SET adaptive_join.enabled = off; SET statement_timeout = '{STOCK_TIMEOUT}'")
    reference = replace(statement, sql=statement.reference or statement.sql)
    stock = outcome(connection, reference.script())
    connection.run(f"SET statement_timeout = '{EDDY_TIMEOUT}'")
    if (stock.sqlstate == TIMED_OUT or len(stock.rows) >= MOST_ROWS
            or stock.sqlstate == UNSUPPORTED and "FULL JOIN" in stock.message):
        return None
    if stock.sqlstate and stock.sqlstate not in getattr(statement, "sqlstates", ()):
        raise Mismatch(f"stock {stock.message}")
    return stock


def check(suite, connection, statement, settings, runs, is_examined, tally):
    # Disabled plan types look costly enough to be compiled, which is slow.
    connection.run(f"RESET ALL; SET client_min_messages = warning; SET jit = off;\n{settings}")
    stock = stock_outcome(connection, statement)
    if stock is None:
        tally["skipped"] += 1
        return
    for mode, change in runs.items():
        try:
            connection.run(change)
            suite.judge(statement, stock, outcome(connection, statement.script()))
            if is_examined and not stock.sqlstate:
                tally.update(suite.examine(connection, statement, mode))
        except (Mismatch, QueryError) as error:
            raise type(error)(f"under {mode}: {error}") from None
    if is_examined:
        tally.update({"examined": 1, "returned rows": bool(stock.rows),
                      "failed in stock": bool(stock.sqlstate),
                      "had too many rows": stock.sqlstate == "21000"})
    tally["passed"] += 1


def run_queries(suite, connection, arguments, tallies):
    seed, tables = arguments.seed, None
    rotation = arguments.only or suite.rotation
    options = (f" --only {' '.join(arguments.only)}" if arguments.only else "") + "".join(
        f" --set {setting}" for setting in arguments.set)
    connection.run("\\set VERBOSITY verbose")
    for number in range(arguments.queries) if arguments.replay is None else [arguments.replay]:
        schema_number, position = divmod(number, suite.queries_per_schema)
        if tables is None or position == 0:
            tables = suite.load_tables(connection, seed, schema_number)
        rng = random.Random(f"{seed} {suite.name} {number}")
        topic = rotation[number % len(rotation)]
        statement = suite.make_statement(rng, topic, tables)
        settings = draw_settings(seed, number, statement)
        runs = {"force": "SET adaptive_join.enabled = force;\n",
                "on": UNFORCED * (not arguments.set and rng.random() < 0.4)
                + "SET adaptive_join.enabled = on;\n"}
        listing = (f"{settings}BEGIN;\n{statement.script()};\nROLLBACK;\n"
                   f"-- And again after:\n{runs['on']}")
        if number == arguments.replay:
            print(listing, flush=True)
        try:
            check(suite, connection, statement, settings, runs, number < EXAMINED, tallies[topic])
        except (Mismatch, QueryError) as error:
            tallies[topic]["failed"] += 1
            print(f"FAILED: --seed {seed}{options} --replay {number}\n{error}", flush=True)
            if number != arguments.replay:
                print(listing, flush=True)
            if isinstance(error, ConnectionLost):
                return


def check_shares(suite, topic, tally, settings_fixed):
    total = tally["examined"]
    print(f"Of {total} statements examined on the topic {topic}:")
    for name, share in suite.least_shares[topic].items():
        print(f"{tally[name]:7} {name}")
        # A fixed setting may rule a feature out.
        if total >= SAMPLE and not settings_fixed and tally[name] < share * total:
            print(f"FAILED: fewer than {share:.0%} of the statements {name}")
            tally["failed"] += 1
    print(f"{tally['skipped']} skipped as too large or slow for stock")
    if tally["skipped"] > max(tally["passed"], SAMPLE) * MOST_SKIPPED:
        print("FAILED: too many statements were skipped")
        tally["failed"] += 1


def run_suite(suite):
    arguments = parse_arguments(suite.description, suite.least_shares, suite.default_queries)
    tallies = defaultdict(Counter)
    try:
        with own_database(arguments.keep) as connection:
            run_queries(suite, connection, arguments, tallies)
    except QueryError as failure:
        sys.exit(str(failure))
    for topic, tally in tallies.items():
        check_shares(suite, topic, tally, bool(arguments.set))
    tally = sum(tallies.values(), Counter())
    print(f"{tally['passed']} passed, {tally['failed']} failed")
    sys.exit(1 if tally["failed"] else 0)
