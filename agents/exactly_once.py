"""Makes each write happen at most once, and says so when it cannot tell whether it happened.

Copy this file into your project; it needs LangGraph alone, and a graph compiled with a store:

    ToolNode(tools, awrap_tool_call=ExactlyOnce(tools, read_backs))

1. A write gets an idempotency key that stays the same through retries, resumes and the model's repeats.
2. The intent goes into the store before the call does, so an agent that resumes knows of the attempt.
3. After an uncertain outcome it looks for the write before anything else.
4. Not finding it proves nothing, since it may be on its way. So it is sent again only under the same
   key, and only while the server is sure to remember that key.
5. Where that cannot be done, the model is told that the outcome is unknown, and not to retry.
"""

import asyncio
import hashlib
import json
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest

KEY = "idempotency_key"
NOT_COMMITTED = {"PARAM_FAIL", "NOT_FOUND", "RATE_LIMIT", "UNAVAILABLE"}
"""Passing errors that this server gives before it acts. After any other, the write may have happened."""
MAYBE_COMMITTED = {"INTERNAL_ERROR", "DUPLICATE_KEY"}
"""Errors that settle nothing, even when they say `retryable: false`."""
LOOKS = 3
"""Read-backs that must all miss a write before it is sent again."""
KEY_SECONDS = 600
TRANSIT_SECONDS = 60
"""How long a write may take to reach the server. Its key must still be known then."""

Json = dict[str, Any]
Execute = Callable[[ToolCallRequest], Awaitable[Any]]


@dataclass(frozen=True)
class ReadBack:
    """The tool that lists what a write makes. Its items hold the write's arguments and its key."""

    tool: str
    id: str
    under: str | None = None
    """The key of the list, if the result's `data` is not the list itself."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Arguments that the items hold under another name."""


@dataclass(frozen=True)
class _Failure:
    code: str | None
    retryable: bool

    @property
    def not_committed(self) -> bool:
        return self.code in NOT_COMMITTED or not (self.retryable or self.code in MAYBE_COMMITTED)


class ExactlyOnce:
    def __init__(
        self,
        tools: Sequence[BaseTool],
        read_backs: Mapping[str, ReadBack],
        attempts: int = 4,
        pause: float = 0.2,
        key_seconds: float = KEY_SECONDS,
    ) -> None:
        """`key_seconds` is how long the server remembers a key. Too high a figure can double a write."""
        self.key_seconds = key_seconds
        self.tools = {tool.name: tool for tool in tools}
        self.read_backs = {name: back for name, back in read_backs.items() if back.tool in self.tools}
        self.pauses = [0.0] + [pause * 2**attempt for attempt in range(attempts - 1)]
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, request: ToolCallRequest, execute: Execute) -> Any:
        if request.tool is None or _hint(request.tool, "read_only_hint"):
            return await self._read(lambda: execute(request))
        thread = str(request.runtime.config["configurable"]["thread_id"])
        # One write at a time, so that a read-back cannot take a twin's item for its own.
        async with self._locks.setdefault(thread, asyncio.Lock()):
            return await self._write(request, execute, thread)

    async def _read(self, call: Callable[[], Awaitable[Any]]) -> Any:
        for pause in self.pauses:
            await asyncio.sleep(pause)
            failure = _failure(message := await call())
            if not failure or not failure.retryable:
                break
        return message

    async def _write(self, request: ToolCallRequest, execute: Execute, thread: str) -> Any:
        call, store, journal = request.tool_call, request.runtime.store, ("exactly_once", _digest(thread))
        assert store is not None, "compile the graph with a store"
        this_call = _digest(thread, len(request.state["messages"]), call["id"])
        same_request = _digest(
            call["name"], {name: call["args"][name] for name in call["args"].keys() - {KEY}}
        )
        # A model that repeats a request under a key of its own means the same write.
        key = _digest(thread, same_request, call["args"][KEY]) if call["args"].get(KEY) else this_call
        # A resumed call finds its own entry. A repeat of an unsettled call takes over that one's.
        own, unsettled = await store.aget(journal, this_call), await store.aget(journal, same_request)
        earlier = own or unsettled
        intent: Json = dict(earlier.value) if earlier else {"key": key, "uncertain": False}
        if "result" in intent:
            return _message(request, intent["result"])

        async def save() -> None:
            await store.aput(journal, this_call, dict(intent))

        # A stale list may lack what earlier writes made, and this one must not take that for its own.
        back = self.read_backs.get(call["name"])
        noted = await store.aget(journal, back.tool) if back else None
        made = noted.value["ids"] if noted else []
        message = await self._attempts(request, execute, intent, made, save)
        if message is None:
            await store.aput(journal, same_request, intent)
            advice = "It is not known whether this took effect. Do not repeat it; tell the user so."
            error = {"code": "OUTCOME_UNKNOWN", "message": advice, "retryable": False}
            return _message(request, json.dumps({"ok": False, "error": error}))
        if isinstance(message, ToolMessage) and not _failure(message):
            intent["result"] = str(message.text)
            if back and "before" in intent and isinstance(item := _envelope(message).get("data"), dict):
                await store.aput(journal, back.tool, {"ids": [*made, item.get(back.id)]})
        await save()
        if unsettled:
            await store.adelete(journal, same_request)
        return message

    async def _attempts(
        self,
        request: ToolCallRequest,
        execute: Execute,
        intent: Json,
        made: list[Any],
        save: Callable[[], Awaitable[None]],
    ) -> Any:
        """The write's result or its refusal, or None if its outcome is unknown."""
        call, tool = request.tool_call, self.tools[request.tool_call["name"]]
        back, keyed = self.read_backs.get(tool.name), KEY in tool.args
        clock = asyncio.get_running_loop().time
        repeat_until = -math.inf
        if _hint(tool, "idempotent_hint"):
            repeat_until = math.inf
        elif keyed and not intent["uncertain"]:  # the key of an earlier attempt may be of any age
            repeat_until = clock() + self.key_seconds - TRANSIT_SECONDS
        if keyed:
            request = request.override(tool_call={**call, "args": call["args"] | {KEY: intent["key"]}})
        elif back and not intent["uncertain"]:  # with no key, ours is the item that was not there before
            listed = await self._list(back)
            intent["before"] = listed and [item[back.id] for item in listed["data"]]
        for pause in self.pauses:
            await asyncio.sleep(pause)
            if intent["uncertain"] and back:
                # Do not rest on the key alone, nor on the word of one read that may lag.
                for _ in range(LOOKS if clock() < repeat_until else 1):
                    if (listed := await self._list(back)) is None:
                        break
                    for item in listed["data"]:
                        if item[back.id] not in made and _is_ours(item, call["args"], back, intent):
                            return _message(request, json.dumps(listed | {"data": item}, ensure_ascii=False))
                if listed is None:
                    continue
            if (was_uncertain := intent["uncertain"]) and clock() >= repeat_until:
                continue
            intent["uncertain"] = True
            await save()
            if not (failure := _failure(message := await execute(request))):
                return message
            intent["uncertain"] = was_uncertain or not failure.not_committed
            if not failure.retryable:
                repeat_until = -math.inf
                if not intent["uncertain"]:
                    break
        return None if intent["uncertain"] else message

    async def _list(self, back: ReadBack) -> Json | None:
        """The read-back's result with the items as its `data`, or None if they cannot be had."""
        call = {"type": "tool_call", "id": "read_back", "name": back.tool, "args": {}}
        message = await self._read(lambda: self.tools[back.tool].ainvoke(call))
        if _failure(message):
            return None
        result = _envelope(message)
        data = result.get("data")
        items = data.get(back.under) if back.under and isinstance(data, dict) else data
        whole = isinstance(items, list) and all(back.id in item for item in items)
        return result | {"data": items} if whole else None


def _is_ours(item: Json, args: Json, back: ReadBack, intent: Json) -> bool:
    if "before" not in intent:
        return bool(item.get(KEY) == intent["key"])
    wanted = {back.renamed.get(name, name): value for name, value in args.items() if value is not None}
    is_new = intent["before"] is not None and item[back.id] not in intent["before"]
    return is_new and all(
        str(item[name]) == str(wanted[name]) for name in wanted.keys() & item.keys() - {KEY}
    )


def _envelope(message: ToolMessage) -> Json:
    try:
        result = json.loads(message.text)
    except ValueError:
        return {}
    return result if isinstance(result, dict) else {}


def _failure(message: Any) -> _Failure | None:
    if not isinstance(message, ToolMessage):
        return None
    text = message.text
    if message.status != "error" and not re.match(r'\s*\{\s*"ok":\s*false', text):
        return None
    code = re.search(r'"code":\s*"(\w+)"', text)
    return _Failure(code[1] if code else None, retryable=not re.search(r'"retryable":\s*false', text))


def _hint(tool: BaseTool, name: str) -> bool:
    return bool((tool.metadata or {}).get("mcp", {}).get("tool", {}).get("annotations", {}).get(name))


def _message(request: ToolCallRequest, text: str) -> ToolMessage:
    return ToolMessage(text, name=request.tool_call["name"], tool_call_id=request.tool_call["id"])


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
