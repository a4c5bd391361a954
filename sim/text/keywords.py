"""The one keyword matcher: words as substrings, numbers by value and boundary."""

import re
from functools import lru_cache

from sim.text.numbers import figures, normalise
from sim.text.tables import with_units

# A figure is rewritten as sign, OPEN, value, CLOSE, so that a substring search cannot end inside one.
_OPEN, _CLOSE, _PLUS, _MINUS = "\ue000", "\ue001", "\ue002", "\ue003"
_LOOSE = dict.fromkeys(map(ord, f" -{_PLUS}{_MINUS}"))
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_PIECE = re.compile(f"{_OPEN}[^{_CLOSE}]*{_CLOSE}|.")


def mentions(text: str, keyword: str) -> bool:
    """Whether the text has the keyword, whatever its case, spacing and way of writing numbers.

    `7일` is not in `17일`, and `1,150,000원` is in `115만 원`. A keyword with a sign needs that sign.
    A number in a table is also read with the unit that the table gives it.
    """
    if _has(text, keyword):
        return True
    filled = with_units(normalise(text)) if "|" in text else text
    return filled is not text and _has(filled, keyword)


def _has(text: str, keyword: str) -> bool:
    text, wanted = _canonical(text), _canonical(keyword)
    if wanted in text:
        return True
    # Compiling a pattern takes about a millisecond, so only a near miss gets one.
    return wanted.translate(_LOOSE) in text.translate(_LOOSE) and _pattern(keyword).search(text) is not None


@lru_cache(maxsize=16)  # An answer is searched for several keywords in a row.
def _canonical(text: str) -> str:
    text = " ".join(normalise(text).translate(_STRAIGHT).split())
    parts, at = [], 0
    for figure in figures(text):
        before = text[at : figure.start]
        if figure.sign:
            currency = before[-1] if before[-1] in "$₩" else ""
            before = before[: -1 - len(currency)] + (_PLUS if figure.sign > 0 else _MINUS) + currency
        value = text[figure.start : figure.end] if figure.code else f"{figure.value.normalize():f}"
        parts += [before, _OPEN, value, _CLOSE]
        at = figure.end
    return "".join([*parts, text[at:]]).casefold()


@lru_cache(maxsize=4096)
def _pattern(keyword: str) -> re.Pattern[str]:
    pieces = _PIECE.findall(_canonical(keyword))
    tight = loose = ""
    for previous, piece in zip([" ", *pieces], pieces, strict=False):
        if piece == " ":
            tight, loose = tight + " ?", loose + " ?"
            continue
        joined = previous != " "
        in_a_word = previous.isalpha() and piece.isalpha()
        gap = " ?" if joined else ""
        sign = f"[{_PLUS}{_MINUS}]?" if tight and piece[0] == _OPEN else ""
        literal = sign + (f"[-{_MINUS}]" if piece == "-" else re.escape(piece))
        tight += ("" if in_a_word else gap) + literal
        loose += ("" if in_a_word and (previous + piece).isascii() else gap) + literal
    # Korean spacing varies, but a match across a space must start a word: `매수` is not in `구매 수량`.
    return re.compile(tight if tight == loose else rf"{tight}|(?<![가-힣]){loose}")
