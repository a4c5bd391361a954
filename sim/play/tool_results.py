"""What an agent's own tool returns or raises, as a result that can be spoiled and recorded, and back."""

import builtins
import copy
import json
import re
import sys
from contextlib import suppress
from importlib import import_module
from types import UnionType
from typing import Any, Union, get_args, get_origin

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, interrupt
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from typing_extensions import is_typeddict

from mock_mcp.backend import Unusable, content_of, text_of
from mock_mcp.errors import describe
from mock_mcp.events import Json
from sim.play.pauses import pause_text
from sim.text.display import shown

_CLIENTS = ("httpx", "httpx2", "requests", "urllib3", "aiohttp")
"""A tool that never runs may be the only one to import these."""


def plain(value: Any) -> Any:
    return to_jsonable_python(value, fallback=repr, bytes_mode="base64")


def _is_json(value: Any) -> bool:
    """Apart from messages."""
    if isinstance(value, dict | list | tuple):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | BaseMessage | None)


def as_result(value: Any, *, with_artifact: bool = False) -> Json:
    """Its text is what the model is shown. `_meta.python` says how to make the value again."""
    form: Json = {"form": "text"}
    if with_artifact and isinstance(value, tuple) and len(value) == 2:
        value, form["artifact"] = value[0], plain(value[1])
    if isinstance(value, Command):
        parts = {key: getattr(value, key) for key in ("update", "goto", "graph")}
        said = value.update.get("messages", ()) if isinstance(value.update, dict) else ()
        form |= {"form": "command", "command": plain(parts), "whole": _is_json(parts)}
        form["messages"] = isinstance(said, list) and any(isinstance(each, BaseMessage) for each in said)
        value = next((each for each in said if isinstance(each, ToolMessage)), "")
    elif isinstance(value, ToolMessage):
        form |= {"form": "message", "message": plain(value)}
    failed = isinstance(value, ToolMessage) and value.status == "error"
    if not isinstance(value := value.text if isinstance(value, ToolMessage) else value, str):
        try:
            value, form["form"] = json.dumps(value, ensure_ascii=False), "json"
        except (TypeError, ValueError):
            value, form["form"], form["data"] = str(value), "object", plain(value)
    return {"content": [{"type": "text", "text": str(value)}], "isError": failed, "_meta": {"python": form}}


def as_failure(error: BaseException) -> Json:
    form: Json = {
        "form": "raised",
        "types": [f"{kind.__module__}:{kind.__qualname__}" for kind in type(error).__mro__],
        "text": str(error),
    }
    if isinstance(error, GraphInterrupt):
        form = {"form": "paused", "value": plain(error.args[0][0].value)}
    text = pause_text(error) if isinstance(error, GraphInterrupt) else describe(error)
    return {"content": [{"type": "text", "text": text}], "isError": True, "_meta": {"python": form}}


def as_value(result: Json, returns: Any, *, for_model: bool) -> Any:
    """Returns or raises as the tool did. Nothing that a recording names is imported or run."""
    form, text = result["_meta"]["python"], text_of(result)
    value: Any = text
    match form["form"]:
        case "raised":
            raise _raised_again(form["types"], form["text"])
        case "paused":
            while True:  # past the questions that have been answered
                interrupt(form["value"])
        case "command":
            if not form["whole"]:
                raise Unusable("its Command holds an object that cannot be made again from the record")
            command = Command(**copy.deepcopy(form["command"]))
            if form["messages"] and command.update:
                command.update["messages"] = convert_to_messages(command.update["messages"])
            return command
        case "message":
            return ToolMessage(**form["message"] | {"content": text})
        case "json":
            value = content_of(result) if text[:1] in "[{" else json.loads(text or "null")
        case "object" if not for_model:
            if returns is Any or "data" not in form:
                raise Unusable("its result cannot be made again from the record; give it a return type")
            value = _typed(form["data"], returns)
    return (value, form["artifact"]) if "artifact" in form else value


def from_world(reply: Json, returns: Any, *, enveloped: bool) -> Any:
    """A world's reply, as the type that the agent's code expects of the tool."""
    if returns in (Any, type(None), str):
        return text_of(reply)
    data = copy.deepcopy(content_of(reply))
    if enveloped and isinstance(data, dict) and data.get("ok"):
        data = data.get("data")
    try:
        return _typed(data, returns)
    except Unusable:
        kinds = get_args(returns) if get_origin(returns) in (Union, UnionType) else [returns]
        if isinstance(data, dict) and any(dict is (get_origin(k) or k) or is_typeddict(k) for k in kinds):
            return data  # Python would not have checked it either
        if str in kinds:
            return text_of(reply)
        raise


def _typed(data: Any, returns: Any) -> Any:
    try:
        return TypeAdapter(returns).validate_python(data)
    except (ValidationError, PydanticUserError):
        raise Unusable(f"the result {shown(data)} does not fit its return type, {returns}") from None


def _says(error: Exception) -> str | None:
    with suppress(Exception):  # its `__str__` may read what its `__init__` would have set
        return str(error)
    return None


def _raised_again(types: list[str], text: str) -> Exception:
    """Under its own name and with its own words, as the nearest of its classes that can be found."""
    for name in types:
        with suppress(Unusable, TypeError):
            error = exception(name, text)
            if name == types[0] and _says(error) == text:
                return error
            own_name = re.split("[:.]", types[0])[-1]
            kind: Any = type(own_name, (type(error),), {"__str__": lambda _: text})
            again: Exception = kind.__new__(kind, text)
            return again
    raise Unusable(f"its {types[0]} cannot be raised again")


def exception(name: str, text: str) -> Exception:
    """`name` is a built-in, or as in `httpx.ReadTimeout`."""
    home, _, own_name = name.rpartition(":" if ":" in name else ".")
    if home.partition(".")[0] in _CLIENTS:
        with suppress(ImportError):
            import_module(home)
    # An agent's file is imported under a longer name.
    names = (
        [home]
        if home in sys.modules
        else [each for each in list(sys.modules) if each.rpartition("_")[0] == home]
    )
    for module in [sys.modules[each] for each in names] if home else [builtins]:
        if isinstance(kind := vars(module).get(own_name), type) and issubclass(kind, Exception):
            try:
                return kind(text)
            except Exception:  # it wants a request, a response or the like
                return kind.__new__(kind, text)
    raise Unusable(f'there is no exception "{name}" among the modules that the agent has imported')
