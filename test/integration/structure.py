#!/usr/bin/env python3
"""Test the rules that keep the source in shape: its layers, and who may write what."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from checks import require, run_checks

TOP = Path(__file__).resolve().parents[2]

# Each has a file, a line to add to it, and what the check of the layers must then say.
BREACHES = (
    ("store/batch.c", '#include "expr/expr.h"', "store/batch.c is beneath expr/expr.h"),
    ("eddy/input/build.c", "void f(void) { aj_drive_drop(0); }", "but uses aj_drive_drop"),
    ("eddy/core/frame.c", "void *p = &aj_parallel_hooks;", "but uses aj_parallel_hooks"),
    ("eddy/input/distinct.c", "void f(void) { aj_input_build(0, 0); }", "form a circle"),
    ("eddy/more/new.c", "", "has no layer"),
)

WRITER = """#include "postgres.h"
#include "eddy/core/verdicts.h"
void write_it(AjEddy *eddy, AjPolicy *policy, AjReadySet *ready_set, AjProbeModel *probe,
              const AjTree *tree)
{
%s
}
"""
READ_ONLY = (
    "policy->model.facts", "policy->model.facts->driver", "policy->model.facts->switches_driver",
    "policy->model.facts->streams.words[0]", "policy->model.facts->can_look_up.words[0]",
    "policy->model.plan", "policy->model.plan->drivers.words[0]", "ready_set->nchoices",
    "ready_set->done.words[0]", "ready_set->choices", "ready_set->choices[0].kind",
    "ready_set->choices[0].target", "ready_set->choices[0].probe", "probe->input",
    "probe->keys.words[0]", "probe->lookup", "probe->param_scan", "tree->ends[0].input",
    "policy->model.plan->inputs[0].role", "policy->model.plan->inputs[0].lookups[0].unique",
    "policy->model.plan->conditions[0].inputs.words[0]",
    "eddy->status->mode", "eddy->status->phase", "eddy->inputs[0].remaining->next_row",
)


def layer_findings(source):
    return subprocess.run([sys.executable, TOP / "scripts/lib/layers.py", source],
                          capture_output=True, text=True)


def check_layers():
    done = layer_findings(TOP / "src")
    require(done.returncode == 0, done.stdout + done.stderr)
    for file, line, complaint in BREACHES:
        with tempfile.TemporaryDirectory() as folder:
            source = shutil.copytree(TOP / "src", Path(folder, "src"))
            (source / file).parent.mkdir(exist_ok=True)
            with open(source / file, "a") as changed:
                print(line, file=changed)
            done = layer_findings(source)
        require(done.returncode == 1 and complaint in done.stdout,
                f"{line!r} in {file} gave: {done.stdout}{done.stderr}")


def check_read_only():
    """The compiler must refuse each of those assignments, and allow one to a statistic."""
    fields = (*READ_ONLY, "probe->fanout")
    first_line = WRITER[:WRITER.index("%s")].count("\n") + 1
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "writer.c")
        source.write_text(WRITER % "\n".join(f"{field} = 0;" for field in fields))
        errors = subprocess.run([TOP / "test/library/compile.sh", source, f"{folder}/writer.so"],
                                capture_output=True, text=True).stderr.splitlines()
    for line, field in enumerate(fields, first_line):
        found = [error for error in errors if f"writer.c:{line}:" in error]
        require(any("read-only" in error for error in found) if field in READ_ONLY else not found,
                f"assigning to {field} gave {found}")


if __name__ == "__main__":
    sys.exit(run_checks(globals()))
