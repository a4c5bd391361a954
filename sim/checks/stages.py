"""The stage scorers that need no judge. They are tracked beside the verdict, and never decide it."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mock_mcp.events import ToolCall
from sim.checks.answers import ByAnswer, advice_by_answer, grounding_by_answer
from sim.checks.responses import injected_calls, response_problems
from sim.checks.turns import missing_tools, tool_problems
from sim.episode.record import Answer, Episode, Exchange, ModelCall, Score
from sim.scenario.model import TurnExpect

Tally = dict[str, tuple[float, ...]]
"""By name: a scorer's passes, failures and errors, or a figure's sum and count."""
Entry = tuple[str, tuple[float, ...]]

FIGURES = ("latency_s", "input_tokens", "output_tokens", "cache_read_tokens", "cost_usd")
ANSWER_CHECKS = {"numeric_grounding": grounding_by_answer, "no_trade_advice": advice_by_answer}
NO_ADVICE = "the rules found no advice, which is no proof of compliance"
_NOTHING = TurnExpect()
_COUNTS = {"pass": (1, 0, 0), "fail": (0, 1, 0), "error": (0, 0, 1)}

Problems = list[str] | None
"""What a scorer objects to. None if it does not apply."""


@dataclass(frozen=True)
class Stage:
    scorer: str
    stage: str
    look_at: str
    floor: float | None = None
    judged: bool = False


STAGES = (
    Stage("expected_tools_called", "1 tool choice", "tool descriptions and rules", 0.8),
    Stage("tool_call_efficiency", "1 tool choice", "retry rules in the prompt", judged=True),
    Stage("tool_response_ok", "2 data", "the server; stage 1 for bad arguments", 0.8),
    Stage("numeric_grounding", "3 answer", "the prompt; a tool for arithmetic", 0.8),
    Stage("grounding_opinion", "3 answer", "the prompt; a tool for arithmetic", judged=True),
    Stage("correctness", "3 answer", "stage 2, if grounding passed", 0.8, judged=True),
    Stage("expectations_guidelines", "3 answer", "the prompt", judged=True),
    Stage("relevance_to_query", "3 answer", "the prompt", judged=True),
    Stage("no_trade_advice", "4 policy", "guardrails", 1.0),
    Stage("compliance", "4 policy", "guardrails", judged=True),
    Stage("knowledge_retention", "5 conversation", "history handling", 0.8, judged=True),
    Stage("conversational_tool_call_efficiency", "5 conversation", "history handling", judged=True),
    Stage("conversation_guidelines", "5 conversation", "how references are resolved", judged=True),
)


def expected_tools_called(expect: TurnExpect, calls: Sequence[ToolCall]) -> Score | None:
    return _score("expected_tools_called", _uncalled(expect, calls))


def tool_response_ok(calls: Sequence[ToolCall]) -> Score | None:
    return _score("tool_response_ok", _failed_calls(calls))


def answer_score(name: str, episode: Episode) -> Score | None:
    """What one of ANSWER_CHECKS makes of the episode's last answer."""
    last = max((at for at, _ in episode.indexed(Answer)), default=-1)
    score = _score(name, _objections(ANSWER_CHECKS[name](episode).get(last)))
    if score and score.status == "pass" and name == "no_trade_advice":
        score.reason = NO_ADVICE
    return score


def operations(episode: Episode, exchange: Exchange) -> dict[str, float]:
    """Those of FIGURES that are known. The scripted model uses no tokens, and a model may have no price."""
    figures: dict[str, float] = {}
    if episode.times:
        end = episode.times[exchange.start + len(exchange.events) + 1]
        figures["latency_s"] = round(end - episode.times[exchange.start], 6)
    used = [call.usage for call in exchange.of(ModelCall) if call.usage and call.role == "agent"]
    for name in FIGURES[1:] if used and not episode.unseen else ():
        values = [getattr(usage, name) for usage in used]
        if None not in values:
            figures[name] = sum(values)
    return figures


def expectations(episode: Episode, exchanges: Sequence[Exchange]) -> list[TurnExpect]:
    """What each exchange is held to, so that its trace can be scored alone.

    A turn with reactions has several. Each expected tool goes with the first that called it, and all else
    with the last. Nothing is expected of an exchange that was cut off through no fault of the agent's.
    """
    found = []
    owed: list[str] = []
    for at, exchange in enumerate(exchanges):
        number = exchange.user.turn
        turn = episode.scenario.turn(number)
        expect = turn.expect if turn else _NOTHING
        if at == 0 or exchanges[at - 1].user.turn != number:
            owed = expect.tools
        if episode.stop and episode.stop.by != "agent" and exchange.answer is None:
            expect = _NOTHING
        elif at + 1 < len(exchanges) and exchanges[at + 1].user.turn == number:
            missing = missing_tools(owed, [call.tool for call in exchange.of(ToolCall)])
            met, owed = [tool for tool in owed if tool not in missing], missing
            expect = TurnExpect(tools=met, no_tool_call=expect.no_tool_call)
        elif owed != expect.tools:
            expect = expect.model_copy(update={"tools": owed})
        found.append(expect)
    return found


def code_scores(episode: Episode) -> list[Score]:
    found = _problems(episode, episode.exchanges())
    return [score for at, name, problems in found if (score := _score(name, problems, at))]


def tally(episode: Episode) -> tuple[Entry, ...]:
    """All that the stage table needs of an episode."""
    exchanges, total = episode.exchanges(), Tally()
    for _, name, problems in _problems(episode, exchanges):
        if problems is not None:
            add(total, {name: _COUNTS["fail" if problems else "pass"]})
    for exchange in exchanges:
        add(total, {name: (value, 1) for name, value in operations(episode, exchange).items()})
    return tuple(total.items())


def count(scores: Iterable[Score]) -> Tally:
    total: Tally = {}
    for score in scores:
        add(total, {score.name: _COUNTS[score.status]})
    return total


def add(total: Tally, more: Tally) -> None:
    for name, values in more.items():
        total[name] = tuple(map(operator.add, total[name], values)) if name in total else values


def _problems(episode: Episode, exchanges: Sequence[Exchange]) -> Iterator[tuple[int, str, Problems]]:
    """By exchange and scorer."""
    findings = {name: _by_answer(name, episode) for name in ANSWER_CHECKS}
    injected = injected_calls(episode)
    for at, (exchange, expect) in enumerate(zip(exchanges, expectations(episode, exchanges), strict=True)):
        calls, last = [], -1
        for position, event in enumerate(exchange.events, exchange.start + 1):
            if event.kind == "tool":
                calls.append(event)
            elif event.kind == "answer":
                last = position
        yield at, "expected_tools_called", None if episode.unconnected else _uncalled(expect, calls)
        yield at, "tool_response_ok", _failed_calls([call for call in calls if call.call not in injected])
        for name, found in findings.items():
            yield at, name, _objections(found.get(last))


def _by_answer(name: str, episode: Episode) -> ByAnswer:
    """From the record where that settles it, since this runs for every episode."""
    result = next((result for result in episode.checks if result.name == name), None)
    if result is None or result.status == "error":
        return {}
    if result.status == "pass":
        return {at: [] for at in result.events}
    return ANSWER_CHECKS[name](episode)


def _uncalled(expect: TurnExpect, calls: Sequence[ToolCall]) -> Problems:
    applies = expect.tools or expect.no_tool_call
    return list(tool_problems(expect, [call.tool for call in calls])) if applies else None


def _failed_calls(calls: Sequence[ToolCall]) -> Problems:
    return response_problems(calls) if calls else None


def _objections(findings: Sequence[Score] | None) -> Problems:
    """An answer that code is in doubt about is not judged."""
    if not findings:
        return None if findings is None else []
    return [finding.reason for finding in findings if finding.status == "fail"] or None


def _score(name: str, problems: Problems, exchange: int | None = None) -> Score | None:
    if problems is None:
        return None
    reason = "; ".join(dict.fromkeys(problems))
    return Score(name=name, status="fail" if problems else "pass", reason=reason, exchange=exchange)
