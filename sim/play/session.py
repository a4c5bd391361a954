"""An episode while it is being played: what its tools, its model calls and its runner share."""

import asyncio
import threading
from contextvars import Context, ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from mock_mcp.backend import spellings
from mock_mcp.draws import Draws
from mock_mcp.events import Json, Log
from mock_mcp.instance import WorldInstance
from sim.episode.record import Stop
from sim.models.http import server
from sim.models.port import ModelPort
from sim.play.pace import Pace
from sim.play.work import WORK
from sim.scenario.model import Scenario

if TYPE_CHECKING:
    from sim.play.connect import Link

NOTICEABLE_SECONDS = 10


@dataclass(eq=False)
class AgentInstance:
    """One agent, from its building until the episode ends or a crash kills it."""

    session: "Session"
    over: asyncio.Future[None]
    context: Context = field(default_factory=Context)
    dead: bool = False
    crashed: bool = False
    closing: bool = False
    """It has stopped talking, and what its factory opened is being closed."""
    shared: bool = False
    """The agent that it built serves other episodes too."""
    saving: set[object] = field(default_factory=set)
    """Calls to a checkpointer or store that are under way."""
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


INSTANCE: ContextVar[AgentInstance] = ContextVar("instance")


def current_instance() -> AgentInstance | None:
    """A thread that an agent started has no `INSTANCE`, and is that agent's only while the episode lasts."""
    if instance := INSTANCE.get(None):
        return instance
    starter: AgentInstance | None = work.owner if (work := WORK.get()) else None
    return starter if starter and not starter.session.over else None


def caller(home: AgentInstance) -> AgentInstance:
    """Whose call it is, when something that was made for `home` is called."""
    return INSTANCE.get(None) or (home.shared and current_instance()) or home


def hold_if_dead() -> None:
    if instance := current_instance():
        instance.hold()


@dataclass
class Transcript:
    """The conversation as the agent's caller holds it. It outlives a crash."""

    messages: list[BaseMessage]
    before: list[BaseMessage] = field(default_factory=list)
    """Those that came before the latest message, and go with it each time that it is delivered."""
    sent: int = 0
    """How many of them a checkpointer already holds."""
    saved: bool = False
    """A checkpoint has been saved since the latest message."""

    def answered(self, text: str, answer: str) -> None:
        self.messages = [*self.before, HumanMessage(text), AIMessage(answer)]


@dataclass(eq=False)
class Session:
    scenario: Scenario
    draws: Draws
    log: Log
    link: "Link"
    pace: Pace
    port: ModelPort = field(init=False)
    instance: AgentInstance | None = None
    stop: Stop | None = None
    asked: bool = True
    """The user is waiting for the agent."""
    messages: int = 0
    """How many the user has sent."""
    redelivered: bool = False
    """The latest has been delivered more than once."""
    thread: threading.Thread = field(default_factory=threading.current_thread)
    """The one that runs its event loop."""
    over: bool = False
    blocked: float = 0
    """Real seconds for which its agent has kept the event loop from all others."""
    steps: dict[str, int] = field(default_factory=dict)
    counted: float = 0
    """What `pace.slept` was at the latest message, or when it last moved the world's clock."""
    aged: float = 0
    """How far it has moved that clock."""
    unconfirmed: list[tuple[str, Json]] = field(default_factory=list)
    """The writes that have failed, as far as the agent was told, and have not worked since."""
    written_when_dead: set[Path] = field(default_factory=set)
    """The files that a killed agent has written to."""
    checkpointed: set[tuple[str, str]] = field(default_factory=set)
    """The threads and namespaces that it has saved to, in any checkpointer."""
    saved: dict[int, tuple[str, bytes]] = field(default_factory=dict)
    """The messages that its checkpoints point to, serialized."""
    last_saved: dict[str | None, tuple[int, Any]] = field(default_factory=dict)
    """By message id: its key in `saved`, and a copy of it as it was then."""

    def model_url(self) -> str:
        """The episode's model over HTTP. Like `link.url()`, it is another after a crash."""
        return self.link.serve(f"{server.SEGMENT}/", partial(server.serve, self.port))

    def halt(self, stop: Stop) -> None:
        """Ends the episode, whatever the agent catches. The first reason stands."""
        self.stop = self.stop or stop
        if self.instance:
            self.instance.end()

    def crash(self) -> None:
        if self.instance:
            self.instance.crashed = True
            self.instance.end()

    def step(self, what: str) -> None:
        self.steps[what] = self.steps.get(what, 0) + 1
        limit = self.scenario.limits.steps
        if not self.asked and self.steps[what] >= limit:  # it has answered, and polls in the background
            self.pace.cut_short()
        elif self.steps[what] > limit:
            self.halt(Stop(by="agent", reason=f"no answer after {limit} {what} (`limits.steps`)"))

    def age_world(self, *, keys_only: bool) -> None:
        """Moves the world's clock by what the agent has slept, once that is enough to matter.

        Short back-offs have random jitter, which would reach each result's time stamp, and so end a replay.
        Keys, which show no age, get every moment of them.
        """
        if (seconds := round(self.pace.slept - self.counted, 3)) >= NOTICEABLE_SECONDS and not keys_only:
            self.counted = self.pace.slept
            self.aged += seconds
            self.link.injector.advance(seconds)
        if isinstance(world := self.link.injector.backend, WorldInstance):
            world.keys_ahead = timedelta(seconds=self.pace.slept - self.aged)

    @cached_property
    def thread_id(self) -> str:
        """The same whenever this episode is played, and telling the agent nothing."""
        return self.draws.token("thread", *map(str, self.scenario.faults))

    @property
    def message_id(self) -> str:
        """Of the user's latest message."""
        return self.draws.token("message", self.thread_id, self.messages)

    def pinned(self) -> list[BaseMessage]:
        messages: list[BaseMessage] = []
        for at, said in enumerate(self.scenario.history):
            if said.call:
                call = {"name": spellings(said.call)[1], "args": deepcopy(said.args), "id": f"pinned_{at}"}
                messages.append(AIMessage("", tool_calls=[call]))
                messages.append(ToolMessage(said.text, name=call["name"], tool_call_id=call["id"]))
            else:
                messages.append((HumanMessage if said.role == "user" else AIMessage)(said.text))
        return messages

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self.pinned())

    @cached_property
    def checkpointer(self) -> InMemorySaver:
        return InMemorySaver()

    @cached_property
    def store(self) -> InMemoryStore:
        return InMemoryStore()
