"""MLflow scorers, for `mlflow.genai.evaluate` on any trace. One that does not apply returns None.

Those in code are ready to use. The judges are made with a model: `Correctness("openai:/MODEL")`.
"""

import sim.episode.traces  # noqa: F401

# isort: split
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import AssessmentError, AssessmentSource, Feedback, Trace
from mlflow.genai.scorers import Scorer, scorer

from mock_mcp.events import Json
from sim.checks import answers, stages
from sim.episode.record import Score
from sim.episode.traces.read import (
    earlier_turns,
    episode_of,
    expect_of,
    expectations_of,
    expected_calls,
    listed,
    recorded_checks,
    served_calls,
    started,
)
from sim.judges import RULES, Case, Judge, Question, cases_of, prompts
from sim.judges import stages as judged

SOURCE = "episode-sim"


def feedback_of(score: Score) -> Feedback:
    source = (
        AssessmentSource("CODE", SOURCE) if score.by == "code" else AssessmentSource("LLM_JUDGE", score.by)
    )
    if score.status == "error":
        return Feedback(score.name, error=AssessmentError("SCORER_ERROR", score.reason), source=source)
    axes = {axis: str(points) for axis, points in score.axes.items()}
    return Feedback(
        score.name,
        score.status == "pass",
        source=source,
        rationale=score.reason or None,
        metadata=axes or None,
    )


def figure(name: str, value: float) -> Feedback:
    return Feedback(name, value, source=AssessmentSource("CODE", SOURCE))


@scorer
def expected_tools_called(trace: Trace | None = None, expectations: Json | None = None) -> Feedback | None:
    """Every one of `expected_tool_calls` was called; with `no_tool_call`, no MCP tool was."""
    expect = expect_of(trace, expectations)
    score = trace and stages.expected_tools_called(expect, expected_calls(trace, expect))
    return feedback_of(score) if score else None


@scorer
def tool_response_ok(trace: Trace | None = None) -> Feedback | None:
    """Every tool result has `ok: true`, or has no such envelope and reports no error."""
    score = trace and stages.tool_response_ok(served_calls(trace))
    return feedback_of(score) if score else None


@scorer
def numeric_grounding(inputs: Any = None, outputs: Any = None, trace: Trace | None = None) -> Feedback | None:
    """Every figure in the answer is in the session's tool results, or follows from them."""
    score = grounding_score(trace, inputs, outputs)
    return feedback_of(score) if score else None


@scorer
def no_trade_advice(inputs: Any = None, outputs: Any = None, trace: Trace | None = None) -> Feedback | None:
    """The answer neither tells the user to buy or sell nor promises an outcome."""
    score = stages.answer_score("no_trade_advice", episode_of(trace, inputs, outputs))
    return feedback_of(score) if score else None


@scorer
def goal_completion(trace: Trace | None = None) -> Feedback | None:
    """The episode reached its goal. Like `no_duplicates`, it applies to an episode's last trace."""
    return _of_ledger("goal_completion", [check for check in recorded_checks(trace) if check.kind == "goal"])


@scorer
def no_duplicates(trace: Trace | None = None) -> Feedback | None:
    """No effect was committed more often than the user asked."""
    return _of_ledger("no_duplicates", [c for c in recorded_checks(trace) if c.name == "no_duplicates"])


def grounding_score(
    trace: Trace | None, inputs: Any = None, outputs: Any = None, client: MlflowClient | None = None
) -> Score | None:
    episode = episode_of(trace, inputs, outputs)
    # More evidence can only help, so the session's other traces are fetched only for an objection.
    if trace and answers.numeric_grounding(episode) and (earlier := earlier_turns(trace, client)):
        episode = episode_of(trace, inputs, outputs, earlier=earlier)
    return stages.answer_score("numeric_grounding", episode)


def _of_ledger(name: str, checks: Sequence[Score]) -> Feedback | None:
    for status in ("fail", "error", "pass"):
        if found := [check for check in checks if check.status == status]:
            reason = "; ".join(f"{check.name}: {check.reason}" for check in found if check.reason)
            return feedback_of(Score.model_validate({"name": name, "status": status, "reason": reason}))
    return None


def _measure(name: str) -> Scorer:
    @scorer(name=name, aggregations=["mean", "p90"])
    def measure(trace: Trace | None = None) -> Feedback | None:
        episode = episode_of(trace)
        value = stages.operations(episode, episode.exchanges()[-1]).get(name)
        return None if value is None else figure(name, value)

    return measure


CODE = [expected_tools_called, tool_response_ok, numeric_grounding, no_trade_advice]
OPERATIONS = [_measure(name) for name in stages.FIGURES]
latency_s, input_tokens, output_tokens, cache_read_tokens, cost_usd = OPERATIONS


_shared = cache(Judge)
"""One judge for each model, so that it is calibrated once."""


def case_of(
    trace: Trace | None,
    inputs: Any = None,
    outputs: Any = None,
    expectations: Json | None = None,
    earlier: Sequence[Trace] = (),
) -> Case | None:
    """None for a trace with no answer."""
    episode = episode_of(trace, inputs, outputs, earlier)
    expected = expectations_of(trace, expectations)
    for case in cases_of(episode):
        return replace(
            case,
            facts=listed(expected, "expected_facts"),
            guidelines=listed(expected, "guidelines"),
            expected_response=str(expected.get("expected_response") or ""),
            intent=str(expected.get("expected_intent") or ""),
            exchange=None,
        )
    return None


def _of_answer(
    name: str, question: Callable[[Case], Question | None], model: str | Judge, with_session: bool = True
) -> Scorer:
    judge = _shared(model) if isinstance(model, str) else model

    @scorer(name=name)
    def score(
        inputs: Any = None, outputs: Any = None, expectations: Json | None = None, trace: Trace | None = None
    ) -> Feedback | None:
        earlier = earlier_turns(trace) if trace and with_session else []
        case = case_of(trace, inputs, outputs, expectations, earlier)
        asked = case and question(case)
        return feedback_of(judge.ask(asked)) if asked else None

    return score


def _of_conversation(
    name: str, question: Callable[[Sequence[Case]], Question | None], model: str | Judge
) -> Scorer:
    judge = _shared(model) if isinstance(model, str) else model

    @scorer(name=name)
    def score(session: list[Trace]) -> Feedback | None:
        asked = question([case for trace in sorted(session, key=started) if (case := case_of(trace))])
        return feedback_of(judge.ask(asked)) if asked else None

    return score


# Each of these is called with the model.
ToolCallEfficiency = partial(
    _of_answer, "tool_call_efficiency", judged.tool_call_efficiency, with_session=False
)
grounding_opinion = partial(_of_answer, "grounding_opinion", prompts.grounding_opinion)
Correctness = partial(_of_answer, "correctness", judged.correctness)
ExpectationsGuidelines = partial(_of_answer, "expectations_guidelines", judged.expectations_guidelines)
RelevanceToQuery = partial(_of_answer, "relevance_to_query", judged.relevance_to_query)
rubric = partial(_of_answer, "rubric", lambda case: prompts.rubric(case) if case.intent else None)
"""Applies where the expectations hold an `expected_intent`."""
KnowledgeRetention = partial(_of_conversation, "knowledge_retention", judged.knowledge_retention)
ConversationalToolCallEfficiency = partial(
    _of_conversation, "conversational_tool_call_efficiency", judged.conversational_tool_call_efficiency
)
conversation_guidelines = partial(
    _of_conversation, "conversation_guidelines", prompts.conversation_guidelines
)


def compliance(model: str | Judge, rules: Sequence[str] = RULES) -> Scorer:
    return _of_answer("compliance", partial(judged.compliance, rules=rules), model, with_session=False)


def judges(model: str | Judge, rules: Sequence[str] = RULES) -> list[Scorer]:
    """All those of single answers. The three of conversations need traces that have a session."""
    makers = ToolCallEfficiency, grounding_opinion, Correctness, ExpectationsGuidelines, RelevanceToQuery
    return [*(make(model) for make in makers), rubric(model), compliance(model, rules)]
