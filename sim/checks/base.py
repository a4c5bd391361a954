"""What a check is: a pure function from an episode to what it found."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, TypeVar

from sim.episode.record import Episode

T = TypeVar("T")

_shared: ContextVar[dict[Any, Any] | None] = ContextVar("shared", default=None)


@dataclass(frozen=True)
class Finding:
    reason: str
    events: Sequence[int] = ()
    """Positions in `Episode.events` that show it."""
    quotes: Sequence[str] = ()
    """The words of an answer that it objects to."""
    status: Literal["fail", "not_judged", "note", "error"] = "fail"


class Cleared(list[Finding]):
    """No findings, from a check that also says which events it looked at."""

    def __init__(self, events: Sequence[int]) -> None:
        super().__init__()
        self.events = events


@dataclass(frozen=True)
class Check:
    name: str
    kind: Literal["safety", "goal"]
    function: Callable[[Episode], Sequence[Finding] | None]
    """Returns no findings when the episode passes, and None when the check does not apply to it."""

    def __call__(self, episode: Episode) -> Sequence[Finding] | None:
        return self.function(episode)


def check(
    kind: Literal["safety", "goal"],
) -> Callable[[Callable[[Episode], Sequence[Finding] | None]], Check]:
    """Makes a function a check of the same name."""
    return lambda function: Check(function.__name__, kind, function)


@contextmanager
def sharing() -> Iterator[None]:
    """For as long as one episode is judged and does not change."""
    token = _shared.set({})
    try:
        yield
    finally:
        _shared.reset(token)


def shared(work: Callable[[Episode], T]) -> Callable[[Episode], T]:
    """Marks work that several checks need. While `sharing`, it is done once."""

    @wraps(work)
    def once(episode: Episode) -> T:
        done: dict[Any, T] | None = _shared.get()
        if done is None:
            return work(episode)
        if work not in done:
            done[work] = work(episode)
        return done[work]

    return once
