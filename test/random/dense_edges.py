"""Edges between dense tables: many-to-many keys, ranges and ORs. None can fail on any value."""

from conditions import Edge, comparison, equal_columns, equal_share, inequality, pair
from dense_tables import KEYS
from values import CASELESS, COLLATED, INTEGER

ORDERINGS = ("<", "<=", ">", ">=")


def many_to_many(rng, parent, child):
    # Taking the parent's last key again makes a star on one key.
    used = [column for column in parent.mentioned if column.name in KEYS]
    a = used[-1] if used and rng.random() < 0.4 else _key(rng, parent)
    edge = equal_columns(parent, a, child, _key(rng, child))
    if rng.random() < 0.1:
        edge.conditions.append(f"{parent.ref(_key(rng, parent))} = {child.ref(_key(rng, child))}")
    return edge


def ranged(rng, parent, child):
    kind = rng.choice((_one_bound, _one_bound, _two_bounds, _band, _band, _containment, _overlap))
    conditions, share = kind(rng, *rng.sample((parent, child), 2))
    return _perhaps_keyed(rng, Edge(parent, child, conditions, share), 0.4)


def disjunctive(rng, parent, child):
    count = rng.choice((2, 2, 2, 3, 4))
    if rng.random() < 0.25:
        one, several = rng.sample((parent, child), 2)
        a, columns = _key(rng, one), [_key(rng, several) for _ in range(count)]
        condition = f"{one.ref(a)} IN ({', '.join(map(several.ref, columns))})"
        shares = [equal_share(one, a, several, b) for b in columns]
    else:
        arms, shares = zip(*(_arm(rng, *rng.sample((parent, child), 2)) for _ in range(count)))
        condition = f"({' OR '.join(arms)})"
    return _perhaps_keyed(rng, Edge(parent, child, [condition], min(1, sum(shares))), 0.25)


def _key(rng, source):
    return source.table.column(rng.choice(KEYS))


def _perhaps_keyed(rng, edge, chance):
    if rng.random() >= chance:
        return edge
    keyed = many_to_many(rng, edge.parent, edge.child)
    keyed.conditions += edge.conditions
    return keyed


def _like(rng, source, column):
    """Choose a column that can be compared with the given one."""
    return rng.choice([other for other in source.table.columns if other.family is column.family])


def _any_pair(rng, left, right):
    return (_key(rng, left), _key(rng, right)) if rng.random() < 0.25 else pair(rng, left, right)


def _bound(rng, source, column):
    ref = source.ref(column)
    if column.family.expressions and rng.random() < 0.15:
        return rng.choice(column.family.expressions).format(ref)
    # An order that is not the column's own
    if column.family in (CASELESS, COLLATED) and rng.random() < 0.25:
        return f'({ref} COLLATE "C")'
    return ref


def _between(rng, value, low, high):
    if rng.random() < 0.4:
        return [f"{value} BETWEEN {low} AND {high}"]
    return [_below(rng, low, value), _below(rng, value, high)]


def _below(rng, low, high):
    return rng.choice(("{0} < {1}", "{0} <= {1}", "{1} > {0}", "{1} >= {0}")).format(low, high)


def _one_bound(rng, left, right):
    a, b = _any_pair(rng, left, right)
    return [f"{_bound(rng, left, a)} {rng.choice(ORDERINGS)} {_bound(rng, right, b)}"], 0.5


def _two_bounds(rng, left, right):
    """Bounds that may be on different columns, or on the same side of one."""
    a, b = _any_pair(rng, left, right)
    c, d = (a, _like(rng, right, a)) if rng.random() < 0.6 else _any_pair(rng, left, right)
    return [f"{left.ref(x)} {rng.choice(ORDERINGS)} {_bound(rng, right, y)}"
            for x, y in ((a, b), (c, d))], 0.3


def _band(rng, left, right):
    a, b = _any_pair(rng, left, right)
    while not a.family.step:
        a, b = _any_pair(rng, left, right)
    middle = right.ref(b)
    if b.family is INTEGER and b.name != "id":
        # The remainder leaves room to add without overflow.
        middle = f"{middle} % 5000"
    below, above = rng.randint(0, 3), rng.randint(0, 3)
    conditions = _between(rng, left.ref(a), f"{middle} - {below} * {b.family.step}",
                          f"{middle} + {above} * {b.family.step}")
    return conditions, min(1, (below + above + 1) * equal_share(left, a, right, b))


def _containment(rng, left, right):
    low, high = right.table.column("lo"), right.table.column("hi")
    point = _like(rng, left, low)
    return _between(rng, left.ref(point), right.ref(low), right.ref(high)), 0.2


def _overlap(rng, left, right):
    low, high = right.table.column("lo"), right.table.column("hi")
    start, end = left.table.column("lo"), left.table.column("hi")
    if start.family is not low.family:
        start, end = _like(rng, left, low), _like(rng, left, low)
    if rng.random() < 0.25:
        # One interval within the other
        start, end = end, start
    return [_below(rng, left.ref(start), right.ref(high)),
            _below(rng, right.ref(low), left.ref(end))], 0.25


def _arm(rng, left, right):
    """Return one arm of an OR, and the share of pairs that pass it."""
    kind = rng.random()
    if kind < 0.04:
        # No index serves this arm, and so none may serve the OR.
        return rng.choice((inequality(rng, left, right), comparison(rng, left))), 0.8
    a, b = (_key(rng, left), _key(rng, right)) if rng.random() < 0.6 else pair(rng, left, right)
    arm = f"{_bound(rng, left, a)} = {_bound(rng, right, b)}"
    if kind < 0.3:
        c, d = _any_pair(rng, left, right)
        extra = rng.choice((comparison(rng, left), inequality(rng, left, right),
                            f"{left.ref(c)} = {right.ref(d)}"))
        arm = f"({' AND '.join(rng.sample((arm, extra), 2))})"
    return arm, equal_share(left, a, right, b)
