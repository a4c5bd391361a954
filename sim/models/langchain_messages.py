"""Between LangChain's messages and the plain ones that an episode records."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call
from pydantic_core import to_jsonable_python

from mock_mcp.backend import parsed
from sim.episode.record import ROLES, Request, Said, Usage
from sim.models.request import Reply, digest

_CACHE_WRITES = ("cache_creation", "ephemeral_")
"""Anthropic's come by how long they are kept, unless the reply was streamed."""


def as_said(message: BaseMessage, likely: Said | None = None) -> Said:
    """Returns `likely` itself if it says the same, as most of a prompt does from one call to the next."""
    role, text = ROLES.get(message.type, message.type), message.content
    if not isinstance(text, str):
        text = str(message.text) + "".join(map(_attachment, text))
    calls = _calls(message) if role == "assistant" else []
    answers, failed = (message.tool_call_id, message.status == "error") if role == "tool" else (None, False)  # type: ignore[attr-defined]
    if (
        likely
        and (likely.text, likely.role, likely.answers, likely.failed) == (text, role, answers, failed)
        and (not (calls or likely.calls) or calls == [(c.name, c.args, c.id) for c in likely.calls])
    ):
        return likely
    requests = [Request(name=name, args=args, id=key) for name, args, key in calls]
    return Said(role=role, text=text, calls=requests, answers=answers, failed=failed)


def _calls(message: Any) -> list[tuple[str, Any, str | None]]:
    calls = (*message.tool_calls, *message.invalid_tool_calls)
    return [(call["name"] or "", call["args"] or {}, call["id"]) for call in calls]


def as_reply(message: AIMessage) -> Reply:
    parts = {name: getattr(message, name) for name in ("content", "additional_kwargs", "response_metadata")}
    kept = {name: part for name, part in parts.items() if part and not isinstance(part, str)}
    reply = Reply(as_said(message), to_jsonable_python(kept, fallback=repr, bytes_mode="base64"))
    if counted := message.usage_metadata:
        details: Any = counted.get("input_token_details", {})
        reply.usage = Usage(
            input_tokens=counted["input_tokens"],
            output_tokens=counted["output_tokens"],
            cache_read_tokens=details.get("cache_read") or 0,
        )
        reply.cache_writes = sum(n or 0 for name, n in details.items() if name.startswith(_CACHE_WRITES))
    return reply


def as_message(reply: Reply) -> AIMessage:
    said, wrapping = reply.said, reply.wrapping
    # Where OpenAI's `with_structured_output` looks for its object.
    extras = {"parsed": structured} if isinstance(structured := parsed(said.text), dict) else {}
    message = AIMessage(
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
    if used := reply.usage:  # for an agent that counts its tokens
        message.usage_metadata = {
            "input_tokens": used.input_tokens,
            "output_tokens": used.output_tokens,
            "total_tokens": used.input_tokens + used.output_tokens,
        }
    return message


def _attachment(block: Any) -> str:
    """Too large to record, but another picture makes another question."""
    if isinstance(block, dict) and block.get("type") in ("image", "image_url", "audio", "video", "file"):
        return f"[{block['type']} {digest({key: block[key] for key in block if key != 'id'})}]"
    return ""
