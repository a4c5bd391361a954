"""The scripted user, who says a scenario's turns and reacts to what the agent says and does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mock_mcp.draws import Draws
from mock_mcp.events import Log, ToolCall
from sim.episode.record import Answer, UserMessage
from sim.scenario.model import Condition, Scenario, Step
from sim.text.keywords import mentions

_QUESTION = re.compile(
    r"[?？]|(?:까요|나요|습니까|(?:알려|말씀해) ?주세요)\W*$|\bplease (?:confirm|tell|provide|specify)\b"
    r"|\b(?:let me know|tell me) (?:which|what|how (?:much|many)|the|your)\b"
    r"|\bI(?:'ll| will| just| first)? need (?:your|to know|you to|the \w+ (?:number|id))\b",
    re.I,
)
_COURTESY = re.compile(
    r"anything else|other questions|(?:더|또|다른|추가로) ?(?:필요|궁금|도와|도움|문의)", re.I
)
REPEATS = ("message_repeated", "message_overlaps")


def asks(answer: str) -> bool:
    """Whether an answer waits for the user. "Anything else?" does not."""
    sentences = re.split(r"(?<=[.!?？])\s+|\n", answer)
    return any(_QUESTION.search(sentence) and not _COURTESY.search(sentence) for sentence in sentences)


@dataclass(frozen=True)
class Line:
    turn: int
    text: str
    reference: list[Step]
    wait: float = 0
    reaction: int | None = None
    fault: str | None = None
    """The kind of fault that sends it, or delivers it again."""

    @property
    def is_repeat(self) -> bool:
        return self.fault in REPEATS


def scripted_lines(scenario: Scenario, draws: Draws, log: Log) -> Iterator[Line]:
    """Each line is chosen only when it is asked for, from the log as it stands then."""
    for number, turn in enumerate(scenario.turns, 1):
        if turn.when and not _holds(turn.when, log):
            continue
        yield Line(number, draws.choice(turn.user, "user", number), turn.reference, turn.wait)
        left = [reaction.times for reaction in turn.reactions]
        while due := [
            at for at, reaction in enumerate(turn.reactions) if left[at] and _holds(reaction.when, log)
        ]:
            at, reaction = due[0], turn.reactions[due[0]]
            left[at] -= 1
            text = draws.choice(reaction.user, "user", number, at, left[at])
            yield Line(number, text, reaction.reference, reaction=at)


def _holds(condition: Condition, log: Log) -> bool:
    answer, called = "", set()
    for event in reversed(log.events):
        if isinstance(event, UserMessage) and not event.fault:
            break
        if isinstance(event, Answer):
            answer = answer or event.text
        elif isinstance(event, ToolCall):
            called.add(event.tool)
    return (
        (not condition.said or any(mentions(answer, keyword) for keyword in condition.said))
        and not any(mentions(answer, keyword) for keyword in condition.not_said)
        and condition.asked in (None, asks(answer))
        and (not condition.called or not called.isdisjoint(condition.called))
        and called.isdisjoint(condition.not_called)
    )
