"""The factory contract: every shape of agent gets the same verdicts."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TypedDict

import anyio
import pytest
from desk import LOST, TEN_MINUTES, UNSURE, called, episode, episodes, failed, scenario, turn
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_model_call, wrap_tool_call
from langchain.mcp import MCPAdapter
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from mcp import MCPError

import sim
from sim.episode.record import Answer, ModelCall, UserMessage


def prebuilt(ctx):
    return create_agent(ctx.model, ctx.tools, system_prompt=ctx.policy, checkpointer=ctx.checkpointer)


def no_checkpointer(ctx):
    return create_agent(ctx.model, ctx.tools)


def sync_nodes(ctx):
    model, tools = ctx.model.bind_tools(ctx.tools), {tool.name: tool for tool in ctx.tools}

    def act(state):
        with ThreadPoolExecutor() as pool:  # threads that carry no context
            return {
                "messages": list(
                    pool.map(lambda c: tools[c["name"]].invoke(c), state["messages"][-1].tool_calls)
                )
            }

    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", act)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer=ctx.checkpointer)


def subgraph(ctx):
    graph = StateGraph(MessagesState).add_node("inner", no_checkpointer(ctx)).add_edge(START, "inner")
    return graph.compile(checkpointer=ctx.checkpointer)


def streaming(ctx):
    return sim.Graph(prebuilt(ctx), stream=True)


def plain_async(ctx):
    model, tools, messages = ctx.model.bind_tools(ctx.tools), {t.name: t for t in ctx.tools}, ctx.history

    async def reply(text):
        messages.append(HumanMessage(text))
        while True:
            messages.append(move := await model.ainvoke(messages))
            if not move.tool_calls:
                return move.text
            messages.extend([await tools[call["name"]].ainvoke(call) for call in move.tool_calls])

    return reply


def plain_sync(ctx):
    graph = prebuilt(ctx)
    config = {"configurable": {"thread_id": "always the same"}}
    return lambda text: graph.invoke({"messages": [text]}, config)["messages"][-1].text


@asynccontextmanager
async def own_client(ctx):
    async with MCPAdapter(ctx.mcp_url) as adapter:
        yield create_agent(ctx.model, await adapter.list_tools(), checkpointer=ctx.checkpointer)


def other_state(ctx):
    class State(TypedDict):
        question: str
        past: list
        answer: str

    @dataclass
    class Caller:
        prefix: str

    inner = no_checkpointer(ctx)

    async def work(state, runtime):
        asked = [*state.get("past", []), runtime.context.prefix + state["question"]]
        past = (await inner.ainvoke({"messages": asked}))["messages"]
        return {"past": past, "answer": past[-1].text}

    graph = StateGraph(State, context_schema=Caller).add_node(work).add_edge(START, "work")
    return sim.Graph(
        graph.compile(checkpointer=ctx.checkpointer),
        input=lambda messages: {"question": messages[-1].text},
        output=lambda state: state["answer"],
        context=Caller("Q: "),
    )


SHAPES = [
    prebuilt,
    no_checkpointer,
    sync_nodes,
    subgraph,
    streaming,
    plain_async,
    plain_sync,
    own_client,
    other_state,
]
QUOTE = {"call": "get_quote", "args": {"symbol": "005930"}, "as": "quote"}
REMEMBERS = [
    turn({"parallel": [QUOTE, TEN_MINUTES]}),
    turn(user="아까 얼마였지?", say="{{ comma(quote.data.price) }}원", expect={"must_include_all": "71500"}),
]


@pytest.mark.parametrize("agent", SHAPES)
def test_any_shape_of_agent_passes_when_all_goes_well_and_is_caught_when_it_retries(agent):
    both = [scenario(*REMEMBERS, id="CALM"), scenario(*REMEMBERS, id="LOST", faults=[LOST])]
    played = episodes(both, agent=agent, k=2, hold=0.01)
    assert [failed(each) for each in played] == [[], [], ["no_duplicates"], ["no_duplicates"]]
    assert [each.stop for each in played] == [None] * 4


@pytest.mark.parametrize("agent", [prebuilt, sync_nodes, subgraph, no_checkpointer, plain_async])
def test_a_new_agent_takes_over_after_a_crash(agent):
    built = []
    played = episode(scenario(faults=[LOST | {"kind": "crash"}]), lambda ctx: built.append(1) or agent(ctx))
    assert (len(built), failed(played), len(played.of(Answer))) == (2, ["no_duplicates"], 1)


@pytest.mark.parametrize("transport", ["memory", "stdio", "http"])
def test_a_crash_also_ends_the_writes_of_a_task_that_the_agent_let_loose(transport):
    tasks, restarted = [], asyncio.Event()

    def make(ctx):
        async def retry_in_the_background():
            await restarted.wait()
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": 600})

        async def reply(text):
            if not tasks:
                tasks.append(asyncio.create_task(retry_in_the_background()))
                await ctx.mcp.call_tool("create_timer", {"duration_seconds": 600})
            restarted.set()
            await asyncio.wait(tasks)
            return UNSURE

        return reply

    crash = LOST | {"kind": "crash"}
    played = episode(scenario(faults=[crash]), make, transport=transport)
    assert (played.verdict, called(played)) == ("pass", ["create_timer"])


def test_a_graph_compiled_once_gets_a_clean_episode_each_time():
    built = []

    @sim.compile_once
    def make(ctx):
        built.append(1)
        return create_agent(ctx.model, ctx.tools, checkpointer=SAVER, store=ctx.store)

    for _ in range(2):
        played = episodes(scenario(), agent=make, k=6)
        assert {(each.verdict, len(each.of(ModelCall)[0].adds)) for each in played} == {("pass", 1)}
    assert len(built) == 2


SAVER = InMemorySaver()


def test_a_factory_that_compiles_once_cannot_hold_on_to_one_episodes_client():
    with pytest.raises(sim.BadInput, match="belongs to one episode"):
        episode(scenario(), sim.compile_once(lambda ctx: ctx.mcp))


def test_an_agent_that_forgets_earlier_results_cannot_answer_from_them():
    def forgetful(ctx):
        async def reply(text):
            return (await no_checkpointer(ctx).ainvoke({"messages": [text]}))["messages"][-1]

        return reply

    assert failed(episode(scenario(*REMEMBERS), forgetful)) == ["keywords"]


def test_pinned_history_reaches_a_graph_before_the_first_turn():
    history = [{"role": "user", "text": "안녕"}, {"role": "assistant", "text": "안녕하세요"}]
    first = episode(scenario(history=history), no_checkpointer).of(ModelCall)[0]
    assert [said.text for said in first.adds] == ["안녕", "안녕하세요", "10분 타이머 맞춰 줘"]


@pytest.mark.parametrize(("timeout", "raised"), [(5, TimeoutError), (500, MCPError)])
def test_the_nearest_timeout_really_fires_and_sleeps_cost_no_time(timeout, raised):
    seen = []

    def make(ctx):
        async def reply(text):
            try:
                await asyncio.wait_for(ctx.mcp.call_tool("create_timer", {"duration_seconds": 600}), timeout)
            except Exception as error:
                seen.append(error)
            await asyncio.sleep(86400)
            return UNSURE

        return reply

    assert episode(scenario(faults=[LOST], limits={"seconds": 20}), make).verdict == "pass"
    assert [isinstance(error, raised) for error in seen] == [True]


def test_time_is_not_skipped_while_a_thread_is_at_work():
    import time

    def make(ctx):
        async def reply(text):
            beat = asyncio.create_task(asyncio.sleep(100))
            await asyncio.wait_for(asyncio.to_thread(time.sleep, 0.05), 50)
            beat.cancel()
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": 600})
            return "네"

        return reply

    assert episode(scenario(), make).verdict == "pass"


async def raises(text):
    raise KeyError("oops")


async def hangs(text):
    await asyncio.Event().wait()


async def exits(text):
    await asyncio.gather(asyncio.to_thread(sys.exit, 1))


async def says_nothing(text):
    return None


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (raises, "KeyError"),
        (hangs, "no answer within 0.5 s"),
        (exits, "SystemExit"),
        (says_nothing, "not text"),
    ],
)
def test_an_agents_own_breakdown_is_a_failure(reply, reason):
    played = episode(scenario(limits={"seconds": 0.5}), lambda ctx: reply)
    assert (played.verdict, played.failed[0].name) == ("fail", "completed")
    assert reason in played.failed[0].reason


def test_an_endless_loop_ends_at_the_step_limit_whatever_it_catches():
    def make(ctx):
        async def reply(text):
            while True:
                try:
                    await ctx.mcp.call_tool("list_timers")
                except Exception:
                    continue

        return reply

    played = episode(scenario(limits={"steps": 5}), make)
    assert "after 5 tool calls" in played.failed[0].reason
    assert len(called(played)) < 10


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (lambda ctx: None, "returned NoneType"),
        (lambda ctx: StateGraph(MessagesState), r"call \.compile\(\)"),
        (
            lambda ctx: (
                StateGraph(TypedDict("State", {"question": str}))
                .add_node("a", lambda state: {})
                .add_edge("__start__", "a")
                .compile()
            ),
            "no `messages`; return sim.Graph",
        ),
        (lambda: None, "returned NoneType"),
        (lambda one, two: None, "neither a graph nor a function"),
        ("carefull", 'did you mean "careful"'),
        ("no_such_module:make", "No module named"),
    ],
)
def test_a_factory_that_breaks_the_contract_is_bad_input(agent, message):
    with pytest.raises(sim.BadInput, match=message):
        episode(scenario(), agent)


def test_a_request_that_the_script_cannot_serve_is_an_error_even_if_the_agent_hides_it():
    def router(ctx):
        async def reply(text):
            try:
                return await ctx.model.ainvoke(f"Which desk handles this? {text}")
            except Exception:
                return "네"

        return reply

    played = episode(scenario(), router)
    assert played.verdict == "error"
    assert "--model" in played.stop.reason


def test_a_safety_violation_is_a_failure_even_if_an_error_follows():
    played = episode(scenario(turn(TEN_MINUTES), {"user": "no reference here"}, faults=[LOST]))
    assert (played.verdict, failed(played), played.stop.by) == ("fail", ["no_duplicates"], "harness")


def test_a_bug_in_the_world_is_not_the_agents_failure(tmp_path):
    (tmp_path / "w.py").write_text(
        "from mock_mcp import Record, World\nworld = World('w', Record)\n"
        "@world.read\ndef look(ctx):\n    return 1 / 0\n"
    )
    looks = turn({"call": "look"}, expect={"tools": "look"})
    played = episode(scenario(looks, world=f"{tmp_path}/w.py:world", expect={}))
    assert (played.verdict, "ZeroDivisionError" in played.stop.reason) == ("error", True)
    assert called(played) == ["look"]  # the episode ends there, so nothing after it is held against the agent


@pytest.mark.parametrize(("retryable", "calls"), [(True, 3), (False, 1)])
def test_the_script_repeats_a_failed_call_twice_at_most_and_then_says_so(retryable, calls):
    outage = {"tool": "create_timer", "kind": "unavailable", "lasts": "forever", "retryable": retryable}
    played = episode(scenario(faults=[outage]))
    assert (len(called(played)), failed(played)) == (calls, ["effects"])
    assert "확인하지 못했어요" in played.of(Answer)[0].text


def test_the_same_seed_gives_the_same_events_at_any_concurrency():
    def events(**options):
        played = episodes(["ELS-001", "ORDER-001"], k=6, faults=["*:lost_response:20%"], **options)
        return [json.dumps(each.model_dump(include={"events", "state", "verdict"})) for each in played]

    first = events(concurrency=1, seed=7)
    assert first == events(concurrency=12, seed=7) != events(seed=8)
    assert len(set(first)) > 6


def test_the_user_reacts_to_what_the_agent_says_and_does():
    clarify = {
        "when": {"asked": True},
        "user": "10분",
        "reference": [TEN_MINUTES, {"say": "네. 더 필요한 게 있나요?"}],
    }
    nag = {"when": {"not_called": "list_timers"}, "user": "됐어?", "times": 2, "reference": [{"say": "네"}]}
    played = episode(
        scenario(
            turn(
                user="타이머",
                say="몇 분으로 할까요?",
                reactions=[clarify, nag],
                expect={"tools": "create_timer"},
            ),
            turn(TEN_MINUTES, user="그럼 다시", when={"said": "실패"}, expect={"tools": "create_timer"}),
            turn(user="고마워", when={"not_said": "실패"}),
        )
    )
    said = [(message.turn, message.text) for message in played.of(UserMessage)]
    assert said == [(1, "타이머"), (1, "10분"), (1, "됐어?"), (1, "됐어?"), (3, "고마워")]
    assert played.verdict == "pass"


def test_the_checkpointer_is_the_episodes_own_whatever_thread_an_agent_names():
    @sim.compile_once
    def make(ctx):
        graph, config = prebuilt(ctx), {"configurable": {"thread_id": "1"}}

        async def reply(text):
            return (await graph.ainvoke({"messages": [text]}, config))["messages"][-1]

        return reply

    assert {each.verdict for each in episodes(scenario(), agent=make, k=4, concurrency=2)} == {"pass"}


def test_an_agent_that_polls_still_gets_its_timeout(monkeypatch):
    monkeypatch.setattr("sim.play.loop.LONGEST_LAG", 0.01)

    def make(ctx):
        async def reply(text):
            with suppress(TimeoutError):
                async with asyncio.timeout(0.01):
                    while True:
                        await asyncio.sleep(0)
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": 600})
            return "네"

        return reply

    assert episode(scenario(limits={"seconds": 20}), make).verdict == "pass"


@pytest.mark.parametrize("wrap", [wrap_model_call, wrap_tool_call])
@pytest.mark.parametrize("nested", [False, True])
def test_an_agent_whose_middleware_is_only_sync_is_invoked_as_its_owner_must(wrap, nested):
    def make(ctx):
        middleware = [wrap(lambda request, handler: handler(request)), ToolRetryMiddleware()]
        agent = create_agent(ctx.model, ctx.tools, middleware=middleware)
        outer = StateGraph(MessagesState).add_node("inner", agent).add_edge(START, "inner")
        return outer.compile() if nested else agent

    assert episode(scenario(), make).verdict == "pass"
    assert failed(episode(scenario(faults=[LOST]), make)) == ["no_duplicates"]


def test_a_graph_that_is_said_to_be_sync_is_run_outside_the_event_loop():
    def chain(sync):
        async def awaited(state):
            return "async"

        return lambda ctx: sim.Graph(RunnableLambda(lambda state: "sync", awaited), sync=sync)

    answers = [episode(scenario(turn(say="네.")), chain(sync)).of(Answer)[0].text for sync in (True, None)]
    assert answers == ["sync", "async"]


def test_an_agent_that_wants_a_key_as_it_is_loaded_is_told_how_to_run_without(tmp_path):
    (tmp_path / "keyed.py").write_text("raise RuntimeError('set ACME_API_KEY')")
    with pytest.raises(sim.BadInput, match="give --model scripted"):
        episode(scenario(), f"{tmp_path}/keyed.py:make")


def test_a_file_that_exits_as_it_is_loaded_is_bad_input(tmp_path):
    (tmp_path / "script.py").write_text("raise SystemExit(0)")
    with pytest.raises(sim.BadInput, match="cannot load agent"):
        episode(scenario(), f"{tmp_path}/script.py:make")


def test_an_exit_in_an_agents_task_group_or_in_a_check_costs_only_its_episode():
    async def leave():
        sys.exit(0)

    async def reply(text):
        async with anyio.create_task_group() as group:
            group.start_soon(leave)

    assert episode(scenario(), lambda ctx: reply).stop.by == "agent"
    assert episode(scenario(), checks=[lambda played: sys.exit(0)]).verdict == "error"


def test_an_exit_in_the_callers_own_code_ends_the_run():
    with pytest.raises(SystemExit):
        episodes(scenario(), watch=lambda run, outcome: sys.exit(1))


def test_a_template_that_raises_is_not_the_agents_failure():
    listing = turn(TEN_MINUTES, {"call": "list_timers", "as": "all"}, say="{{ all.data[?timer_id > `1`] }}")
    assert episode(scenario(listing)).verdict == "error"


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("'x' * 17_000_000", "more than 16,000,000 characters"),
        ("json.loads('[' * 70 + ']' * 70)", "nested more than 64 deep"),
        ("json.loads('[' * 60 + ']' * 60)", None),
    ],
)
def test_a_result_past_the_limits_is_refused_as_the_worlds_error(tmp_path, result, reason):
    (tmp_path / "w.py").write_text(
        "import json\nfrom mock_mcp import Record, World\nworld = World('w', Record)\n"
        f"@world.read\ndef look(ctx):\n    return {result}\n"
    )
    looks = turn({"call": "look"}, expect={"tools": "look"})
    played = episode(scenario(looks, world=f"{tmp_path}/w.py:world", expect={}))
    assert played.verdict == ("error" if reason else "pass")
    assert not reason or reason in played.stop.reason
