#!/usr/bin/env python3
"""Test living beside other extensions, with stand-ins. Start this through scripts/with-server."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path

from checks import as_stock, changed, eddies_in, plan_of, require, run_checks, session, value
from servers import compiled

TABLES = """
CREATE TEMP TABLE few AS SELECT id * 171 AS id, id AS v FROM generate_series(1, 8) id;
CREATE TEMP TABLE many AS SELECT id % 2000 + 1 AS id, id % 7 AS v FROM generate_series(1, 9000) id;
ANALYZE few, many"""

# The stand-in returns ids from 1 to 2000 for "negated", and from 1 to 1000 for "negated_part".
STORED_TABLES = """
CREATE TEMP TABLE negated AS SELECT -id AS id, -(id % 10) AS v FROM generate_series(1, 2000) id;
CREATE TEMP TABLE parted (id int, v int) PARTITION BY RANGE (id);
CREATE TEMP TABLE negated_part PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (1001);
CREATE TEMP TABLE plain_part PARTITION OF parted FOR VALUES FROM (1001) TO (MAXVALUE);
INSERT INTO parted SELECT -id, -v FROM negated WHERE id <= 1000;
INSERT INTO parted SELECT id, v FROM negated WHERE id > 1000;
CREATE INDEX ON negated (id);
CREATE INDEX ON negated (v);
CREATE INDEX ON parted (id);
CREATE INDEX ON parted (v);
CREATE TEMP VIEW united AS TABLE negated UNION ALL TABLE negated_part;
ANALYZE negated, parted"""


def sessions(stand_in, prepare=""):
    """Yield a session for each order of loading the two libraries, under "on" and "force"."""
    with compiled(Path(__file__).with_name(f"{stand_in}.c")) as library:
        for first, second in (library, "adaptive_join"), ("adaptive_join", library):
            with session() as connection:
                connection.run(f"LOAD '{first}'; LOAD '{second}'; SET adaptive_join.seed = 1;"
                               f"{TABLES}; {prepare.format(library=library)}")
                for enabled in "on", "force":
                    connection.run(f"SET adaptive_join.enabled = {enabled}")
                    yield connection


def rolled_back(connection, query):
    with changed(connection, ""):
        return Counter(connection.run(query))


def compare(connection, query):
    """Require stock's rows from an eddy, and return that node of the plan."""
    stock = as_stock(connection, partial(rolled_back, connection), query)
    require(stock, f"there are no rows to compare: {query}")
    require(rolled_back(connection, query) == stock, f"the rows are not stock's: {query}")
    with changed(connection, ""):
        eddies = eddies_in(plan_of(connection, query, "ANALYZE, TIMING OFF"))
    require(eddies and eddies[0]["Actual Loops"] > 0, f"no eddy ran: {query}")
    return eddies[0]


def compare_stored(*queries, counter=None, tables=("negated", "parted", "united")):
    """Try each table as "s" in each query. That input's counter, if given, must not be zero."""
    for connection in sessions("stand_in_storage", STORED_TABLES):
        for query in (query.format(table) for query in queries for table in tables):
            eddy = compare(connection, query)
            stored = [each for each in eddy["Inputs"] if each["Name"] not in ("few", "many")]
            require(not counter or stored[0].get(counter), f"no {counter}: {query}: {stored}")


def check_stored_rows_drive():
    compare_stored("SELECT * FROM {} s LEFT JOIN few ON few.v = s.v", counter="Rows Driven")


def check_stored_rows_are_hashed():
    compare_stored("SELECT * FROM many LEFT JOIN {} s ON s.id + 0 = many.id WHERE many.v < 3",
                   counter="Rows Hashed")


def check_stored_rows_are_looked_up():
    compare_stored("SELECT * FROM few LEFT JOIN {} s ON s.id = few.id", counter="Index Lookups")


def check_stored_rows_get_no_added_lookups():
    """The filter seems to leave no row, so core discards the paths that look rows up by id."""
    compare_stored("SELECT * FROM few JOIN {} s ON s.id = few.id WHERE s.v > 0 AND few.v = 1",
                   "SELECT * FROM few LEFT JOIN {} s ON s.id = few.id AND s.v > 0 WHERE few.v = 1")


def check_stored_rows_are_aggregated():
    for connection in sessions("stand_in_storage", STORED_TABLES):
        for table in "negated", "parted", "united":
            eddy = compare(connection, f"SELECT s.v, count(*), sum(s.id) FROM {table} s "
                                       "JOIN many USING (id) GROUP BY s.v")
            require("Aggregates" in eddy, f"the eddy does not aggregate: {eddy}")


def check_stored_rows_are_locked_and_written():
    compare_stored("SELECT * FROM many JOIN {} s USING (id) WHERE many.v = 1 FOR UPDATE",
                   "UPDATE many SET v = s.v FROM {} s WHERE s.id = many.id AND many.v = 1 "
                   "RETURNING many.*",
                   "DELETE FROM {} s USING many WHERE s.id = many.id AND many.v = 1 "
                   "RETURNING many.*",
                   tables=("negated", "parted"))


def check_columnar_scan_is_not_taken_for_citus():
    for connection in sessions("stand_in_storage", "CREATE TEMP TABLE negated_columnar AS "
                               "SELECT -id AS id FROM many"):
        compare(connection, "SELECT * FROM negated_columnar JOIN few USING (id)")


def check_claimed_target():
    """TimescaleDB deletes the wrong rows unless core's nodes scan and join the target."""
    for connection in sessions("stand_in_storage", "CREATE TEMP TABLE claimed AS TABLE many"):
        for query in ("DELETE FROM claimed c USING many WHERE many.id = c.id",
                      "UPDATE claimed c SET v = 0 WHERE id IN (SELECT id FROM few)",
                      "WITH d AS (DELETE FROM claimed c USING few WHERE few.v = c.v) SELECT 1",
                      "MERGE INTO claimed c USING few ON few.id = c.id WHEN MATCHED THEN DELETE"):
            require(not eddies_in(plan_of(connection, query)), f"an eddy was planned: {query}")
        compare(connection, "DELETE FROM few USING claimed c WHERE c.id = few.id RETURNING few.*")


def check_hints():
    query = "SELECT count(*) FROM many JOIN few USING (id)"
    for connection in sessions("stand_in_hints"):
        hinted = f"/*+ MergeJoin(many few) */ {query}"
        plan = plan_of(connection, hinted)
        require("Merge Join" in str(plan)
                and plan == as_stock(connection, partial(plan_of, connection), hinted),
                f"the hint does not hold: {plan}")
        compare(connection, query)


def functions_reported(connection, query):
    connection.run("SELECT pg_temp.take_functions()")
    connection.run(query)
    return set(value(connection, "SELECT pg_temp.take_functions()::regproc[]")[1:-1].split(","))


def check_object_access():
    prepare = "CREATE FUNCTION pg_temp.take_functions() RETURNS oid[] LANGUAGE c AS '{library}'"
    calls = ["count(*)", "count(few.v)", "sum(few.v)", "sum(few.v::bigint)", "avg(few.v)",
             "avg(few.v::numeric)", "min(few.v)"]
    for connection in sessions("stand_in_audit", prepare):
        for call in calls:
            query = f"SELECT {call} FROM many JOIN few USING (id)"
            require("Aggregates" in compare(connection, query), f"not in the eddy: {query}")
            stock = as_stock(connection, partial(functions_reported, connection), query)
            require(len(stock) > 2, f"the hook has reported only {stock}: {query}")
            missing = stock - functions_reported(connection, query)
            require(not missing, f"the hook has not reported {missing}: {query}")


if __name__ == "__main__":
    sys.exit(run_checks(globals()))
