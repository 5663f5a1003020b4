"""Joins that look for a cyclic pattern in the graphs that dense tables hold."""

import itertools

from conditions import Input, equal_columns
from dense_tables import KEYS
from joins import LARGEST_PART, STYLES, Join, Scope

# Each word is an input, and each letter a vertex that one of its keys must equal.
TRIANGLE = "xy yz zx"
PATTERNS = (
    TRIANGLE, TRIANGLE, TRIANGLE, TRIANGLE,
    "wx xy yz zw", "wx xy yz zw",
    "vw wx xy yz zv",
    "wx xy yz zw wy",  # a diamond
    "wx wy wz xy xz yz",  # a clique
    "wx wy wz xy xz yz",
    "xy yz zx xv vw wx",  # two triangles with a vertex in common
    "xy yz zx xy",  # a triangle with a side doubled
    "wxy xyz zw",
    "wxy wxz wyz xyz",
    "abc ade bdf cef",  # a clique of inputs, with a key for each pair
)
# Closing a cycle drops most tuples, so its spanning tree may be larger than other joins.
LARGEST_TREE = 4 * LARGEST_PART


class Cycle(Join):
    """A pattern, with `count` more inputs hanging from it."""

    # The extra conditions of outer joins would leave few patterns with a match.
    styles = ((",",),) * 20 + STYLES

    def _link(self, count):
        words = self.rng.choice(PATTERNS).split()
        # The last side may be only required, or forbidden.
        self._tested = words.pop() if self.rng.random() < 0.15 else ""
        simple = self.rng.random() < 0.45 and all(len(word) == 2 for word in words)
        self._keys = KEYS[:2] if simple else KEYS
        tables = [table for table in self.scope.tables if table.is_simple_graph or not simple]
        for most_rows in itertools.count(600, -20):
            edges = self._embed(words, Scope(self.rng, tables), max(most_rows, 12))
            if self.inputs[0].subtree_rows(1) <= LARGEST_TREE:
                return edges + super()._link(len(words) + count)

    def _embed(self, words, candidates, most_rows):
        only_table = candidates.table(most_rows) if self.rng.random() < 0.4 else None
        self.inputs, self._vertices, edges = [], {}, []
        for word in words:
            source = Input(self.scope.name("r"), only_table or candidates.table(most_rows))
            links = self._attach(source, word)
            if links:
                links[0].parent.children.append((source, links[0].selectivity))
            self.inputs.append(source)
            edges += links
        return edges

    def _attach(self, source, word):
        """Give the input's keys to the vertices, and return edges to those that had one."""
        edges = []
        for vertex, name in zip(word, self.rng.sample(self._keys, len(word))):
            column, holders = source.table.column(name), self._vertices.setdefault(vertex, [])
            if holders:
                edges.append(equal_columns(*self.rng.choice(holders), source, column))
            holders.append((source, column))
        return edges

    def _add_filters(self):
        if self._tested:
            source = Input(self.scope.name("r"), self.scope.table())
            matches = " AND ".join(edge.conditions[0]
                                   for edge in self._attach(source, self._tested))
            self.where.append(f"{self.rng.choice(('', 'NOT '))}EXISTS (SELECT FROM "
                              f"{source.table.name} {source.alias} WHERE {matches})")
        if self.scope.correlated or self.rng.random() < 0.3:
            super()._add_filters()
