"""Time generated, ordinary statements with the extension off and on, and list the worst ratios."""

import argparse
import sys
from dataclasses import replace
from itertools import count, islice
from statistics import geometric_mean, median

from databases import run_program
from engines import Postgres
from ratios import AGAIN, FACTOR, FIRST, SIDES, SLACK_MS, Effort, Timing, run_with, time_both
from shop_database import SHOP
from statements import KINDS, SUBQUERY_KINDS, Statement, generate

ALL_KINDS = [*KINDS, *SUBQUERY_KINDS]


def parse_arguments() -> argparse.Namespace:
    parser = SHOP.parser(__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1, help="chooses the statements; default: %(default)s")
    add("--statements", type=int, default=300, metavar="N", help="default: %(default)s")
    add("--worst", type=int, default=15, metavar="N", help="how many to list; default: %(default)s")
    add("--show", type=int, metavar="NUMBER",
        help="print only this statement, with its times and both EXPLAIN ANALYZE outputs")
    add("--only", nargs="+", choices=ALL_KINDS, default=ALL_KINDS, metavar="KIND",
        help=f"pass over statements of other kinds than these: {', '.join(ALL_KINDS)}")
    options = SHOP.parse(parser, timeout=2)
    if not (options.statements > 0 and options.worst > 0):
        parser.error("--statements and --worst must be positive")
    if options.show is not None and options.show < 1:
        parser.error("statements are numbered from 1")
    return options


def time_one(connection: Postgres, statement: Statement, effort: Effort) -> Timing:
    if sys.stderr.isatty():
        print(f"Timing statement {statement.number}\x1b[K", end="\r", file=sys.stderr)
    try:
        return time_both(connection, statement, effort)
    except SystemExit as failure:
        sys.exit(f"statement {statement.number}: {failure}")


def survey(connection: Postgres, statements: list[Statement], listed: int) -> list[Timing]:
    """Return the timings, worst first. Those that are slow or will be listed are second ones."""
    timings = [time_one(connection, statement, FIRST) for statement in statements]
    repeated: set[int] = set()
    while True:
        timings.sort(key=lambda timing: -timing.ratio)
        doubtful = [place for place, timing in enumerate(timings)
                    if (place < listed or not timing.is_within)
                    and timing.statement.number not in repeated]
        if not doubtful:
            return timings
        for place in doubtful:
            first = timings[place]
            second = time_one(connection, first.statement, AGAIN)
            timings[place] = replace(second, is_wrong=first.is_wrong or second.is_wrong)
            repeated.add(first.statement.number)


def print_list(timings: list[Timing]) -> None:
    print(f"{'Number':>6} {'Kind':7} {'Tables':>6} {'Off, ms':>10} {'On, ms':>10} {'Ratio':>8} "
          f"{'Runs':>5}")
    for timing in timings:
        statement = timing.statement
        notes = ["slow"] * (not timing.is_within) + [f"{side} stopped" for side in timing.stopped]
        print(f"{statement.number:6} {statement.kind:7} {statement.tables:6} {timing.off_ms:10.3f} "
              f"{timing.on_ms:10.3f} {timing.ratio:8.2f} {timing.pairs:5}  {', '.join(notes)}"
              .rstrip())


def print_summary(timings: list[Timing]) -> None:
    print(f"Times are medians. Within means at most {FACTOR} times off's plus {SLACK_MS} ms.")
    print(f"{'Kind':7} {'Statements':>10} {'Off, ms':>8} {'On, ms':>8} {'Within':>7} "
          f"{'Median ratio':>12} {'Geometric mean':>14} {'Worst':>8}")
    for kind in [*ALL_KINDS, "all"]:
        if group := [timing for timing in timings if kind in ("all", timing.statement.kind)]:
            ratios = [timing.ratio for timing in group]
            print(f"{kind:7} {len(group):10} {median(timing.off_ms for timing in group):8.3f} "
                  f"{median(timing.on_ms for timing in group):8.3f} "
                  f"{sum(timing.is_within for timing in group) / len(group):7.1%} "
                  f"{median(ratios):12.2f} {geometric_mean(ratios):14.2f} {max(ratios):8.2f}")


def show(connection: Postgres, statement: Statement) -> Timing:
    print(f"{statement.sql};\n", flush=True)
    timing = time_one(connection, statement, AGAIN)
    for side in SIDES:
        plan = run_with(connection, side, f"EXPLAIN (ANALYZE, BUFFERS) {statement.sql}").rows
        print(f"adaptive_join.enabled = {side}")
        if plan is None:
            print("It reached the time limit, so this is only its plan.")
            plan = run_with(connection, side, f"EXPLAIN {statement.sql}").rows
        print(*(row[0] for row in plan or []), "", sep="\n")
    print_list([timing])
    return timing


def numbers(timings: list[Timing]) -> str:
    return ", ".join(map(str, sorted(timing.statement.number for timing in timings)))


def main() -> int:
    options = parse_arguments()
    SHOP.load()
    connection = SHOP.connect(options.library, options.timeout)
    if options.show:
        timings = [show(connection, generate(options.seed, options.show))]
    else:
        statements = (generate(options.seed, number) for number in count(1))
        chosen = (statement for statement in statements if statement.kind in options.only)
        timings = survey(connection, list(islice(chosen, options.statements)), options.worst)
        print(f"The worst ratios of {len(timings)} statements from seed {options.seed}")
        print_list(timings[:options.worst])
        print()
        print_summary(timings)
    connection.close()
    if stopped := numbers([timing for timing in timings if timing.stopped]):
        print(f"Stopped at the time limit, and so perhaps unchecked: {stopped}")
    wrong = numbers([timing for timing in timings if timing.is_wrong])
    print(f"WRONG ANSWERS: {wrong}" if wrong else "No answers differ.")
    return 1 if wrong else 0


if __name__ == "__main__":
    run_program(main)
