"""Replay against the scripted model, and against a language model's endpoint that has since gone."""

import asyncio
import itertools
import json
import os
import threading
import time
import uuid

import pytest
from desk import LOST, TEN_MINUTES, episode, episodes, failed, scenario, turn
from fake_openai import FakeOpenAI, calls, prompt_of
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

import sim
from mock_mcp.events import FaultFired, ToolCall
from mock_mcp.kinds import KINDS
from sim.episode.record import ModelCall, UserMessage

ARGS = {"duration_seconds": 600}


def sets_a_timer(request):
    last = request["messages"][-1]
    done = last["role"] == "tool" and '"ok"' in last["content"]
    never_the_same = "".join(filter(str.isalpha, uuid.uuid4().hex))
    return f"맞췄어요 {never_the_same}" if done else calls(("create_timer", ARGS))


@pytest.fixture
def record(monkeypatch):
    """Plays against an endpoint, and then takes the endpoint and its key away."""

    def record(played, agent="naive", reply=sets_a_timer, **options):
        with monkeypatch.context() as patch, FakeOpenAI(reply) as endpoint:
            endpoint.use(patch)
            return episode(played, agent, **{"model": "openai:m"} | options)

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return record


def events(played):
    return [event.model_dump(mode="json", exclude={"usage"}) for event in played.events]


def assert_same(recorded, **options):
    again = sim.replay_episode(recorded, **options)
    assert (again.difference, again.asked, again.episode.verdict) == (None, 0, recorded.verdict)
    return again.episode


def prompted(prompt):
    return lambda ctx: create_agent(ctx.model, ctx.tools, system_prompt=prompt())


@pytest.mark.parametrize("agent", ["naive", "careful"])
def test_every_kind_of_fault_replays_event_for_event(agent):
    listed = {"call": "list_timers", "as": "seen"}
    played = scenario(turn(TEN_MINUTES, listed, user=["하나", "둘", "셋"], say="{{ seen.data[0].timer_id }}"))
    each = [played.model_copy(update={"id": kind, "faults": [sim.Fault(kind=kind)]}) for kind in KINDS]
    recordings = episodes(each, agent=agent, seed=7)
    assert {fault.fault for recorded in recordings for fault in recorded.of(FaultFired)} == set(KINDS)
    for recorded in recordings:
        assert events(assert_same(recorded)) == events(recorded)


def test_a_repair_shows_its_first_different_step_and_goes_on_scripted():
    again = sim.replay_episode(episode(scenario(faults=[LOST])), agent="careful")
    assert (again.diverged_at, again.episode.verdict, again.asked) == (3, "pass", 1)
    assert [line[0] for line in again.difference.diff if "idempotency_key" in line] == ["+"]


def test_the_script_can_read_a_result_that_the_recording_asked_for():
    named = TEN_MINUTES | {"as": "made"}
    recorded = episode(scenario(turn(named, say="{{ made.data.timer_id }}")))
    again = sim.replay_episode(recorded, from_step=4)
    assert (again.reused, again.asked, again.episode.events[-1].text) == (1, 1, "TMR-1")


def test_a_real_recording_replays_with_no_key_and_no_server(record):
    recorded = record(scenario(faults=[LOST]))
    again = assert_same(recorded)
    assert (events(again), failed(again)) == (events(recorded), ["no_duplicates"])
    assert not any(call.usage for call in again.of(ModelCall))
    assert "OPENAI_API_KEY" not in os.environ


def test_a_recording_of_a_model_that_cannot_be_built_here_replays(record):
    recorded = record(scenario(faults=[LOST]))
    assert_same(recorded.model_copy(update={"model": "huggingface:someone/else"}))


def test_the_script_never_goes_on_for_a_language_model_unasked(record):
    again = sim.replay_episode(record(scenario(faults=[LOST])), agent="careful")
    assert (again.episode.verdict, again.diverged_at, again.asked) == ("error", 3, 0)
    assert "--model" in again.episode.stop.reason


def test_a_named_model_answers_only_what_the_recording_cannot(record):
    recorded = record(scenario(faults=[LOST]))
    with FakeOpenAI(sets_a_timer) as endpoint:
        again = sim.replay_episode(recorded, agent="careful", model=f"openai:other@{endpoint.url}")
    assert (again.episode.verdict, again.reused, len(endpoint.requests)) == ("pass", 1, 1)


def test_from_forks_a_scripted_recording_to_a_model():
    recorded = episode(scenario(faults=[LOST]))
    with FakeOpenAI(lambda request: "확인하지 못했어요.") as endpoint:
        again = sim.replay_episode(recorded, model=f"openai:m@{endpoint.url}", from_step=6)
    assert (again.diverged_at, again.reused, again.episode.verdict) == (6, 1, "pass")


def test_a_changed_prompt_gets_no_recorded_reply(record):
    recorded = record(scenario(), prompted(lambda: "Be brief.\nBe kind."))
    again = sim.replay_episode(recorded, agent=prompted(lambda: "Be brief.\nBe rude."))
    assert (again.diverged_at, again.reused, again.episode.verdict) == (2, 0, "error")
    assert {"-system: Be kind.", "+system: Be rude."} <= set(again.difference.diff)


def test_changed_tools_get_no_recorded_reply(record):
    def make(ctx, words=""):
        return create_agent(ctx.model, [t.model_copy(update={"description": words}) for t in ctx.tools])

    recorded = record(scenario(), make)
    assert sim.replay_episode(recorded, agent=lambda ctx: make(ctx, "Never call this.")).reused == 0


def test_volatile_text_is_no_difference_once_it_is_declared(record):
    days = itertools.count(10)
    agent = prompted(lambda: f"Today is 2020-01-{next(days)}.")
    assert_same(record(scenario(volatile=[r"\d{4}-\d\d-\d\d"]), agent), agent=agent)
    assert sim.replay_episode(record(scenario(), agent), agent=agent).diverged_at == 2


def keyed(fresh):
    def make(ctx):
        async def reply(text):
            key = uuid.uuid4().hex
            for _ in range(2):
                await ctx.mcp.call_tool("create_timer", ARGS | {"idempotency_key": key})
                key = uuid.uuid4().hex if fresh else key
            listed = await ctx.mcp.call_tool("list_timers", {})
            return (await ctx.model.ainvoke(f"lc_{uuid.uuid4()} {listed.content[0].text}")).text

        return reply

    return make


def test_random_keys_and_block_ids_are_no_difference_but_a_key_that_is_now_fresh_is(record):
    def quotes_the_key(request):
        return json.loads(prompt_of(request).partition(" ")[2])["data"][0]["idempotency_key"]

    recorded = record(scenario(), keyed(fresh=False), quotes_the_key)
    again = assert_same(recorded, agent=keyed(fresh=False))
    assert again.events[-1].text == again.of(ToolCall)[0].args["idempotency_key"] != recorded.events[-1].text
    changed = sim.replay_episode(recorded, agent=keyed(fresh=True))
    assert changed.episode.events[changed.diverged_at - 1].nth == 2
    assert failed(changed.episode) == ["no_duplicates"]


class Route(BaseModel):
    seconds: int


@pytest.mark.parametrize("how", ["graph", "graph stream", "events", "sync stream", "structured"])
def test_a_model_that_the_agent_built_replays(record, how):
    def make(ctx):
        model = ChatOpenAI(model="own")
        graph = create_agent(model, ctx.tools)

        async def events(text):
            heard = graph.astream_events({"messages": [text]})
            return "".join(
                [e["data"]["chunk"].text async for e in heard if e["event"] == "on_chat_model_stream"]
            )

        async def structured(text):
            route = await model.with_structured_output(Route).ainvoke(text)
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": route.seconds})
            return "맞췄어요"

        def sync(text):
            (call,) = next(iter(list(model.bind_tools(ctx.tools).stream(text)))).tool_calls
            next(tool for tool in ctx.tools if tool.name == call["name"]).invoke(call["args"])
            return "맞췄어요"

        others = {"events": events, "structured": structured, "sync stream": sync}
        return others.get(how) or sim.Graph(graph, stream=how == "graph stream")

    reply = (lambda request: '{"seconds": 600}') if how == "structured" else sets_a_timer
    recorded = record(scenario(), make, reply, model=None)
    assert (recorded.verdict, recorded.events[-1].text[:4]) == ("pass", "맞췄어요")
    assert_same(recorded, agent=make)


def test_another_model_of_the_agents_own_is_not_served_or_called(record):
    recorded = record(scenario(), lambda ctx: create_agent(ChatOpenAI(model="old"), ctx.tools))
    with FakeOpenAI(sets_a_timer) as endpoint:
        new = ChatOpenAI(model="new", base_url=endpoint.url, api_key="none")
        again = sim.replay_episode(recorded, agent=lambda ctx: create_agent(new, ctx.tools))
    assert (again.episode.verdict, again.reused, endpoint.requests) == ("error", 0, [])


def test_branches_that_raced_replay_in_their_recorded_order(record):
    second_is_done = threading.Event()

    def first_is_slow(request):
        if prompt_of(request) == "60":
            second_is_done.wait(5)
            time.sleep(0.05)
        return prompt_of(request)

    def make(ctx):
        async def branch(seconds):
            said = await ctx.model.ainvoke(seconds)
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": int(said.text)})
            second_is_done.set()

        async def reply(text):
            await asyncio.gather(branch("60"), branch("600"))
            return "네"

        return reply

    recorded = record(scenario(), make, first_is_slow)
    assert [call.args["duration_seconds"] for call in recorded.of(ToolCall)] == [600, 60]
    assert assert_same(recorded, agent=make).state == recorded.state


def test_threads_that_raced_replay_in_their_recorded_order():
    def make(ctx):
        graph = create_agent(ctx.model, ctx.tools)
        return lambda text: graph.invoke({"messages": [text]})["messages"][-1]

    five = [{"call": "create_timer", "args": {"duration_seconds": 600 + more}} for more in range(5)]
    played = scenario(turn({"parallel": five}), faults=[LOST | {"call": 2}])
    for recorded in episodes(played, agent=make, k=3):
        assert_same(recorded, agent=make)


def test_a_model_played_user_says_the_same_again(record):
    def both(request):
        if "You are a customer writing" not in prompt_of(request):
            return sets_a_timer(request)
        return "[END]" if len(request["messages"]) > 2 else f"타이머 {uuid.uuid4().hex}"

    recorded = record(scenario(turns=[], user={"goal": "A timer"}), reply=both)
    assert recorded.verdict == "pass"
    assert assert_same(recorded).of(UserMessage) == recorded.of(UserMessage)


def test_a_providers_failure_replays_as_an_error(record):
    recorded = record(scenario(), reply=lambda request: 400)
    assert assert_same(recorded).stop.by == recorded.stop.by == "provider"


def test_a_check_that_failed_does_not_pass_by_being_left_out():
    def polite(episode):
        return "not polite"

    recorded = episode(scenario(), checks=[polite])
    assert sim.replay_episode(recorded).episode.verdict == "error"
    assert failed(sim.replay_episode(recorded, checks=[polite]).episode) == ["polite"]
