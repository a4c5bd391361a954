"""Between LangChain's messages and the plain ones that an episode records."""

import hashlib
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call
from pydantic_core import to_json, to_jsonable_python

from mock_mcp.backend import parsed
from mock_mcp.events import Json
from sim.episode.record import ROLES, Request, Said


def as_said(message: BaseMessage, likely: Said | None = None) -> Said:
    """Returns `likely` itself if it says the same, as most of a prompt does from one call to the next."""
    role, text = ROLES.get(message.type, message.type), message.content
    if not isinstance(text, str):
        text = text_of(message) + "".join(map(_attachment, text))
    calls = _calls(message) if role == "assistant" else ()
    if likely and likely.text == text and likely.role == role and _asks_the_same(likely.calls, calls):
        return likely
    requests = [Request(name=call["name"] or "", args=call["args"] or {}, id=call["id"]) for call in calls]
    return Said(role=role, text=text, calls=requests)


def text_of(message: BaseMessage) -> str:
    """As `message.text`, which makes a copy each time."""
    return message.content if isinstance(message.content, str) else str(message.text)


def _calls(message: Any) -> Sequence[Any]:
    return [*message.tool_calls, *message.invalid_tool_calls]


def _asks_the_same(said: list[Request], calls: Sequence[Any]) -> bool:
    if not calls or len(said) != len(calls):
        return not (said or calls)
    for old, new in zip(said, calls, strict=True):
        if old.id != new["id"] or old.name != (new["name"] or "") or old.args != (new["args"] or {}):
            return False
    return True


def wrapping_of(reply: AIMessage) -> Json:
    """What `as_said` leaves out."""
    parts = {name: getattr(reply, name) for name in ("content", "additional_kwargs", "response_metadata")}
    kept = {name: part for name, part in parts.items() if part and not isinstance(part, str)}
    return dict(to_jsonable_python(kept, fallback=repr, bytes_mode="base64"))


def as_reply(said: Said, wrapping: Json | None = None) -> AIMessage:
    structured, wrapping = parsed(said.text), wrapping or {}
    # Where OpenAI's `with_structured_output` looks for its object.
    extras = {"parsed": structured} if isinstance(structured, dict) else {}
    return AIMessage(
        wrapping.get("content", said.text),
        additional_kwargs=extras | wrapping.get("additional_kwargs", {}),
        response_metadata=wrapping.get("response_metadata", {}),
        tool_calls=[
            tool_call(name=c.name, args=c.args, id=c.id) for c in said.calls if isinstance(c.args, dict)
        ],
        invalid_tool_calls=[
            invalid_tool_call(name=c.name, args=c.args, id=c.id)
            for c in said.calls
            if isinstance(c.args, str)
        ],
    )


def offer_digest(options: dict[str, Any]) -> str:
    """`NAMES.FORM`: the tools' names, which every provider agrees on, and the rest in this one's form."""
    asked = {key: options[key] for key in ("tools", "tool_choice", "response_format") if options.get(key)}
    if not asked:
        return ""
    return f"{_digest([_tool_name(tool) for tool in asked.get('tools', ())])}.{_digest(asked)}"


def _tool_name(tool: Any) -> Any:
    if isinstance(tool, dict):
        return (tool.get("function") or tool.get("toolSpec") or tool).get("name")
    return getattr(tool, "name", tool)


def _attachment(block: Any) -> str:
    """Too large to record, but another picture makes another question."""
    if isinstance(block, dict) and block.get("type") in ("image", "image_url", "audio", "video", "file"):
        return f"[{block['type']} {_digest({key: block[key] for key in block if key != 'id'})}]"
    return ""


def _digest(value: Any) -> str:
    return hashlib.blake2b(to_json(value, fallback=_portable, bytes_mode="hex"), digest_size=4).hexdigest()


def _portable(value: Any) -> Any:
    # A class's repr holds its module's name, which for an agent's file differs from machine to machine.
    return getattr(value, "__name__", None) or repr(value)
