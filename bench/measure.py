"""Time variants of a query side by side, on the server that psql reaches."""

import json
import subprocess
from dataclasses import dataclass, field

SESSION = """
LOAD 'adaptive_join';
SET jit = off;
SET max_parallel_workers_per_gather = 0;
SET work_mem = '256MB';
SET client_min_messages = warning;
SET seed = 0;
"""


@dataclass(frozen=True)
class Variant:
    query: str
    settings: dict[str, str] = field(default_factory=dict)  # without "adaptive_join."


@dataclass(frozen=True)
class Result:
    ms: float
    intermediates: int
    stored: int
    promotions: int
    demotions: int


def run(script: str) -> list[str]:
    """Return the one value that each statement with a result has."""
    done = subprocess.run(["psql", "-XqAt0", "-v", "ON_ERROR_STOP=1"], input=SESSION + script,
                          stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.split("\0")[:-1]


def _under(variant: Variant, statement: str) -> str:
    settings = {"enabled": "force", **variant.settings}
    commands = "".join(f"SET LOCAL adaptive_join.{name} = '{value}';"
                       for name, value in settings.items())
    return f"BEGIN; {commands} {statement}; COMMIT;\n"


def _check_answers(variants: list[Variant]) -> None:
    queries = sorted({variant.query for variant in variants})
    stock = [Variant(query, {"enabled": "off"}) for query in queries]
    answers = run("".join(_under(variant, variant.query) for variant in stock + variants))
    for variant, answer in zip(variants, answers[len(stock):], strict=True):
        if answer != answers[queries.index(variant.query)]:
            raise SystemExit(f"the answer is not stock's: {variant}")


def read_plan(text: str) -> Result:
    """Return the eddy's figures from the output of EXPLAIN (ANALYZE, FORMAT JSON)."""
    plan = json.loads(text)[0]
    node = plan["Plan"]
    while node.get("Custom Plan Provider") != "Eddy":
        if "Plans" not in node:
            raise SystemExit(f"no eddy ran: {text}")
        node = node["Plans"][0]
    return Result(plan["Execution Time"], node["Intermediate Tuples"],
                  node["Intermediate Tuples Stored"], node["Promotions"], node["Demotions"])


def alternate(variants: dict[str, Variant], runs: int) -> dict[str, list[Result]]:
    """Check each variant's answer, then run them in turn that many times."""
    _check_answers(list(variants.values()))
    one_round = "".join(
        _under(variant, f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {variant.query}")
        for variant in variants.values())
    results = [read_plan(text) for text in run(one_round * runs)]
    return {name: results[i::len(variants)] for i, name in enumerate(variants)}


def compare(variants: dict[str, Variant], runs: int) -> dict[str, Result]:
    """Return each variant's fastest run."""
    return {name: min(results, key=lambda result: result.ms)
            for name, results in alternate(variants, runs).items()}
