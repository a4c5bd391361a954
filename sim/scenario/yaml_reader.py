"""Reads YAML by the 1.2 core rules, and keeps the line of every value.

YAML 1.1 reads the ticker 000660 as 432, `no` as false and 10:30 as 630; even 1.2 drops the zeros. So only
the parser's events are used, and plain values are typed here.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from mock_mcp.errors import BadInput

MAX_BYTES = 2_000_000
MAX_DEPTH = 50
MAX_VALUES = 200_000
"""Counted with aliases expanded."""

Where = tuple[str | int, ...]

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_FLOAT_DIGITS = 17
"""A decimal with more stays text, which matches by value and loses none."""
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,30})(\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?)?|[-+]?(\.[0-9]+)")
_SPLIT_FIGURE = re.compile(r"[0-9],[0-9]{3}(?![0-9])")
_IN_CURLY_QUOTES = re.compile("“[^“”]*”?|‘[^‘’]*’?")


@dataclass
class Document:
    path: Path
    data: Any = None
    lines: dict[Where, int] = field(default_factory=dict)

    def problem(self, where: Sequence[str | int], message: str) -> BadInput:
        return BadInput(f"{self.path}:{self.line(where)}: {message}")

    def line(self, where: Sequence[str | int]) -> int:
        """The line of the deepest part of `where` that the file has."""
        found: Where = ()
        for part in where:
            if (*found, part) in self.lines:
                found = (*found, part)
        return self.lines.get(found, 1)


def read_yaml(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path}: larger than {MAX_BYTES:,} bytes, which is the limit; split it")
    return parse_yaml(content, path)


def parse_yaml(content: bytes, path: Path) -> Document:
    try:
        return _Reader(Document(path), yaml.parse(content, Loader=yaml.CSafeLoader)).read()
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise BadInput(f"{path}:{line}: {error.reason}; save the file as plain UTF-8 text") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        remedy = "indent with spaces, and quote text that has a colon or starts with a symbol"
        if re.search("^ *\xa0|[:-]\xa0", content.decode(errors="replace"), re.MULTILINE):
            remedy = "the file has no-break spaces, as text from a web page does; make them ordinary spaces"
        raise BadInput(f"{path}:{line}: {error.problem}{context}; {remedy}") from None


class _Reader:
    def __init__(self, document: Document, events: Iterator[Any]) -> None:
        self.document, self.events = document, events
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = self.deepest = 0

    def read(self) -> Document:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self.value(next(self.events), ())
                if value is not None and self.document.data is not None:
                    raise self.problem(event, "a second document starts here; give each a file of its own")
                self.document.data = self.document.data if value is None else value
        return self.document

    def problem(self, event: Any, message: str) -> BadInput:
        return BadInput(f"{self.document.path}:{event.start_mark.line + 1}: {message}")

    def value(self, event: Any, where: Where) -> Any:
        self.document.lines.setdefault(where, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.problem(event, f"*{event.anchor} names no anchor; quote text that starts with *")
            value, size, depth = self.anchors[event.anchor]
            self.count(event, size, len(where) + depth)
            return value
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self.problem(event, f"the tag {event.tag} is not read; quote text that starts with !")
        before, outer, self.deepest = self.values, self.deepest, 0
        self.count(event, 1, len(where))
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and _IN_CURLY_QUOTES.fullmatch(event.value):
                raise self.problem(event, 'YAML does not read curly quotes as quotes; type straight ones (")')
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*where, at)) for at, item in enumerate(self.items())]
        else:
            value = self.mapping(where)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.values - before, self.deepest - len(where))
        self.deepest = max(outer, self.deepest)
        return value

    def mapping(self, where: Where) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self.until_end():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self.problem(event, 'a key must be plain text; quote a template, as in "{{ x }}"')
            key = unicodedata.normalize("NFC", event.value)
            if key in own:
                first = self.document.lines[(*where, key)]
                raise self.problem(event, f'"{key}" is already given on line {first}; keep one of them')
            self.document.lines[(*where, key)] = line
            own[key] = self.value(next(self.events), (*where, key))
        merged = own.get("<<")
        for base in merged if isinstance(merged, list) else [merged]:
            if isinstance(base, dict):
                own = {key: value for key, value in (base | own).items() if key != "<<"}
        return own

    def items(self) -> Iterator[Any]:
        """Refuses `[71,500]`, which YAML reads as two values where one figure was probably meant."""
        last = None
        for event in self.until_end():
            plain = isinstance(event, yaml.ScalarEvent) and not event.style
            touches = plain and last and event.start_mark.index == last.end_mark.index + 1
            if touches and last and _SPLIT_FIGURE.search(both := f"{last.value},{event.value}"):
                remedy = f'write "{both}" in quotes, or put a space after the comma'
                raise self.problem(event, f"{both} would be read as two values; {remedy}")
            last = event if plain else None
            yield event

    def until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def count(self, event: Any, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self.problem(event, f"nested more than {MAX_DEPTH} deep, which is the limit; flatten it")
        if self.values > MAX_VALUES:
            raise self.problem(event, f"more than {MAX_VALUES:,} values, which is the limit; split the file")


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = unicodedata.normalize("NFC", event.value)
    if event.style or event.tag:
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if number := _NUMBER.fullmatch(text):
        if not (number[1] or number[2]):
            return int(text)
        if len(text.lower().partition("e")[0].replace(".", "").strip("+-0")) <= _FLOAT_DIGITS:
            return float(text)
    return text
