"""Gives the bare numbers of a Markdown table the unit that its header, its row or its unit line states."""

import re
from itertools import groupby

from sim.text.prose import Lazy

_UNIT = Lazy(
    r"(?P<korean>(?:[십백천]?[만억조]|[십백천]) ?(?:원|주|달러)?|원|달러|배|%p?)(?![가-힣])",
    r"(?P<before>krw|usd|[$₩])? ?(?:in )?(?<![a-z])(?P<scale>thousand|million|billion|trillion|bn|mn|tn)s?\b"
    r"(?: (?:of )?(?P<after>won|krw|usd|dollars))?",
)
_BRACKETED = Lazy(r"[(\[](?:단위 ?:?|units? ?:)? ?([^()\[\]]{1,24})[)\]]")
_UNIT_LINE = Lazy(r"(?:단위|\bunits?|\bfigures|\bamounts)(?:[는은]| are)? ?:? ?([^()\[\]\n]{1,24})")
_NO_AMOUNT = Lazy(
    r"[률율]|비중|순위|^(?:연도|년도|분기)$|번호|코드|[배수]$|주가|주당|증감|대비",
    r"\b(?:per|pbr|ro[ea]|[ebd]ps|yoy|qoq|no|rank|code|margin|growth|ratio|rate|change|price)\b|[%#]",
)
_NUMBER = re.compile(r"(\s*[-+▲▼]?\s*)([0-9][0-9,]*(?:\.[0-9]+)?)(\s*)")
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")


def with_units(text: str) -> str:
    """`| 79.1 |` becomes `| 79.1조 원 |` under `단위: 조 원`. The text is normalised."""
    if "|" not in text:
        return text
    blocks = [list(lines) for _, lines in groupby(text.split("\n"), key=lambda line: line.count("|") > 1)]
    for at, block in enumerate(blocks):
        if block[0].count("|") > 1:
            before = [line for line in (blocks[at - 1] if at else ()) if line.strip()][-2:]
            after = [line for line in (blocks[at + 1] if at + 1 < len(blocks) else ()) if line.strip()][:1]
            block[:] = _filled(block, _stated([*before[::-1], block[0], *after], before))
    return "\n".join(line for block in blocks for line in block)


def _stated(near: list[str], titles: list[str]) -> str:
    """The unit of a whole table."""
    found = (_unit(line[1]) for line in map(_UNIT_LINE.regex.search, near) if line)
    return next(filter(None, found), "") or next(filter(None, map(_labelled, titles[-1:])), "")


def _filled(lines: list[str], stated: str) -> list[str]:
    rows = [line.split("|") for line in lines]
    first = 0 if rows[0][0].strip() else 1
    columns = [(_labelled(head), _NO_AMOUNT.within(head.strip())) for head in rows[0]]
    stated = stated or columns[first][0]
    for cells in rows[1:]:
        label = cells[first].strip()
        own, other = _labelled(label), _NO_AMOUNT.within(label)
        for at, (unit, excepted) in enumerate(columns[: len(cells)]):
            number = _NUMBER.fullmatch(cells[at]) if at > first else None
            if number and not _YEAR.fullmatch(number[2]):
                unit = own or unit or ("" if other or excepted else stated)
                cells[at] = f"{number[1]}{number[2]}{unit}{number[3]}"
    return ["|".join(cells) for cells in rows]


def _labelled(label: str) -> str:
    return next(filter(None, map(_unit, _BRACKETED.regex.findall(label))), "")


def _unit(words: str) -> str:
    """As it would follow a number."""
    found = _UNIT.regex.match(words.strip().removeprefix("in "))
    if not found or found["korean"]:
        return found["korean"] if found else ""
    currency = (found["before"] or found["after"] or "").replace("$", "dollars").replace("₩", "won")
    return f" {found['scale']} {currency}".rstrip()
