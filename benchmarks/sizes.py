"""Times each command on a usual input and on one ten times larger: python benchmarks/sizes.py [COMMAND...]

The figures are CPU seconds of the whole command, the better of two, and its peak memory on the largest input.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from inputs import W, big_result, conversation, golden_rows, golden_workbook, plan_rows
from measure import SIM, measure

NAIVE = ["--agent", "naive"]
OFF = ["--mlflow", "off"]


def a_run(folder, scenario, k=1, name="run"):
    measure(*SIM, "run", scenario, "-k", k, *NAIVE, *OFF, "--out", folder / name)
    return folder / name


def episode(folder, scenario):
    return next(a_run(folder, scenario).glob("episodes/*.json"))


def of_shape(name, usual, shape):
    """The commands that take one scenario, or a run of it."""
    run = partial(a_run, k=10)
    return {
        f"run -k 10, {name}": (usual, lambda f, n: ["run", shape(f, n), "-k", 10, *NAIVE, *OFF]),
        f"replay, {name}": (usual, lambda f, n: ["replay", episode(f, shape(f, n))]),
        f"explore --budget 10, {name}": (
            usual,
            lambda f, n: ["explore", shape(f, n), "--agent", "careful", "--budget", 10],
        ),
        f"check, {name}": (usual, lambda f, n: ["check", shape(f, n)]),
        f"score of 10 episodes, {name}": (usual, lambda f, n: ["score", run(f, shape(f, n)), *OFF]),
        f"report of 10 episodes, {name}": (usual, lambda f, n: ["report", run(f, shape(f, n)), *HTML]),
    }


HTML = ["--html", "report.html"]
CASES = {
    **of_shape("turns", 10, conversation),
    **of_shape("kB of result", 100, big_result),
    "explore, schedules": (
        60,
        lambda f, n: ["explore", W, "--agent", "careful", "--depth", 2, "--budget", n],
    ),
    "score, episodes": (200, lambda f, n: ["score", a_run(f, W, n), *OFF]),
    "report, episodes": (200, lambda f, n: ["report", a_run(f, W, n), *HTML]),
    "compare, episodes": (200, lambda f, n: ["compare", a_run(f, W, n), a_run(f, W, n, "other")]),
    "golden, CSV rows": (5000, lambda f, n: ["golden", golden_rows(f, n), *OFF]),
    "golden, workbook rows": (5000, lambda f, n: ["golden", golden_workbook(f, n), *OFF]),
    "plans, rows": (5000, lambda f, n: ["plans", plan_rows(f, n), *OFF]),
}


def timed(make, size):
    with tempfile.TemporaryDirectory() as folder:
        arguments = make(Path(folder), size)
        runs = [measure(*SIM, *arguments, cwd=folder, statuses=(0, 1, 3)) for _ in range(2)]
        return min(runs, key=lambda run: run.cpu)


if __name__ == "__main__":
    print(f"{'Command, and what grows':<38}{'Usual':>7}{'s at 1':>8}{'usual':>8}{'tenfold':>8}{'MB':>6}")
    for name, (usual, make) in CASES.items():
        if len(sys.argv) == 1 or name.split()[0].rstrip(",") in sys.argv:
            runs = [timed(make, size) for size in (1, usual, usual * 10)]
            seconds = "".join(f"{run.cpu:8.1f}" for run in runs)
            print(f"{name:<38}{usual:>7,}{seconds}{runs[-1].peak_mb:6.0f}", flush=True)
