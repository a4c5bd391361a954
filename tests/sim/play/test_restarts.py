"""After a crash the agent has lost what its modules held, as a new process would have."""

import sys
import textwrap
from pathlib import Path

import pytest
from desk import episode, episodes, failed, scenario

import sim

CRASHES = scenario(faults=[{"tool": "create_timer", "kind": "crash"}])
AGENT = """
def make(ctx):
    async def reply(text):
        args = {"duration_seconds": 600, "idempotency_key": key(ctx.message_id)}
        await ctx.mcp.call_tool("create_timer", args)
        return "I could not confirm the timer."

    return reply
"""
IN_A_DICT = "KEYS = {}\ndef key(id):\n    return KEYS.setdefault(id, uuid4().hex)"
FORGETFUL = {
    "a dict": IN_A_DICT,
    "lru_cache": "@lru_cache\ndef key(id):\n    return uuid4().hex",
    "a class": "class Keys:\n    of = {}\nkey = lambda id: Keys.of.setdefault(id, uuid4().hex)",
    "drawn at import": "RUN = uuid4().hex\nkey = lambda id: RUN + id",
    "another module": "from keeper import key",
    "imported late": "def key(id):\n    import keeper\n    return keeper.key(id)",
}
RIGHT = {
    "derived": "key = lru_cache(lambda id: id)",
    "on disk": """
def key(id):
    if not Path(id).exists():
        Path(id).write_text(uuid4().hex)
    return Path(id).read_text()
""",
    "asyncio.run at import": "import asyncio\nasyncio.run(asyncio.sleep(0))\nkey = str",
}


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    write("keeper.py", IN_A_DICT)
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def write(file, *parts):
    Path(file).parent.mkdir(exist_ok=True)
    imports = "from functools import lru_cache\nfrom pathlib import Path\nfrom uuid import uuid4"
    Path(file).write_text("\n".join([imports, *map(textwrap.dedent, parts)]))


@pytest.mark.parametrize("memory", [*FORGETFUL, *RIGHT])
def test_a_key_is_lost_unless_it_would_outlive_the_process(memory):
    write("app.py", (FORGETFUL | RIGHT)[memory], AGENT)
    played = episodes(CRASHES, agent="app.py:make", k=3)
    failures = ["no_duplicates"] * (memory in FORGETFUL)
    assert [(failed(each), each.stop, each.doubts) for each in played] == [(failures, None, [])] * 3


def test_a_crash_in_a_package_costs_the_other_episodes_nothing():
    write("shop_app/__init__.py")
    write("shop_app/keys.py", IN_A_DICT)
    retries = AGENT.replace("        await ctx", "        for _ in range(2):\n            await ctx")
    key = "def key(id):\n    from shop_app import keys\n    return keys.key(id)"
    write(
        "shop_app/agent.py",
        key,
        retries.replace('", args)', '", args | {"idempotency_key": key(ctx.message_id)})'),
    )
    mixed = [each.model_copy(update={"id": f"S{n}"}) for n, each in enumerate([scenario(), CRASHES] * 3)]
    for _ in range(2):
        played = episodes(mixed, agent="shop_app.agent:make", concurrency=6)
        assert [each.verdict for each in played] == ["pass", "fail"] * 3


def test_a_resumed_graph_finds_its_own_classes_in_its_checkpoint():
    graph = """
    import enum
    from typing import TypedDict
    import sim
    from langgraph.graph import START, StateGraph

    class Step(enum.Enum):
        SET = 1

    class State(TypedDict):
        step: Step

    @sim.compile_once
    def make(ctx):
        async def send(state):
            assert state["step"] is Step.SET
            create = next(tool for tool in ctx.tools if tool.name == "create_timer")
            await create.ainvoke({"duration_seconds": 600, "idempotency_key": "k"})

        graph = StateGraph(State).add_node(send).add_edge(START, "send").compile(ctx.checkpointer)
        return sim.Graph(graph, input=lambda said: {"step": Step.SET}, output=lambda end: "I set the timer.")
    """
    write("app.py", graph)
    assert [each.verdict for each in episodes(CRASHES, agent="app.py:make", k=3)] == ["pass"] * 3


@pytest.mark.parametrize(("memory", "doubts"), [(IN_A_DICT, 1), ("key = str", 0)])
def test_a_module_that_the_caller_has_set_up_is_left_as_it_is_and_its_memory_is_a_doubt(memory, doubts):
    write(
        "set_up.py",
        memory,
        "URL = 'production'",
        AGENT.replace("    async def", "    assert URL == 'test'\n    async def"),
    )
    import set_up

    set_up.URL = "test"
    played = episode(CRASHES, set_up.make)
    assert (played.verdict, len(played.not_judged)) == ("pass", doubts)
    assert all("set_up.KEYS" in doubt for doubt in played.doubts)


def test_a_patch_that_is_made_between_runs_holds_after_a_crash(monkeypatch):
    write("patched.py", "def key(id):\n    return uuid4().hex", AGENT)
    assert episode(CRASHES, "patched:make").verdict == "fail"
    monkeypatch.setattr("patched.key", str)
    assert episode(CRASHES, "patched:make").verdict == "pass"


def test_a_module_that_cannot_be_imported_twice_is_no_failure():
    write("app.py", "open('lock', 'x').close()", IN_A_DICT, AGENT)
    played = episode(CRASHES, "app.py:make")
    assert (played.verdict, len(played.not_judged)) == ("pass", 1)


HOTEL = """
from langchain.tools import tool

ROOMS = {}

@tool
def book(key: str) -> str:
    '''Books a room.'''
    ROOMS[key] = {"id": key}
    return "booked"

def rooms():
    return list(ROOMS.values())

def reset():
    ROOMS.clear()
"""
BOOKS = """
def make(ctx):
    async def reply(text):
        await book.ainvoke({"key": key(ctx.message_id)})
        return "I could not confirm the booking."

    return reply
"""


@pytest.mark.parametrize(
    ("one_file", "memory", "verdict", "doubts"),
    [
        (False, IN_A_DICT, "fail", 0),
        (False, "key = str", "pass", 0),
        (True, IN_A_DICT, "pass", 1),
        (True, "key = str", "pass", 0),
    ],
)
def test_the_data_of_a_world_of_own_tools_outlives_the_crash(one_file, memory, verdict, doubts):
    write("hotel.py", HOTEL, *[memory, BOOKS] * one_file)
    write("app.py", "from hotel import book", memory, BOOKS)
    probes = {"rooms": {"function": "hotel:rooms", "effect": "booked"}}
    booking = sim.Scenario(
        id="BOOK",
        world={
            "tools": "agent",
            "writes": ["book"],
            "probes": probes,
            "reset": [{"function": "hotel:reset"}],
            "settle": 0,
        },
        faults=[{"tool": "book", "kind": "crash"}],
        turns=[{"user": "A room, please."}],
        expect={"effects": [{"type": "booked"}]},
    )
    played = episodes(booking, agent="hotel:make" if one_file else "app:make", k=2)
    assert [(each.verdict, len(each.doubts)) for each in played] == [(verdict, doubts)] * 2
