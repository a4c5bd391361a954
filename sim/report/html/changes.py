"""How the world's state changed over an episode."""

from collections.abc import Iterator
from typing import Any

from mock_mcp.events import Json
from sim.text.display import clipped, pairs, shown

_ABSENT = object()


def changes(before: Any, after: Any, path: str = "") -> Iterator[Json]:
    """`before` is None for what was added, and `after` for what was removed."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            inner = f"{path}.{key}" if path else str(key)
            yield from changes(before.get(key, _ABSENT), after.get(key, _ABSENT), inner)
    elif isinstance(before, list) and isinstance(after, list):
        for at in range(max(len(before), len(after))):
            old, new = (items[at] if at < len(items) else _ABSENT for items in (before, after))
            yield from changes(old, new, f"{path}[{at}]")
    elif before != after:
        yield {"path": clipped(path), "before": _spelled(before), "after": _spelled(after)}


def _spelled(value: Any) -> str | None:
    if value is _ABSENT:
        return None
    return (isinstance(value, dict) and pairs(value, 400)) or shown(value, 400)
