"""Holds a saved run to today's checks, without running the agent."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from mock_mcp.files import write_atomically
from sim.checks.base import Check
from sim.checks.verdict import judge
from sim.episode.files import save_record
from sim.runs import judged, stages
from sim.runs.folder import Run
from sim.runs.outcome import Outcome


def rescore(
    run: Run, extra: Sequence[Check] = (), out: Path | None = None, *, to_change: bool = False
) -> Run:
    """The run itself if every check says what it said before. Otherwise a scored copy.

    It is always a copy with `out`, or if the caller is `to_change` its episodes.
    """
    if not (out or to_change) and all(each.checks == judge(each, extra).checks for each in run.episodes()):
        return run
    copy = Run.create(run.info.model_copy(update={"started_at": datetime.now(UTC)}), out)
    for saved in run.episodes():
        episode = judge(saved, extra)
        save_record(episode, path := copy.file(episode.scenario.id, episode.trial))
        copy.outcomes.append(Outcome.of(episode, path))
    for name in (judged.FILE, stages.FILE):  # the answers are the same, so rulings and floors hold
        if (run.path / name).exists():
            write_atomically(copy.path / name, (run.path / name).read_bytes())
    copy.release()
    return copy
