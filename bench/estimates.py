"""Measure how often an estimate's bounds hold, and how soon they come; and plot their narrowing."""

import argparse
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median

from databases import FOLDER, Database, run_program
from engines import Postgres, Rows, literal

MEASURES = "SELECT count(*), sum({0}), avg({0}) FROM {1}"
SHAPES = {
    **{name.title(): MEASURES.format("amount", name)
       for name in ("uniform", "sorted", "skewed", "bloated")},
    "One to many": MEASURES.format("amount * weight", "uniform JOIN parents USING (key)"),
    "Many to many": MEASURES.format("amount + weight", "uniform JOIN tags USING (key)"),
}
ERRORS = (0.3, 0.05)
WORTH = "sum(l.price * (1 - l.discount)) AS worth"
REPORTS = {
    "Totals of all lines": f"SELECT {WORTH}, avg(l.quantity), count(*) FROM lines l",
    "By outcome": f"SELECT l.outcome, {WORTH} FROM lines l GROUP BY 1",
    "Joined with products": f"SELECT {WORTH} FROM lines l JOIN products p ON p.id = l.product"
                            " WHERE p.size > 10",
    "Joined with orders and customers":
        f"SELECT {WORTH} FROM lines l JOIN orders o ON o.id = l.order_id"
        " JOIN customers c ON c.id = o.customer WHERE c.balance > 0",
    "By the order's urgency":
        f"SELECT o.urgency, {WORTH} FROM lines l JOIN orders o ON o.id = l.order_id GROUP BY 1",
    **{f"`{name}`": (FOLDER / f"workloads/decision/queries/{name}.sql").read_text()
       for name in ("forgone", "line_totals", "slow_carriers")},
}


def rows_of(connection: Postgres, query: str) -> Rows:
    rows = connection.run(query).rows
    if rows is None:
        raise SystemExit(f"this reached the time limit: {query}")
    return rows


def estimate(query: str, arguments: str) -> str:
    return f"FROM adaptive_join_estimate({literal(query)}, {arguments})"


def measure_coverage(connection: Postgres, options: argparse.Namespace) -> None:
    print(f"\nThe share of {options.seeds:,} seeds in which 95% bounds hold, at the stop\n")
    print("| Table or join | max_error | Read | count | sum | avg |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, query in SHAPES.items():
        truths = [float(value) for value in rows_of(connection, query)[0]]
        for error in ERRORS:
            hits: dict[int, int] = defaultdict(int)
            fractions = []
            for seed in range(1, options.seeds + 1):
                connection.run(f"SET adaptive_join.seed = {seed}")
                rows = rows_of(connection,
                               f"SELECT low, high, fraction_read {estimate(query, str(error))}")
                fractions.append(float(rows[0][2]))
                for i, (low, high, _) in enumerate(rows):
                    hits[i] += float(low) <= truths[i] <= float(high)
            shares = " | ".join(f"{hits[i] / options.seeds:.1%}" for i in range(len(truths)))
            print(f"| {name} | {error} | {median(fractions):.1%} | {shares} |", flush=True)


def measure_speed(connection: Postgres, options: argparse.Namespace) -> None:
    print(f"\nMilliseconds at scale {options.scale:g}\n")
    print("| Report | Exact | To 1% | Read | Speed-up | All read, in rounds | Of exact |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for name, query in REPORTS.items():
        runs = []
        for seed in range(options.runs + 1):
            connection.run(f"SET adaptive_join.seed = {seed + 1}")
            sampled = connection.run(f"SELECT max(fraction_read) {estimate(query, '0.01')}")
            in_rounds = connection.run(f"SELECT 1 {estimate(query, '0, progressive => true')}")
            runs.append((connection.run(query).ms, sampled.ms,
                         float(sampled.rows[0][0]) if sampled.rows else 1, in_rounds.ms))
        exact, early, fraction, whole = (median(run[i] for run in runs[1:]) for i in range(4))
        print(f"| {name} | {exact:,.0f} | {early:,.0f} | {fraction:.1%} | {exact / early:.1f}× "
              f"| {whole:,.0f} | {whole / exact:.2f} |", flush=True)


def draw_plot(connection: Postgres, options: argparse.Namespace) -> None:
    query = REPORTS["Joined with orders and customers"]
    truth = float(rows_of(connection, query)[0][0])
    connection.run("SET adaptive_join.seed = 1")
    rounds = rows_of(connection, "SELECT 1000 * extract(epoch FROM clock_timestamp() - now()),"
                     f" estimate, low, high {estimate(query, '0, progressive => true')}"
                     " WHERE low IS NOT NULL")
    data = "".join(f"{ms} {' '.join(str(100 * (float(v) / truth - 1)) for v in values)}\n"
                   for ms, *values in rounds)
    script = f"""$rounds << END\n{data}END
        set terminal svg size 720,360 background "white"
        set logscale x
        set xlabel "Milliseconds since the call"
        set ylabel "Difference from the true sum, in %"
        set grid
        plot $rounds using 1:3:4 with filledcurves fc rgb '#c6dbef' title "95% bounds", \\
             0 with lines dt 2 lc rgb 'black' title "True value", \\
             $rounds using 1:2 with linespoints pt 7 lc rgb '#336791' title "Estimate"
        """
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with open(options.output, "w") as plot:
        subprocess.run(["gnuplot"], input=script, stdout=plot, text=True, check=True)
    print(f"\nThe plot is in {options.output}")


def main() -> int:
    parts = {"coverage": measure_coverage, "speed": measure_speed, "plot": draw_plot}
    database = Database("estimates", ["estimates.sql", "workloads/decision/load.sql"])
    parser = database.parser(__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=parts, default=list(parts), help="default: all")
    add("--scale", type=float, default=1, help="1, the default, makes six million order lines")
    add("--seeds", type=int, default=1000, help="for the coverage; default: %(default)s")
    add("--runs", type=int, default=3, help="for the speed; default: %(default)s")
    add("--output", type=Path, default=Path("bench-results/estimates.svg"), metavar="FILE",
        help="for the plot, which needs gnuplot; default: %(default)s")
    options = database.parse(parser, timeout=120)
    if options.scale <= 0 or options.seeds < 1 or options.runs < 1:
        parser.error("--scale, --seeds and --runs must be positive")
    database.load(f"scale={options.scale:g}")
    connection = database.connect(options.library, options.timeout)
    for command in ("SET client_min_messages = warning", "SET max_parallel_workers_per_gather = 0",
                    "SET work_mem = '64MB'", "SET random_page_cost = 1.1", "SET jit = off",
                    "CREATE EXTENSION IF NOT EXISTS adaptive_join"):
        connection.run(command)
    for name in options.only:
        parts[name](connection, options)
    return 0


if __name__ == "__main__":
    run_program(main)
