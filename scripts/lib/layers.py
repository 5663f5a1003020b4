"""Check that the source's layers depend one way, and that no files of eddy/ form a circle.

A file depends on another if it includes it, or names a function or table that the other
defines. A C file and the header of the same name count as one.
"""

import argparse
import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Lowest first. A file is in the layer whose name is the longest beginning of its path.
LAYERS = (
    "", "store/", "expr/", "source/", "keyed/", "operator/", "parallel/", "aggregate/", "policy/",
    "stats/", "eddy/core/", "eddy/input/", "eddy/flow/", "eddy/step/", "eddy/sink/",
    "eddy/parallel/", "eddy/", "node/", "script/", "diagram/", "planner/", "continuous/",
    "estimate/", "adaptive_join.c",
)
# A new folder in one of these needs a layer of its own.
DIVIDED = ("", "eddy/")
WITHOUT_CIRCLES = "eddy/"

COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# The layout puts a function's name, and a table's "const", at the start of a line.
DEFINITION = re.compile(r"^(?:(aj_\w+)\(|const \w+ (aj_\w+) =)", re.MULTILINE)
NAME = re.compile(r"\baj_\w+")

# For each file, this has the files that it depends on, each with one reason.
Graph = dict[str, dict[str, str]]


def layer_of(file: str) -> str:
    return max((layer for layer in LAYERS if file.startswith(layer)), key=len)


def read_graph(source: Path) -> Graph:
    texts = {path.relative_to(source).as_posix(): path.read_text()
             for path in sorted(source.rglob("*.[ch]"))}
    code = {file: COMMENT_OR_STRING.sub("", text) for file, text in texts.items()}
    homes = {function or table: file
             for file, text in code.items() for function, table in DEFINITION.findall(text)}
    graph: Graph = {}
    for file, text in texts.items():
        graph[file] = {other: "includes it" for other in INCLUDE.findall(text) if other in texts}
        # A header names the functions that it declares, which is no use of them.
        uses = re.sub(r"^extern [^;]*;", "", code[file], flags=re.MULTILINE)
        for name in sorted(homes.keys() & NAME.findall(uses)):
            graph[file][homes[name]] = f"uses {name}"
    return graph


def misplaced(graph: Graph) -> list[str]:
    return [f"{file} is in a folder that has no layer" for file in graph
            if layer_of(file) in DIVIDED and "/" in file.removeprefix(layer_of(file))
            and not file.startswith("compat/")]


def upward(graph: Graph) -> list[str]:
    return [f"{file} is beneath {other}, but {reason}"
            for file, others in graph.items() for other, reason in others.items()
            if LAYERS.index(layer_of(other)) > LAYERS.index(layer_of(file))]


def circles(graph: Graph) -> list[str]:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for file, others in graph.items():
        if file.startswith(WITHOUT_CIRCLES):
            sorter.add(file[:-2], *(other[:-2] for other in others if other[:-2] != file[:-2]))
    try:
        sorter.prepare()
    except CycleError as error:
        return ["these files form a circle: " + " -> ".join(reversed(error.args[1]))]
    return []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the src folder")
    graph = read_graph(parser.parse_args().source)
    if not graph:
        parser.error("the folder has no C files")
    findings = misplaced(graph) + upward(graph) + circles(graph)
    for finding in findings:
        print(finding)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
