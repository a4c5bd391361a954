"""Everyday ways to build and call an agent are not held against it."""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import anyio
import httpx2
import pytest
from desk import LOST, called, episode, episodes, failed, scenario, turn
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import FakeListLLM, GenericFakeChatModel
from mcp import Client

import sim
from sim.episode.record import Answer


def graph_of(ctx):
    return create_agent(ctx.model, ctx.tools)


async def _in_a_thread(call):
    results = []
    (thread := threading.Thread(target=lambda: results.append(call()))).start()
    await asyncio.to_thread(thread.join)
    return results[0]


async def _blocking(call):
    return call()


POOL = ThreadPoolExecutor(4)
ELSEWHERE = {
    "the loop's executor": lambda call: asyncio.get_running_loop().run_in_executor(None, call),
    "a pool of the module": lambda call: asyncio.get_running_loop().run_in_executor(POOL, call),
    "the loop itself": _blocking,
    "a thread that the loop waits for": lambda call: _blocking(lambda: POOL.submit(call).result()),
    "a thread": _in_a_thread,
}


@pytest.mark.parametrize(
    ("elsewhere", "own_loop"),
    [(each, own) for each in ELSEWHERE for own in (False, True) if (each, own) != ("the loop itself", True)],
)
@pytest.mark.parametrize("once", [False, True])
def test_a_graph_may_be_called_from_any_thread(elsewhere, own_loop, once):
    def make(ctx):
        graph = graph_of(ctx)
        invoke = (lambda state: asyncio.run(graph.ainvoke(state))) if own_loop else graph.invoke

        async def reply(text):
            return (await ELSEWHERE[elsewhere](lambda: invoke({"messages": [text]})))["messages"][-1]

        return reply

    both = [scenario(id="CALM"), scenario(id="LOST", faults=[LOST], limits={"seconds": 20})]
    played = episodes(both, agent=sim.compile_once(make) if once else make, k=2, transport="http")
    assert [failed(each) for each in played] == [[], [], ["no_duplicates"], ["no_duplicates"]]


def runs_a_loop(ctx):
    assert asyncio.run(ctx.mcp.list_tools()).tools
    return graph_of(ctx)


def runs_anyio(ctx):
    anyio.run(anyio.sleep, 0)
    return graph_of(ctx)


def wraps_its_errors(ctx):
    try:
        return runs_a_loop(ctx)
    except Exception as error:
        raise ValueError("could not load the tools") from error


def runs_its_own_client(ctx):
    async def tools():
        async with Client(ctx.mcp_url) as client:
            return (await client.list_tools()).tools

    assert asyncio.new_event_loop().run_until_complete(tools())
    return graph_of(ctx)


@contextmanager
def blocks_on_the_world(ctx):
    with httpx2.Client(trust_env=False, headers={"accept": "application/json, text/event-stream"}) as client:
        client.post(ctx.mcp_url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).raise_for_status()
        yield graph_of(ctx)


def calls_a_tool(ctx):
    next(tool for tool in ctx.tools if tool.name == "list_timers").invoke({})
    return graph_of(ctx)


def starts_a_task(ctx):
    assert ctx.mcp_url and asyncio.get_running_loop().create_task(asyncio.sleep(0))
    return graph_of(ctx)


def opens_a_database(ctx):
    database, graph = sqlite3.connect(":memory:"), graph_of(ctx)

    async def reply(text):
        database.execute("select 1")
        return (await graph.ainvoke({"messages": [text]}))["messages"][-1]

    return reply


@pytest.mark.parametrize(
    "factory",
    [
        runs_a_loop,
        runs_anyio,
        wraps_its_errors,
        runs_its_own_client,
        blocks_on_the_world,
        calls_a_tool,
        starts_a_task,
        opens_a_database,
    ],
)
def test_a_sync_factory_may_block_or_use_the_loop(factory):
    played = episodes(scenario(), agent=factory, k=2, concurrency=1)
    assert [(each.stop, called(each).count("create_timer")) for each in played] == [(None, 1)] * 2


def test_a_slow_factory_does_not_use_up_the_time_of_other_episodes():
    def make(ctx):
        time.sleep(0.7)
        return graph_of(ctx)

    assert {each.verdict for each in episodes(scenario(limits={"seconds": 2}), agent=make, k=4)} == {"pass"}


@pytest.mark.parametrize("where", ["the process", "the model"])
@pytest.mark.parametrize("kind", ["chat", "chat, sync", "text"])
def test_each_trial_is_a_new_sample_whatever_cache_is_set(where, kind):
    own = {"cache": InMemoryCache()} if where == "the model" else {}
    if kind == "text":
        model = FakeListLLM(responses=list("012"), **own)
    else:
        model = GenericFakeChatModel(messages=map(str, count()), **own)

    def make(ctx):
        return (lambda text: model.invoke(text)) if "sync" in kind else (lambda text: model.ainvoke(text))

    set_llm_cache(InMemoryCache() if where == "the process" else None)
    try:
        played = episodes(scenario(turn()), agent=make, k=3, concurrency=1)
    finally:
        set_llm_cache(None)
    assert [each.of(Answer)[0].text for each in played] == ["0", "1", "2"]


def test_an_agent_is_still_failed_for_a_factory_that_raises():
    def make(ctx):
        raise RuntimeError("no configuration")

    assert "no configuration" in episode(scenario(), make).stop.reason
