"""What a check is: a pure function from an episode to what it found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from sim.episode.record import Episode


@dataclass(frozen=True)
class Finding:
    reason: str
    events: Sequence[int] = ()
    """Positions in `Episode.events` that show it."""
    quotes: Sequence[str] = ()
    """The words of an answer that it objects to."""
    status: Literal["fail", "not_judged", "note"] = "fail"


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
