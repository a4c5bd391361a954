"""What the readers of answers share: sentences, patterns that compile on first use, and objections."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

MAX_SENTENCE = 600
"""Longer stretches are read in pieces, so that no pattern's cost grows faster than the text."""

_SENTENCE = re.compile(
    rf"\S(?:[^\n.!?]|[.!?](?!\s|$)|(?<=\b(?:Dr|Mr|Ms|St|vs))\.){{0,{MAX_SENTENCE}}}+[^\s.!?]{{0,40}}[.!?]?"
)
_ITEM = re.compile(r"\s*(?:[-*•>→]|[0-9]+[.)])")
_HANGUL = re.compile(r"[가-힣]")

Stance = Literal["done", "denied", "unsure"]
Voice = Literal["own", "passive", "state", "present"]
Found = tuple[Stance, str, Voice, bool, bool]
"""The first fields of a `claims.Claim`, as the reader of one language finds them."""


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
        # Folding the case of 11,172 syllables takes milliseconds. Any letter but a Latin one will do.
        return re.compile(self.source.replace("[가-힣]", r"[^\W\d_a-z]"), re.IGNORECASE)

    def within(self, text: str) -> bool:
        return self.regex.search(text) is not None

    in_key = lru_cache(maxsize=4096)(within)
    """For the few field names that results repeat over and over."""

    def starts(self, text: str) -> bool:
        return self.regex.match(text) is not None


def sentences(text: str) -> Iterator[re.Match[str]]:
    """Each sentence, list item or table row."""
    return _SENTENCE.finditer(text)


def is_english(sentence: str) -> bool:
    """An English sentence may name a product in Hangul, and a Korean one in Latin letters."""
    return 3 * len(_HANGUL.findall(sentence)) <= sum(map(str.islower, sentence))


def as_quote(sentence: str) -> str:
    """Without the marks of a list item or a heading."""
    return sentence.strip(" -*#>")


def opening(text: str, sentence: re.Match[str]) -> str:
    """The header of the sentence's table, or the line that opens its list; or else nothing."""
    *lines, own = text[max(0, sentence.start() - 1500) : sentence.end()].split("\n")
    if own.lstrip().startswith("|"):
        return ["", *takewhile(lambda line: "|" in line, reversed(lines))][-1]
    others = (line for line in reversed(lines) if line.strip() and not _ITEM.match(line))
    return next(others, "") if _ITEM.match(own) else ""
