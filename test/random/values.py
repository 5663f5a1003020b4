"""Types, their ordinary and awkward values, and columns that draw from them."""

import datetime
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Callable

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
    # Gives equal values the same spelling
    canonical: str = "{}"
    # The distance between neighbouring ordinary values, for types that can add one
    step: str = ""
    has_min_max: bool = True


def _word(n):
    """A distinct string for each n, of 1 to 20 bytes."""
    return f"{n:x}".rjust(n * 7 % 20 + 1, "w")


def _numeric(rng, n):
    return f"{n / 2:.{rng.randint(1, 3)}f}"


def _any_case(rng, n):
    return rng.choice((str.lower, str.upper, str.title))(_word(n))


INTEGER = Family(("int2", "int4", "int4", "int8"), lambda _, n: str(n - 2), ("0", "-1"),
                 ("({} # 1)", "({} / 2)", "({}::int8)", "({} % 5000)"), step="1")
TEXT = Family(("text", "text", "varchar"), lambda _, n: _word(n),
              ("", " ", "0 ", "A", "a", "é", "abcdefg", "abcdefgh", "abcdefé", "x" * 127),
              ("lower({})", "({} || '')", "right({}, 7)"))
CASELESS = Family(("text COLLATE caseless",), _any_case, ("", "é", "É", "e\u0301", "a ", "A"),
                  canonical="hashtext({})")
RANGE = Family(("int4range",), lambda _, n: f"[{n - 2},{n - 1 + n % 3})",
               ("empty", "(,0)", "[200,)", "[0,12]", "(,)"), has_min_max=False)
ARRAY = Family(("int[]",), lambda _, n: f"{{{n % 4},{n // 4}}}", ("{}", "{NULL}", "[0:1]={0,0}"))
FLOAT = Family(("float4", "float8"), lambda _, n: str(n / 4 - 1),
               ("NaN", "-NaN", "0", "-0", "Infinity", "-Infinity", "0.1"), ("(- {})",),
               canonical="({} + 0)", step="0.25")
NUMERIC = Family(("numeric",), _numeric, ("NaN", "0", "0.000", "1", "1e30", "-Infinity"),
                 ("({} + 0)",), canonical="trim_scale({})", step="0.5")
PADDED = Family(("bpchar", "char(22)"), lambda rng, n: _word(n) + " " * rng.randrange(3),
                ("", "  ", " a", "abcdefg", "abcdefg ", "abcdefgh"), canonical="({}::text)")
TIME = Family(("date", "date", "timestamp", "timestamptz"),
              lambda _, n: str(datetime.date(1999, 12, 28) + datetime.timedelta(n)),
              ("infinity", "-infinity", "0044-03-15 BC", "2000-01-01 00:00:00.000001"),
              step="interval '1 day'")
INTERVAL = Family(("interval",), lambda rng, n: rng.choice((f"{n} days", f"{n * 24} hours")),
                  ("1 mon", "30 days", "-1 sec"), canonical="extract(epoch FROM {})",
                  step="interval '1 day'")
FAMILIES = (
    INTEGER, INTEGER, INTEGER, TEXT, TEXT, CASELESS, ARRAY, FLOAT, NUMERIC, PADDED,
    Family(("bytea",), lambda _, n: _word(n),
           ("", r"\x00", r"\x0000", r"\xff", r"\x00000000000000", r"\x0000000000000000"),
           has_min_max=False),
    TIME,
    Family(("uuid",), lambda _, n: f"{n % 3:016x}{n // 3:016x}", ("f" * 32, "8" + "0" * 31),
           has_min_max=False),
    INTERVAL,
)

# Only the dense tables have these.
BOOLEAN = Family(("bool",), lambda _, n: "tf"[n % 7 == 1], ("t", "f"), has_min_max=False)
# Half a million of these add up without rounding, and so to the same sum in any order.
EXACT_FLOAT = replace(FLOAT, ordinary=lambda _, n: str(n % 32 / 4 - 1), awkward=FLOAT.awkward[:-1])
# Its order is not that of the bytes.
COLLATED = Family(('text COLLATE "und-x-icu"',), _any_case, TEXT.awkward + ("B", "_b", "Z"))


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
    # Rows for each value, if they are clustered
    run: int = 8
    # Each row's value, if they are listed
    listed: tuple = ()
    # How often each value was drawn, from which the size of a join is foreseen
    frequencies: Counter = field(default_factory=Counter)

    def draw(self, rng, row, copies=1):
        """Return a literal to store in the given row and its copies."""
        if rng.random() < self.null_share:
            return "NULL"
        if rng.random() < self.awkward_share:
            key = value = rng.choice(self.awkward)
        else:
            if self.distribution == "serial":
                key = row
            elif self.distribution == "clustered":
                key = row // self.run
            elif self.distribution == "listed":
                key = self.listed[row]
            elif self.distribution == "start":
                key = row * 7 % self.distinct
            elif self.distribution == "end":
                # Mostly a little after the same row's start, but also before it or far off
                length = rng.choice((-1, 0, 0, 1, 1, 2, 3, 5, rng.randrange(self.distinct)))
                key = max(0, row * 7 % self.distinct + length)
            else:
                key = int(self.distinct * rng.random() ** (4 if self.distribution == "skew" else 1))
            value = self.family.ordinary(rng, key)
        self.frequencies[key] += copies
        return f"'{value}'"

    def storable(self, rng):
        """Return a literal of the column's own type."""
        value = self.family.ordinary(rng, rng.randrange(self.distinct))
        return rng.choice(("NULL", f"'{value}'", f"'{value}'"))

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


def _awkward_values(family, type_name):
    if family is not INTEGER:
        return family.awkward
    limit = 1 << (8 * int(type_name[-1]) - 1)
    # These turn into small numbers if they are cut to a narrower type.
    wrapping = [n for n in (1 << 16, (1 << 32) + 1, (1 << 32) - 1) if n < limit]
    return family.awkward + tuple(str(n) for n in (-limit, limit - 1, *wrapping))


def make_column(rng, name, family, rows):
    type_name = rng.choice(family.types)
    return Column(name, family, type_name, _awkward_values(family, type_name),
                  distinct=rng.choice((2, 6, 30, rows // 4 + 1, rows + 1, rows * 3 + 1)),
                  distribution=rng.choice(("uniform", "uniform", "skew", "serial", "clustered")),
                  null_share=rng.choice((0, 0, 0, 0.05, 0.1, 0.6)),
                  awkward_share=rng.choice((0, 0, 0.03, 0.2, 0.8 if rows < 60 else 0.01)),
                  run=rng.choice((8, 8, 90)))
