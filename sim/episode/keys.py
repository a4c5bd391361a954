"""Keeps credentials out of episodes and reports. Providers quote keys in errors, and agents log them."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any, TextIO
from urllib.parse import quote

from mock_mcp.credentials import HIDDEN, credentials, without_passwords
from mock_mcp.upstream.secrets import in_texts

_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]*@|(?<=[?&])(?:api[-_]?key|key|token|sig|code)=[^&\s]+", re.I)
_MASKED = re.compile(r"\bsk-[\w-]*\*{3,}[\w-]*")  # a provider's own half-masked echo
_known: list[str] = []
"""Longest first, as one may hold another."""
_environment: dict[Any, Any] = {}


def learn(value: str) -> None:
    learn_named([("secret", value)])


def learn_named(values: Iterable[tuple[str, str]]) -> None:
    """The credentials among variables, headers or options."""
    for secret in (found for pair in values for found in credentials(*pair) if found not in _known):
        # Also as an address spells it, and JSON: in a file, and in a result or a reason that the file quotes.
        quoted = _in_json(secret)
        spellings = {secret, quote(secret, safe="", errors="replace"), quoted, _in_json(quoted)}
        spellings |= {printed := repr(secret)[1:-1], _in_json(printed)}
        _known[:] = sorted({*_known, *spellings}, key=len, reverse=True)


def learn_environment() -> None:
    """An agent may load a .env file at any time, so this runs before anything is hidden."""
    now = getattr(os.environ, "_data", os.environ)  # comparing the decoded mapping takes 50 times as long
    if now != _environment:
        learn_named(dict(os.environ).items())
        _environment.clear()
        _environment.update(now)


def holds_a_key(content: bytes) -> bool:
    learn_environment()
    text = content.decode(errors="replace")
    return any(key in text for key in _known) or without_passwords(text) != text


def without_keys(data: Any) -> Any:
    learn_environment()
    return in_texts(data, _hidden)


def safe_text(text: str) -> str:
    """For an error message or an address."""
    return _MASKED.sub(HIDDEN, _IN_ADDRESS.sub("", without_keys(text)))


class Hiding:
    """A standard stream that hides credentials, whoever prints them."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, text: str) -> int:
        self._file.write(without_keys(text))
        return len(text)


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _hidden(text: str) -> str:
    for key in _known:
        text = text.replace(key, HIDDEN)
        if "…" in text:  # a reason clips the values that it quotes
            text = re.sub(rf"{re.escape(key[:12])}\S*?…", HIDDEN, text)
    return without_passwords(text)
