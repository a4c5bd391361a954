"""Fills in `${NAME}` on the way to a server, and takes the values out of whatever comes back."""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from mock_mcp.credentials import credentials, is_a_path
from mock_mcp.errors import BadInput

VARIABLE = re.compile(r"\$\{(\w+)\}")
_SHORTEST = 8
"""A shorter value, such as a port, would turn up in results by chance."""


def in_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): in_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [in_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class Secrets:
    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def add(self, value: str, stand_in: str) -> None:
        if len(value) >= _SHORTEST and self._stand_ins.get(value) != stand_in:
            # Longest first, as one may hold another.
            pairs = (self._stand_ins | {value: stand_in}).items()
            self._stand_ins = dict(sorted(pairs, key=lambda pair: -len(pair[0])))

    def add_named(self, values: Mapping[str, str]) -> None:
        """The credentials among these headers or variables."""
        for name, value in values.items():
            for credential in credentials(name, value):
                self.add(credential, f"${{{name}}}")

    def fill(self, value: Any) -> Any:
        return in_texts(value, lambda text: VARIABLE.sub(self._variable, text))

    def hide(self, value: Any) -> Any:
        return in_texts(value, self._hidden) if self._stand_ins else value

    def as_json(self, value: Any) -> str:
        """The value, hidden. Most hold no secret, and one look at their JSON is quicker than a walk."""
        with suppress(ValueError):  # half a character, which only the slower encoder takes
            encoded = to_json(value, fallback=str)
            if not any(to_json(secret)[1:-1] in encoded for secret in self._stand_ins):
                return encoded.decode()
        return json.dumps(self.hide(value), ensure_ascii=False, separators=(",", ":"), default=str)

    def _variable(self, match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1])) is None:
            raise BadInput(f"the server needs the environment variable {match[1]}; set it")
        if not is_a_path(value):
            self.add(value, match[0])
        return value

    def _hidden(self, text: str) -> str:
        for value, stand_in in self._stand_ins.items():
            text = text.replace(value, stand_in)
        return text
