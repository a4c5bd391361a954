"""An episode while it is being played: what its tools, its model calls and its runner share."""

import asyncio
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from mock_mcp.draws import Draws
from mock_mcp.events import Log
from sim.episode.record import Stop
from sim.play.connect import Link
from sim.play.pace import Pace
from sim.scenario.model import Scenario


@dataclass(eq=False)
class Life:
    """One agent, from its building until the episode ends or a crash kills it."""

    live: "Live"
    over: asyncio.Future[None]
    context: Context = field(default_factory=Context)
    dead: bool = False
    thread_calls: set[asyncio.Task[Any]] = field(default_factory=set)
    """Tool calls that its threads are waiting for. Cancelling the agent does not reach them."""

    def end(self) -> None:
        """From any thread."""
        self.dead = True
        self.over.get_loop().call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        if not self.over.done():
            self.over.set_result(None)

    def hold(self) -> None:
        """Stops a dead agent's leftover threads and tasks at their next call."""
        if self.dead:
            raise asyncio.CancelledError


LIFE: ContextVar[Life] = ContextVar("life")


def hold_if_dead() -> None:
    if life := LIFE.get(None):
        life.hold()


@dataclass
class Transcript:
    """The conversation as the agent's caller holds it. It outlives a crash."""

    messages: list[BaseMessage]
    sent: int = 0
    """How many of them a checkpointer already holds."""


@dataclass(eq=False)
class Live:
    scenario: Scenario
    draws: Draws
    log: Log
    link: Link
    pace: Pace
    life: Life | None = None
    stop: Stop | None = None
    blocked: float = 0
    """Real seconds for which its agent has kept the event loop from all others."""
    steps: dict[str, int] = field(default_factory=dict)
    saved: dict[int, tuple[str, bytes]] = field(default_factory=dict)
    """The messages that its checkpoints point to, serialized."""
    last_saved: dict[str | None, tuple[int, Any]] = field(default_factory=dict)
    """By message id: its key in `saved`, and a copy of it as it was then."""

    def halt(self, stop: Stop) -> None:
        """Ends the episode, whatever the agent catches. The first reason stands."""
        self.stop = self.stop or stop
        self.crash()

    def crash(self) -> None:
        if self.life:
            self.life.end()

    def step(self, what: str) -> None:
        self.steps[what] = self.steps.get(what, 0) + 1
        if self.steps[what] > (limit := self.scenario.limits.steps):
            self.halt(Stop(by="agent", reason=f"no answer after {limit} {what} (`limits.steps`)"))

    @cached_property
    def thread_id(self) -> str:
        """The same whenever this episode is played, and telling the agent nothing."""
        return self.draws.token("thread", *map(str, self.scenario.faults))

    def pinned(self) -> list[BaseMessage]:
        return [(HumanMessage if m.role == "user" else AIMessage)(m.text) for m in self.scenario.history]

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self.pinned())

    @cached_property
    def checkpointer(self) -> InMemorySaver:
        return InMemorySaver()

    @cached_property
    def store(self) -> InMemoryStore:
        return InMemoryStore()
