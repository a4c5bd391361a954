"""A run's folder: `run.json`, which says what was planned, and a file for each finished episode."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from mock_mcp.errors import BadInput
from sim.episode.files import load_episode, load_record, save_record
from sim.episode.record import FORMAT, Episode, Plain, Verdict
from sim.runs.outcome import NOTHING, Outcome, Spend
from sim.runs.stats import Stats
from sim.settings import Settings

RUNS = Path("runs")
INTERRUPTED = "interrupted"
"""Why a run or an exploration stopped, after Ctrl-C."""


class RunInfo(Plain):
    format: int = FORMAT
    started_at: datetime
    settings: Settings
    scenarios: dict[str, str]
    """Each scenario's id, and a digest of its content."""
    agent_code: str = ""
    """A digest of the agent's source files."""
    sources: dict[str, str] = {}
    """A digest of each file of the user's that its episodes had imported, by its path."""
    stopped: str | None = None


@dataclass
class Run:
    path: Path
    info: RunInfo
    outcomes: list[Outcome] = field(default_factory=list)
    """In the order of the plan, once the run has ended."""
    _lock: int | None = field(default=None, repr=False, compare=False)

    @classmethod
    def create(cls, info: RunInfo, out: Path | None = None) -> "Run":
        path = out or fresh_path(info.started_at)
        make_folder(path / "episodes")
        run = cls(path, info, _lock=_locked(path))
        if (path / "run.json").exists() or any((path / "episodes").iterdir()):
            run.release()
            raise BadInput(f"{path} already holds a run; name another folder, or finish it with --resume")
        run.save_info()
        return run

    @classmethod
    def load(cls, path: str | Path, *, to_write: bool = False) -> "Run":
        path = Path(path).parent if Path(path).name == "run.json" else Path(path)
        if not (path / "run.json").is_file():
            raise BadInput(f"{path}: no run here; name a folder that `sim run` wrote, which holds run.json")
        run = cls(path, load_record(RunInfo, path / "run.json", "a run"))
        run._lock = _locked(path) if to_write else None
        files = (run.file(scenario, trial) for scenario, trial in run.plan())
        try:
            run.outcomes = [Outcome.of(load_episode(file), file).at(file) for file in files if file.exists()]
        except BadInput:
            run.release()
            raise
        return run

    def save_info(self) -> None:
        save_record(self.info, self.path / "run.json")

    def release(self) -> None:
        """Lets another process write to the folder."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def plan(self) -> Iterator[tuple[str, int]]:
        return ((name, trial) for name in self.info.scenarios for trial in range(1, self.info.settings.k + 1))

    def file(self, scenario: str, trial: int) -> Path:
        return self.path / "episodes" / f"{scenario}-{trial}.json"

    def replace(self, at: int, episode: Episode) -> None:
        """Saves an episode over that of `outcomes[at]`."""
        path = self.outcomes[at].path
        save_record(episode, path)
        self.outcomes[at] = Outcome.of(episode, path)
        vars(self).pop("stats", None)

    @property
    def answers(self) -> int:
        return sum(outcome.answers for outcome in self.outcomes)

    @property
    def not_judged(self) -> int:
        """How many answers some check could neither pass nor fail."""
        return sum(outcome.not_judged for outcome in self.outcomes)

    def episodes(self) -> Iterator[Episode]:
        """Read from their files one at a time."""
        return (load_episode(outcome.path) for outcome in self.outcomes)

    @property
    def stopped(self) -> str | None:
        """Why it ended before all its episodes had run."""
        return self.info.stopped if self.missing else None

    @property
    def interrupted(self) -> bool:
        return self.stopped == INTERRUPTED

    @property
    def missing(self) -> int:
        return len(self.info.scenarios) * self.info.settings.k - len(self.outcomes)

    @property
    def verdicts(self) -> dict[tuple[str, int], Verdict]:
        """An episode that never ran counts as an error, so that a cut-off run cannot look good."""
        planned: dict[tuple[str, int], Verdict] = dict.fromkeys(self.plan(), "error")
        return planned | {(outcome.scenario, outcome.trial): outcome.verdict for outcome in self.outcomes}

    @cached_property
    def stats(self) -> Stats:
        return Stats.of((name, verdict) for (name, _), verdict in self.verdicts.items())

    @property
    def models(self) -> list[str]:
        """Those that the agent really called, whatever was asked for."""
        return sorted({model for outcome in self.outcomes for model in outcome.models})

    @property
    def spend(self) -> Spend:
        return sum((outcome.spend for outcome in self.outcomes), NOTHING)


def fresh_path(started_at: datetime, ending: str = "") -> Path:
    """In runs/, with a name that sorts by time and that no other command will take."""
    return RUNS / f"{started_at.astimezone():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}{ending}"


def make_folder(path: Path) -> bool:
    """False if it was there already."""
    try:
        path.mkdir(parents=True)
    except OSError as error:
        if isinstance(error, FileExistsError) and path.is_dir():
            return False
        raise BadInput(f"{path}: {error.strerror}; name a folder that can be written to") from None
    return True


def _locked(folder: Path) -> int:
    """The system drops the lock when its process ends, however that happens."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        raise BadInput(
            f"{folder} is being written by another run; wait for it, or name another folder"
        ) from None
    return handle
