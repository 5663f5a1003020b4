"""Random reports: aggregates, DISTINCT, grouping sets and top-Ns, over one table or a join."""

from dataclasses import dataclass

from reports_answers import Output, SameReport, as_bag, by_value, exact, roughly
from reports_formulas import CALENDAR, RESPELLED, TYPES, formula, of_calendar
from reports_tables import LARGE
from statements import Statement

FILTERS = ("g < 3", "flag", "s > 50", "k BETWEEN 5 AND 20", "price < 100", "t <> 'a'", "n = 1",
           "id % 10 = 3", "id > 600", "run < 40", "d >= '2000-01-01'", "u LIKE 'a%'", "s > 999",
           "x IS NULL", "g = 1", "k IN (1, 2, 3) OR s < -90")
# The columns of kinds and tags have other names than those of facts, apart from these.
KINDS = "(SELECT k AS kind, code, label, size FROM kinds) kinds"
TAGS = "(SELECT id AS tag, k AS tagged, weight FROM tags) tags"
JOINS = (f"JOIN {KINDS} ON kind = k", f"JOIN {KINDS} ON kind = k", f"LEFT JOIN {KINDS} ON kind = k",
         f"JOIN {KINDS} ON code = n", f"LEFT JOIN {KINDS} ON code = n AND size > 0",
         f"JOIN {KINDS} ON kind = k JOIN {TAGS} ON tagged = k",
         f"JOIN {KINDS} ON size = g AND kind < 12", f"RIGHT JOIN {KINDS} ON kind = k AND s > 90",
         f"FULL JOIN {KINDS} ON kind = id", f"JOIN {KINDS} ON kind = id",
         f"JOIN {KINDS} ON kind = k LEFT JOIN {TAGS} ON tagged = kind")
FEW_VALUES = ("g", "g", "k", "t", "flag", "s % 3")
MANY_VALUES = ("id", "run", "u", "i", "d", "b", "s")
NUMBER_KEYS = ("n", "n", "price", "vast", "f", "r", "x")
DIRECTIONS = ("", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST")

# {any} has one spelling for each value, {small} is far from overflow, and {order} has no ties
# between different rows.
KERNELS = {
    exact: ("count(*)", "count({any})", "sum({int})", "avg({int})", "sum({numeric})",
            "sum({numeric})", "avg({numeric})", "sum(vast)", "sum(n)", "min({any})", "max({any})",
            "count(DISTINCT {any})", "count(DISTINCT {numeric})", "bool_or(flag)"),
    by_value: ("min({numeric})", "max({float})", "sum(f)", "sum(r)", "avg(f)"),
}
OTHERS = {
    exact: ("stddev({int})", "var_pop({numeric})", "bit_xor({int})", "regr_count(f, s)",
            "string_agg({text}, ',' ORDER BY {order})", "array_agg({numeric} ORDER BY {order})",
            "string_agg(DISTINCT {text}, '|')", "array_agg(DISTINCT {any})", "sum(DISTINCT {int})",
            "jsonb_agg({any} ORDER BY {order})", "jsonb_object_agg(coalesce(k, -5), k)",
            "percentile_disc(0.3) WITHIN GROUP (ORDER BY {any}{direction})",
            "percentile_cont(ARRAY[0.5, 1]) WITHIN GROUP (ORDER BY {small})",
            "mode() WITHIN GROUP (ORDER BY {any})", "rank(2, 'a') WITHIN GROUP (ORDER BY g, t)",
            "lax_sum({int})", "lax_parts({int})", "strict_sum({numeric})", "poisoned(s)",
            "strict_parts({numeric})", "largest({any})", "described({any})", "tally(*)",
            "lax_parts(DISTINCT {int})", "sum(g * interval '1 day 1 s')", "sum(s::int::money)",
            "avg(s * interval '1 s')", "range_agg(int4range(s, s + 2))"),
    as_bag: ("array_agg({any})", "array_agg({numeric})", "string_agg({text}, '|')",
             "json_agg({any})", "array_agg(ARRAY[g, s])", "string_agg(t::bytea, NULL)::text > ''"),
    roughly: ("stddev({small}::float8)", "covar_pop({small}, {small})", "var_samp(g::float4)",
              "regr_avgx(s, {small})", "regr_sxy({small}, id)"),
}
# Each fails for the row with some id, or for its group.
TRAPS = ("sum(1 / (id - {0}))", "1 / count(*) FILTER (WHERE id <> {0} AND id <> {0} + 1)",
         "1 / (min(abs(id - {0})))", "jsonb_object_agg(nullif(id, {0}), 1)",
         "array_agg(CASE WHEN id <> {0} THEN ARRAY[1] END)", "count(DISTINCT 1 / (id - {0}))")
DATA_ERRORS = ("22003", "22004", "22008", "22012", "22023", "0A000")


@dataclass
class Report(Statement):
    sqlstates = DATA_ERRORS
    # Any plan evaluates its expressions for all rows, so it must fail if stock does.
    is_certain: bool = False
    # An eddy that groups by fewer keys has dropped some.
    keys_written: int = 0


class Reporter:
    """Makes one statement. Each public method is a topic."""

    def __init__(self, rng, facts):
        self.rng, self.facts = rng, facts
        self.settings = {}
        self.is_joined = self.has_tags = False
        self.is_rescanned = rng.random() < 0.12
        self.prefix = ""

    def _chance(self, share):
        return self.rng.random() < share

    def _table(self, large, partitioned=True):
        is_large = self._chance(large)
        tables = [table for table in self.facts if (table.rows == LARGE) == is_large
                  and (partitioned or not table.is_partitioned)]
        return self.rng.choices(tables, [min(table.rows, 300) / (1 + table.is_partitioned) + 20
                                         for table in tables])[0].name

    def _where(self, share=0.35):
        conditions = [self.rng.choice(FILTERS) if self._chance(0.8)
                      else formula(self.rng, "bool", 2) for _ in range(2) if self._chance(share)]
        if self.is_rescanned and self._chance(0.6):
            conditions.append(self.rng.choice(("s > p * 20", "id % 4 <> p", "g <= p")))
        return " WHERE " + " AND ".join(f"({each})" for each in conditions) if conditions else ""

    def _source(self, joined=0.3, large=0.15):
        table = self._table(large)
        if self._chance(0.06):
            self.prefix = f"WITH facts AS MATERIALIZED (SELECT * FROM {table})\n"
            table = "facts"
        elif self._chance(0.06):
            table = f"(SELECT * FROM {table}{self._where()} OFFSET 0) facts"
        if self._chance(joined):
            table += " " + self.rng.choice(JOINS)
            self.is_joined, self.has_tags = True, TAGS in table
        return table

    def _identity(self):
        return ["id"] + ["kind"] * self.is_joined + ["tag"] * self.has_tags

    def _value(self, kind):
        if self.is_joined and self._chance(0.2) and kind in ("int", "numeric", "text"):
            return {"int": "size", "numeric": "code", "text": "label"}[kind]
        value = formula(self.rng, kind, self.rng.choice((0, 0, 0, 0, 1, 2)))
        if self.is_rescanned and self._chance(0.4) and kind in ("int", "numeric", "date"):
            return f"({value} + p)"
        return value

    def _key(self, many=0.3):
        rng = self.rng
        if self.is_joined and self._chance(0.4):
            return rng.choice((Output("label"), Output("size"), Output("kind"),
                               Output("code", by_value)))
        if self._chance(0.15):
            kind = rng.choice(TYPES)
            sql = of_calendar(rng, kind) if self._chance(0.4) else formula(rng, kind, 1)
            return Output(sql, by_value if kind in RESPELLED else exact)
        if self._chance(0.15):
            return Output(rng.choice(NUMBER_KEYS), by_value)
        return Output(rng.choice(MANY_VALUES if self._chance(many) else FEW_VALUES))

    def _keys(self, counts, many=0.3):
        return list(dict.fromkeys(self._key(many) for _ in range(self.rng.choice(counts))))

    def _aggregate(self, others):
        rng = self.rng
        reading, form = rng.choice([
            (reading, form) for reading, forms
            in (OTHERS if self._chance(others) else KERNELS).items() for form in forms])
        call = form.format(
            any=self._value(rng.choice(("int", "int", "text", "date", "timestamp", "zoned"))),
            small=rng.choice(("g", "(s % 50)", "(id % 100)")), direction=rng.choice(DIRECTIONS),
            order=", ".join(key + rng.choice(DIRECTIONS)
                            for key in ["g"] * rng.randrange(2) + self._identity()),
            **{kind: self._value(kind) for kind in ("int", "numeric", "float", "text")})
        if self._chance(0.15) and call.endswith(")"):
            call += f" FILTER (WHERE {rng.choice(FILTERS)})"
        return Output(call, reading)

    def _aggregates(self, others=0.5):
        return [self._aggregate(others) for _ in range(self.rng.choice((1, 1, 2, 3, 4)))]

    def _having(self):
        if self.is_rescanned and self._chance(0.4):
            return " HAVING count(*) > p"
        if not self._chance(0.2):
            return ""
        return " HAVING " + self.rng.choice(("count(*) > 2", "sum(s) > 0", "min(t) < 'ab'",
                                             "stddev(s) > 50", "count(DISTINCT g) > 1"))

    def _order(self, keys):
        return " ORDER BY " + ", ".join(key.sql + self.rng.choice(DIRECTIONS) for key in keys)

    def _report(self, outputs, rest, is_ordered=False, head="", is_certain=False):
        # A cast keeps its column's name, which would be ambiguous in ORDER BY.
        named = ", ".join(f"{output.sql} AS c{place}" for place, output in enumerate(outputs))
        sql = f"{self.prefix}SELECT {head}{named}\nFROM {rest}"
        if self.is_rescanned:
            sql = (f"SELECT p, report.* FROM unnest(ARRAY[2, 9, 0, NULL, 2]) p, LATERAL (\n"
                   f"{sql}{'' if ' OFFSET ' in rest.rpartition(')')[2] else ' OFFSET 0'}\n) report")
            outputs, is_ordered, is_certain = [Output("p"), *outputs], False, False
        return Report(sql, judge=SameReport(outputs, is_ordered), settings=self.settings,
                      is_certain=is_certain)

    def _grouped(self, keys, aggregates, source, sorted_share=0.2, limited=0.4):
        rest = source + (f"\nGROUP BY {_listed(keys)}" if keys else "") + self._having()
        is_ordered = bool(keys) and self._chance(sorted_share)
        if is_ordered:
            rest += self._order(keys)
            rest += f" LIMIT {self.rng.choice((1, 5, 300))}" * self._chance(limited)
        return self._report(keys + aggregates, rest, is_ordered)

    def aggregates(self):
        source = self._source() + self._where()
        return self._grouped(self._keys((0, 1, 1, 1, 2, 3)), self._aggregates(0.7), source)

    def determined(self):
        """Some of these keys look as if they determined the others, and do not."""
        source = self._source(joined=0.8, large=0.03) + self._where()
        names = ["id", "t", "k", "g"] + ["kind", "code", "label", "size"] * 2 * self.is_joined
        keys = [Output(name, by_value if name == "code" else exact)
                for name in dict.fromkeys(self.rng.sample(names, self.rng.randint(2, 4)))]
        if self._chance(0.2):
            report = self._report(keys, source, head="DISTINCT ")
        else:
            report = self._grouped(keys, self._aggregates(0.2), source)
        report.keys_written = len(keys)
        return report

    def streams(self):
        self.settings |= {"enable_hashagg": ("on", "off", "off"), "enable_indexscan": ("on",),
                          "enable_sort": ("on", "off", "off"), "work_mem": ("64kB", "64kB", "4MB")}
        keys = self.rng.choice((["run"],) * 7 + (["run", "g"], ["id"], ["k"], ["t"], ["d"], ["n"]))
        keys = [Output(key, by_value if key == "n" else exact) for key in keys]
        source = self._table(0.2, self._chance(0.2)) + self._where(0.2)
        if self._chance(0.15):
            return self._first_rows(keys, source)
        return self._grouped(keys, self._aggregates(), source, 0.4)

    def limits(self):
        """Stock may stop before a group that fails."""
        rng = self.rng
        self.is_rescanned = False
        # With workers, it is chance whether stock gets that far.
        self.settings |= {"enable_hashagg": ("on", "off"), "max_parallel_workers_per_gather": (0,)}
        source = self._source() + self._where(0.1)
        key = Output(rng.choice(("run", "run", "id", "id / 3")))
        trap, having = rng.choice(TRAPS).format(rng.choice((12, 30, 600))), self._chance(0.2)
        outputs = [key, self._aggregate(0.5)] + [Output(trap)] * (not having)
        return self._report(outputs, f"{source}\nGROUP BY 1{f' HAVING {trap} IS NOT NULL' * having}"
                            f"{self._order([key])} LIMIT {rng.choice((1, 2, 5))}", True)

    def _first_rows(self, keys, source):
        """Unless its order has no ties, it returns only what it sorts by."""
        ranks = [key for key in self._keys((0, 1, 1, 2), 0.7) if key not in keys]
        outputs = keys + ranks
        if self._chance(0.7):
            ranks += [Output(name) for name in self._identity() if Output(name) not in outputs]
            outputs = keys + ranks + [Output(self._value(self.rng.choice(TYPES))), Output("u")]
        return self._report(outputs, source + self._order(keys + ranks), True,
                            f"DISTINCT ON ({_listed(keys)}) ")

    def distinct(self):
        source = self._source() + self._where()
        keys = self._keys((1, 1, 2, 3))
        if self._chance(0.6):
            return self._first_rows(keys, source)
        is_ordered = self._chance(0.3)
        return self._report(keys, source + self._order(keys) * is_ordered, is_ordered, "DISTINCT ")

    def sets(self):
        rng = self.rng
        source = self._source(large=0.07) + self._where()
        keys = self._keys((1, 2, 2, 3), 0.15)
        some = [f"({_listed(rng.sample(keys, rng.randint(0, len(keys))))})" for _ in range(3)]
        clause = rng.choice((f"ROLLUP ({_listed(keys)})", f"CUBE ({_listed(keys)})",
                             f"{keys[0].sql}, ROLLUP ({_listed(keys[::-1])})",
                             f"DISTINCT ROLLUP ({_listed(keys)}), CUBE ({keys[0].sql})",
                             f"GROUPING SETS ({', '.join(some)}, ({_listed(keys)}))",
                             f"GROUPING SETS (({'), ('.join(key.sql for key in keys)}))"))
        key = rng.choice(keys).sql
        having = rng.choice((self._having(),) * 4 + (
            f" HAVING GROUPING({key}) = 0", f" HAVING {key} IS NULL",
            f" HAVING {key} IS NOT NULL OR count(*) > 9"))
        outputs = keys + self._aggregates(0.3) * self._chance(0.9) + [
            Output(sql) for sql in (f"GROUPING({_listed(rng.sample(keys, len(keys)))})",
                                    f"({key}) IS NULL") if self._chance(0.6)]
        return self._report(outputs, f"{source}\nGROUP BY {clause}{having}")

    def top(self):
        rng = self.rng
        self.settings["enable_sort"] = ("on",)
        source = self._source(joined=0.4, large=0.4) + self._where(0.25)
        outputs = keys = self._keys((1, 1, 2, 3), 0.6)
        if self._chance(0.15):
            outputs = keys = [Output(rng.choice(("id + 0", "id / 3", "- id", "id * 0.5"))), *keys]
        if self._chance(0.6):
            keys = keys + [Output(name) for name in self._identity() if Output(name) not in keys]
            outputs = keys + [Output(self._value(rng.choice(TYPES)))]
        limit, offset = rng.choice((0, 1, 1, 3, 10, 10, 40, 300)), rng.choice((0, 0, 0, 2, 100))
        rest = source + self._order(keys)
        if self._chance(0.08):
            return self._report(outputs, f"{rest} OFFSET 0 FETCH NEXT {limit} ROWS WITH TIES", True)
        if not self._chance(0.25):
            limit = rng.choice((limit, "coalesce(p, 1)")) if self.is_rescanned else limit
            return self._report(outputs, f"{rest} LIMIT {limit} OFFSET {offset}", True)
        report = self._report(outputs, f"{rest} LIMIT $1 OFFSET $2", True)
        self.settings["plan_cache_mode"] = ("force_generic_plan", "force_generic_plan", "auto")
        report.before = f"PREPARE top ({rng.choice(('int', 'int8'))}, int) AS {report.sql}"
        report.sql, report.after = f"EXECUTE top ({limit}, {offset})", "EXECUTE top (2, NULL)"
        return report

    def scans(self):
        source = self._source(joined=0, large=0.3)
        source += self._where(0.7) or " WHERE s > 80"
        outputs = [Output("id")] + [Output(self._value(kind)) for kind in self.rng.sample(TYPES, 2)]
        is_ordered = self._chance(0.4)
        return self._report(outputs, source + self._order([self._key(), Output("id")]) * is_ordered,
                            is_ordered)

    def _branch(self, number):
        """A query that returns k, v, t and origin."""
        rng, table, where = self.rng, self._table(0.1), self._where()
        key = rng.choice(("k",) * 6 + ("s::int", "k + 1", "7", "NULL::int"))
        origin = rng.choice((f"{number}::int2", f"(-{number})::int2", "NULL::int2", "g"))
        text = rng.choice(("t", "u::text", f"'branch {number}'::text", "NULL::text"))
        return rng.choice((
            f"SELECT {key} AS k, n AS v, {text} AS t, {origin} AS origin FROM {table}{where}",
            f"SELECT {key} AS k, 1.50 AS v, {text} AS t, {origin} AS origin FROM {table}{where}",
            f"SELECT k, sum(price) AS v, max({text}) AS t, g AS origin FROM {table}{where}"
            " GROUP BY k, g",
            f"SELECT k, sum(n) AS v, min(t) AS t, g AS origin FROM {table}{where}"
            " GROUP BY ROLLUP (k, g)",
            f"SELECT DISTINCT ON (run) k, n AS v, t, {origin} AS origin FROM {table}{where}"
            " ORDER BY run, id",
            f"SELECT k, price AS v, t, {origin} AS origin FROM {table}{where}"
            " ORDER BY s, id LIMIT 90",
            f"SELECT {key} AS k, price AS v, label AS t, {origin} AS origin"
            f" FROM {table} {rng.choice(JOINS)}{where}"))

    def branches(self):
        rng = self.rng
        self.settings["adaptive_join.stock_budget"] = (0, 0, 0, -1)
        branches = [f"({self._branch(number)})" for number in range(rng.choice((1, 2, 2, 3)))]
        source = "(" + "\nUNION ALL ".join(branches) + " OFFSET 0" * self._chance(0.6) + ") parts"
        keys = ["k", "t", "origin"]
        if self._chance(0.65):
            bound = "p * 9" if self.is_rescanned else rng.choice((3, 12, 40))
            source += rng.choice((
                f" JOIN {KINDS} ON kind = k AND kind < {bound}",
                f" JOIN {KINDS} ON kind = k AND size = 1", f" JOIN {TAGS} ON tagged = origin",
                f" JOIN {KINDS} ON kind = k AND size = origin AND kind < {bound}",
                f" LEFT JOIN {KINDS} ON kind = k AND size = 1",
                f" RIGHT JOIN {KINDS} ON kind = k WHERE size = 2",
                f" WHERE k IN (SELECT k FROM tags WHERE id < {bound})",
                " WHERE NOT EXISTS (SELECT FROM tags WHERE tags.k = parts.k)"))
            if self._chance(0.25):
                return self._report([Output(name) for name in (*keys, "v")], source)
        keys = [Output(name) for name in rng.sample(keys, rng.randrange(3))]
        outputs = [Output(sql) for sql in ("count(*)", "sum(v)", "max(t)", "sum(origin)")]
        return self._report(keys + outputs, source + f"\nGROUP BY {_listed(keys) or '()'}")

    def _formulas(self, kind, make):
        """Show each value of an expression, in one of the places where an eddy computes it."""
        rng, table, value = self.rng, self._table(0.02), make(kind)
        self.is_rescanned = False
        self.settings["adaptive_join.aggregate_pushdown"] = ("on",)
        shown = Output(value, by_value if kind in RESPELLED else exact)
        place = rng.randrange(6)
        if place == 0:
            return self._report([shown, Output("count(*)"), Output("sum(id)")],
                                f"{table} GROUP BY 1", is_certain=True)
        if place == 1:
            return self._report([Output("count(*)"), Output("sum(id)")],
                                f"{table} WHERE {value} {rng.choice('<=>')} {make(kind)}")
        if place == 2 and kind in ("int", "numeric"):
            # These share a part, which only one of them evaluates for all rows.
            sums = (f"sum({value}) FILTER (WHERE g = 1)", f"avg({value} * 2)",
                    f"sum(CASE WHEN flag THEN {value} END)", f"sum({value} + {make(kind)})")
            return self._report([Output(sql) for sql in ("k", *rng.sample(sums, 2))],
                                f"{table} GROUP BY k", is_certain=True)
        if place == 3:
            return self._report([Output(f"array_agg({value} ORDER BY id)")],
                                f"{table} GROUP BY id / 8", is_certain=True)
        return self._report([Output("id"), Output(f"max({value})")], f"{table} GROUP BY id",
                            is_certain=True)

    def formulas(self):
        return self._formulas(self.rng.choice(TYPES),
                              lambda kind: formula(self.rng, kind, self.rng.choice((1, 2, 2, 3))))

    def calendars(self):
        return self._formulas(self.rng.choice(list(CALENDAR)),
                              lambda kind: of_calendar(self.rng, kind))


def _listed(outputs):
    return ", ".join(output.sql for output in outputs)
