#!/usr/bin/env python3
"""Run sqlsmith's statements with the eddy forced, on random tables and under random settings.

A statement fails the test if it crashes the server, or gives an internal error or a warning that
it does not give with the eddy off. Start this through test/random/sqlsmith.sh.
"""

import argparse
import os
import random
import re
import subprocess
import sys
from collections import Counter

from psql import Connection, ConnectionLost, QueryError
from queries import SETTINGS, drop_database, load_tables

# Writes that are rolled back leave dead rows, so the tables are made anew now and then.
STATEMENTS_PER_SCHEMA = 5000
STATEMENTS_PER_SETTINGS = 20
TIMEOUT = "50ms"
# Stock must get as far as the eddy did.
STOCK_TIMEOUT = "10s"
LEAST_SHARE_WITH_EDDY = 0.02

EDDY = "Custom Scan (Eddy)"
# An internal error, or a warning without a code of its own, which is how a leak is reported.
FAULT = re.compile(r"(?:ERROR:  XX...|WARNING:  01000): (.*)")
SYNTAX_OR_TYPE_ERROR = "ERROR:  42"
# Stock must meet the same rows as the eddy did.
SAMPLE = re.compile(r"tablesample \w+ \([\d.]+\)")


def generate(database, seed, count):
    """Yield sqlsmith's statements. If it ran them itself, it would allow each a whole second."""
    command = ["sqlsmith", f"--target=dbname={database}", "--exclude-catalog", "--dry-run",
               f"--seed={seed}", f"--max-queries={count}"]
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as sqlsmith:
        lines = []
        for line in sqlsmith.stdout:
            lines.append(line)
            if line.endswith(";\n"):
                yield SAMPLE.sub(r"\g<0> repeatable (1)", "".join(lines))
                lines = []
    if sqlsmith.returncode != 0:
        sys.exit(f"failed: {' '.join(command)}")


def roll_back(connection):
    try:
        connection.run("ROLLBACK")
    except QueryError as error:
        if "no transaction in progress" not in str(error):
            raise


def attempt(connection, statement, enabled="force", timeout=TIMEOUT):
    """Return the statement's output and the server's complaints, one of which is empty."""
    try:
        rows = connection.run(f"BEGIN\\; SET LOCAL adaptive_join.enabled = {enabled}\\;"
                              f"SET LOCAL statement_timeout = '{timeout}';\n{statement}ROLLBACK")
    except ConnectionLost:
        raise
    except QueryError as error:
        # A timeout that comes late can cancel the ROLLBACK itself.
        if "statement timeout" in str(error):
            roll_back(connection)
        return "", str(error)
    return "\n".join(row[0] for row in rows), ""


def faults(messages):
    return {re.sub(r"\d+", "N", text) for text in FAULT.findall(messages)}


def check(connection, statement, tally):
    """Return the messages if the eddy is to blame for them."""
    analyze = f"EXPLAIN (ANALYZE, TIMING OFF) {statement}"
    plan, messages = attempt(connection, analyze)
    if not messages:
        tally["ran to their end"] += 1
        tally["ran to their end with an eddy in the plan"] += EDDY in plan
    elif SYNTAX_OR_TYPE_ERROR not in messages:
        tally["timed out"] += "statement timeout" in messages
        plan, more = attempt(connection, f"EXPLAIN {statement}")
        messages += f"\n{more}"
    tally["planned an eddy"] += EDDY in plan
    if not faults(messages):
        return None
    if faults(messages) <= faults(attempt(connection, analyze, "off", STOCK_TIMEOUT)[1]):
        tally["gave the same internal error or warning as stock"] += 1
        return None
    return messages


def run_schema(database, role, seed, schema_number, count, tally):
    rng = random.Random(f"{seed} sqlsmith {schema_number}")
    with Connection(database) as connection:
        connection.run("LOAD 'adaptive_join'")
        load_tables(connection, seed, schema_number)
        connection.run(f"GRANT USAGE ON SCHEMA public TO {role};"
                       f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role};"
                       f"SET jit = off; SET SESSION AUTHORIZATION {role};\n\\set VERBOSITY verbose")
        for number, statement in enumerate(generate(database, rng.getrandbits(31), count)):
            if number % STATEMENTS_PER_SETTINGS == 0:
                settings = "".join(f"SET {name} = '{rng.choice(values)}';\n"
                                   for name, values in SETTINGS.items())
                connection.run(settings)
            listing = f"-- seed {seed}, schema {schema_number}\n{settings}{statement}"
            tally["statements"] += 1
            try:
                messages = check(connection, statement, tally)
            except ConnectionLost as error:
                sys.exit(f"FAILED: {error}\n{listing}")
            if messages:
                tally["failed"] += 1
                print(f"FAILED: {messages}\n{listing}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--statements", type=int, default=100000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    arguments = parser.parse_args()
    if arguments.statements < 1:
        parser.error("--statements must be at least 1")
    database = role = f"adaptive_join_sqlsmith_{os.getpid()}"
    tally = Counter(statements=0, failed=0)
    with Connection() as connection:
        connection.run(f"CREATE ROLE {role};"
                       f"CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'")
    for number, first in enumerate(range(0, arguments.statements, STATEMENTS_PER_SCHEMA)):
        count = min(STATEMENTS_PER_SCHEMA, arguments.statements - first)
        run_schema(database, role, arguments.seed, number, count, tally)
        print(", ".join(f"{total} {name}" for name, total in tally.items()), flush=True)
    drop_database(database)
    with Connection() as connection:
        connection.run(f"DROP ROLE {role}")
    if tally["statements"] < arguments.statements:
        sys.exit("FAILED: sqlsmith wrote too few statements")
    if tally["planned an eddy"] < LEAST_SHARE_WITH_EDDY * tally["statements"]:
        sys.exit("FAILED: too few statements planned an eddy")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
