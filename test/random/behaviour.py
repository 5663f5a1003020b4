#!/usr/bin/env python3
"""Compare errors, side effects and open cursors with stock PostgreSQL's on random joins.

These depend on stock's plan, so each query runs under the same settings three times: with the
eddy off, forced and on. Connects as queries.py does. A query, its tables and its settings
depend only on the seed, the query's number and --only.
"""

import random
import sys
from collections import Counter, defaultdict

from answers import Mismatch
from cursors import Cursors
from effects import SETUP, Effects
from errors import Errors
from psql import ConnectionLost, QueryError
from queries import EDDY_TIMEOUT, draw_settings, or_defaults, own_database, parse_arguments
from trap_tables import make_trap_tables

TOPICS = {"errors": Errors, "effects": Effects, "cursors": Cursors}
ROTATION = ("errors", "effects", "errors", "cursors")
MODES = ("force", "on")
QUERIES_PER_SCHEMA = 120
# With fewer of a topic, a run may miss a share by chance.
SAMPLE = 100


def load_tables(connection, seed, schema_number):
    tables, statements = make_trap_tables(random.Random(f"{seed} traps {schema_number}"))
    connection.run("RESET ALL; SET client_min_messages = warning;"
                   "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    for statement in statements + [SETUP]:
        connection.run(statement)
    return tables


def under(mode, connection, method, *arguments):
    connection.run(f"BEGIN; SET LOCAL adaptive_join.enabled = {mode}")
    try:
        return method(connection, *arguments)
    except ConnectionLost:
        connection = None
        raise
    finally:
        if connection:
            connection.run("ROLLBACK")


def check(connection, trial, settings, tally):
    # Disabled plan types look costly enough to be compiled, which is slow.
    connection.run("RESET ALL; SET client_min_messages = warning; SET jit = off;"
                   f"SET statement_timeout = '{EDDY_TIMEOUT}';\n{settings}")
    mode = "off"
    try:
        stock = under(mode, connection, trial.observe)
        for mode in MODES:
            eddy = under(mode, connection, trial.observe)
            under("off", connection, trial.judge, stock, eddy)
            tally.update(f"{name} under {mode}"
                         for name in under(mode, connection, trial.features, stock, eddy))
    except (Mismatch, QueryError) as error:
        raise type(error)(f"under {mode}: {error}") from None
    tally["passed"] += 1


def run_queries(connection, arguments, tallies):
    seed, tables = arguments.seed, None
    rotation = arguments.only or ROTATION
    only = f" --only {' '.join(arguments.only)}" if arguments.only else ""
    connection.run("\\set VERBOSITY verbose")
    for number in range(arguments.queries) if arguments.replay is None else [arguments.replay]:
        schema_number, position = divmod(number, QUERIES_PER_SCHEMA)
        if tables is None or position == 0:
            tables = load_tables(connection, seed, schema_number)
        rng, topic = random.Random(f"{seed} trial {number}"), rotation[number % len(rotation)]
        trial = TOPICS[topic](rng, tables)
        settings = or_defaults(rng, draw_settings(seed, number, trial))
        listing = f"{settings}BEGIN;\n{trial.script()};\nROLLBACK;\n"
        if number == arguments.replay:
            print(listing, flush=True)
        try:
            check(connection, trial, settings, tallies[topic])
        except (Mismatch, QueryError) as error:
            tallies[topic]["failed"] += 1
            print(f"FAILED: --seed {seed}{only} --replay {number}\n{error}", flush=True)
            if number != arguments.replay:
                print(listing, flush=True)
            if isinstance(error, ConnectionLost):
                return


def check_shares(topic, tally):
    total = tally["passed"] + tally["failed"]
    print(f"Of {total} queries on the topic {topic}:")
    for feature, share in TOPICS[topic].LEAST_SHARES.items():
        for name in (f"{feature} under {mode}" for mode in MODES):
            print(f"{tally[name]:7} {name}")
            if total >= SAMPLE and tally[name] < share * total:
                print(f"FAILED: fewer than {share:.0%} of the queries {name}")
                tally["failed"] += 1


def main():
    arguments = parse_arguments(__doc__, TOPICS, 480)
    tallies = defaultdict(Counter)
    with own_database(arguments.keep) as connection:
        run_queries(connection, arguments, tallies)
    for topic, tally in tallies.items():
        check_shares(topic, tally)
    tally = sum(tallies.values(), Counter())
    print(f"{tally['passed']} passed, {tally['failed']} failed")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except QueryError as failure:
        sys.exit(str(failure))
