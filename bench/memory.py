"""Time a skewed chain join at work_mem = 4MB, and watch the backend's private memory."""

import argparse
import json
import re
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import SESSION, run

ROWS = 1_500_000
POLL_SECONDS = 0.005

# Each row of c has one partner in b, which has one in a.  In b and in c, a fifth of the rows have
# the same partner.  Multiplying by a large prime scatters the others.
TABLES = """
CREATE UNLOGGED TABLE a AS SELECT i AS id, i % 1000 AS amount FROM generate_series(1, {rows}) i;
CREATE UNLOGGED TABLE b AS SELECT id, amount,
    CASE WHEN id % 5 = 0 THEN 1 ELSE (id * 2147483647::int8 % {rows} + 1)::int END AS a_id FROM a;
CREATE UNLOGGED TABLE c AS SELECT id, amount,
    CASE WHEN id % 5 = 1 THEN 2 ELSE (id * 1000000007::int8 % {rows} + 1)::int END AS b_id FROM a;
VACUUM ANALYZE a, b, c;
"""
QUERY = """
SELECT count(*), sum(a.amount # b.amount # c.amount)
FROM a JOIN b ON b.a_id = a.id JOIN c ON c.b_id = b.id
"""
SETTINGS = "SET work_mem = '4MB'; SET adaptive_join.enabled = {enabled};"
VARIANTS = {"stock": "off", "eddy": "on"}


@dataclass(frozen=True)
class Run:
    answer: str
    seconds: float
    growth_kb: int


def private_kb(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+)", status)[0])


def watch(pid: int, done: threading.Event, samples: list[int]) -> None:
    while not done.wait(POLL_SECONDS):
        samples.append(private_kb(pid))


def run_once(enabled: str) -> Run:
    """Use a new backend, because an old one may reuse memory that it has freed."""
    with subprocess.Popen(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1"], text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as psql:
        def ask(script: str) -> str:
            assert psql.stdin and psql.stdout
            psql.stdin.write(f"{script};\n")
            if not (reply := psql.stdout.readline()):
                raise SystemExit("psql failed")
            return reply.strip()

        pid = int(ask(SESSION + SETTINGS.format(enabled=enabled) + "SELECT pg_backend_pid()"))
        samples, done = [private_kb(pid)], threading.Event()
        threading.Thread(target=watch, args=(pid, done, samples), daemon=True).start()
        started = time.perf_counter()
        try:
            answer = ask(QUERY)
        finally:
            done.set()
        return Run(answer, time.perf_counter() - started, max(samples) - samples[0])


def explain_eddy() -> dict[str, int]:
    """Return the eddy's own figures, in kB."""
    node = json.loads(run(SETTINGS.format(enabled=VARIANTS["eddy"])
                          + f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {QUERY}")[0])[0]["Plan"]
    while node.get("Custom Plan Provider") != "Eddy":
        if "Plans" not in node:
            raise SystemExit("no eddy ran")
        node = node["Plans"][0]
    return {key: node[key] for key in ("Memory Budget", "Peak Memory Usage", "Disk Usage")}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/memory", description=__doc__)
    parser.add_argument("--scale", type=float, default=1,
                        help=f"rows in each table, as a multiple of {ROWS:,}; default: 1")
    parser.add_argument("--runs", type=int, default=5, help="of each join; default: %(default)s")
    arguments = parser.parse_args()
    rows = round(ROWS * arguments.scale)
    if rows < 2 or arguments.runs < 1:
        parser.error("--scale and --runs must be positive")

    run(TABLES.format(rows=rows))
    figures = explain_eddy()
    runs: dict[str, list[Run]] = {name: [] for name in VARIANTS}
    for _ in range(arguments.runs):
        for name, enabled in VARIANTS.items():
            runs[name].append(run_once(enabled))
    answers = {one.answer for several in runs.values() for one in several}
    if len(answers) > 1:
        raise SystemExit(f"the answers differ: {sorted(answers)}")

    print(f"Three tables of {rows:,} rows, work_mem = 4MB, {arguments.runs} runs, equal answers")
    print(f"{'':5} {'fastest':>10} {'median':>10} {'most growth of RssAnon':>24}")
    for name, several in runs.items():
        seconds = [one.seconds for one in several]
        print(f"{name:5} {min(seconds):8.3f} s {median(seconds):8.3f} s "
              f"{max(one.growth_kb for one in several) / 1024:21.1f} MB")
    print("The eddy's EXPLAIN: "
          + ", ".join(f"{key} {kb / 1024:.1f} MB" for key, kb in figures.items()))


if __name__ == "__main__":
    main()
