"""Anthropic's Messages."""

from collections.abc import Iterator
from typing import Any

from mock_mcp.backend import parsed
from mock_mcp.events import Json
from sim.episode.record import Said, Usage
from sim.models.http.protocol import arguments_of, is_cut_off, request_of, text_of
from sim.models.request import Reply

PROVIDER, PATH = "anthropic", "/v1/messages"
_STREAMED = {"text": ["text"], "thinking": ["thinking", "signature"]}
"""By type of block: the texts that come as deltas."""


def prompt(body: Json) -> list[Said]:
    system = [Said(role="system", text=text_of(body["system"]))] if body.get("system") else []
    return [*system, *(said for message in body["messages"] for said in _said(message))]


def _said(message: Json) -> list[Said]:
    blocks = [] if isinstance(content := message["content"], str) else content
    results = [
        Said(
            role="tool",
            text=text_of(b.get("content")),
            answers=b["tool_use_id"],
            failed=bool(b.get("is_error")),
        )
        for b in blocks
        if b["type"] == "tool_result"
    ]
    calls = [request_of(b["name"], b["input"], b["id"]) for b in blocks if b["type"] == "tool_use"]
    said = Said(role=message["role"], text=text_of(content), calls=calls)
    return [*results, said] if said.text or not results else results


def reply_format(body: Json) -> Any:
    return (body.get("output_config") or {}).get("format") or body.get("output_format")


def read(whole: Json) -> Reply:
    reply = Reply(_said(whole | {"role": "assistant"})[-1])
    if used := whole.get("usage"):
        cached, reply.cache_writes = (
            used.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation")
        )
        reply.usage = Usage(
            input_tokens=used["input_tokens"] + cached + reply.cache_writes,
            output_tokens=used["output_tokens"],
            cache_read_tokens=cached,
        )
    return reply


def write(said: Said, usage: Usage, token: str) -> Json:
    text = {"type": "text", "text": said.text}
    calls = [
        {
            "type": "tool_use",
            "id": c.id or token,
            "name": c.name,
            "input": {} if isinstance(c.args, str) else c.args,
        }
        for c in said.calls
    ]
    return {
        "id": f"msg_{token}",
        "type": "message",
        "role": "assistant",
        "content": [text, *calls] if said.text or not calls else calls,
        "stop_reason": "max_tokens" if is_cut_off(said) else "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens},
    }


def split(whole: Json) -> Iterator[Json]:
    ending = {key: value for key, value in whole.items() if key.startswith("stop_")}
    yield {"type": "message_start", "message": whole | dict.fromkeys(ending) | {"content": []}}
    for index, block in enumerate(whole["content"]):
        texts = [key for key in _STREAMED.get(block["type"], ()) if key in block]
        empty: Json = dict.fromkeys(texts, "")
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in texts]
        if block["type"].endswith("tool_use"):
            arguments = arguments_of(request_of(block["name"], block["input"], None))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": whole.get("usage")}
    yield {"type": "message_stop"}


def join(events: list[Json]) -> Json:
    [whole] = [event["message"] for event in events if event["type"] == "message_start"]
    [end] = [event for event in events if event["type"] == "message_delta"][-1:]
    blocks = {event["index"]: event["content_block"] for event in events if "content_block" in event}
    for event in (event for event in events if event["type"] == "content_block_delta"):
        block = blocks[event["index"]]
        for key, piece in event["delta"].items():
            if key == "citation":
                block["citations"] = [*(block.get("citations") or ()), piece]
            elif key != "type" and piece:
                block[key] = (block.get(key) or "") + piece
    for block in blocks.values():
        if "partial_json" in block:
            block["input"] = parsed(block.pop("partial_json"))
    counted = {key: count for key, count in (end.get("usage") or {}).items() if count is not None}
    return {
        **whole,
        **end["delta"],
        "content": list(blocks.values()),
        "usage": whole.get("usage", {}) | counted,
    }
