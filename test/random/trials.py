"""What the topics of behaviour.py have in common: running a script and its outcome."""

from dataclasses import dataclass, field

from answers import Mismatch, same_rows
from psql import QueryError

JOINS = ("Nested Loop", "Hash Join", "Merge Join")


@dataclass
class Outcome:
    rows: list = field(default_factory=list)
    sqlstate: str = ""
    message: str = "succeeds"


def attempt(connection, sql):
    """An internal error, a warning or a crash is never an outcome to compare."""
    try:
        return Outcome(connection.run(sql))
    except QueryError as error:
        if error.sqlstate in (None, "XX000"):
            raise
        return Outcome([], error.sqlstate, f"gives {str(error).splitlines()[0]}")


def same_ending(what, stock, eddy):
    if eddy.sqlstate != stock.sqlstate:
        raise Mismatch(f"{what} {eddy.message}\nwhere stock's {stock.message}")


def same_outcome(what, stock, eddy):
    same_ending(what, stock, eddy)
    try:
        same_rows(stock.rows, eddy.rows)
    except Mismatch as mismatch:
        raise Mismatch(f"{what}: {mismatch}") from None


def nodes_of(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes_of(child)


def eddy_features(plan, verb="ran"):
    """If the plan was executed, only the nodes that ran count."""
    nodes = [node for node in nodes_of(plan) if node.get("Actual Loops", 1)]
    if any(node.get("Custom Plan Provider") == "Eddy" for node in nodes):
        yield f"{verb} in an eddy"
        if not any(node["Node Type"] in JOINS for node in nodes):
            yield f"{verb} wholly in an eddy"


class Trial:
    """A script whose outcome under the eddy is judged by stock's under the same settings.

    A subclass has `script()` for people to read, and three methods that each get a transaction
    that is rolled back: `observe(connection)`, `judge(connection, stock, eddy)`, which gets two
    observations and runs with the eddy off, and `features(connection, stock, eddy)`.
    """

    # What random_queries.draw_settings() reads
    settings: dict = {}
    unkeyed_growth = 1
