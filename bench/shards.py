"""Time joins over the tables of scripts/shards, with the extension off and on everywhere."""

import argparse
from dataclasses import dataclass

from measure import run

ON_SHARD = """
\\connect postgres - {folder}
CREATE VIEW slow AS SELECT * FROM customers WHERE (SELECT pg_sleep(0.1) IS NOT NULL);
\\connect coordinator - {coordinator}
CREATE FOREIGN TABLE slow{number} (id int, town int) SERVER shard{number}
    OPTIONS (table_name 'slow');
ANALYZE slow{number};
"""
ON_COORDINATOR = """
CREATE TABLE few AS SELECT i * 199 AS id FROM generate_series(1, 4) i;
CREATE TABLE many AS SELECT i AS id, i % 2 AS x, i % 2 AS y FROM generate_series(0, 9999) i;
ANALYZE few, many;
"""
# The server's options reach a shard's session when the coordinator connects.
SET_UP = """
ALTER SERVER shard{number} OPTIONS (SET options '-c adaptive_join.enabled={enabled} -c jit=off',
    SET use_remote_estimate '{estimates}');
SET adaptive_join.enabled = {enabled};
"""
TIMED = "BEGIN; {}; SELECT 1000 * extract(epoch FROM clock_timestamp() - now()); COMMIT;\n"
RUNS_PER_SESSION = 3
SHARDS = (1, 2)


@dataclass(frozen=True)
class Case:
    name: str
    query: str
    remote_estimates: bool = True


BY_CUSTOMER = "SELECT sum(o.id) FROM {} k JOIN orders o ON o.customer = k.id"
CASES = [
    Case("Co-located join and aggregate",
         "SELECT sum(n) FROM (SELECT count(*) AS n FROM customers c JOIN orders a ON "
         "a.customer = c.id JOIN orders b ON b.customer = c.id GROUP BY c.id) per_customer"),
    Case("Two whole tables across shards",
         "SELECT sum(c.town) FROM orders o JOIN customers c ON c.id = o.product"),
    Case("4 keys", BY_CUSTOMER.format("few")),
    Case("4 keys, no remote estimates", BY_CUSTOMER.format("few"), False),
    Case("4 keys, no remote estimates or index",
         "SELECT sum(o.id) FROM few JOIN orders o ON o.product = few.id", False),
    Case("100 keys, no remote estimates or index",
         "SELECT sum(o.id) FROM many JOIN orders o ON o.product = many.id WHERE many.id < 100",
         False),
    Case("3 keys, taken for 1,667",
         BY_CUSTOMER.format("(SELECT * FROM many WHERE x = 0 AND id * 1.0 < 5)")),
    Case("10,000 keys, taken for 1",
         BY_CUSTOMER.format("(SELECT * FROM many WHERE x + 0 = y AND y + 0 = x AND x * 1 = y)")),
    Case("Two shards that each take 100 ms",
         "SELECT count(*) FROM slow1 a JOIN slow2 b ON b.id = a.id + 5000"),
]


def create_tables() -> None:
    coordinator = run("SHOW unix_socket_directories;")[0]
    for number in SHARDS:
        folder = run("SELECT option_value FROM pg_foreign_server, pg_options_to_table(srvoptions) "
                     f"WHERE srvname = 'shard{number}' AND option_name = 'host';")[0]
        run(f"ALTER SERVER shard{number} OPTIONS (options '');"
            + ON_SHARD.format(folder=folder, coordinator=coordinator, number=number))
    run(ON_COORDINATOR)


def measure(case: Case, rounds: int) -> tuple[float, float]:
    """Return the least times, in ms, with the extension off and on."""
    times: dict[str, list[float]] = {"off": [], "on": []}
    answers: set[str] = set()
    for enabled in list(times) * rounds:
        set_up = "".join(SET_UP.format(number=number, enabled=enabled,
                                       estimates=case.remote_estimates) for number in SHARDS)
        replies = run(set_up + TIMED.format(case.query) * RUNS_PER_SESSION)
        answers.update(replies[::2])
        times[enabled] += map(float, replies[1::2])
    if len(answers) != 1:
        raise SystemExit(f"the answers differ: {case.name}: {answers}")
    return min(times["off"]), min(times["on"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/shards", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3,
                        help=f"of {RUNS_PER_SESSION} runs each way; default: %(default)s")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be positive")

    create_tables()
    print(f"Fastest of {rounds * RUNS_PER_SESSION} runs, with planning; all answers agree")
    print(f"{'':40} {'stock':>11} {'eddy':>11}")
    for case in CASES:
        stock, eddy = measure(case, rounds)
        print(f"{case.name:40} {stock:8.1f} ms {eddy:8.1f} ms {stock / eddy:6.2f}x", flush=True)


if __name__ == "__main__":
    main()
