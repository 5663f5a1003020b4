"""Tables in which some rows are bad: they hold values that make expressions fail.

Only rows of kind 0, whose ids are multiples of 7, can be bad, and none near a table's start is.
Column `a` holds no such id, and `b` holds one in exactly the bad rows. So joins can drop them.
"""

from dataclasses import dataclass, field

SIZES = (30, 40, 100, 200, 400, 400, 800, 1500)
BOUNDS = ("MINVALUE", 20, 150, "MAXVALUE")
# Each column's type, and its value in a good row and in a bad one. Every row has a positive v.
TRAPS = {
    "n": ("int", "v", "-1"),
    "one": ("int", "1", "0"),
    "zero": ("int", "0", "2147483647"),
    "digits": ("text", "v::text", "'n/a'"),
    "doc": ("jsonb", "jsonb_build_array(v)", """'"n/a"'"""),
    "zone": ("text", "'UTC'", "'Nowhere'"),
    "relation": ("text", "'twins'", "'missing'"),
}
COMMON = """
CREATE TABLE twins AS SELECT generate_series(1, 200) AS n UNION ALL VALUES (-1), (-1);
CREATE INDEX ON twins (n);
ANALYZE twins;
CREATE DOMAIN positive AS int CHECK (VALUE > 0)
"""
RAISER = """CREATE FUNCTION {0}_check(n int) RETURNS int {0} PARALLEL SAFE COST {1}
LANGUAGE plpgsql AS 'BEGIN IF n < 0 THEN RAISE ''negative''; END IF; RETURN n; END'"""


@dataclass
class Table:
    name: str
    partitions: list = field(default_factory=list)
    indexes: list = field(default_factory=list)


def make_trap_tables(rng):
    """Return the tables and the statements that create them."""
    tables = [Table(f"t{number}") for number in range(len(SIZES))]
    statements = [COMMON, *(RAISER.format(volatility, rng.choice((1, 100)))
                            for volatility in ("immutable", "stable"))]
    partitioned = rng.sample(tables, 3)
    for table, size in zip(tables, SIZES):
        statements += _create(rng, table, size, table in partitioned)
    return tables, statements


def _create(rng, table, size, is_partitioned):
    name, storage = table.name, "WITH (autovacuum_enabled = off)"
    traps = ", ".join(f"{column} {trap[0]}" for column, trap in TRAPS.items())
    yield (f"CREATE TABLE {name} (id int, kind int, bad bool, a int, b int, v int, {traps}) "
           + ("PARTITION BY RANGE (id)" if is_partitioned else storage))
    if is_partitioned:
        bounds = BOUNDS if size > 150 else BOUNDS[:-1]
        for number, (low, high) in enumerate(zip(bounds, bounds[1:])):
            table.partitions.append(f"{name}_{number}")
            yield (f"CREATE TABLE {name}_{number} PARTITION OF {name} "
                   f"FOR VALUES FROM ({low}) TO ({high}) {storage}")
    for column, chance in (("id", 0.8), ("a", 0.5), ("b", 0.3), ("kind", 0.2)):
        if rng.random() < chance:
            table.indexes.append(f"{name}_{column}")
            unique = "UNIQUE " if column == "id" and rng.random() < 0.7 else ""
            yield f"CREATE {unique}INDEX {name}_{column} ON {name} ({column})"

    most = max(size // rng.choice((1, 1, 3)), 25)
    good_ids = [number for number in range(1, most) if number % 7]
    rows = []
    for number in range(1, size + 1):
        bad = number % 7 == 0 and number > size // 3
        b = rng.choice((7, 14, 21)) if bad else rng.choice(good_ids)
        v = rng.choice(good_ids[:8] if bad else good_ids[:150])
        rows.append(f"({number}, {number % 7}, {bad}, {rng.choice(good_ids)}, {b}, {v})")
    # Stale statistics make stock choose nested loops, and the eddy leave them.
    analyzed = rng.choice((size, size, size, 8))
    yield _insert(name, rows[:analyzed])
    yield f"VACUUM ANALYZE {name}"
    if rows[analyzed:]:
        yield _insert(name, rows[analyzed:])


def _insert(name, rows):
    traps = ", ".join(f"CASE WHEN bad THEN {bad} ELSE {good} END"
                      for _, good, bad in TRAPS.values())
    return (f"INSERT INTO {name} SELECT *, {traps} "
            f"FROM (VALUES {', '.join(rows)}) given (id, kind, bad, a, b, v)")
