"""How a run is set up. It travels as this one object, to workers too."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypedDict

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from mock_mcp.errors import BadInput
from mock_mcp.faults import Fault
from sim.episode.keys import learn_named, safe_text
from sim.episode.record import Episode
from sim.scenario.explain import explain
from sim.scenario.model import Scenario

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


SCRIPTED = "scripted"
EXEC = "exec:"
RECORDED = "recorded:"
"""Before a model's name: only its place is held, for a recording to answer in."""


def name_of(thing: object) -> str:
    """What a report calls an agent, a model or a check that was given as an object."""
    if isinstance(thing, str):
        return safe_text(thing) if "://" in thing or thing.startswith(EXEC) else thing
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}:{getattr(named, '__qualname__', '')}"


def is_endpoint(name: object) -> bool:
    """Whether an agent or a server is named by its URL."""
    return isinstance(name, str) and name.startswith(("http://", "https://"))


def is_external(agent: object) -> bool:
    """Whether an agent runs in a process other than the one that plays its episode."""
    return is_endpoint(agent) or (isinstance(agent, str) and agent.startswith(EXEC))


@contextmanager
def environment_defaults(variables: dict[str, str]) -> Iterator[None]:
    """Sets those that the user has not, for libraries that take their settings in no other way."""
    unset = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


Named = PlainSerializer(name_of, when_used="json")


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if given.count(",") not in (1, 2):
            raise ValueError(f'price "{given}": write INPUT,OUTPUT[,CACHE_READ] in dollars a million tokens')
        return dict(zip(cls.model_fields, given.split(","), strict=False))


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    agent: Annotated[Any, Named] = "careful"
    """As `--agent` names it, or the factory or graph itself."""
    model: Annotated[Any, Named] = SCRIPTED
    """`scripted`, `provider:name`, or a LangChain chat model."""
    only_script: bool = False
    """`scripted` was given, so the script also answers for the models and clients that the agent builds."""
    user_model: Annotated[Any, PlainSerializer(name_of, when_used="json-unless-none")] = None
    """Plays a scenario's `user`. Without it, `model` does."""
    price: Price | None = None
    """For every model call, in place of the bundled price list."""
    max_tokens: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    """The budget, in tokens or US dollars. Once it is spent, no further episode starts."""
    k: PositiveInt = 1
    seed: int = 0
    faults: tuple[Fault, ...] = ()
    """Added to each scenario's own."""
    checks: tuple[Annotated[Any, Named], ...] = ()
    """Further checks: functions of an episode, or their `module:function` names."""
    threshold: Annotated[float, Field(ge=0, le=1)] = 1
    """The gate: the least pass^k. A safety violation fails it whatever the figure."""
    gate_k: PositiveInt | None = None
    """The k of that pass^k, if it is below the number of trials."""
    transport: Literal["memory", "stdio", "http"] = "memory"
    protocol: Literal["2026-07-28", "handshake"] = "2026-07-28"
    """What `ctx.mcp` speaks. An agent's own client chooses for itself."""
    hold: Annotated[float, Field(ge=0)] = 1
    """Real seconds until `ctx.mcp_url` closes the connection of a withheld reply, if it is given."""
    real_time: bool = False
    """Skips no time: each timeout and sleep takes as long as it says."""
    listen: Annotated[str, Field(pattern=r"^[\w.-]+(:\d{1,5})?$")] = "127.0.0.1"
    """`HOST[:PORT]` of `ctx.mcp_url`: an address of this machine that a deployed agent can reach."""
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 4
    """Episodes at once in each process."""
    workers: Annotated[int, Field(ge=0, le=256)] = 0
    """Processes that play episodes, so that an agent that hangs or exits costs only its own. 0: this one."""
    ray: str | None = None
    """Plays them on Ray instead: `local`, or a cluster's address."""
    stop_early: bool = False
    """Starts no further episode once the gate has failed for certain."""
    offline: tuple[str, ...] | None = Field(None, exclude=True)
    """In a replay, the recording's models: they need no key, and no other machine is reached."""

    @property
    def has_budget(self) -> bool:
        return bool(self.max_tokens or self.max_cost)

    @model_validator(mode="after")
    def _gate_is_defined(self) -> Self:
        if self.gate_k and self.gate_k > self.k:
            raise ValueError(f"pass^{self.gate_k} is undefined with {self.k} trials; raise k")
        if ":" in self.listen and (self.workers > 1 or self.ray):
            raise ValueError("several workers cannot listen on one port; leave the port out of `listen`")
        return self

    def new_episode(self, scenario: Scenario, trial: int) -> Episode:
        if not isinstance(scenario.world, str):
            learn_named(scenario.world.named_values())
        return Episode(
            scenario=scenario,
            seed=self.seed,
            trial=trial,
            agent=name_of(self.agent),
            model=name_of(self.model),
            only_script=self.only_script,
            transport=self.transport,
            replayable=not is_endpoint(self.agent),
            started_at=datetime.now(UTC),
        )


class Options(TypedDict, total=False):
    """The fields of `Settings`, as the Python API takes them. None stands for the default."""

    agent: Any
    model: "str | BaseChatModel | None"
    only_script: bool | None
    user_model: "str | BaseChatModel | None"
    price: str | Price | None
    max_tokens: int | None
    max_cost: float | None
    k: int
    seed: int
    faults: Sequence[str | Fault] | None
    checks: "Sequence[str | Callable[[Episode], object]] | None"
    threshold: float
    gate_k: int | None
    transport: Literal["memory", "stdio", "http"]
    protocol: Literal["2026-07-28", "handshake"]
    hold: float | None
    real_time: bool
    listen: str | None
    concurrency: int | None
    workers: int | None
    ray: str | None
    stop_early: bool


def make_settings(**options: Any) -> Settings:
    """Settings from a caller's options, in which faults may be written as TOOL:KIND:CALL."""
    if faults := options.get("faults"):
        options["faults"] = [Fault.parse(fault) if isinstance(fault, str) else fault for fault in faults]
    if options.get("only_script") is None:
        options["only_script"] = options.get("model") == SCRIPTED
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise BadInput(explain(error, Settings)[1]) from None
