"""The episode's MCP tools as LangChain tools, for async and sync nodes alike."""

import asyncio
import concurrent.futures
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping
from decimal import Decimal
from typing import Any, TypeVar

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from mcp import MCPError, types
from pydantic_core import to_json

from mock_mcp.backend import ToolSpec, spellings, text_of
from mock_mcp.errors import describe
from mock_mcp.events import Json
from sim.play.session import AgentInstance, Session, caller

T = TypeVar("T")
Result = tuple[str | list[Json], Json | None]


class WorldTool(StructuredTool):
    """LangChain's own keeps the arguments `config`, `run_manager` and `self` for itself."""

    def _run(self, /, *unused: Any, **args: Any) -> Any:
        return self.func and self.func(**args)

    async def _arun(self, /, *unused: Any, **args: Any) -> Any:
        return self.coroutine and await self.coroutine(**args)


def offered_names(tools: Collection[str]) -> dict[str, str]:
    """Each tool by the name that a model is given. Providers refuse some names that MCP allows."""
    plain = Counter(spellings(tool)[1] for tool in tools)
    return {
        safe if safe == tool or plain[safe] == 1 else unique: tool
        for tool, safe, unique in map(spellings, tools)
    }


def as_tools(specs: Mapping[str, ToolSpec], home: AgentInstance) -> list[BaseTool]:
    """A call goes to the episode that makes it; from a thread that carries no context, to `home`."""
    return [
        _as_tool(offered, name, specs[name].listing, home) for offered, name in offered_names(specs).items()
    ]


def _as_tool(offered: str, name: str, listing: Json, home: AgentInstance) -> BaseTool:
    async def call(**args: Any) -> Result:
        return await _call(caller(home), name, args)

    def call_from_thread(**args: Any) -> Result:
        instance = caller(home)
        return from_thread(instance, lambda: _call(instance, name, args))

    return WorldTool(
        name=offered,
        description=listing.get("description") or "",
        args_schema=listing["inputSchema"],
        coroutine=call,
        func=call_from_thread,
        response_format="content_and_artifact",
        handle_tool_error=True,
        metadata={"mcp": {"tool": {"annotations": _hints(listing)}}},  # where LangChain's adapter puts them
    )


def _hints(listing: Json) -> Json:
    return types.ToolAnnotations.model_validate(listing.get("annotations") or {}).model_dump(
        exclude_none=True
    )


async def _call(instance: AgentInstance, name: str, args: Json) -> Result:
    instance.hold()
    try:
        result = await instance.session.link.client.call_tool(name, args)
    except Exception as error:
        instance.hold()
        raise ToolException(
            _as_in_production(instance.session, name, args) or _failure(name, error)
        ) from error
    blocks = [block.model_dump(by_alias=True, exclude_none=True) for block in result.content]
    structured = result.structured_content
    text = text_of({"content": blocks}) or ("" if structured is None else to_json(structured).decode())
    if result.is_error:
        raise ToolException(_as_in_production(instance.session, name, args) or text)
    images = [
        {"type": "image", "base64": each.get("data") or each["blob"], "mime_type": each["mimeType"]}
        for each in (block.get("resource", block) for block in blocks)
        if each.get("mimeType", "").startswith("image/") and (each.get("data") or each.get("blob"))
    ]
    content = [{"type": "text", "text": text}, *images] if images else text
    return content, None if structured is None else {"structured_content": _storable(structured)}


def _as_in_production(session: Session, name: str, args: Json) -> str | None:
    """The text that the scenario's `raises` has for the fault that struck this call."""
    if not (raises := session.scenario.raises):
        return None
    events = session.log.events
    call = next((e for e in reversed(events) if e.kind == "tool" and (e.tool, e.args) == (name, args)), None)
    kinds = (e.fault for e in events if e.kind == "fault" and call and e.call == call.call)
    return next((raises[kind].text for kind in kinds if kind in raises), None)


def _storable(value: Any) -> Any:
    """A checkpoint cannot hold an integer of more than 64 bits, but it can hold an equal `Decimal`."""
    if isinstance(value, dict):
        return {key: _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_storable, value))
    return Decimal(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value


def _failure(name: str, error: Exception) -> str:
    """The same words on every transport, so that the model's context does not depend on it."""
    code = error.code if isinstance(error, MCPError) else None
    if code == types.REQUEST_TIMEOUT:
        return f"The call to {name} timed out with no reply."
    if code == types.CONNECTION_CLOSED:
        return f"The connection closed before {name} replied."
    if code == types.PARSE_ERROR:
        return f"The reply from {name} could not be read."
    if isinstance(error, MCPError):
        data = "" if error.data is None else f" {to_json(error.data).decode()}"
        return f"The call to {name} failed with JSON-RPC error {code}: {error.message}{data}"
    return f"The call to {name} failed: {describe(error)}"


def from_thread(instance: AgentInstance, work: Callable[[], Awaitable[T]]) -> T:
    """Runs it on the episode's loop, and waits."""
    instance.hold()

    async def call() -> T:
        task = asyncio.current_task()
        assert task
        instance.thread_calls.add(task)
        try:
            return await work()
        finally:
            instance.thread_calls.discard(task)

    try:
        with (own := instance.session.pace.work).waiting_for_us():
            return instance.context.copy().run(own.request, call()).result()
    except concurrent.futures.CancelledError:
        raise asyncio.CancelledError from None  # unlike the other, no `except Exception` catches it
