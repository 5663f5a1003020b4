"""Subqueries in expressions and LATERAL ones, nested in one another. None of them can fail."""

from dataclasses import replace

import conditions
from conditions import COMPARISONS, Input
from joins import Scope
from subqueries_blocks import Block, any_shown, btrees, digest, extreme, shown
from subqueries_views import join_view
from tables import Table, sort_key
from values import INTEGER, Column

DEEPEST = 3
# The most rows that stock is foreseen to read for all calls of one subquery
MOST_WORK = 120_000


class Nest(Scope):
    """What the levels of one statement share."""

    def __init__(self, rng, tables):
        super().__init__(rng, tables)
        self.depth = 0
        # How likely a subquery is to have another within it
        self.nesting = 0.25
        # "policy" or "barrier", if that hides some rows
        self.hiding = ""
        # The parameter of a prepared statement
        self.parameter = ""
        # Whether an answer may depend on the order in which one scan returns its rows
        self.shows_order = True

    def affordable(self, calls):
        """Return a table that may be scanned that often, and usually a large one of those."""
        tables = [table for table in self.tables if table.rows <= max(MOST_WORK / calls, 8)]
        return self.rng.choices(tables, [(table.rows + 2) ** 0.6 for table in tables])[0]

    def relation(self, table):
        return f"{table.name}_barrier" if self.hiding == "barrier" else table.name

    def block(self, table, outer=(), calls=1):
        source = Input(self.name("r"), table)
        return Block(self, source, f"{self.relation(table)} {source.alias}", outer, calls)

    def _inner_block(self, parent, table=None):
        """Read a table in any of the ways, some of which depend on an outer row."""
        rng, outer = self.rng, parent.inputs + parent.outer
        block = self.block(table or self.affordable(parent.evaluations), outer, parent.evaluations)
        source, name = block.first, self.relation(block.first.table)
        bound = rng.choice(("1", "1", f"({conditions.integer(rng, rng.choice(outer))} % 3)::int"))
        form = rng.choices(("table", "cte", "subquery", "function", "values"), (13, 2, 2, 1, 1))[0]
        if form == "cte" and (bound == "1" or rng.random() < 0.5):
            self.ctes.append(f"cte_{source.alias} AS MATERIALIZED (SELECT * FROM {name})")
            block.from_clause = f"cte_{source.alias} {source.alias}"
        elif form == "cte":
            block.from_clause = (f"(WITH own AS MATERIALIZED (SELECT * FROM {name} "
                                 f"WHERE id % 3 <> {bound}) SELECT * FROM own) {source.alias}")
        elif form == "subquery":
            fence = rng.choice(("OFFSET 0", "ORDER BY id DESC LIMIT 200",
                                f"UNION ALL SELECT * FROM {name} WHERE id < 9"))
            block.from_clause = (f"(SELECT * FROM {name} WHERE id % 3 <> {bound} {fence}) "
                                 + source.alias)
        elif form == "function" and name not in (f"{source.table.name}_barrier", "copy"):
            block.from_clause = f"{name}_rows({bound if block.calls < 100 else 1}) {source.alias}"
        elif form == "values" and not self.hiding:
            block = self._values(block, bound)
        return block

    def _values(self, block, bound):
        rng, table = self.rng, block.first.table
        rows = [[str(number), *(column.constant(rng) for column in table.columns[1:])]
                for number in range(rng.randint(2, 25))]
        rows[0][1], rows[1][2] = bound, "NULL"
        source = Input(block.first.alias, Table("", len(rows), (1,), table.columns))
        listing = ", ".join(f"({', '.join(row)})" for row in rows)
        names = ", ".join(column.name for column in table.columns)
        return Block(self, source, f"(VALUES {listing}) {source.alias} ({names})",
                     block.outer, block.calls)

    def _correlate(self, block, parent, column=None):
        """Tie the block's first input to an outer row, nearly always by an equality."""
        rng, source = self.rng, block.first
        outer = rng.choice(parent.inputs if rng.random() < 0.85 else block.outer)
        if not column and rng.random() < 0.4:
            column = rng.choice(source.table.columns)
        on, fan_out = parent.edge_to(source, column, outer)
        kind = rng.random()
        if kind < 0.1:
            arms = (" AND ".join([*on, conditions.comparison(rng, source)]) for _ in range(2))
            on = [f"(({') OR ('.join(arms)}))"]
        elif kind < 0.2:
            on.append(conditions.inequality(rng, source, rng.choice(block.outer)))
        elif kind < 0.3:
            other = rng.choice(block.outer)
            on.append(conditions.across(rng, source, other, other))
        elif kind < 0.35 and self.hiding and source.plain:
            on = [f"peek({source.prefix}id) = {outer.prefix}id"]
        block.where += on
        block.rows = fan_out

    def _finish(self, block, join_chance=0.15):
        rng = self.rng
        if rng.random() < join_chance:
            kind, way = rng.choice(("JOIN", "JOIN", "LEFT JOIN")), rng.random()
            if way < 0.25 and self.depth < DEEPEST:
                self._deeper(join_view, block, kind)
            elif way < 0.35 and self.depth < DEEPEST:
                self.join_lateral(block)
            else:
                block.join_table(kind if way < 0.93 else "FULL JOIN")
            if rng.random() < 0.3:
                block.add_or()
        block.filter(0.3)
        if self.may_nest():
            # The planner may make a join of this.
            block.is_one_scan = False
            block.where.append(self.predicate(block))
        return block

    def tied_block(self, parent, join_chance=0.15):
        block = self._inner_block(parent)
        self._correlate(block, parent)
        return self._finish(block, join_chance)

    def may_nest(self):
        return self.depth < DEEPEST and self.rng.random() < self.nesting

    def _deeper(self, make, *arguments):
        self.depth += 1
        result = make(*arguments)
        self.depth -= 1
        return result

    def _output(self, block):
        """Outer values that are equal but spelled apart must not share a cached result."""
        if self.may_nest():
            return self.value(block)
        own = any_shown(self.rng, block.inputs)
        if self.rng.random() < 0.15:
            return f"ROW({own}, {any_shown(self.rng, block.outer)})::text"
        return own

    def _order(self, block):
        """Return an order in which only identical rows tie, and often an index's."""
        rng, source = self.rng, block.first
        indexes = btrees(source.table)
        if indexes and rng.random() < 0.7:
            backward = rng.random() < 0.5
            keys = [sort_key(key.format(source.prefix), descending != backward, first != backward)
                    for key, descending, first in rng.choice(indexes).order]
            keys = keys[rng.random() < 0.3:]
        else:
            keys = [sort_key(source.ref(rng.choice(source.table.columns)),
                             rng.random() < 0.5, rng.random() < 0.5)]
        if not (keys and self._has_order(block) and rng.random() < 0.4):
            keys += [source.ref(column) for source in block.inputs
                     for column in source.table.columns[:1 if source.plain else None]]
        return "ORDER BY " + ", ".join(keys)

    def _has_order(self, block):
        return self.shows_order and block.is_one_scan

    def _first_rows(self, block, limit):
        order = "" if self._has_order(block) and self.rng.random() < 0.3 else self._order(block)
        return f"{block.body()}\n{order} LIMIT {limit}{' OFFSET 1' * (self.rng.random() < 0.1)}"

    def aggregate(self, block):
        rng, source = self.rng, self.rng.choice(block.inputs)
        kind = rng.randrange(7)
        if kind == 0:
            return f"sum({conditions.integer(rng, source)})"
        if kind == 1:
            return digest(self._output(block) if block.outer else any_shown(rng, block.inputs),
                          f"{source.prefix}id")
        if kind == 2 and self._has_order(block):
            return f"hashtext(array_agg({source.prefix}id)::text)"
        if kind in (3, 4):
            return extreme(rng, source, rng.choice(source.table.columns))
        return rng.choice(("count(*)", "count(*)",
                           f"count(DISTINCT {source.ref(rng.choice(source.table.columns))})"))

    def value(self, parent):
        """Return an expression of any type with a subquery on the parent's row."""
        if self.rng.random() < 0.15:
            return f"({self.predicate(parent)})"
        make = self.rng.choices((self._total, self._lookup, self._top, self._array, self.end),
                                (8, 3, 5, 2, 1))[0]
        sql = self._deeper(make, parent)
        if self.rng.random() < 0.12:
            condition = conditions.restriction(self.rng, self.rng.choice(parent.inputs))
            return f"CASE WHEN {condition} THEN {sql} END"
        return sql

    def _total(self, parent):
        block = self.tied_block(parent)
        having = " HAVING count(*) > 1" * (self.rng.random() < 0.1)
        return f"(SELECT {self.aggregate(block)} {block.body()}{having})"

    def _by_id(self, parent, block):
        key = conditions.integer(self.rng, self.rng.choice(parent.inputs))
        block.where.append(f"{block.first.prefix}id = {key}")
        block.rows = 1
        return block

    def _lookup(self, parent):
        block = self._finish(self._by_id(parent, self._inner_block(parent)), 0)
        is_unique = not block.first.table.has_duplicates and "UNION ALL" not in block.from_clause
        return f"(SELECT {self._output(block)} {block.body()}{'' if is_unique else ' LIMIT 1'})"

    def _top(self, parent):
        block = self.tied_block(parent)
        return f"(SELECT {self._output(block)} {self._first_rows(block, 1)})"

    def _array(self, parent):
        block = self.tied_block(parent)
        rows = self._first_rows(block, self.rng.choice((3, 20, "ALL")))
        element = f"ROW({self._output(block)})::text COLLATE \"C\""
        return f"hashtext(ARRAY(SELECT {element} {rows})::text)"

    def with_ends(self, calls):
        """Return a table, a key and a value, with an index on those if any table has one."""
        table = self.affordable(calls)
        for _ in range(8):
            pairs = [index.columns[:2] for index in btrees(table)
                     if index.columns[1:] and index.columns[1].family.has_min_max]
            if pairs and (not table.partitions or self.rng.random() < 0.2):
                return (table, *self.rng.choice(pairs))
            table = self.affordable(calls)
        return table, table.column("k"), table.column("v")

    def end(self, parent):
        table, key, value = self.with_ends(parent.evaluations)
        block = self.block(table, parent.inputs + parent.outer, parent.evaluations)
        self._correlate(block, parent, key)
        return f"(SELECT {extreme(self.rng, block.first, value)} {block.body()})"

    def predicate(self, parent):
        """Return a condition with a subquery, which is often where no join can replace it."""
        make = self.rng.choices((self._exists, self.membership, self._comparison), (3, 3, 3))[0]
        return self.disguise(parent, self._deeper(make, parent))

    def disguise(self, parent, sql):
        other = conditions.restriction(self.rng, self.rng.choice(parent.inputs))
        return self.rng.choice((sql, sql, sql, f"({other} OR {sql})", f"({sql} OR {other})",
                                f"CASE WHEN {other} THEN {sql} ELSE true END",
                                f"({sql}) IS NOT FALSE", f"({sql}) IS NOT TRUE"))

    def _exists(self, parent):
        return f"{self.rng.choice(('', 'NOT '))}EXISTS (SELECT {self.tied_block(parent).body()})"

    def _comparison(self, parent):
        rng, block, outer = self.rng, self.tied_block(parent), self.rng.choice(parent.inputs)
        if rng.random() < 0.4:
            return f"(SELECT count(*) {block.body()}) {rng.choice(('= 0', '> 0', '> 1', '< 3'))}"
        total = f"{rng.choice(('min', 'max', 'avg'))}({conditions.integer(rng, block.first)})"
        return (f"{conditions.integer(rng, outer)} {rng.choice(COMPARISONS)} "
                f"(SELECT {total} {block.body()})")

    def membership(self, parent, table=None):
        rng = self.rng
        if not table and rng.random() < 0.5:
            block = self.tied_block(parent)
        else:
            block = self._finish(self._inner_block(parent, table), 0.1)
        left, right = [], []
        for _ in range(rng.choice((1, 1, 1, 2, 2, 3))):
            outer, inner = rng.choice(parent.inputs), rng.choice(block.inputs)
            a, b = conditions.pair(rng, outer, inner)
            left.append(outer.ref(a))
            right.append(inner.ref(b))
            if rng.random() < 0.3:
                block.where.append(f"{inner.ref(b)} IS NOT NULL")
        test = rng.choice(("IN", "NOT IN", "NOT IN", "NOT IN", "<> ALL", "= ANY") * 3
                          + ("> ANY", "= ALL", "<> ANY"))
        return f"({', '.join(left)}) {test} (SELECT {', '.join(right)} {block.body()})"

    def join_lateral(self, parent):
        make = self.rng.choices((self._lateral_totals, self._lateral_rows, self._lateral_unique),
                                (3, 4, 3))[0]
        query, table, fan_out = self._deeper(make, parent)
        source = Input(self.name("l"), table, plain=False)
        on = conditions.restriction(self.rng, source) if self.rng.random() < 0.15 else "true"
        parent.attach(self.rng.choice(("JOIN", "LEFT JOIN")), [source],
                      f"LATERAL ({query}) {source.alias}", [on], fan_out)

    def _lateral_totals(self, parent):
        block = self.tied_block(parent, 0.35)
        totals = f"count(*)::int AS id, hashtext(ROW({self.aggregate(block)})::text) AS k"
        groups = f"\nGROUP BY {block.first.prefix}id % 2" * (self.rng.random() < 0.2)
        columns = [Column(name, INTEGER, "int4", ("0", "1"), 3, "uniform") for name in ("id", "k")]
        return f"SELECT {totals} {block.body()}{groups}", Table("", 9, (1,), columns), 2

    def _columns(self, block):
        """Return a select list with the first input's columns, of which v may stand for more."""
        source = block.first
        outputs = {column.name: source.ref(column) for column in source.table.columns}
        if block.inputs[1:] or self.rng.random() < 0.2:
            row = f"ROW({self._output(block)}, {shown(source, source.table.columns[0])})"
            outputs["v"] = f"hashtext({row}::text COLLATE \"C\")"
        return (", ".join(f"{sql} AS {name}" for name, sql in outputs.items()),
                replace(source.table, indexes=[]))

    def _lateral_rows(self, parent):
        block = self.tied_block(parent, 0.3)
        columns, table = self._columns(block)
        if self.rng.random() < 0.2:
            return f"SELECT {columns} {block.body()} OFFSET 0", table, block.rows
        limit = self.rng.choice((1, 1, 2, 5))
        return f"SELECT {columns} {self._first_rows(block, limit)}", table, min(limit, block.rows)

    def _lateral_unique(self, parent):
        """The limit is needless if the id has a unique index, and nothing else cuts rows."""
        table = max((self.affordable(parent.evaluations) for _ in range(8)),
                    key=lambda table: table.has_primary_key)
        block = self._by_id(parent, self.block(table, parent.inputs, parent.evaluations))
        block.where.append(conditions.comparison(self.rng, block.first))
        block.filter(0.1)
        columns, table = self._columns(block)
        cut = self.rng.choice(("1", "1", "1", "2", "1000", "1000", "0", "1 OFFSET 1"))
        return f"SELECT {columns} {block.body()} LIMIT {cut}", table, 1
