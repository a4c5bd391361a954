"""Spells data for people, in reasons and reports."""

import json
import re
from typing import Any

# Control characters could move a terminal's cursor, and direction marks could reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """The text with control characters spelled out, so that it stays text in a terminal or in XML."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def clipped(text: str, limit: int = 160) -> str:
    """On one line, and no longer than `limit`."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def shown(value: Any, limit: int = 160) -> str:
    return clipped(json.dumps(value, ensure_ascii=False, default=str), limit)


def pairs(data: dict[str, Any], limit: int = 160) -> str:
    """`symbol="005930" quantity=10`, without the empty values."""
    return clipped(
        " ".join(f"{key}={shown(value)}" for key, value in data.items() if value is not None), limit
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def plain_number(number: float) -> str:
    return f"{number:,.6f}".rstrip("0").rstrip(".")
