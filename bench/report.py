"""Write the experiments' results as a page of tables and one plot."""

import os
import platform
import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from measure import run


@dataclass(frozen=True)
class Experiment:
    title: str
    description: str
    header: list[str]
    rows: list[list[str]]
    axis: str
    points: dict[str, list[float]]  # one value makes a bar, several a box


def _paragraph(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 84, break_on_hyphens=False) + "\n"


def as_markdown(experiment: Experiment) -> str:
    rule = ["---"] + ["---:"] * (len(experiment.header) - 1)
    table = "".join(f"| {' | '.join(row)} |\n" for row in [experiment.header, rule,
                                                           *experiment.rows])
    return f"## {experiment.title}\n\n{_paragraph(experiment.description)}\n{table}"


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = run("SHOW server_version;")[0].split()[0]
    return (f"PostgreSQL {version} on {os.cpu_count()} cores of "
            f"{model[1] if model else platform.machine()}")


def _method() -> str:
    return _paragraph(f"""
        `bench/experiments docs` generates the data, runs the queries and writes this page.
        Times are the best of alternating runs in one process, with a warm cache, and every
        answer is checked against stock's. An intermediate tuple is a join result that still
        lacks some input. These figures are from {hardware()}.""")


def _panel(experiment: Experiment) -> str:
    points = experiment.points
    labels = ", ".join(f'"{label}" {i}' for i, label in enumerate(points))
    style = "boxplot" if any(len(values) > 1 for values in points.values()) else "boxes"
    series = ", ".join(f"'-' using ({i}):1 with {style} lc rgb '#336791'"
                       for i in range(len(points)))
    data = "".join("".join(f"{value}\n" for value in values) + "e\n" for values in points.values())
    return (f'set title "{experiment.title}"\nset ylabel "{experiment.axis}"\n'
            f"set xtics ({labels})\nplot [-0.6:{len(points) - 0.4}] [0:*] {series}\n{data}")


def write(experiments: list[Experiment], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "experiments.md").write_text("\n".join([
        "# Eddy experiments\n", _method(), "![The results as plots](experiments.svg)\n",
        *map(as_markdown, experiments)]))
    script = f"""
        set terminal svg size 1000,{300 * ((len(experiments) + 1) // 2)} background "white"
        set multiplot layout {(len(experiments) + 1) // 2},2
        set style fill solid 0.6
        set boxwidth 0.6
        set xtics scale 0
        set grid ytics
        unset key
        """ + "".join(map(_panel, experiments))
    with open(folder / "experiments.svg", "w") as plot:
        subprocess.run(["gnuplot"], input=script, stdout=plot, text=True, check=True)
