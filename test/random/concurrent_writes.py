#!/usr/bin/env python3
"""Compare the eddy with stock within one snapshot, while other connections write and VACUUM.

Connects through psql as a superuser, and works in a database of its own.
"""

import argparse
import os
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from psql import Connection, QueryError
from queries import SETTINGS, drop_database

ROWS = 4000
TABLES = ("a", "b", "c")
INDEXES = ("a (id)", "b (x, id)", "c (y)", "c USING hash (id)")
QUERIES = (
    "SELECT * FROM a JOIN b USING (x)",
    "SELECT a.id, b.id FROM a JOIN b ON b.x = a.id WHERE a.y % 50 = 0",
    "SELECT * FROM a JOIN b ON a.x = b.x JOIN c ON b.y = c.y",
    "SELECT * FROM a JOIN b ON a.y = b.y JOIN c ON b.id = c.x",
    "SELECT * FROM a LEFT JOIN c ON c.id = a.x AND c.y > a.y",
    "SELECT * FROM a WHERE x IN (SELECT y FROM b)",
    "SELECT * FROM c WHERE NOT EXISTS (SELECT FROM b WHERE b.x = c.x AND b.id > c.id)",
    "SELECT a.id FROM a JOIN b USING (x) ORDER BY a.id LIMIT 200",
)
# Updates that keep to their page and that do not, toasted values, and rows never committed
WRITES = (
    "UPDATE {table} SET note = md5(note) WHERE {some}",
    "UPDATE {table} SET x = (x * 7 + {n}) % {rows}, y = (y + {n}) % {rows} WHERE {some}",
    "UPDATE {table} SET note = repeat(md5(note), 100) WHERE id = {n}",
    "WITH gone AS (DELETE FROM {table} WHERE {some} RETURNING *) INSERT INTO {table} TABLE gone",
    "BEGIN; UPDATE {table} SET x = {n} WHERE {some}; ROLLBACK",
)
PAUSE_SECONDS = 0.005


def create_tables(connection):
    for table in TABLES:
        connection.run(f"""
            CREATE TABLE {table} (id int, x int, y int, note text) WITH (fillfactor = 80);
            ALTER TABLE {table} ALTER note SET STORAGE EXTERNAL;
            INSERT INTO {table} SELECT i, random() * {ROWS}, random() * {ROWS}, md5(i::text)
            FROM generate_series(1, {ROWS}) i""")
    connection.run("".join(f"CREATE INDEX ON {index};" for index in INDEXES) + "VACUUM ANALYZE")


def repeat(database, statements, seed, stop):
    """Run statements until told to stop, and return how many."""
    rng, count = random.Random(seed), 0
    with Connection(database) as connection:
        while not stop.wait(PAUSE_SECONDS):
            connection.run(rng.choice(statements).format(
                table=rng.choice(TABLES), some=f"id % 97 = {rng.randrange(97)}",
                n=rng.randrange(ROWS), rows=ROWS))
            count += 1
    return count


def compare(connection, rng, tally):
    query = f"SELECT count(*), sum(hashtext(q::text)) FROM ({rng.choice(QUERIES)}) q"
    settings = "".join(f"SET LOCAL {name} = '{rng.choice(values)}';\n"
                       for name, values in SETTINGS.items())
    connection.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL adaptive_join.enabled = off")
    expected = connection.run(query)
    connection.run(f"{settings}SET LOCAL adaptive_join.enabled = force")
    actual = connection.run(query)
    plan = connection.run(f"EXPLAIN (ANALYZE, TIMING OFF) {query}")
    connection.run("COMMIT; SET adaptive_join.enabled = off")
    plan = "\n".join(row[0] for row in plan)
    tally["joins"] += 1
    tally["with an eddy"] += "Custom Scan (Eddy)" in plan
    tally["that spilled"] += "Tuples Deferred" in plan
    tally["with lookups"] += "Index Lookups" in plan
    tally["whose answer changed meanwhile"] += connection.run(query) != expected
    if actual != expected:
        tally["failed"] += 1
        print(f"FAILED: {actual} for {expected}\n{settings}{query};\n{plan}", flush=True)


def run(database, seed, seconds, tally):
    rng, stop = random.Random(seed), threading.Event()
    with Connection(database) as connection, ThreadPoolExecutor() as pool:
        connection.run("LOAD 'adaptive_join'; SET jit = off")
        create_tables(connection)
        others = {"writes": pool.submit(repeat, database, WRITES, seed, stop),
                  "vacuums": pool.submit(repeat, database, ("VACUUM {table}",), seed, stop)}
        try:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                compare(connection, rng, tally)
        finally:
            stop.set()
        tally.update({name: other.result() for name, other in others.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    database, tally = f"adaptive_join_concurrent_{os.getpid()}", Counter()
    with Connection() as connection:
        connection.run(f"CREATE DATABASE {database}")
    try:
        run(database, arguments.seed, arguments.seconds, tally)
    finally:
        drop_database(database)
    failed = tally.pop("failed", 0)
    print(", ".join(f"{total} {name}" for name, total in tally.items()) + f"; {failed} failed")
    if not all(tally.values()):
        sys.exit("FAILED: a count is zero, so the run proves too little")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except QueryError as failure:
        sys.exit(str(failure))
