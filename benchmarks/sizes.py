"""Times each command on a usual input and on one ten times larger: python benchmarks/sizes.py [COMMAND...]

The figures are CPU seconds of the whole command, less those of the same command on the smallest input.
"""

import csv
import json
import sys
import tempfile
from pathlib import Path

from explore import workload
from measure import SIM, measure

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


W = HERE / "w/W.yaml"
CASES = {
    "run, turns": (10, lambda f, n: ["run", conversation(f, n), *NAIVE, *OFF]),
    "run, kB of result": (100, lambda f, n: ["run", big_result(f, n), *NAIVE, *OFF]),
    "replay, turns": (10, lambda f, n: ["replay", episode(f, conversation(f, n))]),
    "replay, kB of result": (100, lambda f, n: ["replay", episode(f, big_result(f, n))]),
    "explore, schedules": (
        60,
        lambda f, n: ["explore", W, "--agent", "careful", "--depth", 2, "--budget", n],
    ),
    "check, turns": (2, lambda f, n: ["check", conversation(f, n)]),
    "golden, rows": (5000, lambda f, n: ["golden", golden_rows(f, n), *OFF]),
    "score, episodes": (200, lambda f, n: ["score", a_run(f, W, n), *OFF]),
    "report, episodes": (200, lambda f, n: ["report", a_run(f, W, n)]),
    "compare, episodes": (200, lambda f, n: ["compare", a_run(f, W, n), a_run(f, W, n, "other")]),
}


def cpu(make, size):
    with tempfile.TemporaryDirectory() as folder:
        arguments = make(Path(folder), size)
        return min(measure(*SIM, *arguments, cwd=folder, statuses=(0, 1, 3)).cpu for _ in range(2))


if __name__ == "__main__":
    for name, (usual, make) in CASES.items():
        if len(sys.argv) == 1 or name.partition(",")[0] in sys.argv:
            start, small, large = (cpu(make, size) for size in (1, usual, usual * 10))
            figures = f"{usual:>6,}: {small - start:5.2f} s {usual * 10:>7,}: {large - start:5.2f} s"
            print(f"{name:<22} start-up {start:4.1f} s {figures}", flush=True)
