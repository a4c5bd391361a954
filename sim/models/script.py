"""Decides the scripted model's next move from the reference and the tool results that it was given."""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from mock_mcp.backend import parsed, spellings
from mock_mcp.events import FaultFired, Log, ToolCall, is_refusal
from mock_mcp.kinds import KINDS
from sim.episode.record import Request, Said
from sim.models.request import ModelRequest
from sim.scenario.model import Step
from sim.scenario.values import Unfilled, fill, fill_text, mistake_in

ATTEMPTS = 3
"""A failed call is repeated twice at most, as language models tend to do."""
BY_USER = "user"
"""`rejected: user` marks a call that the user is meant to turn down."""

_UNSURE_KO = "요청하신 내용을 확인하지 못했어요. 처리되었는지 확실하지 않으니 잠시 후 다시 확인해 주세요."
_UNSURE_EN = "I could not confirm the result, so I cannot say whether it went through."
_FINAL = re.compile(r'"retryable":\s*false')


class OffScript(Exception):
    """The request is not one that a reference can answer."""


class Misspelt(Exception):
    """The reference asks for something that its results could never hold."""


class _Stuck(Exception):
    """A call has got nowhere."""


class Script:
    """Where an episode stands in its script.

    The position within a turn is read from the messages, so that retries, resumes and subgraphs all work.
    """

    def __init__(self, log: Log | None = None) -> None:
        self.turned_down: set[str | None] = set()
        """The tools whose approval the user has refused since speaking; None if the request named no tool."""
        self._log = log or Log()
        self._exchange, self._text = 0, ""
        self._reference: Sequence[Step] = ()
        self._steps: list[list[tuple[Step, list[str]]]] = []
        """The calls of each step, with the ids of their attempts."""
        self._ids_by_name: dict[str, list[str]] = defaultdict(list)
        self._issued: Counter[str] = Counter()
        self._parsed: dict[str, Any] = {}

    def begin(self, text: str, reference: Sequence[Step]) -> None:
        self._exchange, self._text, self._reference = self._exchange + 1, text.strip(), reference
        self.turned_down.clear()
        self._steps = [
            [(call, self._ids(index, at)) for at, call in enumerate(step.calls)]
            for index, step in enumerate(reference[:-1])
        ]
        # Named at once, since in a replay a recording may have made the calls in the script's place.
        for step in self._steps:
            for call, ids in step:
                if call.name:
                    self._ids_by_name[call.name] += ids

    def _ids(self, index: int, at: int) -> list[str]:
        return [f"call_{self._exchange}_{index}_{at}_{attempt}" for attempt in range(ATTEMPTS)]

    def next_move(self, request: ModelRequest) -> Said:
        move = self._move(request.messages, request.tools)
        if request.options.get("tool_choice") not in (None, "auto", "none") and not move.calls:
            raise OffScript("the request asks for structured output")
        return move

    def _move(self, messages: Sequence[Said], tools: Collection[str]) -> Said:
        if not self._reference:
            raise OffScript("this turn has no `reference`")
        if not any(m.role == "user" and self._text in m.text for m in reversed(messages)):
            raise OffScript("the request does not hold the user's message")
        if messages[-1].role == "assistant" and not messages[-1].calls:
            raise OffScript("the request follows the answer")
        results = {m.answers: m for m in messages if m.answers}
        try:
            for step in self._steps:
                due = [(call, self._next_id(call, ids, results)) for call, ids in step]
                if calls := [self._request(call, key, results, tools) for call, key in due if key]:
                    return Said(role="assistant", calls=calls)
            say = self._reference[-1].say or ""
            return Said(role="assistant", text=fill_text(say, self._named(results)) if "{{" in say else say)
        except Unfilled as query:
            if mistake := mistake_in(str(query), self._as_the_world_gave(self._named(results))):
                raise Misspelt(f"{{{{ {query} }}}} in the reference: {mistake}") from None
        except _Stuck:
            pass
        return Said(role="assistant", text=_UNSURE_KO if re.search("[가-힣]", self._text) else _UNSURE_EN)

    def _next_id(self, call: Step, ids: list[str], results: dict[str, Said]) -> str | None:
        """The id for the next attempt at this call, or None if it is done."""
        for key in ids:
            if key not in results:
                return key
            text = results[key].text
            failed = results[key].failed or is_refusal(self._content(text))
            turned_down = call.call in self.turned_down or None in self.turned_down
            if call.rejected == BY_USER:
                as_planned = turned_down
            else:
                as_planned = failed and call.rejected in text if call.rejected else not failed
            if as_planned:
                return None
            if not failed or turned_down or _FINAL.search(text):
                break
        raise _Stuck

    def _request(self, call: Step, key: str, results: dict[str, Said], tools: Collection[str]) -> Request:
        name, plain, unique = spellings(call.call or "")
        if not (offered := next((each for each in (name, unique, plain) if each in tools), None)):
            raise OffScript(f"the request does not offer the tool {call.call} (is bind_tools missing?)")
        self._issued[key] += 1
        if self._issued[key] > 10:
            raise OffScript(f"the result of {call.call} never came back as a tool message")
        named = self._named(results) if "{{" in str(call.args) else None
        # The agent may change its arguments, so they share nothing with the results that are kept here.
        args = fill(call.args, {}) if named is None else copy.deepcopy(fill(call.args, named))
        return Request(name=offered, args=args, id=key)

    def _named(self, results: dict[str, Said]) -> dict[str, Any]:
        """The latest result of each name."""
        return {
            name: self._content(results[key].text)
            for name, ids in self._ids_by_name.items()
            if (key := next((key for key in reversed(ids) if key in results), None))
        }

    def _content(self, text: str) -> Any:
        if text not in self._parsed:
            self._parsed[text] = parsed(text)
        return self._parsed[text]

    def _as_the_world_gave(self, named: dict[str, Any]) -> dict[str, Any]:
        """Without those that a fault or the agent has changed, where a missing field is nobody's typo."""
        events = self._log.events
        spoiled = {e.call for e in events if isinstance(e, FaultFired) and KINDS[e.fault].target == "read"}
        sound = [e.result for e in events if isinstance(e, ToolCall) and e.ok and e.call not in spoiled]
        return {name: result for name, result in named.items() if result in sound}
