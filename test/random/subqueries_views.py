"""Subqueries in FROM that the planner cannot flatten, and which join keys may or may not enter.

Each maker returns the query, its columns and the one that is best joined on. The first column is
always a small integer named id.
"""

import conditions
from conditions import Input
from subqueries_blocks import digest, extreme
from tables import Table, sort_key
from values import INTEGER, Column


def join_view(parent, kind):
    scope, rng = parent.scope, parent.rng
    block = scope.block(scope.affordable(parent.calls * 15), calls=parent.calls)
    make = rng.choices((_grouped, _distinct, _distinct_on, _windowed, _combined, _sorted),
                       (5, 2, 2, 3, 4, 2))[0]
    if make is _grouped and rng.random() < 0.25:
        block.join_table(rng.choice(("JOIN", "LEFT JOIN")))
    block.filter(0.25)
    if parent.outer and rng.random() < 0.3:
        block.where.append(conditions.inequality(rng, block.first, rng.choice(parent.outer)))
    if rng.random() < 0.4 and scope.may_nest():
        block.where.append(scope.predicate(block))
    block.is_one_scan = False
    query, columns, key = make(block)
    view = Input(scope.name("w"), Table("", block.first.table.rows, (1,), columns), plain=False)
    if rng.random() < 0.15:
        query = f"SELECT * FROM ({query}) nested ORDER BY id"
    # A condition on any other column must stay outside.
    on, fan_out = parent.edge_to(view, key if rng.random() < 0.85 else rng.choice(columns))
    if rng.random() < 0.35:
        on += rng.choice(([conditions.across(rng, view, parent.first, view)],
                          [conditions.restriction(rng, view)],
                          parent.edge_to(view, rng.choice(columns))[0]))
    if kind == "IN":
        parent.is_one_scan = False
        parent.where.append(f"{rng.choice(('', 'NOT '))}EXISTS (SELECT FROM ({query}) {view.alias} "
                            f"WHERE {' AND '.join(on)})")
    else:
        parent.attach(kind, [view], f"({query}) {view.alias}", on, fan_out)


def _number(name):
    return Column(name, INTEGER, "int4", ("0", "1", "2"), 3, "uniform")


def _keys(block):
    """Return one or two columns other than the id, of which the first often leads an index."""
    rng, table = block.rng, block.first.table
    others = table.columns[1:]
    indexed = [index.columns[0] for index in table.indexes if index.columns[0] in others]
    first = rng.choice(indexed if indexed and rng.random() < 0.85 else others)
    if rng.random() < 0.25:
        first = table.column("c0")
    second = rng.choice([column for column in others if column is not first])
    return [first, second][:rng.choice((1, 2))]


def _list(source, columns):
    return ", ".join(map(source.ref, columns))


def _grouped(block):
    rng, source, keys = block.rng, block.first, _keys(block)
    listed = _list(source, keys)
    grouping = rng.choice((listed,) * 8 + (f"ROLLUP ({listed})",
                                           f"GROUPING SETS (({listed}), ({source.ref(keys[0])}))"))
    total = rng.choice((block.scope.aggregate(block), digest(f"{source.prefix}id"),
                        extreme(rng, source, rng.choice(source.table.columns))))
    having = rng.choice(("",) * 4 + (" HAVING count(*) > 1",))
    return (f"SELECT count(*)::int AS id, {listed}, hashtext(ROW({total})::text) AS total "
            f"{block.body()}\nGROUP BY {grouping}{having}",
            [_number("id"), *keys, _number("total")], keys[0])


def _distinct(block):
    source, keys = block.first, _keys(block)
    return (f"SELECT DISTINCT {source.prefix}id % 2 AS id, {_list(source, keys)} {block.body()}",
            [_number("id"), *keys], keys[0])


def _ranking(block):
    rng, source = block.rng, block.first
    key = sort_key(source.ref(rng.choice(source.table.columns)),
                   rng.random() < 0.5, rng.random() < 0.5)
    return f"{key}, {source.prefix}id"


def _distinct_on(block):
    source, keys = block.first, _keys(block)
    listed, columns = _list(source, keys), source.table.columns
    return (f"SELECT DISTINCT ON ({listed}) {_list(source, columns)} {block.body()}\n"
            f"ORDER BY {listed}, {_ranking(block)}", columns, keys[0])


def _windowed(block):
    rng, source, keys = block.rng, block.first, _keys(block)
    own = f"PARTITION BY {_list(source, keys)}"
    other = rng.choice((own, own, f"PARTITION BY {source.ref(keys[0])}", "",
                        f"PARTITION BY {source.prefix}id % 3"))
    first = rng.choice(("row_number()", "rank()", "count(*)", f"sum({source.prefix}id % 3)"))
    columns = source.table.columns
    query = (f"SELECT {_list(source, columns)}, {first} OVER ({own} ORDER BY {_ranking(block)}) "
             f"AS place, count(*) OVER ({other}) AS peers {block.body()}")
    if rng.random() < 0.3:
        query = f"SELECT * FROM ({query}) ranked WHERE place <= {rng.randint(1, 3)}"
    return query, [*columns, _number("place"), _number("peers")], keys[0]


def _combined(block):
    """The arms' columns may differ in type."""
    scope, rng, source, keys = block.scope, block.rng, block.first, _keys(block)
    query = f"SELECT {source.prefix}id % 2 AS id, {_list(source, keys)} {block.body()}"
    for _ in range(rng.choice((1, 1, 2))):
        table = scope.affordable(block.calls * 15)
        if not all(any(column.family is key.family for column in table.columns) for key in keys):
            table = source.table
        arm = scope.block(table)
        arm.filter(0.5)
        columns = [rng.choice([column for column in table.columns if column.family is key.family])
                   for key in keys]
        operator = rng.choice(("UNION", "UNION", "UNION", "UNION ALL", "INTERSECT",
                               "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"))
        query += (f"\n{operator} SELECT {arm.first.prefix}id % 2, {_list(arm.first, columns)} "
                  + arm.body())
    return query, [_number("id"), *keys], keys[0]


def _sorted(block):
    source, columns = block.first, block.first.table.columns
    cut = block.rng.choice(("", "", "", "", " LIMIT 40", " OFFSET 3"))
    return (f"SELECT {_list(source, columns)} {block.body()}\nORDER BY {_ranking(block)}{cut}",
            columns, _keys(block)[0])
