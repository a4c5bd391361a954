"""What plays a run's episodes: this process, worker processes, or Ray. The results are the same on each."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from sim.episode.files import dump_record
from sim.episode.record import Episode
from sim.runs.outcome import Outcome
from sim.runs.sources import loaded_sources
from sim.scenario.model import Scenario

Job = tuple[str, int]
"""A scenario's id, and the trial."""


class Played(NamedTuple):
    """A finished episode on its way to the one process that writes the run's folder."""

    outcome: Outcome
    content: bytes
    sources: tuple[str, ...] = ()
    """The user's source files that its process had loaded."""

    @classmethod
    def of(cls, episode: Episode) -> "Played":
        return cls(Outcome.of(episode, Path()), dump_record(episode), loaded_sources())


Done = Callable[[Played], None]


class Executor(Protocol):
    def ready(self) -> str:
        """Loads the agent, model and checks, or raises `BadInput`. Returns a digest of the agent's code."""

    def play(self, scenarios: Mapping[str, Scenario], jobs: Iterator[Job], done: Done) -> None:
        """Takes jobs only as it has room for them, so `jobs` can end a run early."""

    def close(self) -> None: ...
