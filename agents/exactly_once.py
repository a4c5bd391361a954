"""Makes each write happen at most once, and says so when it cannot tell whether it happened.

Import it, or copy this file into your project; it needs LangChain alone:

    create_agent(model, tools, middleware=[ExactlyOnce()], store=store)

In a graph of your own, use `ExactlyOnce().tool_node(tools)`; `loop.py` shows the two other places.
With no store it remembers in memory, which a crash wipes.

1. A write gets an idempotency key that stays the same through retries, resumes, the model's repeats,
   a second delivery of the message, and the user's "try again".
2. The intent goes into the store before the call does, so an agent that resumes knows of the attempt.
3. After an uncertain outcome it looks for the write before anything else.
4. Not finding it proves nothing, since it may be on its way. So it is sent again only under the same
   key, and only while the server is sure to remember that key.
5. Where that cannot be done, the model is told that the outcome is unknown, and not to retry.
6. Of equal writes in one message of the model's, it runs the first, and asks whether the rest are meant.
7. A call that an earlier run left with no result is given one, and a message that was cut off is not run.
"""

import asyncio
import hashlib
import json
import logging
import math
import re
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any
from weakref import WeakValueDictionary

from langchain.agents.middleware import AgentMiddleware, hook_config
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolCall, ToolMessage
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore

KEY = "idempotency_key"
NOT_COMMITTED = {"PARAM_FAIL", "NOT_FOUND", "RATE_LIMIT", "UNAVAILABLE", "AUTH_EXPIRED"}
"""Passing errors that this server gives before it acts. After any other, the write may have happened."""
MAYBE_COMMITTED = {"INTERNAL_ERROR", "DUPLICATE_KEY"}
"""Errors that settle nothing, even when they say `retryable: false`."""
LOOKS = 3
"""Read-backs that must all miss a write before it is sent again."""
KEY_SECONDS = 600
TRANSIT_SECONDS = 60
"""How long a write may take to reach the server. Its key must still be known then."""
ASKS = 3
"""How often the model is asked for a message that is not cut off."""
_EPOCH = time.time() - time.monotonic()
"""Makes the event loop's clock one that another process can compare with."""

_UNKNOWN = "It is not known whether this took effect. Do not repeat it; tell the user so."
_TWIN = "Not run: this message has the same call twice. If the user asked for another, call it again, alone."
_INTERRUPTED = "This call was interrupted. Make it again: if it took effect, it will not be done twice."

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


class ExactlyOnce(AgentMiddleware[Any, Any]):
    def __init__(
        self,
        tools: Sequence[BaseTool] = (),
        read_backs: Mapping[str, ReadBack] | None = None,
        attempts: int = 4,
        pause: float = 0.2,
        key_seconds: float = KEY_SECONDS,
        verify: bool = False,
        writes: Collection[str] | None = None,
    ) -> None:
        """`key_seconds` is how long the server remembers a key. Too high a figure can double a write.

        With `verify`, a write that was acknowledged is read back too. `writes` names the tools that write;
        without it, that is every tool that is not marked as read-only.
        """
        self.key_seconds, self.verify, self.writes = key_seconds, verify, writes
        self._tools = {tool.name: tool for tool in tools}
        self.read_backs = {
            name: back for name, back in (read_backs or {}).items() if back.tool in self._tools
        }
        self._memory = InMemoryStore()
        self._thread_locks: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self.pauses = [0.0] + [pause * 2**attempt for attempt in range(attempts - 1)]
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def tool_node(self, tools: Sequence[Any]) -> ToolNode:
        """Guarded under both `invoke` and `ainvoke`. With one wrapper alone, the other way runs unguarded."""
        return ToolNode(tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self)

    async def __call__(self, request: ToolCallRequest, execute: Execute) -> Any:
        tool = request.tool
        if tool is None or (
            _hint(tool, "read_only_hint") if self.writes is None else tool.name not in self.writes
        ):
            return await self._read(lambda: _tried(execute, request))
        call, messages = request.tool_call, request.state["messages"]
        at = max((at for at, each in enumerate(messages) if call["id"] in _ids(each)), default=len(messages))
        if _is_twin(call, messages[at:]):
            return _refusal(call, "HELD", _TWIN, retryable=True)
        thread = _thread(messages)
        # One write at a time, so that a read-back cannot take another's item for its own.
        async with self._lock(thread):
            return await self._write(request, execute, thread, _name(call, messages[:at], thread))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Execute) -> Any:
        return await self(request, handler)

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: Any, runtime: Runtime[Any]) -> Json | None:
        """Mends what a run that was stopped, or is still under way, has left of the conversation."""
        if not (messages := state["messages"]):
            return None
        if isinstance(messages[-1], AIMessage) and not _ids(messages[-1]):
            return {"jump_to": "end"}  # the message came again, and took its first copy's place
        answered = {each.tool_call_id for each in messages if isinstance(each, ToolMessage)}
        thread, store, mended = _thread(messages), runtime.store or self._memory, []
        for at, message in enumerate(messages):
            mended.append(message)
            for call in message.tool_calls if isinstance(message, AIMessage) else ():
                if call["id"] not in answered:
                    async with self._lock(thread):
                        entry = await store.aget(_journal(thread), _name(call, messages[:at], thread))
                    if _is_twin(call, [message]):
                        mended.append(_refusal(call, "HELD", _TWIN, retryable=True))
                    elif entry:
                        mended.append(_message(call, entry.value["result"]))
                    else:
                        mended.append(_refusal(call, "INTERRUPTED", _INTERRUPTED, retryable=True))
        if len(mended) == len(messages):
            return None
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *mended]}

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        for _ in range(ASKS):
            reply = await handler(request)
            if not any(map(_is_cut_off, getattr(reply, "result", [reply]))):
                return reply
        raise RuntimeError(f"the model's tool call was cut off or malformed {ASKS} times in a row")

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return self._in_sync(request.state, self(request, _as_async(handler)))

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Runtime[Any]) -> Any:
        return self._in_sync(state, self.abefore_agent(state, runtime))

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        return _run(self.awrap_model_call(request, _as_async(handler)))

    def _in_sync(self, state: Any, work: Coroutine[Any, Any, Any]) -> Any:
        with self._thread_locks.setdefault(_thread(state["messages"]), threading.Semaphore()):
            return _run(work)

    def _lock(self, thread: str) -> asyncio.Lock:
        return self._locks.setdefault(thread, asyncio.Lock())

    async def _read(self, call: Callable[[], Awaitable[Any]]) -> Any:
        for pause in self.pauses:
            await asyncio.sleep(pause)
            failure = _failure(message := await call())
            if not failure or not failure.retryable:
                break
        return message

    async def _write(self, request: ToolCallRequest, execute: Execute, thread: str, this_call: str) -> Any:
        call, store, journal = request.tool_call, request.runtime.store or self._memory, _journal(thread)
        same_request = _request(call)
        # A model that repeats a request under a key of its own means the same write.
        key = _digest(thread, same_request, call["args"][KEY]) if call["args"].get(KEY) else this_call
        # A call that has been done finds its result. Any repeat of an unsettled one takes over its intent.
        earlier = await store.aget(journal, this_call) or await store.aget(journal, same_request)
        intent: Json = dict(earlier.value) if earlier else {"key": key, "uncertain": False}
        if "result" in intent:
            return _message(call, intent["result"])

        async def save() -> None:
            await store.aput(journal, same_request, dict(intent))

        # A stale list may lack what earlier writes made, and this one must not take that for its own.
        back = self.read_backs.get(call["name"])
        noted = await store.aget(journal, back.tool) if back else None
        made = noted.value["ids"] if noted else []
        message = await self._attempts(request, execute, intent, made, save)
        if message is None:
            await save()
            return _refusal(call, "OUTCOME_UNKNOWN", _UNKNOWN, retryable=False)
        if isinstance(message, ToolMessage) and not _failure(message):
            intent["result"] = str(message.text)
            if back and "before" in intent and isinstance(item := _envelope(message).get("data"), dict):
                await store.aput(journal, back.tool, {"ids": [*made, item.get(back.id)]})
            await store.aput(journal, this_call, intent)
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
        call, tool = request.tool_call, request.tool
        assert tool
        back, keyed = self.read_backs.get(tool.name), KEY in tool.args
        if not intent["uncertain"]:
            intent["since"] = _now()
        repeat_until = -math.inf
        if _hint(tool, "idempotent_hint"):
            repeat_until = math.inf
        elif keyed:
            repeat_until = intent["since"] + self.key_seconds - TRANSIT_SECONDS
        if keyed:
            request = request.override(tool_call={**call, "args": call["args"] | {KEY: intent["key"]}})
        elif back and not intent["uncertain"]:  # with no key, ours is the item that was not there before
            listed = await self._list(back)
            intent["before"] = listed and [item[back.id] for item in listed["data"]]
        for pause in self.pauses:
            await asyncio.sleep(pause)
            if intent["uncertain"] and back:
                # Do not rest on the key alone, nor on the word of one read that may lag.
                for _ in range(LOOKS if _now() < repeat_until else 1):
                    if (listed := await self._list(back)) is None:
                        break
                    for item in listed["data"]:
                        if item[back.id] not in made and _is_ours(item, call["args"], back, intent):
                            return _message(call, json.dumps(listed | {"data": item}, ensure_ascii=False))
                if listed is None:
                    continue
            if (was_uncertain := intent["uncertain"]) and _now() >= repeat_until:
                continue
            intent["uncertain"] = True
            await save()
            try:
                message = await _tried(execute, request)
            except GraphBubbleUp:  # it has paused to ask, which a tool does before it writes
                intent["uncertain"] = was_uncertain
                await save()
                raise
            if not (failure := _failure(message)):
                if self.verify and back:
                    continue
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
        message = await self._read(lambda: self._tools[back.tool].ainvoke(call))
        if _failure(message):
            return None
        result = _envelope(message)
        data = result.get("data")
        items = data.get(back.under) if back.under and isinstance(data, dict) else data
        whole = isinstance(items, list) and all(back.id in item for item in items)
        return result | {"data": items} if whole else None


async def _tried(execute: Execute, request: ToolCallRequest) -> Any:
    """An exception comes back as an error message."""
    try:
        return await execute(request)
    except GraphBubbleUp:
        raise
    except Exception as error:
        logging.getLogger(__name__).info("%s raised", request.tool_call["name"], exc_info=True)
        return ToolMessage(repr(error), tool_call_id=request.tool_call["id"], status="error")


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


def _message(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"])


def _refusal(call: ToolCall, code: str, advice: str, *, retryable: bool) -> ToolMessage:
    error = {"code": code, "message": advice, "retryable": retryable}
    return _message(call, json.dumps({"ok": False, "error": error}))


def _thread(messages: Sequence[BaseMessage]) -> str:
    return str(get_config()["configurable"].get("thread_id") or [each.id for each in messages[:1]])


def _journal(thread: str) -> tuple[str, str]:
    return "exactly_once", _digest(thread)


def _request(call: ToolCall) -> str:
    return _digest(call["name"], {name: value for name, value in call["args"].items() if name != KEY})


def _name(call: ToolCall, before: Sequence[BaseMessage], thread: str) -> str:
    """By the user's message, the request, and the writes that have worked since. Any run finds the same."""
    since = list(takewhile(lambda each: each.type != "human", reversed(before)))
    asked = before[-len(since) - 1].id if len(since) < len(before) else None
    worked = {each.tool_call_id for each in since if isinstance(each, ToolMessage) and not _failure(each)}
    calls = (other for each in since if isinstance(each, AIMessage) for other in each.tool_calls)
    done = sum(other["id"] in worked and _request(other) == _request(call) for other in calls)
    return _digest(thread, asked or len(before) - len(since), _request(call), done)


def _ids(message: BaseMessage) -> list[str | None]:
    return [call["id"] for call in message.tool_calls] if isinstance(message, AIMessage) else []


def _is_twin(call: ToolCall, starting_with_its_own: Sequence[Any]) -> bool:
    beside = (other for each in starting_with_its_own[:1] for other in each.tool_calls)
    return any(_request(o) == _request(call) for o in takewhile(lambda o: o["id"] != call["id"], beside))


def _is_cut_off(message: Any) -> bool:
    """Its last call may look whole: from a stream, `{"cents": 12` is read as `{"cents": 12}`."""
    ending = {message.response_metadata.get(key) for key in ("finish_reason", "stop_reason", "status")}
    at_limit = bool(ending & {"length", "max_tokens", "MAX_TOKENS", "incomplete"})
    return isinstance(message, AIMessage) and bool(
        message.invalid_tool_calls or (at_limit and message.tool_calls)
    )


def _now() -> float:
    return _EPOCH + asyncio.get_running_loop().time()


def _as_async(handler: Callable[[Any], Any]) -> Execute:
    return lambda request: asyncio.to_thread(handler, request)


def _run(work: Coroutine[Any, Any, Any]) -> Any:
    """In a thread of its own, since the caller's may have an event loop, as in a notebook."""
    with ContextThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
