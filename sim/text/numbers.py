"""Reads figures by value: `71,500`, `7만 1,500`, `-1.2`, `$3.4bn`. Keywords and grounding both use it."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from sim.text.prose import Lazy

MAX_DIGITS = 24
"""A longer run of digits is an identifier."""

_ONE = Decimal(1)
_SCALES = {"십": 1, "백": 2, "천": 3, "만": 4, "억": 8, "조": 12}
_SCALES |= {"thousand": 3, "k": 3, "million": 6, "mn": 6, "m": 6, "billion": 9, "bn": 9, "b": 9}
_SCALES |= {"trillion": 12, "tn": 12, "t": 12}

_DIGIT = re.compile(r"\d")
_DIGITS = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])|[0-9]+)"
# The dots of 2026.10.14 and 1.2.3 are not decimal points.
_NUMBER = re.compile(rf"{_DIGITS}(?:(?<![0-9]\.[0-9])(?<![0-9]\.[0-9]{{2}})\.[0-9]++(?!\.[0-9]))?")
_MAY_SCALE = re.compile(" ?[십백천만억조kmbtKMBT]")
_KOREAN = Lazy(
    r"(?: (?=[십백천만억조]+ ?(?:원|주|달러|[0-9])))?"
    r"(?=[십백천만억조])([십백천]?)([만억조]?)(?<=[십백천만억조])(?<!만(?=[기큼료족]))(?<!조(?=[건회정항]))"
)
_ENGLISH = Lazy(r" ?(thousand|million|billion|trillion|bn|mn|tn)\b|([kmbt])\b")
_COUNTED = Lazy(r" ?(?:won|krw|usd|shares|원|주|달러|[0-9])")
_NOT_A_REMAINDER = Lazy(r" ?(?:%|년|월|일|개월|시|분|배|위|번|[.:)]\s)")
_IN_A_NAME = re.compile(r"[A-Za-z] ?$")
_MARKUP = re.compile(r"\*\*|`|[\u200b-\u200d\ufeff]")


class Figure(NamedTuple):
    start: int
    end: int
    """The digits and scale words are `text[start:end]`; the sign and unit are outside it."""
    value: Decimal
    """Without its sign."""
    step: Decimal
    """The place of its last written digit: 0.01 for `1.50`, 10,000 for `115만`."""
    sign: int = 0
    """1 or -1 if one is written."""
    code: bool = False
    """An identifier such as `005930`, which has no value worth comparing."""


def normalise(text: str) -> str:
    """One spelling for composed Hangul, full-width digits, hyphens and minus signs, without bold marks."""
    return _MARKUP.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-").replace("\u2010", "-")


def has_digit(text: str) -> bool:
    return _DIGIT.search(text) is not None


def figures(text: str) -> Iterator[Figure]:
    """The figures of a normalised text, in order."""
    at = 0
    while found := _NUMBER.search(text, at):
        start, at = found.span()
        digits = found[0]
        if len(digits) > MAX_DIGITS or (digits[0] == "0" and len(digits) > 2 and digits.isdigit()):
            yield Figure(start, at, Decimal(0), _ONE, code=True)
            continue
        if _MAY_SCALE.match(text, at):
            value, step, at = _korean(text, found) or _english(text, found)
        else:
            value, step = _written(digits)
        yield Figure(start, at, value, step, _sign(text, start))


def _written(digits: str) -> tuple[Decimal, Decimal]:
    places = len(digits.partition(".")[2])
    return Decimal(digits.replace(",", "")), _ONE.scaleb(-places) if places else _ONE


def _english(text: str, found: re.Match[str]) -> tuple[Decimal, Decimal, int]:
    value, step = _written(found[0])
    scale = _ENGLISH.regex.match(text, found.end())
    if scale and scale[2] and scale[2] not in "kK":
        # `3M` is as often three months, and `10m` ten minutes.
        priced = text[max(0, found.start() - 4) : found.start()].endswith(("$", "₩", "KRW ", "USD "))
        if not (priced or "." in found[0] or _COUNTED.regex.match(text, scale.end())):
            scale = None
    if not scale:
        return value, step, found.end()
    power = _SCALES[(scale[1] or scale[2]).lower()]
    return value.scaleb(power), step.scaleb(power), scale.end()


def _korean(text: str, first: re.Match[str]) -> tuple[Decimal, Decimal, int] | None:
    """Reads `1조 2,345억` and `3천5백만`: each part must be smaller than the scale before it."""
    scale = _KOREAN.regex.match(text, first.end())
    if not scale:
        return None
    named = _IN_A_NAME.search(text, max(0, first.start() - 2), first.start())
    if named and scale[0] == "만" and not _COUNTED.regex.match(text, scale.end()):
        return None  # `KODEX 200만` is "only KODEX 200".
    total = group = step = Decimal(0)
    room = ceiling = Decimal("Infinity")
    end = first.end()
    found: re.Match[str] | None = first
    while found and len(found[0]) <= MAX_DIGITS:
        value, place = _written(found[0])
        scale = _KOREAN.regex.match(text, found.end())
        small, large = (_SCALES.get(scale[1], 0), _SCALES.get(scale[2], 0)) if scale else (0, 0)
        value = value.scaleb(small)
        fits = value < room and (group + value).scaleb(large) < ceiling
        if not fits or (not scale and _NOT_A_REMAINDER.regex.match(text, found.end())):
            break
        group, step, end = group + value, place.scaleb(small + large), (scale or found).end()
        if large:
            total, group = total + group.scaleb(large), Decimal(0)
            room = ceiling = _ONE.scaleb(large)
        else:
            room = _ONE.scaleb(small)
        found = _NUMBER.match(text, end + (text[end : end + 1] == " ")) if scale else None
    return total + group, step, end


def _sign(text: str, start: int) -> int:
    at = start - 1 - (text[start - 1 : start] in ("$", "₩"))
    if at < 0 or text[at] not in "+-–":
        return 0
    before = text[at - 1] if at else " "
    if before.isascii() and (before.isalnum() or before in "%+-/"):
        return 0  # a hyphen, as in 2026-10-14, ORD-7 and 1%-2%
    if at > 1 and before.isalpha() and text[at - 2].isdigit():
        return 0  # 3주-5주
    return 1 if text[at] == "+" else -1
