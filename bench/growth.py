"""Count triangles in a graph on which every binary join plan is quadratic, at two sizes."""

import argparse
from dataclasses import astuple, dataclass

from measure import read_plan, run

SPOKES = 500
FACTOR = 10
RIMS = 5

# Vertex 0 has an edge to and from each of the others, so any two of the three inputs join to
# the square of their number.  A few groups of three others, the rims, form cycles.  The two
# directions alternate in the table, so that no order of joins suits a whole batch.
GRAPH = """
DROP TABLE IF EXISTS edge;
CREATE TABLE edge AS
    SELECT src, dst FROM generate_series(1, {spokes}) i,
        LATERAL (VALUES (0, i), (i, 0)) spoke (src, dst)
    UNION ALL SELECT i, CASE WHEN i % 3 = 0 THEN i - 2 ELSE i + 1 END
    FROM generate_series(1, 3 * {rims}) i;
VACUUM ANALYZE edge;
"""
QUERY = """
SELECT count(*) FROM edge r, edge s, edge t
WHERE r.dst = s.src AND s.dst = t.src AND t.dst = r.src
"""
# A rim is one triangle, and its edges make three more with vertex 0.  Each is found from all
# three of its corners.
ANSWER = RIMS * 4 * 3
TIMED = f"""
BEGIN; SET LOCAL adaptive_join.enabled = {{enabled}};
{QUERY};
SELECT 1000 * extract(epoch FROM clock_timestamp() - now());
COMMIT;
"""
VARIANTS = {"stock": "off", "eddy": "on"}


@dataclass(frozen=True)
class Figures:
    edges: int
    stock_ms: float
    eddy_ms: float
    intermediates: int


def measure(spokes: int, runs: int) -> Figures:
    run(GRAPH.format(spokes=spokes, rims=RIMS))
    plan = read_plan(run(f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {QUERY}")[0])
    one_round = "".join(TIMED.format(enabled=enabled) for enabled in VARIANTS.values())
    replies = run(one_round * runs)
    for name, answer in zip(list(VARIANTS) * runs, replies[::2], strict=True):
        if int(answer) != ANSWER:
            raise SystemExit(f"{name} counts {answer} triangles, where there are {ANSWER}")
    times = [float(reply) for reply in replies[1::2]]
    return Figures(2 * spokes + 3 * RIMS, min(times[::2]), min(times[1::2]), plan.intermediates)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/growth", description=__doc__)
    parser.add_argument("--scale", type=float, default=1,
                        help=f"the smaller graph's spokes, as a multiple of {SPOKES:,}; default: 1")
    parser.add_argument("--runs", type=int, default=3, help="of each join; default: %(default)s")
    arguments = parser.parse_args()
    spokes = round(SPOKES * arguments.scale)
    if spokes < 3 * RIMS or arguments.runs < 1:
        parser.error(f"--scale must give at least {3 * RIMS} spokes, and --runs must be positive")

    small, large = (measure(spokes * size, arguments.runs) for size in (1, FACTOR))
    print(f"Triangles in a skewed graph, fastest of {arguments.runs} runs, all answers right")
    print(f"{'':6} {'edges':>9} {'stock':>14} {'eddy':>14} {'Intermediate Tuples':>21}")
    for label, figures in (("1x", small), (f"{FACTOR}x", large)):
        print(f"{label:6} {figures.edges:9,} {figures.stock_ms:11,.2f} ms "
              f"{figures.eddy_ms:11,.2f} ms {figures.intermediates:21,}")
    factors = (f"{after / before:.1f}x" if before else "-"
               for before, after in zip(astuple(small), astuple(large)))
    print("growth {:>9} {:>14} {:>14} {:>21}".format(*factors))


if __name__ == "__main__":
    main()
