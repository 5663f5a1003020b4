"""Random joins of the trap tables, which know whose bad rows they drop. No input is empty."""

from dataclasses import dataclass, field

from trap_tables import Table

ROLES = ("JOIN",) * 6 + ("LEFT JOIN", "LEFT JOIN", "EXISTS", "NOT EXISTS")
# A condition on a parent and a child, and those of the two in whose bad rows it never holds
EDGES = (
    ("{c}.id = {p}.a", "c"),
    ("{c}.id = {p}.a", "c"),
    ("{c}.a = {p}.id", "p"),
    ("{c}.a = {p}.id", "p"),
    ("{c}.id = {p}.b AND {c}.kind <> 0", "pc"),
    ("{c}.id = {p}.id AND {c}.kind <> 0", "pc"),
    ("{c}.id = {p}.id", ""),
    ("{c}.a = {p}.a", ""),
)
# As an anti join, this drops the parent's bad rows.
BAD_PARTNER = "{c}.id = {p}.b AND {c}.kind = 0"
# The planner expects the last two to leave hardly a row.
FILTERS = ("{}.id < 25", "{}.id < 180", "{}.kind < 5", "{}.id % 2 + 1 = 1",
           "{0}.id + 0 = {0}.id")


@dataclass(eq=False)
class Input:
    alias: str
    table: Table
    role: str
    conditions: list = field(default_factory=list)

    @property
    def is_visible(self):
        return "JOIN" in self.role


class TrapJoin:
    def __init__(self, rng, tables, count):
        self.rng, self.tables = rng, tables
        self.inputs, self.where = [Input("r0", rng.choice(tables), "JOIN")], []
        # The inputs whose bad rows some join drops
        self.guarded = []
        for _ in range(count - 1):
            self._link(rng.choice(self.visible()), self.add_input())
        for source in self.inputs:
            if rng.random() < 0.35:
                self.conditions_of(source).append(rng.choice(FILTERS).format(source.alias))

    def visible(self):
        return [source for source in self.inputs if source.is_visible]

    def add_input(self):
        source = Input(f"r{len(self.inputs)}", self.rng.choice(self.tables), self.rng.choice(ROLES))
        self.inputs.append(source)
        return source

    def conditions_of(self, *sources):
        """Return the first list of conditions in which all of these inputs may be named."""
        last = max(sources, key=lambda source: (not source.is_visible, self.inputs.index(source)))
        return self.where if last is self.inputs[0] else last.conditions

    def _link(self, parent, child):
        edge, guards = self.rng.choice(EDGES)
        if child.role == "NOT EXISTS" and self.rng.random() < 0.6:
            edge, guards = BAD_PARTNER, "p"
        elif child.role == "NOT EXISTS":
            edge, guards = edge + " AND {c}.v % 3 = 1", guards.replace("p", "")
        elif child.role == "LEFT JOIN" and "p" in guards:
            if self.rng.random() < 0.5:
                self.where.append(f"coalesce({child.alias}.v, 0) > 0")
            else:
                guards = guards.replace("p", "")
        child.conditions.append(edge.format(p=parent.alias, c=child.alias))
        self.guarded += [{"p": parent, "c": child}[letter] for letter in guards]

    def ids(self):
        return ", ".join(f"{source.alias}.id" for source in self.visible())

    def body(self):
        first, *others = self.inputs
        lines, where = [f"FROM {first.table.name} {first.alias}"], list(self.where)
        for source in others:
            item, on = f"{source.table.name} {source.alias}", " AND ".join(source.conditions)
            if source.is_visible:
                lines.append(f"{source.role} {item} ON {on}")
            else:
                where.append(f"{source.role} (SELECT FROM {item} WHERE {on})")
        return "\n".join(lines) + ("\nWHERE " + "\n  AND ".join(where) if where else "")

    def rows(self):
        return f"SELECT {self.ids()}\n{self.body()}"

    def aggregate(self):
        x, y = (source.alias for source in self.rng.choices(self.visible(), k=2))
        return self.rng.choice((
            f"SELECT count(*)\n{self.body()}",
            f"SELECT count(*), sum({x}.v), max({y}.id)\n{self.body()}",
            f"SELECT {x}.kind, count(*), sum({y}.v)\n{self.body()}\nGROUP BY 1"))
