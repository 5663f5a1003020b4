"""Describe the tables of shop.sql: how they join, and what people ask of them.

In a filter, {t} is the table's alias, [[1..9]] and [[a|b]] are drawn at random, and the other
names in braces are those of statements.fill.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Every table and view has a unique column "id" besides the columns named here."""

    name: str
    rows: int
    labels: str  # These columns are worth showing and grouping by.
    numbers: str  # These are worth adding up.
    sorts: str  # A page is sorted by one of these.
    filters: dict[str, float]  # Each keeps about this share of the rows.
    weight: float = 1  # This is how readily a statement uses the table.


@dataclass(frozen=True)
class Link:
    """A way to join the table {b} to the table {a}."""

    source: Table
    target: Table
    condition: str
    fan_out: float
    is_to_many: bool
    weight: float = 1


def _keys(rows: int) -> dict[str, float]:
    key = f"[[1..{rows}]]"
    return {f"{{t}}.id = {key}": 1 / rows, f"{{t}}.id IN ({', '.join([key] * 4)})": 4 / rows}


def _days(column: str) -> dict[str, float]:
    start = f"{{t}}.{column} >= '{{day}}' AND {{t}}.{column} < "
    return {f"{{t}}.{column} = '{{day}}'": 1 / 730, start + "'{week_later}'": 7 / 730,
            start + "'{month_later}'": 30 / 730, f"{{t}}.{column} >= '2025-[[07|09|10]]-01'": 0.18}


_CUSTOMER = {"{t}.customer_id = [[1..20000]]": 1 / 20000, "{t}.customer_id = [[1..20]]": 0.005}
_PRODUCT = {"{t}.product_id = [[1..10000]]": 1 / 10000, "{t}.product_id = [[1..20]]": 0.006}

TABLES = {table.name: table for table in [
    Table("regions", 8, "name", "", "name", {"{t}.id = [[1..8]]": 1 / 8}),
    Table("countries", 60, "name", "", "name", _keys(60)),
    Table("cities", 2000, "name", "population", "name", {
        **_keys(2000), "{t}.population > [[2..9]]00000": 0.35, "{t}.name = '{word}'": 0.001}),
    Table("carriers", 12, "name express", "", "name", {"{t}.express": 0.3}),
    Table("suppliers", 500, "name grade", "", "name", {**_keys(500), "{t}.grade >= [[3..5]]": 0.4}),
    Table("brands", 300, "name", "", "name", {**_keys(300), "{t}.name LIKE '{prefix}%'": 0.1}),
    Table("categories", 200, "name", "", "name", {**_keys(200), "{t}.parent_id = [[1..19]]": 0.05}),
    Table("stores", 100, "name kind", "", "name", {
        **_keys(100), "{t}.kind = '[[mall|street|outlet]]'": 0.3}),
    Table("employees", 1000, "name role", "", "name", {
        **_keys(1000), "{t}.role = '[[sales|support]]'": 0.35}),
    Table("customers", 20000, "segment name", "", "joined name", {
        **_keys(20000), **_days("joined"),
        "lower({t}.email) = 'user[[1..20000]]@example.com'": 1 / 20000,
        "{t}.name ILIKE '%{word}%'": 0.002, "{t}.name % '{word} {other_word}'": 0.005,
        "{t}.tags @> ARRAY['tag[[0..99]]']": 0.02,
        "{t}.tags && ARRAY['tag0', 'tag[[1..99]]']": 0.24,
        "{t}.segment = '[[retail|trade|public|staff]]'": 0.25,
        "risk({t}.id) < [[20..90]]": 0.4}, 3),
    Table("addresses", 25000, "street", "", "street", {
        **_CUSTOMER, "{t}.location <@ circle(point '{point}', [[5..20]])": 0.0005,
        "{t}.location <@ circle(point '{point}', [[50..120]])": 0.02}),
    Table("products", 10000, "name active", "cents", "cents name", {
        **_keys(10000), "{t}.active": 0.9, "{t}.cents < [[5..50]]00": 0.35,
        "{t}.words @@ to_tsquery('simple', '{word}')": 0.003,
        "{t}.words @@ to_tsquery('simple', '{word} | {other_word}')": 0.006,
        """{t}.attributes @> '{{"colour": "[[red|blue]]", "size": [[0..19]]}}'""": 0.01,
        "{t}.attributes ->> 'colour' = '[[red|green|black]]'": 0.2,
        "score({t}.name) > [[40..100]]": 0.45}, 3),
    Table("stock", 30000, "store_id", "quantity", "quantity", {
        **_PRODUCT, "{t}.quantity = 0": 0.17, "{t}.store_id = [[1..100]]": 0.01}),
    Table("promotions", 500, "percent", "percent", "percent", {
        "{t}.during @> date '{day}'": 0.006, "{t}.percent >= [[20..35]]": 0.4,
        "{t}.during && daterange('{day}', '{month_later}')": 0.05}, 0.7),
    Table("orders", 60000, "status placed", "cents", "placed id cents", {
        **_keys(60000), **_CUSTOMER, **_days("placed"), "{t}.status = 'open'": 0.01,
        "{t}.status <> 'cancelled'": 0.97, "{t}.cents > [[2..8]]0000": 0.2,
        "({t}.status = 'cancelled' OR {t}.cents > 90000)": 0.07,
        "risk({t}.id) > [[60..110]]": 0.3}, 5),
    Table("order_lines", 180000, "quantity", "cents quantity", "id", {
        **_PRODUCT, "{t}.order_id = [[1..60000]]": 1 / 60000, "{t}.quantity > [[1..6]]": 0.3}, 4),
    Table("shipments", 57000, "shipped carrier_id", "grams", "shipped", {
        **_days("shipped"), "{t}.grams > [[2..9]]000": 0.35}, 2),
    Table("reviews", 20000, "stars written", "stars", "written", {
        **_PRODUCT, **_days("written"), "{t}.stars <= [[1..3]]": 0.16,
        "score({t}.body) < [[30..80]]": 0.4}, 2),
    Table("tickets", 5000, "priority opened", "priority", "opened", {
        **_keys(5000), **_days("opened"), "NOT {t}.closed": 0.05, "{t}.priority > 1": 0.37}),
    Table("payments", 57000, "method paid", "cents", "paid", {
        **_days("paid"), "{t}.order_id = [[1..60000]]": 1 / 60000,
        "{t}.method = '[[card|transfer|voucher]]'": 0.3}, 2),
    Table("events", 100000, "kind day", "seconds", "day", {
        **_CUSTOMER, **_days("day"), "{t}.kind = '[[view|search|basket]]'": 0.3}, 1.5),
    Table("all_orders", 80000, "source placed", "cents", "placed", {
        **_keys(60000), **_CUSTOMER, **_days("placed"), "{t}.cents > [[2..8]]0000": 0.2}),
    Table("activity", 120000, "kind day", "", "day", {
        **_CUSTOMER, **_days("day"), "{t}.kind IN ('review', 'share')": 0.25}, 0.5),
    Table("customer_totals", 16000, "orders", "cents", "cents", {
        **_keys(20000), "{t}.orders >= [[3..6]]": 0.2}, 0.3),
    Table("product_ratings", 6500, "stars", "reviews", "stars", {"{t}.stars >= 4": 0.7}, 0.4),
    Table("catalogue", 10000, "brand category name", "cents", "cents", {
        **_keys(10000), "{t}.brand LIKE '{prefix}%'": 0.1, "{t}.cents < [[5..50]]00": 0.35}, 0.6),
]}

# Each table's columns that refer to the "id" of another are written as column:table.
_REFERENCES = {
    "countries": "region_id:regions",
    "cities": "country_id:countries",
    "suppliers": "city_id:cities",
    "brands": "country_id:countries",
    "categories": "parent_id:categories",
    "stores": "city_id:cities",
    "employees": "store_id:stores manager_id:employees",
    "customers": "city_id:cities id:customer_totals",
    "addresses": "customer_id:customers city_id:cities",
    "products": "category_id:categories brand_id:brands supplier_id:suppliers id:product_ratings",
    "stock": "product_id:products store_id:stores product_id:catalogue",
    "promotions": "product_id:products",
    "orders": "customer_id:customers address_id:addresses store_id:stores employee_id:employees",
    "order_lines": "order_id:orders product_id:products product_id:catalogue",
    "shipments": "order_id:orders carrier_id:carriers",
    "reviews": "product_id:products customer_id:customers",
    "tickets": "order_id:orders employee_id:employees",
    "payments": "order_id:orders",
    "events": "customer_id:customers product_id:products",
    "all_orders": "customer_id:customers store_id:stores",
    "activity": "customer_id:customers product_id:products",
}


def _links() -> list[Link]:
    links = [
        Link(TABLES["addresses"], TABLES["stores"], "{b}.area @> circle({a}.location, 0)", 1, True),
        Link(TABLES["stores"], TABLES["addresses"], "{b}.location <@ {a}.area", 230, True),
        Link(TABLES["orders"], TABLES["promotions"], "{b}.during @> {a}.placed", 3, True),
        Link(TABLES["customers"], TABLES["customers"],
             "{b}.joined BETWEEN {a}.joined - 1 AND {a}.joined AND {b}.id <> {a}.id",
             54, True, 0.1)]
    for name, references in _REFERENCES.items():
        for reference in references.split():
            column, other = reference.split(":")
            child, parent = TABLES[name], TABLES[other]
            links.append(Link(child, parent, f"{{b}}.id = {{a}}.{column}", 1, False))
            links.append(Link(parent, child, f"{{b}}.{column} = {{a}}.id",
                              child.rows / parent.rows, column != "id", 0.5))
    return links


LINKS = _links()
