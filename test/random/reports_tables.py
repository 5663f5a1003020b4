"""Tables for reports: facts, which all have the same columns, and two small ones to join them with.

The server draws the values, which is quicker than sending them. One extreme value makes a kernel
give up its batch, so some facts have none and others only a few.
"""

from dataclasses import dataclass

# An eddy takes one table under `on` only if it has over 10,000 rows.
LARGE = 11000
# Around these, some zone of ZONES changes its offset, or a year, an era or an epoch begins.
MOMENTS = ("2021-03-14", "2021-11-07", "2018-11-04", "2018-02-18", "2011-12-30", "2021-04-04",
           "2021-10-03", "2006-10-29", "1883-11-18", "0001-01-01", "2000-01-01", "1970-01-01",
           "2020-12-31", "2024-02-29", "2100-03-14", "0044-03-15 BC", "1972-01-07")
ZONES = ("UTC", "America/New_York", "America/Sao_Paulo", "Pacific/Apia", "Australia/Lord_Howe",
         "America/Havana", "America/St_Johns", "Asia/Kathmandu", "Africa/Monrovia", "<+0317>-3:17")
ENDS_OF_TIME = ("infinity", "-infinity", "4713-01-01 BC", "294276-12-30", "7475-10-26")

FUNCTIONS = """
CREATE FUNCTION draw(low int8, high int8) RETURNS int8 LANGUAGE sql
RETURN low + floor(random() * (high - low + 1))::int8;

CREATE FUNCTION add_or_count(int8, int8) RETURNS int8 IMMUTABLE PARALLEL SAFE LANGUAGE sql
RETURN coalesce($1, 0) + coalesce($2 % 1000, 7);
CREATE FUNCTION add_parts(int8, int8) RETURNS int8 IMMUTABLE PARALLEL SAFE LANGUAGE sql
RETURN coalesce($1 + $2, $1, $2);
CREATE FUNCTION add_unless_null(int8, int8) RETURNS int8 IMMUTABLE PARALLEL SAFE LANGUAGE sql
RETURN $1 + $2;
CREATE FUNCTION larger(anyelement, anyelement) RETURNS anyelement IMMUTABLE STRICT PARALLEL SAFE
LANGUAGE sql AS 'SELECT greatest($1, $2)';
CREATE FUNCTION unless_poisoned(int8, int8) RETURNS int8 IMMUTABLE STRICT PARALLEL SAFE
LANGUAGE sql RETURN CASE WHEN $2 <> 13 THEN $1 + 1 END;
CREATE FUNCTION append_few(anyarray, anyelement) RETURNS anyarray IMMUTABLE PARALLEL SAFE
LANGUAGE plpgsql AS 'BEGIN IF cardinality($1) < 3 THEN $1 := $1 || $2; END IF; RETURN $1; END';
CREATE FUNCTION describe(anyarray, anyelement) RETURNS text IMMUTABLE PARALLEL SAFE
LANGUAGE sql AS 'SELECT pg_typeof($2)::text || cardinality($1)';

CREATE AGGREGATE lax_sum(int8) (SFUNC = add_or_count, STYPE = int8, PARALLEL = SAFE);
CREATE AGGREGATE lax_parts(int8) (SFUNC = add_or_count, STYPE = int8, COMBINEFUNC = add_parts,
                                  PARALLEL = SAFE);
CREATE AGGREGATE strict_sum(numeric) (SFUNC = numeric_add, STYPE = numeric, INITCOND = 100);
CREATE AGGREGATE strict_parts(numeric) (SFUNC = numeric_add, STYPE = numeric,
                                        COMBINEFUNC = numeric_add, PARALLEL = SAFE);
CREATE AGGREGATE poisoned(int8) (SFUNC = unless_poisoned, STYPE = int8, INITCOND = 0,
                                 COMBINEFUNC = add_unless_null, PARALLEL = SAFE);
CREATE AGGREGATE largest(anyelement) (SFUNC = larger, STYPE = anyelement, COMBINEFUNC = larger,
                                      PARALLEL = SAFE);
CREATE AGGREGATE described(anyelement) (SFUNC = append_few, STYPE = anyarray, INITCOND = '{}',
                                        FINALFUNC = describe, FINALFUNC_EXTRA, PARALLEL = SAFE);
CREATE AGGREGATE tally(*) (SFUNC = int8inc, STYPE = int8, INITCOND = 0, COMBINEFUNC = int8pl,
                           PARALLEL = SAFE);
"""

# A kind's k is unique. Its code is unique or null, and the same code may have several spellings.
DIMENSIONS = """
CREATE TABLE kinds (k int PRIMARY KEY, code numeric UNIQUE, label text, size int);
INSERT INTO kinds SELECT k, CASE WHEN k % 4 > 0 THEN round((k - 20) / 2.0, 1 + k % 3) END,
    nullif('kind ' || k % 7, 'kind 3'), nullif(k % 5, 4)
FROM generate_series(0, 59) k WHERE k % 9 <> 4;
CREATE TABLE tags AS SELECT row_number() OVER () AS id, nullif(k, 7) AS k, copy AS weight
FROM generate_series(0, 40, 1) k, generate_series(1, k % 4) copy;
ANALYZE kinds, tags
"""


@dataclass
class Facts:
    name: str
    rows: int
    # The share of values that are extreme
    wildness: float = 0
    is_partitioned: bool = False


def _columns(rng, rows):
    """Return each column's type, usual value and extremes. Sums of r and f are exact."""
    moments = "'{" + ",".join(rng.sample(MOMENTS, 6)) + "}'"
    moment = (f"({moments}::timestamp[])[draw(1, 6)]"
              " + draw(-1500, 1500) * interval '2 min' - draw(0, 1) * interval '1 us'")
    return {
        "k": ("int", "draw(0, 63)", ("-1", "2147483647")),
        "g": ("int2", "draw(0, 4)", ()),
        "s": ("int2", "draw(-100, 100)", ("32767", "-32768")),
        "i": ("int", "draw(-30000, 30000)", ("2147483647", "-2147483648")),
        "b": ("int8", f"draw(-999, 999) * {rng.choice((1, 1000003, 2 ** 40))}",
              ("9223372036854775807", "-9223372036854775808", "9007199254740993")),
        "price": ("numeric(12, 2)", "draw(-2000, 99999) / 100.0", ("NaN", "9999999999.99")),
        "n": ("numeric", "round(draw(-40, 40) / 2.0, draw(0, 4)::int)",
              ("NaN", "Infinity", "-Infinity", "1e30", "1e-20", "0.000000000000000005", "20000")),
        "vast": ("numeric", f"draw(-{rng.choice((0, 999999999))}, 999999999) * 999999999"
                 f" * ('{{1, {rng.choice((1, 0.1, 0.001))}, 1}}'::numeric[])[draw(1, 3)]",
                 ("9223372036854775807", "-9223372036854775808", "999999999999999999.5")),
        "r": ("float4", "draw(-40, 40) / 4.0", ("NaN", "Infinity")),
        "f": ("float8", "draw(-4000, 4000) / 8.0", ("NaN", "Infinity", "-Infinity", "-0")),
        "x": ("float8", "draw(-50, 50) / 7.0", ("NaN", "-Infinity", "-0", "1e308", "1e-320")),
        "t": ("text", "('{\"\",a,A,ab,\"a \",ä,abcdefg,abcdefgh,abcdefghi}'::text[])[draw(1, 9)]",
              ("long" * 900,)),
        "u": ("varchar", f"left(md5(draw(0, {rows})::text), draw(3, 20)::int)", ("wide" * 3000,)),
        "flag": ("bool", "random() < 0.6", ()),
        "d": ("date", f"({moments}::date[])[draw(1, 6)] + draw(-40, 40)::int",
              (*ENDS_OF_TIME, "5000000-01-01")),
        "ts": ("timestamp", moment, ENDS_OF_TIME),
        "tz": ("timestamptz", f"({moment}) AT TIME ZONE 'UTC'", ENDS_OF_TIME),
    }


def _value(rng, facts, type_name, usual, extremes):
    arms = f"WHEN random() < {rng.choice((0, 0.02, 0.02, 0.3))} THEN NULL"
    if extremes and facts.wildness and rng.random() < 0.7:
        listed = ", ".join(f"'{value}'" for value in extremes)
        arms += (f" WHEN random() < {facts.wildness}"
                 f" THEN (ARRAY[{listed}]::{type_name}[])[draw(1, {len(extremes)})]")
    return f"CASE {arms} ELSE ({usual})::{type_name} END"


def _create(rng, facts):
    """The column "run" rises with the id, so its index has the order of the pages."""
    name, columns = facts.name, _columns(rng, facts.rows)
    listed = ", ".join(f"{column} {parts[0]}" for column, parts in columns.items())
    yield (f"CREATE TABLE {name} (id int PRIMARY KEY, run int, {listed})"
           + (" PARTITION BY RANGE (id)" if facts.is_partitioned
              else " WITH (autovacuum_enabled = off)"))
    bounds = ("MINVALUE", facts.rows // 5, facts.rows // 2, facts.rows + 1, "MAXVALUE")
    for part in range(4 * facts.is_partitioned):
        yield (f"CREATE TABLE {name}_{part} PARTITION OF {name} FOR VALUES FROM ({bounds[part]})"
               f" TO ({bounds[part + 1]}) WITH (autovacuum_enabled = off)")
    values = ", ".join(_value(rng, facts, *parts) for parts in columns.values())
    yield (f"INSERT INTO {name} SELECT id, nullif(id / {rng.choice((2, 3, 9, 150))}, 2), {values}"
           f" FROM generate_series(1, {facts.rows}) id")
    yield f"CREATE INDEX ON {name} (run{rng.choice(('', '', ', g', ' DESC', ' NULLS FIRST'))})"
    yield f"CREATE INDEX ON {name} ({rng.choice(('k', 'k, s', 'n', 't, id', 'd'))})"
    if rng.random() < 0.4:
        yield f"UPDATE {name} SET g = g WHERE id % 37 = 0; DELETE FROM {name} WHERE id % 41 = 0"
    yield f"{rng.choice(('', 'VACUUM '))}ANALYZE {name}"


def make_report_tables(rng):
    """Return the facts and the statements that create all tables."""
    facts = [Facts("nothing", 0), Facts("few", 40, 0.1), Facts("tame", 700),
             Facts("wild", 700, 0.004), Facts("more", 2500, rng.choice((0, 0.0005))),
             Facts("parts", 2000, rng.choice((0, 0.001)), True),
             Facts("large", LARGE, rng.choice((0, 0.0002))),
             Facts("large_parts", LARGE, 0, True)]
    statements = [FUNCTIONS, DIMENSIONS, f"SELECT setseed({rng.random()})"]
    for table in facts:
        statements += _create(rng, table)
    return facts, statements
