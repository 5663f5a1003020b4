"""Generate the statements that an application or an analyst might send to the shop."""

from dataclasses import dataclass
from random import Random

from shop_joins import WIDE, Join, fill
from shop_subqueries import ADDITIONS, WHOLE_STATEMENTS

# Each kind has its share of the statements, and the range of rows that its join aims at.
KINDS = {"lookup": (30, 1, 40), "page": (30, 40, 20_000), "report": (34, 100, 6_000),
         "large": (6, 20_000, 200_000)}
SIZES = {(2, 2): 24, (3, 3): 24, (4, 4): 18, (5, 6): 20, (7, 10): 8, (11, 18): 4, (19, 30): 2}

# This share of the statements is of these kinds instead, which mostly add to a small join.
SUBQUERY_SHARE = 0.3
SUBQUERY_KINDS = {"scalar": 30, "lateral": 17, "view": 17, "in": 15, "or": 11, "ends": 6, "full": 4}
# Such a join has one of these shapes, with its share and its range of rows.
SMALL_KINDS = {"lookup": (50, 1, 40), "page": (35, 40, 5000), "report": (15, 100, 3000)}


@dataclass(frozen=True)
class Statement:
    number: int
    kind: str
    tables: int  # A view counts as one.
    sql: str
    is_determined: bool  # This is false where a LIMIT has no total order.


def _details(random: Random, join: Join) -> str:
    columns = [node.alias + "."
               + random.choice(node.table.labels.split() + node.table.numbers.split())
               for node in join.nodes]
    if random.random() < 0.15:
        columns[0] = f"{join.nodes[0].alias}.*"
    return f"SELECT {', '.join([join.keys()[0], *columns, *join.outputs])}\n{join.text()}"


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
    totals += [f"count({output})" for output in join.outputs]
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


def _finish(random: Random, shape: str, join: Join) -> tuple[str, bool]:
    return {"lookup": _lookup, "page": _page}.get(shape, _report)(random, join)


def _with_subquery(random: Random, number: int) -> Statement:
    kind = random.choices(list(SUBQUERY_KINDS), list(SUBQUERY_KINDS.values()))[0]
    if kind in WHOLE_STATEMENTS:
        return Statement(number, kind, 2, WHOLE_STATEMENTS[kind](random), True)
    shape = random.choices(list(SMALL_KINDS), [share for share, _, _ in SMALL_KINDS.values()])[0]
    while True:
        join = Join(random, random.choice([1, 1, 2, 2, 3, 4]), *SMALL_KINDS[shape][1:])
        if ADDITIONS[kind](random, join):
            sql, is_determined = _finish(random, shape, join)
            return Statement(number, kind, join.tables, sql, is_determined)


def generate(seed: int, number: int) -> Statement:
    random = Random(f"{seed}/{number}/subquery")
    if random.random() < SUBQUERY_SHARE:
        return _with_subquery(random, number)
    random = Random(f"{seed}/{number}")
    kind = random.choices(list(KINDS), [share for share, _, _ in KINDS.values()])[0]
    tables = random.randint(*random.choices(list(SIZES), list(SIZES.values()))[0])
    if kind == "large":
        tables = min(tables, WIDE)
    join = Join(random, tables, *KINDS[kind][1:])
    sql, is_determined = _finish(random, kind, join)
    return Statement(number, kind, join.tables, sql, is_determined)
