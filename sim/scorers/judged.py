"""The judges of sim.judges as MLflow scorers. Each takes `provider:/model`, or a Judge."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from mlflow.entities import Feedback, Trace
from mlflow.genai.scorers import Scorer, scorer

from mock_mcp.events import Json
from sim.episode.traces.read import earlier_turns, episode_of, expectations_of, listed, started
from sim.judges import RULES, Case, Judge, Question, cases_of, prompts, stages
from sim.scorers.feedback import feedback_of

_shared = cache(Judge)
"""One judge for each model, so that it is calibrated once."""


def ToolCallEfficiency(model: str | Judge) -> Scorer:
    return _of_answer("tool_call_efficiency", model, stages.tool_call_efficiency)


def grounding_opinion(model: str | Judge) -> Scorer:
    return _of_answer("grounding_opinion", model, prompts.grounding_opinion, with_session=True)


def Correctness(model: str | Judge) -> Scorer:
    return _of_answer("correctness", model, stages.correctness, with_session=True)


def ExpectationsGuidelines(model: str | Judge) -> Scorer:
    return _of_answer("expectations_guidelines", model, stages.expectations_guidelines, with_session=True)


def RelevanceToQuery(model: str | Judge) -> Scorer:
    return _of_answer("relevance_to_query", model, stages.relevance_to_query, with_session=True)


def compliance(model: str | Judge, rules: Sequence[str] = RULES) -> Scorer:
    return _of_answer("compliance", model, lambda case: stages.compliance(case, rules))


def rubric(model: str | Judge) -> Scorer:
    """Applies where the expectations hold an `expected_intent`."""
    return _of_answer("rubric", model, lambda c: prompts.rubric(c) if c.intent else None, with_session=True)


def KnowledgeRetention(model: str | Judge) -> Scorer:
    return _of_conversation("knowledge_retention", model, stages.knowledge_retention)


def ConversationalToolCallEfficiency(model: str | Judge) -> Scorer:
    name = "conversational_tool_call_efficiency"
    return _of_conversation(name, model, stages.conversational_tool_call_efficiency)


def conversation_guidelines(model: str | Judge) -> Scorer:
    return _of_conversation("conversation_guidelines", model, prompts.conversation_guidelines)


def judges(model: str | Judge, rules: Sequence[str] = RULES) -> list[Scorer]:
    """All those of single answers. The three of conversations need traces that have a session."""
    makers = (
        ToolCallEfficiency,
        grounding_opinion,
        Correctness,
        ExpectationsGuidelines,
        RelevanceToQuery,
        rubric,
    )
    return [*(make(model) for make in makers), compliance(model, rules)]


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
    name: str, model: str | Judge, question: Callable[[Case], Question | None], with_session: bool = False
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
    name: str, model: str | Judge, question: Callable[[Sequence[Case]], Question | None]
) -> Scorer:
    judge = _shared(model) if isinstance(model, str) else model

    @scorer(name=name)
    def score(session: list[Trace]) -> Feedback | None:
        asked = question([case for trace in sorted(session, key=started) if (case := case_of(trace))])
        return feedback_of(judge.ask(asked)) if asked else None

    return score
