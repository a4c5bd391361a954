"""OpenAI's chat completions."""

import re
from collections.abc import Iterator
from typing import Any

from mock_mcp.events import Json
from sim.episode.record import Said, Usage
from sim.models.http.protocol import arguments_of, is_cut_off, openai_usage, request_of, role_of, text_of
from sim.models.request import Reply

PROVIDER, PATH = "openai", "/chat/completions"
_PIECES = re.compile("content|refusal|arguments|input|text|summary|reasoning|thinking|transcript|data")
"""Where a text that comes twice is more of it. Elsewhere, as with a role, it is only said again."""


def prompt(body: Json) -> list[Said]:
    return list(map(_said, body["messages"]))


def _said(message: Json) -> Said:
    asked = [
        (call.get("function") or call["custom"], call.get("id")) for call in message.get("tool_calls") or ()
    ]
    return Said(
        role=role_of(message),
        text=text_of(message.get("content")),
        calls=[
            request_of(call["name"], call.get("arguments", call.get("input")), key) for call, key in asked
        ],
        answers=message.get("tool_call_id"),
    )


def reply_format(body: Json) -> Any:
    return body.get("response_format")


def read(whole: Json) -> Reply:
    said = _said(whole["choices"][0]["message"] | {"role": "assistant"})
    return Reply(said, usage=openai_usage(whole, "prompt_tokens", "completion_tokens"))


def write(said: Said, usage: Usage, token: str) -> Json:
    calls = [
        {
            "id": call.id or token,
            "type": "function",
            "function": {"name": call.name, "arguments": arguments_of(call)},
        }
        for call in said.calls
    ]
    message = {"content": said.text or None, "tool_calls": calls} if calls else {"content": said.text}
    ending = "length" if is_cut_off(said) else "tool_calls" if calls else "stop"
    choice = {"index": 0, "finish_reason": ending, "logprobs": None}
    return {
        "id": f"chatcmpl-{token}",
        "object": "chat.completion",
        "created": 1,
        "choices": [choice | {"message": {"role": "assistant", **message}}],
        "usage": {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
        },
    }


def split(whole: Json) -> Iterator[Json]:
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    for choice in whole["choices"]:
        rest = {key: value for key, value in choice.items() if key != "message"}
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": at} for at, call in enumerate(calls)]
        yield chunk | {"choices": [rest | {"delta": delta, "finish_reason": None}]}
        yield chunk | {"choices": [rest | {"delta": {}, "logprobs": None}]}
    yield chunk | {"choices": [], "usage": whole.get("usage")}


def join(events: list[Json]) -> Json:
    whole: Json = {}
    for event in events:
        _add(whole, event)
    for choice in whole["choices"]:
        choice["message"] = {"role": "assistant"} | choice.pop("delta")
    return whole | {"object": "chat.completion"}


def _add(whole: Json, delta: Json) -> None:
    """Texts and lists grow, and a list's entries that have the same `index` are one."""
    for key, new in delta.items():
        old: Any = whole.get(key)
        if isinstance(new, dict):
            whole[key] = old or {}
            _add(whole[key], new)
        elif isinstance(new, list):
            whole[key] = old = old or []
            for entry in new:
                at = entry.get("index") if isinstance(entry, dict) else None
                if same := [each for each in old if at is not None and each.get("index") == at]:
                    _add(same[0], entry)
                else:
                    old.append(entry)
        elif old and isinstance(new, str):
            whole[key] = old if key == "id" or (old == new and not _PIECES.match(key)) else old + new
        elif new is not None or key not in whole:
            whole[key] = new
