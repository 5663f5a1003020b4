"""Generate the statements that an application or an analyst might send to the shop."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random

from shop import LINKS, TABLES, Link, Table

# These are the parts from which shop.sql makes its words.
SYLLABLES = ["al ber cor dan el fin gar hol is jun", "ba de ki lo mu na pe ri so tu",
             "ck ld mp nd ns rg rt sh th x"]

# Each kind has its share of the statements, and the range of rows that its join aims at.
KINDS = {"lookup": (30, 1, 40), "page": (30, 40, 20_000), "report": (34, 100, 6_000),
         "large": (6, 20_000, 200_000)}
SIZES = {(2, 2): 24, (3, 3): 24, (4, 4): 18, (5, 6): 20, (7, 10): 8, (11, 18): 4, (19, 30): 2}

# Only from these are enough tables within reach for a wide join.
WIDE_ROOTS = ["orders", "order_lines", "shipments", "tickets", "payments"]
WIDE = 7
MILD_SHARE = 0.1


@dataclass(frozen=True)
class Statement:
    number: int
    kind: str
    tables: int  # A view counts as one.
    sql: str
    is_determined: bool  # This is false where a LIMIT has no total order.


@dataclass
class Node:
    """One use of a table in the FROM clause."""

    table: Table
    alias: str
    link: Link | None = None
    on: str = ""
    is_outer: bool = False
    used: list[Link] = field(default_factory=list)


def fill(random: Random, template: str, alias: str) -> str:
    """Give a filter of shop.py its alias and its constants."""
    def draw(match: re.Match[str]) -> str:
        low, is_range, high = str(match[1]).partition("..")
        return (str(random.randint(int(low), int(high))) if is_range
                else random.choice(low.split("|")))

    first, second = ([random.choice(part.split()) for part in SYLLABLES] for _ in range(2))
    day = date(2024, 1, 1) + timedelta(random.randrange(700))
    return re.sub(r"\[\[(.*?)]]", draw, template).format(
        t=alias, word="".join(first), other_word="".join(second), prefix=first[0], day=day,
        week_later=day + timedelta(7), month_later=day + timedelta(30),
        point=f"{random.randrange(1000)},{random.randrange(1000)}")


class Join:
    """The FROM and WHERE clauses of one statement, with a rough count of their rows."""

    def __init__(self, random: Random, tables: int, fewest_rows: int, most_rows: int) -> None:
        self._random = random
        self._aliases: list[str] = []
        self._conditions: list[str] = []
        roots = [table for table in TABLES.values() if table.rows >= max(5000, fewest_rows)
                 and (tables < WIDE or table.name in WIDE_ROOTS)]
        root = random.choices(roots, [table.weight for table in roots])[0]
        self.nodes = [Node(root, self._alias(root))]
        self._finest = self.nodes[0]
        self._rows = float(root.rows)
        subqueries = min(random.choices([0, 1, 2], [65, 28, 7])[0], tables - 1)
        while len(self.nodes) < tables - subqueries and self._add_join():
            pass
        while self.tables < tables and self._add_subquery(tables - self.tables):
            pass
        self._add_filters(fewest_rows, most_rows)

    @property
    def tables(self) -> int:
        return len(self._aliases)

    def keys(self) -> list[str]:
        """Return columns that tell the join's rows apart."""
        return [f"{node.alias}.id" for node in self.nodes if not node.link or node.link.is_to_many]

    def text(self) -> str:
        root, *others = self.nodes
        lines, conditions = [f"FROM {root.table.name} {root.alias}"], self._conditions
        if (len(self.nodes) < WIDE and not any(node.is_outer for node in others)
                and self._random.random() < 0.15):
            lines[0] += "".join(f", {node.table.name} {node.alias}" for node in others)
            conditions = [node.on for node in others] + conditions
        else:
            lines += [f"{'LEFT ' * node.is_outer}JOIN {node.table.name} {node.alias} ON {node.on}"
                      for node in others]
        if conditions:
            lines.append("WHERE " + "\n  AND ".join(conditions))
        return "\n".join(lines)

    def _alias(self, table: Table) -> str:
        self._aliases.append(f"{table.name[0]}{self.tables + 1}")
        return self._aliases[-1]

    def _follow(self, ways: list[tuple[Node, Link]]) -> tuple[Node, Link, str]:
        """Choose a link, preferably to a table not yet joined, and give its target an alias."""
        joined = {node.table.name for node in self.nodes}
        node, link = self._random.choices(ways, [
            link.weight * link.target.weight * (0.1 if link.target.name in joined else 1)
            for _, link in ways])[0]
        node.used.append(link)
        return node, link, self._alias(link.target)

    def _ways(self) -> list[tuple[Node, Link]]:
        """List the unused links, except those that lead straight back."""
        return [(node, link) for node in self.nodes for link in LINKS
                if link.source is node.table and link not in node.used
                and not (node.link and link.target is node.link.source is not link.source)]

    def _mild_filter(self, table: Table, alias: str, chance: float) -> str:
        mild = [text for text, share in table.filters.items() if share >= MILD_SHARE]
        if mild and self._random.random() < chance:
            return " AND " + fill(self._random, self._random.choice(mild), alias)
        return ""

    def _add_join(self) -> bool:
        # Rows fan out along one path only, as people avoid multiplying unrelated lists.
        ways = [(node, link) for node, link in self._ways()
                if not link.is_to_many or (node is self._finest and link.fan_out < 1000)]
        if not ways:
            return False
        parent, link, alias = self._follow(ways)
        node = Node(link.target, alias, link, link.condition.format(a=parent.alias, b=alias),
                    parent.is_outer or self._random.random() < 0.2)
        if node.is_outer:
            node.on += self._mild_filter(node.table, alias, 0.2)
        if link.is_to_many:
            self._finest = node
        self._rows *= max(link.fan_out, 1) if node.is_outer else link.fan_out
        self.nodes.append(node)
        return True

    def _add_subquery(self, most_tables: int) -> bool:
        ways = self._ways()
        ways = [(node, link) for node, link in ways
                if link.is_to_many and not node.is_outer and node.table.rows >= 5000] or ways
        if not ways:
            return False
        parent, link, alias = self._follow(ways)
        source = f"FROM {link.target.name} {alias}"
        onward = [other for other in LINKS if other.source is link.target
                  and not other.is_to_many and other.target is not link.source]
        if most_tables > 1 and onward and self._random.random() < 0.5:
            _, step, second = self._follow([(Node(link.target, alias), way) for way in onward])
            source += (f" JOIN {step.target.name} {second} ON "
                       + step.condition.format(a=alias, b=second)
                       + self._mild_filter(step.target, second, 0.8))
        condition = link.condition.format(a=parent.alias, b=alias)
        extra = self._mild_filter(link.target, alias, 0.7)
        form = self._random.choices(["EXISTS", "NOT EXISTS", "IN"], [4, 3, 3])[0]
        if form == "IN" and (sides := re.fullmatch(r"(\S+) = (\S+)", condition)):
            self._conditions.append(
                f"{sides[2]} IN (SELECT {sides[1]} {source}{extra.replace('AND', 'WHERE', 1)})")
        else:
            self._conditions.append(f"{'NOT ' * (form == 'NOT EXISTS')}EXISTS "
                                    f"(SELECT 1 {source} WHERE {condition}{extra})")
        return True

    def _add_filters(self, fewest_rows: int, most_rows: int) -> None:
        """Filter until few enough rows are left, and sometimes once more."""
        unfiltered = [node for node in self.nodes if not node.is_outer]
        filters = []
        while self._rows > most_rows or self._random.random() < 0.35:
            choices = [(node, text, share) for node in unfiltered
                       for text, share in node.table.filters.items()]
            if self._rows > most_rows:
                choices = ([choice for choice in choices
                            if 0.9 * fewest_rows <= self._rows * choice[2] <= most_rows]
                           or sorted(choices, key=lambda choice: choice[2])[:2])
            else:
                choices = [choice for choice in choices if choice[2] >= MILD_SHARE]
            if not choices:
                break
            node, text, share = self._random.choice(choices)
            unfiltered.remove(node)
            filters.append(fill(self._random, text, node.alias))
            self._rows *= share
        self._conditions[:0] = filters


def _details(random: Random, join: Join) -> str:
    columns = [node.alias + "."
               + random.choice(node.table.labels.split() + node.table.numbers.split())
               for node in join.nodes]
    if random.random() < 0.15:
        columns[0] = f"{join.nodes[0].alias}.*"
    return f"SELECT {', '.join([join.keys()[0], *columns])}\n{join.text()}"


def _lookup(random: Random, join: Join) -> tuple[str, bool]:
    order = f"\nORDER BY {', '.join(join.keys())}" * (random.random() < 0.3)
    return _details(random, join) + order, True


def _page(random: Random, join: Join) -> tuple[str, bool]:
    sql = _details(random, join)
    limit = f"\nLIMIT {random.choice([1, 10, 20, 20, 50, 100])}"
    if random.random() < 0.25:
        return sql + limit, False
    node = join.nodes[0] if random.random() < 0.8 else random.choice(join.nodes)
    order = [f"{node.alias}.{random.choice(node.table.sorts.split())}"]
    if node.table.name == "addresses":
        order = [fill(random, "{t}.location <-> point '{point}'", node.alias)]
    elif random.random() < 0.6:
        order[0] += " DESC"
    is_total = random.random() < 0.7
    if is_total:
        order += [key for key in join.keys() if key != order[0].split()[0]]
    offset = f" OFFSET {random.choice([20, 40, 200])}" * (random.random() < 0.15)
    return f"{sql}\nORDER BY {', '.join(order)}{limit}{offset}", is_total


def _report(random: Random, join: Join) -> tuple[str, bool]:
    labels = [f"{node.alias}.{name}" for node in join.nodes for name in node.table.labels.split()]
    numbers = [f"{node.alias}.{name}" for node in join.nodes for name in node.table.numbers.split()]
    groups = random.sample(labels, min(random.choices([0, 1, 2], [25, 60, 15])[0], len(labels)))
    totals = ["count(*)"] + [
        random.choice(["sum({})", "sum({})", "round(avg({}), 2)", "max({})"]).format(number)
        for number in random.sample(numbers, min(random.randint(0, 2), len(numbers)))]
    if random.random() < 0.15:
        totals.append(f"count(DISTINCT {random.choice(join.nodes).alias}.id)")
    if groups and random.random() < 0.1:
        return f"SELECT DISTINCT {', '.join(groups)}\n{join.text()}", True
    sql = f"SELECT {', '.join(groups + totals)}\n{join.text()}"
    if groups:
        keys = ", ".join(groups)
        sql += f"\nGROUP BY {keys}" + "\nHAVING count(*) > 1" * (random.random() < 0.15)
        top = f"\nORDER BY {len(groups) + len(totals)} DESC, {keys}\nLIMIT 20"
        sql += random.choice(["", f"\nORDER BY {keys}", top, top])
    return sql, True


def generate(seed: int, number: int) -> Statement:
    random = Random(f"{seed}/{number}")
    kind = random.choices(list(KINDS), [share for share, _, _ in KINDS.values()])[0]
    tables = random.randint(*random.choices(list(SIZES), list(SIZES.values()))[0])
    if kind == "large":
        tables = min(tables, WIDE)
    join = Join(random, tables, *KINDS[kind][1:])
    sql, is_determined = {"lookup": _lookup, "page": _page}.get(kind, _report)(random, join)
    return Statement(number, kind, join.tables, sql, is_determined)
