#!/usr/bin/env python3
"""Test a coordinator and two shards. Start this through scripts/shards.

A shard is delayed by a lock that the test holds, so overlap is shown by what happens meanwhile.
The last check kills a shard.
"""

import os
import signal
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from checks import (Failure, as_stock, changed, eddies_in, error_of, nodes_of, plan_of, require,
                    require_stock_rows, run_checks, session, value, wait_for)
from psql import Connection
from servers import shard

# Advisory locks: a reader of "held" waits for the first, and the last row of "watched" takes
# the second.
GATE, END = 1, 2
WATCHING = f"""
CREATE FUNCTION passes(is_last bool) RETURNS bool STABLE LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_advisory_xact_lock_shared({END}) WHERE is_last; RETURN true; END';
CREATE TABLE numbers AS SELECT i AS id, i % 100 AS k FROM generate_series(1, 5000) i;
ANALYZE numbers;
CREATE VIEW watched AS SELECT * FROM numbers WHERE passes(id = 5000)"""
ON_SHARDS = f"""{WATCHING};
CREATE FUNCTION let_in() RETURNS bool LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_advisory_xact_lock_shared({GATE}); RETURN true; END';
CREATE VIEW held AS SELECT * FROM numbers WHERE (SELECT let_in());
CREATE TABLE small AS
    SELECT i AS id, nullif(i * 7 % 23, 3) AS k, 'n' || i % 9 AS tag FROM generate_series(1, 40) i;
ANALYZE small;
CREATE VIEW upper_numbers AS SELECT id + 5000 AS id, k FROM numbers WHERE id < 5000;
CREATE VIEW halting AS SELECT * FROM small WHERE (SELECT pg_sleep(0.003) IS NOT NULL)"""
ON_COORDINATOR = f"""{WATCHING};
CREATE TABLE few AS SELECT i * 1999 AS id FROM generate_series(1, 4) i;
CREATE TABLE many AS SELECT i AS id, i % 2 AS x, i % 2 AS y FROM generate_series(0, 9999) i;
CREATE TABLE small AS
    SELECT i AS id, i % 17 AS k, 'n' || i % 5 AS tag FROM generate_series(1, 30) i;
ANALYZE few, many, small;
CREATE FOREIGN TABLE unanalysed (id int, customer int) SERVER shard1 OPTIONS (table_name 'orders');
CREATE TABLE half_held (id int, k int);
CREATE FOREIGN TABLE held_half () INHERITS (half_held) SERVER shard1 OPTIONS (table_name 'held');
CREATE FOREIGN TABLE free_half () INHERITS (half_held) SERVER shard2 OPTIONS (table_name 'watched');
CREATE TABLE ranges (id int, k int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE held_range PARTITION OF ranges FOR VALUES FROM (0) TO (5001)
    SERVER shard1 OPTIONS (table_name 'held');
CREATE FOREIGN TABLE free_range PARTITION OF ranges FOR VALUES FROM (5001) TO (10000)
    SERVER shard2 OPTIONS (table_name 'upper_numbers');
CREATE TABLE spread (LIKE small);
INSERT INTO spread SELECT * FROM small WHERE id < 9"""
FOR_EACH_SHARD = """
CREATE FOREIGN TABLE held{0} (id int, k int) SERVER shard{0} OPTIONS (table_name 'held');
CREATE FOREIGN TABLE watched{0} (id int, k int) SERVER shard{0} OPTIONS (table_name 'watched');
CREATE FOREIGN TABLE small{0} (id int, k int, tag text) SERVER shard{0}
    OPTIONS (table_name 'small', fetch_size '7');
CREATE FOREIGN TABLE halting{0} (id int, k int, tag text) SERVER shard{0}
    OPTIONS (table_name 'halting', fetch_size '16');
CREATE FOREIGN TABLE spread{0} () INHERITS (spread) SERVER shard{0}
    OPTIONS (table_name 'small', fetch_size '5');
ANALYZE held{0}, watched{0}, small{0}, halting{0}, spread{0}"""
GUESSING = ";".join(f"ALTER SERVER shard{number} OPTIONS (DROP use_remote_estimate)"
                    for number in (1, 2))

# Small fetches, a slow table, and connections that several scans share.
ACROSS_SHARDS = [
    "SELECT * FROM small1 a JOIN halting2 b USING (k) JOIN small c ON c.id = b.id",
    "SELECT * FROM halting1 a LEFT JOIN small2 b ON b.id = a.k LEFT JOIN small1 c ON c.k = b.k",
    "SELECT a.tag, count(*), sum(c.id) FROM spread a JOIN halting1 b USING (k) "
    "JOIN spread c ON c.id = b.id GROUP BY 1",
    "SELECT * FROM small a WHERE id < 9 AND EXISTS (SELECT FROM spread b WHERE b.k = a.k) "
    "AND NOT EXISTS (SELECT FROM small2 c WHERE c.id = a.k AND c.k > 15)",
    "SELECT count(*) FROM (SELECT FROM halting1 a JOIN spread b USING (tag) LIMIT 20) first",
    "SELECT n, (SELECT count(*) FROM (SELECT FROM spread a JOIN small2 b USING (k) "
    "WHERE a.id > n LIMIT 9) first) FROM generate_series(0, 42, 14) n",
    "SELECT * FROM small a JOIN small1 b USING (k) JOIN small2 c ON c.id = a.id FOR UPDATE OF a",
]
TRIALS = [
    "routing = cost", "routing = static, batch_size = 3", "routing = lottery, read_in_turn = on",
    "routing = random, seed = 1, batch_size = 2", "routing = random, seed = 2",
    "routing = random, seed = 3, state = stair, migration = random",
]


def remote_joins_in(plan):
    return sorted(node["Remote SQL"] for node in nodes_of(plan)
                  if "JOIN" in node.get("Relations", "") or node.get("Operation") == "Update"
                  and "Remote SQL" in node)


def reading_of(connection, query, name):
    """What the query's eddy did with one input, provided that the rows are right."""
    require_stock_rows(connection, query, connection.run(query))
    for eddy in eddies_in(plan_of(connection, query, "ANALYZE")):
        for reading in eddy["Inputs"]:
            if reading["Name"] == name:
                return reading
    raise Failure(f"no eddy read {name}: {query}")


def check_results():
    with session("adaptive_join.enabled = force") as connection:
        for query in ACROSS_SHARDS:
            expected = Counter(as_stock(connection, connection.run, query))
            require(expected and connection.runs_an_eddy(query), f"no rows or no eddy: {query}")
            for trial in TRIALS:
                with changed(connection, ";".join(f"SET adaptive_join.{setting}"
                                                  for setting in trial.split(", "))):
                    require(Counter(connection.run(query)) == expected,
                            f"the rows are not stock's with {trial}: {query}")


def check_eddies_on_shards():
    query = ("SELECT c.id, sum(o.amount) FROM customers c JOIN orders o ON o.customer = c.id "
             "WHERE c.town = 3 GROUP BY c.id")
    with shard(1) as one, shard(2) as two:
        answers = []
        for enabled in "off", "on":
            for server in one, two:
                server.run(f"ALTER ROLE postgres SET adaptive_join.enabled = {enabled};"
                           "ALTER ROLE postgres SET session_preload_libraries = auto_explain;"
                           "ALTER ROLE postgres SET auto_explain.log_min_duration = 0")
            with session(f"adaptive_join.enabled = {enabled}") as connection:
                plan = plan_of(connection, query)
                require(len(remote_joins_in(plan)) == 2 and not eddies_in(plan), f"plan: {plan}")
                answers.append(Counter(connection.run(query)))
            for server in one, two:
                server.run("ALTER ROLE postgres RESET ALL")
                log = (Path(value(server, "SHOW data_directory")).parent / "log").read_text()
                require(("Custom Scan (Eddy)" in log) == (enabled == "on"),
                        f"with enabled = {enabled}, a shard logged: {log}")
        require(answers[0] and answers[0] == answers[1], "the rows are not stock's")


def check_push_down():
    pair = "customers1 c JOIN orders1 o ON o.customer = c.id"
    exploding = "orders1 a JOIN orders1 b USING (product)"
    # Each with the number of joins that stock sends away, and of inputs that eddies have.
    cases = [
        (f"SELECT * FROM {pair} WHERE c.town = 3", 1, 0),
        (f"SELECT * FROM {exploding}", 0, 0),
        (f"SELECT count(*) FROM {exploding}", 1, 0),
        (f"SELECT * FROM {exploding} LIMIT 5", None, 0),
        (f"SELECT * FROM {pair} WHERE c.town = 3 FOR UPDATE", 1, 0),
        ("UPDATE orders1 o SET amount = 0 FROM customers1 c WHERE o.customer = c.id", 1, 0),
        (f"SELECT * FROM {pair} LEFT JOIN products p ON p.id = o.product + c.town "
         "WHERE c.town = 3", 1, 2),
        (f"SELECT * FROM {exploding} LEFT JOIN products p ON p.id = a.amount + b.amount", 0, 2),
        ("SELECT * FROM customers c JOIN orders o ON o.customer = c.id "
         "LEFT JOIN products p ON p.id = o.product + c.town WHERE c.town = 3", 2, 2),
        # The wrapper can run neither of these.
        ("SELECT * FROM customers1 c WHERE NOT EXISTS "
         "(SELECT FROM orders1 o WHERE o.customer = c.id)", 0, 2),
        (f"SELECT * FROM {pair} WHERE passes(c.town = 3)", 0, 2),
    ]
    for enabled in "on", "force":
        with session(f"adaptive_join.enabled = {enabled}") as connection:
            for query, sent, inputs in cases:
                stock = remote_joins_in(
                    as_stock(connection, lambda query: plan_of(connection, query), query))
                plan = plan_of(connection, query)
                require(sent in (None, len(stock)), f"stock sends {stock} for {query}")
                require(remote_joins_in(plan) == stock, f"the remote joins differ: {query}")
                require(sum(len(eddy["Inputs"]) for eddy in eddies_in(plan)) == inputs,
                        f"with enabled = {enabled}, eddies lack {inputs} inputs: {query}")


def check_reasons():
    for query, reason in (
            ("SELECT * FROM small1 JOIN halting1 USING (k)", "a foreign data wrapper can run it"),
            ("SELECT FROM small JOIN small1 USING (k) FOR UPDATE", "an input has side effects"),
            ("DELETE FROM small1 USING few WHERE few.id = k", "reads and changes foreign tables")):
        with session("client_min_messages = debug1") as connection:
            messages = error_of(connection, f"EXPLAIN {query}")
            require(reason in messages, f"{query}: {messages}")


def check_lookups():
    join = "SELECT count(*), sum(o.id) FROM {} k JOIN {} o ON o.customer = k.id"
    # Keys that the planner takes for 2,500 and for one.
    overestimated = "(SELECT * FROM many WHERE x = 0 AND (id / 5) * 1.0 < 1)"
    underestimated = "(SELECT * FROM many WHERE x + 0 = y AND y + 0 = x AND x * 1 = y)"
    with session("adaptive_join.seed = 1") as connection:
        for change in "", GUESSING:
            with changed(connection, change):
                for table in "orders1", "orders", "unanalysed":
                    for keys in "few", overestimated:
                        reading = reading_of(connection, join.format(keys, table), "o")
                        require(reading["Index Lookups"] > 0 and reading["Rows Scanned"] < 50000,
                                f"{table} was not looked up for {keys}: {reading}")
                reading = reading_of(connection, join.format("few", "orders"), "o")
                require(reading["Rows Scanned"] == 0, f"a scan was begun: {reading}")
                reading = reading_of(connection, join.format("many", "orders1").replace(
                    "JOIN", "LEFT JOIN"), "o")
                require(reading["Index Lookups"] == 0, f"lookups were tried: {reading}")
                reading = reading_of(connection, join.format(underestimated, "orders1"), "o")
                require(0 < reading["Index Lookups"] < 500 and reading["Rows Scanned"] == 50000,
                        f"lookups did not give way to one fetch: {reading}")

        # A plan that can look a table up has a second scan of it.
        by_name = "SELECT c.id FROM small JOIN customers1 c ON c.name = small.tag"
        by_id = join.format("few", "orders1")
        for change, query, expected in (("", by_name, 2), (GUESSING, by_name, 1),
                                        (f"{GUESSING}; SET enable_nestloop = off", by_id, 1)):
            with changed(connection, change):
                scans = [node for node in nodes_of(plan_of(connection, query))
                         if node["Node Type"] == "Foreign Scan"]
                require(len(scans) == expected, f"after '{change}', {query} has {scans}")


def check_writes():
    """A remote query that began after a write would find the new rows."""
    join = "SELECT o.* FROM few JOIN orders o ON o.customer = few.id"
    cases = [
        ("UPDATE orders1 o SET amount = amount + 1 FROM few WHERE o.customer = few.id", False),
        (f"INSERT INTO orders SELECT -id, 7995, product, amount FROM ({join}) j", False),
        (f"WITH gone AS (DELETE FROM orders2 WHERE customer = 7996 RETURNING 1) {join}", False),
        (f"INSERT INTO copies {join}", True),
        ("INSERT INTO orders SELECT -id, id, x, y FROM few JOIN many USING (id)", True),
    ]
    with session("adaptive_join.enabled = force") as connection:
        def totals_after(statement):
            with changed(connection, statement):
                return connection.run("SELECT count(*), sum(amount) FROM orders "
                                      "UNION ALL SELECT count(*), sum(amount) FROM copies")

        connection.run("CREATE TEMP TABLE copies (LIKE orders) PARTITION BY LIST (id);"
                       "CREATE TEMP TABLE all_copies PARTITION OF copies DEFAULT")
        before = totals_after("")
        for statement, has_eddy in cases:
            require(bool(eddies_in(plan_of(connection, statement))) == has_eddy,
                    f"an eddy is {'missing' if has_eddy else 'present'}: {statement}")
            require(totals_after(statement) == as_stock(connection, totals_after, statement)
                    != before, f"the changes are not stock's: {statement}")


def check_savepoints():
    """A rollback on a shard discards the reply that is on its way."""
    query = "SELECT * FROM halting1 a JOIN small2 b USING (k)"
    with session("adaptive_join.read_in_turn = on") as connection:
        with changed(connection, f"DECLARE pairs NO SCROLL CURSOR FOR {query}"):
            require(eddies_in(plan_of(connection, query)), "no eddy was planned")
            rows = connection.run("FETCH pairs")
            while more := connection.run("SAVEPOINT s; SELECT FROM small1 WHERE id < 0;"
                                         "SELECT FROM small2 WHERE id < 0;"
                                         "FETCH 3 FROM pairs; ROLLBACK TO s"):
                rows += more
        require_stock_rows(connection, query, rows)


def check_no_lookups_between_statements():
    """A lookup opens a remote cursor, which sees later writes and ends with its savepoint."""
    query = "SELECT o.id FROM few JOIN unanalysed o ON o.customer = few.id"
    write = "INSERT INTO unanalysed VALUES (-1, 3998) ON CONFLICT DO NOTHING"
    with session("adaptive_join.batch_size = 1", "cursor_tuple_fraction = 1") as connection:
        def fetched_around(between):
            with changed(connection, f"{GUESSING}; DECLARE ids NO SCROLL CURSOR FOR {query}"):
                rows = connection.run(f"FETCH ids; {between}; FETCH ALL FROM ids")
            return Counter(rows)

        def returned_by(statement):
            with changed(connection, GUESSING):
                return Counter(connection.run(statement))

        with changed(connection, GUESSING):
            require(reading_of(connection, query, "o")["Index Lookups"] > 0, "nothing is looked up")
        for between in (write, "SAVEPOINT s; SELECT FROM small1 WHERE id < 0; FETCH 12 FROM ids;"
                               "ROLLBACK TO s"):
            require(fetched_around(between) == as_stock(connection, fetched_around, between),
                    f"the rows are not stock's around {between}")

        connection.run("CREATE FUNCTION pg_temp.add() RETURNS int LANGUAGE plpgsql AS "
                       f"'BEGIN {write}; RETURN 1; END'")
        writing = query.replace("o.id", "o.id, pg_temp.add()", 1)
        require(eddies_in(plan_of(connection, writing)), "no eddy was planned")
        require(returned_by(writing) == as_stock(connection, returned_by, writing),
                "a lookup has seen its own statement's writes")


def check_user_mapping():
    """A cursor keeps the mapping of the role that declared it."""
    query = "SELECT o.id FROM few JOIN orders1 o ON o.customer = few.id"
    with session() as connection:
        require(reading_of(connection, query, "o")["Index Lookups"] > 0, "nothing is looked up")
        with changed(connection, f"CREATE ROLE unmapped; DECLARE ids CURSOR FOR {query}"):
            rows = connection.run("SET ROLE unmapped; FETCH ALL FROM ids")
        require_stock_rows(connection, query, rows)


def has_lock(key, granted):
    return (f"count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND objid = {key} "
            f"AND granted = {granted}")


@contextmanager
def delayed(connection, query, *servers):
    """Yield the query's future, once it waits for all the shards, which are held until the end."""
    require(eddies_in(plan_of(connection, query)), f"no eddy was planned: {query}")
    with ThreadPoolExecutor() as pool, ExitStack() as gates:
        for server in servers:
            server.run(f"SELECT pg_advisory_lock({GATE})")
            gates.callback(server.run, f"SELECT pg_advisory_unlock({GATE})")
        future = pool.submit(connection.run, query)
        for server in servers:
            wait_for(server, has_lock(GATE, granted=False))
        yield future


def check_delayed_shard():
    with shard(1) as one, shard(2) as two, session() as here, session() as connection:
        for query in ("SELECT count(*) FROM held1 JOIN held2 USING (id)",
                      "SELECT a.*, b.* FROM (SELECT k, max(id) FROM held1 GROUP BY k) a "
                      "JOIN (SELECT k, min(id) FROM held2 GROUP BY k) b USING (k)",
                      "SELECT 1 FROM held1 a JOIN held2 b ON a.k::text = b.k::text LIMIT 5"):
            with delayed(connection, query, one, two) as future:
                pass
            require_stock_rows(connection, query, future.result())

        # The servers named must reach their last rows while the first shard has given none.
        for tables, others in (("held1 a LEFT JOIN watched2 b", [two]),
                               ("watched2 a LEFT JOIN held1 b", [two]),
                               ("held1 a LEFT JOIN watched b", [here]),
                               ("watched a LEFT JOIN held1 b", [here]),
                               ("half_held a LEFT JOIN watched b", [two, here])):
            query = f"SELECT a.k, b.k FROM {tables} USING (id)"
            with delayed(connection, query, one) as future:
                for other in others:
                    wait_for(other, has_lock(END, granted=True))
            require_stock_rows(connection, query, future.result())

        query = ("SELECT o.id FROM halting1 h LEFT JOIN orders2 o ON o.id = h.id + 50000 "
                 "WHERE h.id < 4")
        reading = reading_of(connection, query, "o")
        require(reading["Rows Scanned"] == 0, f"a wait began a needless scan: {reading}")


def check_pruned_shard():
    """The query ends while the shard that has none of its keys is held."""
    query = "SELECT r.* FROM few JOIN ranges r USING (id) WHERE few.id / 5000 = 1"
    with shard(1) as one, session("adaptive_join.seed = 1") as connection:
        for change, count in (("", "Index Lookups"), (GUESSING, "Index Lookups"),
                              (f"{GUESSING}; SET enable_nestloop = off", "Partitions Pruned")):
            with changed(connection, change):
                with changed(one, f"SELECT pg_advisory_xact_lock({GATE})"):
                    rows = connection.run(query)
                require_stock_rows(connection, query, rows)
                reading = reading_of(connection, query, "r")
                require(rows and reading[count] > 0, f"after '{change}', no {count}: {reading}")


def error_in(future):
    return str(future.exception() or "no error")


def check_cancel():
    query = "SELECT count(*) FROM held1 JOIN held2 USING (id)"
    with shard(1) as one, shard(2) as two, session() as here, session() as connection:
        pid = value(connection, "SELECT pg_backend_pid()")
        with delayed(connection, query, one, two) as future:
            here.run(f"SELECT pg_cancel_backend({pid})")
            require("due to user request" in error_in(future), error_in(future))
        require(connection.run(query) == [("5000",)], "the next answer is wrong")


def check_lost_connection():
    """A shard's session ends during a lookup, and the next query gets a new one."""
    query = "SELECT count(*) FROM few JOIN held1 USING (id) WHERE few.id < 2000"
    with shard(1) as one, session("adaptive_join.seed = 1") as connection:
        with delayed(connection, query, one) as future:
            waiting = one.run("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted")
            error = error_in(future)
        require(waiting and "terminating connection" in error, error)
        reading = reading_of(connection, query, "held1")
        require(reading["Rows Scanned"] == 0 < reading["Index Lookups"], f"no lookup: {reading}")


def check_dying_shard():
    query = "SELECT count(*) FROM held1 JOIN held2 USING (id)"
    lookups = "SELECT count(*) FROM few JOIN orders{} o ON o.customer = few.id"
    with shard(1) as one, shard(2) as two, session() as connection:
        two.run(f"SELECT pg_advisory_lock({GATE})")
        with delayed(connection, query, one) as future:
            wait_for(two, has_lock(GATE, granted=False))
            # With restart_after_crash off, the whole server goes down with this process.
            os.kill(int(value(two, "SELECT pid FROM pg_locks WHERE NOT granted")), signal.SIGKILL)
            error = error_in(future)
        require("closed the connection unexpectedly" in error and "public.held" in error, error)
        error = error_of(connection, lookups.format(2))
        require('could not connect to server "shard2"' in error, error)
        require(reading_of(connection, lookups.format(1), "o"), "the other shard is lost too")


def create_tables():
    for number in 1, 2:
        with shard(number) as connection:
            connection.run(ON_SHARDS)
    with Connection() as connection:
        connection.run(ON_COORDINATOR)
        for number in 1, 2:
            connection.run(FOR_EACH_SHARD.format(number))


if __name__ == "__main__":
    sys.exit(run_checks(globals(), create_tables))
