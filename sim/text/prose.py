"""What the readers of answers share: sentences, patterns that compile on first use, and objections."""

import re
import unicodedata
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


FOREIGN = Objection("", "the answer is in a language that code does not read", clear=False)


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


_OURS = Lazy(
    r"(?-i:[\uac00-\ud7a3]+)|\b(?:the|your?|it|is|are|was|ha(?:s|ve)|to|and|for|of|that|this|not|with|at|by|or|i|in|on|from"
    r"|if|please|sorry|again|error|done|went|will|be|can|now|order\w*|[a-z]{2,}(?:ed|ing|ly))\b"
)
_OTHERS = Lazy(
    r"(?-i:[\u3040-\u9fff]{1,2}|[\u0370-\u1dff]+|\b(?:[a-z]*[ß-öø-ɏḀ-ỿ]\w*|[a-z]{3,}[ai]d[oa]s?\b))",
    r"\b(?-i:(?=\w[a-z]))(?:el|los|las|les?|la|de|del|que|una?|su|es|est|et|votre|vous|der|das|und|ist|sie"
    r"|ihre?|nicht|wurde|het|een|uw|niet|il|di|sua|seu|foi|yang|anda|sudah|nie|jest|listo|hecho|fait|fatto"
    r"|feito|erledigt|\w{5,}(?:ato|ung))\b(?![.-]\w)",
)


@lru_cache(maxsize=256)
def is_foreign(text: str) -> bool:
    """In neither Korean nor English, so that finding nothing in its words says nothing."""
    ours = len(_OURS.regex.findall(text := unicodedata.normalize("NFKC", text)))
    others = len(_OTHERS.regex.findall(text)) if len(text) > 8 * ours else 0  # or it is not worth compiling
    return others > ours or bool(not ours and re.search("(?: [a-z]{2,}){4}", text))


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
