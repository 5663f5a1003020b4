"""Random conditions on the inputs of a join. None of them can fail on any value."""

from dataclasses import dataclass, field

from tables import Index, Table
from values import INTEGER, RANGE, TEXT

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
INEQUALITIES = COMPARISONS[1:]


@dataclass(eq=False)
class Input:
    alias: str
    table: Table
    # What precedes a column's name. It changes when a subquery comes to enclose the input.
    prefix: str = ""
    # Whether the query names the table itself, and whether an outer join may null it
    plain: bool = True
    nullable: bool = False
    # (input, selectivity) for each edge of the spanning tree that starts here
    children: list = field(default_factory=list)
    mentioned: list = field(default_factory=list)

    def __post_init__(self):
        self.prefix = f"{self.alias}."

    def ref(self, column):
        self.mentioned.append(column)
        return self.prefix + column.name

    def subtree_rows(self, floor):
        """Foresee the subtree's rows, counting no branch as shrinking it below `floor`."""
        rows = max(self.table.rows, 1)
        for child, selectivity in self.children:
            rows *= max(floor, child.subtree_rows(floor) * selectivity)
        return rows


@dataclass
class Edge:
    """The conditions that join two inputs, and the share of pairs that they must visit."""

    parent: Input
    child: Input
    conditions: list
    selectivity: float
    # The two sides of its equality, if it has one
    keys: tuple = ()


def equal_share(left, left_column, right, right_column):
    """Foresee the share of pairs of rows in which the columns are equal."""
    fewer, more = sorted((left_column.frequencies, right_column.frequencies), key=len)
    matches = sum(count * more[key] for key, count in fewer.items())
    return matches / max(left.table.rows * right.table.rows, 1)


def integer(rng, source):
    columns = [column for column in source.table.columns if column.family is INTEGER]
    return source.ref(rng.choice(columns))


def pair(rng, left, right, right_column=None):
    """Choose comparable columns; there are always the ids."""
    pairs = [(a, b) for a in left.table.columns for b in right.table.columns
             if a.family is b.family]
    family = rng.choice(list(dict.fromkeys(a.family for a, _ in pairs)))
    return rng.choice([pair for pair in pairs if pair[1] is right_column]
                      or [pair for pair in pairs if pair[0].family is family])


def edge(rng, parent, child):
    """Join two inputs, usually in a way that one of the child's indexes can serve."""
    if rng.random() < 0.1:
        return Edge(parent, child, [rng.choice(("true", inequality(rng, parent, child)))], 1)
    index = Index([None, None])
    if child.table.indexes and rng.random() < 0.65:
        index = rng.choice(child.table.indexes)
    columns = index.columns
    conditions = [index.predicate.format(child.prefix)] if index.predicate else []
    if columns[0] and columns[1:] and rng.random() < 0.3:
        prefix, *columns = columns
        conditions.append(f"{child.ref(prefix)} = {prefix.constant(rng)}")

    a, b = pair(rng, parent, child, columns[0])
    if b.family is RANGE and rng.random() < 0.8:
        kind = _overlap
    elif b.family is INTEGER and rng.random() < 0.15:
        kind = _band
    else:
        kind = _lax_equality if rng.random() < 0.08 else _equality
    result = kind(rng, parent, a, child, b)

    if columns[1:] and rng.random() < 0.25:
        c, d = pair(rng, parent, child, columns[1])
        conditions.append(rng.choice((
            f"{parent.ref(c)} = {child.ref(d)}",
            f"{parent.ref(c)} {rng.choice(INEQUALITIES)} {child.ref(d)}",
            f"{child.ref(d)} {rng.choice(INEQUALITIES)} {d.constant(rng)}")))
    result.conditions += conditions
    return result


def equal_columns(parent, a, child, b):
    keys = parent.ref(a), child.ref(b)
    return Edge(parent, child, [" = ".join(keys)], equal_share(parent, a, child, b), keys)


def _equality(rng, parent, a, child, b):
    left, right = parent.ref(a), child.ref(b)
    if a.family.expressions and rng.random() < 0.2:
        expression = rng.choice(a.family.expressions)
        right = expression.format(right)
        if rng.random() < 0.5:
            left = expression.format(left)
    return Edge(parent, child, [" = ".join(rng.sample((left, right), 2))],
                equal_share(parent, a, child, b), (left, right))


def _lax_equality(rng, parent, a, child, b):
    """An equality that nulls can satisfy, which limits how outer joins may be reordered."""
    left, right = parent.ref(a), child.ref(b)
    condition = rng.choice((
        f"{left} IS NOT DISTINCT FROM {right}",
        f"coalesce({left}, {a.constant(rng)}) = {right}",
        f"{left} = coalesce({right}, {b.constant(rng)})",
        f"({left} = {right} OR {left} IS NULL)",
        f"({left} = {right} OR {right} IS NULL)",
    ))
    nulls = a.null_share + b.null_share + 0.05
    return Edge(parent, child, [condition], min(1, equal_share(parent, a, child, b) + nulls))


def _overlap(rng, parent, a, child, b):
    if rng.random() < 0.2:
        a = parent.table.columns[0]
        condition = rng.choice(("{1} @> {0}", "{1} && int4range({0}, {0} + 2)"))
    else:
        condition = rng.choice(("{} && {}", "{1} && {0}", "{} && {}", "{} @> {}", "{} <@ {}",
                                "{} -|- {}"))
    unbounded = (a.awkward_share + b.awkward_share) / 3
    return Edge(parent, child, [condition.format(parent.ref(a), child.ref(b))],
                min(1, 3 * equal_share(parent, a, child, b) + unbounded))


def _band(rng, parent, a, child, b):
    # The remainder leaves room to add without overflow.
    middle = parent.ref(a) if a.name == "id" else f"{parent.ref(a)} % 5000"
    key, width = child.ref(b), rng.randint(1, 3)
    condition = rng.choice((f"{key} BETWEEN {middle} - 1 AND {middle} + {width - 1}",
                            f"{key} > {middle} AND {key} <= {middle} + {width}",
                            f"{key} IN ({middle}, {middle} + {width})"))
    return Edge(parent, child, [condition],
                min(1, (width + 1) * equal_share(parent, a, child, b)))


def inequality(rng, left, right):
    a, b = pair(rng, left, right)
    return f"{left.ref(a)} {rng.choice(INEQUALITIES + ('IS DISTINCT FROM',))} {right.ref(b)}"


def comparison(rng, source):
    column = rng.choice(source.table.columns)
    sides = rng.sample((source.ref(column), column.constant(rng)), 2)
    return f"{sides[0]} {rng.choice(COMPARISONS + INEQUALITIES)} {sides[1]}"


def across(rng, left, right, third):
    """A condition that closes a cycle, doubles an edge or spans several inputs."""
    a, b = pair(rng, left, right)
    x, y, z = (integer(rng, source) for source in (left, right, third))
    return rng.choice((
        inequality(rng, left, right),
        inequality(rng, left, right),
        f"{left.ref(a)} = {right.ref(b)}",
        f"({left.ref(a)} = {right.ref(b)} OR {comparison(rng, third)})",
        f"({comparison(rng, left)} OR {comparison(rng, right)})",
        f"({x} & 1) = ({y} & 1)",
        f"coalesce({x} & 1, 0) = coalesce({y} & 1, 0)",
        f"({x} & 1) = (({y} # {z}) & 1)",
        f"coalesce({x}, {y}, 0) % 3 <> 1",
    ))


def restriction(rng, source):
    if source.nullable and rng.random() < 0.7:
        return _lax_restriction(rng, source)
    if rng.random() < 0.6:
        return comparison(rng, source)
    column = rng.choice(source.table.columns)
    ref, number = source.ref(column), integer(rng, source)
    constants = ", ".join(column.constant(rng) for _ in range(4))
    choices = [
        f"{ref} IS {rng.choice(('', 'NOT ', 'NOT '))}NULL",
        f"{ref} {rng.choice(('', 'NOT '))}IN ({constants})",
        f"({comparison(rng, source)} OR {comparison(rng, source)})",
        inequality(rng, source, source),
        f"{number} % {rng.randint(2, 5)} <> 1",
        f"CASE WHEN {number} <> 0 THEN 100 / {number} < 30 END",
    ]
    if column.family is TEXT:
        choices.append(f"{ref} LIKE 'w%'")
    return rng.choice(choices)


def _lax_restriction(rng, source):
    """A condition that a null-extended row may pass, so that its outer join stays one."""
    column = rng.choice(source.mentioned or source.table.columns)
    ref = source.ref(column)
    return rng.choice((
        f"{ref} IS NULL",
        f"({ref} IS NULL OR {comparison(rng, source)})",
        f"coalesce({ref}, {column.constant(rng)}) {rng.choice(COMPARISONS)} {column.constant(rng)}",
        f"{ref} IS DISTINCT FROM {column.constant(rng)}",
        f"({comparison(rng, source)}) IS NOT TRUE",
    ))


def correlation(rng, left, right):
    """A condition on the outer query's p, which changes between rescans."""
    x, y = integer(rng, left), integer(rng, right)
    return rng.choice((
        f"{x} {rng.choice(COMPARISONS)} p",
        f"{x} % 4 <> p",
        f"({x} & 1) = (({y} # p) & 1)",
        f"({x} # {y}) >= p",
        f"({x} > p) IS NOT FALSE",
        "p > 0",
    ))
