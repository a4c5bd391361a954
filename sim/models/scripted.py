"""The offline model. It plays a scenario's `reference`, and measures no model's judgement."""

import asyncio
from collections.abc import Sequence
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from sim.episode.record import Stop
from sim.models.port import current_port
from sim.models.script import Misspelt, OffScript
from sim.settings import SCRIPTED


class ScriptedModel(BaseChatModel):
    cache: BaseCache | bool | None = False
    """Its answer depends on the scenario, which no cache's key holds."""

    @property
    def _llm_type(self) -> str:
        return SCRIPTED

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        names = [
            tool.name if isinstance(tool, BaseTool) else convert_to_openai_tool(tool)["function"]["name"]
            for tool in tools
        ]
        return self.bind(
            tools=names, **({"forced": True} if tool_choice not in (None, "auto", "none") else {})
        )

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        """LangChain's path for callbacks costs more than the answer, so it is taken only if one listens."""
        callbacks = ensure_config(config).get("callbacks")
        listeners = AsyncCallbackManager.configure(callbacks, self.callbacks, self.verbose).handlers
        if listeners or (port := current_port()) is None:
            return await super().ainvoke(input, config, **kwargs)
        messages = self._convert_input(input).to_messages()
        await asyncio.sleep(0)  # as any model does, it lets other tasks run
        with port.call(self, messages, kwargs) as call:
            call.reply = call.reply or _move(messages, kwargs)
        return call.reply

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=_move(messages, kwargs))])

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return self._generate(messages, **kwargs)


def _move(messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
    if (port := current_port()) is None:
        raise OffScript("the scripted model was called outside an episode, or from a thread with no context")
    try:
        move = port.script.next_move(messages, options.get("tools", ()))
        if options.get("forced") and not move.tool_calls:
            raise OffScript("the request asks for structured output")
    except Exception as error:  # a reference that cannot be played is never the agent's failure
        remedy = "" if isinstance(error, Misspelt) else "; name a language model with --model"
        port.halt(Stop(by="harness", reason=f"the scripted model cannot answer: {error}{remedy}"))
        raise
    return move
