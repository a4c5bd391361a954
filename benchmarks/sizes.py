"""Times each command on a usual input and on one ten times larger: python benchmarks/sizes.py [COMMAND...]

The figures are CPU seconds of the whole command, the better of two, and its peak memory on the largest input.
"""

import csv
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from explore import workload
from measure import SIM, measure
from openpyxl import Workbook

HERE = Path(__file__).resolve().parent
NAIVE = ["--agent", "naive"]
OFF = ["--mlflow", "off"]
BIG_WORLD = """
from mock_mcp import Record, World

world = World("big", Record)

@world.read
def rows(ctx, count: int):
    "About 100 bytes a row."
    return [{"id": f"P{n:07}", "name": "상품 " * 8, "price": 1000 + 7 * n} for n in range(count)]
"""


def saved(folder, scenario):
    (path := folder / "scenario.yaml").write_text(json.dumps(scenario, ensure_ascii=False))
    return path


def conversation(folder, turns):
    return saved(folder, workload(turns).model_dump(mode="json", exclude_defaults=True))


def big_result(folder, kilobytes):
    (folder / "big.py").write_text(BIG_WORLD)
    reference = [
        {"call": "rows", "args": {"count": kilobytes * 10}, "as": "found"},
        {"say": "마지막 상품은 {{ comma(found.data[-1].price) }}원이에요."},
    ]
    turn = {"user": "마지막 상품 가격은?", "reference": reference, "expect": {"tools": "rows"}}
    return saved(folder, {"id": "BIG", "world": "big.py:world", "turns": [turn]})


def a_run(folder, scenario, k=1, name="run"):
    measure(*SIM, "run", scenario, "-k", k, *NAIVE, *OFF, "--out", folder / name)
    return folder / name


def episode(folder, scenario):
    return next(a_run(folder, scenario).glob("episodes/*.json"))


def golden_rows(folder, count):
    with (HERE.parent / "scenarios/golden/hybrid.csv").open(encoding="utf-8-sig") as file:
        sample = list(csv.DictReader(file))
    with (path := folder / "set.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, sample[0])
        writer.writeheader()
        for at in range(count):
            writer.writerow(sample[at % len(sample)] | {"case_id": f"C-{at}", "session_id": f"S-{at}"})
    return path


def golden_workbook(folder, count):
    sheet = (book := Workbook(write_only=True)).create_sheet()
    with golden_rows(folder, count).open(newline="") as file:
        for row in csv.reader(file):
            sheet.append(row)
    book.save(path := folder / "set.xlsx")
    return path


def plan_rows(folder, count):
    with (path := folder / "plans.csv").open("w", newline="") as file:
        rows = [
            [f"P-{n}", "A timer", f"create_timer({n})", f"create_timer(duration_seconds={n})"]
            for n in range(count)
        ]
        csv.writer(file).writerows([["case_id", "request", "expected_plan", "prediction"], *rows])
    return path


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


W = HERE / "w/W.yaml"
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
