"""Keeps credentials out of episodes and reports. Providers quote keys in errors, and agents log them."""

import json
import os
import re
from functools import cache
from typing import Any

from mock_mcp.upstream.secrets import in_texts, names_a_secret

HIDDEN = "[hidden]"
_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]*@|(?<=[?&])(?:api[-_]?key|key|token|sig|code)=[^&\s]+", re.I)
_MASKED = re.compile(r"\bsk-[\w-]*\*{3,}[\w-]*")  # a provider's own half-masked echo
_known: set[str] = set()


def learn(value: str) -> None:
    # A short or plain word, as in PASSWORD=postgres, would turn up in honest text.
    if len(value) >= 20 or (len(value) >= 8 and not value.isalpha() and not value.isdigit()):
        # Also as JSON spells it: in a file, and in a tool result or a reason that the file quotes.
        quoted = json.dumps(value, ensure_ascii=False)[1:-1]
        _known.update((value, quoted, json.dumps(quoted, ensure_ascii=False)[1:-1]))


def learn_environment() -> None:
    """Call it again once an agent has been imported, since that may have loaded a .env file."""
    for name, value in os.environ.items():
        if names_a_secret(name) and not value.startswith("/"):
            learn(value)


def holds_a_key(content: bytes) -> bool:
    _learn_once()
    return any(key.encode(errors="replace") in content for key in _known)


def without_keys(data: Any) -> Any:
    _learn_once()
    return in_texts(data, _hidden)


def safe_text(text: str) -> str:
    """For an error message or an address."""
    return _MASKED.sub(HIDDEN, _IN_ADDRESS.sub("", without_keys(text)))


def _hidden(text: str) -> str:
    for key in sorted(_known, key=len, reverse=True):
        text = text.replace(key, HIDDEN)
        if "…" in text:  # a reason clips the values that it quotes
            text = re.sub(rf"{re.escape(key[:12])}\S*?…", HIDDEN, text)
    return text


_learn_once = cache(learn_environment)
