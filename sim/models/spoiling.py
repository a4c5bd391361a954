"""What faults do to a model's reply on its way to the agent. The record keeps the reply as it was."""

import json
from collections.abc import Callable
from dataclasses import replace

from mock_mcp.events import Json
from mock_mcp.faults import Fault
from sim.episode.record import Request
from sim.models.request import Reply, digest

_OF_CALLS = ("tool_calls", "function_call", "tool_use", "tool_call")
_AT_THE_LIMIT = {"finish_reason": "length", "stop_reason": "max_tokens"}


def with_faults(reply: Reply, fault_at: Callable[[str, Json], Fault | None]) -> Reply:
    """The reply itself, unless a fault doubles one of its calls, or cuts it off inside one."""
    calls: list[Request] = []
    for call in reply.said.calls:
        fault = fault_at(call.name, call.args) if isinstance(call.args, dict) else None
        if fault and fault.kind == "truncated_call":
            text = json.dumps(call.args, ensure_ascii=False)
            cut = call.model_copy(update={"args": text[: max(1, len(text) - 2)]})
            return _saying(reply, [*calls, cut], _AT_THE_LIMIT)
        calls.append(call)
        if fault:  # with an id of the same form, which some providers check
            calls.append(
                call.model_copy(update={"id": call.id and call.id[:-8] + digest(call.id)}, deep=True)
            )
    return reply if calls == reply.said.calls else _saying(reply, calls, {})


def first_half(reply: Reply) -> Reply:
    return Reply(
        reply.said.model_copy(update={"text": reply.said.text[: len(reply.said.text) // 2], "calls": []})
    )


def _saying(reply: Reply, calls: list[Request], ending: Json) -> Reply:
    """Signed reasoning stays, as a provider wants it back. Its own copies of the calls go."""
    old = reply.wrapping
    wrapping: Json = {
        "additional_kwargs": {
            k: v for k, v in old.get("additional_kwargs", {}).items() if k not in _OF_CALLS
        },
        "response_metadata": old.get("response_metadata", {}) | ending,
    }
    if blocks := [b for b in old.get("content", ()) if isinstance(b, str) or b.get("type") not in _OF_CALLS]:
        wrapping["content"] = blocks
    return replace(reply, said=reply.said.model_copy(update={"calls": calls}), wrapping=wrapping)
