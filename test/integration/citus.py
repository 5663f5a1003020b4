#!/usr/bin/env python3
"""Test a Citus coordinator and two workers. Start this through test/integration/citus.sh."""

import os
import sys
from collections import Counter
from pathlib import Path

from checks import changed, eddies_in, plan_of, require, require_stock_rows, run_checks, session
from psql import Connection

COORDINATOR = Path(os.environ["PGHOST"])
WORKERS = [COORDINATOR.with_name(name) for name in ("worker1", "worker2")]
TABLES = """
SET citus.shard_count = 4;
CREATE TABLE customers (id int PRIMARY KEY, name text, town int);
CREATE TABLE orders (id int, customer int, product int, amount int);
CREATE INDEX ON orders (customer);
CREATE TABLE products (id int PRIMARY KEY, kind int);
SELECT create_distributed_table('customers', 'id'), create_distributed_table('orders', 'customer'),
    create_reference_table('products');
INSERT INTO customers SELECT i, 'customer ' || i, nullif(i % 50, 0) FROM generate_series(1, 4000) i;
INSERT INTO orders SELECT i, i % 3900, i % 997, i % 13 FROM generate_series(1, 40000) i;
INSERT INTO products SELECT i, i % 7 FROM generate_series(0, 999) i;
CREATE TABLE towns AS SELECT i AS id, i % 4 AS region FROM generate_series(1, 500) i;
ANALYZE customers, orders, products, towns"""

PAIR = "customers c JOIN orders o ON o.customer = c.id"
ON_WORKERS = [
    f"SELECT c.town, count(*), sum(o.amount) FROM {PAIR} GROUP BY 1",
    f"SELECT c.id, o.id FROM {PAIR} JOIN products p ON p.id = o.product WHERE p.kind = c.town",
    "SELECT * FROM customers c WHERE NOT EXISTS (SELECT FROM orders o WHERE o.customer = c.id)",
    "SELECT c.name, o.id FROM customers c LEFT JOIN orders o ON o.customer = c.id AND amount = 1",
    f"SELECT o.id FROM {PAIR} WHERE c.town < 9 ORDER BY o.id LIMIT 10",
]
# Joins with a local table, with an intermediate result, after repartitioning, and in writes.
OTHERS = [
    "SELECT t.region, count(*) FROM customers c JOIN towns t ON t.id = c.town GROUP BY 1",
    "SELECT count(*) FROM towns a JOIN towns b USING (region) JOIN "
    "(SELECT town FROM customers GROUP BY town) c ON c.town = a.id",
    "WITH best AS MATERIALIZED (SELECT product FROM orders GROUP BY 1 ORDER BY sum(amount), 1 "
    f"LIMIT 5) SELECT c.id, o.id FROM {PAIR} JOIN best USING (product)",
    "SELECT count(*), sum(c.town) FROM customers c JOIN orders o ON o.product = c.id",
    "UPDATE orders o SET amount = c.town FROM customers c WHERE c.id = o.customer AND c.town < 3 "
    "RETURNING o.id, o.amount",
    f"INSERT INTO orders SELECT -o.id, c.id, c.town, 0 FROM {PAIR} WHERE c.town = 3 RETURNING *",
    f"INSERT INTO orders SELECT -o.id, o.product, 0, 0 FROM {PAIR} WHERE c.town = 3 RETURNING *",
    "INSERT INTO orders SELECT -a.id, b.id, 0, 0 FROM towns a JOIN towns b ON b.id = a.region "
    "RETURNING *",
]


def session_everywhere(enabled):
    """Citus passes ALTER ROLE on to the workers, and a new session gets new connections."""
    with Connection() as connection:
        connection.run(f"ALTER ROLE postgres SET adaptive_join.enabled = {enabled}")
    return session("citus.enable_repartition_joins = on")


def answers(enabled):
    result = []
    with session_everywhere(enabled) as connection:
        for query in ON_WORKERS + OTHERS:
            with changed(connection, ""):
                result.append(Counter(connection.run(query)))
    return result


def explained(connection, query):
    return "\n".join(line for line, in connection.run(f"EXPLAIN (ANALYZE) {query}"))


def check_results():
    expected = answers("off")
    for enabled in "on", "force":
        for query, stock, rows in zip(ON_WORKERS + OTHERS, expected, answers(enabled)):
            require(stock and rows == stock, f"with enabled = {enabled}, wrong rows: {query}")


def check_eddies_on_workers():
    for enabled in "off", "on":
        with session_everywhere(enabled) as connection:
            for query in ON_WORKERS:
                above, _, task = explained(connection, query).partition("->  Task")
                require("Citus Adaptive" in above and "Eddy" not in above
                        and ("Custom Scan (Eddy)" in task) == (enabled == "on"),
                        f"with enabled = {enabled}: {above}{task}")


def check_plain_set_stays_local():
    with session_everywhere("on") as connection:
        connection.run("SET adaptive_join.enabled = off")
        require("Eddy" in explained(connection, ON_WORKERS[0]), "SET has reached a worker")
        with changed(connection, "SET LOCAL citus.propagate_set_commands = local;"
                     "SET LOCAL adaptive_join.enabled = off"):
            require("Eddy" not in explained(connection, ON_WORKERS[0]), "SET LOCAL stayed local")


def check_local_joins():
    with session_everywhere("on") as connection:
        plan = plan_of(connection, "SELECT * FROM towns a JOIN towns b USING (region)")
        require(eddies_in(plan), f"no eddy was planned: {plan}")


def check_columnar():
    query = "SELECT count(*) FROM towns a JOIN towns b USING (region) JOIN narrow n ON n.id = a.id"
    with session_everywhere("force") as connection, changed(
            connection, "CREATE EXTENSION IF NOT EXISTS citus_columnar;"
            "CREATE TABLE narrow USING columnar AS TABLE towns"):
        plan = plan_of(connection, query)
        require("ColumnarScan" in str(plan) and "ColumnarScan" not in str(eddies_in(plan)),
                f"plan: {plan}")
        require_stock_rows(connection, query, connection.run(query))


def create_cluster():
    for node in COORDINATOR, *WORKERS:
        with Connection(f"host={node}") as connection:
            connection.run("CREATE EXTENSION citus")
    with Connection() as connection:
        connection.run(f"SELECT citus_set_coordinator_host('{COORDINATOR}', 5432)")
        for worker in WORKERS:
            connection.run(f"SELECT citus_add_node('{worker}', 5432)")
        connection.run(TABLES)


if __name__ == "__main__":
    sys.exit(run_checks(globals(), create_cluster))
