"""Compare the answers of two engines."""

import math
import re

from engines import Rows

# A sum of floats depends on the order of addition.
TOLERANCE = 1e-9


def _same_field(a: str, b: str, exactly: bool) -> bool:
    if a == b or (not exactly and a.rstrip() == b.rstrip()):
        return True
    try:
        return ((not exactly or "." in a) and
                math.isclose(float(a), float(b), rel_tol=TOLERANCE if exactly else 1e-6))
    except ValueError:
        return False


def _sort_key(row: list[str]) -> list[str]:
    return [f"{float(field):.6g}" if re.fullmatch(r"-?\d+\.\d+", field) else field.rstrip()
            for field in row]


def agree(query: str, a: Rows, b: Rows, exactly: bool = True) -> bool:
    """Another product need not agree exactly: it pads and rounds in its own way."""
    if not re.search(r"\bORDER\s+BY\b[^()]*$", query, re.IGNORECASE):
        a, b = sorted(a, key=_sort_key), sorted(b, key=_sort_key)
    return len(a) == len(b) and all(
        len(x) == len(y) and all(_same_field(*fields, exactly) for fields in zip(x, y))
        for x, y in zip(a, b))
