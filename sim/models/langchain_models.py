"""LangChain chat models that reach nothing: the model port answers for them."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, cast
from uuid import uuid4

from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from sim.settings import SCRIPTED


class Canned(BaseChatModel):
    reply: AIMessage | None = None
    """Without one it only holds a recorded model's place, and the port has to answer for it."""

    @property
    def _llm_type(self) -> str:
        return "recorded"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._said())])

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return self._generate()

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        chunk = AIMessageChunk(**self._said().model_dump(exclude={"type"}), chunk_position="last")
        if chunk.invalid_tool_calls:  # from a stream, LangChain makes what it can of half the arguments
            chunk = AIMessageChunk(**chunk.model_dump(exclude={"tool_calls", "invalid_tool_calls"}))
        yield ChatGenerationChunk(message=chunk)

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        yield next(self._stream())

    def _said(self) -> AIMessage:
        if self.reply is None:
            raise RuntimeError("the model was called outside an episode, or from a thread with no context")
        return self.reply


class ScriptedModel(Canned):
    """The offline model. It plays a scenario's `reference`, and measures no model's judgement."""

    disable_streaming: bool = True

    @property
    def _llm_type(self) -> str:
        return SCRIPTED

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=list(map(_Tool, tools)), tool_choice=tool_choice, **kwargs)

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **options: Any
    ) -> AIMessage:
        """LangChain's run for callbacks costs several times the answer, so it is made only if one listens."""
        given = (config or {}).get("callbacks") or (var_child_runnable_config.get() or {}).get("callbacks")
        ambient = AsyncCallbackManager.configure(None, self.callbacks, self.verbose)
        if getattr(given, "handlers", given) or ambient.handlers:
            return await super().ainvoke(input, config, **options)
        await asyncio.sleep(0)  # as any model does, it lets other tasks run
        result = await self._agenerate_with_cache(self._convert_input(input).to_messages(), **options)
        message = cast(AIMessage, result.generations[0].message)
        message.id = f"lc_run--{uuid4()}"
        return message


class _Tool(dict[str, str]):
    """A bound tool's name. Its schema is slow to make and seldom needed, and agents bind for every call."""

    def __init__(self, tool: Any) -> None:
        self._tool = tool
        self["name"] = tool.name if isinstance(tool, BaseTool) else self.definition()["name"]

    def definition(self) -> dict[str, Any]:
        converted = convert_to_openai_tool(self._tool)
        return converted.get("function") or {"name": converted["type"]} | converted  # a provider's own tool
