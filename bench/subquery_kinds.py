"""The queries of bench/subqueries, over the tables of subqueries.sql. Each returns one row."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    title: str
    sql: str
    work_mem: str = ""  # Empty for the session's own


def _per_parent(subquery: str) -> str:
    return f"SELECT count(x), sum(x) FROM (SELECT ({subquery}) AS x FROM parents p OFFSET 0) s"


def _lateral(subquery: str) -> str:
    return f"SELECT count(*), sum(x) FROM parents p LEFT JOIN LATERAL ({subquery}) s (x) ON true"


def _few_keys(view: str) -> str:
    """One parent in 500 asks for its part of the view."""
    return (f"SELECT count(*), sum(x) FROM parents p JOIN ({view}) v (parent, x) "
            "ON v.parent = p.id WHERE p.id % 500 = 0")


def _parents(condition: str) -> str:
    return f"SELECT count(*), sum(id) FROM parents p WHERE {condition}"


OWN = "FROM children c WHERE c.parent = p.id"
# With this, PostgreSQL does not hash the subquery of an IN at either size.
TIGHT = "128kB"

KINDS = {
    "aggregate": Kind("Scalar aggregate", _per_parent(f"SELECT sum(amount) {OWN}")),
    "lookup": Kind("One-row lookup",
                   _per_parent("SELECT amount FROM children c WHERE c.id = p.favourite")),
    "newest": Kind("`ORDER BY ... LIMIT 1`",
                   _per_parent(f"SELECT moment {OWN} ORDER BY moment DESC LIMIT 1")),
    "factored": Kind("Correlation in each arm of an `OR`", _parents(
        "(SELECT count(*) FROM children c WHERE (c.parent = p.id AND c.kind = 1) "
        "OR (c.parent = p.id AND c.amount < 50)) > 0")),
    "lateral": Kind("Lateral aggregate", _lateral(f"SELECT sum(amount) {OWN}")),
    "lateral_join": Kind("Lateral with a join", _lateral(
        "SELECT sum(price) FROM children c JOIN items i ON i.id = c.item WHERE c.parent = p.id")),
    "grouped": Kind("Grouped view",
                    _few_keys("SELECT parent, sum(amount) FROM children GROUP BY parent")),
    "distinct": Kind("`DISTINCT` view", _few_keys("SELECT DISTINCT parent, kind FROM children")),
    "window": Kind("View with a window", _few_keys(
        "SELECT parent, rank() OVER (PARTITION BY parent ORDER BY moment) FROM children")),
    "union": Kind("`UNION` view", _few_keys(
        "SELECT parent, kind FROM children UNION SELECT item, kind FROM children")),
    "not_in": Kind("`NOT IN`, one column",
                   _parents("known NOT IN (SELECT parent FROM children)"), TIGHT),
    "not_in_two": Kind("`NOT IN`, two columns", _parents(
        "(known, kind) NOT IN (SELECT parent, known FROM children)"), TIGHT),
    "exists_or": Kind("`EXISTS` under `OR`",
                      _parents(f"kind = 0 OR EXISTS (SELECT {OWN} AND c.amount > p.kind * 100)")),
    "in_or": Kind("`IN` under `OR`", _parents(f"kind = 0 OR kind IN (SELECT c.kind {OWN})")),
    "or": Kind("`OR` across tables",
               "SELECT count(*), sum(c.id) FROM parents p LEFT JOIN children c ON c.parent = p.id "
               "WHERE p.code = 'p77' OR c.code = 'c777'"),
    "full": Kind("`FULL JOIN`", "SELECT count(*), count(p.id), sum(c.amount) "
                                "FROM parents p FULL JOIN children c ON c.parent = p.id"),
    "ends": Kind("`min` and `max` for each key",
                 "SELECT count(*), sum(last - first) FROM (SELECT min(moment) AS first, "
                 "max(moment) AS last FROM parents p LEFT JOIN children c ON c.owner = p.id "
                 "WHERE p.kind = 1 GROUP BY p.id) s"),
}
