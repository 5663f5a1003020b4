"""Random statements around a join, each with a way to tell whether its answer is right."""

import functools
from dataclasses import dataclass, field
from typing import Callable

import conditions
from aggregates import Aggregation
from answers import EachScan, Slice, same_rows
from conditions import Input
from tables import sort_key

# Small limits make stock choose an ordered path; large ones leave time to change drivers.
LIMITS = (0, 1, 1, 2, 3, 5, 10, 10, 20, 40, 70, 200, 1000)
LOCKS = ("UPDATE", "UPDATE", "NO KEY UPDATE", "SHARE", "KEY SHARE")
# Above every id, so that adding multiples of it keeps ids apart
ID_STEP = 10000


@dataclass
class Statement:
    """Runs in a transaction that is rolled back, between `before` and `after`."""

    sql: str
    # A query whose rows from stock go to the judge; without one, stock runs the statement.
    reference: str = ""
    judge: Callable = same_rows
    before: str = ""
    after: str = ""
    unkeyed_growth: int = 1
    # For some settings, the values to draw from instead of the usual ones
    settings: dict = field(default_factory=dict)

    def script(self):
        return ";\n".join(filter(None, (self.before, self.sql, self.after)))


def make_query(scope):
    shape = scope.rng.choices((_rows, _digested, _nullable, _exists, _limited, _ordered),
                              (11, 4, 1, 1, 4, 8))[0]
    return _make(shape, scope, {_digested: 0.6, _nullable: 0, _exists: 0.8}.get(shape, 0.2))


def make_ordered(scope):
    """A query that is likely to follow an index's order."""
    statement = _make(_ordered, scope, 0.2)
    statement.settings["enable_sort"] = ("off",)
    return statement


def make_aggregate(scope):
    return _make(_grouped, scope, 0.2)


def make_many_groups(scope):
    """A query with about as many groups as its join has rows."""
    return _make(functools.partial(_grouped, by_ids=True), scope, 0.1)


def make_write(scope):
    """A statement that changes or locks rows."""
    shape = scope.rng.choice((_update, _update, _delete, _merge, _insert, _locking, _locking))
    return _make(shape, scope, 0 if shape is _merge else 0.2)


def _make(shape, scope, share_correlated):
    scope.correlated = scope.rng.random() < share_correlated
    statement = shape(scope)
    statement.unkeyed_growth = scope.unkeyed_growth
    return statement


def _outputs(join):
    rng, outputs = join.rng, []
    for source in join.inputs:
        # Keeping to the columns of the conditions allows index-only lookups.
        columns = rng.choice((source.mentioned, source.table.columns))
        for column in rng.sample(columns, min(len(columns), rng.randrange(4))):
            outputs.append(source.prefix + column.name)
        if source.plain and rng.random() < 0.02:
            outputs.append(source.alias)
    return ", ".join(outputs) or "1"


def _digest(outputs):
    return f"count(*), sum(hashtext(ROW({outputs})::text COLLATE \"C\"))"


def _draw_limits(rng):
    return rng.choices(LIMITS, k=rng.randint(2, 5))


def _scans(rng, limits=None):
    """A table with a row for each scan: its number n, a parameter p and a limit k."""
    rows = (f"({number}, {rng.choice((0, 1, 1, 2, 3, 9, 'NULL'))}::int, {limit})"
            for number, limit in enumerate(limits or _draw_limits(rng)))
    return f"(VALUES {', '.join(rows)}) v (n, p, k)"


def _each_scan(scans, query):
    return f"SELECT n, s.* FROM {scans}, LATERAL (\n{query}\n) s"


def _complete(scope, query):
    """Supply the query's CTEs and, if it is correlated, its outer query."""
    if scope.correlated:
        query = _each_scan(_scans(scope.rng), f"{query}\nOFFSET 0")
    return scope.with_clause() + query


def _query(scope, sql):
    return Statement(scope.with_clause() + sql, reference=scope.with_clause() + sql)


def _rows(scope):
    join = scope.join()
    sql = _complete(scope, f"SELECT {_outputs(join)}\n{join.body()}")
    return Statement(sql, reference=sql)


def _digested(scope):
    join = scope.join()
    digest = _digest(_outputs(join))
    if scope.correlated:
        return _query(scope, f"SELECT p, (SELECT ROW({digest})\n{join.body()}\n) "
                             f"FROM {_scans(scope.rng)}")
    return _query(scope, f"SELECT {digest}\n{join.body()}")


def _grouped(scope, by_ids=False):
    rng, correlated = scope.rng, scope.correlated
    # Partial results may outlast a rescan if the join does not read the parameter.
    scope.correlated = correlated and rng.random() < 0.6
    join = scope.join()
    scope.correlated = correlated
    aggregation = Aggregation(join, by_ids)
    scans = _scans(rng)

    def complete(query):
        return scope.with_clause() + (_each_scan(scans, query + "\nOFFSET 0") if correlated
                                      else query)

    if aggregation.fragile:
        # The variable is psql's, so that the server sees a constant.
        ids = complete(f"SELECT {aggregation.fragile} AS id\n{join.body()}")
        return Statement(complete(aggregation.query()),
                         before=f"SELECT ARRAY(SELECT DISTINCT id FROM (\n{ids}\n) ids) "
                                "AS survivors \\gset\n")
    if aggregation.keys and not correlated and rng.random() < 0.2:
        terms = rng.choice((aggregation.keys, aggregation.keys[:1], ["count(*) DESC"]))
        order, limit = f"ORDER BY {', '.join(terms)}", rng.choice(LIMITS)
        return Statement(complete(f"{aggregation.query()}\n{order} LIMIT {limit}"),
                         complete(aggregation.query(f"rank() OVER ({order})")), Slice(0, limit))
    sql = complete(aggregation.query())
    return Statement(sql, reference=sql)


def _nullable(scope):
    join = scope.join()
    return _query(scope, f"SELECT o.id, s.* FROM {scope.table().name} o LEFT JOIN (\n"
                         f"SELECT {scope.rng.choice(join.inputs).prefix}id, {_outputs(join)}\n"
                         f"{join.body()}\n) s (key) ON o.id = key")


def _exists(scope):
    return _query(scope, f"SELECT p, EXISTS (SELECT\n{scope.join().body()}\n) "
                         f"FROM {_scans(scope.rng)}")


def _limited(scope):
    return _sliced(scope.join(), [])


def _ordered(scope):
    join = scope.join()
    return _sliced(join, _sort_keys(join))


def _sort_keys(join):
    """Return (expression, descending, nulls first) for each key, usually in an index's order."""
    rng, keys = join.rng, []
    indexes = [(source, index) for source in join.inputs for index in source.table.indexes
               if index.order and source.plain and not source.nullable]
    if indexes and rng.random() < 0.95:
        source, index = rng.choices(indexes, [source.table.rows + 1 for source, _ in indexes])[0]
        if index.predicate:
            join.where.append(index.predicate.format(source.prefix))
        backward = rng.random() < 0.4
        keys = [(expression.format(source.prefix), descending != backward, nulls_first != backward)
                for expression, descending, nulls_first in index.order[:rng.randint(1, 3)]]
    for _ in range(rng.choice((0, 0, 0, 0, 1, 2)) if keys else 1):
        source = rng.choice(join.inputs)
        keys.append((source.ref(rng.choice(source.table.columns)),
                     rng.random() < 0.5, rng.random() < 0.5))
    return keys


def _sliced(join, keys, lock=""):
    """Ask for a stretch of the join's rows, in one of the ways that SQL has."""
    scope, rng = join.scope, join.rng
    order = f"ORDER BY {', '.join(sort_key(*key) for key in keys)}" if keys else ""
    shown = [key[0] for key in keys] if rng.random() < 0.8 else []
    outputs = ", ".join(shown + [_outputs(join)])
    query = f"SELECT {outputs}\n{join.body()}\n{order}"
    reference = f"SELECT rank() OVER ({order}), {outputs}\n{join.body()}"
    limit, offset = rng.choice(LIMITS), rng.choice((0, 0, 0, 0, 1, 3, 30))
    with_ties = bool(keys) and rng.random() < 0.2

    def cut(count):
        fetch = f"FETCH FIRST ({count}) ROWS WITH TIES" if with_ties else f"LIMIT {count}"
        return f"{query}{f' OFFSET {offset}' if offset else ''} {fetch}{lock}"

    prefix = scope.with_clause()
    if scope.correlated:
        limits, varies = _draw_limits(rng), rng.random() < 0.4
        scans = _scans(rng, limits)
        return Statement(prefix + _each_scan(scans, cut("k" if varies else limit)),
                         prefix + _each_scan(scans, reference),
                         EachScan([Slice(offset, k if varies else limit, with_ties)
                                   for k in limits]))
    reference, judge = prefix + reference, Slice(offset, limit, with_ties)
    way = rng.random()
    if way < 0.1:
        # FETCH 0 means the current row again.
        return Statement(f"DECLARE c NO SCROLL CURSOR FOR {prefix}{query}{lock}", reference,
                         Slice(0, limit + 1 + offset),
                         after=f"FETCH {limit + 1} c" + (f"; FETCH {offset} c" if offset else ""))
    if way < 0.2:
        return Statement(f"EXECUTE q({limit})", reference, judge,
                         before="SET LOCAL plan_cache_mode = force_generic_plan;\n"
                                f"PREPARE q (int) AS {prefix}{cut('$1')}")
    return Statement(prefix + cut(f"(SELECT {limit})" if way < 0.3 else limit), reference, judge)


def _locking(scope):
    rng = scope.rng
    join = scope.join()
    lockable = [source.alias for source in join.inputs if source.plain and not source.nullable]
    lock = ""
    if lockable:
        aliases = rng.sample(lockable, rng.randint(1, len(lockable)))
        lock = f"\nFOR {rng.choice(LOCKS)} OF {', '.join(aliases)}"
    if rng.random() < 0.5:
        return _sliced(join, _sort_keys(join) if rng.random() < 0.6 else [], lock)
    sql = _complete(scope, f"SELECT {_outputs(join)}\n{join.body()}{lock}")
    return Statement(sql, reference=sql)


def _insert(scope):
    join = scope.join()
    query = _complete(scope, f"SELECT ROW({_outputs(join)})::text AS content\n{join.body()}")
    return Statement(f"INSERT INTO sink SELECT content FROM (\n{query}\n) source RETURNING content")


def _contents(table):
    """A query that shows whether the rows that RETURNING left out have stayed the same."""
    return f"SELECT {_digest('t.*')} FROM {table.name} t"


def _change(scope, command, keyword):
    """Finish an UPDATE or DELETE. Any of a row's matches may win, so none of them is read."""
    target = Input("target", scope.table())
    if scope.correlated:
        join = scope.join()
        rest = (f"{keyword} {_scans(scope.rng)} WHERE target.id % 7 = n AND target.id < 30\n"
                f"AND (SELECT count(*)\n{join.body()}\n) % 2 = target.id % 2")
    else:
        join = scope.join(first=target, target=True)
        rest = (f"{keyword} {join.from_list()}\n" if join.items else "") + join.where_clause()
    return Statement(f"{scope.with_clause()}{command(target.table)}\n{rest}\nRETURNING target.*",
                     after=_contents(target.table))


def _update(scope):
    def command(table):
        # Either assignment may move the row to another partition.
        column = scope.rng.choice(table.columns)
        value = f"target.id + {ID_STEP}" if column.name == "id" else column.storable(scope.rng)
        return f"UPDATE {table.name} target SET {column.name} = {value}"

    return _change(scope, command, "FROM")


def _delete(scope):
    return _change(scope, lambda table: f"DELETE FROM {table.name} target", "USING")


def _merge_source(scope):
    """Return a FROM item, a key that is unique within it, and an integer that it holds."""
    rng = scope.rng
    unique = [table for table in scope.tables if not table.has_duplicates]
    if unique and rng.random() < 0.6:
        a, b = Input("a", rng.choice(unique)), Input("b", rng.choice(unique))
        return (f"{a.table.name} a {rng.choice(('', 'LEFT '))}JOIN {b.table.name} b "
                f"ON b.id = {conditions.integer(rng, a)}", "a.id", conditions.integer(rng, b))
    join = scope.join()
    return (f"(SELECT {rng.choice(join.inputs).prefix}id, count(*)\n{join.body()}\nGROUP BY 1"
            ") s (id, count)", "s.id", "s.count")


def _merge(scope):
    rng, table = scope.rng, scope.table()
    source, key, number = _merge_source(scope)
    actions = [f"WHEN MATCHED THEN UPDATE SET id = target.id + {ID_STEP} * "
               f"(2 + coalesce({number} & 7, 8))"]
    if rng.random() < 0.5:
        actions.insert(0, f"WHEN MATCHED AND {number} % 3 = 1 THEN DELETE")
    if rng.random() < 0.6:
        actions.append(f"WHEN NOT MATCHED AND {key} IS NOT NULL "
                       f"THEN INSERT (id) VALUES ({key} + {ID_STEP})")
    return Statement(f"{scope.with_clause()}MERGE INTO {table.name} target USING {source}\n"
                     f"ON target.id = {key}\n" + "\n".join(actions), after=_contents(table))
