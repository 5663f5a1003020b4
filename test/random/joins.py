"""Random joins whose rows are the same under any correct plan, and which cannot fail.

The inputs are first linked into a spanning tree whose size can be foreseen. Contracting its
edges in a random order, each with a random kind of join, can then give any nesting.
"""

import itertools
import re
from dataclasses import dataclass

import conditions
from conditions import Input

# The most rows foreseen for any connected part of a join, which a random route may produce
LARGEST_PART = 6000
# The largest table in a subquery that may run for every row of the join
SMALL_TABLE = 120
DEEPEST_SUBQUERY = 2

INPUT_COUNTS = (1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 7, 8)

# Each join draws its kinds from one of these. A comma leaves the edge to the WHERE clause.
STYLES = (
    (",",), (",",), ("JOIN",), (",", "JOIN", "JOIN", "LEFT JOIN"),
    ("JOIN", "LEFT JOIN"), ("JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"), ("LEFT JOIN",),
    (",", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"),
)


@dataclass(eq=False)
class _Item:
    """An item of the FROM list."""

    sql: str
    inputs: list


class Scope:
    """What the joins of one statement share. Subclasses draw other joins and edges."""

    # If this is set, its joins draw their kinds from it instead of their own.
    styles = None

    def __init__(self, rng, tables):
        self.rng = rng
        self.tables = tables
        # Whether conditions may read an outer query's p
        self.correlated = False
        self.ctes = []
        # How much a join would grow if its edges without an equality were cross products
        self.unkeyed_growth = 1
        self._numbers = itertools.count()

    def name(self, letter):
        return f"{letter}{next(self._numbers)}"

    def table(self, most_rows=None):
        tables = [table for table in self.tables if most_rows is None or table.rows <= most_rows]
        # An empty or tiny input empties the result, and so hides mistakes elsewhere.
        return self.rng.choices(tables, [min(table.rows + 1, 20) for table in tables])[0]

    def join(self, **options):
        return Join(self, self.rng.choice(INPUT_COUNTS), **options)

    def edge(self, parent, child):
        return conditions.edge(self.rng, parent, child)

    def with_clause(self):
        return f"WITH {', '.join(self.ctes)}\n" if self.ctes else ""


class Join:
    """A FROM list and its WHERE conditions.

    `first` is the spanning tree's root. As a `target`, it is left out of the FROM list.
    """

    styles = STYLES

    def __init__(self, scope, count, first=None, target=False, depth=0):
        self.scope, self.rng, self.depth = scope, scope.rng, depth
        self.inputs = [first or Input(scope.name("r"), scope.table())]
        self.where = []
        self._last_key = None
        edges = self._link(count)
        self.items = [_Item(self._source(source), [source]) for source in self.inputs[target:]]
        self._contract(edges)
        self._add_filters()

    def from_list(self):
        return ", ".join(item.sql for item in self.items)

    def where_clause(self):
        return "WHERE " + "\n  AND ".join(self.where or ["true"])

    def body(self):
        return f"FROM {self.from_list()}\n{self.where_clause()}"

    def _link(self, count):
        """Add inputs until there are that many, and return their edges."""
        edges = []
        while len(self.inputs) < count:
            edge = self._find_edge(self.inputs)
            edge.parent.children.append((edge.child, edge.selectivity))
            edges.append(edge)
            self.inputs.append(edge.child)
            if not edge.keys:
                self.scope.unkeyed_growth *= max(edge.child.table.rows, 1)
        return edges

    def _find_edge(self, parents):
        """An edge to a new input, that keeps the result small and preferably not empty."""
        alias = self.scope.name("r")
        for attempt in range(30):
            parent, child = self.rng.choice(parents), Input(alias, self.scope.table())
            edge = self.scope.edge(parent, child)
            parent.children.append((child, edge.selectivity))
            small = all(other.subtree_rows(1) <= LARGEST_PART for other in self.inputs)
            large = attempt > 20 or self.inputs[0].subtree_rows(0) >= 8
            parent.children.pop()
            if small and large:
                return edge
        # Ids are unique or nearly so, and cannot make the join much larger.
        return conditions.equal_columns(parent, parent.table.columns[0],
                                        child, child.table.columns[0])

    def _source(self, source):
        name, alias = source.table.name, source.alias
        if self.rng.random() < 0.85:
            return f"{name} {alias}"
        source.plain = False
        columns = ", ".join(f"{self._placeholder(source, column)} AS {column.name}"
                            for column in source.table.columns)
        subquery = self.rng.choice((
            f"SELECT * FROM {name} OFFSET 0",
            f"SELECT * FROM {name} ORDER BY id DESC LIMIT {source.table.rows * 3 // 4 + 1}",
            f"SELECT * FROM {name} WHERE id % 2 = 0 UNION ALL SELECT * FROM {name} WHERE id > 3",
            f"SELECT * FROM {name} WHERE id <> 1",
            f"SELECT {columns} FROM {name} {alias}",
            f"SELECT {columns} FROM {name} {alias}",
        ))
        if self.rng.random() < 0.2:
            self.scope.ctes.append(f"cte_{alias} AS MATERIALIZED ({subquery})")
            return f"cte_{alias} {alias}"
        return f"({subquery}) {alias}"

    def _placeholder(self, source, column):
        """The column, or a stand-in that must be computed beneath any outer join above it."""
        ref, kind = source.prefix + column.name, self.rng.random()
        if kind < 0.7 or column.name == "id":
            return ref
        constant = column.constant(self.rng)
        if kind < 0.85 or column in source.mentioned or "COLLATE" in column.type:
            return f"coalesce({ref}, {constant})"
        return constant

    def _contract(self, edges):
        rng = self.rng
        style = rng.choice(self.scope.styles or self.styles)
        # In the order of their making, the edges give a chain; in any other, a bushy tree.
        if rng.random() < 0.5:
            rng.shuffle(edges)
        postponed = []
        for edge in edges:
            left, right = (next((item for item in self.items if end in item.inputs), None)
                           for end in (edge.parent, edge.child))
            kind = rng.choice(style)
            if kind == "," or left is None or left is right:
                postponed.append(edge)
                continue
            if kind == "FULL JOIN" and not edge.keys:
                kind = "LEFT JOIN"
            self.items = [item for item in self.items if item not in (left, right)]
            self.items.append(self._join(left, kind, right, edge))
        for edge in postponed:
            self.where += _conditions_of(edge)
        rng.shuffle(self.items)

    def _join(self, left, kind, right, edge):
        rng = self.rng
        on = _conditions_of(edge)
        if kind != "JOIN" or rng.random() < 0.3:
            on += [self._on_condition(left, right) for _ in range(rng.choice((0, 0, 0, 1, 1, 2)))]
        nulled = {"LEFT JOIN": [right], "RIGHT JOIN": [left], "FULL JOIN": [left, right]}
        for item in nulled.get(kind, ()):
            for source in item.inputs:
                source.nullable = True
        item = _Item(f"({left.sql}\n  {kind} {right.sql} ON {' AND '.join(on)})",
                     left.inputs + right.inputs)
        return self._enclose(item) if rng.random() < 0.08 else item

    def _on_condition(self, left, right):
        rng = self.rng
        inputs = left.inputs + right.inputs
        kind = rng.random()
        if kind < 0.4:
            return conditions.across(rng, rng.choice(left.inputs), rng.choice(right.inputs),
                                     rng.choice(inputs))
        if kind < 0.5:
            return rng.choice(("true", "false", "NULL", "(SELECT true)", "(SELECT false)",
                               "now() IS NOT NULL", "now() IS NULL"))
        return self._filter(inputs)

    def _enclose(self, item):
        """Put the item into a subquery that the planner will flatten again."""
        alias = self.scope.name("s")
        where = self._filter(item.inputs) if self.rng.random() < 0.6 else "true"
        columns = ", ".join(f"{self._placeholder(source, column)} AS {source.alias}_{column.name}"
                            for source in item.inputs for column in source.table.columns)
        for source in item.inputs:
            source.prefix, source.plain = f"{alias}.{source.alias}_", False
        return _Item(f"(SELECT {columns}\n  FROM {item.sql} WHERE {where}) {alias}", item.inputs)

    def _add_filters(self):
        rng, inputs = self.rng, self.inputs
        for _ in range(rng.choice((0, 0, 0, 0, 1, 1, 2)) if inputs[1:] and not self.depth else 0):
            self.where.append(conditions.across(rng, *rng.sample(inputs, 2), rng.choice(inputs)))
        for _ in range(rng.choice((0, 0, 1) if self.depth else (0, 0, 0, 1, 1, 2))):
            self.where.append(self._filter(inputs))
        if self.depth:
            subqueries = self.depth < DEEPEST_SUBQUERY and rng.random() < 0.2
        else:
            subqueries = rng.choice((0, 0, 0, 0, 0, 1, 1, 2) if inputs[1:] else (1, 1, 2, 3))
        self.where += [self._semi_join(inputs) for _ in range(subqueries)]
        if self.scope.correlated and not self.depth:
            self.where.append(conditions.correlation(rng, *rng.choices(inputs, k=2)))
        # A condition that rejects nulls would make a one-sided join of a full one. Subqueries stay
        # as they are, or they would be run for each row.
        if "FULL JOIN" in self.from_list() and rng.random() < 0.85:
            self.where = [condition if "SELECT" in condition else f"({condition}) IS NOT FALSE"
                          for condition in self.where]
        rng.shuffle(self.where)

    def _filter(self, inputs):
        rng = self.rng
        if self.scope.correlated and rng.random() < 0.3:
            return conditions.correlation(rng, *rng.choices(inputs, k=2))
        kind = rng.random()
        if kind < 0.1 and not self.depth:
            return self._semi_join(inputs)
        if kind < 0.2 and not self.depth:
            return self._subplan(rng.choice(inputs))
        nullable = [source for source in inputs if source.nullable]
        return conditions.restriction(rng, rng.choice(inputs + nullable))

    def _semi_join(self, inputs):
        """EXISTS, NOT EXISTS or IN, in a form that the planner can usually turn into a join."""
        rng = self.rng
        edge = self._find_edge(inputs)
        if self._last_key and self._last_key[0] in inputs and rng.random() < 0.5:
            parent, key = self._last_key
            b, a = conditions.pair(rng, edge.child, parent, key)
            edge = conditions.equal_columns(parent, a, edge.child, b)
        if edge.keys:
            self._last_key = edge.parent, edge.parent.mentioned[-1]
        inner = Join(self.scope, rng.choice((1, 1, 1, 1, 2, 2, 3)), edge.child,
                     depth=self.depth + 1)
        keys = [[_rename(key, edge) for key in edge.keys]] if edge.keys else []
        left, right = rng.choice(inputs), rng.choice(inner.inputs)
        if rng.random() < 0.25:
            keys.append([f"({conditions.integer(rng, source)} & 1)" for source in (left, right)])
        if edge.keys and rng.random() < 0.35:
            outer_keys, inner_keys = (", ".join(side) for side in zip(*keys))
            return f"({outer_keys}) IN (SELECT {inner_keys} {inner.body()})"
        inner.where += _conditions_of(edge) + [" = ".join(key) for key in keys[bool(edge.keys):]]
        if rng.random() < 0.3:
            inner.where.append(rng.choice((conditions.across(rng, left, right, rng.choice(inputs)),
                                           conditions.inequality(rng, left, right),
                                           conditions.restriction(rng, left))))
        return f"{rng.choice(('', 'NOT '))}EXISTS (SELECT {inner.body()})"

    def _subplan(self, source):
        inner = Input("q", self.scope.table(SMALL_TABLE))
        a, b = conditions.pair(self.rng, source, inner)
        name, ref = inner.table.name, source.ref(a)
        matching = f"FROM {name} q WHERE q.{b.name} = {ref}"
        return self.rng.choice((
            f"(EXISTS (SELECT {matching}) OR {conditions.comparison(self.rng, source)})",
            f"{ref} NOT IN (SELECT {b.name} FROM {name} WHERE {b.name} IS NOT NULL)",
            f"(SELECT count(*) {matching}) < 2",
            f"{source.prefix}id >= (SELECT min(id) + 2 FROM {name})",
        ))


def _rename(sql, edge):
    """Bring references up to date with the subqueries that now enclose the edge's ends."""
    for source in (edge.parent, edge.child):
        sql = re.sub(rf"\b{source.alias}\.", source.prefix, sql)
    return sql


def _conditions_of(edge):
    return [_rename(condition, edge) for condition in edge.conditions]
