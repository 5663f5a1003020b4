#!/usr/bin/env python3
"""Compare the extension with stock PostgreSQL on random subqueries, views and ORs.

Each statement runs under the same settings three times: off, forced and on. Connects as queries.py
does. A statement, its tables and its settings depend only on the seed, the statement's number,
--only and whether the server has ICU.
"""

import random
from dataclasses import replace

from effects import SETUP
from modes import Suite, run_suite
from queries import ALLOW_WORKERS, executed_plan
from subqueries_features import ADAPTED, LEAST_SHARES, has_limit, subquery_features
from subqueries_hazards import Hazard, make_fallible, make_volatile
from subqueries_statements import make_read, make_write
from subqueries_tables import make_subquery_tables
from trap_tables import make_trap_tables
from trials import same_ending

ROTATION = (*LEAST_SHARES, "scalars", "scalars", "laterals", "views", "fallible")
QUERIES_PER_SCHEMA = 10 * len(ROTATION)

SETTINGS = {"adaptive_join.stock_budget": (-1,) * 4 + (0, 0, 3, 20, 100, 500, 3000, 20000),
            "hash_mem_multiplier": (1, 2)}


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


def make_statement(rng, topic, schema):
    tables, traps = schema
    if topic in ("fallible", "volatile"):
        statement = (make_fallible if topic == "fallible" else make_volatile)(rng, traps)
    else:
        statement = make_write(rng, tables) if topic == "writes" else make_read(rng, topic, tables)
    statement.settings = SETTINGS | statement.settings
    return statement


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


if __name__ == "__main__":
    run_suite(Suite(__doc__, "subquery", LEAST_SHARES, ROTATION, QUERIES_PER_SCHEMA,
                    5 * QUERIES_PER_SCHEMA, load_tables, make_statement, judge, examine))
