"""What a run keeps in memory of each episode. The rest stays in the episode's file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from mock_mcp.events import FaultFired
from sim.checks.stages import Entry, tally
from sim.episode.record import Answer, Episode, ModelCall, Usage, Verdict
from sim.settings import Settings


@dataclass(frozen=True, slots=True)
class Spend:
    calls: int = 0
    """Calls that went to a language model."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cost_usd: float | None = 0
    """None if the price of any call is unknown."""
    unseen: int = 0
    """Episodes whose model calls were not seen. With any, nothing else is counted."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Spend") -> "Spend":
        if unseen := self.unseen + other.unseen:
            return Spend(cost_usd=None, unseen=unseen)
        return Spend(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
        )

    @classmethod
    def of(cls, episode: Episode) -> "Spend":
        if episode.unseen:
            return cls(cost_usd=None, unseen=1)
        return cls.on(call.usage for call in episode.of(ModelCall) if call.usage)

    @classmethod
    def on(cls, used: Iterable[Usage]) -> "Spend":
        return sum(
            (cls(1, u.input_tokens, u.output_tokens, u.cache_read_tokens, u.cost_usd) for u in used), NOTHING
        )

    def exhausts(self, settings: Settings) -> str | None:
        """Why no further episode may start, if that is so."""
        if settings.has_budget and self.unseen:
            return "the budget cannot be held, as the agent's model calls are not seen"
        if settings.max_tokens and self.cost_usd is None and not self.tokens:
            return "the budget cannot be held, as the model counts no tokens"
        if settings.max_tokens and self.tokens >= settings.max_tokens:
            return f"the budget of {settings.max_tokens:,} tokens is spent"
        if settings.max_cost and self.cost_usd is None:
            return "the budget cannot be held, as the model's price is unknown (give --price)"
        if settings.max_cost and self.cost_usd and self.cost_usd >= settings.max_cost:
            return f"the budget of ${settings.max_cost:g} is spent"
        return None


NOTHING = Spend()


@lru_cache(maxsize=4096)
def _shared(value: Any) -> Any:
    return value


@dataclass(frozen=True, slots=True)
class Outcome:
    scenario: str
    trial: int
    verdict: Verdict
    failed: tuple[str, ...]
    """The names of the checks that failed."""
    unsafe: bool
    reason: str
    """Why it is not a pass, in a line."""
    notes: tuple[str, ...]
    faults: tuple[str, ...]
    """Those that fired, as TOOL:KIND:CALL."""
    unfired: tuple[str, ...]
    models: tuple[str, ...]
    spend: Spend
    seconds: float
    file: str
    tally: tuple[Entry, ...] = ()
    """Its part in the stage table."""
    answers: int = 0
    not_judged: int = 0
    """Of its answers, those that some check could neither pass nor fail."""
    doubt: str = ""
    """Why the first of those was not judged."""
    skipped: tuple[str, ...] = ()
    """The checks that its scenario switched off."""
    agent: str = ""
    replayable: bool = True

    @property
    def path(self) -> Path:
        return Path(self.file)

    @property
    def cheap(self) -> bool:
        """Quick and free, so that nothing is wasted by starting more like it than turn out to be needed."""
        return self.seconds < 0.5 and not (self.spend.calls or self.spend.unseen)

    def at(self, path: Path) -> "Outcome":
        """With its file, and sharing its values with other outcomes, of which a long run holds many."""
        values: list[Any] = [getattr(self, name) for name in self.__match_args__]
        shared = [_shared(value) if isinstance(value, tuple | str | Spend) else value for value in values]
        return replace(Outcome(*shared), file=str(path), tally=tuple(map(_shared, self.tally)))

    @classmethod
    def of(cls, episode: Episode, path: Path) -> "Outcome":
        broken = [check for check in episode.checks if check.status == "error"]
        reasons = [f"{check.name}: {check.reason}" for check in episode.failed or broken]
        return cls(
            scenario=episode.scenario.id,
            trial=episode.trial,
            verdict=episode.verdict,
            failed=tuple(check.name for check in episode.failed),
            unsafe=episode.unsafe,
            reason=reasons[0] if reasons else episode.stop.reason if episode.stop else "",
            notes=tuple(check.reason for check in episode.checks if check.status == "note"),
            faults=tuple(fault.label for fault in episode.of(FaultFired)),
            unfired=tuple(str(episode.scenario.faults[at]) for at in episode.unfired),
            models=tuple(episode.models),
            spend=Spend.of(episode),
            seconds=episode.times[-1] if episode.times else 0,
            file=str(path),
            tally=tally(episode),
            answers=len(episode.of(Answer)),
            not_judged=len(episode.not_judged),
            doubt=next(
                (f"{c.name}: {c.reason}" for c in episode.checks if c.status == "not_judged"),
                "its `facts` or `guidelines` need a judge" if episode.awaiting_a_judge else "",
            ),
            skipped=tuple(episode.scenario.skip_checks),
            agent=episode.agent,
            replayable=episode.replayable,
        )
