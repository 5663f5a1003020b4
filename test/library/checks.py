"""Helpers for programs that consist of named checks on plans and answers."""

import argparse
import json
import time
from collections import Counter
from contextlib import contextmanager

from psql import Connection, QueryError

PATIENCE_SECONDS = 30


class Failure(Exception):
    pass


class Skipped(Exception):
    """This machine or installation cannot run the check."""


def require(condition, complaint):
    if not condition:
        raise Failure(complaint)


def value(connection, query):
    return connection.run(query)[0][0]


def wait_for(connection, condition):
    end = time.monotonic() + PATIENCE_SECONDS
    while value(connection, f"SELECT {condition}") != "t":
        require(time.monotonic() < end, f"waited in vain for {condition}")
        time.sleep(0.01)


def error_of(connection, query):
    try:
        connection.run(query)
    except QueryError as error:
        return str(error)
    return "no error"


def session(*settings):
    """Small joins too start their eddy at once, unless the settings say otherwise."""
    connection = Connection()
    connection.run(f"SET statement_timeout = '{PATIENCE_SECONDS}s'; SET jit = off;"
                   "SET adaptive_join.stock_budget = 0")
    for setting in settings:
        connection.run(f"SET {setting}")
    return connection


@contextmanager
def changed(connection, change):
    connection.run(f"BEGIN; {change}")
    try:
        yield
    finally:
        connection.run("ROLLBACK")


def nodes_of(node):
    yield node
    for child in node.get("Plans", ()):
        yield from nodes_of(child)


def plan_of(connection, query, options="VERBOSE"):
    return json.loads(value(connection, f"EXPLAIN ({options}, FORMAT JSON) {query}"))[0]["Plan"]


def eddies_in(plan):
    return [node for node in nodes_of(plan) if node.get("Custom Plan Provider") == "Eddy"]


def as_stock(connection, function, query):
    setting = value(connection, "SHOW adaptive_join.enabled")
    connection.run("SET adaptive_join.enabled = off")
    result = function(query)
    connection.run(f"SET adaptive_join.enabled = {setting}")
    return result


def require_stock_rows(connection, query, rows):
    require(Counter(rows) == Counter(as_stock(connection, connection.run, query)),
            f"the rows are not stock's: {query}")


def run_checks(module, prepare=None):
    """Run the functions named check_* among a module's globals, and return an exit status."""
    checks = {name.removeprefix("check_"): function for name, function in module.items()
              if name.startswith("check_")}
    parser = argparse.ArgumentParser(description=module["__doc__"])
    parser.add_argument("--only", action="append", choices=checks, help="default: all")
    chosen = parser.parse_args().only or checks
    if prepare:
        prepare()
    failed = False
    for name in filter(chosen.__contains__, checks):
        try:
            checks[name]()
            print(f"{name}: ok", flush=True)
        except Skipped as reason:
            print(f"{name}: SKIPPED: {reason}", flush=True)
        except (Failure, QueryError, json.JSONDecodeError) as error:
            print(f"{name}: FAILED: {error}", flush=True)
            failed = True
    return 1 if failed else 0
