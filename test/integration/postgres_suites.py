#!/usr/bin/env python3
"""Run PostgreSQL's own regression and isolation suites with the eddy off and forced.

Takes a PostgreSQL tree in which "make" has been run, of the server's version. The two runs may
differ only in plan text, and in the order of rows that the query leaves open.
"""

import argparse
import difflib
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from psql import Connection

SUITES = {"regress": "installcheck-parallel", "isolation": "installcheck"}
RULE = re.compile(r"-+(\+-+)*")
PLAN_IN_MESSAGE = re.compile(r"^INFO:  .*\n  Output: .*\n(  .*\n)*", re.MULTILINE)
FOOTER = re.compile(r"\(\d+ rows?\)")


@dataclass
class Result:
    statement: str
    columns: list
    rows: list

    def is_plan(self, explainers):
        return self.columns == ["QUERY PLAN"] or any(word in self.statement for word in explainers)

    def sort_columns(self):
        """The output columns that the statement's ORDER BY begins with."""
        outermost = self.statement
        while (shorter := re.sub(r"\([^()]*\)", "[]", outermost)) != outermost:
            outermost = shorter
        _, found, clause = outermost.rpartition("order by ")
        if not found:
            return []
        columns = []
        for item in re.split(r" limit | offset | for |;", clause)[0].split(","):
            name = re.sub(r" (asc|desc|nulls|using|collate)\b.*", "", item.strip()).split(".")[-1]
            if name.isdigit():
                columns.append(int(name) - 1)
            elif self.columns.count(name) == 1:
                columns.append(self.columns.index(name))
            else:
                # There is no telling which rows are tied, so all must keep their places.
                return list(range(len(self.columns)))
        return columns

    def normal_form(self):
        keys = self.sort_columns()
        order = [" | ".join(row[key] for key in keys if key < len(row)) for row in self.rows]
        return ([" | ".join(self.columns)] + sorted(" | ".join(row) for row in self.rows)
                + [f"in order: {key}" for key in order if keys])


def cells(line):
    return [cell.strip() for cell in line.split("|")]


def explaining_functions(text):
    """The test's own functions that report on the plan of a query."""
    definitions = re.findall(r"create (?:or replace )?function (\w+)[^$;]*\$\$(.*?)\$\$",
                             text.lower(), re.DOTALL)
    return [f"{name}(" for name, body in definitions if "explain" in body]


def is_complete(statement):
    return statement and statement[-1].endswith(";") and "".join(statement).count("$$") % 2 == 0


def normal_form(path):
    """Return a test's output without what a change of plan may change."""
    text = path.read_text(errors="backslashreplace").replace(str(path.parent), "results")
    text = PLAN_IN_MESSAGE.sub("INFO:  <plan>\n", text)
    lines, explainers = text.splitlines(), ["explain", *explaining_functions(text)]
    output, statement, position = [], [], 0
    while position < len(lines):
        line, rest = lines[position], lines[position + 1:position + 2]
        end = None
        if rest and RULE.fullmatch(rest[0]) and len(rest[0]) == len(line) and line[:2] != "--":
            end = next((n for n in range(position, len(lines))
                        if FOOTER.fullmatch(lines[n]) or not lines[n]), None)
        if end is None:
            if is_complete(statement) and not line.startswith("NOTICE:"):
                statement = []
            statement.append(line.partition("--")[0].strip().lower())
            output.append(line)
            position += 1
            continue
        result = Result(" ".join(statement), cells(line),
                        [cells(row) for row in lines[position + 2:end]])
        output += ["<plan>"] if result.is_plan(explainers) else result.normal_form()
        statement, position = [], end + 1
    return output


def run_suite(tree, suite, enabled, output):
    """Run a suite, whose own verdicts do not count, and return its output files by name."""
    with Connection() as connection:
        connection.run(f"ALTER SYSTEM SET adaptive_join.enabled = {enabled}")
        connection.run("SELECT pg_reload_conf()")
    output.mkdir()
    # The server, which may run as another user, writes some of the output files.
    subprocess.run(["make", "-s", "-C", tree / "src/test" / suite, SUITES[suite],
                    f"EXTRA_REGRESS_OPTS=--outputdir={output} --bindir= "],
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, umask=0, check=False)
    return {path.stem: path for path in (output / "results").glob("*.out")}


def compare(suite, stock, forced):
    """Print the differences, and return the number of tests that have any."""
    if not stock or stock.keys() != forced.keys():
        sys.exit(f"the {suite} suite did not run to its end")
    with_eddies = sum("Custom Scan (Eddy)" in path.read_text(errors="ignore")
                      for path in forced.values())
    failed = 0
    for name in sorted(stock):
        diff = list(difflib.unified_diff(normal_form(stock[name]), normal_form(forced[name]),
                                         f"{name}, off", f"{name}, forced", n=8, lineterm=""))
        if diff:
            print("\n".join(diff))
            failed += 1
    print(f"{suite}: {len(stock) - failed} tests agree, {failed} differ, "
          f"{with_eddies} print a plan with an eddy")
    if suite == "regress" and with_eddies == 0:
        sys.exit("no eddy was planned")
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--suite", choices=SUITES, help="default: both")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the output there")
    arguments = parser.parse_args()
    with Connection() as connection:
        connection.run("LOAD 'adaptive_join'")
        connection.run("ALTER SYSTEM SET session_preload_libraries = adaptive_join")
        connection.run("SELECT pg_reload_conf()")
    failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        os.chmod(folder, 0o755)
        for suite in [arguments.suite] if arguments.suite else SUITES:
            failed += compare(suite, *(
                run_suite(arguments.tree, suite, enabled, folder / f"{suite}_{enabled}")
                for enabled in ("off", "force")))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
