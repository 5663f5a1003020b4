#!/usr/bin/env python3
"""Run sqllogictest files, plain or .xz, with the eddy forced.

Connects through psql as a superuser (PGHOST, PGPORT, PGUSER, PGDATABASE). Each file runs in a
schema of its own, which is dropped afterwards.
"""

import argparse
import hashlib
import itertools
import lzma
import os
import re
import sys
from collections import Counter

from psql import Connection, ConnectionLost, QueryError

ENGINE = "postgresql"
HASHED_RESULT = re.compile(r"\d+ values hashing to [0-9a-f]{32}")


class Failure(Exception):
    """A record did not do what its file says."""


def read_records(path):
    """Yield (line number, lines) for each record that applies to PostgreSQL."""
    with (lzma.open if path.endswith(".xz") else open)(path, "rt", encoding="utf-8") as file:
        numbered = [(number, line.rstrip("\r\n")) for number, line in enumerate(file, 1)
                    if not line.startswith("#")]
    for filled, group in itertools.groupby(numbered, lambda item: bool(item[1])):
        if not filled:
            continue
        numbers, lines = zip(*group)
        applies = True
        while lines and lines[0].startswith(("skipif ", "onlyif ")):
            condition, engine = lines[0].split()[:2]
            applies &= (engine == ENGINE) == (condition == "onlyif")
            lines = lines[1:]
        if applies and lines:
            yield numbers[0], lines


def render(value, kind):
    """Spell a value as the format does for a column of kind I, R or T."""
    if value is None:
        return "NULL"
    if kind == "T":
        return re.sub(r"[^ -~]", "@", value) or "(empty)"
    number = {"t": "1", "f": "0"}.get(value, value)
    try:
        if kind == "R":
            return f"{float(number):.3f}"
        return str(int(number if number.lstrip("-").isdigit() else float(number)))
    except (ValueError, OverflowError):
        return value


def result_values(rows, kinds, order):
    if any(len(row) != len(kinds) for row in rows):
        raise Failure(f"expected {len(kinds)} columns, got {len(rows[0])}")
    rows = [[render(value, kind) for value, kind in zip(row, kinds)] for row in rows]
    if order == "rowsort":
        rows.sort()
    values = [value for row in rows for value in row]
    return sorted(values) if order == "valuesort" else values


def check_statement(connection, lines):
    must_fail = lines[0].split()[1:2] == ["error"]
    try:
        connection.run("\n".join(lines[1:]))
    except QueryError as error:
        if not must_fail or isinstance(error, ConnectionLost):
            raise
    else:
        if must_fail:
            raise Failure("expected an error")


def check_query(connection, lines, labelled):
    """Check a query's result, and return whether an eddy runs it."""
    _, kinds, order, label = (lines[0].split() + [None] * 3)[:4]
    if not kinds:
        raise Failure("the query line names no column types")
    divider = lines.index("----") if "----" in lines else len(lines)
    query, expected = "\n".join(lines[1:divider]), list(lines[divider + 1:])
    values = result_values(connection.run(query), kinds, order)
    digest = hashlib.md5("".join(f"{value}\n" for value in values).encode()).hexdigest()
    if len(expected) == 1 and HASHED_RESULT.fullmatch(expected[0]):
        values = [f"{len(values)} values hashing to {digest}"]
    if values != expected:
        raise Failure(f"expected {expected[:12]}\ngot {values[:12]}")
    if label and labelled.setdefault(label, digest) != digest:
        raise Failure(f"differs from the first query labelled {label}")
    return connection.runs_an_eddy(query)


def run_file(connection, path):
    tally, labelled = Counter(), {}
    for number, lines in read_records(path):
        kind = lines[0].partition(" ")[0]
        try:
            if kind == "halt":
                break
            if kind == "statement":
                check_statement(connection, lines)
            elif kind == "query":
                tally["eddies"] += check_query(connection, lines, labelled)
                tally["passed"] += 1
            elif kind != "hash-threshold":
                raise Failure("unknown kind of record")
        except (Failure, QueryError) as error:
            tally["failed"] += 1
            print(f"FAILED: {path}:{number}", *lines[:40], error, "", sep="\n", flush=True)
            if isinstance(error, ConnectionLost):
                raise
    print(f"{path}: {tally['eddies']} of {tally['passed']} right answers came from an eddy")
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE",
                        help="a setting, such as adaptive_join.routing=random; may be repeated")
    arguments = parser.parse_args()
    schema = f"sqllogictest_{os.getpid()}"
    tally = Counter()
    with Connection() as connection:
        # Joins of dozens of tables without statistics look costly enough to compile.
        connection.run("LOAD 'adaptive_join'; SET adaptive_join.enabled = force;"
                       f"SET jit = off; SET search_path = {schema}")
        for setting in arguments.set:
            name, _, value = setting.replace("'", "''").partition("=")
            connection.run(f"SELECT set_config('{name}', '{value}', false)")
        for path in arguments.files:
            connection.run(f"CREATE SCHEMA {schema}")
            try:
                tally += run_file(connection, path)
            finally:
                with Connection() as cleaner:
                    cleaner.run(f"DROP SCHEMA {schema} CASCADE")
    if not tally["eddies"]:
        print("FAILED: no query ran in an eddy")
        tally["failed"] += 1
    print(f"{tally['passed']} passed, {tally['failed']} failed")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, lzma.LZMAError, QueryError) as failure:
        sys.exit(str(failure))
