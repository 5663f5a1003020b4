"""Run and time one query at a time, in PostgreSQL or in DuckDB."""

import csv
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

Rows = list[list[str]]

PSQL = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]
SEPARATOR = "\x1f"
END_OF_REPLY = "\x1e"
TIMED_OUT = "57014"


@dataclass(frozen=True)
class Run:
    ms: float
    rows: Rows | None  # None if it was stopped at the time limit


def psql(database: str, *arguments: str, folder: Path | None = None) -> list[str]:
    """Return the lines that one call prints."""
    done = subprocess.run([*PSQL, "-v", "ON_ERROR_STOP=1", "-d", database, *arguments],
                          cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Postgres:
    """One connection, which keeps its settings and caches between queries."""

    def __init__(self, database: str, settings: dict[str, str],
                 library: str = "adaptive_join") -> None:
        self._psql = subprocess.Popen(
            [*PSQL, "-F", SEPARATOR, "-v", "VERBOSITY=verbose", "-d", database], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.run(f"LOAD {literal(library)}")
        for name, value in settings.items():
            self.run(f"SELECT set_config({literal(name)}, {literal(value)}, false)")

    def close(self) -> None:
        self._psql.communicate()

    def run(self, sql: str) -> Run:
        assert self._psql.stdin and self._psql.stdout
        self._psql.stdin.write(f"\\timing on\n{sql.rstrip().rstrip(';')}\n;\n\\timing off\n"
                               f"\\echo {END_OF_REPLY} :SQLSTATE\n")
        self._psql.stdin.flush()
        lines = []
        while (line := self._psql.stdout.readline()) and not line.startswith(END_OF_REPLY):
            lines.append(line.removesuffix("\n"))
        state = line.removeprefix(END_OF_REPLY).strip()
        if state not in ("00000", TIMED_OUT):
            raise SystemExit("\n".join([f"this failed: {sql}", *lines]))
        rows = [row.split(SEPARATOR) for row in lines[:-1]]
        return Run(float(lines[-1].split()[1]), None if state == TIMED_OUT else rows)

    def explain(self, query: str, options: str) -> dict[str, Any] | None:
        """Return the top node of the plan, or None after a time-out."""
        rows = self.run(f"EXPLAIN ({options}, FORMAT JSON) {query}").rows
        if rows is None:
            return None
        plan: dict[str, Any] = json.loads("\n".join(row[0] for row in rows))[0]["Plan"]
        return plan


class DuckDB:
    """The shell, on its own copy of a database's tables."""

    COLUMNS = """
        SELECT format('%I', relname),
               string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', '
                          ORDER BY attnum),
               string_agg(format('%I::text', attname), ', ' ORDER BY attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        WHERE relkind IN ('r', 'p') AND NOT relispartition
          AND relnamespace = 'public'::regnamespace
        GROUP BY 1"""

    def __init__(self, program: str, database: str, folder: Path) -> None:
        self._shell = [program, "-bail", str(folder / f"{database}.duckdb")]
        rows = folder / "rows.csv"
        for line in psql(database, "-F", SEPARATOR, "-c", self.COLUMNS):
            table, columns, as_text = line.split(SEPARATOR)
            psql(database, "-o", str(rows),
                 "-c", f"COPY (SELECT {as_text} FROM {table}) TO STDOUT (FORMAT csv)")
            subprocess.run(self._shell, check=True, text=True, input=f"""
                CREATE TABLE {table} ({columns});
                COPY {table} FROM {literal(str(rows))}
                    (FORMAT csv, AUTO_DETECT false, HEADER false, DELIMITER ',', QUOTE '"',
                     ESCAPE '"', NEW_LINE '\\n', ALLOW_QUOTED_NULLS false);""")

    def typical(self, query: str, threads: int, runs: int, timeout: float) -> Run | None:
        """Return the median after a warm-up, or None if DuckDB cannot run the query."""
        script = (f"SET threads = {threads};\n.mode csv\n.headers off\n.nullvalue ''\n.timer on\n"
                  + f"{query.rstrip().rstrip(';')}\n;\n" * (runs + 1))
        try:
            done = subprocess.run(self._shell, input=script, capture_output=True, text=True,
                                  timeout=(runs + 1) * timeout)
        except subprocess.TimeoutExpired:
            return Run(1000 * timeout, None)
        if done.returncode != 0:
            return None
        parts = re.split(r"^Run Time \(s\): real ([\d.]+) .*\n", done.stdout, flags=re.MULTILINE)
        # Its timer counts whole milliseconds.
        return Run(max(1000 * median(map(float, parts[3::2])), 1),
                   list(csv.reader(parts[0].splitlines())))
