"""Load the shop's database unless it is there already, and connect to it."""

import hashlib
import os
import sys
from pathlib import Path

from engines import Postgres, literal, psql

DATABASE = "adaptive_join_ordinary"
MARK = "Made by bench/ordinary"
FOLDER = Path(__file__).resolve().parent
SCRIPTS = ["shop.sql", "workloads/prelude.sql"]

# This undoes a server's own tuning for one session, but keeps what PGOPTIONS asks for.
DEFAULTS = """
    SELECT set_config(name, boot_val, false) FROM pg_settings
    WHERE context = 'user' AND source NOT IN ('default', 'override', 'client', 'session')
      AND (category ~ '^(Query Tuning|Resource Usage)' OR name ~ '^adaptive_join[.]')"""


def load() -> None:
    """The database's comment says that it is ours, and which scripts have filled it."""
    digest = hashlib.sha256(b"".join((FOLDER / name).read_bytes() for name in SCRIPTS))
    finished = f"{MARK} from {digest.hexdigest()[:16]}"
    home = os.environ.get("PGDATABASE", "postgres")
    found = psql(home, "-c", "SELECT shobj_description(oid, 'pg_database') FROM pg_database "
                             f"WHERE datname = {literal(DATABASE)}")
    if found == [finished]:
        return
    if found and not found[0].startswith(MARK):
        sys.exit(f"the database {DATABASE} exists, but bench/ordinary did not make it")
    print(f"Loading the database {DATABASE}", file=sys.stderr)
    if found:
        psql(home, "-c", f"DROP DATABASE {DATABASE}")
    comment = f"COMMENT ON DATABASE {DATABASE} IS "
    psql(home, "-c", f"CREATE DATABASE {DATABASE} TEMPLATE template0",
         "-c", comment + literal(MARK))
    psql(DATABASE, "-f", SCRIPTS[0], "-c", comment + literal(finished), folder=FOLDER)


def connect(library: str, timeout: float) -> Postgres:
    connection = Postgres(DATABASE, {}, library)
    if not connection.run("SELECT 1 FROM pg_settings WHERE name = 'adaptive_join.enabled'").rows:
        sys.exit(f"{library} is not adaptive_join")
    connection.run(DEFAULTS)
    connection.run(f"SET statement_timeout = {max(round(1000 * timeout), 1)}")
    return connection
