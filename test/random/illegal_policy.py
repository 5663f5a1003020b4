#!/usr/bin/env python3
"""Show that no policy can change a result, with one that gives illegal verdicts.

The queries are those of queries.py and behaviour.py, and are judged as they are there. Each kind
of verdict must have been overruled by the end. A failure is replayed with this program.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import behaviour
import queries
from checks import Failure, eddies_in, plan_of, require, require_stock_rows, value
from psql import QueryError
from servers import compiled

VERDICTS = ("step", "stream", "driver", "restart", "join order", "schedule", "input to scout",
            "input to reduce by", "input to prune by", "tree", "move", "chain")

# Only a remote driver asks for an input to prune by.
REMOTE_TABLE = """RESET ALL; CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE numbers (n int) SERVER files OPTIONS (program 'seq 300');
CREATE TABLE thirds AS SELECT 3 * i AS n FROM generate_series(1, 200) i;
SET adaptive_join.enabled = force; SET adaptive_join.routing = random"""
REMOTE_JOIN = "SELECT * FROM numbers a LEFT JOIN thirds b USING (n) LEFT JOIN thirds c USING (n)"


def run_remote_join(connection):
    connection.run(REMOTE_TABLE)
    require(eddies_in(plan_of(connection, REMOTE_JOIN)), "the remote join has no eddy")
    for seed in range(1, 6):
        connection.run(f"SET adaptive_join.seed = {seed}")
        require_stock_rows(connection, REMOTE_JOIN, connection.run(REMOTE_JOIN))


def never_overruled(connection, library):
    connection.run("CREATE FUNCTION overruled() RETURNS text LANGUAGE c "
                   f"AS '{library}', 'overruled_verdicts'")
    reports = value(connection, "SELECT overruled()").splitlines()
    return [verdict for verdict in VERDICTS
            if f"an eddy overruled its policy's illegal {verdict}" not in reports]


def main():
    arguments = queries.parse_arguments(__doc__, (), 160)
    queries.FIXED_SETTINGS["adaptive_join.routing"] = ("random",)
    tallies = defaultdict(Counter)
    with compiled(Path(__file__).with_suffix(".c")) as library, \
            queries.own_database(arguments.keep) as connection:
        connection.run(f"LOAD '{library}'")
        queries.run_queries(connection, arguments, tallies)
        behaviour.run_queries(connection, arguments, tallies)
        run_remote_join(connection)
        missed = never_overruled(connection, library) if arguments.replay is None else []
    tally = sum(tallies.values(), Counter())
    print(f"{tally['passed']} passed, {tally['failed']} failed")
    require(not missed, f"these verdicts were never overruled: {', '.join(missed)}")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, QueryError) as failure:
        sys.exit(str(failure))
