"""Decides the scripted model's next move from the reference and the tool results that it was given."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.messages.tool import ToolCall, tool_call

from mock_mcp.backend import parsed
from sim.scenario.model import Step
from sim.scenario.values import Unfilled, fill, fill_text

ATTEMPTS = 3
"""A failed call is repeated twice at most, as language models tend to do."""
BY_USER = "user"
"""`rejected: user` marks a call that the user is meant to turn down."""

_UNSURE_KO = "요청하신 내용을 확인하지 못했어요. 처리되었는지 확실하지 않으니 잠시 후 다시 확인해 주세요."
_UNSURE_EN = "I could not confirm the result, so I cannot say whether it went through."
_FINAL = re.compile(r'"retryable":\s*false')


class OffScript(Exception):
    """The request is not one that a reference can answer."""


class Cue:
    """Where an episode stands in its script.

    The position within a turn is read from the messages, so that retries, resumes and subgraphs all work.
    """

    def __init__(self) -> None:
        self.turned_down: set[str | None] = set()
        """The tools whose approval the user has refused since speaking; None if the request named no tool."""
        self._exchange, self._text = 0, ""
        self._reference: Sequence[Step] = ()
        self._names: dict[str, str] = {}
        self._issued: Counter[str] = Counter()

    def begin(self, text: str, reference: Sequence[Step]) -> None:
        self._exchange, self._text, self._reference = self._exchange + 1, text, reference
        self.turned_down.clear()
        # Named at once, since in a replay a recording may have made the calls in the script's place.
        for index, step in enumerate(reference):
            for at, call in enumerate(step.calls):
                if call.name:
                    self._names |= dict.fromkeys(self._ids(index, at), call.name)

    def _ids(self, index: int, at: int) -> list[str]:
        return [f"call_{self._exchange}_{index}_{at}_{attempt}" for attempt in range(ATTEMPTS)]

    def next_move(self, messages: Sequence[BaseMessage], tools: Collection[str]) -> AIMessage:
        if not self._reference:
            raise OffScript("this turn has no `reference`")
        if not any(isinstance(m, HumanMessage) and self._text.strip() in m.text for m in reversed(messages)):
            raise OffScript("the request does not hold the user's message")
        if isinstance(messages[-1], AIMessage) and not messages[-1].tool_calls:
            raise OffScript("the request follows the answer")
        results = {m.tool_call_id: m for m in messages if isinstance(m, ToolMessage)}
        try:
            for index, step in enumerate(self._reference[:-1]):
                due = [(call, self._next_id(call, index, at, results)) for at, call in enumerate(step.calls)]
                if calls := [self._request(call, key, results, tools) for call, key in due if key]:
                    return AIMessage("", tool_calls=calls)
            say = self._reference[-1].say or ""
            return AIMessage(fill_text(say, self._named(results)) if "{{" in say else say)
        except Unfilled:
            return AIMessage(_UNSURE_KO if re.search("[가-힣]", self._text) else _UNSURE_EN)

    def _next_id(self, call: Step, index: int, at: int, results: dict[str, ToolMessage]) -> str | None:
        """The id for the next attempt at this call, or None if it is done. Raises if it gets nowhere."""
        for key in self._ids(index, at):
            if key not in results:
                return key
            text = results[key].text
            content = parsed(text)
            failed = results[key].status == "error" or (
                isinstance(content, dict) and content.get("ok") is False
            )
            turned_down = call.call in self.turned_down or None in self.turned_down
            if call.rejected == BY_USER:
                as_planned = turned_down
            else:
                as_planned = failed and call.rejected in text if call.rejected else not failed
            if as_planned:
                return None
            if not failed or turned_down or _FINAL.search(text):
                break
        raise Unfilled(call.call)

    def _request(
        self, call: Step, key: str, results: dict[str, ToolMessage], tools: Collection[str]
    ) -> ToolCall:
        if call.call is None or call.call not in tools:
            raise OffScript(f"the request does not offer the tool {call.call} (is bind_tools missing?)")
        self._issued[key] += 1
        if self._issued[key] > 10:
            raise OffScript(f"the result of {call.call} never came back as a tool message")
        templated = "{{" in str(call.args)
        return tool_call(
            name=call.call, args=fill(call.args, self._named(results) if templated else {}), id=key
        )

    def _named(self, results: dict[str, ToolMessage]) -> dict[str, Any]:
        latest = {name: results[key] for key, name in self._names.items() if key in results}
        return {name: parsed(message.text) for name, message in latest.items()}
