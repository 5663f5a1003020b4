"""Tables that are partitioned alike, and joins that can mostly be done partition by partition."""

import conditions
from joins import Join, Scope
from tables import create, new_table
from values import CASELESS, FAMILIES, INTEGER, make_column

SIZES = (3, 20, 60, 120, 300, 900)


def make_partitioned_tables(rng):
    """Return the tables and the statements that create them."""
    families = [INTEGER] + rng.sample([family for family in FAMILIES if family is not CASELESS], 2)
    is_hashed, is_nested = rng.random() < 0.5, rng.random() < 0.5
    tables, statements = [], []
    for number, size in enumerate(SIZES):
        table = new_table(rng, f"p{number}", size)
        table.columns += [make_column(rng, f"c{n}", rng.choice(families), table.rows)
                          for n in range(rng.randint(3, 5))]
        table.schemes = [_hashed(3) if is_hashed else _ranged(rng)] + [_hashed(2)] * is_nested
        statements += create(rng, table)
        tables.append(table)
    return tables, statements


def _hashed(modulus):
    return ("PARTITION BY HASH (id)",
            [f"FOR VALUES WITH (MODULUS {modulus}, REMAINDER {n})" for n in range(modulus)])


def _ranged(rng):
    """Bounds that differ where there are no rows make the planner merge them."""
    ends = (rng.choice(("MINVALUE", "MINVALUE", -9)), 7, 40, 200, "MAXVALUE")
    return ("PARTITION BY RANGE (id)",
            [f"FOR VALUES FROM ({low}) TO ({high})" for low, high in zip(ends, ends[1:])])


class Partitioned(Scope):
    """Joins mostly by the partition key."""

    def join(self, **options):
        return Join(self, self.rng.choice((1, 2, 2, 2, 3, 3, 4, 5)), **options)

    def edge(self, parent, child):
        if self.rng.random() < 0.12:
            return conditions.edge(self.rng, parent, child)
        edge = conditions.equal_columns(parent, parent.table.column("id"),
                                        child, child.table.column("id"))
        if self.rng.random() < 0.2:
            edge.conditions += conditions.edge(self.rng, parent, child).conditions
        return edge
