"""Compare reports, allowing for what any change of plan may alter."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import Callable

from answers import Mismatch, same_rows


def exact(text):
    return text


def by_value(text):
    """Any of several equal numbers may stand for a group, or be its minimum."""
    return text if text in (None, "NaN") else Decimal(text)


def as_bag(text):
    """An aggregate without ORDER BY may list its values in any order."""
    return text and tuple(sorted(re.split(r'[][{},|]\s*', text)))


def roughly(text):
    """The last digits of a float depend on the order of addition."""
    return text and float(text)


@dataclass(frozen=True)
class Output:
    sql: str
    reading: Callable = exact


def _are_close(expected, actual):
    if expected is None or actual is None:
        return expected is actual
    return math.isclose(expected, actual, rel_tol=1e-6, abs_tol=1e-6)


@dataclass
class SameReport:
    outputs: list
    is_ordered: bool = False

    def _split(self, row):
        """Return what must be equal, and what must be close."""
        values = [(output.reading is roughly, output.reading(text))
                  for output, text in zip(self.outputs, row, strict=True)]
        return (tuple(value for is_rough, value in values if not is_rough),
                [value for is_rough, value in values if is_rough])

    def __call__(self, reference, rows):
        if reference == rows or not self.is_ordered and Counter(reference) == Counter(rows):
            return
        expected, actual = ([self._split(row) for row in answer] for answer in (reference, rows))
        same_rows([row for row, _ in expected], [row for row, _ in actual])
        for position, (due, given) in enumerate(zip(expected, actual) if self.is_ordered else ()):
            if due[0] != given[0]:
                raise Mismatch(f"row {position + 1} is {given}, where stock has {due}"[:1000])
        floats = defaultdict(list)
        for row, values in expected:
            floats[row].append(values)
        for row, values in actual:
            if not any(all(map(_are_close, due, values)) for due in floats[row]):
                raise Mismatch(f"{values}, where stock has {floats[row]}, in {row}"[:1000])
