"""Holds a saved run to today's checks, without running the agent."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from sim.checks.base import Check
from sim.checks.verdict import CHECKS, judge, verdict_of
from sim.episode.files import save_record
from sim.episode.record import Episode
from sim.judges import runs as judged
from sim.report import stages
from sim.runs.folder import Run
from sim.runs.outcome import Outcome


def rescore(run: Run, extra: Sequence[Check] = (), out: Path | None = None) -> Run:
    """The run itself if every check says what it said before. Otherwise, or with `out`, a scored copy."""
    if not out and all(_checked(episode, extra).checks == episode.checks for episode in run.episodes()):
        return run
    copy = Run.create(run.info.model_copy(update={"started_at": datetime.now(UTC)}), out)
    for saved in run.episodes():
        episode = _checked(saved, extra)
        save_record(episode, path := copy.file(episode.scenario.id, episode.trial))
        copy.outcomes.append(Outcome.of(episode, path))
    for name in (judged.FILE, stages.FILE):  # the answers are the same, so rulings and floors hold
        if (run.path / name).exists():
            shutil.copyfile(run.path / name, copy.path / name)
    copy.release()
    return copy


def _checked(saved: Episode, extra: Sequence[Check]) -> Episode:
    """A user's own check keeps its result unless it is given again: a saved run never names code to run."""
    episode = judge(saved.model_copy(), extra)
    run_now = {check.name for check in (*CHECKS, *extra)}
    episode.checks += [result for result in saved.checks if result.name not in run_now]
    episode.verdict = verdict_of(episode)
    return episode
