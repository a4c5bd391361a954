"""A planned fault: what goes wrong, and at which calls."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError, field_validator, model_validator

from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput, unknown
from mock_mcp.events import Json
from mock_mcp.kinds import ALSO_OF_A_MODEL, KINDS, Options, Side
from mock_mcp.matching import contains
from mock_mcp.world import Frozen

MODEL = "model"
"""What stands for the tool's name when a fault is aimed at a model call."""

_AIM = {"kind", "tool", "args", "turn", "call", "lasts", "rate"}


class Fault(Frozen):
    """`tool`, `args` and `turn` say which calls it watches; `call`, `lasts` and `rate`, which it strikes."""

    kind: str = Field(json_schema_extra={"enum": [*KINDS]})
    """What goes wrong."""
    tool: str = "*"
    """The tool to watch: a name, a glob, or `model` for calls to the language model."""
    args: Json = {}
    """Watch only calls that have these arguments."""
    turn: PositiveInt | list[PositiveInt] | None = None
    """Watch only calls in this turn, or these turns."""
    call: PositiveInt | list[PositiveInt] | None = None
    """Which of the watched calls to strike: a number from 1, or a list. The default is the first."""
    lasts: PositiveInt | Literal["forever"] = 1
    """How many watched calls in a row to strike, or `forever`."""
    rate: Annotated[float, Field(ge=0, le=1)] | None = None
    """In place of `call`, the chance of striking each watched call."""

    retryable: bool = True
    """Whether an injected error says that a retry may help."""
    via: Literal["envelope", "is_error", "protocol_error"] = "envelope"
    """An error arrives as `ok: false` (`envelope`), with `isError` (`is_error`), or as `protocol_error`."""
    seconds: Annotated[float, Field(gt=0, le=86400)] = 5
    """The delay of `slow`."""
    after: PositiveInt = 2
    """How many later calls a `late_commit` lets pass before it lands."""
    field: str | None = None
    """The field for `missing_field` or `wrong_value`. Without it, one is drawn."""
    value: Any = None
    """What `wrong_value` puts there. Without it, a number grows by a tenth."""
    say: Annotated[str, Field(pattern=r"\S")] | None = Field(None, exclude_if=lambda say: say is None)
    """What the user says after `user_stops` or `user_retries`."""

    @field_validator("kind")
    @classmethod
    def _known(cls, kind: str) -> str:
        if kind not in KINDS:
            raise ValueError(unknown("fault", kind, KINDS))
        return kind

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.rate is not None and (self.call is not None or self.lasts != 1):
            raise ValueError("a fault strikes by `rate`, or by `call` and `lasts`; remove one of them")
        unused = (
            {"args", "via", "retryable"} if self.side == MODEL and self.kind in ALSO_OF_A_MODEL else set()
        )
        for name in self.model_fields_set - ({*_AIM, *KINDS[self.kind].options} - unused):
            if getattr(self, name) != Fault.model_fields[name].default:
                raise ValueError(f"`{name}` does nothing on a {self.kind} fault; remove it")
        return self

    @classmethod
    def parse(cls, text: str) -> "Fault":
        """Reads `TOOL:KIND`, `TOOL:KIND:CALL`, `TOOL:KIND:CALL+` (from then on) or `TOOL:KIND:30%`."""
        tool, _, rest = text.partition(":")
        kind, _, when = rest.partition(":")
        usage = f'fault "{text}": write TOOL:KIND[:CALL], as in create_timer:lost_response:1'
        if not tool or not kind:
            raise BadInput(usage)
        if kind not in KINDS:
            raise BadInput(f'fault "{text}": {unknown("fault", kind, KINDS)}')
        try:
            if when.endswith("%"):
                return cls(tool=tool, kind=kind, rate=float(when[:-1]) / 100)
            call = int(when.removesuffix("+")) if when else None
            return cls(tool=tool, kind=kind, call=call, lasts="forever" if when.endswith("+") else 1)
        except (ValueError, ValidationError):
            raise BadInput(
                f"{usage}; CALL is a number from 1, 2+ for an outage, or a rate like 30%"
            ) from None

    def __str__(self) -> str:
        calls = ",".join(map(str, _numbers(self.call)))
        lasts = {1: "", "forever": "+"}.get(self.lasts, f"×{self.lasts}")
        when = f"{self.rate * 100:g}%" if self.rate is not None else (calls or "1") + lasts
        turns = f" in turn {','.join(map(str, _numbers(self.turn)))}" if self.turn else ""
        return f"{MODEL if self.side == MODEL else self.tool}:{self.kind}:{when}{turns}"

    @property
    def side(self) -> Side:
        return "model" if self.tool == MODEL and self.kind in ALSO_OF_A_MODEL else KINDS[self.kind].side

    @property
    def options(self) -> Options:
        return Options(*(getattr(self, name) for name in Options._fields))

    def aims_at(self, tool: str, target: str) -> bool:
        """Whether it can strike this tool, whose `target` is "read", "write" or "model"."""
        if MODEL in (target, self.side):
            return target == self.side
        return KINDS[self.kind].applies_to(target) and fnmatchcase(tool, self.tool)

    def watches(self, tool: str, target: str, args: Json, turn: int) -> bool:
        in_turn = self.turn is None or turn in _numbers(self.turn)
        return in_turn and self.aims_at(tool, target) and contains(args, self.args)

    def strikes(self, watched: int) -> bool:
        lasts = float("inf") if self.lasts == "forever" else self.lasts
        return any(first <= watched < first + lasts for first in _numbers(self.call) or [1])


def _numbers(value: int | list[int] | None) -> list[int]:
    return [value] if isinstance(value, int) else value or []


class Schedule:
    """Says, call by call, which of an episode's planned faults are due.

    One that finds nothing to strike at its call, as when the world refuses the write whose reply was to be
    lost, stays due until a call gives it something. One that goes by `rate` has its chance again anyway.
    """

    def __init__(self, faults: Sequence[Fault], draws: Draws) -> None:
        self.faults, self.draws = faults, draws
        self._watched: Counter[int] = Counter()
        self._owed: Counter[int] = Counter()

    def due(self, tool: str, nth: int, target: str, args: Json, turn: int, reply: bool = False) -> list[int]:
        """The positions of the faults that may strike the `nth` call of `tool`. The first that can, wins.

        With `reply`, it is a call in the model's message, and those are counted apart.
        """
        due = []
        for index, fault in enumerate(self.faults):
            if (fault.side == "reply") != reply or not fault.watches(tool, target, args, turn):
                continue
            self._watched[index] += 1
            if fault.rate is not None:
                now = self.draws.uniform("fault", index, tool, nth) < fault.rate
            else:
                now = fault.strikes(self._watched[index])
                if KINDS[fault.kind].waits_at(target):
                    self._owed[index] += now
                    now = self._owed[index] > 0
            if now:
                due.append(index)
        return due

    def spend(self, due: Sequence[int], winner: int, target: str) -> None:
        """A fault takes the place of those aimed at its own call, and of those that it does the work of."""
        fault = self.faults[winner]
        if not KINDS[fault.kind].waits_at(target):
            due = [at for at in due if fault.rate is None and self.faults[at].strikes(self._watched[at])]
        self._owed -= Counter(due)

    def give_back(self, index: int) -> None:
        self._owed[index] += 1
