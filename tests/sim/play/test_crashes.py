"""A killed agent saves nothing and sends nothing, and what it saved before is there for the next."""

import asyncio
import ctypes
import logging
import os
import select
import socket
import sqlite3
from contextlib import asynccontextmanager, closing, contextmanager, suppress

import aiosqlite
import pytest
from desk import TEN_MINUTES, UNSURE, called, episode, failed, scenario, turn
from langchain.agents import create_agent
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from mcp import Client

from sim.episode.record import ModelCall

TIMER, FIVE = TEN_MINUTES["args"], {"duration_seconds": 300}
CRASH = {"tool": "create_timer", "kind": "crash"}
BOTH = {"effects": [{"type": "timer.created", "where": each} for each in (TIMER, FIVE)]}


@asynccontextmanager
async def opened(kind, ctx, kept):
    if kind == "sqlite":
        async with AsyncSqliteSaver.from_conn_string(str(kept["file"])) as saver:
            yield saver
    else:
        yield ctx.checkpointer if kind == "ours" else kept.setdefault("saver", InMemorySaver())


@pytest.mark.parametrize("saver", ["ours", "memory", "sqlite"])
@pytest.mark.parametrize(("durability", "failures"), [("exit", ["no_duplicates"]), ("async", [])])
def test_only_what_was_saved_before_a_crash_is_kept(tmp_path, saver, durability, failures):
    kept = {"file": tmp_path / "checkpoints.db"}

    @asynccontextmanager
    async def make(ctx):
        async def first(state):
            await ctx.mcp.call_tool("create_timer", TIMER)

        async def second(state):
            await ctx.mcp.call_tool("create_timer", FIVE | {"idempotency_key": "k"})

        async def reply(text):
            unfinished = (await graph.aget_state(config)).next
            await graph.ainvoke(None if unfinished else {"messages": [text]}, config, durability=durability)
            return UNSURE

        config = {"configurable": {"thread_id": ctx.thread_id}}
        async with opened(saver, ctx, kept) as checkpointer:
            builder = StateGraph(MessagesState).add_sequence([first, second]).add_edge(START, "first")
            graph = builder.compile(checkpointer)
            yield reply

    assert failed(episode(scenario(faults=[CRASH | {"call": 2}], expect=BOTH), make)) == failures


@pytest.mark.parametrize("transport", ["memory", "stdio", "http"])
def test_nothing_that_a_killed_agent_does_as_it_unwinds_has_an_effect(tmp_path, transport):
    own_store, found = InMemoryStore(), []

    @asynccontextmanager
    async def make(ctx):
        async def last_words():
            async def to_a_file():
                (tmp_path / "journal").write_text("sent")

            async def to_the_database():
                await db.execute("insert into journal values (1)")
                await db.commit()

            for words in (
                to_a_file,
                lambda: store.aput(("journal",), "sent", {}),
                lambda: own_store.aput(("journal",), "sent", {}),
                lambda: client.call_tool("create_timer", FIVE),
                to_the_database,
            ):
                with suppress(BaseException):
                    await words()

        async def reply(text):
            if not found:
                found.append("first life")
                try:
                    await asyncio.gather(*(mcp.call_tool("create_timer", each) for each in (TIMER, FIVE)))
                finally:
                    await last_words()
            found.extend([*store.search(("journal",)), *own_store.search(("journal",))])
            found.extend([*tmp_path.glob("journal"), *await db.execute_fetchall("select * from journal")])
            return UNSURE

        store, mcp = ctx.store, ctx.mcp
        async with aiosqlite.connect(tmp_path / "db") as db, Client(ctx.mcp_url) as client:
            await db.execute("create table if not exists journal(sent)")
            yield reply

    played = episode(scenario(faults=[CRASH]), make, transport=transport)
    assert (played.verdict, called(played), found) == ("pass", ["create_timer"], ["first life"])


def graph_of(ctx):
    return create_agent(ctx.model, ctx.tools, checkpointer=ctx.checkpointer)


WRAPPED = {
    "with_retry": lambda ctx: graph_of(ctx).with_retry(),
    "with_config": lambda ctx: graph_of(ctx).with_retry().with_config(tags=["desk"]),
    "with_fallbacks": lambda ctx: graph_of(ctx).with_fallbacks([RunnableLambda(lambda _: "Sorry.")]),
    "a chain": lambda ctx: (lambda state: {"messages": state["messages"]}) | graph_of(ctx) | dict,
}
TWO_TURNS = [turn(user="안녕"), turn(TEN_MINUTES)]


@pytest.mark.parametrize("wrapped", WRAPPED)
def test_a_wrapped_graph_is_talked_to_and_resumed_like_a_bare_one(wrapped):
    crashes = scenario(*TWO_TURNS, faults=[CRASH])
    assert episode(crashes, WRAPPED[wrapped]).events == episode(crashes, graph_of).events


def test_a_message_of_which_nothing_was_saved_is_sent_again():
    def make(ctx):
        return graph_of(ctx).bind(durability="exit")

    assert called(episode(scenario(*TWO_TURNS, faults=[CRASH]), make)) == ["create_timer"] * 2


def test_a_graph_whose_checkpointer_is_only_sync_is_run_and_resumed(tmp_path):
    @contextmanager
    def make(ctx):
        with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
            yield create_agent(ctx.model, ctx.tools, checkpointer=saver)

    crashes = scenario(*TWO_TURNS, faults=[CRASH])
    assert episode(crashes, make).events == episode(crashes, graph_of).events


@pytest.mark.parametrize("as_function", [False, True])
def test_what_an_earlier_run_left_in_a_checkpointer_on_disk_is_not_found(tmp_path, as_function):
    @asynccontextmanager
    async def make(ctx):
        async def reply(text):
            config = {"configurable": {"thread_id": ctx.thread_id}}
            return (await graph.ainvoke({"messages": [text]}, config))["messages"][-1]

        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
            graph = create_agent(ctx.model, ctx.tools, checkpointer=saver)
            yield reply if as_function else graph

    assert episode(scenario(limits={"steps": 1}), make).stop.by == "agent"
    played = episode(scenario(), make)
    assert (played.verdict, len(played.of(ModelCall)[0].adds)) == ("pass", 1)


def unless_sent(journal, create, in_a_thread):
    """An agent that sets the timer inside `journal()`, unless that says it was sent."""

    def reply(text):
        with journal() as sent:
            return (sent or create.invoke(TIMER)) and UNSURE

    async def areply(text):
        with journal() as sent:
            return (sent or await create.ainvoke(TIMER)) and UNSURE

    return reply if in_a_thread else areply


@pytest.mark.parametrize("in_a_thread", [False, True])
@pytest.mark.parametrize(
    ("kept_in", "outcome"), [("sqlite", ("fail", ["no_duplicates"])), ("a file", ("error", []))]
)
def test_a_finally_block_that_writes_to_what_was_open_gains_no_pass(tmp_path, kept_in, outcome, in_a_thread):
    def make(ctx):
        create = next(tool for tool in ctx.tools if tool.name == "create_timer")

        @contextmanager
        def journal():
            db = sqlite3.connect(tmp_path / "db", check_same_thread=False)
            db.execute("create table if not exists sent(at)")
            with closing(db), (tmp_path / "journal").open("a+") as file:
                try:
                    yield file.tell() or db.execute("select * from sent").fetchall()
                finally:
                    if kept_in == "sqlite":
                        db.execute("insert into sent values (1)")
                        db.commit()
                    else:
                        print("sent", file=file) if in_a_thread else file.write("sent")

        return unless_sent(journal, create, in_a_thread)

    played = episode(scenario(faults=[CRASH]), make)
    assert (played.verdict, failed(played)) == outcome


def test_a_killed_agents_write_is_an_error_once_the_next_agent_reads_that_file(tmp_path):
    def make(ctx):
        async def reply(text):
            with (tmp_path / "journal").open("a") as file:
                try:
                    if not (tmp_path / "journal").read_text():
                        await ctx.mcp.call_tool("create_timer", TIMER)
                finally:
                    file.write("sent")
            return UNSURE

        return reply

    played = episode(scenario(faults=[CRASH]), make)
    assert played.verdict == "error" and "journal" in played.stop.reason


def test_a_killed_agent_may_still_log(tmp_path):
    log = logging.Logger("agent")
    log.addHandler(handler := logging.FileHandler(tmp_path / "log"))

    def make(ctx):
        async def reply(text):
            try:
                await ctx.mcp.call_tool("create_timer", TIMER | {"idempotency_key": "k"})
            finally:
                log.error("over")
                print("over")
            return UNSURE

        return reply

    with closing(handler):
        assert episode(scenario(faults=[CRASH]), make).verdict == "pass"


class Driver:
    """Like psycopg, it writes where Python cannot see."""

    def __init__(self, path):
        self.file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)

    def execute(self, statement):
        ctypes.CDLL(None).write(self.file, statement, len(statement))

    def fetchone(self):
        return os.pread(self.file, 100, 0)


@pytest.mark.parametrize("in_a_thread", [False, True])
@pytest.mark.parametrize("through", ["a driver", "a socket", "a rename"])
@pytest.mark.parametrize(("intent", "failures"), [(False, ["no_duplicates"]), (True, [])])
def test_a_killed_agent_saves_nothing_by_any_way_out(tmp_path, through, in_a_thread, intent, failures):
    database, (ours, theirs) = Driver(tmp_path / "db"), socket.socketpair()
    (tmp_path / "draft").touch()
    save, saved = {
        "a driver": (lambda: database.execute(b"sent"), database.fetchone),
        "a socket": (lambda: ours.send(b"sent"), lambda: select.select([theirs], [], [], 0)[0]),
        "a rename": (
            lambda: saved() or (tmp_path / "draft").rename(tmp_path / "sent"),
            (tmp_path / "sent").exists,
        ),
    }[through]

    @contextmanager
    def journal():
        try:
            sent = saved()
            if intent:
                save()
            yield sent
        finally:
            try:
                save()
            finally:
                save()

    def make(ctx):
        create = next(tool for tool in ctx.tools if tool.name == "create_timer")

        return unless_sent(journal, create, in_a_thread)

    with ours, theirs, os.fdopen(database.file):
        played = episode(scenario(faults=[CRASH]), make)
    assert (failed(played), played.stop) == (failures, None)


def test_a_killed_agent_gives_up_its_lock_in_a_database_as_its_closed_connection_would(tmp_path):
    database = Driver(tmp_path / "db")

    def make(ctx):
        async def reply(text):
            assert not database.fetchone().endswith(b"lock;") or b"unlock" in database.fetchone()
            database.execute(b"lock;")
            try:
                await ctx.mcp.call_tool("create_timer", TIMER | {"idempotency_key": "k"})
            finally:
                database.execute(b"unlock;")
            return UNSURE

        return reply

    with os.fdopen(database.file):
        assert episode(scenario(faults=[CRASH]), make).verdict == "pass"
