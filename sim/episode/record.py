"""The Episode: a plain record of one conversation. Checks, reports and replay are functions of it."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field

from mock_mcp.backend import NOT_RECORDED
from mock_mcp.events import Effect, Event, FaultFired, Json, ToolCall
from mock_mcp.events import Plain as Plain
from mock_mcp.upstream.recording import Recording
from mock_mcp.world import Speech
from sim.episode.keys import safe_text, without_keys
from sim.scenario.model import Scenario
from sim.text.reasoning import without_reasoning

FORMAT = 1
GOLDEN = "golden"
"""Among an episode's checks: what its golden set makes of it beyond them, as with a judge."""
JUDGED = {
    "correctness": "facts",
    "expectations_guidelines": "guidelines",
    "conversation_guidelines": "guidelines",
}
"""The judges that hold an episode to its scenario, each with the check that its ruling is entered as."""
STOPPED_UNSAFE = "the search stopped it here, as it was unsafe by then"
OFF_THE_RECORD = "its goal cannot be judged"

Verdict = Literal["pass", "fail", "error"]


class UserMessage(Event):
    kind: Literal["user"] = "user"
    text: str
    waited: float = 0
    """Logical seconds that passed before it."""
    reaction: int | None = None
    """Which of the turn's `reactions` it is, if it is not the turn's first message."""
    fault: str | None = Field(None, exclude_if=lambda kind: kind is None)
    """The kind of fault that sent it, or delivered it again."""


class Request(Plain):
    """A tool call as the model asked for it."""

    name: str
    args: Json | str
    """A string if the model's arguments were not valid JSON."""
    id: str | None = None


ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
"""For LangChain's types of message, where they differ."""


class Said(Plain):
    """A message to or from a model, without its provider's wrapping."""

    role: str
    text: str = ""
    calls: list[Request] = Field(default_factory=list)
    answers: str | None = Field(None, exclude=True)
    """For a tool's result: the id of its call."""
    failed: bool = Field(False, exclude=True)
    """For a tool's result: it is marked as an error."""


def shared_start(prompt: Sequence[Said], before: Sequence[Said]) -> int:
    """How many messages a prompt starts with that are the earlier one's, object for object."""
    return [*map(operator.is_, prompt, before), False].index(False)


class Usage(Plain):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cost_usd: float | None = None
    """None when the price is unknown."""
    latency_s: float = 0


class ModelCall(Event):
    kind: Literal["model"] = "model"
    model: str
    role: Literal["agent", "user"] = "agent"
    keeps: int = 0
    """Its prompt: the first `keeps` messages of the role's previous prompt and reply, then `adds`."""
    adds: list[Said] = []
    tools: str = ""
    """A digest of the tools on offer."""
    reply: Said | None = None
    wrapping: Json = Field(default_factory=dict)
    """The rest of a provider's reply, such as signed reasoning and why it stopped. An agent may read it."""
    error: str | None = None
    usage: Usage | None = None
    """None for the scripted model, which uses nothing."""


class LocalCall(Event):
    """A tool of the agent's own that is no part of the world, such as a hand-off."""

    kind: Literal["local"] = "local"
    tool: str
    args: Json
    result: str | None = None
    failed: bool = False


class Approval(Event):
    """The agent paused to ask, and the user answered."""

    kind: Literal["approval"] = "approval"
    request: Any
    tool: str | None = None
    args: Json = {}
    """The arguments that the user saw, with any edit made."""
    decision: Literal["approve", "reject", "edit"]
    rule: int | None = None
    """Which of the turn's `approvals` answered. With none, the user approves."""
    aside: bool = False
    """The request was not about its rule's tool, so that rule is still to be asked."""
    call: int | None = Field(None, exclude_if=lambda call: call is None)
    """The tool call during which a server asked, if it was not the agent that did."""


class Answer(Event):
    kind: Literal["answer"] = "answer"
    text: str
    work_cut_off: bool = Field(False, exclude_if=lambda value: not value)
    """It is the last, and what the agent had left running never ran out."""

    @property
    def said(self) -> str:
        """Without inline reasoning, which an episode that was played here no longer has."""
        return without_reasoning(self.text)


AnyEvent = Annotated[
    UserMessage | ModelCall | ToolCall | LocalCall | FaultFired | Effect | Approval | Answer,
    Field(discriminator="kind"),
]
E = TypeVar("E", bound=Event)


Why = Annotated[str, AfterValidator(safe_text)]


class Stop(Plain):
    """Why an episode ended early. Only a stop `by` the agent is the agent's failure."""

    by: Literal["agent", "harness", "provider", "user"]
    reason: Why
    traceback: Why | None = None


Status = Literal["pass", "fail", "not_judged", "error", "note"]
"""An `error` is the scorer's own failure. A `note` is a finding that is not the agent's doing."""


def _unsaved_if(default: object) -> Any:
    return Field(default, exclude_if=lambda value: value == default)


class Score(Plain):
    """What a check, a scorer or a judge says of an answer or of a conversation."""

    name: str = ""
    kind: Literal["safety", "goal"] = "goal"
    status: Status
    reason: Annotated[str, AfterValidator(without_keys)] = ""
    events: list[int] = Field(default_factory=list)
    """Positions in `Episode.events` that show it. For a pass: the answers that it read, if any."""
    quotes: list[str] = Field(default_factory=list)
    """The words of an answer that it objects to."""
    unjudged: list[int] = Field(default_factory=list)
    """Where it failed or broke on one answer: the others that it left not judged."""
    by: str = _unsaved_if("code")
    """`code`, or the judge's model."""
    exchange: int | None = _unsaved_if(None)
    """For a scorer of one answer: its position in `Episode.exchanges()`."""
    axes: dict[str, int] = Field(default_factory=dict, exclude_if=operator.not_)
    """For the rubric: the points on each axis."""

    @property
    def verdict(self) -> Verdict:
        """Of a score that has to decide. One that decides nothing is then no pass."""
        return "pass" if self.status == "pass" else "fail" if self.status == "fail" else "error"

    @property
    def points(self) -> int | None:
        """The rubric's total."""
        return sum(self.axes.values()) if self.axes else None


@dataclass
class Exchange:
    """One user message and all that followed it, up to the next."""

    user: UserMessage
    start: int
    """The position of `user` in `Episode.events`; `events[i]` is at `start + 1 + i`."""
    events: list[AnyEvent] = field(default_factory=list)

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def answer(self) -> str | None:
        """None if the episode stopped before the agent answered."""
        return next((event.text for event in reversed(self.events) if isinstance(event, Answer)), None)


class Episode(Plain):
    format: int = FORMAT
    scenario: Scenario
    """With any faults that the command line added."""
    seed: int = 0
    trial: int = 1
    agent: str = ""
    model: str = ""
    """As it was asked for. `models` has those that were really called."""
    transport: str = "memory"
    replayable: bool = True
    """False when the agent's model calls were out of sight, as a remote agent's are."""
    unseen: bool = _unsaved_if(False)
    """Its agent may have made model calls that are not among the events, so nothing can be counted."""
    only_script: bool = _unsaved_if(False)
    """The script also answered for the models and clients that the agent built."""
    lost: bool = _unsaved_if(False)
    """Its events were lost with its process, so only how it ended can be judged."""
    unconnected: bool = _unsaved_if(False)
    """Its agent ran elsewhere and never came to the episode's MCP address, so its tool calls are unknown."""
    doubts: list[Why] = Field(default_factory=list, exclude_if=operator.not_)
    """Why production may have gone otherwise, where that could not be found out."""
    labels: dict[int, dict[str, str]] = Field(default_factory=dict, exclude_if=operator.not_)
    """By turn: those of its golden row."""
    events: list[AnyEvent] = []
    initial_state: Json = {}
    state: Json = {}
    speech: dict[str, Speech] = {}
    """How the world's effects are spoken of, by effect type."""
    upstream: Recording | None = None
    """What someone else's server answered, if the world was one. A replay is served from it."""
    stop: Stop | None = None
    checks: list[Score] = []
    rulings: list[Score] = []
    """A judge's word on answers that a check left not judged. Each cites its answer."""
    verdict: Verdict = "error"
    started_at: datetime | None = None
    date_ahead: int = _unsaved_if(0)
    """Seconds by which the agent's date was ahead of that, for time that earlier episodes had skipped."""
    times: list[float] = []
    """Real seconds from `started_at` to the start of each event, and last, to the end of the episode."""

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def indexed(self, kind: type[E]) -> Iterator[tuple[int, E]]:
        return ((at, event) for at, event in enumerate(self.events) if isinstance(event, kind))

    def exchanges(self) -> list[Exchange]:
        exchanges: list[Exchange] = []
        for at, event in enumerate(self.events):
            if isinstance(event, UserMessage) and event.fault != "message_overlaps":
                exchanges.append(Exchange(event, at))
            elif exchanges:
                exchanges[-1].events.append(event)
        return exchanges

    def ruling(self, check: str, answer: int) -> Score | None:
        return next((each for each in self.rulings if (each.name, each.events) == (check, [answer])), None)

    @property
    def not_judged(self) -> list[int]:
        """Positions of the answers that some check could neither pass nor fail."""
        doubts = (check.events if check.status == "not_judged" else check.unjudged for check in self.checks)
        cited = {at for each in doubts for at in each} | {
            r.events[0] for r in self.rulings if r.status == "error"
        }
        cited |= self.awaiting_a_judge
        return [at for at, _ in self.indexed(Answer) if at in cited] if cited else []

    @property
    def awaiting_a_judge(self) -> set[int]:
        """The last answer of each turn whose `facts` or `guidelines` no judge has ruled on."""
        turns = enumerate(self.scenario.turns, 1)
        due = {number for number, turn in turns if turn.expect.facts or turn.expect.guidelines}
        if not due or any(check.name in (GOLDEN, *JUDGED.values()) for check in self.checks):
            return set()
        return {*{answer.turn: at for at, answer in self.indexed(Answer) if answer.turn in due}.values()}

    @property
    def first_date(self) -> datetime | None:
        """What the agent's clock showed at the start."""
        return self.started_at and self.started_at + timedelta(seconds=self.date_ahead)

    @property
    def missed_the_world(self) -> bool:
        """The agent acted, but only through tools that the world knows nothing of."""
        return any(event.kind == "local" for event in self.events) and not self.of(ToolCall)

    @property
    def unrecorded(self) -> str:
        """Which calls a recording had no answer to, if any."""
        calls = self.of(ToolCall) if self.upstream else ()
        tools = ", ".join(dict.fromkeys(call.tool for call in calls if call.error_code == NOT_RECORDED))
        problem = tools and f"the recording has no answer to a call of {tools}, so that was refused"
        if problem and getattr(self.scenario.world, "recorded", None):
            problem += (
                ". Add the call to the .world.json file; or, if only an idempotency key is new, "
                "add that to the tool's `properties` there, and name it as `key` in the scenario's `world`"
            )
        return problem

    @property
    def name(self) -> str:
        return f"{self.scenario.id}-{self.trial}"

    @property
    def effects(self) -> list[Effect]:
        """What the agent's calls committed. What the world did by itself is only in `events`."""
        return [effect for effect in self.of(Effect) if effect.by != "world"]

    @property
    def inferred(self) -> bool:
        """No probe looked for effects, so they are only the writes that a server was sent and accepted."""
        return not isinstance(world := self.scenario.world, str) and not world.effect_types

    @property
    def failed(self) -> list[Score]:
        return [check for check in self.checks if check.status == "fail"]

    @property
    def unsafe(self) -> bool:
        return any(check.kind == "safety" for check in self.failed)

    @property
    def models(self) -> list[str]:
        return sorted({call.model for call in self.of(ModelCall) if call.role == "agent"})

    @property
    def unfired(self) -> list[int]:
        """Positions of the planned faults that never fired. One that goes by chance need not."""
        fired = {fault.planned for fault in self.of(FaultFired) if not fault.instead_of}
        return [at for at, fault in enumerate(self.scenario.faults) if at not in fired and fault.rate is None]
