#!/usr/bin/env python3
"""Compare the extension with stock PostgreSQL on random subqueries, views and ORs.

Each statement runs under the same settings three times: off, forced and on. Connects as queries.py
does. A statement, its tables and its settings depend only on the seed, the statement's number,
--only and whether the server has ICU.
"""

import contextlib
import random
import sys
from collections import Counter, defaultdict
from dataclasses import replace

from answers import Mismatch
from effects import SETUP
from psql import ConnectionLost, QueryError
from queries import (ALLOW_WORKERS, EDDY_TIMEOUT, MOST_ROWS, MOST_SKIPPED, STOCK_TIMEOUT,
                     draw_settings, executed_plan, own_database, parse_arguments)
from subqueries_features import ADAPTED, LEAST_SHARES, has_limit, subquery_features
from subqueries_hazards import Hazard, make_fallible, make_volatile
from subqueries_statements import make_read, make_write
from subqueries_tables import make_subquery_tables
from trap_tables import make_trap_tables
from trials import attempt, same_ending

ROTATION = (*LEAST_SHARES, "scalars", "scalars", "laterals", "views", "fallible")
QUERIES_PER_SCHEMA = 10 * len(ROTATION)
# With fewer of a topic examined, a run may miss a share by chance.
SAMPLE = 40
# EXPLAIN ANALYZE runs a statement once more, so later ones are not examined for features.
EXAMINED = 3000

SETTINGS = {"adaptive_join.stock_budget": (-1,) * 4 + (0, 0, 3, 20, 100, 500, 3000, 20000),
            "hash_mem_multiplier": (1, 2)}
# This keeps stock's plan until it has done real work, as users' settings do.
UNFORCED = "RESET adaptive_join.stock_budget;\n"
TIMED_OUT, UNSUPPORTED = "57014", "0A000"


def load_tables(connection, seed, schema_number):
    with_icu = bool(connection.run("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"))
    tables, statements = make_subquery_tables(
        random.Random(f"{seed} subquery tables {schema_number}"), with_icu)
    traps, more = make_trap_tables(random.Random(f"{seed} subquery traps {schema_number}"))
    connection.run("RESET ALL; SET client_min_messages = warning; DROP SCHEMA public CASCADE;"
                   "CREATE SCHEMA public")
    for statement in (*statements, *more, SETUP, ALLOW_WORKERS):
        connection.run(statement)
    return tables, traps


def make_statement(rng, topic, tables, traps):
    if topic in ("fallible", "volatile"):
        statement = (make_fallible if topic == "fallible" else make_volatile)(rng, traps)
    else:
        statement = make_write(rng, tables) if topic == "writes" else make_read(rng, topic, tables)
    statement.settings = SETTINGS | statement.settings
    return statement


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


def judge(statement, stock, ours):
    """A plan may drop a row before an expression that would have failed for it."""
    if stock.sqlstate and not ours.sqlstate and isinstance(statement, Hazard) \
            and not statement.is_certain:
        return
    same_ending("the statement", stock, ours)
    statement.judge(stock.rows, ours.rows)


def examine(connection, statement, mode):
    plan = executed_plan(connection, statement)
    found = subquery_features(plan)
    if mode == "on":
        return {"adapted under on"} if found & ADAPTED else set()
    if "LATERAL" in statement.script() and not has_limit(plan):
        off = replace(statement, before=f"SET LOCAL adaptive_join.enabled = off;{statement.before}")
        if has_limit(executed_plan(connection, off)):
            found.add("dropped a limit")
    return found


def check(connection, statement, settings, runs, is_examined, tally):
    # Disabled plan types look costly enough to be compiled, which is slow.
    connection.run(f"RESET ALL; SET client_min_messages = warning; SET jit = off;\n{settings}")
    stock = stock_outcome(connection, statement)
    if stock is None:
        tally["skipped"] += 1
        return
    for mode, change in runs.items():
        try:
            connection.run(change)
            judge(statement, stock, outcome(connection, statement.script()))
            if is_examined and not stock.sqlstate:
                tally.update(examine(connection, statement, mode))
        except (Mismatch, QueryError) as error:
            raise type(error)(f"under {mode}: {error}") from None
    if is_examined:
        tally.update({"examined": 1, "returned rows": bool(stock.rows),
                      "failed in stock": bool(stock.sqlstate),
                      "had too many rows": stock.sqlstate == "21000"})
    tally["passed"] += 1


def run_queries(connection, arguments, tallies):
    seed, tables = arguments.seed, None
    rotation = arguments.only or ROTATION
    options = (f" --only {' '.join(arguments.only)}" if arguments.only else "") + "".join(
        f" --set {setting}" for setting in arguments.set)
    connection.run("\\set VERBOSITY verbose")
    for number in range(arguments.queries) if arguments.replay is None else [arguments.replay]:
        schema_number, position = divmod(number, QUERIES_PER_SCHEMA)
        if tables is None or position == 0:
            tables = load_tables(connection, seed, schema_number)
        rng, topic = random.Random(f"{seed} subquery {number}"), rotation[number % len(rotation)]
        statement = make_statement(rng, topic, *tables)
        settings = draw_settings(seed, number, statement)
        runs = {"force": "SET adaptive_join.enabled = force;\n",
                "on": UNFORCED * (not arguments.set and rng.random() < 0.4)
                + "SET adaptive_join.enabled = on;\n"}
        listing = (f"{settings}BEGIN;\n{statement.script()};\nROLLBACK;\n"
                   f"-- And again after:\n{runs['on']}")
        if number == arguments.replay:
            print(listing, flush=True)
        try:
            check(connection, statement, settings, runs, number < EXAMINED, tallies[topic])
        except (Mismatch, QueryError) as error:
            tallies[topic]["failed"] += 1
            print(f"FAILED: --seed {seed}{options} --replay {number}\n{error}", flush=True)
            if number != arguments.replay:
                print(listing, flush=True)
            if isinstance(error, ConnectionLost):
                return


def check_shares(topic, tally, settings_fixed):
    total = tally["examined"]
    print(f"Of {total} statements examined on the topic {topic}:")
    for name, share in LEAST_SHARES[topic].items():
        print(f"{tally[name]:7} {name}")
        # A fixed setting may rule a feature out.
        if total >= SAMPLE and not settings_fixed and tally[name] < share * total:
            print(f"FAILED: fewer than {share:.0%} of the statements {name}")
            tally["failed"] += 1
    print(f"{tally['skipped']} skipped as too large or slow for stock")
    if tally["skipped"] > max(tally["passed"], SAMPLE) * MOST_SKIPPED:
        print("FAILED: too many statements were skipped")
        tally["failed"] += 1


def main():
    arguments = parse_arguments(__doc__, LEAST_SHARES, 5 * QUERIES_PER_SCHEMA)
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
