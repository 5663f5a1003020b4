"""Ways to judge the eddy's rows, given the rows of a reference query that stock ran."""

from collections import Counter, defaultdict
from dataclasses import dataclass


class Mismatch(Exception):
    """The eddy's rows are not stock's."""


def _sample(rows):
    return str(rows.most_common(3))[:500]


def same_rows(reference, rows):
    expected, actual = Counter(reference), Counter(rows)
    if actual != expected:
        raise Mismatch(f"{len(rows)} rows, where stock has {len(reference)}\n"
                       f"missing: {_sample(expected - actual)}\n"
                       f"extra: {_sample(actual - expected)}")


@dataclass
class Slice:
    """Judges a stretch of an answer, within which tied rows may come in any order.

    The reference is the whole answer, with each row's rank in front. Without an ORDER BY,
    all rows tie.
    """

    offset: int
    limit: int
    with_ties: bool = False

    def __call__(self, reference, rows):
        peers = defaultdict(Counter)
        for row in reference:
            peers[int(row[0])][row[1:]] += 1
        ranks = sorted(int(row[0]) for row in reference)[self.offset:]
        wanted = ranks[:self.limit]
        if self.with_ties and wanted:
            wanted = [rank for rank in ranks if rank <= wanted[-1]]
        if len(rows) != len(wanted):
            raise Mismatch(f"{len(rows)} rows, where {len(wanted)} are due")
        for position, (rank, row) in enumerate(zip(wanted, rows), 1):
            if not peers[rank][row]:
                raise Mismatch(f"row {position} is {str(row)[:500]}\n"
                               f"where one of these is due: {_sample(+peers[rank])}")
            peers[rank][row] -= 1


@dataclass
class EachScan:
    """Judges each scan of a subquery apart. Every row starts with its scan's number."""

    judges: list

    def __call__(self, reference, rows):
        for number, judge in enumerate(self.judges):
            try:
                judge(*([row[1:] for row in answer if row[0] == str(number)]
                        for answer in (reference, rows)))
            except Mismatch as mismatch:
                raise Mismatch(f"in scan {number}: {mismatch}") from None
