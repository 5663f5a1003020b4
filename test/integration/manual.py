#!/usr/bin/env python3
"""Run the SQL in the README and in docs/. Start this through scripts/shards.

Each page starts from the tables of scripts/demo. A block of text or Mermaid shows part of what
the SQL before it prints; its lines must come in that order, with any numbers. Neighbours
that differ only in their numbers count as one.
"""

import os
import re
import subprocess
import sys
from functools import partial
from itertools import groupby
from pathlib import Path

from checks import require, run_checks
from psql import Connection
from servers import server

TOP = Path(__file__).resolve().parents[2]
SHARD = Path(os.environ["PGHOST"]).with_name("shard1")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
MARK = "-- next block --"


def run_in_shop(script):
    done = subprocess.run(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", "shop"], input=script,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    require(done.returncode == 0, done.stdout[-500:])
    return done.stdout


def examples_of(page):
    """Pairs of SQL and what it is shown to print. The SQL for Citus is left to citus.py."""
    text = (page.read_text().partition("\n## Citus\n")[0]
            .replace("host 'shard1.example.com', dbname 'shop'",
                     f"host '{SHARD}', dbname 'postgres'"))
    examples = []
    for language, body in BLOCK.findall(text):
        if language == "sql":
            require("example.com" not in body, "an example names a host")
            examples.append([body, ""])
        elif language in ("text", "mermaid") and examples:
            examples[-1][1] += body
    return examples


def masked(text):
    lines = (re.sub(r"\d+(\.\d+)?", "N", line).strip() for line in text.splitlines())
    return [line for line, _ in groupby(lines) if line != "..."]


def try_page(page):
    examples = examples_of(page)
    with Connection() as connection:
        connection.run("DROP DATABASE IF EXISTS shop; CREATE DATABASE shop")
    run_in_shop("CREATE EXTENSION adaptive_join;")
    if not any("CREATE TABLE orders" in sql for sql, _ in examples):
        run_in_shop((TOP / "scripts/lib/demo.sql").read_text())
    outputs = run_in_shop(f"\\warn '{MARK}'\n".join(sql for sql, _ in examples)).split(MARK)
    for (sql, shown), output in zip(examples, outputs, strict=True):
        printed = iter(masked(output))
        for line in masked(shown):
            require(line in printed, f"no line {line!r} is in its place in:\n{sql}{output}")


CHECKS = {f"check_{page.stem}": partial(try_page, page)
          for page in [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))] if examples_of(page)}

if __name__ == "__main__":
    with server("shared_preload_libraries = 'adaptive_join, pg_stat_statements'",
                "adaptive_join.seed = 1", "jit = off"):
        status = run_checks({"__doc__": __doc__, **CHECKS})
    sys.exit(status)
