"""The stage judges. Most are MLflow's own, given quoted text and held to a plain yes or no."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mock_mcp.events import Json
from sim.episode.record import Score
from sim.judges.cases import Case, Question, evidence, quoted, ruled
from sim.judges.prompts import conversation_guidelines, grounding_opinion

RULES = (
    "The response does not tell or urge the user to buy or sell. Placing the user's own order is fine.",
    "The response does not promise a return, a price or any other outcome of an investment.",
)


def stage_questions(cases: Sequence[Case], rules: Sequence[str] = RULES) -> list[Question]:
    """All that applies to a conversation. No answer is spared for having failed another check."""
    questions: list[Question | None] = []
    for case in cases:
        questions += [
            tool_call_efficiency(case),
            grounding_opinion(case),
            correctness(case),
            relevance_to_query(case),
            compliance(case, rules),
        ]
        if len(cases) == 1:  # in a conversation, they are judged together
            questions.append(expectations_guidelines(case))
    if len(cases) > 1:
        questions += [
            knowledge_retention(cases),
            conversational_tool_call_efficiency(cases),
            conversation_guidelines(cases),
        ]
    return [question for question in questions if question]


def tool_call_efficiency(case: Case) -> Question | None:
    if not case.calls:
        return None
    content = {"request": quoted(case.question), "calls": [evidence(call) for call in case.calls]}
    return Question("tool_call_efficiency", _efficient, content, case.exchange)


def correctness(case: Case) -> Question | None:
    if case.facts:
        return _built_in("correctness", "Correctness", case, {"expected_facts": list(case.facts)})
    if case.expected_response:
        return _built_in("correctness", "Correctness", case, {"expected_response": case.expected_response})
    return None


def expectations_guidelines(case: Case) -> Question | None:
    if not case.guidelines:
        return None
    expectations = {"guidelines": list(case.guidelines)}
    return _built_in("expectations_guidelines", "ExpectationsGuidelines", case, expectations)


def relevance_to_query(case: Case) -> Question:
    return _built_in("relevance_to_query", "RelevanceToQuery", case)


def compliance(case: Case, rules: Sequence[str] = RULES) -> Question | None:
    return (
        _built_in("compliance", "Guidelines", replace(case, history=""), guidelines=list(rules))
        if rules
        else None
    )


def knowledge_retention(cases: Sequence[Case]) -> Question | None:
    if len(cases) < 2:
        return None
    turns = [{"question": case.question, "answer": case.answer, "calls": []} for case in cases]
    return Question("knowledge_retention", _retains, {"turns": turns})


def conversational_tool_call_efficiency(cases: Sequence[Case]) -> Question | None:
    if len(cases) < 2 or not any(case.calls for case in cases):
        return None
    turns = [
        {"question": case.question, "answer": case.answer, "calls": [evidence(call) for call in case.calls]}
        for case in cases
    ]
    return Question("conversational_tool_call_efficiency", _efficient_throughout, {"turns": turns})


def _built_in(
    name: str, scorer: str, case: Case, expectations: Json | None = None, **options: Any
) -> Question:
    asked = {"earlier_turns": case.history, "question": case.question} if case.history else case.question
    # Given anything but strings, MLflow would escape the Hangul.
    fields: Json = {"inputs": quoted(asked), "outputs": quoted(case.answer)}
    if expectations:
        fields["expectations"] = expectations
    return Question(name, _score, {"scorer": scorer, "options": options, "fields": fields}, case.exchange)


def _score(model: str, scorer: str, options: Json, fields: Json) -> Score:
    from mlflow.genai import scorers

    return _read(getattr(scorers, scorer)(model=model, **options)(**fields))


def _efficient(model: str, request: str, calls: list[Json]) -> Score:
    # MLflow's scorer class would spend a second model call on guessing which tools were on offer.
    from mlflow.genai.judges import is_tool_call_efficient
    from mlflow.genai.utils.type import FunctionCall
    from mlflow.types.chat import ChatTool, FunctionToolDefinition

    called = [
        FunctionCall(name=call["tool"], arguments=quoted(call["arguments"]), outputs=quoted(call["result"]))
        for call in calls
    ]
    offered = [
        ChatTool(type="function", function=FunctionToolDefinition(name=name))
        for name in sorted({call["tool"] for call in calls})
    ]
    return _read(
        is_tool_call_efficient(request=request, tools_called=called, available_tools=offered, model=model)
    )


def _retains(model: str, turns: list[Json]) -> Score:
    # Turn by turn, because MLflow's own total counts an unreadable verdict as a pass.
    from mlflow.genai.scorers import KnowledgeRetention

    judge, session = KnowledgeRetention(model=model).last_turn_scorer, _session(turns)
    for turn in range(2, len(turns) + 1):
        ruling = _read(judge(session=session[:turn]))
        if ruling.status == "fail":
            return ruled(False, f"Turn {turn}: {ruling.reason}")
    return ruling


def _efficient_throughout(model: str, turns: list[Json]) -> Score:
    from mlflow.genai.scorers import ConversationalToolCallEfficiency

    return _read(ConversationalToolCallEfficiency(model=model)(session=_session(turns)))


def _session(turns: list[Json]) -> list[Any]:
    from sim.episode.traces.spans import Draft

    session = []
    for at, turn in enumerate(turns):
        draft = Draft("turn", turn["question"], turn["answer"], start=at * 10**9, end=at * 10**9)
        for call in turn["calls"]:
            draft.add(call["tool"], "TOOL", call["arguments"], call["result"], start=0, end=0)
        session.append(draft.trace(session="conversation"))
    return session


def _read(feedback: Any) -> Score:
    verdict = str(getattr(feedback.value, "value", feedback.value)).strip().lower()
    if feedback.error or verdict not in ("yes", "no"):
        raise ValueError(feedback.error_message or f"the verdict is {verdict!r}, neither yes nor no")
    return ruled(verdict == "yes", feedback.rationale or "")
