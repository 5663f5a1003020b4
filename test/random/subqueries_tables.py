"""Tables for statements with subqueries, and the other ways to read each of them.

A table has an id, an integer key k, an integer value v and a few columns of other types. Its
policy and its security-barrier view hide the same rows, on which peek() fails.
"""

from tables import Index, create, new_table, sort_key
from values import (CASELESS, COLLATED, COLLATION, FAMILIES, INTEGER, INTERVAL, NUMERIC, PADDED,
                    make_column)

SIZES = (0, 1, 8, 30, 30, 60, 120, 120, 300, 700, 1500, 5000, 6000)
# Equal values of these are often spelled apart. Every c0 is of one of them.
RESPELLED = (NUMERIC, INTERVAL, PADDED, CASELESS)
# This role exists everywhere, and is subject to row-level security.
AS_READER = "SET LOCAL ROLE pg_read_all_data"
# It is so cheap that the planner would run it first if it might.
PEEK = """CREATE FUNCTION peek(id int) RETURNS int STABLE STRICT PARALLEL SAFE COST 0.0001
LANGUAGE plpgsql AS 'BEGIN IF id % 5 = 3 THEN RAISE ''saw row %'', id; END IF; RETURN id; END'"""
READERS = """
CREATE VIEW {0}_barrier WITH (security_barrier) AS SELECT * FROM {0} WHERE id % 5 <> 3;
ALTER TABLE {0} ENABLE ROW LEVEL SECURITY;
CREATE POLICY hiding ON {0} USING ({1});
CREATE FUNCTION {0}_rows(least_id int) RETURNS SETOF {0} STABLE PARALLEL SAFE ROWS {2}
LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM {0} WHERE id >= least_id; END'
"""
POLICIES = ("id % 5 <> 3", "id % 5 <> 3",
            "(SELECT count(*) FROM generate_series(0, 4) n WHERE n = id % 5 AND n <> 3) > 0")


def make_subquery_tables(rng, with_icu):
    """Return the tables and the statements that create them."""
    families = [family for family in (*FAMILIES, COLLATED) if family is not INTEGER
                and (with_icu or family not in (CASELESS, COLLATED))]
    respelled = rng.choice([family for family in RESPELLED if family in families])
    families = rng.sample(families, 3)
    tables, statements = [], [COLLATION] * with_icu + [PEEK]
    for number, size in enumerate(SIZES):
        table = new_table(rng, f"s{number}", size)
        table.columns += [make_column(rng, name, INTEGER, table.rows) for name in "kv"]
        table.columns += [make_column(rng, f"c{n}", family, table.rows)
                          for n, family in enumerate([respelled, *rng.sample(families, 2)])]
        statements += create(rng, table)
        if rng.random() < 0.7:
            statements += _create_indexes(rng, table)
        policy = rng.choice(POLICIES if size <= 120 else POLICIES[:1])
        statements.append(READERS.format(table.name, policy, table.rows + 1))
        tables.append(table)
    return tables, statements


def _create_indexes(rng, table):
    """Yield indexes on a key and a value, beside whichever the table has already."""
    for _ in range(rng.randint(1, 3)):
        key = rng.choice((table.column("k"), table.column("c0"), rng.choice(table.columns[1:])))
        value = rng.choice([column for column in table.columns if column is not key])
        directions = ((False, False),) * 3 + ((True, True), (True, False), (False, True))
        order = [("{}" + column.name, *rng.choice(directions)) for column in (key, value)]
        table.indexes.append(Index([key, value], order=order))
        # See tables.py for why padded keys need an INCLUDE column.
        include = " INCLUDE (id)" if "bpchar" in (key.type, value.type) else ""
        keys = ", ".join(sort_key(*key).format("") for key in order)
        yield f"CREATE INDEX ON {table.name} ({keys}){include}"
