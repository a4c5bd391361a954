"""Small golden sets for tests, and the commands that read them."""

import csv
import io
import json
from importlib.resources import files
from pathlib import Path

from openpyxl import Workbook
from typer.testing import CliRunner

from sim.cli import build

SAMPLES = Path(str(files("sim_scenarios"))) / "golden"
STAGE_SAMPLES = [SAMPLES / f"{name}.csv" for name in ("single-turn", "multi-turn", "rules")]
ROW = {
    "case_id": "A",
    "match_mode": "keyword_only",
    "user_input": "삼성전자 얼마야?",
    "must_include_all": "71,500",
    "candidate_response": "7만 1,500원이에요.",
}


def grid(*rows):
    header = list(dict.fromkeys(name for row in rows for name in row))
    return [header, *([row.get(name, "") for name in header] for row in rows)]


def as_csv(table, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(table)
    return text.getvalue()


def write_csv(*rows, name="set.csv"):
    Path(name).write_bytes(as_csv(grid(*rows)).encode())
    return name


def write_book(table, name="set.xlsx", change=lambda sheet: None):
    book = Workbook()
    for row in table:
        book.active.append(row)
    change(book.active)
    book.save(name)
    return name


def command(*args, mlflow="off"):
    """Its exit status and output. Bad input is raised."""
    done = CliRunner().invoke(
        build(), [*map(str, args), *["--mlflow", mlflow] * bool(mlflow)], catch_exceptions=False
    )
    return done.exit_code, json.loads(done.stdout) if "--json" in args else done.stdout


def verdicts(document, side="candidate"):
    return {row["case_id"]: row[side] for row in document["rows"]}
