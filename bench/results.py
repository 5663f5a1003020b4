"""Write the benchmark's results as tables and a plot."""

import math
import subprocess
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

STOCK, EDDY, DUCKDB = "PostgreSQL", "Eddy", "DuckDB"
COLOURS = {EDDY: "#336791", DUCKDB: "#d9a400"}


@dataclass
class Result:
    workload: str
    setup: str
    query: str
    ms: dict[str, float] = field(default_factory=dict)  # by contender
    stopped: list[str] = field(default_factory=list)
    floor_ms: float = 0
    notes: list[str] = field(default_factory=list)
    is_wrong: bool = False

    def speedup(self, contender: str) -> float:
        return self.ms[STOCK] / self.ms[contender]

    @property
    def heading(self) -> str:
        return f"{self.workload}, {self.setup}"


def _time(result: Result, contender: str) -> str:
    if contender not in result.ms:
        return "-"
    return f"{'>' * (contender in result.stopped)}{result.ms[contender]:,.1f}"


def progress_line(result: Result) -> str:
    times = ", ".join(f"{name} {_time(result, name)}" for name in result.ms)
    return f"{times} ms; {result.speedup(EDDY):.2f}x {'; '.join(result.notes)}".rstrip()


def _row(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(map(_row, [header, ["---"] + ["---:"] * (len(header) - 1), *rows]))


def _mean(results: list[Result], contender: str) -> str:
    ratios = [result.speedup(contender) for result in results if contender in result.ms]
    bound = ">" * any(STOCK in result.stopped for result in results)
    return f"{bound}{geometric_mean(ratios):.2f}×" if ratios else "-"


def _total(results: list[Result], contender: str) -> float:
    return sum(result.ms[contender] for result in results)


def _groups(results: list[Result]) -> dict[str, list[Result]]:
    return {heading: list(group)
            for heading, group in groupby(results, lambda result: result.heading)}


def summary(results: list[Result]) -> str:
    """Speed-ups over PostgreSQL: in geometric mean, at worst, and in total time."""
    return _table(
        ["Workload", "Queries", EDDY, "Its worst", "In total", DUCKDB],
        [[heading, str(len(group)), _mean(group, EDDY),
          f"{min(result.speedup(EDDY) for result in group):.2f}×",
          f"{_total(group, STOCK) / _total(group, EDDY):.2f}×", _mean(group, DUCKDB)]
         for heading, group in _groups(results).items()])


def _details(heading: str, results: list[Result]) -> str:
    contenders = [STOCK, *COLOURS]
    return f"## {heading}\n\n" + _table(
        ["Query", *contenders, "Floor", "Speed-up", "Notes"],
        [[result.query, *(_time(result, name) for name in contenders), f"{result.floor_ms:,.1f}",
          f"{result.speedup(EDDY):.2f}×", "; ".join(result.notes)] for result in results])


def _label(text: str) -> str:
    """gnuplot interprets nothing between single quotes."""
    return "'" + " ".join(text.split()).replace("'", "''") + "'"


def _panel(heading: str, results: list[Result]) -> str:
    names = [name for name in COLOURS if any(name in result.ms for result in results)]
    labels = ", ".join(f"{_label(result.query)} {i}" for i, result in enumerate(results))
    series = ", ".join(f"'-' with points pt 7 lc rgb '{COLOURS[name]}' title '{name}'"
                       for name in names)
    ratios = {name: [(i, result.speedup(name)) for i, result in enumerate(results)
                     if name in result.ms] for name in names}
    data = "".join("".join(f"{i} {ratio}\n" for i, ratio in ratios[name]) + "e\n" for name in names)
    values = [ratio for name in names for _, ratio in ratios[name]] + [1.0]
    low, high = min(values) / 1.5, 10 ** math.ceil(math.log10(max(values) * 1.2))
    return (f"set title {_label(heading)}\nset xtics ({labels})\n"
            f"plot [-0.6:{len(results) - 0.4}] [{low}:{high}] 1 lc rgb 'black' title '{STOCK}', "
            f"{series}\n{data}")


def write(results: list[Result], method: str, folder: Path) -> None:
    groups = _groups(results)
    (folder / "results.md").write_text("\n".join([
        "# Benchmark results\n", method + "\n", summary(results),
        "![The speed-up of each query](results.svg)\n", "Times are in milliseconds.\n",
        *(_details(*group) for group in groups.items())]))
    script = f"""
        set terminal svg size 1000,{340 * len(groups)} background "white" noenhanced
        set multiplot layout {len(groups)},1
        set logscale y
        set ylabel "speed-up"
        set xtics rotate by -40 scale 0
        set grid
        set key outside right top
        """ + "".join(_panel(*group) for group in groups.items())
    with open(folder / "results.svg", "w") as plot:
        subprocess.run(["gnuplot"], input=script, stdout=plot, text=True, check=True)
