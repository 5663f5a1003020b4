"""Statements around subqueries, views and ORs, and the ways in which a client may send them."""

from dataclasses import replace

import conditions
from answers import Slice
from statements import Statement
from subqueries_blocks import any_shown, btrees, digest, extreme
from subqueries_nesting import Nest
from subqueries_tables import AS_READER
from subqueries_views import join_view
from tables import sort_key
from topics import DRIVEN, PARALLEL

KINDS = ("JOIN", "JOIN", "LEFT JOIN")
# PostgreSQL hashes the subquery of an IN only if it expects that to fit.
LEAST_MEMORY = {"work_mem": ("64kB",), "hash_mem_multiplier": (1,)}


class Query:
    """A topic fills in the top block and its select list."""

    def __init__(self, scope):
        self.scope, self.rng = scope, scope.rng
        self.block, self.outputs, self.settings = None, [], {}
        # Whether the select list has aggregates, and if so any keys to group by
        self.is_grouped, self.groups = False, []

    def start(self, most_rows, join_chance):
        self.block = self.scope.block(self.scope.table(most_rows))
        while self.rng.random() < join_chance and len(self.block.inputs) < 3:
            self.block.join_table(self.rng.choice(KINDS))
        return self.block

    def add_subquery(self):
        if self.rng.random() < 0.6:
            self.outputs.append(self.scope.value(self.block))
        else:
            self.block.where.append(self.scope.predicate(self.block))

    def show_columns(self):
        self.outputs += [any_shown(self.rng, [source]) for source in self.block.inputs
                         for _ in range(self.rng.choice((0, 1, 1, 2) if source.plain else (2, 3)))]
        self.outputs.append(f"{self.block.first.prefix}id")

    def body(self):
        return self.block.body() + f"\nGROUP BY {', '.join(self.groups)}" * bool(self.groups)


def _scalars(query):
    query.start(query.rng.choice((60, 120, 700)), 0.25).filter(0.2)
    for _ in range(query.rng.choice((1, 1, 2, 3))):
        query.add_subquery()
    if query.rng.random() < 0.3:
        query.settings |= LEAST_MEMORY


def _memberships(query):
    scope, rng, block = query.scope, query.rng, query.start(120, 0.15)
    if block.rows > 60:
        block.where.append(f"{block.first.prefix}id < 60")
    scope.nesting = 0.05
    test = scope.membership(block, rng.choice(scope.tables[-2:]))
    if rng.random() < 0.6:
        query.outputs.append(test)
    else:
        block.where.append(scope.disguise(block, test))
    query.settings |= LEAST_MEMORY


def _laterals(query):
    block = query.start(query.rng.choice((60, 120, 700)), 0.2)
    for _ in range(query.rng.choice((1, 1, 1, 2))):
        query.scope.join_lateral(block)
    if query.rng.random() < 0.25:
        block.join_table(query.rng.choice(KINDS))
    block.filter(0.3)


def _views(query):
    block = query.start(query.rng.choice((30, 300)), 0.2)
    if query.rng.random() < 0.4:
        block.narrow()
    for _ in range(query.rng.choice((1, 1, 1, 2))):
        join_view(block, query.rng.choice((*KINDS, "LEFT JOIN", "IN")))
    block.filter(0.2)
    # A change of drivers mixes rows that were read by key with rows of the whole view.
    if query.rng.random() < 0.5:
        query.settings |= DRIVEN | {"adaptive_join.routing": ("random",),
                                    "adaptive_join.batch_size": (1, 2, 3, 7, 16),
                                    "adaptive_join.stock_budget": (0, 0, 0, 20, 500)}


def _ends(query):
    scope, rng = query.scope, query.rng
    table, key, value = scope.with_ends(15)
    if rng.random() < 0.1:
        block = query.block = scope.block(table)
        source = block.first
        query.groups = [source.ref(key)]
        query.outputs = [key.family.canonical.format(source.ref(key))]
        if rng.random() < 0.5:
            constants = ", ".join(key.constant(rng) for _ in range(4))
            block.where.append(f"{source.ref(key)} IN ({constants})")
    else:
        block = query.start(120, 0.1)
        if rng.random() < 0.3:
            block.narrow()
        source = block.join_table(rng.choice(KINDS), table, key)
        if rng.random() < 0.9:
            query.groups = [f"{block.first.prefix}id{rng.choice(('', '', '', ' % 3'))}"]
        query.outputs = list(query.groups)
    query.outputs += [extreme(rng, source, value) for _ in range(rng.randint(1, 2))]
    # With most of these, more rows count than the two at the ends.
    if rng.random() < 0.25:
        other = conditions.comparison(rng, rng.choice(block.inputs))
        query.outputs.append(rng.choice((
            scope.aggregate(block), f"count(DISTINCT {block.first.prefix}k)",
            f"min({source.ref(value)}) FILTER (WHERE {other}) IS NULL" if value.family.has_min_max
            else "count(*)")))
    if rng.random() < 0.2:
        block.where.append(f"{source.ref(value)} {rng.choice(conditions.INEQUALITIES)} "
                           + value.constant(rng))
    block.filter(0.15)
    query.is_grouped = True
    query.settings |= DRIVEN | {"enable_indexscan": ("on",),
                                "adaptive_join.stock_budget": (0, 0, 0, -1, 20)}


def _ors(query):
    scope, rng = query.scope, query.rng

    def indexed_table():
        return max((scope.affordable(60) for _ in range(3)), key=lambda table: bool(btrees(table)))

    block = query.block = scope.block(indexed_table())
    for _ in range(rng.choice((1, 1, 2, 3))):
        block.join_table(rng.choice(("JOIN", "LEFT JOIN")), indexed_table())
    if rng.random() < 0.12:
        join_view(block, rng.choice(KINDS))
    block.add_or()
    block.filter(0.2)
    if rng.random() < 0.25:
        query.add_subquery()


def _searches(query):
    """An index serves one table's OR with a subquery, or the calls of a NOT IN."""
    scope, rng = query.scope, query.rng
    large = max(rng.sample(scope.tables[-4:], 2), key=lambda table: len(btrees(table)))
    if rng.random() < 0.5:
        block = query.block = scope.block(large)
        other = scope.block(scope.table(60))
        other.narrow()
        block.add_or_with_subquery(other)
        block.filter(0.2)
        return
    block, other = query.start(60, 0), scope.block(large)
    column = rng.choice([index.columns[0] for index in btrees(large)] or large.columns)
    own, theirs = conditions.pair(rng, block.first, other.first, column)
    other.filter(0.5)
    query.outputs.append(f"{block.first.ref(own)} NOT IN "
                         f"(SELECT {other.first.ref(theirs)} {other.body()})")
    query.settings |= LEAST_MEMORY


def _outer_joins(query):
    scope, rng, block = query.scope, query.rng, query.start(300, 0.2)
    kind = rng.choice(("FULL JOIN", "FULL JOIN", "LEFT JOIN", "LEFT JOIN", "EXISTS"))
    if kind == "FULL JOIN" and rng.random() < 0.7:
        block.join_table(kind, scope.affordable(60))
    else:
        right = scope.block(scope.affordable(30))
        right.join_table(rng.choice(KINDS * 2 + ("FULL JOIN",)))
        if kind != "FULL JOIN" and rng.random() < 0.6:
            block.narrow()
        if kind == "EXISTS":
            right.where += block.edge_to(right.first)[0]
            block.where.append(f"{rng.choice(('', 'NOT '))}EXISTS (SELECT {right.body()})")
        else:
            block.join_block(kind, right)
    if rng.random() < 0.3:
        block.join_table(rng.choice((*KINDS, "FULL JOIN", "RIGHT JOIN")), scope.affordable(60))
    block.filter(0.3)
    if rng.random() < 0.15:
        query.add_subquery()


def _nested(query):
    query.scope.nesting = 0.6
    rng, block = query.rng, query.start(30, 0.3)
    if rng.random() < 0.3:
        join_view(block, rng.choice(KINDS))
    if rng.random() < 0.4:
        query.scope.join_lateral(block)
    query.add_subquery()


def _hidden(query):
    query.scope.hiding = query.rng.choice(("policy", "barrier"))
    query.rng.choice((_scalars, _scalars, _memberships, _laterals, _views, _ends, _ors))(query)


QUERIES = {"scalars": _scalars, "memberships": _memberships, "laterals": _laterals,
           "views": _views, "ends": _ends, "ors": _ors, "outer_joins": _outer_joins,
           "searches": _searches, "nested": _nested, "hidden": _hidden}


def _select(query):
    """Return the whole query, in a shape that does not cut its rows."""
    rng, outputs, body = query.rng, ", ".join(query.outputs), query.body()
    shape = "rows" if query.is_grouped else rng.choices(
        ("rows", "distinct", "digest", "groups"), (7, 1, 1, 1))[0]
    if shape == "distinct":
        outputs = f"DISTINCT ROW({outputs})::text COLLATE \"C\""
    elif shape == "digest":
        outputs = f"count(*), {digest(*query.outputs)}"
    elif shape == "groups":
        outputs, body = f"{query.outputs[-1]}, {digest(*query.outputs)}", f"{body}\nGROUP BY 1"
    return f"{query.scope.with_clause()}SELECT {outputs}\n{body}"


def _plain(query):
    return Statement(_select(query))


def _page(query):
    """Rows that tie may come in any order, so the judge gets all of stock's with their ranks."""
    if query.is_grouped:
        return _plain(query)
    rng, first = query.rng, query.block.first
    keys = [sort_key(f"{first.prefix}id", rng.random() < 0.5, rng.random() < 0.5)]
    if rng.random() < 0.4:
        source = rng.choice(query.block.inputs)
        keys = [source.ref(rng.choice(source.table.columns)), *keys][:rng.randint(1, 2)]
    order, limit = f"ORDER BY {', '.join(keys)}", rng.choice((1, 3, 10, 20, 100))
    offset = rng.choice((0, 0, 0, 2))
    start = f"{query.scope.with_clause()}SELECT"
    rest = f"{', '.join(query.outputs)}\n{query.body()}"
    return Statement(f"{start} {rest}\n{order} LIMIT {limit} OFFSET {offset}",
                     f"{start} rank() OVER ({order}), {rest}", Slice(offset, limit))


def _prepared(query):
    first, *others = (f"EXECUTE q({query.rng.choice((0, 1, 2, 3, 'NULL'))})" for _ in range(3))
    mode = query.rng.choice(("force_generic_plan", "force_generic_plan", "auto"))
    return Statement(first, after=";\n".join(others),
                     before=f"SET LOCAL plan_cache_mode = {mode};\n"
                            f"PREPARE q (int) AS SELECT $1, * FROM ({_select(query)}) answer")


def _cursor(query):
    """Each row is fetched equally often, whatever their order."""
    scroll, fetches = query.rng.choice((
        ("NO SCROLL", "FETCH 1 c; FETCH 7 c; FETCH ALL c"),
        ("SCROLL", "FETCH ALL c; FETCH BACKWARD ALL c; MOVE 5 c; MOVE ABSOLUTE 0 c; FETCH ALL c"),
        ("SCROLL", "MOVE 9 c; MOVE BACKWARD 4 c; MOVE BACKWARD ALL c; FETCH ALL c")))
    return Statement(f"DECLARE c {scroll} CURSOR FOR {_select(query)}", after=fetches)


def _parallel(query):
    query.settings |= PARALLEL
    return _plain(query)


def make_read(rng, topic, tables):
    send = rng.choices((_plain, _page, _prepared, _cursor, _parallel), (12, 4, 2, 2, 1.5))[0]
    scope = Nest(rng, tables)
    scope.parameter = "$1" if send is _prepared else ""
    # The reference of a page has another plan, and workers take rows in any order.
    scope.shows_order = send not in (_page, _parallel)
    query = Query(scope)
    QUERIES[topic](query)
    if not query.is_grouped:
        query.show_columns()
    statement = send(query)
    statement.settings = query.settings
    if scope.hiding == "policy":
        statement.before = f"{AS_READER};\n{statement.before}"
    return statement


def make_write(rng, tables):
    """Change a copy of a table, since even a rollback leaves dead rows, which change plans.

    Its subqueries may read the copy, and must not see the statement's own changes.
    """
    scope = Nest(rng, tables)
    original = scope.table(300)
    copy = replace(original, name="copy")
    before = (f"CREATE TABLE copy (LIKE {original.name} INCLUDING INDEXES);\n"
              f"INSERT INTO copy SELECT * FROM {original.name}"
              + ";\nANALYZE copy" * (rng.random() < 0.5))
    scope.tables = tables + [copy] * 8
    block = scope.block(copy)
    target = f"copy {block.first.alias}"
    if rng.random() < 0.7:
        command = (f"UPDATE {target} SET {rng.choice('kv')} = "
                   f"hashtext(ROW({scope.value(block)})::text COLLATE \"C\") % 50")
    else:
        command = f"DELETE FROM {target}"
    returned = scope.value(block) if rng.random() < 0.3 else "1"
    if command.startswith("DELETE") or rng.random() < 0.5:
        block.where.append(scope.predicate(block))
    return Statement(f"{scope.with_clause()}{command}\n{block.where_clause()}\n"
                     f"RETURNING {block.first.prefix}id, {returned}",
                     before=before, after="SELECT * FROM copy")
