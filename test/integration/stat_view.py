#!/usr/bin/env python3
"""Test pg_stat_adaptive_join, which needs a server that has preloaded the library.

Start this through scripts/with-server.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from checks import eddies_in, error_of, require, require_stock_rows, run_checks, session, value
from psql import Connection
from servers import need_library, server

MOST_TRACKED = 100
TABLES = """
CREATE EXTENSION adaptive_join;
CREATE TABLE customers AS SELECT i AS id, i % 1000 AS town FROM generate_series(1, 40000) i;
CREATE TABLE orders WITH (autovacuum_enabled = off) AS
    SELECT i AS id, i % 40000 AS customer, 'done' AS status FROM generate_series(1, 20000) i;
CREATE TABLE small AS SELECT i AS id FROM generate_series(1, 2000) i;
CREATE TABLE later AS SELECT id + 1000 AS id FROM small;
CREATE UNIQUE INDEX ON customers (id);
CREATE INDEX ON orders (status);
CREATE INDEX ON orders (customer);
ANALYZE customers, orders, small, later;
INSERT INTO orders SELECT i, i * 7 % 40000, 'new' FROM generate_series(20001, 50000) i;
CREATE ROLE ann; CREATE ROLE bob; CREATE ROLE watcher IN ROLE pg_read_all_stats;
GRANT SELECT ON customers, orders, small TO PUBLIC"""

SMALL = "SELECT count(*) FROM small a JOIN small b USING (id)"
MISESTIMATED = ("SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer "
                "WHERE o.status = 'new' AND c.town = 8")
TRIPLE = ("SELECT o.id FROM orders o JOIN small a ON a.id = o.id % 2000 "
          "JOIN small b ON b.id = o.customer WHERE a.id / 1 = a.id")
# The first join drops the early rows, and the second the later ones.
DRIFTING = ("SELECT o.id FROM orders o WHERE NOT EXISTS (SELECT FROM small WHERE id = o.id / 10) "
            "AND NOT EXISTS (SELECT FROM later WHERE id = o.id / 20)")
SPILLING = "SELECT max(a.id + b.id) FROM orders a JOIN orders b USING (customer)"


@contextmanager
def fresh(*settings):
    with session("adaptive_join.enabled = force", "adaptive_join.seed = 1",
                 "max_parallel_workers_per_gather = 0", *settings) as connection:
        connection.run("SELECT pg_stat_adaptive_join_reset()")
        yield connection


def entries(connection):
    return [json.loads(row) for row, in connection.run(
        "SELECT row_to_json(s) FROM pg_stat_adaptive_join s ORDER BY stats_since")]


def require_executions(connection, *expected):
    actual = tuple(entry["executions"] for entry in entries(connection))
    require(actual == expected, f"executions are {actual}, and not {expected}")


def explained(connection, query):
    """The query's one eddy, and the entry that this run has made."""
    connection.run("SELECT pg_stat_adaptive_join_reset()")
    plan, = json.loads(value(connection, f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) {query}"))
    (eddy,), (entry,) = eddies_in(plan["Plan"]), entries(connection)
    require(entry["queryid"] == plan["Query Identifier"], f"the query id is not EXPLAIN's: {entry}")
    return eddy, entry


def check_executions():
    with fresh() as connection:
        connection.run(f"SELECT count(*) FROM generate_series(1, 9); EXPLAIN {SMALL}")
        require("division by zero" in error_of(connection, f"{SMALL} WHERE 1 / (a.id - 9) > 0"),
                "the query did not fail")
        require_executions(connection)
        require_stock_rows(connection, SMALL, connection.run(SMALL))
        require_executions(connection, 1)
        connection.run(f"{SMALL}; BEGIN; DECLARE c CURSOR FOR {SMALL}; FETCH c; COMMIT")
        require(sum(entry["executions"] for entry in entries(connection)) == 3, "a run is lost")
        first = entries(connection)[0]
        require(first["total_time"] > 0 and first["stats_since"] < first["last_executed"], first)

        # Neither two eddies nor rescans make more than one execution.
        connection.run("SELECT pg_stat_adaptive_join_reset();"
                       f"SELECT ({SMALL} WHERE a.id < n), ({SMALL}) FROM generate_series(1, 5) n")
        require_executions(connection, 1)

        connection.run(f"SELECT pg_stat_adaptive_join_reset(); PREPARE p (int) AS {SMALL} "
                       "WHERE a.id > $1;" + "EXECUTE p (7);" * 9)
        require_executions(connection, 9)


def check_counts_are_those_of_explain():
    kinds = {"route_changes": "route changed", "driver_changes": "driving input changed",
             "access_method_changes": "access to"}
    seen = set()
    with fresh() as connection:
        for query, settings in (
                (MISESTIMATED, ""), (DRIFTING, ""), (SPILLING, "SET LOCAL work_mem = '64kB'"),
                (TRIPLE, "SET LOCAL adaptive_join.state = stair;"
                         "SET LOCAL adaptive_join.migration = random")):
            connection.run(f"BEGIN; {settings}")
            eddy, entry = explained(connection, query)
            connection.run("COMMIT")
            expected = {column: sum(line.startswith(start) for line in eddy["Switches"])
                        for column, start in kinds.items()}
            expected["migrations"] = eddy["Promotions"] + eddy["Demotions"]
            require(expected.items() <= entry.items(), f"{entry} lacks {expected}")
            disk = 1024 * eddy["Disk Usage"]
            require(entry["bytes_spilled"] > disk - 1024 if disk else entry["bytes_spilled"] == 0,
                    f"{entry} for {disk} bytes on disk")
            ratio = max(input["Actual Rows"] / input["Estimated Rows"] for input in eddy["Inputs"])
            require(entry["worst_row_ratio"] >= 0.99 * ratio, f"{entry} for a ratio of {ratio}")
            seen |= {column for column in (*expected, "bytes_spilled") if entry[column] > 0}
        require(len(seen) == 5, f"only {seen} were counted")
        require(explained(connection, SMALL)[1]["worst_row_ratio"] == 1, "a right estimate is off")
        require(explained(connection, MISESTIMATED)[1]["worst_row_ratio"] > 100, "or a wrong one")


def check_parallel():
    with fresh("max_parallel_workers_per_gather = 2", "min_parallel_table_scan_size = 0",
               "parallel_setup_cost = 0", "parallel_tuple_cost = 0", "work_mem = '64kB'",
               "parallel_leader_participation = off") as connection:
        for query in SPILLING, "SELECT a.id FROM orders a JOIN orders b USING (customer)":
            require(explained(connection, query)[0]["Parallel Aware"], "the eddy is serial")
            connection.run(f"SELECT pg_stat_adaptive_join_reset(); {query}; {query}")
            require_executions(connection, 2)
            require(entries(connection)[0]["bytes_spilled"] > 0, "the workers' counts are lost")

        # The leader has enough while the workers still wait to send their rows.
        eddy, entry = explained(connection, "SELECT a.id FROM orders a JOIN orders b "
                                            "ON a.customer / 1 = b.customer / 1 LIMIT 20000")
        require(eddy["Parallel Aware"], "the eddy is serial")
        require(entry["executions"] == 1 and entry["bytes_spilled"] > 0, entry)


def check_privileges():
    with fresh() as connection:
        connection.run(f"SET ROLE ann; {SMALL}; SET ROLE bob; {SMALL}; {SMALL}")
        for role, shown in ("ann", "tf"), ("bob", "ft"), ("watcher", "tt"), ("postgres", "tt"):
            rows = connection.run(f"SET ROLE {role}; SELECT userid::regrole, executions, queryid "
                                  "IS NOT NULL FROM pg_stat_adaptive_join ORDER BY 2")
            require(rows == [("ann", "1", shown[0]), ("bob", "2", shown[1])], f"{role}: {rows}")
        error = error_of(connection, "SET ROLE watcher; SELECT pg_stat_adaptive_join_reset()")
        require("permission denied" in error, error)


def check_reset():
    with fresh() as connection, Connection("template1") as elsewhere:
        connection.run(f"{SMALL}; {SMALL}; {TRIPLE}; SET ROLE ann; {SMALL}; RESET ROLE")
        elsewhere.run("SET adaptive_join.enabled = force;"
                      "SELECT FROM pg_class a JOIN pg_class b USING (relpages)")
        require_executions(connection, 2, 1, 1, 1)
        _, triple, anns, others = entries(connection)
        for arguments, left in ((f"{anns['userid']}, {others['dbid']}", (2, 1, 1, 1)),
                                (f"queryid => {triple['queryid']}", (2, 1, 1)),
                                (f"dbid => {others['dbid']}", (2, 1)),
                                (anns["userid"], (2,)), ("", ())):
            connection.run(f"SELECT pg_stat_adaptive_join_reset({arguments})")
            require_executions(connection, *left)


def check_bound():
    """Several sessions overfill the table, while one statement stays in use."""
    def fill(number):
        with session("adaptive_join.enabled = force") as connection:
            for width in range(MOST_TRACKED):
                columns = ", ".join(["a.id"] * (width + 1) + ["b.id"] * number)
                connection.run(f"SELECT {columns} FROM small a JOIN small b USING (id) LIMIT 1;"
                               f"{SMALL}")

    with fresh() as connection, ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(3)))
        counts = sorted(entry["executions"] for entry in entries(connection))
        require(0.9 * MOST_TRACKED <= len(counts) <= MOST_TRACKED, f"{len(counts)} entries")
        require(counts[-2:] == [1, 3 * MOST_TRACKED], f"the most executions are {counts[-2:]}")


def check_joins_to_pg_stat_statements():
    need_library("pg_stat_statements")
    for libraries in "pg_stat_statements, adaptive_join", "adaptive_join, pg_stat_statements":
        with server(f"shared_preload_libraries = '{libraries}'",
                    "pg_stat_statements.track = 'all'"), fresh() as connection:
            connection.run(f"""
                CREATE EXTENSION pg_stat_statements;
                CREATE FUNCTION as_owner() RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql
                    AS 'BEGIN RETURN ({SMALL}); END';
                {SMALL}; {SMALL}; SET ROLE ann; {SMALL}; SELECT as_owner(); RESET ROLE""")
            rows = connection.run(
                "SELECT userid::regrole, toplevel, calls, executions FROM pg_stat_adaptive_join "
                "LEFT JOIN pg_stat_statements USING (userid, dbid, queryid) ORDER BY 1, 2")
            require(rows == [("postgres", "f", "1", "1"), ("postgres", "t", "2", "2"),
                             ("ann", "t", "1", "1")], rows)


def check_switched_off():
    with server("adaptive_join.max_tracked = 0"), session() as connection:
        require(connection.runs_an_eddy(SMALL), "no eddy ran")
        error = error_of(connection, "TABLE pg_stat_adaptive_join")
        require('"adaptive_join.max_tracked" above 0' in error, error)


def prepare():
    with Connection() as connection:
        connection.run(TABLES)


if __name__ == "__main__":
    with server("shared_preload_libraries = adaptive_join",
                f"adaptive_join.max_tracked = {MOST_TRACKED}"):
        status = run_checks(globals(), prepare)
    sys.exit(status)
