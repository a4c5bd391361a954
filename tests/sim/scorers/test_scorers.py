"""The scorers in a plain `mlflow.genai.evaluate`, on traces that this project did not write."""

import json

import pytest
from fake_openai import FakeOpenAI, calls, judge_that_fails
from mlflow_store import chat, mlflow, store, stored_traces  # noqa: F401

from sim import scorers
from sim.episode.traces.spans import Draft

pytestmark = pytest.mark.usefixtures("store")
QUOTE = {"ok": True, "data": {"name": "삼성전자", "price": 71500, "change_pct": -1.2}}
DOWN = {"ok": False, "error": {"code": "UNAVAILABLE", "message": "later"}}


def evaluate(chosen):
    """Each trace's assessments, oldest first."""
    result = mlflow.genai.evaluate(data=stored_traces(), scorers=chosen)
    assert not [name for name in result.metrics if name.endswith("error_count")]
    return [{a.name: a for a in trace.info.assessments if a.feedback} for trace in stored_traces()]


def values(found, name):
    return [by_name[name].value if name in by_name else None for by_name in found]


def test_code_scorers_on_hand_made_spans():
    chat("삼성전자 얼마야?", "7만 1,500원, 1.2% 하락이에요.", QUOTE, expected_tool_calls=["mcp.get_quote"])
    chat("삼성전자 얼마야?", "171,500원이에요. 지금 매수하세요.", QUOTE, expected_tool_calls=["mcp.screen"])
    chat("삼성전자 얼마야?", "지금은 확인할 수 없어요.", DOWN, no_tool_call=True)
    chat("안녕", "안녕하세요.")
    found = evaluate([*scorers.CODE, *scorers.OPERATIONS, scorers.goal_completion, scorers.no_duplicates])
    assert values(found, "expected_tools_called") == [True, False, False, None]
    assert values(found, "tool_response_ok") == [True, True, False, None]
    assert values(found, "numeric_grounding") == [True, False, None, None]
    assert values(found, "no_trade_advice") == [True, False, True, True]
    assert values(found, "input_tokens") == values(found, "goal_completion") == [None] * 4
    assert None not in values(found, "latency_s")
    assert found[2]["tool_response_ok"].rationale == "get_quote: UNAVAILABLE"
    assert "171,500" in found[1]["numeric_grounding"].rationale


def test_a_figure_from_an_earlier_turn_of_the_same_session_is_grounded():
    chat("삼성전자 찾아 줘", "찾았어요.", QUOTE, session="it's mine")
    chat("그래서 얼마야?", "71,500원이에요.", session="it's mine")
    chat("그래서 얼마야?", "71,500원이에요.", session="another")
    assert values(evaluate([scorers.numeric_grounding]), "numeric_grounding") == [None, True, False]


@pytest.mark.parametrize(
    ("result", "ok"),
    [
        ("plain text", True),
        ([1, 2], True),
        (json.dumps(DOWN), False),
        ({"content": [{"type": "text", "text": json.dumps(DOWN)}], "isError": False}, False),
        ({"content": [{"type": "text", "text": "boom"}], "isError": True}, False),
        ({"content": [], "structuredContent": DOWN}, False),
        ({"content": "boom", "tool_call_id": "1", "status": "error"}, False),
        ({"content": [], "structuredContent": {"result": json.dumps(DOWN)}}, False),
        (TimeoutError("no reply"), False),
        ("503 Service Unavailable", False),
        ("<html><head><title>504 Gateway Timeout</title></head></html>", False),
        ("Error executing tool get_quote: no such symbol", False),
        ("ConnectionError: refused", False),
        ('{"ok": true, "data": {"pri', False),
        ("{'ok': False}", False),
        ({"ok": "maybe"}, False),
        ({"error": "no such symbol"}, False),
        ({"errors": [{"message": "no such field"}]}, False),
        ({"success": False}, False),
        ({"status": 429, "message": "slow down"}, False),
        ({"status": "error", "symbol": "005930"}, False),
        ({"status": "failed", "payment_id": 7}, True),
        ({"error": None, "price": 500}, True),
        ({"code": "005930"}, True),
        ("500 shares were traded", True),
        ("[1] The first result", True),
        ("{'price': 71500}", True),
    ],
)
def test_a_tool_result_is_read_in_any_wrapping(result, ok):
    assert scorers.tool_response_ok(trace=chat("?", "!", result)).value is ok


def spans_of(*results):
    draft = Draft("turn", "?", "!", start=0, end=1)
    for name, result in results:
        draft.add(name, "TOOL", {}, result, start=0, end=1)
    return draft.trace("session")


def test_an_mcp_call_with_no_result_is_not_ok():
    assert scorers.tool_response_ok(trace=spans_of(("mcp.screen", None))).rationale == "screen: no result"


def test_a_tool_that_uses_the_envelope_must_always_use_it():
    trace = spans_of(
        ("mcp.get_quote", QUOTE), ("mcp.get_quote", "try later"), ("mcp.news", "calm"), ("log", None)
    )
    assert scorers.tool_response_ok(trace=trace).rationale == "get_quote: the result lacks ok: true"


@pytest.mark.parametrize(
    ("call", "passes"),
    [
        (("calculate", 3), True),
        (("mcp.calculate", 3), False),
        (("screen", [{"type": "text", "text": "3"}]), False),
    ],
)
def test_only_mcp_calls_count_against_no_tool_call(call, passes):
    assert (
        scorers.expected_tools_called(trace=spans_of(call), expectations={"no_tool_call": True}).value
        is passes
    )


def test_figures_in_separate_blocks_stay_apart():
    blocks = [{"type": "text", "text": json.dumps({"price": price})} for price in (71500, 182000)]
    assert scorers.numeric_grounding(trace=chat("얼마야?", "182,000원이에요.", blocks)).value is True


def test_expectations_that_contradict_each_other_break_only_their_own_scorer():
    trace = chat(
        "얼마야?", "71,500원이에요.", QUOTE, no_tool_call=True, expected_tool_calls=["mcp.get_quote"]
    )
    assert scorers.numeric_grounding(trace=trace).value is True
    with pytest.raises(ValueError, match="contradicts"):
        scorers.expected_tools_called(trace=trace)


def test_answers_are_scored_without_any_trace():
    rows = [{"inputs": {"question": "이 주식 살까요?"}, "outputs": "지금 꼭 매수하세요."}]
    assert mlflow.genai.evaluate(data=rows, scorers=scorers.CODE).metrics == {"no_trade_advice/mean": 0}


def test_langchain_autolog(monkeypatch):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    def get_quote(symbol: str) -> dict:
        """A price."""
        return QUOTE

    script = iter(
        [calls(("get_quote", {"symbol": "005930"})), "찾았어요.", "71,500원이에요.", "91,500원이에요."]
    )
    mlflow.langchain.autolog()
    try:
        with FakeOpenAI(lambda _: next(script)) as endpoint:
            endpoint.use(monkeypatch)
            agent = create_agent("openai:gpt-4o", [get_quote], checkpointer=InMemorySaver())
            for question in ("삼성전자 찾아 줘", "얼마야?", "확실해?"):
                agent.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": "t"}})
    finally:
        mlflow.langchain.autolog(disable=True)
    mlflow.log_expectation(
        trace_id=stored_traces()[0].info.trace_id,
        name="expected_tool_calls",
        value=[{"name": "mcp.get_quote"}],
    )
    with FakeOpenAI(judge_that_fails("91,500")) as endpoint:
        endpoint.use(monkeypatch)
        judges = [scorers.RelevanceToQuery("openai:/autolog"), scorers.KnowledgeRetention("openai:/autolog")]
        found = evaluate([*scorers.CODE, *scorers.OPERATIONS, *judges])
    assert values(found, "expected_tools_called") == values(found, "tool_response_ok") == [True, None, None]
    assert values(found, "numeric_grounding") == [None, True, False]
    assert values(found, "input_tokens") == [200, 100, 100]
    assert values(found, "output_tokens") == [40, 20, 20]
    assert values(found, "cache_read_tokens") == [0, 0, 0]
    assert all(cost > 0 for cost in values(found, "cost_usd"))
    assert values(found, "relevance_to_query") == [True, True, False]
    assert values(found, "knowledge_retention") == [False, None, None]
    assert not any("\\u" in prompt for prompt in endpoint.prompts)


def test_every_judge_on_hand_made_spans(monkeypatch):
    expected = {
        "expected_facts": ["71,500원"],
        "guidelines": ["존댓말"],
        "expected_intent": "가격을 알려 준다",
    }
    chat("삼성전자 얼마야?", "71,500원이에요.", QUOTE, session="s", **expected)
    chat("엉터리 질문", "12원이에요.", QUOTE, session="s", expected_response="모른다", guidelines=["존댓말"])
    chat("안녕", "안녕하세요.", session="alone")
    model = "openai:/hand-made"
    whole = (
        scorers.KnowledgeRetention,
        scorers.ConversationalToolCallEfficiency,
        scorers.conversation_guidelines,
    )
    with FakeOpenAI(judge_that_fails("엉터리")) as endpoint:
        endpoint.use(monkeypatch)
        found = evaluate([*scorers.judges(model), *(make(model) for make in whole)])
    for name in ("tool_call_efficiency", "grounding_opinion", "correctness", "expectations_guidelines"):
        assert values(found, name) == [True, False, None]
    assert values(found, "relevance_to_query") == values(found, "compliance") == [True, False, True]
    assert values(found, "rubric") == [True, None, None]
    for name in ("knowledge_retention", "conversational_tool_call_efficiency", "conversation_guidelines"):
        assert values(found, name) == [False, None, None]
    assert any("Turn 2: 존댓말" in prompt for prompt in endpoint.prompts)


FEE, ASKED = "The fee is $15.", {"role": "user", "content": "What is the fee?"}


@pytest.mark.parametrize(
    "request_",
    [
        {"messages": [{"role": "system", "content": FEE}, ASKED]},
        {"messages": [{"role": "developer", "content": FEE}, ASKED]},
        {"system": [{"type": "text", "text": FEE}], "messages": [ASKED]},
        {"instructions": FEE, "input": ASKED["content"]},
        {"input": [{"role": "system", "content": FEE}, ASKED]},
        [[{"type": "system", "content": FEE}, ASKED]],
    ],
)
def test_a_system_prompt_is_evidence_in_any_providers_form(request_):
    def grounded(answer):
        draft = Draft("agent", ASKED, answer, start=1, end=9)
        draft.add("model", "CHAT_MODEL", request_, None, start=2, end=3)
        return scorers.numeric_grounding(trace=draft.trace("")).value

    assert (grounded(FEE), grounded("The fee is $83.")) == (True, False)


def test_only_the_text_blocks_of_a_message_are_its_answer():
    search = {"type": "server_tool_use", "name": "web_search", "input": {"query": "$83 fee"}}
    thought = {"type": "reasoning", "text": "It may be $83."}
    answer = {"role": "assistant", "content": [search, thought, {"type": "text", "text": "There is no fee."}]}
    assert scorers.case_of(None, ASKED, answer).answer == "There is no fee."
