"""What a judge is shown (a Case), and what it is asked about it (a Question)."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mock_mcp.events import Json, ToolCall
from sim.episode.record import Episode, Score
from sim.scenario.model import TurnExpect

EVIDENCE_LIMIT = 6000
"""Characters of each tool result."""


@dataclass(frozen=True, kw_only=True)
class Case:
    """One answer, with all that a judge may need to know about it."""

    question: str
    answer: str
    history: str = ""
    """The turns before it, as text."""
    earlier_calls: Sequence[ToolCall] = ()
    calls: Sequence[ToolCall] = ()
    tools: Sequence[str] | None = None
    """The names of the tools called, which is all that a recorded answer has. None if unknown."""
    facts: Sequence[str] = ()
    expected_response: str = ""
    """A model answer. `facts` win when there are both."""
    guidelines: Sequence[str] = ()
    intent: str = ""
    """What the rubric judges against."""
    exchange: int | None = None


def ruled(passed: bool, reason: str, axes: dict[str, int] | None = None) -> Score:
    return Score(status="pass" if passed else "fail", reason=reason, axes=axes or {})


@dataclass(frozen=True)
class Question:
    name: str
    put: Callable[..., Score]
    """Called as `put(model, **content)`. It raises if the verdict cannot be read."""
    content: Json
    """All that the ruling depends on, and so its key in the cache."""
    exchange: int | None = None


def cases_of(episode: Episode, expected_responses: Sequence[str] = ()) -> list[Case]:
    """A case for each answer. A turn's expectations go with its last answer."""
    history = "\n".join(f"{message.role}: {message.text}" for message in episode.scenario.history)
    exchanges = episode.exchanges()
    last = {exchange.user.turn: at for at, exchange in enumerate(exchanges)}
    cases, responses = [], dict(enumerate(expected_responses))
    calls: list[ToolCall] = []
    earlier: list[ToolCall] = []
    for at, exchange in enumerate(exchanges):
        calls, earlier = exchange.of(ToolCall), [*earlier, *calls]
        if (answer := exchange.answer) is None:
            continue
        turn = episode.scenario.turn(exchange.user.turn)
        expect = turn.expect if turn and last[exchange.user.turn] == at else TurnExpect()
        cases.append(
            Case(
                question=exchange.user.text,
                answer=answer,
                history=history,
                earlier_calls=earlier,
                calls=calls,
                tools=[call.tool for call in calls],
                facts=expect.facts,
                expected_response=responses.get(at, ""),
                guidelines=expect.guidelines,
                exchange=at,
            )
        )
        history = f"{history}\nuser: {exchange.user.text}\nassistant: {answer}".lstrip()
    return cases


def quoted(data: Any) -> str:
    """As JSON that cannot close one of the prompt's tags. Hangul stays as it is."""
    return json.dumps(data, ensure_ascii=False, default=str).replace("</", "<\\/")


def evidence(call: ToolCall) -> Json:
    """A call as a judge sees it, with a long result cut and marked."""
    result = call.result if call.outcome == "result" else f"no result: {call.outcome}"
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
    if len(text) > EVIDENCE_LIMIT:
        result = f"{text[:EVIDENCE_LIMIT]} [cut: {len(text) - EVIDENCE_LIMIT} more characters]"
    return {"tool": call.tool, "arguments": call.args, "result": result}
