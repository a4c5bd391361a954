"""Which episodes a page holds in full. Only their files are read."""

import json
from collections.abc import Callable, Iterable
from typing import TypeVar

from mock_mcp.events import Json

T = TypeVar("T")

MOST_EPISODES = 1000
MOST_CHARACTERS = 8_000_000
"""Once the page holds this much, it takes only what is needed."""


def sample(needed: Iterable[T], wanted: Iterable[T], most: int, view: Callable[[T], Json]) -> dict[T, Json]:
    """All that is `needed`, and then what is `wanted` while there is room."""
    views = {item: view(item) for item in dict.fromkeys(needed)}
    size = sum(map(_size, views.values()))
    for item in wanted:
        if len(views) >= most or size >= MOST_CHARACTERS:
            break
        if item not in views:
            views[item] = view(item)
            size += _size(views[item])
    return views


def sample_note(held: int, total: int, noun: str = "episodes") -> str:
    kept = "every kind of failure, then other failures, then passes"
    return f"This file holds {held:,} of {total:,} {noun} in full: {kept}." if held < total else ""


def _size(view: Json) -> int:
    return len(json.dumps(view, ensure_ascii=False))
