"""Time the refreshes of continuous queries, their cost to writers, and standing predicates."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from databases import Database, run_program
from engines import Postgres, literal

NAME = "adaptive_join_continuous"
REPORT = """
    SELECT n.name, p.brand, count(*) AS lines, sum(l.quantity * l.price) AS revenue,
           avg(l.quantity) AS quantity
    FROM lines l JOIN orders o ON o.id = l."order" JOIN customers c ON c.id = o.customer
    JOIN countries n ON n.id = c.country JOIN products p ON p.id = l.product
    GROUP BY n.name, p.brand"""
VISITS = """SELECT c.country, count(*) AS visits, sum(v.amount) AS amount
    FROM work.visits v JOIN customers c ON c.id = v.customer GROUP BY c.country"""
ALERTS = """SELECT w.id AS wish, t.id AS tick FROM work.ticks t JOIN work.wishes w
    ON w.symbol = t.symbol AND t.price BETWEEN w.low AND w.high"""
EVENTS = 20000
SYMBOLS = 100


def value(connection: Postgres, query: str) -> str:
    rows = connection.run(query).rows
    if rows is None:
        raise SystemExit(f"this reached the time limit: {query}")
    return rows[0][0] if rows else ""


def start_afresh(connection: Postgres) -> None:
    connection.run("DROP SCHEMA IF EXISTS work CASCADE")
    connection.run("CREATE SCHEMA work")


def create(connection: Postgres, name: str, query: str) -> None:
    connection.run(f"SELECT adaptive_join_create_continuous('work.{name}', {literal(query)})")


def refresh(connection: Postgres, name: str) -> float:
    return connection.run(f"SELECT adaptive_join_refresh('work.{name}')").ms


def require_current(connection: Postgres, name: str, query: str) -> None:
    differences = "(TABLE q EXCEPT ALL TABLE t) UNION ALL (TABLE t EXCEPT ALL TABLE q)"
    if value(connection, f"WITH q AS ({query}), t AS (TABLE work.{name}) "
                         f"SELECT count(*) FROM ({differences}) d") != "0":
        raise SystemExit(f"WRONG ANSWER: {name}")


def has_pg_ivm(connection: Postgres) -> bool:
    if not value(connection, "SELECT 1 FROM pg_available_extensions WHERE name = 'pg_ivm'"):
        return False
    connection.run("CREATE EXTENSION IF NOT EXISTS pg_ivm")
    return True


def create_immv(connection: Postgres, query: str) -> None:
    function = value(connection, "SELECT oid::regproc FROM pg_proc WHERE proname = 'create_immv'")
    connection.run(f"SELECT {function}('work.immv', {literal(query)})")


def recompute(connection: Postgres, enabled: str) -> float:
    connection.run(f"SET adaptive_join.enabled = {enabled}")
    time = connection.run("REFRESH MATERIALIZED VIEW work.stored").ms
    connection.run("RESET adaptive_join.enabled")
    return time


def time_refreshes(connection: Postgres, options: argparse.Namespace) -> None:
    lines = int(value(connection, "SELECT count(*) FROM lines"))

    def spread(count: int, run: int) -> str:
        return ("UPDATE lines SET quantity = quantity % 50 + 1 WHERE id IN "
                f"(SELECT generate_series({run}, {lines - 1}, {max(lines // count, 1)}))")

    connection.run(f"CREATE MATERIALIZED VIEW work.stored AS {REPORT} WITH NO DATA")
    create(connection, "report", REPORT)
    print(f"\nA five-table aggregate over {lines:,} lines, in ms\n")
    print("| Change | Refresh | Stock recomputes | Speed-up | Eddy recomputes | Of that |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    changes = {f"{count:,} lines": [spread(count, run) for run in range(options.runs)]
               for count in (100, lines // 1000, lines // 100, lines // 20, lines // 5)}
    changes["A country's name"] = ["UPDATE countries SET name = reverse(name) WHERE id = 1"
                                   ] * options.runs
    changes["Every country's name"] = ["UPDATE countries SET name = reverse(name)"] * options.runs
    for name, commands in list(changes.items())[:1 if options.only_small else None]:
        times = []
        for command in commands:
            connection.run(command)
            times.append((refresh(connection, "report"), recompute(connection, "on")))
        ours, eddy = median(time for time, _ in times), median(time for _, time in times)
        stock = recompute(connection, "off")
        print(f"| {name} | {ours:.1f} | {stock:.0f} | {stock / ours:.1f}× | {eddy:.0f} "
              f"| {ours / eddy:.3f} |", flush=True)
        connection.run("VACUUM lines")
    require_current(connection, "report", REPORT)


def throughput(clients: int, seconds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "write.sql"
        script.write_text("\\set n random(0, 999)\n"
                          "INSERT INTO work.visits (customer, amount) VALUES (:n, 1);\n")
        output = subprocess.run(
            ["pgbench", "-n", "-c", str(clients), "-T", str(seconds), "-f", str(script), NAME],
            stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


def time_writers(connection: Postgres, options: argparse.Namespace) -> None:
    contenders = {"Nothing": 0, "One continuous query": 1, "Twenty": 20}
    if has_pg_ivm(connection):
        contenders["pg_ivm"] = 0
    rates: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    for _ in range(options.runs):
        for name, count in contenders.items():
            start_afresh(connection)
            connection.run("CREATE TABLE work.visits (id serial PRIMARY KEY, customer int, "
                           "amount numeric(9, 2))")
            for number in range(count):
                create(connection, f"visits{number}", VISITS)
            if name == "pg_ivm":
                create_immv(connection, VISITS)
            rates[name].append((throughput(1, options.seconds), throughput(4, options.seconds)))
            if count:
                refresh(connection, "visits0")
                require_current(connection, "visits0", VISITS)
    print("\nSingle-row transactions a second\n")
    print("| On the table | One client | Share | Four clients | Share |")
    print("| --- | ---: | ---: | ---: | ---: |")
    bare = [median(rate) for rate in zip(*rates["Nothing"])]
    for name, runs in rates.items():
        cells = (f"{median(rate):,.0f} | {median(rate) / alone:.0%}"
                 for rate, alone in zip(zip(*runs), bare))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def time_predicates(connection: Postgres, options: argparse.Namespace) -> None:
    print(f"\nStanding predicates, with {EVENTS:,} events for each refresh\n")
    print("| Predicates | Events a second | Matches an event |\n| ---: | ---: | ---: |")
    for count in (100_000, 1_000_000):
        start_afresh(connection)

        # Widths vary, and in the mean the ranges of a symbol cover each price once.
        connection.run(f"""CREATE TABLE work.wishes AS
            SELECT i AS id, 'S' || i % {SYMBOLS} AS symbol, low::numeric(12, 4),
                   (low + draw(i, 2, 2000) * {SYMBOLS / count})::numeric(12, 4) AS high
            FROM generate_series(1, {count}) i, LATERAL (SELECT draw(i, 1, 10000000) / 1e4 AS low) l
            """)
        connection.run("CREATE TABLE work.ticks (id serial, symbol text, price numeric(12, 4))")
        create(connection, "alerts", ALERTS)
        times = []
        for run in range(options.runs + 2):
            connection.run(f"INSERT INTO work.ticks (symbol, price) SELECT 'S' || draw(i, 3, "
                           f"{SYMBOLS}), draw(i, 4, 10000000) / 1e4 FROM generate_series("
                           f"{run * EVENTS + 1}, {(run + 1) * EVENTS}) i")
            times.append(refresh(connection, "alerts"))
        require_current(connection, "alerts", ALERTS)
        matches = int(value(connection, "SELECT count(*) FROM work.alerts")) / EVENTS / len(times)
        print(f"| {count:,} | {1000 * EVENTS / median(times):,.0f} | {matches:.2f} |", flush=True)


def main() -> int:
    parts = {"refreshes": time_refreshes, "writers": time_writers, "predicates": time_predicates}
    database = Database("continuous", ["continuous.sql", "workloads/prelude.sql"])
    parser = database.parser(__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=parts, default=list(parts), help="default: all")
    add("--only-small", action="store_true", help="refresh only after 100 changed lines")
    add("--scale", type=float, default=1, help="1, the default, makes six million lines")
    add("--runs", type=int, default=3, help="default: %(default)s")
    add("--seconds", type=int, default=3, help="for each run of writers; default: %(default)s")
    options = database.parse(parser, timeout=300)
    if options.scale < 0.01 or options.runs < 1 or options.seconds < 1:
        parser.error("--scale must be at least 0.01, and --runs and --seconds at least 1")
    database.load(f"scale={options.scale}")
    connection = database.connect(options.library, options.timeout)
    connection.run("SET client_min_messages = warning")
    connection.run("SET max_parallel_workers_per_gather = 0")
    connection.run("CREATE EXTENSION IF NOT EXISTS adaptive_join")
    for name in options.only:
        start_afresh(connection)
        parts[name](connection, options)
    start_afresh(connection)
    return 0


if __name__ == "__main__":
    run_program(main)
