"""Load a benchmark's own database unless it is there already, and connect to it."""

import argparse
import hashlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from engines import Postgres, literal, psql

FOLDER = Path(__file__).resolve().parent

# This undoes a server's own tuning for one session, but keeps what PGOPTIONS asks for.
DEFAULTS = """
    SELECT set_config(name, boot_val, false) FROM pg_settings
    WHERE context = 'user' AND source NOT IN ('default', 'override', 'client', 'session')
      AND (category ~ '^(Query Tuning|Resource Usage)' OR name ~ '^adaptive_join[.]')"""


class Database:
    """The database of the command bench/NAME, which the first script fills with the others."""

    def __init__(self, command: str, scripts: list[str]) -> None:
        self._command, self._scripts = f"bench/{command}", scripts
        self._name = f"adaptive_join_{command}"

    def parser(self, description: str | None) -> argparse.ArgumentParser:
        # The shell script looks for --existing, so it must not be abbreviated.
        return argparse.ArgumentParser(self._command, description=description, allow_abbrev=False)

    def parse(self, parser: argparse.ArgumentParser, timeout: float) -> argparse.Namespace:
        """Add the options that connect() needs, and read them all."""
        add = parser.add_argument
        add("--timeout", type=float, default=timeout,
            help="seconds for one run; default: %(default)s")
        add("--existing", action="store_true",
            help="use the server that the PG* variables name, and keep the database "
                 f"{self._name} there")
        add("--library", metavar="FILE",
            help="what to LOAD, with --existing; default: adaptive_join")
        options = parser.parse_args()
        if not 0 < options.timeout < 1e6:
            parser.error("--timeout must be positive")
        if options.library is not None and not options.existing:
            parser.error("--library needs --existing")
        options.library = options.library or "adaptive_join"
        return options

    def load(self, *variables: str) -> None:
        """The database's comment says that it is ours, and what has filled it.

        A variable is psql's, as NAME=VALUE.
        """
        digest = hashlib.sha256(b"".join((FOLDER / name).read_bytes() for name in self._scripts)
                                + " ".join(variables).encode())
        mark = f"Made by {self._command}"
        finished = f"{mark} from {digest.hexdigest()[:16]}"
        home = os.environ.get("PGDATABASE", "postgres")
        found = psql(home, "-c", "SELECT shobj_description(oid, 'pg_database') FROM pg_database "
                                 f"WHERE datname = {literal(self._name)}")
        if found == [finished]:
            return
        if found and not found[0].startswith(mark):
            sys.exit(f"the database {self._name} exists, but {self._command} did not make it")
        print(f"Loading the database {self._name}", file=sys.stderr)
        if found:
            psql(home, "-c", f"DROP DATABASE {self._name}")
        comment = f"COMMENT ON DATABASE {self._name} IS "
        psql(home, "-c", f"CREATE DATABASE {self._name} TEMPLATE template0",
             "-c", comment + literal(mark))
        psql(self._name, *(f"--set={variable}" for variable in variables),
             "-f", self._scripts[0], "-c", comment + literal(finished), folder=FOLDER)

    def connect(self, library: str, timeout: float) -> Postgres:
        connection = Postgres(self._name, {}, library)
        setting = "SELECT 1 FROM pg_settings WHERE name = 'adaptive_join.enabled'"
        if not connection.run(setting).rows:
            sys.exit(f"{library} is not adaptive_join")
        connection.run(DEFAULTS)
        connection.run(f"SET statement_timeout = {max(round(1000 * timeout), 1)}")
        return connection


def run_program(main: Callable[[], int]) -> None:
    # A reader such as head may leave early.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as failure:
        sys.exit(f"{failure.cmd[0]} failed")
