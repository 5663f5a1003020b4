"""Estimate a query's floor: the time merely to visit the pages that it must read."""

from collections.abc import Iterator
from typing import Any

from engines import Postgres

# Pins each page and finds its visible rows, but reads none of them.
VISIT = "SELECT FROM {} TABLESAMPLE BERNOULLI (0)"
TABLES = """SELECT relname, oid::regclass,
                   pg_relation_size(oid) / current_setting('block_size')::int
            FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace"""
VISITS = 3


def nodes(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a plan's nodes, and the inputs of its eddies."""
    yield plan
    yield from plan.get("Inputs", ())
    for child in plan.get("Plans", ()):
        yield from nodes(child)


class Floor:
    def __init__(self, connection: Postgres) -> None:
        self._tables = {
            name: (int(pages), min(connection.run(VISIT.format(table)).ms for _ in range(VISITS)))
            for name, table, pages in connection.run(TABLES).rows or []}

    def of(self, plans: list[dict[str, Any]]) -> float:
        """All pages of the query's tables, or as few as one of its analyzed plans has read."""
        names = {node.get("Relation Name", node.get("Table"))
                 for plan in plans for node in nodes(plan)}
        tables = [figures for name, figures in self._tables.items() if name in names]
        pages = sum(pages for pages, _ in tables)
        fewest = min([pages] + [plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]
                                for plan in plans if "Shared Hit Blocks" in plan])
        return float(sum(ms for _, ms in tables) * fewest / max(pages, 1))
