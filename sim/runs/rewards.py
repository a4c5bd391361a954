"""Reads another harness's results from a CSV of `task_id,trial,reward`."""

import csv
import io
import math
from pathlib import Path

from mock_mcp.errors import BadInput
from sim.episode.record import Verdict
from sim.runs.stats import Stats

COLUMNS = ("task_id", "trial", "reward")
_WORDS: dict[str, Verdict] = {"true": "pass", "pass": "pass", "false": "fail", "fail": "fail"}


def read_rewards(path: Path) -> Stats:
    return Stats.of((task, verdict) for (task, _), verdict in reward_verdicts(path).items())


def reward_verdicts(path: Path) -> dict[tuple[str, str], Verdict]:
    """A reward of 1 is a pass. An empty one is a trial that broke, and marks the figures incomplete."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    rows = csv.reader(io.StringIO(text))
    header = [name.strip().lower() for name in next(rows, [])]
    if not set(COLUMNS) <= set(header):
        raise BadInput(f"{path}:1: the header must name the columns {','.join(COLUMNS)}")
    verdicts: dict[tuple[str, str], Verdict] = {}
    for row in rows:
        task, trial, reward = (dict(zip(header, row, strict=False)).get(name, "").strip() for name in COLUMNS)
        if (task, trial) in verdicts:
            raise BadInput(f"{path}:{rows.line_num}: trial {trial} of task {task} is given twice; keep one")
        if any(row):
            verdicts[task, trial] = _verdict(reward, f"{path}:{rows.line_num}")
    if not verdicts:
        raise BadInput(f"{path}: there are no rows below the header")
    return verdicts


def _verdict(reward: str, place: str) -> Verdict:
    if not reward or reward.lower() in _WORDS:
        return _WORDS.get(reward.lower(), "error")
    try:
        value = float(reward)
    except ValueError:
        value = math.inf
    if math.isnan(value):
        return "error"
    if not 0 <= value <= 1 + 1e-6:
        raise BadInput(f'{place}: the reward "{reward}" is not a number from 0 to 1')
    return "pass" if value >= 1 - 1e-6 else "fail"
