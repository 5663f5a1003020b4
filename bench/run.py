"""Time PostgreSQL, the eddy and DuckDB side by side, and check their answers.

A workload is a folder with load.sql and queries/*.sql. The built-in ones generate their data.
"""

import argparse
import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import results
from answers import agree
from engines import DuckDB, Postgres, Run, psql
from floor import Floor, nodes
from report import hardware
from results import DUCKDB, EDDY, STOCK, Result

BUILT_IN = Path(__file__).resolve().parent / "workloads"
TUNED = {"work_mem": "64MB", "effective_cache_size": "12GB", "random_page_cost": "1.1",
         "jit": "off"}
CONTENDERS: dict[str, dict[str, str]] = {STOCK: {"adaptive_join.enabled": "off"}, EDDY: {}}
DEFAULT_WORKERS = 2

# Short queries are noisy, and run more often. One that takes very long is not run again.
SHORT_MS, SHORT_FACTOR, LONG_MS = 20, 5, 5000


@dataclass(frozen=True)
class Setup:
    name: str
    workers: int
    settings: dict[str, str]


def parse_arguments() -> argparse.Namespace:
    names = sorted(folder.parent.name for folder in BUILT_IN.glob("*/load.sql"))
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", default=names, metavar="WORKLOAD",
        help=f"a folder, or one of {', '.join(names)}; default: all of those")
    add("--scale", type=float, default=1, help="1, the default, makes six million order lines")
    add("--settings", nargs="+", choices=["tuned", "default"], default=["tuned", "default"],
        help="PostgreSQL's; default: both in turn")
    add("--workers", type=int, nargs="+", default=[0], metavar="N",
        help="parallel workers beside the leader, under tuned settings; default: 0")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting for PostgreSQL")
    add("--match", default="*", metavar="GLOB", help="only the queries with such names")
    add("--runs", type=int, default=3, help="after a warm-up; default: %(default)s")
    add("--timeout", type=float, default=20, help="seconds for one run; default: %(default)s")
    add("--duckdb", default=shutil.which("duckdb"), metavar="PROGRAM",
        help="DuckDB's shell, or '' for none; default: duckdb, if it is on PATH")
    add("--output", type=Path, default=Path("bench-results"), metavar="FOLDER",
        help="for results.md and results.svg; default: %(default)s")
    options = parser.parse_args()

    if min(options.scale, options.runs, options.timeout) <= 0 or min(options.workers) < 0:
        parser.error("--scale, --runs and --timeout must be positive, and --workers not negative")
    if not all("=" in setting for setting in options.set):
        parser.error("--set needs NAME=VALUE")
    if options.duckdb and not shutil.which(options.duckdb):
        parser.error(f"there is no program {options.duckdb}")
    options.workloads = [BUILT_IN / name if name in names else Path(name).resolve()
                         for name in options.workloads]
    for folder in options.workloads:
        if not (folder / "load.sql").is_file() or not any(folder.glob("queries/*.sql")):
            parser.error(f"{folder} needs load.sql and queries/*.sql")
    return options


def setups(options: argparse.Namespace) -> Iterator[Setup]:
    for workers in options.workers if "tuned" in options.settings else []:
        yield Setup(f"tuned, {workers} worker{'s' * (workers > 1)}" if workers else "tuned, serial",
                    workers, TUNED)
    if "default" in options.settings:
        yield Setup("default settings", DEFAULT_WORKERS, {})


def settings_for(options: argparse.Namespace, setup: Setup) -> dict[str, str]:
    return {**setup.settings, "statement_timeout": str(max(round(1000 * options.timeout), 1)),
            "max_parallel_workers_per_gather": str(setup.workers),
            **dict(setting.split("=", 1) for setting in options.set)}


def time_in_turn(connections: dict[str, Postgres], query: str, runs: int) -> dict[str, list[Run]]:
    done = {name: [connection.run(query)] for name, connection in connections.items()}
    if max(own[0].ms for own in done.values()) < SHORT_MS:
        runs *= SHORT_FACTOR
    for turn in range(runs):
        for name, own in done.items():
            if own[-1].rows is not None and (turn == 0 or own[-1].ms < LONG_MS):
                own.append(connections[name].run(query))
    return done


def record(result: Result, query: str, done: dict[str, list[Run]]) -> None:
    """Every run must give the first answer that there is."""
    answers = [run.rows for own in done.values() for run in own if run.rows is not None]
    for name, own in done.items():
        result.ms[name] = median(run.ms for run in own[1:] or own)
        if own[0].rows is None:
            result.stopped.append(name)
        if not all(agree(query, answers[0], run.rows, exactly=name != DUCKDB)
                   for run in own if run.rows is not None):
            result.notes.append(f"{name} gives another answer")
            result.is_wrong |= name != DUCKDB
    if STOCK in result.stopped:
        result.notes.append("PostgreSQL gave no answer to check by")


def measure(options: argparse.Namespace, setup: Setup, connections: dict[str, Postgres],
            duckdb: DuckDB | None, floor: Floor, result: Result, query: str) -> None:
    processes = min(setup.workers + 1, os.cpu_count() or 1)
    done = time_in_turn(connections, query, options.runs)
    if duckdb:
        run = duckdb.typical(query, processes, options.runs, options.timeout)
        if run:
            done[DUCKDB] = [run]
        else:
            result.notes.append("DuckDB cannot run it")
    record(result, query, done)

    # A run that is far slower has hardly read fewer pages.
    analyzed = [name for name in (STOCK, EDDY) if name not in result.stopped
                and result.ms[name] <= 3 * min(result.ms[STOCK], result.ms[EDDY])]
    plans = {name: connections[name].explain(
        query, "ANALYZE, BUFFERS, TIMING OFF" if name in analyzed else "COSTS OFF")
        for name in (STOCK, EDDY)}
    result.floor_ms = floor.of([plan for plan in plans.values() if plan]) / processes
    if (plan := plans[EDDY]) and not any("Inputs" in node for node in nodes(plan)):
        result.notes.append("no eddy")


def run_workload(options: argparse.Namespace, folder: Path, scratch: Path) -> Iterator[Result]:
    files = [file for file in sorted(folder.glob("queries/*.sql"))
             if fnmatch.fnmatch(file.stem, options.match)]
    if not files:
        return
    database = "benchmark"
    print(f"Loading {folder.name}", file=sys.stderr)
    psql("postgres", "-c", f"CREATE DATABASE {database}")
    psql(database, "-v", f"scale={options.scale}", "-f", "load.sql", "-c", "CHECKPOINT",
         folder=folder)
    duckdb = DuckDB(options.duckdb, database, scratch) if options.duckdb else None
    serial = Postgres(database, settings_for(options, Setup("floor", 0, TUNED)))
    floor = Floor(serial)
    serial.close()
    for setup in setups(options):
        connections = {name: Postgres(database, settings_for(options, setup) | own)
                       for name, own in CONTENDERS.items()}
        for number, file in enumerate(files, 1):
            result = Result(folder.name, setup.name, file.stem)
            print(f"{result.heading}, {number}/{len(files)} {file.stem}: ", end="", flush=True,
                  file=sys.stderr)
            measure(options, setup, connections, duckdb, floor, result, file.read_text())
            print(results.progress_line(result), file=sys.stderr)
            yield result
        for connection in connections.values():
            connection.close()
    psql("postgres", "-c", f"DROP DATABASE {database} WITH (FORCE)")


def main() -> int:
    options = parse_arguments()
    options.output.mkdir(parents=True, exist_ok=True)
    measured: list[Result] = []
    for folder in options.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            measured += run_workload(options, folder, Path(scratch))
    if not measured:
        sys.exit(f"no query matches {options.match}")
    settings = "".join(f", `{setting}`" for setting in options.set)
    results.write(measured, f"{hardware()}, at scale {options.scale:g}{settings}.", options.output)
    print(results.summary(measured))
    print(f"Each query is in {options.output / 'results.md'}, and plotted beside it.")
    wrong = [f"{result.query} ({result.heading})" for result in measured if result.is_wrong]
    if wrong:
        print(f"WRONG ANSWERS: {', '.join(wrong)}")
    return 1 if wrong else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as failure:
        sys.exit(f"{failure.cmd[0]} failed")
