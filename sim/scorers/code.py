"""The scorers that need no judge: each reads a trace as an Episode and calls a function of sim.checks."""

from collections.abc import Sequence
from typing import Any

from mlflow.entities import Feedback, Trace
from mlflow.genai.scorers import Scorer, scorer
from mlflow.tracing.client import TracingClient

from mock_mcp.events import Json
from sim.checks import answers, stages
from sim.checks.score import Score
from sim.episode.record import CheckResult
from sim.episode.traces.read import calls_of, earlier_turns, episode_of, expect_of, recorded_checks
from sim.scorers.feedback import feedback_of, figure


@scorer
def expected_tools_called(trace: Trace | None = None, expectations: Json | None = None) -> Feedback | None:
    """Every one of `expected_tool_calls` was called; with `no_tool_call`, none was."""
    score = trace and stages.expected_tools_called(expect_of(trace, expectations), calls_of(trace))
    return feedback_of(score) if score else None


@scorer
def tool_response_ok(trace: Trace | None = None) -> Feedback | None:
    """Every tool result has `ok: true`, or has no such envelope and is no error."""
    score = trace and stages.tool_response_ok(calls_of(trace))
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
    trace: Trace | None, inputs: Any = None, outputs: Any = None, client: TracingClient | None = None
) -> Score | None:
    episode = episode_of(trace, inputs, outputs)
    # More evidence can only help, so the session's other traces are fetched only for an objection.
    if trace and answers.numeric_grounding(episode) and (earlier := earlier_turns(trace, client)):
        episode = episode_of(trace, inputs, outputs, earlier=earlier)
    return stages.answer_score("numeric_grounding", episode)


def _of_ledger(name: str, checks: Sequence[CheckResult]) -> Feedback | None:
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
