"""OpenAI's Responses."""

from collections.abc import Iterator
from typing import Any

from mock_mcp.events import Json
from sim.episode.record import Said, Usage
from sim.models.http.protocol import arguments_of, is_cut_off, openai_usage, request_of, role_of, text_of
from sim.models.request import Reply, digest

PROVIDER, PATH = "openai", "/responses"


def recalled(body: Json, stored: dict[str, list[Json]]) -> Json:
    """With the items that it only names, as they are left with the provider."""

    def named(key: str) -> list[Json]:
        return stored.get(key) or [{"role": "system", "content": key}]

    given = body["input"]
    items = [*named(earlier)] if (earlier := body.get("previous_response_id")) else []
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        items += named(item["id"]) if item.keys() <= {"id", "type"} else [item]
    return body | {"input": items}


def to_store(body: Json, whole: Json) -> dict[str, list[Json]]:
    items = {item.get("id"): [item] for item in whole["output"]}
    return items | {whole.get("id", ""): [*body["input"], *whole["output"]]}


def prompt(body: Json) -> list[Said]:
    said = _said(body["input"])
    return [Said(role="system", text=body["instructions"]), *said] if body.get("instructions") else said


def _said(items: list[Json]) -> list[Said]:
    """One reply is several items here, and one message in a record."""
    messages: list[Said] = []
    for item in items:
        kind = item.get("type") or "message"
        if kind == "message":
            said = Said(role=role_of(item), text=text_of(item["content"]))
        elif kind in ("function_call", "custom_tool_call"):
            call = request_of(item["name"], item.get("arguments", item.get("input")), item["call_id"])
            said = Said(role="assistant", calls=[call])
        elif kind in ("function_call_output", "custom_tool_call_output"):
            said = Said(role="tool", text=text_of(item["output"]), answers=item["call_id"])
        elif kind.endswith(("_output", "_response")):  # of a built-in tool; the next reply depends on it
            said = Said(role="system", text=f"[{kind} {digest(item)}]")
        else:
            continue
        if messages and said.role == messages[-1].role == "assistant":
            last = messages.pop()
            said = Said(role="assistant", text=last.text + said.text, calls=[*last.calls, *said.calls])
        messages.append(said)
    return messages


def reply_format(body: Json) -> Any:
    return (body.get("text") or {}).get("format")


def read(whole: Json) -> Reply:
    said = [each for each in _said(whole["output"]) if each.role == "assistant"]
    usage = openai_usage(whole, "input_tokens", "output_tokens")
    return Reply(said[-1] if said else Said(role="assistant"), usage=usage)


def write(said: Said, usage: Usage, token: str) -> Json:
    message = {
        "type": "message",
        "id": f"msg_{token}",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": said.text, "annotations": []}],
    }
    calls = [
        {
            "type": "function_call",
            "id": f"fc_{token}_{at}",
            "call_id": call.id or token,
            "name": call.name,
            "arguments": arguments_of(call),
            "status": "completed",
        }
        for at, call in enumerate(said.calls)
    ]
    return {
        "id": f"resp_{token}",
        "object": "response",
        "created_at": 1,
        "status": "incomplete" if is_cut_off(said) else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off(said) else None,
        "output": [message, *calls] if said.text or not calls else calls,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": 0},
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input_tokens + usage.output_tokens,
        },
    }


def split(whole: Json) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_events(whole)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(whole: Json) -> Iterator[tuple[str, dict[str, Any]]]:
    for kind in ("created", "in_progress"):
        yield kind, {"response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item.get("id")}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield "output_item.added", {"output_index": index, "item": item | empty}
        if item["type"] == "function_call":
            yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
            yield "function_call_arguments.done", at | {"arguments": item["arguments"], "name": item["name"]}
        for number, part in enumerate(item["content"] if item["type"] == "message" else ()):
            here, key = at | {"content_index": number}, "text" if "text" in part else "refusal"
            yield "content_part.added", here | {"part": part | {key: ""}}
            yield f"{part['type']}.delta", here | {"delta": part[key], "logprobs": []}
            yield f"{part['type']}.done", here | {key: part[key], "logprobs": []}
            yield "content_part.done", here | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "incomplete" if whole.get("status") == "incomplete" else "completed", {"response": whole}


def join(events: list[Json]) -> Json:
    [whole] = [
        each["response"] for each in events if each["type"] in ("response.completed", "response.incomplete")
    ]
    return dict(whole)
