"""Time each kind of subquery, view and OR at one size, and with ten times the rows in each table.

The answers must be those that PostgreSQL gives when it has indexes and plenty of memory.
"""

import argparse
from dataclasses import dataclass

from databases import Database, run_program
from engines import Postgres, Rows, Run, literal
from ratios import run_with
from subquery_kinds import KINDS, Kind

DATABASE = Database("subqueries", ["subqueries.sql", "workloads/prelude.sql"])
PARENTS = 2000
FEWEST_PARENTS = 500
# A query is not run again once its runs have taken this long.
ENOUGH_MS = 1000


@dataclass(frozen=True)
class Figure:
    ms: float
    is_stopped: bool
    is_wrong: bool

    def __str__(self) -> str:
        return f"{'>' * self.is_stopped}{self.ms:,.{2 if self.ms < 10 else int(self.ms < 100)}f}"


def parse_arguments() -> argparse.Namespace:
    parser = DATABASE.parser(__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=1,
        help=f"the smaller size's outer rows, as a multiple of {PARENTS:,}; default: 1")
    add("--runs", type=int, default=15, help="the most of each query; default: %(default)s")
    add("--only", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND",
        help=f"some of: {', '.join(KINDS)}")
    add("--explain", action="store_true",
        help="also print each query, and the extension's EXPLAIN ANALYZE at the larger size")
    options = DATABASE.parse(parser, timeout=5)
    if not (FEWEST_PARENTS <= PARENTS * options.scale <= 1e7 and options.runs > 0):
        parser.error(f"--scale must give from {FEWEST_PARENTS} to ten million rows, "
                     "and --runs must be positive")
    return options


def right_answer(connection: Postgres, kind: Kind, size: str) -> Rows:
    connection.run(f"BEGIN; SET LOCAL search_path = {size}_indexed; SET LOCAL work_mem = '1GB';"
                   "SET LOCAL statement_timeout = 0; SET LOCAL jit = off")
    rows = run_with(connection, "off", kind.sql).rows
    connection.run("ROLLBACK")
    assert rows is not None
    return rows


def fastest(connection: Postgres, side: str, kind: Kind, answer: Rows, most: int) -> Figure:
    runs: list[Run] = []
    while len(runs) < most and sum(run.ms for run in runs) < ENOUGH_MS:
        runs.append(run_with(connection, side, kind.sql))
    best = min(runs, key=lambda run: run.ms)
    return Figure(best.ms, best.rows is None, any(run.rows not in (answer, None) for run in runs))


def measure(connection: Postgres, kind: Kind, indexes: str, answers: dict[str, Rows],
            runs: int) -> list[Figure]:
    """Return stock's figure at the small size, and the extension's at both."""
    figures = []
    for side, size in [("off", "small"), ("on", "small"), ("on", "large")]:
        connection.run(f"SET search_path = {size}_{indexes}")
        figures.append(fastest(connection, side, kind, answers[size], runs))
    return figures


def explanation(connection: Postgres, kind: Kind) -> str:
    plan = (run_with(connection, "on", f"EXPLAIN (ANALYZE, TIMING OFF) {kind.sql}").rows
            or run_with(connection, "on", f"EXPLAIN {kind.sql}").rows or [])
    return "\n".join(["```", f"{kind.sql};", *(row[0] for row in plan), "```"])


def main() -> int:
    options = parse_arguments()
    parents = round(PARENTS * options.scale)
    DATABASE.load(f"parents={parents}")
    connection = DATABASE.connect(options.library, options.timeout)
    connection.run("SET max_parallel_workers_per_gather = 0")
    [[usual_memory]] = connection.run("SHOW work_mem").rows or []
    print(f"Fastest serial runs in ms, with {parents:,} outer and {10 * parents:,} inner rows, "
          "and with ten times both\n\n"
          "| Kind | Indexes | PostgreSQL | Extension | Extension, 10× | Growth |\n"
          "| --- | --- | ---: | ---: | ---: | ---: |")
    wrong, stopped, plans = [], [], []
    for name in options.only:
        kind = KINDS[name]
        answers = {size: right_answer(connection, kind, size) for size in ("small", "large")}
        connection.run(f"SET work_mem = {literal(kind.work_mem or usual_memory)}")
        for indexes, cell in [("indexed", "yes"), ("plain", "no")]:
            stock, small, large = measure(connection, kind, indexes, answers, options.runs)
            growth = f"{'>' * large.is_stopped}{large.ms / small.ms:.1f}×" * (not small.is_stopped)
            print(f"| {kind.title} | {cell} | {stock} | {small} | {large} | {growth} |", flush=True)
            case = f"{name} ({indexes})"
            wrong += [case] * (stock.is_wrong or small.is_wrong or large.is_wrong)
            stopped += [case] * (small.is_stopped or large.is_stopped)
            if options.explain:
                plans.append(f"\n{case}\n\n{explanation(connection, kind)}")
    connection.close()
    print(*plans, sep="\n")
    if stopped:
        print(f"Stopped at the time limit, and so unchecked: {', '.join(stopped)}")
    print(f"WRONG ANSWERS: {', '.join(wrong)}" if wrong else "No answers differ.")
    return 1 if wrong else 0


if __name__ == "__main__":
    run_program(main)
