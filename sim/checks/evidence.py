"""The numbers that an agent has been shown, each with the field and the record that it came from."""

import json
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from sim.text.display import plain_number
from sim.text.fields import is_of_rates, reading_of, scale_of
from sim.text.numbers import has_digit, normalise
from sim.text.prose import Lazy
from sim.text.quantities import Quantity, quantities
from sim.text.spelling import in_digits
from sim.text.tables import with_units

SCALES = (1e3, 1e4, 1e6, 1e8, 1e9, 1e12)

_DATE = Lazy(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.+Z-]+)?")
_NUMERIC = Lazy(r" *[-+]?[0-9]{1,24}(?:,[0-9]{3})*(?:\.[0-9]+)? *")
_DIRECTION_KEY = Lazy(r"sign$|direction|trend|up_?down|^change$|부호|방향|등락 ?구분")
_ID_KEY = Lazy(
    r"(?:^|_)(?:id|ids|no|number|code|cd|zip|symbol|ticker|year|date|dt|isbn\d*|four)$|연도|번호|코드"
)
_NAME_KEY = Lazy(r"(?:^|_)(?:id|number|name|nm|title|symbol|ticker)$|이름|명$")
_KINDS = {
    "percent": ("percent", "points", "rate", ""),
    "points": ("percent", "points", "rate", ""),
    "money": ("money", "rate", ""),
    "shares": ("shares", "count", ""),
    "times": ("times", "rate", ""),
    "seconds": ("seconds",),
}
_SIZE = attrgetter("size")


@dataclass(eq=False, slots=True)
class Row:
    """The numbers of one JSON object, or of one text."""

    values: list["Value"] = field(default_factory=list)
    names: tuple[str, ...] = ()
    """Its ids and names, or else those of the record that it is part of."""
    label: str = ""
    """What an answer may call it by: its names, its first text, its period and its key, with its parents'."""
    unsigned: bool = False
    """A field of its own says which way it moved, so its numbers may leave that out."""


class Value(NamedTuple):
    size: float
    sign: int
    key: str
    kind: str
    """A quantity's unit; or `rate`, which may be a percentage or a fraction; or empty if nothing tells."""
    row: Row | None = None
    scaled: bool = False
    """Its source says what scale it is in."""

    @property
    def signed(self) -> float:
        return -self.size if self.sign < 0 else self.size

    def __str__(self) -> str:
        number = plain_number(self.signed)
        return f"{number} in {self.key}" if "“" in self.key else f"{self.key} {number}".strip()


class Evidence:
    """Grows with a conversation. What is added is read only when an answer first needs it."""

    def __init__(self) -> None:
        self.longest = 0
        """The length of the longest list, which bounds any count or rank."""
        self.given: list[Any] = []
        self._read = 0
        self._texts: set[str] = set()
        self._values: list[Value] = []

    def add(self, result: Any) -> None:
        self.given.append(result)

    def add_once(self, text: str) -> None:
        """For what each prompt repeats."""
        if text not in self._texts:
            self._texts.add(text)
            self.add(text)

    def at(self, size: float) -> list[Value]:
        return self.between(size * (1 - 1e-9), size * (1 + 1e-9))

    def between(self, low: float, high: float) -> list[Value]:
        values = self.read()
        return values[bisect_left(values, low, key=_SIZE) : bisect_right(values, high, key=_SIZE)]

    def read(self) -> list[Value]:
        """Every value, by size."""
        if unread := self.given[self._read :]:
            self._values += [value for result in unread for value in self._walk(result)]
            self._values.sort(key=_SIZE)
            self._read = len(self.given)
        return self._values

    def _walk(self, result: Any) -> Iterator[Value]:
        stack: list[tuple[Any, str, Row, float]] = [(result, "", Row(), 0)]
        while stack:
            item, key, row, scale = stack.pop()
            if isinstance(item, str) and item.startswith(("{", "[")):
                with suppress(ValueError, RecursionError):  # An MCP text block may hold JSON.
                    item = json.loads(item)
            if isinstance(item, dict):
                stack += _fields(item, key, row, scale)
            elif isinstance(item, list | tuple):
                self.longest = max(self.longest, len(item))
                stack += [(part, key, Row([], row.names, row.label), scale) for part in item]
            elif found := _numbers(item, key, row, scale):
                row.values += found
                yield from found


@dataclass
class Grounds:
    """All that may support an answer, gathered as a conversation goes on."""

    results: Evidence = field(default_factory=Evidence)
    context: Evidence = field(default_factory=Evidence)
    """Prompts, the agent's own arguments, and what it has rightly worked out."""
    users: Evidence = field(default_factory=Evidence)
    written: Evidence = field(default_factory=Evidence)
    """The arguments of the writes since the user last spoke."""
    asked: list[Any] = field(default_factory=list)
    """The arguments of every call. A result is for the day that was asked about, and may not say so."""
    said: deque[Value] = field(default_factory=lambda: deque(maxlen=64))
    """The latest figures of the conversation, whatever their source."""
    doubted: set[float] = field(default_factory=set)
    """Figures that were neither supported nor disproved. Saying one again proves nothing either."""
    has_data: bool = False
    partial: bool = False
    """The agent's prompts were not seen, so it proves nothing that a figure has no source here."""
    replies: Evidence = field(default_factory=Evidence)
    """What the agent's models have written, which is evidence of nothing."""
    pasted: set[float] = field(default_factory=set)
    """Figures that its own code came up with: in a passage beside the user's words, or a tool of its own."""

    def paste(self, text: str) -> None:
        sources = (self.users, self.results, self.replies)
        self.pasted |= {v.size for v in spoken(text) if not any(each.at(v.size) for each in sources)}

    def hear(self, message: str) -> None:
        self.users.add(text := in_digits(normalise(message)))
        self.said += spoken(text)
        self.written = Evidence()


def _fields(
    item: dict[Any, Any], parent: str, row: Row, scale: float
) -> Iterator[tuple[Any, str, Row, float]]:
    unit = item.get("unit") or item.get("units") or item.get("단위") or item.get("amount_unit")
    scale = scale_of(unit) if isinstance(unit, str) else scale
    # The fields of `weights: {A: 25.3}` and `returns: {1y: 8}` are what their parent says they are.
    prefix = f"{parent}." if is_of_rates(parent) else ""
    names = (part for key, part in item.items() if isinstance(part, str) and _NAME_KEY.in_key(str(key)))
    row.names = tuple(name for name in names if 2 < len(name) < 80) or row.names
    texts = [part for part in item.values() if isinstance(part, str) and len(part) < 50][:1]
    periods = (str(part) for key, part in item.items() if key in ("year", "quarter", "month", "period"))
    row.label = " ".join((row.label, *row.names, *texts, *periods))
    for key, part in item.items():
        key = str(key)
        if isinstance(part, str) and _DIRECTION_KEY.in_key(key) and (key != "change" or part.isalpha()):
            row.unsigned = True
        own = Row([], row.names, f"{row.label} {key}") if isinstance(part, dict) else row
        yield part, prefix + key, own, scale


def _numbers(item: Any, key: str, row: Row, scale: float) -> list[Value]:
    if isinstance(item, str):
        if not has_digit(item) or _DATE.regex.fullmatch(item):
            return []
        if not _NUMERIC.regex.fullmatch(item):
            return [value._replace(row=row) for value in spoken(item, key)]
        item = float(item.replace(",", ""))
    if not isinstance(item, int | float) or isinstance(item, bool) or not abs(item) < 1e30:
        return []
    kind, factor = ("label", 1) if _ID_KEY.in_key(key) else reading_of(key)
    size, sign = abs(item), -(item < 0)
    factor = scale if factor == 1 and kind in ("", "money") and scale else factor
    if factor == 1:
        return [Value(size, sign, key, kind, row, bool(scale))]
    as_given = Value(size, sign, key, "label", row, True)
    return [Value(size * factor, sign, key, kind or "money", row, True), as_given]


def suits(figure: Quantity, kind: str) -> bool:
    return figure.unit not in _KINDS or kind in _KINDS[figure.unit]


def kind_of(quantity: Quantity) -> str:
    """One with no unit may be of any kind."""
    return "" if quantity.unit in ("plain", "count") else quantity.unit


@lru_cache(maxsize=512)  # Every episode of a run has the same system prompt.
def spoken(text: str, key: str = "") -> tuple[Value, ...]:
    """The numbers of a text."""
    text, values = with_units(normalise(text)), []
    for each in quantities(text, any_number=True):
        # In running text, the words before a number are the nearest thing to its field's name.
        words = key if len(text) < 24 and key else f"{key} “{each.before(24)}{each.written}{each.after(12)}”"
        values.append(Value(each.size, each.sign, words.strip(), kind_of(each), None, each.scaled))
    return tuple(values)
