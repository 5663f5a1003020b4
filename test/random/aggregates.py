"""Random aggregates and groups over a join, whose results do not depend on the order of rows."""

import conditions
from values import BOOLEAN, EXACT_FLOAT, INTEGER, INTERVAL, NUMERIC


class Aggregation:
    """A select list, with its GROUP BY and HAVING.

    If `fragile` is set, an expression divides by zero on every row for which that is not in the
    array in psql's variable `survivors`. The caller fills it from the join's result.
    """

    def __init__(self, join, by_ids):
        self.join, self.rng = join, join.rng
        rng = self.rng
        self.keys, self.fragile, self._outputs = [], "", []
        # Inputs that nothing reads need only be counted.
        self._sources = rng.choices(join.inputs, k=rng.choice((1, 1, 2, 3, 6)))
        if by_ids:
            for source in join.inputs:
                self._group_by(f"{source.prefix}id")
        else:
            for _ in range(rng.choice((0, 0, 0, 0, 1, 1, 1, 1, 2, 3))):
                self._add_key()
        # Only a branch without a group key can be summed up by itself.
        if rng.random() < 0.7:
            self._sources = rng.choices(join.inputs, k=rng.choice((1, 2, 3, 6)))
        count = rng.choice((0, 1, 1, 2, 3, 5) if self.keys else (1, 1, 2, 3, 5))
        self._outputs += [self._aggregate() for _ in range(count)]
        if rng.random() < 0.08:
            self._outputs.append(self._unsupported())
        if rng.random() < 0.2:
            self._add_fragile()
        rng.shuffle(self._outputs)
        self._having = f"\nHAVING {self._group_condition()}" if rng.random() < 0.2 else ""

    def query(self, *first_outputs):
        outputs = ",\n  ".join((*first_outputs, *(self._outputs or ["1"])))
        groups = f"\nGROUP BY {', '.join(self.keys)}" if self.keys else ""
        return f"SELECT {outputs}\n{self.join.body()}{groups}{self._having}"

    def _source(self):
        return self.rng.choice(self._sources)

    def _column(self, suits=lambda family: True):
        """Return a column's reference and family; the id stands in if no column suits."""
        source = self._source()
        columns = [column for column in source.table.columns if suits(column.family)]
        columns = columns or source.table.columns[:1]
        # Integer columns are the most numerous, and would crowd out the others.
        family = self.rng.choice(columns + list({c.family: c for c in columns}.values())).family
        return source.ref(self.rng.choice([c for c in columns if c.family is family])), family

    def _integer(self):
        return conditions.integer(self.rng, self._source())

    def _condition(self):
        rng, source = self.rng, self._source()
        choices = [conditions.restriction(rng, source), conditions.comparison(rng, source),
                   conditions.inequality(rng, source, self._source())]
        if self.join.scope.correlated:
            choices.append(f"{self._integer()} > p")
        return f"({rng.choice(choices)})"

    def _group_by(self, key, canonical="{}"):
        self.keys.append(key)
        if self.rng.random() < 0.9:
            self._outputs.append(canonical.format(key))

    def _add_key(self):
        rng, kind, source = self.rng, self.rng.random(), self._source()
        if kind < 0.1 and source.plain and source.table.has_primary_key:
            # The other columns depend on the key, and need not be listed.
            self._group_by(f"{source.prefix}id")
            self._outputs.append(source.ref(rng.choice(source.table.columns)))
        elif kind < 0.35 and source.mentioned:
            column = rng.choice(source.mentioned)
            self._group_by(source.ref(column), column.family.canonical)
        elif kind < 0.75:
            key, family = self._column()
            if family.expressions and rng.random() < 0.2:
                key = rng.choice(family.expressions).format(key)
            self._group_by(key, family.canonical)
        else:
            self._group_by(rng.choice((f"({self._integer_expression()} & 3)", self._condition())))

    def _integer_expression(self):
        x, y = self._integer(), self._integer()
        choices = [f"({x} # {y})", f"({x} % 100 * ({y} % 100))", f"({x} % 7)::int2",
                   f"coalesce({x}, 1)", f"coalesce({x}, {y})", f"({x} IS NULL)::int",
                   f"CASE WHEN {self._condition()} THEN {x} ELSE 2 END"]
        if self.join.scope.correlated:
            choices += [f"({x} # p)"] * 3
        return self.rng.choice(choices)

    def _summand(self):
        rng, kind = self.rng, self.rng.random()
        if kind < 0.2:
            return self._integer_expression()
        if kind < 0.3:
            x, y = (self._column(lambda family: family in (INTEGER, NUMERIC))[0] for _ in "xy")
            return f"{x}::numeric {rng.choice('+-*')} {y}"
        return self._column(lambda family: family in (INTEGER, NUMERIC, EXACT_FLOAT))[0]

    def _aggregate(self):
        rng, canonical = self.rng, "{}"
        name = rng.choice(("count(*)", "count(*)", "count", "distinct", "sum", "sum", "sum", "avg",
                           "avg", "min", "max", "bool_and", "bool_or", "constant", "guarded"))
        if name == "guarded":
            # With the id in it, it cannot be a constant that fails while planning.
            source = self._source()
            divisor = f"({conditions.integer(rng, source)} # {source.prefix}id)"
            return f"sum(100 / {divisor}) FILTER (WHERE {divisor} <> 0)"
        if name == "count(*)":
            call = name
        elif name == "constant":
            call = rng.choice(("count(1)", "count(NULL)", "sum(2)", "avg(1.50)", "max(3)"))
        elif name == "count":
            call = f"count({self._column()[0]})"
        elif name == "distinct":
            argument = self._column()[0] if rng.random() < 0.8 else self._integer_expression()
            call = f"count(DISTINCT {argument})"
        elif name in ("sum", "avg"):
            call = f"{name}({self._summand()})"
        elif name in ("min", "max"):
            argument, family = self._column(lambda family: family.has_min_max)
            call, canonical = f"{name}({argument})", family.canonical
        else:
            argument, family = self._column(lambda family: family is BOOLEAN)
            plain = family is BOOLEAN and rng.random() < 0.5
            call = f"{name}({argument if plain else self._condition()})"
        if rng.random() < 0.2:
            call += f" FILTER (WHERE {self._condition()})"
        return canonical.format(call)

    def _unsupported(self):
        x = self._integer()
        return self.rng.choice((
            f"bit_xor({x})", f"var_pop({x})", f"sum(DISTINCT {x})",
            f"sum({self._column(lambda family: family is INTERVAL)[0]})",
            f"md5(string_agg({x}::text, ',' ORDER BY {x}))",
            f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {x})",
        ))

    def _add_fragile(self):
        # No row has this id, so the row of nulls that an outer join adds can fail too.
        self.fragile = f"coalesce({self._source().prefix}id, -9)"
        one = f"(1 / ({self.fragile} = ANY (:'survivors'::int[]))::int)"
        if self.rng.random() < 0.2:
            self._group_by(one)
        else:
            self._outputs.append(self.rng.choice((
                f"sum({one})", f"sum({one} * 1.5)", f"min({one})", f"count({one})",
                f"count(DISTINCT {one})", f"count(*) FILTER (WHERE {one} = 1)")))

    def _group_condition(self):
        rng = self.rng
        choices = [f"count(*) > {rng.randrange(4)}", "count(*) % 3 <> 1",
                   f"sum({self._integer()}) > 5", f"{self._aggregate()} IS NOT NULL"]
        if self.keys:
            choices.append(f"({rng.choice(self.keys)} IS NULL OR count(*) > 1)")
        if self.join.scope.correlated:
            choices.append("count(*) > p")
        return rng.choice(choices)
