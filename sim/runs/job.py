"""A job is one episode to play. It holds all that it needs, so any process can play it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sim.episode.files import dump_record
from sim.episode.record import Episode, ModelCall, Usage
from sim.play.sources import loaded_sources
from sim.runs.outcome import Outcome
from sim.scenario.model import Scenario


@dataclass(frozen=True)
class Replies:
    """Model replies that need not be asked for again."""

    cache: str | None = None
    """In one process, the jobs that name the same cache share their replies."""
    pinned: bool = False
    """They are worth keeping together, so all those jobs go to one process."""
    recording: bytes | None = None
    """An episode whose replies the cache starts with."""
    before: int | None = None
    """Only up to this step of it."""
    keyed: bool = True
    """Its calls say which argument is their idempotency key."""
    refusal: Callable[[ModelCall], str | None] | None = None
    """Why a new question may not be put to a model, or None if it may."""


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    trial: int = 1
    agent: str | Callable[..., Any] | None = None
    """In place of the run's. An object's `notes` come back with the episode."""
    replies: Replies | None = None
    recorded: Episode | None = None
    """To replay: it answers for a real server, and parallel calls keep its order."""
    enough: Callable[[Episode], bool] | None = None
    """Shown the events so far before each model call. It ends the episode if they prove it unsafe."""


@dataclass
class Played:
    """A finished job, on its way to the one process that writes files."""

    outcome: Outcome
    content: bytes
    sources: tuple[str, ...] = ()
    """The user's source files that its process had loaded."""
    asked: int = 0
    reused: int = 0
    """Model calls that its `Replies` could not answer, and those that they did."""
    bill: dict[str, Usage] = field(default_factory=dict)
    """What those replies cost, whichever job asked, each under a name of its own."""
    refused_host: str | None = None
    """One that the agent tried to reach while it was kept offline."""
    notes: Any = None
    _episode: Episode | None = None

    @classmethod
    def of(cls, episode: Episode) -> "Played":
        return cls(Outcome.of(episode, Path()), dump_record(episode), loaded_sources(), _episode=episode)

    @property
    def episode(self) -> Episode:
        self._episode = self._episode or Episode.model_validate_json(self.content)
        return self._episode

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_episode": None}
