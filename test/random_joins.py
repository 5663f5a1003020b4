"""Random joins whose rows are the same under any correct plan, and which cannot fail."""

from dataclasses import dataclass, field

from random_tables import INTEGER, TEXT, Table

# The most rows foreseen for any connected part of a join, which a random route may produce
LARGEST_PART = 6000
COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
INEQUALITIES = COMPARISONS[1:]


@dataclass
class Input:
    alias: str
    table: Table
    # (input, selectivity) for each edge of the spanning tree that starts here
    children: list = field(default_factory=list)
    mentioned: list = field(default_factory=list)

    def ref(self, column):
        self.mentioned.append(column)
        return f"{self.alias}.{column.name}"

    def subtree_rows(self, floor):
        """Foresee the subtree's rows, counting no branch as shrinking it below `floor`."""
        rows = max(self.table.rows, 1)
        for child, selectivity in self.children:
            rows *= max(floor, child.subtree_rows(floor) * selectivity)
        return rows


def make_query(rng, tables):
    return _Builder(rng, tables).query()


def _selectivity(left, left_column, right, right_column):
    fewer, more = sorted((left_column.frequencies, right_column.frequencies), key=len)
    matches = sum(count * more[key] for key, count in fewer.items())
    return matches / max(left.table.rows * right.table.rows, 1)


class _Builder:
    def __init__(self, rng, tables):
        self.rng = rng
        self.tables = tables
        self.inputs = []
        self.conditions = []
        self.ctes = []

    def query(self):
        rng = self.rng
        from_clause = self._from_clause(rng.choice((2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8)))
        self.conditions += [self._extra_edge() for _ in range(rng.choice((0, 0, 0, 1, 1, 2)))]
        self.conditions += [self._filter() for _ in range(rng.choice((0, 0, 1, 1, 2, 3)))]
        shape = rng.choices(("rows", "aggregate", "nullable", "subquery", "lateral"),
                            (12, 2, 2, 3, 1))[0]
        if shape in ("subquery", "lateral"):
            self.conditions += [self._correlation() for _ in range(rng.randint(1, 2))]
        rng.shuffle(self.conditions)
        body = f"FROM {from_clause}\nWHERE " + "\n  AND ".join(self.conditions or ["true"])
        prefix = f"WITH {', '.join(self.ctes)}\n" if self.ctes else ""
        return prefix + self._select(shape, body)

    def _select(self, shape, body):
        outputs = self._outputs()
        digest = f"count(*), sum(hashtext(ROW({outputs})::text COLLATE \"C\"))"
        values = ", ".join(f"({self.rng.choice((0, 1, 1, 2, 3, 9, 'NULL'))}::int)"
                           for _ in range(self.rng.randint(2, 5)))
        parameters = f"(VALUES {values}) v (p)"
        if shape == "aggregate":
            return f"SELECT {digest}\n{body}"
        if shape == "nullable":
            return (f"SELECT o.id, s.* FROM {self._table().name} o LEFT JOIN (\n"
                    f"SELECT {self._input().alias}.id, {outputs}\n{body}\n) s (key) ON o.id = key")
        if shape == "subquery":
            return f"SELECT p, (SELECT ROW({digest})\n{body}\n) FROM {parameters}"
        if shape == "lateral":
            return f"SELECT * FROM {parameters}, LATERAL (SELECT {outputs}\n{body}\nOFFSET 0) s"
        return f"SELECT {outputs}\n{body}"

    def _outputs(self):
        outputs = []
        for source in self.inputs:
            # Keeping to the columns of the conditions allows index-only lookups.
            columns = self.rng.choice((source.mentioned, source.table.columns))
            for column in self.rng.sample(columns, min(len(columns), self.rng.randrange(4))):
                outputs.append(f"{source.alias}.{column.name}")
        return ", ".join(outputs) or "1"

    def _table(self, most_rows=None):
        tables = [table for table in self.tables if most_rows is None or table.rows <= most_rows]
        # An empty or tiny input empties the result, and so hides mistakes elsewhere.
        return self.rng.choices(tables, [min(table.rows + 1, 20) for table in tables])[0]

    def _input(self):
        return self.rng.choice(self.inputs)

    def _integer(self, source):
        columns = [column for column in source.table.columns if column.family is INTEGER]
        return source.ref(self.rng.choice(columns))

    def _from_clause(self, count):
        rng = self.rng
        self.inputs.append(Input("r0", self._table()))
        items = [self._source(self.inputs[0])]
        explicit = rng.random() < 0.4
        while len(self.inputs) < count:
            # An outer join takes the previous item as its other side. The last input is
            # always joined by an inner join, so that there is one for the eddy.
            outer = len(self.inputs) < count - 1 and rng.random() < 0.15
            condition = self._add_input(self.inputs[-1:] if outer else self.inputs, outer)
            source = self._source(self.inputs[-1])
            if outer:
                kind = rng.choice(("LEFT", "LEFT", "RIGHT", "FULL"))
                items[-1] = f"({items[-1]} {kind} JOIN {source} ON {condition})"
            elif explicit:
                items[-1] += f"\n  JOIN {source} ON {condition}"
            else:
                items.append(source)
                self.conditions.append(condition)
        rng.shuffle(items)
        return ", ".join(items)

    def _source(self, source):
        name, alias = source.table.name, source.alias
        if self.rng.random() < 0.85:
            return f"{name} {alias}"
        subquery = self.rng.choice((
            f"SELECT * FROM {name} OFFSET 0",
            f"SELECT * FROM {name} ORDER BY id DESC LIMIT {source.table.rows * 3 // 4 + 1}",
            f"SELECT * FROM {name} WHERE id % 2 = 0 UNION ALL SELECT * FROM {name} WHERE id > 3",
            f"SELECT * FROM {name} WHERE id <> 1",
        ))
        if self.rng.random() < 0.3:
            self.ctes.append(f"cte_{alias} AS MATERIALIZED ({subquery})")
            return f"cte_{alias} {alias}"
        return f"({subquery}) {alias}"

    def _add_input(self, parents, equality_only):
        """Join one more input, keeping the result small and preferably not empty."""
        for attempt in range(30):
            parent = self.rng.choice(parents)
            source = Input(f"r{len(self.inputs)}", self._table())
            conditions, selectivity = self._edge(parent, source, equality_only)
            parent.children.append((source, selectivity))
            small = all(other.subtree_rows(1) <= LARGEST_PART for other in self.inputs)
            if small and (attempt > 20 or self.inputs[0].subtree_rows(0) >= 8):
                break
            parent.children.pop()
        else:
            # A unique key on both sides cannot make the join any larger.
            conditions = [f"{parent.alias}.id = {source.alias}.id"]
            parent.children.append((source, 1 / max(source.table.rows, 1)))
        self.inputs.append(source)
        return " AND ".join(conditions)

    def _pair(self, left, right, right_column=None):
        """Choose comparable columns; there are always the ids."""
        pairs = [(a, b) for a in left.table.columns for b in right.table.columns
                 if a.family is b.family]
        family = self.rng.choice(list(dict.fromkeys(a.family for a, _ in pairs)))
        return self.rng.choice([pair for pair in pairs if pair[1] is right_column]
                               or [pair for pair in pairs if pair[0].family is family])

    def _edge(self, parent, source, equality_only):
        """Return the conditions of a tree edge, and the share of pairs that it must visit."""
        rng = self.rng
        if not equality_only and rng.random() < 0.15:
            return [rng.choice(("true", self._inequality(parent, source)))], 1
        key_columns, predicate = [None, None], None
        if source.table.indexes and rng.random() < 0.6:
            key_columns, predicate = rng.choice(source.table.indexes)
        conditions = []
        if predicate and not equality_only:
            conditions.append(predicate.format(f"{source.alias}."))
        if key_columns[0] and key_columns[1:] and not equality_only and rng.random() < 0.3:
            prefix, *key_columns = key_columns
            conditions.append(f"{source.ref(prefix)} = {prefix.constant(rng)}")

        a, b = self._pair(parent, source, key_columns[0])
        left, right = parent.ref(a), source.ref(b)
        if a.family.expressions and rng.random() < 0.2:
            expression = rng.choice(a.family.expressions)
            right = expression.format(right)
            if rng.random() < 0.5:
                left = expression.format(left)
        conditions.append("{} = {}".format(*rng.sample((left, right), 2)))

        if key_columns[1:] and rng.random() < 0.25:
            c, d = self._pair(parent, source, key_columns[1])
            conditions.append(rng.choice((
                f"{parent.ref(c)} = {source.ref(d)}",
                f"{source.ref(d)} {rng.choice(INEQUALITIES)} {d.constant(rng)}")))
        return conditions, _selectivity(parent, a, source, b)

    def _inequality(self, left, right):
        a, b = self._pair(left, right)
        operator = self.rng.choice(INEQUALITIES + ("IS DISTINCT FROM",))
        return f"{left.ref(a)} {operator} {right.ref(b)}"

    def _extra_edge(self):
        """A condition that closes a cycle, doubles an edge or spans several inputs."""
        rng = self.rng
        left, right = rng.sample(self.inputs, 2)
        a, b = self._pair(left, right)
        x, y, z = self._integer(left), self._integer(right), self._integer(self._input())
        return rng.choice((
            self._inequality(left, right),
            self._inequality(left, right),
            f"{left.ref(a)} = {right.ref(b)}",
            f"({left.ref(a)} = {right.ref(b)} OR {self._comparison(self._input())})",
            f"({x} & 1) = ({y} & 1)",
            f"coalesce({x} & 1, 0) = coalesce({y} & 1, 0)",
            f"({x} & 1) = (({y} # {z}) & 1)",
        ))

    def _comparison(self, source):
        column = self.rng.choice(source.table.columns)
        sides = self.rng.sample((source.ref(column), column.constant(self.rng)), 2)
        return f"{sides[0]} {self.rng.choice(COMPARISONS + INEQUALITIES)} {sides[1]}"

    def _filter(self):
        rng = self.rng
        source = self._input()
        kind = rng.random()
        if kind < 0.5:
            return self._comparison(source)
        if kind < 0.7:
            return self._subquery_filter(source)
        column = rng.choice(source.table.columns)
        ref, number = source.ref(column), self._integer(source)
        constants = ", ".join(column.constant(rng) for _ in range(4))
        choices = [
            f"{ref} IS {rng.choice(('', 'NOT ', 'NOT '))}NULL",
            f"{ref} {rng.choice(('', 'NOT '))}IN ({constants})",
            f"({self._comparison(source)} OR {self._comparison(source)})",
            self._inequality(source, source),
            f"{number} % {rng.randint(2, 5)} <> 1",
            f"CASE WHEN {number} <> 0 THEN 100 / {number} < 30 END",
        ]
        if column.family is TEXT:
            choices.append(f"{ref} LIKE 'w%'")
        return rng.choice(choices)

    def _subquery_filter(self, source):
        # Small, because a correlated subquery may run for every row of the join.
        inner = Input("q", self._table(most_rows=120))
        a, b = self._pair(source, inner)
        name, ref = inner.table.name, source.ref(a)
        matching = f"FROM {name} q WHERE q.{b.name} = {ref}"
        return self.rng.choice((
            f"EXISTS (SELECT {matching})",
            f"NOT EXISTS (SELECT {matching})",
            f"{ref} IN (SELECT {b.name} FROM {name})",
            f"{ref} NOT IN (SELECT {b.name} FROM {name} WHERE {b.name} IS NOT NULL)",
            f"(SELECT count(*) {matching}) < 2",
            f"{source.alias}.id >= (SELECT min(id) + 2 FROM {name})",
        ))

    def _correlation(self):
        """A condition on the outer query's p, which changes between rescans."""
        left, right = self.rng.sample(self.inputs, 2)
        x, y = self._integer(left), self._integer(right)
        return self.rng.choice((
            f"{x} {self.rng.choice(COMPARISONS)} p",
            f"{x} % 4 <> p",
            f"({x} & 1) = (({y} # p) & 1)",
            f"({x} # {y}) > p",
            "p > 0",
        ))
