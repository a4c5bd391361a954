"""Spoils the data in a good result, for the faults that make a read lie."""

import copy
import json
import re
from collections.abc import Callable, Iterator, Sequence
from types import UnionType
from typing import Any

from mock_mcp.backend import content_of, fits, text_of
from mock_mcp.events import Json, is_refusal

Choose = Callable[[Sequence[str]], str]
Spoil = Callable[[Any, str | None, Any, Choose], Any]
"""Takes the data, the field to spoil (or else one is chosen) and the value to put there."""


def apply(result: Json, spoil: Callable[[Any], Any], schema: Json | None = None) -> Json | None:
    """The spoiled result, or None if it has nothing that this fault can spoil.

    It keeps to the tool's output schema, or a client on an SDK would raise and never see it.
    """
    content = content_of(result)
    fields = content if isinstance(content, dict) and "ok" in content else {}
    enveloped = "data" in fields
    if result.get("isError") or is_refusal(content):
        return None
    beside_ok = {name: value for name, value in fields.items() if name != "ok"}
    data = fields["data"] if enveloped else beside_ok if fields else content
    spoiled = spoil(copy.deepcopy(data))
    if spoiled == data:
        return None
    if enveloped:
        spoiled = content | {"data": spoiled} | ({} if spoiled else {"status": "empty"})
    elif fields:
        spoiled = {"ok": fields["ok"]} | spoiled
    structured = {"structuredContent": spoiled} if result.get("structuredContent") is not None else {}
    if structured and not fits(spoiled, schema):
        return None
    wraps_its_text = isinstance(content, dict) and [*content.values()] == [text_of(result)]
    shown = next(iter(spoiled.values()), spoiled) if wraps_its_text else spoiled
    text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    return result | {"content": [{"type": "text", "text": text}]} | structured


def empty(data: Any, field: str | None, value: Any, choose: Choose) -> Any:
    return type(data)() if isinstance(data, dict | list | str) else None


def hollow(kinds: type | UnionType) -> Spoil:
    """Keeps the fields, for a schema that requires them, and empties the values of these kinds."""

    def emptied(data: Any, *unused: Any) -> Any:
        if isinstance(data, dict):
            return {name: emptied(item) for name, item in data.items()}
        return type(data)() if isinstance(data, kinds) else data

    return emptied


def drop_field(data: Any, field: str | None, value: Any, choose: Choose) -> Any:
    field = field or _drawn(data, choose, lambda held: held is not None)
    for mapping in list(_mappings(data)):
        mapping.pop(field, None)
    return data


def change_value(data: Any, field: str | None, value: Any, choose: Choose) -> Any:
    if isinstance(data, str):
        return re.sub(r"\d{1,18}", lambda number: str(_wrong(int(number[0]), value)), data, count=1)
    field = field or _drawn(data, choose, _is_number)
    for mapping in _mappings(data):
        if field in mapping and (value is not None or _is_number(mapping[field])):
            mapping[field] = _wrong(mapping[field], value)
            break
    return data


def _wrong(number: Any, value: Any) -> Any:
    if value is not None:
        return value
    return number + (number // 10 or 1) if isinstance(number, int) else round(number * 1.1 or 0.1, 6)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _drawn(data: Any, choose: Choose, fits: Callable[[Any], bool]) -> str:
    fields = sorted({key for mapping in _mappings(data) for key, value in mapping.items() if fits(value)})
    return choose(fields) if fields else ""


def _mappings(data: Any) -> Iterator[Json]:
    if isinstance(data, dict):
        yield data
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _mappings(item)
