"""The stage table: how often each stage of an answer went right."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from mock_mcp.errors import BadInput, unknown
from sim.checks.stages import FIGURES, STAGES, Tally, add
from sim.episode.files import load_record, save_record
from sim.episode.record import FORMAT, Plain
from sim.runs.folder import Run
from sim.runs.judged import Flag, judged_episodes
from sim.settings import name_of

FILE = "stages.json"
AMBITION = 0.9


class Row(Plain):
    stage: str
    scorer: str
    passed: int
    judged: int
    """Passes and failures. What it did not apply to is not counted, and nor are its `errors`."""
    errors: int
    rate: float | None
    """None when nothing was judged."""
    floor: float | None
    low: bool
    change: float | None = None
    look_at: str


class StageTable(Plain):
    rows: list[Row]
    operations: dict[str, float]
    """The mean of each figure for one answer."""
    judge: str | None = None
    to_confirm: list[Flag] = []
    """The judge's compliance findings. None counts as a violation until a person has confirmed it."""
    confirmed: int = 0
    previous: str | None = None
    """The run that `change` is measured from."""
    could_rise: list[str] = []
    """Scorers that were above their floor in both runs."""


class _Saved(Plain):
    format: int = FORMAT
    likeness: str
    started_at: datetime
    floors: dict[str, float]
    enforced: bool = False
    table: StageTable


def parse_floors(texts: Iterable[str]) -> dict[str, float]:
    """From SCORER=0.9 or SCORER=90%."""
    floors = {}
    for text in texts:
        name, _, value = text.partition("=")
        if name not in (known := [stage.scorer for stage in STAGES]):
            raise BadInput(f"--floor: {unknown('scorer', name, known)}")
        floors[name] = -1.0
        with suppress(ValueError):
            floors[name] = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
        if not 0 <= floors[name] <= 1:
            raise BadInput(f"--floor {text}: give a rate from 0 to 1, as in {name}=0.9")
    return floors


def table_of(total: Tally, floors: Mapping[str, float]) -> StageTable:
    rows = []
    for stage in STAGES:
        passed, failed, errors = map(int, total.get(stage.scorer, (0, 0, 0)))
        rate = passed / (passed + failed) if passed + failed else None
        floor = floors.get(stage.scorer, stage.floor)
        rows.append(
            Row(
                stage=stage.stage,
                scorer=stage.scorer,
                passed=passed,
                judged=passed + failed,
                errors=errors,
                rate=rate,
                floor=floor,
                low=rate is not None and floor is not None and rate < floor,
                look_at=stage.look_at,
            )
        )
    means = {name: total[name][0] / total[name][1] for name in FIGURES if name in total}
    return StageTable(rows=rows, operations=means)


def stage_table(run: Run) -> StageTable:
    """From the outcomes' tallies and the judge's saved rulings."""
    table, _ = floors_of(run)
    _compare(table, run)
    return table


def save_stages(run: Run, floors: Mapping[str, float] | None = None, enforce: bool | None = None) -> None:
    """Leaves the table for later runs to be compared with, and the floors, so that the run decides the same
    whenever it is read. What is not given stays as it was saved.
    """
    old = _saved(run)
    kept = (old.floors if old else {}) | dict(floors or {})
    saved = _Saved(
        likeness="" if run.missing else _likeness(run),  # a part of a run is no yardstick
        started_at=run.info.started_at,
        floors=kept,
        enforced=bool(old and old.enforced) if enforce is None else enforce,
        table=_table(run, kept),
    )
    try:
        save_record(saved, run.path / FILE)
    except OSError:  # a run on a read-only disk can still be scored, but not by other floors
        if floors or enforce is not None:
            raise


def floors_of(run: Run) -> tuple[StageTable, bool]:
    """The table by the floors that were saved with the run, and whether those are enforced."""
    saved = _saved(run)
    return _table(run, saved.floors if saved else {}), bool(saved and saved.enforced)


def _table(run: Run, floors: Mapping[str, float]) -> StageTable:
    total: Tally = {}
    for outcome in run.outcomes:
        add(total, dict(outcome.tally))
    judge, flags = None, []
    for judged in judged_episodes(run):
        add(total, judged.tally)
        judge = judged.judge
        flags += judged.flags
    table = table_of(total, floors)
    table.judge, table.to_confirm = judge, [flag for flag in flags if flag.confirmed is None]
    table.confirmed = sum(flag.confirmed is True for flag in flags)
    return table


def _compare(table: StageTable, run: Run) -> None:
    """With the latest earlier run, in the same folder, of the same agent and model on the same scenarios."""
    likeness = _likeness(run)
    earlier = (
        (saved, path)
        for path in run.path.resolve().parent.glob(f"*/{FILE}")
        if (saved := _load(path)) and saved.likeness == likeness and saved.started_at < run.info.started_at
    )
    if not (latest := max(earlier, key=lambda found: found[0].started_at, default=None)):
        return
    table.previous = str(latest[1].parent)
    before = {row.scorer: row.rate for row in latest[0].table.rows}
    for row, stage in zip(table.rows, STAGES, strict=True):
        was = before.get(row.scorer)
        if row.rate is None or was is None or (stage.judged and latest[0].table.judge != table.judge):
            continue
        row.change = row.rate - was
        # What a script does twice says nothing of how high a model could go.
        if run.spend.calls and row.floor and row.floor < min(row.rate, was, AMBITION):
            table.could_rise.append(row.scorer)


def _likeness(run: Run) -> str:
    settings = run.info.settings
    parts = (sorted(run.info.scenarios.items()), name_of(settings.agent), name_of(settings.model))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _saved(run: Run) -> _Saved | None:
    """To pass over a damaged file would lift the floors that it enforces."""
    if (saved := _load(path := run.path / FILE)) or not path.exists():
        return saved
    raise BadInput(f"{path}: damaged; delete it, and give any floors again with `sim score --floor`")


def _load(path: Path) -> _Saved | None:
    try:
        return load_record(_Saved, path, "a stage table")
    except BadInput:
        return None
