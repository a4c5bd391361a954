"""How a world is defined: a pydantic state, and functions marked as reads or writes."""

import inspect
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from functools import cached_property
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model
from pydantic_core import to_jsonable_python

from mock_mcp.backend import key_among
from mock_mcp.errors import unknown
from mock_mcp.events import Effect

KST = timezone(timedelta(hours=9))
START = datetime(2026, 10, 14, 10, 0, tzinfo=KST)
"""A Wednesday morning: where a world's clock starts unless the world or the scenario says otherwise."""

S = TypeVar("S", bound=BaseModel)
F = TypeVar("F", bound=Callable[..., Any])


class Record(BaseModel):
    """A base for states and their parts: a misspelt key is an error, and an unquoted id stays a string."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class Frozen(Record):
    """A base for the parts of a scenario."""

    model_config = ConfigDict(frozen=True)


class Rejected(Exception):
    """Raise it in a tool, before changing anything, to answer `ok: false`."""

    def __init__(self, code: str, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.code, self.message, self.retryable = code, message, retryable


class Speech(Record):
    """How people speak of an effect, so that an answer can be held against the ledger.

    Both lists hold word stems, in any language: `nouns=["주문", "order"], verbs=["접수", "place"]`.
    """

    nouns: list[str]
    verbs: list[str]


@dataclass(frozen=True)
class EffectType:
    fields: Sequence[str] = ()
    """The keys of its data, if declared: a scenario's `where` is then checked against them."""
    speech: Speech | None = None


@dataclass(slots=True)
class Ctx(Generic[S]):
    """A tool's first argument: this episode's state and the logical time."""

    state: S
    now: datetime
    key: str | None = None
    """The call's idempotency key, where the world honours keys."""
    committed: list[Effect] = field(default_factory=list)

    def commit(self, effect: str, /, **data: Any) -> None:
        """Enters an effect, with its business fields, in the ledger."""
        plain, types = to_jsonable_python(data), dict[str, Any]()
        for name, value in data.items():
            if isinstance(value, Set):
                plain[name], types[name] = sorted(plain[name], key=str), "set"  # the same in every process
            elif _has_a_decimal(value):
                types[name] = "decimal"
        self.committed.append(Effect(type=effect, data=plain, types=types))


def _has_a_decimal(value: Any) -> bool:
    if isinstance(value, BaseModel | dict):
        value = list(dict(value).values())
    return any(map(_has_a_decimal, value)) if isinstance(value, list | tuple) else isinstance(value, Decimal)


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    write: bool
    idempotent: bool
    keyed: bool
    key: str | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def arguments(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default) for p in parameters
        }
        return create_model(self.name, __base__=Record, **fields)

    @property
    def own_key(self) -> str | None:
        """The parameter in which the function itself takes an idempotency key."""
        if self.key or not self.write:
            return self.key
        fields = self.arguments.model_fields
        return key_among(fields, [name for name, field in fields.items() if field.is_required()])


class World(Generic[S]):
    """The definition, shared by all episodes. Each episode gets a new `state()`.

    Keep reference data outside the state, so that only what can change is built for each episode.
    """

    def __init__(self, name: str, state: type[S], *, policy: str = "", start: datetime = START) -> None:
        self.name, self.state, self.policy, self.start = name, state, policy, start
        self.tools: dict[str, Tool] = {}
        self.effects: dict[str, EffectType] = {}
        self.ticks: list[Callable[[Ctx[S]], None]] = []

    def read(self, function: F) -> F:
        """Makes a function a read-only tool. Its docstring and type hints are what the model sees."""
        self.tools[function.__name__] = Tool(function, write=False, idempotent=True, keyed=False)
        return function

    def write(
        self, *effects: str, idempotent: bool = False, keyed: bool = False, key: str | None = None
    ) -> Callable[[F], F]:
        """Makes a function a tool that commits the named effects.

        `keyed` gives it an optional `idempotency_key`, which the world handles before the function runs.
        `key` names the parameter in which the function handles a key itself, if its name does not say so.
        """
        if not effects or not all(isinstance(effect, str) for effect in effects):
            raise TypeError('name the effects that the tool commits: @world.write("refund.issued")')

        def register(function: F) -> F:
            if key and key not in (parameters := [*inspect.signature(function).parameters][1:]):
                raise TypeError(f"`key` of {function.__name__}: {unknown('parameter', key, parameters)}")
            self.tools[function.__name__] = Tool(function, True, idempotent, keyed, key)
            for effect in effects:
                self.effects.setdefault(effect, EffectType())
            return function

        return register

    def effect(self, name: str, *, fields: Sequence[str] = (), speech: Speech | None = None) -> None:
        """Declares an effect's fields and how it is spoken of."""
        self.effects[name] = EffectType(fields, speech)

    def tick(self, function: Callable[[Ctx[S]], None]) -> Callable[[Ctx[S]], None]:
        """Runs a function whenever the clock has moved. What it commits is the world's own doing."""
        self.ticks.append(function)
        return function
