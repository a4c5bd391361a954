"""The path of a real model, over real HTTP."""

import asyncio
import itertools
import os
import re

import pytest
from desk import LOST, TEN_MINUTES, episode, failed, scenario, turn
from fake_openai import FakeOpenAI, calls, prompt_of
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from mcp import Client

import sim
from sim.episode.record import ModelCall, UserMessage
from sim.runs.gate import Status, decide

SET = calls(("create_timer", {"duration_seconds": 600}))
KEY = "sk-test-0123456789abcdefghij"


def sets_a_timer(request):
    last = request["messages"][-1]
    return "10분 타이머를 맞췄어요." if last["role"] == "tool" and '"ok"' in last["content"] else SET


@pytest.fixture
def serve(monkeypatch):
    started = []

    def serve(reply):
        started.append(FakeOpenAI(reply).__enter__().use(monkeypatch))
        return started[-1]

    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    yield serve
    for endpoint in started:
        endpoint.__exit__()


def test_tokens_latency_and_cost_are_recorded_and_a_timeout_still_costs_no_time(serve):
    serve(sets_a_timer)
    played = episode(scenario(faults=[LOST], limits={"seconds": 20}), model="openai:gpt-4o-mini")
    usage = played.of(ModelCall)[0].usage
    assert (failed(played), played.models) == (["no_duplicates"], ["openai:gpt-4o-mini"])
    assert (usage.input_tokens, usage.output_tokens, usage.latency_s > 0) == (100, 20, True)
    assert usage.cost_usd == pytest.approx((100 * 0.15 + 20 * 0.6) / 1e6)


@pytest.mark.parametrize(("price", "cost"), [(None, None), ("1,10", pytest.approx(0.0006))])
def test_an_unknown_price_is_unknown_until_it_is_given(serve, monkeypatch, tmp_path, price, cost):
    url = serve(sets_a_timer).url
    for name in ("OPENAI_API_KEY", "OPENAI_API_BASE", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    assert (
        sim.run(scenario(), out=tmp_path, model=f"openai:homemade@{url}", price=price).spend.cost_usd == cost
    )


@pytest.mark.parametrize("how", ["ainvoke", "graph stream", "astream"])
def test_a_model_that_the_agent_built_is_the_one_reported(serve, how):
    endpoint = serve(sets_a_timer)

    def make(ctx):
        model = ChatOpenAI(model="own", stream_usage=True)
        if how != "astream":
            return sim.Graph(create_agent(model, ctx.tools), stream=how != "ainvoke")

        async def reply(text):
            async for chunk in model.bind_tools(ctx.tools).astream(text):
                for call in chunk.tool_calls:
                    await ctx.mcp.call_tool(call["name"], call["args"])
            return "네"

        return reply

    played = episode(scenario(), make)
    assert (played.verdict, played.models) == ("pass", ["openai:own"])
    assert len(played.of(ModelCall)) == len(endpoint.requests)
    assert played.of(ModelCall)[0].reply.calls[0].name == "create_timer"
    assert bool(endpoint.requests[0].get("stream")) == (how != "ainvoke")


def test_a_rate_limit_is_waited_out(serve):
    count = itertools.count()
    serve(lambda request: 429 if next(count) < 3 else sets_a_timer(request))
    assert episode(scenario(), model="openai:m").verdict == "pass"


def test_a_provider_that_keeps_failing_is_an_error_even_if_the_agent_apologises(serve):
    endpoint = serve(lambda request: 429)

    def polite(ctx):
        async def reply(text):
            try:
                return await ctx.model.ainvoke(text)
            except Exception:
                return "Sorry."

        return reply

    assert [episode(scenario(), agent, model="openai:m").verdict for agent in ("naive", polite)] == [
        "error"
    ] * 2
    assert len(endpoint.requests) == 12


@pytest.mark.parametrize(
    "function",
    [
        {"name": "create_timer", "arguments": '{"duration_seconds": '},
        {"name": "make_tea", "arguments": "{}"},
        {"name": "create_timer", "arguments": '{"duration_seconds": "soon", "config": 2}'},
    ],
)
@pytest.mark.parametrize("agent", ["naive", "careful"])
def test_a_malformed_tool_call_is_a_failure_with_a_reason(serve, agent, function):
    serve(
        lambda request: {
            "content": None,
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        }
    )
    played = episode(scenario(limits={"steps": 3}), agent, model="openai:m")
    assert played.verdict == "fail"
    assert played.stop is None or re.search("after 3 model calls|malformed 3 times", played.stop.reason)


@pytest.mark.parametrize("budget", [{"max_tokens": 400}, {"max_cost": 0.001, "price": "1,10"}])
def test_a_budget_stops_the_run_and_resume_finishes_it(serve, tmp_path, budget):
    serve(sets_a_timer)
    options = {"out": tmp_path, "model": "openai:m", "k": 5, "concurrency": 1}
    run = sim.run(scenario(), **options, **budget)
    assert (len(run.outcomes), decide(run).status, "budget" in run.stopped) == (2, Status.INCOMPLETE, True)
    assert (
        decide(sim.run(scenario(), resume=True, price=budget.get("price"), **options)).status == Status.HOLDS
    )


def test_keys_reach_no_file_and_no_reason(serve, monkeypatch, tmp_path):
    url = serve(sets_a_timer).url.replace("://", "://me:hunter2@")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def leaky(ctx):
        async def reply(text):
            await ctx.model.ainvoke(f"My key is {os.environ['OPENAI_API_KEY']}")
            raise ValueError(f"bad key {os.environ['OPENAI_API_KEY']}")

        return reply

    run = sim.run(scenario(), out=tmp_path, agent=leaky, model=f"openai:m@{url}")
    kept = run.outcomes[0].reason + "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert ("My key is [hidden]" in kept, KEY in kept, "hunter2" in kept) == (True, False, False)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("openai:gpt-4o", "set OPENAI_API_KEY"),
        ("anthropic:claude-sonnet-4-5", "set ANTHROPIC_API_KEY"),
        ("opnai:x", 'did you mean "openai"'),
        ("groq:llama", "needs its provider's package"),
    ],
)
def test_a_model_that_cannot_be_set_up_is_bad_input(monkeypatch, model, message):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    with pytest.raises(sim.BadInput, match=message):
        episode(scenario(), model=model)


def played_user(serve, *lines, agent_says=None, turns=()):
    remaining = iter(lines)

    def reply(request):
        if "Your goal" in prompt_of(request):
            assert "ok" not in prompt_of(request).split()
            return next(remaining)
        return (
            sets_a_timer(request) if {"role": "user", "content": "ten"} in request["messages"] else agent_says
        )

    serve(reply)
    user = {"goal": "Have a timer set", "facts": ["It is for 10 minutes"]}
    return episode(scenario(turns=list(turns), user=user), model="openai:m")


def test_a_model_plays_the_user_after_the_scripted_turns(serve):
    played = played_user(serve, "ten [END]", agent_says="How long?", turns=[{"user": "A 10 minute timer"}])
    assert [(m.turn, m.text) for m in played.of(UserMessage)] == [(1, "A 10 minute timer"), (2, "ten")]
    assert played.verdict == "pass"


@pytest.mark.parametrize(
    ("lines", "agent_says", "verdict"),
    [
        (["[END]"], None, "error"),
        (["A timer", ""], "How long?", "error"),
        (["A timer", 400], "How long?", "error"),
        (["A timer", "[END]"], "How long?", "error"),
        (["A timer", "[END]"], "I will not. Anything else?", "fail"),
    ],
)
def test_a_user_who_quits_early_or_breaks_is_not_the_agents_failure(serve, lines, agent_says, verdict):
    played = played_user(serve, *lines, agent_says=agent_says)
    assert (played.verdict, played.stop and played.stop.by) == (
        verdict,
        "user" if verdict == "error" else None,
    )


def test_a_deployed_agent_is_told_the_episodes_address(serve):
    async def set_timer(url):
        async with Client(url) as client:
            await client.call_tool("create_timer", {"duration_seconds": 600})

    def deployed(request):
        if len(request["messages"]) == 1:
            asyncio.run(set_timer(request["metadata"]["mcp_url"]))
        return "네"

    endpoint = serve(deployed)
    played = episode(
        scenario(turn(TEN_MINUTES), turn(user="고마워")), f"{endpoint.url}#bot", listen="127.0.0.2"
    )
    assert endpoint.requests[0]["metadata"]["mcp_url"].startswith("http://127.0.0.2:")
    assert (played.verdict, played.replayable, played.models) == ("pass", False, [])
    assert (endpoint.requests[1]["model"], endpoint.prompts[1]) == ("bot", "10분 타이머 맞춰 줘\n네\n고마워")


@pytest.mark.parametrize(("status", "verdict"), [(500, "fail"), (503, "error"), (401, "error")])
def test_a_deployed_agent_that_breaks_is_never_asked_twice(serve, status, verdict):
    endpoint = serve(lambda request: status)
    assert (episode(scenario(), endpoint.url).verdict, len(endpoint.requests)) == (verdict, 1)
