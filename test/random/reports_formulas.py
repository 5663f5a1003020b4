"""Random expressions over the columns of a fact table. Some fail on some values."""

import re

COLUMNS = {"int": ("s", "s", "i", "b", "k", "g", "id"), "numeric": ("price", "price", "n", "vast"),
           "float": ("f", "x", "r"), "text": ("t", "t", "u"), "date": ("d",),
           "timestamp": ("ts",), "zoned": ("tz",), "bool": ("flag",)}
CONSTANTS = {
    "int": ("0", "1", "2", "(-1)", "7", "100", "3::int2", "30000", "4000000000", "NULL::int"),
    "numeric": ("0.0", "1.0", "0.5", "(-2.50)", "0.001", "100.00", "1e9", "0.000000001"),
    "float": ("0::float8", "0.1::float8", "(-2)::float8", "1e300::float8", "1.5::float4"),
    "text": ("'a'::text", "''::text", "'abcdefgh'::text", "'ä'::text", "NULL::text"),
    "date": ("date '2000-01-01'", "date '2021-03-14'", "date 'infinity'"),
    "timestamp": ("timestamp '2000-01-01'", "timestamp '2018-11-04 00:30'"),
    "zoned": ("timestamptz '2021-03-14 07:00+00'", "timestamptz '-infinity'"),
    "bool": ("true",),
}
WORDS = {
    "scale": ("0", "0", "1", "2", "3", "6", "17", "-1", "-2"),
    "precision": ("12, 2", "18, 0", "19, 1", "30, 4", "6, 1", "8, 3", "5, -1", "18, 12", "40, 20"),
    "span": ("1 day", "-3 days", "90 min", "24 hours", "1 month", "1 day -1 us", "100000 days"),
    "unit": ("hour", "hour", "day", "day", "week", "month", "quarter", "year", "decade", "minute",
             "century"),
    "field": ("hour", "hour", "day", "dow", "doy", "isodow", "isoyear", "week", "month", "quarter",
              "year", "decade", "epoch", "minute", "julian"),
    "part": ("day", "dow", "doy", "week", "month", "year", "epoch"),
    "format": ("YYYY-MM", "YYYY-MM-DD BC", "Dy HH24", "IYYY IW", "HH24:MI TZ OF"),
    "comparison": ("<", "<=", "=", "<>", ">", ">="),
    "sign": ("+", "-"),
}
# "time" is either kind of timestamp. Each of these is served by the memo for days and hours.
CALENDAR = {
    "int": ("extract({field} FROM {time!})::int8", "{time!}::date - date '2000-01-01'"),
    "numeric": ("extract({field} FROM {time!})", "extract({part} FROM {date!})",
                "extract(year FROM {time!}) * 100 + extract(month FROM {time!})"),
    "float": ("date_part('{field}', {time!})", "date_part('{part}', {date!})"),
    "text": ("to_char({date!}, '{format}')", "to_char(date_trunc('{unit}', {time!}), '{format}')",
             "to_char({time!}, '{format}')", "{time!}::date::text"),
    "date": ("{time!}::date", "date_trunc('{unit}', {time!})::date"),
    "timestamp": ("date_trunc('{unit}', {timestamp!})",
                  "date_trunc('{unit}', {zoned!}) AT TIME ZONE 'UTC'"),
    "zoned": ("date_trunc('{unit}', {zoned!})", "date_trunc('{unit}', {date!})",
              "date_trunc('day', {zoned!}) + extract(hour FROM {zoned!}) * interval '1 hour'"),
}
FORMS = {
    "int": ("{int} {sign} {int}", "{int}::int8 * {int}", "{int} * {int}", "{int} / 7", "{int} % 5",
            "{int} / nullif({int}, 0)", "{int} / {int}", "- {int}", "abs({int})", "{int}::int2",
            "{int}::int4", "{numeric}::int8", "{numeric}::int4", "{date} - {date}"),
    "numeric": ("{numeric} {sign} {numeric}", "{numeric} * {numeric}", "{numeric} * {int}",
                "{numeric} * (1 - {numeric})", "{int}::numeric", "round({numeric}, {scale})",
                "round({numeric})", "{numeric}::numeric({precision})", "- {numeric}",
                "{int}::numeric({precision})", "abs({numeric})", "{numeric} / 4"),
    "float": ("{float} {sign} {float}", "{float} * {float}", "{float} / {float}", "{float} / 3",
              "{int}::float8", "{numeric}::float8", "{float}::float8", "{float} * {int}",
              "- {float}", "abs({float})"),
    "text": ("upper({text})", "left({text}, 2)"),
    "date": ("{date} {sign} {int}::int4 % 1000", "{date} {sign} 7", "g + {date}"),
    "timestamp": ("{timestamp} {sign} interval '{span}'", "{date} {sign} interval '{span}'",
                  "{date}::timestamp", "interval '{span}' + {timestamp}"),
    "zoned": ("{zoned} {sign} interval '{span}'",),
    "bool": ("{int} {comparison} {int}", "{numeric} {comparison} {numeric}",
             "{numeric} {comparison} {int}", "{float} {comparison} {float}",
             "{date} {comparison} {date}", "{timestamp} {comparison} {timestamp}",
             "{date} {comparison} {timestamp}", "{zoned} {comparison} {zoned}",
             "{text} {comparison} {text}", "{numeric} IS NULL", "{bool} OR {bool}", "NOT {bool}"),
}
CHOICES = ("coalesce({same}, {same})", "coalesce({same}, {same}, {same})",
           "CASE WHEN {bool} THEN {same} ELSE {same} END",
           "CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} END",
           "CASE g WHEN 0 THEN {same} WHEN 3 THEN {same} ELSE {same} END",
           "CASE {text} WHEN 'a' THEN {same} WHEN NULL THEN {same} ELSE {same} END",
           "CASE {numeric} WHEN 1 THEN {same} ELSE {same} END")
# These fail only if the branch that is not taken is evaluated.
GUARDED = {"int": ("CASE WHEN s <> 0 THEN i::int8 / s ELSE {int} END",
                   "CASE WHEN g = 0 THEN 0 WHEN 10 / g > 3 THEN {int} END",
                   "CASE WHEN i BETWEEN -99 AND 99 THEN i::int2 * 300::int2 END",
                   "coalesce(id, 1 / (id - id))"),
           "numeric": ("CASE WHEN abs(price) < 9 THEN price::numeric(3, 2) ELSE {numeric} END",),
           "float": ("CASE WHEN f = 0 THEN {float} ELSE 1 / f END",)}
TYPES = ("int", "int", "numeric", "numeric", "numeric", "float", "text", "date", "timestamp",
         "zoned")
# Equal values of these may be spelled apart.
RESPELLED = ("numeric", "float")


def _fill(rng, form, kind, depth):
    """In a form, {type} is an expression, {type!} a column and {name} one of WORDS."""
    time = rng.choice(("timestamp", "zoned", "zoned"))
    # The first operand is no constant, so that every formula reads a column.
    operands = []

    def part(match):
        name = {"same": kind, "time": time}.get(match[1], match[1])
        if name in WORDS:
            return rng.choice(WORDS[name])
        if match[2]:
            return rng.choice(COLUMNS[name])
        if operands and rng.random() < 0.25:
            return rng.choice(CONSTANTS[name])
        operands.append(name)
        return formula(rng, name, rng.randint(0, depth - 1) + (name == "bool" and depth < 2))

    return "(" + re.sub(r"\{(\w+)(!?)}", part, form) + ")"


def formula(rng, kind, depth):
    if depth == 0:
        return rng.choice(COLUMNS[kind])
    forms = FORMS[kind]
    if kind != "bool":
        forms = rng.choices((forms, CHOICES, CALENDAR[kind], GUARDED.get(kind, forms)),
                            (12, 5, 2, 1))[0]
    return _fill(rng, rng.choice(forms), kind, depth)


def of_calendar(rng, kind):
    return _fill(rng, rng.choice(CALENDAR[kind]), kind, 1)
