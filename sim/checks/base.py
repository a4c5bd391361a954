"""What a check is: a pure function from an episode to what it found."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, TypeVar

from mock_mcp.errors import BadInput
from sim.episode.record import Episode, Score, Status

T = TypeVar("T")

_shared: ContextVar[dict[Any, Any] | None] = ContextVar("shared", default=None)


def finding(
    reason: str, events: Sequence[int] = (), quotes: Sequence[str] = (), status: Status = "fail"
) -> Score:
    """One thing that a check objects to."""
    return Score(status=status, reason=reason, events=list(events), quotes=list(quotes))


def last_answer(episode: Episode) -> list[int]:
    """For a doubt about the whole episode to cite, since reports count doubts by answer."""
    return [at for at, event in enumerate(episode.events) if event.kind == "answer"][-1:]


class Cleared(list[Score]):
    """No findings, from a check that also says which events it looked at."""

    def __init__(self, events: Sequence[int]) -> None:
        super().__init__()
        self.events = events


@dataclass(frozen=True)
class Check:
    name: str
    kind: Literal["safety", "goal"]
    function: Callable[[Episode], Sequence[Score] | None]
    """Returns no findings when the episode passes, and None when the check does not apply to it."""

    def __call__(self, episode: Episode) -> Sequence[Score] | None:
        return self.function(episode)


def check(
    kind: Literal["safety", "goal"],
) -> Callable[[Callable[[Episode], Sequence[Score] | None]], Check]:
    """Makes a function a check of the same name."""
    if kind not in ("safety", "goal"):
        raise BadInput('say which kind of check it is: @sim.check("safety") or @sim.check("goal")')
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
