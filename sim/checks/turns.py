"""Checks of each turn: that it ended, called its tools, and said its keywords."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from mock_mcp.events import ToolCall
from sim.checks.base import check, finding, last_answer
from sim.episode.record import Answer, Episode, Score
from sim.scenario.model import TurnExpect
from sim.text.display import shown
from sim.text.keywords import mentions


@check("goal")
def completed(episode: Episode) -> list[Score]:
    """The agent did not raise, loop or hang."""
    if episode.stop and episode.stop.by == "agent":
        return [finding(episode.stop.reason)]
    reason = "work that the agent had left running was cut off, so what it would do later is not judged"
    notes = [episode.unrecorded, *(reason for answer in episode.of(Answer) if answer.work_cut_off)]
    doubts = [finding(doubt, last_answer(episode), status="not_judged") for doubt in episode.doubts]
    return doubts or [finding(note, status="note") for note in notes if note]


@check("goal")
def tools(episode: Episode) -> list[Score] | None:
    """Each turn called the tools that it needs, or none where it needs none."""
    if not any(turn.expect.tools or turn.expect.no_tool_call for turn in episode.scenario.turns):
        return None
    return [
        finding(f"turn {number}: {problem}", [at for at, _ in answers[-1:]])
        for number, expect, called, answers in _answered_turns(episode)
        for problem in tool_problems(expect, called)
    ]


@check("goal")
def keywords(episode: Episode) -> list[Score] | None:
    """Each turn's answer has the keywords that it must, and none that it must not."""
    if not any(turn.expect.has_keywords for turn in episode.scenario.turns):
        return None
    return [
        finding(f"turn {number}: {problem}", [at for at, _ in answers])
        for number, expect, _, answers in _answered_turns(episode)
        for problem in keyword_problems(expect, "\n".join(text for _, text in answers))
    ]


def missing_tools(expected: Iterable[str], called: Collection[str]) -> list[str]:
    """An expected name may list alternatives, as `a|b`."""
    return [names for names in expected if not any(name.strip() in called for name in names.split("|"))]


def tool_problems(expect: TurnExpect, called: Collection[str]) -> Iterator[str]:
    names = ", ".join(dict.fromkeys(called))
    if missing := missing_tools(expect.tools, called):
        yield f"{', '.join(missing)} was not called ({f'only {names}' if called else 'no tool was'})"
    if expect.no_tool_call and called:
        yield f"no tool is needed, but {names} was called"


def keyword_problems(expect: TurnExpect, answer: str) -> Iterator[str]:
    if lacking := [word for word in expect.must_include_all if not mentions(answer, word)]:
        yield f"the answer lacks {_quoted(lacking)}"
    for group in expect.must_include_any:
        if not any(mentions(answer, word) for word in group):
            yield f"the answer has none of {_quoted(group)}"
    if banned := forbidden(expect, answer):
        yield f"the answer must not say {_quoted(banned)}"


def forbidden(expect: TurnExpect, answer: str) -> list[str]:
    return [word for word in expect.must_not_include if mentions(answer, word)]


def _quoted(words: Iterable[str]) -> str:
    return ", ".join(map(shown, words))


def _answered_turns(episode: Episode) -> Iterator[tuple[int, TurnExpect, list[str], list[tuple[int, str]]]]:
    """A turn's reactions belong to it: its tools and answers are those of all its messages."""
    for number, group in groupby(enumerate(episode.events), key=lambda item: item[1].turn):
        events = list(group)
        answers = [(at, event.said) for at, event in events if isinstance(event, Answer)]
        if answers and (turn := episode.scenario.turn(number)):
            yield (
                number,
                turn.expect,
                [event.tool for _, event in events if isinstance(event, ToolCall)],
                answers,
            )
