#!/usr/bin/env python3
"""Test exclusions, the counts of cancelled runs, and pg_stat_progress_adaptive_join.

Start this through scripts/with-server. A join is held at a chosen row by an advisory lock.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from checks import (changed, eddies_in, error_of, plan_of, require, run_checks, session, value,
                    wait_for)
from psql import Connection
from servers import server

# Reading a row of which gate() is true waits while the lock of that number is taken.
TABLES = """
CREATE EXTENSION adaptive_join;
CREATE TABLE numbers (id int, digit int);
INSERT INTO numbers SELECT i, i % 10 FROM generate_series(1, 20000) i;
ANALYZE numbers;
CREATE FUNCTION gate(n int) RETURNS boolean STABLE PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(n); RETURN true; END';
CREATE ROLE ann LOGIN; CREATE ROLE bob; CREATE ROLE watcher IN ROLE pg_read_all_stats;
GRANT SELECT ON numbers TO PUBLIC"""

JOIN = "SELECT count(*) FROM numbers a JOIN numbers b USING (id)"
ROWS = "SELECT a.digit FROM numbers a JOIN numbers b USING (id)"
# A query id depends on the OIDs of its tables, so this one has none that a restore would change.
PORTABLE = "SELECT count(*) FROM pg_am a JOIN pg_am b USING (amtype)"
GATE = "CASE WHEN {0} IN (6000, 14000) THEN gate({0}) ELSE true END"
GATED = f"{JOIN} WHERE {GATE.format('a.id')}"
PROGRESS = "pg_stat_progress_adaptive_join"
PARALLEL = ("max_parallel_workers_per_gather = 2", "max_parallel_workers = 1",
            "min_parallel_table_scan_size = 0", "parallel_setup_cost = 0",
            "parallel_tuple_cost = 0", "parallel_leader_participation = off",
            "adaptive_join.aggregate_pushdown = off")


def forced(*settings):
    return session("adaptive_join.enabled = force", "adaptive_join.seed = 1",
                   "max_parallel_workers_per_gather = 0", *settings)


def id_of(connection, query):
    plan, = json.loads(value(connection, f"EXPLAIN (VERBOSE, FORMAT JSON) {query}"))
    return plan["Query Identifier"]


def has_eddy(connection, query):
    return bool(eddies_in(plan_of(connection, query)))


def rows_of(connection, view):
    return [json.loads(row) for row, in connection.run(f"SELECT row_to_json(v) FROM {view} v")]


@contextmanager
def database(name, setup):
    with Connection() as connection:
        connection.run(f"CREATE DATABASE {name} TEMPLATE template0")
    with Connection(name) as connection:
        connection.run(f"SET adaptive_join.enabled = force; {setup}")
        yield connection


@contextmanager
def held(connection, query):
    """Run the query up to its first gate. Yield another connection, the pid and the outcome."""
    pid = value(connection, "SELECT pg_backend_pid()")
    with ThreadPoolExecutor() as pool, session() as keeper:
        keeper.run("SELECT pg_stat_adaptive_join_reset(), pg_advisory_lock(6000), "
                   "pg_advisory_lock(14000)")
        outcome = pool.submit(error_of, connection, query)
        wait_at(keeper, 6000)
        yield keeper, int(pid), outcome


def wait_at(keeper, gate):
    """Progress is shown, and is due again, once the join has waited for a tenth of a second."""
    wait_for(keeper, f"EXISTS (SELECT FROM pg_locks WHERE objid = {gate} AND NOT granted "
                     "AND waitstart < clock_timestamp() - interval '120 ms')")


def go_on(keeper):
    keeper.run("SELECT pg_advisory_unlock(6000)")
    wait_at(keeper, 14000)


def check_exclusion():
    with forced() as admin, forced("ROLE ann") as user:
        query_id = id_of(admin, JOIN)
        user.run(f"PREPARE p AS {JOIN}; EXECUTE p")
        admin.run(f"BEGIN; SELECT adaptive_join_exclude({query_id})")
        require(not has_eddy(admin, JOIN), "the transaction does not see its own exclusion")
        require(has_eddy(user, "EXECUTE p"), "an exclusion applies before its commit")
        admin.run("ROLLBACK")
        require(has_eddy(admin, JOIN), "an exclusion has outlasted a rollback")

        exclude, include = (f"SELECT adaptive_join_{verb}({query_id});" * 2
                            for verb in ("exclude", "include"))
        require(admin.run(exclude) == [("t",), ("f",)], "exclude() misreports")
        require(not has_eddy(user, "EXECUTE p") and not has_eddy(user, JOIN), "it has an eddy")
        require(has_eddy(user, ROWS), "another statement has lost its eddy")
        require(user.run("SELECT queryid FROM adaptive_join_exclusions") == [(str(query_id),)],
                "the view does not list it")
        with changed(user, "SET LOCAL client_min_messages = debug1"):
            reason = error_of(user, JOIN)
        require("a, b to PostgreSQL: adaptive_join_exclude() has excluded" in reason, reason)
        require(admin.run(include) == [("t",), ("f",)], "include() misreports")
        require(has_eddy(user, "EXECUTE p"), "the cached plan has not got its eddy back")

        # Neither an old snapshot nor locks that are already held keep the news away.
        user.run("BEGIN ISOLATION LEVEL REPEATABLE READ; EXECUTE p")
        admin.run(exclude)
        user.run("EXECUTE p")
        require(not has_eddy(user, "EXECUTE p"), "an open transaction keeps its eddy")
        user.run("COMMIT")
        admin.run("TRUNCATE adaptive_join_exclusion_list")
        require(has_eddy(user, "EXECUTE p"), "TRUNCATE has gone unnoticed")


def check_exclusion_guards():
    with session("log_min_messages = error") as connection:
        for verb in "exclude", "include":
            for setup, argument, expected in (
                    ("", "NULL", "must not be null"), ("", "0", "must not be 0"),
                    ("SET TRANSACTION READ ONLY", "1", f"{verb}() in a read-only transaction"),
                    ("SET ROLE ann", "1", "permission denied for function"),
                    (f"GRANT EXECUTE ON FUNCTION adaptive_join_{verb} TO ann; SET ROLE ann", "-1",
                     "no error")):
                with changed(connection, setup):
                    error = error_of(connection, f"SELECT adaptive_join_{verb}({argument})")
                require(expected in error, f"{verb}({argument}): {error}")
        for setup, command, expected in (
                ("SET ROLE ann", "DELETE FROM adaptive_join_exclusions", "permission denied"),
                ("SET compute_query_id = off", "SELECT adaptive_join_exclude(1)",
                 "WARNING:  this connection computes no query ids")):
            with changed(connection, setup):
                error = error_of(connection, command)
            require(expected in error, error)


def check_life_cycle():
    """One connection stays open while the extension is created, updated, moved and dropped."""
    with database("cycle", f"PREPARE p AS {PORTABLE}; EXECUTE p") as user, \
            Connection("cycle") as admin:
        query_id = id_of(user, PORTABLE)
        admin.run(f"""
            CREATE EXTENSION adaptive_join VERSION '1.1';
            CREATE TABLE adaptive_join_exclusion_list AS SELECT {query_id}::bigint AS queryid;
            CREATE VIEW mine AS TABLE pg_stat_adaptive_join;
            CREATE VIEW called AS SELECT * FROM pg_stat_adaptive_join();
            REVOKE ALL ON pg_stat_adaptive_join FROM PUBLIC;
            GRANT SELECT ON pg_stat_adaptive_join TO ann; ANALYZE pg_extension""")
        require(has_eddy(user, "EXECUTE p"), "a user's table was taken for the list")
        before = list(rows_of(admin, "pg_stat_adaptive_join")[0])
        admin.run("DROP TABLE adaptive_join_exclusion_list; ALTER EXTENSION adaptive_join UPDATE")
        for view, more in ("mine", []), ("called", []), ("pg_stat_adaptive_join",
                                                         ["max_time", "cancelled"]):
            require(list(rows_of(admin, view)[0]) == before + more, f"{view} has other columns")
        require(admin.run("SELECT has_table_privilege(r, 'pg_stat_adaptive_join', 'SELECT') "
                          "FROM unnest('{ann,bob}'::name[]) r") == [("t",), ("f",)],
                "the grants have changed")

        admin.run('CREATE SCHEMA "A Place"; ALTER EXTENSION adaptive_join SET SCHEMA "A Place";'
                  f'SELECT "A Place".adaptive_join_exclude({query_id})')
        user.run("SET ROLE bob")
        require(not has_eddy(user, "EXECUTE p"), "the moved list is not obeyed")
        with database("restored", f"PREPARE p AS {PORTABLE}") as elsewhere:
            require(has_eddy(elsewhere, "EXECUTE p"), "another database is affected")
            dump = subprocess.run(["pg_dump", "cycle"], stdout=subprocess.PIPE, check=True).stdout
            subprocess.run(["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "restored"], input=dump,
                           stdout=subprocess.DEVNULL, check=True)
            require(not has_eddy(elsewhere, "EXECUTE p"), "the restored list is not obeyed")
        admin.run("DROP EXTENSION adaptive_join CASCADE")
        require(has_eddy(user, "EXECUTE p"), "an exclusion has outlasted the extension")


def check_standby():
    """The standby is also a newly started server, and one that has not preloaded the library."""
    with forced() as primary:
        query_id = id_of(primary, JOIN)
        primary.run(f"SELECT adaptive_join_exclude({query_id})")
        with server("shared_preload_libraries = ''", "compute_query_id = on", standby=True), \
                forced() as standby:
            error = error_of(standby, f"TABLE {PROGRESS}")
            require("keeps no statistics" in error, error)
            standby.run(f"LOAD 'adaptive_join'; PREPARE p AS {JOIN}; EXECUTE p")
            require(not has_eddy(standby, "EXECUTE p"), "the standby ignores the list")
            primary.run(f"SELECT adaptive_join_include({query_id})")
            wait_for(standby, "pg_last_wal_replay_lsn() >= "
                              f"'{value(primary, 'SELECT pg_current_wal_lsn()')}'")
            require(has_eddy(standby, "EXECUTE p"), "the standby ignores a change")


def check_cancel():
    """The cancel comes inside gate(), which runs as another user."""
    for settings in ("ROLE ann", "work_mem = '64kB'"), ("ROLE ann", "work_mem = '64kB'", *PARALLEL):
        with forced(*settings) as connection, held(connection, GATED) as (keeper, pid, outcome):
            go_on(keeper)
            row, = rows_of(keeper, PROGRESS)
            require(row["leader_pid" if len(settings) > 2 else "pid"] == pid, row)
            require(row["disk_bytes"] > 0, row)
            keeper.run(f"SELECT pg_cancel_backend({pid})")
            require("due to user request" in outcome.result(), outcome.result())
            require(rows_of(keeper, PROGRESS) == [], "a cancelled join is still shown")
            entry, = rows_of(keeper, "pg_stat_adaptive_join")
            require((entry["executions"], entry["cancelled"]) == (1, 1), entry)
            require(entry["userid"] == value(keeper, "SELECT 'ann'::regrole::oid"), entry)
            require(entry["total_time"] == entry["max_time"] > 0, entry)
            require(entry["bytes_spilled"] >= row["disk_bytes"], entry)

            keeper.run("SELECT pg_advisory_unlock_all()")
            connection.run(GATED)
            later, = rows_of(keeper, "pg_stat_adaptive_join")
            require((later["executions"], later["cancelled"]) == (2, 1), later)
            require(entry["max_time"] <= later["max_time"] < later["total_time"], later)


def check_timeouts():
    with forced() as connection, session() as keeper:
        connection.run("CREATE TEMP TABLE counts (n bigint)")
        keeper.run("SELECT pg_advisory_lock(6000)")
        for setting, query, expected in (
                ("statement_timeout", GATED, [("1", "1")]),
                ("statement_timeout", f"WITH w AS (INSERT INTO counts {GATED}) SELECT",
                 [("1", "1")]),
                ("lock_timeout", GATED, [])):
            keeper.run("SELECT pg_stat_adaptive_join_reset()")
            with changed(connection, f"SET LOCAL {setting} = '300ms'"):
                error = error_of(connection, query)
            require(setting.replace("_", " ") in error, error)
            counts = keeper.run("SELECT executions, cancelled FROM pg_stat_adaptive_join")
            require(counts == expected, f"{counts} after {setting} in {query}")


def check_progress():
    """The gates are in the input that is hashed, so the first driving batch waits throughout."""
    query = ("SELECT b.digit FROM numbers a LEFT JOIN numbers b "
             f"ON a.id = b.id AND {GATE.format('b.id')}")
    with forced("SESSION AUTHORIZATION ann") as connection:
        query_id = id_of(connection, query)
        with held(connection, query) as (keeper, pid, outcome):
            first, = rows_of(keeper, PROGRESS)
            require((first["pid"], first["leader_pid"], first["queryid"]) == (pid, None, query_id),
                    first)
            go_on(keeper)
            row, = rows_of(keeper, PROGRESS)
            require(row["driver"] == "a" and row["memory_bytes"] > first["memory_bytes"], row)
            for role in "ann", "watcher", "bob":
                with changed(keeper, f"SET ROLE {role}"):
                    shown = {key: field for key, field in row.items()
                             if role != "bob" or key in ("pid", "datid")}
                    require(rows_of(keeper, PROGRESS) == [dict.fromkeys(row) | shown], role)
            keeper.run(f"SELECT pg_terminate_backend({pid}, 30000)")
            require(rows_of(keeper, PROGRESS) == [], "a terminated join is still shown")


def check_progress_of_cursors():
    """A cursor's join stands still between fetches, so what it shows can be foretold."""
    def fetch(rows):
        connection.run(f"SELECT pg_sleep(0.12); MOVE {rows} c")
        return rows_of(keeper, PROGRESS)

    query = "SELECT 1 / (a.id - 19000) FROM numbers a JOIN numbers b USING (id)"
    with forced("adaptive_join.routing = static", "adaptive_join.batch_size = 100") as connection, \
            session() as keeper:
        connection.run(f"BEGIN; DECLARE c NO SCROLL CURSOR FOR {query}; MOVE 10000 c")
        row, = fetch(200)
        require(10000 <= row["rows_out"] <= 10300 and 0.45 < row["fraction_done"] < 0.55, row)
        connection.run(f"DECLARE d NO SCROLL CURSOR FOR {ROWS}; MOVE 1 d")
        require(len(fetch(1)) == 2, "two joins of one process have not two rows")
        connection.run("MOVE ALL d; SAVEPOINT s")
        require(len(rows_of(keeper, PROGRESS)) == 1, "a finished join is still shown")
        require("division by zero" in error_of(connection, "MOVE ALL c"), "it did not fail")
        require(rows_of(keeper, PROGRESS) == [], "a failed join is still shown")
        connection.run(f"ROLLBACK; BEGIN; DECLARE c CURSOR FOR {query}; MOVE 1 c")
        require(len(fetch(1)) == 1, "the join is not shown")
        connection.run("ROLLBACK")
        require(rows_of(keeper, PROGRESS) == [], "an abandoned join is still shown")

        # A join that has spilled goes on after its driver has ended.
        connection.run("BEGIN; SET LOCAL work_mem = '64kB'; SET LOCAL cursor_tuple_fraction = 1;"
                       f"DECLARE c NO SCROLL CURSOR FOR {ROWS}; MOVE 5000 c")
        (early,), _, (late,) = fetch(200), connection.run("MOVE 5000 c"), fetch(200)
        require(early["disk_bytes"] > 0 and early["fraction_done"] < late["fraction_done"] < 1,
                (early, late))


def prepare():
    with Connection() as connection:
        connection.run(TABLES)


if __name__ == "__main__":
    with server("shared_preload_libraries = adaptive_join"):
        status = run_checks(globals(), prepare)
    sys.exit(status)
