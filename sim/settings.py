"""How a run is set up. It travels as this one object, to workers too."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PositiveInt,
    ValidationError,
    model_validator,
)

from mock_mcp.errors import BadInput
from mock_mcp.faults import Fault
from sim.scenario.explain import explain

SCRIPTED = "scripted"


def name_of(thing: object) -> str:
    """What a report calls an agent, a model or a check that was given as an object."""
    if isinstance(thing, str):
        return thing
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}:{getattr(named, '__qualname__', '')}"


Named = PlainSerializer(name_of, when_used="json")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    agent: Annotated[str | Callable[..., Any], Named] = "careful"
    """A registered name, `module:function`, `path/to/file.py:function`, or the factory itself."""
    model: Annotated[Any, Named] = SCRIPTED
    """`scripted`, `provider:name`, or a LangChain chat model."""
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
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 4
    """Episodes at once in each process."""

    @model_validator(mode="after")
    def _gate_is_defined(self) -> Self:
        if self.gate_k and self.gate_k > self.k:
            raise ValueError(f"pass^{self.gate_k} is undefined with {self.k} trials; raise k")
        return self


def make_settings(**options: Any) -> Settings:
    """Settings from a caller's options, in which faults may be written as TOOL:KIND:CALL."""
    if faults := options.get("faults"):
        options["faults"] = [Fault.parse(fault) if isinstance(fault, str) else fault for fault in faults]
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise BadInput(explain(error, Settings)[1]) from None
