"""The offline model. It plays a scenario's `reference`, and measures no model's judgement."""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from sim.episode.record import Stop
from sim.models.script import OffScript
from sim.models.tap import TAP
from sim.settings import SCRIPTED


class ScriptedModel(BaseChatModel):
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

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        tap = TAP.get()
        if tap is None:
            raise OffScript(
                "the scripted model was called outside an episode, or from a thread with no context"
            )
        try:
            move = tap.cue.next_move(messages, kwargs.get("tools", ()))
            if kwargs.get("forced") and not move.tool_calls:
                raise OffScript("the request asks for structured output")
        except Exception as error:  # a reference that cannot be played is never the agent's failure
            reason = f"the scripted model cannot answer: {error}; name a language model with --model"
            tap.halt(Stop(by="harness", reason=reason))
            raise
        return ChatResult(generations=[ChatGeneration(message=move)])

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return self._generate(messages, **kwargs)
