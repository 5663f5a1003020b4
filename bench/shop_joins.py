"""Generate the FROM and WHERE clauses of a statement over the shop."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random

from shop import LINKS, TABLES, Link, Table

# These are the parts from which shop.sql makes its words.
SYLLABLES = ["al ber cor dan el fin gar hol is jun", "ba de ki lo mu na pe ri so tu",
             "ck ld mp nd ns rg rt sh th x"]

# Only from these are enough tables within reach for a wide join.
WIDE_ROOTS = ["orders", "order_lines", "shipments", "tickets", "payments"]
WIDE = 7
MILD_SHARE = 0.1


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
        self.conditions: list[str] = []
        # Subqueries may add joins at the end, columns to show, and columns that tell rows apart.
        self.last_joins: list[str] = []
        self.outputs: list[str] = []
        self.more_keys: list[str] = []
        self.filters: list[str] = []  # These are among the conditions.
        roots = [table for table in TABLES.values() if table.rows >= max(5000, fewest_rows)
                 and (tables < WIDE or table.name in WIDE_ROOTS)]
        root = random.choices(roots, [table.weight for table in roots])[0]
        self.nodes = [Node(root, self.alias(root))]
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
        return [f"{node.alias}.id" for node in self.nodes
                if not node.link or node.link.is_to_many] + self.more_keys

    def text(self) -> str:
        root, *others = self.nodes
        lines, conditions = [f"FROM {root.table.name} {root.alias}"], self.conditions
        if (len(self.nodes) < WIDE and not any(node.is_outer for node in others)
                and not self.last_joins and self._random.random() < 0.15):
            lines[0] += "".join(f", {node.table.name} {node.alias}" for node in others)
            conditions = [node.on for node in others] + conditions
        else:
            lines += [f"{'LEFT ' * node.is_outer}JOIN {node.table.name} {node.alias} ON {node.on}"
                      for node in others]
        lines += self.last_joins
        if conditions:
            lines.append("WHERE " + "\n  AND ".join(conditions))
        return "\n".join(lines)

    def alias(self, table: Table) -> str:
        self._aliases.append(f"{table.name[0]}{self.tables + 1}")
        return self._aliases[-1]

    def _follow(self, ways: list[tuple[Node, Link]]) -> tuple[Node, Link, str]:
        """Choose a link, preferably to a table not yet joined, and give its target an alias."""
        joined = {node.table.name for node in self.nodes}
        node, link = self._random.choices(ways, [
            link.weight * link.target.weight * (0.1 if link.target.name in joined else 1)
            for _, link in ways])[0]
        node.used.append(link)
        return node, link, self.alias(link.target)

    def _ways(self) -> list[tuple[Node, Link]]:
        """List the unused links, except those that lead straight back."""
        return [(node, link) for node in self.nodes for link in LINKS
                if link.source is node.table and link not in node.used
                and not (node.link and link.target is node.link.source is not link.source)]

    def mild_filter(self, table: Table, alias: str, chance: float) -> str:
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
            node.on += self.mild_filter(node.table, alias, 0.2)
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
                       + self.mild_filter(step.target, second, 0.8))
        condition = link.condition.format(a=parent.alias, b=alias)
        extra = self.mild_filter(link.target, alias, 0.7)
        form = self._random.choices(["EXISTS", "NOT EXISTS", "IN"], [4, 3, 3])[0]
        if form == "IN" and (sides := re.fullmatch(r"(\S+) = (\S+)", condition)):
            self.conditions.append(
                f"{sides[2]} IN (SELECT {sides[1]} {source}{extra.replace('AND', 'WHERE', 1)})")
        else:
            self.conditions.append(f"{'NOT ' * (form == 'NOT EXISTS')}EXISTS "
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
        self.conditions[:0] = filters
        self.filters = filters
