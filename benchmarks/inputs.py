"""Inputs of any size. It imports little, since a command's peak memory starts at that of its parent."""

import csv
import json
from itertools import cycle, islice
from pathlib import Path

import yaml
from openpyxl import Workbook

HERE = Path(__file__).resolve().parent
W = HERE / "w/W.yaml"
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
    """Workload W's turns, over and over."""
    data = yaml.safe_load(W.read_bytes())
    data["turns"] = list(islice(cycle(data["turns"]), turns))
    data["expect"]["effects"][0]["count"] = data["expect"]["state"][0]["equals"] = turns
    return saved(folder, data)


def big_result(folder, kilobytes):
    (folder / "big.py").write_text(BIG_WORLD)
    reference = [
        {"call": "rows", "args": {"count": kilobytes * 10}, "as": "found"},
        {"say": "마지막 상품은 {{ comma(found.data[-1].price) }}원이에요."},
    ]
    turn = {"user": "마지막 상품 가격은?", "reference": reference, "expect": {"tools": "rows"}}
    return saved(folder, {"id": "BIG", "world": "big.py:world", "turns": [turn]})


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
