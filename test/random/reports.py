#!/usr/bin/env python3
"""Compare the extension with stock PostgreSQL on random aggregates, top-Ns and formulas.

Each statement runs under the same settings three times: off, forced and on. Connects as queries.py
does. A statement, its tables and its settings depend only on the seed, the statement's number
and --only.
"""

import random

from modes import Suite, run_suite
from queries import ALLOW_WORKERS, executed_plan
from reports_features import LEAST_SHARES, report_features
from reports_statements import Reporter
from reports_tables import ZONES, make_report_tables
from trials import same_ending

ROTATION = (*LEAST_SHARES, "aggregates", "formulas")
QUERIES_PER_SCHEMA = 22 * len(ROTATION)

SETTINGS = {"adaptive_join.stock_budget": (0, 0, 0, -1, -1, 500),
            "adaptive_join.aggregate_pushdown": ("on",) * 19 + ("off",),
            "adaptive_join.batch_size": (1, 2, 7, 63, 64, 65, 256, 1024, 1024, 1024, 4096),
            "work_mem": ("64kB", "64kB", "256kB", "4MB", "4MB"),
            "hash_mem_multiplier": (1, 2),
            "max_parallel_workers_per_gather": (0,) * 8 + (1, 3),
            "parallel_leader_participation": ("on", "on", "off"),
            "enable_partitionwise_aggregate": ("off", "off", "on"),
            "timezone": ZONES}


def load_tables(connection, seed, schema_number):
    facts, statements = make_report_tables(random.Random(f"{seed} report tables {schema_number}"))
    connection.run("RESET ALL; SET client_min_messages = warning; DROP SCHEMA public CASCADE;"
                   "CREATE SCHEMA public")
    for statement in (*statements, ALLOW_WORKERS):
        connection.run(statement)
    return facts


def make_statement(rng, topic, facts):
    statement = getattr(Reporter(rng, facts), topic)()
    statement.settings = SETTINGS | statement.settings
    return statement


def judge(statement, stock, ours):
    """Of several errors, any may come first. A plan may also drop the rows that would fail."""
    if stock.sqlstate and (ours.sqlstate in statement.sqlstates if ours.sqlstate
                           else not statement.is_certain):
        return
    same_ending("the statement", stock, ours)
    statement.judge(stock.rows, ours.rows)


def examine(connection, statement, mode):
    found = report_features(executed_plan(connection, statement), statement.keys_written)
    return {f"{name} under on" for name in found} if mode == "on" else found


if __name__ == "__main__":
    run_suite(Suite(__doc__, "report", LEAST_SHARES, ROTATION, QUERIES_PER_SCHEMA,
                    2 * QUERIES_PER_SCHEMA, load_tables, make_statement, judge, examine))
