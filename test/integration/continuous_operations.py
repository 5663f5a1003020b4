#!/usr/bin/env python3
"""Test continuous queries with the worker, crashes, dumps, pg_upgrade and replication.

Start this through scripts/with-server.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from checks import error_of, require, run_checks, value, wait_for
from psql import Connection
from servers import as_owner_of, restart, server

SETTINGS = ("shared_preload_libraries = adaptive_join", "max_prepared_transactions = 2",
            "wal_level = logical", "autovacuum = off")
TABLES = """
SET session_preload_libraries = adaptive_join; CREATE EXTENSION adaptive_join;
CREATE TABLE kinds (gone int, id int PRIMARY KEY, name text); ALTER TABLE kinds DROP gone;
CREATE TABLE items (id int PRIMARY KEY, kind int, price numeric) PARTITION BY HASH (id);
CREATE TABLE even PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE odd PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 1)"""
ROWS = """INSERT INTO kinds SELECT i, 'kind ' || i FROM generate_series(0, 4) i;
INSERT INTO items SELECT i, i % 5, i FROM generate_series(1, 100) i"""
QUERY = "SELECT name, count(*), sum(price) FROM items JOIN kinds k ON k.id = kind GROUP BY 1"
IS_CURRENT = f"""NOT EXISTS ((TABLE sums EXCEPT ALL {QUERY})
    UNION ALL ({QUERY} EXCEPT ALL TABLE sums))"""
CHANGE = "UPDATE items SET price = price + 1 WHERE id % 7 = 0"
WORKERS = ("(SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'adaptive_join refresher'"
           " AND datname = current_database())")
LEFT_BEHIND = """SELECT (SELECT count(*) FROM pg_class WHERE relname ~ '^adaptive_join_(log|state)')
    + (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^adaptive_join')
    + (SELECT count(*) FROM pg_event_trigger) + (SELECT count(*) FROM adaptive_join_refreshes)"""


def folder_of_server():
    return Path(os.environ["PGHOST"])


def create(connection, every="NULL", name="sums", query=QUERY):
    connection.run(f"SELECT adaptive_join_create_continuous('{name}', $q${query}$q$, {every})")


@contextmanager
def database(name, setup=f"{TABLES}; {ROWS}"):
    with Connection() as connection:
        connection.run(f"CREATE DATABASE {name} TEMPLATE template0")
    with Connection(name) as connection:
        connection.run(setup)
        yield connection


def status(connection, column, name="sums"):
    return value(connection, f"SELECT {column} FROM adaptive_join_continuous_queries"
                             f" WHERE name = '{name}'::regclass")


def refresh(connection, recomputes):
    connection.run("SET adaptive_join.enabled = force; SELECT adaptive_join_refresh('sums');"
                   "SET adaptive_join.enabled = off")
    require(value(connection, f"SELECT {IS_CURRENT}") == "t", "the result is not stock's")
    require((status(connection, "last_recomputed") == "t") == recomputes,
            f"the refresh should have had last_recomputed = {recomputes}")


def require_revival(connection):
    """Pending changes are applied, later ones are captured, and dropping leaves nothing."""
    refresh(connection, recomputes=True)
    connection.run(CHANGE)
    refresh(connection, recomputes=False)
    require("cannot change" in error_of(connection, "DELETE FROM sums"), "the guard is gone")
    require("depend" in error_of(connection, "DROP TABLE kinds"), "a table could be dropped")
    connection.run("DROP TABLE sums")
    require(value(connection, LEFT_BEHIND) == "0", "something is left behind")


def check_worker():
    with database("scheduled") as connection:
        require(value(connection, f"SELECT {WORKERS}") == "0", "a worker has nothing to do")
        create(connection, "'20 ms'", "ratios", "SELECT id, 1 / price AS ratio FROM items")
        create(connection, "'20 ms'")
        create(connection, "'1 hour'", "rare")
        connection.run("UPDATE items SET price = 0 WHERE id = 1")
        wait_for(connection, "EXISTS (SELECT FROM adaptive_join_continuous_queries"
                             " WHERE last_error = 'division by zero')")
        connection.run(CHANGE)
        wait_for(connection, IS_CURRENT)
        require(status(connection, "pending_changes", "rare") == "15", "a query ran early")
        connection.run("DELETE FROM items WHERE id = 1")
        wait_for(connection, "bool_and(last_error IS NULL) FROM adaptive_join_continuous_queries")
    for mode in ("fast", "immediate"):
        restart(folder_of_server(), mode)
        with Connection("scheduled") as connection:
            connection.run(CHANGE)
            wait_for(connection, IS_CURRENT)
    with Connection("scheduled") as connection:
        connection.run("DROP TABLE sums, ratios, rare")
        wait_for(connection, f"{WORKERS} = 0")
        create(connection, "'20 ms'")
        connection.run(CHANGE)
        wait_for(connection, IS_CURRENT)
    with Connection() as connection:
        connection.run("DROP DATABASE scheduled; CHECKPOINT")


def check_crash_with_a_prepared_transaction():
    with database("crashing") as connection:
        create(connection)
        connection.run(f"DELETE FROM items WHERE id = 2; BEGIN; {CHANGE}; PREPARE TRANSACTION 'p'")
    restart(folder_of_server(), "immediate")
    with Connection("crashing") as connection:
        refresh(connection, recomputes=True)
        refresh(connection, recomputes=True)
        create(connection, name="later")
        connection.run("COMMIT PREPARED 'p'; SELECT adaptive_join_refresh('later')")
        require(not connection.run(f"{QUERY} EXCEPT TABLE later"), "a new query has lost rows")
        connection.run("DROP TABLE later")
        require_revival(connection)


def restore(source, target, *options):
    dump = subprocess.run(["pg_dump", *options, source], stdout=subprocess.PIPE, check=True).stdout
    command = (["pg_restore", "--exit-on-error"] if "-Fc" in options
               else ["psql", "-Xq", "-o", os.devnull, "-v", "ON_ERROR_STOP=1"])
    subprocess.run([*command, "-d", target], input=dump, check=True)


def check_dump():
    with database("dumped") as connection:
        create(connection)
        connection.run(CHANGE)
    for name, options in [("plain", []), ("custom", ["-Fc"]), ("empty", ["--schema-only"])]:
        with database(name, "SELECT") as connection:
            restore("dumped", name, *options)
            connection.run(CHANGE)
            require_revival(connection)
    with database("unused", "SELECT") as connection:
        restore("dumped", "unused")
        connection.run("DROP TABLE sums")
        require(value(connection, LEFT_BEHIND) == "0", "something is left behind")


def check_restore_over_itself():
    """The dump drops everything by name first, among it a type that the log has."""
    with database("cleaned", f"""{TABLES.partition(" PARTITION BY")[0]}; {ROWS};
            CREATE SCHEMA app;
            CREATE TYPE app.mood AS ENUM ('glad'); CREATE DOMAIN app.code AS int NOT NULL;
            CREATE TABLE app.t (m app.mood, c app.code);
            INSERT INTO app.t VALUES ('glad', 1)""") as connection:
        create(connection)
        create(connection, name="app.q",
               query="SELECT DISTINCT a.m, b.c FROM app.t a LEFT JOIN app.t b ON b.c > a.c")
        for options in (["--schema=app"], []):
            restore("cleaned", "cleaned", "--clean", *options)
            connection.run("INSERT INTO app.t VALUES ('glad', 2);"
                           "SELECT adaptive_join_refresh('app.q')")
            require(value(connection, "SELECT count(*) FROM app.q") == "2", "rows are missing")
        connection.run("DROP TABLE app.q")
        require_revival(connection)


def check_restore_starts_the_worker():
    with database("original") as connection:
        create(connection, "'20 ms'")
    with database("copied", "SELECT") as connection:
        restore("original", "copied", "-Fc")
        connection.run(CHANGE)
        wait_for(connection, IS_CURRENT)
        connection.run("DROP TABLE sums")
    with Connection("original") as connection:
        connection.run("DROP TABLE sums")


def check_logical_replication():
    with database("publisher") as publisher, database("subscriber", TABLES) as subscriber:
        for connection in (publisher, subscriber):
            create(connection)

        # The subscriber has the publisher's result as a plain table.
        subscriber.run("CREATE TABLE copy (LIKE sums); ALTER TABLE copy REPLICA IDENTITY FULL")
        create(publisher, name="copy")
        publisher.run("CREATE PUBLICATION p FOR TABLE items, kinds, copy;"
                      "SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
        subscriber.run(f"CREATE SUBSCRIPTION s CONNECTION 'host={folder_of_server()} user=postgres"
                       " dbname=publisher' PUBLICATION p WITH (create_slot = false)")
        wait_for(subscriber, "bool_and(srsubstate = 'r') FROM pg_subscription_rel")
        refresh(subscriber, recomputes=False)
        publisher.run(f"{CHANGE}; DELETE FROM kinds WHERE id = 0;"
                      "SELECT adaptive_join_refresh('copy')")
        wait_for(subscriber, "count(*) = 4 FROM copy")
        refresh(subscriber, recomputes=False)
        require(not subscriber.run("TABLE sums EXCEPT TABLE copy"), "the copy differs")
        subscriber.run("DROP SUBSCRIPTION s")


def check_standby():
    with database("followed") as connection:
        create(connection)
        connection.run(CHANGE)
    with server(standby=True), Connection("followed") as standby:
        require(status(standby, "last_refresh") is None, "a standby has a status")
        require("read-only" in error_of(standby, "SELECT adaptive_join_refresh('sums')"),
                "a standby was refreshed")
        standby.run("SELECT pg_promote()")
        require_revival(standby)


def check_pg_upgrade():
    """The server is upgraded to its own version, which takes the same steps."""
    folder = folder_of_server()
    executable = (folder / "data/postmaster.opts").read_text().partition(' "')[0].strip()
    work, programs = folder / "upgrade", folder / "programs"

    def run(*command):
        subprocess.run([*as_owner_of(folder), *command], cwd=folder, check=True,
                       stdout=subprocess.DEVNULL)

    # pg_upgrade must start the server that has the extension.
    programs.mkdir()
    programs.chmod(0o755)
    for program in Path(shutil.which("pg_upgrade")).parent.iterdir():
        extra = f" -p {executable}" if program.name == "pg_ctl" else ""
        (programs / program.name).write_text(f'#!/bin/sh\nexec {program} "$@"{extra}\n')
        (programs / program.name).chmod(0o755)

    @contextmanager
    def running(name):
        run("pg_ctl", "start", "-D", work / name, "-p", executable, "-l", work / "log",
            "-o", f"-k {work} -h ''")
        try:
            with mock.patch.dict(os.environ, PGHOST=str(work)), Connection() as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-D", work / name)

    for name in ("old", "new"):
        run("initdb", "-D", work / name, "-U", "postgres", "-A", "trust", "--no-locale",
            "--no-sync")
    with running("old") as connection:
        connection.run(f"{TABLES}; {ROWS}")
        create(connection)
        connection.run(CHANGE)
    run("pg_upgrade", "-b", programs, "-B", programs, "-d", work / "old", "-D", work / "new",
        "-U", "postgres", "--no-sync", "-s", work)
    with running("new") as connection:
        require_revival(connection)


if __name__ == "__main__":
    with server(*SETTINGS):
        outcome = run_checks(globals())
    sys.exit(outcome)
