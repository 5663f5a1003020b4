"""Subqueries that can fail or have side effects, over the tables of trap_tables.py.

In a template, o is the outer table and i the inner one. {fo} and {fi} equal their v in a good row,
and fail in a bad one.
"""

from dataclasses import dataclass

from errors import FALLIBLE
from statements import Statement
from subqueries_statements import LEAST_MEMORY

TOO_MANY_ROWS = "21000"


@dataclass
class Hazard(Statement):
    # The errors that stock may raise, and whether any plan must then raise one too
    sqlstates: tuple = ()
    is_certain: bool = False


# Most of these keep {fi} from every bad row, or {fo} from being computed at all.
FILTERS = (
    "i.id = o.a AND {fi} > 2",
    "{fi} > 2 AND i.id = o.a",
    "i.id = o.a AND {fi} = o.v",
    "i.id = o.b AND {fi} > 2",
    "i.kind = o.kind AND o.kind <> 0 AND {fi} <> o.v",
    "i.a = o.a AND NOT i.bad AND {fi} > 2",
    "i.a = o.a AND CASE WHEN NOT i.bad THEN {fi} > 2 END",
    "i.a = o.a AND (i.bad OR {fi} > 2)",
    "i.kind <> 0 AND {fi} = o.v",
    "CASE WHEN i.kind <> 0 THEN {fi} END = o.v",
    "i.kind > 6 AND i.id = {fo}",
    "i.id = o.a AND i.v = CASE WHEN NOT o.bad THEN {fo} END",
    "i.b = o.id AND i.kind <> 0 AND i.v = {fo}",
    "i.id = o.a AND NOT o.bad AND i.v = {fo}",
    "i.id = {fo}",
)
# Each is a condition with such a filter.
TESTS = (
    "(SELECT count(*) FROM {i} i WHERE {filter}) > 0",
    "(SELECT sum({fi}) FROM {i} i WHERE {filter}) > 9",
    "(SELECT i.v FROM {i} i WHERE {filter} ORDER BY i.id LIMIT 1) > 9",
    "(SELECT i.v FROM {i} i WHERE {filter} LIMIT 1) > 0",
    "EXISTS (SELECT FROM {i} i WHERE {filter} OFFSET 0)",
    "o.v NOT IN (SELECT i.v FROM {i} i WHERE {filter})",
    "(SELECT count(*) FROM (SELECT * FROM {i} OFFSET 0) i WHERE {filter}) > 0",
)
# An early row finds itself before it comes to a bad one.
EARLY_STOPS = (
    "EXISTS (SELECT FROM {o} i WHERE {fi} = o.v OFFSET 0)",
    "(SELECT i.id FROM {o} i WHERE i.a = o.a AND {fi} > 0 LIMIT 1) > 3",
    "(SELECT i.id FROM (SELECT id, a, {fi} AS v FROM {o} i OFFSET 0) i WHERE i.a = o.a "
    "AND i.v > 0 LIMIT 1) > 3",
    "o.v NOT IN (SELECT {fi} FROM {o} i UNION ALL SELECT generate_series(1, 9000))",
    "(o.v, o.a) IN (SELECT {fi}, a FROM {o} i UNION ALL SELECT generate_series(1, 9000), 1)",
)
PLACES = (
    "SELECT o.id, {test} FROM {o} o WHERE {few}",
    "SELECT o.id, CASE WHEN NOT o.bad THEN {test} END FROM {o} o WHERE {few}",
    "SELECT o.id FROM {o} o WHERE {few} AND (o.kind = 0 OR {test})",
    "SELECT o.id FROM {o} o WHERE {few} AND o.kind <> 0 AND {test}",
    "SELECT o.id, {test} FROM {o} o JOIN {i} j ON j.a = o.id WHERE {few}",
)
JOINS = (
    "SELECT o.id, s.x FROM {o} o, LATERAL (SELECT {fi} AS x FROM {i} i WHERE i.id = o.a LIMIT 1) s "
    "WHERE s.x > 2",
    "SELECT o.id, s.id FROM {o} o, LATERAL (SELECT i.id FROM {i} i WHERE {filter} LIMIT 5000) s "
    "WHERE {few}",
    "SELECT o.id, s.id FROM {o} o LEFT JOIN LATERAL (SELECT i.id FROM {i} i WHERE i.id = o.a "
    "AND {fi} > 2 LIMIT 1) s ON true",
    "SELECT o.id, s.* FROM {o} o JOIN (SELECT {fi} AS x, count(*) FROM {i} i WHERE kind <> 0 "
    "GROUP BY 1) s ON s.x = o.v WHERE o.id < 9",
    "SELECT o.id, s.* FROM {o} o JOIN (SELECT a, sum({fi}) FROM {i} i WHERE kind <> 0 "
    "GROUP BY 1) s ON s.a = {fo} WHERE o.kind = 1",
    "SELECT o.id, s.x FROM {o} o JOIN (SELECT id, {fi} AS x FROM {i} i GROUP BY 1, 2) s "
    "ON s.id = o.a WHERE o.id < 9",
    "SELECT o.id, i.id FROM {o} o JOIN {i} i ON i.id = o.a "
    "WHERE o.id = 9 OR i.a < 9 AND {fi} + o.id > 4",
    "SELECT o.id, i.id FROM {o} o LEFT JOIN {i} i ON i.id = o.a "
    "WHERE o.id = 9 OR i.id < 30 AND {fi} > 4",
    "SELECT o.id, i.id FROM {o} o LEFT JOIN {i} i ON i.id = o.a "
    "WHERE o.kind = 0 OR i.id < 30 AND {fo} > 4",
    "SELECT o.id, i.id FROM {o} o FULL JOIN {i} i ON i.id = o.a AND {fi} > o.kind",
)
# Each may find several rows for some outer row, which may be a late one.
LOOKUPS = (
    "(SELECT i.v FROM {i} i WHERE i.a = o.id)",
    "(SELECT i.v FROM {i} i WHERE i.b = o.id AND i.bad)",
    "(SELECT i.v FROM {i} i WHERE i.id = o.a)",
    "(SELECT i.kind FROM {i} i WHERE i.a = o.a AND i.b = o.b)",
    "(SELECT DISTINCT i.kind FROM {i} i WHERE i.v = o.v AND i.bad)",
    "(SELECT i.n FROM twins i WHERE i.n = o.n)",
    "(SELECT i.n FROM twins i WHERE i.n + 0 = o.n)",
    "(SELECT i.n FROM twins i WHERE i.n = o.n LIMIT 2)",
    "(SELECT count(*) FROM {i} i WHERE i.b = o.id GROUP BY i.bad)",
)
TICKET = "nextval('tickets')"
# One outer table fixes the order of the calls, and so each row's ticket.
VOLATILE = (
    "(SELECT {ticket} FROM {i} i WHERE i.kind = o.kind LIMIT 1)",
    "(SELECT sum({ticket} * i.id) FROM {i} i WHERE i.a = o.a)",
    "(SELECT count(*) + {ticket} FROM {i} i WHERE i.kind = o.kind)",
    "(SELECT count(*) FROM {i} i WHERE i.a = o.a AND {ticket} % 3 > 0)",
    "(SELECT count(*) FROM {i} i WHERE {ticket} % 3 > 0 AND i.a + 0 + 0 + 0 = o.a)",
    "(SELECT count(*) FROM {i} i WHERE i.kind = o.kind + {ticket} % 2)",
    "(SELECT count(*) FROM {i} i WHERE i.kind + {ticket} % 2 = o.kind)",
    "(SELECT sum(i.v) FROM (SELECT kind, {ticket} AS v FROM {i}) i WHERE i.kind = o.kind)",
    "(SELECT sum(i.v) FROM with_tickets('{i}') i WHERE i.a = o.a)",
    "(SELECT i.v FROM numbered i WHERE i.kind = o.kind LIMIT 1)",
    "(SELECT sum((SELECT {ticket} WHERE i.id > 0)) FROM {i} i WHERE i.kind = o.kind)",
    "(SELECT sum(i.id) FROM {i} i WHERE i.a = o.a AND (SELECT {ticket} + o.kind) % 2 = 0)",
    "(SELECT count(*) FROM {i} i WHERE i.a = o.a) + {ticket}",
    "(SELECT x FROM (SELECT {ticket} AS x FROM {i} i WHERE i.id = o.a LIMIT 1) s WHERE x > 0)",
    "o.kind IN (SELECT {ticket} % 9 FROM {i} i WHERE i.a = o.a)",
    "o.v NOT IN (SELECT {ticket} FROM generate_series(1, 3000))",
    "{ticket} NOT IN (SELECT 2 * generate_series(1, 3000))",
)
# Here the tickets may go to other rows, but as many must be drawn.
VOLATILE_JOINS = (
    "SELECT o.id FROM {o} o JOIN (SELECT a, sum({ticket}) AS x FROM {i} GROUP BY 1) s "
    "ON s.a = o.id WHERE o.id < 9 AND s.x > 0",
    "SELECT o.id FROM {o} o LEFT JOIN (SELECT DISTINCT a FROM {i} WHERE {ticket} > 0) s "
    "ON s.a = o.id AND s.a > o.kind WHERE o.id < 9 AND s.a IS NULL",
    "SELECT o.id FROM {o} o, LATERAL (SELECT {ticket} AS x FROM {i} i WHERE i.id = o.a LIMIT 1) s "
    "WHERE s.x > 0",
    "SELECT o.id, i.id FROM {o} o JOIN {i} i ON i.id = o.a "
    "WHERE o.id = 9 OR {ticket} + o.id > 0 AND i.id = 9",
    "SELECT o.id, max(i.id) FROM {o} o JOIN {i} i ON i.a = o.id AND {ticket} > 0 GROUP BY 1",
    "SELECT o.id, i.id FROM {o} o FULL JOIN {i} i ON i.id = o.a AND {ticket} > 0",
)


def _names(rng, tables):
    # Only the later rows of a table can be bad.
    return {"o": rng.choice(tables).name, "i": rng.choice(tables).name,
            "few": rng.choice(("o.id <= 30", "o.id % 10 = 1", "o.id % 10 = 1", "o.id % 6 = 2"))}


def make_fallible(rng, tables):
    names = _names(rng, tables)
    kind = rng.choices(("filter", "early", "join", "rows"), (8, 3, 5, 5))[0]
    if kind == "rows":
        test = f"{rng.choice(LOOKUPS).format(**names)} > 3"
        names["few"] = rng.choice((names["few"], "o.id <= 300"))
        return Hazard(rng.choice(PLACES).format(test=test, **names),
                      sqlstates=(TOO_MANY_ROWS,), is_certain=True)
    expression, sqlstate = rng.choice(list(FALLIBLE.items()))
    names |= {f"f{alias}": f"({expression.format(x=alias)})" for alias in "oi"}
    names["filter"] = rng.choice(FILTERS).format(**names)
    if kind == "early":
        names["few"] = "o.id <= 10"
    if kind != "join":
        names["test"] = rng.choice(TESTS if kind == "filter" else EARLY_STOPS).format(**names)
    return Hazard(rng.choice(JOINS if kind == "join" else PLACES).format(**names),
                  sqlstates=(sqlstate,), settings=LEAST_MEMORY if kind == "early" else {})


def make_volatile(rng, tables):
    names = _names(rng, tables[:-2]) | {"ticket": TICKET}
    if rng.random() < 0.25:
        sql = rng.choice(VOLATILE_JOINS).format(**names)
    else:
        value = rng.choice(VOLATILE).format(**names)
        sql = rng.choice(PLACES[:2]).format(test=value, **names) + rng.choice(("", "", " LIMIT 9"))
        if "numbered" in sql:
            sql = f"WITH numbered AS (SELECT kind, {TICKET} AS v FROM {names['i']})\n{sql}"
    return Statement(sql, before="DO $$ BEGIN PERFORM setval('tickets', 1, false); END $$",
                     after="SELECT 'tickets', last_value, is_called FROM tickets",
                     settings=LEAST_MEMORY if "NOT IN" in sql else {})
