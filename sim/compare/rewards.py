"""Reads another harness's results from a table of `task_id,trial,reward`."""

import math
from pathlib import Path

from mock_mcp.errors import BadInput
from sim.episode.record import Verdict
from sim.golden.tables import Layout, Problems, Row, read_tables
from sim.text.display import shown

REWARDS = Layout("rewards", ("task_id", "trial", "reward"))
_WORDS: dict[str, Verdict] = {"true": "pass", "pass": "pass", "false": "fail", "fail": "fail", "": "error"}


def reward_verdicts(path: Path) -> dict[tuple[str, str], Verdict]:
    """A reward of 1 is a pass. An empty one is a trial that broke, and marks the figures incomplete."""
    problems = Problems()
    verdicts: dict[tuple[str, str], Verdict] = {}
    for table in read_tables(path, [REWARDS], problems)[0]:
        for row in table.rows:
            task, trial = row.text("task_id", needed=True), row.text("trial", needed=True)
            if (task, trial) in verdicts:
                row.problem("trial", f"trial {trial} of task {task} is given twice; keep one")
            verdicts[task, trial] = _verdict(row)
    problems.raise_any()
    if not verdicts:
        raise BadInput(f"{path}: there are no rows below the header")
    return verdicts


def _verdict(row: Row) -> Verdict:
    reward = row.text("reward")
    if reward.lower() in _WORDS:
        return _WORDS[reward.lower()]
    try:
        # From 0 to 1, a comma can only be a decimal point.
        value = float(reward.replace(",", ".").removesuffix("%")) / (100 if reward.endswith("%") else 1)
    except ValueError:
        value = math.inf
    if math.isnan(value):
        return "error"
    if not 0 <= value <= 1 + 1e-6:
        row.problem("reward", f"{shown(reward, 40)} is not a number from 0 to 1")
    return "pass" if value >= 1 - 1e-6 else "fail"
