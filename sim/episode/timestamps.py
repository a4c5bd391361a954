"""Finds the current date and time in a prompt, as `isoformat`, `strftime` and `ctime` write them."""

import re
from collections.abc import Callable, Collection
from datetime import date
from functools import lru_cache

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH, _DAY = rf"\b(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?", r"\d\d?(?:st|nd|rd|th)?"
_WEEKDAY = (
    r"(?:\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b|[월화수목금토일](?:요일|(?=\))))"
)
_TIME = (
    r"(?:(?:오[전후]|[ap]m) )?(?:\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\d\d?시(?: ?\d\d?분)?(?: ?\d\d?초)?)"
    r"(?: ?[ap]m\b)?(?: ?(?-i:Z|UTC|[A-Z]{2,3}T)\b)?(?: ?[+-]\d\d:?\d\d)?"
)
_DATE = (
    r"\d{4}[-/.년] ?\d\d?[-/.월] ?\d\d?[일.]?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|20\d{6}(?:[T_-]?\d{6}Z?)?"
    rf"|{_MONTH} +{_DAY},? (?:{_TIME} )?\d{{4}}|{_DAY}[ -](?:of )?{_MONTH}[ ,-]+\d{{4}}"
)
_BESIDE, _GAP = rf"\(?(?:{_WEEKDAY}|{_TIME})\)?", r"(?:[ ,T|-]{1,3}| at | on )?"
_STAMP = (
    rf"(?<![\d:])(?:{_BESIDE}{_GAP}){{0,2}}(?P<date>{_DATE})(?:{_GAP}{_BESIDE}){{0,2}}(?!\d)"
    rf"|(?P<called>(?:current|system|local) time(?: is)?|time is(?: now)?|현재 ?시[각간]은?):? "
    rf"{_TIME}(?!{_GAP}(?:{_WEEKDAY}|{_DATE}))"
)


def replace_stamps(text: str, by: Callable[[re.Match[str]], str] = lambda stamp: "") -> str:
    for stamp in _stamps(text):
        text = text[: stamp.start()] + by(stamp) + text[stamp.end() :]
    return text


@lru_cache(256)  # a system prompt comes with every call
def _stamps(text: str) -> list[re.Match[str]]:
    """From the last to the first."""
    return list(re.finditer(_STAMP, text, re.I))[::-1] if re.search(r"\d[-/.:년시]|20\d\d", text) else []


def is_current(stamp: re.Match[str], days: Collection[date]) -> bool:
    """Whether it falls on one of these days or, having no date, is called the current time."""
    if stamp["called"]:
        return True
    text = re.sub(r"^(\d{4})(\d\d)(\d\d).*|\d\d?:[\d:.]+", r"\1 \2 \3", stamp["date"].lower())
    months = [number for number, name in enumerate(_MONTHS, 1) if name in text]
    parts = sorted([*months, *(int(number) % 2000 for number in re.findall(r"\d+", text))])
    return any(parts == sorted([day.year % 2000, day.month, day.day]) for day in days)  # in any order
