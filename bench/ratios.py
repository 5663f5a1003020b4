"""Time a statement with the extension off and on, and check that the answers agree."""

from dataclasses import dataclass
from statistics import median

from answers import agree
from engines import Postgres, Rows, Run
from statements import Statement

SIDES = ("off", "on")
FACTOR, SLACK_MS = 1.2, 0.05


@dataclass(frozen=True)
class Effort:
    """Pairs of runs go on within these bounds until they have taken the time."""

    fewest: int
    most: int
    ms: float


FIRST = Effort(2, 15, 60)
AGAIN = Effort(7, 101, 400)


@dataclass(frozen=True)
class Timing:
    statement: Statement
    off_ms: float
    on_ms: float
    pairs: int
    stopped: list[str]  # These sides reached the time limit in some run.
    is_wrong: bool

    @property
    def ratio(self) -> float:
        return self.on_ms / self.off_ms

    @property
    def is_within(self) -> bool:
        return self.stopped != ["on"] and self.on_ms <= FACTOR * self.off_ms + SLACK_MS


def run_with(connection: Postgres, side: str, sql: str) -> Run:
    # A very short time limit can stop even a SET.
    while connection.run(f"SET adaptive_join.enabled = {side}").rows is None:
        pass
    return connection.run(sql)


def _same(statement: Statement, a: Rows, b: Rows) -> bool:
    if not statement.is_determined:
        return len(a) == len(b)
    return a == b or agree(statement.sql, a, b)


def time_both(connection: Postgres, statement: Statement, effort: Effort) -> Timing:
    """Both sides share one backend, and so its caches and its processor."""
    runs: dict[str, list[Run]] = {side: [] for side in SIDES}
    spent = 0.0
    for pairs in range(effort.most + 1):
        for side, own in runs.items():
            own.append(run_with(connection, side, statement.sql))
            spent += own[-1].ms
        if any(all(run.rows is None for run in own) for own in runs.values()):
            if effort is FIRST or pairs > 0:
                break
        elif pairs >= effort.fewest and spent >= effort.ms:
            break

    # The first pair only warms the caches, unless there is no other.
    off_ms, on_ms = (median(run.ms for run in own[1:] or own) for own in runs.values())
    answers = [run.rows for own in runs.values() for run in own if run.rows is not None]
    return Timing(statement, off_ms, on_ms, max(pairs, 1),
                  [side for side, own in runs.items() if any(run.rows is None for run in own)],
                  not all(_same(statement, answers[0], rows) for rows in answers[1:]))
