#!/usr/bin/env python3
"""Test what takes several connections, another build or another server.

Start this through scripts/with-server.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from checks import (Skipped, eddies_in, error_of, plan_of, require, run_checks, session, value,
                    wait_for)
from psql import Connection
from servers import server

TABLES = """
CREATE EXTENSION adaptive_join;
CREATE TABLE a AS SELECT i AS id, i AS tenant FROM generate_series(1, 5000) i;
CREATE TABLE b AS SELECT i % 5000 + 1 AS a, repeat('x', 200) FROM generate_series(1, 20000) i;
CREATE INDEX b_a ON b (a);
VACUUM ANALYZE a, b"""
JOIN = "SELECT count(repeat) FROM a JOIN b ON b.a = a.id"
TOP = Path(__file__).resolve().parents[2]
# The folder of scripts/lib/server.sh
WORK = Path(os.environ["PGHOST"]).parent


def loaded(*settings):
    connection = session(*settings)
    connection.run("LOAD 'adaptive_join'")
    return connection


def check_view_leaves_eddies_off():
    with session() as connection:
        for query in ("TABLE pg_stat_adaptive_join", "SELECT pg_stat_adaptive_join_reset()",
                      "TABLE pg_stat_progress_adaptive_join"):
            error = error_of(connection, query)
            require("keeps no statistics" in error, error)
        connection.run("SET compute_query_id = on; SELECT adaptive_join_exclude(1), "
                       "adaptive_join_include(1)")
        connection.run(f"PREPARE joined AS {JOIN}; EXECUTE joined")
        require(not connection.runs_an_eddy(JOIN), "the view has turned eddies on")
        connection.run("LOAD 'adaptive_join'")
        require(connection.runs_an_eddy("EXECUTE joined"), "LOAD has missed a cached plan")


def check_reload():
    with server(), loaded() as connection, loaded() as operator:
        connection.run(f"PREPARE joined AS {JOIN}")
        for enabled in "on", "off", "on":
            operator.run(f"ALTER SYSTEM SET adaptive_join.enabled = {enabled};"
                         "SELECT pg_reload_conf()")
            wait_for(connection, f"current_setting('adaptive_join.enabled') = '{enabled}'")
            require(connection.runs_an_eddy("EXECUTE joined") == (enabled == "on"),
                    f"a prepared statement has missed the change to {enabled}")


def check_io_hits():
    with loaded("max_parallel_workers_per_gather = 0") as connection:
        if int(value(connection, "SHOW server_version_num")) < 160000:
            raise Skipped("this version has no pg_stat_io")

        def hits():
            connection.run("SELECT pg_stat_force_next_flush()")
            return int(value(connection, "SELECT sum(hits) FROM pg_stat_io "
                                         "WHERE backend_type = 'client backend'"))

        connection.run(f"{JOIN}; {JOIN}")
        before = hits()
        plan = plan_of(connection, JOIN, "ANALYZE, BUFFERS")
        counted = hits() - before
        require(eddies_in(plan) and counted >= plan["Shared Hit Blocks"] > 500,
                f"pg_stat_io has {counted} hits for {plan}")


def check_standby_locks_indexes():
    """Replay waits only for locks, and a cached plan has none on its indexes."""
    with server(standby=True), loaded() as connection:
        connection.run("PREPARE locks AS SELECT count(*), "
                       f"CASE WHEN random() < 0 THEN ({JOIN} WHERE a.tenant = 7) END FROM pg_locks "
                       "WHERE relation = 'b_a'::regclass AND pid = pg_backend_pid()")
        require("b_a" in str(eddies_in(plan_of(connection, "EXECUTE locks"))), "no eddy has b_a")
        require(value(connection, "EXECUTE locks") == "1", "the index is not locked at the start")


def check_worker_of_another_build():
    with loaded("parallel_setup_cost = 0", "parallel_tuple_cost = 0",
                "min_parallel_table_scan_size = 0", "parallel_leader_participation = off",
                "adaptive_join.aggregate_pushdown = off") as connection, \
            tempfile.TemporaryDirectory() as folder:
        require(eddies_in(plan_of(connection, JOIN, "ANALYZE"))[0]["Parallel Aware"],
                "the eddy is serial")
        build = shutil.copytree(WORK / "build", Path(folder) / "build")
        for name in "src/plan.o", "adaptive_join.so":
            (build / name).unlink()
        subprocess.run(["make", "-s", "-C", build, "-f", WORK / "source/Makefile", "BUILD_ID=1",
                        f"VPATH={WORK}/source", f"PG_CONFIG={os.environ['PG_CONFIG']}"], check=True)
        library = Path(value(connection, "SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'"),
                       "adaptive_join.so")
        require(library.is_relative_to(WORK), f"{library} is not the test's own")
        original = library.rename(library.with_suffix(".original"))
        try:
            shutil.copyfile(build / library.name, library)
            library.chmod(0o755)
            error = error_of(connection, JOIN)
        finally:
            original.replace(library)
        require("has another build of adaptive_join" in error, error)


def check_untested_version():
    for version in 140000, 190000:
        compiler = subprocess.run(["gcc", "-E", f"-DPG_VERSION_NUM={version}",
                                   TOP / "src/compat.h"], capture_output=True, text=True)
        require("supports only PostgreSQL 15 to 18" in compiler.stderr, compiler.stderr)


def prepare():
    with Connection() as connection:
        connection.run("CREATE DATABASE sessions")
    os.environ["PGDATABASE"] = "sessions"
    with Connection() as connection:
        connection.run(f"SET session_preload_libraries = adaptive_join; {TABLES}")


if __name__ == "__main__":
    sys.exit(run_checks(globals(), prepare))
