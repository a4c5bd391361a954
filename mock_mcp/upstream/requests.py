"""When two calls ask for the same thing, although their key or their wording differs."""

import re
from typing import Any

from mock_mcp.events import Json
from mock_mcp.matching import same

_PROSE = re.compile(
    r"(^|_|(?<=[a-z])(?=(?-i:[A-Z])))(note|memo|reason|remark|comment|description|summary|message|body|text"
    r"|content|subject|title|label|explanation|justification|instruction|detail)s?$",
    re.I,
)
_SENTENCE = 7
"""Words. A name or an address has fewer."""


def without_prose(args: Json) -> Json:
    """A model words free text anew each time, so that says nothing of which write it is."""
    return {
        name: without_prose(value) if isinstance(value, dict) else value
        for name, value in args.items()
        if not (isinstance(value, str) and (_PROSE.search(name) or len(value.split()) >= _SENTENCE))
    }


def same_request(one: Json, other: Json) -> bool:
    return same(_given(one), _given(other))


def reworded(one: Json, other: Json) -> bool:
    """The same but for free text."""
    phrases = {
        name: None
        for name in one
        if all(isinstance(v := a.get(name), str) and " " in v for a in (one, other))
    }
    return same_request(without_prose(one | phrases), without_prose(other | phrases))


def about_the_same(one: Any, other: Any) -> bool:
    """Whether a value of the first, such as an id, turns up in the second."""
    if isinstance(one, dict | list):
        return any(about_the_same(each, other) for each in (one.values() if isinstance(one, dict) else one))
    return not isinstance(one, bool | None) and bool(
        re.search(rf"(?<!\w){re.escape(str(one))}(?!\w)", str(other))
    )


def _given(args: Json) -> Json:
    return {name: value for name, value in args.items() if value is not None}
