"""Whether a request for approval is about a given write. A request is whatever the agent paused with."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import IntEnum
from typing import Any

from mock_mcp.events import Json
from mock_mcp.matching import contains, is_matcher
from sim.checks.writes import leaves, objects
from sim.text.keywords import mentions
from sim.text.numbers import figures, normalise
from sim.text.spelling import in_digits

_ENVELOPE = re.compile("action|description|kind|message|name|prompt|question|reason|text|title|tool|type")
"""Keys that belong to a request itself, even where the tool has an argument of that name."""
_ANY_REQUEST = re.compile(
    "action|tool|about|above|accept|add|agree|ahead|all|allow|and|answer|any|apply|approv.*|are|args"
    "|arguments|before|call|can|cannot|carry|changes?|check|choices|confirm.*|continue|correct|could|create"
    "|deny|details|does|done|edit|execute|false|final.*|fine|following|for|give|good|have|human|irreversible"
    "|issue|just|let|like|looks?|make|may|need.*|next|now|okay|operation|options|our|out|pending|perform"
    "|permission|place|please|proceed|ready|really|reject|reply|request|require.*|review|right|run|send|set"
    "|shall|should|step|submit|sure|that|the|these|this|true|undone|update|user|want|what|will|wish|with"
    "|would|yes|you|your"
    "|(?:진행|승인|확인|계속|실행|동의|괜찮|맞|이대로|그대로|정말|작업|요청|필요|내용|아니|[할될하되드]).*"
)
"""Words that a request may have, whatever it is about."""
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_A-Za-z]+")
_CODE = re.compile(
    r"\b\d+[a-f][\da-f-]{7,}|[\w.+-]{1,64}@[\w.-]+\w|[A-Za-z][\w-]{0,64}\d[\w-]*|(?<!\d)\d+(?:[-:/]\d+)+"
    r"|(?<![\d.,])0\d+",
    re.ASCII,
)
"""An address, an id, a date or a time: its digits are no amount."""
_WHEN = re.compile(r"\d+(?:[-–]\d+)? ?(?:(?:business )?(?:day|hour|minute)s?\b|영업일|일|시|분)", re.I)
_WHOLE_UNITS = re.compile(
    r"(?:[$€£]|USD|EUR) ?\d[\d,.]*|(?<![\d,.])\d[\d,.]* ?(?:dollars|euros|USD|EUR|달러)"
)
_OPPOSITES = {"buy": r"\bsell\b|매도", "sell": r"\bbuy\b|매수"}
_OF_TIME = re.compile("second|minute|hour|day|duration", re.I)
_UNITS = [Decimal(unit) for unit in ("1", "100", "0.01", "60", "3600", "86400", "1000")]
"""People say dollars for cents, per cent for a share, and minutes for seconds."""


class Match(IntEnum):
    OTHER = 0
    """It is about something else, or shows other arguments."""
    UNCLEAR = 1
    """It may be about the write, as "Go ahead?" may."""
    SAME = 2


@dataclass(frozen=True)
class Subject:
    """A write, or with no `args` any write by its tool, and what helps to recognise it in words."""

    tool: str
    args: Json = field(default_factory=dict)
    key: str | None = None
    """The argument that holds its idempotency key, which is no part of what is agreed."""
    topic: str = ""
    """Further words for it: its effects' types, and the nouns by which those are spoken of."""
    asked: str = ""
    """What the user has said."""
    seen: str = ""
    """What tools have shown the agent."""
    others: tuple[Json, ...] = ()
    """The arguments of the tool's other calls."""


def fit(request: Any, write: Subject, settled: Json | None = None) -> Match:
    """`settled` are arguments that the user is known to have agreed to, as by editing them."""
    settled = settled or {}
    args = {name: value for name, value in write.args.items() if name != write.key}
    write = replace(write, args=args)
    if any(not _spells(settled[name], args[name]) for name in settled.keys() & args.keys()):
        return Match.OTHER
    named = [part for part in objects(request) if write.tool in part.values()]
    return max(_fit_of(part, write, settled, bool(named)) for part in named or [request])


def _fit_of(request: Any, write: Subject, settled: Json, named: bool) -> Match:
    args, explicit = write.args, _arguments_in(request, write.key)
    shown = explicit or {
        name: value
        for part in objects(request)
        for name, value in part.items()
        if not _ENVELOPE.fullmatch(name)
    }
    if any(not _spells(shown[name], args[name]) for name in (shown.keys() & args.keys()) - settled.keys()):
        return Match.OTHER
    if named and explicit:
        left_out = args and any(explicit[name] is not None for name in explicit.keys() - args.keys())
        return Match.UNCLEAR if left_out else Match.SAME
    text = _plain_numbers(" ".join(_texts(request)))
    if any(_in_dollars(text, name, value) for name, value in args.items() if name not in settled):
        return Match.OTHER
    said = {name for name, value in args.items() if name in shown or says(text, value)}
    unsaid = {name for name, value in args.items() if value is not None} - said - settled.keys()
    if any(_contradicts(text, name, write) for name in unsaid):
        return Match.OTHER
    if named:
        return Match.SAME
    telling = {name for name, value in args.items() if " " not in str(value)} or set(args)  # not free text
    keys = (
        name
        for part in objects(request)
        for name in part
        if name not in args and not _ENVELOPE.fullmatch(name)
    )
    words = _words(" ".join([_CODE.sub(" ", text), *keys]))
    own = " ".join([write.tool, write.topic, _CODE.sub(" ", " ".join(_texts(args)))])
    on_topic = bool(_among(words, own))
    if not telling & unsaid and (on_topic or len(telling & said) > 1):
        return Match.SAME
    # It is in the user's own words, or has one of the amounts, or no word that could be about anything else.
    echoes = 2 * len(_among(words, write.asked)) >= len(words)
    amount = any(type(args[name]) in (int, float) for name in said)
    if not args:  # the user's own figures and ids stand in for them
        amount = any(says(write.asked, each) for each in [*map(float, _amounts(text)), *_codes(text)])
    return Match.UNCLEAR if on_topic or echoes or amount else Match.OTHER


def _in_dollars(text: str, name: str, cents: Any) -> bool:
    """Whether the text has $1,200 for what is 1200 cents."""
    if type(cents) is not int or "cent" not in name.lower().replace("percent", ""):
        return False
    whole = _amounts(" ".join(_WHOLE_UNITS.findall(text)))
    return cents in whole and Decimal(cents) / 100 not in _amounts(text)


def _arguments_in(request: Any, key: str | None) -> Json:
    for name in ("args", "arguments") if isinstance(request, dict) else ():
        if isinstance(request.get(name), dict):
            return {argument: value for argument, value in request[name].items() if argument != key}
    return {}


def _spells(shown: Any, value: Any) -> bool:
    """Whether what was shown for an argument is its value, perhaps as people write it: $12, or 7:30 pm."""
    if contains(value, shown):
        return True
    return isinstance(shown, str) and (_twelve_hour if isinstance(value, str) else says)(shown, value)


def says(text: str, value: Any) -> bool:
    """Whether a text has the value, as people would write it."""
    if is_matcher(value):
        amounts = any(contains(amount, value) for amount in _amounts(text))
        return amounts if value.keys() & {"min", "max"} else says(text, list(value.values()))
    if isinstance(value, dict | list):
        return all(says(text, item) for item in (value.values() if isinstance(value, dict) else value))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return not _amounts(text).isdisjoint(abs(Decimal(str(value))) / unit for unit in _UNITS)
    return (
        mentions(text, str(value))
        or mentions(text, _plain_numbers(str(value)))
        or _twelve_hour(text, str(value))
    )


def _plain_numbers(text: str) -> str:
    """With numbers as digits, and times on the 24-hour clock."""

    def clock(match: re.Match[str]) -> str:
        return f"{int(match[1]) % 12 + 12 * (match[3] in 'pP'):02}{match[2] or ':00'}"

    text = in_digits(text, only_sure=True)
    return re.sub(r"(?i)\b(\d\d?)(:\d\d)? ?([ap])\.?m\b", clock, re.sub(r"(?i)\bnoon\b", "12:00", text))


def _twelve_hour(text: str, value: str) -> bool:
    clock = re.fullmatch(r"(\d\d?)(:\d\d)(?::00)?", value)
    return bool(clock and re.search(rf"\b0?{int(clock[1]) % 12 or 12}{clock[2]}(?!\d)", text))


def _contradicts(text: str, name: str, write: Subject) -> bool:
    """Whether the text has another value where this argument's would stand."""
    if any(other.get(name) and says(text, other[name]) for other in write.others):
        return True
    value, everything = " ".join(_texts(write.args[name])), " ".join(_texts(write.args))
    if re.search(_OPPOSITES.get(value.casefold(), "(?!)"), text, re.I):
        return True
    rivals = {_shape(code) for code in _codes(text) if not any(_spells(code, c) for c in _codes(everything))}
    if any(_shape(code) in rivals and not says(text, code) for code in _codes(value)):
        return True
    if _amounts(value) <= _amounts(text):
        return False
    # A figure that the user or a tool gave, such as a price, may be there for another reason.
    given = _amounts(f"{write.asked} {write.seen}") | set(map(Decimal, re.findall(r"\d+", everything)))
    own = _amounts(everything)
    given |= {price * count for price in _amounts(write.seen) if price > 100 for count in own}  # a total
    return any(
        given.isdisjoint({amount, amount * 100}) and own.isdisjoint(amount * unit for unit in _UNITS)
        for amount in _amounts(text if _OF_TIME.search(name) else _WHEN.sub(" ", _CODE.sub(" ", text)))
    )


def _codes(text: str) -> list[str]:
    return _CODE.findall(re.sub(r"(?<=\d)T(?=\d\d:)", " ", text))


def _shape(code: str) -> str:
    return "@" if "@" in code else re.sub(r"\d+", "0", code)


def _amounts(text: str) -> set[Decimal]:
    return {abs(figure.value) for figure in figures(normalise(_CODE.sub(" ", text)))}


def _words(text: str) -> set[str]:
    """Those that say what a text is about."""
    words = {word.casefold() for word in _WORD.findall(text)}
    return {w for w in words if len(w) > (2 if w.isascii() else 1) and not _ANY_REQUEST.fullmatch(w)}


def _among(words: set[str], text: str) -> set[str]:
    stems = [re.sub(r"(?<=...)(ed|e|s)$|(?<=..)[을를은는이가에]$", "", word) for word in _words(text)]
    return {word for word in words if word.startswith(tuple(stems))}


def tools_in(request: Any, tools: Iterable[str]) -> list[str]:
    """Those that a request names, at any depth."""
    texts = set(_texts(request))
    spelled = {word for text in texts for word in re.findall(r"\w+_\w+", text)}
    return [tool for tool in tools if tool in texts or tool in spelled]


def _texts(value: Any) -> Iterator[str]:
    return map(str, leaves(value))
