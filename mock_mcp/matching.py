"""Whether the values that a scenario names are the ones found: arguments, effect data or state.

What is found has been through JSON, where a decimal, a date or a UUID is text. Those match by value.
"""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeGuard
from uuid import UUID

from pydantic import TypeAdapter

from mock_mcp.errors import unknown

MATCHERS = {
    "any_case": "The same text, in any letter case and spacing.",
    "contains": "Text that has this in it, in any case, or a list that has this item. From a list, each.",
    "min": "The least number, date, time or duration.",
    "max": "The greatest.",
    "any_order": "A list of these items, in any order.",
}

_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]*)(\.[0-9]+)?(E[-+][0-9]{1,4})?")  # 005930 is an id
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[-+][0-9:]{2,5})?"
_SPELLINGS = [
    (re.compile(pattern), read)
    for pattern, read in (
        (r"[0-9]{4}-[0-9]{2}-[0-9]{2}", date.fromisoformat),
        (rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ]{_CLOCK}", datetime.fromisoformat),
        (_CLOCK, lambda text: time.fromisoformat(text if text[2] == ":" else f"0{text}")),
        (r"-?P([0-9.]+[YWD]){0,3}(T([0-9.]+[HMS]){1,3})?", lambda text: _seconds(text)),
        (r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", UUID),
    )
]
_FLOAT_ERROR = Decimal("1e-15")


def contains(actual: Any, wanted: Any) -> bool:
    """Like `same`, but a mapping may have more keys than are wanted."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(contains(actual.get(key), value) for key, value in wanted.items())
    return same(actual, wanted)


def same(actual: Any, wanted: Any, *, ordered: bool = True) -> bool:
    """Equal as data, or what a matcher asks for. An unquoted id equals its string, and true is never 1."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return wanted.keys() == actual.keys() and all(
            same(actual[key], wanted[key], ordered=ordered) for key in wanted
        )
    if is_matcher(wanted):
        return not matcher_problem(wanted) and all(_meets(actual, *pair) for pair in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        if len(actual) != len(wanted):
            return False
        in_order = ordered and not isinstance(actual, Unordered)
        return all(map(same, actual, wanted)) if in_order else _pairs_off(actual, wanted, ordered)
    if isinstance(actual, bool) or isinstance(wanted, bool):
        return actual is wanted
    if isinstance(actual, str) and isinstance(wanted, str):
        if _nfc(actual) == _nfc(wanted):
            return True
        if _NUMBER.fullmatch(actual):  # as text, version 1.10 is not 1.1
            return False
    return bool(actual == wanted) or _compared(_value(actual), _value(wanted)) == 0


class Unordered(list[Any]):
    """A list that was a set."""


def is_matcher(wanted: Any) -> TypeGuard[dict[str, Any]]:
    return isinstance(wanted, dict) and bool(wanted) and wanted.keys() <= MATCHERS.keys()


def matcher_problem(wanted: dict[str, Any]) -> str | None:
    """Why a mapping is no matcher, or one that nothing could meet, if that is so."""
    for name, operand in wanted.items():
        if name not in MATCHERS:
            return unknown("matcher", name, MATCHERS)
        if name in ("min", "max") and not isinstance(_value(operand), Decimal | float | date | time):
            return f"`{name}` takes a number, or a date, time or duration as in 2026-10-14, 19:30 or PT10M"
        if name == "any_order" and not isinstance(operand, list):
            return "`any_order` takes a list"
        if name == "any_case" and not isinstance(operand, str):
            return "`any_case` takes the text to match"
        if name == "contains" and any(
            not str(part).strip() or part is None for part in _each(operand) or [""]
        ):
            return "`contains` is empty; fill it in or remove it"
    if wanted.keys() >= {"min", "max"}:
        least, most = _value(wanted["min"]), _value(wanted["max"])
        if _compared(least, most) is None:
            return "`min` and `max` are not the same sort of value"
        if not _meets(wanted["min"], "max", wanted["max"]):
            return "`max` is below `min`"
    return None


def _meets(actual: Any, matcher: str, operand: Any) -> bool:
    match matcher, actual:
        case "any_case", str():
            return _folded(actual) == _folded(operand)
        case "contains", str():
            return all(_has(actual, str(part)) for part in _each(operand))
        case "contains", list():
            return all(any(contains(item, part) for item in actual) for part in _each(operand))
        case "any_order", list():
            return same(Unordered(actual), operand)
        case (("min" | "max"), _):
            value, bound = _value(actual), _value(operand)
            if isinstance(value, datetime) and type(bound) is date:  # a day holds all its hours
                value = value.date()
            return _compared(value, bound) in ((0, 1) if matcher == "min" else (0, -1))
    return False


def _has(text: str, part: str) -> bool:
    """A figure is found only whole: 48 Birch is not in 148 Birch."""
    part = _folded(part)
    before, after = (r"(?<!\d)" * part[0].isdigit(), r"(?!\d)" * part[-1].isdigit())
    return re.search(before + re.escape(part) + after, _folded(text)) is not None


def _pairs_off(actual: list[Any], wanted: list[Any], ordered: bool) -> bool:
    """Each wanted item gets a found one of its own. One that a matcher took is given up if need be."""
    if not any(map(_has_matcher, wanted)):  # equal items can only stand in for each other
        spare = Counter(map(repr, actual))
        left = [item for item in wanted if not _takes(spare, item)]
        actual, wanted = [item for item in actual if _takes(spare, item)], left
    holder: dict[int, int] = {}

    def place(want: int) -> bool:
        paths: list[tuple[int, dict[int, int]]] = [(want, {})]
        unseen = sorted(range(len(actual)), key=holder.__contains__)
        for mover, moves in paths:
            for at in list(unseen):
                if same(actual[at], wanted[mover], ordered=ordered):
                    if at not in holder:
                        holder.update(moves | {at: mover})
                        return True
                    unseen.remove(at)
                    paths.append((holder[at], moves | {at: mover}))
        return False

    return all(map(place, range(len(wanted))))


def _takes(spare: Counter[str], item: Any) -> bool:
    spare[repr(item)] -= 1
    return spare[repr(item)] >= 0


def _has_matcher(wanted: Any) -> bool:
    inner = wanted.values() if isinstance(wanted, dict) else wanted if isinstance(wanted, list) else ()
    return is_matcher(wanted) or any(map(_has_matcher, inner))


def _value(value: Any) -> Any:
    """The number, moment or UUID that it spells, if any."""
    if isinstance(value, str):
        for pattern, read in _SPELLINGS:
            with suppress(ValueError):
                if pattern.fullmatch(value):
                    return read(value)
        return Decimal(value) if _NUMBER.fullmatch(value) else None
    if isinstance(value, float):
        return value if value - value == 0 else None
    return Decimal(value) if isinstance(value, int | Decimal) and not isinstance(value, bool) else None


def _compared(one: Any, other: Any) -> int | None:
    """-1, 0 or 1, or None for values that cannot be compared."""
    if isinstance(one, Decimal | float) and isinstance(other, Decimal | float):
        slack = _FLOAT_ERROR if float in (type(one), type(other)) else 0
        one, other = Decimal(one), Decimal(other)
        if abs(one - other) <= abs(other) * slack:
            return 0
    elif isinstance(one, date) and isinstance(other, date) and type(one) is not type(other):
        return _compared(*(datetime.fromisoformat(day.isoformat()) for day in (one, other)))
    elif one is None or type(one) is not type(other):
        return None
    elif isinstance(one, datetime | time) and not (one.tzinfo and other.tzinfo):
        one, other = one.replace(tzinfo=None), other.replace(tzinfo=None)  # by the clock on the wall
    return int(one > other) - int(one < other)


def _seconds(duration: str) -> float:
    return TypeAdapter(timedelta).validate_python(duration).total_seconds()


def _each(operand: Any) -> list[Any]:
    return operand if isinstance(operand, list) else [operand]


def _folded(text: str) -> str:
    return " ".join(_nfc(text).casefold().split())


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def typed(value: Any, kind: str | None) -> Any:
    """A field of an effect as it was before JSON, as far as matching needs to know."""
    if kind == "set" and isinstance(value, list):
        return Unordered(value)
    if kind == "decimal" and isinstance(value, list):
        return [typed(item, kind) for item in value]
    if kind == "decimal" and isinstance(value, dict):
        return {key: typed(item, kind) for key, item in value.items()}
    return (
        Decimal(value) if kind == "decimal" and isinstance(value, str) and _NUMBER.fullmatch(value) else value
    )
