"""Tables that match one another many times over, and that all have the same columns.

Each is a skewed graph on its keys, with an interval and some values to aggregate in every row.
"""

from dataclasses import replace

from tables import create, new_table
from values import (BOOLEAN, CASELESS, COLLATED, EXACT_FLOAT, FLOAT, INTEGER, INTERVAL,
                    NUMERIC, PADDED, TEXT, TIME, make_column)

SIZES = (0, 4, 12, 25, 40, 60, 100, 200, 500, 2000)
KEYS = ("a", "b", "c")
# Beyond what 64 and 128 bits hold, or with scales that a sum must keep
EXTREME_NUMERICS = ("Infinity", "9223372036854775807", "-99999999999999999999.99", "1e100",
                    "170141183460469231731687303715884105727", "1e-25", "-7.50000")


def make_dense_tables(rng, with_icu):
    """Return the tables and the statements that create them."""
    texts = (COLLATED, COLLATED, CASELESS) if with_icu else (TEXT,)
    measures = [NUMERIC, EXACT_FLOAT, TIME, rng.choice(texts),
                rng.choice((FLOAT, INTERVAL, PADDED, TEXT))]
    # Every table has a column to compare with any interval's ends.
    end_families = [INTEGER, rng.choice(measures)]
    tables, statements = [], []
    for number, size in enumerate(SIZES):
        table = new_table(rng, f"d{number}", size)
        table.columns += [_key(rng, name, table.rows) for name in KEYS]
        if number % 2:
            _make_simple(rng, table)
        table.columns += _ends(rng, rng.choice(end_families), table.rows)
        table.columns += [_measure(rng, f"m{n}", family, table.rows)
                          for n, family in enumerate(measures + [BOOLEAN, INTEGER])]
        statements += create(rng, table)
        if table.is_simple_graph and not table.partitions and rng.random() < 0.6:
            statements.append(f"CREATE UNIQUE INDEX ON {table.name} (a, b)")
        tables.append(table)
    return tables, statements


def _key(rng, name, rows):
    return replace(make_column(rng, name, INTEGER, rows),
                   distinct=3 + int(rows ** rng.choice((0.4, 0.55, 0.7))),
                   distribution=rng.choice(("skew", "skew", "uniform")),
                   null_share=rng.choice((0, 0, 0.1)), awkward_share=rng.choice((0, 0, 0.05)))


def _make_simple(rng, table):
    """Draw no pair of a and b twice, since only lists without repeats are intersected."""
    table.copies, table.is_simple_graph = (1,), True
    vertices, pairs = 3 + int(2 * table.ids ** 0.5), {}
    while len(pairs) < table.ids:
        pairs[tuple(int(vertices * rng.random() ** 2) for _ in "ab")] = None
    for name, listed in zip("ab", zip(*pairs)):
        column = table.column(name)
        column.distribution, column.listed, column.awkward_share = "listed", listed, 0


def _ends(rng, family, rows):
    return [replace(make_column(rng, name, family, rows), distinct=rows // 2 + 3,
                    distribution=distribution, null_share=rng.choice((0, 0.1)),
                    awkward_share=rng.choice((0, 0.1)))
            for name, distribution in (("lo", "start"), ("hi", "end"))]


def _measure(rng, name, family, rows):
    column = make_column(rng, name, family, rows)
    if family in (NUMERIC, EXACT_FLOAT):
        # With all of them, nearly every sum would be NaN.
        extremes = EXTREME_NUMERICS if family is NUMERIC else ()
        column.awkward = tuple(rng.sample(column.awkward + extremes, 3))
        column.awkward_share = rng.choice((0, 0.03, 0.2))
    return column
