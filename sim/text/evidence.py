"""The numbers that an agent has been shown, kept with the records and columns that relate them."""

import json
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from sim.text.fields import is_of_rates, reading_of, scale_of
from sim.text.metrics import metric_of
from sim.text.numbers import has_digit, normalise
from sim.text.prose import Lazy
from sim.text.quantities import Quantity, quantities

MAX_NAME = 60
SMALL_TABLE = 6
"""In a longer list, only the rows that the answer names or quotes are operands, and its ends and extremes."""

_YEAR_KEYS = ("year", "연도")
_DATE = Lazy(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.+Z-]+)?")
_WHEN = Lazy(r"(?:FY ?)?20[0-9]{2}(?:[-. ]?[QH][1-4]|[-.][01][0-9]|$)")
_NUMERIC = Lazy(r"[-+]?(?:0|[1-9][0-9]{0,23})(?:\.[0-9]+)?")
_IN_NAME = Lazy(r"(?<=[^0-9-])[1-9][0-9]{1,3}(?![0-9])")
_UNIT_IN_NAME = Lazy(r"[0-9] ?(?:[%.x년배분]|개월)")
_KINDS = {
    "percent": ("percent", "points", "rate", ""),
    "points": ("percent", "points", "rate", ""),
    "money": ("money", "rate", ""),
    "shares": ("shares", "count", ""),
    "times": ("times", "rate", ""),
    "seconds": ("seconds",),
}
_SIZE = attrgetter("size")
_NAME_KEY = Lazy(
    r"name|nm$|title|symbol|ticker|label|^id$|_id$|^(?:item|product|plan|category|종목|상품)$|이름|명$"
)
_DIRECTION_KEY = Lazy(r"sign$|direction|trend|up_?down|부호|방향|등락 ?구분")


@dataclass(eq=False, slots=True)
class Row:
    """The numbers of one JSON object, or of one text."""

    table: list["Row"]
    """It and the other items of its list."""
    values: list["Value"] = field(default_factory=list)
    when: str = ""
    """Its date or quarter, in a form that sorts."""
    unsigned: bool = False
    """A field of its own says which way it moved, so its numbers may leave that out."""


class Value(NamedTuple):
    size: float
    sign: int
    key: str
    kind: str
    """A quantity's unit; or `rate`, which may be a percentage or a fraction; or empty if nothing tells."""
    row: Row | None = None
    said: bool = False
    """It was spoken, by the user or in the answer."""

    @property
    def signed(self) -> float:
        return -self.size if self.sign < 0 else self.size


def _embedded(text: str) -> Any:
    """The JSON that a text holds, as an MCP text block does. None if it holds none."""
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None


def _record(item: Any, key: str, header: Sequence[Any] = ()) -> Any:
    """A list in a list is a record whose fields go by position."""
    if not isinstance(item, list | tuple):
        return item
    return {str(header[at]) if at < len(header) else f"{key}[{at}]": cell for at, cell in enumerate(item)}


class Evidence:
    """Grows with a conversation. What is added is read only when an answer first needs it."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.dates: list[datetime] = []
        self.periods: list[float] = []
        self.metrics: set[str | None] = set()
        self.longest = 0
        """The length of the longest list, which bounds any count or rank."""
        self.scaled = False
        """Some result said which unit its amounts are in."""
        self._unread: list[Any] = []
        self._unskimmed: list[Any] = []
        self._fields: dict[float, set[tuple[int, str, str]]] = {}
        self._values: list[Value] = []
        self._names: dict[str, list[Row]] = {}
        self._name_lengths: dict[str, set[int]] = {}

    def add(self, result: Any) -> None:
        self._unread.append(result)
        self._unskimmed.append(result)

    def exactly(self, size: float) -> list[Value]:
        """Some of the values of that size, without reading everything: those of plain numeric fields."""
        while self._unskimmed:
            if isinstance(item := self._unskimmed.pop(), dict):
                self._skim(item)
        return [Value(size, *field) for field in self._fields.get(size, ())]

    def _skim(self, item: dict[Any, Any]) -> None:
        """Leaves out whatever depends on its surroundings: tables, and the fields of `returns: {1y: 8}`."""
        for key, part in item.items():
            shape = type(part)
            if shape is dict:
                if len(item) <= 2 * SMALL_TABLE and not is_of_rates(str(key)):
                    self._unskimmed.append(part)
            elif (shape is int or shape is float) and -1e30 < part < 1e30 and key not in _YEAR_KEYS:
                kind, factor = reading_of(key := str(key))
                self._fields.setdefault(abs(part) * factor, set()).add((-(part < 0), key, kind))

    def between(self, low: float, high: float) -> Iterator[Value]:
        values = self.read()
        span = range(bisect_left(values, low, key=_SIZE), bisect_right(values, high, key=_SIZE))
        return (values[at] for at in span)

    def around(self, size: float) -> list[Value]:
        values = self.read()
        at = bisect_left(values, size, key=_SIZE)
        return values[max(0, at - 20) : at + 20]

    def named_in(self, text: str) -> list[Row]:
        """The records whose name or id the text has; the latest few, where many share one."""
        self.read()
        return [
            row
            for at in range(len(text))
            for length in self._name_lengths.get(text[at : at + 2], ())
            for row in self._names.get(text[at : at + length], ())[-4:]
        ]

    def read(self) -> list[Value]:
        """Every value, by size."""
        if self._unread:
            new = [value for result in self._unread for value in self._walk(result)]
            self._unread = []
            if len(new) * 20 > len(self._values):
                self._values = sorted(self._values + new, key=_SIZE)
            else:
                for value in new:
                    insort(self._values, value, key=_SIZE)
        return self._values

    def _walk(self, result: Any) -> list[Value]:
        first = len(self.rows)
        stack: list[tuple[Any, str, Row, float]] = [(result, "", self._row([]), 1)]
        while stack:
            item, key, row, scale = stack.pop()
            if isinstance(item, dict):
                self._object(item, key, row, scale, stack)
            elif isinstance(item, list | tuple):
                self.longest = max(self.longest, len(item))
                table: list[Row] = []
                stack += [(_record(part, key), key, self._row(table), scale) for part in item][::-1]
            elif isinstance(item, str) and (inner := _embedded(item)):
                stack.append((inner, key, row, scale))
            elif isinstance(item, str):
                self._text(item, key, row, scale)
            elif isinstance(item, int | float) and not isinstance(item, bool) and abs(item) < 1e30:
                self._number(item, key, row, scale)
        self.rows[first:] = [row for row in self.rows[first:] if row.values]
        return [value for row in self.rows[first:] for value in row.values]

    def _row(self, table: list[Row]) -> Row:
        row = Row(table)
        table.append(row)
        self.rows.append(row)
        return row

    def _object(self, item: dict[Any, Any], parent: str, row: Row, scale: float, stack: list[Any]) -> None:
        unit = item.get("unit") or item.get("units") or item.get("단위") or item.get("amount_unit")
        if isinstance(unit, str):
            scale, self.scaled = scale_of(unit), True
        # The fields of `weights: {A: 25.3}` and `returns: {1y: 8}` are what their parent says they are.
        prefix = f"{parent}." if is_of_rates(parent) else ""
        shapes = [tuple(part) for part in item.values() if isinstance(part, dict)]
        keyed = len(set(shapes)) < len(shapes)  # {"AAPL": {...}, "MSFT": {...}} is a table too.
        header = item.get("columns") or item.get("headers") or item.get("header")
        table: list[Row] = []
        parts = []
        for key, part in ((str(key), part) for key, part in item.items()):
            row.unsigned = row.unsigned or _DIRECTION_KEY.in_key(key)
            if isinstance(part, dict) and (keyed or has_digit(key)):
                own = self._row(table)
                own.when = key if _WHEN.starts(key) else ""
                self._name(key, own)
                parts.append((part, key, own, scale))
            elif key in _YEAR_KEYS and _WHEN.starts(str(part)):
                row.when = row.when or str(part)
            else:
                if isinstance(part, list) and isinstance(header, list):
                    part = [_record(cells, key, header) for cells in part]
                parts.append((part, prefix + key, row, scale))
        stack += parts[::-1]
        # Whatever its field is called, the first word in a list's record is mostly its name.
        if len(row.table) > 1 and not any(_NAME_KEY.in_key(str(key)) for key in item):
            words = (part for part in item.values() if isinstance(part, str) and part[:1].isalpha())
            self._name(normalise(next(words, "")), row)

    def _name(self, name: str, row: Row) -> None:
        if 1 < len(name) <= MAX_NAME:
            self._names.setdefault(name, []).append(row)
            self._name_lengths.setdefault(name[:2], set()).add(len(name))

    def _number(self, number: float, key: str, row: Row, scale: float) -> None:
        kind, factor = reading_of(key)
        if "“" not in key:
            self.metrics.add(metric_of(key))
        size, sign = abs(number), -1 if number < 0 else 0
        if kind == "seconds":
            self.periods.append(size * factor)
            row.values += [Value(size * factor, sign, key, kind, row), Value(size, sign, key, "label", row)]
            return
        factor = scale if factor == 1 and kind in ("", "money") else factor
        if factor != 1:
            row.values.append(Value(size * factor, sign, f"{key} in full", kind or "money", row))
        row.values.append(Value(size, sign, key, kind, row))

    def _text(self, text: str, key: str, row: Row, scale: float) -> None:
        if 1 < len(text) <= MAX_NAME and _NAME_KEY.in_key(key):
            name = normalise(text)
            self._name(name, row)
            if not _UNIT_IN_NAME.within(name):
                row.values += [Value(float(n), 0, key, "label", row) for n in _IN_NAME.regex.findall(name)]
                return
        if not has_digit(text):
            return
        if _WHEN.starts(text):
            row.when = row.when or text
        if _NUMERIC.regex.fullmatch(text):
            self._number(float(text), key, row, scale)
            return
        for date in _DATE.regex.findall(text):
            with suppress(ValueError):
                self.dates.append(datetime.fromisoformat(date).replace(tzinfo=None))
        if _DATE.regex.fullmatch(text):
            return
        for value in spoken(text, key):
            if value.kind == "seconds":
                self.periods.append(value.size)
            if value.kind:
                row.values.append(value._replace(row=row))
            else:
                self._number(value.signed, value.key, row, scale)


def suits(figure: Quantity, kind: str) -> bool:
    return figure.unit not in _KINDS or kind in _KINDS[figure.unit]


def kind_of(quantity: Quantity) -> str:
    """One with no unit may be of any kind."""
    return "" if quantity.unit in ("plain", "count") else quantity.unit


@lru_cache(maxsize=512)  # Every episode of a run has the same system prompt.
def spoken(text: str, key: str = "") -> tuple[Value, ...]:
    """The numbers of a text."""
    text, values = normalise(text), []
    for each in quantities(text, any_number=True):
        # In running text, the words before a number are the nearest thing to its field's name.
        words = key if len(text) < 24 and key else f"{key} “{each.before(24)}{each.written}{each.after(12)}”"
        values.append(Value(each.size, each.sign, words.strip(), kind_of(each)))
    return tuple(values)
