"""The FROM and WHERE clauses of one query level, with a forecast of their rows."""

import conditions
from conditions import Input

# The most rows foreseen for a join
LARGEST_JOIN = 3000


def shown(source, column):
    """Where a row stands for several equal ones, which of their spellings it has is open."""
    reference = source.ref(column)
    return reference if source.plain else column.family.canonical.format(reference)


def any_shown(rng, inputs):
    source = rng.choice(inputs)
    return shown(source, rng.choice(source.table.columns))


def digest(*values):
    return f"sum(hashtext(ROW({', '.join(values)})::text COLLATE \"C\"))"


def extreme(rng, source, column):
    """Return min or max of the column, or its count if its type has neither."""
    if not column.family.has_min_max:
        return f"count({source.ref(column)})"
    return column.family.canonical.format(f"{rng.choice(('min', 'max'))}({source.ref(column)})")


def btrees(table):
    """Return the table's whole B-trees whose keys are plain columns."""
    return [index for index in table.indexes if index.order and not index.predicate
            and all(key[0].startswith("{}") for key in index.order)]


def _arm(rng, source):
    indexes = btrees(source.table)
    column = rng.choice(indexes).columns[0] if indexes else rng.choice(source.table.columns)
    reference = source.ref(column)
    arm = rng.choice((f"{reference} = {column.constant(rng)}",) * 6 + (
        f"{reference} IN ({column.constant(rng)}, {column.constant(rng)})",
        f"{reference} {rng.choice('<>')} {column.constant(rng)}",
        f"{reference} IS NULL"))
    return f"{arm} AND {conditions.restriction(rng, source)}" if rng.random() < 0.15 else arm


class Block:
    """An input is `plain` if its rows are those of its table, spelled as they are there.

    `outer` has the inputs of the enclosing levels, and `calls` is how often the block may run.
    """

    def __init__(self, scope, source, item, outer=(), calls=1):
        self.scope, self.rng = scope, scope.rng
        self.inputs, self.outer, self.calls = [source], list(outer), calls
        self.rows = max(source.table.rows, 1)
        self.from_clause = item
        self.where = []
        # Whether the order of its rows is that of one scan, which must be stock's
        self.is_one_scan = source.plain

    @property
    def first(self):
        return self.inputs[0]

    @property
    def evaluations(self):
        """How often an expression on the block's rows may be evaluated"""
        return self.calls * max(self.rows, 1)

    def where_clause(self):
        return "WHERE " + "\n  AND ".join(self.where or ["true"])

    def body(self):
        return f"FROM {self.from_clause}\n{self.where_clause()}"

    def filter(self, chance):
        """Perhaps add conditions that have no subquery."""
        rng, source = self.rng, self.rng.choice(self.inputs)
        if rng.random() < chance:
            self.where.append(conditions.restriction(rng, source))
        if self.scope.parameter and rng.random() < 0.5:
            self.where.append(f"{conditions.integer(rng, source)} % 4 <> {self.scope.parameter}")
        if self.scope.hiding and source.plain and rng.random() < 0.6:
            self.where.insert(0, f"peek({source.prefix}id) IS DISTINCT FROM 2")

    def add_or(self):
        """Add an OR across the inputs, whose arms an index can often serve."""
        sources = self.rng.sample(self.inputs, self.rng.randint(2, len(self.inputs)))
        sources += self.rng.sample(self.inputs, self.rng.random() < 0.2)
        arms = [_arm(self.rng, source) for source in sources]
        if self.outer and self.rng.random() < 0.5:
            arms[0] = f"{sources[0].prefix}id = {self.rng.choice(self.outer).prefix}id"
        self.where.append(f"({' OR '.join(arms)})")

    def add_or_with_subquery(self, other):
        """Add an OR on the first input, with an arm that compares it with the other block."""
        rng, first = self.rng, self.first
        column = rng.choice(other.first.table.columns[:3])
        own, theirs = conditions.pair(rng, first, other.first, column)
        own = rng.choice([index.columns[0] for index in btrees(first.table)
                          if index.columns[0].type == own.type] or [own])
        own, theirs = first.ref(own), other.first.ref(theirs)
        arms = [_arm(rng, first) for _ in range(rng.randint(1, 2))]
        arms.append(rng.choice((f"{own} IN (SELECT {theirs} {other.body()})",
                                f"EXISTS (SELECT {other.body()} AND {theirs} = {own})")))
        self.where.append(f"({' OR '.join(rng.sample(arms, len(arms)))})")

    def narrow(self):
        """Keep only a few of the first input's rows."""
        ids = [self.rng.randrange(self.first.table.ids + 1) for _ in range(self.rng.randint(1, 6))]
        self.where.append(self.rng.choice((
            f"{self.first.prefix}id IN ({', '.join(map(str, ids))})",
            f"{self.first.prefix}id BETWEEN {ids[0]} AND {ids[0] + len(ids)}")))
        self.rows = max(1, self.rows * len(ids) / max(self.first.table.rows, 1))

    def attach(self, kind, sources, item, on, fan_out):
        """Join an item of the FROM clause, which has these inputs."""
        for source in (sources if kind in ("LEFT JOIN", "FULL JOIN") else []) + (
                self.inputs if kind in ("RIGHT JOIN", "FULL JOIN") else []):
            source.nullable = True
        self.from_clause += f"\n{kind} {item} ON {' AND '.join(on)}"
        self.inputs += sources
        self.rows *= max(fan_out, 1)
        if kind in ("RIGHT JOIN", "FULL JOIN"):
            self.rows += sources[0].table.rows
        self.is_one_scan = False

    def edge_to(self, child, column=None, parent=None):
        """Return conditions that keep the join small, and how many rows each row may match.

        With a column of the child, they are one equality, on that column if possible.
        """
        rng, most = self.rng, max(LARGEST_JOIN / self.evaluations, 2)
        for _ in range(12):
            source = parent or rng.choice(self.inputs)
            if column:
                a, b = conditions.pair(rng, source, child, column)
                edge = conditions.equal_columns(source, a, child, b)
            else:
                edge = conditions.edge(rng, source, child)
            if 0 < edge.selectivity * child.table.rows <= most:
                break
        else:
            edge = conditions.equal_columns(source, source.table.columns[0],
                                            child, child.table.columns[0])
        return edge.conditions, edge.selectivity * child.table.rows

    def join_table(self, kind, table=None, column=None):
        scope = self.scope
        child = Input(scope.name("r"), table or scope.affordable(self.calls * 4))
        if kind == "FULL JOIN":
            column = column or self.rng.choice(child.table.columns)
        on, fan_out = self.edge_to(child, column)
        if self.rng.random() < 0.15:
            on.append(conditions.restriction(self.rng, self.rng.choice((child, self.first))))
        self.attach(kind, [child], f"{scope.relation(child.table)} {child.alias}", on, fan_out)
        return child

    def join_block(self, kind, other):
        """Join a parenthesised join, which has no WHERE clause."""
        child = self.rng.choice(other.inputs)
        on, fan_out = self.edge_to(child, self.rng.choice(child.table.columns))
        self.attach(kind, other.inputs, f"({other.from_clause})", on,
                    fan_out * other.rows / max(child.table.rows, 1))
