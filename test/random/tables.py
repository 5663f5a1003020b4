"""Random tables with random histories, partitions and indexes.

Rows with the same id are the same in every column, so that a query may cut between them.
"""

from dataclasses import dataclass, field

from values import (ARRAY, BOOLEAN, CASELESS, FAMILIES, INTEGER, RANGE, TEXT,
                    TOASTED_LENGTH, Column, make_column)

SIZES = (0, 1, 3, 8, 20, 20, 50, 120, 300, 700, 1500, 3000)
# Takes any query's rows, as text
SINK = "CREATE TABLE sink (content text) WITH (autovacuum_enabled = off)"


@dataclass
class Index:
    """What a query needs in order to aim at an index. A {} stands for the table's prefix."""

    columns: list
    predicate: str = ""
    # For a B-tree, each key's (expression, descending, nulls first)
    order: list = field(default_factory=list)


@dataclass
class Table:
    name: str
    ids: int
    # How many times each row is stored, in rotation
    copies: tuple
    columns: list
    indexes: list = field(default_factory=list)
    partitions: list = field(default_factory=list)
    # A PARTITION BY clause and its bounds for each level, unless those are to be drawn
    schemes: list = field(default_factory=list)
    has_primary_key: bool = False
    # Whether it is a graph from a to b in which no edge repeats
    is_simple_graph: bool = False

    @property
    def rows(self):
        return self.ids * sum(self.copies) // len(self.copies)

    @property
    def has_duplicates(self):
        return max(self.copies) > 1

    def column(self, name):
        return next(column for column in self.columns if column.name == name)


def make_tables(rng, with_icu):
    """Return the tables and the statements that create them."""
    families = [family for family in FAMILIES if with_icu or family is not CASELESS]
    # Few families at a time, so that most tables can be joined on each.
    families = [INTEGER, RANGE] + rng.sample(families, 4)
    tables, statements = [], [SINK]
    for number, size in enumerate(SIZES):
        table = new_table(rng, f"t{number}", size)
        table.columns += [make_column(rng, f"c{n}", rng.choice(families), table.rows)
                          for n in range(rng.randint(3, 8))]
        statements += create(rng, table)
        tables.append(table)
    return tables, statements


def new_table(rng, name, size):
    """Return a table of at most that many rows, whose only column so far is its id."""
    rows = rng.randint(size // 2 + 1, size) if size else 0
    copies = rng.choice(((2,), (1, 3, 2), (1, 1, 5, 1))) if rng.random() < 0.25 else (1,)
    ids = rows * len(copies) // sum(copies)
    return Table(name, ids, copies, [Column("id", INTEGER, "int4", (), ids, "serial")])


def sort_key(expression, descending, nulls_first):
    nulls = "" if nulls_first == descending else f" NULLS {'FIRST' if nulls_first else 'LAST'}"
    return f"{expression}{' DESC' if descending else ''}{nulls}"


def create(rng, table):
    """Yield the statements that make and fill the table."""
    added = table.columns[-1] if rng.random() < 0.4 else None
    original = [column for column in table.columns if column is not added]
    rng.shuffle(original)
    definitions = [f"{column.name} {column.type}" for column in original]
    dropped_type = rng.choice(("int2", "int8", "text"))
    definitions.insert(rng.randrange(len(definitions)), f"dropped {dropped_type} DEFAULT '1'")
    if table.schemes or rng.random() < 0.25:
        yield from _create_partitioned(rng, table, definitions, original)
    else:
        yield f"CREATE TABLE {table.name} ({', '.join(definitions)}) {_storage(rng)}"

    toasted = next((column for column in original if column.type == "text"), None)
    if toasted and rng.random() < 0.5:
        toasted.awkward += tuple("t" * TOASTED_LENGTH + end for end in ("", "a", "b"))
        storage = rng.choice(("EXTERNAL", "EXTENDED"))
        yield f"ALTER TABLE {table.name} ALTER {toasted.name} SET STORAGE {storage}"

    # The first rows predate the changes of layout, and any stale statistics.
    statistics = rng.choice(("fresh", "fresh", "stale", "none"))
    early = rng.randint(0, table.ids)
    yield from _insert(rng, table, original, range(early))
    if statistics == "stale":
        yield f"ANALYZE {table.name}"
    if rng.random() < 0.6:
        yield f"ALTER TABLE {table.name} DROP dropped"
    if added:
        default = added.draw(rng, 0)
        added.frequencies.update({key: early for key in added.frequencies})
        yield f"ALTER TABLE {table.name} ADD {added.name} {added.type} DEFAULT {default}"
    yield from _insert(rng, table, table.columns, range(early, table.ids))

    # Indexes come before the updates, so that they point at the roots of HOT chains.
    yield from _create_indexes(rng, table)
    for _ in range(rng.randrange(5)):
        yield _change(rng, table)
    if statistics == "fresh":
        yield f"ANALYZE {table.name}"


def _storage(rng):
    return f"WITH (autovacuum_enabled = off, fillfactor = {rng.choice((100, 100, 40))})"


def _partitioning(rng, table, columns):
    """Return a PARTITION BY clause, and bounds that leave no row out."""
    method = rng.choice(("HASH", "LIST", "RANGE"))
    if method == "HASH":
        modulus = rng.randint(1, 3)
        bounds = [f"FOR VALUES WITH (MODULUS {modulus}, REMAINDER {n})" for n in range(modulus)]
        return f"PARTITION BY HASH ({rng.choice(columns).name})", bounds
    key = rng.choice([column for column in columns if column.family is INTEGER])
    if method == "LIST":
        bounds = ["FOR VALUES IN (-2, 1, 4, 7)", f"FOR VALUES IN ({rng.choice(('NULL', 3))}, 0, 2)"]
    else:
        middle = rng.randint(2, table.ids // 2 + 2)
        bounds = ["FOR VALUES FROM (MINVALUE) TO (1)", f"FOR VALUES FROM (1) TO ({middle})"]
        # Without a default partition, the partitions can be read in order.
        if key.name == "id":
            return "PARTITION BY RANGE (id)", bounds + [f"FOR VALUES FROM ({middle}) TO (MAXVALUE)"]
    return f"PARTITION BY {method} ({key.name})", bounds + ["DEFAULT"]


def _create_partitioned(rng, table, definitions, columns, name=None):
    level = 0 if name is None else 1
    clause, bounds = table.schemes[level] if table.schemes else _partitioning(rng, table, columns)
    parent = name or table.name
    yield f"CREATE TABLE {parent} ({', '.join(definitions)}) {clause}"
    for number, bound in enumerate(bounds):
        child = f"{parent}_{number}"
        layout = rng.choice((definitions, rng.sample(definitions, len(definitions))))
        if level == 0 and (table.schemes[1:] and number == 1 if table.schemes
                           else rng.random() < 0.15):
            yield from _create_partitioned(rng, table, layout, columns, child)
        else:
            table.partitions.append(child)
            yield f"CREATE TABLE {child} ({', '.join(layout)}) {_storage(rng)}"
        yield f"ALTER TABLE {parent} ATTACH PARTITION {child} {bound}"


def _insert(rng, table, columns, rows):
    values, repeats = [], []
    for row in rows:
        copies = table.copies[row % len(table.copies)]
        values.append(f"({', '.join(column.draw(rng, row, copies) for column in columns)})")
        # Some copies lie next to their original, and some far from it.
        rng.choice((values, repeats)).extend(values[-1:] * (copies - 1))
    if values:
        names = ", ".join(column.name for column in columns)
        yield f"INSERT INTO {table.name} ({names}) VALUES {', '.join(values + repeats)}"


def _create_indexes(rng, table):
    if rng.random() < 0.5:
        table.indexes.append(Index(table.columns[:1], order=[("{}id", False, False)]))
        if table.partitions or table.has_duplicates:
            yield f"CREATE INDEX ON {table.name} (id)"
        else:
            table.has_primary_key = True
            yield f"ALTER TABLE {table.name} ADD PRIMARY KEY (id)"
    for _ in range(rng.randrange(5)):
        yield _create_btree(rng, table)
    for column in table.columns:
        if rng.random() < (0.7 if column.family is RANGE else 0.15):
            yield _create_other_index(rng, table, column)


def _create_btree(rng, table):
    *columns, spare = rng.sample(table.columns, rng.choice((2, 2, 3, 3, 4)))
    index = Index(columns, rng.choice(("", "", "", "", "{}id % 3 <> 1", "{}id > 4")))
    for column in columns:
        key = "{}" + column.name
        if column.family.expressions and rng.random() < 0.15:
            key = f"({column.family.expressions[0].format(key)})"
        direction = rng.choice(((False, False),) * 3 + ((True, True), (False, True)))
        index.order.append((key, *direction))
    table.indexes.append(index)
    keys = ", ".join(sort_key(*key).format("") for key in index.order)
    # On unevenly padded keys, CREATE INDEX trips an assertion in the server itself unless
    # the index has an INCLUDE column.
    padded = any(column.type == "bpchar" for column in columns)
    include = f" INCLUDE ({spare.name})" if rng.random() < 0.3 or padded else ""
    where = f" WHERE {index.predicate.format('')}" if index.predicate else ""
    partial = table.partitions and rng.random() < 0.15
    name = rng.choice(table.partitions) if partial else table.name
    return f"CREATE INDEX ON {name} ({keys}){include}{where}"


def _create_other_index(rng, table, column):
    methods = {RANGE: ("gist", "gist", "spgist", "spgist", "brin", "hash"),
               TEXT: ("hash", "brin", "spgist"),
               ARRAY: ("hash",),
               BOOLEAN: ("hash",)}
    method = rng.choice(methods.get(column.family, ("hash", "hash", "brin")))
    options = " WITH (pages_per_range = 1)" if method == "brin" else ""
    table.indexes.append(Index([column]))
    # The name is all that EXPLAIN shows of the method.
    return (f"CREATE INDEX {method}_{table.name}_{column.name} ON {table.name} "
            f"USING {method} ({column.name}){options}")


def _change(rng, table):
    some = rng.choice((f"id % {rng.randint(3, 12)} = 2", f"id BETWEEN 5 AND {table.rows // 5}"))
    column = rng.choice(table.columns[1:]).name
    return rng.choice((
        f"UPDATE {table.name} SET id = id WHERE {some}",
        f"UPDATE {table.name} SET {column} = NULL WHERE {some}",
        f"DELETE FROM {table.name} WHERE {some}",
        f"BEGIN; UPDATE {table.name} SET {column} = NULL WHERE {some}; ROLLBACK",
        f"VACUUM {table.name}",
        f"VACUUM {table.name}",
    ))
