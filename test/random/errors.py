"""Joins with expressions that fail on bad rows, unless a join, a filter or a LIMIT comes first."""

from collections import Counter

from answers import Mismatch
from topics import PARALLEL, PARTITIONWISE
from trap_joins import TrapJoin
from trials import (Outcome, Trial, attempt, eddy_features, nodes_of, same_ending,
                    same_outcome)

# Each equals v in a good row, and fails in a bad one with this SQLSTATE.
FALLIBLE = {
    "jsonb_array_length({x}.doc) * {x}.v": "22023",
    "({x}.doc -> 0)::int": "22023",
    "round(sqrt({x}.n) ^ 2)": "2201F",
    "width_bucket(ln({x}.n), -1, 99, 1) * {x}.v": "2201E",
    "{x}.v + {x}.zero": "22003",
    "{x}.v / {x}.one": "22012",
    "length(substr(repeat('-', 200), 1, {x}.n))": "22011",
    "make_date(2024, 1, {x}.one) - date '2024-01-01' + {x}.v": "22008",
    "date(timestamptz '2024-01-01 12:00Z' AT TIME ZONE {x}.zone) - date '2024-01-01' + {x}.v":
        "22023",
    "{x}.digits::int": "22P02",
    "CASE WHEN {x}.id > 0 THEN {x}.digits::int END": "22P02",
    "{x}.n::positive": "23514",
    "immutable_check({x}.n)": "P0001",
    "stable_check({x}.n)": "P0001",
    "(SELECT n FROM twins WHERE n = {x}.n)": "21000",
    "CASE WHEN {x}.bad THEN (SELECT n FROM twins WHERE n < 0) ELSE {x}.v END": "21000",
    "CASE WHEN has_table_privilege({x}.relation, 'SELECT') THEN {x}.v END": "42P01",
    "num_nonnulls({x}.relation::regclass) * {x}.v": "42P01",
}
# Conditions on such a value, and perhaps on another input
FILTERS = ("{value} > 2", "{value} NOT IN (1, 5)", "{value} IS DISTINCT FROM 3")
CONDITIONS = ("{value} <> {y}.kind", "{value} > {y}.kind", "{value} + {y}.id > 9",
              "({value} > 4 OR {y}.id < 0)", "{value} BETWEEN {y}.kind AND {y}.id + 99")
KEYS = ("{y}.id = {value}", "{y}.id = {value}", "{y}.a = {value}")


class Errors(Trial):
    LEAST_SHARES = {"ran in an eddy": 0.2, "ran wholly in an eddy": 0.12,
                    "failed in an eddy": 0.08}

    def __init__(self, rng, tables):
        self._rng, self._sqlstates, self._filtered = rng, [], set()
        # For each fallible condition: itself, and two that cannot fail, of which the first does
        # not hold in a bad row and the second does.
        self._wordings = []
        shape = rng.choices(("rows", "aggregate", "limit"), (4, 4, 2))[0]
        kinds = rng.choices((FILTERS, CONDITIONS, KEYS), (3, 4, 4), k=rng.choice((1, 1, 1, 1, 2)))
        keys = kinds.count(KEYS)
        join = TrapJoin(rng, tables, min(rng.choice((2, 2, 3, 3, 4, 5)), 5 - keys))
        for forms in kinds:
            self._add(join, forms, shape == "limit")
        self._rows = join.rows()
        if shape == "limit":
            self._rows += f"\nORDER BY {join.ids()} LIMIT {rng.choice((1, 2, 5, 10, 40))}"
        self._template = join.aggregate() if shape == "aggregate" else self._rows
        self._sql = self._word(self._template, 0)
        # How far workers read beyond a limit is left to chance.
        self.settings = ((PARALLEL if shape != "limit" and rng.random() < 0.1 else {})
                         | (PARTITIONWISE if rng.random() < 0.3 else {}))

    def _add(self, join, forms, is_limited):
        rng = self._rng
        candidates = join.visible() if forms is KEYS else join.inputs
        guarded = [source for source in join.guarded if source in candidates]
        x = rng.choice(guarded if guarded and rng.random() < 0.9 else candidates)
        if is_limited and rng.random() < 0.7:
            x = join.inputs[0]
        others = [source for source in join.visible() if source is not x]
        if forms is KEYS:
            y = join.add_input()
        else:
            y = rng.choice(others) if others and forms is CONDITIONS else x
        if y is x:
            self._filtered.add(x.alias)
        conditions = join.conditions_of(x, y)
        if rng.random() < (0.1 if x in guarded else 0.4):
            conditions.append(f"{x.alias}.kind <> 0")
        conditions.append(f"{{{len(self._wordings)}}}")

        form, (expression, sqlstate) = rng.choice(forms), rng.choice(list(FALLIBLE.items()))
        fallible, safe = (form.format(value=f"({value.format(x=x.alias)})", y=y.alias)
                          for value in (expression, "{x}.v"))
        # A bad row's v is in every table, so a key needs no help to match.
        self._wordings.append((fallible, f"({safe} AND {x.alias}.bad IS NOT TRUE)",
                               safe if forms is KEYS else f"({safe} OR {x.alias}.bad)"))
        self._sqlstates.append(sqlstate)

    def _word(self, template, number):
        return template.format(*(wordings[number] for wordings in self._wordings))

    def script(self):
        return self._sql

    def observe(self, connection):
        return attempt(connection, self._sql)

    def judge(self, connection, stock, eddy):
        if stock.sqlstate and stock.sqlstate not in self._sqlstates:
            raise Mismatch(f"stock {stock.message}")
        if not stock.sqlstate:
            if eddy.sqlstate not in self._sqlstates or not self._skips_a_table(connection):
                same_outcome("the query", stock, eddy)
        elif not eddy.sqlstate:
            self._judge_success(connection, stock, eddy)
        elif eddy.sqlstate not in self._sqlstates:
            same_ending("the query", stock, eddy)

    def _skips_a_table(self, connection):
        """Did an empty result keep stock from applying a fallible filter to a whole table?"""
        if "LIMIT" in self._sql and connection.run(self._sql):
            return False
        return any(node["Node Type"] == "Seq Scan" and not node["Actual Loops"]
                   and node["Alias"].partition("_")[0] in self._filtered
                   for node in nodes_of(connection.plan(self._sql)))

    def _judge_success(self, connection, stock, eddy):
        # With two expressions, one may be in a left join that the aggregate lets the planner drop.
        template = self._rows if len(self._wordings) == 1 else self._template
        without, with_bad = (Counter(connection.run(self._word(template, n))) for n in (1, 2))
        if without != with_bad:
            raise Mismatch(f"the query succeeds, although a bad row survives the rest of it\n"
                           f"where stock's {stock.message}")
        same_outcome("against the safe query",
                     Outcome(connection.run(self._word(self._template, 1))), eddy)

    def features(self, connection, stock, eddy):
        if eddy.sqlstate:
            return eddy_features(connection.plan(self._sql, analyze=False), "failed")
        return () if stock.sqlstate else eddy_features(connection.plan(self._sql))
