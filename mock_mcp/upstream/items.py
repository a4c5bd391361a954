"""Picks a probe's items from a result, which may be JSON, printed Python values or any other text."""

import ast
import re
from contextlib import suppress
from typing import Any

import jmespath
from pydantic_core import to_jsonable_python

from mock_mcp.backend import content_of, parsed, text_of
from mock_mcp.events import Json
from mock_mcp.upstream.spec import Probe


def items_in(result: Json, probe: Probe) -> Any:
    whole_text = probe.pattern and probe.items == "@"
    found = text_of(result) if whole_text else jmespath.search(probe.items, _literal(content_of(result)))
    if not probe.pattern:
        return found.splitlines() if isinstance(found, str) else found
    if not isinstance(found, str):
        return None
    return [match.groupdict() or parsed(match[0]) for match in re.finditer(probe.pattern, found, re.M)]


def _literal(content: Any) -> Any:
    """A server in Python often answers with `str(rows)`."""
    if isinstance(content, str) and content.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return to_jsonable_python(ast.literal_eval(content.strip()), bytes_mode="hex")
    return content
