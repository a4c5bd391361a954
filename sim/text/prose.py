"""What the readers of answers share: sentences, patterns that compile on first use, and objections."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

MAX_SENTENCE = 600
"""Longer stretches are read in pieces, so that no pattern's cost grows faster than the text."""

_SENTENCE = re.compile(rf"\S(?:[^\n.!?]|[.!?](?!\s|$)){{0,{MAX_SENTENCE}}}(?:[^\s.!?]{{0,40}})[.!?]?")


class Objection(NamedTuple):
    quote: str
    reason: str
    clear: bool = True
    """False where code cannot tell, and a judge should."""


class Lazy:
    """Alternatives of a case-insensitive pattern. Most runs need few of them, so none compiles at import."""

    def __init__(self, *alternatives: str) -> None:
        self.source = "|".join(alternatives)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.source, re.IGNORECASE)

    def within(self, text: str) -> bool:
        return self.regex.search(text) is not None

    def starts(self, text: str) -> bool:
        return self.regex.match(text) is not None


def sentences(text: str) -> Iterator[re.Match[str]]:
    """Each sentence, list item or table row."""
    return _SENTENCE.finditer(text)
