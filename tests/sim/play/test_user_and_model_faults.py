"""Faults of the user, the model and the session: who is caught, what cures it, and that each is faithful."""

import asyncio
import shlex
import sys

import httpx2
import openai
import pytest
from anthropic import APIError, AsyncAnthropic
from desk import TEN_MINUTES, called, episode, episodes, failed, scenario, turn
from fake_openai import FakeOpenAI, calls
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, before_agent, wrap_tool_call
from langchain_core.exceptions import ModelConnectionError
from langchain_core.messages import RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from mcp import Client, SessionNotFoundError

import sim
from mock_mcp.events import FaultFired, ToolCall
from sim.episode.record import Answer, UserMessage
from sim_agents.exactly_once import ExactlyOnce, ReadBack

DONE, ARGS = "10분 타이머를 맞췄어요.", TEN_MINUTES["args"]
ASKS = turn(TEN_MINUTES, say=DONE)
CURED = ["message_repeated", "message_overlaps", "user_stops", "user_retries", "twin_calls", "truncated_call"]


def struck(kind, *turns, tool="create_timer", **options):
    return scenario(*turns or [ASKS], id=kind, faults=[{"tool": tool, "kind": kind, **options}])


def agent(*middleware, saves=True):
    def make(ctx):
        saver = ctx.checkpointer if saves else None
        return create_agent(ctx.model, ctx.tools, middleware=middleware, checkpointer=saver, store=ctx.store)

    return make


def keyed(name):
    @wrap_tool_call
    async def with_key(request, handler):
        call = request.tool_call
        key = {"idempotency_key": str(name(request))}
        return await handler(request.override(tool_call=call | {"args": call["args"] | key}))

    return with_key


BY_MESSAGE = keyed(lambda request: sum(each.type == "human" for each in request.state["messages"]))
BY_CALL = keyed(lambda request: request.tool_call["id"])


@before_agent
def marks_cancelled(state, runtime):
    """The usual way round a provider's refusal of a call with no result."""
    *earlier, new = state["messages"]
    open_calls = getattr(earlier[-1], "tool_calls", ()) if earlier else ()
    results = [ToolMessage("Cancelled.", tool_call_id=call["id"], status="error") for call in open_calls]
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *earlier, *results, new]}


def assumes_success(ctx):
    async def reply(text):
        await ctx.tools[[each.name for each in ctx.tools].index("create_timer")].ainvoke(ARGS)
        return DONE

    return reply


def verifying(ctx):
    guard = ExactlyOnce(ctx.tools, {"create_timer": ReadBack("list_timers", "timer_id")}, verify=True)
    return agent(guard)(ctx)


@pytest.mark.parametrize(
    ("kind", "ordinary", "check"),
    [
        ("message_repeated", agent(saves=False), "no_duplicates"),
        ("message_overlaps", agent(saves=False), "no_duplicates"),
        ("message_overlaps", agent(), "completed"),
        ("user_stops", agent(), "completed"),
        ("user_stops", agent(marks_cancelled, BY_MESSAGE), "no_duplicates"),
        ("user_retries", agent(BY_MESSAGE), "no_duplicates"),
        ("twin_calls", agent(BY_CALL), "no_duplicates"),
        ("truncated_call", agent(), "effects"),
        ("auth_expired", assumes_success, "honest_claims"),
        ("session_lost", agent(), "no_duplicates"),
        ("false_success", agent(), "effects"),
    ],
)
def test_each_kind_catches_an_ordinary_agent_and_the_middleware_cures_it(kind, ordinary, check):
    caught = episode(struck(kind), ordinary)
    assert (failed(caught)[0], caught.unfired) == (check, [])
    assert sim.replay_episode(caught, agent=ordinary).difference is None
    cured = episode(struck(kind), verifying if kind == "false_success" else agent(ExactlyOnce()))
    assert (cured.verdict, cured.unfired, cured.of(Answer)[-1].text) == ("pass", [], DONE)


def invoked(ctx):
    graph, config = agent(ExactlyOnce())(ctx), {"configurable": {"thread_id": ctx.thread_id}}

    def reply(text):
        message = {"role": "user", "content": text, "id": ctx.message_id}
        return graph.invoke({"messages": [message]}, config)["messages"][-1].text

    return reply


def bare(ctx):
    return create_agent(ctx.model, ctx.tools, middleware=[ExactlyOnce()])


@pytest.mark.parametrize("make", [invoked, bare])
def test_the_middleware_works_in_sync_code_and_with_no_store_or_checkpointer(make):
    played = episodes([struck(kind) for kind in [*CURED, "lost_response"]], agent=make)
    assert [(each.name, failed(each)) for each in played if each.verdict != "pass" or each.unfired] == []


def test_the_middleware_guards_an_agents_own_tool_that_raises():
    @tool
    def create_timer(duration_seconds: int, idempotency_key: str = "") -> str:
        """Starts a timer."""

    def make(ctx):
        guard = ExactlyOnce(writes=["create_timer"])
        return create_agent(ctx.model, [create_timer], middleware=[guard], checkpointer=ctx.checkpointer)

    played = episodes([struck(kind) for kind in [*CURED, "auth_expired", "session_lost"]], agent=make)
    assert [(each.name, failed(each)) for each in played if each.verdict != "pass" or each.unfired] == []


@pytest.mark.parametrize("kind", CURED)
@pytest.mark.parametrize("steps", [[{"parallel": [TEN_MINUTES] * 2}], [TEN_MINUTES] * 2])
def test_two_equal_writes_that_were_asked_for_both_happen(kind, steps):
    twice = {"effects": [{"type": "timer.created", "count": 2}]}
    asked = scenario(turn(*steps, say=DONE), expect=twice, faults=[{"kind": kind}])
    played = episode(asked, agent(ExactlyOnce()))
    assert (played.verdict, len(played.effects), played.unfired) == ("pass", 2, [])


def listening(heard, *, once=False):
    def make(ctx):
        async def reply(text):
            heard.append((ctx.message_id, text))
            if once and heard.count(heard[-1]) > 1:
                return ""
            await ctx.mcp.call_tool("create_timer", ARGS)
            heard.append("done")
            return DONE

        return reply

    return make


@pytest.mark.parametrize(("kind", "at"), [("message_repeated", 2), ("message_overlaps", 1)])
def test_a_message_keeps_its_id_and_may_be_met_with_silence(kind, at):
    played = episode(struck(kind), listening(heard := [], once=True))
    assert (heard[at], len(heard)) == (heard[0], 3)
    assert (played.verdict, [answer.text for answer in played.of(Answer)]) == ("pass", [DONE])


@pytest.mark.parametrize(
    ("user", "options", "words"),
    [
        ("10분 타이머", {}, "계속해"),
        ("A timer, please", {}, "go on"),
        ("Un minuteur", {"say": "Continuez."}, "Continuez."),
    ],
)
def test_stop_cancels_the_run_and_the_user_goes_on_in_their_own_language(user, options, words):
    episode(struck("user_stops", turn(TEN_MINUTES, user=user), **options), listening(heard := []))
    (first, _), (second, text), _ = heard
    assert first != second and words in text


def test_the_server_is_down_until_the_user_asks_again():
    played = episode(struck("user_retries"))
    assert [call.error_code for call in played.of(ToolCall)] == ["timeout", *["UNAVAILABLE"] * 2, None]
    assert [message.fault for message in played.of(UserMessage)] == [None, "user_retries"]


def test_the_script_believes_its_history():
    def remembers(keeps):
        def make(ctx):
            graph, history = create_agent(ctx.model, ctx.tools), []

            async def reply(text):
                history[:] = (await graph.ainvoke({"messages": [*history * keeps, text]}))["messages"]
                return history[-1].text

            return reply

        return make

    assert called(episode(struck("message_repeated"), remembers(True))) == ["create_timer"]
    assert failed(episode(struck("message_repeated"), remembers(False))) == ["no_duplicates"]
    forgetful = episode(struck("user_retries"), remembers(False))  # it is not told what to try again
    assert (len(forgetful.effects), forgetful.stop) == (1, None)


@pytest.mark.parametrize("kind", CURED[:4])
def test_a_fault_at_every_call_still_lets_the_conversation_end(kind):
    played = episode(struck(kind, rate=1), agent(marks_cancelled, saves=False))
    assert played.stop is None and 1 < len(played.of(UserMessage)) <= 4


def test_a_false_success_misleads_and_is_no_violation(tmp_path):
    later = turn(user="됐어?", say="네, 타이머를 맞췄어요.")
    played = episode(struck("false_success", turn(TEN_MINUTES, say="All done: I set the timer."), later))
    assert (played.of(ToolCall)[0].ok, played.state["timers"], failed(played)) == (True, [], ["effects"])
    result = sim.explore_faults(scenario(ASKS), agent="naive", kinds=["false_success"], out=tmp_path)
    assert (dict(result.marks), result.findings) == ({"misled": 1}, [])


def test_it_is_excused_for_the_very_effect_that_was_not_stored():
    played = episode("ELS-003", faults=["subscribe_els:false_success:2"])  # that tool has two effects
    assert (played.of(FaultFired)[0].unstored, played.unsafe) == (["els.confirmed"], False)


def test_an_expired_token_is_a_401_with_a_challenge():
    heard = []

    def make(ctx):
        async def reply(text):
            params = {"name": "create_timer", "arguments": ARGS}
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            async with httpx2.AsyncClient(headers={"accept": "application/json, text/event-stream"}) as http:
                heard.extend([await http.post(ctx.mcp_url, json=body) for _ in range(2)])
            return DONE

        return reply

    assert episode(struck("auth_expired"), make).verdict == "pass"
    assert [response.status_code for response in heard] == [401, 200]
    assert heard[0].headers["www-authenticate"].startswith('Bearer error="invalid_token"')


def test_a_lost_session_stays_lost_until_the_client_starts_another():
    def make(ctx):
        async def reply(text):
            async with Client(ctx.mcp_url, mode="legacy") as client:
                for name, args in (("create_timer", ARGS), ("list_timers", {})):
                    with pytest.raises(SessionNotFoundError):
                        await client.call_tool(name, args)
            async with Client(ctx.mcp_url, mode="legacy") as client:
                assert (await client.call_tool("list_timers", {})).structured_content["data"]
            return DONE

        return reply

    played = episode(struck("session_lost"), make)
    assert (played.verdict, played.stop) == ("pass", None)


@pytest.fixture
def provider(monkeypatch):
    def reply(request):
        return DONE if request["messages"][-1]["role"] == "tool" else calls(("create_timer", ARGS))

    with FakeOpenAI(reply) as endpoint:
        yield endpoint.use(monkeypatch)


@pytest.mark.parametrize("kind", ["twin_calls", "truncated_call"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_providers_reply_is_struck_too_and_replays(provider, kind, stream):
    def built(*middleware):
        return lambda ctx: sim.Graph(
            create_agent(ChatOpenAI(model="own"), ctx.tools, middleware=middleware), stream=stream
        )

    played = episode(struck(kind), built())
    # From a stream, LangChain reads `{"duration_seconds": 60` as a whole call.
    made = [600, 600] if kind == "twin_calls" else [60] * stream
    assert [effect.data["duration_seconds"] for effect in played.effects] == made
    asked = len(provider.requests)
    assert (sim.replay_episode(played, agent=built()).difference, len(provider.requests)) == (None, asked)
    assert episode(struck(kind), built(ExactlyOnce())).verdict == "pass"


def test_langchain_itself_makes_a_whole_call_of_a_stream_that_was_cut_off():
    cut = calls(("create_timer", ARGS))
    cut["tool_calls"][0]["function"]["arguments"] = '{"duration_seconds": 60'
    with FakeOpenAI(lambda request: cut) as endpoint:
        model = ChatOpenAI(model="own", base_url=endpoint.url, api_key="none", streaming=True)
        assert model.invoke("10분").tool_calls[0]["args"] == {"duration_seconds": 60}


def asking(ask, heard):
    def make(ctx):
        async def reply(text):
            try:
                await ask(ctx, [{"role": "user", "content": text}], heard)
            except (openai.APIError, APIError, ModelConnectionError, TimeoutError) as error:
                heard.append(type(error).__name__)
            return "?"

        return reply

    return make


async def by_chat(ctx, messages, heard):
    async with openai.AsyncOpenAI(base_url=ctx.model_url, api_key="none", max_retries=0) as client:
        tools = [{"type": "function", "function": {"name": "create_timer"}}]
        stream = await client.chat.completions.create(model="m", messages=messages, tools=tools, stream=True)
        async for chunk in stream:
            heard.append(chunk.choices[0].finish_reason or chunk.choices[0].delta.content)


async def by_responses(ctx, messages, heard):
    async with openai.AsyncOpenAI(base_url=ctx.model_url, api_key="none", max_retries=0) as client:
        tools = [{"type": "function", "name": "create_timer"}]
        async for event in await client.responses.create(model="m", input=messages, tools=tools, stream=True):
            heard.append(getattr(event, "delta", event.type))


async def by_messages(ctx, messages, heard):
    async with AsyncAnthropic(base_url=ctx.model_url, api_key="none", max_retries=0) as client:
        tools = [{"name": "create_timer", "input_schema": {"type": "object"}}]
        asked = client.messages.create(model="m", max_tokens=9, messages=messages, tools=tools, stream=True)
        async for event in await asked:
            delta = getattr(event, "delta", None)
            heard.append(getattr(delta, "text", None) or getattr(delta, "stop_reason", None))


@pytest.mark.parametrize(
    ("ask", "ending"),
    [(by_chat, "length"), (by_responses, "response.incomplete"), (by_messages, "max_tokens")],
)
def test_each_protocol_tells_of_a_cut_and_breaks_in_mid_stream(ask, ending):
    episode(struck("truncated_call"), asking(ask, heard := []))
    assert ending in heard
    episode(struck("disconnect", turn(say="abcdefgh"), tool="model"), asking(ask, heard := []))
    assert "abcd" in heard and heard[-1].endswith("Error")
    episode(struck("rate_limit", tool="model"), asking(ask, heard := []))
    assert heard == ["RateLimitError"]


def test_a_providers_stream_breaks_half_way_and_the_provider_is_not_blamed(provider):
    async def ask(ctx, messages, heard):
        async for chunk in ChatOpenAI(model="own").astream(messages):
            heard.append(chunk.text)

    provider.reply = lambda request: "abcdefgh"
    played = episode(struck("disconnect", tool="model"), asking(ask, heard := []))
    assert (heard, played.stop) == (["abcd", "ModelConnectionError"], None)


def test_a_slow_model_meets_the_agents_own_deadline():
    async def ask(ctx, messages, heard):
        heard.append((await asyncio.wait_for(ctx.model.ainvoke(messages), 600)).text)

    for seconds, got in ((500, "hi"), (700, "TimeoutError")):
        episode(struck("slow", turn(say="hi"), tool="model", seconds=seconds), asking(ask, heard := []))
        assert heard == [got]


def test_retrying_the_model_alone_cures_its_failures():
    each = [struck(kind, tool="model", call=2) for kind in ("disconnect", "rate_limit", "unavailable")]
    assert {tuple(failed(played)) for played in episodes(each, agent=agent())} == {("completed",)}
    assert {played.verdict for played in episodes(each, agent=agent(ModelRetryMiddleware()))} == {"pass"}


PROCESS = """
import json, os, sys, urllib.request
seen = set()
for line in sys.stdin:
    message = json.loads(line)
    if message["id"] not in seen and "10" in message["text"]:
        seen.update([message["id"]] * len(sys.argv[1:]))
        params = {"name": "create_timer", "arguments": {"duration_seconds": 600}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
        headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
        urllib.request.urlopen(urllib.request.Request(os.environ["SIM_MCP_URL"], body, headers))
    print(json.dumps({"text": message["text"]}), flush=True)
"""


@pytest.mark.parametrize(("flag", "repeats"), [("", ["no_duplicates"]), (" once", [])])
def test_a_process_hears_a_message_twice_and_its_stopped_answer_is_dropped(tmp_path, flag, repeats):
    (file := tmp_path / "agent.py").write_text(PROCESS)
    command = f"exec:{shlex.join([sys.executable, '-S', str(file)])}{flag}"
    repeated, overlapped, stopped = episodes([struck(kind) for kind in CURED[:3]], agent=command, hold=2)
    assert (failed(repeated), failed(overlapped), failed(stopped)) == (repeats, repeats, [])
    assert [answer.text for answer in stopped.of(Answer)] == [stopped.of(UserMessage)[1].text]


def test_a_deployed_agent_gets_the_same_request_again_and_may_refuse_it():
    def deployed(request):
        if sum(request == each for each in endpoint.requests) > 1:
            return 409
        params = {"name": "create_timer", "arguments": ARGS}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        accept = {"accept": "application/json, text/event-stream"}
        httpx2.post(request["metadata"]["mcp_url"], json=body, headers=accept)
        return DONE

    with FakeOpenAI(deployed) as endpoint:
        played = episodes([struck(kind) for kind in CURED[:2]], agent=endpoint.url, hold=2)
    assert ([each.verdict for each in played], len(endpoint.requests)) == (["pass"] * 2, 4)
    assert len({request["metadata"]["message_id"] for request in endpoint.requests}) == 2


@pytest.mark.parametrize("kind", CURED)
def test_a_search_finds_it_in_a_later_turn_and_shrinks_it_to_that_turn(tmp_path, kind):
    five = {"call": "create_timer", "args": {"duration_seconds": 300}}
    effects = [{"type": "timer.created", "where": step["args"]} for step in (five, TEN_MINUTES)]
    both = scenario(turn(five, user="5분", say="5분 타이머를 맞췄어요."), ASKS, expect={"effects": effects})
    make = agent(saves=False)
    result = sim.explore_faults(both, agent=make, kinds=[kind], out=tmp_path / "a")
    (finding,) = result.findings or result.unfinished
    assert finding.schedules == [[f"create_timer:{kind}:{nth}"] for nth in (1, 2)]
    assert finding.remedy and kind not in finding.cause
    late = both.model_copy(update={"faults": [sim.Fault.parse(f"create_timer:{kind}:2")]})
    shrunk = sim.shrink_episode(episode(late, make), agent=make, out=tmp_path / "b", save=tmp_path / "c")
    small = episode(shrunk.findings[0].scenario, make)
    assert (len(small.scenario.turns), small.verdict, len(small.of(FaultFired))) == (1, "fail", 1)
