"""The classic eddy experiments, on generated data. Start this through bench/experiments."""

import random
import sys
from pathlib import Path
from statistics import geometric_mean, median, quantiles

from measure import Result, Variant, alternate, compare, run
from report import Experiment, as_markdown, write

RUNS = 9

OPERATORS: dict[str, dict[str, str]] = {
    "shj": {"state": "shj"},
    "stair": {"state": "stair"},
    "stem": {"state": "stem", "read_in_turn": "on"},
    "auto": {},
}

# It is stable, since an input that calls a volatile function is left to PostgreSQL.
SETUP = """
CREATE FUNCTION pause(seconds float8) RETURNS bool LANGUAGE plpgsql STABLE
AS 'BEGIN PERFORM pg_sleep(seconds); RETURN true; END';
"""


def swapping_selections() -> Experiment:
    run("""
        CREATE FUNCTION passes(n int) RETURNS bool LANGUAGE plpgsql IMMUTABLE LEAKPROOF
        AS 'BEGIN RETURN n < 10; END';
        CREATE TABLE first_half AS SELECT i % 10 AS kind, (random() * 100)::int AS x,
            (random() * 11)::int AS y FROM generate_series(1, 400000) i;
        CREATE TABLE second_half AS SELECT kind, y AS x, x AS y FROM first_half;
        CREATE TABLE both_halves AS TABLE first_half UNION ALL TABLE second_half;
        CREATE TABLE kinds AS SELECT generate_series(0, 9) AS kind;
        VACUUM ANALYZE;""")

    def variant(table: str, order: str, routing: str) -> Variant:
        return Variant(f"SELECT count(*) FROM {table} JOIN kinds USING (kind) "
                       f"WHERE passes({order[0]}) AND passes({order[1]})", {"routing": routing})

    results = compare({"first": variant("first_half", "xy", "static"),
                       "second": variant("second_half", "yx", "static"),
                       "x first": variant("both_halves", "xy", "static"),
                       "y first": variant("both_halves", "yx", "static"),
                       "lottery": variant("both_halves", "xy", "lottery"),
                       "cost": variant("both_halves", "xy", "cost")}, RUNS)
    best = results.pop("first").ms + results.pop("second").ms
    times = {"best": best, **{name: result.ms for name, result in results.items()}}
    return Experiment(
        "1. Two selections that swap",
        """Two equally costly filters pass 10% and 86% of the first 400,000 rows, and the
        reverse of the next 400,000. "best" is the sum of each half under its own best order.""",
        ["Order", "ms", "Against best"],
        [[name, f"{ms:.0f}", f"{ms / best:.2f}"] for name, ms in times.items()],
        "ms", {name: [ms] for name, ms in times.items()})


def routing_overhead() -> Experiment:
    run("""
        CREATE TABLE dimension AS SELECT generate_series(0, 999) AS id;
        CREATE TABLE facts AS SELECT (random() * 999)::int AS a, (random() * 999)::int AS b,
            (random() * 999)::int AS c FROM generate_series(1, 200000);
        VACUUM ANALYZE;""")
    query = """SELECT count(*) FROM facts f, dimension a, dimension b, dimension c
               WHERE a.id = f.a AND b.id = f.b AND c.id = f.c AND f.a >= 0 AND f.b >= 0"""
    rows = []
    points = {}
    for size in (1, 4, 16, 64, 256, 1024):
        results = alternate({routing: Variant(query, {"routing": routing, "batch_size": str(size)})
                             for routing in ("static", "cost", "lottery")}, 61)
        static = [result.ms for result in results.pop("static")]
        cost, lottery = (median(result.ms / base for result, base in zip(each, static))
                         for each in results.values())
        rows.append([str(size), f"{median(static):.1f}", f"{cost:.2f}", f"{lottery:.2f}"])
        points[str(size)] = [cost]
    return Experiment(
        "2. Routing overhead, by batch size",
        """200,000 rows meet two filters and three joins, all of which keep every row, so all
        orders cost the same. Differences this small need more than the best run, so the last
        two columns are medians of 61 ratios to the `static` run just before.""",
        ["Batch size", "static, ms", "cost", "lottery"], rows, "cost against static", points)


def operator_experiment(title: str, description: str, query: str) -> Experiment:
    results = compare({name: Variant(query, settings) for name, settings in OPERATORS.items()},
                      RUNS)

    def row(name: str, result: Result) -> list[str]:
        counts = (result.intermediates, result.stored, result.promotions, result.demotions)
        return [name, f"{result.ms:.0f}", *(f"{count:,}" for count in counts)]

    return Experiment(
        title, description,
        ["State", "ms", "Intermediate tuples", "Stored", "Promotions", "Demotions"],
        [row(name, result) for name, result in results.items()],
        "thousand intermediate tuples",
        {name: [result.intermediates / 1000] for name, result in results.items()})


def delayed_source() -> Experiment:
    run("""
        CREATE VIEW s AS SELECT i % 4000 AS e_key
        FROM (SELECT generate_series(1, (SELECT 200000)) AS i) numbers
        WHERE i <> 100 OR pause(0.05) OFFSET 0;
        CREATE TABLE e AS SELECT i % 4000 AS e_key, i % 500 AS c_key
        FROM generate_series(1, 40000) i;
        CREATE TABLE c AS SELECT generate_series(0, 499) AS c_key;
        VACUUM ANALYZE;""")
    return operator_experiment(
        "3. A delayed source",
        """S joins E joins C. S with E has 2,000,000 tuples and E with C 40,000, but S is of
        unknown size and stalls for 50 ms after 99 of its 200,000 rows. So S looks selective
        at first. `stem` is symmetric here, and `auto` driven.""",
        "SELECT count(*) FROM s JOIN e USING (e_key) JOIN c USING (c_key)")


def drift() -> Experiment:
    run("""
        CREATE TABLE customer AS SELECT i AS custkey, (random() * 100)::int AS balance
        FROM generate_series(1, 15000) i;
        CREATE TABLE orders AS SELECT i AS orderkey, 1 + (random() * 14999)::int AS custkey
        FROM generate_series(1, 150000) i;
        CREATE TABLE lineitem AS SELECT 1 + (random() * 149999)::int AS orderkey,
            date '2020-01-01' + i / 1000 AS shipdate FROM generate_series(1, 1500000) i;
        VACUUM ANALYZE;""")
    return operator_experiment(
        "4. Drift without delay",
        """A filter keeps 20% of 15,000 customers, who have 150,000 orders with 1,500,000 line
        items. Those are stored by ship date, and a filter keeps the last third. Early on no
        item passes, so orders are routed to the items first.""",
        """SELECT count(*) FROM customer JOIN orders USING (custkey) JOIN lineitem USING (orderkey)
           WHERE balance < 20 AND shipdate > '2022-09-27'""")


def random_source(rng: random.Random, table: int, rows: int) -> str:
    """A table that stalls once for up to 10 ms, and may take a millisecond for every few rows."""
    stall = f"id <> {rng.randrange(rows)} OR pause({rng.uniform(0, 0.01):.4f})"
    pause_every = rng.choice((rows + 1, max(rows // rng.randint(1, 10), 1)))
    pace = f"(id + 1) % {pause_every} <> 0 OR pause(0.001)"
    return (f"(SELECT * FROM t{table} WHERE ({stall}) AND ({pace}) "
            f"AND tag < {rng.choice((5, 30, 100, 100))} OFFSET 0)")


def random_query(rng: random.Random, sizes: list[int]) -> str:
    tables = rng.sample(range(len(sizes)), rng.randint(3, 6))
    conditions = []
    for i in range(1, len(tables)):
        child, parent = rng.sample((i, rng.randrange(i)), 2)
        conditions.append(f"r{child}.ref{i} % {sizes[tables[parent]]} = r{parent}.id")
    sources = ", ".join(f"{random_source(rng, table, sizes[table])} r{i}"
                        for i, table in enumerate(tables))
    return f"SELECT count(*) FROM {sources} WHERE {' AND '.join(conditions)}"


def random_queries() -> Experiment:
    rng = random.Random(1)
    sizes = [round(10 ** rng.uniform(2.5, 5.3)) for _ in range(20)]
    references = ", ".join(f"(random() * 1e9)::int AS ref{i}" for i in range(1, 6))
    run("".join(f"CREATE TABLE t{table} AS SELECT id, (random() * 99)::int AS tag, {references} "
                f"FROM generate_series(0, {rows - 1}) id;" for table, rows in enumerate(sizes))
        + "VACUUM ANALYZE;")
    settings = {"static": {"routing": "static"}, **OPERATORS}
    times: dict[str, list[float]] = {name: [] for name in settings}
    for _ in range(30):
        query = random_query(rng, sizes)
        results = compare({name: Variant(query, values) for name, values in settings.items()}, 3)
        for name, result in results.items():
            times[name].append(result.ms)
    best = [min(each) for each in zip(*times.values())]
    return Experiment(
        "5. Random queries",
        """Thirty joins of three to six out of twenty tables with 300 to 200,000 rows, each read
        through a subquery with a random stall and rate. Times are in ms; the last column is the
        geometric mean of each query's time against the best for that query.""",
        ["Setting", "Least", "Lower quartile", "Median", "Upper quartile", "Most", "Against best"],
        [[name, *(f"{ms:.0f}" for ms in (min(each), *quantiles(each), max(each))),
          f"{geometric_mean(ms / least for ms, least in zip(each, best)):.2f}"]
         for name, each in times.items()],
        "ms", times)


def uses_of_auto() -> Experiment:
    run("""
        CREATE VIEW slow AS SELECT i FROM (SELECT generate_series(1, 20000) AS i) numbers
        WHERE i % 100 <> 0 OR pause(0.001) OFFSET 0;
        CREATE TABLE link AS SELECT 'link ' || i AS id, 'link ' || i * 7 % 1000 AS next, i AS number
        FROM generate_series(0, 999) i;
        CREATE TABLE events AS SELECT 'link ' || (random() * 999)::int AS link
        FROM generate_series(1, 1000000);
        VACUUM ANALYZE;""")
    first_rows = "SELECT count(*) FROM (SELECT FROM slow a JOIN slow b USING (i) LIMIT 500) rows"
    chain = """SELECT sum(d.number) FROM events e JOIN link a ON a.id = e.link
               JOIN link b ON b.id = a.next JOIN link c ON c.id = b.next
               JOIN link d ON d.id = c.next"""
    results = compare({"LIMIT, driven": Variant(first_rows, {"read_in_turn": "off"}),
                       "LIMIT, auto": Variant(first_rows),
                       "chain, stem": Variant(chain, {"state": "stem"}),
                       "chain, auto": Variant(chain)}, RUNS)
    return Experiment(
        "6. What the default gains from these operators",
        """First, 500 rows of the join of two sources that each deliver 100 rows a millisecond,
        which `auto` reads in turn. Second, a million rows through a chain of four small tables,
        which `auto` promotes into one STAIR.""",
        ["Query", "ms", "Intermediate tuples"],
        [[name, f"{result.ms:.0f}", f"{result.intermediates:,}"]
         for name, result in results.items()],
        "ms", {name: [result.ms] for name, result in results.items()})


def main() -> None:
    run(SETUP)
    experiments = []
    for experiment in (swapping_selections, routing_overhead, delayed_source, drift,
                       random_queries, uses_of_auto):
        experiments.append(experiment())
        print(as_markdown(experiments[-1]), flush=True)
    write(experiments, Path(sys.argv[1]))


if __name__ == "__main__":
    main()
