"""After a crash the agent has lost what its modules held, as a new process would have."""

import logging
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


def test_nor_is_one_that_the_agent_imports_inside_a_function():
    write("once.py", "open('lock', 'x').close()")
    write("app.py", "def key(id):\n    import once\n    return id", AGENT)
    assert episode(CRASHES, "app.py:make").verdict == "pass"


@pytest.mark.parametrize(
    ("opened", "holder"),
    [("db = connect()", "db"), ("Audit.db = connect()", "Audit.db"), ("db = lru_cache(connect)", "db()")],
)
def test_a_transaction_that_the_killed_agent_left_open_locks_nobody_out(opened, holder):
    audit = f"""
    import sqlite3

    class Audit: ...

    connect = lambda: sqlite3.connect("audit.db", timeout=0)
    {opened}
    {holder}.execute("create table if not exists seen(id)")

    def key(id):
        {holder}.execute("insert into seen values (?)", [id])
        return id
    """
    write("app.py", audit, AGENT.replace("        return ", f"        {holder}.commit()\n        return "))
    assert [each.verdict for each in episodes(CRASHES, agent="app.py:make", k=2)] == ["pass"] * 2


def test_what_is_in_the_store_comes_back_as_the_new_agents_own_classes():
    stores = """
    import enum

    class Step(enum.Enum):
        SENT = 1

    def make(ctx):
        async def reply(text):
            if not (item := ctx.store.get(("steps",), "timer")) or item.value["step"] != Step.SENT:
                ctx.store.put(("steps",), "timer", {"step": Step.SENT})
                await ctx.mcp.call_tool("create_timer", {"duration_seconds": 600})
            return "I could not confirm the timer."

        return reply
    """
    write("app.py", stores)
    assert episode(CRASHES, "app.py:make").verdict == "pass"


def test_a_handler_that_a_module_adds_logs_each_line_once_however_many_crashes():
    logs = """
    import logging

    log = logging.getLogger("restarted app")
    log.addHandler(logging.FileHandler("app.log"))
    key = lambda id: log.error("sending") or id
    """
    write("app.py", logs, AGENT)
    episodes(CRASHES, agent="app.py:make", k=3)
    logging.getLogger("restarted app").handlers.pop().close()
    assert Path("app.log").read_text() == "sending\n" * 6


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
    played = episodes(booking(), agent="hotel:make" if one_file else "app:make", k=2)
    assert [(each.verdict, len(each.doubts)) for each in played] == [(verdict, doubts)] * 2


def test_a_value_that_the_agent_shares_with_those_tools_is_still_shared():
    write("guest.py", "from contextvars import ContextVar\nGUEST = ContextVar('guest')")
    write(
        "hotel.py", "from guest import GUEST", HOTEL.replace('{"id": key}', '{"id": key, "of": GUEST.get()}')
    )
    write(
        "app.py",
        "from guest import GUEST\nfrom hotel import book\nkey = lambda id: GUEST.set('Kim') and id",
        BOOKS,
    )
    assert episode(booking(), "app:make").verdict == "pass"


def test_a_package_that_exports_its_agent_under_the_modules_name_is_no_doubt():
    write("inn/__init__.py", "from inn.agent import agent")
    write("inn/agent.py", "from inn.hotel import book\nkey, agent = str, object()", BOOKS)
    write("inn/hotel.py", HOTEL)
    played = episode(booking("inn.hotel"), "inn.agent:make")
    assert (played.verdict, played.doubts) == ("pass", [])


def booking(module="hotel"):
    probes = {"rooms": {"function": f"{module}:rooms", "effect": "booked"}}
    return sim.Scenario(
        id="BOOK",
        world={
            "tools": "agent",
            "writes": ["book"],
            "probes": probes,
            "reset": [{"function": f"{module}:reset"}],
            "settle": 0,
        },
        faults=[{"tool": "book", "kind": "crash"}],
        turns=[{"user": "A room, please."}],
        expect={"effects": [{"type": "booked"}]},
    )


@pytest.mark.parametrize(("most", "verdict"), [(1, "fail"), (2, "pass")])
def test_a_check_that_reads_the_agents_variables_sees_what_its_successor_did(most, verdict):
    write("app.py", "SENT = []\ndef key(id):\n    SENT.append(id)\n    return id", AGENT)
    write("rules.py", f"import app\ndef few(episode):\n    return len(app.SENT) <= {most}")
    played = episode(CRASHES, "app:make", checks=["rules:few"])
    assert (played.verdict, played.doubts) == (verdict, [])


def test_a_check_beside_the_agent_does_not_keep_its_memory_alive():
    write("app.py", IN_A_DICT, AGENT, "RUDE = ['idiot']\ndef polite(episode):\n    return bool(RUDE)")
    assert failed(episode(CRASHES, "app:make", checks=["app:polite"])) == ["no_duplicates"]
