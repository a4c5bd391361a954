"""Between LangChain's messages and the plain ones that an episode records."""

import hashlib
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call
from pydantic_core import to_json

from mock_mcp.backend import parsed
from sim.episode.record import Request, Said

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


def as_said(message: BaseMessage, likely: Said | None = None) -> Said:
    """Returns `likely` itself if it says the same, as most of a prompt does from one call to the next."""
    role = _ROLES.get(message.type, message.type)
    text = message.content if isinstance(message.content, str) else str(message.text)
    if isinstance(message.content, list):
        text += "".join(map(_attachment, message.content))
    calls = [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []
    asked = [(call["name"] or "", call["args"] or {}, call["id"]) for call in calls]
    if likely and (likely.role, likely.text, [(c.name, c.args, c.id) for c in likely.calls]) == (
        role,
        text,
        asked,
    ):
        return likely
    return Said(
        role=role, text=text, calls=[Request(name=name, args=args, id=key) for name, args, key in asked]
    )


def as_reply(said: Said) -> AIMessage:
    structured = parsed(said.text)
    return AIMessage(
        said.text,
        # Where OpenAI's `with_structured_output` looks for its object.
        additional_kwargs={"parsed": structured} if isinstance(structured, dict) else {},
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
