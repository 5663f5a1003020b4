"""Random tables of awkward values, with random histories and indexes."""

import datetime
from collections import Counter
from dataclasses import dataclass, field
from typing import Callable

SIZES = (0, 1, 3, 8, 20, 20, 50, 120, 300, 700, 1500, 3000)
COLLATION = """CREATE COLLATION caseless
    (provider = icu, locale = '@colStrength=secondary', deterministic = false)"""

# Long enough to be toasted, and short enough for an index entry
TOASTED_LENGTH = 2100


@dataclass(frozen=True)
class Family:
    """Types that can be compared with one another."""

    types: tuple
    # (rng, n) gives the nth ordinary value, in any one of its equal spellings.
    ordinary: Callable
    awkward: tuple
    # Neither fail on any value nor merge many, so joins on them keep their size.
    expressions: tuple = ()


def _word(n):
    """A distinct string for each n, of 1 to 20 bytes."""
    return f"{n:x}".rjust(n * 7 % 20 + 1, "w")


def _numeric(rng, n):
    return f"{n / 2:.{rng.randint(1, 3)}f}"


def _any_case(rng, n):
    return rng.choice((str.lower, str.upper, str.title))(_word(n))


INTEGER = Family(("int2", "int4", "int4", "int8"), lambda _, n: str(n - 2), ("0", "-1"),
                 ("({} # 1)", "({} / 2)", "({}::int8)", "({} % 5000)"))
TEXT = Family(("text", "text", "varchar"), lambda _, n: _word(n),
              ("", " ", "0 ", "A", "a", "é", "abcdefg", "abcdefgh", "abcdefé", "x" * 127),
              ("lower({})", "({} || '')", "right({}, 7)"))
CASELESS = Family(("text COLLATE caseless",), _any_case, ("", "é", "É", "e\u0301", "a ", "A"))
FAMILIES = (
    INTEGER, INTEGER, INTEGER, TEXT, TEXT, CASELESS,
    Family(("float4", "float8"), lambda _, n: str(n / 4 - 1),
           ("NaN", "-NaN", "0", "-0", "Infinity", "-Infinity", "0.1"), ("(- {})",)),
    Family(("numeric",), _numeric, ("NaN", "0", "0.000", "1", "1e30", "-Infinity"), ("({} + 0)",)),
    Family(("bpchar", "char(22)"), lambda rng, n: _word(n) + " " * rng.randrange(3),
           ("", "  ", " a", "abcdefg", "abcdefg ", "abcdefgh")),
    Family(("bytea",), lambda _, n: _word(n),
           ("", r"\x00", r"\x0000", r"\xff", r"\x00000000000000", r"\x0000000000000000")),
    Family(("date", "date", "timestamp", "timestamptz"),
           lambda _, n: str(datetime.date(1999, 12, 28) + datetime.timedelta(n)),
           ("infinity", "-infinity", "0044-03-15 BC", "2000-01-01 00:00:00.000001")),
    Family(("uuid",), lambda _, n: f"{n % 3:016x}{n // 3:016x}", ("f" * 32, "8" + "0" * 31)),
    Family(("interval",), lambda rng, n: rng.choice((f"{n} days", f"{n * 24} hours")),
           ("1 mon", "30 days", "-1 sec")),
    Family(("int[]",), lambda _, n: f"{{{n % 4},{n // 4}}}", ("{}", "{NULL}", "[0:1]={0,0}")),
)


@dataclass
class Column:
    name: str
    family: Family
    type: str
    awkward: tuple
    distinct: int
    distribution: str
    null_share: float = 0
    awkward_share: float = 0
    # How often each value was drawn, from which the size of a join is foreseen
    frequencies: Counter = field(default_factory=Counter)

    def draw(self, rng, row):
        """Return a literal to store in the given row."""
        if rng.random() < self.null_share:
            return "NULL"
        if rng.random() < self.awkward_share:
            key = value = rng.choice(self.awkward)
        else:
            if self.distribution == "serial":
                key = row
            elif self.distribution == "clustered":
                key = row // 8
            else:
                key = int(self.distinct * rng.random() ** (4 if self.distribution == "skew" else 1))
            value = self.family.ordinary(rng, key)
        self.frequencies[key] += 1
        return f"'{value}'"

    def constant(self, rng):
        """Return a value to compare the column with, usually one that it holds."""
        if self.frequencies and rng.random() < 0.85:
            key = rng.choice(list(self.frequencies))
            value = key if isinstance(key, str) else self.family.ordinary(rng, key)
            type_name = self.type
        else:
            type_name = rng.choice(self.family.types)
            value = rng.choice(_awkward_values(self.family, type_name))
        if len(value) >= TOASTED_LENGTH:
            return f"(repeat('{value[0]}', {TOASTED_LENGTH}) || '{value[TOASTED_LENGTH:]}')"
        return f"('{value}'::{type_name})"


@dataclass
class Table:
    name: str
    rows: int
    columns: list
    # Each index's leading columns and predicate, for queries to aim at
    indexes: list = field(default_factory=list)


def make_tables(rng, with_icu):
    """Return the tables and the statements that create them."""
    families = [family for family in FAMILIES if with_icu or family is not CASELESS]
    # Few families at a time, so that most tables can be joined on each.
    families = [INTEGER] + rng.sample(families, 4)
    tables, statements = [], []
    for number, size in enumerate(SIZES):
        rows = rng.randint(size // 2 + 1, size) if size else 0
        key = Column("id", INTEGER, "int4", (), rows, "serial")
        table = Table(f"t{number}", rows, [key])
        statements += _create(rng, table, families)
        tables.append(table)
    return tables, statements


def _awkward_values(family, type_name):
    if family is not INTEGER:
        return family.awkward
    limit = 1 << (8 * int(type_name[-1]) - 1)
    # These turn into small numbers if they are cut to a narrower type.
    wrapping = [n for n in (1 << 16, (1 << 32) + 1, (1 << 32) - 1) if n < limit]
    return family.awkward + tuple(str(n) for n in (-limit, limit - 1, *wrapping))


def _make_column(rng, name, family, rows):
    type_name = rng.choice(family.types)
    return Column(name, family, type_name, _awkward_values(family, type_name),
                  distinct=rng.choice((2, 6, 30, rows // 4 + 1, rows + 1, rows * 3 + 1)),
                  distribution=rng.choice(("uniform", "uniform", "skew", "serial", "clustered")),
                  null_share=rng.choice((0, 0, 0, 0.05, 0.1, 0.6)),
                  awkward_share=rng.choice((0, 0, 0.03, 0.2, 0.8 if rows < 60 else 0.01)))


def _create(rng, table, families):
    table.columns += [_make_column(rng, f"c{n}", rng.choice(families), table.rows)
                      for n in range(rng.randint(3, 8))]
    added = table.columns[-1] if rng.random() < 0.4 else None
    original = [column for column in table.columns if column is not added]
    rng.shuffle(original)
    definitions = [f"{column.name} {column.type}" for column in original]
    dropped_type = rng.choice(("int2", "int8", "text"))
    definitions.insert(rng.randrange(len(definitions)), f"dropped {dropped_type} DEFAULT '1'")
    yield (f"CREATE TABLE {table.name} ({', '.join(definitions)}) "
           f"WITH (autovacuum_enabled = off, fillfactor = {rng.choice((100, 100, 40))})")

    toasted = next((column for column in original if column.type == "text"), None)
    if toasted and rng.random() < 0.5:
        toasted.awkward += tuple("t" * TOASTED_LENGTH + end for end in ("", "a", "b"))
        storage = rng.choice(("EXTERNAL", "EXTENDED"))
        yield f"ALTER TABLE {table.name} ALTER {toasted.name} SET STORAGE {storage}"

    # The first rows predate the changes of layout, and any stale statistics.
    statistics = rng.choice(("fresh", "fresh", "stale", "none"))
    early = rng.randint(0, table.rows)
    yield from _insert(rng, table, original, range(early))
    if statistics == "stale":
        yield f"ANALYZE {table.name}"
    if rng.random() < 0.6:
        yield f"ALTER TABLE {table.name} DROP dropped"
    if added:
        default = added.draw(rng, 0)
        added.frequencies.update({key: early for key in added.frequencies})
        yield f"ALTER TABLE {table.name} ADD {added.name} {added.type} DEFAULT {default}"
    yield from _insert(rng, table, table.columns, range(early, table.rows))

    # Indexes come before the updates, so that they point at the roots of HOT chains.
    yield from _create_indexes(rng, table)
    for _ in range(rng.randrange(5)):
        yield _change(rng, table)
    if statistics == "fresh":
        yield f"ANALYZE {table.name}"


def _insert(rng, table, columns, rows):
    if rows:
        names = ", ".join(column.name for column in columns)
        values = ", ".join(f"({', '.join(column.draw(rng, row) for column in columns)})"
                           for row in rows)
        yield f"INSERT INTO {table.name} ({names}) VALUES {values}"


def _create_indexes(rng, table):
    if rng.random() < 0.5:
        table.indexes.append((table.columns[:1], None))
        yield f"ALTER TABLE {table.name} ADD PRIMARY KEY (id)"
    for _ in range(rng.randrange(5)):
        *columns, spare = rng.sample(table.columns, rng.choice((2, 2, 3, 3, 4)))
        keys = []
        for column in columns:
            key = column.name
            if column.family.expressions and rng.random() < 0.15:
                key = f"({column.family.expressions[0].format(key)})"
            keys.append(key + rng.choice(("", "", "", " DESC", " NULLS FIRST")))
        # On unevenly padded keys, CREATE INDEX trips an assertion in the server itself unless
        # the index has an INCLUDE column.
        padded = any(column.type == "bpchar" for column in columns)
        include = f" INCLUDE ({spare.name})" if rng.random() < 0.3 or padded else ""
        predicate = rng.choice((None, None, None, None, "{}id % 3 <> 1", "{}id > 4"))
        where = f" WHERE {predicate.format('')}" if predicate else ""
        table.indexes.append((columns, predicate))
        yield f"CREATE INDEX ON {table.name} ({', '.join(keys)}){include}{where}"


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
