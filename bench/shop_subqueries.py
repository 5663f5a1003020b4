"""Subqueries, views and ORs over the shop, as applications and their frameworks write them.

An addition changes a join, and says whether the join had the tables for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from shop import LINKS, Link, Table
from shop_joins import Join, fill

# The links from a parent to a short list of rows that refer to it
LISTS = [link for link in LINKS if link.is_to_many and link.fan_out < 100
         and link.condition.endswith(" = {a}.id")]
PARENTS = [link for link in LINKS if link.condition.startswith("{b}.id = ")]
SELECTIVE_SHARE = 0.01


@dataclass(frozen=True)
class Related:
    """A table that a subquery reads, whose `key` equals a column of the join."""

    table: Table
    alias: str
    key: str
    outer: str
    filter: str  # This is empty, or begins with AND.

    @property
    def tied(self) -> str:
        return f"FROM {self.table.name} {self.alias} WHERE {self.key} = {self.outer}{self.filter}"

    @property
    def whole(self) -> str:
        return f"FROM {self.table.name} {self.alias}{self.filter.replace('AND', 'WHERE', 1)}"

    def column(self, random: Random, names: str) -> str:
        return f"{self.alias}.{random.choice(names.split() or ['id'])}"

    def total(self, random: Random) -> str:
        number = self.column(random, self.table.numbers)
        return random.choice(["count(*)", "count(*)", f"sum({number})", f"round(avg({number}), 2)",
                              f"max({self.column(random, self.table.sorts)})"])

    def newest(self, random: Random) -> str:
        column = self.column(random, self.table.sorts)
        return ", ".join(f"{key} DESC" for key in dict.fromkeys([column, f"{self.alias}.id"]))


def _related(random: Random, join: Join, links: list[Link]) -> Related | None:
    ways = [(node, link) for node in join.nodes for link in links if link.source is node.table]
    if not ways:
        return None
    node, link = random.choices(ways, [link.target.weight for _, link in ways])[0]
    alias = join.alias(link.target)
    key, outer = link.condition.format(a=node.alias, b=alias).split(" = ")
    return Related(link.target, alias, key, outer,
                   join.mild_filter(link.target, alias, 0.4 * link.is_to_many))


def _scalar(random: Random, join: Join) -> bool:
    if random.random() < 0.25:
        if parent := _related(random, join, PARENTS):
            label = parent.column(random, parent.table.labels)
            join.outputs.append(f"(SELECT {label} {parent.tied})")
        return bool(parent)
    if not (rows := _related(random, join, LISTS)):
        return False
    label, form = rows.column(random, rows.table.labels), random.randrange(10)
    if form < 4:
        join.outputs.append(f"(SELECT {rows.total(random)} {rows.tied})")
    elif form < 6:
        join.outputs.append(f"(SELECT {label} {rows.tied} ORDER BY {rows.newest(random)} LIMIT 1)")
    elif form < 7:
        join.outputs.append(f"ARRAY(SELECT {label} {rows.tied} ORDER BY {rows.alias}.id)")
    elif form < 9:
        join.conditions.append(f"(SELECT count(*) {rows.tied}) {random.choice(['> 0', '> 2'])}")
    else:
        arms = (f"({rows.key} = {rows.outer}{join.mild_filter(rows.table, rows.alias, 1)})"
                for _ in range(2))
        join.conditions.append(f"(SELECT count(*) FROM {rows.table.name} {rows.alias} "
                               f"WHERE {' OR '.join(arms)}) > 0")
    if random.random() < 0.3:
        _scalar(random, join)
    return True


def _lateral(random: Random, join: Join) -> bool:
    form = random.choices(["parent", "totals", "newest", "nested"], [3, 3, 3, 2])[0]
    if not (rows := _related(random, join, PARENTS if form == "parent" else LISTS)):
        return False
    name, label = f"{rows.alias}_rows", rows.column(random, rows.table.labels)
    if form == "parent":
        query = f"SELECT {label} AS value {rows.tied} LIMIT 1"
    elif form == "totals":
        query = f"SELECT {rows.total(random)} AS value {rows.tied}"
    elif form == "newest":
        query = (f"SELECT {rows.alias}.id, {label} AS value {rows.tied} "
                 f"ORDER BY {rows.newest(random)} LIMIT {random.choice([1, 1, 3, 5])}")
        join.more_keys.append(f"{name}.id")
    else:
        link = random.choice([link for link in PARENTS if link.source is rows.table])
        alias = join.alias(link.target)
        on = link.condition.format(a=rows.alias, b=alias)
        query = (f"SELECT jsonb_agg({alias}.{link.target.labels.split()[0]} "
                 f"ORDER BY {rows.alias}.id) AS value "
                 + rows.tied.replace(" WHERE ", f" JOIN {link.target.name} {alias} ON {on} WHERE "))
    join.last_joins.append(f"{random.choice(['', 'LEFT ', 'LEFT '])}JOIN LATERAL ({query}) {name} "
                           "ON true")
    join.outputs.append(f"{name}.value")
    return True


def _view(random: Random, join: Join) -> bool:
    if not (rows := _related(random, join, LISTS)):
        return False
    name, label = f"{rows.alias}_view", rows.column(random, rows.table.labels)
    start, on = f"{rows.key} AS key, {label} AS value", f"{name}.key = {rows.outer}"
    form = random.choices(["group", "distinct", "first", "window", "union", "sorted"],
                          [8, 2, 3, 3, 2, 1])[0]
    if form == "group":
        query = f"SELECT {rows.key} AS key, {rows.total(random)} AS value {rows.whole} GROUP BY 1"
    elif form == "first":
        query = (f"SELECT DISTINCT ON ({rows.key}) {start} {rows.whole} "
                 f"ORDER BY {rows.key}, {rows.newest(random)}")
    elif form == "window":
        query = (f"SELECT {start}, row_number() OVER (PARTITION BY {rows.key} "
                 f"ORDER BY {rows.newest(random)}) AS place {rows.whole}")
        on += f" AND {name}.place = 1"
    else:
        other = join.mild_filter(rows.table, rows.alias, 1).replace("AND", "WHERE", 1)
        query = {"distinct": f"SELECT DISTINCT {start} {rows.whole}",
                 "sorted": f"SELECT {start} {rows.whole} ORDER BY {rows.newest(random)}",
                 "union": f"SELECT {start} {rows.whole} UNION "
                          f"SELECT {start} FROM {rows.table.name} {rows.alias}{other}"}[form]
        join.more_keys.append(f"{name}.value")
    join.last_joins.append(f"{random.choice(['', 'LEFT '])}JOIN ({query}) {name} ON {on}")
    join.outputs.append(f"{name}.value")
    return True


def _membership(random: Random, join: Join) -> bool:
    if not (rows := _related(random, join, LISTS)):
        return False
    exists, listed = f"EXISTS (SELECT 1 {rows.tied})", f"IN (SELECT {rows.key} {rows.whole})"
    other = join.mild_filter(join.nodes[0].table, join.nodes[0].alias, 1).removeprefix(" AND ")
    form = random.randrange(8)
    if form < 2:
        join.outputs.append([exists, f"CASE WHEN {exists} THEN 'yes' ELSE 'no' END"][form])
    elif form < 5 and other:
        join.conditions.append(f"({other} OR {exists if form < 4 else f'{rows.outer} {listed}'})")
    elif form == 5:
        join.conditions.append(f"({rows.outer}, {join.nodes[0].alias}.id % 2) NOT IN "
                               f"(SELECT {rows.key}, {rows.alias}.id % 2 {rows.whole})")
    else:
        join.conditions.append(f"{rows.outer} NOT {listed}")
    return True


def _selective(table: Table) -> list[str]:
    return [text for text, share in table.filters.items() if share <= SELECTIVE_SHARE]


def _either(random: Random, join: Join) -> bool:
    """This is a search in several tables at once, or one more condition on a few rows."""
    is_search = random.random() < 0.6
    nodes = [node for node in join.nodes if _selective(node.table)]
    if len(nodes) < 2:
        return False
    arms = [fill(random, random.choice(_selective(node.table) if is_search
                                       else list(node.table.filters)), node.alias)
            for node in random.sample(nodes, random.randint(2, len(nodes)))]
    if is_search:
        join.conditions = [text for text in join.conditions if text not in join.filters]
    join.conditions.append(f"({' OR '.join(arms)})")
    return True


def _some(random: Random, table: Table, alias: str) -> str:
    return fill(random, random.choice(_selective(table) or list(table.filters)), alias)


def _ends(random: Random) -> str:
    link = random.choices(LISTS, [link.source.weight * link.target.weight for link in LISTS])[0]
    column = random.choice(link.target.sorts.split())
    ends = random.choice([f"max(b.{column})", f"min(b.{column}), max(b.{column})"])
    return (f"SELECT a.id, {ends}\nFROM {link.source.name} a\n"
            f"{random.choice(['', 'LEFT '])}JOIN {link.target.name} b "
            f"ON {link.condition.format(a='a', b='b')}\n"
            f"WHERE {_some(random, link.source, 'a')}\nGROUP BY a.id")


def _full(random: Random) -> str:
    """Reconcile some parents with some of the rows that refer to such parents."""
    link = random.choices(LISTS, [link.source.weight * link.target.weight for link in LISTS])[0]
    outputs = random.choice(["a.id, b.id", "count(*), count(a.id), count(b.id)"])
    left, right = (f"(SELECT * FROM {table.name} t WHERE {_some(random, table, 't')})"
                   for table in (link.source, link.target))
    return (f"SELECT {outputs}\nFROM {left} a\n"
            f"FULL JOIN {right} b ON {link.condition.format(a='a', b='b')}"
            + "\nWHERE a.id IS NULL OR b.id IS NULL" * (random.random() < 0.4))


ADDITIONS: dict[str, Callable[[Random, Join], bool]] = {
    "scalar": _scalar, "lateral": _lateral, "view": _view, "in": _membership, "or": _either}
WHOLE_STATEMENTS: dict[str, Callable[[Random], str]] = {"ends": _ends, "full": _full}
