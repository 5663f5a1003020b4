#!/usr/bin/env python3
"""Try the eddy with other modules, on a standby, and through the failures of a running server.

Start this through scripts/with-server. Each check gets a server of its own, copied from that one.
"""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checks import PATIENCE_SECONDS, error_of, require, run_checks, value, wait_for
from psql import Connection
from servers import need_library, server

TABLES = """
CREATE TABLE a AS SELECT i AS id, i * 7 % 30000 AS x FROM generate_series(1, 40000) i;
CREATE TABLE b AS SELECT i AS id, i % 25000 AS x, md5(i::text) FROM generate_series(1, 40000) i;
CREATE TABLE c AS SELECT i AS id, i % 100 AS x FROM generate_series(1, 40000) i;
CREATE TABLE small AS SELECT i AS id, i % 5 AS x, md5(i::text) FROM generate_series(1, 10) i;
CREATE INDEX ON c (id);
VACUUM ANALYZE a, b, c, small"""
SESSION = """
LOAD 'adaptive_join';
SET adaptive_join.enabled = force; SET work_mem = '64kB'; SET jit = off"""

SPILLING = ("SELECT count(*), sum(hashtext(b.md5) # a.id) FROM a JOIN b USING (x) "
            "LEFT JOIN c ON c.id = b.id + 5 AND c.x < a.id WHERE a.id % 11 <> length(b.md5) % 7")
LOOKUPS = "SELECT sum(c.x) FROM small JOIN c ON c.id = small.id * 3 WHERE small.md5 LIKE '%a%'"
ENDLESS = "SELECT FROM c JOIN c d USING (x) JOIN c e USING (x) WHERE c.id + d.id + e.id < 0"
# Each depends on n, a parameter that changes with every rescan.
RESCANNED = {
    "hash tables": (1000000, "SELECT count(*) FROM small s JOIN small t USING (md5) "
                             "WHERE s.id <> n % 11 AND t.id <> n % 7"),
    "lookups": (1000000, "SELECT max(c.x) FROM small s JOIN c ON c.id = s.id + n % 39000 "
                         "WHERE s.id <= 2"),
    "spilling": (2000, "SELECT count(*) FROM (SELECT * FROM b LIMIT 2000) s "
                       "JOIN (SELECT * FROM b LIMIT 2000) t USING (md5) "
                       "WHERE s.id <> n AND t.id <> n + 1"),
}
# One byte for each of a million rescans would be seen.
MOST_GROWTH_KB = 512
EDDY = "Custom Scan (Eddy)"


def session():
    connection = Connection()
    connection.run(SESSION)
    return connection


def explain(connection, query):
    return "\n".join(row[0] for row in connection.run(f"EXPLAIN (ANALYZE, TIMING OFF) {query}"))


def compare_with_stock(connection):
    for query, sign in (SPILLING, "Tuples Deferred"), (LOOKUPS, "Index Lookups"):
        connection.run("SET adaptive_join.enabled = off")
        expected = connection.run(query)
        connection.run("SET adaptive_join.enabled = force")
        require(connection.run(query) == expected, f"the answer is not stock's: {query}")
        require(sign in explain(connection, query), f"the plan has no {sign}: {query}")


def require_nothing_held(connection, files="pg_ls_tmpdir()"):
    require(not connection.run(f"SELECT name FROM {files}"), "a temporary file is left")
    require(not connection.run("SELECT name FROM pg_backend_memory_contexts WHERE name ~ '^eddy'"),
            "a memory context is left")


def check_pg_stat_statements():
    need_library("pg_stat_statements")
    for libraries in "pg_stat_statements, adaptive_join", "adaptive_join, pg_stat_statements":
        with server(f"shared_preload_libraries = '{libraries}'",
                    "pg_stat_statements.track_planning = on"), session() as connection:
            connection.run(f"CREATE EXTENSION pg_stat_statements; {SPILLING}; {SPILLING}")
            counts = connection.run("SELECT plans, calls, rows, temp_blks_written > 0 "
                                    "FROM pg_stat_statements WHERE query LIKE 'SELECT count%'")
            require(counts == [("2", "2", "2", "t")], f"two runs were counted as {counts}")
            compare_with_stock(connection)


def check_auto_explain():
    need_library("auto_explain")
    with server("shared_preload_libraries = auto_explain", "auto_explain.log_verbose = on",
                "auto_explain.log_min_duration = 0") as folder, session() as connection, \
            open(folder / "log") as log:
        for analyze, form in ("off", "text"), ("off", "json"), ("on", "text"), ("on", "json"):
            connection.run(f"SET auto_explain.log_analyze = {analyze};"
                           f"SET auto_explain.log_buffers = {analyze};"
                           f"SET auto_explain.log_format = {form}")
            compare_with_stock(connection)
            for script in SPILLING, f"BEGIN; DECLARE unread CURSOR FOR {SPILLING}; COMMIT":
                log.read()
                connection.run(script)
                plan = log.read().partition("plan:")[2]
                if script != SPILLING and not plan:
                    continue
                require("Eddy" in plan, f"no eddy was logged: {plan}")
                if script == SPILLING:
                    require(("Disk Usage" in plan) == (analyze == "on"),
                            f"with log_analyze = {analyze}: {plan}")
                if form == "json":
                    json.JSONDecoder().raw_decode(plan.strip())


def check_jit():
    need_library("llvmjit")
    with server(), session() as connection:
        connection.run("SET jit = on; SET jit_above_cost = 0; SET jit_inline_above_cost = 0;"
                       "SET jit_optimize_above_cost = 0")
        require("JIT:" in explain(connection, SPILLING), "nothing was compiled")
        for state in "stair", "shj", "stem", "auto":
            connection.run(f"SET adaptive_join.state = {state}")
            actual = connection.run(SPILLING)
            require(actual == connection.run(
                f"BEGIN; SET LOCAL jit = off; SET LOCAL adaptive_join.enabled = off; {SPILLING};"
                "COMMIT"), f"the answer is not stock's with state = {state}")
        compare_with_stock(connection)


def check_standby():
    with Connection() as primary, server("hot_standby_feedback = on", standby=True), \
            session() as connection:
        require(value(connection, "SELECT pg_is_in_recovery()") == "t", "it is no standby")
        for change in ("UPDATE c SET x = x + 1 WHERE id % 3 = 0", "DELETE FROM b WHERE id % 9 = 0",
                       "VACUUM b, c"):
            before = connection.run(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {SPILLING}; {LOOKUPS}")
            position = value(primary, f"{change}; SELECT pg_switch_wal()")
            wait_for(connection, f"pg_last_wal_replay_lsn() >= '{position}'")
            require(connection.run(f"{SPILLING}; {LOOKUPS}; COMMIT") == before,
                    f"a snapshot saw {change}")
            compare_with_stock(connection)
        require_nothing_held(connection)


def interrupt(connection, observer, function):
    """Call the function on the connection's backend in mid-spill, and return the error."""
    pid = value(connection, "SELECT pg_backend_pid()")
    connection.run(f"SET statement_timeout = '{PATIENCE_SECONDS}s'")
    with ThreadPoolExecutor() as pool:
        error = pool.submit(error_of, connection, ENDLESS)
        wait_for(observer, "sum(size) > 1000000 FROM pg_ls_tmpdir()")
        observer.run(f"SELECT {function}({pid})")
        return error.result()


def check_cancel():
    with server(), session() as connection, session() as observer:
        require(connection.runs_an_eddy(f"{ENDLESS} AND c.id < 0"), "no eddy ran")
        error = interrupt(connection, observer, "pg_cancel_backend")
        require("due to user request" in error, error)
        require_nothing_held(connection)
        compare_with_stock(connection)


def check_terminate():
    with server(), session() as connection, session() as observer:
        pid = value(connection, "SELECT pg_backend_pid()")
        error = interrupt(connection, observer, "pg_terminate_backend")
        require("due to administrator command" in error, error)
        wait_for(observer, f"count(*) = 0 FROM pg_stat_activity WHERE pid = {pid}")
        wait_for(observer, "count(*) = 0 FROM pg_ls_tmpdir()")
        compare_with_stock(observer)


def check_full_disk():
    with server(disk_size="256k") as folder, session() as connection:
        connection.run(f"CREATE TABLESPACE tiny LOCATION '{folder}/disk';"
                       "SET temp_tablespaces = tiny")
        files = "pg_ls_tmpdir((SELECT oid FROM pg_tablespace WHERE spcname = 'tiny'))"
        for state in "stair", "shj", "stem", "auto":
            error = error_of(connection, f"SET adaptive_join.state = {state}; {SPILLING}")
            require("No space left on device" in error, error)
            require_nothing_held(connection, files)
        connection.run("RESET temp_tablespaces")
        compare_with_stock(connection)


def check_rescans():
    for name, (count, subquery) in RESCANNED.items():
        with server(), session() as connection:
            # In a select list, generate_series stores no rows.
            query = f"SELECT ({subquery}) FROM (SELECT generate_series(1, {count}) AS n) numbers"
            plan = explain(connection, f"{query} LIMIT 3")
            require(re.search(re.escape(EDDY) + r".* loops=3\)", plan), f"no rescans: {plan}")
            require(("Tuples Deferred" in plan) == (name == "spilling"), f"{name}: {plan}")
            status = Path(f"/proc/{value(connection, 'SELECT pg_backend_pid()')}/status")
            connection.run(f"BEGIN; DECLARE rescans NO SCROLL CURSOR FOR {query}")
            sizes = []
            for _ in range(10):
                connection.run(f"MOVE {count // 10} rescans")
                sizes.append(int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1]))
            report = f"{count} rescans with {name}: RssAnon went from {sizes[0]} to {sizes[-1]} kB"
            require(sizes[-1] - sizes[0] <= MOST_GROWTH_KB, f"{report}: {sizes}")
            print(report)


def main():
    with Connection() as connection:
        try:
            return run_checks(globals(), lambda: connection.run(TABLES))
        finally:
            connection.run("DROP TABLE IF EXISTS a, b, c, small")


if __name__ == "__main__":
    sys.exit(main())
